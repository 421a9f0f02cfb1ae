"""PDF: the text layer where there is one, and OCR for pages that are pictures."""

import re
import shutil
from collections import Counter
from collections.abc import Iterator

import pypdfium2 as pdfium
import pypdfium2.raw as raw

from safeeval.documents.blocks import Block
from safeeval.documents.limits import MAX_PAGES, MAX_SCANNED_PAGES, Unreadable
from safeeval.documents.readers.gibberish import gibberish_in, is_confirmed
from safeeval.documents.readers.layout import blocks_of
from safeeval.documents.readers.marks import is_mark, superscript
from safeeval.documents.readers.pages import Line, Page
from safeeval.documents.readers.pdf_characters import HYPHEN, PIECE, STRUCK, Characters

_MAYBE_RAISED = re.compile(r"[-−]?\d+(?:\.\d+)*|[*†‡]+")
_EMPTIED_BRACKETS = re.compile(r" ?[(\[] ?\0 ?[)\]]|\0")
_STRUCK = rf"\[ ?{STRUCK}[{STRUCK} ]*(?:\]|$)|^{STRUCK}[{STRUCK} ]*\]|{STRUCK}+(?: +{STRUCK}+)*"
"""Some legislatures put brackets around what they strike out."""
_STRUCK_WORDS, _STRUCK_BEFORE_A_STOP = re.compile(_STRUCK), re.compile(rf" (?>{_STRUCK})(?=[.,;:)])")
_SPACE = re.compile(" +")
_SMALLER = 0.86
_SHORTEST_ROW = 30
_NARROWEST_GUTTER = 2.1
"""In ems, from the start of the last letter before it."""
_Span = tuple[int, int, bool]
"""A start, an end, and whether a gap comes before it."""
_STAMP_CHARACTERS = 150
"""A scan may carry this much real text, such as a stamp or a page number."""
_WRONG_FONT = (
    "the text of page {} is gibberish, since a font in the PDF names its letters wrongly. {}, so that the "
    "page can be read as a picture, or export the file again."
)
_DAMAGED = "the PDF is truncated or damaged. Download or copy it again."


class TextLayer:
    """Reads the characters of one PDF page into lines."""

    def __init__(self, page: pdfium.PdfPage, number: int) -> None:
        self._number, self._width = number, page.get_width()
        self._characters = Characters(page)
        self._struck = self._characters.take_struck()
        self._text = self._characters.text
        self._origin, self._size = self._characters.origin, self._characters.size

    def lines(self) -> list[Line]:
        pieces = self._split_at_gutter(list(PIECE.finditer(self._text)))
        turns = [self._characters.turn_at(piece.start()) for piece in pieces]
        weights: Counter[int] = Counter()
        for piece, turn in zip(pieces, turns, strict=True):
            weights[turn] += len(piece[0])
        self._characters.turn = weights.most_common(1)[0][0] if weights else 0
        rows: list[list[_Span]] = []
        lines: list[Line] = []
        stamps = []
        for piece, turn in zip(pieces, turns, strict=True):
            if turn != self._characters.turn:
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
        self._characters.close()
        struck = [Line(words, self._number, aside="struck") for words in self._struck]
        return [line for line in lines if line.text] + stamps + struck

    def _split_at_gutter(self, pieces: list[re.Match[str]]) -> list[re.Match[str]]:
        """PDFium makes one line of two columns that are drawn row by row. Two lines show if it did."""
        long = [piece for piece in pieces if len(piece[0]) > _SHORTEST_ROW]
        samples = (max(long, key=lambda piece: len(piece[0])), long[len(long) // 2]) if long else ()
        if not any(map(self._gutter, samples)):
            return pieces
        cuts = [(piece.start(), self._gutter(piece) or piece.end(), piece.end()) for piece in pieces]
        spans = [span for start, cut, end in cuts for span in ((start, cut), (cut, end))]
        return [half for span in spans if (half := PIECE.search(self._text, *span))]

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

    def _measured(self, start: int, end: int) -> Line:
        middle = (start + end) // 2
        while self._text[middle].isspace():
            middle -= 1
        size, probe = max((self._size(index), index) for index in (start, middle))
        line = Line(self._text[start:end], self._number, size=size, baseline=self._origin(probe)[1])
        line.left, line.right = self._origin(start)[0], self._origin(end - 1)[0] + size / 2
        line.is_emphasised = all(map(self._characters.is_emphasised, (middle, start, max(start, end - 2))))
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
        if STRUCK in text:
            text = " ".join(_STRUCK_WORDS.sub("", _STRUCK_BEFORE_A_STOP.sub("", text)).split())
        if "\0" in text:
            text = re.sub("\0(?:, ?\0)+", "\0", text)
            text = _EMPTIED_BRACKETS.sub("", re.sub("\0(?=[A-Za-zÀ-ž])", " ", text))
        text = text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
        line.text = text[:-1] + "-" if text.endswith(tuple(HYPHEN)) else text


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
        if _is_scan(page, lines):
            scans.append(index)
        page.close()
    is_illustrated_cover = scans[:1] == [0] and pages[0].lines and len(scans) <= len(pages) / 2
    if is_illustrated_cover:
        del scans[0]
    texts = [_text_of(page.lines) for page in pages]
    doubtful = {index: extent for index, text in enumerate(texts) if (extent := gibberish_in(text))}
    garbled = {index for index, extent in doubtful.items() if extent == "all"}
    if not shutil.which("tesseract"):
        if garbled:
            raise Unreadable(_WRONG_FONT.format(min(garbled) + 1, "Install tesseract-ocr"))
        doubtful.clear()
    if len(wanted := sorted({*scans, *doubtful})) > MAX_SCANNED_PAGES:
        raise Unreadable(
            f"the PDF has {len(wanted)} scanned or garbled pages; the limit is {MAX_SCANNED_PAGES}. Split it."
        )
    for index, seen in _recognised(document, wanted):
        if seen is None and index in garbled:
            raise Unreadable(_WRONG_FONT.format(index + 1, "Install Tesseract's package for its language"))
        if seen is None and len(scans) > len(pages) / 2:
            raise Unreadable(
                f"page {index + 1} is a scan that Tesseract cannot read. Scan it at 300 dpi, or install "
                "Tesseract's package for its language."
            )
        if seen is None:
            pages[index].lines.append(Line(f"[page {index + 1}]", index + 1, aside="illegible"))
            continue
        is_wrong = index in doubtful and not is_confirmed(texts[index], _text_of(seen))
        if is_wrong or len(_text_of(seen)) > 1.5 * len(texts[index]):
            pages[index].lines = seen
    return pages


def _recognised(document: pdfium.PdfDocument, indices: list[int]) -> Iterator[tuple[int, list[Line] | None]]:
    if indices:
        from safeeval.documents.readers.ocr import OcrReader

        ocr = OcrReader()
        yield from ((index, ocr.lines(document[index], index + 1)) for index in indices)


def _text_of(lines: list[Line]) -> str:
    return " ".join(line.text for line in lines)


def _is_scan(page: pdfium.PdfPage, lines: list[Line]) -> bool:
    if sum(len(line.text) for line in lines) > _STAMP_CHARACTERS:
        return False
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
