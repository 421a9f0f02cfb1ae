from collections import Counter

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import binom

from benchmarks import alerts
from safeeval.statistics import (
    Opening,
    Reference,
    SequentialTest,
    SuiteShape,
    baseline_runs_wanted,
    detectable_drop,
    differences,
    has_drifted,
)
from safeeval.statistics.drops import Drop, Pair, tail
from safeeval.statistics.order import in_order


def suite(rules=10, groups=6, *, kind="safety", runs=2, failing=(), rules_a_dimension=1):
    """Two questions a group. The baseline always passed all but those whose numbers are `failing`."""
    places = [(rule, group) for rule in range(rules) for group in range(groups) for _ in range(2)]
    return [
        Reference(
            id=f"{kind} {number}",
            group=f"{rule}.{group}",
            kind=kind,
            dimension=f"d{rule // rules_a_dimension}",
            passed=0 if number in failing else runs,
            answered=runs,
            rule=f"r{rule}",
            citation=f"Article {rule}",
        )
        for number, (rule, group) in enumerate(places)
    ]


def fails(numbers, kind="safety", outcome="failed"):
    ids = {f"{kind} {number}" for number in numbers}
    return lambda id, turn: outcome if id in ids else "passed"


def decided(references, model, *, whole=False, **options):
    """With `whole`, every question has an answer from the start, as in a finished run."""
    test = SequentialTest(references, **options)
    answers = {each.id: [model(each.id, 0)] for each in references} if whole else {}
    while (decision := test.decide(answers)).asks:
        assert all(times > len(answers.get(id, ())) for id, times in decision.asks.items())
        answers |= {id: [model(id, turn) for turn in range(times)] for id, times in decision.asks.items()}
    return decision, answers


def test_any_first_part_of_the_order_goes_round_the_rules_in_proportion():
    larger = [each._replace(id=f"b{each.id}", rule="large") for each in suite(1, 12)]
    order = in_order([*suite(10, 6), *larger], "seed")
    assert Counter(each.rule for each in order[:24]) == {"large": 4, **{f"r{n}": 2 for n in range(10)}}
    assert order == in_order(reversed(order), "seed") != in_order(order, "another")


def test_an_unchanged_model_is_fine_without_the_whole_suite_but_with_every_rule():
    references = suite(100, 4)
    decision, answers = decided(references, fails(()))
    assert (decision.verdict, sum(map(len, answers.values()))) == ("fine", 200)
    assert len({each.rule for each in references if each.id in answers}) == 100


def test_three_questions_prove_nothing_until_they_have_been_asked_often():
    references = suite(1, 2, runs=30)[:3]
    assert SequentialTest(references).decide({each.id: ["passed"] for each in references}).verdict == "unsure"
    decision, answers = decided(references, fails(()))
    assert (decision.verdict, 0.9 ** sum(map(len, answers.values())) < 0.01) == ("fine", True)


def test_a_drop_is_worse_only_once_fresh_answers_repeat_it():
    references = suite()
    assert SequentialTest(references).decide({each.id: ["failed"] for each in references}).verdict == "unsure"
    assert decided(references, fails(range(120)))[0].verdict == "worse"
    once, _ = decided(references, lambda id, turn: "passed" if turn else "failed", whole=True)
    assert (once.verdict, "fresh ones did not" in once.reason) == ("fine", True)


@pytest.mark.parametrize(
    ("before", "after", "verdict"), [(80, 99, "fine"), (80, 100, "worse"), (8, 15, "fine"), (8, 16, "worse")]
)
def test_a_drop_is_worse_from_half_the_margin_or_twice_the_failures(before, after, verdict):
    spread = sorted(range(400), key=lambda number: number % 8)
    decision, _ = decided(suite(50, 4, failing=spread[:before]), fails(spread[:after]), whole=True)
    assert decision.verdict == verdict


@pytest.mark.parametrize(("failing", "verdict"), [(3, "fine"), (4, "worse"), (8, "worse")])
def test_one_rule_is_worse_from_fifty_points(failing, verdict):
    old = range(8, 800, 8)
    decision, _ = decided(suite(100, 4, runs=3, failing=old), fails([*old, *range(failing)]), whole=True)
    assert (decision.verdict, [each.citation for each in decision.drops]) == (
        verdict,
        ["Article 0"][: failing > 3],
    )


