"""Folding the log again in scratch storage, to rebuild the projections or to look at the past."""

import sqlite3
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from datetime import datetime
from itertools import islice, zip_longest

from safeeval_events.store.blobs import BlobCache
from safeeval_events.store.database import Database, Session, StoreUnavailable
from safeeval_events.store.events import EMPTY, Head
from safeeval_events.store.history import PAGE, position_at, read_page, read_state
from safeeval_events.store.rows import INSERT_ROW, ROW_COLUMNS, RowCache
from safeeval_events.store.schema import Schema, decode
from safeeval_events.store.views import Tables, View

# Called with the events done and their total.
Progress = Callable[[int, int], object]

_ALL_ROWS = f"SELECT {ROW_COLUMNS} FROM projections ORDER BY name, scope, key"
_SCRATCH_TABLES = """
    PRAGMA journal_mode=OFF;
    PRAGMA cache_size=-16000;
    CREATE TABLE projections (name, scope, key, ordinal, position, value, PRIMARY KEY (name, scope, key));
    CREATE TABLE projection_removals (name, scope, position, PRIMARY KEY (name, scope));
    BEGIN;
"""


@dataclass(frozen=True)
class ReplayResult:
    """How many events a replay folded, and what it changed."""

    events: int
    changed: bool


class Folder:
    """Folds stored events into the rows of `target`."""

    def __init__(self, schema: Schema, target: Session, head: Head = EMPTY) -> None:
        self.head = head
        self.target = target
        self._schema = schema
        self._rows = RowCache()

    def advance(self, source: Session, last: int, progress: Progress | None = None) -> None:
        with Tables(self.head, source, self._rows, BlobCache(), self.target) as tables:
            while page := read_page(source, self.head.position, last, PAGE):
                for row in page:
                    tables._move_to(Head(row.position, row.hash))
                    self._schema.fold(tables, decode(self._schema, row))
                self.head = tables.head
                self._rows.trim(self.target)
                if progress:
                    progress(self.head.position, last)
        self._rows.flush(self.target)


@contextmanager
def _scratch(schema: Schema) -> Iterator[Folder]:
    # With no name, SQLite spills to a temporary file that it has already unlinked.
    with closing(sqlite3.connect("", isolation_level=None, check_same_thread=False)) as connection:
        try:
            connection.executescript(_SCRATCH_TABLES)
            yield Folder(schema, Session(connection))
        except sqlite3.OperationalError as error:
            raise StoreUnavailable(f"Scratch storage failed: {error}. Point TMPDIR at free space.") from None


def rebuild(database: Database, schema: Schema, progress: Progress | None = None) -> ReplayResult:
    """The long part runs on a snapshot. The write lock is taken only if there is something to replace."""
    with _scratch(schema) as folder:
        with database.transaction() as session:
            state = read_state(session)
            folder.advance(session, state.head.position, progress)
            pairs = zip_longest(session.stream(_ALL_ROWS), folder.target.stream(_ALL_ROWS))
            changed = any(stored != rebuilt for stored, rebuilt in pairs)
        if changed or state.projection_version != schema.version:
            with database.transaction(write=True) as session:
                folder.advance(session, read_state(session).head.position)
                _replace_rows(session, folder.target, schema.version)
        return ReplayResult(folder.head.position, changed)


def _replace_rows(session: Session, scratch: Session, version: int) -> None:
    session.run("DELETE FROM projections")
    session.run("DELETE FROM projection_removals")
    rows = scratch.stream(_ALL_ROWS)
    while page := list(islice(rows, PAGE)):
        session.run_many(INSERT_ROW, page)
    session.run("UPDATE log_state SET projection_version = ?, rebuilds = rebuilds + 1", version)


@contextmanager
def view_as_of(database: Database, schema: Schema, time: datetime) -> Iterator[View]:
    with _scratch(schema) as folder, database.transaction() as session:
        folder.advance(session, position_at(session, time))
        with View(folder.head, session, RowCache(), BlobCache(), folder.target) as view:
            yield view
