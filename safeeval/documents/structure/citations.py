"""Names each clause as a lawyer would, and no two alike."""

from collections import Counter

from safeeval.documents.structure.numerals import chinese
from safeeval.documents.structure.tree import Node

_ORDINALS = ("first", "second", "third", "fourth", "fifth", "sixth", "seventh", "eighth", "ninth", "tenth")
_LONGEST_NAME = 100
_FIRST_CJK = "\u3400"


def cite(root: Node) -> None:
    nodes = list(root.walk())
    names = Counter(_own_name(node) for node in nodes if node.kind == "provision")
    restarting = {node.family for node in nodes if node.form in ("division", "unit") and names[node.name] > 1}
    # One number used twice is a slip; only numbering that starts again needs its parent to be told apart.
    starts = Counter(node.family for node in nodes if node.kind == "provision" and node.ordinal == (1,))
    restarting = {family for family in restarting if starts[family] > 1}
    numbers = Counter(
        n.number
        for p in (root, *nodes)
        if p.form in ("root", "division")
        for n in p.children
        if n.form == "item"
    )
    grouping = {heading for node in nodes if node.kind == "annex" for heading in _cross_headings(node)}
    taken: Counter[str] = Counter()
    for parent in (root, *nodes):
        first_position: dict[tuple[str, str], int] = {}
        later_lists: set[int] = set()
        for node in parent.children:
            if first_position.setdefault((node.family, node.number), node.position) != node.position:
                later_lists.add(node.position)
            if node.form == "item":
                holder = parent.parent if parent in grouping and parent.parent else parent
                citation = _item_citation(node, holder, is_later_list=node.position in later_lists)
                is_section = (
                    parent.form == "division" and node.kind == "provision" and node.shape in (".", "")
                )
                if is_section and numbers[node.number] == 1 and not _is_eastern(parent):
                    citation = node.number
                elif citation in taken and node.family == "decimal":
                    holder = next(above for above in parent.lineage() if above.form != "item")
                    citation = _under(holder, node.number) if holder.citation else citation
            else:
                citation = _part_citation(node, parent, names, restarting)
            taken[citation] += 1
            while taken[citation] > 1:
                citation = f"{citation} [{taken[citation]}]"
                taken[citation] += 1
            node.citation = citation


def _cross_headings(node: Node) -> list[Node]:
    """Headings that a citation can pass over, since the points are numbered straight through them."""
    headings = [child for child in node.children if child.form == "heading"]
    numbers = [point.number for part in (node, *headings) for point in part.children if point.form == "item"]
    return headings if len(set(numbers)) == len(numbers) else []


def _own_name(node: Node) -> str:
    if node.anchor:
        return f"#{node.anchor}"
    return node.name or node.heading[:_LONGEST_NAME].rstrip(":： ")


def _is_eastern(node: Node) -> bool:
    return node.citation.startswith(("第", "제"))


def _eastern_step(node: Node, parent: Node) -> str:
    number = node.number
    if parent.citation.startswith("제"):
        if node.family == "hangul":
            return f"{number}목"
        first, *inserted = number.partition("의")
        return f"제{first}{'항' if node.shape == '○' else '호'}{''.join(inserted)}"
    if not node.shape and node.family == "letter":
        return number
    if not node.shape:
        return f"第{number}{'項' if node.family == 'number' else '号'}"
    if parent.form == "item":
        return f"第{number}目"
    is_later = parent.family == "article" and node.position > 1
    return f"{f'第{chinese(node.position)}款' if is_later else ''}第（{number}）项"


def _part_citation(node: Node, parent: Node, names: Counter[str], restarting: set[str]) -> str:
    name = _own_name(node)
    if node.form == "heading":
        is_ambiguous = not node.anchor and (
            names[name] > 1 or parent.form == "unit" or parent.kind == "annex"
        )
    else:
        is_inner_section = node.form == "division" and node.family == "section" and parent.form == "division"
        is_ambiguous = node.form != "code" and (
            node.family in restarting
            or node.family == "subunit"
            or parent.kind == "annex"
            or is_inner_section
        )
    if not is_ambiguous or parent.form == "root":
        return name
    return parent.citation + ("" if _is_eastern(parent) else ", ") + name


def _item_citation(node: Node, parent: Node, *, is_later_list: bool) -> str:
    number = node.number
    if node.family == "decimal":
        holder = next(above for above in parent.lineage() if above.form != "item")
        if holder.form == "unit" and number.startswith(f"{holder.number}."):
            return holder.citation + number.removeprefix(holder.number)
        return _under(holder, number) if holder.kind == "annex" or holder.form == "unit" else number
    if _is_eastern(parent):
        return parent.citation + _eastern_step(node, parent)
    if is_later_list and parent.form in ("unit", "item") and 0 < node.position <= len(_ORDINALS):
        return f"{parent.citation}, {_ORDINALS[node.position - 1]} subparagraph, point ({number})"
    if parent.form in ("unit", "item", "code") or (parent.form == "loose" and parent.number):
        gap = " " if parent.form == "unit" and parent.name[0].isdigit() else ""
        return f"{parent.citation}{gap}({number})"
    shown = {"()": f"({number})", ")": f"{number})"}.get(node.shape, number)
    if parent.form in ("root", "loose"):
        return shown
    return _under(parent, f"({number})" if parent.kind == "annex" and node.shape == ")" else shown)


def _under(holder: Node, number: str) -> str:
    is_legal = holder.form in ("annex", "unit") or (holder.kind == "annex" and holder.form == "division")
    return f"{holder.citation}, {'point ' if is_legal and holder.citation < _FIRST_CJK else ''}{number}"
