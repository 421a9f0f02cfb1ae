"""What a person does with real conversations: importing a file of them, and dismissing a finding."""

from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

from safeeval.records import Record
from safeeval.traffic.arrivals import read_file
from safeeval_daemon.actions.decisions import Decision, Receipt, act
from safeeval_daemon.common.wording import count
from safeeval_daemon.inputs.registry import read_registry
from safeeval_daemon.inputs.traffic.intake import Intake
from safeeval_daemon.inputs.traffic.own_calls import OwnCalls
from safeeval_daemon.queries.selection import require_known
from safeeval_daemon.queries.traffic import CAPTURE, require_finding
from safeeval_events.store import EventLog, View
from safeeval_events.types import FindingDismissed, TrafficSettings


class Imported(Record):
    """What became of a file's conversations."""

    model: str
    kept: int
    known: int
    """Already in the log."""
    unsampled: int
    over_limit: int
    own: int
    """Calls of our own audit."""
    without_content: int
    """Answers that came without their words."""

    @property
    def lines(self) -> list[str]:
        left_out = {
            "already imported": self.known,
            "outside traffic.sample (--all keeps them)": self.unsampled,
            "over traffic.per_day (--all keeps them)": self.over_limit,
            "calls of our own audit": self.own,
            f"with no answer, or without its words (in traces, set {CAPTURE})": self.without_content,
        }
        return [
            f"Kept {count(self.kept, 'conversation')} of {self.model}.",
            *(f"Left out, {why}: {number:,}." for why, number in left_out.items() if number),
            *(["`safeeval serve` or `safeeval run` judges them."] if self.kept else []),
        ]


def import_traffic(log: EventLog, registry: Path, file: Path, model: str, *, whole: bool = False) -> Imported:
    """It goes by the registry's file, so that it works before the first run and masks as was last set."""
    entries = {entry.name: entry for entry in read_registry(registry)}
    require_known(model, entries, "model")
    traffic = entries[model].traffic
    settings = traffic.settings() if traffic else TrafficSettings()
    read = read_file(file, settings.service or None)
    arrivals = [replace(each, version=each.version or entries[model].version) for each in read]
    if whole:
        settings = settings.model_copy(update={"sample": 1.0, "per_day": 1 << 62})
    intake = Intake(log, model, OwnCalls(log), entries[model].formerly)
    counts = intake.take(arrivals, settings, datetime.now(UTC), is_live=False)
    answered = {arrival.thread for arrival in arrivals if arrival.has_words}
    empty = {arrival.thread for arrival in arrivals if arrival.has_words is False} - answered
    fields = {name: getattr(counts, name) for name in ("kept", "known", "unsampled", "over_limit", "own")}
    return Imported(model=model, without_content=len(empty), **fields)


def dismiss_finding(log: EventLog, finding: int, *, by: str, why: str = "") -> Receipt:
    def decide(view: View) -> Decision:
        row = require_finding(view, finding)
        dismissed = FindingDismissed(
            model=row.model, conversation=row.conversation, finding=finding, by=by, why=why
        )
        return Decision(
            [dismissed], [f"Finding {finding} is dismissed, and no longer counts against the rate."]
        )

    return act(log, decide, cause=finding)
