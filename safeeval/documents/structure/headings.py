"""The title of a document, and the headings of one that does not mark them."""

import math
import re

from safeeval.documents.blocks import BULLET, Block
from safeeval.documents.structure.labels import Item, Label, Named, is_bare_label, label_of
from safeeval.documents.structure.numbering import Numbering
from safeeval.documents.structure.titles import INTRODUCES, is_catchline, is_closed, is_title_like
from safeeval.documents.structure.vocabulary import ACT_WORDS, DUTY, SIGNING

_FIELD = re.compile(r"[^:]{1,30}: \S|.* \| ")
_COVER_LINE = re.compile(r"(?:19|20)\d\d(?!\d)|©|https?://|^(?:Version|Release|Revision|Draft)\b")
_COVER_BLOCKS = 25
_SECTION_SYSTEMS = ("number", "decimal", "upper roman")


def take_title(blocks: list[Block]) -> str:
    """Removes the title from the blocks where it stands apart, so that it heads no clause."""
    marked = [block for block in blocks if block.level]
    chosen = next((block for block in blocks[:_COVER_BLOCKS] if block.is_title), None)
    if not chosen and marked and any(block is marked[0] for block in blocks[:3]):
        first = marked[0]
        is_alone = all(block.level > first.level for block in marked[1:])
        chosen = first if is_alone and not first.anchor and not label_of(first.text) else None
    if chosen and len(blocks) > 1:
        blocks[:] = [block for block in blocks if block is not chosen]
        return chosen.text
    cover = []
    for block in blocks[:_COVER_BLOCKS]:
        if block.level or block.verbatim or label_of(block.text) or is_closed(block.text):
            break
        cover.append(block)
    if not cover or len(blocks) == 1:
        return ""
    acts = (block for block in cover if block.text.split()[0].lower() in ACT_WORDS)
    chosen = next(acts, max(cover, key=lambda block: block.prominence))
    if chosen is blocks[0] and is_title_like(chosen.text, 25) and not _heads_first_section(blocks):
        del blocks[0]
    return chosen.text[:300]


def _heads_first_section(blocks: list[Block]) -> bool:
    """Body text follows it, and other headings look just the same."""
    first = blocks[0]
    return (
        is_closed(blocks[1].text)
        and not isinstance(label_of(blocks[1].text), Named)
        and len(first.text.split()) <= 2
        and any(
            is_title_like(block.text, 8) and block.prominence == first.prominence and not label_of(block.text)
            for block in blocks[2:]
        )
    )


def infer_headings(blocks: list[Block], found: Numbering) -> None:
    """Gives levels to blocks that stand out as headings. Among articles only a cross-heading does."""
    if any(block.level for block in blocks):
        return
    if not any(block.prominence for block in blocks):
        for block in blocks:
            block.unstyled = True
    headings: list[tuple[Block, tuple[float, bool, bool]]] = []
    is_enacted = has_units = is_in_annex = False
    margin = math.inf
    for index, (block, label) in enumerate(zip(blocks[:-1], found.labels, strict=False)):
        if isinstance(label, Named):
            has_units = has_units or (label.family in found.units and label.family != "rule")
            is_enacted, is_in_annex = has_units, is_in_annex or label.family == "annex"
            continue
        if found.recitals and (index in found.recitals or (label is None and not is_enacted)):
            continue
        is_enacted = is_enacted and not SIGNING.match(block.text)
        is_on_cover = index < _COVER_BLOCKS and not (headings or label) and _COVER_LINE.search(block.text)
        if block.verbatim or is_on_cover or index in found.captions:
            continue
        if is_enacted and not _is_cross_heading(blocks, found, index, is_in_annex=is_in_annex):
            continue
        # With no type to go by, a number that is indented further than the first heading's is a point's.
        is_set_in = label and block.unstyled and not block.prominence and block.indent > margin + 1
        if not is_set_in and _stands_out(blocks, found.labels, index):
            margin = min(margin, block.indent) if label else margin
            is_section = isinstance(label, Item) and not label.shape
            headings.append((block, (block.prominence, is_section, block.unstyled and block.text.isupper())))
    looks = sorted({look for _, look in headings}, reverse=True)
    for block, look in headings:
        block.level = looks.index(look) + 1


def _is_cross_heading(blocks: list[Block], found: Numbering, index: int, *, is_in_annex: bool) -> bool:
    """It groups the sections, or the points of an annex, that come right after it."""
    text, before, after = blocks[index].text, blocks[index - 1].text, found.labels[index + 1]
    if found.labels[index] or not is_catchline(text) or len(text.split()) > 8 or is_bare_label(before):
        return False
    if isinstance(after, Named):
        opens_group = after.family in found.units
    else:
        opens_group = is_in_annex and after is not None and "number" in after.readings
    named = [label for label in found.labels[max(0, index - 2) : index] if isinstance(label, Named)]
    is_under_title = bool(named) and named[-1].family not in found.units and not before.endswith(INTRODUCES)
    return opens_group and (before.endswith((".", "。")) or is_under_title)


def _stands_out(blocks: list[Block], labels: list[Label | None], index: int) -> bool:
    block, label, after = blocks[index], labels[index], blocks[index + 1]
    text = label.rest if label else block.text
    if block.prominence:
        is_point = isinstance(label, Item) and label.readings.keys().isdisjoint(_SECTION_SYSTEMS)
        if isinstance(label, Item) and "decimal" in label.readings:
            return 0 < len(text.split()) <= 14 and not is_closed(text)
        return is_title_like(text) and not is_point and bool(label or _heads_text(blocks, labels, index))
    if not block.unstyled or not is_title_like(text, 8) or _FIELD.match(text):
        return False
    if isinstance(label, Item):
        return _is_numbered_heading(label, labels[index - 1] if index else None, labels[index + 1], after)
    before = blocks[index - 1] if index else None
    if before and before.text.endswith((":", "：")):
        return False
    if before and block.wrapped and not (before.level or is_closed(before.text)):
        return False
    if (point := labels[index + 1]) and point.rest[:1].islower() and len(text.split()) > 2:
        return False
    ahead = blocks[index + 1 : index + 3]
    return bool(labels[index + 1]) or after.text.startswith(BULLET) or any(is_closed(b.text) for b in ahead)


def _is_numbered_heading(item: Item, before: Label | None, label: Label | None, after: Block) -> bool:
    if "number" not in item.readings or not item.shape:
        return not item.shape and "number" in item.readings
    is_listed = isinstance(before, Item) and before.shape == item.shape and "number" in before.readings
    if item.shape != "." or DUTY.search(item.rest) or (before and is_listed and not is_closed(before.rest)):
        return False
    if isinstance(label, Item):
        return label.readings.keys() != item.readings.keys() and (
            not label.rest[:1].islower() or len(item.rest.split()) <= 2
        )
    return label is None and is_closed(after.text)


def _heads_text(blocks: list[Block], labels: list[Label | None], index: int) -> bool:
    """The lines of a cover and the names under an act stand out as well, but head nothing."""
    for block, label in zip(blocks[index + 1 : index + 4], labels[index + 1 : index + 4], strict=True):
        if isinstance(label, Named) and label.family == "annex":
            return False
        is_initial = isinstance(label, Item) and label.readings.keys() == {"upper letter"}
        if (
            (label and not is_initial)
            or is_closed(block.text)
            or block.text.startswith(BULLET)
            or len(block.text) > 120
        ):
            return True
    return False
