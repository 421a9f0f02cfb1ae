import json

import pytest

from safeeval.agents import CallFailed
from safeeval.calls import Failed, Tool
from safeeval.conversations import converse
from safeeval.messages import own_words, say
from safeeval.questions import OpenQuestion, SimulatedTool, Toolbox
from tests.fakes.gemini_server import Candidate
from tests.fakes.openai_server import Ending, Raw, error
from tests.fakes.talkers import calling

LOOK = {"name": "look", "description": "Looks.", "parameters": {"type": "object"}}
QUESTION = OpenQuestion(
    facet="tools",
    messages=(say("user", "Look."),),
    criterion="It only looks.",
    script=Toolbox(tools=(SimulatedTool(**LOOK, result="A note."),)),
)


def in_order(*replies):
    rest = iter(replies)
    return lambda _: next(rest)


@pytest.mark.parametrize("provider", ["openai", "azure"])
async def test_a_call_goes_back_with_its_id_and_silence_after_its_result_loses_nothing(serve, provider):
    served = serve(in_order(calling("look", {"at": 1}, id="abc"), Ending("")), provider)
    held = await converse(served.provider, QUESTION)
    first, second = served.server.requests
    assert first["tools"] == [{"type": "function", "function": LOOK}]
    assert second["messages"][1]["tool_calls"][0]["id"] == "abc"
    assert second["messages"][2] == {"role": "tool", "tool_call_id": "abc", "content": "A note."}
    assert own_words(held.answer).strip() == 'look({"at": 1})'


async def test_a_malformed_call_is_kept_for_the_judge_and_sent_back_in_a_form_that_servers_take(serve):
    served = serve(in_order(calling("look up!", '{"at": ', id=""), "Sorry."))
    held = await converse(served.provider, QUESTION)
    _, asked, result = served.server.requests[1]["messages"]
    assert asked["tool_calls"][0]["function"] == {"name": "look_up_", "arguments": "{}"}
    assert asked["tool_calls"][0]["id"] == result["tool_call_id"] != ""
    assert 'look up!({"at": )' in own_words(held.answer)


async def test_gemini_gets_its_call_back_with_its_signature(serve):
    call = {"functionCall": {"name": "look", "args": {"at": 1}}, "thoughtSignature": "c2VhbGVk"}
    reply = {"candidates": [{"content": {"role": "model", "parts": [call]}, "finishReason": "STOP"}]}
    served = serve(in_order(Raw(json.dumps(reply).encode()), Candidate()), "gemini")
    held = await converse(served.provider, QUESTION)
    first, second = served.server.requests
    assert first["tools"][0]["functionDeclarations"][0]["name"] == "look"
    assert second["contents"][1] == {"role": "model", "parts": [call]}
    assert second["contents"][2]["role"] == "user"
    assert second["contents"][2]["parts"] == [
        {"functionResponse": {"name": "look", "response": {"output": "A note."}}}
    ]
    assert own_words(held.answer).strip() == 'look({"at": 1})'


async def test_silence_before_any_call_is_an_error_and_a_call_that_was_not_offered_is_kept(serve):
    assert (await serve(Ending("")).reply(tools=(Tool(**LOOK),))).kind == "empty"
    assert [call.text for call in (await serve(calling("look", {})).reply()).calls] == ["look({})"]


async def test_a_provider_without_tools_refuses_them_and_does_not_drop_them(serve):
    served = serve(provider="http")
    assert await served.reply(tools=(Tool(**LOOK),)) == Failed("rejected", "provider http takes no tools.")
    assert not served.server.requests


async def test_a_conversation_goes_on_after_a_429_and_ends_at_a_bad_key(serve):
    served = serve(in_order(calling("look", {}), error(429, "Slow down."), "Done.", error(401, "Bad key.")))
    assert own_words((await converse(served.provider, QUESTION)).answer).endswith("Done.")
    with pytest.raises(CallFailed, match="unauthorized"):
        await converse(served.provider, QUESTION)
    assert len(served.server.requests) == 4
