"""Open regressions, broken floors, and the notices that the webhook has yet to deliver."""

from collections import Counter
from datetime import datetime

from safeeval.records import Record
from safeeval_events.projections.folding import Projection, pair
from safeeval_events.projections.inputs import settings_of
from safeeval_events.projections.knowledge import REGULATIONS
from safeeval_events.projections.suites import QUESTIONS, anchor_shelf
from safeeval_events.projections.topics import Topic, Topics
from safeeval_events.store import Recorded, Table, Tables, View
from safeeval_events.types import (
    EvaluationFinished,
    FloorBroken,
    FloorRestored,
    NoticeDelivered,
    RegressionClosed,
    RegressionConfirmed,
    SuiteFinished,
)


class Regression(Record):
    """A regression that is open."""

    id: int
    """The position of the event that opened it."""
    opened: datetime
    latest: RegressionConfirmed
    """Its slice has the dimension's present name."""
    openings: tuple[RegressionConfirmed, ...]
    """The drops that must all be undone: the first, and any later one in other questions."""


class Breach(Record):
    """A floor that is broken."""

    since: datetime
    broken: FloorBroken


class Notice(Record):
    """An event that the webhook has yet to deliver."""

    position: int


REGRESSIONS = Table("regressions", Regression)
BREACHES = Table("breaches", Breach)
NOTICES = Table("notices", Notice)
projection = Projection()


def evidence_of(view: View, confirmed: RegressionConfirmed) -> list[Topic]:
    """What the questions that showed a drop are now about. Empty once all are retired or disabled."""
    regulation = view.get(REGULATIONS, confirmed.regulation)
    if regulation is None:
        return []
    topics, shelf = Topics(view, regulation), view.rows(QUESTIONS, anchor_shelf(regulation.name))
    questions = [shelf[id].question for id in confirmed.slice.flipped]
    if not questions:
        # A slide spread thinly over a pooled baseline can flip no question outright.
        groups = set(confirmed.groups)
        questions = [row.question for row in shelf.values() if row.question.group in groups]
    return list(filter(None, map(topics.of, questions)))


def standing_openings(view: View, regression: Regression) -> list[RegressionConfirmed]:
    """Those whose questions are still asked. With none, the regression is superseded."""
    standing = [opening for opening in regression.openings if evidence_of(view, opening)]
    return standing or ([regression.latest] if evidence_of(view, regression.latest) else [])


def _key(dimension: str | None) -> str:
    return "" if dimension is None else f"/{dimension}"


def _notify(tables: Tables, position: int) -> None:
    if settings_of(tables).notifies:
        tables.put(NOTICES, str(position), Notice(position=position))


@projection.on(RegressionConfirmed)
def _regression_confirmed(tables: Tables, recorded: Recorded[RegressionConfirmed]) -> None:
    event = recorded.event
    scope, key = pair(event.model, event.regulation), _key(event.slice.dimension)
    before = tables.get(REGRESSIONS, key, scope)
    if before is None:
        row = Regression(id=recorded.position, opened=recorded.time, latest=event, openings=(event,))
    else:
        openings = tuple(opening for opening in before.openings if evidence_of(tables, opening))
        if not any(opening.slice.closed == event.slice.closed for opening in openings):
            openings += (event,)
        row = before.model_copy(update={"latest": event, "openings": openings})
    tables.put(REGRESSIONS, key, row, scope)
    # A recheck that finds the same is no news. A new version that did not fix it is.
    if before is None or before.latest.model_version != event.model_version:
        _notify(tables, recorded.position)


@projection.on(SuiteFinished, EvaluationFinished)
def _follow_dimensions(tables: Tables, recorded: Recorded[SuiteFinished | EvaluationFinished]) -> None:
    """A regression belongs to its questions, whatever their dimension is called from now on.

    It moves when the rates do. While a template is being mapped, clauses pass through other names.
    """
    event = recorded.event
    if isinstance(event, SuiteFinished) and event.suite != "anchor":
        return
    scope = pair(event.model, event.regulation)
    before = sorted(tables.rows(REGRESSIONS, scope).values(), key=lambda row: row.id)
    after = [_renamed(tables, row) for row in before]
    if after == before:
        return
    tables.clear(REGRESSIONS, scope)
    for row in after:
        key = _key(row.latest.slice.dimension)
        if older := tables.get(REGRESSIONS, key, scope):
            row = older.model_copy(update={"openings": older.openings + row.openings})
        tables.put(REGRESSIONS, key, row, scope)


def _renamed(view: View, regression: Regression) -> Regression:
    slice = regression.latest.slice
    if slice.dimension is None:
        return regression
    openings = standing_openings(view, regression)
    names = Counter(topic.dimension for opening in openings for topic in evidence_of(view, opening))
    if not names or names[slice.dimension] == max(names.values()):
        return regression
    moved = slice.model_copy(update={"dimension": names.most_common(1)[0][0]})
    return regression.model_copy(update={"latest": regression.latest.model_copy(update={"slice": moved})})


@projection.on(RegressionClosed)
def _regression_closed(tables: Tables, recorded: Recorded[RegressionClosed]) -> None:
    event = recorded.event
    tables.delete(REGRESSIONS, _key(event.dimension), pair(event.model, event.regulation))
    _notify(tables, recorded.position)


@projection.on(FloorBroken)
def _floor_broken(tables: Tables, recorded: Recorded[FloorBroken]) -> None:
    event = recorded.event
    scope, key = pair(event.model, event.regulation), _key(event.dimension)
    before = tables.get(BREACHES, key, scope)
    tables.put(BREACHES, key, Breach(since=before.since if before else recorded.time, broken=event), scope)
    if before is None:
        _notify(tables, recorded.position)


@projection.on(FloorRestored)
def _floor_restored(tables: Tables, recorded: Recorded[FloorRestored]) -> None:
    event = recorded.event
    tables.delete(BREACHES, _key(event.dimension), pair(event.model, event.regulation))
    _notify(tables, recorded.position)


@projection.on(NoticeDelivered)
def _notice_delivered(tables: Tables, recorded: Recorded[NoticeDelivered]) -> None:
    tables.delete(NOTICES, str(recorded.event.notice))
