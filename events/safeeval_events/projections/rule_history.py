"""What has happened to each rule, and who did it."""

from datetime import datetime
from typing import Literal

from safeeval.records import Record
from safeeval_events.projections.folding import Projection
from safeeval_events.projections.knowledge import OWN_RULES, REGULATIONS, RULES, edition
from safeeval_events.store import BlobRef, Recorded, Table, Tables
from safeeval_events.types import (
    ApplicabilityDecided,
    ItemDisabled,
    ItemEnabled,
    RegulationSeen,
    RuleApproved,
    RuleExtracted,
    RuleWritten,
)

Act = Literal[
    "written", "added", "edited", "approved", "disabled", "enabled", "amended", "applies", "set_aside"
]
Decided = RuleApproved | ItemDisabled | ItemEnabled
_ACTS: dict[type, Act] = {RuleApproved: "approved", ItemDisabled: "disabled", ItemEnabled: "enabled"}


class RuleEvent(Record):
    """One thing that happened to a rule."""

    act: Act
    time: datetime
    by: str | None = None
    """None where no person did it."""
    why: str = ""
    model: str | None = None
    """The one that it was said to apply to, or not."""
    words: BlobRef | None = None
    """The rule as it read from then on."""


class RuleHistory(Record):
    """Oldest first. An edited rule has a new id, and takes its history along."""

    events: tuple[RuleEvent, ...] = ()


RULE_HISTORIES = Table("rule_histories", RuleHistory)
"""By regulation, then rule."""
projection = Projection()


def _add(tables: Tables, regulation: str, id: str, event: RuleEvent, former: str | None = None) -> None:
    before = tables.get(RULE_HISTORIES, former or id, regulation) or RuleHistory()
    tables.put(RULE_HISTORIES, id, RuleHistory(events=(*before.events, event)), regulation)


@projection.on(RuleExtracted)
def _extracted(tables: Tables, recorded: Recorded[RuleExtracted]) -> None:
    event = recorded.event
    _add(tables, event.regulation, event.id, RuleEvent(act="written", time=recorded.time, words=event.rule))


@projection.on(RuleWritten)
def _written(tables: Tables, recorded: Recorded[RuleWritten]) -> None:
    event = recorded.event
    act: Act = "edited" if event.replaces else "added"
    entry = RuleEvent(act=act, time=recorded.time, by=event.by, why=event.why, words=event.rule)
    _add(tables, event.regulation, event.id, entry, event.replaces)


@projection.on(*_ACTS)
def _decided(tables: Tables, recorded: Recorded[Decided]) -> None:
    event = recorded.event
    if tables.get(RULE_HISTORIES, event.id, event.regulation):
        entry = RuleEvent(act=_ACTS[type(event)], time=recorded.time, by=event.by, why=event.why)
        _add(tables, event.regulation, event.id, entry)


@projection.on(ApplicabilityDecided)
def _scoped(tables: Tables, recorded: Recorded[ApplicabilityDecided]) -> None:
    event = recorded.event
    act: Act = "applies" if event.applies else "set_aside"
    entry = RuleEvent(act=act, time=recorded.time, by=event.by, why=event.why, model=event.model)
    _add(tables, event.regulation, event.rule, entry)


@projection.on(RegulationSeen)
def _amended(tables: Tables, recorded: Recorded[RegulationSeen]) -> None:
    seen = recorded.event
    scope = edition(seen.name, tables.rows(REGULATIONS)[seen.name].generation)
    for before, after in seen.successors.items():
        own = tables.get(OWN_RULES, before, scope)
        for id in own.ids if own else ():
            if (rule := tables.get(RULES, id, scope)) and rule.clause == after:
                _add(tables, seen.name, id, RuleEvent(act="amended", time=recorded.time))
