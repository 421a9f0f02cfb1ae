"""Runs steps for a command beside the monitor, such as `gate`, under the monitor's budget and pause."""

import asyncio
from collections import defaultdict
from collections.abc import Callable, Sequence
from datetime import UTC, datetime
from typing import Any

from safeeval.providers import Endpoint
from safeeval_daemon.common.signals import GRACE_SECONDS
from safeeval_daemon.config import Budget
from safeeval_daemon.engine.runner.budget import DAY, BudgetTracker
from safeeval_daemon.engine.runner.commits import CommitQueue, DatabaseRetry
from safeeval_daemon.engine.runner.dispatcher import Dispatcher
from safeeval_daemon.engine.runner.executor import LocalExecutor
from safeeval_daemon.steps import Inputs, Step
from safeeval_events.contents import Blobs
from safeeval_events.projections.controls import Pause, pause_of
from safeeval_events.projections.spend import Spent, spent_on
from safeeval_events.store import Draft, EventLog
from safeeval_events.types import Work

_TICK_SECONDS = 1.0
_DATABASE_WAIT_SECONDS = 30.0


class CommandBudget(BudgetTracker):
    """A command's budget, which follows the day's spend and the pause in the log, where it has one."""

    def __init__(self, budget: Budget, log: EventLog | None) -> None:
        super().__init__(budget)
        self.pause: Pause | None = None
        self._log, self._writing = log, asyncio.Lock()

    async def sync(self, receipts: Sequence[Draft] = ()) -> None:
        """Records the receipts, and reads what other processes have spent or paused meanwhile."""
        if (log := self._log) is None:
            return

        def read() -> tuple[Spent, Pause | None]:
            with log.read() as view:
                return spent_on(view, datetime.now(UTC)), pause_of(view)

        async with self._writing:
            if receipts:
                await asyncio.to_thread(log.append, receipts)
            today, self.pause = await DatabaseRetry(_DATABASE_WAIT_SECONDS).on_a_thread(read)
            self.update({DAY: today})


class CommandRunner:
    """Runs the steps that it is given until none is left, or a pause or a limit stops them."""

    def __init__(
        self, budget: CommandBudget, concurrency: int, take: Callable[[Draft], Draft | None]
    ) -> None:
        """`take` gets each attempt's event, may add further steps, and returns what the log is to keep."""
        self.spent, self.budget = Spent(), budget
        self._take, self._commits = take, CommitQueue()
        self._accounts: dict[str, Spent] = defaultdict(Spent)
        self._executor = LocalExecutor(self._commits.commit)
        self.dispatcher = Dispatcher(
            self._executor, self._commits.commit, budget, concurrency, self._commits.wake
        )
        self._stopping: asyncio.Task[None] | None = None

    def add(self, step: Step[Any], blobs: Blobs, endpoint: Endpoint) -> None:
        self.dispatcher.add(step.id, step, Inputs(blobs), endpoint)

    async def run(self, progress: Callable[[], None] = lambda: None) -> None:
        await self._turn(())
        while not (self.dispatcher.is_idle and self._commits.is_empty):
            progress()
            batch = await self._commits.take(_TICK_SECONDS)
            await self._turn(batch.drafts)
            batch.committed.set()

    def stop(self) -> None:
        self._stopping = self._stopping or asyncio.create_task(self.dispatcher.stop(GRACE_SECONDS))

    async def aclose(self) -> None:
        await self.dispatcher.stop(0)
        await self._executor.close()

    async def _turn(self, drafts: Sequence[Draft]) -> None:
        for event in (draft.event for draft in drafts):
            if isinstance(event, Work) and event.call:
                self.spent = self.spent.plus(event.call)
                self._accounts[event.account] = self._accounts[event.account].plus(event.call)
        self.budget.update(self._accounts)
        await self.budget.sync([kept for draft in drafts if (kept := self._take(draft))])
        self.dispatcher.paused = self.budget.pause is not None
        self.dispatcher.dispatch()
