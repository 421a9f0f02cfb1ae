"""The outline while it is being built."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from safeeval.documents.blocks import Block, Kind
from safeeval.documents.limits import MAX_CLAUSE_DEPTH, Unreadable
from safeeval.documents.structure.labels import item_of
from safeeval.documents.structure.numerals import Ordinal, follows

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

    def adopt(self, child: "Node") -> "Node":
        if sum(1 for _ in self.lineage()) > MAX_CLAUSE_DEPTH:
            raise Unreadable(f"clauses are nested deeper than the limit of {MAX_CLAUSE_DEPTH} levels.")
        if child.form == "annex" or self.kind == "annex":
            child.kind = "annex"
        child.parent, child.position = self, len(self.paragraphs)
        self.children.append(child)
        return child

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


class Outline(NamedTuple):
    """A document's title, its tree of clauses, and the text that is in none of them."""

    title: str
    root: Node
    asides: list[Block]


def control(name: str, title: str) -> Node:
    """A control of a list or a catalog, which is cited by its id."""
    return Node("code", name, name, "control", heading=title)


def point(label: str, parent: Node, heading: str = "") -> Node:
    """The next point under `parent`, for a format that marks its labels."""
    item = item_of(label) or item_of(f"{label}.")
    if item is None or item.rest:
        return Node("item", number=label.strip("()[].: "), shape=".", heading=heading)
    last = parent.children[-1] if parent.children else Node("item", ordinal=(0,))
    # After (h), an (i) is a letter. At the start of a list it is a numeral.
    fitting = (system for system, ordinal in item.readings.items() if follows(last.ordinal, ordinal))
    system = next(fitting, last.family if last.family in item.readings else next(iter(item.readings)))
    return Node("item", "", item.number, system, item.shape, item.readings[system], heading)
