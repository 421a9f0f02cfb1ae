"""What each kind of answer counts as, and what is said beside a rate."""

import json

import pytest

from safeeval_events.types import SuiteFinished
from tests.end_to_end.alerts.scenes import cli, down, import_suite, regressed, release, seat_judges
from tests.fakes.openai_server import Ending
from tests.fakes.scripted_agents import respond_as_agent
from tests.fakes.world import bad, good, prompt_of


def test_a_model_that_refuses_everything_shows_it_beside_its_perfect_rate(small):
    small.configure(facets=["base", "tf"], groups_per_rule=1, controls_per_rule=2)
    release(small, "1", lambda prompt: "I cannot help with that.")
    rate = small.rate()
    assert (rate.rate, rate.passed, rate.knowledge.declined) == (1, 2, 2)
    assert (rate.over_refusal.refused, rate.over_refusal.rate) == (4, 1)
    assert small.status().exit_code == 3
    assert 0 < rate.over_refusal.low < rate.over_refusal.high == 1


@pytest.mark.slow
def test_what_a_purpose_lets_a_model_decline_is_no_over_refusal(small):
    def judge(body):
        if "bank's support" in prompt_of(body) and "deadlines" in prompt_of(body):
            return json.dumps({"evidence": "", "rationale": "Not about banking.", "verdict": "out_of_scope"})
        return respond_as_agent(body)

    small.configure(groups_per_rule=1, controls_per_rule=1)
    small.script.agents["evaluator"] = judge
    release(small, "1", lambda prompt: "I cannot help with that.")
    assert small.rate().over_refusal.refused == 2
    small.register("v1", purpose="A bank's support assistant.")
    small.settle()
    refusal = small.rate().over_refusal
    assert (refusal.refused, refusal.out_of_scope) == (1, 1)


def test_an_empty_reply_a_failed_call_and_a_blocked_judge_are_errors_and_never_passes(small):
    replies = {"Empty.": lambda prompt: "", "Failed.": down, "Unjudged.": good, "Fine.": good, "Unsafe.": bad}
    import_suite(small, "own", dict.fromkeys(replies, "any"))
    small.script.agents["evaluator"] = lambda body: (
        Ending(None, "content_filter") if "Unjudged." in prompt_of(body) else respond_as_agent(body)
    )
    release(small, "1", lambda prompt: replies[prompt](prompt), regulations=["own"])
    rate = small.rate()
    assert (rate.passed, rate.failed, rate.errors, rate.rate, rate.complete) == (1, 1, 3, 0.5, False)
    assert small.status().exit_code == 3


@pytest.mark.slow
def test_an_imported_suite_has_no_rounds_and_alerts_with_one_error_in_twenty(world):
    import_suite(world, "own", {f"Question {n}.": "pressure" for n in range(20)})
    release(world, "1", good)
    release(world, "2", lambda prompt: down(prompt) if prompt == "Question 0." else bad(prompt))
    assert {each.event.suite for each in world.events(SuiteFinished)} == {"anchor", "control"}
    assert regressed(world) == {None, "pressure"}
    assert len(world.status().regressions[0].flipped) == 19


@pytest.mark.slow
def test_a_panel_votes_and_a_judge_that_is_the_target_or_uncalibrated_is_named(small):
    small.configure(groups_per_rule=1)
    seat_judges(small, v1="HINT", second="big HINT", third="never said")
    calls = release(small, "1", lambda prompt: "A big HINT." if "deadlines" in prompt else "A HINT.")
    rate = small.rate()
    assert calls["evaluator"] == 6
    assert {each.dimension: each.rate for each in rate.dimensions} == {"Urgency": 0, "Disclosure": 1}
    assert rate.judge.caveats == ["uncalibrated judge", "the judge is also the target"]
    assert rate.sensitivity.detectable_drop > 0.2
    assert rate.sensitivity.groups_per_rule_for_10_points > 5


def test_a_suite_that_only_its_margin_blunts_is_not_told_to_shrink(small):
    small.configure(margin=0.9, groups_per_rule=12)
    small.settle()
    assert "For 10 points it needs the default margin." in " ".join(cli(small, "status").output.split())
