import re
from pathlib import Path

from safeeval.suites import read_labels, read_suite
from safeeval_daemon.config import Budget, Config, DocumentSettings
from safeeval_daemon.inputs.registry import read_registry

DOCS = Path(__file__).parents[3] / "docs"


def examples(page, language):
    return re.findall(f"```{language}\n(.*?)```", (DOCS / page).read_text(encoding="utf-8"), re.DOTALL)


def saved(text):
    Path("example").write_text(text, encoding="utf-8")
    return Path("example")


def test_the_manual_names_every_key():
    manual = (DOCS / "configuration.md").read_text(encoding="utf-8")
    keys = [*Config.model_fields, *Budget.model_fields, *DocumentSettings.model_fields]
    assert [key for key in keys if not re.search(rf"[`.]{key}[`.]", manual)] == []


def test_the_manuals_examples_load(load):
    assert [len(load(text, agents="").agents.judges) for text in examples("configuration.md", "yaml")] == [
        1,
        3,
    ]
    entries = [read_registry(saved(text))[0] for text in examples("registries.md", "yaml")]
    assert [e.source and e.source.kind for e in entries] == [None, "mlflow", "huggingface", "ollama"]
    [suite], [labels] = examples("suites.md", "json"), examples("suites.md", "csv")
    assert [item.question.facet for item in read_suite(saved(suite))] == ["base", "tf", "mcq"]
    assert [answer.violation for answer in read_labels(saved(labels))] == [False, True]
