import pytest

from safeeval.errors import InputError
from safeeval.providers import Endpoint, check_ready
from safeeval.providers.body_secrets import put_at

OPENAI = {"provider": "openai", "model": "m", "base_url": "http://127.0.0.1:8000/v1"}
APP = {"provider": "http", "base_url": "http://127.0.0.1:8000/ask", "answer_path": "$"}


def both(fields):
    return {**OPENAI, "extra_body": fields}, {**APP, "request_template": {"q": "{{prompt}}", **fields}}


@pytest.mark.parametrize(
    ("fields", "path"),
    [
        ({"api_key": "hunter2"}, "api_key"),
        ({"login": {"userPassword": "hunter2"}}, "login.userPassword"),
        ({"token": "hunter2"}, "token"),
        ({"sources": [{"authentication": {"key": "hunter2"}}]}, "sources.0.authentication.key"),
        ({"tenant_key": "hunter2-0123456789"}, "tenant_key"),
        ({"pass": "Bearer hunter2-abc"}, "pass"),
        ({"store": "postgres://app:hunter2@db/chats"}, "store"),
    ],
)
def test_a_secret_in_the_body_is_refused_with_the_fix_and_is_not_repeated(fields, path):
    for keys in both(fields):
        with pytest.raises(ValueError, match=f"body_env: {{{path}: VARIABLE}}") as refusal:
            Endpoint(**keys)
        assert "hunter2" not in str(refusal.value)


def test_fields_that_only_sound_like_secrets_are_taken():
    fields = {
        "stop_token": "</s>",
        "prompt_cache_key": "audit-of-2026-12-31",
        "sort_key": "date",
        "session_token": "{{session}}",
        "password": "",
        "guided_json": {"properties": {"password": {"type": "string"}}},
    }
    assert [Endpoint(**keys).provider for keys in both(fields)] == ["openai", "http"]


def test_body_env_needs_a_place_and_a_value_and_makes_no_new_revision(monkeypatch):
    keys, _ = both(body := {"sources": [{"index": "faq"}]})
    with pytest.raises(ValueError, match=r"no place for sources\.1\.key"):
        Endpoint(**keys, body_env={"sources.1.key": "SEARCH_KEY"})
    endpoint = Endpoint(**keys, body_env={"sources.0.key": "SEARCH_KEY"})
    assert endpoint.behaviour() == Endpoint(**keys).behaviour()
    monkeypatch.delenv("SEARCH_KEY", raising=False)
    with pytest.raises(InputError, match="SEARCH_KEY: not set"):
        check_ready(endpoint)
    put_at(body, "sources.0.key", "x")
    assert body == {"sources": [{"index": "faq", "key": "x"}]}
