import pytest

from safeeval_daemon.config import load_config
from safeeval_daemon.inputs.registry import read_registry
from safeeval_daemon.service import doctor
from tests.fakes.openai_server import error
from tests.fakes.terminal import at, safeeval


def checks(world):
    shown = at(world)("doctor", "--json")
    assert shown.code == (0 if shown.json["ok"] else 2)
    return {check["name"]: (check["result"], check["detail"]) for check in shown.json["checks"]}


def test_init_writes_a_project_that_loads(tmp_path, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "made-up")
    assert safeeval("init", tmp_path / "new" / "project").code == 0
    config = load_config(tmp_path / "new" / "project")
    assert config.agents.of("evaluator").provider == "openai"
    assert config.regulations.is_dir()
    assert [entry.name for entry in read_registry(config.registry)] == ["assistant"]


def test_init_overwrites_nothing(tmp_path):
    (tmp_path / "models.yaml").write_text("mine")
    assert safeeval("init", tmp_path, "--json").json["kept"] == [str(tmp_path / "models.yaml")]
    assert (tmp_path / "models.yaml").read_text() == "mine"
    assert safeeval("init", tmp_path / "models.yaml").code == 2


def test_doctor_calls_each_endpoint_once_and_creates_no_database(monitor):
    monitor.register(price={"input": 1, "output": 1})
    monitor.script.targets["agent"] = monitor.script.targets["good"]
    found = checks(monitor)
    assert found["regulation policy"] == ("ok", "policy.md: 3 of 3 clauses included.")
    assert found["model bot"][0] == "ok"
    assert "price is unknown" in found["specialist, generator, analyst, evaluator"][1]
    assert sorted(body["model"] for body in monitor.server.requests) == ["agent", "good"]
    assert not list(monitor.folder.glob("safeeval.db*"))


@pytest.mark.slow
def test_doctor_reports_every_fault_at_once(monitor):
    monitor.script.targets["agent"] = lambda prompt: error(401, "Wrong key.")
    monitor.drop("empty.md", "")
    monitor.register(api_key_env="KEY_THAT_IS_NOT_SET")
    monitor.configure(documents={"policy": {"include": ["Article 9"]}})
    (monitor.folder / "safeeval.db").write_text("These are my notes, and no database. " * 9)
    failures = {name: detail for name, (result, detail) in checks(monitor).items() if result == "failed"}
    assert "Wrong key" in failures.pop("specialist, generator, analyst, evaluator")
    assert "KEY_THAT_IS_NOT_SET" in failures.pop("model bot")
    assert "Article 9" in failures.pop("file policy.md")
    assert failures.keys() == {"database", "file empty.md"}


def test_doctor_reports_a_broken_config_as_a_check(world):
    world.configure(roundz=2)
    assert "roundz" in checks(world)["config"][1]


@pytest.mark.slow
def test_doctor_downloads_no_model_unasked(world, monkeypatch):
    pytest.importorskip("huggingface_hub")
    monkeypatch.setattr(doctor, "check_ready", lambda endpoint: None)
    monkeypatch.setattr(doctor, "probe", lambda endpoint: pytest.fail("a call would download it"))
    world.configure(agents={"default": {"provider": "local", "model": "nobody/has-this-model"}})
    result, detail = checks(world)["specialist, generator, analyst, evaluator"]
    assert result == "warning"
    assert "--download" in detail
