"""OpenDocument text, with every tracked change read as accepted."""

import re
from collections.abc import Iterator
from xml.etree.ElementTree import Element

from safeeval.documents.blocks import BULLET, Aside, Block
from safeeval.documents.limits import Unreadable, check_markup
from safeeval.documents.readers.marks import subscript, superscript, written
from safeeval.documents.readers.markup import tree_of, unpacked, words_in
from safeeval.documents.readers.tables import STEP, row_blocks
from safeeval.documents.structure.labels import label_of

_PARTS = re.compile(r"content\.xml|styles\.xml|META-INF/manifest\.xml")
_ASIDES: dict[str, Aside] = {
    **dict.fromkeys(("table-of-content", "illustration-index", "table-index"), "contents"),
    "note": "footnote",
    "annotation": "hidden",
    "deletion": "struck",
}
_UNREAD = ("number", "title", "desc", "binary-data", "change-info", "forms", "ruby-text")
_LENGTH = re.compile(r"(-?\d{1,6}(?:\.\d+)?)(cm|mm|in|pt)")
_POINTS = {"cm": 28.35, "mm": 2.835, "in": 72, "pt": 1}
_ROLES = ("Title", "Quotations")
_EM = 11
_Look = dict[str, str]


def read(data: bytes) -> list[Block]:
    parts = unpacked(data, _PARTS)
    if b"encryption-data" in parts.pop("META-INF/manifest.xml", b""):
        raise Unreadable("the file is encrypted. Save a copy without a password.")
    check_markup(parts.get("content.xml", b""), b"</text:p>")
    trees = [tree_of(parts[name]) for name in ("styles.xml", "content.xml") if name in parts]
    text = trees[-1].find("body/text") if trees else None
    if text is None:
        raise Unreadable(
            "this is no OpenDocument text. Save it as ODT, or a list of controls as xlsx or CSV."
        )
    body = _Body(trees)
    blocks = list(body.blocks(text, 0))
    edges = (edge for page in trees[0].iter("master-page") for edge in page)
    return [*blocks, *body.asides, *(Block(words_in(edge), aside="margin") for edge in edges)]


def _integer(text: str | None, default: int) -> int:
    return int(text) if text and text.isdecimal() and len(text) < 7 else default


def _ems(length: str | None) -> float:
    found = _LENGTH.fullmatch(length or "")
    return float(found[1]) * _POINTS[found[2]] / _EM if found else 0


class _List:
    """Counts the numbers that one list style prints."""

    def __init__(self, style: Element | None) -> None:
        self._levels = {_integer(each.get("level"), 1): each for each in (() if style is None else style)}
        self._counts: dict[int, int] = {}
        self.style = style

    def next_label(self, depth: int, start: str | None) -> str:
        level = self._levels.get(depth)
        if level is None or level.get("num-format") is None:
            return BULLET
        following = self._counts[depth] + 1 if depth in self._counts else self._first(depth)
        self._counts = {at: count for at, count in self._counts.items() if at < depth}
        self._counts[depth] = _integer(start, following)
        shown = range(max(1, depth + 1 - _integer(level.get("display-levels"), 1)), depth + 1)
        if pattern := level.get("num-list-format"):
            label = re.sub(r"%(\d{1,2})%", lambda found: self._number(int(found[1])), pattern)
        else:
            number = ".".join(filter(None, map(self._number, shown)))
            label = level.get("num-prefix", "") + number + level.get("num-suffix", "")
        label = label.strip()
        return (f"{label}. " if label.isalnum() and label.isascii() else f"{label} ").lstrip()

    def _first(self, depth: int) -> int:
        return _integer(self._levels[depth].get("start-value"), 1)

    def _number(self, depth: int) -> str:
        style = self._levels[depth].get("num-format") if depth in self._levels else None
        return written(self._counts.get(depth, self._first(depth)), style) if style else ""


