"""Reading the `events` table."""

import heapq
from bisect import bisect_right
from collections.abc import Iterable, Iterator
from datetime import datetime
from typing import NamedTuple

from safeeval.errors import InputError
from safeeval_events.store.database import Database, Session
from safeeval_events.store.events import COLUMNS, EMPTY, Head, StoredEvent, time_text

PAGE = 1000
SELECT_EVENTS = f"SELECT {COLUMNS} FROM events"

_STATE = (
    "SELECT position, hash, time, projection_version, rebuilds, erasures FROM log_state"
    " LEFT JOIN (SELECT position, hash, time FROM events ORDER BY position DESC LIMIT 1) AS newest ON 1 = 1"
)


class LogState(NamedTuple):
    """All that a process must look at to know whether its caches still hold."""

    head: Head
    time: str
    projection_version: int | None
    rebuilds: int
    erasures: int


def read_state(session: Session) -> LogState:
    # A damaged last event must not stop the log from opening, or it could not be verified.
    with session.any_bytes_as_text():
        found = session.all(_STATE)
    if not found:
        raise InputError("database", "the table log_state has been emptied. Restore the log from a backup.")
    position, digest, time, *counters = found[0]
    return LogState(EMPTY if position is None else Head(position, digest), str(time or ""), *counters)


def require_projections(database: Database, state: LogState, version: int) -> None:
    if state.projection_version != version:
        raise InputError(
            database.address.name,
            "another release of safeeval-monitor has rebuilt the projections."
            " Run the same release everywhere, and restart this process.",
        )


def is_in_log(session: Session, head: Head) -> bool:
    return head == EMPTY or session.all("SELECT hash FROM events WHERE position = ?", head.position) == [
        (head.hash,)
    ]


def position_at(session: Session, time: datetime) -> int:
    """The last event at or before that time. Times never go backwards, so no index is needed."""

    def time_of(position: int) -> str:
        sql = "SELECT time FROM events WHERE position >= ? ORDER BY position LIMIT 1"
        return str(session.all(sql, position)[0][0])

    return bisect_right(range(1, read_state(session).head.position + 1), time_text(time), key=time_of)


def read_page(
    session: Session, after: int, last: int, size: int, name: str | None = None, descending: bool = False
) -> list[StoredEvent]:
    of_type, values = ("", []) if name is None else ("AND type = ?", [name])
    order = "DESC" if descending else "ASC"
    sql = f"{SELECT_EVENTS} WHERE position > ? AND position <= ? {of_type} ORDER BY position {order} LIMIT ?"
    return list(map(StoredEvent._make, session.all(sql, after, last, *values, size)))


def scan(
    database: Database, after: int, last: int, size: int, names: Iterable[str] | None, descending: bool
) -> Iterator[StoredEvent]:
    """Holds no connection between pages, so the caller may take its time or stop half way."""

    def pages(name: str | None, after: int, last: int) -> Iterator[StoredEvent]:
        while after < last:
            with database.transaction() as session:
                page = read_page(session, after, last, size, name, descending)
            yield from page
            if len(page) < size:
                return
            after, last = (after, page[-1].position - 1) if descending else (page[-1].position, last)

    if names is None:
        return pages(None, after, last)
    # One walk of the index per type: a single query would sort all the matches for every page.
    return heapq.merge(*(pages(name, after, last) for name in names), reverse=descending)
