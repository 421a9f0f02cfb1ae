"""A file of rows, in any of the formats that people keep them in: CSV, xlsx and JSON."""

import csv
import difflib
import io
import json
import re
import unicodedata
import warnings
import zipfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, field
from itertools import chain, islice
from pathlib import Path
from typing import Any

from safeeval.decoding import decode
from safeeval.errors import InputError

MAX_BYTES = 256 * 2**20
MAX_ROWS = 100_000
MAX_COLUMNS = 500
MAX_ROW_CHARACTERS = 16_000_000
MAX_WORKBOOK_BYTES = 64 * 2**20
"""Unpacked, pictures aside."""
_MAX_LINES = 2_000_000
"""Empty ones count. A spreadsheet that was formatted to its end has about half as many."""
_MAX_TITLE_LINES = 50
_MAX_DEPTH = 100
_DELIMITERS = ",;\t|"
_LINE = re.compile(r"[^\r\n]*(?:\r\n?|\n)|[^\r\n]+")
# Apostrophes count too, so that a text that began with one comes back with it.
_FORMULA = re.compile(r"'*(?:[\t\r]|\s*[=+\-@＝＋－＠])")
_GAP = re.compile(r"[\s,\ufeff]*")
_STARTS_AS_JSON = re.compile(r'\s*(\[\s*)?(\{\s*["\'}]|\]\s*$)')
_ONE_A_LINE = 'Write one object a line, such as {"id": "q1", "prompt": "…"}.'
_SAVE_AGAIN = "Save the sheet as CSV UTF-8, or as xlsx with no password."


def column_name(written: str) -> str:
    return re.sub(r"[\s-]+", "_", written.strip("\ufeff\u200b").strip().lower())


@dataclass(frozen=True)
class Columns:
    """The columns that a kind of table has, and the other names that people give them."""

    names: Mapping[str, Sequence[str]]
    """Our name for each, with its other names, the likeliest first."""
    needed: Sequence[str]
    """A header has at least one of these."""
    advice: str = ""
    """For a file in which no header is found."""
    chosen: Mapping[str, str] = field(default_factory=dict)
    """Our name, and the column that the user says holds it."""
    checks_spelling: bool = True
    """Not where any name is as good as another, as among a template's variables."""

    def resolve(self, header: Sequence[str]) -> dict[str, str]:
        """Our name for each column of the header that has one."""
        found = {column_name(theirs): ours for ours, theirs in self.chosen.items()}
        written = {name.rstrip("_*:"): name for name in header} | {name: name for name in header}
        for ours, others in self.names.items():
            if ours not in self.chosen:
                present = (written[each] for each in (ours, *map(column_name, others)) if each in written)
                if name := next((each for each in present if each not in found), None):
                    found[name] = ours
        return {name: ours for name, ours in found.items() if name in header}

    def rank(self, header: Sequence[str]) -> int:
        """How much a line looks like the header. A title may hold one column's name, and ranks lower."""
        known = self.resolve(header).values()
        if not any(name in known for name in self.needed):
            return 0
        return 3 if len(known) > 1 else min(2, sum(map(bool, header)))


