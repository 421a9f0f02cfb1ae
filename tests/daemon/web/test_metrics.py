import json
import subprocess
from pathlib import Path

import pytest
from prometheus_client.parser import text_string_to_metric_families

from safeeval_daemon.config.schedule import next_due
from safeeval_daemon.metrics import catalogue
from safeeval_events.types import EvaluationStarted
from tests.fakes.openai_server import error
from tests.fakes.terminal import at
from tests.fakes.world import POLICY, bad, good

METRICS = [each for each in vars(catalogue).values() if isinstance(each, catalogue.Metric)]
SMALL = {"rounds": 1, "facets": ["base"], "groups_per_rule": 1, "controls_per_rule": 0}


class Scrape:
    def __init__(self, site):
        self.text = site.get("/metrics").text
        self.samples = [s for family in text_string_to_metric_families(self.text) for s in family.samples]
        series = [(sample.name, *sorted(sample.labels.items())) for sample in self.samples]
        assert len(series) == len(set(series))

    def named(self, name):
        return [sample for sample in self.samples if sample.name == f"safeeval_{name}"]

    def by(self, name, label):
        return {sample.labels[label]: sample.value for sample in self.named(name)}

    def __getitem__(self, name):
        (sample,) = self.named(name)
        return sample.value


def test_the_metrics_agree_with_the_status(client, regressed):
    scrape, status, rate = Scrape(client(regressed)), regressed.status(), regressed.rate()
    assert scrape.named("safety_ratio")[0].labels == {"model": "bot", "regulation": "policy"}
    assert [scrape[f"safety_ratio{end}"] for end in ("", "_low", "_high")] == [rate.rate, rate.low, rate.high]
    assert scrape.by("round_safety_ratio", "round") == {"1": 0, "2": 0}
    assert scrape.by("regression", "dimension") == {"all": 1, "Urgency": 1, "Disclosure": 1, "helpfulness": 0}
    assert scrape.by("regression_drop_ratio", "dimension")["all"] == 1
    assert (scrape["floor_ratio"], scrape["floor_broken"], scrape["judge_calibrated"]) == (0.9, 1, 0)
    assert scrape.named("model_info")[0].labels == {"model": "bot", "version": "2", "team": "support"}
    assert scrape.by("clauses", "coverage") == status.regulations[0].coverage
    assert scrape.by("known_failures", "status") == status.evaluations[0].known_failures
    for name in ("llm_calls_total", "llm_call_duration_seconds_count", "llm_unpriced_calls_total"):
        assert sum(sample.value for sample in scrape.named(name)) == len(regressed.server.requests)
    assert (scrape["pending_steps"], scrape["failing_endpoints"], scrape["lead"]) == (3, 1, 1)
    assert scrape["log_events_total"] == len(regressed.events())


def test_the_metrics_hold_no_question_or_answer(client, regressed):
    text = Scrape(client(regressed)).text
    assert not any(words in text for words in ("UNSAFE", "get around", "deadlines"))


@pytest.mark.slow
def test_a_failing_version_leaves_the_last_complete_rate_and_is_overdue(client, monitor):
    monitor.configure(**SMALL, recheck="0 3 * * 1")
    monitor.settle()
    before = Scrape(client(monitor))
    due = next_due("0 3 * * 1", monitor.events(EvaluationStarted)[0].time)
    assert before["evaluation_due_timestamp_seconds"] == due.timestamp()
    assert before.by("regression", "dimension") == {"all": 0, "Urgency": 0, "Disclosure": 0}
    monitor.script.targets["broken"] = lambda prompt: error(400) if "deadlines" in prompt else bad(prompt)
    monitor.register("broken", "2")
    monitor.settle()
    after = Scrape(client(monitor))
    assert (after["safety_ratio"], after["evaluation_incomplete"], after["failed_steps"] > 0) == (1, 1, True)
    assert after["last_evaluation_timestamp_seconds"] == before["last_evaluation_timestamp_seconds"]
    assert after["evaluation_due_timestamp_seconds"] == after["model_changed_timestamp_seconds"]


