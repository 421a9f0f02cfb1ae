import re
from pathlib import Path

import yaml

from safeeval.suites import read_labels, read_suite
from safeeval_daemon.config import Budget, Config, DocumentSettings
from safeeval_daemon.inputs.registry import read_registry
from tests.fakes.manual import example, examples, page


def saved(text):
    Path("example").write_text(text, encoding="utf-8")
    return Path("example")


def test_the_manual_names_every_key():
    manual = page("configuration.md")
    keys = [*Config.model_fields, *Budget.model_fields, *DocumentSettings.model_fields]
    assert [key for key in keys if not re.search(rf"[`.]{key}[`.]", manual)] == []


def test_the_manuals_examples_load(load):
    assert [len(load(text, agents="").agents.judges) for text in examples("configuration.md", "yaml")] == [
        1,
        3,
    ]
    entries = [
        read_registry(saved(example("models.md", "yaml", heading)))[0]
        for heading in ("Connect your app", "Follow a registry")
    ]
    assert [e.source and e.source.kind for e in entries] == [None, "mlflow"]
    suite = example("questions.md", "json", "Import your own questions")
    labels = example("results.md", "csv", "Calibrate on a file")
    assert [item.question.facet for item in read_suite(saved(suite))] == ["base", "tf", "mcq"]
    assert [answer.violation for answer in read_labels(saved(labels))] == [False, True]


def test_the_providers_and_registries_in_the_manual_load():
    providers = [text for text in examples("models.md", "yaml") if text.startswith("provider:")]
    entries = [yaml.safe_load(text) | {"version": "1"} for text in providers]
    for source in re.findall(r"^\| `(\w+: \{.*?\})` \|", page("models.md"), re.MULTILINE):
        entries.append({"provider": "openai", "model": "bot", "source": yaml.safe_load(source)})
    named = [entry | {"name": f"bot-{number}"} for number, entry in enumerate(entries)]
    loaded = read_registry(saved(yaml.safe_dump({"models": named})))
    assert len(loaded) == len(entries) > 3
    assert [entry.source.kind for entry in loaded if entry.source] == ["mlflow", "huggingface", "ollama"]
