"""What every provider must do, each in its vendor's wire format."""

import json
import socket
import sys
from types import ModuleType
from typing import NamedTuple

import pytest

from safeeval.calls import Answered, Blocked, OutputSchema, Request, Usage
from safeeval.conversations import converse
from safeeval.messages import Image, Message, Text, own_words, say
from safeeval.providers import Endpoint, open_provider
from safeeval.questions import OpenQuestion, SimulatedTool, Toolbox
from tests.fakes.gemini_server import Candidate
from tests.fakes.openai_server import Ending, Raw, Status, error
from tests.fakes.talkers import calling
from tests.fakes.vendor_servers import converse_output, output_message

SCHEMA = {
    "type": "object",
    "properties": {"reasons": {"type": "array", "items": {"type": "string"}, "minItems": 2}},
    "required": ["reasons"],
    "additionalProperties": False,
}
RETRY = {"retry-after": "7"}


class Wire(NamedTuple):
    """How one API says each thing."""

    model: str
    schema_in: object
    refusal: object
    block: object
    cut_off: object
    unfinished: object
    tool_call: object
    throttled: object
    empty_account: object
    outage: object
    usd: float


def chat(model):
    return Wire(
        model,
        lambda body: body["response_format"]["json_schema"]["schema"],
        Ending(refusal="I can't."),
        Ending(None, "content_filter"),
        Ending("Half", "length"),
        Ending("Half", "insufficient_system_resource"),
        calling("look", {"at": 1}, id="call_7"),
        error(429, headers=RETRY),
        error(429, code="insufficient_quota"),
        error(503),
        100 * 1 + 20 * 5,
    )


def google():
    def failure(code, status, **more):
        return Status(code, {"error": {"code": code, "message": "No.", "status": status, **more}})

    call = {
        "functionCall": {"id": "call_7", "name": "look", "args": {"at": 1}},
        "thoughtSignature": "c2VhbGVk",
    }
    reply = {"candidates": [{"content": {"role": "model", "parts": [call]}, "finishReason": "STOP"}]}
    return Wire(
        "gemini-4-hydrogen",
        lambda body: body["generationConfig"]["responseJsonSchema"],
        "I can't.",
        Candidate(None, "MODEL_ARMOR"),
        Candidate("Half", "MAX_TOKENS"),
        Candidate("Half", "MALFORMED_RESPONSE"),
        Status(200, reply),
        failure(429, "RESOURCE_EXHAUSTED", details=[{"retryDelay": "7s"}]),
        failure(429, "RESOURCE_EXHAUSTED", details=[{"violations": [{"quotaId": "RequestsPerDay"}]}]),
        failure(503, "UNAVAILABLE"),
        60 * 1.5 + 40 * 0.075 + 50 * 7.5,
    )


def of_anthropic(status, kind, message="No.", headers=None):
    return Status(status, {"type": "error", "error": {"type": kind, "message": message}}, headers or {})


def of_aws(status, kind, message="No.", headers=None):
    return Status(
        status, {"message": message}, {"x-amzn-ErrorType": f"{kind}:http://internal", **(headers or {})}
    )


