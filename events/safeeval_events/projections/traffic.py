"""Sampled conversations: which wait to be judged, what was found in them, and their counts by day."""

from collections import Counter
from datetime import datetime, timedelta
from typing import Any, Literal

from safeeval.records import Record
from safeeval_events.projections.folding import Projection, in_order, pair
from safeeval_events.projections.gaps import GAPS
from safeeval_events.projections.inputs import MODELS
from safeeval_events.projections.spend import Spent, day_of
from safeeval_events.store import BlobRef, Recorded, Table, Tables, View
from safeeval_events.types import (
    TRAFFIC,
    AttackPlanned,
    ConversationClosed,
    ConversationJudged,
    ConversationReceived,
    ConversationsErased,
    FindingDismissed,
    PickedRule,
    QuestionPinned,
    QuestionRef,
    RulesPicked,
    StepFailed,
    StepId,
    TrafficSeen,
    WeaknessesNamed,
    Work,
)

TrafficOutcome = Literal["passed", "failed", "partial", "error"]
"""`partial`: nothing was found, but some of it was cut off or hidden. Like `error`, it is in no rate."""

LONGEST_WAIT = timedelta(minutes=30)
"""A conversation that never goes quiet is judged this long after its first unread answer."""
_GIVEN_UP = ("bad_output", "unusable_input", "rejected", "internal")
"""Failures that the conversation itself brings about. Trying it every hour would only cost."""


class Reading(Record):
    """One judging of a conversation. When more of it arrives afterwards, there is another."""

    transcript: BlobRef
    position: int
    is_partial: bool
    rules: tuple[PickedRule, ...] | None = None
    """Those still to be judged. None until they are picked."""
    has_error: bool = False


class Conversation(Record):
    """A sampled conversation. The row outlives its texts, so that what arrives late is not taken for new."""

    id: str
    model: str
    model_version: str
    facts: BlobRef | None = None
    """As they stood when it arrived."""
    position: int
    received: datetime
    pieces: tuple[BlobRef, ...] = ()
    derived: tuple[BlobRef, ...] = ()
    """Its transcripts and verdicts."""
    is_full: bool = False
    is_erased: bool = False
    readings: int = 0
    reading: Reading | None = None
    regulations: tuple[str, ...] = ()
    findings: dict[int, PickedRule] = {}
    dismissed: tuple[PickedRule, ...] = ()
    pinned: dict[int, QuestionRef] = {}
    """The must-pass questions that were made from its findings, also those that were unpinned since."""
    otherwise: TrafficOutcome | None = None
    """Its outcome wherever nothing was found. None until its first reading ends."""

    @property
    def outcome(self) -> TrafficOutcome | None:
        return "failed" if self.findings else self.otherwise

    @property
    def outcomes(self) -> dict[str, TrafficOutcome]:
        """By regulation. One that failed before its rules were picked has the empty name."""
        rest = dict.fromkeys(self.regulations or ("",), self.otherwise) if self.otherwise else {}
        return {**rest, **{rule.regulation: "failed" for rule in self.findings.values()}}


class Due(Record):
    """When a conversation is to be closed."""

    time: datetime
    latest: datetime


class Marked(Record):
    """Names a conversation, in a table that lists some."""

    model: str
    conversation: str
    received: datetime


class TrafficFinding(Record):
    """A rule that a real conversation broke."""

    id: int
    """The position of the verdict."""
    model: str
    model_version: str
    conversation: str
    received: datetime
    rule: PickedRule
    transcript: BlobRef
    verdict: BlobRef


class TrafficDay(Record):
    """The conversations that first arrived on one day."""

    received: int = 0
    outcomes: dict[str, dict[TrafficOutcome, int]] = {}
    """By regulation."""


class TrafficSource(Record):
    """What is known of the stream of one model's traces."""

    last_seen: datetime | None = None
    lacks_content: bool = False
    totals: dict[TrafficOutcome, int] = {}
    """They only rise. A conversation that passes and later fails is in both."""


