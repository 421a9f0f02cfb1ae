"""The one loop behind `serve` and `run`: commit, plan, dispatch."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Sequence
from functools import partial
from typing import Any, Protocol

import structlog

from safeeval.errors import SafeEvalError
from safeeval_daemon.common.signals import GRACE_SECONDS
from safeeval_daemon.config import Config
from safeeval_daemon.config.limits import with_raises
from safeeval_daemon.engine.coordinator import Coordinator, Turn
from safeeval_daemon.engine.planner.cache import Duties
from safeeval_daemon.engine.runner import remote
from safeeval_daemon.engine.runner.budget import BudgetTracker
from safeeval_daemon.engine.runner.commits import Batch, BatchWriter, CommitQueue, DatabaseRetry
from safeeval_daemon.engine.runner.dispatcher import Dispatcher
from safeeval_daemon.engine.runner.executor import Executor, LocalExecutor
from safeeval_daemon.engine.stalls import StallTracker
from safeeval_daemon.inputs.endpoints import Endpoints
from safeeval_events.store import Draft, EventLog, Lead, Recorded

Listener = Callable[[Sequence[Recorded[Any]]], None]
logger = structlog.get_logger()

TICK_SECONDS = 1.0
"""How soon an idle lead notices what another process appended."""
FINISH_SECONDS = 120.0
"""How long new settings wait for the calls in flight."""
RUN_WAIT_SECONDS = 30.0
"""How long `run` waits for a database that is away, or for a worker. `serve` waits for ever."""


class LeadLost(SafeEvalError):
    """Another process took over while the database was away."""


class InputWatcher(Protocol):
    """What tells the loop of changes outside the log."""

    async def first_look(self, wait_for_files: bool) -> list[Draft]: ...

    async def watch(self) -> None: ...

    def look_ahead_soon(self) -> None: ...

    def note(self, events: Sequence[Recorded[Any]]) -> None: ...


WatcherFactory = Callable[
    [Config, EventLog, Endpoints, Callable[[Sequence[Draft]], Awaitable[None]]], InputWatcher
]


class Monitor:
    """For the process that holds `lead`. One instance serves one `run` or `serve`."""

    def __init__(self, config: Config, log: EventLog, lead: Lead, watchers: WatcherFactory) -> None:
        self.commits = CommitQueue()
        self.listeners: list[Listener] = []
        """Told, on the event loop, of all that joins the log."""
        self._log, self._lead = log, lead
        self._endpoints = Endpoints(config)
        self._watchers = watchers(config, log, self._endpoints, self.commits.commit_all)
        self._executor = _executor_for(config, log, self.commits)
        self._budget = config.budget
        self._tracker = BudgetTracker(config.budget)
        self.dispatcher = Dispatcher(
            self._executor, self.commits.commit, self._tracker, config.concurrency, self.commits.wake
        )
        self._stalls = StallTracker()
        self._database_retry = DatabaseRetry(RUN_WAIT_SECONDS)
        self._stop, self._finish = asyncio.Event(), asyncio.Event()
        self._forever = self._working = self._draining = False
        self._duties: Duties = "all"

    @property
    def is_ready(self) -> bool:
        """The inputs have been looked at, and the database answers."""
        return self._working and not self._database_retry.is_waiting

    def stop(self) -> None:
        self._stop.set()

    def finish(self) -> None:
        """Stops without haste, so that no call in flight is paid for and lost."""
        self._finish.set()

    async def _stopping(self) -> None:
        async def finished() -> None:
            await self._finish.wait()
            await self.dispatcher.stop(FINISH_SECONDS)

        ends = [asyncio.create_task(self._stop.wait()), asyncio.create_task(finished())]
        try:
            await asyncio.wait(ends, return_when=asyncio.FIRST_COMPLETED)
        finally:
            for task in ends:
                task.cancel()

    @property
    def was_stopped(self) -> bool:
        return self._stop.is_set() or self._finish.is_set()

    async def run(self, requests: Sequence[Draft] = ()) -> None:
        """Until nothing is left that can be done now. `requests` are recorded with the first look."""
        await self._supervise(self._work(requests, ()))

    async def inquire(self) -> None:
        """As `run`, but it leaves the evaluations and the traffic as they are."""
        self._duties = "inquiries"
        await self.run()

    async def evaluate(self) -> None:
        """As `run`, but it pays for no weakness's name and no blame."""
        self._duties = "evaluations"
        await self.run()

    async def serve(self, *chores: Callable[[], Awaitable[None]]) -> None:
        """Until `stop`. The chores run beside the watchers, while this process leads."""
        self._forever, self._database_retry.seconds = True, None
        await self._supervise(self._work((), (self._watchers.watch, *chores)))

    async def _supervise(self, work: Awaitable[None]) -> None:
        working, stopping = asyncio.ensure_future(work), asyncio.create_task(self._stopping())
        try:
            await asyncio.wait((working, stopping), return_when=asyncio.FIRST_COMPLETED)
            if not working.done() and self._working:
                await self.dispatcher.stop(GRACE_SECONDS)
                self._draining = True
                self.commits.wake()
                await asyncio.wait((working,), timeout=2)
            if working.done():
                working.result()
        finally:
            self._working = False
            for task in (working, stopping):
                task.cancel()
            await self.dispatcher.stop(0)
            await asyncio.gather(working, stopping, return_exceptions=True)
            await self._executor.close()

    async def _work(self, requests: Sequence[Draft], chores: Sequence[Callable[[], Awaitable[None]]]) -> None:
        coordinator = await self._database_retry.on_a_thread(self._open_coordinator)
        first_look = partial(self._watchers.first_look, wait_for_files=not self._forever)
        self.commits.post([*await self._database_retry.retrying(first_look), *requests])
        await self._turn(coordinator, await self.commits.take(0), tick=True)
        beside = [asyncio.ensure_future(chore()) for chore in (self._executor.watch, *chores)]
        try:
            await self._loop(coordinator, beside)
        finally:
            for task in beside:
                task.cancel()
            await asyncio.gather(*beside, return_exceptions=True)

    async def _loop(self, coordinator: Coordinator, beside: Sequence[asyncio.Future[None]]) -> None:
        ticked = time.monotonic()
        while True:
            resting = self.dispatcher.is_idle and self.commits.is_empty
            if resting and not self._record_stalls() and (self._draining or not self._forever):
                return
            batch = await self.commits.take(TICK_SECONDS)
            if tick := time.monotonic() - ticked >= TICK_SECONDS:
                ticked = time.monotonic()
                self._record_stalls()
                for task in beside:
                    if task.done():
                        task.result()
            await self._turn(coordinator, batch, tick)
            if not self._forever and (problem := self._stalls.lasting(RUN_WAIT_SECONDS)):
                raise SafeEvalError(problem)

    def _open_coordinator(self) -> Coordinator:
        with self._log.read() as view:
            self._stalls.load(view)
        return Coordinator(self._log, duties=self._duties)

    async def _turn(self, coordinator: Coordinator, batch: Batch, tick: bool) -> None:
        writer = BatchWriter(self._log, batch.drafts)
        moved, self._endpoints.moved = self._endpoints.moved, []

        def advance() -> Turn:
            # Results are recorded even if the lead is lost: they were paid for.
            coordinator.record(writer)
            if (tick or not self.is_ready) and not self._lead.acquire():
                raise LeadLost(f"the lead has passed to {self._lead.holder() or 'another process'}")
            for model, _ in moved:
                coordinator.retry_model(model)
            return coordinator.advance(time.monotonic() if tick and self._forever else None)

        # No slot is freed while the database is away, so no more is spent than was in flight.
        turn = await self._database_retry.on_a_thread(advance)
        self._working = True
        self._steer(turn)
        for name, wanted in turn.steps.items():
            if wanted is None:
                self.dispatcher.withdraw(name)
            else:
                self.dispatcher.add(name, *wanted, self._endpoints.of(wanted[0]))
        for _, former in moved:
            if former:
                self.dispatcher.move(former, self._endpoints.of)
        batch.committed.set()
        if turn.events:
            self._tell(turn.events)
        self.dispatcher.dispatch()

    def _steer(self, turn: Turn) -> None:
        self.dispatcher.paused = self._executor.paused = turn.paused
        self._tracker.most_calls = turn.most_calls
        budget = with_raises(self._budget, turn.raises)
        if changed := budget != self._tracker.budget:
            self._tracker.budget = budget
            self._stalls.reword()
            self._watchers.look_ahead_soon()
        if self._tracker.update(turn.spent) or changed:
            self.dispatcher.release_held()

    def _tell(self, events: Sequence[Recorded[Any]]) -> None:
        self._executor.note(events)
        self._watchers.note(events)
        for listener in self.listeners:
            try:
                listener(events)
            except Exception:
                logger.exception("a listener broke")

    def _record_stalls(self) -> bool:
        # With only a part of the work in view, it would report the rest as freed.
        if self.was_stopped or self._duties == "inquiries":
            return False
        if changes := self._stalls.changes(self.dispatcher.holds, self._executor.problem):
            self.commits.post(changes)
        return bool(changes)


def _executor_for(config: Config, log: EventLog, commits: CommitQueue) -> Executor:
    # Workers cannot reach a scratch log on this machine, whatever the config says.
    if config.workers and log.address.file is None:
        return remote.executor(log, commits)
    return LocalExecutor(commits.commit)