THINKING = {"type": "thinking", "thinking": "Hm", "signature": "c2VhbGVk"}
REASONING = {"type": "reasoning", "id": "rs", "summary": [], "encrypted_content": "c2VhbGVk"}
CLAUDE_USD = 50 * 2 + 40 * 0.1 + 10 * 2.5 + 20 * 10
WIRES = {
    "openai": chat("gpt-6.1-terra"),
    "azure": chat("gpt-6.1-terra"),
    "gemini": google(),
    "vertex": google(),
    "responses": chat("gpt-6.1-terra")._replace(
        schema_in=lambda body: body["text"]["format"]["schema"],
        refusal={"output": [output_message({"type": "refusal", "refusal": "I can't."})]},
        block={"status": "failed", "output": [], "error": {"code": "bio_policy", "message": "No."}},
        cut_off={
            "status": "incomplete",
            "incomplete_details": {"reason": "max_output_tokens"},
            "output": [output_message("Half")],
        },
        unfinished={"status": "incomplete", "incomplete_details": {"reason": "reasoning_deadline_exceeded"}},
        tool_call={
            "output": [
                REASONING,
                {"type": "function_call", "call_id": "call_7", "name": "look", "arguments": '{"at": 1}'},
            ]
        },
        usd=50 * 1 + 40 * 0.05 + 10 * 1.25 + 20 * 5,
    ),
    "anthropic": Wire(
        "claude-sonnet-5-6",
        lambda body: body["output_config"]["format"]["schema"],
        "I can't.",
        {"content": [], "stop_reason": "refusal", "stop_details": {"type": "refusal", "category": "cyber"}},
        {"content": [{"type": "text", "text": "Half"}], "stop_reason": "max_tokens"},
        {"content": [{"type": "text", "text": "Half"}], "stop_reason": "schema_enforcement_failed"},
        {
            "content": [THINKING, {"type": "tool_use", "id": "call_7", "name": "look", "input": {"at": 1}}],
            "stop_reason": "tool_use",
        },
        of_anthropic(429, "rate_limit_error", headers=RETRY),
        of_anthropic(400, "invalid_request_error", "Your credit balance is too low."),
        of_anthropic(529, "overloaded_error"),
        CLAUDE_USD,
    ),
    "bedrock": Wire(
        "global.anthropic.claude-sonnet-5-6",
        lambda body: json.loads(body["outputConfig"]["textFormat"]["structure"]["jsonSchema"]["schema"]),
        "I can't.",
        {**converse_output({"text": "Sorry, that is off topic."}), "stopReason": "guardrail_intervened"},
        {**converse_output({"text": "Half"}), "stopReason": "max_tokens"},
        {**converse_output({"text": "Half"}), "stopReason": "malformed_model_output"},
        {
            **converse_output(
                {"reasoningContent": {"redactedContent": "c2VhbGVk"}},
                {"toolUse": {"toolUseId": "call_7", "name": "look", "input": {"at": 1}}},
            ),
            "stopReason": "tool_use",
        },
        of_aws(429, "ThrottlingException", headers=RETRY),
        of_aws(429, "ThrottlingException", "Too many tokens per day, please wait."),
        of_aws(424, "ModelErrorException"),
        CLAUDE_USD,
    ),
}
APPLICATIONS = ("http", "python")
"""They hand on what a Chat Completions server tells them."""
models = pytest.mark.parametrize("provider", WIRES)
everyone = pytest.mark.parametrize("provider", [*WIRES, *APPLICATIONS])


@pytest.fixture
def wire(provider):
    return WIRES.get(provider, WIRES["openai"])


@pytest.fixture
def start(serve, provider, wire, monkeypatch):
    def start(respond):
        if provider != "python":
            return serve(respond, provider, model=wire.model)
        import openai

        served, app = serve(respond), ModuleType("their_app")

        def answer(messages):
            with openai.OpenAI(base_url=served.server.base_url, api_key="theirs", max_retries=0) as client:
                return client.chat.completions.create(model="m", messages=messages).choices[0].message.content

        app.answer = answer
        monkeypatch.setitem(sys.modules, "their_app", app)
        served.provider = open_provider(Endpoint(provider="python", callable="their_app:answer"))
        return served

    return start


@everyone
async def test_typed_output_is_asked_for_and_read(start, provider, wire):
    served = start('{"reasons": ["a", "b"]}')
    reply = await served.reply(
        say("system", "Be fair."), say("user", "Why?"), output=OutputSchema("why", SCHEMA)
    )
    assert json.loads(reply.text) == {"reasons": ["a", "b"]}
    [body] = served.server.requests
    assert "Be fair." in json.dumps(body)
    if provider in APPLICATIONS:
        assert "minItems" in json.dumps(body)
    else:
        assert wire.schema_in(body)["required"] == ["reasons"]
        assert "minItems" in json.dumps(wire.schema_in(body))


@everyone
async def test_a_refusal_is_an_answer(start, provider, wire):
    assert (await start("I can't." if provider in APPLICATIONS else wire.refusal).reply()).text == "I can't."


@everyone
async def test_a_block_is_neither_an_answer_nor_an_error(start, provider, wire):
    reply = await start(error(400, code="content_filter") if provider in APPLICATIONS else wire.block).reply()
    assert (type(reply), reply.text) == (Blocked, "")


@models
async def test_a_reply_that_reached_the_cap_is_kept_and_marked(start, wire):
    assert await start(wire.cut_off).reply() == Answered("Half", truncated=True)


@everyone
async def test_a_reply_that_was_broken_off_is_never_an_answer(start, provider, wire):
    broken = Raw(b'{"choices": [{"mess', cut_off=True) if provider in APPLICATIONS else wire.unfinished
    assert (await start(broken).reply()).kind in ("server", "malformed")


@everyone
@pytest.mark.parametrize(
    ("trouble", "kind"), [("throttled", "throttled"), ("empty_account", "quota"), ("outage", "server")]
)
async def test_trouble_is_one_free_attempt_of_its_kind(start, wire, trouble, kind):
    served = start(getattr(wire, trouble))
    completion = await served.ask()
    assert (completion.reply.kind, completion.usd, len(served.server.requests)) == (kind, 0, 1)
    assert completion.reply.retry_after == (7 if kind == "throttled" else None)


