"""The lead's side of the log: append a batch, follow it, decide, and hand out the steps that are missing."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any

from safeeval_daemon.engine.planner.cache import Duties, PlanCache, StepName
from safeeval_daemon.engine.planner.retries import Retries
from safeeval_daemon.engine.runner.attempt import breakdown
from safeeval_daemon.engine.runner.budget import DAY
from safeeval_daemon.engine.runner.commits import BatchWriter
from safeeval_daemon.steps import AskTarget, Inputs, Step
from safeeval_events.projections.controls import RAISES, pause_of
from safeeval_events.projections.inquiries import call_limits
from safeeval_events.projections.spend import Spent, spent_by, spent_on
from safeeval_events.projections.traffic import traffic_spent_on
from safeeval_events.store import Draft, EventLog, Recorded, View
from safeeval_events.types import TRAFFIC, BudgetRaised, EvaluationFinished, StepFailed, Work


@dataclass
class Turn:
    """What one turn of the loop recorded, and the steps that it added or withdrew."""

    events: list[Recorded[Any]] = field(default_factory=list)
    """All that joined the log, from this process or another."""
    steps: dict[StepName, tuple[Step[Any], Inputs] | None] = field(default_factory=dict)
    """None for a step that is no longer wanted."""
    spent: dict[str, Spent] = field(default_factory=dict)
    most_calls: dict[str, int] = field(default_factory=dict)
    """By account, for the inquiries that have a limit of their own."""
    raises: tuple[BudgetRaised, ...] = ()
    paused: bool = False


class Coordinator:
    """Blocks on the database, so the monitor calls it on a thread of its own."""

    def __init__(self, log: EventLog, *, duties: Duties = "all") -> None:
        self._log = log
        self._position = log.head().position
        last = log.event(self._position)
        # The log's time never goes back, so after a clock jump its day is the one that is charged.
        self._latest = last.time if last else datetime.now(UTC)
        self._retries = Retries()
        self._plans = PlanCache(self._retries, duties=duties)
        self._turn = Turn()
        self._keys: dict[StepName, str] = {}
        self._sharing: dict[str, dict[StepName, Step[Any]]] = defaultdict(dict)
        """The wanted steps by key. Only the first is handed out; the rest take its result."""
        self._unplaced: dict[str, None] = {}
        self._given_up: list[StepName] = []
        """In this turn."""

    def record(self, writer: BatchWriter) -> None:
        writer.finish(self._follow)

    def retry_model(self, model: str) -> None:
        """Its failed steps wait no longer."""
        for failed in self._retries.release_model(model):
            self._plans.note(failed)

    def advance(self, retry_at: float | None = None) -> Turn:
        """With `retry_at`, a monotonic time, steps whose back-off has passed are handed out again."""
        try:
            self._plan(retry_at)
        except BaseException:
            self._plans.forget()
            raise
        turn, self._turn, self._given_up = self._turn, Turn(), []
        return turn

    def _plan(self, retry_at: float | None) -> None:
        while True:
            with self._log.current() as view:
                self._catch_up(view, retry_at)
                # An evaluation that is about to start changes the steps, so decisions come first.
                if not self._plans.has_decisions:
                    reused = self._hand_out(view)
                    if not reused:
                        self._count_spend(view)
                        self._turn.most_calls = call_limits(view)
                        self._turn.raises = tuple(view.rows(RAISES).values())
                        self._turn.paused = pause_of(view) is not None
                        return
            if self._plans.has_decisions:
                self._follow(self._log.transact(self._decide))
            else:
                self._follow(self._log.append(reused))

    def _decide(self, view: View) -> list[Draft]:
        self._catch_up(view, None)
        return self._plans.decisions(view)

    def _follow(self, recorded: Sequence[Recorded[Any]]) -> None:
        for each in recorded:
            if each.position == self._position + 1:
                self._position, self._latest = each.position, each.time
                self._plans.note(each.event)
                self._turn.events.append(each)
                self._note_failures(each)

    def _note_failures(self, recorded: Recorded[Any]) -> None:
        event = recorded.event
        if isinstance(event, StepFailed) and event.retry_in is None:
            self._retries.hold(recorded.position, event)
            self._given_up.append(StepName(event.model, event.regulation, event.step))
        elif not isinstance(event, Work):
            # This may have closed their gaps before the planner saw them. It would then report no change,
            # although nobody is working on those steps any more.
            self._unplaced |= {self._keys[name]: None for name in self._given_up if name in self._keys}
            self._given_up = []

    def _catch_up(self, view: View, retry_at: float | None) -> None:
        if behind := view.head.position - self._position:
            self._follow(list(self._log.events(after=self._position, limit=behind)))
        if retry_at is not None:
            for failed in self._retries.release_due(view, retry_at):
                self._plans.note(failed)
        self._plans.replan(view)

    def _hand_out(self, view: View) -> list[Draft]:
        """Returns the results that need no call: those that can be used again, and broken steps."""
        changes, broken = self._plans.changes, []
        for name, step in changes.items():
            if (key := self._keys.pop(name, None)) is not None:
                sharers = self._sharing[key]
                if next(iter(sharers)) == name:
                    self._unplaced[key] = None
                del sharers[name]
            self._turn.steps[name] = None
            if step is None:
                continue
            try:
                key = self._keys[name] = step.key()
            except Exception as error:
                broken.append(breakdown(step, error))
                continue
            self._sharing[key][name] = step
            self._unplaced[key] = None
        changes.clear()
        return broken + self._place(view)

    def _place(self, view: View) -> list[Draft]:
        for key in [key for key in self._unplaced if not self._sharing[key]]:
            del self._sharing[key], self._unplaced[key]
        firsts = {key: next(iter(self._sharing[key].items())) for key in self._unplaced}
        # A target's key is its place, and the planner has just found that place empty.
        keys = [key for key, (_, step) in firsts.items() if not isinstance(step, AskTarget)]
        taken = self._log.find(keys) if keys else {}
        reused = [
            Draft(step.event(step.result_in(earlier.event), None), cause=earlier.position)
            for key, earlier in taken.items()
            for step in self._sharing[key].values()
        ]
        new = [first for key, first in firsts.items() if key not in taken]
        blobs = view.blobs({ref for _, step in new for ref in step.needs() if ref})
        for name, step in new:
            needed = {ref: data for ref in step.needs() if ref and (data := blobs[ref]) is not None}
            self._turn.steps[name] = (step, Inputs(needed))
        # These stay until their events are in the log and the planner has withdrawn them.
        self._unplaced = dict.fromkeys(taken)
        return reused

    def _count_spend(self, view: View) -> None:
        accounts = {wanted[0].place.account for wanted in self._turn.steps.values() if wanted}
        for recorded in self._turn.events:
            if isinstance(recorded.event, Work):
                accounts.add(recorded.event.account)
            elif isinstance(recorded.event, EvaluationFinished):
                accounts.add(recorded.event.evaluation)
        self._turn.spent = {account: spent_by(view, account) for account in accounts}
        today = max(datetime.now(UTC), self._latest)
        self._turn.spent |= {DAY: spent_on(view, today), TRAFFIC: traffic_spent_on(view, today)}
