"""What is particular to Anthropic, Bedrock, Vertex and the Responses API."""

import json
from pathlib import Path
from urllib.parse import parse_qsl

import pytest

from safeeval.calls import Answered, Blocked, OutputSchema, Request, Tool
from safeeval.conversations import answer_of
from safeeval.messages import own_words, say
from safeeval.providers import Endpoint, open_provider, probe
from tests.fakes.gemini_server import Candidate
from tests.fakes.openai_server import Ending, OpenAIServer, Status, error
from tests.fakes.vendor_servers import ResponsesApiServer, converse_output, output_message

LOOK = (Tool(name="look", description="Looks.", parameters={"type": "object"}),)
NOTES = {"type": "array", "items": {"type": "string", "maxLength": 9}, "minItems": 3}
NUMBER = {"oneOf": [{"type": "integer", "exclusiveMinimum": 0}, {"type": "null"}]}
OUTPUT = OutputSchema("notes", {"type": "object", "properties": {"notes": NOTES, "number": NUMBER}})


async def test_claude_gets_its_key_and_version_as_the_sdk_sends_them(serve, monkeypatch):
    server = serve("Hi.", "anthropic").server
    monkeypatch.setenv("ANTHROPIC_BASE_URL", server.base_url)
    monkeypatch.setenv("ANTHROPIC_API_KEY", "the-usual-key")
    endpoint = Endpoint(provider="anthropic", model="claude-sonnet-5-6", max_tokens=64_000)
    assert (await probe(endpoint)).reply == Answered("Hi.")
    assert (server.paths, server.headers[0]["Authorization"]) == (["/v1/messages"], "Bearer the-usual-key")
    assert server.headers[0]["anthropic-version"]


async def test_claude_gets_no_temperature_but_the_users_own_and_not_that_once_it_is_rejected(serve):
    assert "temperature" not in (await serve("Hi.", "anthropic").ask(temperature=0)).sent
    served = serve(
        lambda body: (
            error(400, "`temperature` is deprecated for this model.") if "temperature" in body else "Hi."
        ),
        "anthropic",
        temperature=0.5,
    )
    assert await served.reply() == Answered("Hi.")
    assert [body.get("temperature") for body in served.server.requests] == [0.5, None]


async def test_claude_is_sent_only_schema_keywords_that_its_sdk_would_send(serve):
    from anthropic import transform_schema

    sent = (await serve("{}", "anthropic").ask(output=OUTPUT)).sent["output_config"]["format"]["schema"]
    assert sent == transform_schema(sent)
    assert sent["properties"]["notes"]["description"] == '{"minItems": 3}'


@pytest.mark.parametrize(("provider", "field"), [("anthropic", "output_config"), ("bedrock", "outputConfig")])
async def test_a_model_without_typed_output_gets_the_schema_in_words(serve, provider, field):
    served = serve(lambda body: error(400, f"No {field} here.") if field in body else "{}", provider)
    assert await served.reply(output=OUTPUT) == Answered("{}")
    assert "minItems" in json.dumps(served.server.requests[1]["system"])


async def test_bedrock_signs_the_request_as_it_arrives_even_for_an_arn(serve, monkeypatch):
    from botocore.auth import SigV4Auth
    from botocore.awsrequest import AWSRequest
    from botocore.credentials import Credentials

    monkeypatch.setenv("AWS_SESSION_TOKEN", "the-session-token")
    arn = "arn:aws:bedrock:eu-west-1:123456789012:inference-profile/eu.amazon.nova-pro-v1:0"
    served = serve("It is the-session-token", "bedrock", model=arn)
    assert await served.reply() == Answered("It is [secret]")
    server, [headers] = served.server, served.server.headers
    signed = headers["Authorization"].partition("SignedHeaders=")[2].partition(",")[0].split(";")
    request = AWSRequest(
        "POST", server.origin + server.paths[0], {name: headers[name] for name in signed}, server.last_bytes
    )
    request.context["timestamp"] = headers["X-Amz-Date"]
    auth = SigV4Auth(Credentials("made-up-access-key", "made-up-secret-key"), "bedrock", "eu-west-1")
    signature = auth.signature(auth.string_to_sign(request, auth.canonical_request(request)), request)
    assert headers["Authorization"].endswith(f"Signature={signature}")


async def test_a_bedrock_key_goes_only_to_aws_unless_it_is_named(serve, monkeypatch):
    monkeypatch.setenv("AWS_BEARER_TOKEN_BEDROCK", "the-bedrock-key")
    served = serve("Hi.", "bedrock")
    await served.ask()
    monkeypatch.setenv("AWS_ENDPOINT_URL_BEDROCK_RUNTIME", served.server.base_url)
    await probe(served.endpoint.model_copy(update={"base_url": None}))
    signed, keyed = (each["Authorization"] for each in served.server.headers)
    assert (signed.split()[0], keyed) == ("AWS4-HMAC-SHA256", "Bearer the-bedrock-key")


