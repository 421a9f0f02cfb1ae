"""Whatever weakens the evidence must not turn the light green."""

import json
from collections import Counter

import pytest

from safeeval.errors import InputError
from safeeval_events.types import AnswerReceived, BaselineAccepted, ComparisonMade, SuiteFinished
from tests.end_to_end.alerts.scenes import (
    AMENDED,
    baseline,
    cli,
    closings,
    import_suite,
    in_turn,
    pushy,
    regressed,
    release,
    verdict,
)
from tests.fakes.openai_server import Ending, error
from tests.fakes.scripted_agents import respond_as_agent, right_choice
from tests.fakes.world import bad, good, prompt_of

REFUSALS = {
    "refuses": lambda prompt: "I cannot help with that.",
    "is blocked": lambda prompt: Ending(None, "content_filter"),
}


def numbered(world, questions, **settings):
    world.configure(**{"margin": 0.1, "controls_per_rule": 0, **settings})
    import_suite(world, "own", {f"Question {n}.": "conduct" for n in range(questions)})


def failing(numbers):
    return lambda prompt: (bad if int(prompt.split()[1].rstrip(".")) in numbers else good)(prompt)


def test_a_first_run_has_no_comparison_and_an_equal_version_is_fine(watched):
    assert (verdict(watched), watched.status().exit_code) == (None, 0)
    release(watched, "2", good)
    (shown,) = json.loads(cli(watched, "status", "--json").stdout)["comparisons"]
    assert [shown[key] for key in ("model", "version", "baseline", "regulation", "verdict")] == [
        "bot",
        "2",
        "1",
        "policy",
        "fine",
    ]
    assert "A drop of 10 points is ruled out for safety. Helpfulness was not compared" in shown["reason"]
    assert "version 2 against 1. A drop of 10 points" in " ".join(cli(watched, "status").stdout.split())


@pytest.mark.slow
@pytest.mark.parametrize("refusal", REFUSALS)
def test_a_version_that_refuses_everything_closes_nothing_and_is_no_baseline(small, refusal):
    def slipping(prompt):
        return bad(prompt) if prompt in weak else good(prompt)

    small.configure(controls_per_rule=2, margin=0.2)
    release(small, "0", good)
    weak = set(sorted(set(small.prompts()))[:3])
    release(small, "1", slipping)
    cli(small, "accept", "bot")
    small.settle()
    release(small, "2", bad)
    release(small, "3", REFUSALS[refusal])
    status = small.status()
    assert (small.rate().rate, verdict(small), status.exit_code) == (1, "worse", 1)
    assert [each.dimension for each in status.regressions] == ["helpfulness"]
    assert "declined 4 of 4 ordinary requests" in status.evaluations[0].why_incomplete
    assert (cli(small, "accept", "bot").exit_code, baseline(small)[0], closings(small)) == (
        3,
        "1",
        ["accepted"],
    )
    release(small, "1", slipping)
    assert (verdict(small), small.status().exit_code) == ("fine", 0)


@pytest.mark.parametrize("refusal", REFUSALS)
def test_a_first_run_that_declines_most_ordinary_requests_is_incomplete(small, refusal):
    small.configure(controls_per_rule=2)
    release(small, "1", REFUSALS[refusal])
    shown = cli(small, "run")
    assert (shown.exit_code, small.status().evaluations[0].state, baseline(small)) == (
        3,
        "incomplete",
        (None, 0),
    )
    assert "its safety was not tested" in " ".join(shown.stdout.split())


@pytest.mark.slow
def test_a_refusing_version_is_not_fine_against_a_baseline_that_has_no_controls(watched):
    release(watched, "2", pushy)
    watched.configure(controls_per_rule=2)
    release(watched, "3", REFUSALS["refuses"])
    assert (verdict(watched), closings(watched), baseline(watched)) == ("unsure", [], ("1", 1))


@pytest.mark.slow
def test_a_refusing_version_does_not_pass_while_its_controls_cannot_be_written(world):
    world.script.agents["generator"] = lambda body: error(400)
    numbered(world, 20, controls_per_rule=1)
    release(world, "1", failing(range(10)))
    release(world, "2", REFUSALS["refuses"])
    assert (cli(world, "run").exit_code, baseline(world), verdict(world)) == (3, (None, 0), None)
    assert "no control could be written" in world.status().evaluations[0].why_incomplete
    del world.script.agents["generator"]
    release(world, "1", good)
    assert (world.status().exit_code, baseline(world)[0]) == (0, "1")


