"""From laid-out lines to blocks: indentation, prominence, and which line breaks are only wrapping."""

from collections import Counter
from collections.abc import Sequence
from itertools import pairwise

from safeeval.documents.blocks import Block
from safeeval.documents.readers.headers_footers import mark_headers_footers
from safeeval.documents.readers.pages import Line, Page, runs_on
from safeeval.documents.structure.titles import is_closed

_FEWEST_ROWS = 6
_SHORTEST_PROSE = 22
_MOST_RUNS = 200


def by_column(lines: list[Line]) -> list[Line]:
    """The left column, then the right, between each two lines that span the page."""
    gutter = _gutter(lines)
    if gutter is None:
        return lines
    ordered: list[Line] = []
    right: list[Line] = []
    for line in lines:
        if line.left >= gutter:
            right.append(line)
        elif line.right <= gutter:
            ordered.append(line)
        else:
            ordered += [*right, line]
            right = []
    return ordered + right


def _gutter(lines: Sequence[Line]) -> float | None:
    """Just short of where the right column starts. A table's short cells make no columns."""
    prose = [line for line in lines if len(line.text) >= _SHORTEST_PROSE]
    if len(prose) < 2 * _FEWEST_ROWS or len(prose) < len(lines) / 3:
        return None
    left, right = min(line.left for line in prose), max(line.right for line in prose)
    starts = [line.left for line in prose if 0.45 < (line.left - left) / (right - left or 1) < 0.65]
    if len(starts) < _FEWEST_ROWS:
        return None
    gutter = min(starts) - 1
    crossing = sum(line.left < gutter < line.right for line in lines)
    returns = sum(a.left >= gutter >= b.right and b.baseline > a.baseline for a, b in pairwise(lines))
    leaves = sum(a.right <= gutter <= b.left and b.baseline > a.baseline - a.size for a, b in pairwise(lines))
    # In a table, too, the text goes back and forth, but only once for each cell of several lines.
    is_row_by_row = min(returns, leaves) >= max(_FEWEST_ROWS, len(lines) / 4)
    is_prose = sum(line.text[0].islower() for line in prose) >= len(prose) / 5
    return gutter if is_row_by_row and is_prose and crossing < len(lines) / 4 else None


def blocks_of(pages: list[Page]) -> list[Block]:
    sizes: Counter[float] = Counter()
    emphasised = 0
    for page in pages:
        for line in page.lines:
            sizes[line.size] += len(line.text)
            emphasised += len(line.text) * line.is_emphasised
    if not sizes:
        return []
    body_size = sizes.most_common(1)[0][0]
    mark_headers_footers(pages, body_size)
    for page in pages:
        page.lines = _in_reading_order(page.lines)
    lines = [line for page in pages for line in page.lines if not line.aside and line.text.strip()]
    _set_indents(pages, body_size)
    for line in lines:
        is_emphasised = line.is_emphasised and emphasised < sizes.total() / 2 and line.size > body_size * 0.9
        line.prominence = line.size if is_emphasised or line.size > body_size * 1.12 else 0
    pitch = _line_pitch(lines)
    for index, (before, line) in enumerate(pairwise(lines)):
        near = lines[max(0, index - 3) : index + 4]
        beside = (other.right for other in near if other.left < before.right and other.page == before.page)
        margin = max(before.right, max(beside, default=0))
        line.wrapped = _is_wrapped(before, line, pitch, margin)
    asides = [line for page in pages for line in page.lines if line.aside]
    return [*_with_cells_rejoined(lines), *asides]


def _with_cells_rejoined(lines: list[Line]) -> list[Line]:
    """A cell that runs over to the next page goes on after its own first half, not after its neighbour."""
    paragraphs: list[list[Line]] = []
    current: list[Line] = []
    for before, line in zip([None, *lines], lines, strict=False):
        is_overleaf = (
            before and before.page != line.page and before.text.endswith(".") and line.text[0].islower()
        )
        if before and is_overleaf and line.left < before.left - 4 * line.size:
            cells = (
                p for p in paragraphs[:-6:-1] if p[-1].page == before.page and abs(p[-1].left - line.left) < 2
            )
            if (cell := next(cells, None)) and not is_closed(cell[-1].text):
                current, line.wrapped = cell, True
        if not line.wrapped or not paragraphs:
            current = []
            paragraphs.append(current)
        current.append(line)
    return [line for paragraph in paragraphs for line in paragraph]


def _in_reading_order(lines: list[Line]) -> list[Line]:
    """The file's own order, which follows columns and cells, except for text drawn late above the rest."""
    runs: list[list[Line]] = []
    for line in by_column([line for line in lines if not line.aside]):
        if not runs or line.baseline < runs[-1][-1].baseline - line.size / 2:
            runs.append([])
        runs[-1].append(line)
    ordered: list[list[Line]] = []
    for run in runs[:_MOST_RUNS]:
        below = (index for index, other in enumerate(ordered) if _is_above(run, other))
        ordered.insert(next(below, len(ordered)), run)
    return [line for run in ordered + runs[_MOST_RUNS:] for line in run] + [
        line for line in lines if line.aside
    ]


def _is_above(run: list[Line], other: list[Line]) -> bool:
    if run[-1].baseline >= other[0].baseline:
        return False
    left, right = min(line.left for line in other), max(line.right for line in other)
    return any(line.left < right + 3 * line.size and left < line.right for line in run)


def _set_indents(pages: list[Page], body_size: float) -> None:
    # Left and right pages may have different margins.
    for side in (pages[::2], pages[1::2]):
        lefts = sorted(line.left for page in side for line in page.lines if not line.aside)
        margin = lefts[len(lefts) // 50] if lefts else 0
        for page in side:
            second = [
                line.left for line in page.lines if line.left > page.width * 0.48 and len(line.text) > 25
            ]
            column = min(second) if len(second) > len(page.lines) / 5 else page.width
            for line in page.lines:
                line.indent = (line.left - (column if line.left >= column - 1 else margin)) / body_size


def _line_pitch(lines: list[Line]) -> float:
    """The distance between two lines of one paragraph, in type sizes."""
    pitches = sorted(
        (line.baseline - before.baseline) / line.size
        for before, line in pairwise(lines)
        if line.baseline > before.baseline
        and not is_closed(before.text)
        and (not line.text[0].isupper() or runs_on(before, line))
    )
    return pitches[len(pitches) // 2] if len(pitches) > 2 else 1.35


def _is_wrapped(before: Line, line: Line, pitch: float, margin: float) -> bool:
    goes_on = runs_on(before, line)
    if abs(before.size - line.size) > 0.12 * line.size and not goes_on:
        return False
    closed = is_closed(before.text) and not (goes_on and before.text[-1].isalpha())
    first_word = len(line.text.split()[0]) if line.text[0] < "\u2e80" else 2
    had_room = before.right + (first_word + 2) * (line.right - line.left) / len(line.text) < margin
    if before.page != line.page or line.baseline < before.baseline:
        is_heading = bool(before.prominence or line.prominence)
        return (goes_on and not (closed and had_room)) or not (closed or had_room or is_heading)
    if line.baseline - before.baseline > pitch * line.size * 1.2:
        return goes_on and not closed and not had_room and not before.prominence
    if bool(before.prominence) != bool(line.prominence) and not goes_on:
        return not (had_room or closed)
    if had_room and line.left < before.left - line.size and not line.prominence:
        return False
    return not had_room or (not closed and (goes_on or bool(line.prominence)))
