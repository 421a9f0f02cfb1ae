"""When a step that was given up is tried again."""

import heapq
from collections.abc import Iterable
from typing import Any

from safeeval_daemon.steps import Step
from safeeval_events.projections.folding import pair
from safeeval_events.projections.gaps import GAPS, Gap, triage_step
from safeeval_events.store import View
from safeeval_events.types import StepFailed

FIRST_WAIT_SECONDS = 30.0
LONGEST_WAIT_SECONDS = 3600.0


def wait_after(tries: int) -> float:
    return min(FIRST_WAIT_SECONDS * (1 << min(tries - 1, 16)), LONGEST_WAIT_SECONDS)


class Retries:
    """Holds back what failed under this lead. What failed before it is tried again at once.

    It counts on a monotonic clock. The log's time stands still after the system's clock is set back.
    `run` never releases a step, so it tries nothing twice and comes to an end.
    """

    def __init__(self) -> None:
        self._held: dict[int, StepFailed] = {}
        """By position."""
        self._untimed: list[int] = []
        self._timers: list[tuple[float, int]] = []

    def is_due(self, gap: Gap | None) -> bool:
        return gap is None or gap.position not in self._held

    def runnable(self, view: View, steps: Iterable[Step[Any]]) -> list[Step[Any]]:
        wanted = list(steps)
        gaps = view.rows(GAPS, pair(wanted[0].place.model, wanted[0].place.regulation)) if wanted else {}
        return [step for step in wanted if self.is_due(gaps.get(step.id))] if gaps else wanted

    def hold(self, position: int, failed: StepFailed) -> None:
        self._held[position] = failed
        self._untimed.append(position)

    def release_due(self, view: View, now: float) -> list[StepFailed]:
        """A back-off starts at the first call after its failure."""
        while self._untimed:
            if failed := self._held.get(self._untimed[-1]):
                heapq.heappush(self._timers, (now + wait_after(_tries(view, failed)), self._untimed[-1]))
            self._untimed.pop()
        due = []
        while self._timers and self._timers[0][0] <= now:
            due.append(heapq.heappop(self._timers)[1])
        return self._release(due)

    def release_model(self, model: str) -> list[StepFailed]:
        return self._release([position for position, failed in self._held.items() if failed.model == model])

    def _release(self, positions: Iterable[int]) -> list[StepFailed]:
        return [self._held.pop(position) for position in positions if position in self._held]


def _tries(view: View, failed: StepFailed) -> int:
    step = triage_step(failed.clauses[0]) if failed.clauses else failed.step
    gap = view.rows(GAPS, pair(failed.model, failed.regulation)).get(step)
    return gap.tries if gap else 1
