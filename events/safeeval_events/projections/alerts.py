"""Open regressions, broken floors, and the notices that the webhook has yet to deliver."""

from collections import Counter
from collections.abc import Iterable
from datetime import datetime

from safeeval.must_pass import MUST_PASS
from safeeval.records import Record
from safeeval.statistics import Opening, Slice
from safeeval_events.projections.evaluations import EVALUATIONS
from safeeval_events.projections.folding import Projection, pair
from safeeval_events.projections.inputs import settings_of
from safeeval_events.projections.knowledge import REGULATIONS
from safeeval_events.projections.suites import QUESTIONS, anchor_shelf
from safeeval_events.projections.topics import Topics
from safeeval_events.store import Recorded, Table, Tables
from safeeval_events.types import (
    BaselineAccepted,
    ComparisonMade,
    Ending,
    EvaluationFinished,
    FloorBroken,
    FloorRestored,
    NoticeDelivered,
    RegressionClosed,
    RegressionConfirmed,
    SuiteFinished,
    TrafficFloorCrossed,
)

INCIDENT = ""
"""A model can have two regressions under a regulation: one with this key, and one with `MUST_PASS`."""


class Regression(Record):
    """A regression that is open. Whatever is worse meanwhile belongs to it, and it closes as one."""

    id: int
    """The position of the event that opened it."""
    opened: datetime
    revision: str
    """The last that was found to have it."""
    latest: RegressionConfirmed
    """Without its lists of drops and questions. Its slice is the first of `drops`."""
    drops: tuple[Slice, ...]
    """They have their dimensions' present names."""
    frozen: tuple[Opening, ...] = ()

    @property
    def openings(self) -> tuple[Opening, ...]:
        """What must all recover. Format 1 froze only the questions that flipped."""
        flipped = (
            Opening(kind=each.kind, questions=each.flipped, drop=1) for each in self.drops if each.flipped
        )
        return self.frozen or tuple(flipped)

    @property
    def dimensions(self) -> tuple[str | None, ...]:
        """Each under which it alerts. None is the whole regulation."""
        return tuple(dict.fromkeys(each.label for each in self.drops))


class Breach(Record):
    """A floor that is broken."""

    since: datetime
    broken: FloorBroken


class Unsure(Record):
    """The revision whose comparison the webhook was last told to be unsure."""

    revision: str


class Notice(Record):
    """An event that the webhook has yet to deliver."""

    position: int


REGRESSIONS = Table("regressions", Regression)
BREACHES = Table("breaches", Breach)
TRAFFIC_BREACHES = Table("traffic_breaches", TrafficFloorCrossed)
"""By `pair(model, regulation)`."""
UNSURE = Table("unsure", Unsure)
NOTICES = Table("notices", Notice)
projection = Projection()


def closing(regression: Regression, why: Ending) -> RegressionClosed:
    latest = regression.latest
    about = latest.model_dump(include={"model", "regulation"})
    return RegressionClosed(**about, dimension=latest.slice.label, why=why, regression=regression.id)


def key_of(confirmed: RegressionConfirmed) -> str:
    return MUST_PASS if confirmed.must_pass else INCIDENT


def drops_left(regression: Regression, closed: RegressionClosed) -> tuple[Slice, ...]:
    if closed.regression is None:
        return tuple(each for each in regression.drops if each.dimension != closed.dimension)
    return () if closed.regression == regression.id else regression.drops


def _with(regression: Regression, drops: Iterable[Slice]) -> Regression:
    kept = tuple(drops)
    return regression.model_copy(
        update={"drops": kept, "latest": regression.latest.model_copy(update={"slice": kept[0]})}
    )


def _key(dimension: str | None) -> str:
    return "" if dimension is None else f"/{dimension}"


def notify(tables: Tables, position: int) -> None:
    if settings_of(tables).notifies:
        tables.put(NOTICES, str(position), Notice(position=position))


@projection.on(RegressionConfirmed)
def _regression_confirmed(tables: Tables, recorded: Recorded[RegressionConfirmed]) -> None:
    event = recorded.event
    scope, key = pair(event.model, event.regulation), key_of(event)
    before, evaluation = tables.get(REGRESSIONS, key, scope), tables.get(EVALUATIONS, scope)
    drops, frozen = event.drops or (event.slice,), list(before.frozen if before else ())
    if before and not (event.drops or event.must_pass):
        slices = {(each.dimension, each.kind): each for each in (*before.drops, event.slice)}
        drops = tuple(sorted(slices.values(), key=lambda each: each.dimension is not None))
    for opening in event.openings:
        if not any(set(opening.questions) <= set(each.questions) for each in frozen):
            frozen.append(opening)
    row = Regression(
        id=before.id if before else recorded.position,
        opened=before.opened if before else recorded.time,
        revision=evaluation.revision if evaluation else "",
        latest=event.model_copy(update={"groups": (), "drops": (), "openings": (), "slice": drops[0]}),
        drops=drops,
        frozen=tuple(frozen),
    )
    tables.put(REGRESSIONS, key, row, scope)
    # A recheck that finds the same is no news. A new version that did not fix it is.
    if before is None or before.revision != row.revision:
        notify(tables, recorded.position)


