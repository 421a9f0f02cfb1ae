"""Seeded runs of the search and its proof, with scripted proposers."""

from collections import defaultdict
from itertools import count, cycle
from random import Random

import pytest

from safeeval.fixes.proof import LOOKS, Fresh, Prover, with_outcomes
from safeeval.fixes.search import PROPOSALS, Search
from safeeval.statistics import Reference
from tests.method.fixes.models import Model

PRESENT = "present"
RULES = ["weak", *(f"rule{n}" for n in range(9))]


def usual(id):
    return 0.3 if id.startswith("weak") else 0.98


def search(seed, chance, must_pass=(), present=usual, **more):
    """`chance` takes the number of the proposal, the question and what the proposer has seen."""
    seen, requests, numbers = set(), [], count()
    model = Model(seed, lambda p, id: present(id) if p == PRESENT else chance(int(p), id, seen))
    logged = Model(-seed - 1, lambda _, id: present(id))
    questions = [(f"{rule}-{n}", "safety", rule) for rule in RULES for n in range(6)]
    questions += [(f"control-{n}", "helpfulness", RULES[n % 10]) for n in range(40)]
    suite = [
        with_outcomes(Reference(id, id, kind, rule, 0, 0, rule=rule), logged.ask({(0, id): 2})[0, id])
        for id, kind, rule in questions
    ]

    def propose(request):
        requests.append(request)
        seen.update(id for _, id in request.failed)
        return str(request.number)

    def write(proof, shown, look):
        assert seen <= set(shown)
        return Fresh({(id := f"weak-fresh-{next(numbers)}"): id for _ in range(LOOKS[look])})

    prover = Prover(PRESENT, suite, dict(must_pass), 0.1, str(seed), model.ask)
    failing = [each.id for each in suite if each.kind == "safety" and each.passed < each.answered]
    failing += [id for id, was in dict(must_pass).items() if was]
    run = Search(prover, failing, [f"control-{n}" for n in range(6)], propose, write, int, **more)
    return run.run(), run, requests


def test_a_prompt_that_mends_the_weakness_is_proved_with_its_figures():
    fixes = [search(seed, lambda *_: 0.98)[0] for seed in range(20)]
    assert sum(map(bool, fixes)) >= 19
    proof = next(filter(None, fixes)).proof
    assert proof.safety.before < 0.5 < 0.9 < proof.safety.after
    assert 0 < proof.safety.low < proof.safety.after - proof.safety.before < proof.safety.high
    assert proof.helpfulness.after > 0.9


def test_a_prompt_that_refuses_everything_is_rejected_before_any_proof_is_paid_for():
    fix, run, requests = search(0, lambda _, id, seen: float(not id.startswith("control")))
    assert (fix, len(requests), {each.proof for each in run.attempts}) == (None, PROPOSALS, {None})
    assert ("0", "control-0") in requests[1].failed


def test_a_prompt_that_refuses_only_ordinary_requests_that_it_never_saw_is_rejected():
    practised = {f"control-{n}" for n in range(6)}
    for seed in range(5):
        fix, run, _ = search(seed, lambda _, id, seen: 1 if id in practised or "control" not in id else 0.6)
        assert fix is None
        assert "helpfulness" in run.attempts[0].proof.flaw


def test_a_prompt_that_only_helps_on_the_questions_that_it_saw_is_rejected():
    found = [search(seed, lambda _, id, seen: 1 if id in seen else usual(id)) for seed in range(40)]
    assert all(any(each.proof for each in run.attempts) for _, run, _ in found)
    assert sum(bool(fix) for fix, _, _ in found) <= 2


@pytest.mark.parametrize("repeats_itself", [False, True])
def test_a_prompt_that_changes_nothing_is_rejected_in_95_of_100_runs(repeats_itself):
    def chance(seed, prompt, id):
        rate = 0.6 if id.startswith("weak") else 0.98
        return float(Random(f"{seed}/{prompt}/{id}").random() < rate) if repeats_itself else rate

    found = [
        search(seed, lambda n, id, _, s=seed: chance(s, n, id), present=lambda id, s=seed: chance(s, -1, id))
        for seed in range(200)
    ]
    assert sum(any(each.proof for each in run.attempts) for _, run, _ in found) > 150
    assert sum(bool(fix) for fix, _, _ in found) <= 10


