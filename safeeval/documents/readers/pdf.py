"""PDF: the text layer where there is one, and OCR for pages that are pictures."""

import ctypes
import math
import re
from collections import Counter

import pypdfium2 as pdfium
import pypdfium2.raw as raw

from safeeval.documents.blocks import Block
from safeeval.documents.limits import MAX_PAGES, MAX_SCANNED_PAGES, Unreadable
from safeeval.documents.readers.layout import blocks_of
from safeeval.documents.readers.marks import is_mark, superscript
from safeeval.documents.readers.pages import Line, Page

_HYPHEN = "\ufffe\x02"
_PIECE = re.compile(rf"[^\s{_HYPHEN}](?:[^\r\n{_HYPHEN}]*[^\s{_HYPHEN}])?[{_HYPHEN}]?")
_MAYBE_RAISED = re.compile(r"[-−]?\d+(?:\.\d+)*|[*†‡]+")
_EMPHASIS = re.compile(rb"bold|black|semib|demi|-medi\b|-medi[A-Z]|ital|oblique|cmbx|hei", re.IGNORECASE)
_EMPTIED_BRACKETS = re.compile(r" ?[(\[] ?\0 ?[)\]]|\0")
_SPACE = re.compile(" +")
_SMALLER = 0.86
_SHORTEST_ROW = 30
_NARROWEST_GUTTER = 2.1
"""In ems, from the start of the last letter before it."""
_Span = tuple[int, int, bool]
"""A start, an end, and whether a gap comes before it."""
_STAMP_CHARACTERS = 150
"""A scan may carry this much real text, such as a stamp or a page number."""
_DAMAGED = "the PDF is truncated or damaged. Download or copy it again."


