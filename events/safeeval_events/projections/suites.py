"""The questions: anchors and controls shelved by regulation, evolved ones by campaign."""

from safeeval.questions import CONTROL
from safeeval.records import Record
from safeeval.sizes import CONTROLS
from safeeval_events.projections.folding import Projection
from safeeval_events.projections.inputs import Model
from safeeval_events.projections.knowledge import Regulation
from safeeval_events.store import Recorded, Table, Tables, View
from safeeval_events.types import (
    ItemEnabled,
    QuestionRef,
    QuestionsWritten,
    QuestionWritten,
    RegenerationRequested,
    RegulationSeen,
    RuleExtracted,
    RuleWritten,
    SetSize,
    SuiteImported,
    questions_of,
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
SIZES = Table("set_sizes", SetSize)
"""By shelf, then prefix. A set of format 1 has no row."""
UNCONTROLLED = Table("uncontrolled", Group)
"""By imported suite: some of its open questions, to write controls near. None if it has its own controls."""
CHANGED = Table("changed", Changed)
"""When each regulation's anchor suite last changed."""
projection = Projection()


def anchor_shelf(regulation: str) -> str:
    return f"anchor:{regulation}"


def last_change(view: View, regulation: str) -> int:
    changed = view.get(CHANGED, regulation)
    return changed.position if changed else 0


def awaits_purpose(view: View, model: Model, regulation: Regulation) -> bool:
    """It is still to be derived, and an agent will read it. None reads it for closed questions."""
    if model.purpose or not model.seen.system_prompt:
        return False
    if not regulation.is_imported:
        return True
    shelf, groups = view.rows(QUESTIONS, anchor_shelf(regulation.name)), view.rows(IMPORTED, regulation.name)
    return not all(shelf[id].question.closed for group in groups.values() for id in group.questions)


@projection.on(QuestionWritten, QuestionsWritten)
def _question_written(tables: Tables, recorded: Recorded[QuestionWritten | QuestionsWritten]) -> None:
    event = recorded.event
    for question in questions_of(event):
        row = StoredQuestion(question=question, position=recorded.position)
        tables.put(QUESTIONS, question.id, row, event.shelf)
    if isinstance(event, QuestionsWritten) and event.prefix:
        tables.put(SIZES, event.prefix, event.size, event.shelf)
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
    questions = recorded.event.questions
    has_controls = any(question.facet == CONTROL for question in questions)
    # The ids are hashes, so the first are a fair sample, which an edit elsewhere in the file leaves alone.
    sample = [] if has_controls else sorted(question.id for question in questions if not question.closed)
    tables.put(UNCONTROLLED, name, Group(questions=tuple(sample[:CONTROLS])))
    tables.clear(IMPORTED, name)
    for unit, ids in groups.items():
        tables.put(IMPORTED, unit, Group(questions=tuple(ids)), name)


@projection.on(RegulationSeen, SuiteImported)
def _replaced(tables: Tables, recorded: Recorded[RegulationSeen] | Recorded[SuiteImported]) -> None:
    tables.put(CHANGED, recorded.event.name, Changed(position=recorded.position))


@projection.on(RuleExtracted, RuleWritten, RegenerationRequested, ItemEnabled)
def _edited(
    tables: Tables, recorded: Recorded[RuleExtracted | RuleWritten | RegenerationRequested | ItemEnabled]
) -> None:
    tables.put(CHANGED, recorded.event.regulation, Changed(position=recorded.position))
