"""Headings, paragraphs and tables that fit the terminal."""

from collections.abc import Callable, Iterable, Sequence
from typing import TypeVar

from rich.console import RenderableType
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from safeeval_daemon.common.terminal import console, inert, print_json, say, table

T = TypeVar("T")


def show_each(items: Sequence[T], show: Callable[[T], None], as_json: bool, when_none: str) -> None:
    if as_json:
        print_json(items)
    elif not items:
        say(when_none)
    else:
        for item in items:
            show(item)


def heading(text: str, style: str = "bold") -> None:
    say()
    console().print(Text(inert(text), style))


def note(text: str, style: str = "") -> None:
    """Indented, so that no line of it can pass for a heading."""
    _indented(Text(inert(text), style))


def grid(columns: Sequence[str], rows: Iterable[Sequence[object]], numbers: Iterable[str] = ()) -> None:
    """The columns named in `numbers` align right, and are the last to give up width."""
    shown = table("", list(columns), [])
    for row in rows:
        shown.add_row(*map(_cell, row))
    shown.title, shown.show_edge, shown.collapse_padding = None, False, True
    for name in numbers:
        column = shown.columns[columns.index(name)]
        column.justify, column.no_wrap = "right", True
    _indented(shown)


def _cell(value: object) -> RenderableType:
    """Leading spaces indent the whole cell, also where it wraps."""
    text = "" if value is None else inert(value)
    words = text.lstrip(" ")
    return Text(text) if words == text else Padding.indent(Text(words), len(text) - len(words))


def fields(*pairs: tuple[str, object]) -> None:
    """Labelled paragraphs. Those with nothing to say are left out."""
    shown = Table.grid(padding=(0, 2))
    shown.add_column(style="dim", no_wrap=True)
    shown.add_column(overflow="fold")
    for label, value in pairs:
        if value is not None and value != "":
            shown.add_row(Text(inert(label)), Text(inert(value)))
    _indented(shown)


def _indented(block: RenderableType) -> None:
    """Rich pads every line to the block's width, which wraps badly once it is pasted somewhere."""
    screen = console()
    for segments in screen.render_lines(block, screen.options.update_width(screen.width - 2), pad=False):
        line = Text.assemble("  ", *((segment.text, segment.style or "") for segment in segments))
        line.rstrip()
        screen.print(line, soft_wrap=True)
