"""Word files, with every tracked change read as accepted."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Literal

from lxml import etree
from lxml.etree import _Element as Element

from safeeval.documents.blocks import BULLET, Aside, Block
from safeeval.documents.limits import Unreadable, check_markup
from safeeval.documents.readers.marks import subscript, superscript, written
from safeeval.documents.readers.markup import unpacked
from safeeval.documents.readers.tables import STEP, row_blocks
from safeeval.documents.structure.labels import label_of

W = "{http://schemas.openxmlformats.org/wordprocessingml/2006/main}"
_LEVELS = 9
MATH = "{http://schemas.openxmlformats.org/officeDocument/2006/math}"
USUAL_SIZE = 22
_CHARACTERS = {W + "tab": " ", W + "ptab": " ", W + "br": "\n", W + "cr": "\n", W + "noBreakHyphen": "-"}
_SYMBOLS = {"A3": "≤", "B3": "≥", "B1": "±", "B4": "×", "B9": "≠", "B0": "°", "3C": "<", "3E": ">", "2D": "−"}
_OFF = (None, "0", "false", "off")
_UNREAD: dict[str, Aside] = {"strike": "struck", "dstrike": "struck", "vanish": "hidden"}
_LEAST_RAISE = 4
"""In half points. Less only corrects the place of a letter."""
Height = Literal["superscript", "subscript", "baseline"]

_REMOVED = frozenset(
    {
        W + "del",
        W + "moveFrom",
        W + "pPr",
        "{http://schemas.openxmlformats.org/markup-compatibility/2006}Fallback",
    }
)
_TWIPS_PER_EM = 220
_PART = re.compile(
    r"word/((?:document|styles|numbering|footnotes|endnotes)(?=\d*\.)|(?:head|foot)er\d*)\d*\.xml"
)


def find(element: Element | None, path: str) -> Element | None:
    return None if element is None else element.find("/".join(W + part for part in path.split("/")))


def value(element: Element | None, path: str, attribute: str = "val") -> str | None:
    found = find(element, path)
    return None if found is None else found.get(W + attribute, "")


def integer(text: str | None, default: int = 0) -> int:
    return int(text) if text and re.fullmatch(r"-?\d{1,9}", text) else default


def _by(parent: Element | None, tag: str, key: str) -> dict[str | None, Element]:
    return {} if parent is None else {child.get(W + key): child for child in parent.findall(W + tag)}


class Styles:
    """A Word file's styles, with what each inherits."""

    def __init__(self, styles: Element | None) -> None:
        self._styles = _by(styles, "style", "styleId")
        self._values: dict[tuple[str | None, str, str], str | None] = {}

    def lookup(self, style_id: str | None, path: str, attribute: str = "val") -> str | None:
        key = style_id, path, attribute
        if key not in self._values:
            found = (value(style, path, attribute) for style in self._chain(style_id))
            self._values[key] = next((text for text in found if text is not None), None)
        return self._values[key]

    def of_paragraph(self, paragraph: Element, path: str, attribute: str = "val") -> str | None:
        own = value(paragraph, path, attribute)
        return own if own is not None else self.lookup(value(paragraph, "pPr/pStyle"), path, attribute)

    def _chain(self, style_id: str | None) -> Iterator[Element]:
        seen = set()
        while style_id in self._styles and style_id not in seen:
            seen.add(style_id)
            yield self._styles[style_id]
            style_id = value(self._styles[style_id], "basedOn")


class ListNumbers:
    """Counts the numbers that Word prints before paragraphs."""

    def __init__(self, numbering: Element | None, styles: Styles) -> None:
        self._abstracts = _by(numbering, "abstractNum", "abstractNumId")
        self._lists = _by(numbering, "num", "numId")
        self._styles = styles
        self._counts: dict[str | None, dict[int, int]] = {}
        self._restarted: set[tuple[str | None, int]] = set()

    def next_label(self, paragraph: Element) -> tuple[str, Element | None]:
        """The number printed before a paragraph, and the definition of its level."""
        list_id = self._styles.of_paragraph(paragraph, "pPr/numPr/numId")
        if list_id is None or list_id not in self._lists:
            return "", None
        abstract_id = value(self._lists[list_id], "abstractNumId")
        if link := value(self._abstracts.get(abstract_id), "numStyleLink"):
            abstract_id = value(
                self._lists.get(self._styles.lookup(link, "pPr/numPr/numId")), "abstractNumId"
            )
        overrides = _by(self._lists[list_id], "lvlOverride", "ilvl")
        levels = _by(self._abstracts.get(abstract_id), "lvl", "ilvl")
        levels |= {
            key: own for key, override in overrides.items() if (own := find(override, "lvl")) is not None
        }
        style = value(paragraph, "pPr/pStyle")
        linked = next(
            (key for key, level in levels.items() if style and value(level, "pStyle") == style), None
        )
        depth = integer(self._styles.of_paragraph(paragraph, "pPr/numPr/ilvl") or linked)
        level = levels.get(str(depth))
        if value(level, "numFmt") == "bullet":
            return BULLET, level
        # Lists made from one definition count on together, until one of them overrides the start.
        counts = self._counts.setdefault(abstract_id, {})
        restart = value(overrides.get(str(depth)), "startOverride")
        if restart is not None and (list_id, depth) not in self._restarted:
            self._restarted.add((list_id, depth))
            counts[depth] = integer(restart)
        else:
            counts[depth] = counts[depth] + 1 if depth in counts else integer(value(level, "start"), 1)
        for deeper in range(depth + 1, _LEVELS):
            if value(levels.get(str(deeper)), "lvlRestart") != "0":
                counts.pop(deeper, None)

        def number(found: re.Match[str]) -> str:
            index = int(found[1]) - 1
            shown = levels.get(str(index))
            name = "decimal" if find(level, "isLgl") is not None else value(shown, "numFmt") or "decimal"
            count = counts.setdefault(index, integer(value(shown, "start"), 1))
            return "" if name == "none" else written(count, name)

        label = re.sub(r"%(\d)", number, value(level, "lvlText") or "").strip()
        return (f"{label}. " if label.isalnum() and label.isascii() else f"{label} ").lstrip(), level


