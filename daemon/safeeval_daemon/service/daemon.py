"""A process around the monitor: the lead, signals, the web server, and standing by."""

import asyncio
import socket
from collections.abc import Awaitable, Callable, Sequence
from contextlib import AsyncExitStack, suppress
from datetime import UTC, datetime
from functools import partial
from typing import TYPE_CHECKING

import structlog

from safeeval.errors import InputError, SafeEvalError
from safeeval.grounding import check_search
from safeeval.images import check_source
from safeeval.providers import check_ready
from safeeval_daemon.common.logs import configure_logs
from safeeval_daemon.common.signals import stop_on_signals
from safeeval_daemon.config import Config
from safeeval_daemon.engine.monitor import LeadLost, Listener, Monitor, WatcherFactory
from safeeval_daemon.engine.runner.remote import check_installed
from safeeval_daemon.inputs.endpoints import WRITING_ROLES
from safeeval_daemon.inputs.settings import config_problem_changes
from safeeval_daemon.inputs.traffic.closing import close_quiet, keep_closing
from safeeval_daemon.inputs.traffic.own_calls import OwnCalls
from safeeval_daemon.redaction.retention import RetentionWorker
from safeeval_daemon.service.event_lines import narrate
from safeeval_daemon.service.reloading import POLL_SECONDS, ConfigWatcher
from safeeval_daemon.service.traffic_floors import keep_watching_floors, record_crossings
from safeeval_daemon.service.watchers import Watchers
from safeeval_daemon.service.webhook import WebhookSender
from safeeval_events.store import Draft, EventLog, Lead, StoreUnavailable

if TYPE_CHECKING:
    from starlette.types import ASGIApp, Receive, Scope, Send

logger = structlog.get_logger()
_STANDBY_SECONDS = 1.0


class LeadTaken(SafeEvalError):
    """Another process is running the loop on this database."""


def check_agents(config: Config) -> None:
    judges = (("evaluator", judge) for judge in config.agents.judges)
    for role, endpoint in (*((role, config.agents.of(role)) for role in WRITING_ROLES), *judges):
        try:
            check_ready(endpoint)
        except InputError as error:
            source = config.path.name if config.path else "SAFEEVAL_AGENTS"
            raise InputError(f"{source}, the {role}", str(error)) from None
    for name, search in config.searches.items():
        try:
            check_search(search)
        except InputError as error:
            raise InputError(f"documents.{name}.search" if name else "cases", str(error)) from None
    if config.images:
        try:
            check_source(config.images)
        except InputError as error:
            raise InputError("images", str(error)) from None


