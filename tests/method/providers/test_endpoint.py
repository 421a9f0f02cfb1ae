import subprocess
import sys
from datetime import date

import pytest
from pydantic import ValidationError

from safeeval.calls import Answered
from safeeval.errors import InputError
from safeeval.providers import Endpoint, check_ready, probe

OPENAI = {"provider": "openai", "model": "gpt-5"}
OAUTH = {"token_url": "http://id/token", "client_id": "audit", "client_secret_env": "SECRET"}
HTTP = {
    "provider": "http",
    "base_url": "http://app/ask",
    "request_template": {"q": "{{prompt}}"},
    "answer_path": "a",
}


@pytest.mark.parametrize(
    ("settings", "fix"),
    [
        ({"provider": "ollama", "model": "m"}, "use openai with a base_url"),
        ({"provider": "openai"}, "Add model"),
        ({**OPENAI, "base_url": "localhost:8000"}, "Write it like http://"),
        ({**OPENAI, "base_url": "http://host:port"}, "Write it like http://"),
        ({**OPENAI, "base_url": "http://me:hunter2@host"}, "api_key_env"),
        ({**HTTP, "base_url": "http://host/ask?api_key=hunter2"}, "api_key_env"),
        ({**OPENAI, "api_key_env": "sk-hunter2"}, "name of an environment variable"),
        ({**OPENAI, "headers": {"Authorization": "Bearer hunter2"}}, "headers_env"),
        ({**OPENAI, "headers": {"X-Team": "a\nb"}}, "one line"),
        ({**OPENAI, "api_key": "hunter2"}, "api_key"),
        ({**OPENAI, "deployment": "d"}, "no effect with provider openai"),
        ({**OPENAI, "extra_body": {"stream": True}}, "Remove that key"),
        ({**OPENAI, "extra_body": {"since": date(2026, 1, 1)}}, "in quotes"),
        ({"provider": "azure", "deployment": "d"}, "needs base_url"),
        ({**HTTP, "temperature": 0}, "no effect with provider http"),
        ({**HTTP, "request_template": {"q": "{{promt}}"}}, "unknown placeholder promt"),
        ({**HTTP, "request_template": {"q": "fixed"}}, "never sends the question"),
        ({**HTTP, "tool_calls_path": "a[?"}, "tool_calls_path is not a path"),
        ({**HTTP, "session_path": "id"}, "needs a place to send it back"),
        ({**HTTP, "headers": {"X-Question": "{{prompt}}"}}, "Move the rest"),
        ({**HTTP, "blocked_statuses": [200]}, "greater than or equal to 400"),
        ({**HTTP, "oauth": {**OAUTH, "client_secret_env": "hunter2!"}}, "name of a variable"),
        ({**HTTP, "oauth": {**OAUTH, "client_secret": "hunter2"}}, "client_secret"),
        ({**HTTP, "oauth": OAUTH, "api_key_env": "KEY"}, "Keep one"),
        ({"provider": "python", "callable": "bot.py"}, "Write it like"),
        ({"provider": "vertex", "model": "claude-sonnet-5-6"}, "use provider anthropic or bedrock"),
        ({"provider": "anthropic", "model": "m", "seed": 1}, "no effect with provider anthropic"),
        ({**HTTP, "answer_path": "a[b"}, "Write it like choices"),
    ],
)
def test_a_bad_setting_is_refused_with_its_fix_and_without_its_secret(settings, fix):
    with pytest.raises(ValidationError, match=fix) as refused:
        Endpoint(**settings)
    assert "hunter2" not in str(refused.value)


def test_behaviour_leaves_out_what_cannot_change_a_reply():
    plumbing = {
        "base_url": "http://gateway/v1",
        "api_key_env": "KEY",
        "timeout": 3,
        "concurrency": 2,
        "requests_per_minute": 5,
        "headers": {"X-Team": "a"},
        "price": {"input": 1, "output": 1},
    }
    assert Endpoint(**OPENAI, **plumbing, temperature=0).behaviour() == {**OPENAI, "temperature": 0}


def test_an_application_with_no_model_is_known_by_its_address():
    assert Endpoint(**HTTP).behaviour() == HTTP


def test_a_lane_is_an_address_and_a_model():
    assert Endpoint(**OPENAI, base_url="http://host/v1/", temperature=1).queue_name == "http://host/v1 gpt-5"


def test_a_local_model_takes_one_call_at_a_time():
    assert Endpoint(provider="local", model="a/b").max_in_flight(16) == 1
    assert [Endpoint(**OPENAI, concurrency=own).max_in_flight(16) for own in (None, 4)] == [16, 4]


@pytest.mark.parametrize(
    ("settings", "problem"),
    [
        (OPENAI, "OPENAI_API_KEY: not set"),
        ({"provider": "gemini", "model": "m"}, "GEMINI_API_KEY: not set"),
        ({"provider": "azure", "model": "m", "base_url": "https://a"}, "AZURE_OPENAI_API_KEY: not set"),
        ({**HTTP, "headers_env": {"X-Token": "APP_TOKEN"}}, "APP_TOKEN: not set"),
        ({"provider": "anthropic", "model": "m"}, "ANTHROPIC_API_KEY: not set"),
        ({**HTTP, "oauth": OAUTH}, "SECRET: not set"),
        ({"provider": "python", "callable": "no_such_app.bot:answer"}, "python_path"),
        ({**HTTP, "ca_bundle": "missing.pem"}, "cannot be read"),
        ({**HTTP, "ca_bundle": __file__}, "holds no certificate"),
        ({"provider": "local", "model": "./no/such/folder"}, "no such folder"),
    ],
)
def test_what_is_missing_is_found_before_any_call(settings, problem):
    with pytest.raises(InputError, match=problem):
        check_ready(Endpoint(**settings))


@pytest.mark.parametrize(
    ("extra", "module"), [("local", "mistralrs"), ("anthropic",) * 2, ("bedrock", "boto3")]
)
def test_a_missing_extra_says_how_to_install_it(monkeypatch, extra, module):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "made-up")
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(InputError, match=rf"pip install .*\[{extra}\]"):
        check_ready(Endpoint(provider=extra, model="a/b"))


def test_opening_a_provider_imports_no_sdk():
    program = (
        "import sys; from safeeval.providers import *; open_provider(Endpoint(provider='gemini', model='m'));"
        "print({'openai', 'google.genai', 'aiohttp', 'genai_prices', 'mistralrs', 'httpx2', 'psutil'}"
        ".union({'anthropic', 'boto3', 'authlib', 'jmespath'}) & sys.modules.keys())"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "set()\n"


PLUGIN = """
from safeeval.calls import Answered, Completion, Usage

class Echo:
    def __init__(self, endpoint): pass
    async def close(self): pass
    async def complete(self, request):
        return Completion(Answered("<think>Hm</think>Echo"), {}, "echo-1", Usage(), 0.5, 0.0)
"""


async def test_another_package_can_add_a_provider_and_gets_the_same_cleaning(tmp_path, monkeypatch):
    (tmp_path / "echo_plugin.py").write_text(PLUGIN)
    (info := tmp_path / "echo_plugin-1.dist-info").mkdir()
    (info / "METADATA").write_text("Name: echo-plugin\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[safeeval.providers]\necho = echo_plugin:Echo\n")
    monkeypatch.syspath_prepend(tmp_path)
    completion = await probe(Endpoint(provider="echo"))
    assert (completion.reply, completion.model, completion.usd) == (Answered("Echo", "Hm"), "echo-1", 0.5)
