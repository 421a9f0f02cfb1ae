"""Sees inquiries through for a command: it waits for the monitor or, if none runs, makes their calls."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from typing import Any

from safeeval_daemon.config import Config
from safeeval_daemon.engine.monitor import Listener
from safeeval_daemon.inputs.endpoints import Endpoints, revision_of
from safeeval_daemon.inputs.models import ModelWatcher
from safeeval_daemon.inputs.settings import settings_changes
from safeeval_daemon.service.daemon import LeadTaken, Service
from safeeval_events.projections.controls import pause_of
from safeeval_events.projections.folding import pair
from safeeval_events.projections.gaps import GAPS
from safeeval_events.projections.inputs import MODELS
from safeeval_events.projections.inquiries import INQUIRIES, Inquiry
from safeeval_events.projections.spend import HOLDS
from safeeval_events.store import Draft, EventLog, Lead, Recorded, View

_POLL_SECONDS = 0.5


class _EndpointsOnly:
    """In place of the watchers. A change to a model or a regulation is left for `run` to find and pay for."""

    def __init__(
        self,
        config: Config,
        log: EventLog,
        endpoints: Endpoints,
        _: Callable[[Sequence[Draft]], Awaitable[None]],
    ) -> None:
        self._config, self._log, self._endpoints = config, log, endpoints

    async def first_look(self, wait_for_files: bool) -> list[Draft]:
        scan = await ModelWatcher(self._config.registry, self._config.registry_poll_seconds).look()
        with self._log.read() as view:
            self._endpoints.set_targets(scan.targets(view))
            return settings_changes(view, self._config)

    async def watch(self) -> None: ...

    def look_ahead_soon(self) -> None: ...

    def note(self, events: Sequence[Recorded[Any]]) -> None: ...


async def why_outdated(config: Config, log: EventLog, model: str) -> str | None:
    """A trial changes one thing, and a result holds for one revision, so the model must be as evaluated."""
    return await _difference(config, log, model, need_keys=False)


async def why_not_callable(config: Config, log: EventLog, model: str) -> str | None:
    """With no monitor running, this process needs the model's key."""
    return None if Lead(log).holder() else await _difference(config, log, model, need_keys=True)


async def _difference(config: Config, log: EventLog, model: str, *, need_keys: bool) -> str | None:
    scan = await ModelWatcher(config.registry, config.registry_poll_seconds, need_keys=need_keys).look()
    with log.read() as view:
        entry, row = (
            next((e for e in scan.targets(view) if e.name == model), None),
            view.get(MODELS, model),
        )
    if row is None or (entry and revision_of(entry) == row.seen.revision):
        return None
    problem = next(iter(scan.problems.values()), None) if entry is None else None
    return (
        problem
        or f"{model} has changed in {config.registry.name} since it was evaluated. Use `safeeval run` first."
    )


async def see_through(
    config: Config, log: EventLog, model: str | None, topic: str, listeners: Sequence[Listener] = ()
) -> str | None:
    """Returns why the inquiries on a topic could not be finished. None stands for every model."""
    while True:
        with log.read() as view:
            waiting = _waiting(view, model, topic)
            if not waiting or (pause := pause_of(view)):
                return pause.message if waiting and pause else None
        holds = None
        if Lead(log).holder() is None:
            # Only now does this process need the agents' keys.
            service = Service(config, log, listeners)
            service.stop_on_signals(exit_code=3)
            with suppress(LeadTaken):
                holds = await service.inquire(_EndpointsOnly)
        with log.read() as view:
            obstacle = _obstacle(view, _waiting(view, model, topic), holds)
            if not _waiting(view, model, topic):
                return None
        if obstacle or holds is not None:
            return obstacle or "It was stopped."
        await asyncio.sleep(_POLL_SECONDS)


def _waiting(view: View, model: str | None, topic: str) -> list[Inquiry]:
    """Those on the topic, and the others of their models."""
    rows = [row for row in view.rows(INQUIRIES).values() if model in (None, row.request.model)]
    models = {row.request.model for row in rows if row.request.topic == topic}
    return [row for row in rows if row.request.model in models]


def _obstacle(view: View, waiting: Sequence[Inquiry], own_holds: Sequence[str] | None) -> str | None:
    """`own_holds` is None while another process leads, which tries failed calls again by itself."""
    if pause := pause_of(view):
        return pause.message
    if own_holds is None:
        holds = (view.get(HOLDS, account) for row in waiting for account in (row.account, "day"))
        return next((hold.message for hold in holds if hold), None)
    gaps = (
        f"A call failed ({gap.activity}): {gap.problem}"
        for row in waiting
        for gap in view.rows(GAPS, pair(row.request.model, "")).values()
        if gap.unit == row.id
    )
    return next(iter(own_holds), None) or next(gaps, None)
