"""RTF, through striprtf. It drops all formatting, so what bears on the meaning is marked in the text."""

import re

from striprtf.striprtf import rtf_to_text

from safeeval.decoding import decode
from safeeval.documents.blocks import Aside, Block
from safeeval.documents.limits import Unreadable, check_depth, check_length
from safeeval.documents.readers.marks import subscript, superscript
from safeeval.documents.readers.tables import row_text
from safeeval.documents.structure.labels import label_of

_TOKEN = re.compile(r"\\\*\s*(?=\\footnote)|\\([a-z]+)(-?\d{1,9})? ?|\\.|[{}]")
_BINARY = re.compile(rb"\\bin(\d{1,9}) ?")
_OPEN, _CLOSE, _CELL, _BREAK = "\ufdd0", "\ufdd1", "\ufdd2", "\ufdd3"
_MARK = re.compile(f"{_OPEN}([^{_CLOSE}]*){_CLOSE}")
_SWITCHES = {"strike": "struck", "striked": "struck", "deleted": "struck", "v": "hidden"}
_SWITCHES |= {"b": "bold", "super": "raised", "sub": "lowered"}
_PLACES = {"footnote": "footnote"} | {
    edge + pages: "margin" for edge in ("header", "footer") for pages in ("", "l", "r", "f")
}
_ASIDES: tuple[Aside, ...] = ("footnote", "margin", "hidden", "struck")
_REPLACED = {"pntext": "\\listtext ", "cell": _CELL, "nestcell": _CELL, "line": _BREAK, "page": _BREAK}
_TEXT_BOX = re.compile(r"(?:\\\*\s*)?\\shp(?:inst|txt|grp)?(?![a-z]) ?")
_TWIPS_PER_EM = 220
_Look = dict[str, int]


def read(data: bytes) -> list[Block]:
    # striprtf would put a link's address after its words.
    source = re.sub(r'HYPERLINK(?=\s+["\\])', "LINK", decode(_without_binary(data), ""))
    # It would also drop the words of a text box.
    source = _TEXT_BOX.sub("", source)
    text = rtf_to_text(_marked(source), errors="replace")  # type: ignore[no-untyped-call]
    text = text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    check_length(0, text.count("\n"))
    blocks: list[Block] = []
    look: _Look = {}
    for paragraph in text.split("\n"):
        look = _add(blocks, paragraph, look)
    return blocks


def _without_binary(data: bytes) -> bytes:
    kept, position = [], 0
    while found := _BINARY.search(data, position):
        kept.append(data[position : found.start()])
        position = found.end() + int(found[1])
    return b"".join((*kept, data[position:])).rstrip(b"\0")


def _marked(source: str) -> str:
    """Writes the look of the text into it, wherever that changes."""
    stack: list[_Look] = [{}]

    def marked(token: re.Match[str]) -> str:
        word, before = token[1], stack[-1]
        if token[0] == "{":
            stack.append(before)
            check_depth(len(stack))
        elif token[0] == "}":
            del stack[max(1, len(stack) - 1) :]
        elif word:
            stack[-1] = _after(before, word, int(token[2] or 1))
        elif token[0].startswith("\\*") and source.startswith("\\footnote", token.end()):
            return ""
        kept = "" if word in _PLACES else _REPLACED.get(word, token[0])
        if word == "par" and before.get("footnote"):
            return _BREAK
        if stack[-1] == before:
            return kept
        return f"{kept}{_OPEN}{','.join(f'{name}={value}' for name, value in stack[-1].items())}{_CLOSE}"

    text = _TOKEN.sub(marked, source)
    if len(stack) > 1:
        raise Unreadable("the RTF file is truncated: it stops before its end. Save or copy it again.")
    return text


def _after(look: _Look, word: str, value: int) -> _Look:
    if word in _SWITCHES or word in ("li", "fi"):
        return look | {_SWITCHES.get(word, word): value}
    if word in _PLACES:
        return look | {_PLACES[word]: 1}
    if word == "outlinelevel":
        return look | {"level": (value + 1) % 10}
    ended = {"plain": _SWITCHES.values(), "nosupersub": ("raised", "lowered"), "pard": ("li", "fi", "level")}
    return {name: each for name, each in look.items() if name not in ended[word]} if word in ended else look


def _add(blocks: list[Block], paragraph: str, look: _Look) -> _Look:
    """Adds the lines of one paragraph, and returns the look in which it ends."""
    text, is_bold, layout = "", True, look
    for index, piece in enumerate(_MARK.split(paragraph)):
        if index % 2:
            look = {name: int(value) for name, value in re.findall(r"(\w+)=(-?\d+)", piece)}
        elif aside := next((kind for kind in _ASIDES if look.get(kind)), None):
            blocks.append(Block(re.sub(f"[{_CELL}{_BREAK}]", " ", piece).strip(), aside=aside))
        else:
            write = superscript if look.get("raised") else subscript if look.get("lowered") else None
            text += write(text, piece) if write and piece else piece
            if piece.strip():
                is_bold, layout = is_bold and bool(look.get("bold")), look
    lines = row_text(text.split(_CELL)).split(_BREAK) if _CELL in text else text.split(_BREAK)
    level = layout.get("level", 0) if len(text) < 200 and not text.rstrip().endswith((".", ";", ":")) else 0
    indent = (layout.get("li", 0) + layout.get("fi", 0)) / _TWIPS_PER_EM
    for index, line in enumerate(filter(None, map(str.strip, [" ".join(lines)] if level else lines))):
        is_wrapped = index > 0 and line[0].islower() and not label_of(line)
        blocks.append(Block(line, level=level, indent=indent, prominence=is_bold, wrapped=is_wrapped))
    return look
