"""The log in a SQLite file."""

import sqlite3
import time
from contextlib import closing
from pathlib import Path

from sqlalchemy import create_engine

from safeeval.errors import InputError
from safeeval_events.store.database import (
    ENGINE_OPTIONS,
    LOCK_WAIT_SECONDS,
    Address,
    Database,
    NoLog,
    Session,
)

_TRANSIENT = (
    "SQLITE_BUSY",
    "SQLITE_LOCKED",
    "SQLITE_FULL",
    "SQLITE_IOERR",
    "SQLITE_NOMEM",
    "SQLITE_PROTOCOL",
)


class Sqlite(Database):
    """The log's database in a SQLite file."""

    begin_read = "BEGIN"
    # A reader that later asks to write can fail at once, whatever the busy timeout is.
    begin_write = "BEGIN IMMEDIATE"
    session_type = Session
    driver_error = sqlite3.Error

    def __init__(self, address: Address, file: Path) -> None:
        super().__init__(address, create_engine("sqlite://", creator=self._connect, **ENGINE_OPTIONS))
        self._file = file

    def _connect(self) -> sqlite3.Connection:
        # mode=rw: a file that has gone must not come back as an empty one.
        connection = sqlite3.connect(
            f"{self._file.as_uri()}?mode=rw",
            uri=True,
            timeout=LOCK_WAIT_SECONDS,
            isolation_level=None,
            check_same_thread=False,
        )
        try:
            # secure_delete is always on, because ordinary page splits also leave copies of blobs behind.
            for setting in ("synchronous=FULL", "secure_delete=ON", "journal_size_limit=67108864"):
                connection.execute(f"PRAGMA {setting}")
        except sqlite3.Error:
            connection.close()
            raise
        return connection

    def is_transient(self, error: BaseException) -> bool:
        return getattr(error, "sqlite_errorname", "").startswith(_TRANSIENT)

    def has_table(self, session: Session, name: str) -> bool:
        return bool(session.all("SELECT 1 FROM sqlite_master WHERE type = 'table' AND name = ?", name))

    def prepare(self, create: bool) -> None:
        try:
            if self._file.exists():
                return
            if not create:
                raise NoLog(self.address.name)
            self._file.parent.mkdir(parents=True, exist_ok=True)
            # It holds transcripts. SQLite gives its -wal and -shm files the same mode.
            self._file.touch(mode=0o600)
        except OSError as error:
            raise InputError(
                self.address.name, f"cannot be created: {error.strerror}. Check the `database` setting."
            ) from None

    def configure(self) -> None:
        deadline = time.monotonic() + LOCK_WAIT_SECONDS
        with self.explained(), closing(self._connect()) as connection:
            while True:
                try:
                    connection.execute("PRAGMA journal_mode=WAL")
                    return
                except sqlite3.OperationalError as error:
                    # Changing the journal mode does not honour the busy timeout.
                    if not self.is_transient(error) or time.monotonic() > deadline:
                        raise
                    time.sleep(0.02)

    def purge(self, wait: bool) -> bool:
        try:
            with closing(self._connect()) as connection:
                connection.execute(f"PRAGMA busy_timeout={1000 if wait else 0}")
                return not connection.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]
        except sqlite3.Error:
            return False
