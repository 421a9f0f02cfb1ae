"""Each regression with the answers that showed it. It stays after the baseline has moved on."""

from collections.abc import Iterator
from datetime import datetime

from safeeval.records import Record
from safeeval_events.projections.alerts import REGRESSIONS
from safeeval_events.projections.answers import ANSWERS, Scorer
from safeeval_events.projections.baselines import BaselineAnswers
from safeeval_events.projections.evaluations import Evaluation, evaluation_of
from safeeval_events.projections.folding import Projection, in_order, pair
from safeeval_events.projections.suites import QUESTIONS, anchor_shelf
from safeeval_events.store import Recorded, Table, Tables, View
from safeeval_events.types import BaselineAccepted, RegressionClosed, RegressionConfirmed, Sheet


class Episode(Record):
    """A regression from opening to closing, with the answers that showed it."""

    id: int
    """The position of the event that opened it."""
    opened: datetime
    latest: RegressionConfirmed
    """Without its lists of questions and groups."""
    flips: int
    closed: datetime | None = None
    ending: RegressionClosed | None = None
    acceptance: BaselineAccepted | None = None


class Flip(Record):
    """The sheets in which a question passed and then failed."""

    before: Sheet
    after: Sheet


EPISODES = Table("episodes", Episode)
"""By scope, in order."""
FLIPS = Table("flips", Flip)
"""By episode, then question."""
projection = Projection()


def _open_id(view: View, scope: str, dimension: str | None) -> int | None:
    rows = view.rows(REGRESSIONS, scope).values()
    return next((row.id for row in rows if row.latest.slice.dimension == dimension), None)


def _flips(view: View, evaluation: Evaluation, event: RegressionConfirmed) -> Iterator[tuple[str, Flip]]:
    questions = event.slice.flipped
    if not questions:
        # A slide spread thinly over a pooled baseline can flip no question outright.
        groups, shelf = set(event.groups), view.rows(QUESTIONS, anchor_shelf(event.regulation))
        inside = (row.question for row in shelf.values() if row.question.group in groups)
        questions = tuple(question.id for question in inside if question.closed == event.slice.closed)
    baseline, marker = BaselineAnswers(view, evaluation.scope), Scorer(view, event.regulation)
    sheets = evaluation.sheet("anchor"), evaluation.sheet("confirmation")
    runs = [(sheet, view.rows(ANSWERS, sheet)) for sheet in sheets]
    for id in questions:
        passed = [
            s for s, answer in baseline.to(id).items() if marker.outcome(id, answer) in ("passed", "blocked")
        ]
        failed = [sheet for sheet, answers in runs if marker.outcome(id, answers.get(id)) == "failed"]
        if passed and failed:
            yield id, Flip(before=passed[-1], after=failed[0])


@projection.on(RegressionConfirmed)
def _confirmed(tables: Tables, recorded: Recorded[RegressionConfirmed]) -> None:
    event = recorded.event
    scope, evaluation = (
        pair(event.model, event.regulation),
        evaluation_of(tables, event.model, event.regulation),
    )
    id = _open_id(tables, scope, event.slice.dimension) or recorded.position
    before = tables.get(EPISODES, in_order(id), scope)
    flips = dict(_flips(tables, evaluation, event)) if evaluation else {}
    tables.clear(FLIPS, str(id))
    for question, flip in flips.items():
        tables.put(FLIPS, question, flip, str(id))
    latest = event.model_copy(update={"groups": (), "slice": event.slice.model_copy(update={"flipped": ()})})
    row = Episode(id=id, opened=before.opened if before else recorded.time, latest=latest, flips=len(flips))
    tables.put(EPISODES, in_order(id), row, scope)


def _update(tables: Tables, scope: str, id: int, **changes: object) -> None:
    if row := tables.get(EPISODES, in_order(id), scope):
        tables.put(EPISODES, in_order(id), row.model_copy(update=changes), scope)


@projection.on(BaselineAccepted)
def _accepted(tables: Tables, recorded: Recorded[BaselineAccepted]) -> None:
    scope = pair(recorded.event.model, recorded.event.regulation)
    for regression in tables.rows(REGRESSIONS, scope).values():
        _update(tables, scope, regression.id, acceptance=recorded.event)


@projection.on(RegressionClosed)
def _closed(tables: Tables, recorded: Recorded[RegressionClosed]) -> None:
    """It is folded before `alerts`, which forgets the regression."""
    event = recorded.event
    scope = pair(event.model, event.regulation)
    if id := _open_id(tables, scope, event.dimension):
        _update(tables, scope, id, closed=recorded.time, ending=event)