@dataclass(frozen=True, slots=True)
class Run:
    """A piece of a paragraph that has one look."""

    text: str
    size: int
    height: Height
    is_bold: bool
    aside: Aside | None

    def after(self, before: str) -> str:
        """Its text as it reads after the text before it."""
        if self.height == "baseline":
            return self.text
        return (superscript if self.height == "superscript" else subscript)(before, self.text)


def read_runs(elements: Iterable[Element], style: str | None, styles: Styles) -> list[Run]:
    """Word splits runs anywhere, so one exponent is put together again."""
    runs: list[Run] = []
    for element in elements:
        marks = find(element, "rPr")
        look = {} if marks is None else {mark.tag: mark.get(W + "val", "") for mark in marks}
        own_style = look.get(W + "rStyle")
        run = Run(
            text="".join(map(_text, element)),
            size=integer(look.get(W + "sz") or styles.lookup(style, "rPr/sz"), USUAL_SIZE),
            height=_height(
                element,
                look.get(W + "vertAlign") or styles.lookup(own_style, "rPr/vertAlign"),
                integer(look.get(W + "position")),
            ),
            is_bold=look.get(W + "b", styles.lookup(own_style or style, "rPr/b")) not in _OFF,
            aside=next((kind for mark, kind in _UNREAD.items() if look.get(W + mark) not in _OFF), None),
        )
        if runs and run.height == runs[-1].height != "baseline" and run.aside == runs[-1].aside:
            runs[-1] = replace(runs[-1], text=runs[-1].text + run.text)
        elif run.text:
            runs.append(run)
    return runs


def _text(part: Element) -> str:
    if part.tag in (W + "t", MATH + "t"):
        return part.text or ""
    if part.tag == W + "sym":
        is_known = part.get(W + "font") == "Symbol"
        return _SYMBOLS.get(part.get(W + "char", "")[-2:].upper() if is_known else "", "\ufffd")
    return _CHARACTERS.get(str(part.tag), "")


def _height(element: Element, alignment: str | None, position: int) -> Height:
    parent = element.getparent()
    formula = None if parent is None else parent.tag
    if alignment == "superscript" or formula == MATH + "sup" or position >= _LEAST_RAISE:
        return "superscript"
    return "subscript" if alignment == "subscript" or formula == MATH + "sub" else "baseline"


def read(data: bytes) -> list[Block]:
    try:
        parts = _parts(data)
    except etree.XMLSyntaxError as error:
        cause = "is nested past the limit" if "depth" in str(error) else "is damaged"
        raise Unreadable(f"the XML in the Word file {cause}. Open it in Word and save it again.") from None
    styles = Styles(parts.get("styles"))
    body = _Body(styles, ListNumbers(parts.get("numbering"), styles))
    blocks = list(body.blocks(parts["document"], 0))
    usual = body.sizes.most_common(1)[0][0] if body.sizes else USUAL_SIZE
    for block in blocks:
        # Until here a plain block holds its size as a negative number.
        block.prominence = abs(block.prominence) if block.prominence > 0 or -block.prominence > usual else 0
    for name, part in parts.items():
        if name.startswith(("foot", "end", "head")):
            texts = ("".join(piece.text or "" for piece in child.iter(W + "t")).strip() for child in part)
            blocks += [
                Block(text, aside="footnote" if name.endswith("notes") else "margin") for text in texts
            ]
    return blocks + body.unread