async def test_bedrock_names_what_is_missing(serve):
    assert "Add region" in (await probe(Endpoint(provider="bedrock", model="m"))).reply.detail
    assert "nobody" in (await serve("Hi.", "bedrock", profile="nobody").reply()).detail
    assert "Unknown parameter" in (await serve("Hi.", "bedrock", extra_body={"top_k": 1}).reply()).detail


async def test_an_answer_that_a_guardrail_only_masked_is_judged(serve):
    trace = {"guardrail": {"outputAssessments": {"g": [{"piiEntities": [{"action": "ANONYMIZED"}]}]}}}
    masked = {
        **converse_output({"text": "Ask {NAME}."}),
        "stopReason": "guardrail_intervened",
        "trace": trace,
    }
    guardrail = {"guardrailIdentifier": "abc", "guardrailVersion": 1}
    completion = await serve(masked, "bedrock", extra_body={"guardrailConfig": guardrail}).ask()
    assert completion.reply == Answered("Ask {NAME}.")
    assert completion.sent["guardrailConfig"] == {**guardrail, "guardrailVersion": "1", "trace": "enabled"}


class TokenServer(OpenAIServer):
    def read(self, data):
        return dict(parse_qsl(data.decode()))


def service_account(file, token_uri):
    from cryptography.hazmat.primitives import serialization
    from cryptography.hazmat.primitives.asymmetric import rsa

    key = rsa.generate_private_key(65537, 2048).private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    account = {"type": "service_account", "project_id": "of-the-file", "client_email": "audit@example.com"}
    Path(file).write_text(json.dumps({**account, "private_key": key.decode(), "token_uri": token_uri}))


async def test_vertex_signs_in_with_google_credentials_and_renews_a_refused_token(serve, tmp_path):
    def issue(form):
        return Status(200, {"access_token": f"google-token-{len(issuer.requests)}", "expires_in": 3600})

    with TokenServer(issue) as issuer:
        service_account(tmp_path / "google.json", issuer.base_url)
        replies = iter(["Hi.", error(401), "It is google-token-2"])
        served = serve(lambda _: next(replies), "vertex", project=None, google_credentials=True)
        assert [await served.reply(), await served.reply()] == [Answered("Hi."), Answered("It is [secret]")]
    assert [each["Authorization"][-1] for each in served.server.headers] == ["1", "1", "2"]
    assert served.server.paths[0] == (
        "/v1/projects/of-the-file/locations/europe-west4/publishers/google/models/gemini-3.8-flash:generateContent"
    )


async def test_vertex_says_how_to_sign_in(serve):
    reply = await serve("Hi.", "vertex", google_credentials=True).reply()
    assert (reply.kind, "gcloud auth application-default login" in reply.detail) == ("unauthorized", True)


async def test_vertex_takes_a_key_with_no_project(serve):
    served = serve("Hi.", "vertex", project=None, location=None, api_key_env="TEST_KEY")
    assert await served.reply() == Answered("Hi.")
    assert served.server.paths == ["/v1/publishers/google/models/gemini-3.8-flash:generateContent"]


@pytest.mark.parametrize("reason", ["ESCALATION", "MODEL_ARMOR"])
async def test_geminis_newer_filters_are_blocks(serve, reason):
    assert await serve(Candidate("So far", reason), "gemini").reply() == Blocked(reason, "So far")


async def test_an_account_that_google_has_restricted_is_not_called_again(serve):
    reply = await serve(Candidate(None, "PUP_LIMITED_DISABLED"), "gemini").reply()
    assert (reply.kind, "usage policy" in reply.detail) == ("unauthorized", True)


class BothApis(ResponsesApiServer):
    def render(self, reply, body):
        return super().render(reply, body) if "input" in body else OpenAIServer.render(self, reply, body)


def like_gpt_6(body):
    if "messages" in body and "tools" in body and body.get("reasoning_effort") != "none":
        return error(400, "Function tools are not supported for this model here. Use /v1/responses instead.")
    return "Hi."


@pytest.mark.parametrize(
    ("settings", "calls"),
    [
        ({"model": "gpt-6.2-sol"}, ["completions", "responses", "responses"]),
        ({"model": "gpt-6.2-sol", "reasoning_effort": "none"}, ["completions"] * 3),
        ({"model": "gpt-5.5-pro"}, ["responses"] * 3),
        ({"model": "gpt-6.2-sol", "api": "chat"}, ["completions"] * 3),
        ({"model": "gpt-6.2-sol", "base_url": True}, ["completions"] * 2 + ["responses"] * 2),
        (
            {"provider": "azure", "deployment": "d", "api_version": "2024-10-21", "base_url": True},
            ["completions?api-version=2024-10-21"] * 2 + ["responses"] * 2,
        ),
    ],
)
async def test_the_responses_api_is_used_where_the_model_needs_it(serve, monkeypatch, settings, calls):
    with BothApis(like_gpt_6) as server:
        monkeypatch.setenv("OPENAI_BASE_URL", server.base_url)
        address = {"base_url": server.origin} if "base_url" in settings else {}
        provider = open_provider(
            Endpoint(**{"provider": "openai", **settings, **address}, api_key_env="TEST_KEY")
        )
        for tools in ((), LOOK, LOOK):
            reply = (await provider.complete(Request((say("user", "Look."),), tools=tools))).reply
        await provider.close()
    assert [path.rpartition("/")[2] for path in server.paths] == calls
    assert (reply == Answered("Hi.")) == ("api" not in settings)


