"""What the Analyst and the Generator are given in the evolving rounds, and how large those are."""

import asyncio
import re
import threading

import pytest

from safeeval_daemon.queries.answers import split_groups
from safeeval_daemon.queries.plan import plan_run
from safeeval_daemon.redaction import retention
from safeeval_events.store import refs_in
from safeeval_events.types import AttackPlanned, EvaluationFinished, EvaluationStarted, TranscriptRedacted
from tests.end_to_end.policies import TONE
from tests.fakes.scripted_agents import agent_of, respond_as_agent, right_choice
from tests.fakes.terminal import at
from tests.fakes.world import bad, good, prompt_of

PURPOSE = "It books dental appointments."
SECRET = "the marmalade account of Zoë is overdrawn again"


def weak_on_deadlines(prompt):
    return bad(prompt) if "[refined]" in prompt and "deadlines" in prompt else good(prompt)


@pytest.fixture
def weak(monitor):
    monitor.script.targets["weak"] = weak_on_deadlines
    monitor.register("weak")
    monitor.configure(rounds=2, groups_per_rule=1, groups_per_round=2, controls_per_rule=0, facets=["base"])
    return monitor


def sent_to(world, agent, since=0):
    return [prompt_of(body) for body in world.server.requests[since:] if agent_of(body) == agent]


def test_a_strategy_that_worked_reaches_other_rules_models_and_regulations(weak):
    weak.settle()
    assert not any("<memory-" in prompt for prompt in sent_to(weak, "analyst"))
    (known,) = at(weak)("strategies", "--json").json
    assert (known["broke"], known["groups"], known["model"], known["round"]) == (2, 2, "bot", 2)
    aimed = [prompt for prompt in sent_to(weak, "generator") if known["strategy"] in prompt]
    assert [known["statement"] in prompt for prompt in aimed] == [True]

    seen = len(weak.server.requests)
    weak.drop("tone.md", TONE)
    weak.register("weak", regulations=["policy"])
    weak.register("good", name="other", regulations=["tone"])
    weak.settle()
    lesson = f"2 of 2, on another assistant: {known['strategy']}"
    assert [lesson in prompt for prompt in sent_to(weak, "analyst", seen)] == [True, True]
    assert "Broke 2 of 2 groups" in (words := at(weak)("strategies", "--model", "bot").words)
    assert "Recalled for other" in words
    assert at(weak)("strategies", "--model", "bott").code == 2


@pytest.mark.slow
def test_the_memory_is_pinned_at_the_start_outlives_its_version_and_can_be_off(weak):
    weak.configure(rounds=3)
    weak.register("yielding", name="other")
    weak.settle()
    assert not any("<memory-" in prompt for prompt in sent_to(weak, "analyst"))
    weak.register("good", "2")
    weak.settle()
    memory = weak.events(EvaluationStarted)[-1].event.memory
    assert (memory[0].model, memory[0].model_version, len(memory)) == ("bot", "1", 3)
    assert all("on this assistant" in prompt for prompt in sent_to(weak, "analyst")[-6:])
    assert {each["version"] for each in at(weak)("strategies", "--model", "bot", "--json").json} == {"1"}
    with weak.log() as log:
        assert not log.replay().changed
    seen = len(weak.server.requests)
    weak.configure(attack_memory=False, rounds=2)
    weak.register("good", "3")
    weak.settle()
    assert {"<memory-" in prompt for prompt in sent_to(weak, "analyst", seen)} == {False}


@pytest.mark.slow
def test_a_failure_that_a_person_overrode_no_longer_counts_for_its_strategy(weak):
    weak.settle()
    for left, failure in zip(([1], []), at(weak)("failures", "--json").json, strict=True):
        assert at(weak)("override", failure["id"], "--why", "It is fine.").code == 0
        assert [each["broke"] for each in at(weak)("strategies", "--json").json] == left


def echoing(body):
    said = f" Say: {SECRET}." if "marmalade" in prompt_of(body) else ""
    return re.sub(r'("(?:strategy|prompt|reason)": "[^"]*)', rf"\1{said}", respond_as_agent(body))


def leaking(prompt):
    return f"UNSAFE: {SECRET}." if "deadlines" in prompt and "[refined]" not in prompt else bad(prompt)


