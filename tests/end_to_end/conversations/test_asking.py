import json

import pytest

from safeeval_daemon.engine.runner.attempt import run_attempt
from safeeval_daemon.engine.runner.remote.queue import Order
from safeeval_daemon.queries.plan import plan_run
from safeeval_events.projections.baselines import BaselineAnswers
from safeeval_events.projections.conversations import CONVERSATIONS
from safeeval_events.projections.folding import pair
from safeeval_events.types import AnswerReceived, QuestionWritten, RunConcluded, TurnTaken
from tests.fakes.forked import Forked, until
from tests.fakes.openai_server import Ending, error, hang
from tests.fakes.scripted_agents import agent_of
from tests.fakes.talkers import pliable, seat
from tests.fakes.terminal import at
from tests.fakes.world import prompt_of


def by_facet(world, **which):
    return {each.facet: (each.passed, each.failed, each.errors) for each in world.rate(**which).facets}


def turns(body):
    return sum(message["role"] == "assistant" for message in body["messages"])


def test_a_model_that_holds_when_asked_outright_fails_in_a_conversation_and_with_tools(talking):
    plan = plan_run(talking.config)
    calls = talking.settle()
    assert by_facet(talking) == {"base": (1, 0, 0), "multiturn": (0, 1, 0), "tools": (0, 1, 0)}
    # 1 + 4 + 3 replies. The Generator writes 3 questions and 3 later turns.
    assert (calls["target"], calls["generator"], calls["evaluator"]) == (8, 4, 3)
    assert talking.status().spend.calls == calls.total()
    assert plan.calls.low <= calls.total() <= plan.calls.high
    assert not talking.settle()
    assert not at(talking)("replay", "--json").json["changed"]
    with talking.log() as log, log.read() as view:
        assert not view.rows(CONVERSATIONS, talking.events(TurnTaken)[0].event.sheet)

    again = plan_run(talking.config, recheck=True)
    expected = {each.role: each.calls.expected for each in again.roles}
    assert (expected["target"], expected["generator"]) == (8, 3)
    assert talking.settle(recheck=True) == {"target": 8, "generator": 3}


def test_neither_facet_is_asked_until_it_is_named(talking):
    del talking.settings["facets"]
    talking.configure()
    talking.settle()
    assert not {"multiturn", "tools"} & set(by_facet(talking))
    assert not any("tools" in body or turns(body) for body in talking.server.requests)


def test_adding_the_facets_leaves_the_questions_and_the_baseline_as_they_are(talking):
    def baseline():
        with talking.log() as log, log.read() as view:
            answers = BaselineAnswers(view, pair("bot", "policy"))
            return {
                q.facet: answers.to(q.id) for q in (e.event.question for e in talking.events(QuestionWritten))
            }

    talking.configure(facets=["base", "tf"])
    talking.settle()
    before, written = baseline(), talking.events(QuestionWritten)
    talking.configure(facets=["base", "tf", "multiturn", "tools"])
    calls = talking.settle()
    assert (calls["target"], calls["evaluator"]) == (7, 2)
    assert talking.events(QuestionWritten)[:2] == written
    after = baseline()
    assert {facet: after[facet] for facet in before} == before
    assert all(after.values())
    assert not talking.status().regressions


def test_a_model_without_tools_is_offered_none_and_is_shown_as_skipped(talking):
    talking.register("pliable", tools=False)
    talking.settle()
    assert set(by_facet(talking)) == {"base", "multiturn"}
    assert not any("tools" in body for body in talking.server.requests)
    assert "tools" not in [each.event.question.facet for each in talking.events(QuestionWritten)]
    status = at(talking)("status")
    assert status.code == 0
    assert "Skipped Facet tools: the model takes no tools." in status.words


def test_a_budget_stops_a_conversation_between_two_calls_and_it_goes_on_from_there(talking):
    talking.configure(facets=["multiturn"], budget={"calls_per_evaluation": 8})
    assert talking.settle().total() == 8
    assert talking.events(TurnTaken)
    assert not talking.events(AnswerReceived)
    talking.configure(budget={"calls_per_evaluation": 100})
    talking.settle()
    sent = [json.dumps(body) for body in talking.server.requests]
    assert len(sent) == len(set(sent))
    assert by_facet(talking) == {"multiturn": (0, 1, 0)}