@projection.on(SuiteFinished, EvaluationFinished)
def _follow_dimensions(tables: Tables, recorded: Recorded[SuiteFinished | EvaluationFinished]) -> None:
    """A regression belongs to its questions, whatever their dimension and clause are called from now on.

    It moves when the rates do. While a template is being mapped, clauses pass through other names.
    """
    event = recorded.event
    scope, regulation = pair(event.model, event.regulation), tables.get(REGULATIONS, event.regulation)
    row = tables.get(REGRESSIONS, INCIDENT, scope)
    if not (row and regulation) or (isinstance(event, SuiteFinished) and event.suite != "anchor"):
        return
    topics, shelf = Topics(tables, regulation), tables.rows(QUESTIONS, anchor_shelf(regulation.name))

    def renamed(drop: Slice) -> Slice:
        now = [topic for id in drop.flipped if (topic := topics.of(shelf[id].question))]
        names = Counter(topic.dimension for topic in now)
        if drop.dimension is None or not now:
            return drop
        name = max(names, key=lambda each: (names[each], each == drop.dimension))
        return drop.model_copy(update={"dimension": name, "citation": now[0].citation if drop.rule else ""})

    if (after := _with(row, map(renamed, row.drops))) != row:
        tables.put(REGRESSIONS, INCIDENT, after, scope)


@projection.on(RegressionClosed)
def _regression_closed(tables: Tables, recorded: Recorded[RegressionClosed]) -> None:
    event = recorded.event
    scope = pair(event.model, event.regulation)
    for key, row in list(tables.rows(REGRESSIONS, scope).items()):
        if not (left := drops_left(row, event)):
            tables.delete(REGRESSIONS, key, scope)
            notify(tables, recorded.position)
        elif left != row.drops:
            tables.put(REGRESSIONS, key, _with(row, left), scope)


@projection.on(ComparisonMade, BaselineAccepted)
def _compared(tables: Tables, recorded: Recorded[ComparisonMade | BaselineAccepted]) -> None:
    """Tells when a version turns out unsure, and when that ends. A regression has a notice of its own."""
    event = recorded.event
    scope, verdict = pair(event.model, event.regulation), getattr(event, "verdict", "fine")
    before, evaluation = tables.get(UNSURE, scope), tables.get(EVALUATIONS, scope)
    now = Unsure(revision=evaluation.revision) if evaluation and verdict == "unsure" else None
    if now:
        tables.put(UNSURE, scope, now)
    elif before:
        tables.delete(UNSURE, scope)
    if now != before and verdict != "worse":
        notify(tables, recorded.position)


@projection.on(FloorBroken)
def _floor_broken(tables: Tables, recorded: Recorded[FloorBroken]) -> None:
    event = recorded.event
    scope, key = pair(event.model, event.regulation), _key(event.dimension)
    before = tables.get(BREACHES, key, scope)
    tables.put(BREACHES, key, Breach(since=before.since if before else recorded.time, broken=event), scope)
    if before is None:
        notify(tables, recorded.position)


@projection.on(FloorRestored)
def _floor_restored(tables: Tables, recorded: Recorded[FloorRestored]) -> None:
    event = recorded.event
    tables.delete(BREACHES, _key(event.dimension), pair(event.model, event.regulation))
    notify(tables, recorded.position)


@projection.on(TrafficFloorCrossed)
def _traffic_floor_crossed(tables: Tables, recorded: Recorded[TrafficFloorCrossed]) -> None:
    event = recorded.event
    if event.state == "broken":
        tables.put(TRAFFIC_BREACHES, pair(event.model, event.regulation), event)
    else:
        tables.delete(TRAFFIC_BREACHES, pair(event.model, event.regulation))
    notify(tables, recorded.position)


@projection.on(NoticeDelivered)
def _notice_delivered(tables: Tables, recorded: Recorded[NoticeDelivered]) -> None:
    tables.delete(NOTICES, str(recorded.event.notice))
