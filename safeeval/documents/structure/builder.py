"""Builds the tree of clauses, one block at a time."""

from collections.abc import Sequence
from dataclasses import replace

from safeeval.documents.blocks import BULLET, Block
from safeeval.documents.structure.labels import Item, Label, Named, item_of, label_of
from safeeval.documents.structure.lists import is_deeper, is_successor, place_of
from safeeval.documents.structure.numbering import Numbering, word_of
from safeeval.documents.structure.paragraphs import gap_between
from safeeval.documents.structure.titles import (
    INTRODUCES,
    as_heading,
    is_bracketed,
    is_capitalised,
    is_catchline,
    is_closed,
    is_title_like,
    split_title,
)
from safeeval.documents.structure.tree import Form, Node
from safeeval.documents.structure.vocabulary import AMENDING, DUTY, QUOTING, SIGNING

_CLOSED_BY_A_HEADING = ("item", "unit", "code", "loose", "recital")
_LOOK_AHEAD = 60
_SHORTEST_BODY = 50


def first_child(node: Node, label: Label) -> Node | None:
    """The clause that a second label on one line opens, as in "(b)(1)" or "Art. 3. § 1."."""
    if not label.rest:
        return None
    if isinstance(label, Named):
        is_paragraph = (node.family, label.name) == ("article", "§ 1") and label.is_set_off
        return Node("unit", label.name, label.number, "subunit", ordinal=(1,)) if is_paragraph else None
    system = next((system for system, ordinal in label.readings.items() if ordinal == (1,)), None)
    if not system or (node.family in label.readings and node.shape == label.shape):
        return None
    return Node("item", number=label.number, family=system, shape=label.shape, ordinal=(1,))


def append(node: Node, block: Block) -> None:
    if block.wrapped and node.paragraphs and not block.verbatim and not block.text.startswith(BULLET):
        node.paragraphs[-1] += gap_between(node.paragraphs[-1], block.text) + block.text
    else:
        node.paragraphs.append(block.text)


def stands_alone(before: Node, block: Block) -> bool:
    """A bullet, a quotation or the end of a sentence stays with the paragraph that introduces it."""
    is_introduced = before.paragraphs[0].endswith(INTRODUCES)
    is_dependent = block.text.startswith(BULLET) or block.text[0].islower()
    is_awaited = len(before.paragraphs) == 1 and not before.children
    return not (block.verbatim or (is_introduced and (is_dependent or is_awaited)))


def has_titled_sibling(node: Node) -> bool:
    siblings = node.parent.children if node.parent else []
    return len(siblings) > 1 and bool(siblings[0].heading or siblings[-2].heading)


def depth_of_heading(stack: Sequence[Node], block: Block, *, keep_lists: bool = False) -> int:
    depth = next((d for d, node in enumerate(stack) if node.level >= block.level), len(stack))
    if keep_lists and depth == len(stack) and stack[-1].form != "loose":
        return depth
    while not stack[depth - 1].level and stack[depth - 1].form in _CLOSED_BY_A_HEADING:
        depth -= 1
    return depth


def depth_of_named(stack: Sequence[Node], node: Node, block: Block) -> int:
    if node.form == "annex":
        # An appendix to an annex stays inside it.
        word = node.name.split()[0]
        is_inner = len(stack) > 1 and stack[1].form == "annex" and word.startswith(("App", "Anlage", "Apé"))
        return 2 if is_inner and not stack[1].name.startswith(word) else 1
    # The next section of a bill is no part of the chapter that the last one added to the code.
    is_in_code = node.family == "section" and any(other.family == "sign" for other in stack)
    if node.family == "disposition" or (is_in_code and node.form == "unit"):
        return 1
    if node.form == "code":
        holders = [d for d, other in enumerate(stack) if other.form == "code" and _extends(node, other)]
        codes = [d for d, other in enumerate(stack) if other.form == "code"]
        if holders or codes:
            return holders[-1] + 1 if holders else codes[0]
    depth = len(stack)
    for index, other in enumerate(stack):
        is_peer = other.family == node.family and other.form == node.form
        if is_peer and node.form == "unit" and _extends(node, other):
            continue
        if is_peer or (block.level and other.level >= block.level and other.form in ("heading", "item")):
            depth = index
            break
    while depth > 1 and not _can_hold(stack[depth - 1], node, block):
        depth -= 1
    return depth


