"""Printing. Regulation text and model output pass through here, and stay text."""

import json
import re
import sys
from collections.abc import Iterable
from functools import cache
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from rich.console import Console
    from rich.table import Table

# Escapes, other control codes, and the marks that reorder text on the screen.
_UNPRINTABLE = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def inert(text: object) -> str:
    return _UNPRINTABLE.sub("\ufffd", str(text).replace("\r\n", "\n"))


@cache
def console(stderr: bool = False) -> "Console":
    """Markup is off, so brackets in a string are only brackets. Style with `rich.text.Text` or `style=`."""
    from rich.console import Console

    wide = None if (sys.stderr if stderr else sys.stdout).isatty() else 160
    return Console(stderr=stderr, markup=False, emoji=False, highlight=False, width=wide)


def say(text: str = "", style: str | None = None, *, stderr: bool = False) -> None:
    console(stderr).print(inert(text), style=style, soft_wrap=True)


def complain(text: str) -> None:
    say(f"error: {text}", "red", stderr=True)


def table(title: str, columns: list[str], rows: list[list[object]]) -> "Table":
    from rich import box
    from rich.table import Table
    from rich.text import Text

    shown = Table(title=Text(inert(title), "bold"), title_justify="left", box=box.SIMPLE_HEAD, pad_edge=False)
    for column in columns:
        shown.add_column(Text(inert(column)), overflow="fold")
    for row in rows:
        shown.add_row(*(Text("" if cell is None else inert(cell)) for cell in row))
    return shown


def print_json(value: object) -> None:
    """Takes records, times and plain values. All but ASCII is escaped, so no terminal acts on it."""
    sys.stdout.write(_as_json(value, indent=2) + "\n")


def print_json_list(values: Iterable[object]) -> None:
    """One value to a line, for a list that may not fit in memory."""
    sys.stdout.write("[")
    for place, value in enumerate(values):
        sys.stdout.write(f"{',' if place else ''}\n{_as_json(value, indent=None)}")
    sys.stdout.write("\n]\n")


def _as_json(value: object, indent: int | None) -> str:
    from pydantic_core import to_jsonable_python

    return json.dumps(to_jsonable_python(value), indent=indent).replace("\x7f", "\\u007f")
