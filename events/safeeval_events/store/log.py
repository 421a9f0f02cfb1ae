"""The event log."""

import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from datetime import UTC, datetime
from itertools import islice
from pathlib import Path
from typing import Any, Self

from safeeval.errors import InputError
from safeeval_events import migrations
from safeeval_events.store import archive, history, replay, verification
from safeeval_events.store.blobs import BlobCache
from safeeval_events.store.database import Address, Database, NoLog, parse_address
from safeeval_events.store.events import Draft, Event, Head, Recorded, StoredEvent, escape_key, unescape_key
from safeeval_events.store.replay import Progress, ReplayResult
from safeeval_events.store.rows import RowCache
from safeeval_events.store.schema import Schema, decode
from safeeval_events.store.sqlite import Sqlite
from safeeval_events.store.verification import Verification
from safeeval_events.store.views import View
from safeeval_events.store.writer import Writer

# Alembic keeps its running context in module globals.
_ALEMBIC = threading.Lock()


def database_at(address: Address) -> Database:
    if address.file:
        return Sqlite(address, address.file)
    from safeeval_events.store.postgres import Postgres

    return Postgres(address)


def migrate(database: Database, create: bool) -> None:
    database.prepare(create)
    revision = _revision(database)
    if revision is None and not create:
        raise NoLog(database.address.name)
    if revision is not None and revision not in migrations.REVISIONS:
        raise InputError(
            database.address.name,
            f"was written by a newer release (table revision {revision}). Upgrade safeeval-monitor.",
        )
    # Also for a current log: a copy made by a backup tool may have lost its settings.
    database.configure()
    if revision != migrations.REVISIONS[-1]:
        _upgrade(database)


def _revision(database: Database) -> str | None:
    with database.transaction() as session:
        if database.has_table(session, migrations.VERSION_TABLE):
            rows = session.all(f"SELECT version_num FROM {migrations.VERSION_TABLE}")
            return str(rows[0][0]) if rows else None
    return None


def _upgrade(database: Database) -> None:
    from alembic import command
    from alembic.config import Config

    config = Config()
    config.set_main_option("script_location", str(Path(migrations.__file__).parent).replace("%", "%%"))
    with _ALEMBIC, database.explained(), database.engine.connect() as connection:
        config.attributes["connection"] = connection
        try:
            # Alembic reads the revision again under this lock, so a process that lost the race does nothing.
            connection.exec_driver_sql(database.begin_write)
            command.upgrade(config, "head")
            connection.exec_driver_sql("COMMIT")
        except BaseException:
            connection.invalidate()
            raise


def _now() -> datetime:
    return datetime.now(UTC)


class EventLog:
    """Any thread may call any method. `append`, `transact` and `current` take turns and do not nest."""

    def __init__(self, database: Database, schema: Schema, clock: Callable[[], datetime]) -> None:
        self._database = database
        self._schema = schema
        self._writer = Writer(database, schema, clock)

    @classmethod
    def open(
        cls, url: str, schema: Schema, *, create: bool = True, clock: Callable[[], datetime] = _now
    ) -> Self:
        """Migrates the tables, and rebuilds the projections if another schema version wrote them."""
        database = database_at(parse_address(url))
        try:
            migrate(database, create)
            with database.transaction() as session:
                version = history.read_state(session).projection_version
            if version != schema.version:
                replay.rebuild(database, schema)
        except BaseException:
            database.close()
            raise
        return cls(database, schema, clock)

    def close(self) -> None:
        self._writer.purge(wait=True)
        self._database.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def address(self) -> Address:
        """Its `name` is safe to show."""
        return self._database.address

    def append(self, drafts: Iterable[Draft]) -> list[Recorded[Any]]:
        """Writes all or nothing, and skips drafts whose key is taken.

        After `StoreUnavailable`, send the same drafts again. Any that had been committed after all
        are returned, and not written twice.
        """
        return self._writer.transact(lambda view: list(drafts))

    def transact(self, decide: Callable[[View], Sequence[Draft]]) -> list[Recorded[Any]]:
        """As `append`, with the drafts decided while no other process can write."""
        return self._writer.transact(decide)

    def current(self) -> AbstractContextManager[View]:
        """The writer's cached view, up to date. Other processes can write meanwhile."""
        return self._writer.current()

    @contextmanager
    def read(self) -> Iterator[View]:
        """A snapshot on a connection of its own. It never holds up a writer."""
        with self._database.transaction() as session:
            state = history.read_state(session)
            history.require_projections(self._database, state, self._schema.version)
            with View(state.head, session, RowCache(), BlobCache()) as view:
                yield view

    def as_of(self, time: datetime) -> AbstractContextManager[View]:
        """The projections after the last event at or before that time."""
        return replay.view_as_of(self._database, self._schema, time)

    def head(self) -> Head:
        with self._database.transaction() as session:
            return history.read_state(session).head

    def events(
        self,
        after: int = 0,
        limit: int | None = None,
        types: Iterable[type[Event] | str] | None = None,
        until: datetime | None = None,
        descending: bool = False,
    ) -> Iterator[Recorded[Any]]:
        """The events above position `after` and no later than `until`, in either direction."""
        with self._database.transaction() as session:
            last = history.position_at(session, until) if until else history.read_state(session).head.position
        names = (
            None if types is None else {escape_key(t) if isinstance(t, str) else t.__name__ for t in types}
        )
        size = min(limit or history.PAGE, history.PAGE)
        rows = history.scan(self._database, max(after, 0), last, size, names, descending)
        return (decode(self._schema, row) for row in islice(rows, limit))

    def event(self, position: int) -> Recorded[Any] | None:
        if not 0 < position < 1 << 63:
            return None
        with self._database.transaction() as session:
            rows = history.read_page(session, position - 1, position, 1)
        return decode(self._schema, rows[0]) if rows else None

    def find(self, keys: Iterable[str]) -> dict[str, Recorded[Any]]:
        """The events that have taken these keys."""
        with self._database.transaction() as session:
            found = session.among(f"{history.SELECT_EVENTS} WHERE key", set(map(escape_key, keys)))
        rows = map(StoredEvent._make, sorted(found))
        return {unescape_key(row.key or ""): decode(self._schema, row) for row in rows}

    def replay(self, progress: Progress | None = None) -> ReplayResult:
        """Rebuilds every projection from the events. `progress` gets the events done and their total."""
        return replay.rebuild(self._database, self._schema, progress)

    def verify(self, head: str | None = None, progress: Progress | None = None) -> Verification:
        """Checks the chain and the blobs. `head`, a hash kept elsewhere, must be in the chain."""
        with self._database.transaction() as session:
            return verification.verify(session, self._schema, head, progress)

    def export(self, path: Path | str, *, with_private: bool = False) -> Head:
        return archive.export_log(self._database, self._schema, Path(path), with_private)

    def import_(self, path: Path | str) -> Head:
        """Takes all of an export or nothing. This log must be empty, or an earlier state of that one."""
        return archive.import_log(self._database, self._schema, Path(path))
