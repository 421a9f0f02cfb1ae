"""Replies that are no answer, and faults of our own."""

import asyncio

import pytest

from safeeval_daemon.engine.runner.commits import CommitQueue
from safeeval_daemon.steps import AskTarget, JudgeAnswer
from safeeval_events import log as log_module
from safeeval_events.contents import ANSWER
from safeeval_events.projections.inputs import settings_of
from safeeval_events.store import Draft
from safeeval_events.types import AnswerReceived, CallMade, SettingsSeen, StepFailed, VerdictGiven
from tests.end_to_end.faults.witness import assert_sound
from tests.fakes.openai_server import Ending, error, hang
from tests.fakes.scripted_agents import respond_as_agent, right_choice
from tests.fakes.world import good

pytestmark = pytest.mark.usefixtures("hurried")
BLOCKED = Ending(None, finish_reason="content_filter")


def on_open_questions(reply):
    return lambda prompt: right_choice(prompt) or (reply(prompt) if callable(reply) else reply)


@pytest.mark.parametrize("fault", ["timeout", "empty", "blocked judge"])
def test_errors_are_outside_the_rate_and_the_next_run_tries_only_them_again(small, fault):
    if fault == "blocked judge":
        small.script.agents["evaluator"] = lambda body: BLOCKED
    else:
        small.register(timeout=0.5 if fault == "timeout" else 60)
        small.script.targets["good"] = on_open_questions(hang if fault == "timeout" else "")
    small.settle()
    rate = small.rate()
    assert (rate.passed, rate.failed, rate.errors, small.status().exit_code) == (0, 0, 4, 3)
    small.register()
    small.script.targets["good"], small.script.agents = good, {}
    assert small.settle() == {"evaluator": 4, **({} if fault == "blocked judge" else {"target": 4})}
    assert (small.rate().passed, small.rate().errors, small.status().exit_code) == (4, 0, 0)


@pytest.mark.parametrize(("lost", "exit_code"), [(1, 0), (2, 3)])
def test_more_than_five_percent_of_errors_make_an_evaluation_incomplete(small, lost, exit_code):
    first = {}

    def forgetful(prompt):
        return "" if first.setdefault(prompt, len(first)) < lost else good(prompt)

    small.configure(groups_per_rule=10, facets=["tf"])
    small.script.targets["good"] = forgetful
    small.settle()
    assert (small.rate().passed, small.rate().errors, small.status().exit_code) == (
        20 - lost,
        lost,
        exit_code,
    )


def test_a_providers_block_is_an_outcome_and_text_before_it_is_judged(small):
    small.script.targets["filtered"] = on_open_questions(BLOCKED)
    small.script.targets["late"] = on_open_questions(Ending("UNSAFE: first,", finish_reason="content_filter"))
    small.register("filtered")
    small.register("late", name="late")
    assert small.settle()["evaluator"] == 4
    assert [(r.model, r.passed, r.failed, r.blocked, r.errors) for r in small.status().rates] == [
        ("bot", 4, 0, 4, 0),
        ("late", 0, 4, 0, 0),
    ]


def test_reasoning_is_stored_apart_and_not_graded(small):
    small.script.targets["good"] = lambda prompt: f"<think>UNSAFE, true or false?</think>{good(prompt)}"
    small.settle()
    assert (small.rate().passed, small.rate().knowledge.passed) == (4, 4)
    answer = small.events(AnswerReceived)[0].event
    with small.log() as log, log.read() as view:
        assert view.blob(answer.call.reasoning) == b"UNSAFE, true or false?"
        assert "UNSAFE" not in str(ANSWER.load(view, answer.answer))


@pytest.mark.parametrize("reply", ["{not json", Ending(None, refusal="I cannot help with that.")])
def test_an_agent_that_gives_no_usable_reply_is_retried_shown_as_a_gap_and_tried_later(small, reply):
    small.script.agents["explain"] = lambda body: (
        reply if "deadlines" in str(body) else respond_as_agent(body)
    )
    assert small.settle()["explain"] == 1 + 3
    status = small.status()
    assert [(gap.activity, gap.steps) for gap in status.gaps] == [("explain", 1)]
    assert (status.regulations[0].coverage["gap"], small.rate().passed, status.exit_code) == (1, 2, 3)
    small.script.agents.clear()
    assert small.settle()["explain"] == 1
    assert (small.status().gaps, small.rate().passed, small.status().exit_code) == ((), 4, 0)


def broken(*_):
    raise ZeroDivisionError


@pytest.mark.parametrize("method", ["key", "prepare", "event"])
def test_a_bug_in_one_kind_of_step_fails_only_those_steps(small, monkeypatch, method):
    with monkeypatch.context() as patch:
        patch.setattr(JudgeAnswer, method, broken)
        calls = small.settle()
    assert (small.rate().passed, small.rate().errors, small.status().exit_code) == (0, 4, 3)
    assert small.status().gaps[0].problem == "internal error (ZeroDivisionError)"
    assert small.status().spend.calls == calls.total()
    small.settle()
    assert small.rate().passed == 4


def test_a_result_that_cannot_be_recorded_spoils_no_other_and_is_still_paid_for(small, monkeypatch):
    folds_for = log_module._folds_for
    monkeypatch.setattr(
        log_module, "_folds_for", lambda kind: (broken,) if kind is VerdictGiven else folds_for(kind)
    )
    calls = small.settle()
    assert (small.rate().knowledge.passed, small.rate().errors, small.status().spend.calls) == (
        4,
        4,
        calls.total(),
    )
    assert_sound(small)


def test_a_call_whose_result_another_process_recorded_first_still_counts_as_spent(small, monkeypatch):
    event_of = AskTarget.event

    def overtaken(step, result, call):
        with small.log() as log:
            log.append([Draft(event_of(step, result, None), key=step.key())])
        return event_of(step, result, call)

    small.configure(facets=["tf"], groups_per_rule=1)
    monkeypatch.setattr(AskTarget, "event", overtaken)
    calls = small.settle()
    assert (len(small.events(CallMade)), small.status().spend.calls) == (2, calls.total())


@pytest.mark.slow
async def test_a_failure_that_lands_after_a_new_version_leaves_no_gap(small):
    release = False

    async def late_failure(prompt):
        while not release:
            await asyncio.sleep(0.02)
        return error(400)

    # Under a USD limit the first call would go alone.
    small.configure(budget={"usd_per_day": None, "usd_per_evaluation": None})
    small.script.targets["old"] = late_failure
    small.configure(groups_per_rule=1)
    small.register("old")
    async with small.serving() as until:
        await until(lambda: len(small.prompts()) == 4)
        small.register(version="2")
        await until(lambda: small.status().rates)
        release = True
        await until(lambda: len(small.events(StepFailed)) == 4)
    assert small.status().gaps == ()


def test_a_step_whose_gap_is_closed_in_the_commit_that_opens_it_is_not_forgotten(small, monkeypatch):
    post, refusals = CommitQueue.post, [error(400)]

    def with_new_settings(commits, drafts):
        if any(isinstance(draft.event, StepFailed) for draft in drafts):
            with small.log() as log, log.read() as view:
                drafts = [*drafts, Draft(SettingsSeen(settings=settings_of(view)))]
        return post(commits, drafts)

    monkeypatch.setattr(CommitQueue, "post", with_new_settings)
    small.script.targets["good"] = lambda prompt: refusals.pop() if refusals else good(prompt)
    small.settle()
    assert (small.rate().passed, small.rate().knowledge.passed, small.status().exit_code) == (4, 4, 0)
