"""From a reader's lines to the tree of cited clauses."""

from safeeval.documents.blocks import Block
from safeeval.documents.structure.builder import TreeBuilder
from safeeval.documents.structure.citations import cite
from safeeval.documents.structure.contents import mark_contents
from safeeval.documents.structure.headings import infer_headings, take_title
from safeeval.documents.structure.notes import mark_journal_notes, mark_notes
from safeeval.documents.structure.numbering import numbering_of
from safeeval.documents.structure.paragraphs import paragraphs
from safeeval.documents.structure.tree import Node


def outline(lines: list[Block]) -> tuple[str, Node, list[Block]]:
    """The title, the root of the cited tree, and the blocks that were set aside."""
    mark_journal_notes(lines)
    blocks = paragraphs([line for line in lines if not line.aside])
    mark_contents(blocks)
    mark_notes(blocks)
    asides = [block for block in (*lines, *blocks) if block.aside]
    blocks = [block for block in blocks if not block.aside]
    title = take_title(blocks)
    found = numbering_of(blocks)
    infer_headings(blocks, found)
    root = TreeBuilder(blocks, found).build()
    cite(root)
    return title, root, asides
