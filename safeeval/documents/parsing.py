"""The way from bytes to a document, with no cap on time or memory."""

from importlib import import_module

from safeeval.documents.blocks import Block
from safeeval.documents.document import Document, Omission
from safeeval.documents.language import language_of
from safeeval.documents.limits import Unreadable, check_length
from safeeval.documents.meaning.identity import clauses_of
from safeeval.documents.readers.formats import Format
from safeeval.documents.structure.outline import outline


def parse(data: bytes, file_format: Format) -> Document:
    blocks: list[Block] = import_module(f"safeeval.documents.readers.{file_format}").read(data)
    check_length(sum(len(block.text) for block in blocks), len(blocks))
    title, root, asides = outline(blocks)
    if not root.children:
        raise Unreadable("the file has no text to read clauses from. Check that it was saved in full.")
    language = language_of(text for node in root.walk() for text in node.paragraphs)
    clauses, definitions = clauses_of(root, language)
    omitted = tuple(
        Omission(kind=b.aside, text=b.text, page=b.page) for b in asides if b.aside and b.text.strip()
    )
    return Document(title=title, language=language, clauses=clauses, definitions=definitions, omitted=omitted)