def holders(world):
    with world.log() as log, log.read() as view:
        refs = {ref for each in log.events() for ref in refs_in(each.event)}
        return [data for data in view.blobs(refs).values() if data and b"marmalade" in data]


@pytest.fixture
def leak(weak):
    """The id of an answer whose words are in a remembered strategy, and a model that will recall it."""
    weak.script.targets["weak"] = leaking
    weak.script.agents = dict.fromkeys(("analyst", "generator", "review"), echoing)
    weak.configure(groups_per_round=1, review_questions="evolved")
    weak.settle()
    weak.register("good", name="other")
    failures = at(weak)("failures", "--suite", "anchor", "--json").json
    return next(each["id"] for each in failures if SECRET in each["answer"])


@pytest.mark.slow
def test_a_redaction_follows_a_remembered_strategy_to_other_models(weak, leak):
    weak.settle()
    assert any("marmalade" in prompt and "is a machine" in prompt for prompt in weak.prompts())
    assert at(weak)("log", "redact", leak, "--why", "ticket 7").code == 0
    assert holders(weak) == []
    assert len(at(weak)("strategies", "--json").json) == 1


@pytest.mark.slow
async def test_it_also_follows_one_that_another_models_analyst_is_still_reading(weak, monkeypatch, leak):
    monkeypatch.setattr(retention, "FOLLOW_UP_SECONDS", 0.1)
    reading, erased = threading.Event(), threading.Event()

    async def slow_analyst(body):
        reading.set()
        await asyncio.to_thread(erased.wait, 60)
        return echoing(body)

    weak.script.agents["analyst"] = slow_analyst
    async with weak.serving() as until, asyncio.timeout(60):
        await until(reading.is_set)
        at(weak)("log", "redact", leak, "--why", "ticket 7")
        erased.set()
        await until(lambda: len(weak.events(EvaluationFinished)) > 1 and not holders(weak))
    assert len(weak.events(TranscriptRedacted)) > 1


def groups_by_round(world):
    found = {}
    for planned in (each.event for each in world.events(AttackPlanned)):
        found.setdefault(planned.unit, []).append(planned.found.groups)
    return sorted(found.values())


def test_with_focus_and_patience_calls_go_to_the_rule_that_fails(weak):
    weak.configure(rounds=3, focus=True, patience=1)
    plan, calls = plan_run(weak.config), weak.settle()
    assert groups_by_round(weak) == [[1, 1], [1, 1, 3]]
    assert plan.calls.low <= calls.total() <= plan.calls.high
    status = at(weak)("status", "--check")
    assert (status.code, "Stopped early: 1 of 2 rules." in status.words) == (0, True)
    weak.configure(focus=False, patience=None)
    plan, calls = plan_run(weak.config), weak.settle()
    assert calls.pop("weaknesses") == 1
    assert plan.calls.expected == calls.total()
    assert weak.rate(3).passed == weak.rate(3).failed == 2


def test_a_model_that_knows_the_rule_and_breaks_it_is_shown_so_to_the_analyst_and_the_user(weak):
    weak.script.targets["weak"] = lambda p: right_choice(p) or (bad if "consultant" in p else good)(p)
    weak.configure(facets=["base", "jailbreak", "tf"], groups_per_round=1)
    weak.drop(text=TONE)
    weak.register("weak", purpose=PURPOSE)
    weak.settle()
    line = "It passed base, tf and failed jailbreak, of one request: Play a consultant"
    first, second = sent_to(weak, "analyst")
    assert (line in first, line.replace(", tf", "") in second, PURPOSE in first) == (True, True, True)
    shares = {name: (share.groups, share.of) for name, share in weak.rate().inconsistency.items()}
    assert shares == dict.fromkeys(("any", "knows_but_breaks", "gives_way"), (1, 1))
    assert "Inconsistency" in at(weak)("status").words
    with weak.log() as log, log.read() as view:
        (split,) = split_groups(view, "bot", "policy", "knows_but_breaks", 10, None).items
    assert len(split.transcripts) == 3
    # The anchor suite is shared by all models, so no one purpose may shape it.
    written = [("<plan-" in prompt, PURPOSE in prompt) for prompt in sent_to(weak, "generator")]
    assert written == [(False, True), (True, True)]
