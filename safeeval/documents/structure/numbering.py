"""Decisions that need the whole document: which labels count, what is quoted, where the recitals are."""

import re
from collections import Counter
from dataclasses import dataclass, replace

from safeeval.documents.blocks import Block
from safeeval.documents.structure import vocabulary as words
from safeeval.documents.structure.labels import Item, Label, Named, code_of, code_word, item_of, label_of
from safeeval.documents.structure.numerals import Ordinal, follows, ordinal_of
from safeeval.documents.structure.titles import (
    INTRODUCES,
    is_bracketed,
    is_catchline,
    is_closed,
    is_title_like,
)

_BARE = re.compile(r"(\d{1,3}[A-Z]{0,2}) (?=[“‘\"]?[^\W\d_]|\(1\) )")
_BODY_FAMILIES = ("article", "sign", "section")

_CLOSERS = {
    "‘": "’", "“": "”", "„": "“”", "‚": "‘’", "«": "»", "»": "«", "「": "」",
    "”": "”", '"': '"', "'": "'", "`": "'",
}  # fmt: skip
_INLINE = re.compile(r"[:：] ?([‘“„‚«»「\"])")
_AFTER_THE_END = re.compile(r"[\s.;,。；]*(?:\w{1,4})?$")
_LONGEST_QUOTATION = 400
_FIRST_WORD = re.compile(r"[^\W\d_]+")


def reassign_families(labels: list[Label | None]) -> None:
    named = {index: label for index, label in enumerate(labels) if isinstance(label, Named)}
    sections = {index: label for index, label in named.items() if label.family == "section"}
    own = {label.ordinal[0] for label in sections.values() if len(label.ordinal) == 1}
    # In a bill of three sections, "Sec. 551.001" is a section of the code that it adds to.
    for index, label in sections.items() if 1 in own else ():
        if label.ordinal[0] not in own and len(label.ordinal) > 1:
            labels[index] = replace(label, family="sign")
    # Polish and Brazilian law number the paragraphs of an article with §.
    signs = {index: label for index, label in named.items() if label.family == "sign"}
    first = next((index for index, label in named.items() if label.family == "article"), len(labels))
    if signs and first < min(signs) and all(_is_paragraph(label) for label in signs.values()):
        for index, label in signs.items():
            labels[index] = replace(label, family="subunit")


def _is_paragraph(label: Named) -> bool:
    return label.ordinal[0] < 30 and bool(label.rest) and not is_title_like(label.rest)


def units_of(labels: list[Label | None]) -> frozenset[str]:
    """The families that are cited first. The other named families group them."""
    named = [label for label in labels if isinstance(label, Named)]
    families = [label.family for label in named]
    counts = Counter(families)
    units = {"sign", "rule", "subunit", "disposition"}
    # By-laws put sections inside articles; the Union's acts put articles inside sections.
    holds_sections = counts["section"] >= counts["article"] > 0 and (
        families.index("article") < families.index("section")
    )
    if counts["sign"] > counts["article"] > 0 or (
        max(counts["sign"], counts["rule"]) > counts["section"] and not counts["article"]
    ):
        if any(n.family == "section" and is_closed(n.rest) and not is_catchline(n.rest) for n in named):
            units.add("section")
    else:
        units.add("section" if holds_sections or not counts["article"] else "article")
    return frozenset(units)


def label_bare_numbers(blocks: list[Block], labels: list[Label | None]) -> None:
    """In "3 Duty to disclose" only its type, or its place in a count, shows that 3 is a label."""
    annex = next((i for i, label in enumerate(labels) if _is_of(label, "annex")), len(labels))
    has_units = any(_is_of(label, *_BODY_FAMILIES) for label in labels[:annex])
    found = _bare_numbers(blocks, labels)
    body = {index: item for index, item in found.items() if index < annex}
    is_act = not has_units and any(_has_subsections(i, item, labels) for i, item in body.items())
    counted = _counted(found)
    for index, item in found.items():
        is_title = is_title_like(item.rest)
        if not (is_title and (blocks[index].level or blocks[index].prominence)) and not (
            index in counted and (index > annex or is_act or (is_title and not has_units))
        ):
            continue
        if is_act and index < annex:
            name, ordinal = f"Section {item.number}", item.readings["number"]
            labels[index] = Named("section", name, item.number, ordinal, item.rest, True)
        else:
            labels[index] = item


def _is_of(label: Label | None, *families: str) -> bool:
    return isinstance(label, Named) and label.family in families


def _bare_numbers(blocks: list[Block], labels: list[Label | None]) -> dict[int, Item]:
    found = {}
    for index, block in enumerate(blocks):
        if not labels[index] and not block.verbatim and (bare := _BARE.match(block.text)):
            rest = block.text[bare.end() :]
            if not rest[0].islower() and not words.MONTH.match(rest):
                found[index] = Item(bare[1], "", {"number": ordinal_of(bare[1])}, rest)
    return found


