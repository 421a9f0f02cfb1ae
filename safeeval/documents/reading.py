"""From the bytes of a file to a document."""

from pathlib import Path, PurePath

from safeeval.documents.document import Document
from safeeval.documents.isolation import parse_apart
from safeeval.documents.limits import MAX_FILE_BYTES, MEGABYTE, Unreadable
from safeeval.documents.readers.formats import FORMAT_OF_SUFFIX, format_of
from safeeval.errors import InputError

READER_VERSION = 3
"""Goes up whenever the same bytes could give other clauses or identities."""

SUFFIXES = frozenset(FORMAT_OF_SUFFIX)

_SMALL_TEXT = 50_000
"""Up to this size, Markdown and text are read in less time than a process takes to start."""


def read_file(path: Path) -> Document:
    try:
        if path.exists() and not path.is_file():
            raise InputError(str(path), "this is not a file. Name one document.")
        with path.open("rb") as file:
            data = file.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        raise InputError(str(path), f"the file cannot be opened: {error.strerror}.") from error
    return read_document(data, str(path))


def read_document(data: bytes, name: str) -> Document:
    """Blocks until the file is read. Safe to call from any thread."""
    try:
        document = _parsed(data, name)
    except InputError as refusal:
        raise InputError(name, refusal.problem) from None
    return document if document.title else document.model_copy(update={"title": PurePath(name).stem})


def _parsed(data: bytes, name: str) -> Document:
    if len(data) > MAX_FILE_BYTES:
        raise Unreadable(f"the file is larger than the limit of {MAX_FILE_BYTES // MEGABYTE} MB. Split it.")
    file_format = format_of(data, name)
    if file_format in ("markdown", "text") and len(data) <= _SMALL_TEXT:
        from safeeval.documents.parsing import parse

        return parse(data, file_format)
    return parse_apart(data, file_format)
