"""HTML, as a browser would lay it out. Nothing is fetched and no script runs."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace

from selectolax.lexbor import LexborHTMLParser, LexborNode, SelectolaxError

from safeeval.decoding import decode
from safeeval.documents.blocks import BULLET, Aside, Block
from safeeval.documents.limits import Unreadable, check_depth, check_markup
from safeeval.documents.readers import text as plain_text
from safeeval.documents.readers.marks import is_mark, subscript, superscript, written
from safeeval.documents.readers.tables import STEP, row_blocks
from safeeval.documents.structure.labels import is_bare_label, label_of

_FOOTNOTES = re.compile(r"foot-?note|end-?note|\b(?:ftn|fn):?\d", re.IGNORECASE)
_CONTENTS = re.compile(r"(?:^|\s)(?:toc|table-of-contents|doc-toc|msotoc\d)(?:\s|$)", re.IGNORECASE)
_CHROME = re.compile(r"\b(?:navigation|banner|contentinfo|breadcrumbs?|cookie-\w+|skip-link|headerlink)\b")
_PAGE_EDGE = re.compile(r"(?:site-?|page-?)?(?:header|footer)|menu|navbar|sidebar", re.IGNORECASE)
_HIDDEN = re.compile(r"display:\s*none|visibility:\s*hidden")
_STRUCK = frozenset(("strike", "strikeout", "strikethrough", "struck", "stricken", "line-through"))
_HEADINGS = "h1, h2, h3, h4, h5, h6"
_MOST_OF_A_PAGE = 0.7
_COMMENT = re.compile(r"/\*.*?(?:\*/|\Z)|<!--|-->", re.DOTALL)
# A rule that hides is not among them: pages fold sections away until a click, and those are still law.
_MEANINGFUL = re.compile(r"vertical-align|list-style|font-weight|line-through")
_MOST_RULES = 300
_UNSEEN = re.compile(r"head|script|style|noscript|template|svg|iframe|object|select|rt|-comment")
_BLOCK = re.compile(
    r"p|div|h[1-6]|li|[oud]l|d[dt]|table|t[rdh]|caption|section|article|main|header|footer|nav|aside|blockquote"
    r"|pre|hr|figure|figcaption|details|summary|address|center|form|fieldset|body"
)
_CONTAINER = re.compile(r"<(/?)(?:div|table|[ou]l|section|blockquote)[\s>]", re.IGNORECASE)
_RAISED = re.compile(r"(?<![a-z])super(?:script)?\b")
_LOWERED = re.compile(r"vertical-align:\s*sub|subscript")
_BOLD = re.compile(r"bold|font-weight:\s*[6-9]00")
_LIST_STYLE = re.compile(r"list-style(?:-type)?:\s*([\w-]+)")
_EMPTIED_BRACKETS = re.compile(r"\s?\(\0\s*\)|\0")
"""Until a block ends, a NUL stands where the mark of a footnote was."""
_MARGIN = re.compile(r"(?:margin|padding)-left:\s*(\d{1,4}(?:\.\d+)?)(r?em|p[tx])")
Steps = Iterator[tuple[LexborNode, "_Style"]]


def aside_of(node: LexborNode, names: str, page_size: int, *, is_in_section: bool) -> Aside | None:
    """`names` holds its classes, id and role."""
    aside = _named_aside(node, names, is_in_section)
    # A wrapper with a class such as "has-footnotes" holds the document itself.
    if aside and (node.css_first("main") or visible_size(node) > _MOST_OF_A_PAGE * page_size):
        return None
    return aside


def unread_as(node: LexborNode, css: str, *, is_in_heading: bool) -> Aside | None:
    """Why a person would not read an element as part of the text around it."""
    # A saved bill comes without its style sheet.
    is_named_so = _STRUCK.intersection((node.attributes.get("class") or "").lower().split())
    if node.tag in ("del", "s", "strike") or "line-through" in css or is_named_so:
        return "struck"
    # A heading that unfolds its section is a button, and the section may be hidden until then.
    if node.tag == "button" and not is_in_heading and not label_of(node.text().strip()):
        return "margin"
    attributes = node.attributes
    is_folded = attributes.get("hidden") == "until-found" or "aria-labelledby" in attributes
    return "hidden" if ("hidden" in attributes or _HIDDEN.search(css)) and not is_folded else None


def visible_size(node: LexborNode) -> int:
    scripts = sum(len(part.text(strip=True)) for part in node.css("script, style"))
    return len(node.text(strip=True)) - scripts


def is_idle_link(link: LexborNode, names: str) -> bool:
    """The mark of a footnote, the way back from one, or a heading's link to itself."""
    if _CHROME.search(names):
        return True
    text = link.text().strip()
    if "#" not in (link.attributes.get("href") or "") or not (is_mark(text) or text in ("¶", "#", "↩")):
        return False
    return not (text[0].isalnum() or text[0] == "(") or bool(re.search(r"sup|note|ftn", link.html or ""))


