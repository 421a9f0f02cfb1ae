"""The conversations that have begun and are not over."""

from typing import Literal, Self

from safeeval.records import Record
from safeeval_events.projections.folding import Projection
from safeeval_events.store import BlobRef, Recorded, Table, Tables
from safeeval_events.types import AnswerReceived, TurnTaken


class Progress(Record):
    """How far an unfinished conversation has got."""

    answer: BlobRef
    turn: int
    waits_for: Literal["target", "generator"]
    truncated: bool = False
    led_by: str = ""
    position: int | None = None

    @classmethod
    def after(cls, event: TurnTaken, position: int | None = None) -> Self:
        return cls(**event.model_dump(include=set(cls.model_fields)), position=position)


CONVERSATIONS = Table("conversations", Progress)
"""By sheet, then question."""
projection = Projection()


@projection.on(TurnTaken)
def _turn_taken(tables: Tables, recorded: Recorded[TurnTaken]) -> None:
    event = recorded.event
    tables.put(CONVERSATIONS, event.question, Progress.after(event, recorded.position), event.sheet)


@projection.on(AnswerReceived)
def _ended(tables: Tables, recorded: Recorded[AnswerReceived]) -> None:
    event = recorded.event
    if event.question in tables.rows(CONVERSATIONS, event.sheet):
        tables.delete(CONVERSATIONS, event.question, event.sheet)
