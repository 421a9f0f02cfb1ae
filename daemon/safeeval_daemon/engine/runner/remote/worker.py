"""`safeeval worker`: takes the jobs that the lead admitted, makes the calls and records them."""

import asyncio
import socket
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

import psycopg
import structlog
from procrastinate.connector import BaseConnector
from procrastinate.exceptions import ConnectorException
from procrastinate.jobs import Job, Status
from procrastinate.manager import JobManager, NotificationCallback

from safeeval.errors import InputError
from safeeval.providers import Endpoint
from safeeval.providers.runner import Tries
from safeeval_daemon.common.signals import GRACE_SECONDS
from safeeval_daemon.config import Config, load_config
from safeeval_daemon.engine.runner.attempt import Attempt, breakdown
from safeeval_daemon.engine.runner.commits import BatchWriter, CommitQueue, DatabaseRetry, place_of
from safeeval_daemon.engine.runner.executor import LocalExecutor
from safeeval_daemon.engine.runner.remote import queue
from safeeval_daemon.engine.runner.remote.queue import Order
from safeeval_daemon.inputs.endpoints import Endpoints, revision_of, with_settings
from safeeval_daemon.inputs.models import check_entry
from safeeval_daemon.inputs.registry import ModelEntry, read_registry
from safeeval_daemon.steps import Inputs, Step
from safeeval_events.projections.inputs import MODELS
from safeeval_events.store import Draft, EventLog, View

PAUSE_SECONDS = 0.5
logger = structlog.get_logger()
_FORGOTTEN_SECONDS = 3600.0
"""A starting worker strikes off those that have been silent for this long."""


class OwnEndpoints:
    """Finds a step's endpoint in the worker's own config, so no address or key passes through the queue."""

    def __init__(self, config: Config) -> None:
        self._config, self._agents, self._entries = config, Endpoints(config), tuple[ModelEntry, ...]()
        self._read: list[bytes] = []

    def of(self, step: Step[Any], view: View) -> Endpoint:
        """Raises InputError where this machine's files differ from the lead's."""
        self._follow_edits()
        if step.role != "target":
            if endpoint := self._agents.of(step):
                return endpoint
            raise InputError(
                "agents", f"its {step.role} is not the lead's. Give both one config and release."
            )
        name = step.place.model
        entry = next((each for each in self._entries if each.name == name), None)
        if entry and (known := view.get(MODELS, name)):
            # Only the lead asks registries and follows releases, so that all agree on the version.
            entry = entry.at_version(known.seen.model_version)
        if entry is None or revision_of(entry) != step.agent:
            raise InputError(
                self._config.registry.name, f"{name} is not as the lead has it. Give both the same file."
            )
        check_entry(self._config.registry, entry)
        if (endpoint := with_settings(entry.endpoint(), step.settings)) is None:
            raise InputError(entry.name, "its earlier settings do not go with its present ones.")
        return endpoint

    def _follow_edits(self) -> None:
        """As on the lead, a file that breaks leaves its last good state in force."""
        files = [self._config.path, self._config.registry, *(f for each in self._entries for f in each.files)]
        if (contents := [_content(file) for file in files if file]) == self._read:
            return
        self._read = contents
        if self._config.path:
            with suppress(InputError):
                self._config = load_config(self._config.path)
                self._agents = Endpoints(self._config)
        with suppress(InputError):
            self._entries = read_registry(self._config.registry)


def _content(path: Path) -> bytes:
    try:
        return path.read_bytes() if path.is_file() else b""
    except OSError:
        return b""


def is_outage(error: ConnectorException) -> bool:
    return isinstance(error.__cause__, psycopg.OperationalError)


class SteadyJobs(JobManager):
    """Lets a worker ride out a database restart, and send heartbeats while its last calls finish.

    As shipped, Procrastinate does neither. The lead would take the worker for dead, and pay for its calls
    again.
    """

    def __init__(self, connector: BaseConnector) -> None:
        super().__init__(connector)
        self._taken: set[int | None] = set()
        self._in_doubt: set[int] = set()
        """Workers whose last fetch failed. It may have taken a job all the same."""

    async def fetch_job(self, queues: Iterable[str] | None, worker_id: int) -> Job | None:
        try:
            job = await self._mislaid(worker_id) or await super().fetch_job(queues, worker_id)
        except ConnectorException as error:
            if not is_outage(error):
                raise
            self._in_doubt.add(worker_id)
            return None
        if job:
            self._taken.add(job.id)
        return job

    async def _mislaid(self, worker_id: int) -> Job | None:
        if worker_id not in self._in_doubt:
            return None
        known = set(self._taken)
        held = await self.list_jobs_async(worker_id=worker_id, status=Status.DOING.value)
        self._in_doubt.discard(worker_id)
        return next((job for job in held if job.id not in known), None)

    async def finish_job(self, job: Job, status: Status, delete_job: bool) -> None:
        while True:
            try:
                await super().finish_job(job, status, delete_job)
            except ConnectorException as error:
                # Any other error means that the lead has taken the job away.
                if is_outage(error):
                    await asyncio.sleep(PAUSE_SECONDS)
                    continue
            self._taken.discard(job.id)
            return

    async def update_heartbeat(self, worker_id: int) -> None:
        with suppress(ConnectorException):
            await super().update_heartbeat(worker_id)

    async def unregister_worker(self, worker_id: int) -> None:
        with suppress(ConnectorException):
            await super().unregister_worker(worker_id)

    async def list_jobs_to_abort_async(self, queue: str | None = None) -> Iterable[int]:
        """The lead aborts none: a call that has started is paid for."""
        return ()

    async def listen_for_jobs(
        self, *, on_notification: NotificationCallback, queues: Iterable[str] | None = None
    ) -> None:
        while True:
            with suppress(ConnectorException):
                await super().listen_for_jobs(on_notification=on_notification, queues=queues)
            await asyncio.sleep(PAUSE_SECONDS)


