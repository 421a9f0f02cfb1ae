"""Takes out the numbers that bills print beside their lines."""

import re
from collections.abc import Sequence
from itertools import pairwise

from safeeval.documents.blocks import Block
from safeeval.documents.readers.pages import Page
from safeeval.documents.structure.labels import label_of
from safeeval.documents.structure.titles import is_closed

_NUMBER = re.compile(r"(\d{1,5})(?:\s+|$)")
_FEWEST_LINES = 8
_SHORTEST_FULL_LINE = 25
_Numbered = list[tuple[Block, int, str]]
"""Lines, each with the number that it starts with and the rest of it."""


def strip_line_numbers(pages: Sequence[Sequence[Block]], is_numbered: bool = False) -> None:
    """A short page shows too little by itself, so it goes by the others."""
    found = [
        [(n, int(m[1]), n.text[m.end() :]) for n in page if (m := _NUMBER.match(n.text))] for page in pages
    ]
    sure = [_is_full_page(numbered, len(page)) for numbered, page in zip(found, pages, strict=True)]
    counts: list[_Numbered] = []
    for numbered, page, is_sure in zip(found, pages, sure, strict=True):
        last = counts[-1][-1][1] if counts and counts[-1] else 0
        counts.append(numbered if is_sure else _count_in(numbered, page, last))
    if is_numbered or any(sure) or _cuts_sentences([line for count in counts for line in count]):
        for line, _, rest in (each for count in counts for each in count):
            line.indent = 0
            if rest:
                line.text = rest
            else:
                line.aside = "margin"


def _is_full_page(numbered: _Numbered, lines: int) -> bool:
    """The numbers count up by one, and many stand in the middle of a sentence."""
    steps = sum(after[1] == before[1] + 1 for before, after in pairwise(numbered))
    if len(numbered) < max(_FEWEST_LINES, 0.6 * lines) or steps < 0.8 * (len(numbered) - 1):
        return False
    is_inside = (rest[:1].islower() or not rest or bool(label_of(rest)) for *_, rest in numbered)
    return sum(is_inside) >= len(numbered) / 5 or _cuts_sentences(numbered)


def _count_in(numbered: _Numbered, page: Sequence[Block], last: int) -> _Numbered:
    """The longest run that counts line by line, from 1 or on from the page before."""
    places = {id(line): place for place, line in enumerate(page)}
    runs: list[_Numbered] = []
    for each in numbered:
        line, number, _ = each
        # A number that is set apart from its line is a line of its own, and so is every other one.
        if runs and number == runs[-1][-1][1] + 1 and places[id(line)] - places[id(runs[-1][-1][0])] <= 2:
            runs[-1].append(each)
        elif number in (1, last + 1):
            runs.append([each])
    longest = max(runs, key=len, default=[])
    return longest if len(longest) > 1 or len(page) <= 3 else []


def _cuts_sentences(numbered: _Numbered) -> bool:
    """Numbered paragraphs and headings start anew, and numbered lines do not."""
    texts = [rest for *_, rest in numbered if rest]
    cuts = sum(
        len(before) >= _SHORTEST_FULL_LINE
        and not is_closed(before)
        and (after[0].islower() or (before.isupper() and is_closed(after)))
        for before, after in pairwise(texts)
    )
    return (
        len(texts) >= 3
        and cuts >= len(texts) / 6
        and any(map(is_closed, texts))
        and any(map(label_of, texts))
    )


def mark_line_numbers(page: Page) -> bool:
    """Those that only their place in the margin gives away. True when every line has one."""
    lines = [line for line in page.lines if not line.aside]
    numbers = sorted(
        (line for line in lines if line.text.isdecimal() and len(line.text) < 6), key=lambda n: n.baseline
    )
    prose = [line for line in lines if not line.text.isdecimal()]
    if len(numbers) >= 3 and prose:
        left, right = min(line.left for line in prose), max(line.right for line in prose)
        outside = [line for line in numbers if line.right < left or line.left > right]
        steps = {int(b.text) - int(a.text) for a, b in pairwise(outside)}
        if len(outside) >= 3 and len(steps) == 1 and (steps != {1} or len(outside) > len(prose) / 2):
            for line in outside:
                line.aside = "margin"
            return steps == {1} and len(outside) >= _FEWEST_LINES
    # Numbers on every fifth line stand out to the left of all the other lines.
    numbered = [(line, found) for line in lines if (found := re.match(r"(\d{0,3}[05]) ", line.text))]
    others = [line.left for line in lines if not re.match(r"\d{0,3}[05]\b", line.text)]
    outdented = [(line, found) for line, found in numbered if others and line.left < min(others) - line.size]
    if len(outdented) >= 2 and all(
        (int(b[1]) - int(a[1])) in (5, 10) for (_, a), (_, b) in pairwise(outdented)
    ):
        for line, found in outdented:
            line.text, line.left = line.text[found.end() :], min(others)
    return False