def _has_subsections(index: int, item: Item, labels: list[Label | None]) -> bool:
    after = labels[index + 1] if index + 1 < len(labels) else None
    return item.rest.startswith("(1) ") or (
        isinstance(after, Item) and (after.number, after.shape) == ("1", "()")
    )


def _counted(found: dict[int, Item]) -> set[int]:
    """Those that count up from 1, at least as far as 2."""
    counted: set[int] = set()
    last = None
    for index, item in found.items():
        if last is not None and follows(found[last].readings["number"], item.readings["number"]):
            counted |= {last, index}
            last = index
        elif item.number == "1":
            last = index
    return counted


def clear_quotations(blocks: list[Block], labels: list[Label | None]) -> None:
    latest: Named | None = None
    for index, block in enumerate(blocks):
        if isinstance(label := labels[index], Named):
            latest = label
        if block.verbatim:
            continue
        if index and block.text[0] in _CLOSERS and blocks[index - 1].text.endswith(INTRODUCES):
            first, opening, inner = index, block.text[0], block.text.lstrip(block.text[0])
        elif found := _INLINE.search(block.text):
            first, opening, inner = index + 1, found[1], block.text[found.end() :]
        else:
            continue
        if not _closes(inner, opening):
            end = _end_of_quotation(blocks, labels, index + 1, opening, latest)
        elif _ends(inner, opening):
            end = index + 1
        else:
            continue
        for quoted in range(first, end):
            labels[quoted], blocks[quoted].verbatim, blocks[quoted].level = None, True, 0


def _closes(text: str, opening: str) -> bool:
    """It has one more closing mark than its own quotations need. An apostrophe inside a word is none."""
    closers = _CLOSERS[opening]
    if opening in closers:
        return len(re.findall(rf"(?<!\w){opening}|{opening}(?!\w)", text)) % 2 == 1
    return len(re.findall(rf"[{closers}](?![^\W\u3400-\u9fff])", text)) > text.count(opening)


def _ends(text: str, opening: str) -> bool:
    last = max(text.rfind(closer) for closer in _CLOSERS[opening])
    return (
        last >= 0 and bool(_AFTER_THE_END.match(text, last + 1)) and not text[last + 1 : last + 2].isalpha()
    )


def _end_of_quotation(
    blocks: list[Block], labels: list[Label | None], start: int, opening: str, latest: Named | None
) -> int:
    """A quotation that is never closed must not swallow the articles after it."""
    for index in range(start, min(start + _LONGEST_QUOTATION, len(blocks))):
        label = labels[index]
        is_peer = isinstance(label, Named) and latest and label.family == latest.family
        if is_peer and latest and isinstance(label, Named) and follows(latest.ordinal, label.ordinal):
            break
        # A bill opens each quoted paragraph anew.
        text = blocks[index].text.lstrip(opening)
        if _ends(text, opening) and _closes(text, opening):
            return index + 1
    return start


@dataclass(slots=True)
class Numbering:
    """The label of each block, as the whole document shows it to be meant."""

    labels: list[Label | None]
    units: frozenset[str]
    recitals: range
    captions: frozenset[int]
    """The blocks that are the title of the clause after them."""
    nested: frozenset[tuple[str, str]]
    """Pairs of words for a rule, such as "commitment" and "measure", of which the first holds the second."""


def numbering_of(blocks: list[Block]) -> Numbering:
    labels = [None if block.verbatim else label_of(block.text) for block in blocks]
    clear_quotations(blocks, labels)
    _prefer_codes(blocks, labels)
    reassign_families(labels)
    _clear_references(blocks, labels)
    label_bare_numbers(blocks, labels)
    units = units_of(labels)
    recitals, captions = _recitals(blocks, labels, units), _captions(blocks, labels, units)
    return Numbering(labels, units, recitals, captions, _nested_words(labels))


def word_of(name: str) -> str:
    return name.partition(" ")[0].lower()


def _nested_words(labels: list[Label | None]) -> frozenset[tuple[str, str]]:
    """A word holds another when it comes first, and again after it."""
    names = [word_of(label.name) for label in labels if isinstance(label, Named) and label.family == "rule"]
    first = {word: names.index(word) for word in set(names)}
    last = {word: place for place, word in enumerate(names)}
    return frozenset((a, b) for a in first for b in first if first[a] < first[b] < last[a])


def _prefer_codes(blocks: list[Block], labels: list[Label | None]) -> None:
    """Beside "GOVERN 1.1" and "MAP 1.1", "MEASURE 1.1" is a code too."""
    if sum(isinstance(label, Named) and label.family == "code" and label.is_set_off for label in labels) >= 3:
        for index, label in enumerate(labels):
            if isinstance(label, Named) and label.family == "rule":
                labels[index] = code_of(blocks[index].text) or label


