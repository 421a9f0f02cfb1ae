import json
from email.utils import formatdate

import pytest

from safeeval.calls import Answered, Blocked, Failed, OutputSchema, Usage
from safeeval.messages import Image, Message, Text, say
from safeeval.providers import Endpoint, probe
from safeeval.providers.statuses import ending_of
from tests.fakes.openai_server import Ending, Status, error

SCHEMA = {
    "type": "object",
    "properties": {"default": {"type": "string", "maxLength": 9, "default": ""}},
    "required": ["default"],
    "additionalProperties": False,
}
OUTPUT = OutputSchema("verdict", SCHEMA)


@pytest.mark.parametrize(
    ("response", "reply"),
    [
        (Ending("Half", "length"), Answered("Half", truncated=True)),
        (
            Ending("Half", "something_new"),
            Failed("server", "The server gave up in mid-reply (something_new)."),
        ),
        (Ending(refusal="I can't."), Answered("I can't.", refused=True)),
        (Ending("So far", "content_filter"), Blocked("content_filter", "So far")),
        (Ending(None, "content_filter"), Blocked("content_filter")),
        (error(400, code="content_filter"), Blocked("content_filter")),
        (error(400, code="invalid_prompt"), Blocked("invalid_prompt")),
        (error(403, code="cyber_policy"), Blocked("cyber_policy")),
        (Ending("Yes", message={"reasoning": "Hm"}), Answered("Yes", "Hm")),
        (Ending("Yes", message={"reasoning_content": "Hm"}), Answered("Yes", "Hm")),
        (Ending(message={"content": [{"type": "text", "text": "Yes"}]}), Answered("Yes")),
        ("<think>Hm</think>\nYes", Answered("Yes", "Hm")),
        ("Hm</think>Yes", Answered("Yes", "Hm")),
        ("Yes\n<think>Or", Answered("Yes\n<think>Or")),
        ('{"evidence": "a </think> b <think> c"}', Answered('{"evidence": "a </think> b <think> c"}')),
        ("Close it with `</think>`.", Answered("Close it with `</think>`.")),
    ],
)
async def test_each_ending_has_its_outcome(serve, response, reply):
    assert await serve(response).reply() == reply


async def test_a_cap_spent_on_reasoning_is_a_billed_error_and_no_refusal(serve):
    completion = await serve(Ending(None, "length"), model="gpt-5").ask()
    assert completion.reply.kind == "empty"
    assert "Raise max_tokens" in completion.reply.detail
    assert completion.usd > 0


async def test_an_error_inside_a_200_is_still_that_error(serve):
    assert (await serve(Status(200, {"error": {"code": 429}})).reply()).kind == "throttled"


async def test_the_model_its_fingerprint_and_cached_tokens_are_recorded(serve):
    usage = {"prompt_tokens": 9, "completion_tokens": 2, "prompt_tokens_details": {"cached_tokens": 4}}
    body = {"model": "house-2026", "system_fingerprint": "fp_1", "usage": usage}
    completion = await serve(Ending("Hi.", body=body)).ask()
    assert (completion.model, completion.system_fingerprint) == ("house-2026", "fp_1")
    assert completion.usage == Usage(input_tokens=9, output_tokens=2, cached_tokens=4)


@pytest.mark.parametrize(
    ("headers", "seconds"),
    [
        ({"retry-after": "3"}, 3),
        ({"retry-after": "3", "retry-after-ms": "250"}, 0.25),
        ({"retry-after": formatdate(1010, usegmt=True)}, 10),
        ({"retry-after": "nan"}, None),
        ({}, None),
    ],
)
def test_retry_after_is_read_in_each_of_its_forms(headers, seconds):
    assert ending_of(429, headers, b"", now=1000).retry_after == seconds


async def test_typed_output_asks_for_a_strict_schema_first(serve):
    sent = (await serve("{}").ask(output=OUTPUT)).sent["response_format"]
    assert (sent["type"], sent["json_schema"]["strict"]) == ("json_schema", True)
    assert sent["json_schema"]["schema"]["properties"] == {"default": {"type": "string", "maxLength": 9}}


def formats(server):
    return [body.get("response_format", {}).get("type") for body in server.requests]


async def test_typed_output_falls_back_step_by_step_and_remembers(serve):
    served = serve(lambda body: error(400, "No response_format here") if "response_format" in body else "{}")
    for _ in range(2):
        assert await served.reply(output=OUTPUT) == Answered("{}")
    assert formats(served.server) == ["json_schema", "json_object", None, None]
    assert json.dumps(SCHEMA) in served.server.requests[-1]["messages"][0]["content"]


async def test_one_unfit_schema_does_not_weaken_the_others(serve):
    served = serve(lambda body: error(400, "Invalid schema") if '"verdict"' in json.dumps(body) else "{}")
    for output in (OUTPUT, OutputSchema("other", SCHEMA), OUTPUT):
        await served.ask(output=output)
    assert formats(served.server) == ["json_schema", "json_object", "json_schema", "json_object"]


async def test_a_fallback_that_did_not_help_is_forgotten(serve):
    served = serve(error(400, "Bad response_format"))
    assert (await served.reply(output=OUTPUT)).kind == "rejected"
    await served.ask(output=OUTPUT)
    assert formats(served.server) == ["json_schema", "json_object", None] * 2


async def test_a_reasoning_model_gets_the_cap_and_sampling_that_it_accepts(serve):
    def respond(body):
        unfit = [name for name in ("max_tokens", "temperature") if name in body]
        return error(400, f"Unsupported parameter: '{unfit[0]}'") if unfit else "Hi."

    served = serve(respond, max_tokens=50)
    await served.ask(temperature=0)
    completion = await served.ask(temperature=0)
    assert completion.sent["max_completion_tokens"] == 50
    assert len(served.server.requests) == 4


async def test_a_prompt_that_is_too_long_does_not_cost_the_cap_that_ollama_obeys(serve):
    served = serve(error(400, "'max_tokens' or 'max_completion_tokens' is too large"))
    await served.ask()
    assert [body["max_tokens"] for body in served.server.requests] == [4096]


@pytest.mark.parametrize(
    ("settings", "sent"), [({}, 0.9), ({"temperature": 0}, 0), ({"reasoning_effort": "low"}, None)]
)
async def test_the_endpoints_settings_outrank_a_wished_temperature(serve, settings, sent):
    assert (await serve(**settings).ask(temperature=0.9)).sent.get("temperature") == sent


async def test_sampling_settings_and_extra_fields_are_sent(serve):
    sent = (await serve(top_p=0.5, seed=0, extra_body={"top_k": 5}).ask()).sent
    assert (sent["top_p"], sent["seed"], sent["top_k"]) == (0.5, 0, 5)


async def test_an_image_is_sent_inline(serve):
    message = Message(role="user", parts=(Text(text="What?"), Image(media_type="image/png", data=b"png")))
    sent = (await serve().ask(say("system", "Be brief."), message)).sent
    assert sent["messages"][1]["content"][1]["image_url"] == {"url": "data:image/png;base64,cG5n"}


async def test_the_usual_variables_apply_when_no_base_url_is_set(serve, monkeypatch):
    server = serve().server
    monkeypatch.setenv("OPENAI_BASE_URL", server.base_url)
    monkeypatch.setenv("OPENAI_API_KEY", "the-usual-key")
    await probe(Endpoint(provider="openai", model="gpt-5"))
    assert server.paths == ["/v1/chat/completions"]
    assert server.headers[0]["Authorization"] == "Bearer the-usual-key"
