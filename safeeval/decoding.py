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
    try:
        return data.decode(found["encoding"] or "utf-8").removesuffix("\x1a")
    except UnicodeDecodeError:
        raise InputError(source, "this is binary data, or truncated text. Save it again as UTF-8.") from None