class Service:
    """The process around the monitor: the lead, signals, the web server, and standing by."""

    def __init__(self, config: Config, log: EventLog, listeners: Sequence[Listener] = (narrate,)) -> None:
        check_agents(config)
        if config.workers:
            check_installed()
        self.address: str | None = None
        """Where the web server listens, once it does."""
        self._config, self._log, self._listeners = config, log, listeners
        self._lead = Lead(log)
        self._own_calls = OwnCalls(log)
        self._config_watcher = ConfigWatcher(config, check_agents)
        self._app: ASGIApp | None = None
        self._monitor: Monitor | None = None
        self._standing_by = False
        self._stop = asyncio.Event()

    def _webhook_sender(self) -> WebhookSender | None:
        config = self._config
        return WebhookSender(self._log, config.webhook, config.public_url) if config.webhook else None

    @property
    def is_lead(self) -> bool:
        return self._monitor is not None

    @property
    def is_ready(self) -> bool:
        return self._monitor.is_ready if self._monitor else self._standing_by

    @property
    def pending_steps(self) -> int:
        return self._monitor.dispatcher.pending if self._monitor else 0

    @property
    def failing_endpoints(self) -> Sequence[str]:
        return self._monitor.dispatcher.failing if self._monitor else ()

    def stop(self) -> None:
        self._stop.set()
        if self._monitor:
            self._monitor.stop()

    def stop_on_signals(self, exit_code: int = 0) -> None:
        """`exit_code` is for a process that has to be ended on the spot."""
        stop_on_signals(self.stop, exit_code)

    @property
    def was_stopped(self) -> bool:
        return self._stop.is_set()

    async def run(self, requests: Sequence[Draft] = ()) -> None:
        await self._once(Watchers, lambda monitor: monitor.run(requests))

    async def evaluate(self) -> None:
        await self._once(Watchers, Monitor.evaluate)

    async def inquire(self, watchers: WatcherFactory) -> list[str]:
        """Makes the calls of inquiries and no others. Returns the limits of the budget that held some up."""
        monitor = await self._once(watchers, Monitor.inquire)
        return [hold.message for hold in monitor.dispatcher.holds.values()]

    async def _once(self, watchers: WatcherFactory, work: Callable[[Monitor], Awaitable[None]]) -> Monitor:
        if not self._lead.acquire():
            raise LeadTaken(
                f"{self._log.address.name}: the lead is held by {self._holder()}, which does this work "
                "itself. Follow it with `safeeval status`, or stop it first."
            )
        try:
            retention_worker = RetentionWorker(self._log, self._config.retention_days)
            retention_worker.begin()
            await asyncio.to_thread(close_quiet, self._log, self._own_calls, None)
            await work(monitor := self._new_monitor(watchers))
            if not self.was_stopped:
                await asyncio.to_thread(record_crossings, self._log, datetime.now(UTC))
                if sender := self._webhook_sender():
                    await sender.flush()
                await asyncio.to_thread(retention_worker.sweep)
            return monitor
        finally:
            self._step_down()

    async def serve(self) -> None:
        from safeeval_daemon.service.server import bind

        async with AsyncExitStack() as stack:
            try:
                await self._listen(stack, bind(self._config))
            except InputError:
                # The lead may be on this machine, with the same config. Its port is free once it has gone.
                if self._lead.holder() is None:
                    raise
            watching = asyncio.create_task(self._config_watcher.watch(self._reconfigure))
            stack.callback(watching.cancel)
            while await self._wait_for_lead():
                try:
                    if self.address is None:
                        await self._listen(stack, bind(self._config))
                    logger.info("leading", database=self._log.address.name)
                    while not self._stop.is_set():
                        await self._lead_with_these_settings()
                except LeadLost as lost:
                    logger.warning("no longer leading", cause=str(lost))
                finally:
                    self._step_down()
        logger.info("stopped")

    async def _lead_with_these_settings(self) -> None:
        """New settings get a new monitor, which finds its work in the log as it would after a restart."""
        retention_worker = RetentionWorker(self._log, self._config.retention_days)
        deliveries = [sender.serve] if (sender := self._webhook_sender()) else []
        monitor = self._new_monitor()
        await monitor.serve(
            retention_worker.watch,
            partial(keep_closing, self._log, self._own_calls),
            partial(keep_watching_floors, self._log),
            partial(self._record_config_problems, monitor),
            *deliveries,
        )

    def _reconfigure(self, config: Config) -> None:
        from safeeval_daemon.service.server import create_app

        if config.log_level != self._config.log_level:
            configure_logs(config.log_level)
        self._config, self._app = config, create_app(config, self._log, self, own_calls=self._own_calls)
        logger.info("the settings have changed")
        if self._monitor:
            self._monitor.finish()

    async def _record_config_problems(self, monitor: Monitor) -> None:
        def changes(problem: str | None) -> list[Draft]:
            with self._log.read() as view:
                return config_problem_changes(view, problem)

        recorded = None
        while True:
            if (problem := self._config_watcher.problem) != recorded:
                with suppress(StoreUnavailable):
                    await monitor.commits.commit_all(await asyncio.to_thread(changes, problem))
                    recorded = problem
            await asyncio.sleep(POLL_SECONDS)

    async def _listen(self, stack: AsyncExitStack, listener: socket.socket) -> None:
        from safeeval_daemon.service.server import create_app, serving

        async def current_app(scope: "Scope", receive: "Receive", send: "Send") -> None:
            await (self._app or first)(scope, receive, send)

        first = create_app(self._config, self._log, self, own_calls=self._own_calls)
        await stack.enter_async_context(serving(current_app, listener))
        self.address = f"http://{self._config.listen.rpartition(':')[0]}:{listener.getsockname()[1]}"
        logger.info("listening", address=self.address)

    async def _wait_for_lead(self) -> bool:
        """False when the process is to stop."""
        announced = None
        while not self._stop.is_set():
            try:
                if await asyncio.to_thread(self._lead.acquire):
                    return not self._stop.is_set()
                holder = await asyncio.to_thread(self._holder)
            except StoreUnavailable:
                self._standing_by = False
            else:
                self._standing_by = True
                if holder != announced:
                    logger.info(f"standing by: the lead is held by {(announced := holder)}")
            with suppress(TimeoutError):
                await asyncio.wait_for(self._stop.wait(), _STANDBY_SECONDS)
        return False

    def _holder(self) -> str:
        return self._lead.holder() or "another process"

    def _new_monitor(self, watchers: WatcherFactory = Watchers) -> Monitor:
        monitor = self._monitor = Monitor(self._config, self._log, self._lead, watchers)
        monitor.listeners += self._listeners
        if self._stop.is_set():
            monitor.stop()
        return monitor

    def _step_down(self) -> None:
        self._monitor, self._standing_by = None, False
        self._lead.release()
