"""Bytes as text, in whichever encoding they were saved."""

from safeeval.errors import InputError

# Among all the encodings that there ever were, a few accents fit some DOS code page by chance.
_IN_USE = (
    *("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "mac-roman", "iso8859-2"),
    *(f"cp{page}" for page in (874, 932, 949, *range(1250, 1258))),
    *("gb18030", "big5", "euc-jp", "koi8-r"),
)


def decode(data: bytes, source: str) -> str:
    """Line ends stay as they are, so that an exported prompt imports unchanged."""
    # It takes a tenth of a second, which a command that reads no file should not pay.
    import chardet

    found = chardet.detect(data, include_encodings=_IN_USE, max_bytes=len(data) + 1)
    encoding = found["encoding"] or "utf-8"
    if not encoding.lower().startswith(("utf", "ascii")):
        _refuse_damaged_utf8(data.decode(errors="replace"), source)
    try:
        return data.decode(encoding).removesuffix("\x1a")
    except UnicodeDecodeError:
        raise InputError(source, "this is binary data, or truncated text. Save it again as UTF-8.") from None


def _refuse_damaged_utf8(text: str, source: str) -> None:
    """For one stray byte, the whole file would pass as some code page, with all its other letters wrong."""
    stray = text.count("\ufffd")
    if 0 < 3 * stray <= len(text) - len(text.encode("ascii", "ignore")):
        line = text.count("\n", 0, text.index("\ufffd")) + 1
        raise InputError(source, f"it is UTF-8 but for a byte on line {line}. Retype that character.")
