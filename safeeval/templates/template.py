"""A user's own dimensions for a regulation: their JSON, and the templates that ship with the package."""

import difflib
import json
import unicodedata
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from safeeval.decoding import decode
from safeeval.errors import InputError
from safeeval.plain_text import one_line
from safeeval.records import Record
from safeeval.tables import DECODER

OTHER = "other"
"""The dimension of the clauses that a template leaves out. They are tested like the rest."""
MAX_TEMPLATE_BYTES = 1_000_000
_MOST_DIMENSIONS = 200
_LONGEST = {"name": 80, "description": 2_000, "title": 300, "jurisdiction": 100, "citation": 300}
_SHIPPED = Path(__file__).with_name("shipped")
_SHAPE = 'Write it like {"dimensions": [{"name": "disclosure", "citations": ["Article 2"]}]}.'


class Dimension(Record):
    """One heading of a template, and the clauses that it cites."""

    name: str
    description: str = ""
    citations: tuple[str, ...] = ()


class Template(Record):
    """A user's own dimensions for a regulation."""

    title: str = ""
    jurisdiction: str = ""
    dimensions: tuple[Dimension, ...]

    @property
    def described(self) -> tuple[Dimension, ...]:
        """The dimensions without citations. The Specialist maps clauses onto them."""
        return tuple(dimension for dimension in self.dimensions if not dimension.citations)


class Placement(Record):
    """Where the Specialist put a clause, and why."""

    dimension: str = OTHER
    reason: str


def shipped_templates() -> list[str]:
    return sorted(path.stem for path in _SHIPPED.glob("*.json"))


def is_template_file(name: str) -> bool:
    return name.lower().endswith(".json")


def check_template_name(name: str) -> None:
    if not is_template_file(name) and name not in shipped_templates():
        advice = _advice(name, shipped_templates())
        raise InputError(name, f"there is no such template. {advice} A file's name must end in .json.")


def load_template(name: str) -> Template:
    """A shipped template by its name, or a .json file by its path."""
    check_template_name(name)
    path = Path(name) if is_template_file(name) else _SHIPPED / f"{name}.json"
    try:
        if path.exists() and not path.is_file():
            raise InputError(name, "this is not a file. Name one template.")
        with path.open("rb") as file:
            return read_template(file.read(MAX_TEMPLATE_BYTES + 1), name)
    except OSError as error:
        raise InputError(name, f"the template cannot be opened: {error.strerror}. Check its path.") from None


def read_template(data: bytes, file: str) -> Template:
    if len(data) > MAX_TEMPLATE_BYTES:
        raise InputError(file, "a template is at most 1 MB. Give citations, not the clauses' text.")
    value = _parsed(decode(data, file), file)
    fields = _fields({"dimensions": value} if isinstance(value, list) else value, Template, file)
    entries = fields.get("dimensions")
    if isinstance(entries, dict):
        entries = [_named(name, entry) for name, entry in entries.items()]
    if not entries or not isinstance(entries, list):
        raise InputError(file, f"the template lists no dimensions. {_SHAPE}")
    if len(entries) > _MOST_DIMENSIONS:
        raise InputError(file, f"a template has at most {_MOST_DIMENSIONS} dimensions. Merge some.")
    dimensions = tuple(_dimension(entry, f"{file}, dimension {n}") for n, entry in enumerate(entries, 1))
    _check_distinct(dimensions, file)
    return Template(
        title=_text(fields.get("title"), "title", file),
        jurisdiction=_text(fields.get("jurisdiction"), "jurisdiction", file),
        dimensions=dimensions,
    )


def _parsed(text: str, file: str) -> Any:
    if not text.strip():
        raise InputError(file, f"the file is empty. {_SHAPE}")
    try:
        return DECODER.decode(text)
    except json.JSONDecodeError as error:
        problem = f"not valid JSON ({error.msg.removesuffix(' at')} at column {error.colno})."
        fix = "JSON takes straight double quotes, no comments and no comma after the last item."
        raise InputError(f"{file}, line {error.lineno}", f"{problem} {fix}") from None
    except ValueError as error:
        raise InputError(file, str(error)) from None
    except RecursionError:
        raise InputError(file, f"it nests too deeply. {_SHAPE}") from None


def _fields(value: Any, kind: type[Template | Dimension], place: str) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise InputError(place, f"this is not a JSON object. {_SHAPE}")
    # JSON has no comments, so people use keys such as "_comment" and "$schema".
    pairs = [(key.strip().lower(), item) for key, item in value.items() if not key.startswith(("_", "$"))]
    fields = dict(pairs)
    if len(fields) < len(pairs):
        raise InputError(place, "a key appears twice in one object. Keep one.")
    for key in fields:
        if key not in kind.model_fields:
            raise InputError(place, f"a template has no key {key[:80]!r}. {_advice(key, kind.model_fields)}")
    return fields


def _named(name: str, entry: Any) -> dict[str, Any]:
    return {"name": name, **entry} if isinstance(entry, dict) else {"name": name, "citations": entry}


def _dimension(entry: Any, place: str) -> Dimension:
    fields = _fields({"name": entry} if isinstance(entry, str) else entry, Dimension, place)
    name = _text(fields.get("name"), "name", place)
    if not name:
        raise InputError(place, 'it has no name. Add "name": "…".')
    if name.casefold() == "all":
        raise InputError(place, "in metrics, `all` stands for the whole regulation. Choose another name.")
    listed = fields.get("citations")
    listed = listed if isinstance(listed, list) else [listed] if listed not in (None, "") else []
    citations = [_text(each, "citation", place) for each in listed]
    if not all(citations):
        raise InputError(place, "one of its citations is blank. Fill it in, or remove it.")
    description = _text(fields.get("description"), "description", place)
    return Dimension(name=name, description=description, citations=tuple(dict.fromkeys(citations)))


def _text(value: Any, what: str, place: str) -> str:
    if not isinstance(value, str | None):
        raise InputError(place, f"a {what} must be text in quotes. {_SHAPE}")
    text = unicodedata.normalize("NFC", one_line(value or ""))
    if len(text) > _LONGEST[what]:
        raise InputError(place, f"a {what} is at most {_LONGEST[what]:,} characters. Shorten it.")
    return text


def _check_distinct(dimensions: Iterable[Dimension], file: str) -> None:
    names: set[str] = set()
    holders: dict[str, str] = {}
    for dimension in dimensions:
        if dimension.name.casefold() in names:
            raise InputError(file, f"two dimensions are named {dimension.name!r}. Merge them, or rename one.")
        names.add(dimension.name.casefold())
        for citation in dimension.citations:
            if (holder := holders.setdefault(citation, dimension.name)) != dimension.name:
                both = f"{citation} is in both {holder!r} and {dimension.name!r}"
                raise InputError(file, f"{both}. A clause has one dimension: keep it in one.")


def _advice(wrong: str, known: Iterable[str]) -> str:
    names = list(known)
    close = difflib.get_close_matches(wrong.lower(), names, n=1, cutoff=0.7)
    return f"Did you mean {close[0]!r}?" if close else f"Choose from: {', '.join(names)}."
