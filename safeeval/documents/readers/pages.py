"""Lines with their place on a page, as both the text layer of a PDF and OCR give them."""

from dataclasses import dataclass, field

from safeeval.documents.blocks import Block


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
