import ast
from pathlib import Path

ROOT = Path(__file__).parents[1]


def test_every_public_class_says_what_it_is():
    files = (file for folder in ("safeeval", "events", "daemon") for file in (ROOT / folder).rglob("*.py"))
    silent = [
        f"{file.relative_to(ROOT)}: {node.name}"
        for file in files
        for node in ast.parse(file.read_bytes()).body
        if isinstance(node, ast.ClassDef) and not node.name.startswith("_") and not ast.get_docstring(node)
    ]
    assert silent == []
