"""Plain text: a paragraph to a line, or wrapped at a margin, perhaps still with the pages of a printout."""

import re
from itertools import pairwise

from safeeval.documents.blocks import Block
from safeeval.documents.readers.formats import text_in
from safeeval.documents.readers.headers_footers import mark_margins
from safeeval.documents.readers.line_numbers import strip_line_numbers

_RULE = re.compile(r"\s*([-=_*~])(?: ?\1){2,}\s*")
_FENCE = re.compile(r"\s*(?:```|~~~)")
_MARKED_HEADING = re.compile(r"#{1,6} \S")
_PAGE_NUMBER = re.compile(r"(?:Page \d+(?: of \d+)?|- ?\d+ ?-|\[\[?Page [^\]]{1,30}\]\]?)", re.IGNORECASE)
_ENDS = tuple(".;:!?。；：！？")
_WIDEST_MARGIN = 135


def read(data: bytes) -> list[Block]:
    return blocks_of(text_in(data))


def blocks_of(text: str) -> list[Block]:
    if sum(bool(_MARKED_HEADING.match(line)) for line in text.split("\n")) >= 2:
        from safeeval.documents.readers import markdown

        return markdown.blocks_of(text)
    sheets = text.split("\f")
    pages = [_lines(sheet, number if len(sheets) > 1 else None) for number, sheet in enumerate(sheets, 1)]
    strip_line_numbers(pages)
    mark_margins(pages)
    lines = [line for page in pages for line in page]
    _find_wrapping([line for line in lines if not line.aside])
    return lines


def _lines(text: str, page: int | None) -> list[Block]:
    """Here `wrapped` says only that no blank line comes before."""
    lines: list[Block] = []
    is_adjacent = is_fenced = False
    for raw in re.split("[\n\v\x85\u2028\u2029]", text.expandtabs(4)):
        raw = _unboxed(raw)
        content = raw.strip()
        if _FENCE.match(raw) and not (_RULE.fullmatch(raw) and len(content) > 4):
            is_fenced = not is_fenced
        elif not is_fenced and _RULE.fullmatch(raw):
            if is_adjacent and content[0] in "=-" and not lines[-1].text.endswith(_ENDS):
                lines[-1].level = 1 if content[0] == "=" else 2
        elif content:
            indent = (len(raw) - len(raw.lstrip())) / 2
            line = Block(content, page, indent=indent, unstyled=True, wrapped=is_adjacent, verbatim=is_fenced)
            line.aside = "margin" if _PAGE_NUMBER.fullmatch(content) else None
            lines.append(line)
            is_adjacent = True
            continue
        is_adjacent = False
    return lines


def _unboxed(line: str) -> str:
    """Text in a frame of asterisks or bars."""
    is_boxed = len(line) > 40 and line[0] == line[-1] in "*|" and line[1] == line[-2] == " "
    return line[2:-2] if is_boxed and line[0] not in line[1:-1] else line


def _width(line: Block) -> float:
    return 2 * line.indent + len(line.text) + sum(character > "\u2e80" for character in line.text[:200])


def _find_wrapping(lines: list[Block]) -> None:
    broken = [
        (a, b) for a, b in pairwise(lines) if b.wrapped and not a.text.endswith(_ENDS) and _runs_on(a, b)
    ]
    widths = sorted(_width(before) for before, _ in broken)
    margin = widths[len(widths) * 3 // 4] if widths and widths[len(widths) // 2] <= _WIDEST_MARGIN else None
    has_blank_lines = sum(not line.wrapped for line in lines) > max(2, len(lines) / 12)
    # A program wraps at an exact width, and then a line with room for the next word ends its paragraph.
    exact = sum(_needed(*pair) > widths[-1] for pair in broken) > max(8, 0.97 * len(broken))
    for before, line in pairwise(lines):
        is_open = not before.text.endswith(_ENDS)
        if line.level or before.level:
            line.wrapped = False
        elif not line.wrapped:
            # A page break or double spacing in the middle of a sentence.
            is_cut = before.page != line.page or before.text[-1].isalpha()
            line.wrapped = is_open and line.text[0].islower() and is_cut
        elif margin is None:
            line.wrapped = is_open and _runs_on(before, line)
        else:
            is_full = _needed(before, line) > (widths[-1] if exact and not has_blank_lines else margin * 0.9)
            if is_open:
                line.wrapped = is_full or line.text[0].islower() or has_blank_lines
            else:
                line.wrapped = is_full and _width(before) <= margin * 1.2


def _needed(before: Block, line: Block) -> float:
    """The width of a line if it took the first word of the next."""
    return _width(before) + 1 + len(line.text.split()[0][:20])


def _runs_on(before: Block, line: Block) -> bool:
    if before.text[-1] > "\u2e80":
        return len(before.text) >= 20 and line.text[0] not in "第（"
    return bool(re.match(r"[^\W\d_]{2,}[ ,.;]|\w$|\w+$|\w \w", line.text)) and line.text[0].islower()
