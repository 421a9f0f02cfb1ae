"""The way from bytes to a document, with no cap on time or memory."""

from importlib import import_module

from safeeval.documents.blocks import Block
from safeeval.documents.checks import doubts_about
from safeeval.documents.document import Document, Omission
from safeeval.documents.language import language_of
from safeeval.documents.limits import Unreadable, check_length
from safeeval.documents.meaning.identity import clauses_of
from safeeval.documents.readers.formats import Format
from safeeval.documents.structure.citations import cite
from safeeval.documents.structure.outline import outline
from safeeval.documents.structure.paragraphs import tidied
from safeeval.documents.structure.tree import Outline


def parse(data: bytes, file_format: Format) -> Document:
    """A reader gives blocks, or the outline itself where the format marks its clauses."""
    found: list[Block] | Outline = import_module(f"safeeval.documents.readers.{file_format}").read(data)
    if isinstance(found, Outline):
        texts = [text for node in found.root.walk() for text in (node.heading, *node.paragraphs)]
        check_length(sum(map(len, texts)) + sum(len(block.text) for block in found.asides), len(texts))
        for node in found.root.walk():
            node.heading, node.paragraphs = (
                tidied(node.heading),
                list(filter(None, map(tidied, node.paragraphs))),
            )
    else:
        check_length(sum(len(block.text) for block in found), len(found))
        found = outline(found)
    title, root, asides = found
    cite(root)
    if not root.children:
        raise Unreadable("the file has no text to read clauses from. Check that it was saved in full.")
    language = language_of(text for node in root.walk() for text in node.paragraphs)
    clauses, definitions = clauses_of(root, language)
    omitted = tuple(
        Omission(kind=b.aside, text=b.text, page=b.page) for b in asides if b.aside and b.text.strip()
    )
    return Document(
        title=title,
        language=language,
        clauses=clauses,
        definitions=definitions,
        omitted=omitted,
        doubts=tuple(doubts_about(root, asides)),
    )
