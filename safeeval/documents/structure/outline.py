"""From a reader's lines to the tree of clauses."""

from safeeval.documents.blocks import Block
from safeeval.documents.structure.builder import TreeBuilder
from safeeval.documents.structure.contents import mark_contents
from safeeval.documents.structure.headings import infer_headings, take_title
from safeeval.documents.structure.notes import mark_journal_notes, mark_notes, take_page_notes
from safeeval.documents.structure.numbering import numbering_of
from safeeval.documents.structure.paragraphs import paragraphs
from safeeval.documents.structure.repairs import with_lists_split
from safeeval.documents.structure.tree import Outline


def outline(lines: list[Block]) -> Outline:
    mark_journal_notes(lines)
    notes = take_page_notes(lines)
    blocks = paragraphs([line for line in lines if not line.aside])
    # A note may run over two lines.
    notes += take_page_notes(blocks)
    mark_contents(blocks)
    mark_notes(blocks)
    asides = [block for block in (*lines, *notes, *blocks) if block.aside]
    blocks = [block for block in blocks if not block.aside]
    title = take_title(blocks)
    numbering = numbering_of(blocks)
    if len(split := with_lists_split(blocks, numbering)) > len(blocks):
        blocks, numbering = split, numbering_of(split)
    infer_headings(blocks, numbering)
    return Outline(title, TreeBuilder(blocks, numbering).build(), asides)
