"""Signs that a file was misread, for a person to look at before any call is paid for."""

from collections import Counter
from collections.abc import Iterator, Sequence

from safeeval.documents.blocks import Block
from safeeval.documents.document import Doubt
from safeeval.documents.structure.tree import Node

_LONG_CLAUSE = 1500
_MUCH_OMITTED = 0.3
_FEWEST_OMITTED = 200
_LONGEST_ENTRY = 100
_FIRST_CODIFIED = 1000
"""A bill adds sections to a code wherever they belong, so such numbers need not follow each other."""
_OMITTED_AS = {
    "footnote": "notes",
    "margin": "headers and menus",
    "contents": "a table of contents",
    "hidden": "hidden",
    "struck": "struck out",
}


def doubts_about(root: Node, asides: Sequence[Block]) -> Iterator[Doubt]:
    nodes = list(root.walk())
    yield from _gaps(nodes)
    for node in nodes:
        if node.number and node.citation.endswith(" [2]"):
            yield Doubt(kind="repeat", detail=node.citation.removesuffix(" [2]"), citation=node.citation)
    sizes = {node: len(node.heading) + len(node.text) for node in nodes}
    longest, total = max(nodes, key=sizes.__getitem__), sum(sizes.values())
    if sizes[longest] > max(_LONG_CLAUSE, total / 2):
        yield Doubt(kind="long", detail=f"{longest.citation}, with {sizes[longest] / total:.0%}")
    omitted: Counter[str] = Counter()
    # A running header counts once, and a contents entry only says again what a heading says.
    for kind, text in {(block.aside, block.text) for block in asides}:
        if kind in _OMITTED_AS and (kind != "contents" or len(text) > _LONGEST_ENTRY):
            omitted[_OMITTED_AS[kind]] += len(text)
    share = omitted.total() / (total + omitted.total() or 1)
    if omitted.total() > _FEWEST_OMITTED and share > _MUCH_OMITTED:
        mostly = max(sorted(omitted), key=omitted.__getitem__)
        yield Doubt(kind="omitted", detail=f"{share:.0%}, mostly as {mostly}")
    for block in asides:
        if block.aside == "illegible":
            yield Doubt(kind="illegible", detail=f"page {block.page}")


def _gaps(nodes: list[Node]) -> Iterator[Doubt]:
    """Articles count on through the whole document, and points within their clause."""
    latest: dict[tuple[object, ...], Node] = {}
    for node in nodes:
        if not node.ordinal or node.form == "code" or node.ordinal[0] >= _FIRST_CODIFIED:
            continue
        is_point = node.form == "item" or node.family == "subunit"
        # 2.1 counts in its last place, and an inserted 2a in its first.
        place = (
            len(node.ordinal) - 1 if node.family == "decimal" or (not is_point and _is_dotted(node)) else 0
        )
        series = (
            node.form,
            node.family,
            node.shape,
            node.ordinal[:place],
            node.parent if is_point else node.kind,
        )
        before, latest[series] = latest.get(series), node
        count = node.ordinal[place]
        if before and count > before.ordinal[place] + 1 and (before.number, node.number) != ("i", "l"):
            yield Doubt(
                kind="gap", detail=f"{node.citation} follows {before.citation}", citation=before.citation
            )
        elif not before and is_point and count > 1 and _starts_late(node):
            yield Doubt(
                kind="gap", detail=f"{node.citation} is the first of its list", citation=node.citation
            )


def _is_dotted(node: Node) -> bool:
    return node.number.replace(".", "").replace("-", "").isdecimal()


def _starts_late(node: Node) -> bool:
    """Some acts leave their first paragraph unnumbered, and some lists count on under the next heading."""
    is_under_a_clause = node.parent is not None and node.parent.form in ("unit", "item")
    return is_under_a_clause and not (node.family == "number" and node.ordinal == (2,))
