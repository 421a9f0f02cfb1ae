"""Admits steps to their endpoints. A step keeps its slot until its result is committed."""

import asyncio
from collections import defaultdict
from collections.abc import AsyncIterator, Callable, Hashable
from contextlib import asynccontextmanager
from functools import partial
from typing import Any

from safeeval.providers import Endpoint
from safeeval.providers.pacing import Quota
from safeeval.providers.runner import Failure, RateLimiter, Stopped, Tries, run_call
from safeeval_daemon.engine.runner.attempt import Attempt, breakdown, failure
from safeeval_daemon.engine.runner.budget import BudgetTracker, CallCosts, OverBudget
from safeeval_daemon.engine.runner.endpoint_queue import EndpointQueue, Job
from safeeval_daemon.engine.runner.executor import Commit, Executor, Recalled
from safeeval_daemon.steps import Inputs, Step
from safeeval_events.store import Event
from safeeval_events.types import BudgetReached, StepFailed, Work

_NOWHERE = "(no endpoint)"
_PROMPT_TOKENS = 2_000
"""More than any agent's own instructions take."""


class Dispatcher:
    """Admits steps to their endpoints, within the budget and each endpoint's limits."""

    def __init__(
        self,
        executor: Executor,
        commit: Commit,
        tracker: BudgetTracker,
        concurrency: int,
        on_idle: Callable[[], None],
    ) -> None:
        self._queues: dict[str, EndpointQueue] = {}
        self._quotas: dict[str, list[Quota]] = defaultdict(list)
        self._executor = executor
        self._commit = commit
        self._tracker = tracker
        self._concurrency = concurrency
        self._on_idle = on_idle
        self._jobs: dict[Hashable, Job] = {}
        self._held: dict[Job, BudgetReached] = {}
        self._tasks: set[asyncio.Task[BudgetReached | None]] = set()
        self._calling: set[asyncio.Task[Any] | None] = set()
        self._stopping = False
        self.paused = False
        """No call starts. The steps keep their places, and `dispatch` starts them afterwards."""

    @property
    def pending(self) -> int:
        """Steps that are queued, in flight or held by the budget."""
        return len(self._jobs)

    @property
    def is_idle(self) -> bool:
        return not self._tasks

    @property
    def failing(self) -> list[str]:
        """The endpoints that were given up and have not answered since."""
        return [queue.name for queue in list(self._queues.values()) if queue.is_failing]

    @property
    def holds(self) -> dict[str, BudgetReached]:
        return {hold.account: hold for hold in self._held.values()}

    def add(self, name: Hashable, step: Step[Any], inputs: Inputs, endpoint: Endpoint | None) -> None:
        """Queues a step, or updates the one of that name. `dispatch` starts it."""
        job = self._jobs.get(name)
        if job and job.running:
            job.step, job.inputs, job.endpoint = step, inputs, endpoint
            job.wanted = job.renewed = True
            return
        self.withdraw(name)
        job = self._jobs[name] = Job(name, step, inputs, endpoint)
        self._queue(endpoint).push(job)

    def withdraw(self, name: Hashable) -> None:
        """A call in flight still ends and is recorded: it has been paid for."""
        if job := self._jobs.get(name):
            job.wanted = False
            if not job.running:
                self._drop(job)

    def move(self, former: Endpoint, endpoint_of: Callable[[Step[Any]], Endpoint | None]) -> None:
        """Sends the steps that were bound for `former` to where their model is now."""
        if queue := self._queues.get(former.queue_name):
            queue.forget(former)
        for name, job in list(self._jobs.items()):
            if job.wanted and job.endpoint == former and (endpoint := endpoint_of(job.step)):
                self.add(name, job.step, job.inputs, endpoint)

    def release_held(self) -> None:
        held, self._held = self._held, {}
        for job in held:
            self._queue(job.endpoint).push(job)

    def dispatch(self) -> None:
        for queue in self._queues.values():
            self._fill(queue)

    async def stop(self, grace: float) -> None:
        """Starts nothing more, and abandons the calls that have not ended within `grace` seconds."""
        self._stopping = True
        for task in self._tasks - self._calling:
            task.cancel()
        if self._tasks:
            await asyncio.wait(self._tasks, timeout=grace)
        for task in (abandoned := list(self._tasks)):
            task.cancel()
        await asyncio.gather(*abandoned, return_exceptions=True)

    def _drop(self, job: Job) -> None:
        del self._jobs[job.name]
        self._held.pop(job, None)

    def _queue(self, endpoint: Endpoint | None) -> EndpointQueue:
        name = endpoint.queue_name if endpoint else _NOWHERE
        capacity = self._executor.capacity(endpoint, self._concurrency) if endpoint else self._concurrency
        rate = endpoint.requests_per_minute if endpoint else None
        queue = self._queues.get(name)
        if queue is None:
            neighbours = self._quotas[endpoint.server if endpoint else name]
            limiter = RateLimiter(rate, neighbours, partial(self._executor.backlog, name))
            queue = self._queues[name] = EndpointQueue(name, capacity, rate, limiter)
        elif endpoint and (endpoint.concurrency or rate):
            # Several entries may share a queue. One that sets no limit leaves the others' standing.
            queue.set_limits(capacity if endpoint.concurrency else queue.limits[0], rate or queue.limits[1])
        return queue

    def _fill(self, queue: EndpointQueue) -> None:
        while not (self._stopping or self.paused) and (job := queue.pop()):
            job.running, job.renewed = True, False
            queue.in_flight += 1
            task = asyncio.create_task(self._hold_slot(queue, job))
            self._tasks.add(task)
            # Not in a `finally`, which a task that is cancelled before it starts never reaches.
            task.add_done_callback(partial(self._free_slot, queue, job))

    async def _hold_slot(self, queue: EndpointQueue, job: Job) -> BudgetReached | None:
        try:
            await self._try(queue, job)
        except OverBudget as over:
            return over.reached
        except Recalled:
            job.renewed = True
        except Stopped:
            pass
        except Exception as error:
            await self._commit(breakdown(job.step, error))
        return None

    def _free_slot(self, queue: EndpointQueue, job: Job, task: asyncio.Task[BudgetReached | None]) -> None:
        job.running = False
        queue.in_flight -= 1
        self._tasks.discard(task)
        hold = None if task.cancelled() else task.result()
        if job.wanted and hold:
            self._held[job] = hold
        elif job.wanted and job.renewed:
            self._queue(job.endpoint).push(job)
            self.dispatch()
        else:
            self._drop(job)
        self._fill(queue)
        if not self._tasks:
            self._on_idle()

    async def _try(self, queue: EndpointQueue, job: Job) -> None:
        await self._executor.take_over()
        if (endpoint := job.endpoint) is None:
            if job.wanted:
                problem = "its model is not usable as configured. `safeeval status` lists the inputs to fix."
                await self._commit(failure(job.step, "unusable_input", problem))
            return
        health, costs = queue.health(endpoint), CallCosts()

        async def check() -> None:
            if not job.wanted or job.endpoint != endpoint or self._stopping:
                raise Stopped
            job.renewed = self.paused
            if self.paused:
                raise Stopped
            if outage := health.outage:
                await self._commit(failure(job.step, outage.kind, outage.problem))
                raise Stopped

        @asynccontextmanager
        async def admit() -> AsyncIterator[None]:
            nonlocal costs
            await check()
            tokens = _PROMPT_TOKENS + sum(map(len, job.inputs.blobs.values())) // 2
            async with self._tracker.reserve(
                job.step.place.account, endpoint, job.step.role, tokens
            ) as costs:
                # It may have waited for room, and be paused or unwanted by now.
                await check()
                yield

        async def attempt(tries: Tries) -> Failure | None:
            await check()
            event = await self._call(Attempt(job.step, job.inputs, endpoint, tries))
            if isinstance(event, Work) and event.call:
                costs.learn(event.call)
            health.learn(event, job, tries.since, queue.limits[0])
            if not isinstance(event, StepFailed) or self._stopping:
                return None
            return Failure(event.kind, event.problem, event.retry_in, event.retry_after)

        await run_call(attempt, queue.limiter, admit)

    async def _call(self, attempt: Attempt) -> Event:
        task = asyncio.current_task()
        self._calling.add(task)
        try:
            return await self._executor.run(attempt)
        finally:
            self._calling.discard(task)
