"""Where a numbered point belongs among the clauses that are open."""

from collections.abc import Sequence
from dataclasses import dataclass

from safeeval.documents.blocks import Block
from safeeval.documents.structure.labels import Item, Label
from safeeval.documents.structure.numerals import follows
from safeeval.documents.structure.titles import INTRODUCES
from safeeval.documents.structure.tree import Node

_WIDEST_GAP = 10
_INDENT_STEP = 0.6
_LEAPS = {("i", "l"), ("aa", "ab"), ("az", "ba")}
"""Italian has no j and k. After (z) and (aa), some acts go on with (ab) and others with (bb)."""


@dataclass(frozen=True, slots=True)
class Place:
    """Where a numbered point goes in the tree."""

    depth: int
    """How many of the open clauses stay open above it."""
    system: str
    is_certain: bool
    """It is the very next number of an open list."""


def is_deeper(block: Block, node: Node) -> bool:
    return block.indent > node.indent + _INDENT_STEP


def place_of(item: Item, block: Block, stack: Sequence[Node], ahead: Sequence[Label | None]) -> Place | None:
    """None when the number fits no list, and so is text."""
    if "decimal" in item.readings:
        return _decimal_place(item, block, stack)
    lists = _open_items(stack)
    first = next((system for system, ordinal in item.readings.items() if ordinal == (1,)), None)
    successors = [depth for depth in lists if is_successor(item, stack[depth])]
    if successors and not (first and _opens_sublist(item, first, block, stack, successors[0], ahead)):
        depth = max(successors, key=lambda depth: _fit(item, block, stack[depth], ahead))
        return Place(depth, _system(item, stack[depth]), is_certain=True)
    alike = [depth for depth in lists if _is_alike(item, stack[depth]) and stack[depth].level == block.level]
    if first:
        same = next((depth for depth in alike if stack[depth].family == first), None)
        is_introduced = bool(stack[-1].paragraphs) and stack[-1].paragraphs[-1].endswith(INTRODUCES)
        if same is None or is_introduced or is_deeper(block, stack[same]):
            return Place(
                _under_headings(stack, lists) if block.level else len(stack), first, is_certain=False
            )
        return Place(same, first, is_certain=False)
    for depth in alike:
        gap = item.readings[stack[depth].family][0] - stack[depth].ordinal[0]
        if 0 <= gap <= (2 if block.wrapped else _WIDEST_GAP) and not _is_initial(item):
            return Place(depth, stack[depth].family, is_certain=False)
    if block.level:
        return Place(_under_headings(stack, lists), _likeliest(item), is_certain=False)
    # Some acts leave the first paragraph of an article unnumbered.
    if not alike and item.readings.get("number") == (2,) and stack[-len(lists) - 1].form == "unit":
        return Place(len(stack) - len(lists), "number", is_certain=False)
    if (block.wrapped and stack[-1].paragraphs and not _is_continued(item, ahead)) or _is_initial(item):
        return None
    if len(item.number) == 2 and item.number.isalpha() and _likeliest(item).endswith("letter"):
        return None
    return Place(alike[0] if alike else len(stack), _likeliest(item), is_certain=False)


def is_successor(item: Item, node: Node) -> bool:
    if node.form != "item":
        return False
    if "decimal" in item.readings:
        return node.family in ("decimal", "number") and follows(node.ordinal, item.readings["decimal"])
    if item.shape != node.shape:
        return False
    if node.family.endswith("letter") and node.ordinal == (26,):
        return item.readings.get(node.family.replace("letter", "double")) == (1,)
    ordinal = item.readings.get(node.family)
    if (node.number, item.number) in _LEAPS or (ordinal and follows(node.ordinal, ordinal)):
        return True
    # An inserted (2.5) need not be the first or the only one.
    return ordinal is not None and len(ordinal) == 2 and ordinal[:1] == node.ordinal and "." in item.number


def _system(item: Item, node: Node) -> str:
    if (node.number, item.number) in _LEAPS:
        return "letter"
    is_past_z = node.family.endswith("letter") and node.ordinal == (26,)
    return node.family.replace("letter", "double") if is_past_z else node.family


def _open_items(stack: Sequence[Node]) -> list[int]:
    """The depths of the open points, innermost first."""
    depths = []
    for depth in reversed(range(len(stack))):
        if stack[depth].form != "item":
            break
        depths.append(depth)
    return depths


