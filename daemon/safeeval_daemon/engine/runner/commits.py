"""From results to commits: gathered into batches, written so that no paid call is lost, and retried."""

import asyncio
import time
from collections import deque
from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any, TypeVar

import structlog

from safeeval_daemon.steps import kind_of
from safeeval_events.store import Draft, EventLog, Recorded, StoreUnavailable
from safeeval_events.types import CallMade, ClausesTriaged, StepFailed, Work

FULL = 24
"""A batch takes no more after this many events. In one large batch, every slot would wait for all the others,
and the calls would go on in lockstep with the endpoint idle in between."""
logger = structlog.get_logger()
T = TypeVar("T")


class Batch:
    """The events of one commit, and a signal for those who wait on it."""

    def __init__(self) -> None:
        self.drafts: list[Draft] = []
        self.committed = asyncio.Event()


class CommitQueue:
    """Gathers events from many tasks into one commit."""

    def __init__(self) -> None:
        self._batches = deque([Batch()])
        self._woken = asyncio.Event()

    @property
    def is_empty(self) -> bool:
        return not self._batches[0].drafts

    async def commit(self, draft: Draft) -> None:
        await self.commit_all((draft,))

    async def commit_all(self, drafts: Sequence[Draft]) -> None:
        if drafts:
            await self.post(drafts).committed.wait()

    async def catch_up(self) -> None:
        """Returns after a turn that began after this call, and so has seen what others appended before it."""
        await self.post(()).committed.wait()

    def post(self, drafts: Sequence[Draft]) -> Batch:
        """Adds to a coming commit without waiting for it. What is posted together is committed together."""
        if len(self._batches[-1].drafts) >= FULL:
            self._batches.append(Batch())
        self._batches[-1].drafts += drafts
        self.wake()
        return self._batches[-1]

    def wake(self) -> None:
        self._woken.set()

    async def take(self, retry: float | None) -> Batch:
        """The oldest batch. With none, it waits that long for a reason to go on."""
        if not self._woken.is_set():
            with suppress(TimeoutError):
                async with asyncio.timeout(retry):
                    await self._woken.wait()
        batch = self._batches.popleft()
        if not self._batches:
            self._batches.append(Batch())
            self._woken.clear()
        return batch


def place_of(event: object) -> tuple[str, str, str] | None:
    return (event.model, event.regulation, event.step) if isinstance(event, Work) else None


class BatchWriter:
    """Writes a batch so that no paid call goes missing and no broken result holds up the rest."""

    def __init__(self, log: EventLog, drafts: Sequence[Draft]) -> None:
        self._log = log
        self._commits = deque([drafts] if drafts else [])
        self._skipped: list[Draft] = []

    def finish(self, follow: Callable[[Sequence[Recorded[Any]]], None] = lambda _: None) -> None:
        """Blocks. After `StoreUnavailable`, call it again: it goes on where it stopped."""
        while self._commits or self._skipped:
            if not self._commits:
                self._commits.append(list(self._without_keys(self._skipped)))
                self._skipped = []
            drafts = self._commits[0]
            try:
                recorded = self._log.append(drafts)
            except StoreUnavailable:
                raise
            except Exception as error:
                if not (instead := _smaller_commits(drafts, error)):
                    raise
                self._commits.popleft()
                self._commits.extendleft(reversed(instead))
                continue
            self._commits.popleft()
            if len(recorded) < len(drafts):
                written = {(each.key, place_of(each.event)) for each in recorded}
                self._skipped += [d for d in drafts if d.key and (d.key, place_of(d.event)) not in written]
            follow(recorded)

    def _without_keys(self, skipped: Sequence[Draft]) -> Iterator[Draft]:
        """These calls were made while another took their key. They were paid for all the same."""
        holders = self._log.find(draft.key or "" for draft in skipped)
        for draft in skipped:
            event, holder = draft.event, holders[draft.key or ""].event
            if place_of(holder) != place_of(event):
                yield replace(draft, key=None)
            elif isinstance(event, Work) and event.call and event != holder:
                yield replace(draft, key=None, event=CallMade(call=event.call))


def _smaller_commits(drafts: Sequence[Draft], error: Exception) -> list[Sequence[Draft]]:
    """Each result by itself, and then a failure in place of the one that breaks. Empty if that is no help."""
    results = [draft for draft in drafts if isinstance(draft.event, Work)]
    if results and len(drafts) > 1:
        rest = [draft for draft in drafts if not isinstance(draft.event, Work)]
        return [*([draft] for draft in results), rest]
    event = drafts[0].event if results else None
    if not isinstance(event, Work) or isinstance(event, StepFailed):
        return []
    logger.error("a step's result cannot be recorded", step=event.step, exc_info=error)
    failed = StepFailed(
        **{name: getattr(event, name) for name in Work.model_fields},
        activity=kind.activity if (kind := kind_of(type(event))) else "",
        kind="internal",
        problem=f"internal error ({type(error).__name__})",
        clauses=tuple(event.results) if isinstance(event, ClausesTriaged) else (),
    )
    return [[replace(drafts[0], event=failed, key=None)]]


class DatabaseRetry:
    """Waits out a database that is locked, full or out of reach."""

    def __init__(self, seconds: float | None = None) -> None:
        self.seconds = seconds
        """None waits for ever."""
        self._waiting = 0
        self._causes: set[str] = set()

    @property
    def is_waiting(self) -> bool:
        return self._waiting > 0

    async def on_a_thread(self, work: Callable[[], T]) -> T:
        return await self.retrying(partial(asyncio.to_thread, work))

    async def retrying(self, work: Callable[[], Awaitable[T]]) -> T:
        try:
            return await work()
        except StoreUnavailable as error:
            self._complain(error)
        self._waiting += 1
        try:
            result = await self._until_it_works(work)
        finally:
            self._waiting -= 1
        if not self._waiting:
            self._causes.clear()
            logger.info("the database is back")
        return result

    def _complain(self, error: StoreUnavailable) -> None:
        """Once for each cause: a database that comes back with a full disk needs another fix."""
        if (cause := str(error)) not in self._causes:
            self._causes.add(cause)
            logger.error("waiting for the database", cause=cause)

    async def _until_it_works(self, work: Callable[[], Awaitable[T]]) -> T:
        since, pause = time.monotonic(), 0.1
        while True:
            await asyncio.sleep(pause)
            try:
                return await work()
            except StoreUnavailable as error:
                self._complain(error)
                if self.seconds is not None and time.monotonic() - since > self.seconds:
                    raise
                pause = min(2 * pause, 2.0)