class _Body:
    def __init__(self, trees: list[Element]) -> None:
        self.asides: list[Block] = []
        self._styles = {style.get("name"): style for tree in trees for style in tree.iter("style")}
        self._list_styles = {style.get("name"): style for tree in trees for style in tree.iter("list-style")}
        self._outline = _List(next((style for tree in trees for style in tree.iter("outline-style")), None))
        self._looks: dict[str | None, _Look] = {}
        self._lists: dict[str | None, _List] = {}
        self._label = ""
        self._frames: list[Element] = []

    def blocks(
        self, parent: Element, indent: float, open_list: _List | None = None, depth: int = 0
    ) -> Iterator[Block]:
        for child in parent:
            if aside := "hidden" if child.get("display") == "none" else _ASIDES.get(child.tag):
                self._set_aside(child, aside)
            elif child.tag in ("p", "h"):
                yield from self._paragraph(child, indent, is_listed=open_list is not None)
            elif child.tag == "table-row":
                yield from row_blocks([list(self.blocks(cell, indent + STEP)) for cell in child], indent)
            elif child.tag == "numbered-paragraph":
                self._label = f"{child.findtext('number', '').strip()} ".lstrip()
                yield from self.blocks(child, indent + STEP * _integer(child.get("level"), 1))
            elif child.tag == "list":
                style = self._list_styles.get(child.get("style-name"))
                counter = (
                    open_list if open_list and style in (None, open_list.style) else self._counter(child)
                )
                yield from self._list(child, indent, counter, depth + 1)
            elif child.tag not in _UNREAD:
                yield from self.blocks(child, indent)

    def _set_aside(self, element: Element, aside: Aside) -> None:
        paragraphs = (words_in(each) for each in element.iter() if each.tag in ("p", "h"))
        self.asides += [Block(text, aside=aside) for text in paragraphs]

    def _counter(self, element: Element) -> _List:
        style, earlier = element.get("style-name"), element.get("continue-list")
        goes_on = earlier or element.get("continue-numbering") == "true"
        known = self._lists.get(earlier) if earlier in self._lists and earlier else self._lists.get(style)
        counter = known if goes_on and known else _List(self._list_styles.get(style))
        self._lists[style] = self._lists[element.get("id", style)] = counter
        return counter

    def _list(self, element: Element, indent: float, counter: _List, depth: int) -> Iterator[Block]:
        for item in element:
            # An item that only holds a deeper list prints no number.
            first = next((child for child in item if child.tag in ("p", "h", "list")), None)
            if item.tag == "list-item" and first is not None and first.tag != "list":
                self._label = counter.next_label(depth, item.get("start-value"))
            yield from self.blocks(item, indent + STEP, counter, depth)

    def _paragraph(self, element: Element, indent: float, *, is_listed: bool) -> Iterator[Block]:
        look = self._look(element.get("style-name"))
        level = _integer(element.get("outline-level"), 1) if element.tag == "h" else 0
        label, self._label = self._label, ""
        if level and label in ("", BULLET) and element.get("is-list-header") != "true":
            label = self._outline.next_label(level, element.get("start-value")).removeprefix(BULLET)
        if is_listed:
            indent -= STEP * bool(label)
        else:
            indent += _ems(look.get("margin-left")) + min(0, _ems(look.get("text-indent")))
        text, is_bold = "", True
        for piece, own in self._runs(element, look):
            height = own.get("text-position", "0").split()[:1] or ["0"]
            write = subscript if height[0].startswith(("sub", "-")) else superscript
            text += piece if height[0] in ("0", "0%") else write(text, piece)
            is_bold &= not piece.strip() or own.get("font-weight", "normal") not in ("normal", "400")
        is_title = look.get("role") == "Title"
        lines = [text.replace("\n", " ")] if level or is_title else text.split("\n")
        # Legal templates give whole numbered paragraphs a heading style.
        if len(text) >= 200 or (label and text.rstrip().endswith((".", ";", ":"))):
            level = 0
        for index, line in enumerate(filter(None, map(str.strip, lines))):
            block = Block(line if index else label + line, level=level, indent=indent, prominence=is_bold)
            block.is_title, block.verbatim = is_title, look.get("role") == "Quotations"
            block.wrapped = index > 0 and line[0].islower() and not label_of(line)
            yield block
        frames, self._frames = self._frames, []
        for frame in frames:
            yield from self.blocks(frame, indent)

    def _runs(self, element: Element, look: _Look) -> Iterator[tuple[str, _Look]]:
        is_struck = look.get("text-line-through-style", "none") != "none"
        aside: Aside | None = "struck" if is_struck else "hidden" if look.get("display") == "none" else None

        def run(text: str | None) -> Iterator[tuple[str, _Look]]:
            if text and aside:
                self.asides.append(Block(text, aside=aside))
            elif text:
                yield text.replace("\n", " "), look

        yield from run(element.text)
        for child in element:
            if child.tag in _ASIDES:
                self._set_aside(child, _ASIDES[child.tag])
            elif child.get("is-hidden") == "true":
                self.asides.append(Block(words_in(child), aside="hidden"))
            elif child.tag in ("s", "tab", "line-break"):
                yield "\n" if child.tag == "line-break" else " ", {}
            elif child.tag in ("frame", "custom-shape"):
                self._frames.append(child)
            elif child.tag not in _UNREAD:
                yield from self._runs(child, look | self._look(child.get("style-name")))
            yield from run(child.tail)

    def _look(self, name: str | None) -> _Look:
        """The properties of a style with those that it inherits, and under `role` what it is for."""
        if name not in self._looks:
            chain: list[Element] = []
            above = name
            while (style := self._styles.get(above)) is not None and style not in chain:
                chain.append(style)
                above = style.get("parent-style-name")
            look = {key: value for style in chain[::-1] for part in style for key, value in part.items()}
            names = (name, *(style.get("parent-style-name") for style in chain))
            self._looks[name] = look | {"role": next((each for each in names if each in _ROLES), "")}
        return self._looks[name]
