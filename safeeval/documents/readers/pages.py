"""Lines with their place on a page, as both the text layer of a PDF and OCR give them."""

from dataclasses import dataclass, field

from safeeval.documents.blocks import Block
from safeeval.documents.structure.labels import label_of
from safeeval.documents.structure.titles import is_closed

_SHORTEST_FULL_LINE = 40


@dataclass(slots=True)
class Line(Block):
    """A line and its place in points, with the baseline measured from the top of the page."""

    left: float = 0
    right: float = 0
    baseline: float = 0
    size: float = 10
    is_emphasised: bool = False
    note: str = ""
    """The raised footnote number that it starts with."""
    marks: list[str] = field(default_factory=list)
    """The raised numbers in the rest of it."""


@dataclass(slots=True)
class Page:
    """The size of a page, in points, and its lines."""

    width: float
    height: float
    lines: list[Line]


def runs_on(before: Line, line: Line) -> bool:
    """The line goes on with a sentence. In a text that is all capitals, its first letter cannot show that."""
    if line.text[0].islower():
        return True
    is_in_capitals = before.text[-12:].isupper() and line.text[:12].isupper() and not before.is_emphasised
    is_open = len(before.text) >= _SHORTEST_FULL_LINE and not is_closed(before.text)
    return is_in_capitals and is_open and not label_of(line.text)
