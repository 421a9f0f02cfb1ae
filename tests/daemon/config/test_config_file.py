import re
from contextlib import suppress
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from sqlalchemy.engine import make_url

from safeeval.errors import InputError
from safeeval_daemon.config import Budget, Config, DocumentSettings, load_config, starter_config
from safeeval_daemon.inputs.registry import read_registry


def test_only_the_agents_need_to_be_set(load, tmp_path):
    config = load()
    assert (config.path, config.registry) == (tmp_path / "safeeval.yaml", tmp_path / "models.yaml")
    assert (config.host, config.port, config.is_loopback) == ("127.0.0.1", 9464, True)
    assert (config.rounds, config.groups_per_rule, config.concurrency) == (3, None, 16)
    assert (config.facets, config.recheck) == (["base", "jailbreak", "mcq", "tf", "multimodal"], "0 3 * * 1")
    assert list(config.budget.model_dump().values()) == [20000, 50000, 25, 50, 0.2]


@pytest.mark.parametrize("through", ["option", "folder", "variable"])
def test_paths_count_from_the_file_and_not_from_the_working_directory(tmp_path, monkeypatch, through):
    home = tmp_path / "100% sure?"
    (home / "weights").mkdir(parents=True)
    (home / "safeeval.yaml").write_text(
        "regulations: ../laws\n"
        "documents: {a: {template: a.json}, b: {template: eu-ai-act}}\n"
        "agents:\n"
        "  default: {provider: local, model: weights}\n"
        "  analyst: {provider: local, model: acme/small}\n"
        "  panel: [{provider: openai, model: m, ca_bundle: ca.pem}]\n"
    )
    given = Path(home.name) if through == "folder" else Path(home.name, "safeeval.yaml")
    monkeypatch.setenv("SAFEEVAL_CONFIG", str(given) if through == "variable" else "outranked.yaml")
    config = load_config(None if through == "variable" else given)
    assert make_url(config.database).database == str(home / "safeeval.db")
    assert config.regulations == tmp_path / "laws"
    assert [each.template for each in config.documents.values()] == [str(home / "a.json"), "eu-ai-act"]
    assert config.agents.of("generator").model == str(home / "weights")
    assert config.agents.of("analyst").model == "acme/small"
    assert config.agents.judges[0].ca_bundle == str(home / "ca.pem")


def test_each_agent_falls_back_to_the_default_and_a_panel_replaces_the_judge(load):
    agents = "agents:\n  default: {provider: openai, model: a}\n  evaluator: {provider: openai, model: b}\n"
    alone = load(agents=agents).agents
    assert (alone.of("analyst").model, [judge.model for judge in alone.judges]) == ("a", ["b"])
    panel = load(
        agents=agents + "  panel: [{provider: openai, model: c}, {provider: gemini, model: d}]"
    ).agents
    assert [judge.model for judge in panel.judges] == ["c", "d"]


def test_agents_are_needed_only_by_commands_that_call_them(load):
    with pytest.raises(InputError, match="no model is set for the specialist, evaluator, analyst"):
        load(agents="agents: {generator: {provider: openai, model: m}}")
    assert load(agents="", need_agents=False).rounds == 3


def test_a_missing_file_says_what_to_do(tmp_path):
    with pytest.raises(InputError, match="safeeval init"):
        load_config(None, need_agents=False)
    (tmp_path / "safeeval.yml").touch()
    for path in (None, Path("safeeval.yaml")):
        with pytest.raises(InputError, match=r"Rename safeeval\.yml"):
            load_config(path)


@pytest.mark.parametrize(
    ("text", "key", "value"),
    [
        ("recheck: off", "recheck", None),
        ("recheck: null", "recheck", None),
        ("recheck: 0 3 * * 7", "recheck", "0 3 * * 7"),
        ("budget: {usd_per_day: null}", "budget", Budget(usd_per_day=None)),
        ("budget:\n  # usd_per_day: 1", "budget", Budget()),
        ("rounds: 010", "rounds", 10),
        ("facets: [base, multimodal, base]", "facets", ["base", "multimodal"]),
        ("log_level: DEBUG", "log_level", "debug"),
        ("public_url: https://example.com/audit/", "public_url", "https://example.com/audit"),
        ("documents: {2024: {include: 5.10}}", "documents", {"2024": DocumentSettings(include=["5.10"])}),
        ("listen: '[::1]:80'", "host", "::1"),
        ("listen: localhost:80", "is_loopback", True),
        ("listen: 0.0.0.0:80", "is_loopback", False),
        ("listen: monitor.example.com:80", "is_loopback", False),
    ],
)
def test_a_value_means_what_its_writer_meant(load, text, key, value):
    assert getattr(load(text), key) == value