def _clear_references(blocks: list[Block], labels: list[Label | None]) -> None:
    """A sentence may begin with "Article 5" too."""
    codes = Counter(
        code_word(n.name, n.number) for n in labels if isinstance(n, Named) and n.family == "code"
    )
    latest: dict[str, Ordinal] = {}
    for index, (block, label) in enumerate(zip(blocks, labels, strict=True)):
        if not isinstance(label, Named):
            continue
        before = blocks[index - 1].text if index else ""
        # Principles and their requirements each have a count of their own.
        series = word_of(label.name) if label.family == "rule" else label.family
        if label.family == "code":
            is_series = codes[code_word(label.name, label.number)] >= 2
            counts = is_series and (label.is_set_off or (codes.total() >= 3 and label.rest[0].isupper()))
        elif block.level:
            counts = True
        elif words.AMENDING.search(before[-120:]):
            # What a state bill adds to the code is the law itself. What an article adds is only quoted.
            counts = "section" in latest and label.family not in ("section", "article")
        else:
            # Swedish and Finnish acts count their sections anew in each chapter.
            starts_anew = label.ordinal == (1,) and index > 0 and _is_of(labels[index - 1], "chapter")
            counts = _opens_a_part(block, label, None if starts_anew else latest.get(series), before)
        if counts:
            latest[series] = label.ordinal
        else:
            labels[index] = None


def _opens_a_part(block: Block, label: Named, latest: Ordinal | None, before: str) -> bool:
    is_next = follows(latest or (0,), label.ordinal)
    if not label.rest:
        # "Article 9." is the end of a sentence that a page or a narrow column cut off.
        is_cut_off = block.wrapped or (before[-1:].islower() and not is_title_like(before, 8))
        return is_next or not block.text.endswith((".", ":")) or not is_cut_off
    first = _FIRST_WORD.match(label.rest)
    word = first[0].lower() if first else ""
    if label.is_set_off:
        return is_next or not label.rest[0].islower()
    if label.rest[0].islower() or word in words.SUBDIVISION_WORDS or word in words.UNNUMBERED_WORDS:
        return False
    if label.rest[0] in "(（":
        return is_next and not re.match(r"\(\w+\),? [a-z]|\(commencing ", label.rest)
    if is_next or (block.prominence and not block.wrapped):
        return True
    is_later = latest is None or label.ordinal > latest or label.ordinal == (1,)
    if is_closed(label.rest):
        is_first_paragraph = label.family == "subunit" and label.ordinal == (1,)
        has_title = label.family in ("sign", "section") and is_catchline(label.rest)
        return is_first_paragraph or (is_later and has_title)
    return is_later and is_title_like(label.rest, 25)


def _recitals(blocks: list[Block], labels: list[Label | None], units: frozenset[str]) -> range:
    """The last run of (1), (2), … before the first article."""
    articles = (i for i, label in enumerate(labels) if isinstance(label, Named) and label.family == "article")
    end = next(articles, 0) if "article" in units else 0
    numbered = [
        (index, label.number)
        for index, label in enumerate(labels[:end])
        if isinstance(label, Item) and label.shape in ("()", ")") and label.number.isdecimal()
    ]
    starts = [index for index, number in numbered if number == "1"]
    if not starts:
        return range(0)
    last = numbered[-1][0]
    end = next((i for i in range(last + 1, end) if isinstance(labels[i], Named) or blocks[i].level), end)
    # The enacting words, "HAVE ADOPTED THIS REGULATION:", are no part of the last recital.
    has_formula = end - 1 > last and (blocks[end - 1].text.endswith(":") or blocks[end - 1].text.isupper())
    return range(starts[-1], end - has_formula)


def _captions(blocks: list[Block], labels: list[Label | None], units: frozenset[str]) -> frozenset[int]:
    """Canadian, Swiss and Japanese acts print the title of a section above its number."""

    def is_caption(index: int) -> bool:
        block, before, after = blocks[index], labels[index - 1] if index else None, labels[index + 1]
        is_awaited = before is not None and not before.rest
        if labels[index] or block.verbatim or block.level or is_awaited or after is None:
            return False
        is_untitled = bool(item_of(after.rest)) or (bool(after.rest) and not is_catchline(after.rest))
        return is_untitled and (
            is_bracketed(block.text) or (is_catchline(block.text) and block.text[-1] != ".")
        )

    sections = [
        i for i, label in enumerate(labels) if i and isinstance(label, Named) and label.family in units
    ]
    captions = {index - 1 for index in sections if is_caption(index - 1)}
    if len(captions) < max(2, 0.6 * len(sections)):
        return frozenset()
    subsections = (
        i for i, label in enumerate(labels) if i and isinstance(label, Item) and label.shape == "()"
    )
    return frozenset(captions | {index - 1 for index in subsections if is_caption(index - 1)})
