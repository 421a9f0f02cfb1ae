import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest
import yaml

from safeeval.providers.base import BUILT_IN, provider_named
from safeeval_daemon.config import load_config
from safeeval_daemon.inputs.registry import read_registry
from tests.deploy.shipped import COMPOSE, ROOT, RULES, attempt, output_of

PASSWORDS = {
    "POSTGRES_PASSWORD": "p",
    "GRAFANA_PASSWORD": "g",
    "MONITOR_TOKEN": "t" * 24,
    "TRAFFIC_TOKEN": "s" * 24,
}
# `config` only reads files. It needs no engine.
CONFIG = ("--file", COMPOSE / "compose.yaml", "--env-file", os.devnull, "config", "--format=json")


@pytest.fixture(scope="module")
def services():
    return json.loads(output_of("docker-compose", *CONFIG, env=PASSWORDS))["services"]


def source_of(service, path):
    """The file of ours that the container sees at this path."""
    (mount,) = [each for each in service["volumes"] if Path(path).is_relative_to(each["target"])]
    return Path(mount["source"], Path(path).relative_to(mount["target"]))


@pytest.mark.services
def test_the_file_is_valid_mounts_what_exists_and_opens_ports_on_loopback_only(services):
    assert services.keys() == {"monitor", "postgres", "prometheus", "alertmanager", "grafana"}
    assert services["monitor"]["build"]["context"] == str(ROOT)
    mounts = [mount for each in services.values() for mount in each["volumes"] if mount["type"] == "bind"]
    assert [mount for mount in mounts if not (Path(mount["source"]).exists() and mount["read_only"])] == []
    assert {port["host_ip"] for each in services.values() for port in each.get("ports", ())} == {"127.0.0.1"}


@pytest.mark.services
@pytest.mark.parametrize("name", PASSWORDS)
def test_no_password_has_a_default(name):
    refused = attempt("docker-compose", *CONFIG, env={**PASSWORDS, name: ""})
    assert refused.returncode != 0
    assert f"{name} is missing a value: run ./up" in refused.stderr


@pytest.mark.services
def test_the_monitor_accepts_its_config(services, monkeypatch):
    monitor = services["monitor"]
    for name, value in monitor["environment"].items():
        monkeypatch.setenv(name, value or "")
    config = load_config(source_of(monitor, monitor["environment"]["SAFEEVAL_CONFIG"]))
    assert (config.database, config.token.get_secret_value()) == (
        "postgresql://safeeval@postgres/safeeval",
        "t" * 24,
    )
    assert config.regulations.is_dir()
    assert [entry.name for entry in read_registry(config.registry)] == ["assistant"]


def test_the_monitor_is_handed_the_key_of_every_provider():
    handed = yaml.safe_load((COMPOSE / "compose.yaml").read_text())["services"]["monitor"]["environment"]
    assert {key for name in BUILT_IN for key in provider_named(name).key_variables} - handed.keys() == set()


@pytest.mark.services
def test_prometheus_and_grafana_are_given_the_rules_and_dashboards_of_the_chart(services):
    (rules,) = yaml.safe_load((COMPOSE / "prometheus.yaml").read_text())["rule_files"]
    assert source_of(services["prometheus"], f"/etc/prometheus/{rules}") == RULES
    (provider,) = yaml.safe_load((COMPOSE / "grafana/dashboards.yaml").read_text())["providers"]
    assert source_of(services["grafana"], provider["options"]["path"]) == ROOT / "deploy/helm/dashboards"


@pytest.mark.services
def test_prometheus_and_alertmanager_accept_their_config_as_shipped():
    assert "SUCCESS" in output_of("promtool", "check", "config", "--syntax-only", COMPOSE / "prometheus.yaml")
    assert "SUCCESS" in output_of("amtool", "check-config", COMPOSE / "alertmanager.yaml")


def up(folder, exit_code=0):
    """With a stand-in for docker that only notes what it was asked."""
    (folder / "bin").mkdir(parents=True, exist_ok=True)
    (folder / "bin/docker").write_text(f'#!/bin/sh\necho "$@" >>asked\nexit {exit_code}\n')
    (folder / "bin/docker").chmod(0o755)
    env = {"PATH": f"{folder / 'bin'}{os.pathsep}{os.defpath}"}
    return subprocess.run([shutil.copy(COMPOSE / "up", folder)], env=env, capture_output=True, text=True)


def variables(folder):
    return dict(line.split("=") for line in (folder / ".env").read_text().splitlines())


def test_up_makes_private_passwords_once_and_shows_none(tmp_path):
    said = up(tmp_path).stdout
    first = variables(tmp_path)
    assert first.keys() == PASSWORDS.keys()
    assert len({value for value in first.values() if len(value) == 48 and value not in said}) == 4
    assert (tmp_path / ".env").stat().st_mode & 0o077 == 0
    assert up(tmp_path).returncode == 0
    assert variables(tmp_path) == first
    assert (tmp_path / "asked").read_text() == "compose up --build --wait\n" * 2


def test_up_keeps_what_the_user_wrote_and_shows_the_log_when_the_stack_does_not_start(tmp_path):
    (tmp_path / ".env").write_text("GRAFANA_PASSWORD=mine\nOPENAI_API_KEY=with-no-newline")
    assert up(tmp_path, exit_code=1).returncode == 1
    assert (
        variables(tmp_path).items()
        > {"GRAFANA_PASSWORD": "mine", "OPENAI_API_KEY": "with-no-newline"}.items()
    )
    assert (tmp_path / "asked").read_text().endswith("compose logs --tail 10 monitor\n")
