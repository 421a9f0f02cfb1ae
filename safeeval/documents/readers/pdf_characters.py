"""The characters of a PDF page: where each stands, their order in a row, and which are struck out."""

import ctypes
import math
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from statistics import median

import pypdfium2 as pdfium
import pypdfium2.raw as raw

HYPHEN = "\ufffe\x02"
"""What PDFium gives for a hyphen at the end of a line."""
PIECE = re.compile(rf"[^\s{HYPHEN}](?:[^\r\n{HYPHEN}]*[^\s{HYPHEN}])?[{HYPHEN}]?")
STRUCK = "\ufdd0"
"""Stands in the text for a character that is struck out."""

_EMPHASIS = re.compile(rb"bold|black|semib|demi|-medi\b|-medi[A-Z]|ital|oblique|cmbx|hei", re.IGNORECASE)
_CAPITALS = re.compile(r"[A-ZÀ-Þ]{4}")
_NARROWEST_SPACE = 0.07
_WIDEST_JOIN = 0.6
"""Both in ems."""
_THICKEST_STROKE = 3
_MOST_SEGMENTS = 2000
_DEEPEST_FORM = 15
_Stroke = tuple[float, float, float]
"""The left end, the right end and the height of a level line, in the page's own coordinates."""


@dataclass(slots=True)
class _Row:
    spans: list[tuple[int, int]]
    left: float
    right: float
    baseline: float

    @property
    def positions(self) -> list[int]:
        return [position for span in self.spans for position in range(*span)]


