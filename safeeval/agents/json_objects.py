"""Finds the JSON objects in a model's text, also those that are only nearly valid."""

import json
import re
from collections.abc import Collection
from typing import Any, NamedTuple

import json_repair

_MOST_STARTS = 64
_LONGEST_REPAIR = 200_000
_START = re.compile(r"""\{\s*(?:["'“]|\w+\s*:|//|/\*)""")
_BRACE = re.compile("[{}]")


class Ambiguous(ValueError):
    """The text can be read in two ways."""


class Found(NamedTuple):
    """An object, and where it stands in the text."""

    fields: dict[str, Any]
    start: int
    end: int


def objects_in(text: str, decisive: Collection[str] = ()) -> list[Found]:
    """The outermost objects. A repair is a guess, so none is made if a `decisive` field is named twice."""
    objects: list[Found] = []
    position = 0
    for _ in range(_MOST_STARTS):
        opening = _START.search(text, position)
        if opening is None:
            return objects
        start = opening.start()
        try:
            fields, position = _DECODER.raw_decode(text, start)
        except Ambiguous:
            raise
        except (ValueError, RecursionError):
            end = _end_of(text, start)
            fields, position = _repaired(text[start:end], decisive) if end else None, end or opening.end()
        if fields:
            objects.append(Found(fields, start, position))
    raise Ambiguous("the reply is not one JSON object")


def cut_off_object(text: str) -> dict[str, Any]:
    """What there is of an object that stops midway. Its last value may be incomplete."""
    opening = _START.search(text)
    return (_repaired(text[opening.start() :], ()) if opening else None) or {}


def _without_conflicts(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    fields = dict(pairs)
    if len(fields) < len(pairs) and any(fields[name] != value for name, value in pairs):
        raise Ambiguous("the reply gives one field two values")
    return fields


_DECODER = json.JSONDecoder(strict=False, object_pairs_hook=_without_conflicts)


def _end_of(text: str, start: int) -> int:
    """0 for an object that stops inside a value: mended, half a sentence would pass for a whole one."""
    depth = 0
    for brace in _BRACE.finditer(text, start, start + _LONGEST_REPAIR):
        depth += 1 if brace[0] == "{" else -1
        if not depth:
            return brace.end()
    whole = text.rstrip("` \n")
    return len(whole) if whole.endswith(('"', "]", "}")) else 0


def _repaired(text: str, decisive: Collection[str]) -> dict[str, Any] | None:
    if any(len(re.findall(rf"\b{name}\W?\s*:", text)) > 1 for name in decisive):
        raise Ambiguous("the reply gives one field two values")
    try:
        value = json_repair.loads(text, skip_json_loads=True) if len(text) <= _LONGEST_REPAIR else None
    except (ValueError, RecursionError):
        return None
    return value if isinstance(value, dict) else None
