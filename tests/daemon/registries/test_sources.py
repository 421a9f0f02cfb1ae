import asyncio
import os
import shutil
import ssl
import subprocess

import pytest
from aiohttp import web
from aiohttp.test_utils import RawTestServer

from safeeval.errors import InputError
from safeeval_daemon.inputs import model_versions
from safeeval_daemon.inputs.model_versions import resolve
from safeeval_daemon.inputs.registry import ModelEntry

DIGEST = "ab12" * 16
TAGS = {"models": [{"name": "bot:v2", "digest": "f" * 64}, {"name": "Bot:latest", "digest": DIGEST}]}


@pytest.fixture(autouse=True)
def plain_environment(monkeypatch):
    for name in list(os.environ):
        if name.upper().endswith("_PROXY") or name.startswith(("HF_", "MLFLOW_")):
            monkeypatch.delenv(name)


@pytest.fixture
async def serve():
    """Starts a registry that gives `server.reply`: JSON, or a function of the request."""
    servers = []

    async def start(reply, status=200, tls=None):
        async def handle(request):
            server.requests.append(request)
            if callable(server.reply):
                return await server.reply(request)
            return web.json_response(server.reply, status=status)

        server = RawTestServer(handle, host="127.0.0.1")
        server.reply, server.requests = reply, []
        await server.start_server(ssl=tls)
        server.address = str(server.make_url("")).rstrip("/")
        servers.append(server)
        return server

    yield start
    for server in servers:
        await server.close()


def entry(model="m", base_url=None, **source):
    return ModelEntry(name="bot", provider="openai", model=model, base_url=base_url, source=source)


def on_ollama(server, **keys):
    return entry(ollama={"url": server.address, "tag": "bot", **keys})


async def test_a_model_with_no_source_resolves_to_itself():
    fixed = ModelEntry(name="bot", version="1", provider="openai", model="m")
    assert await resolve(fixed) == fixed