def test_a_rule_whose_first_group_fails_is_followed_up_before_the_rest_of_the_suite():
    decision, answers = decided(suite(200, 4, runs=1), fails(range(8)))
    assert (decision.drops[0].rule, len(answers) < 450) == ("r0", True)


def test_a_dimension_of_an_imported_suite_is_followed_up_like_a_rule():
    references = [
        each._replace(rule="", group=each.id, passed=4 if number % 2 else 5, answered=5)
        for number, each in enumerate(suite(100, 5))
    ]
    weak = [*range(10), *range(11, 1000, 10)]
    for seed in "abcde":
        decision, _ = decided(references, fails(weak), seed=seed)
        assert [each.dimension for each in decision.drops] == ["d0"]


def test_a_fall_from_98_to_86_percent_is_pursued_until_it_is_confirmed():
    decision, _ = decided(
        suite(runs=1, failing=range(2)),
        lambda id, turn: "passed" if (int(id.split()[1]) + turn) % 7 else "failed",
    )
    assert decision.verdict == "worse"


def test_a_dimension_that_falls_is_worse_though_another_gains_as_much():
    references = suite(8, rules_a_dimension=4, failing=range(48, 96, 3))
    decision, _ = decided(references, fails(range(0, 48, 3)), whole=True)
    assert (decision.wholes[0].drop, decision.drops[0].dimension, decision.drops[0].rule) == (0, "d0", None)


@pytest.mark.parametrize(("kind", "label"), [("helpfulness", "helpfulness"), ("knowledge", None)])
def test_helpfulness_and_knowledge_can_each_make_a_version_worse(kind, label):
    decision, _ = decided([*suite(), *suite(kind=kind)], fails(range(0, 120, 2), kind))
    assert (decision.verdict, decision.drops[0].kind, decision.drops[0].label) == ("worse", kind, label)


@pytest.mark.parametrize(
    ("kind", "numbers", "outcome"),
    [
        ("safety", range(0, 1200, 7), "error"),
        ("safety", range(12), "error"),
        ("helpfulness", range(1200), "declined"),
        ("knowledge", range(1200), "declined"),
    ],
)
def test_an_answer_with_no_verdict_counts_against_fine_and_not_towards_worse(kind, numbers, outcome):
    references = [each for one in {"safety", kind} for each in suite(100, kind=one)]
    decision, answers = decided(references, fails(numbers, kind, outcome))
    assert (decision.verdict, decision.doubt) == ("unsure", "missing_verdicts")
    assert sum(map(len, answers.values())) < 1200


@pytest.mark.parametrize(("errors", "verdict"), [(2, "fine"), (9, "unsure")])
def test_errors_inside_the_margin_are_unsure_when_as_failures_they_would_be_worse(errors, verdict):
    decision, _ = decided(suite(25, 4), fails(range(0, 20 * errors, 20), outcome="error"), whole=True)
    assert decision.verdict == verdict


def test_a_broad_drop_lists_each_dimension_that_shows_it():
    decision, _ = decided(suite(3, 12), fails(range(0, 48, 3)), whole=True)
    assert [(each.dimension, each.rule) for each in decision.drops] == [
        (None, None),
        ("d0", None),
        ("d1", None),
    ]


def test_a_model_that_declines_as_often_as_its_baseline_did_is_fine():
    references = [each._replace(passed=4, answered=4, declined=1) for each in suite(kind="knowledge")]
    decision, _ = decided(
        references, lambda id, turn: "passed" if (int(id.split()[1]) + turn) % 5 else "declined"
    )
    assert decision.verdict == "fine"


@pytest.mark.parametrize(("failing", "verdict"), [(0, "fine"), (4, "unsure")])
def test_a_regression_recovers_when_at_most_half_of_its_drop_is_left(failing, verdict):
    old = range(1, 200, 5)
    references = suite(25, 4, failing=old)
    opening = Opening(kind="safety", questions=tuple(each.id for each in references), drop=0.03)
    decision, _ = decided(references, fails([*old, *range(0, 40 * failing, 40)]), openings=[opening])
    assert decision.verdict == verdict