@dataclass(frozen=True)
class Row:
    """A row of a table, whatever its format, that knows its line."""

    file: str
    line: int
    cells: dict[str, Any]
    """By our names."""
    others: dict[str, Any] = field(default_factory=dict)
    """The columns that have no name of ours."""
    written_as: Mapping[str, str] = field(default_factory=dict)
    """What the file calls each of our columns."""

    def error(self, problem: str) -> InputError:
        return InputError(f"{self.file}, line {self.line}", problem)

    def text(self, column: str) -> str:
        """As written; empty when the cell is absent or blank."""
        return self.checked(column, self.cells.get(column))

    def checked(self, column: str, value: object) -> str:
        if value is None:
            return ""
        if isinstance(value, bool):
            return str(value).lower()
        if not isinstance(value, str):
            raise self.error(f"{column} must be text, not a list or an object.")
        if re.search("[\ud800-\udfff]", value):
            raise self.error(f"{column} holds half of a Unicode character. Remove that \\u escape.")
        return value if value.strip() else ""

    def required(self, column: str) -> str:
        if text := self.text(column):
            return text
        raise self.error(f"there is no {column}. Add one, or remove the row.")

    def name(self, column: str) -> str:
        """For a value that ends up in a label or a key."""
        name = unicodedata.normalize("NFC", " ".join(self.text(column).split()))
        if len(name) > 200 or re.search(r"[\x00-\x1f\x7f-\x9f]", name):
            raise self.error(f"{column} must be at most 200 visible characters. Shorten it.")
        return name


class Header:
    """The names of a table's columns, checked once for all the rows under them."""

    def __init__(self, written: Iterable[str], columns: Columns, place: str) -> None:
        self.names = [column_name(name) for name in written]
        if len(self.names) > MAX_COLUMNS:
            raise InputError(place, f"there are more than {MAX_COLUMNS} columns. Remove those not needed.")
        self._ours = columns.resolve(self.names)
        self._written_as = {ours: name for name, ours in self._ours.items()}
        absent = [name for name in columns.names if name not in self._written_as and name[0] != "_"]
        absent = absent if columns.checks_spelling else []
        known = {column_name(name) for ours, others in columns.names.items() for name in (ours, *others)}
        for name in self.names:
            if name in self._ours and self.names.count(name) > 1:
                raise InputError(place, f"{name} appears twice. Keep one.")
            # A misspelt column would leave a default in silence.
            if name not in known and name not in self._ours and not name.startswith("__"):
                for close in difflib.get_close_matches(name, absent, n=1, cutoff=0.82):
                    raise InputError(
                        place, f"{name!r} looks like {close!r}. Correct it, or name it otherwise."
                    )

    def row(self, file: str, line: int, values: Iterable[Any]) -> Row:
        row = Row(file, line, {}, {}, self._written_as)
        for name, value in zip(self.names, values, strict=False):
            if name in self._ours:
                row.cells[self._ours[name]] = value
            elif name:
                row.others[name] = value
        return row

    def is_repeated_in(self, cells: Sequence[str]) -> bool:
        return len(cells) >= len(self.names) and all(
            column_name(cell[:300]) == name for name, cell in zip(self.names, cells, strict=False)
        )


def check_spelling(column: str, rows: Sequence[Row]) -> None:
    """`Fees` beside `fees` would split one rate in two, and nobody would be told."""
    first: dict[str, Row] = {}
    for row in rows:
        name = row.name(column)
        other = first.setdefault(unicodedata.normalize("NFKC", name).casefold().rstrip("."), row)
        if name != other.name(column):
            raise row.error(f"the {column} {name!r} is {other.name(column)!r} on line {other.line}. Use one.")


def check_unique(ids: Sequence[str], rows: Sequence[Row]) -> None:
    first: dict[str, Row] = {}
    for id_, row in zip(ids, rows, strict=True):
        if first.setdefault(id_, row) is not row:
            raise row.error(f"the id {id_!r} is already on line {first[id_].line}. Give each row its own.")


def neutralised(text: str) -> str:
    return f"'{text}" if _FORMULA.match(text) else text


def _restored(text: str) -> str:
    return text[1:] if text.startswith("'") and _FORMULA.match(text) else text


def _trimmed(cells: list[str]) -> list[str]:
    while cells and not cells[-1].strip():
        cells.pop()
    return cells


def _no_header(file: str, columns: Columns, first: str) -> InputError:
    wanted = " and ".join(map(repr, columns.chosen.values())) or columns.needed[0]
    start = f" It starts with {first.strip()[:200]!r}." if first.strip() else ""
    return InputError(file, f"no row names the columns: none has {wanted}.{start} {columns.advice}".strip())