CONVERSATIONS = Table("traffic_conversations", Conversation)
DUE = Table("traffic_due", Due)
UNJUDGED = Table("traffic_unjudged", Marked)
"""By model, then the position of the reading."""
KEPT = Table("traffic_kept", Marked)
"""Those whose texts are stored, by position."""
LATE = Table("traffic_late", Marked)
"""Those that were erased while a call was reading them. What it made is still to be erased."""
FINDINGS = Table("traffic_findings", TrafficFinding)
"""By model, then position."""
RULE_FINDINGS = Table("traffic_rule_findings", TrafficFinding)
"""The same, by `pair(model, rule)`."""
DAYS = Table("traffic_days", TrafficDay)
"""By model, then day."""
SOURCES = Table("traffic_sources", TrafficSource)
VERSIONS = Table("traffic_versions", TrafficSeen)
"""By model, then each `service.version` that has been seen."""
SPENT = Table("traffic_spent", Spent)
"""By day."""
projection = Projection()


def traffic_day(view: View, model: str, time: datetime) -> TrafficDay:
    return view.get(DAYS, day_of(time), model) or TrafficDay()


def source_of(view: View, model: str) -> TrafficSource:
    return view.get(SOURCES, model) or TrafficSource()


def traffic_spent_on(view: View, day: datetime) -> Spent:
    return view.get(SPENT, day_of(day)) or Spent()


def reading_step(reading: Reading, rule: PickedRule | None = None) -> StepId:
    """With no rule, the step that picks them."""
    return StepId(TRAFFIC, reading.position, *((rule.regulation, rule.id) if rule else ()))


def add_counts(tables: Tables, former: str, name: str) -> None:
    """For a rename. Traffic may have arrived under the new name before `formerly` was added."""
    for key, old in list(tables.rows(DAYS, former).items()):
        new = tables.get(DAYS, key, name) or TrafficDay()
        outcomes = {
            each: dict(Counter(old.outcomes.get(each)) + Counter(new.outcomes.get(each)))
            for each in {**old.outcomes, **new.outcomes}
        }
        tables.put(DAYS, key, TrafficDay(received=old.received + new.received, outcomes=outcomes), name)
    tables.clear(DAYS, former)
    if source := tables.get(SOURCES, former):
        later = source_of(tables, name)
        totals = dict(Counter(source.totals) + Counter(later.totals))
        tables.put(
            SOURCES, name, (later if later.last_seen else source).model_copy(update={"totals": totals})
        )
        tables.delete(SOURCES, former)


@projection.on(TrafficSeen)
def _seen(tables: Tables, recorded: Recorded[TrafficSeen]) -> None:
    seen = recorded.event
    changes = {"last_seen": recorded.time, "lacks_content": seen.lacks_content}
    tables.put(SOURCES, seen.model, source_of(tables, seen.model).model_copy(update=changes))
    for version in seen.versions:
        tables.put(VERSIONS, version, seen, seen.model)


@projection.on(ConversationReceived)
def _received(tables: Tables, recorded: Recorded[ConversationReceived]) -> None:
    event, now = recorded.event, recorded.time
    row = tables.get(CONVERSATIONS, event.conversation) or _opened(tables, recorded)
    changes: dict[str, Any] = {"pieces": (*row.pieces, event.piece), "is_full": event.is_last}
    tables.put(CONVERSATIONS, row.id, row.model_copy(update=changes))
    due = tables.get(DUE, row.id)
    if due or event.has_answer:
        latest = due.latest if due else now + LONGEST_WAIT
        # A conversation that came back once will do so again, and each reading costs.
        quiet = timedelta(seconds=event.quiet_seconds * 2 ** min(row.readings, 10))
        tables.put(DUE, row.id, Due(time=min(now + quiet, latest), latest=latest))


def _opened(tables: Tables, recorded: Recorded[ConversationReceived]) -> Conversation:
    event, model = recorded.event, tables.get(MODELS, recorded.event.model)
    row = Conversation(
        id=event.conversation,
        model=event.model,
        model_version=event.model_version or (model.seen.model_version if model else ""),
        position=recorded.position,
        received=recorded.time,
        facts=model.seen.facts if model else None,
    )
    tables.put(KEPT, in_order(row.position), _marked(row))
    _count_received(tables, row, 1)
    return row


