"""Which reader a file needs, by its content before its name, and the text of one that is text."""

import re
from contextlib import suppress
from pathlib import Path, PurePath
from typing import Literal

from safeeval.decoding import decode
from safeeval.documents.limits import Unreadable, check_length

Format = Literal["pdf", "docx", "html", "markdown", "text", "odt", "rtf", "xml", "oscal", "controls"]

FORMAT_OF_SUFFIX: dict[str, Format] = {
    ".pdf": "pdf",
    ".docx": "docx",
    ".html": "html",
    ".htm": "html",
    ".xhtml": "html",
    ".md": "markdown",
    ".markdown": "markdown",
    ".txt": "text",
    ".text": "text",
    ".odt": "odt",
    ".rtf": "rtf",
    ".xml": "xml",
    ".akn": "xml",
    ".json": "oscal",
    ".csv": "controls",
    ".tsv": "controls",
    ".xlsx": "controls",
}
_SAVE_AS = "Save it as PDF, DOCX, HTML or text, or a list of controls as xlsx or CSV."
_OLE = b"\xd0\xcf\x11\xe0"
_FOREIGN = {
    b"\x89PNG": "an image",
    b"\xff\xd8\xff": "an image",
    b"GIF89a": "an image",
    b"\x1f\x8b": "a gzip archive",
}
_PAGE = re.compile(rb"(?:<\?xml[^>]*>\s*)?<(?:!doctype html|html)", re.IGNORECASE)
_CATALOG = re.compile(
    rb'\{\s*(?:"\$schema"\s*:\s*"[^"]*"\s*,\s*)?(?:"catalog"\s*:\s*\{|"profile"\s*:\s*\{\s*"uuid")'
)
_HEAD_BYTES = 2000
_RESIDUE = re.compile(r"\x1b\[[\d;]*m|[\x00\ufeff]")
_LINE_END = re.compile(r"\r\r?\n|\r")


def text_in(data: bytes) -> str:
    """With one kind of line end, and without the colour codes and NULs that an export leaves."""
    text = _LINE_END.sub("\n", _RESIDUE.sub("", decode(data, "")))
    check_length(len(text), text.count("\n"))
    return text


def format_of(data: bytes, name: str) -> Format:
    suffix = PurePath(name).suffix.lower()
    if suffix not in FORMAT_OF_SUFFIX:
        kind = f"{suffix} files are" if suffix else "a file with no extension is"
        raise Unreadable(f"{kind} not supported. {_SAVE_AS}")
    named = FORMAT_OF_SUFFIX[suffix]
    if not data or data.isspace():
        raise Unreadable("the file is empty. Check that it was saved in full.")
    if data.startswith(b"%PDF-") or (named == "pdf" and b"%PDF-" in data[:1024]):
        return "pdf"
    if data.startswith(b"PK\x03\x04"):
        return _format_of_archive(data, named)
    if _head(data).startswith(b"{\\rtf"):
        return "rtf"
    if data.startswith(_OLE):
        if "EncryptedPackage".encode("utf-16-le") in data:
            raise Unreadable("the file is encrypted. Save a copy without a password.")
        raise Unreadable(f"this is an old binary Office file, which is not supported. {_SAVE_AS}")
    # Windows gives a copy its full size first, and fills it in afterwards.
    if data.endswith(bytes(1024)):
        raise Unreadable("the file is truncated: its end is all zero bytes. Copy it again.")
    for magic, kind in _FOREIGN.items():
        if data.startswith(magic):
            raise Unreadable(f"this is {kind}, which is not supported. {_SAVE_AS}")
    if data.startswith(b"version https://git-lfs"):
        raise Unreadable("this is a Git LFS pointer, not the document. Run `git lfs pull`.")
    is_page = bool(_PAGE.match(_head(data)))
    if suffix in (".pdf", ".docx", ".odt", ".rtf", ".xlsx") or (is_page and named in ("oscal", "controls")):
        # Most often a login or error page that was saved in place of the download.
        found = "a web page" if is_page else "damaged or of another format"
        kind = f"{'a' if suffix in ('.pdf', '.docx', '.csv', '.tsv', '.json') else 'an'} {suffix[1:].upper()}"
        raise Unreadable(f"this is not {kind} file: it is {found}. Download or export it again.")
    return "html" if is_page else named


def is_catalog(path: Path) -> bool:
    """Tells OSCAL from a template or any other JSON, by how the file starts."""
    with suppress(OSError):
        if path.suffix.lower() == ".json" and path.is_file():
            with path.open("rb") as file:
                return bool(_CATALOG.match(_head(file.read(_HEAD_BYTES))))
    return False


def _head(data: bytes) -> bytes:
    return data[:_HEAD_BYTES].replace(b"\0", b"").lstrip(b"\xef\xbb\xbf\xff\xfe \t\r\n")


def _format_of_archive(data: bytes, named: Format) -> Format:
    """An archive lists the names of its parts unpacked."""
    parts: dict[Format, bytes] = {"docx": b"word/document", "controls": b"xl/workbook", "odt": b"content.xml"}
    found = [kind for kind, part in parts.items() if part in data]
    return named if named in found or (not found and named in parts) else next(iter(found), "docx")