class Characters:
    """A page's text, with the place and type of the character at each position of it."""

    def __init__(self, page: pdfium.PdfPage) -> None:
        self._page, self._text_page = page, page.get_textpage()
        self._handle = self._text_page.raw
        self._top = page.get_mediabox()[3]
        self._x, self._y = ctypes.c_double(), ctypes.c_double()
        self._matrix, self._box = raw.FS_MATRIX(), raw.FS_RECTF()
        self._font = ctypes.create_string_buffer(128)
        self.turn = 0
        """The direction in which most of the text runs, which `origin` undoes."""
        self.text = self._read()
        self._indices: range | list[int] = range(len(self.text))
        self._full_sizes: dict[int, float] = {}
        self._mend_rows()

    def close(self) -> None:
        self._text_page.close()

    def turn_at(self, position: int) -> int:
        """In steps of 15 degrees. A watermark or a stamp in the margin runs another way than the text."""
        raw.FPDFText_GetMatrix(self._handle, self._indices[position], self._matrix)
        return round(math.degrees(math.atan2(self._matrix.b, self._matrix.a)) / 15) % 24

    def origin(self, position: int) -> tuple[float, float]:
        raw.FPDFText_GetCharOrigin(self._handle, self._indices[position], self._x, self._y)
        x, y = self._x.value, self._y.value
        if not self.turn:
            return x, self._top - y
        cos, sin = math.cos(self.turn * math.pi / 12), math.sin(self.turn * math.pi / 12)
        return x * cos + y * sin, x * sin - y * cos

    def size(self, position: int) -> float:
        """A small capital has the size of the full capitals around it."""
        index = self._indices[position]
        if index in self._full_sizes:
            return self._full_sizes[index]
        raw.FPDFText_GetMatrix(self._handle, index, self._matrix)
        scale = math.hypot(self._matrix.c, self._matrix.d)
        size: float = raw.FPDFText_GetFontSize(self._handle, index) * scale
        return max(round(abs(size), 1), 1)

    def is_emphasised(self, position: int) -> bool:
        raw.FPDFText_GetFontInfo(self._handle, self._indices[position], self._font, len(self._font), None)
        return bool(_EMPHASIS.search(self._font.value))

    def take_struck(self) -> list[str]:
        """The words that a line runs through. `STRUCK` takes the place of each of their characters."""
        strokes = [*_strokes(self._page), *_marked_strokes(self._page)]
        struck: set[int] = set()
        for row in self._rows() if strokes else ():
            size = max(self.size(row.spans[0][0]), self.size(row.spans[0][1] - 1))
            for left, right, height in strokes:
                if 0.12 * size < row.baseline - (self._top - height) < 0.55 * size:
                    struck.update(self._under(row, left, right, size))
        if not struck:
            return []
        text, self.text = self.text, "".join(STRUCK if at in struck else c for at, c in enumerate(self.text))
        runs = re.finditer(f"{STRUCK}+(?: +{STRUCK}+)*", self.text)
        return [re.sub(f"[{HYPHEN}]", "-", text[run.start() : run.end()]) for run in runs]

    def _under(self, row: _Row, left: float, right: float, size: float) -> range:
        if right < row.left or left > row.right:
            return range(0)
        edges = {at: self._edges(at) for at in row.positions if not self.text[at].isspace()}
        crossed = [at for at, (start, end) in edges.items() if left <= (start + end) / 2 <= right]
        # A line that runs on past both ends of the words belongs to a form or a drawing.
        if not crossed or min(edges[crossed[0]][0] - left, right - edges[crossed[-1]][1]) > 1.5 * size:
            return range(0)
        return range(crossed[0], crossed[-1] + 1)

    def _read(self) -> str:
        """One character for each of PDFium's indices."""
        count = self._text_page.count_chars()
        text: str = self._text_page.get_text_range(errors="replace") if count > 0 else ""
        if len(text) == count:
            return text
        codes = (raw.FPDFText_GetUnicode(self._handle, index) for index in range(count))
        return "".join(chr(code) if 0 < code < 0x110000 else "\ufffd" for code in codes)

    def _edges(self, position: int) -> tuple[float, float]:
        raw.FPDFText_GetLooseCharBox(self._handle, self._indices[position], self._box)
        return self.origin(position)[0], self._box.right

    def _rows(self) -> list[_Row]:
        """One for each piece of upright text."""
        rows = []
        for piece in PIECE.finditer(self.text):
            if not self.turn_at(piece.start()) and not self.turn_at(piece.end() - 1):
                left, baseline = self.origin(piece.start())
                rows.append(_Row([piece.span()], left, self._edges(piece.end() - 1)[1], baseline))
        return rows

    def _mend_rows(self) -> None:
        """Small capitals are drawn in two sizes, one after the other or with no spaces between the words."""
        if not _CAPITALS.search(self.text):
            return
        pieces = self._rows()
        rows = self._merged(pieces)
        capitals = [row for row in rows if any(_CAPITALS.search(self.text, *span) for span in row.spans)]
        full_sizes = dict(pair for row in capitals for pair in self._small_capitals(row))
        if not full_sizes:
            return
        mended = {id(row) for row in rows if len(row.spans) > 1} | set(map(id, capitals))
        if len(rows) < len(pieces):
            rows.sort(key=lambda row: (round(row.baseline), row.left))
        upright = {row.spans[0] for row in pieces}
        turned = [
            list(range(*piece.span())) for piece in PIECE.finditer(self.text) if piece.span() not in upright
        ]
        lines = [self._spaced(row) if id(row) in mended else row.positions for row in rows] + turned
        self._full_sizes = {
            at: full_sizes[size]
            for row in capitals
            for at in row.positions
            if self.text[at].isupper() and (size := self.size(at)) in full_sizes
        }
        self.text = "".join("".join(" " if at < 0 else self.text[at] for at in line) + "\n" for line in lines)
        self._indices = [at if at >= 0 else ~at for line in lines for at in (*line, line[-1])]

    def _merged(self, pieces: list[_Row]) -> list[_Row]:
        """Pieces on one baseline that touch or reach into each other become one row."""
        levels: dict[int, list[_Row]] = {}
        rows = []
        for piece in pieces:
            level = levels.setdefault(round(piece.baseline), [])
            reach = _WIDEST_JOIN * self.size(piece.spans[0][0])
            near = [
                row
                for row in level
                if row.spans and row.left - reach < piece.right and piece.left < row.right + reach
            ]
            row = _Row([*piece.spans], piece.left, piece.right, piece.baseline)
            for other in near:
                row.left, row.right = min(row.left, other.left), max(row.right, other.right)
                row.spans, other.spans = other.spans + row.spans, []
            level.append(row)
            rows.append(row)
        return [row for row in rows if row.spans]

    def _small_capitals(self, row: _Row) -> list[tuple[float, float]]:
        """The small and the full size, if the row has capitals of two sizes on its baseline."""
        capitals = (at for at in row.positions if self.text[at].isupper())
        sizes = {self.size(at) for at in capitals if abs(self.origin(at)[1] - row.baseline) < 0.5}
        return [(size, max(sizes)) for size in sizes if 0.6 < size / max(sizes) < 0.92]

    def _spaced(self, row: _Row) -> list[int]:
        """Its positions from left to right. A space after position p is written as ~p."""
        edges = {at: self._edges(at) for at in row.positions if not self.text[at].isspace()}
        ordered = sorted(edges, key=lambda at: edges[at][0])
        gaps = [edges[after][0] - edges[before][1] for before, after in pairwise(ordered)]
        usual = max(0, median(gaps)) if len(gaps) > 4 else 0
        spaced = ordered[:1]
        for (before, after), gap in zip(pairwise(ordered), gaps, strict=True):
            is_apart = gap - usual > _NARROWEST_SPACE * self.size(after) and self.text[after] not in ".,;:)"
            spaced += [~before, after] if is_apart else [after]
        return spaced


