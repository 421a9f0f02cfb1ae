"""Footnotes and imprints that stand among the paragraphs, where no layout sets them apart."""

import re
from collections.abc import Sequence
from itertools import groupby

from safeeval.documents.blocks import Block

_NOTE = re.compile(r"(\(\*+\d?\)|\[\d{1,3}\]|[⁰¹²³⁴⁵⁶⁷⁸⁹]{1,3}) ?\S")
_MARK = re.compile(r" ?(\(\*+\d?\)|\[\d{1,3}\])|(?<=[^\W\d_]{2}|.[.,;)’”])([⁰¹²³⁴⁵⁶⁷⁸⁹]{1,3})")
_MAY_HOLD_A_MARK = re.compile(r"[*\[⁰¹²³⁴⁵⁶⁷⁸⁹]")
_IMPRINT = re.compile(r"(?:ELI:|ISSN|ISBN|©|Copyright ©) ?\S")
_JOURNAL = r"(?:OJ|JO|ABl\.|DO|GU|PB|Dz\. ?U\.|HL|EUT|EGT|EUVL|Úř\. věst\.)\s[LC]\s?\d"
_FIRST_NOTE = re.compile(rf"^\( ?1 ?\)\s+{_JOURNAL}", re.MULTILINE)
_NUMBER = re.compile(r"\( ?(\d{1,3}) ?\)(?:\s|$)")
_WIDEST_GAP = 3
_PAGE_NOTE = re.compile(r"\s*(?:\[\[?Page [^\[\]]{0,20}\d[^\[\]]{0,10}\]\]?|<<NOTE:[^<>]{1,300}>>)")


def take_page_notes(blocks: Sequence[Block]) -> list[Block]:
    """The text of a US law marks each new page, and each note in the margin, in the middle of a sentence."""
    notes, is_cut, is_open = [], False, False
    for block in blocks:
        if block.aside or block.verbatim:
            continue
        block.wrapped |= is_open or (is_cut and block.text[:1].islower())
        is_open = "<<NOTE:" in block.text.rpartition(">>")[2] or (is_open and ">>" not in block.text)
        found = _PAGE_NOTE.findall(block.text) if "[Page" in block.text or "<<" in block.text else []
        is_cut = bool(found) and not _PAGE_NOTE.sub("", block.text).strip()
        if is_cut:
            block.aside = "margin"
        elif found:
            notes += [Block(text.strip(), block.page, aside="margin") for text in found]
            block.text = _PAGE_NOTE.sub("", block.text).strip()
    return notes


def mark_notes(blocks: list[Block]) -> None:
    _mark_by_their_marks(blocks)
    for block in reversed(blocks):
        if not block.aside and not (_IMPRINT.match(block.text) and len(block.text) < 200):
            break
        block.aside = block.aside or "margin"


def _mark_by_their_marks(blocks: list[Block]) -> None:
    """A paragraph is a footnote when an earlier one carries its mark."""
    openings = {
        index: found[1] for index, b in enumerate(blocks) if not b.verbatim and (found := _NOTE.match(b.text))
    }
    carriers: dict[str, list[Block]] = {}
    for index, block in enumerate(blocks if openings else ()):
        if (mark := openings.get(index, "")) in carriers:
            block.aside = "footnote"
            for carrier in carriers.pop(mark):
                carrier.text = _without(carrier.text, mark)
        elif _MAY_HOLD_A_MARK.search(block.text):
            for found in _MARK.finditer(block.text, 1):
                carriers.setdefault(found[1] or found[2], []).append(block)


def _without(text: str, mark: str) -> str:
    return text[0] + _MARK.sub(lambda found: "" if mark in found.groups() else found[0], text[1:])


def mark_journal_notes(blocks: Sequence[Block]) -> None:
    """Only a text whose first note cites the Journal is taken to have such notes."""
    body = (block for block in blocks if not block.aside and block.text.strip())
    pages = [list(lines) for _, lines in groupby(body, lambda block: block.page)]
    expected = 1
    for lines in pages:
        text = "\n".join(line.text.replace("\n", " ") for line in lines) if expected == 1 else ""
        if found := _FIRST_NOTE.search(text):
            start: int | None = text.count("\n", 0, found.start())
        else:
            start = _first_note(lines, expected) if expected > 1 else None
        if start is not None:
            expected = _set_aside(lines, start, is_paged=len(pages) > 1)


def _number(line: Block) -> int:
    found = _NUMBER.match(line.text)
    return int(found[1]) if found else 0


def _mark(number: int) -> re.Pattern[str]:
    """In "Article 6 (2)" the number is a paragraph's."""
    return re.compile(rf"(?<![^\d/]\d)(?<!\s\d\d)\s\( ?{number} ?\)|^\( ?{number} ?\)(?=[.,;:])")


def _first_note(lines: Sequence[Block], expected: int) -> int | None:
    for number in range(expected, expected + _WIDEST_GAP):
        start = max((index for index, line in enumerate(lines) if _number(line) == number), default=0)
        if any(_mark(number).search(line.text) for line in lines[:start]):
            return start
    return None


def _set_aside(lines: Sequence[Block], start: int, *, is_paged: bool) -> int:
    """Returns the number of the next note. Notes end with their page, or else with their count."""
    expected, position = _number(lines[start]), 0
    for line in lines[start:]:
        if _number(line) == expected:
            mark = _mark(expected)
            position = next((i for i in range(position, start) if mark.search(lines[i].text)), position)
            lines[position].text = mark.sub("", lines[position].text, count=1)
            expected += 1
        elif not is_paged and not (
            line.wrapped and (line.text[0].islower() or re.match(_JOURNAL, line.text))
        ):
            break
        line.aside = "footnote"
    return expected