def _too_long(file: str) -> InputError:
    return InputError(file, f"it has more than {MAX_ROWS:,} rows. Split it, or take a sample.")


def _csv_rows(text: str, file: str, columns: Columns) -> Iterator[Row]:
    if max(text.count("\n"), text.count("\r")) > _MAX_LINES:
        raise _too_long(file)
    csv.field_size_limit(max(csv.field_size_limit(), MAX_ROW_CHARACTERS))
    lines = _lines(text, file)
    top = list(islice(lines, _MAX_TITLE_LINES))
    start, delimiter, names = _find_header(top, file, columns)
    header = Header(names, columns, f"{file}, line {start + 1}")
    body: Iterable[str] = chain(top[start + 1 :], lines)
    if not top[start].endswith("\n") or top[start].endswith("\r\n"):
        # Whatever changed the ends of the lines changed those inside the cells too.
        body = (re.sub(r"\r\n?", "\n", line) for line in body)
    reader = csv.reader(body, delimiter=delimiter, skipinitialspace=True, strict=True)
    line = start + 2
    try:
        for cells in reader:
            if "".join(cells).strip() and not header.is_repeated_in(cells):
                row = header.row(file, line, map(_restored, cells))
                if "".join(cells[len(names) :]).strip():
                    raise row.error(
                        f"there are more cells than columns. Put text with {delimiter!r} in quotes."
                    )
                yield row
            line = start + 2 + reader.line_num
    except csv.Error:
        problem = 'a quotation mark is not closed, or text follows it. Inside quotes, write " as "".'
        raise InputError(f"{file}, line {line}", problem) from None


def _lines(text: str, file: str) -> Iterator[str]:
    for number, line in enumerate(_LINE.finditer(text), 1):
        if line.end() - line.start() > MAX_ROW_CHARACTERS:
            raise _too_wide(f"{file}, line {number}")
        yield line[0]


def _too_wide(place: str) -> InputError:
    return InputError(place, f"the row has more than {MAX_ROW_CHARACTERS:,} characters. Shorten it.")


def _find_header(lines: list[str], file: str, columns: Columns) -> tuple[int, str, list[str]]:
    """Titles and Excel's `sep=` lie above it."""
    delimiters, candidates = _DELIMITERS, []
    for number, line in enumerate(lines):
        if declared := re.match(r'"?sep=([^\w"\r\n ])', line, re.IGNORECASE):
            delimiters = declared[1] + delimiters
        for delimiter in delimiters:
            with suppress(csv.Error):
                # An unnamed last column would swallow the overflow of a row with a bare comma.
                cells = _trimmed(
                    next(csv.reader([line[:50_000]], delimiter=delimiter, skipinitialspace=True))
                )
                # A table of one column has no separator, and its cells may hold any.
                separator = delimiter if delimiter in line else "\x1f"
                candidates.append((columns.rank(list(map(column_name, cells))), number, separator, cells))
    if not (rank := max((each[0] for each in candidates), default=0)):
        raise _no_header(file, columns, lines[0])
    return next((number, separator, cells) for each, number, separator, cells in candidates if each == rank)


def _workbook_rows(data: bytes, file: str, columns: Columns) -> Iterator[Row]:
    """Of every visible sheet that has the header."""
    first, found = "", False
    for place, lines in _sheets(data, file):
        top = list(islice(lines, _MAX_TITLE_LINES))
        ranks = [columns.rank(list(map(column_name, cells))) for _, cells in top]
        if not any(ranks):
            first = first or ", ".join(top[0][1] if top else ())
            continue
        found, start = True, ranks.index(max(ranks))
        header = Header(top[start][1], columns, f"{place}, line {top[start][0]}")
        for line, cells in chain(top[start + 1 :], lines):
            if not header.is_repeated_in(cells):
                yield header.row(place, line, chain(map(_restored, cells), [""] * len(header.names)))
    if first and not found:
        raise _no_header(file, columns, first)


