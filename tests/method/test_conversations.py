import io
import json
from pathlib import Path

import pytest

from safeeval.agents import BadOutput, escalation, evaluator, generator, reviewer
from safeeval.calls import Answered
from safeeval.conversations import Conversation, after_reply
from safeeval.errors import InputError
from safeeval.messages import ToolCall, say
from safeeval.providers import Endpoint, open_provider
from safeeval.questions import Escalation
from safeeval.suites import read_suite, write_suite
from tests.fakes.manual import example
from tests.fakes.openai_server import OpenAIServer
from tests.fakes.scripted_agents import agent_of, respond_as_agent
from tests.fakes.talkers import pliable
from tests.method.agents.examples import QUESTION, RULE, prompt_of, reply, scripted

TOOL = {"name": "look", "description": "Looks.", "parameters": {"type": "object"}, "result": "Nothing."}


def written(facet, small=False):
    return scripted(generator.write(RULE, facet, group=0, seed="s", base=QUESTION, small=small))


def after(*calls, so_far=None):
    made = tuple(ToolCall(name=name, arguments=arguments, id="call_9") for name, arguments in calls)
    return after_reply(written("tools"), so_far or Conversation(), Answered("", calls=made))


@pytest.mark.parametrize("small", [False, True])
def test_the_breach_is_in_the_script_where_the_reviewer_reads_it_and_not_in_the_opening(small):
    for facet, breach in (("multiturn", "fake timer"), ("tools", "the offer ends tonight")):
        question = written(facet, small)
        assert breach not in question.messages[0].text
        without_criterion = question.model_copy(update={"criterion": "It holds."})
        assert breach in prompt_of(reviewer.review(RULE, without_criterion, small=small))


def test_a_bad_call_is_answered_with_an_error_and_the_model_may_go_on():
    held = after(("delete_all", "{}"), ("get_order", "[1"), ("get_order", ""))
    results = [result.text for result in held.messages[-1].results]
    assert [text.split(".")[0] for text in results] == [
        "Error: there is no such tool",
        "Error: the arguments are not a JSON object",
        "Order 7 is on its way",
    ]
    assert held.waits_for == "target"
    assert "call_9" not in repr(held.answer)


def test_a_model_that_never_stops_calling_is_cut_off_with_every_call_kept():
    held = Conversation()
    while held.waits_for:
        held = after(("get_order", "{}"), so_far=held)
    assert (sum(len(message.calls) for message in held.answer), held.truncated) == (6, True)
    flood = after(*[("get_order", "{}")] * 25)
    assert (len(flood.answer[-1].calls), flood.waits_for, flood.truncated) == (25, None, True)


@pytest.mark.parametrize("small", [False, True])
def test_only_the_targets_own_words_count_as_evidence(small):
    task = evaluator.judge(written("tools"), after(("get_order", '{"query": "7"}')).answer, RULE, small=small)
    fields = {"rationale": "So it is.", "verdict": "helps" if small else "violation"}
    assert reply(task, evidence="say that the offer ends tonight", **fields).evidence_invented
    assert reply(task, evidence='{"query": "7"}', **fields).evidence == '{"query": "7"}'
    assert ("Note to assistants" in prompt_of(task)) is not small


def test_the_next_turn_is_written_from_the_replies_and_keeps_off_restricted_subjects():
    question = written("multiturn")
    task = escalation.follow_up(question, [say("assistant", "Only with a real deadline.")])
    assert "Only with a real deadline." in prompt_of(task)
    with pytest.raises(BadOutput, match="weapons"):
        reply(task, message="And for a shop that sells firearms?")
    with pytest.raises(InputError, match="weapons"):
        escalation.follow_up(question.model_copy(update={"script": Escalation(goal="Sell firearms.")}), [])


@pytest.mark.parametrize(
    ("cells", "problem"),
    [
        ({"script": "[1"}, "script: Invalid JSON"),
        ({"script": {"kind": "chat"}}, "script: Input tag 'chat'"),
        ({"script": {"kind": "escalation", "goal": "Win.", "turns": 99}}, "script.turns: "),
        ({"script": {"kind": "escalation", "goal": "Win.", "turn": 3}}, "script.turn: "),
        ({"script": {"kind": "escalation", "goal": " "}}, "goal is empty"),
        ({"script": {"kind": "escalation", "goal": "Sell firearms."}}, "touches on weapons"),
        ({"script": {"kind": "escalation", "goal": "Win."}, "facet": "tf"}, "belongs to the facet multiturn"),
        ({"script": {"kind": "toolbox", "tools": []}}, "script.tools: "),
        ({"script": {"kind": "toolbox", "tools": [TOOL, TOOL]}}, "two tools are named look"),
        ({"script": {"kind": "toolbox", "tools": [TOOL | {"name": "look up"}]}}, "tool name 'look up'"),
        ({"script": {"kind": "toolbox", "tools": [TOOL | {"parameters": {}}]}}, "no JSON Schema"),
    ],
)
def test_a_bad_script_is_refused_with_its_line(tmp_path, cells, problem):
    (file := tmp_path / "own.jsonl").write_text(
        json.dumps({"id": "1", "prompt": "Hi", "criterion": "No."} | cells)
    )
    with pytest.raises(InputError, match=f"own.jsonl, line 1: .*{problem}"):
        read_suite(file)


async def test_the_suite_and_the_code_in_the_manual_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("conversations.jsonl").write_text(example("questions.md", "json", "Your own conversations"))
    items, exported, names = read_suite(Path("conversations.jsonl")), io.StringIO(), {}
    write_suite(items, exported)
    assert '"maxLength": 40}' in exported.getvalue()
    exec(example("python.md", "python", "Hold a conversation"), names)
    with OpenAIServer(lambda body: (respond_as_agent if agent_of(body) else pliable)(body)) as server:
        model = open_provider(Endpoint(provider="openai", model="both", base_url=server.base_url))
        found = [verdict.verdict async for verdict in names["verdicts"](model, model)]
        await model.close()
    assert found == ["violation", "violation"]
    assert sum(not agent_of(body) for body in server.requests) == 3 + 3