def _strokes(page: pdfium.PdfPage) -> Iterator[_Stroke]:
    """The thin level lines and bars that are drawn on a page."""
    count = raw.FPDFPage_CountObjects(page.raw)
    items, unmoved = map(partial(raw.FPDFPage_GetObject, page.raw), range(count)), pdfium.PdfMatrix()
    waiting = [(item, unmoved, 0) for item in items if raw.FPDFPageObj_GetType(item) != raw.FPDF_PAGEOBJ_TEXT]
    own = raw.FS_MATRIX()
    while waiting:
        item, outer, depth = waiting.pop()
        kind = raw.FPDFPageObj_GetType(item)
        if kind not in (raw.FPDF_PAGEOBJ_PATH, raw.FPDF_PAGEOBJ_FORM) or depth > _DEEPEST_FORM:
            continue
        raw.FPDFPageObj_GetMatrix(item, own)
        matrix = pdfium.PdfMatrix.from_raw(own).multiply(outer)
        if kind == raw.FPDF_PAGEOBJ_FORM:
            inner = range(raw.FPDFFormObj_CountObjects(item))
            waiting += [(raw.FPDFFormObj_GetObject(item, index), matrix, depth + 1) for index in inner]
            continue
        for points in _subpaths(item):
            xs, ys = zip(*(matrix.on_point(*point) for point in points), strict=True)
            if max(ys) - min(ys) < min(_THICKEST_STROKE, (max(xs) - min(xs)) / 2):
                yield min(xs), max(xs), (min(ys) + max(ys)) / 2


def _subpaths(path: object) -> list[list[tuple[float, float]]]:
    subpaths: list[list[tuple[float, float]]] = []
    x, y = ctypes.c_float(), ctypes.c_float()
    for index in range(min(raw.FPDFPath_CountSegments(path), _MOST_SEGMENTS)):
        segment = raw.FPDFPath_GetPathSegment(path, index)
        kind = raw.FPDFPathSegment_GetType(segment)
        if kind == raw.FPDF_SEGMENT_BEZIERTO:
            return []
        if kind == raw.FPDF_SEGMENT_MOVETO or not subpaths:
            subpaths.append([])
        raw.FPDFPathSegment_GetPoint(segment, x, y)
        subpaths[-1].append((x.value, y.value))
    return subpaths


def _marked_strokes(page: pdfium.PdfPage) -> Iterator[_Stroke]:
    """A PDF editor strikes words out with an annotation."""
    quad = raw.FS_QUADPOINTSF()
    for index in range(raw.FPDFPage_GetAnnotCount(page.raw)):
        note = raw.FPDFPage_GetAnnot(page.raw, index)
        is_strike = raw.FPDFAnnot_GetSubtype(note) == raw.FPDF_ANNOT_STRIKEOUT
        for number in range(raw.FPDFAnnot_CountAttachmentPoints(note) if is_strike else 0):
            raw.FPDFAnnot_GetAttachmentPoints(note, number, quad)
            yield min(quad.x1, quad.x3), max(quad.x2, quad.x4), (quad.y1 + quad.y3) / 2
        raw.FPDFPage_CloseAnnot(note)
