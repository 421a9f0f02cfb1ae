"""Sets aside the running headers, page numbers and notes of laid-out pages."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import pairwise

from safeeval.documents.blocks import Block
from safeeval.documents.readers.line_numbers import mark_line_numbers, strip_line_numbers
from safeeval.documents.readers.pages import Line, Page, runs_on
from safeeval.documents.structure.labels import Named, label_of
from safeeval.documents.structure.titles import is_closed, is_title_like

_EDGE_LINES = 3
_PAGE_NUMBER = re.compile(
    r"[-–— ]*(?:(?:page|seite|página|pagina|strona|第) ?)?(?:\d{1,4}|[ivx]{1,5})"
    r"(?: ?(?:/|of|von|de|sur|di|van) ?\d{1,4})?[-–— 页]*",
    re.IGNORECASE,
)
_TOKEN = re.compile(r"[^\W\d]+|\S")
_LONGEST_NOTE = 6
_NOTE_WORD = re.compile(
    r"(?:note|explanation|coding|key|legend)\b ?[:.–—-]|.*\bindicates? (?:new|deletion)", re.IGNORECASE
)
_EDGE_ROWS = 4
_SAME_PLACE = 4
_CONTINUED = re.compile(
    r"^\(?continued(?: (?:on|from) (?:the )?\w+ page)?\)?$|\((?:continued|cont[.’']?d?\.?)\)$", re.IGNORECASE
)
_PAGE_OF = re.compile(r"\b(?:page|seite|página|pagina) \d+ (?:of|von|de|sur|di|van) \d+\b", re.IGNORECASE)
_NOTE = re.compile(r"\(?(\d{1,3}|\*+)\)? ?\S")


def mark_margins(pages: Sequence[Sequence[Block]]) -> None:
    """For pages whose lines have no position, only an order."""
    if len(pages) < 2:
        return
    repeats: dict[str, list[Block]] = defaultdict(list)
    for page in pages:
        for line in {id(line): line for line in (*page[:_EDGE_LINES], *page[-_EDGE_LINES:])}.values():
            if (line is page[0] or line is page[-1]) and is_page_number(line.text):
                line.aside = "margin"
            repeats[pattern_of(line.text)].append(line)
    for lines in repeats.values():
        if len({line.page for line in lines}) >= max(2, len(pages) / 3) and is_running(lines):
            for line in lines:
                line.aside = "margin"


def is_page_number(text: str) -> bool:
    return bool(_PAGE_NUMBER.fullmatch(text))


def pattern_of(text: str) -> str:
    """The same for a running header on every page, left or right."""
    return " ".join(sorted(_TOKEN.findall(re.sub(r"\d+", "0", text))))


def is_running(lines: Sequence[Block]) -> bool:
    """Lines of one pattern are a header if they differ by the page number alone. "Article 7" is none."""
    words = lines[0].text.lstrip("0123456789 ")
    if words[:1].islower() and is_closed(words) and " " in words:
        return False
    label = label_of(lines[0].text)
    is_clause = label is not None and (
        not isinstance(label, Named) or label.is_set_off or label.family != "code"
    )
    if is_clause and len({line.text for line in lines}) > 1 and not is_page_number(lines[0].text):
        return False
    if len({" ".join(sorted(line.text.split())) for line in lines}) <= max(1, len(lines) / 3):
        return not (is_clause and lines[0].text.endswith((".", ";", ")")))
    offsets = [{int(n[:9]) - (line.page or 0) for n in re.findall(r"\d+", line.text)} for line in lines]
    in_step = sum(bool(first & second) for first, second in pairwise(offsets))
    return in_step >= 0.6 * (len(lines) - 1) and not (
        lines[0].text.endswith((".", ";")) and len(lines[0].text) > 40
    )


def mark_headers_footers(pages: list[Page], body_size: float) -> None:
    _mark_running(pages, body_size)
    has_line_numbers = sum(map(mark_line_numbers, pages)) > 0
    strip_line_numbers([[line for line in page.lines if not line.aside] for page in pages], has_line_numbers)
    runs_over = False
    for page in pages:
        runs_over = _mark_footnotes(page, body_size, runs_over)
    _mark_page_notes(pages, body_size)


def _mark_page_notes(pages: list[Page], body_size: float) -> None:
    """A few lines that stand apart at the foot or the head of a page, such as a key to the type."""
    bodies = [sorted((n for n in page.lines if not n.aside), key=lambda n: n.baseline) for page in pages]
    for page, body, overleaf in zip(pages, bodies, [*bodies[1:], []], strict=True):
        gaps = _gaps(body)
        if gaps and len(note := body[gaps[-1] :]) <= _LONGEST_NOTE:
            before, first = body[gaps[-1] - 1], note[0]
            is_at_foot = (
                first.baseline > 0.8 * page.height and first.baseline - before.baseline > 3 * body_size
            )
            is_set_apart = _NOTE_WORD.match(first.text) and (
                first.baseline > 0.88 * page.height or first.size < body_size
            )
            if (overleaf and _interrupts(before, note, overleaf[0])) or (is_at_foot and is_set_apart):
                _set_aside(note)
                del body[gaps[-1] :]
        gaps = _gaps(overleaf)
        if (
            body
            and gaps
            and gaps[0] <= _LONGEST_NOTE
            and _interrupts(body[-1], overleaf[: gaps[0]], overleaf[gaps[0]])
        ):
            _set_aside(overleaf[: gaps[0]])
            del overleaf[: gaps[0]]


def _gaps(lines: list[Line]) -> list[int]:
    """The lines that have more room above them than a line of a paragraph has, or another size of type."""
    steps = [line.baseline - before.baseline for before, line in pairwise(lines)]
    usual = sorted(steps)[len(steps) // 4] if len(steps) > 3 else 0
    return [
        index
        for index, step in enumerate(steps, 1)
        if step > max(1.5 * usual, 2 * lines[index].size)
        or abs(lines[index].size - lines[index - 1].size) > 1
    ]


def _interrupts(before: Line, note: list[Line], after: Line) -> bool:
    """A sentence breaks off before it and goes on after it."""
    is_cut = not is_closed(before.text) and not is_title_like(before.text, 7) and runs_on(before, after)
    is_whole = note[-1].text.endswith((".", "]", ")")) or note[-1].size < before.size - 1
    is_aligned = abs(before.size - after.size) < 1 and after.left < before.left + 4 * before.size
    is_caption = re.match(r"(?:Fig\.|Figure|Table) \d", note[0].text)
    return (
        is_cut
        and is_whole
        and not is_caption
        and is_aligned
        and not runs_on(before, note[0])
        and not label_of(note[0].text)
    )


def _set_aside(note: list[Line]) -> None:
    for line in note:
        line.aside = "footnote"


def _edges(page: Page) -> list[list[Line]]:
    """The lines from the top inwards and from the bottom inwards."""
    lines = sorted((line for line in page.lines if not line.aside), key=lambda line: line.baseline)
    return [lines[: 2 * _EDGE_ROWS], lines[::-1][: 2 * _EDGE_ROWS]]


def _mark_running(pages: list[Page], body_size: float) -> None:
    edges = [(page, edge) for page in pages for edge in _edges(page)]
    repeats: dict[str, dict[int, Line]] = defaultdict(dict)
    for _, edge in edges:
        for line in edge:
            repeats[pattern_of(line.text)][id(line)] = line
    fewest = 2 if len(pages) <= 5 else 3
    running: set[int] = set()
    table_heads: set[str] = set()
    for group in repeats.values():
        lines = sorted(group.values(), key=lambda line: line.baseline)
        for place in _by_place(lines) if len(lines) >= fewest else ():
            place.sort(key=lambda line: line.page or 0)
            is_usual = len(place) >= len(pages) / 3
            is_prose = place[0].text[:1].islower() or place[0].text.endswith((".", ";", ",", ":"))
            if (
                len({line.page for line in place}) >= fewest
                and (is_usual or not is_prose)
                and is_running(place)
            ):
                running.update(map(id, place))
                if place[0].is_emphasised and not is_usual:
                    table_heads.add(place[0].text)
    for page, edge in edges:
        _mark_from_edge(page, edge, running, body_size)
    # A header that names the current chapter differs from page to page, but keeps its place.
    places = Counter(round(line.baseline) for _, edge in edges for line in edge if line.aside)
    offsets = Counter(offset for _, edge in edges for line in edge if line.aside for offset in _offsets(line))
    for _, edge in edges:
        for line in edge[:2]:
            has_page_number = any(offsets[offset] >= max(3, len(pages) / 4) for offset in _offsets(line))
            if has_page_number and places[round(line.baseline)] >= max(3, len(pages) / 4):
                line.aside = "margin"
            if places[round(line.baseline)] >= max(3, len(pages) * 0.6) and not label_of(line.text):
                line.aside = "margin"
    table_heads &= {line.text for _, edge in edges for line in edge if line.aside}
    for page in pages:
        for line in page.lines:
            if line.is_emphasised and line.text in table_heads and (line.page or 0) > 2:
                line.aside = "margin"


def _offsets(line: Line) -> set[int]:
    """How far a number at either end of the line is from that of its page."""
    parts = line.text.split()
    return {int(end) - (line.page or 0) for end in parts[:1] + parts[-1:] if end.isdecimal() and len(end) < 5}


def _by_place(lines: list[Line]) -> list[list[Line]]:
    places = [[lines[0]]]
    for before, line in pairwise(lines):
        if line.baseline - before.baseline > _SAME_PLACE:
            places.append([])
        places[-1].append(line)
    return places


def _mark_from_edge(page: Page, edge: list[Line], running: set[int], body_size: float) -> None:
    """Works inwards from the edge, and stops at the first row of the body."""
    body: Line | None = None
    for line in edge:
        if body and abs(line.baseline - body.baseline) > _SAME_PLACE:
            return
        distance = min(abs(line.baseline), abs(page.height - line.baseline)) / page.height
        is_outermost = abs(line.baseline - edge[0].baseline) <= _SAME_PLACE
        is_small_print = distance < 0.06 and line.size < body_size * 0.9 and not line.note and len(edge) > 2
        is_number = is_outermost and (is_page_number(line.text) or _PAGE_OF.search(line.text))
        if (
            id(line) in running
            or is_number
            or _CONTINUED.search(line.text)
            or (is_small_print and is_outermost)
        ):
            line.aside = "margin"
        elif not line.aside:
            body = body or line


def _mark_footnotes(page: Page, body_size: float, runs_over: bool) -> bool:
    """Returns whether the last footnote goes on overleaf."""
    lines = [line for line in page.lines if not line.aside]
    body = [line for line in lines if line.size > body_size * 0.95]
    marks = {mark for line in lines for mark in line.marks}

    def is_below_body(line: Line) -> bool:
        return not any(
            b.baseline > line.baseline and b.left < line.right and line.left < b.right for b in body
        )

    small = sorted(
        (n for n in lines if n.size <= body_size * 0.95 and is_below_body(n)), key=lambda n: n.baseline
    )
    numbers = [
        line.note or (found[1] if (found := _NOTE.match(line.text)) and found[1] in marks else "")
        for line in small
    ]
    first = 0 if runs_over and body else next((i for i, number in enumerate(numbers) if number), len(small))
    for line in small[first:]:
        line.aside = "footnote"
    # "in 2020" with a raised 3 is no power if the page has a footnote 3.
    for line in body:
        for mark in set(line.marks) & set(numbers[first:]):
            line.text = re.sub(rf"(?<!\b10)\^{re.escape(mark)}\b", "", line.text)
    return (
        first < len(small) and not small[-1].text.endswith((".", ")", "。")) and "http" not in small[-1].text
    )
