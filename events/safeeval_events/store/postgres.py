"""The log in a Postgres database, and the advisory lock that is its lead."""

import itertools
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import lru_cache
from typing import Any

import psycopg
from sqlalchemy import PoolProxiedConnection, create_engine

from safeeval_events.store.database import ENGINE_OPTIONS, LOCK_WAIT_SECONDS, Address, Database, Row, Session

_ROWS_PER_INSERT = 50

# Advisory locks are named by two numbers. The first is "Safe" in ASCII.
LOCK_SPACE = 0x53616665
WRITE_LOCK = 1
LEAD_LOCK = 2

# Both ends give up on a silent peer in about half a minute, which frees the locks of a lost machine.
_CONNECTION_DEFAULTS = {
    "application_name": "safeeval",
    "client_encoding": "utf8",
    "connect_timeout": "5",
    "keepalives_idle": "10",
    "keepalives_interval": "5",
    "keepalives_count": "3",
    "tcp_user_timeout": "25000",
}
SERVER_KEEPALIVES = {"tcp_keepalives_idle": 20, "tcp_keepalives_interval": 5, "tcp_keepalives_count": 3}

# A failure to connect carries no SQLSTATE, only the server's words.
_REFUSED_FOR_GOOD = re.compile(
    r"authentication failed|does not exist|pg_hba\.conf"
    r"|no password supplied|permission denied for|invalid .* value"
)

_HOLDER = (
    "SELECT application_name FROM pg_locks JOIN pg_stat_activity USING (pid)"
    f" WHERE locktype = 'advisory' AND granted AND classid = {LOCK_SPACE} AND objid = {LEAD_LOCK}"
    " AND objsubid = 2 AND database = (SELECT oid FROM pg_database WHERE datname = current_database())"
)


@lru_cache(maxsize=512)
def _numbered(sql: str, rows: int = 1) -> str:
    """With its VALUES repeated for that many rows, and $1, $2, ... in place of the question marks."""
    repeated = re.sub(r"(?<=VALUES )\([?, ]+\)", lambda row: ", ".join([row[0]] * rows), sql)
    numbers = itertools.count(1)
    return re.sub(r"\?", lambda _: f"${next(numbers)}", repeated)


class PostgresSession(Session):
    """A session on psycopg."""

    def __init__(self, connection: Any) -> None:
        super().__init__(connection)
        self._cursor = psycopg.RawCursor(connection)
        self._streams = itertools.count()

    def run(self, sql: str, *values: object) -> None:
        self._cursor.execute(_numbered(sql), values or None)

    def run_many(self, sql: str, rows: Sequence[Row]) -> None:
        if sql.startswith("INSERT"):
            # psycopg spends more on each statement of an executemany than on a row of a long INSERT.
            for start in range(0, len(rows), _ROWS_PER_INSERT):
                part = rows[start : start + _ROWS_PER_INSERT]
                self._cursor.execute(_numbered(sql, len(part)), [value for row in part for value in row])
        elif rows:
            self._cursor.executemany(_numbered(sql), rows)

    def all(self, sql: str, *values: object) -> list[Row]:
        self.run(sql, *values)
        rows: list[Row] = self._cursor.fetchall()
        return rows

    def among(self, sql: str, wanted: Iterable[object]) -> list[Row]:
        values = list(wanted)
        return self.all(f"{sql} = ANY(?)", values) if values else []

    def stream(self, sql: str, at_once: int = 1000) -> Iterator[Row]:
        # Declared in SQL, so that it ends with the transaction even if the caller stops half way.
        name = f"stream_{next(self._streams)}"
        self.connection.execute(f"DECLARE {name} NO SCROLL CURSOR FOR {sql}", prepare=False)
        while rows := self.connection.execute(f"FETCH {at_once} FROM {name}", prepare=False).fetchall():
            yield from rows

    @contextmanager
    def any_bytes_as_text(self) -> Iterator[None]:
        yield


class Postgres(Database):
    """The log's database on a Postgres server."""

    # A reader may open a second transaction, which queues behind a VACUUM FULL that waits for the first.
    # The server cannot see that deadlock, so only a time limit ends it.
    begin_read = (
        f"BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; SET LOCAL lock_timeout = '{LOCK_WAIT_SECONDS}s'"
    )
    # One writer at a time: positions then become visible in order, and no reader can skip one.
    begin_write = (
        f"BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL lock_timeout = '{LOCK_WAIT_SECONDS}s'; "
        + "".join(f"SET LOCAL {name} = {value}; " for name, value in SERVER_KEEPALIVES.items())
        + f"SELECT pg_advisory_xact_lock({LOCK_SPACE}, {WRITE_LOCK})"
    )
    session_type = PostgresSession
    driver_error = psycopg.Error

    def __init__(self, address: Address) -> None:
        url = address.url.set(query={**_CONNECTION_DEFAULTS, **address.url.query})
        super().__init__(address, create_engine(url, use_native_hstore=False, **ENGINE_OPTIONS))

    def is_transient(self, error: BaseException) -> bool:
        if state := getattr(error, "sqlstate", None):
            # 25006 is a standby that has not been promoted yet; 25P0x are session timeouts.
            return bool(state.startswith(("08", "40", "53", "55", "57", "58", "25006", "25P03", "25P04")))
        lost = isinstance(error, psycopg.OperationalError | psycopg.InterfaceError)
        return lost and not _REFUSED_FOR_GOOD.search(str(error))

    def has_table(self, session: Session, name: str) -> bool:
        return session.all("SELECT to_regclass(?)", name)[0][0] is not None

    def prepare(self, create: bool) -> None:
        """The database itself is its administrator's to create."""

    def configure(self) -> None:
        """The server's settings are its administrator's."""

    def purge(self, wait: bool) -> bool:
        """Old row versions are left to the server's vacuum."""
        return True


class AdvisoryLock:
    """The lead on Postgres: a session lock on a connection that does nothing else."""

    def __init__(self, address: Address) -> None:
        self._database = Postgres(address)
        self._held: PoolProxiedConnection | None = None

    def acquire(self, claim: str) -> bool:
        with self._database.explained():
            connection = self._database.engine.raw_connection()
            try:
                session = PostgresSession(connection.driver_connection)
                # As the session's name, the claim is visible to others and goes when the lock does.
                for name, value in {"application_name": claim, **SERVER_KEEPALIVES}.items():
                    session.run("SELECT set_config(?, ?, false)", name, str(value))
                if session.all(f"SELECT pg_try_advisory_lock({LOCK_SPACE}, {LEAD_LOCK})")[0][0]:
                    self._held = connection
            finally:
                if self._held is not connection:
                    connection.invalidate()
        return self._held is not None

    def claim(self) -> str | None:
        try:
            with self._database.transaction() as session:
                found = session.all(_HOLDER)
        finally:
            self._database.close()
        return str(found[0][0]) if found else None

    def is_held(self) -> bool:
        if held := self._held:
            try:
                PostgresSession(held.driver_connection).run("SELECT 1")
            except psycopg.Error:
                self.release()
        return self._held is not None

    def release(self) -> None:
        held, self._held = self._held, None
        if held:
            # Closing frees the lock too, but only some time after this call has returned.
            with suppress(psycopg.Error):
                PostgresSession(held.driver_connection).run("SELECT pg_advisory_unlock_all()")
            held.invalidate()