def _sheets(data: bytes, file: str) -> Iterator[tuple[str, Iterator[tuple[int, list[str]]]]]:
    # openpyxl streams rows. A reader that lays out the whole sheet needs gigabytes for one far-off cell.
    import openpyxl

    def lines(sheet: Any) -> Iterator[tuple[int, list[str]]]:
        sheet.reset_dimensions()
        try:
            for number, values in enumerate(sheet.iter_rows(), 1):
                if number > _MAX_LINES:
                    raise _too_long(file)
                if cells := _trimmed([_cell_text(value) for value in values[: MAX_COLUMNS + 1]]):
                    yield number, cells
        except (ValueError, LookupError, SyntaxError, zipfile.BadZipFile):
            raise InputError(file, f"the workbook is damaged. {_SAVE_AGAIN}") from None

    try:
        parts = zipfile.ZipFile(io.BytesIO(data)).infolist()
        if sum(part.file_size for part in parts if "/media/" not in part.filename) > MAX_WORKBOOK_BYTES:
            raise InputError(file, f"it unpacks to more than {MAX_WORKBOOK_BYTES // 2**20} MB. Split it.")
        with warnings.catch_warnings(action="ignore"):
            book = openpyxl.load_workbook(
                io.BytesIO(data), read_only=True, data_only=True, keep_links=False, rich_text=True
            )
    except InputError:
        raise
    except Exception:  # openpyxl passes on whatever its parsers raise.
        raise InputError(file, f"it is no xlsx workbook, or a damaged one. {_SAVE_AGAIN}") from None
    with closing(book):
        visible = [sheet for sheet in book.worksheets if sheet.sheet_state == "visible"]
        for sheet in visible:
            yield f"{file}, sheet {sheet.title}" if len(visible) > 1 else file, lines(sheet)


def _cell_text(cell: Any) -> str:
    """As the sheet shows it, without what is struck out."""
    if (value := cell.value) is None:
        return ""
    is_struck = cell.has_style and cell.font.strike
    if isinstance(value, list):
        value = "".join(
            str(run) for run in value if not (is_struck if isinstance(run, str) else run.font.strike)
        )
    elif is_struck:
        return ""
    # The id 1.10 is the number 1.1 with two places.
    if type(value) in (int, float) and re.fullmatch(r"0\.0{1,9}", cell.number_format):
        return f"{value:.{len(cell.number_format) - 2}f}"
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float):
        return f"{value:.15g}"
    # A workbook writes a carriage return as _x000D_.
    return str(value).replace("_x000D_", "").removesuffix(" 00:00:00")


class Numeral(str):
    """A number, as it was typed."""


def _unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    cells = dict(pairs)
    if len(cells) < len(pairs):
        raise ValueError("a key appears twice in one object. Keep one.")
    return cells


# Numbers stay as typed, so that the id 1.10 is not 1.1. pandas writes an empty cell as NaN.
DECODER = json.JSONDecoder(
    object_pairs_hook=_unique, parse_int=Numeral, parse_float=Numeral, parse_constant=lambda _: None
)


