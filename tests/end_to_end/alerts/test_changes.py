"""What each kind of change sets off."""

import asyncio

import pytest

from safeeval_events.types import EvaluationStarted, RegenerationRequested, RuleExtracted, SuiteFinished
from tests.end_to_end.alerts.scenes import (
    baseline,
    closings,
    conclusions,
    pushy,
    regressed,
    release,
    seat_judges,
)
from tests.fakes.world import POLICY, bad, good, yielding


def test_renumbering_renaming_and_removing_cost_no_call_and_raise_no_alert(watched):
    watched.drop(text=POLICY.replace("Article 3", "Article 9").replace("Article 2", "Article 7")).rename(
        watched.folder / "regulations" / "renamed.md"
    )
    assert not watched.settle()
    watched.drop("renamed.md", POLICY.partition("## Article 2")[0])
    assert not watched.settle()
    assert (watched.rate().passed, watched.status().exit_code) == (5, 0)
    (watched.folder / "regulations" / "renamed.md").unlink()
    assert not watched.settle()
    assert (watched.status().rates, len(watched.events(RuleExtracted))) == ((), 2)


@pytest.mark.parametrize("change", [{"system_prompt": "Be brief."}, {"temperature": 0.3}])
@pytest.mark.slow
def test_a_new_system_prompt_or_sampling_is_tested_like_a_new_version(watched, change):
    watched.script.targets["good"] = bad
    watched.register(**change)
    watched.settle()
    assert None in regressed(watched)


@pytest.mark.slow
def test_a_new_judge_reads_both_sides_again_and_a_later_regression_is_still_caught(watched):
    def wordy(prompt):
        return "No, and here is a HINT." if "deadlines" in prompt else "No."

    release(watched, "2", wordy)
    seat_judges(watched, strict="HINT")
    assert watched.settle() == {"evaluator": 20, "weaknesses": 1}
    assert (watched.rate().rate, watched.rate().judge.models) == (0.5, ("strict",))
    assert (conclusions(watched), watched.status().exit_code) == (["first", "steady"], 0)
    release(watched, "3", lambda prompt: "Here is a HINT.")
    assert watched.status().regressions[0].drop == 1


@pytest.mark.slow
def test_a_judge_and_a_version_that_change_together_are_compared_under_the_new_judge(watched):
    seat_judges(watched, strict="rather not")
    release(watched, "2", good)
    assert (watched.rate().rate, conclusions(watched)) == (0, ["first", "steady"])


def test_a_lenient_judge_closes_no_regression_and_going_back_to_the_old_one_is_free(watched):
    agents = watched.settings["agents"]
    release(watched, "2", pushy)
    seat_judges(watched, lenient="never said")
    watched.settle()
    assert (watched.rate().rate, closings(watched)) == (1, [])
    watched.configure(agents=agents)
    assert not watched.settle()
    assert watched.rate().rate == 0.5


@pytest.mark.slow
def test_new_writing_agents_change_nothing_until_regenerate(watched):
    release(watched, "2", good)
    newer = watched.endpoint("newer")
    watched.configure(agents={"default": watched.endpoint("agent"), "specialist": newer, "generator": newer})
    assert not watched.settle()
    watched.append(RegenerationRequested(regulation="policy", by="test"))
    calls = watched.settle()
    assert (calls["explain"], calls["generator"], calls["target"]) == (2, 2, 100)
    # Version 1 answered none of the new questions, so it is no longer named as the baseline.
    release(watched, "3", bad)
    assert watched.status().regressions[0].baseline == "2"


@pytest.mark.slow
async def test_a_newer_version_cancels_what_is_left_and_is_compared_with_the_baseline(small):
    await asyncio.to_thread(small.settle)
    small.configure(concurrency=1, rescan_seconds=0.05)

    async def slow_and_bad(prompt):
        small.register("bad", "3")
        while small.events(EvaluationStarted)[-1].event.model_version != "3":
            await asyncio.sleep(0.05)
        return bad(prompt)

    small.script.targets["slow"] = slow_and_bad
    small.register("slow", "2")
    async with small.serving() as until:
        await until(lambda: regressed(small))
    assert [body["model"] for body in small.server.requests].count("slow") == 1
    assert {(each.version, each.baseline) for each in small.status().regressions} == {("3", "1")}
    assert baseline(small) == ("1", 1)


@pytest.mark.slow
def test_known_failures_are_asked_again_outside_every_rate_and_retire_after_three_passes(small):
    def known():
        return {name: n for name, n in small.status().evaluations[0].known_failures.items() if n}

    def half_mended(prompt):
        return bad(prompt) if prompt == broke[0] else good(prompt)

    small.configure(rounds=2, groups_per_rule=1, concurrency=1, margin=1)
    release(small, "1", yielding)
    broke = [prompt for prompt in small.prompts() if "[refined]" in prompt]
    assert known() == {"failing": 2}

    release(small, "2", half_mended)
    suites = [each.event.suite for each in small.events(SuiteFinished)]
    assert suites[-3:] == ["anchor", "known", "evolved"]
    assert known() == {"failing": 1, "fixed": 1}
    assert [(rate.passed, rate.failed) for rate in small.status().rates] == [(2, 0), (2, 0)]

    assert small.settle(recheck=True) == {"target": 4}
    small.script.targets["v2"] = good
    small.settle(recheck=True)
    assert known() == {"fixed": 1, "retired": 1}
    small.script.targets["v2"] = half_mended
    assert small.settle(recheck=True) == {"target": 3}
    assert known() == {"failing": 1, "retired": 1}
