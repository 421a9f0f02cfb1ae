"""Keeps the log's account of why work stands still in step with the lead's: a budget, or no worker."""

import time
from collections.abc import Mapping

from safeeval_events.projections.inputs import PROBLEMS
from safeeval_events.projections.spend import HOLDS
from safeeval_events.store import Draft, Event, View
from safeeval_events.types import BudgetFreed, BudgetReached, InputName, InputRejected, InputRestored

_WORKERS = InputName("workers")


class StallTracker:
    """Keeps the log's account of why work stands still in step with the lead's."""

    def __init__(self) -> None:
        self._holds: Mapping[str, BudgetReached] = {}
        self._problem: str | None = None
        self._since = time.monotonic()

    def load(self, view: View) -> None:
        self._holds = dict(view.rows(HOLDS))
        standing = view.get(PROBLEMS, _WORKERS)
        self._problem, self._since = standing.message if standing else None, time.monotonic()

    def reword(self) -> None:
        """After a limit has changed, a hold that comes back at once has other figures to tell."""
        self._holds = {name: hold.model_copy(update={"limit": ""}) for name, hold in self._holds.items()}

    def changes(self, holds: Mapping[str, BudgetReached], problem: str | None) -> list[Draft]:
        """`problem` is the executor's."""
        events: list[Event] = [
            hold
            for name, hold in holds.items()
            if name not in self._holds or self._holds[name].limit != hold.limit
        ]
        events += [BudgetFreed(account=name) for name in self._holds if name not in holds]
        if problem != self._problem:
            self._since = time.monotonic()
            events.append(
                InputRejected(input=_WORKERS, message=problem) if problem else InputRestored(input=_WORKERS)
            )
        self._holds, self._problem = holds, problem
        return [Draft(event) for event in events]

    def lasting(self, seconds: float) -> str | None:
        """The executor's problem, once it has stood for that long."""
        return self._problem if time.monotonic() - self._since > seconds else None