class Worker:
    """Takes the jobs that the lead admitted, makes the calls and records them."""

    def __init__(self, config: Config, log: EventLog, concurrency: int) -> None:
        self.jobs_done = 0
        self._log = log
        self._slots = {queue.CALLS: concurrency, queue.EMBEDDED: 1}
        self._endpoints = OwnEndpoints(config)
        self._commits, self._database_retry = CommitQueue(), DatabaseRetry()
        self._executor = LocalExecutor(self._commits.commit)
        self._app = queue.new_app(log)
        self._app.job_manager = SteadyJobs(self._app.connector)
        self._app.task(name=queue.TASK)(self._perform)
        self._stop = asyncio.Event()

    def stop(self) -> None:
        self._stop.set()

    async def serve(self) -> None:
        await self._database_retry.on_a_thread(lambda: queue.install(self._log))
        async with self._app.open_async():
            shifts = [asyncio.create_task(self._take_jobs(*each)) for each in self._slots.items()]
            beside = [asyncio.create_task(self._write()), asyncio.create_task(self._stop.wait())]
            logger.info("working", database=self._log.address.name)
            done, _ = await asyncio.wait((*shifts, *beside), return_when=asyncio.FIRST_COMPLETED)
            self._stop.set()
            # Once cancelled, Procrastinate gives the calls in flight their grace. They still need the writer.
            for tasks in (shifts, beside):
                for task in tasks:
                    task.cancel()
                await asyncio.wait(tasks)
            await self._executor.close()
        for task in done:
            task.result()
        logger.info("stopped", jobs=self.jobs_done)

    async def _take_jobs(self, name: str, slots: int) -> None:
        while not self._stop.is_set():
            try:
                await self._app.run_worker_async(
                    queues=[name],
                    concurrency=slots,
                    delete_jobs="always",
                    fetch_job_polling_interval=1.0,
                    update_heartbeat_interval=queue.HEARTBEAT_SECONDS,
                    stalled_worker_timeout=_FORGOTTEN_SECONDS,
                    shutdown_graceful_timeout=GRACE_SECONDS,
                    install_signal_handlers=False,
                )
            except ConnectorException as error:
                if not is_outage(error):
                    logger.error("cannot take jobs", cause=str(error.__cause__).partition("\n")[0])
                await asyncio.sleep(PAUSE_SECONDS if is_outage(error) else queue.STALLED_SECONDS)

    async def _write(self) -> None:
        while True:
            batch = await self._commits.take(None)
            await self._database_retry.on_a_thread(BatchWriter(self._log, batch.drafts).finish)
            batch.committed.set()

    async def _perform(self, ticket: str, order: str) -> None:
        read = Order.decode(order)
        try:
            work = await self._database_retry.on_a_thread(lambda: self._prepare(read))
            if isinstance(work, Attempt):
                await self._executor.run(work)
            elif work:
                await self._commits.commit(work)
        except Exception as error:
            await self._commits.commit(breakdown(read.step, error))
        self.jobs_done += 1

    def _prepare(self, order: Order) -> Attempt | Draft | None:
        """The call to make, or the event that stands in for it. None if the log has the result."""
        step = order.step
        for earlier in self._log.find([step.key()]).values():
            event = step.event(step.result_in(earlier.event), None)
            return (
                None if place_of(event) == place_of(earlier.event) else Draft(event, cause=earlier.position)
            )
        with self._log.read() as view:
            try:
                endpoint = self._endpoints.of(step, view)
            except InputError as error:
                logger.error("cannot run a step", cause=str(error))
                return order.mishap(f"worker {socket.gethostname()}: {error}")
            blobs = view.blobs({ref for ref in step.needs() if ref})
        inputs = Inputs({ref: data for ref, data in blobs.items() if data is not None})
        return Attempt(step, inputs, endpoint, Tries(order.failures, order.note))