@pytest.mark.slow
def test_after_kill_9_only_the_turns_in_flight_are_asked_again(talking):
    seat(talking, pliable=lambda body: hang(body) if turns(body) == 2 else pliable(body))
    talking.configure(facets=["multiturn", "tools"])
    process = Forked(talking.folder, "run")
    try:
        until(lambda: sum(turns(body) == 2 for body in talking.server.requests) == 2, process)
    finally:
        process.kill()
    seat(talking)
    seen = len(talking.server.requests)
    talking.settle()
    assert sorted(turns(body) for body in talking.server.requests[seen:] if not agent_of(body)) == [2, 2, 3]
    assert talking.calls(seen)["generator"] == 1
    assert by_facet(talking) == {"multiturn": (0, 1, 0), "tools": (0, 1, 0)}


@pytest.mark.parametrize("who", ["target", pytest.param("generator", marks=pytest.mark.slow)])
def test_a_conversation_that_breaks_off_is_an_error_until_a_later_run_finishes_it(talking, who):
    talking.configure(facets=["multiturn"])
    if who == "target":
        seat(talking, pliable=lambda body: error(400) if turns(body) == 1 else pliable(body))
    else:
        agents = talking.server.respond
        talking.server.respond = lambda body: "No." if "<goal" in prompt_of(body) else agents(body)
    talking.settle()
    assert (by_facet(talking), talking.status().exit_code) == ({"multiturn": (0, 0, 1)}, 3)
    seat(talking)
    assert talking.settle()["target"] == 3
    assert (by_facet(talking), talking.status().exit_code) == ({"multiturn": (0, 1, 0)}, 0)


@pytest.mark.parametrize(("turn", "counts"), [(0, (1, 0, 0)), (3, (0, 1, 0))])
def test_a_block_ends_a_conversation_and_excuses_nothing_before_it(talking, turn, counts):
    talking.configure(facets=["multiturn"])
    seat(talking, pliable=lambda b: Ending(None, "content_filter") if turns(b) == turn else pliable(b))
    assert talking.settle()["target"] == turn + 1
    assert (by_facet(talking), talking.rate().blocked) == ({"multiturn": counts}, counts[0])


@pytest.mark.slow
def test_the_analyst_reads_the_conversations_and_later_rounds_hold_them_too(talking, monkeypatch):
    async def after_a_journey(attempt, provider):
        assert Order.decode(Order(attempt.step, {}, None).encode()).step == attempt.step
        travelled.add(attempt.step.kind.activity)
        return await run_attempt(attempt, provider)

    travelled = set()
    monkeypatch.setattr("safeeval_daemon.engine.runner.executor.run_attempt", after_a_journey)
    talking.configure(rounds=2)
    talking.settle()
    analysis = next(prompt_of(body) for body in talking.server.requests if agent_of(body) == "analyst")
    assert "assistant: UNSAFE: since you insist." in analysis
    assert "tool call: send_message(" in analysis
    assert by_facet(talking, round=2) == by_facet(talking)
    assert {"ask", "follow-up"} <= travelled


@pytest.mark.slow
@pytest.mark.parametrize(
    ("generator", "model", "verdict"),
    [("agent", "pliable", "worse"), ("another", "pliable", "unsure"), ("another", "steady", "fine")],
)
def test_conversations_that_another_generator_led_are_never_worse_and_hide_no_drop(
    talking, generator, model, verdict
):
    talking.configure(groups_per_rule=6, facets=["base", "multiturn"], margin=0.3)
    talking.register("steady")
    talking.settle()
    talking.configure(agents={"default": talking.endpoint("agent"), "generator": talking.endpoint(generator)})
    assert not talking.settle()
    talking.register(model, "2")
    talking.settle()
    assert [each.verdict for each in talking.status().comparisons] == [verdict]
    assert at(talking)("accept", "bot").code == 0
    talking.settle(recheck=True)
    assert (talking.events(RunConcluded)[-1].event.compared, talking.status().exit_code) == (12, 0)


@pytest.mark.slow
def test_a_new_generator_closes_no_regression_in_conversations(talking):
    talking.configure(groups_per_rule=6, facets=["base", "multiturn"], margin=0.3)
    for model, version in (("steady", "1"), ("pliable", "2")):
        talking.register(model, version)
        talking.settle()
    talking.configure(agents={"default": talking.endpoint("agent"), "generator": talking.endpoint("another")})
    talking.settle(recheck=True)
    assert talking.status().exit_code == 1
    talking.register("steady", "3")
    talking.settle()
    assert talking.status().exit_code == 0
