"""Legislative XML: Akoma Ntoso, USLM, and the older format of the bills of the US Congress."""

import re
from dataclasses import replace
from xml.etree.ElementTree import Element

from safeeval.documents.blocks import BULLET, Aside, Block
from safeeval.documents.limits import Unreadable
from safeeval.documents.readers.marks import subscript, superscript
from safeeval.documents.readers.markup import tree_of, words_in
from safeeval.documents.readers.tables import row_text
from safeeval.documents.structure.labels import Named, named_of
from safeeval.documents.structure.numbering import units_of
from safeeval.documents.structure.numerals import ordinal_of
from safeeval.documents.structure.titles import as_heading
from safeeval.documents.structure.tree import Form, Node, Outline, point
from safeeval.documents.structure.vocabulary import FAMILY_OF_WORD

_ROOTS = re.compile("akomaNtoso|(?:law|usc|cfr|fr)Doc|bill|resolution|pLaw|statute(?:Compilation)?|amendment")
_NUMBERS = ("num", "enum")
_HEADINGS = ("heading", "header")
_ASIDES: dict[str, Aside] = {
    **dict.fromkeys(("note", "notes", "authorialNote", "footnote", "sourceCredit", "sidenote"), "footnote"),
    **dict.fromkeys(("preface", "coverPage", "form", "page", "legislativeHistory", "endMarker"), "margin"),
    **dict.fromkeys(("endorsement", "attestation"), "margin"),
    **dict.fromkeys(("del", "deletedText", "deleted-phrase"), "struck"),
    "toc": "contents",
}
_UNREAD = ("meta", "metadata", "noteRef", "footnote-ref")
_QUOTED = ("quotedStructure", "embeddedStructure", "quotedContent", "quoted-block")
_OWN_LINE = re.compile(
    r"p|block|content|text|chapeau|continuation(?:-text)?|intro|wrap(?:Up)?|list(?:Introduction|WrapUp|Item)?"
    r"|li|item|point|indent|alinea|(?:sub)?(?:section|paragraph|clause)|article|hcontainer|level|subheading"
    r"|crossHeading|(?:enacting)?[fF]ormula|longTitle|docTitle|officialTitle|citation|recital|signature|caption"
)
_BODIES = ("body", "mainBody", "main", "legis-body", "resolution-body")
_SMALLER_PARTS = ("subsection", "paragraph", "subparagraph", "subclause", "point", "item", "subitem")
_FAMILIES = FAMILY_OF_WORD | {"regulation": "rule", "subdivision": "subchapter", "tome": "book"}
_LONGEST_NUMBER = 60


def read(data: bytes) -> Outline:
    tree = tree_of(data)
    # Some publishers wrap the act in an envelope of their own.
    law = tree if _ROOTS.fullmatch(tree.tag) else tree.find(".//akomaNtoso")
    if law is None:
        raise Unreadable(
            f"this XML is neither Akoma Ntoso nor USLM: it starts with <{tree.tag[:40]}>. Download the "
            "law in one of those, or as PDF or HTML, and an OSCAL catalog as JSON."
        )
    walk = _Walk()
    walk.children(law, walk.root)
    walk.end_paragraph(walk.root)
    units = units_of(list(walk.labels.values()))
    for node in walk.labels:
        if node.family in units:
            node.form = "unit"
    return Outline(_title(law), walk.root, walk.asides)


def _title(law: Element) -> str:
    paths = (
        ".//preface//shortTitle",
        ".//preface//docTitle",
        "meta/title",
        "metadata//title",
        ".//longTitle",
    )
    titles = [words_in(found) for path in paths if (found := law.find(path)) is not None]
    aliases = [alias.get("value", "") for alias in law.iter("FRBRalias") if alias.get("name") == "title"]
    return next(filter(None, (*titles, *aliases)), "")[:300]


def _aside_of(element: Element) -> Aside | None:
    if element.get("changed") == "deleted" or element.get("status") in ("removed", "repealed"):
        return "struck"
    is_editorial = element.tag == "remark" or "footnoteRef" in element.get("class", "")
    return "footnote" if is_editorial else _ASIDES.get(element.tag)


def _part(element: Element, tags: tuple[str, ...]) -> Element | None:
    return next((child for child in element if child.tag in tags and not _aside_of(child)), None)


