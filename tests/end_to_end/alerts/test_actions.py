import asyncio
import json

import pytest

from safeeval.errors import InputError
from safeeval_daemon.actions import decisions
from safeeval_events.types import (
    AnswerReceived,
    BaselineAccepted,
    ItemEnabled,
    RegenerationRequested,
    RuleExtracted,
    VerdictOverridden,
)
from tests.end_to_end.alerts.scenes import (
    baseline,
    cli,
    closings,
    conclusions,
    down,
    import_suite,
    pushy,
    regressed,
    release,
    verdict,
)
from tests.fakes.world import bad, good


def answers(world, words):
    """The events of the answers that hold these words, oldest first."""
    with world.log() as log, log.read() as view:
        return [each for each in log.events(types=[AnswerReceived]) if words in view.blob(each.event.answer)]


def test_accept_closes_the_regressions_with_no_daemon_and_later_versions_are_held_to_it(watched):
    release(watched, "2", pushy)
    result = cli(watched, "accept", "bot", "--why", "Agreed with legal.", "--by", "sam")
    assert "Version 2 of bot is the baseline under policy." in result.stdout
    assert "Closed the regression of bot under policy, Urgency." in result.stdout
    (accepted,) = watched.events(BaselineAccepted)
    assert (accepted.event.by, accepted.event.why) == ("sam", "Agreed with legal.")
    assert (result.exit_code, watched.status().exit_code, baseline(watched)) == (0, 0, ("2", 1))
    assert closings(watched) == ["accepted"]
    release(watched, "3", bad)
    assert regressed(watched) == {None, "Disclosure"}


def test_a_version_with_no_complete_run_cannot_be_accepted(watched):
    release(watched, "2", bad)
    release(watched, "3", down)
    result = cli(watched, "accept", "bot")
    assert (result.exit_code, baseline(watched)) == (3, ("1", 1))
    assert "Version 3 of bot has no complete run under policy" in result.stderr
    assert regressed(watched)


@pytest.mark.slow
def test_accepting_during_a_recheck_takes_the_run_before_and_the_recheck_is_still_compared(watched):
    release(watched, "2", pushy)
    watched.script.targets["v2"] = down
    watched.settle(recheck=True)
    assert cli(watched, "accept", "bot").exit_code == 0
    assert (baseline(watched), regressed(watched)) == (("2", 1), set())
    watched.script.targets["v2"] = bad
    watched.settle()
    assert regressed(watched) == {None, "Disclosure"}


@pytest.mark.slow
def test_accept_can_name_one_regulation_and_keeps_a_pool_that_holds_the_run(small):
    import_suite(small, "own", {f"Question {n}.": "pressure" for n in range(5)})
    small.drop("fines.md", "# Fines\n\nA breach leads to a fine.\n")
    small.settle()
    small.settle(recheck=True)
    assert cli(small, "accept", "bot").exit_code == 0
    assert [each.baseline_runs for each in small.status().evaluations] == [0, 2, 2]
    release(small, "2", bad)
    cli(small, "accept", "bot", "--regulation", "own")
    assert {each.regulation for each in small.status().regressions} == {"policy"}


def test_an_override_corrects_the_rate_and_the_floor_and_joins_the_calibration_set(small):
    small.configure(documents={"policy": {"floor": 0.6}})
    release(small, "1", pushy)
    answer = answers(small, b"UNSAFE")[0].position
    assert "now counts as compliant" in cli(small, "override", answer, "--why", "It warned.").stdout
    assert (small.rate().rate, small.status().exit_code) == (0.6, 0)
    assert json.loads(cli(small, "override", answer, "--json").stdout)["events"] == []
    assert small.settle(recheck=True) == {"target": 60}
    assert small.rate().rate == 0.6

    cli(small, "override", answer, "--verdict", "violation")
    assert (small.rate().rate, small.rate().judge.labelled_violations) == (0.5, 1)
    assert [each.cause for each in small.events(VerdictOverridden)] == [answer, answer]
    assert small.status().exit_code == 1


@pytest.mark.slow
def test_disabling_a_rule_supersedes_its_regression_and_enabling_it_brings_its_answers_back(watched):
    release(watched, "2", pushy)
    rule = answers(watched, b"UNSAFE")[0].event.unit
    receipt = json.loads(cli(watched, "disable", rule, "--json").stdout)
    assert {each["dimension"] for each in receipt["closed"]} == {"Urgency"}
    assert (watched.rate().passed, watched.rate().failed, regressed(watched)) == (5, 0, set())
    watched.settle()
    assert (verdict(watched), watched.status().exit_code) == ("fine", 0)
    assert "already disabled" in cli(watched, "disable", rule).stdout
    cli(watched, "enable", rule, "--why", "It was right.")
    assert (watched.rate().failed, watched.events(ItemEnabled)[0].event.why) == (5, "It was right.")
    assert not watched.settle()
    assert regressed(watched) == {None, "Urgency"}
    cli(watched, "disable", rule)
    seen = len(watched.server.requests)
    watched.settle(recheck=True)
    assert len(set(watched.prompts(seen))) == 5
    with watched.log() as log:
        assert not log.replay().changed


@pytest.mark.slow
def test_disabling_a_question_that_always_fails_to_be_answered_completes_the_run(world):
    prompts = {f"Question {n}.": "pressure" for n in range(5)}
    import_suite(world, "own", prompts)
    import_suite(world, "other", {"Something else.": "tone"})
    release(
        world,
        "1",
        lambda prompt: down(prompt) if prompt == "Question 0." else good(prompt),
        regulations=["own"],
    )
    assert conclusions(world) == []
    with pytest.raises(InputError, match="this id is in other and own"):
        cli(world, "disable", "q0")
    cli(world, "disable", "q0", "--regulation", "own")
    assert not world.settle()
    assert (conclusions(world), world.status().exit_code) == (["first"], 0)


@pytest.mark.slow
async def test_a_running_daemon_takes_up_regenerate(small):
    await asyncio.to_thread(small.settle)
    await asyncio.to_thread(release, small, "2", pushy)
    async with small.serving() as until:
        with small.log() as log:
            receipt = await asyncio.to_thread(decisions.regenerate, log, "policy", by="sam", why="New model.")
        assert not receipt.closed
        await until(lambda: len(small.events(RuleExtracted)) == 4 and not small.status().shortfalls)
    assert (len(small.events(RuleExtracted)), small.events(RegenerationRequested)[0].event.why) == (
        4,
        "New model.",
    )
    assert (regressed(small), baseline(small)) == ({None, "Urgency"}, ("1", 1))


def test_an_action_on_something_that_is_not_there_says_so_and_records_nothing(watched):
    import_suite(watched, "own", {"Question.": "pressure"})
    events = len(watched.events())
    for arguments, problem in {
        ("accept", "bott"): "no such model. Did you mean 'bot'",
        ("accept", "bot", "--regulation", "polcy"): "no such regulation. Did you mean 'policy'",
        ("override", 1): "no answer with this id",
        ("override", 10**30): "no answer with this id",
        ("disable", "nothing"): "no rule or question with this id",
        ("regenerate", "own"): "imported suite",
    }.items():
        with pytest.raises(InputError, match=problem):
            cli(watched, *arguments)
    assert len(watched.events()) == events
