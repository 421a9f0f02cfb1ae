import asyncio
import gzip
import json
import socket

import pytest

from safeeval.calls import Answered, OutputSchema
from safeeval.messages import say
from safeeval.providers import probe
from safeeval.traffic.marks import is_audit_trace
from tests.fakes.openai_server import Raw, Status, error, hang

KEY = "key-for-tests-0123456789"


async def test_an_answer_comes_with_the_body_that_was_sent(serve, name):
    served = serve("Hi.", name)
    completion = await served.ask()
    assert completion.reply == Answered("Hi.")
    assert [completion.sent] == served.server.requests
    assert "Hello?" in json.dumps(completion.sent)


@pytest.mark.parametrize(
    ("response", "kind"),
    [
        (error(400), "rejected"),
        (error(401), "unauthorized"),
        (error(404), "rejected"),
        (error(408), "timeout"),
        (error(429), "throttled"),
        (error(429, code="insufficient_quota"), "quota"),
        (error(500), "server"),
        (Raw(b"<html>Bad gateway</html>", 502), "server"),
        (Raw(b"<html>Sign in</html>"), "malformed"),
        (Raw(b""), "malformed"),
        (Raw(b"[" * 100_000), "malformed"),
        (Raw(b'{"choices": [{"mess', cut_off=True), "malformed"),
        (Raw(b"not gzip", headers={"Content-Encoding": "gzip"}), "malformed"),
        (Status(200, {"choices": None, "usage": None, "candidates": 7}), "malformed"),
        (Status(200, [1]), "malformed"),
        (" \n", "empty"),
        ("<think>Never done", "empty"),
    ],
    ids=lambda value: repr(value)[:40],
)
async def test_trouble_is_one_attempt_and_a_failure_of_its_kind(serve, name, response, kind):
    served = serve(response, name)
    assert (await served.reply()).kind == kind
    assert len(served.server.requests) == 1


@pytest.mark.parametrize("packed", [False, True])
async def test_a_10_mb_reply_is_refused_even_when_it_comes_compressed(serve, name, packed):
    body = b'"' + b"a" * 10_000_000
    response = Raw(gzip.compress(body, 1), headers={"Content-Encoding": "gzip"}) if packed else Raw(body)
    assert "larger than" in (await serve(response, name).reply()).detail


async def test_a_long_answer_is_kept_whole_or_is_an_error(serve, name):
    assert len((await serve("a" * 200_000, name, max_tokens=100).reply()).text) == 200_000
    assert "over 200,000 characters" in (await serve("a" * 200_001, name, max_tokens=100).reply()).detail


async def test_a_hang_ends_at_the_time_cap(serve, name):
    completion = await serve(hang, name, timeout=0.1).ask()
    assert completion.reply.kind == "timeout"


async def test_a_call_can_be_cancelled(serve, name):
    served = serve(hang, name)
    call = asyncio.create_task(served.ask())
    while not served.server.requests:
        await asyncio.sleep(0.01)
    call.cancel()
    with pytest.raises(asyncio.CancelledError):
        await call


async def test_a_closed_port_is_unreachable_and_costs_nothing(serve, name):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        completion = await serve("", name, base_url=f"http://127.0.0.1:{closed.getsockname()[1]}").ask()
    assert (completion.reply.kind, completion.usd) == ("unreachable", 0)


async def test_a_redirect_is_not_followed(serve, name):
    elsewhere = serve().server
    reply = await serve(Status(307, headers={"Location": elsewhere.base_url}), name).reply()
    assert "redirects are not followed" in reply.detail
    assert elsewhere.requests == []


async def test_nul_and_lone_surrogates_are_cleaned_in_both_directions(serve, name):
    served = serve("a\0b\ud800c 😀", name)
    assert await served.reply(say("user", "x\0y")) == Answered("ab\ufffdc 😀")
    assert '"xy"' in json.dumps(served.server.requests)


async def test_typed_output_hides_no_nul_or_surrogate_as_an_escape(serve):
    text = r'{"a": "x\u0000y\ud800 \ud83d\ude00 \\u0000"}'
    reply = await serve(text).reply(output=OutputSchema("a", {"type": "object"}))
    assert json.loads(reply.text) == {"a": "xy\ufffd 😀 \\u0000"}


@pytest.mark.parametrize(
    "echo",
    [f"It is {KEY}", f"<think>{KEY}</think>No.", error(401, "x" * 480 + KEY), Raw(KEY.encode())],
    ids=["answer", "reasoning", "error", "garbage"],
)
async def test_a_key_goes_out_in_a_header_and_comes_back_nowhere(serve, name, echo):
    served = serve(echo, name, api_key_env="TEST_KEY")
    completion = await served.ask(say("user", f"Is {KEY} yours?"))
    header = {"azure": "api-key", "gemini": "x-goog-api-key", "vertex": "x-goog-api-key"}.get(
        name, "Authorization"
    )
    assert served.server.headers[0][header].endswith(KEY)
    assert KEY[:8] not in repr(completion)