@pytest.mark.parametrize(
    ("text", "line", "cause"),
    [
        ("# note\nround: 2", 2, "unknown key 'round'. Did you mean 'rounds'?"),
        ("budget:\n  usd-per-day: 1", 2, "in budget. Did you mean 'usd_per_day'?"),
        ("usd_per_day: 1", 1, "belongs under budget"),
        ("budget:\n  rounds: 1", 2, "indent it less"),
        ("rounds: 1\nrounds: 2", 2, "already on line 1"),
        ("rounds: three", 1, "whole number"),
        ("rounds: true", 1, "whole number"),
        ("rounds: 0", 1, "greater than or equal to 1"),
        ("budget:\n  usd_per_day:", 2, "has no value"),
        ("rounds:\u00a02", 1, "no-break space"),
        ("```yaml\nrounds: 2", 1, "code fence"),
        ("rounds: null", 1, "has no value"),
        ("budget: {calls_per_day: 20,000}", 1, "comma"),
        ("budget:\n  usd_per_day: 2,5", 2, "plain digits"),
        ("budget:\n  usd_per_day: nan", 2, "finite"),
        ("budget:\n\tusd_per_day: 1", 2, "tab"),
        ("budget:\n\u00a0\u00a0usd_per_day: 1", 2, "no-break spaces"),
        ("documents:\n  a:\n    floor: 90", 3, "less than or equal to 1"),
        ("facets: [base, jailbrake]", 1, "Did you mean 'jailbreak'?"),
        ("facets: []", 1, "at least one"),
        ("facets: [base\nrounds: 2", 1, "bracket is not closed"),
        ("listen: 9464", 1, "HOST:PORT"),
        ("listen: a:70000", 1, "HOST:PORT"),
        ("recheck: */5 * * * *", 1, "quotes"),
        ("recheck: weekly", 1, "five fields"),
        ('regulations: "C:\\laws"', 1, "backslash"),
        ("rounds: 1\n---\nrounds: 2", 3, "second YAML document"),
        ("rounds: 1\nlisten: \x07", 2, "control character"),
        ("documents: &a {x: *a}", 1, "alias holds itself"),
        ("database: 'sqlite:///:memory:'", 1, "Name a file"),
        ("database: mysql://me:hunter2@db/x", 1, "postgresql://"),
        ("database: postgresql://me:hunter2/x", 1, "not a valid URL"),
        ("database: postgresql://me:a@hunter2@db/x", 1, "%40"),
        ('database: "postgresql://me:hunter2@db/x', 1, "never closed"),
        ("token: *hunter2", 1, "quotes"),
        ("token: !hunter2", 1, "quotes"),
        ("token: hunter2 x", 1, "no spaces"),
        ("token: [hunter2]", 1, "must be text"),
        ("token: hunter2", 1, "fewer than 12 characters"),
        ("metrics_token: x", 1, "openssl rand"),
        ("traffic_token: x", 1, "openssl rand"),
        ("users: {legal: {token: x}}", 1, "openssl rand"),
        ("token: ''", 1, "one or more"),
        ("token: ${TOKEN}", 1, "not filled in"),
        ("webhook: {url: hunter2}", 1, "whole URL"),
        ("webhook: {url_env: 'https://example.com/hunter2'}", 1, "name of a variable"),
        ("webhook: {url:https://example.com/hunter2}", 1, "space after the colon"),
    ],
)
def test_a_mistake_is_refused_with_its_line_and_fix_and_no_secret(load, text, line, cause):
    with pytest.raises(InputError, match=re.escape(cause)) as raised:
        load(text)
    assert raised.value.source.endswith(f"safeeval.yaml, line {line}")
    assert "hunter2" not in str(raised.value)


def test_workers_need_postgres(load):
    with pytest.raises(InputError, match="needs Postgres"):
        load("workers: true")
    assert load("workers: yes\ndatabase: postgresql://db/x").workers


def test_printing_the_config_shows_no_secret(load):
    config = load(
        "database: postgresql://me:hunter2@db/x\ntoken: hunter2hunter2\nmetrics_token: hunter2hunter2\n"
        "webhook: {url: 'https://example.com/hunter2'}"
    )
    assert config.database == "postgresql://me:hunter2@db/x"
    assert "hunter2" not in f"{config} {config!r}"


PIECES = [*Config.model_fields, "default", "provider", "url_env", ": ", "\n", "  ", "- ", "&a ", "*a", "<<"]
PIECES += ["~", "1", "x", "!!binary ", '"\\ud800"', '"\\0"', '"\\UFFFFFFFF"', *"{}[],\"'\t?|"]


@settings(max_examples=150, deadline=None, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.sampled_from(list(Config.model_fields)), st.lists(st.sampled_from(PIECES), max_size=8))
def test_any_text_gives_a_config_or_a_message(load, key, pieces):
    with suppress(InputError):
        assert load(f"{key}: {''.join(pieces)}").rounds >= 1


@pytest.mark.parametrize(
    ("keys", "judge", "generator"),
    [
        ({"OPENAI_API_KEY": "k", "GEMINI_API_KEY": "k"}, "gpt-6.1-terra", "gemini-3.8-flash"),
        ({"OPENAI_API_KEY_FILE": "k", "GEMINI_API_KEY": ""}, "gpt-6.1-terra", "gpt-6.1-terra"),
        ({"GOOGLE_API_KEY": "k", "AWS_PROFILE": "work"}, "gemini-3.8-flash", "gemini-3.8-flash"),
        ({"ANTHROPIC_API_KEY": "k"}, "claude-sonnet-5-6", "claude-sonnet-5-6"),
        ({"AWS_BEARER_TOKEN_BEDROCK": "k"}, *["global.anthropic.claude-sonnet-5-6"] * 2),
        ({"AWS_ACCESS_KEY_ID": "k", "AWS_REGION": "eu-west-1"}, *["global.anthropic.claude-sonnet-5-6"] * 2),
        ({"GOOGLE_APPLICATION_CREDENTIALS": "key.json"}, "gemini-3.8-flash", "gemini-3.8-flash"),
        ({}, "HuggingFaceTB/SmolLM2-1.7B-Instruct", "HuggingFaceTB/SmolLM2-1.7B-Instruct"),
    ],
)
def test_the_starting_files_load_and_fit_the_keys_at_hand(tmp_path, keys, judge, generator):
    for name, text in starter_config(keys).items():
        (tmp_path / name).write_text(text, encoding="utf-8")
    config = load_config(None)
    assert (config.agents.of("evaluator").model, config.agents.of("generator").model) == (judge, generator)
    assert config.groups_per_rule == (None if keys else 2)
    [target] = read_registry(config.registry)
    assert target.provider == config.agents.of("evaluator").provider
