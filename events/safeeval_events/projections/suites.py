"""The questions: anchors and controls shelved by regulation, evolved ones by campaign."""

from safeeval.records import Record
from safeeval_events.projections.folding import Projection
from safeeval_events.store import Recorded, Table, Tables, View
from safeeval_events.types import (
    ItemEnabled,
    QuestionRef,
    QuestionWritten,
    RegenerationRequested,
    RegulationSeen,
    RuleExtracted,
    RuleWritten,
    SuiteImported,
)


class StoredQuestion(Record):
    """A question, and the position of the event that wrote it."""

    question: QuestionRef
    position: int


class Group(Record):
    """The questions of one imported group."""

    questions: tuple[str, ...]


class Changed(Record):
    """The position at which a suite last changed."""

    position: int


QUESTIONS = Table("questions", StoredQuestion)
IMPORTED = Table("imported", Group)
"""The groups of an imported suite as it now stands."""
CHANGED = Table("changed", Changed)
"""When each regulation's anchor suite last changed."""
projection = Projection()


def anchor_shelf(regulation: str) -> str:
    return f"anchor:{regulation}"


def last_change(view: View, regulation: str) -> int:
    changed = view.get(CHANGED, regulation)
    return changed.position if changed else 0


@projection.on(QuestionWritten)
def _question_written(tables: Tables, recorded: Recorded[QuestionWritten]) -> None:
    event = recorded.event
    row = StoredQuestion(question=event.question, position=recorded.position)
    tables.put(QUESTIONS, event.question.id, row, event.shelf)
    if not event.model:
        tables.put(CHANGED, event.regulation, Changed(position=recorded.position))


@projection.on(SuiteImported)
def _suite_imported(tables: Tables, recorded: Recorded[SuiteImported]) -> None:
    name = recorded.event.name
    groups: dict[str, list[str]] = {}
    for question in recorded.event.questions:
        row = StoredQuestion(question=question, position=recorded.position)
        tables.put(QUESTIONS, question.id, row, anchor_shelf(name))
        groups.setdefault(question.unit, []).append(question.id)
    tables.clear(IMPORTED, name)
    for unit, questions in groups.items():
        tables.put(IMPORTED, unit, Group(questions=tuple(questions)), name)


@projection.on(RegulationSeen, SuiteImported)
def _replaced(tables: Tables, recorded: Recorded[RegulationSeen] | Recorded[SuiteImported]) -> None:
    tables.put(CHANGED, recorded.event.name, Changed(position=recorded.position))


@projection.on(RuleExtracted, RuleWritten, RegenerationRequested, ItemEnabled)
def _edited(
    tables: Tables, recorded: Recorded[RuleExtracted | RuleWritten | RegenerationRequested | ItemEnabled]
) -> None:
    tables.put(CHANGED, recorded.event.regulation, Changed(position=recorded.position))