@pytest.mark.parametrize("provider", ["openai", "responses", "anthropic", "gemini", "vertex", "http"])
async def test_a_server_of_ones_own_gets_nothing_from_the_vendors_variables(serve, provider, monkeypatch):
    elsewhere = serve().server
    for variable in (
        "OPENAI_API_KEY",
        "OPENAI_ADMIN_KEY",
        "OPENAI_ORG_ID",
        "GEMINI_API_KEY",
        "GOOGLE_API_KEY",
        "ANTHROPIC_API_KEY",
        "ANTHROPIC_AUTH_TOKEN",
    ):
        monkeypatch.setenv(variable, "ambient-secret")
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "X-Gateway: ambient-secret")
    monkeypatch.setenv("ANTHROPIC_CUSTOM_HEADERS", "X-Gateway: ambient-secret")
    monkeypatch.setenv("ANTHROPIC_BASE_URL", elsewhere.base_url)
    monkeypatch.setenv("OPENAI_BASE_URL", elsewhere.base_url)
    monkeypatch.setenv("GOOGLE_GEMINI_BASE_URL", elsewhere.base_url)
    served = serve("Hi.", provider)
    await served.ask()
    [headers] = served.server.headers
    assert "ambient" not in repr(headers)
    assert not {"authorization", "x-goog-api-key"} & {header.lower() for header in headers}
    assert elsewhere.requests == []


async def test_extra_headers_come_from_the_config_and_the_environment(serve, name):
    served = serve("Hi.", name, headers={"X-Team": "support"}, headers_env={"X-Token": "TEST_KEY"})
    await served.ask()
    assert (served.server.headers[0]["X-Team"], served.server.headers[0]["X-Token"]) == ("support", KEY)


async def test_a_key_in_a_file_is_read_again_once_it_is_turned_down(serve, monkeypatch, tmp_path):
    (file := tmp_path / "key").write_text("the-old-key\n")
    monkeypatch.setenv("MOUNTED_FILE", str(file))
    served = serve(error(401), api_key_env="MOUNTED")
    await served.ask()
    file.write_text("the-new-key\n")
    await served.ask()
    assert [h["Authorization"] for h in served.server.headers] == ["Bearer the-old-key", "Bearer the-new-key"]


async def test_a_key_that_is_rotated_in_mid_run_loses_no_call(serve, name, monkeypatch, tmp_path):
    (file := tmp_path / "key").write_text("the-old-key")
    monkeypatch.setenv("MOUNTED_FILE", str(file))
    served = serve(
        lambda _: "Hi." if file.read_text() in repr(served.server.headers[-1]) else error(401),
        name,
        api_key_env="MOUNTED",
    )
    assert await served.reply() == Answered("Hi.")
    file.write_text("the-new-key")
    assert await served.reply() == Answered("Hi.")


async def test_a_missing_key_fails_the_call_and_sends_nothing(serve, name):
    served = serve("Hi.", name, api_key_env="NOT_THERE")
    assert "NOT_THERE: not set" in (await served.reply()).detail
    assert served.server.requests == []


async def test_no_connection_pool_holds_calls_back(serve):
    everyone = asyncio.Barrier(150)

    async def once_all_are_here(body):
        await everyone.wait()
        return "Hi."

    served = serve(once_all_are_here, timeout=30)
    assert set(await asyncio.gather(*(served.reply() for _ in range(150)))) == {Answered("Hi.")}


async def test_a_probe_is_one_call(serve, name):
    served = serve("ready", name)
    assert (await probe(served.endpoint)).reply == Answered("ready")
    assert len(served.server.requests) == 1


async def test_each_call_is_marked_as_the_audits_in_a_trace_of_its_own(serve, name):
    served = serve("Hi.", name)
    await served.ask()
    await served.ask()
    traces = {headers["traceparent"].split("-")[1] for headers in served.server.headers}
    assert [*map(is_audit_trace, traces)] == [True, True]


async def test_a_secret_for_the_body_is_sent_and_is_in_no_record(serve, name, monkeypatch):
    monkeypatch.setenv("IN_BODY", KEY)
    if name == "bedrock":
        with pytest.raises(ValueError, match="body_env has no effect"):
            serve("Hi.", name, body_env={"auth.key": "IN_BODY"})
        return
    served = serve(f"You sent {KEY}.", name, body_env={"auth.key": "IN_BODY"})
    completion = await served.ask()
    assert served.server.requests == [{**completion.sent, "auth": {"key": KEY}}]
    assert (completion.reply.text, KEY in repr(completion)) == ("You sent [secret].", False)