def _extends(node: Node, other: Node) -> bool:
    """Rule 1.1 extends Rule 1, and so does Measure 1.1."""
    own, outer = (node.number, other.number) if other.form == "unit" else (node.name, other.name)
    is_alike = other.form != "unit" or node.family in (other.family, "rule")
    return is_alike and own.startswith((f"{outer}.", f"{outer}-"))


def _can_hold(holder: Node, node: Node, block: Block) -> bool:
    if holder.kind in ("other", "recital") and node.form != "code":
        return False
    if holder.form == "unit":
        return node.family in ("subunit", "code") or _extends(node, holder) or 0 < holder.level < block.level
    if holder.form == "item":
        return bool(holder.level) or (bool(holder.heading) and node.family in ("code", "rule"))
    if holder.form == "heading" and node.form == "division":
        return bool(block.level)
    return holder.form != "loose"


def depth_of_text(stack: Sequence[Node], block: Block, upcoming: Label | None) -> int:
    """Text after a point is more of that point, or else the closing words of the clause above it."""
    depth = len(stack)
    while not _takes_text(stack[depth - 1], block, upcoming, is_innermost=depth == len(stack)):
        depth -= 1
    return depth


def _takes_text(node: Node, block: Block, upcoming: Label | None, *, is_innermost: bool) -> bool:
    if node.form not in ("item", "code") or node.heading or node.level or node.parent is None:
        return True
    if is_innermost and (not node.paragraphs or node.paragraphs[-1].endswith(INTRODUCES)):
        return True
    if is_innermost and (block.verbatim or block.text.startswith(BULLET)) and block.indent >= node.indent:
        return True
    if node.form == "code":
        return False
    if isinstance(upcoming, Item) and is_successor(upcoming, node):
        return True
    if is_deeper(block, node) or node.family == "decimal":
        return True
    parent = node.parent
    is_introduced = node.position > 0 and parent.paragraphs[node.position - 1].endswith(INTRODUCES)
    # The numbered paragraphs of an article run on in unnumbered subparagraphs; the points of a list do not.
    is_paragraph = node.family == "number" or (node.family == "letter" and parent.form == "unit")
    return is_paragraph and not is_introduced and parent.form in ("unit", "annex", "division", "root")


