"""Mends labels that the source has damaged or hidden, before the tree is built from them."""

import re
from dataclasses import replace

from safeeval.documents.blocks import Block
from safeeval.documents.structure.labels import Item, item_of, label_of
from safeeval.documents.structure.numbering import Numbering
from safeeval.documents.structure.numerals import CHINESE, follows, roman
from safeeval.documents.structure.vocabulary import (
    AMENDING,
    AND_WORDS,
    INFLECTED_FAMILIES,
    SENTENCE_OPENERS,
    SUBDIVISION_WORDS,
    any_of,
)

_MAYBE_ROMAN = re.compile(r"(\(?)([1lI|ivxVX]{1,5})([.)])\s")
_STROKES = str.maketrans("1lI|VX", "iiiivx")
_MARKER = re.compile(
    rf"(?<![^\s:：；，、—])(?:\(?(?:[a-z]|[ivx]{{2,4}}|[A-Z]|\d{{1,2}})\) |[(（]{CHINESE}[)）]|[①-⑳])"
)
_JOINT = re.compile(rf"(?:([;；,，。.])|\w)(?: ({any_of(AND_WORDS)}))? ?$", re.IGNORECASE)
_CITING = re.compile(rf"\b{any_of({*INFLECTED_FAMILIES, *SUBDIVISION_WORDS})}:? $", re.IGNORECASE)
_NEXT_SENTENCE = re.compile(rf"(?<=[^\W\d_]{{3}}\.) (?=(?=[A-Z])(?i:{any_of(SENTENCE_OPENERS)}) )")
_NESTED = 2.0


def mend_roman_labels(lines: list[Block]) -> None:
    """OCR reads i, ii, iii as 1, 11, 111 or as l, ll, lll. Only their count shows what they were."""
    chains: list[list[tuple[Block, re.Match[str]]]] = []
    open_chains: dict[str, list[tuple[Block, re.Match[str]]]] = {}
    for line in lines:
        found = None if line.verbatim else _MAYBE_ROMAN.match(line.text)
        if found:
            shape, number = found[1] + found[3], found[2].translate(_STROKES)
            # In "(1)(i) …" the list starts inside the line.
            if number == "i" and not re.search(r"\(i\)|^i\. ", line.text[found.end() :]):
                open_chains[shape] = [(line, found)]
                chains.append(open_chains[shape])
            elif shape in open_chains and number == roman(len(open_chains[shape]) + 1):
                open_chains[shape].append((line, found))
            else:
                open_chains.pop(shape, None)
        elif (label := label_of(line.text)) and not (isinstance(label, Item) and label.number.isupper()):
            open_chains.clear()
    for chain in chains:
        numbers = [found[2] for _, found in chain]
        # An excerpt may go from paragraph 1 to paragraph 11, but not in the middle of a sentence.
        if len(chain) < 2 or (numbers == ["1", "11"] and chain[0][0].text.endswith(".")):
            continue
        is_upper = any(set(number) & set("IVX") for number in numbers) and not set("".join(numbers)) & set(
            "ivx"
        )
        for count, (line, found) in enumerate(chain, 1):
            number = roman(count).upper() if is_upper else roman(count)
            line.text = f"{found[1]}{number}{line.text[found.end(2) :]}"


def with_lists_split(blocks: list[Block], numbering: Numbering) -> list[Block]:
    """Gives each point of "shall: (a) …; (b) …" a block of its own."""
    starts = (index for index, block in enumerate(blocks) if block.level or numbering.labels[index])
    first = max(next(starts, len(blocks)), numbering.recitals.stop)
    split, is_anchored = blocks[:first], False
    for block in blocks[first:]:
        # A section with an anchor is cited by that alone.
        is_anchored = bool(block.anchor) if block.level else is_anchored
        split += [block] if block.verbatim or block.level or is_anchored else _split(block)
    return split


def _split(block: Block) -> list[Block]:
    text = block.text
    if not (cuts := _list_in(text) if re.search("[)）②-⑳]", text) else []):
        return [block]
    lead_in, points = (
        text[: cuts[0]].strip(),
        [text[a:b].strip() for a, b in zip(cuts, [*cuts[1:], len(text)], strict=True)],
    )
    points[-1], *closing = _NEXT_SENTENCE.split(points[-1], maxsplit=1) if lead_in else points[-1:]
    plain = replace(block, wrapped=False, prominence=0)
    inner = [replace(plain, text=point, indent=block.indent + _NESTED * bool(lead_in)) for point in points]
    return [
        *([replace(block, text=lead_in)] if lead_in else []),
        *(part for point in inner for part in _split(point)),
        *(part for words in closing for part in _split(replace(plain, text=words))),
    ]


def _list_in(text: str) -> list[int]:
    """Where each point starts. Punctuation parts those of a list, and not those in a reference."""
    markers = [(m.start(), item) for m in _MARKER.finditer(text) if (item := item_of(text[m.start() :][:80]))]
    for place, (start, first) in enumerate(markers):
        before = text[:start]
        is_introduced = before.rstrip().endswith((":", "：", "—"))
        if start and ((1,) not in first.readings.values() or _CITING.search(before[-30:])):
            continue
        if AMENDING.search(before.rstrip()[-120:]) or _is_in_quotation(before):
            return []
        cuts, last, marks = [start], first, set()
        for position, item in markers[place + 1 :]:
            joint = _JOINT.search(text[cuts[-1] : position][-12:])
            # An (i) that introduces another (i) is a letter.
            if item.number == last.number and "letter" in last.readings and text[:position].endswith(": "):
                last = replace(last, readings={"letter": last.readings["letter"]})
            is_parted = (
                joint
                and (joint[1] or joint[2])
                and position - cuts[-1] > len(last.number) + (8 if text[position - 1].isascii() else 3)
            )
            if joint and is_parted and _is_next(last, item):
                cuts.append(position)
                last = item
                marks.add(joint[1])
        if len(cuts) > 1 and (is_introduced or first.shape == "○" or marks & {";", "；"}):
            return cuts
    return []


def _is_next(last: Item, item: Item) -> bool:
    systems = last.readings.keys() & item.readings
    return item.shape == last.shape and any(follows(last.readings[s], item.readings[s]) for s in systems)


def _is_in_quotation(before: str) -> bool:
    return before.count('"') % 2 == 1 or any(
        before.count(a) > before.count(b) for a, b in ("“”", "‘’", "«»", "()")
    )
