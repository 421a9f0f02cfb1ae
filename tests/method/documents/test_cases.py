"""One small file for each kind of fault that was seen in real laws, with its right value."""

import json
import re
import shutil
from pathlib import Path

import pytest

from safeeval.documents.parsing import parse
from safeeval.documents.readers.formats import format_of

FOLDER = Path(__file__).with_name("cases")
EXPECTED = json.loads((FOLDER / "expected.json").read_text(encoding="utf-8"))


def folded(text):
    return " ".join(text.casefold().split())


@pytest.mark.parametrize("name", EXPECTED)
def test_a_case_gives_its_stated_value(name):
    expected, data = EXPECTED[name], (FOLDER / name).read_bytes()
    if expected.get("may_refuse") and not shutil.which("tesseract"):
        pytest.skip("needs Tesseract")
    document = parse(data, format_of(data, name))
    chosen = document.select(expected["options"][1:]) if "options" in expected else None
    clauses = [c for c in document.clauses if chosen is None or c.citation in chosen]
    texts = {clause.citation: folded(f"{clause.heading} {clause.text}") for clause in clauses}
    for entry in expected["clauses"]:
        (citation,) = (citation for citation, text in texts.items() if folded(entry["has"]) in text)
        assert re.search(entry.get("citation", ""), citation)
        assert folded(entry.get("lacks", "\0")) not in texts[citation]
    assert [words for words in expected.get("absent", []) if folded(words) in " ".join(texts.values())] == []
    assert document.warnings() == ()
