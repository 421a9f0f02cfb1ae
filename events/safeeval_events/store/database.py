"""A database's URL, its connections and its transactions, with errors that a person can act on.

Statements go straight to the driver: building them per event would cost more than running them.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from sqlalchemy import URL, Engine, PoolProxiedConnection, QueuePool, make_url
from sqlalchemy.exc import ArgumentError, DBAPIError

from safeeval.errors import InputError, SafeEvalError

_FORMS = "Write sqlite:///safeeval.db or postgresql://USER:PASSWORD@HOST/DATABASE."
Row = tuple[Any, ...]
LOCK_WAIT_SECONDS = 5

# We send BEGIN ourselves. The pool has no upper limit, so readers can never starve the writer.
ENGINE_OPTIONS: dict[str, Any] = {
    "isolation_level": "AUTOCOMMIT",
    "poolclass": QueuePool,
    "pool_size": 3,
    "max_overflow": -1,
    "pool_use_lifo": True,
    "pool_reset_on_return": None,
}


@dataclass(frozen=True)
class Address:
    """A database's URL, which can be shown without its password."""

    url: URL = field(repr=False)
    name: str
    file: Path | None

    def without_password(self, message: str) -> str:
        for secret in (self.url.password, *self.url.normalized_query.get("password", ())):
            if secret:
                message = message.replace(secret, "***")
        return " ".join(message.split())


def parse_address(text: str) -> Address:
    # Text that is not understood is never repeated: any part of it may be a password.
    try:
        url = make_url(text)
    except (ArgumentError, ValueError):
        raise InputError("database", f"this is not a database URL. {_FORMS}") from None
    backend = url.get_backend_name()
    if backend == "sqlite":
        if url.host or url.database in (None, "", ":memory:") or "\0" in str(url.database):
            raise InputError("database", f"a SQLite log needs the path of a file. {_FORMS}")
        file = Path(str(url.database)).expanduser().resolve()
        return Address(url, str(file), file)
    if backend not in ("postgresql", "postgres"):
        raise InputError("database", f"only SQLite and Postgres are supported. {_FORMS}")
    if "@" in f"{url.host}{url.database}":
        raise InputError("database", "the URL has more than one @. In a password, write it as %40.")
    shown = URL.create("postgresql", url.username, host=url.host, port=url.port, database=url.database)
    return Address(url.set(drivername="postgresql+psycopg"), str(shown), None)


class Session:
    """A SQLite connection. Parameters are written as `?`."""

    def __init__(self, connection: Any) -> None:
        self.connection = connection
        self._cursors: list[Any] = []

    def run(self, sql: str, *values: object) -> None:
        self.connection.execute(sql, values)

    def run_many(self, sql: str, rows: Sequence[Row]) -> None:
        """No two of the rows may have the same primary key."""
        if rows:
            self.connection.executemany(sql, rows)

    def all(self, sql: str, *values: object) -> list[Row]:
        rows: list[Row] = self.connection.execute(sql, values).fetchall()
        return rows

    def among(self, sql: str, wanted: Iterable[object]) -> list[Row]:
        """Runs a query that ends in a column, for the rows where that column has a wanted value."""
        values, rows = list(wanted), []
        for start in range(0, len(values), 500):
            part = values[start : start + 500]
            rows += self.all(f"{sql} IN ({','.join('?' * len(part))})", *part)
        return rows

    def stream(self, sql: str, at_once: int = 1000) -> Iterator[Row]:
        """A result of any size, in bounded memory. Needs an open transaction."""
        cursor = self.connection.execute(sql)
        self._cursors.append(cursor)
        while rows := cursor.fetchmany(at_once):
            yield from rows

    def end_streams(self) -> None:
        """In SQLite, a result that was not read to its end keeps its snapshot past the commit."""
        while self._cursors:
            self._cursors.pop().close()

    @contextmanager
    def any_bytes_as_text(self) -> Iterator[None]:
        """SQLite lets a text column hold bytes that are not UTF-8, which the driver would refuse."""
        usual = self.connection.text_factory
        self.connection.text_factory = lambda data: data.decode(errors="replace")
        try:
            yield
        finally:
            self.connection.text_factory = usual


class StoreUnavailable(SafeEvalError):
    """The database is locked, full or out of reach. The same call can be made again later."""


class NoLog(InputError):
    """The database holds no event log yet."""

    def __init__(self, source: str, problem: str = "") -> None:
        advice = "Start one with `safeeval run` or `safeeval serve`, or check the `database` setting."
        super().__init__(source, problem or f"there is no log here yet. {advice}")


class Database(ABC):
    """Connections and transactions, with every driver error turned into one that a person can act on."""

    begin_read: str
    begin_write: str
    session_type: type[Session]
    driver_error: type[Exception]

    def __init__(self, address: Address, engine: Engine) -> None:
        self.address = address
        self.engine = engine

    @abstractmethod
    def is_transient(self, error: BaseException) -> bool: ...

    @abstractmethod
    def has_table(self, session: Session, name: str) -> bool: ...

    @abstractmethod
    def prepare(self, create: bool) -> None:
        """Makes the database ready to be connected to."""

    @abstractmethod
    def configure(self) -> None:
        """Applies the lasting settings that a log needs."""

    @abstractmethod
    def purge(self, wait: bool) -> bool:
        """Drops leftover copies of erased bytes. False if a reader was in the way."""

    @contextmanager
    def explained(self) -> Iterator[None]:
        try:
            yield
        except DBAPIError as error:
            raise self._explain(error.orig or error) from None
        except self.driver_error as error:
            raise self._explain(error) from None

    def _explain(self, error: BaseException) -> SafeEvalError:
        cause = self.address.without_password(str(error).partition("\n")[0]).rstrip(".")
        if self.is_transient(error):
            return StoreUnavailable(f"{self.address.name}: the database is unavailable: {cause}.")
        return InputError(
            self.address.name,
            f"cannot be used as an event log: {cause}. Check the `database` setting and its permissions.",
        )

    @contextmanager
    def transaction(self, *, write: bool = False) -> Iterator[Session]:
        """A snapshot, or with `write` the one write lock. Commits unless the block raises."""
        with self.explained():
            pooled, session = self._begin(self.begin_write if write else self.begin_read)
            try:
                yield session
                session.end_streams()
                session.connection.commit()
            except BaseException:
                try:
                    session.end_streams()
                    session.connection.rollback()
                except self.driver_error:
                    pooled.invalidate()
                raise
            finally:
                pooled.close()

    def _begin(self, statement: str, retry: bool = True) -> tuple[PoolProxiedConnection, Session]:
        pooled = self.engine.raw_connection()
        connection: Any = pooled.driver_connection
        try:
            session = self.session_type(connection)
            session.run(statement)
        except BaseException as error:
            was_cut = isinstance(error, self.driver_error) and getattr(connection, "closed", False)
            pooled.invalidate()
            if not (was_cut and retry):
                raise
            # After a server restart every pooled connection is dead, though the server is back.
            self.engine.dispose()
            return self._begin(statement, retry=False)
        return pooled, session

    def close(self) -> None:
        self.engine.dispose()
