"""Runs the watchers: once for `run`, and on every hint and rescan for `serve`."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, TypeVar

import structlog

from safeeval.providers import Endpoint
from safeeval.providers.background import in_background
from safeeval.templates import is_template_file
from safeeval_daemon.config import Config
from safeeval_daemon.forecast.outlook import outlook_after
from safeeval_daemon.inputs.endpoints import Endpoints
from safeeval_daemon.inputs.hints import ChangeHints
from safeeval_daemon.inputs.models import ModelWatcher
from safeeval_daemon.inputs.regulations import SOON, RegulationWatcher
from safeeval_daemon.inputs.settings import due_rechecks, settings_changes
from safeeval_daemon.queries.warnings import unpriced_warning
from safeeval_events.store import Draft, EventLog, Recorded, StoreUnavailable, View
from safeeval_events.types import ReleaseRecorded

T = TypeVar("T")
logger = structlog.get_logger()
_OUTLOOK_SECONDS = 3600.0
"""The forecast narrows as clauses are read, so it is made again even when no input changes."""


class Watchers:
    """Runs the watchers: once for `run`, and on every hint and rescan for `serve`."""

    def __init__(
        self,
        config: Config,
        log: EventLog,
        endpoints: Endpoints,
        commit: Callable[[Sequence[Draft]], Awaitable[None]],
    ) -> None:
        self._config = config
        self._log = log
        self._endpoints = endpoints
        self._commit = commit
        self._models = ModelWatcher(config.registry, config.registry_poll_seconds)
        self._regulations = RegulationWatcher(config, log)
        self._targets: dict[str, Endpoint] = {}
        self._unpriced: set[str] = set()
        self._changed, self._registry_changed = asyncio.Event(), asyncio.Event()

    async def first_look(self, wait_for_files: bool) -> list[Draft]:
        """All that changed while nobody watched, as one batch, so that no call rests on half of it."""
        drafts = await self._with_view(lambda view: settings_changes(view, self._config))
        drafts += await self._look_at_models()
        folder = self._regulations
        drafts += await (folder.look_when_settled() if wait_for_files else in_background(folder.look))
        drafts += await self._look_at_schedule()
        return drafts + await self._look_ahead(drafts)

    def look_ahead_soon(self) -> None:
        self._changed.set()

    def note(self, events: Sequence[Recorded[Any]]) -> None:
        if any(isinstance(each.event, ReleaseRecorded) for each in events):
            self._registry_changed.set()

    async def watch(self) -> None:
        loop, config = asyncio.get_running_loop(), self._config
        folder, registry = asyncio.Event(), self._registry_changed

        def hint(event: asyncio.Event) -> Callable[[], None]:
            def call() -> None:
                with suppress(RuntimeError):  # The loop has closed.
                    loop.call_soon_threadsafe(event.set)

            return call

        def folder_pause() -> float:
            return config.rescan_seconds if self._regulations.is_settled else SOON

        registry_pause = min(config.rescan_seconds, config.registry_poll_seconds)
        named = (document.template or "" for document in config.documents.values())
        documents = [config.regulations, *map(Path, filter(is_template_file, named))]
        with ChangeHints(documents, hint(folder)), ChangeHints(self._models.files, hint(registry)):
            # Something may have changed between the first look and the start of the hints.
            folder.set()
            registry.set()
            await asyncio.gather(
                self._repeat(lambda: in_background(self._regulations.look), folder, folder_pause),
                self._repeat(self._look_at_models, registry, lambda: registry_pause),
                self._repeat(self._look_at_schedule, asyncio.Event(), lambda: 5.0),
                self._repeat(self._look_ahead, self._changed, lambda: _OUTLOOK_SECONDS),
            )

    async def _repeat(
        self, look: Callable[[], Awaitable[list[Draft]]], hint: asyncio.Event, pause: Callable[[], float]
    ) -> None:
        while True:
            with suppress(TimeoutError):
                await asyncio.wait_for(hint.wait(), pause())
                await asyncio.sleep(SOON)
            hint.clear()
            try:
                await self._commit(drafts := await look())
                if drafts and hint is not self._changed:
                    self._changed.set()
            except StoreUnavailable:
                continue  # The monitor reports it, and the next look finds the same changes.
            except Exception:
                logger.exception("a watcher broke, and will look again")

    async def _with_view(self, use: Callable[[View], T]) -> T:
        def read() -> T:
            with self._log.read() as view:
                return use(view)

        return await asyncio.to_thread(read)

    async def _look_at_models(self) -> list[Draft]:
        scan = await self._models.look()
        targets, drafts = await self._with_view(lambda view: (scan.targets(view), scan.changes(view)))
        self._endpoints.set_targets(targets)
        self._targets = {entry.name: entry.endpoint() for entry in targets}
        return drafts

    async def _look_at_schedule(self) -> list[Draft]:
        return await self._with_view(lambda view: due_rechecks(view, self._config.recheck, datetime.now(UTC)))

    async def _look_ahead(self, seen: Sequence[Draft] = ()) -> list[Draft]:
        def forecast() -> list[Draft]:
            with outlook_after(seen, self._config, self._log, self._targets) as outlook:
                unpriced = [name for name in outlook.unpriced(outlook.missing) if name not in self._unpriced]
                self._unpriced.update(unpriced)
                for warning in unpriced_warning(unpriced):
                    logger.warning("no known price", cause=warning)
                return outlook.overrun_changes()

        try:
            return await in_background(forecast)
        except StoreUnavailable:
            raise
        except Exception:
            # It only advises. The audit goes on, and the budget still stops it.
            logger.exception("the forecast broke")
            return []