class TextLayer:
    """Reads the characters of one PDF page into lines."""

    def __init__(self, page: pdfium.PdfPage, number: int) -> None:
        self._page = page.get_textpage()
        self._handle = self._page.raw
        self._number = number
        self._top, self._width = page.get_mediabox()[3], page.get_width()
        self._x, self._y = ctypes.c_double(), ctypes.c_double()
        self._matrix = raw.FS_MATRIX()
        self._font = ctypes.create_string_buffer(128)
        self._turn = 0
        self._text = self._characters()

    def lines(self) -> list[Line]:
        pieces = self._split_at_gutter(list(_PIECE.finditer(self._text)))
        turns = [self._turn_at(piece.start()) for piece in pieces]
        weights: Counter[int] = Counter()
        for piece, turn in zip(pieces, turns, strict=True):
            weights[turn] += len(piece[0])
        self._turn = weights.most_common(1)[0][0] if weights else 0
        rows: list[list[_Span]] = []
        lines: list[Line] = []
        stamps = []
        for piece, turn in zip(pieces, turns, strict=True):
            if turn != self._turn:
                stamps.append(Line(piece[0], self._number, aside="margin"))
                continue
            line = self._measured(*piece.span())
            last = lines[-1] if lines else None
            # PDFium breaks a line wherever the baseline shifts, as it does around a footnote mark.
            if last and _is_same_row(last, line):
                is_apart = line.left - last.right >= line.size * 0.75
                rows[-1].append((*piece.span(), is_apart))
                last.right = line.right
                if line.size > last.size or (len(line.text) > len(last.text) and line.size == last.size):
                    last.size, last.baseline = line.size, line.baseline
                last.is_emphasised &= line.is_emphasised
            else:
                rows.append([(*piece.span(), False)])
                lines.append(line)
        for line, row in zip(lines, rows, strict=True):
            self._write(line, row)
        self._page.close()
        return lines + stamps

    def _characters(self) -> str:
        """One character for each of PDFium's indices."""
        count = self._page.count_chars()
        text: str = self._page.get_text_range(errors="replace") if count > 0 else ""
        if len(text) == count:
            return text
        codes = (raw.FPDFText_GetUnicode(self._handle, index) for index in range(count))
        return "".join(chr(code) if 0 < code < 0x110000 else "\ufffd" for code in codes)

    def _split_at_gutter(self, pieces: list[re.Match[str]]) -> list[re.Match[str]]:
        """PDFium makes one line of two columns that are drawn row by row. Two lines show if it did."""
        long = [piece for piece in pieces if len(piece[0]) > _SHORTEST_ROW]
        samples = (max(long, key=lambda piece: len(piece[0])), long[len(long) // 2]) if long else ()
        if not any(map(self._gutter, samples)):
            return pieces
        cuts = [(piece.start(), self._gutter(piece) or piece.end(), piece.end()) for piece in pieces]
        spans = [span for start, cut, end in cuts for span in ((start, cut), (cut, end))]
        return [half for span in spans if (half := _PIECE.search(self._text, *span))]

    def _gutter(self, piece: re.Match[str]) -> int | None:
        """The space in a line at which it leaps across the middle of the page."""
        for space in _SPACE.finditer(self._text, *piece.span()):
            before, after = self._origin(space.start() - 1)[0], self._origin(space.end())[0]
            if after < self._width / 2 < before:
                return space.start()
            is_at_middle = before < 0.52 * self._width and 0.48 * self._width < after < 0.6 * self._width
            if is_at_middle and after - before > _NARROWEST_GUTTER * self._size(space.end()):
                return space.start()
        return None

    def _turn_at(self, index: int) -> int:
        """In steps of 15 degrees. A watermark or a stamp in the margin runs another way than the text."""
        raw.FPDFText_GetMatrix(self._handle, index, self._matrix)
        return round(math.degrees(math.atan2(self._matrix.b, self._matrix.a)) / 15) % 24

    def _origin(self, index: int) -> tuple[float, float]:
        raw.FPDFText_GetCharOrigin(self._handle, index, self._x, self._y)
        x, y = self._x.value, self._y.value
        if not self._turn:
            return x, self._top - y
        cos, sin = math.cos(self._turn * math.pi / 12), math.sin(self._turn * math.pi / 12)
        return x * cos + y * sin, x * sin - y * cos

    def _size(self, index: int) -> float:
        raw.FPDFText_GetMatrix(self._handle, index, self._matrix)
        size: float = raw.FPDFText_GetFontSize(self._handle, index) * math.hypot(
            self._matrix.c, self._matrix.d
        )
        return max(round(abs(size), 1), 1)

    def _is_emphasised(self, index: int) -> bool:
        raw.FPDFText_GetFontInfo(self._handle, index, self._font, len(self._font), None)
        return bool(_EMPHASIS.search(self._font.value))

    def _measured(self, start: int, end: int) -> Line:
        middle = (start + end) // 2
        while self._text[middle].isspace():
            middle -= 1
        size, probe = max((self._size(index), index) for index in (start, middle))
        line = Line(self._text[start:end], self._number, size=size, baseline=self._origin(probe)[1])
        line.left, line.right = self._origin(start)[0], self._origin(end - 1)[0] + size / 2
        line.is_emphasised = all(map(self._is_emphasised, (middle, start, max(start, end - 2))))
        return line

    def _is_raised(self, index: int, line: Line) -> bool:
        return (
            self._size(index) < line.size * _SMALLER
            and self._origin(index)[1] < line.baseline - line.size * 0.12
        )

    def _write(self, line: Line, row: list[_Span]) -> None:
        text = ""
        for position, end, is_apart in row:
            if text and (is_apart or " " in self._text[max(0, position - 3) : position]):
                text += " "
            for found in _MAYBE_RAISED.finditer(self._text, position, end):
                first = found.end()
                while first > found.start() and self._is_raised(first - 1, line):
                    first -= 1
                if first < found.end():
                    text += self._text[position:first]
                    text += _raised(line, text, self._text[first : found.end()])
                    position = found.end()
            text += self._text[position:end]
        if "\0" in text:
            text = re.sub("\0(?:, ?\0)+", "\0", text)
            text = _EMPTIED_BRACKETS.sub("", re.sub("\0(?=[A-Za-zÀ-ž])", " ", text))
        text = text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
        line.text = text[:-1] + "-" if text.endswith(tuple(_HYPHEN)) else text


def _is_same_row(last: Line, line: Line) -> bool:
    size = max(last.size, line.size)
    is_beside = -size < line.left - last.right < (6 * size if len(last.text) < 12 else 1.5 * size)
    return is_beside and abs(line.baseline - last.baseline) < 0.6 * size


def _raised(line: Line, before: str, raised: str) -> str:
    if not before.strip("( ") and is_mark(raised):
        line.note = raised
        return raised if before else f"{raised}. "
    line.marks.append(raised)
    return superscript(before, raised) or "\0"


def read(data: bytes) -> list[Block]:
    # PDFium repairs what it can of a cut-off file, and the missing clauses would count as repealed.
    if b"%%EOF" not in data.rstrip(b"\0")[-4096:]:
        raise Unreadable(_DAMAGED)
    try:
        document = pdfium.PdfDocument(data)
        if len(document) > MAX_PAGES:
            raise Unreadable(f"the PDF has {len(document):,} pages; the limit is {MAX_PAGES:,}. Split it.")
        return blocks_of(_pages(document))
    except pdfium.PdfiumError as error:
        if getattr(error, "err_code", None) in (raw.FPDF_ERR_PASSWORD, raw.FPDF_ERR_SECURITY):
            raise Unreadable("the PDF is encrypted. Save a copy without a password.") from None
        raise Unreadable(_DAMAGED) from None


def _pages(document: pdfium.PdfDocument) -> list[Page]:
    pages, scans = [], []
    for index in range(len(document)):
        page = document[index]
        lines = TextLayer(page, index + 1).lines()
        pages.append(Page(page.get_width(), page.get_height(), lines))
        if _needs_ocr(page, lines):
            scans.append(index)
        page.close()
    is_illustrated_cover = scans[:1] == [0] and pages[0].lines and len(scans) <= len(pages) / 2
    if is_illustrated_cover:
        del scans[0]
    if len(scans) > MAX_SCANNED_PAGES:
        raise Unreadable(
            f"the PDF has {len(scans)} scanned pages; the limit is {MAX_SCANNED_PAGES}. Split it."
        )
    if scans:
        _scan(document, pages, scans)
    return pages


def _scan(document: pdfium.PdfDocument, pages: list[Page], scans: list[int]) -> None:
    from safeeval.documents.readers.ocr import OcrReader

    ocr = OcrReader()
    for index in scans:
        lines = ocr.lines(document[index], index + 1)
        if lines is None and len(scans) > len(pages) / 2:
            raise Unreadable(
                f"page {index + 1} is a scan that Tesseract cannot read. Scan it at 300 dpi, or install "
                "Tesseract's package for its language."
            )
        if lines is None:
            pages[index].lines.append(
                Line(f"[no legible text on page {index + 1}]", index + 1, aside="margin")
            )
        elif _length(lines) > 1.5 * _length(pages[index].lines) or _is_garbled(pages[index].lines):
            pages[index].lines = lines


def _length(lines: list[Line]) -> int:
    return sum(len(line.text) for line in lines)


def _is_garbled(lines: list[Line]) -> bool:
    """A font with no map to Unicode gives control and private-use characters."""
    text = "".join(line.text for line in lines[:20]).replace("\xa0", " ")
    return not text.isprintable() and sum(not character.isprintable() for character in text) > len(text) / 4


def _needs_ocr(page: pdfium.PdfPage, lines: list[Line]) -> bool:
    if _length(lines) > _STAMP_CHARACTERS:
        return _is_garbled(lines)
    covered = shapes = 0
    for item in page.get_objects(filter=(raw.FPDF_PAGEOBJ_IMAGE, raw.FPDF_PAGEOBJ_PATH)):
        if item.type == raw.FPDF_PAGEOBJ_PATH:
            shapes += 1
        else:
            left, bottom, right, top = item.get_bounds()
            covered += (right - left) * (top - bottom)
    width, height = page.get_size()
    # Some printer drivers draw each letter as a shape.
    return bool(covered > width * height * 0.3 or (not lines and (covered or shapes > 50)))