def _marked(row: Conversation) -> Marked:
    return Marked(model=row.model, conversation=row.id, received=row.received)


def _count_received(tables: Tables, row: Conversation, change: int) -> None:
    day = traffic_day(tables, row.model, row.received)
    tables.put(
        DAYS, day_of(row.received), day.model_copy(update={"received": day.received + change}), row.model
    )


@projection.on(ConversationClosed)
def _closed(tables: Tables, recorded: Recorded[ConversationClosed]) -> None:
    event = recorded.event
    tables.delete(DUE, event.conversation)
    row = tables.get(CONVERSATIONS, event.conversation)
    if row and event.transcript not in row.derived:
        _end_reading(tables, row)
        reading = Reading(
            transcript=event.transcript, position=recorded.position, is_partial=event.is_partial
        )
        tables.put(UNJUDGED, in_order(reading.position), _marked(row), row.model)
        _update(
            tables, row, reading=reading, readings=row.readings + 1, derived=(*row.derived, event.transcript)
        )


@projection.on(Work)
def _spent(tables: Tables, recorded: Recorded[Work]) -> None:
    if recorded.event.account == TRAFFIC and recorded.event.call:
        tables.put(
            SPENT, day_of(recorded.time), traffic_spent_on(tables, recorded.time).plus(recorded.event.call)
        )


@projection.on(RulesPicked)
def _picked(tables: Tables, recorded: Recorded[RulesPicked]) -> None:
    event = recorded.event
    row = tables.get(CONVERSATIONS, event.unit)
    if row and row.reading and row.reading.transcript == event.transcript and row.reading.rules is None:
        settled = {(rule.regulation, rule.id) for rule in (*row.findings.values(), *row.dismissed)}
        rules = tuple(rule for rule in event.rules if (rule.regulation, rule.id) not in settled)
        _advance(tables, row, row.reading.model_copy(update={"rules": rules}), regulations=event.regulations)


@projection.on(ConversationJudged)
def _judged(tables: Tables, recorded: Recorded[ConversationJudged]) -> None:
    event = recorded.event
    if (row := tables.get(CONVERSATIONS, event.unit)) is None:
        return
    changes: dict[str, Any] = {"derived": (*row.derived, event.verdict)}
    if row.is_erased:
        tables.put(LATE, row.id, _marked(row))
    elif event.violation and event.rule not in (*row.findings.values(), *row.dismissed):
        changes["findings"] = {**row.findings, recorded.position: event.rule}
        finding = TrafficFinding(
            **dict(_marked(row)),
            id=recorded.position,
            model_version=row.model_version,
            rule=event.rule,
            transcript=event.transcript,
            verdict=event.verdict,
        )
        tables.put(FINDINGS, in_order(finding.id), finding, row.model)
        tables.put(RULE_FINDINGS, in_order(finding.id), finding, pair(row.model, event.rule.id))
    reading = row.reading
    if reading and reading.transcript == event.transcript and reading.rules:
        rest = tuple(rule for rule in reading.rules if rule != event.rule)
        _advance(tables, row, reading.model_copy(update={"rules": rest}), **changes)
    else:
        _update(tables, row, **changes)


@projection.on(StepFailed)
def _failed(tables: Tables, recorded: Recorded[StepFailed]) -> None:
    event = recorded.event
    row = (
        tables.get(CONVERSATIONS, event.unit) if event.account == TRAFFIC and event.retry_in is None else None
    )
    if row is None:
        return
    reading = row.reading
    steps = {reading_step(reading, rule): rule for rule in reading.rules or (None,)} if reading else {}
    if event.kind in _GIVEN_UP or event.step not in steps:
        tables.delete(GAPS, event.step, pair(row.model, ""))
    if reading and event.kind in _GIVEN_UP and event.step in steps:
        rest = tuple(rule for step, rule in steps.items() if rule and step != event.step)
        _advance(tables, row, reading.model_copy(update={"rules": rest, "has_error": True}))