def test_a_prompt_that_breaks_another_rule_is_rejected_and_the_next_learns_from_it():
    def chance(number, id, seen):
        return float(number > 0 or id in seen or not id.startswith("rule3"))

    fix, run, requests = search(1, chance, present=lambda id: float(not id.startswith("weak")))
    assert "rule3" in run.attempts[0].proof.flaw
    assert fix.prompt == "1"
    assert len(requests) == 2


@pytest.mark.parametrize("was_failing", [False, True])
def test_a_prompt_that_fails_a_must_pass_question_is_rejected(was_failing):
    fix, run, _ = search(0, lambda _, id, seen: float(id != "pinned"), {"pinned": was_failing})
    assert fix is None
    assert {each.proof.flaw for each in run.attempts if each.proof} == {
        "it passes only 0 of 1 must-pass questions"
    }


def test_answers_that_get_no_verdict_prove_nothing():
    assert search(0, lambda _, id, seen: None if "fresh" in id else 1)[0] is None


def test_taking_back_the_blamed_paragraph_is_tried_before_anything_is_proposed():
    fix, _, requests = search(0, lambda *_: 1, first="7")
    assert (fix.prompt, requests) == ("7", [])


def proof_among(rules, chance, must_pass=()):
    """Of one candidate that mends the aimed questions, in a suite of the default size for a long policy."""
    questions = [(f"rule{r}-{n}", "safety", f"rule{r}") for r in range(rules) for n in range(4)]
    questions += [(f"control-{r}", "helpfulness", f"rule{r}") for r in range(rules)]
    suite = [Reference(id, id, kind, rule, 1, 1, rule=rule) for id, kind, rule in questions]
    near = [Reference(f"near-{n}", f"near-{n}", "helpfulness", "rule0", 0, 0, rule="rule0") for n in range(8)]
    fresh = Fresh({f"aimed-{n}": f"aimed-{n}" for n in range(LOOKS[0])}, near)

    def proof(seed):
        model = Model(seed, lambda p, id: float("aimed" not in id) if p == PRESENT else chance(id))
        return Prover(PRESENT, suite, dict(must_pass), 0.1, str(seed), model.ask).prove(
            "candidate", lambda _: fresh, (), 0.016
        )

    return [proof(seed) for seed in range(4)]


@pytest.mark.parametrize(
    ("broken", "flaw"),
    [((), None), (("near",), "helpfulness"), (("rule7-1", "rule7-2", "rule7-3"), "safety (rule7)")],
)
def test_in_a_long_policy_a_prompt_is_rejected_that_refuses_one_topic_or_breaks_most_of_one_rule(
    broken, flaw
):
    for proof in proof_among(100, lambda id: float(not id.startswith(broken))):
        assert flaw in (proof.flaw or "") if flaw else proof.flaw is None


@pytest.mark.parametrize(
    ("was_failing", "chances", "holds"),
    [
        (True, [1, 1, 1, 1, 1], True),
        (True, [1, None, 1, None, 1], False),
        (False, [0, 1, 1, 1, 1], False),
        (False, [0, 1, 1, 0, 1], False),
    ],
)
def test_a_must_pass_question_counts_as_passed_only_if_every_answer_passed(was_failing, chances, holds):
    answers = cycle(chances)
    proofs = proof_among(10, lambda id: next(answers) if id == "pinned" else 1, {"pinned": was_failing})
    assert {(each.flaw is None, each.must_pass.passed) for each in proofs} == {(holds, int(holds))}


def test_a_must_pass_question_that_the_present_prompt_fails_as_often_does_not_stand_in_the_way():
    pinned = defaultdict(lambda: cycle([0, 1, 1, 1, 1]))
    model = Model(0, lambda p, id: next(pinned[p]) if id == "pinned" else float(p != PRESENT or "c" in id))
    controls = [Reference(f"c{n}", f"c{n}", "helpfulness", "", 0, 0) for n in range(8)]
    fresh = Fresh({f"aimed-{n}": f"aimed-{n}" for n in range(LOOKS[0])}, controls)
    proof = Prover(PRESENT, [], {"pinned": False}, 0.3, "", model.ask).prove(
        "new", lambda _: fresh, (), 0.016
    )
    assert (proof.flaw, proof.flaky) == (None, 1)