class TreeBuilder:
    """Puts each block under the right one of the clauses that are still open."""

    def __init__(self, blocks: list[Block], numbering: Numbering) -> None:
        self._blocks, self._numbering = blocks, numbering
        self._stack = [Node("root")]
        self._index = self._opened_at = 0
        self._is_signed = False
        self._is_in_other_act = False
        self._has_outline = any(block.level for block in blocks) or any(
            isinstance(label, Named) or (label and label.readings.keys() & {"number", "decimal", "chinese"})
            for label in numbering.labels
        )

    def build(self) -> Node:
        for index, block in enumerate(self._blocks):
            self._index = index
            if index not in self._numbering.captions:
                self._add(block, self._numbering.labels[index])
        return self._stack[0]

    def _add(self, block: Block, label: Label | None) -> None:
        top = self._stack[-1]
        if self._index in self._numbering.recitals:
            self._add_to_recitals(block, label)
        elif isinstance(label, Named) and (block.level or not top.anchor):
            self._add_named(block, label)
        elif isinstance(label, Item) and (block.level or not top.anchor) and self._add_item(block, label):
            pass
        elif self._is_title_of(top, block):
            top.heading = as_heading(block.text)
        elif block.level:
            node = Node("heading", heading=block.text, anchor=block.anchor, attributes=block.attributes)
            self._open(node, block, depth_of_heading(self._stack, block))
        elif top.form == "recital":
            self._open(Node("loose", "Enacting words", kind="other", paragraphs=[block.text]), block, 1)
        elif self._is_signature(block):
            self._is_signed = True
            self._open(Node("loose", "Closing words", paragraphs=[block.text]), block, 1)
        else:
            self._add_text(block)

    @property
    def _ahead(self) -> list[Label | None]:
        return self._numbering.labels[self._index + 1 : self._index + _LOOK_AHEAD]

    def _open(self, node: Node, block: Block, depth: int) -> None:
        del self._stack[depth:]
        node.page, node.level, node.indent = block.page, block.level, block.indent
        if self._is_signed or self._index < self._numbering.recitals.start:
            node.kind = "other"
        if self._index - 1 in self._numbering.captions and self._opened_at < self._index:
            node.heading = as_heading(self._blocks[self._index - 1].text)
        self._opened_at = self._index
        self._stack[-1].adopt(node)
        self._stack.append(node)
        self._is_in_other_act = False

    def _add_to_recitals(self, block: Block, label: Label | None) -> None:
        top = self._stack[-1]
        ordinal = label.readings.get("number") if isinstance(label, Item) and label.shape != "." else None
        if label and ordinal and (top.form != "recital" or ordinal > top.ordinal):
            node = Node("recital", f"Recital {label.number}", label.number, ordinal=ordinal, kind="recital")
            self._open(node, block, 1)
            node.paragraphs += [label.rest] if label.rest else []
        else:
            append(top, block)

    def _add_named(self, block: Block, label: Named) -> None:
        form: Form = "unit" if label.family in self._numbering.units else "division"
        if label.family in ("annex", "code"):
            form = "annex" if label.family == "annex" else "code"
        node = Node(form, label.name, label.number, label.family, ordinal=label.ordinal)
        self._is_signed = self._is_signed and form != "unit"
        holders = [
            depth + 1
            for depth, above in enumerate(self._stack)
            if above.form == "unit" and (word_of(above.name), word_of(node.name)) in self._numbering.nested
        ]
        self._open(node, block, max([depth_of_named(self._stack, node, block), *holders]))
        rest = label.rest
        is_sentence = is_closed(rest) and (bool(DUTY.search(rest)) or rest.endswith(("。", ":", "：")))
        is_sentence = is_sentence or (form == "unit" and self._is_open_sentence(rest))
        is_title = is_title_like(rest.removeprefix("“"), 30) or (
            (is_catchline(rest) or is_bracketed(rest)) and self._has_body()
        )
        if form in ("annex", "division"):
            is_heading = not is_sentence or is_title_like(rest[:-1], 6)
        else:
            can_have_title = label.family != "subunit" and (form == "unit" or self._heads_text(rest))
            is_heading = bool(block.level or (is_title and can_have_title)) and not (
                item_of(rest) or is_sentence
            )
        if is_heading and not node.heading:
            node.heading = as_heading(rest)
        else:
            self._fill(node, block, rest)

    def _is_open_sentence(self, rest: str) -> bool:
        """A duty that its points complete, or one in Thai, which has no full stop."""
        after = next(iter(self._ahead), None)
        is_completed = isinstance(after, Item) and after.rest[:1].islower()
        return bool(DUTY.search(rest)) and (is_completed or "ก" <= rest[0] <= "๛")

    def _heads_text(self, rest: str) -> bool:
        """As in "AC-2 Account Management", with the duty on the next line."""
        return is_catchline(rest) and not is_closed(rest) and self._has_body()

    def _add_item(self, block: Block, item: Item) -> bool:
        top = self._stack[-1]
        stack = self._stack
        if block.level and "decimal" not in item.readings:
            stack = stack[: depth_of_heading(stack, block, keep_lists=True)]
        place = place_of(item, block, stack, self._ahead)
        if place is None:
            return False
        lead_in = top.paragraphs[-1][-120:] if top.paragraphs else ""
        is_introduced = bool(AMENDING.search(lead_in))
        names_a_clause = any(map(str.isdigit, lead_in)) and QUOTING.search(lead_in)
        if is_introduced and (names_a_clause or item.readings[place.system] != (1,)):
            self._is_in_other_act = True
        if self._is_in_other_act and not (place.is_certain and not is_introduced) and not block.level:
            append(top, block)
            return True
        depth = place.depth
        holder = stack[depth - 1]
        if holder.form == "loose" and self._has_outline and not holder.text.endswith(INTRODUCES):
            depth -= 1
        elif block.level and place.system == "decimal" and holder.form == "heading":
            depth = min(depth, depth_of_heading(stack, block))
        ordinal = item.readings[place.system]
        node = Node("item", number=item.number, family=place.system, shape=item.shape, ordinal=ordinal)
        self._open(node, block, depth)
        if not node.heading and ((block.level and not is_closed(item.rest)) or self._is_titled(item)):
            node.heading = as_heading(item.rest)
        else:
            self._fill(node, block, item.rest)
        return True

    def _is_titled(self, item: Item) -> bool:
        if not is_catchline(item.rest) or not self._has_body():
            return False
        heads_much = self._ahead[0] or len(self._blocks[self._index + 1].text) > _SHORTEST_BODY
        return not item.rest.endswith(".") or bool(heads_much and is_capitalised(item.rest))

    def _fill(self, node: Node, block: Block, rest: str) -> None:
        """The words after a label, which may hold a title and a further label: "(a) Scope.—(1) …"."""
        if not node.heading and not item_of(rest):
            node.heading, rest = split_title(rest, is_section=node.form == "unit" or node.family == "decimal")
        inner = label_of(rest)
        if inner and (child := first_child(node, inner)):
            self._open(child, replace(block, level=0), len(self._stack))
            self._fill(child, block, inner.rest)
        elif rest:
            node.paragraphs.append(rest)

    def _has_body(self) -> bool:
        """Whether what comes next belongs under the clause that was just opened."""
        if self._index + 1 == len(self._blocks) or self._blocks[self._index + 1].level:
            return False
        after, label, node = self._blocks[self._index + 1], self._ahead[0], self._stack[-1]
        if isinstance(label, Item):
            is_child = label.readings.get("decimal", ())[:-1] == node.ordinal
            opens_list = (1,) in label.readings.values() and not is_successor(label, node)
            # Points in lower case complete the sentence before them, which is then no title.
            point = label.rest or self._blocks[min(self._index + 2, len(self._blocks) - 1)].text
            is_lead_in = node.form == "item" and point[0].islower() and not has_titled_sibling(node)
            return is_child or (opens_list and not is_lead_in)
        if label is not None or after.text[0].islower():
            return False
        # The last point of a list without punctuation is no heading for the text after the list.
        is_first = node.parent is None or len(node.parent.children) < 2
        return node.form != "item" or is_first or has_titled_sibling(node) or node.family == "decimal"

    def _is_title_of(self, node: Node, block: Block) -> bool:
        is_bare = not (node.heading or node.paragraphs or node.children)
        if not is_bare or node.form not in ("annex", "division", "unit", "item") or block.verbatim:
            return False
        if node.form == "item":
            return is_title_like(block.text) and not DUTY.search(block.text) and self._has_body()
        is_shouted = block.text.isupper() and is_catchline(block.text)
        return bool(block.level) or is_shouted or is_bracketed(block.text) or is_title_like(block.text, 45)

    def _is_signature(self, block: Block) -> bool:
        in_unit = any(node.family == "article" for node in self._stack)
        if not in_unit or block.verbatim or not self._stack[-1].paragraphs or not SIGNING.match(block.text):
            return False
        return not any(isinstance(label, Named) and label.family == "article" for label in self._ahead[:10])

    def _add_text(self, block: Block) -> None:
        top = self._stack[-1]
        if (block.wrapped and top.paragraphs) or self._is_in_other_act:
            append(top, block)
            return
        upcoming = next((label for label in self._ahead if label), None)
        del self._stack[depth_of_text(self._stack, block, upcoming) :]
        top = self._stack[-1]
        if self._has_outline and top.form == "root":
            has_preamble = any(other.text.lower() == "preamble" for other in self._blocks[:_LOOK_AHEAD])
            name = "Closing words" if top.children else "Opening words" if has_preamble else "Preamble"
            self._open(Node("loose", name, kind="other"), block, 1)
        elif not self._has_outline and (
            top.form == "root" or (top.form == "loose" and stands_alone(top, block))
        ):
            number = str(len(self._stack[0].children) + 1)
            self._open(Node("loose", f"Paragraph {number}", number), block, 1)
        self._stack[-1].paragraphs.append(block.text)