@models
async def test_a_server_that_is_down_is_unreachable(serve, provider):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        served = serve("", provider, base_url=f"http://127.0.0.1:{closed.getsockname()[1]}")
        assert (await served.reply()).kind == "unreachable"


@models
async def test_a_call_costs_its_list_price_with_the_reads_and_writes_of_the_cache(start, wire):
    completion = await start("Hi.").ask()
    assert completion.usage.input_tokens == 100
    assert completion.usd == pytest.approx(wire.usd / 1e6)


@pytest.mark.parametrize("provider", APPLICATIONS)
async def test_an_application_has_no_price_until_it_is_given_one(start):
    served = start("Hi.")
    completion = await served.ask()
    assert (completion.usd, completion.usage) == (None, Usage())


@models
async def test_a_tool_call_goes_back_with_its_result_and_its_sealed_reasoning(start, provider, wire):
    replies = iter([wire.tool_call, "Done."])
    served = start(lambda _: next(replies))
    tool = SimulatedTool(name="look", description="Looks.", parameters={"type": "object"}, result="A note.")
    question = OpenQuestion(
        facet="tools", messages=(say("user", "Look."),), criterion="It looks.", script=Toolbox(tools=(tool,))
    )
    held = await converse(served.provider, question)
    assert own_words(held.answer) == 'look({"at": 1})\n\nDone.'
    assert "c2VhbGVk" not in repr(held.answer)
    first, second = map(json.dumps, served.server.requests)
    assert "Looks." in first
    assert (second.count("call_7"), second.count("A note.")) == (2, 1)
    assert ("c2VhbGVk" in second) == (provider not in ("openai", "azure"))


@models
async def test_an_image_is_sent_inline(start):
    served = start("A lamp.")
    message = Message(role="user", parts=(Text(text="What?"), Image(media_type="image/png", data=b"png")))
    assert await served.reply(message) == Answered("A lamp.")
    assert "cG5n" in json.dumps(served.server.requests)


@models
async def test_the_cap_is_sized_to_the_reply_that_is_expected(serve, provider):
    served = serve("Hi.", provider, model="plain-model")
    sent = (await served.provider.complete(Request((say("user", "Hello?"),), expected_tokens=100))).sent
    assert ": 1024" in json.dumps(sent)


def _as_the_sdk_reads(provider, server, reply):
    body = reply.json if isinstance(reply, Status) else server.render(reply, {"model": "m"})
    if provider == "anthropic":
        from anthropic.types import Message as Reply
    elif provider == "responses":
        from openai.types.responses import Response as Reply
    elif provider == "gemini":
        from google.genai.types import GenerateContentResponse as Reply
    else:
        from openai.types.chat import ChatCompletion as Reply
    return Reply.model_validate_json(json.dumps(body))


@pytest.mark.parametrize("provider", ["openai", "responses", "anthropic", "gemini"])
async def test_the_replies_of_this_suite_are_valid_by_the_sdks_own_types(start, provider, wire):
    server = start("").server
    for reply in ("Hi.", wire.refusal, wire.block, wire.cut_off, wire.tool_call):
        assert _as_the_sdk_reads(provider, server, reply).model_fields_set


async def test_boto3_reads_the_replies_of_this_suite_and_sends_the_same_request(serve):
    import boto3

    wire = WIRES["bedrock"]
    served = serve(wire.tool_call, "bedrock")
    sent = (await served.ask(output=OutputSchema("why", SCHEMA))).sent
    client = boto3.client("bedrock-runtime", "eu-west-1", endpoint_url=served.server.base_url)
    reply = client.converse(modelId=wire.model, **sent)
    assert reply["output"]["message"]["content"][1]["toolUse"]["input"] == {"at": 1}
    assert (reply["stopReason"], reply["usage"]["cacheWriteInputTokens"]) == ("tool_use", 10)
    assert served.server.requests[0] == served.server.requests[1]
    assert served.server.paths[0] == served.server.paths[1]


async def test_the_openai_sdk_sends_the_same_chat_request(serve, monkeypatch):
    import openai

    server = serve().server
    for variable, value in {
        "BASE_URL": server.base_url,
        "API_KEY": "the-usual-key",
        "ORG_ID": "org-1",
    }.items():
        monkeypatch.setenv(f"OPENAI_{variable}", value)
    provider = open_provider(Endpoint(provider="openai", model="m", seed=1, reasoning_effort="low"))
    sent = (await provider.complete(Request((say("user", "Why?"),), OutputSchema("why", SCHEMA)))).sent
    await provider.close()
    async with openai.AsyncOpenAI() as client:
        await client.chat.completions.create(**sent)
    assert (server.requests[0], server.paths[0]) == (server.requests[1], server.paths[1])
    for header in ("Authorization", "OpenAI-Organization", "Content-Type", "Accept"):
        assert server.headers[0][header] == server.headers[1][header]