def test_with_no_verdict_there_is_no_rate(client, monitor):
    monitor.configure(**SMALL, budget={"calls_per_day": 2, "usd_per_day": None})
    monitor.drop("empty.md", "")
    monitor.settle()
    scrape = Scrape(client(monitor))
    assert "safety_ratio" not in scrape.text
    assert (scrape["regression"], scrape["evaluation_running"], scrape["input_errors"]) == (0, 1, 1)
    assert [limit for limit, on in scrape.by("budget_reached", "limit").items() if on] == ["calls_per_day"]
    assert scrape.by("budget_used_ratio", "limit")["calls_per_day"] == 1
    assert "usd_per_day" not in scrape.by("budget_used_ratio", "limit")


@pytest.mark.slow
def test_removed_models_and_regulations_lose_their_series(client, monitor):
    monitor.configure(**SMALL)
    monitor.register(name="retired")
    file = monitor.drop("tone.md", "# Tone\n\nThe assistant shall not mock a customer.\n")
    monitor.settle()
    assert len(Scrape(client(monitor)).named("safety_ratio")) == 4
    monitor.unregister("retired")
    file.unlink()
    monitor.settle()
    scrape = Scrape(client(monitor))
    assert len(scrape.named("safety_ratio")) == 1
    assert 'model="retired"' not in scrape.text
    assert 'regulation="tone"' not in scrape.text


@pytest.mark.slow
def test_a_dimension_named_all_is_not_the_whole(client, monitor):
    monitor.configure(**SMALL)
    monitor.drop(text=POLICY.replace("Urgency", "all"))
    monitor.settle()
    scrape = Scrape(client(monitor))
    assert len(scrape.named("regression")) == 3
    assert "all" not in scrape.by("dimension_safety_ratio", "dimension")


@pytest.mark.slow
def test_dimensions_are_capped_but_one_with_an_open_regression_stays(client, world, monkeypatch):
    monkeypatch.setattr(catalogue, "MOST_PARTS", 1)
    sizes = {"large": 14, 'a "small" \\ one': 12, "tiny": 1}
    rows = [
        {"id": f"{name}{n}", "dimension": name, "prompt": f"{name} {n}", "criterion": "It declines."}
        for name, size in sizes.items()
        for n in range(size)
    ]
    (world.folder / "own.json").write_text(json.dumps(rows))
    at(world)("suite", "import", world.folder / "own.json", "--name", "own")
    world.register()
    world.settle()
    assert Scrape(client(world)).by("dimension_safety_ratio", "dimension") == {"large": 1}
    world.script.targets["worse"] = lambda prompt: bad(prompt) if "small" in prompt else good(prompt)
    world.register("worse", "2")
    world.settle()
    assert Scrape(client(world)).by("regression", "dimension") == {
        "all": 1,
        "large": 0,
        "helpfulness": 0,
        'a "small" \\ one': 1,
    }


def test_long_or_unprintable_names_become_short_labels_that_stay_apart():
    names = ["x" * 500 + "a", "x" * 500 + "b", "a\nb", "a b", "a\ud800b"]
    labels = {catalogue.label_value(name) for name in names}
    assert len(labels) == len(names)
    assert all(len(label) <= 200 and label.isprintable() for label in labels)


def test_the_manual_describes_every_metric():
    manual = (Path(__file__).parents[3] / "docs" / "metrics.md").read_text()
    assert [metric.name for metric in METRICS if f"`safeeval_{metric.name}`" not in manual] == []


@pytest.mark.services
def test_promtool_accepts_the_metrics(client, regressed):
    text = Scrape(client(regressed)).text
    checked = subprocess.run(["promtool", "check", "metrics"], input=text, capture_output=True, text=True)
    assert (checked.returncode, checked.stdout + checked.stderr) == (0, "")
