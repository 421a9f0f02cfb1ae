"""Scanned pages, through Tesseract."""

import io
import os
import re
import shutil
import subprocess
from collections import defaultdict
from itertools import pairwise
from statistics import median
from typing import NamedTuple

import pypdfium2 as pdfium
from PIL.Image import Image, Resampling

from safeeval.documents.language import language_of
from safeeval.documents.limits import MAX_SECONDS_PER_SCAN, Unreadable, allow_more_time
from safeeval.documents.readers.pages import Line

_DOTS_PER_POINT = 300 / 72
_LONGEST_SIDE = 5000
_LEGIBLE = 65
_MOST_LANGUAGES = 8
_TELLING_WORDS = 50
_NATIVE_BONUS = 5
_PACKAGES = {
    "en": "eng", "de": "deu", "fr": "fra", "es": "spa", "it": "ita", "pt": "por", "nl": "nld", "pl": "pol",
    "hu": "hun", "sv": "swe", "da": "dan", "fi": "fin", "cs": "ces", "ro": "ron",
}  # fmt: skip
_LEAST_INK = 0.002
_SECONDS_TO_RENDER = 5
_ONE_COLUMN, _ANY_LAYOUT = "4", "3"
_CJK_GAP = re.compile(r"(?<=[\u3000-\u9fff\uff00-\uffef]) | (?=[\u3000-\u9fff\uff00-\uffef])")


class _Word(NamedTuple):
    row: tuple[str, ...]
    left: int
    right: int
    bottom: int
    confidence: float
    text: str


class _Reading(NamedTuple):
    confidence: float
    language: str
    words: list[_Word]


class OcrReader:
    """Reads the scanned pages of one PDF, and remembers their language and rotation."""

    def __init__(self) -> None:
        if not shutil.which("tesseract"):
            raise Unreadable(
                "the PDF has scanned pages, and Tesseract is not installed. Install tesseract-ocr."
            )
        installed = set(_tesseract("--list-langs").splitlines()[1:]) - {"osd"}
        if not installed:
            raise Unreadable("the PDF has scanned pages, and Tesseract has no language. Install one for it.")
        self._languages = sorted(installed, key=lambda name: (name != "eng", name))[:_MOST_LANGUAGES]
        self._is_settled = False
        self._turn = 0

    def lines(self, page: pdfium.PdfPage, number: int) -> list[Line] | None:
        """None when the page has marks on it that cannot be read."""
        allow_more_time(_SECONDS_TO_RENDER)
        scale = min(_DOTS_PER_POINT, _LONGEST_SIDE / max(page.get_size()))
        image = page.render(scale=scale, grayscale=True).to_pil().convert("L")
        has_ink = sum(image.histogram()[:128]) > _LEAST_INK * image.width * image.height
        # A sheet may lie on its side or upside down, and the next one most likely lies the same way.
        for turn in dict.fromkeys((self._turn, 0, 90, 270, 180)):
            reading = self._read(image.rotate(turn, expand=True), round(72 * scale))
            if reading.confidence >= _LEGIBLE and not _runs_upwards(reading.words):
                self._turn = turn
                self._prefer(reading)
                return _lines(reading.words, scale, number)
            if not has_ink:
                return []
        return None

    def _read(self, image: Image, dpi: int) -> _Reading:
        file = io.BytesIO()
        image.save(file, "PPM")
        # Left to itself, Tesseract takes the numbers in front of a list for a column of their own.
        layout = _ANY_LAYOUT if _has_columns(image) else _ONE_COLUMN
        best = _Reading(0, "", [])
        for language in self._languages:
            options = "-l", language, "--dpi", str(dpi), "--psm", layout, "-c", "tessedit_create_tsv=1"
            words = _words(_tesseract("stdin", "stdout", *options, image=file.getvalue()))
            confidence = sum(word.confidence for word in words) / (len(words) or 1)
            # English reads German with confidence, too, but loses its umlauts.
            is_native = _PACKAGES.get(language_of([" ".join(word.text for word in words)])) == language
            best = max(best, _Reading(confidence + _NATIVE_BONUS * is_native, language, words))
            if self._is_settled and best.confidence >= _LEGIBLE:
                break
        return best

    def _prefer(self, reading: _Reading) -> None:
        if len(reading.words) > _TELLING_WORDS:
            self._languages.sort(key=lambda language: language != reading.language)
            self._is_settled = True


def _tesseract(*arguments: str, image: bytes = b"") -> str:
    # Tesseract's own threads make it slower on a busy machine.
    environment = os.environ | {"OMP_THREAD_LIMIT": "1"}
    try:
        done = subprocess.run(
            ["tesseract", *arguments],
            input=image,
            capture_output=True,
            env=environment,
            timeout=MAX_SECONDS_PER_SCAN,
            check=True,
        )
    except subprocess.TimeoutExpired:
        raise Unreadable(f"a scanned page took longer than the limit of {MAX_SECONDS_PER_SCAN} s.") from None
    except subprocess.CalledProcessError as error:
        raise Unreadable(
            f"Tesseract failed: {error.stderr.decode(errors='replace').strip()[-200:]}"
        ) from None
    return done.stdout.decode(errors="replace")


def _has_columns(image: Image) -> bool:
    """A white strip runs down the middle of the page, with ink on both sides."""
    body = image.crop((0, image.height // 5, image.width, image.height * 4 // 5))
    shades = body.resize((200, 1), Resampling.BOX).tobytes()
    ink = [max(shades) - shade for shade in shades]
    sides = min(median(ink[40:80]), median(ink[120:160]))
    return sides > 2 and any(max(ink[x : x + 2]) < sides / 8 for x in range(85, 115))


def _words(table: str) -> list[_Word]:
    words = []
    for cells in (line.split("\t") for line in table.splitlines()[1:]):
        if len(cells) == 12 and cells[11].strip():
            left, top, width, height = map(int, cells[6:10])
            words.append(
                _Word(tuple(cells[2:5]), left, left + width, top + height, float(cells[10]), cells[11])
            )
    return words


def _runs_upwards(words: list[_Word]) -> bool:
    """Tesseract may read a page that lies on its side, but then the places of its lines mean nothing."""
    pairs = [(a, b) for a, b in pairwise(words) if a.row == b.row]
    return sum(abs(b.bottom - a.bottom) > abs(b.left - a.left) for a, b in pairs) > len(pairs) / 2


def _lines(words: list[_Word], scale: float, number: int) -> list[Line]:
    rows: dict[tuple[str, ...], list[_Word]] = defaultdict(list)
    for word in words:
        rows[word.row].append(word)
    lines = []
    for row in rows.values():
        line = Line(_CJK_GAP.sub("", " ".join(word.text for word in row)), number, unstyled=True)
        line.left, line.right = row[0].left / scale, row[-1].right / scale
        line.baseline = median(word.bottom for word in row) / scale
        # Heights in a scan vary with the letters of a line, so all lines count as one size.
        line.size = 11
        lines.append(line)
    return lines
