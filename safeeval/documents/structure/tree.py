"""The outline while it is being built."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Literal

from safeeval.documents.blocks import Kind
from safeeval.documents.structure.numerals import Ordinal

Form = Literal["root", "annex", "division", "unit", "code", "heading", "item", "recital", "loose"]
"""A unit is what is cited first, such as an article. A division groups units. Loose text is unlabelled."""


@dataclass(eq=False, slots=True)
class Node:
    """A clause while the tree is being built."""

    form: Form
    name: str = ""
    number: str = ""
    family: str = ""
    """The word of a named label, or the counting system of an item."""
    shape: str = ""
    ordinal: Ordinal = ()
    heading: str = ""
    anchor: str = ""
    attributes: str = ""
    level: int = 0
    indent: float = 0
    page: int | None = None
    kind: Kind = "provision"
    paragraphs: list[str] = field(default_factory=list)
    children: list["Node"] = field(default_factory=list)
    parent: "Node | None" = None
    position: int = 0
    """How many of its parent's paragraphs come before it."""
    citation: str = ""

    @property
    def text(self) -> str:
        return "\n".join(self.paragraphs)

    def adopt(self, child: "Node") -> None:
        child.parent, child.position = self, len(self.paragraphs)
        self.children.append(child)

    def walk(self) -> Iterator["Node"]:
        """All that is under it, in the order of the text."""
        for child in self.children:
            yield child
            yield from child.walk()

    def lineage(self) -> Iterator["Node"]:
        """Itself, then each node above it."""
        node: Node | None = self
        while node:
            yield node
            node = node.parent