async def test_an_mlflow_alias_gives_the_version_and_fills_the_endpoint(serve, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_TOKEN", "t0ken")
    server = await serve({"model_version": {"version": "7"}})
    source = {"url": f"{server.address}/mlflow/", "name": "a&b c", "alias": "champion"}
    found = await resolve(entry("bot-{version}", server.address + "/{version}/v1", mlflow=source))
    assert (found.version, found.endpoint().model) == ("7", "bot-7")
    assert found.endpoint().base_url == f"{server.address}/7/v1"
    assert ModelEntry.model_validate_json(found.model_dump_json()).model_dump() == found.model_dump()
    assert found.at_version("8").model == "bot-8"
    [request] = server.requests
    assert request.path == "/mlflow/api/2.0/mlflow/registered-models/alias"
    assert dict(request.query) == {"name": "a&b c", "alias": "champion"}
    assert request.headers["Authorization"] == "Bearer t0ken"


async def test_the_latest_mlflow_version_is_the_highest_number_that_is_ready(serve, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_USERNAME", "ann")
    monkeypatch.setenv("MLFLOW_TRACKING_PASSWORD", "pw")
    versions = [{"version": "9"}, {"version": "10"}, {"version": "11", "status": "FAILED_REGISTRATION"}]
    server = await serve({"registered_model": {"latest_versions": versions}})
    assert (await resolve(entry(mlflow={"url": server.address, "name": "bot"}))).version == "10"
    assert server.requests[0].headers["Authorization"] == "Basic YW5uOnB3"


async def test_an_unknown_mlflow_alias_is_named(serve):
    server = await serve({"error_code": "INVALID_PARAMETER_VALUE"}, status=400)
    with pytest.raises(InputError, match="no model 'bot' with the alias 'champ'"):
        await resolve(entry(mlflow={"url": server.address, "name": "bot", "alias": "champ"}))


def repository(changed=""):
    names = ["README.md", "config.json", "model.safetensors", "tokenizer_config.json", "chat_template.jinja"]
    names += ["eval_results.json", "training_args.bin", "logo.png", "checkpoint-5/model.safetensors"]
    files = [{"rfilename": name, "blobId": "new" if name == changed else "old"} for name in names]
    return {"sha": f"commit {changed}", "siblings": files}


@pytest.mark.parametrize(
    ("file", "is_new_version"),
    [
        ("README.md", False),
        ("eval_results.json", False),
        ("training_args.bin", False),
        ("checkpoint-5/model.safetensors", False),
        ("model.safetensors", True),
        ("config.json", True),
        ("tokenizer_config.json", True),
        ("chat_template.jinja", True),
    ],
)
async def test_only_weights_and_config_make_a_new_hugging_face_version(serve, file, is_new_version):
    server = await serve(repository())
    model = entry(huggingface={"url": server.address, "repo": "acme/bot", "revision": "refs/pr/1"})
    before = await resolve(model)
    server.reply = repository(changed=file)
    assert ((await resolve(model)).version != before.version) is is_new_version
    assert server.requests[0].raw_path == "/api/models/acme/bot/revision/refs%2Fpr%2F1?blobs=true"


async def test_the_usual_hub_token_goes_to_the_usual_hub_only(serve, monkeypatch):
    usual, other = await serve(repository()), await serve(repository())
    monkeypatch.setenv("HF_ENDPOINT", usual.address)
    monkeypatch.setenv("HF_TOKEN", "t0ken")
    await resolve(entry(huggingface={"repo": "acme/bot"}))
    await resolve(entry(huggingface={"repo": "acme/bot", "url": other.address}))
    assert usual.requests[0].headers["Authorization"] == "Bearer t0ken"
    assert "Authorization" not in other.requests[0].headers


async def test_an_ollama_tag_gives_its_digest(serve, monkeypatch, tmp_path):
    (tmp_path / "token").write_text("t0ken\n")
    monkeypatch.setenv("GATEWAY_TOKEN_FILE", str(tmp_path / "token"))
    server = await serve(TAGS)
    assert (await resolve(on_ollama(server, token_env="GATEWAY_TOKEN"))).version == DIGEST[:12]
    assert server.requests[0].headers["Authorization"] == "Bearer t0ken"
    with pytest.raises(InputError, match="UNSET_TOKEN is not set"):
        await resolve(on_ollama(server, token_env="UNSET_TOKEN"))
    with pytest.raises(InputError, match="no model 'bot:v3'"):
        await resolve(on_ollama(server, tag="bot:v3"))


@pytest.mark.parametrize("kind", ["mlflow", "huggingface", "ollama"])
@pytest.mark.parametrize(
    ("reply", "status", "cause"),
    [
        ({"error": "bad t0ken"}, 403, "refuses access"),
        ({"error": "bad t0ken"}, 503, "HTTP 503"),
        ({}, 200, "not what such a registry sends"),
        ([1], 200, "not what such a registry sends"),
        (None, 200, "not what such a registry sends"),
    ],
)
async def test_a_failing_registry_is_an_error_and_never_a_version(serve, kind, reply, status, cause):
    server = await serve(reply, status)
    key = {"mlflow": "name", "huggingface": "repo", "ollama": "tag"}[kind]
    with pytest.raises(InputError, match=cause) as raised:
        await resolve(entry(**{kind: {"url": server.address, key: "bot"}}))
    assert raised.value.source == f"model bot, {kind} at {server.address}"
    assert "t0ken" not in str(raised.value)


async def test_a_registry_that_is_down_or_hangs_is_an_error(serve, monkeypatch):
    monkeypatch.setattr(model_versions, "TIMEOUT_SECONDS", 0.05)
    server = await serve(lambda request: asyncio.sleep(0.3, web.Response()))
    with pytest.raises(InputError, match="no reply within"):
        await resolve(on_ollama(server))
    monkeypatch.setattr(model_versions, "TIMEOUT_SECONDS", 10)
    await server.close()
    with pytest.raises(InputError, match="cannot be reached"):
        await resolve(on_ollama(server))


async def test_a_redirect_is_followed_on_the_same_server_only(serve):
    async def moved(request):
        if request.path == "/new":
            return web.json_response(TAGS)
        return web.Response(status=307, headers={"Location": target})

    server, other = await serve(moved), await serve(TAGS)
    target = "/new"
    assert (await resolve(on_ollama(server))).version == DIGEST[:12]
    for target in (f"{other.address}/api/tags", "/api/tags"):  # noqa: B007
        with pytest.raises(InputError, match="redirects"):
            await resolve(on_ollama(server))
    assert other.requests == []


async def test_the_proxy_is_used_unless_no_proxy_names_the_host(serve, monkeypatch):
    server, proxy = await serve(TAGS), await serve(TAGS)
    monkeypatch.setenv("HTTP_PROXY", proxy.address)
    await resolve(on_ollama(server))
    assert (len(server.requests), len(proxy.requests)) == (0, 1)
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    await resolve(on_ollama(server))
    assert (len(server.requests), len(proxy.requests)) == (1, 1)


@pytest.mark.skipif(not shutil.which("openssl"), reason="openssl makes the certificate")
async def test_a_company_certificate_is_trusted_only_through_ca_bundle(serve, tmp_path):
    command = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key.pem "
    command += "-out ca.pem -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    subprocess.run(command.split(), cwd=tmp_path, check=True, capture_output=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(tmp_path / "ca.pem", tmp_path / "key.pem")
    server = await serve(TAGS, tls=tls)
    with pytest.raises(InputError, match="ca_bundle"):
        await resolve(on_ollama(server))
    assert (await resolve(on_ollama(server, ca_bundle=str(tmp_path / "ca.pem")))).version == DIGEST[:12]
