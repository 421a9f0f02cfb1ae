"""Opens the log with today's event types and projections."""

from collections.abc import Iterable
from functools import cache
from typing import Any

from safeeval_events import types
from safeeval_events.projections import (
    alerts,
    answers,
    baselines,
    calibration,
    comparisons,
    controls,
    conversations,
    dimensions,
    drafts,
    episodes,
    evaluations,
    gaps,
    inputs,
    inquiries,
    knowledge,
    known_failures,
    memory,
    must_pass,
    rates,
    releases,
    renames,
    research,
    review,
    rule_history,
    runs,
    scope,
    screening,
    spend,
    suites,
    texts,
    traffic,
)
from safeeval_events.projections.folding import Fold
from safeeval_events.store import BlobRef, Event, EventLog, Recorded, Schema, Table, Tables

PROJECTIONS_VERSION = 19
"""Raise it when a table or a fold changes. The projections are then rebuilt when a log is next opened."""

# A projection may read those before it, and sees them with the event already folded in.
_IN_ORDER = (
    inputs,
    controls,
    knowledge,
    rule_history,
    suites,
    scope,
    drafts,
    evaluations,
    answers,
    releases,
    conversations,
    known_failures,
    rates,
    memory,
    screening,
    runs,
    comparisons,
    baselines,
    must_pass,
    episodes,
    alerts,
    gaps,
    dimensions,
    research,
    spend,
    calibration,
    review,
    texts,
    traffic,
    inquiries,
)


@cache
def _folds_for(kind: type[Event]) -> tuple[Fold, ...]:
    return tuple(fold for module in _IN_ORDER for fold in module.projection.folds_for(kind))


def fold(tables: Tables, recorded: Recorded[Any]) -> None:
    kind: type = type(recorded.event)
    for apply in _folds_for(kind):
        apply(tables, recorded)
    if isinstance(recorded.event, types.ModelRenamed):
        found = (each for module in _IN_ORDER for each in vars(module).values() if isinstance(each, Table))
        renames.rename(tables, recorded.event, {table.name: table for table in found}.values())


def _erases(event: Event) -> Iterable[BlobRef]:
    return event.blobs if isinstance(event, types.TranscriptRedacted | types.ConversationsErased) else ()


_PRIVATE: dict[type[Event], str] = {
    types.ConversationReceived: "piece",
    types.ConversationClosed: "transcript",
    types.ConversationJudged: "verdict",
}


def _event_types() -> list[type[Event]]:
    exported = (getattr(types, name) for name in types.__all__)
    bases = (
        types.InquiryEvent,
        types.InquiryProgress,
        types.InquiryResult,
        types.Work,
        types.KeptWork,
        types.Assessment,
        types.TrafficEvent,
        types.ConversationWork,
    )
    return [
        each for each in exported if isinstance(each, type) and issubclass(each, Event) and each not in bases
    ]


SCHEMA = Schema(
    events=_event_types(), fold=fold, version=PROJECTIONS_VERSION, erases=_erases, private=_PRIVATE
)


def open_log(url: str, *, create: bool = True) -> EventLog:
    return EventLog.open(url, SCHEMA, create=create)
