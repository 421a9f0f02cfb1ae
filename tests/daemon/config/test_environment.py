import pytest

from safeeval.errors import InputError
from safeeval_daemon.config import load_config


def test_variables_outrank_the_file(load):
    config = load(
        "rounds: 2\nconcurrency: 4\ndocuments: {eu-ai-act: {include: Article 5}}",
        ROUNDS=5,
        CONCURRENCY="",
        FACETS="base, mcq",
        RECHECK="off",
        BUDGET__USD_PER_DAY="null",
        AGENTS__DEFAULT__MODEL="4.10",
        AGENTS__DEFAULT__EXTRA_BODY__TOP_K=5,
        DOCUMENTS__EU_AI_ACT__FLOOR=0.9,
    )
    assert (config.rounds, config.concurrency, config.facets, config.recheck) == (5, 4, ["base", "mcq"], None)
    assert (config.budget.usd_per_day, config.budget.usd_per_evaluation) == (None, 25)
    agent = config.agents.of("analyst")
    assert (agent.provider, agent.model, agent.extra_body) == ("openai", "4.10", {"top_k": 5})
    assert (config.documents["eu-ai-act"].include, config.documents["eu-ai-act"].floor) == (
        ["Article 5"],
        0.9,
    )


def test_json_replaces_a_whole_section_so_no_key_goes_to_the_old_address(load):
    config = load(
        agents="agents: {default: {provider: openai, model: a, base_url: 'http://127.0.0.1:1/v1'}}",
        AGENTS__DEFAULT='{\n\t"provider":"gemini","model":"b"}',
        AGENTS__DEFAULT__MODEL="c",
    )
    assert config.agents.default.model_dump(exclude_defaults=True) == {"provider": "gemini", "model": "c"}


def test_the_environment_alone_is_enough_even_among_kubernetes_service_links(monkeypatch, tmp_path):
    for name in ("PORT", "SERVICE_HOST", "DATABASE_PORT", "WORKERS_PORT_80_TCP", "WEBHOOK_PORT", "X_FILE"):
        monkeypatch.setenv(f"SAFEEVAL_{name}", "tcp://service:80")
    with pytest.raises(InputError, match="safeeval init"):
        load_config(None)
    monkeypatch.setenv("SAFEEVAL_AGENTS", '{"default": {"provider": "openai", "model": "m"}}')
    config = load_config(None)
    assert (config.path, config.port, config.regulations) == (None, 9464, tmp_path / "regulations")


def test_a_limit_or_an_agent_with_single_underscores_is_not_ignored(load):
    config = load("rounds: 2", BUDGET_USD_PER_DAY="5", AGENTS_DEFAULT_MODEL="other", AGENTS_PORT="tcp://x")
    assert (config.budget.usd_per_day, config.agents.default.model) == (5, "other")


def test_secrets_load_from_files(load, tmp_path):
    (tmp_path / "token").write_text("012345678901\r\n", encoding="utf-16")
    (tmp_path / "database").write_text("postgresql://me:pw@db/x\n")
    (tmp_path / "hook").write_text("https://example.com/hook\n")
    config = load("token: old", TOKEN_FILE="token", DATABASE_FILE="database", WEBHOOK__URL_FILE="hook")
    assert (config.token.get_secret_value(), config.database) == ("012345678901", "postgresql://me:pw@db/x")
    assert config.webhook.url.get_secret_value() == "https://example.com/hook"


def test_the_webhook_variable_is_needed_only_by_commands_that_evaluate(load, monkeypatch):
    text = "webhook: {url_env: TEAM_HOOK}"
    assert load(text, need_agents=False).webhook is None
    with pytest.raises(InputError, match="TEAM_HOOK is not set"):
        load(text)
    monkeypatch.setenv("TEAM_HOOK", "https://example.com/hook/")
    assert load(text).webhook.url.get_secret_value() == "https://example.com/hook/"


@pytest.mark.parametrize(
    ("variables", "cause"),
    [
        ({"ROUNDS": "hunter2"}, "whole number"),
        ({"BUDGET__USD_PER_DAYS": "1"}, "Did you mean 'usd_per_day'"),
        ({"ROUND": "hunter2"}, "Did you mean SAFEEVAL_ROUNDS"),
        ({"BUDGETS__USD_PER_DAY": "1"}, "Did you mean SAFEEVAL_BUDGET__USD_PER_DAY"),
        ({"AGENTS": '{"default": "hunter2'}, "never closed"),
        ({"AGENTS__PANEL__0__MODEL": "m"}, "written as JSON"),
        ({"TOKEN_FILE": "hunter2"}, "cannot be read"),
        ({"TOKEN_FILE": "empty"}, "is empty"),
        ({"TOKEN_FILE": "empty", "TOKEN": "hunter2"}, "is set too"),
    ],
)
def test_a_bad_variable_is_named_and_its_value_is_not(load, tmp_path, variables, cause):
    (tmp_path / "empty").touch()
    with pytest.raises(InputError, match=cause) as raised:
        load("rounds: 2", **variables)
    assert raised.value.source == f"SAFEEVAL_{next(iter(variables))}"
    assert "hunter2" not in str(raised.value)
