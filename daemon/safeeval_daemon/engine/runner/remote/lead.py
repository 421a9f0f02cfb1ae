"""The lead's side: an attempt becomes a job, and ends when its event shows up in the log."""

import asyncio
import secrets
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import psycopg
import structlog
from procrastinate.exceptions import ConnectorException
from procrastinate.jobs import Job, Status

from safeeval.providers import Endpoint
from safeeval_daemon.engine.runner.attempt import Attempt
from safeeval_daemon.engine.runner.commits import CommitQueue, DatabaseRetry, place_of
from safeeval_daemon.engine.runner.executor import Executor, Recalled
from safeeval_daemon.engine.runner.remote import queue
from safeeval_daemon.engine.runner.remote.queue import Order
from safeeval_events.store import Event, EventLog, Recorded

logger = structlog.get_logger()

POLL_SECONDS = 0.05
_LATE_SECONDS = 0.25
"""A job that has waited this long holds back its queue, or all would start at once when a worker is free."""
NO_WORKER_SECONDS = 5.0
NO_WORKER = (
    "workers: steps are waiting, but no worker is alive. Start `safeeval worker`, or set workers: false."
)
_ALIVE = (
    "SELECT count(*) AS workers FROM procrastinate_workers"
    " WHERE last_heartbeat > now() - make_interval(secs => %(seconds)s)"
)


@dataclass(eq=False)
class _Ticket:
    order: str
    endpoint: Endpoint
    id: str = field(default_factory=lambda: secrets.token_hex(8))
    """Ours and not the job's, because the reply that names the job may be lost."""
    issued: float = field(default_factory=time.monotonic)
    sent: bool = False
    result: asyncio.Future[Event | None] = field(default_factory=asyncio.Future)

    def end(self, event: Event | None) -> None:
        if not self.result.done():
            self.result.set_result(event)

    def recall(self) -> None:
        if not self.result.done():
            self.result.set_exception(Recalled())


