"""A regulation as cited clauses, each named by its content, and what changed between two versions."""

from safeeval.documents.changes import Changes, Move, carry_identities, diff, is_next_version, version_order
from safeeval.documents.document import Clause, Document
from safeeval.documents.limits import MAX_FILE_BYTES
from safeeval.documents.readers.formats import is_catalog
from safeeval.documents.reading import READER_VERSION, SUFFIXES, read_document, read_file

__all__ = [
    "MAX_FILE_BYTES",
    "READER_VERSION",
    "SUFFIXES",
    "Changes",
    "Clause",
    "Document",
    "Move",
    "carry_identities",
    "diff",
    "is_catalog",
    "is_next_version",
    "read_document",
    "read_file",
    "version_order",
]
