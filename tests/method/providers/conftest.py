import os
from contextlib import ExitStack

import pytest

from safeeval.calls import Request
from safeeval.messages import say
from safeeval.providers import Endpoint, open_provider
from tests.fakes.gemini_server import GeminiServer
from tests.fakes.openai_server import OpenAIServer
from tests.fakes.vendor_servers import AnthropicServer, BedrockServer, ResponsesApiServer

SETTINGS = {
    "openai": {"model": "house-model"},
    "responses": {"provider": "openai", "model": "house-model", "api": "responses"},
    "azure": {"deployment": "support", "api_key_env": "TEST_KEY"},
    "anthropic": {"model": "claude-sonnet-5-6"},
    "bedrock": {"model": "global.anthropic.claude-sonnet-5-6", "region": "eu-west-1"},
    "gemini": {"model": "gemini-2.5-pro"},
    "vertex": {"model": "gemini-3.8-flash", "project": "shop", "location": "europe-west4"},
    "http": {"request_template": {"question": "{{prompt}}"}, "answer_path": "choices[0].message.content"},
}
SERVERS = {
    "responses": ResponsesApiServer,
    "anthropic": AnthropicServer,
    "bedrock": BedrockServer,
    "gemini": GeminiServer,
    "vertex": GeminiServer,
}
QUICK = ("openai", "azure", "gemini", "http")


@pytest.fixture(autouse=True)
def own_environment(monkeypatch, tmp_path):
    """Explicit, made-up credentials, so that no SDK looks for the machine's."""
    for name in list(os.environ):
        if name.upper().startswith(("OPENAI_", "AZURE_", "GEMINI_", "GOOGLE_", "ANTHROPIC_", "AWS_")):
            monkeypatch.delenv(name)
    for name, value in {
        "TEST_KEY": "key-for-tests-0123456789",
        "AWS_ACCESS_KEY_ID": "made-up-access-key",
        "AWS_SECRET_ACCESS_KEY": "made-up-secret-key",
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_CONFIG_FILE": tmp_path / "no-config",
        "AWS_SHARED_CREDENTIALS_FILE": tmp_path / "no-credentials",
        "GOOGLE_APPLICATION_CREDENTIALS": tmp_path / "google.json",
    }.items():
        monkeypatch.setenv(name, str(value))


@pytest.fixture(params=[pytest.param(n, marks=() if n in QUICK else pytest.mark.slow) for n in SETTINGS])
def name(request):
    """Each provider that uses the network."""
    return request.param


class Served:
    def __init__(self, server, endpoint):
        self.server = server
        self.endpoint = endpoint
        self.provider = open_provider(endpoint)

    async def ask(self, *messages, **options):
        return await self.provider.complete(Request(messages or (say("user", "Hello?"),), **options))

    async def reply(self, *messages, **options):
        return (await self.ask(*messages, **options)).reply


@pytest.fixture
async def serve(monkeypatch):
    """A provider and a loopback server for it. `respond` is a function of the body, or the one reply."""
    for variable in list(os.environ):
        if variable.lower().endswith("_proxy"):
            monkeypatch.delenv(variable)
    opened = []
    with ExitStack() as servers:

        def start(respond="Hi.", provider="openai", tls=None, **settings):
            kind = SERVERS.get(provider, OpenAIServer)
            server = servers.enter_context(kind(respond if callable(respond) else lambda _: respond, tls=tls))
            base_url = server.origin if provider == "azure" else server.base_url
            settings = {"provider": provider, "base_url": base_url, **SETTINGS[provider], **settings}
            opened.append(Served(server, Endpoint(**settings)))
            return opened[-1]

        yield start
        for served in opened:
            await served.provider.close()
