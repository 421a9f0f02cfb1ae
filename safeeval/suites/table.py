"""A file of rows, in any of the formats that people keep them in."""

import csv
import difflib
import io
import json
import re
import unicodedata
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from safeeval.decoding import decode
from safeeval.errors import InputError

_DELIMITERS = ",;\t|"
_MAX_TITLE_LINES = 50
# Apostrophes count too, so that a text that began with one comes back with it.
_FORMULA = re.compile(r"'*(?:[\t\r]|\s*[=+\-@＝＋－＠])")
_GAP = re.compile(r"[\s,\ufeff]*")
_MAX_BYTES = 256 * 2**20
_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_STARTS_AS_JSON = re.compile(r'\s*(\[\s*)?(\{\s*["\'}]|\]\s*$)')


def column_name(written: str) -> str:
    return re.sub(r"[\s-]+", "_", written.strip("\ufeff\u200b").strip().lower())


def check_columns(names: Sequence[str], known: Collection[str], place: str) -> None:
    """Other columns are the user's own notes, but a misspelt one would leave a default in silence."""
    absent = [name for name in known if name not in names]
    for name in names:
        if name in known:
            if names.count(name) > 1:
                raise InputError(place, f"{name} appears twice. Keep one.")
        elif close := difflib.get_close_matches(name, absent, n=1, cutoff=0.82):
            raise InputError(place, f"{name!r} looks like {close[0]!r}. Correct it, or name it otherwise.")


@dataclass(frozen=True)
class Row:
    """A row of a table, whatever its format, that knows its line."""

    file: str
    line: int
    cells: dict[str, Any]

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


def csv_rows(text: str, file: str, columns: Collection[str]) -> Iterator[Row]:
    csv.field_size_limit(max(csv.field_size_limit(), len(text)))
    lines = io.StringIO(text, newline="").readlines()
    start, delimiter, header = _find_header(lines, file, columns)
    check_columns(header, columns, f"{file}, line {start + 1}")
    body = lines[start + 1 :]
    if not lines[start].endswith("\n") or lines[start].endswith("\r\n"):
        # Whatever changed the ends of the lines changed those inside the cells too.
        body = [re.sub(r"\r\n?", "\n", line) for line in body]
    reader = csv.reader(body, delimiter=delimiter, skipinitialspace=True, strict=True)
    line = start + 2
    try:
        for cells in reader:
            row = Row(file, line, dict(zip(header, map(_restored, cells), strict=False)))
            if "".join(cells[len(header) :]).strip():
                raise row.error(f"there are more cells than columns. Put text with {delimiter!r} in quotes.")
            if "".join(cells).strip() and not _repeats(header, cells):
                yield row
            line = start + 2 + reader.line_num
    except csv.Error:
        problem = 'a quotation mark is not closed, or text follows it. Inside quotes, write " as "".'
        raise InputError(f"{file}, line {line}", problem) from None


def _repeats(header: list[str], cells: list[str]) -> bool:
    return len(cells) >= len(header) and all(
        column_name(cell) == name for name, cell in zip(header, cells, strict=False)
    )


def _find_header(lines: list[str], file: str, columns: Collection[str]) -> tuple[int, str, list[str]]:
    """The first line that names a prompt and another column. Titles and Excel's `sep=` lie above it."""
    delimiters = _DELIMITERS
    for number, line in enumerate(lines[:_MAX_TITLE_LINES]):
        if declared := re.match(r'"?sep=([^\w"\r\n ])', line, re.IGNORECASE):
            delimiters = declared[1] + delimiters
        for delimiter in delimiters:
            with suppress(csv.Error):
                cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
                header = [column_name(cell) for cell in cells]
                if "prompt" in header and len(set(header) & set(columns)) > 1:
                    # An unnamed last column would swallow the overflow of a row with a bare comma.
                    while not header[-1]:
                        header.pop()
                    return number, delimiter, header
    raise InputError(
        file, f"no row names the columns. Add one with prompt and others of {', '.join(columns)}."
    )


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


def json_rows(text: str, file: str, columns: Collection[str]) -> Iterator[Row]:
    position = _skip(text, 0)
    if text.startswith("[", position):
        if not text.rstrip().endswith("]"):
            raise InputError(file, "the JSON array is not closed. The file may be cut off; save it again.")
        text, position = text.rstrip()[:-1], position + 1
    line, counted = 1, 0
    names: dict[tuple[str, ...], list[str]] = {}
    while (position := _skip(text, position)) < len(text):
        line, counted = line + text.count("\n", counted, position), position
        place = f"{file}, line {line}"
        cells, position = _object(text, position, place)
        if (keys := tuple(cells)) not in names:
            names[keys] = [column_name(key) for key in keys]
            check_columns(names[keys], columns, place)
        yield Row(file, line, dict(zip(names[keys], cells.values(), strict=True)))


def _skip(text: str, position: int) -> int:
    gap = _GAP.match(text, position)
    return gap.end() if gap else position


def _object(text: str, position: int, place: str) -> tuple[dict[str, Any], int]:
    fix = 'Write one object a line, such as {"id": "q1", "prompt": "…"}.'
    try:
        value, end = DECODER.raw_decode(text, position)
    except json.JSONDecodeError as error:
        cause = f"{error.msg.removesuffix(' at')} at line {error.lineno}, column {error.colno}"
        raise InputError(place, f"not valid JSON ({cause}). {fix}") from None
    except ValueError as error:
        raise InputError(place, str(error)) from None
    except RecursionError:
        raise InputError(place, f"it nests too deeply. {fix}") from None
    if not isinstance(value, dict):
        raise InputError(place, f"this is not a JSON object. {fix}")
    return value, end


def _without_fence(text: str) -> str:
    """A table copied from a chat comes in a Markdown fence. Line numbers stay as they were."""
    if text.startswith("```") and text.rstrip().endswith("```"):
        return re.sub(r"\A```\w*", "", text.rstrip()).removesuffix("```")
    return text


def read_rows(path: Path, columns: Collection[str]) -> list[Row]:
    file = str(path)
    try:
        with path.open("rb") as stream:
            data = stream.read(_MAX_BYTES + 1)
    except OSError as error:
        raise InputError(file, f"cannot be read: {error.strerror}. Check the path.") from None
    if len(data) > _MAX_BYTES:
        raise InputError(file, f"it is larger than {_MAX_BYTES // 2**20} MB. Split it.")
    if data.startswith(_WORKBOOKS):
        raise InputError(file, "it is a workbook or an archive. Save the sheet as CSV UTF-8.")
    text = decode(data, file)
    text = _without_fence(text)
    is_json = path.suffix.lower() in (".json", ".jsonl", ".ndjson") or _STARTS_AS_JSON.match(text)
    rows = list((json_rows if is_json else csv_rows)(text, file, columns)) if text.strip() else []
    if not rows:
        raise InputError(file, "it has no rows. Add at least one.")
    return rows