def _named_aside(node: LexborNode, names: str, is_in_section: bool) -> Aside | None:
    if _CONTENTS.search(names):
        return "contents"
    if _FOOTNOTES.search(names) or ("note" in names and is_mark("".join(node.text().split()[:1]))):
        return "footnote"
    if node.tag == "nav" or _CHROME.search(names):
        return "margin"
    if is_in_section:
        return None
    if node.tag in ("header", "footer"):
        is_edge = not node.css_first("h1")
    else:
        is_edge = bool(_PAGE_EDGE.fullmatch(node.id or "")) and not node.css_first(_HEADINGS)
    return "margin" if is_edge and not label_of(" ".join(node.text().split()[:4])) else None


def declarations(tree: LexborHTMLParser) -> dict[int, str]:
    """By the `mem_id` of an element, the latest rule first."""
    rules = [rule for sheet in tree.css("style") for rule in _rules(_COMMENT.sub("", sheet.text()))]
    found: dict[int, str] = defaultdict(str)
    for selector, body in rules[:_MOST_RULES]:
        try:
            nodes = tree.css(selector)
        except SelectolaxError:
            continue
        for node in nodes:
            found[node.mem_id] = f"{body};{found[node.mem_id]}"
    return found


def _rules(sheet: str) -> list[tuple[str, str]]:
    rules = []
    for rule in sheet.split("}"):
        selector, _, body = rule.rpartition("{")
        kept = ";".join(part for part in body.lower().split(";") if _MEANINGFUL.search(part))
        selector = selector.rpartition(";")[2].strip()
        if kept and "@" not in selector and ":" not in selector:
            rules.append((selector, kept))
    return rules


@dataclass(frozen=True, slots=True)
class _Style:
    indent: float = 0
    level: int = 0
    is_bold: bool = False
    is_quoted: bool = False
    is_preformatted: bool = False
    is_in_section: bool = False
    aside: Aside | None = None


def read(data: bytes) -> list[Block]:
    check_markup(data, b"</p>")
    markup = decode(data, "")
    lowered = markup.lower()
    if ("<html" in lowered or "<body" in lowered) and "</body" not in lowered and "</html" not in lowered:
        # Both end tags are optional, so only an element left open shows that the rest is missing.
        is_cut = lowered.rfind("<") > lowered.rfind(">") or (
            "</p>" in lowered and not lowered.rstrip().endswith(">")
        )
        if is_cut or _open_containers(markup):
            raise Unreadable("the page is truncated: it stops before its end. Download or save it again.")
    return blocks_of(markup, is_whole_page=True)


def blocks_of(markup: str, *, is_whole_page: bool = False) -> list[Block]:
    # The parser needs quadratic time for deep nesting, so the depth is checked before it runs.
    _open_containers(markup)
    tree = LexborHTMLParser(markup)
    if tree.body is None:
        return []
    only = tree.css("pre")
    if is_whole_page and len(only) == 1 and len(only[0].text()) > 0.9 * len(tree.body.text().strip()):
        return plain_text.blocks_of(only[0].text())
    page = _Page(declarations(tree), visible_size(tree.body))
    walks = [page.visit(tree.body, _Style())]
    while walks:
        check_depth(len(walks))
        if step := next(walks[-1], None):
            walks.append(page.visit(*step))
        else:
            walks.pop()
    return page.blocks


def _open_containers(markup: str) -> int:
    depth = 0
    for tag in _CONTAINER.finditer(markup):
        depth = max(0, depth + (-1 if tag[1] else 1))
        check_depth(depth)
    return depth