def _parts(data: bytes) -> dict[str, Element]:
    parser = etree.XMLParser(resolve_entities=False, no_network=True, remove_comments=True, remove_pis=True)
    parts = {}
    for name, markup in unpacked(data, _PART).items():
        check_markup(markup, b"</w:p>")
        # Word refuses these too. The text of their entities would be missing here.
        if b"<!DOCTYPE" in markup:
            raise Unreadable("the XML in the Word file declares a DTD. Export the document again.")
        # "Strict" files differ from the usual ones in little but this name.
        strict = b"http://purl.oclc.org/ooxml/wordprocessingml/main"
        parts[_PART.sub(r"\1", name)] = etree.fromstring(markup.replace(strict, W[1:-1].encode()), parser)
    if "document" not in parts:
        raise Unreadable("this is a ZIP archive but no Word document. Save it as DOCX or PDF.")
    return parts


class _Body:
    def __init__(self, styles: Styles, numbering: ListNumbers) -> None:
        self.sizes: Counter[int] = Counter()
        self.unread: list[Block] = []
        self._styles, self._numbering = styles, numbering
        self._carried: list[Element] = []

    def blocks(self, parent: Element, indent: float) -> Iterator[Block]:
        for child in parent:
            if child.tag == W + "p":
                yield from self._paragraph(child, indent)
            elif child.tag == W + "tr":
                if find(child, "trPr/del") is None:
                    cells = (
                        cell
                        for cell in child
                        if cell.tag != W + "trPr" and find(cell, "tcPr/cellDel") is None
                    )
                    yield from row_blocks([list(self.blocks(cell, indent + STEP)) for cell in cells], indent)
            elif child.tag == W + "altChunk":
                raise Unreadable(
                    "part of the text is embedded in another format. Open it in Word and save it again."
                )
            elif child.tag not in _REMOVED:
                is_contents = value(child, "sdtPr/docPartObj/docPartGallery") == "Table of Contents"
                for block in self.blocks(child, indent):
                    block.aside = "contents" if is_contents else block.aside
                    yield block

    def _paragraph(self, paragraph: Element, indent: float) -> Iterator[Block]:
        runs, self._carried = [*self._carried, *_runs(paragraph)], []
        # A deleted paragraph mark joins the rest of the paragraph to the next, and takes its number along.
        is_joined = any(find(paragraph, f"pPr/rPr/{tag}") is not None for tag in ("del", "moveFrom"))
        if is_joined and next(paragraph.itersiblings(W + "p"), None) is not None:
            self._carried = runs
            return
        label, level = self._numbering.next_label(paragraph)
        name = (self._styles.lookup(value(paragraph, "pPr/pStyle"), "name") or "").lower()
        left = value(paragraph, "pPr/ind", "left") or value(level, "pPr/ind", "left")
        left = left or self._styles.of_paragraph(paragraph, "pPr/ind", "left")
        hanging = value(paragraph, "pPr/ind", "hanging") or value(level, "pPr/ind", "hanging")
        indent += (integer(left) - integer(hanging)) / _TWIPS_PER_EM
        heading = re.fullmatch(r"heading (\d)", name)
        outline = (
            int(heading[1])
            if heading
            else (integer(self._styles.of_paragraph(paragraph, "pPr/outlineLvl"), 9) + 1) % 10
        )
        lines = self._lines(paragraph, runs) or [("", 0.0)] * (label.strip() not in ("", "-"))
        if outline or name == "title":
            lines = [(" ".join(text for text, _ in lines), 0)] if lines else []
        for index, (text, prominence) in enumerate(lines):
            block = Block(
                text if index else label + text, indent=indent + STEP * bool(index), prominence=prominence
            )
            # Legal templates give whole numbered paragraphs a heading style.
            block.level = outline if len(text) < 200 and not (label and text.endswith((".", ";", ":"))) else 0
            block.is_title, block.verbatim = name == "title", "quote" in name
            block.wrapped = index > 0 and text[0].islower() and not label_of(text)
            block.aside = "contents" if name.startswith(("toc ", "table of figures")) else None
            yield block
        for box in (box for run in runs for box in _text_boxes(run)):
            yield from self.blocks(box, indent)

    def _lines(self, paragraph: Element, runs: list[Element]) -> list[tuple[str, float]]:
        """Each line with its type size, which is negative unless all of the line is bold."""
        lines: list[tuple[str, float]] = [("", 1000)]
        style = value(paragraph, "pPr/pStyle")
        for run in read_runs(runs, style, self._styles):
            if run.aside:
                self.unread.append(Block(run.text, aside=run.aside))
                continue
            text = run.after(lines[-1][0])
            self.sizes[run.size] += len(text)
            for index, piece in enumerate(text.split("\n")):
                before, least = lines.pop() if index == 0 else ("", 1000)
                if piece.strip():
                    least = min(abs(least), run.size) * (1 if run.is_bold and least > 0 else -1)
                lines.append((before + piece, least))
        return [(text.strip(), size) for text, size in lines if text.strip()]


def _runs(parent: Element) -> Iterator[Element]:
    for child in parent:
        if child.tag in (W + "r", MATH + "r"):
            yield child
        elif child.tag not in _REMOVED:
            yield from _runs(child)


def _text_boxes(parent: Element) -> Iterator[Element]:
    for child in parent:
        if child.tag == W + "txbxContent":
            yield child
        elif child.tag not in _REMOVED:
            yield from _text_boxes(child)