class _Walk:
    def __init__(self) -> None:
        self.root = Node("root")
        self.asides: list[Block] = []
        self.labels: dict[Node, Named] = {}
        self._text = ""
        self._marker = ""
        """A bullet, or the number of a quoted part, which waits for its words."""
        self._is_quoted = self._has_had_body = False

    def children(self, element: Element, node: Node, without: tuple[Element | None, ...] = ()) -> None:
        self._text += element.text or ""
        for child in element:
            if child not in without:
                self._visit(child, node)
            self._text += child.tail or ""

    def end_paragraph(self, node: Node) -> None:
        if not self._text.strip():
            return
        text, self._text, self._marker = " ".join((self._marker + self._text).split()), "", ""
        if node is self.root:
            name = "Closing words" if self._has_had_body else "Preamble"
            if not node.children or node.children[-1].name != name:
                node.adopt(Node("loose", name, kind="other"))
            node = node.children[-1]
        if node.paragraphs and not text.strip(".,;:”’\"'"):
            node.paragraphs[-1] += text
        else:
            node.paragraphs.append(text)

    def _visit(self, element: Element, node: Node) -> None:
        tag = element.tag
        if aside := _aside_of(element):
            self.asides.append(Block(words_in(element), aside=aside))
        elif tag in ("br", "eol"):
            self._text += "" if {"breakAt", "breakWith"} & element.attrib.keys() else " "
        elif tag == "layout":
            for row in element:
                self._add_row(row, node)
        elif tag in ("sup", "sub"):
            self._text += (superscript if tag == "sup" else subscript)(self._text, self._line(element))
        elif tag == "tr":
            self._add_row(element, node)
        elif tag in _QUOTED:
            was_quoted, self._is_quoted = self._is_quoted, True
            self.children(element, node)
            self._is_quoted = was_quoted
        elif tag == "quote":
            self._text += f"“{self._line(element)}”"
        elif tag not in _UNREAD:
            self._visit_part(element, node)

    def _add_row(self, row: Element, node: Node) -> None:
        self.end_paragraph(node)
        self._text = row_text([self._line(cell) for cell in list(row) or [row]])
        self.end_paragraph(node)

    def _visit_part(self, element: Element, parent: Node) -> None:
        num, heading = _part(element, _NUMBERS), _part(element, _HEADINGS)
        is_part = num is not None or heading is not None or element.tag == "attachment"
        if not is_part and not _OWN_LINE.fullmatch(element.tag):
            self.children(element, parent)
            if element.tag in _BODIES:
                self.end_paragraph(parent)
                self._has_had_body = True
            return
        self.end_paragraph(parent)
        number, title = self._line(num), self._line(heading)
        node = None if self._is_quoted or not is_part else self._node(element, number, title, parent)
        if node:
            parent.adopt(node)
        elif is_part:
            self._marker += f"{number if any(map(str.isalnum, number)) or not number else BULLET} {title} "
        self.children(element, node or parent, (num, heading))
        if is_part:
            self._text, self._marker = self._marker + self._text, ""
        self.end_paragraph(node or parent)

    def _line(self, element: Element | None) -> str:
        """The text of a number, a heading or a cell, without its notes."""
        if element is None:
            return ""
        outer, holder = (self._text, self._marker, self._is_quoted), Node("loose")
        self._text, self._marker, self._is_quoted = "", "", True
        self.children(element, holder)
        self.end_paragraph(holder)
        self._text, self._marker, self._is_quoted = outer
        return " ".join(holder.paragraphs)

    def _node(self, element: Element, number: str, title: str, parent: Node) -> Node | None:
        """None for a part that nothing cites, whose words are then its parent's."""
        kind = element.get("name", "") if element.tag == "hcontainer" else element.tag
        bare, heading = number.strip("()[].—–-:“” "), as_heading(title.rstrip("—–: "))
        if kind == "attachment" and not (number or title):
            inner = element.find("doc")
            return (
                None
                if inner is None
                else Node("annex", inner.get("name", "annex").capitalize(), family="annex")
            )
        if kind == "recital" and bare:
            return Node("recital", f"Recital {bare}", bare, ordinal=ordinal_of(bare), kind="recital")
        if label := _label(kind, number, title, parent):
            form: Form = "annex" if label.family == "annex" else "division"
            node = Node(form, label.name, label.number, label.family, ordinal=label.ordinal)
            node.heading = as_heading(" ".join(filter(None, (label.rest, heading if number else ""))))
            self.labels[node] = replace(label, rest=node.heading)
            return node
        if any(map(str.isalnum, bare)) and len(bare) <= _LONGEST_NUMBER:
            return point(number, parent, heading)
        name = " ".join(filter(None, (bare, heading)))
        return Node("annex" if kind == "attachment" else "heading", heading=name) if name else None


def _label(kind: str, number: str, title: str, parent: Node) -> Named | None:
    """Many acts give the number alone, and leave the word for it to the element's name."""
    written = (number or title).strip("[“ ").rstrip("—–-:] ")
    label = named_of(written[:1].upper() + written[1:])
    if label and label.family != "code" and (number or label.family == "annex"):
        return label
    bare, family = number.strip("[]().—–-: "), _FAMILIES.get(kind)
    is_in_unit = any(above.family in ("article", "section", "sign", "rule") for above in parent.lineage())
    is_point = kind in _SMALLER_PARTS or (is_in_unit and (family == "rule" or number.endswith(")")))
    if not family or is_point or not 0 < len(bare) <= _LONGEST_NUMBER:
        return None
    # The word may be one that the vocabulary lacks, as in "Regulation 5".
    word, _, own = bare.partition(" ") if bare[0].isalpha() and " " in bare else (kind, "", bare)
    return Named(family, f"{word.capitalize()} {own}", own, ordinal_of(own), "", True)