class _Page:
    def __init__(self, sheets: dict[int, str], size: int) -> None:
        self.blocks: list[Block] = []
        self._sheets, self._size = sheets, size
        self._text = self._marker = ""
        self._has_plain_text = self._is_after_break = self._has_own_number = False

    def visit(self, node: LexborNode, outer: _Style) -> Steps:
        """Yields the children to visit, so that deep nesting needs no deep recursion."""
        tag, attributes = node.tag or "", node.attributes
        css = (attributes.get("style") or "").lower() + self._sheets.get(node.mem_id, "")
        names = " ".join(attributes.get(name) or "" for name in ("class", "id", "role")) if attributes else ""
        if _UNSEEN.fullmatch(tag):
            return
        if aside := unread_as(node, css, is_in_heading=bool(outer.level)):
            self.blocks.append(Block(" ".join(node.text().split()), aside=aside))
            return
        is_block = bool(_BLOCK.fullmatch(tag)) and not re.search(r"display:\s*inline", css)
        if tag == "br":
            self._flush(outer, is_break=True)
        elif not is_block and (tag == "sup" or _RAISED.search(f"{names} {css}".lower())):
            self._add_raised(node)
        elif not is_block and (tag == "sub" or _LOWERED.search(f"{names} {css}")):
            self._text += subscript(self._text, node.text())
        elif tag == "a" and is_idle_link(node, names):
            self._text = self._text.rstrip() + "\0"
        elif not is_block:
            is_bold = tag in ("b", "strong") or bool(_BOLD.search(f"{names} {css}"))
            self._text += " " * (bool(_BLOCK.fullmatch(tag)) or self._is_after_label(node))
            yield from self._children(node, replace(outer, is_bold=True) if is_bold else outer)
        else:
            self._flush(outer)
            style = _styled(node, names, css, outer, self._size)
            if tag == "tr":
                yield from self._row(node, style)
            elif tag in ("ol", "ul"):
                yield from self._list(node, style, css)
            else:
                yield from self._children(node, style)
            self._flush(style)

    def _children(self, node: LexborNode, style: _Style) -> Steps:
        for child in node.iter(include_text=True):
            if child.tag != "-text":
                yield child, style
                continue
            first, *others = (
                (child.text_content or "").split("\n") if style.is_preformatted else [child.text_content]
            )
            self._text += " " * self._is_after_label(child) + (first or "")
            self._has_plain_text |= not style.is_bold and bool(first and first.strip())
            for line in others:
                self._flush(style)
                self._text = line or ""

    def _is_after_label(self, node: LexborNode) -> bool:
        """A style sheet parts <span>(a)</span> from the text after it."""
        label = self._text.strip() if len(self._text) < 200 else ""
        if not label or node.prev is None or node.prev.tag == "-text":
            return False
        start = node.text().lstrip().lstrip('“‘"')[:8]
        if label.isdecimal() and len(label) < 4:
            self._has_own_number = start[:1].isupper()
            return start[:2].istitle() and not start[1:2].isdigit()
        # In "Article 5a" the letter is part of the number, and so is a digit that no word follows.
        words = r"[^\W\d_]{2}|[A-Z] |\d+ [a-z]" if label[-1].isalnum() else r"[^\W\d_]|\d+ [a-z]"
        return bool(re.match(words, start)) and is_bare_label(label)

    def _add_raised(self, node: LexborNode) -> None:
        is_note = node.css_first("a") and is_mark(node.text())
        self._text += "\0" if is_note else superscript(self._text, node.text())

    def _row(self, row: LexborNode, style: _Style) -> Steps:
        outside, cells = self.blocks, []
        for cell in row.iter():
            self.blocks = []
            yield cell, replace(style, indent=style.indent + STEP)
            cells.append(self.blocks)
        self.blocks = outside
        for block in row_blocks(cells, style.indent):
            block.verbatim |= style.is_quoted
            self.blocks.append(block)

    def _list(self, node: LexborNode, style: _Style, css: str) -> Steps:
        found = _LIST_STYLE.search(css)
        kind = (
            found[1] if found else node.attributes.get("type") or ("decimal" if node.tag == "ol" else "disc")
        )
        count = _integer(node.attributes.get("start"), 1)
        if self._marker:
            self.blocks.append(Block(self._marker, indent=style.indent - STEP, aside=style.aside))
        for child in node.iter():
            if child.tag == "li":
                count = _integer(child.attributes.get("value"), count)
                is_bullet = kind in ("disc", "circle", "square", "none")
                self._marker = BULLET if is_bullet else f"{written(count, kind)}. "
                count += 1
            yield child, replace(style, indent=style.indent + STEP)
            self._marker = ""

    def _flush(self, style: _Style, *, is_break: bool = False) -> None:
        if style.level and is_break:
            self._text += " "
            return
        text = " ".join(_EMPTIED_BRACKETS.sub("", self._text).split())
        if self._has_own_number and text.endswith((".", ":", ";")) and not style.level:
            text = re.sub(r"^(\d+) ", r"\1. ", text)
        self._has_own_number = False
        if text:
            # A page that writes "(a)" itself hides the list's own numbers with a style sheet.
            marker = "" if self._marker and label_of(text) else self._marker
            block = Block(marker + text, level=style.level, indent=style.indent - STEP * bool(self._marker))
            block.prominence = 0 if self._has_plain_text else 1
            block.wrapped = self._is_after_break and text[0].islower() and not label_of(text)
            block.verbatim, block.aside = style.is_quoted or style.is_preformatted, style.aside
            self.blocks.append(block)
            self._marker = ""
        self._text, self._has_plain_text, self._is_after_break = "", False, is_break and bool(text)


def _styled(node: LexborNode, names: str, css: str, outer: _Style, page_size: int) -> _Style:
    style, tag = outer, node.tag or ""
    if tag[0] == "h" and tag[1].isdigit() and not outer.is_quoted:
        style = replace(style, level=int(tag[1]))
    elif tag in ("article", "section", "main"):
        style = replace(style, is_in_section=True)
    elif tag == "pre":
        style = replace(style, is_preformatted=True)
    elif tag == "blockquote":
        # Older pages use it only to indent. A quotation names its source or opens with a quotation mark.
        is_quoted = "cite" in node.attributes or not re.match(r"\s*\(?[a-z]{1,4}\)", node.text()[:200])
        style = replace(style, is_quoted=is_quoted, indent=style.indent + STEP)
    if margin := _MARGIN.search(css):
        style = replace(style, indent=style.indent + float(margin[1]) / (1 if "em" in margin[2] else 14))
    aside = outer.aside or aside_of(node, names, page_size, is_in_section=outer.is_in_section)
    return replace(style, aside=aside) if aside else style


def _integer(text: str | None, default: int) -> int:
    return int(text) if text and text.isdecimal() and len(text) < 7 else default
