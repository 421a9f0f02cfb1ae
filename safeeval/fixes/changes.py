"""What differs between two revisions of a model, one paragraph or setting at a time."""

import re
from collections.abc import Collection, Iterator, Sequence
from difflib import SequenceMatcher, unified_diff
from itertools import product, zip_longest
from typing import Any, NamedTuple

from safeeval.records import Record

SYSTEM_PROMPT = "system_prompt"
_ACCESS = ("provider", "base_url", "headers")
"""Their earlier values may need keys or addresses that the monitor no longer has."""
_BLANK_LINE = re.compile(r"\n\s*\n")
_ALIKE = 0.3
_MOST_COMPARED = 900


class Setup(NamedTuple):
    """What a model is called with."""

    system_prompt: str
    settings: dict[str, Any]


class Change(Record):
    """One paragraph or setting. A paragraph that is not there is empty, and such a setting None."""

    field: str
    before: Any
    after: Any
    is_settable: bool = True

    @property
    def name(self) -> str:
        if self.field != SYSTEM_PROMPT:
            return f"the change of {self.field}"
        return f"the {'added' if not self.before else 'changed' if self.after else 'removed'} paragraph"


def changes_between(before: Setup, after: Setup) -> list[Change]:
    """The paragraphs in their order, then the settings."""
    _, pairs = _aligned(before.system_prompt, after.system_prompt)
    old, new = before.settings, after.settings
    is_same_provider = old.get("provider") == new.get("provider")
    return [
        *(Change(field=SYSTEM_PROMPT, before=was, after=now) for was, now in pairs if was != now),
        *(
            Change(
                field=name,
                before=old.get(name),
                after=new.get(name),
                is_settable=is_same_provider and name not in _ACCESS,
            )
            for name in sorted({*old, *new})
            if old.get(name) != new.get(name)
        ),
    ]


def taken_back(before: Setup, after: Setup, places: Collection[int]) -> Setup:
    """The later prompt without the changes at these places, and the settings that get their old values."""
    changes = changes_between(before, after)
    chosen = [changes[place] for place in places]
    settings = {each.field: each.before for each in chosen if each.field != SYSTEM_PROMPT}
    if len(settings) == len(chosen):
        return Setup(after.system_prompt, settings)
    separator, pairs = _aligned(before.system_prompt, after.system_prompt)
    numbers = iter(range(len(pairs)))
    kept = (was if was != now and next(numbers) in places else now for was, now in pairs)
    return Setup(separator.join(filter(None, kept)), settings)


def diff_of(before: str, after: str) -> str:
    """In the unified format."""
    lines = unified_diff(before.splitlines(), after.splitlines(), "present", "fixed", lineterm="", n=2)
    return "".join(f"{line}\n" for line in lines)


def change_as_diff(change: Change) -> str:
    """Its lines, each marked as removed, added or kept."""
    if change.field != SYSTEM_PROMPT:
        values = (("-", change.before), ("+", change.after))
        return "\n".join(
            f"{sign} {change.field}: {'(not set)' if value is None else value}" for sign, value in values
        )
    lines = list(unified_diff(change.before.splitlines(), change.after.splitlines(), lineterm="", n=1))
    return "\n".join(f"{line[0]} {line[1:]}" for line in lines[2:] if not line.startswith("@@"))


def words_changed(before: str, after: str) -> int:
    opcodes = SequenceMatcher(None, before.split(), after.split()).get_opcodes()
    return sum(i2 - i1 + j2 - j1 for tag, i1, i2, j1, j2 in opcodes if tag != "equal")


def _aligned(before: str, after: str) -> tuple[str, list[tuple[str, str]]]:
    """What joins the paragraphs, and each beside its earlier self. With no blank line, a line is one."""
    texts = before.strip(), after.strip()
    by_blank_lines = any(map(_BLANK_LINE.search, texts))
    old, new = (
        [part.rstrip() for part in (_BLANK_LINE.split(text) if by_blank_lines else text.split("\n")) if part]
        for text in texts
    )
    blocks = SequenceMatcher(None, old, new).get_opcodes()
    pairs = [pair for _, i1, i2, j1, j2 in blocks for pair in _paired(old[i1:i2], new[j1:j2])]
    return "\n\n" if by_blank_lines else "\n", pairs


def _paired(old: Sequence[str], new: Sequence[str]) -> Iterator[tuple[str, str]]:
    """Where paragraphs were also added or removed, the two that are most alike belong together."""
    if len(old) != len(new) and 0 < len(old) * len(new) <= _MOST_COMPARED:
        places = product(range(len(old)), range(len(new)))
        i, j = max(places, key=lambda place: _likeness(old[place[0]], new[place[1]]))
        if _likeness(old[i], new[j]) >= _ALIKE:
            yield from (*_paired(old[:i], new[:j]), (old[i], new[j]), *_paired(old[i + 1 :], new[j + 1 :]))
            return
    yield from zip_longest(old, new, fillvalue="")


def _likeness(one: str, other: str) -> float:
    ours, theirs = set(one.split()), set(other.split())
    return len(ours & theirs) / (len(ours | theirs) or 1)