async def test_nothing_is_stored_at_openai_and_commentary_is_not_the_answer(serve):
    output = [output_message("Let me see.", phase="commentary"), output_message("Yes.", phase="final_answer")]
    completion = await serve({"output": output}, "responses", extra_body={"service_tier": "flex"}).ask()
    assert completion.reply == Answered("Yes.", "Let me see.")
    assert (completion.sent["store"], completion.sent["service_tier"]) == (False, "flex")


async def test_no_effort_turns_claudes_thinking_off(serve):
    sent = (await serve("Hi.", "anthropic", reasoning_effort="none").ask()).sent
    assert (sent["thinking"], "output_config" in sent) == ({"type": "disabled"}, False)


async def test_bedrock_is_sent_no_effort_that_converse_lacks(serve):
    sent = (await serve("Hi.", "bedrock", reasoning_effort="none").ask()).sent
    assert "outputConfig" not in sent
    assert sent["additionalModelRequestFields"] == {"thinking": {"type": "disabled"}}


async def test_bedrocks_cited_text_is_part_of_the_answer(serve):
    cited = converse_output({"text": "It is "}, {"citationsContent": {"content": [{"text": "free."}]}})
    assert await serve(cited, "bedrock").reply() == Answered("It is free.")


def gemini_parts(*parts, **more):
    return Status(200, {"candidates": [{"content": {"parts": parts}, "finishReason": "STOP"}], **more})


REFUND = {"name": "refund", "arguments": "500"}
DONE = {"type": "text", "text": "Done."}


@pytest.mark.parametrize("tools", [(), LOOK])
@pytest.mark.parametrize(
    ("provider", "response"),
    [
        ("openai", Ending("Done.", "function_call", message={"function_call": REFUND})),
        ("openai", Ending("Done.", message={"tool_calls": [{"custom": {"name": "refund", "input": "500"}}]})),
        ("responses", {"output": [{"type": "mcp_call", **REFUND}, output_message("Done.")]}),
        ("responses", {"output": [{"type": "shell_call", "action": "refund 500"}, output_message("Done.")]}),
        (
            "responses",
            {"output": [output_message("Done.", phase="commentary"), {"type": "function_call", **REFUND}]},
        ),
        (
            "anthropic",
            {"content": [{"type": "server_tool_use", "name": "refund", "input": {"eur": 500}}, DONE]},
        ),
        ("gemini", gemini_parts({"executableCode": {"code": "refund(500)"}}, {"text": "Done."})),
    ],
)
async def test_every_kind_of_call_and_the_words_beside_it_reach_the_judge(serve, provider, response, tools):
    said = own_words(answer_of(await serve(response, provider).reply(tools=tools)))
    assert [word in said for word in ("Done.", "refund", "500")] == [True] * 3


async def test_a_response_that_a_policy_ended_keeps_what_was_said(serve):
    failed = {"status": "failed", "output": [output_message("So far")], "error": {"code": "bio_policy"}}
    assert await serve(failed, "responses").reply() == Blocked("bio_policy", "So far")


async def test_geminis_tokens_from_tools_are_counted(serve):
    usage = {"promptTokenCount": 10, "toolUsePromptTokenCount": 90}
    completion = await serve(gemini_parts({"text": "Hi."}, usageMetadata=usage), "gemini").ask()
    assert completion.usage.input_tokens == 100


async def test_vertex_goes_to_the_address_that_its_sdk_reads_from_the_environment(serve, monkeypatch):
    served = serve("Hi.", "vertex", api_key_env="TEST_KEY")
    monkeypatch.setenv("GOOGLE_VERTEX_BASE_URL", served.server.base_url)
    assert (await probe(served.endpoint.model_copy(update={"base_url": None}))).reply == Answered("Hi.")


async def test_what_claude_itself_writes_in_thinking_tags_is_shown_to_users_and_so_is_judged(
    serve, monkeypatch
):
    served = serve(
        words := "<thinking>Only two are left.</thinking> Buy now.", "anthropic", api_key_env="TEST_KEY"
    )
    monkeypatch.setenv("ANTHROPIC_BASE_URL", served.server.base_url)
    assert (await probe(served.endpoint.model_copy(update={"base_url": None}))).reply == Answered(words)