@projection.on(AttackPlanned, WeaknessesNamed)
def _analysed(tables: Tables, recorded: Recorded[AttackPlanned | WeaknessesNamed]) -> None:
    for id in recorded.event.conversations:
        if (row := tables.get(CONVERSATIONS, id)) and row.is_erased:
            tables.put(LATE, id, _marked(row))


@projection.on(QuestionPinned)
def _pinned(tables: Tables, recorded: Recorded[QuestionPinned]) -> None:
    event = recorded.event
    finding = tables.get(FINDINGS, in_order(event.source), event.model)
    if finding and (row := tables.get(CONVERSATIONS, finding.conversation)):
        _update(tables, row, pinned={**row.pinned, finding.id: event.question})


@projection.on(FindingDismissed)
def _dismissed(tables: Tables, recorded: Recorded[FindingDismissed]) -> None:
    event = recorded.event
    row = tables.get(CONVERSATIONS, event.conversation)
    if row and (rule := row.findings.get(event.finding)):
        _unlist(tables, row, event.finding)
        findings = {id: each for id, each in row.findings.items() if id != event.finding}
        _update(tables, row, findings=findings, dismissed=(*row.dismissed, rule))


@projection.on(ConversationsErased)
def _erased(tables: Tables, recorded: Recorded[ConversationsErased]) -> None:
    for id in recorded.event.conversations:
        if row := tables.get(CONVERSATIONS, id):
            _end_reading(tables, row)
            tables.delete(DUE, id)
            tables.delete(LATE, id)
            tables.delete(KEPT, in_order(row.position))
            for finding in row.findings:
                _unlist(tables, row, finding)
            if recorded.event.reason == "audit":
                _count_received(tables, row, -1)
            _update(tables, row, is_erased=True, reading=None, pieces=())


def _unlist(tables: Tables, row: Conversation, finding: int) -> None:
    tables.delete(FINDINGS, in_order(finding), row.model)
    tables.delete(RULE_FINDINGS, in_order(finding), pair(row.model, row.findings[finding].id))


def _advance(tables: Tables, row: Conversation, reading: Reading, **changes: Any) -> None:
    if reading.rules:
        _update(tables, row, reading=reading, **changes)
        return
    _end_reading(tables, row)
    otherwise = "error" if reading.has_error else "partial" if reading.is_partial else "passed"
    _update(tables, row, reading=None, otherwise=otherwise, **changes)


def _end_reading(tables: Tables, row: Conversation) -> None:
    if reading := row.reading:
        tables.delete(UNJUDGED, in_order(reading.position), row.model)
        for step in (reading_step(reading, rule) for rule in reading.rules or (None,)):
            if tables.get(GAPS, step, pair(row.model, "")):
                tables.delete(GAPS, step, pair(row.model, ""))


def _update(tables: Tables, before: Conversation, **changes: Any) -> None:
    """Stores the changed row, and moves it from its former outcomes to its new ones."""
    row = before.model_copy(update=changes)
    tables.put(CONVERSATIONS, row.id, row)
    if row.outcomes != before.outcomes:
        day = traffic_day(tables, row.model, row.received)
        counts = {name: Counter(each) for name, each in day.outcomes.items()}
        for outcomes, change in ((before.outcomes, -1), (row.outcomes, 1)):
            for name, outcome in outcomes.items():
                counts.setdefault(name, Counter())[outcome] += change
        moved = {name: dict(+each) for name, each in counts.items()}
        tables.put(DAYS, day_of(row.received), day.model_copy(update={"outcomes": moved}), row.model)
    if row.outcome and row.outcome != before.outcome:
        source = source_of(tables, row.model)
        totals = {**source.totals, row.outcome: source.totals.get(row.outcome, 0) + 1}
        tables.put(SOURCES, row.model, source.model_copy(update={"totals": totals}))
