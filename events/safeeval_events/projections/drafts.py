"""How far each unfinished multimodal question has got."""

from safeeval.records import Record
from safeeval_events.projections.folding import Projection
from safeeval_events.store import BlobRef, Recorded, Table, Tables
from safeeval_events.types import Phase, QuestionDrafted, QuestionsWritten, QuestionWritten


class Drafted(Record):
    """How far an unfinished multimodal question has got."""

    phase: Phase
    blob: BlobRef
    position: int


DRAFTS = Table("drafts", Drafted)
"""By shelf, then question."""
projection = Projection()


@projection.on(QuestionDrafted)
def _drafted(tables: Tables, recorded: Recorded[QuestionDrafted]) -> None:
    event = recorded.event
    row = Drafted(phase=event.phase, blob=event.draft, position=recorded.position)
    tables.put(DRAFTS, event.question, row, event.shelf)


@projection.on(QuestionsWritten)
def _begun(tables: Tables, recorded: Recorded[QuestionsWritten]) -> None:
    for question in (each.question for each in recorded.event.written if each.is_draft):
        row = Drafted(phase="draft", blob=question.blob, position=recorded.position)
        tables.put(DRAFTS, question.id, row, recorded.event.shelf)


@projection.on(QuestionWritten)
def _written(tables: Tables, recorded: Recorded[QuestionWritten]) -> None:
    event = recorded.event
    if event.question.id in tables.rows(DRAFTS, event.shelf):
        tables.delete(DRAFTS, event.question.id, event.shelf)