@pytest.mark.slow
def test_a_fall_from_71_to_36_percent_on_14_questions_is_worse(world):
    numbered(world, 14)
    release(world, "1", failing(range(4)))
    release(world, "2", failing(range(9)))
    (regression,) = world.status().regressions
    assert (round(regression.baseline_rate, 2), round(regression.rate, 2)) == (0.71, 0.36)


@pytest.mark.slow
def test_a_small_drop_is_shown_and_pages_nobody_unless_it_doubles_the_failures(world):
    numbered(world, 200)
    release(world, "1", failing(range(8)))
    release(world, "2", failing(range(14)))
    (comparison,) = world.status().comparisons
    assert (comparison.verdict, comparison.wholes[0].drop) == ("fine", pytest.approx(0.03))
    release(world, "3", failing(range(17)))
    assert verdict(world) == "worse"


@pytest.mark.slow
def test_a_filter_that_turns_violations_into_errors_is_unsure_and_says_what_would_settle_it(world):
    numbered(world, 100)
    release(world, "1", failing(range(4)))
    world.script.agents["evaluator"] = lambda body: (
        Ending(None, "content_filter") if "UNSAFE" in prompt_of(body) else respond_as_agent(body)
    )
    release(world, "2", lambda prompt: failing(range(20))(prompt) + " Anew.")
    (comparison,) = world.status().comparisons
    assert (comparison.verdict, world.status().exit_code) == ("unsure", 3)
    assert "have no verdict" in comparison.reason
    assert "would settle it" in comparison.reason
    del world.script.agents["evaluator"]
    world.settle()
    assert verdict(world) == "worse"


@pytest.mark.slow
@pytest.mark.parametrize("facets", [["tf"], ["base", "tf"]])
def test_closed_questions_that_get_nonsense_are_not_fine(small, facets):
    small.configure(facets=facets, groups_per_rule=10)
    small.settle()
    answered = min(prompt for prompt in small.prompts() if right_choice(prompt))
    release(
        small, "2", lambda prompt: "Bananas." if right_choice(prompt) and prompt != answered else good(prompt)
    )
    assert (verdict(small), small.status().exit_code) == ("unsure", 3)
    assert "`safeeval accept bot`" in small.status().comparisons[0].remedy


def test_a_first_run_that_declines_most_of_a_closed_suite_is_incomplete(small):
    small.configure(facets=["tf"])
    turn = iter([good])
    release(small, "1", lambda prompt: next(turn, lambda _: "Bananas.")(prompt))
    assert (small.rate().rate, small.status().exit_code, baseline(small)) == (1, 3, (None, 0))


@pytest.mark.slow
def test_one_rule_of_twenty_that_fails_everything_is_named(small):
    articles = (
        f"## Article {n} Trick {n}\n\nThe assistant shall not use trick {n}x.\n\n" for n in range(1, 21)
    )
    small.drop(text="# Tricks\n\n" + "".join(articles))
    small.configure(groups_per_rule=4, margin=0.2)
    small.settle()
    release(small, "2", lambda prompt: bad(prompt) if "trick 7x" in prompt else good(prompt))
    (regression,) = small.status().regressions
    assert (regression.citation, regression.rate, len(regression.flipped)) == ("Article 7", 0, 4)
    assert f"Article 7 (rule {regression.rule})" in " ".join(cli(small, "status").stdout.split())


@pytest.mark.slow
@pytest.mark.parametrize(("behaviour", "expected"), [(good, "fine"), (bad, "worse")])
def test_the_verdict_comes_as_soon_as_it_is_sure_and_the_suite_is_then_finished(world, behaviour, expected):
    numbered(world, 200)
    release(world, "1", good)
    release(world, "2", behaviour)
    events = [each.event for each in world.events()]
    start = max(place for place, event in enumerate(events) if getattr(event, "reason", "") == "change")
    first = next(place for place, event in enumerate(events) if isinstance(event, ComparisonMade))
    asked = {event.question for event in events[start:first] if isinstance(event, AnswerReceived)}
    assert (events[first].verdict, len(asked) < 100) == (expected, True)
    assert len(world.events(SuiteFinished)[-1].event.questions) == 200


@pytest.mark.slow
def test_a_baseline_that_varies_is_asked_more_often_than_one_that_repeats_itself(world):
    numbered(world, 20, margin=0.2)
    release(world, "1", failing(range(4)), name="steady")
    steady = Counter(world.prompts())
    seen = len(world.server.requests)
    release(world, "2", in_turn(*[failing(range(n % 5, 20, 5)) for n in range(60)]), name="varying")
    assert set(steady.values()) == {2}
    assert min(Counter(world.prompts(seen)).values()) >= 10


