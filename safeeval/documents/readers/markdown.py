"""Markdown, through markdown-it."""

import re
from typing import NamedTuple

from markdown_it import MarkdownIt
from markdown_it.token import Token

from safeeval.documents.blocks import BULLET, Block
from safeeval.documents.limits import Unreadable
from safeeval.documents.readers.formats import text_in
from safeeval.documents.readers.marks import subscript, superscript
from safeeval.documents.readers.tables import row_text
from safeeval.documents.structure.vocabulary import INFLECTED_FAMILIES, SUBDIVISION_WORDS

KNOWN_TAG = re.compile(
    r"</?(?:a|b|i|u|em|strong|span|small|font|mark|ins|sub|sup|del|s|img|p|div|center)\b[^>]*>|<!--",
    re.IGNORECASE,
)
"""Any other tag, such as <user>, is more likely a part of the text."""
_FOOTNOTE_MARK = re.compile(r"\[\^[^\]\s]{1,40}\]")
_POWER = re.compile(r"\$?\b(\d+)\^\{?(-?\d+)(?:\^|\}\$?|\$)")
_MAX_NESTING = 60
_FRONT_MATTER = re.compile(r"\A\s*---[ \t]*\n((?:(?:[\w-]+:|[ \t]+\S|- ).*\n)+)(?:---|\.\.\.)[ \t]*\n")
_TITLE = re.compile(r"^title:\s*[\"']?(.+?)[\"']?\s*$", re.MULTILINE)
_ATTRIBUTES = re.compile(r"\s*\{:? ?#([\w:.-]+)([^{}]*)\}\s*$")
_FOOTNOTE = re.compile(r"\[\^[^\]\s]{1,40}\]:")
_ADMONITION = re.compile(r"!!! \w+(?: \"(.*)\")?$")
_TIGHT_HEADING = re.compile(r"^( ?#{1,6})(?:[\u00a0\u3000]|(?=[A-Z][a-z]+ |第))", re.MULTILINE)
_BODY_SIZE = 1


class Line(NamedTuple):
    """One line of a Markdown paragraph."""

    text: str
    is_bold: bool
    is_wrapped: bool
    """A soft break comes before it."""


def read_inline(token: Token) -> tuple[list[Line], list[str]]:
    """Its lines, and the words that are struck out."""
    lines: list[Line] = []
    struck: list[str] = []
    text = plain = link = ""
    bold = striking = start = 0
    is_wrapped = False
    for child in (*(token.children or ()), Token("hardbreak", "br", 0)):
        tag = child.content.lower() if child.type == "html_inline" else ""
        if child.type in ("softbreak", "hardbreak") or tag.startswith("<br"):
            lines.append(
                Line(_FOOTNOTE_MARK.sub("", text).strip(), bool(text) and not plain.strip(), is_wrapped)
            )
            # Chinese is not wrapped by hand, so a line that ends a sentence ends a paragraph.
            text, plain, is_wrapped = "", "", not tag and not text.endswith("。")
        elif child.tag == "strong":
            bold += child.nesting
        elif child.tag == "s" or tag in ("<del>", "</del>", "<s>", "</s>"):
            striking += child.nesting or (-1 if tag.startswith("</") else 1)
        elif child.tag == "a":
            link = str(child.attrs.get("href", ""))
        elif tag in ("<sup>", "<sub>"):
            start = len(text)
        elif tag in ("</sup>", "</sub>"):
            text = text[:start] + (superscript if tag == "</sup>" else subscript)(text[:start], text[start:])
        elif striking > 0:
            struck.append(child.content)
        elif child.type != "image" and not (tag and KNOWN_TAG.match(tag)):
            # "[?](#scope)" leaves it to the renderer to name the section.
            piece = link if link.startswith("#") and child.content == "?" else child.content
            text += _POWER.sub(r"\1^\2", piece)
            plain += "" if bold else piece
    return lines, struck


def read(data: bytes) -> list[Block]:
    return blocks_of(text_in(data))


def blocks_of(text: str) -> list[Block]:
    blocks: list[Block] = []
    if front := _FRONT_MATTER.match(text):
        text = text[front.end() :]
        blocks.append(Block(front[1].strip(), aside="margin"))
        if (title := _TITLE.search(front[1])) and not re.search(r"^# ", text, re.MULTILINE):
            blocks.append(Block(title[1], is_title=True))
    parser = MarkdownIt("commonmark", {"maxNesting": _MAX_NESTING + 5}).enable(["table", "strikethrough"])
    # Authors indent sub-points freely, so indentation must not make code.
    parser.disable("code")
    # "[^1]: text" must not become a link.
    text = re.sub(r"^(?=\[\^[^\]\s]+\]:)", "\n\\\\", _TIGHT_HEADING.sub(r"\1 ", text), flags=re.MULTILINE)
    walk = _Walk(text.split("\n"))
    for token in parser.parse(text):
        walk.take(token)
    return blocks + walk.blocks