class RemoteExecutor(Executor):
    """Procrastinate retries nothing here. A lost job goes back through the lead's budget and rate limits."""

    def __init__(self, log: EventLog, commits: CommitQueue) -> None:
        self._log, self._commits = log, commits
        self._app = queue.new_app(log)
        self._jobs = self._app.job_manager
        self._tickets: dict[object, _Ticket] = {}
        self._queued: dict[str, Job] = {}
        """Our jobs that no worker had taken at the last look, by ticket."""
        self._late: set[str] = set()
        self._woken, self._looked, self._taken_over = asyncio.Event(), asyncio.Event(), asyncio.Event()
        self._in_touch_since = self._counted_at = time.monotonic()

    def capacity(self, endpoint: Endpoint, default: int) -> int:
        # Each worker has its own copy of an embedded model.
        return endpoint.concurrency or default

    async def take_over(self) -> None:
        await self._taken_over.wait()

    async def backlog(self, queue: str) -> bool:
        was_late = queue in self._late
        while queue in self._late:
            await self._looked.wait()
        return was_late

    async def run(self, attempt: Attempt) -> Event:
        step = attempt.step
        order, place = (
            Order(step, attempt.tries.failures, attempt.tries.note),
            (step.place.model, step.place.regulation, step.id),
        )
        ticket = self._tickets[place] = _Ticket(order.encode(), attempt.endpoint)
        self._woken.set()
        try:
            event = await ticket.result
        finally:
            del self._tickets[place]
        if event is None:
            lost = order.mishap("its worker stopped before it recorded a result.")
            await self._commits.commit(lost)
            return lost.event
        return event

    def note(self, events: Sequence[Recorded[Any]]) -> None:
        for recorded in events:
            if ticket := self._tickets.get(place_of(recorded.event)):
                ticket.end(recorded.event)

    async def watch(self) -> None:
        await DatabaseRetry().on_a_thread(lambda: queue.install(self._log))
        await self._app.open_async()
        with suppress(ConnectorException):
            if running := list(await self._jobs.list_jobs_async(status=Status.DOING.value)):
                logger.info("waiting for the calls that the last lead started", calls=len(running))
        while True:
            self._woken.clear()
            try:
                busy = await self._look()
            except ConnectorException as error:
                busy, self._in_touch_since = True, time.monotonic()
                # The loop itself reports a database that is away.
                if not isinstance(error.__cause__, psycopg.OperationalError):
                    cause = str(error.__cause__).partition("\n")[0]
                    self.problem = f"workers: the job queue cannot be used: {cause}. Check its tables."
                await asyncio.sleep(0.5)
            looked, self._looked = self._looked, asyncio.Event()
            looked.set()
            with suppress(TimeoutError):
                async with asyncio.timeout(None if not busy else 0.5 if self.problem else POLL_SECONDS):
                    await self._woken.wait()

    async def close(self) -> None:
        """Jobs that have started go on, and their workers record them."""
        with suppress(ConnectorException, TimeoutError):
            async with asyncio.timeout(1):
                await self._cancel(list(self._queued.values()))
        await self._app.close_async()

    async def _look(self) -> bool:
        """Brings jobs and tickets into line. Says whether there are any."""
        jobs = {str(job.task_kwargs.get("ticket")): job for job in await self._jobs.list_jobs_async()}
        tickets = {ticket.id: ticket for ticket in self._tickets.values()}
        waiting = {id: job for id, job in jobs.items() if job.status == Status.TODO.value}
        await self._cancel([job for id, job in waiting.items() if id not in tickets])
        self._queued = {id: job for id, job in waiting.items() if id in tickets}
        if self.paused:
            await self._recall(tickets)
        long_ago = time.monotonic() - _LATE_SECONDS
        self._late = {tickets[id].endpoint.queue_name for id in self._queued if tickets[id].issued < long_ago}
        gone = [ticket for id, ticket in tickets.items() if ticket.sent and id not in jobs]
        await self._send([ticket for ticket in tickets.values() if not (ticket.sent or ticket.result.done())])
        if gone or not (jobs or self._taken_over.is_set()):
            # A worker commits its event before it ends its job.
            await self._commits.catch_up()
            self._taken_over.set()
            for ticket in gone:
                ticket.end(None)
        if not tickets:
            self.problem = None
        if time.monotonic() - self._counted_at >= 1:
            await self._count_heads(min((ticket.issued for ticket in tickets.values()), default=None))
        return bool(jobs or tickets)

    async def _recall(self, tickets: Mapping[str, _Ticket]) -> None:
        for ticket in tickets.values():
            job = self._queued.pop(ticket.id, None)
            # A worker may have taken it since the look, and it can then no longer be cancelled.
            if not ticket.sent or (
                job
                and job.id is not None
                and await self._jobs.cancel_job_by_id_async(job.id, delete_job=True)
            ):
                ticket.recall()

    async def _send(self, tickets: Sequence[_Ticket]) -> None:
        if not tickets:
            return
        for ticket in tickets:
            ticket.sent = True
        jobs = [
            Job(
                queue=queue.EMBEDDED if ticket.endpoint.provider == "local" else queue.CALLS,
                lock=None,
                queueing_lock=None,
                task_name=queue.TASK,
                task_kwargs={"ticket": ticket.id, "order": ticket.order},
            )
            for ticket in tickets
        ]
        deferred = await self._jobs.batch_defer_jobs_async(jobs)
        self._queued |= {ticket.id: job for ticket, job in zip(tickets, deferred, strict=True)}

    async def _cancel(self, jobs: Sequence[Job]) -> None:
        for job in jobs:
            if job.id is not None:
                await self._jobs.cancel_job_by_id_async(job.id, delete_job=True)

    async def _count_heads(self, waiting_since: float | None) -> None:
        now = self._counted_at = time.monotonic()
        found = await self._app.connector.execute_query_one_async(_ALIVE, seconds=queue.STALLED_SECONDS)
        unserved = (
            waiting_since is not None and now - max(waiting_since, self._in_touch_since) > NO_WORKER_SECONDS
        )
        self.problem = NO_WORKER if unserved and not found["workers"] else None
        # While the database was away, no worker could send a heartbeat.
        if now - self._in_touch_since < queue.STALLED_SECONDS:
            return
        if stalled := list(await self._jobs.get_stalled_jobs(seconds_since_heartbeat=queue.STALLED_SECONDS)):
            logger.warning("a worker went silent, so its steps go to others", steps=len(stalled))
        for job in stalled:
            with suppress(ConnectorException):  # It has ended after all.
                await self._jobs.finish_job(job, Status.FAILED, delete_job=True)