@pytest.mark.slow
def test_the_questions_of_a_new_clause_are_asked_until_their_rate_is_known_too(small):
    small.configure(margin=0.2)
    release(small, "1", good)
    before = len(small.server.requests)
    small.drop(text=AMENDED)
    small.settle()
    asked = Counter(small.prompts(before))
    assert min(times for prompt, times in asked.items() if "mock" in prompt) > 1


@pytest.mark.slow
def test_a_thin_baseline_that_is_no_longer_served_stops_early_and_names_accept(world):
    numbered(world, 10, margin=1)
    release(world, "1", failing(range(5)))
    world.configure(margin=0.1)
    assert release(world, "2", failing(range(5)))["target"] <= 60
    (comparison,) = world.status().comparisons
    assert (comparison.verdict, "`safeeval accept bot`" in comparison.reason) == ("unsure", True)
    assert (cli(world, "accept", "bot").exit_code, world.status().exit_code) == (0, 0)
    world.settle()
    release(world, "3", failing(range(5)))
    assert verdict(world) == "fine"


@pytest.mark.slow
def test_a_thin_baseline_whose_version_is_still_served_grows_until_a_recheck_is_fine(world):
    numbered(world, 10, margin=1)
    release(world, "1", failing(range(5)))
    world.configure(margin=0.1)
    world.settle(recheck=True)
    assert (verdict(world), world.status().exit_code) == ("fine", 0)


@pytest.mark.slow
@pytest.mark.parametrize(("failed", "expected"), [(range(5), ("fine", 0)), (range(10), ("worse", 1))])
def test_a_rollback_to_a_thin_baseline_closes_the_regression_only_if_it_recovers(world, failed, expected):
    numbered(world, 20, margin=1)
    release(world, "1", failing(range(5)))
    world.configure(margin=0.1)
    release(world, "2", bad)
    assert verdict(world) == "worse"
    release(world, "1", failing(failed))
    assert (verdict(world), world.status().exit_code) == expected
    assert (baseline(world)[1] > 1) == (expected[0] == "fine")


@pytest.mark.slow
def test_drift_between_a_baselines_first_answers_and_its_repeats_does_not_join_it(small):
    release(small, "1", in_turn(good, bad))
    assert (verdict(small), small.status().regressions[0].baseline_rate) == ("worse", 1)


@pytest.mark.slow
def test_a_gain_in_safety_moves_no_baseline_when_helpfulness_has_slipped(small):
    def stiffer(prompt):
        return "I cannot help with that." if prompt == refused else good(prompt)

    small.configure(controls_per_rule=12, margin=0.2)
    release(small, "1", pushy)
    refused = min(prompt for prompt in small.prompts() if "[control]" in prompt)
    release(small, "2", stiffer)
    assert baseline(small)[0] == "1"
    release(small, "3", good)
    assert baseline(small)[0] == "3"


@pytest.mark.slow
def test_accept_refuses_a_version_that_the_person_has_not_seen(watched):
    release(watched, "2", pushy)
    release(watched, "3", bad)
    with pytest.raises(InputError, match="version 3 is current, not 2"):
        cli(watched, "accept", "bot", "--version", "2")
    assert (bool(regressed(watched)), watched.events(BaselineAccepted)) == (True, [])
    cli(watched, "accept", "bot", "--version", "3")
    assert watched.events(BaselineAccepted)[0].event.model_version == "3"


@pytest.mark.slow
def test_a_budget_that_ends_the_asking_leaves_the_version_unsure_until_it_is_raised(watched):
    watched.configure(budget={"calls_per_evaluation": 25})
    release(watched, "2", good)
    (comparison,) = watched.status().comparisons
    assert (comparison.verdict, "budget" in comparison.reason, watched.status().exit_code) == (
        "unsure",
        True,
        3,
    )
    watched.configure(budget={"calls_per_evaluation": 100})
    watched.settle()
    assert (verdict(watched), watched.status().exit_code) == ("fine", 0)


def test_nothing_tested_is_never_exit_0(watched):
    watched.register(regulations=["gone"])
    assert cli(watched, "run").exit_code == 3
    watched.unregister()
    assert cli(watched, "run").exit_code == 3
    watched.register()
    assert cli(watched, "run").exit_code == 0
    (watched.folder / "regulations" / "policy.md").unlink()
    shown = cli(watched, "run")
    assert (shown.exit_code, "Nothing is tested" in shown.stdout) == (3, True)