class _Walk:
    def __init__(self, source: list[str]) -> None:
        self.blocks: list[Block] = []
        self._source = source
        self._counters: list[int | None] = []
        self._written: list[str] = []
        self._marker = ""
        self._level = self._quotes = self._item_line = 0
        self._row: list[str] | None = None

    def take(self, token: Token) -> None:
        if token.level > _MAX_NESTING:
            raise Unreadable(
                f"lists or quotations are nested deeper than the limit of {_MAX_NESTING} levels."
            )
        match token.type:
            case "heading_open" | "heading_close":
                self._level = int(token.tag[1]) if token.nesting > 0 else 0
            case "blockquote_open" | "blockquote_close":
                self._quotes += token.nesting
            case "bullet_list_open" | "ordered_list_open":
                self._flush_marker()
                self._counters.append(0 if token.tag == "ol" else None)
                self._written.append("")
            case "bullet_list_close" | "ordered_list_close":
                self._counters.pop()
                self._written.pop()
            case "list_item_open":
                self._marker = self._next_marker(token)
                self._item_line = token.map[0] if token.map else 0
            case "list_item_close" if self._marker[:1].isdigit():
                self.blocks.append(Block(self._marker, wrapped=self._ends_in_reference(self._item_line)))
                self._marker = ""
            case "tr_open":
                self._row = []
            case "tr_close":
                self.blocks.append(Block(row_text(self._row or [])))
                self._row = None
            case "fence":
                self._flush_marker()
                self.blocks += [
                    Block(line, verbatim=True, indent=self._indent) for line in token.content.split("\n")
                ]
            case "html_block":
                self._add_html(token.content)
            case "inline":
                lines, struck = read_inline(token)
                if self._row is None:
                    self._add_paragraph(token, lines)
                else:
                    self._row.append(" ".join(line.text for line in lines))
                self.blocks += [Block(text, aside="struck") for text in struck]

    @property
    def _indent(self) -> float:
        return 2.0 * len(self._counters)

    def _flush_marker(self) -> None:
        if self._marker:
            self.blocks.append(Block(self._marker, indent=self._indent - 2))
            self._marker = ""

    def _next_marker(self, token: Token) -> str:
        count = self._counters[-1]
        if count is None:
            return BULLET
        # "1." on every item means "count for me"; any other number is the author's own.
        count = count + 1 if token.info == self._written[-1] else int(token.info)
        self._counters[-1], self._written[-1] = count, token.info
        return f"{count}{token.markup} "

    def _ends_in_reference(self, line: int) -> bool:
        """Markdown starts a list item where a line ends in "paragraph" and the next begins with "2."."""
        words = self._source[line - 1].split() if line and self._marker[:1].isdigit() else []
        return len(words) > 3 and (words[-1] in SUBDIVISION_WORDS or words[-1].lower() in INFLECTED_FAMILIES)

    def _add_html(self, markup: str) -> None:
        markup = re.sub(r"<!--.*?(?:-->|\Z)", "", markup, flags=re.DOTALL)
        if re.search(r"<(?:table|ol|ul|h[1-6]|pre|script|style)\b", markup, re.IGNORECASE):
            from safeeval.documents.readers import html

            self.blocks += html.blocks_of(markup)
        else:
            self.blocks += [Block(line) for line in KNOWN_TAG.sub("", markup).split("\n")]

    def _add_paragraph(self, token: Token, lines: list[Line]) -> None:
        first = token.map[0] if token.map else 0
        if self._level and not self._counters and self._source[first].startswith(("    #", "\t#")):
            self.blocks.append(Block(self._source[first], verbatim=True))
            return
        if self._level and not self._quotes:
            text = self._marker + " ".join(line.text for line in lines)
            found = _ATTRIBUTES.search(text)
            block = Block(
                text[: found.start()] if found else text, level=self._level, anchor=found[1] if found else ""
            )
            block.attributes = " ".join(word for word in found[2].split() if "=" in word) if found else ""
            self.blocks.append(block)
            self._marker = ""
            return
        if _FOOTNOTE.match(token.content.removeprefix("\\")):
            self.blocks.append(Block(token.content.removeprefix("\\"), aside="footnote"))
            return
        is_after_heading = False
        for offset, (text, is_bold, is_wrapped) in enumerate(lines):
            raw = self._source[min(first + offset, len(self._source) - 1)].expandtabs(4)
            indent = (
                self._indent - 2 if self._marker else max(self._indent, (len(raw) - len(raw.lstrip())) / 2)
            )
            if offset and self._counters and not raw[:1].isspace():
                indent = self._indent - 2
            if admonition := _ADMONITION.match(text):
                text = f"{admonition[1]}:" if admonition[1] else ""
            block = Block(self._marker + text, indent=indent, unstyled=True, verbatim=self._quotes > 0)
            block.prominence = _BODY_SIZE if is_bold else 0
            block.wrapped = (is_wrapped and not is_after_heading) or (
                not offset and self._ends_in_reference(first)
            )
            if block.verbatim and block.wrapped:
                self.blocks[-1].text += " " + text
            else:
                self.blocks.append(block)
            self._marker, is_after_heading = "", is_bold and not offset
