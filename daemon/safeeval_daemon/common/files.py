"""Writing what a command exports."""

from pathlib import Path

from safeeval.errors import InputError

_SQLITE = b"SQLite format 3\0"


def write_file(path: Path, text: str) -> None:
    try:
        if path.is_file():
            with path.open("rb") as old:
                if old.read(len(_SQLITE)) == _SQLITE:
                    raise InputError(str(path), "is a database, and would be lost. Write to another file.")
        path.write_text(text, encoding="utf-8", newline="")
    except OSError as error:
        raise InputError(str(path), f"cannot be written: {error.strerror}. Choose another place.") from None