def _under_headings(stack: Sequence[Node], lists: list[int]) -> int:
    return next((depth + 1 for depth in lists if stack[depth].level), len(stack) - len(lists))


def _is_alike(item: Item, node: Node) -> bool:
    return node.family in item.readings and node.shape == item.shape


def _fit(item: Item, block: Block, node: Node, ahead: Sequence[Label | None]) -> tuple[bool, bool]:
    """A (v) that (w) follows is a letter. Failing that, it goes with the list that it lines up with."""
    after = next((label for label in ahead if label), None)
    system = _system(item, node)
    is_continued = (
        isinstance(after, Item)
        and len(item.readings) > 1
        and system in after.readings
        and follows(item.readings[system], after.readings[system])
    )
    is_aligned = bool(block.level) == bool(node.level) and abs(block.indent - node.indent) <= _INDENT_STEP
    return is_continued, is_aligned


def _is_initial(item: Item) -> bool:
    """As in "R. Smith" or "p. 12", unless the list around it says otherwise."""
    return item.shape == "." and item.number.isalpha() and not any("roman" in s for s in item.readings)


def _likeliest(item: Item) -> str:
    return min(item.readings, key=lambda system: (len(item.readings[system]), item.readings[system]))


def _is_continued(item: Item, ahead: Sequence[Label | None]) -> bool:
    after = next((label for label in ahead if label), None)
    return isinstance(after, Item) and any(
        follows(ordinal, after.readings[system])
        for system, ordinal in item.readings.items()
        if system in after.readings
    )


def _opens_sublist(
    item: Item, system: str, block: Block, stack: Sequence[Node], depth: int, ahead: Sequence[Label | None]
) -> bool:
    """After (h), an (i) that (ii) follows is a sub-point; one that (j) follows is a point."""
    if stack[depth].number.lower() == "z" or any(node.family == system for node in stack[depth + 1 :]):
        return False
    for label in ahead:
        if label is not None and not isinstance(label, Item):
            break
        if label and label.number.isalpha() and label.number.isupper() == item.number.isupper():
            if label.readings.get(system) == (2,):
                return True
            if label.number.lower() == "j":
                return False
            if label.number.lower() == "i":
                if label is ahead[0] and item.rest.endswith(INTRODUCES):
                    return False
                break
    is_introduced = bool(stack[-1].paragraphs) and stack[-1].paragraphs[-1].endswith(INTRODUCES)
    return is_introduced or (
        depth == len(stack) - 1 and block.indent > stack[depth].indent + 1.5 * _INDENT_STEP
    )


def _decimal_place(item: Item, block: Block, stack: Sequence[Node]) -> Place | None:
    ordinal = item.readings["decimal"]
    lists = _open_items(stack)
    is_next = any(is_successor(item, stack[depth]) for depth in lists)
    # "1.5 million users" and "12.7.2024" are no labels.
    if (
        not is_next
        and not block.level
        and (item.rest[:1].islower() or item.rest[:1] == "%" or not ordinal[0])
    ):
        return None
    if not is_next and block.wrapped and ordinal[-1] != 1 and stack[-1].paragraphs:
        return None
    holders = [depth for depth, node in enumerate(stack) if _is_prefix(node, item)]
    if holders:
        longest = max(len(stack[depth].ordinal) for depth in holders)
        depth = next(depth for depth in holders if len(stack[depth].ordinal) == longest)
        while depth + 1 < len(stack) and stack[depth + 1].form == "heading" and not block.level:
            depth += 1
        return Place(depth + 1, "decimal", is_next)
    return Place(len(stack) - len(lists), "decimal", is_next)


def _is_prefix(node: Node, item: Item) -> bool:
    if node.form not in ("item", "unit") or node.number[:1].isdigit() != item.number[0].isdigit():
        return node.form == "unit" and node.ordinal == item.readings["decimal"][:1]
    # Some documents head 2.1 with 2.0.
    own, ordinal = node.ordinal[: -1 if node.ordinal[-1] == 0 else None], item.readings["decimal"]
    counts = node.family in ("number", "decimal", "upper letter") or node.form == "unit"
    return counts and 0 < len(own) < len(ordinal) and ordinal[: len(own)] == own
