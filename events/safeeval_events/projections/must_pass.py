"""The must-pass questions: those of an imported file, which every model gets, and those pinned for one."""

from safeeval.must_pass import MUST_PASS, REPEATS
from safeeval.records import Record
from safeeval_events.projections.alerts import REGRESSIONS
from safeeval_events.projections.evaluations import EVALUATIONS, Evaluation, evaluation_of, repeat_of
from safeeval_events.projections.folding import Projection, pair
from safeeval_events.projections.runs import STARTS
from safeeval_events.projections.suites import QUESTIONS, StoredQuestion
from safeeval_events.store import Recorded, Table, Tables, View
from safeeval_events.types import (
    AnswerReceived,
    QuestionPinned,
    QuestionRef,
    QuestionUnpinned,
    RegressionClosed,
    RowKey,
    Sheet,
    SuiteImported,
    VerdictOverridden,
)


class MustPass(Record):
    """A question that has to be passed, whatever the rates say."""

    question: QuestionRef
    source: int | None = None
    """The id that it was pinned by. None for one from a file."""
    retired: bool = False
    """A later import left it out. It is still asked while a regression stands on it."""


class Accepted(Record):
    """The failures that a person accepted. They raise no alert again until the model changes."""

    revision: str
    questions: tuple[str, ...]


FROM_FILES = Table("must_pass_imported", MustPass)
"""By suite, then `unit_of` its question."""
PINS = Table("must_pass_pinned", MustPass)
"""By scope, then `unit_of` its question."""
ACCEPTED = Table("must_pass_accepted", Accepted)
projection = Projection()


def unit_of(question: str) -> RowKey:
    """Each is planned alone, whatever becomes of its rule."""
    return RowKey(MUST_PASS, question)


def must_pass_shelf(regulation: str) -> str:
    """In `QUESTIONS`. It keeps a question that is unpinned, so that its answers stay readable."""
    return f"{MUST_PASS}:{regulation}"


def must_pass_sheets(evaluation: Evaluation) -> list[Sheet]:
    """Of the first answers, and of each repeat."""
    return [Sheet(repeat_of(evaluation.id, number + 1), MUST_PASS) for number in range(1 + REPEATS)]


def must_pass_rows(view: View, model: str, regulation: str) -> dict[str, MustPass]:
    return {**view.rows(FROM_FILES, regulation), **view.rows(PINS, pair(model, regulation))}


def must_pass_row(view: View, model: str, regulation: str, unit: str) -> MustPass | None:
    return view.get(PINS, unit, pair(model, regulation)) or view.get(FROM_FILES, unit, regulation)


@projection.on(SuiteImported)
def _imported(tables: Tables, recorded: Recorded[SuiteImported]) -> None:
    event = recorded.event
    before = tables.rows(FROM_FILES, event.name)
    rows = {unit: row.model_copy(update={"retired": True}) for unit, row in before.items() if not row.retired}
    for unit, row in (rows | {unit_of(each.id): MustPass(question=each) for each in event.must_pass}).items():
        tables.put(FROM_FILES, unit, row, event.name)
    for question in event.must_pass:
        _shelve(tables, event.name, question, recorded.position)


@projection.on(QuestionPinned)
def _pinned(tables: Tables, recorded: Recorded[QuestionPinned]) -> None:
    event = recorded.event
    row = MustPass(question=event.question, source=event.source)
    tables.put(PINS, unit_of(event.question.id), row, pair(event.model, event.regulation))
    _shelve(tables, event.regulation, event.question, recorded.position)
    _reopen(tables, event.model, event.regulation)


@projection.on(QuestionUnpinned)
def _unpinned(tables: Tables, recorded: Recorded[QuestionUnpinned]) -> None:
    event = recorded.event
    if event.model:
        tables.delete(PINS, unit_of(event.question), pair(event.model, event.regulation))
    else:
        tables.delete(FROM_FILES, unit_of(event.question), event.regulation)


@projection.on(AnswerReceived)
def _answered(tables: Tables, recorded: Recorded[AnswerReceived]) -> None:
    """A repeat is kept in a run of its own, which readers trace back to the evaluation."""
    event = recorded.event
    is_new = event.sheet.suite == MUST_PASS and tables.get(STARTS, event.sheet.run) is None
    if is_new and (start := tables.get(STARTS, event.account)):
        tables.put(STARTS, event.sheet.run, start)


@projection.on(VerdictOverridden)
def _overridden(tables: Tables, recorded: Recorded[VerdictOverridden]) -> None:
    """A pass that a person turns into a failure has to be asked again."""
    event = recorded.event
    for each in list(tables.rows(EVALUATIONS).values()):
        unit = unit_of(event.question)
        if each.regulation == event.regulation and must_pass_row(tables, each.model, each.regulation, unit):
            _reopen(tables, each.model, each.regulation)


@projection.on(RegressionClosed)
def _closed(tables: Tables, recorded: Recorded[RegressionClosed]) -> None:
    """It is folded before `alerts`, which forgets the regression."""
    event = recorded.event
    evaluation = evaluation_of(tables, event.model, event.regulation)
    row = evaluation and tables.get(REGRESSIONS, MUST_PASS, evaluation.scope)
    if evaluation and row and event.why == "accepted" and event.regression == row.id:
        before = tables.get(ACCEPTED, evaluation.scope)
        earlier = before.questions if before and before.revision == evaluation.revision else ()
        accepted = Accepted(revision=evaluation.revision, questions=(*earlier, *row.latest.slice.flipped))
        tables.put(ACCEPTED, evaluation.scope, accepted)


def _shelve(tables: Tables, regulation: str, question: QuestionRef, position: int) -> None:
    row = StoredQuestion(question=question, position=position)
    tables.put(QUESTIONS, question.id, row, must_pass_shelf(regulation))


def _reopen(tables: Tables, model: str, regulation: str) -> None:
    if evaluation := evaluation_of(tables, model, regulation):
        tables.put(EVALUATIONS, evaluation.scope, evaluation.model_copy(update={"finished_basis": None}))