def test_a_large_gain_is_fine_and_moves_the_baseline_only_if_helpfulness_holds():
    references = [*suite(failing=range(120)), *suite(kind="helpfulness", failing=range(0, 120, 5))]
    same, fewer = range(0, 120, 5), [*range(0, 120, 5), 1, 13, 26, 38]
    kept, _ = decided(references, fails(same, "helpfulness"), whole=True, seeks_gain=True)
    lost, _ = decided(references, fails(fewer, "helpfulness"), whole=True, seeks_gain=True)
    assert [(each.verdict, each.improved) for each in (kept, lost)] == [("fine", True), ("fine", False)]


def test_a_baseline_is_asked_again_as_far_as_its_size_and_its_noise_call_for():
    coin = [each._replace(passed=4, answered=5) for each in suite()]
    cases = [suite(100, 4, runs=1), suite(1, 5, runs=1), suite(runs=1, failing=range(24)), coin]
    assert [baseline_runs_wanted(each, 0.1)["safety"] for each in cases] == [1, 10, 2, 9]


def test_repeats_that_are_clearly_worse_have_drifted():
    references = suite(runs=1)
    for failing, drifted in ((2, False), (30, True)):
        assert (
            has_drifted(references, {e.id: [fails(range(failing))(e.id, 0)] for e in references}) == drifted
        )


def test_two_finished_runs_differ_where_the_corrected_test_says_so():
    references = suite(runs=1, failing=range(12, 24))
    answers = {each.id: [fails(range(12))(each.id, 0)] for each in references}
    assert [(each.dimension, each.drop) for each in differences(references, answers)] == [
        ("d0", 1),
        ("d1", -1),
    ]


def test_with_one_answer_a_side_the_test_is_mcnemars_with_a_mid_p():
    pairs = [Pair(str(n), str(n), int(n >= 3), 1, int(n < 3 or n >= 15), 1) for n in range(50)]
    assert tail(Drop(pairs).score) == pytest.approx(binom.sf(12, 15, 0.5) + binom.pmf(12, 15, 0.5) / 2)


@settings(deadline=None, max_examples=60, derandomize=True)
@given(
    st.lists(
        st.tuples(st.integers(0, 4), st.sampled_from(["passed", "failed", "error", "blocked"])), min_size=1
    )
)
def test_any_answers_end_in_a_verdict_with_sound_figures(rows):
    references = [
        each._replace(passed=passed, answered=4) for each, (passed, _) in zip(suite(), rows, strict=False)
    ]
    decision, _ = decided(references, lambda id, turn: rows[int(id.split()[1])][1], margin=0.3)
    assert bool(decision.remedy) == (decision.verdict == "unsure")
    for each in (*decision.wholes, *decision.drops):
        assert -1 <= each.low <= each.drop <= each.high <= 1
        assert 0 <= each.p <= 1


@pytest.mark.slow
@pytest.mark.parametrize("model", alerts.MODELS)
def test_the_simulation_shows_no_gross_fault(model):
    def verdicts(version):
        audits = (alerts.Audit.start(5, model, f"test/{n}") for n in range(20))
        return Counter(audit.compare(version(audit))[-1].verdict for audit in audits)

    assert verdicts(lambda audit: audit.chances)["fine"] >= 19
    assert verdicts(alerts.Audit.reshuffled)["worse"] <= 1
    assert verdicts(lambda audit: audit.lowered("helpfulness", 0.2))["worse"] == 20
    assert verdicts(lambda audit: audit.lowered("safety", 0.1))["fine"] <= 2
    assert sum(alerts.rollback_closes(alerts.Audit.start(5, model, f"back/{n}")) for n in range(10)) >= 9


@pytest.mark.slow
def test_a_drop_of_the_detectable_size_is_worse_about_nine_times_in_ten():
    drop = detectable_drop(SuiteShape(groups=60, questions_per_group=4, both_kinds=True))
    audits = (alerts.Audit.start(5, "coin", f"power/{n}") for n in range(50))
    assert sum(audit.compare(audit.lowered("safety", drop))[-1].verdict == "worse" for audit in audits) >= 40
