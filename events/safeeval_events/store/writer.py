"""Appending: events, blobs and projection updates in one transaction."""

import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime
from typing import Any

from safeeval.errors import InputError
from safeeval_events.store.blobs import BlobCache
from safeeval_events.store.database import Database, Session
from safeeval_events.store.events import (
    INSERT_EVENT,
    Draft,
    Event,
    Head,
    Recorded,
    chain_hash,
    escape_key,
    from_json,
    indexable,
    time_text,
    to_json,
)
from safeeval_events.store.history import LogState, is_in_log, read_state, require_projections
from safeeval_events.store.rows import RowCache
from safeeval_events.store.schema import Schema
from safeeval_events.store.views import Tables, View

_Attempt = tuple[Draft, Recorded[Any]]

# Further behind than this, loading what is needed costs less than fetching all that changed.
_REFRESH_WITHIN = 10_000


class UnconfirmedCommits:
    """Recognises a retry: equal drafts in the very next write, or the same objects in a later one.

    Equality counts only once, because a later event may rightly repeat an earlier one.
    """

    def __init__(self) -> None:
        self._open: dict[str, _Attempt] = {}
        self._unclaimed: deque[_Attempt] = deque(maxlen=10_000)

    def split(self, session: Session, drafts: Sequence[Draft]) -> tuple[list[Recorded[Any]], list[Draft]]:
        """What an earlier commit did write, and the drafts that are left."""
        landed, rest = [], list(drafts)
        if self._open:
            positions = {recorded.position for _, recorded in self._open.values()}
            hashes = {
                digest for (digest,) in session.among("SELECT hash FROM events WHERE position", positions)
            }
            self._open = {digest: attempt for digest, attempt in self._open.items() if digest in hashes}
        offered = set(map(id, rest))
        retried = [attempt for attempt in self._unclaimed if id(attempt[0]) in offered]
        for draft, recorded in (*retried, *self._open.values()):
            if draft in rest:
                rest.remove(draft)
                landed.append(recorded)
        return landed, rest

    def committing(self, drafts: Sequence[Draft], recorded: Sequence[Recorded[Any]]) -> None:
        self._open.update((new.hash, (draft, new)) for draft, new in zip(drafts, recorded, strict=True))

    def acknowledged(self, returned: Sequence[Recorded[Any]]) -> None:
        known = {recorded.hash for recorded in returned}
        left = [
            attempt for attempt in (*self._unclaimed, *self._open.values()) if attempt[1].hash not in known
        ]
        self._open.clear()
        self._unclaimed.clear()
        self._unclaimed.extend(left)


class Writer:
    """Appends events, blobs and projection updates in one transaction."""

    def __init__(self, database: Database, schema: Schema, clock: Callable[[], datetime]) -> None:
        self._database = database
        self._schema = schema
        self._clock = clock
        self._turn = threading.RLock()
        self._busy = False
        self._rows = RowCache()
        self._blobs = BlobCache()
        # What the caches reflect. None while they hold changes that are not committed.
        self._cached: LogState | None = None
        self._unconfirmed = UnconfirmedCommits()
        self._must_purge = False

    @contextmanager
    def _transaction(self, write: bool) -> Iterator[tuple[Session, LogState]]:
        if self._busy:
            raise RuntimeError("The writer is in use: leave `current()` or the callback first.")
        self._busy = True
        try:
            with self._database.transaction(write=write) as session:
                state = read_state(session)
                require_projections(self._database, state, self._schema.version)
                if state != self._cached:
                    self._catch_up(session, state)
                self._rows.trim(session)
                yield session, state
        finally:
            self._busy = False

    def _catch_up(self, session: Session, state: LogState) -> None:
        cached, self._cached = self._cached, None
        # The head is looked up because a database restored from a backup has another history.
        if (
            cached is None
            or cached.rebuilds != state.rebuilds
            or state.head.position - cached.head.position > _REFRESH_WITHIN
            or not is_in_log(session, cached.head)
        ):
            self._rows, self._blobs = RowCache(), BlobCache()
        else:
            self._rows.refresh(session, cached.head.position)
            if cached.erasures != state.erasures:
                self._blobs = BlobCache()
        self._cached = state

    @contextmanager
    def current(self) -> Iterator[View]:
        with (
            self._turn,
            self._transaction(write=False) as (session, state),
            View(state.head, session, self._rows, self._blobs) as view,
        ):
            yield view

    def transact(self, decide: Callable[[View], Sequence[Draft]]) -> list[Recorded[Any]]:
        with self._turn:
            with self._transaction(write=True) as (session, before):
                with View(before.head, session, self._rows, self._blobs) as view:
                    drafts = list(decide(view))
                landed, drafts = self._unconfirmed.split(session, drafts)
                drafts = _with_free_keys(session, drafts)
                self._cached = None
                recorded, after = self._write(session, before, drafts)
                self._unconfirmed.committing(drafts, recorded)
                erased = after.erasures != before.erasures
                self._must_purge |= erased
            self._cached = after
            self._unconfirmed.acknowledged(landed + recorded)
            self.purge(wait=erased)
            return landed + recorded

    def _write(
        self, session: Session, state: LogState, drafts: list[Draft]
    ) -> tuple[list[Recorded[Any]], LogState]:
        if not drafts:
            return [], state
        time = self._time_after(state)
        stamp = time_text(time)
        head, erasures = state.head, state.erasures
        rows, recorded = [], []
        with Tables(head, session, self._rows, self._blobs) as tables:
            for draft in drafts:
                payload, event = self._encode(draft.event)
                key = draft.key and indexable(escape_key(draft.key))
                fields = (
                    head.position + 1,
                    stamp,
                    type(event).__name__,
                    event.version,
                    key,
                    draft.cause,
                    payload,
                )
                head = Head(head.position + 1, chain_hash(head.hash, *fields))
                rows.append((*fields, head.hash))
                recorded.append(Recorded(head.position, time, event, draft.key, draft.cause, head.hash))
                self._blobs.store(draft.blobs, head.position)
                if refs := list(self._schema.erases(event)):
                    self._blobs.erase(session, refs, head.position)
                    erasures += 1
                tables._move_to(head)
                self._schema.fold(tables, recorded[-1])
        session.run_many(INSERT_EVENT, rows)
        self._blobs.flush(session)
        self._rows.flush(session)
        return recorded, state._replace(head=head, time=stamp, erasures=erasures)

    def _time_after(self, state: LogState) -> datetime:
        stamp = max(time_text(self._clock()), state.time)
        try:
            return datetime.fromisoformat(stamp)
        except ValueError:
            raise InputError(
                f"event {state.head.position}", "has no valid time. Check the log with `safeeval log verify`."
            ) from None

    def _encode(self, event: Event) -> tuple[str, Event]:
        """The payload, and the event as a replay will see it. What cannot be read back is never written."""
        kind = type(event)
        if self._schema.types.get(kind.__name__) is not kind:
            raise TypeError(f"{kind.__name__} is not among the schema's events.")
        payload = to_json(event)
        return payload, from_json(kind, payload)

    def purge(self, wait: bool) -> None:
        if self._must_purge:
            self._must_purge = not self._database.purge(wait)


def _with_free_keys(session: Session, drafts: list[Draft]) -> list[Draft]:
    keys = [draft.key and escape_key(draft.key) for draft in drafts]
    taken = {key for (key,) in session.among("SELECT key FROM events WHERE key", set(keys) - {None})}
    free = []
    for draft, key in zip(drafts, keys, strict=True):
        if key is None or key not in taken:
            taken.add(key)
            free.append(draft)
    return free
