"""Reads the pages under docs/, so that tests can run what they show."""

import re
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
FENCED = re.compile(r"^```(\w*)\n(.*?)^```$", re.DOTALL | re.MULTILINE)


def page(name):
    return (ROOT / "docs" / name).read_text(encoding="utf-8")


def examples(name, language, heading=None):
    """A page's code blocks in one language: all of them, or those from a heading on."""
    text = page(name)
    start = re.search(f"^#+ {re.escape(heading)}$", text, re.MULTILINE).end() if heading else 0
    return [code for found, code in FENCED.findall(text, start) if found == language]


def example(name, language, heading):
    """The first code block in that language after the heading."""
    return examples(name, language, heading)[0]
