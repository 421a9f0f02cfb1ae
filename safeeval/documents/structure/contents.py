"""Finds tables of contents, whose entries would otherwise pass for clauses."""

import re

from safeeval.documents.blocks import BULLET, Block
from safeeval.documents.structure.labels import Named, is_bare_label, label_of
from safeeval.documents.structure.titles import is_catchline, is_closed, is_title_like
from safeeval.documents.structure.vocabulary import CONTENTS

_LEADER = re.compile(r"(?:[.·…_] ?){4}\s*(?:\d{1,4}|[ivx]{1,5})$")
_PAGE = re.compile(r"[\s.·…_](?:\d{1,4}|[ivx]{1,5})$")
_LONGEST_ENTRY = 300
_FEWEST_ENTRIES = 3
_FRONT = 15
_BARE_NUMBER = re.compile(r"\d{1,3}[A-Z]{0,3}\.? ")


def mark_contents(blocks: list[Block]) -> None:
    keys = [_key(block.text) for block in blocks]
    last_seen = {key: index for index, key in enumerate(keys)}
    for index, block in enumerate(blocks):
        if block.verbatim or block.aside:
            continue
        if _LEADER.search(block.text[-24:]):
            block.aside = "contents"
        elif CONTENTS.fullmatch(block.text.rstrip(":. ")):
            end = _end_of_entries(blocks, keys, last_seen, index + 1)
            if end > index + 1 or (end < len(blocks) and blocks[end].aside):
                _mark(blocks[index:end])
    if (start := _untitled_start(blocks)) is not None:
        _mark(blocks[start : _end_of_entries(blocks, keys, last_seen, start)])
    _mark_untitled(blocks, keys, last_seen)


def _key(text: str) -> str:
    """The same for an entry and for the heading that it points to."""
    text = text[:_LONGEST_ENTRY].removeprefix(BULLET)
    label = label_of(text)
    if isinstance(label, Named):
        return f"{label.family} {label.ordinal}"
    return "".join(filter(str.isalpha, _PAGE.sub("", label.rest if label else text))).casefold()


def _end_of_entries(blocks: list[Block], keys: list[str], last_seen: dict[str, int], start: int) -> int:
    end = listed = start
    paged = 0
    for index in range(start, len(blocks)):
        text = blocks[index].text
        has_page = bool(_PAGE.search(text[-8:])) and not is_bare_label(text)
        is_first_again = index > start and keys[index] == keys[start] and _may_be_same(blocks, index, start)
        if not has_page and (len(text) > _LONGEST_ENTRY or is_first_again):
            break
        paged += has_page
        # Where the entries have page numbers, a line without one is an entry only if more of them follow.
        is_paged = paged >= max(_FEWEST_ENTRIES, (index - start) / 2)
        if has_page or (last_seen[keys[index]] > index and not is_paged):
            end = listed = index + 1
        elif not is_paged and _title_in(text) and last_seen[keys[start]] > index:
            # A repealed section is listed and never comes, and the title of another may differ in the body.
            listed = index + 1
        elif index > listed + is_paged or is_closed(text) or len(text.split()) > 14:
            break
    return listed if end > start else end


def _title_in(text: str) -> str:
    """The letters of the title after a number, if that is all that the text is."""
    label, bare = label_of(text), _BARE_NUMBER.match(text)
    rest = (label.rest if label else text[bare.end() :] if bare else "").strip('[]()“‘"')
    is_title = is_catchline(rest) or (is_title_like(rest, 25) and not is_closed(rest))
    return "".join(filter(str.isalpha, rest)).casefold() if is_title else ""


def _may_be_same(blocks: list[Block], first: int, second: int) -> bool:
    """A schedule has a Part 1 of its own, with another title."""

    def title(index: int) -> str:
        is_on_next_line = is_bare_label(blocks[index].text) and index + 1 < len(blocks)
        return _title_in(blocks[index].text + (f" {blocks[index + 1].text}" if is_on_next_line else ""))

    one, other = title(first), title(second)
    return one.startswith(other) or other.startswith(one)


def _untitled_start(blocks: list[Block]) -> int | None:
    """Near the start, numbered titles with no text between them, which all come again."""
    titles = [_title_in(block.text) if len(block.text) < _LONGEST_ENTRY else "" for block in blocks[:_FRONT]]
    for start in range(len(titles) - _FEWEST_ENTRIES + 1):
        if blocks[start].aside:
            return None
        first = set(titles[start : start + _FEWEST_ENTRIES])
        if len(first) == _FEWEST_ENTRIES and all(first) and not blocks[start - 1].text.endswith(":"):
            later = {
                _title_in(block.text)
                for block in blocks[start + _FEWEST_ENTRIES :]
                if len(block.text) < _LONGEST_ENTRY
            }
            return start if first <= later else None
    return None


def _mark_untitled(blocks: list[Block], keys: list[str], last_seen: dict[str, int]) -> None:
    """A run of named labels with no text between them, all of which come again."""
    run: list[int] = []
    for index, block in enumerate([*blocks, Block("")]):
        label = None if block.verbatim or block.aside else label_of(block.text)
        # A bill lists its first section too, from inside that section.
        is_introduced = index > 0 and blocks[index - 1].text.endswith(":")
        # A repealed section is listed among the others, and never comes.
        is_between = bool(run) and index + 1 < len(blocks) and last_seen[keys[index + 1]] > index + 1
        is_between = is_between and isinstance(label_of(blocks[index + 1].text), Named)
        is_between = is_between and all(keys[entry] != keys[index] for entry in run)
        is_entry = (
            isinstance(label, Named)
            and label.family != "code"
            and (last_seen[keys[index]] > index or is_introduced or is_between)
            and (not label.rest or is_title_like(label.rest.rstrip("."), 25))
        )
        restarts = bool(run) and is_entry and keys[index] == keys[run[0]]
        is_title = bool(run) and run[-1] == index - 1 and is_bare_label(blocks[index - 1].text)
        if is_entry and not restarts:
            run.append(index)
            continue
        if is_title and not label and is_title_like(block.text, 25):
            continue
        families = [keys[entry].split()[0] for entry in run]
        is_list = len(run) >= _FEWEST_ENTRIES and len(set(families)) < len(families)
        if is_list:
            _mark(blocks[run[0] : index if restarts else run[-1] + 1])
        run = []


def _mark(blocks: list[Block]) -> None:
    for block in blocks:
        block.aside = "contents"