def _json_rows(text: str, file: str, columns: Columns) -> Iterator[Row]:
    position = _skip(text, 0)
    if text.startswith("[", position):
        if not text.rstrip().endswith("]"):
            raise InputError(file, "the JSON array is not closed. The file may be cut off; save it again.")
        text, position = text.rstrip()[:-1], position + 1
    line, counted = 1, 0
    headers: dict[tuple[str, ...], Header] = {}
    # The decoder sees only a window, so that one huge row is refused before it fills the memory.
    window, offset = text[: MAX_ROW_CHARACTERS * 5 // 4], 0
    while (position := _skip(text, position)) < len(text):
        line, counted = line + text.count("\n", counted, position), position
        place = f"{file}, line {line}"
        if position - offset > MAX_ROW_CHARACTERS // 4:
            window, offset = text[position : position + MAX_ROW_CHARACTERS * 5 // 4], position
        try:
            cells, end = _object(window, position - offset, place)
        except json.JSONDecodeError as error:
            is_cut = error.pos + 10 > len(window) or error.msg.startswith("Unterminated")
            if is_cut and offset + len(window) < len(text):
                raise _too_wide(place) from None
            at = json.JSONDecodeError(error.msg, text, offset + error.pos)
            cause = f"{at.msg.removesuffix(' at')} at line {at.lineno}, column {at.colno}"
            raise InputError(place, f"not valid JSON ({cause}). {_ONE_A_LINE}") from None
        position = offset + end
        if (keys := tuple(cells)) not in headers:
            headers[keys] = Header(keys, columns, place)
        yield headers[keys].row(file, line, cells.values())


def _skip(text: str, position: int) -> int:
    gap = _GAP.match(text, position)
    return gap.end() if gap else position


def _check_depth(value: Any) -> None:
    """What can only just be parsed could not be written out again."""
    level: list[Any] = [[value]]
    for _ in range(_MAX_DEPTH + 1):
        inner = (each.values() if isinstance(each, dict) else each for each in level)
        if not (level := [each for each in chain.from_iterable(inner) if isinstance(each, dict | list)]):
            return
    raise RecursionError


def _object(text: str, position: int, place: str) -> tuple[dict[str, Any], int]:
    try:
        value, end = DECODER.raw_decode(text, position)
        _check_depth(value)
    except json.JSONDecodeError:
        raise
    except ValueError as error:
        raise InputError(place, str(error)) from None
    except RecursionError:
        raise InputError(place, f"it nests too deeply. {_ONE_A_LINE}") from None
    if not isinstance(value, dict):
        raise InputError(place, f"this is not a JSON object. {_ONE_A_LINE}")
    return value, end


def without_fence(text: str) -> str:
    """A table copied from a chat comes in a Markdown fence. Line numbers stay as they were."""
    if text.startswith("```") and text.rstrip().endswith("```"):
        return re.sub(r"\A```\w*", "", text.rstrip()).removesuffix("```")
    return text


def read_bytes(path: Path, most: int = MAX_BYTES) -> bytes:
    try:
        with path.open("rb") as stream:
            data = stream.read(most + 1) if path.stat().st_size <= most else None
    except OSError as error:
        raise InputError(str(path), f"cannot be read: {error.strerror}. Check the path.") from None
    if data is None or len(data) > most:
        raise InputError(str(path), f"it is larger than {most // 2**20} MB. Split it.")
    return data


def bounded(rows: Iterable[Row], file: str) -> list[Row]:
    listed: list[Row] = []
    size = 0
    for row in rows:
        listed.append(row)
        if len(listed) > MAX_ROWS:
            raise _too_long(file)
        # A template or a workbook's shared text can stand in any number of rows.
        size += sum(len(str(cell)) for cell in (*row.cells.values(), *row.others.values()))
        if size > MAX_BYTES:
            raise InputError(
                file, f"written out, its rows are larger than {MAX_BYTES // 2**20} MB. Split it."
            )
    if not listed:
        raise InputError(file, "it has no rows. Add at least one.")
    return listed


def rows_in(data: bytes, file: str, columns: Columns) -> list[Row]:
    if data.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        return bounded(_workbook_rows(data, file, columns), file)
    text = without_fence(decode(data, file))
    is_json = file.lower().endswith((".json", ".jsonl", ".ndjson")) or _STARTS_AS_JSON.match(text)
    return bounded((_json_rows if is_json else _csv_rows)(text, file, columns) if text.strip() else (), file)


def read_rows(path: Path, columns: Columns) -> list[Row]:
    return rows_in(read_bytes(path), str(path), columns)
