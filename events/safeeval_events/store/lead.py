"""The right to plan, which one process holds at a time and which dies with it."""

import os
import socket
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Protocol

from safeeval.errors import InputError
from safeeval_events.store.database import parse_address
from safeeval_events.store.log import EventLog


class _Lock(Protocol):
    def acquire(self, claim: str) -> bool: ...
    def claim(self) -> str | None: ...
    def is_held(self) -> bool: ...
    def release(self) -> None: ...


class Lead:
    """The right to plan, which one process holds at a time."""

    def __init__(self, log: EventLog | str) -> None:
        address = parse_address(log) if isinstance(log, str) else log.address
        self._lock: _Lock
        if address.file:
            self._lock = _FileLock(address.file)
        else:
            from safeeval_events.store.postgres import AdvisoryLock

            self._lock = AdvisoryLock(address)

    def acquire(self) -> bool:
        """Takes the lead if it is free. It does not wait for another holder to leave."""
        return self.is_held() or self._lock.acquire(
            f"{os.getpid()} {int(time.time())} {socket.gethostname()}"
        )

    def holder(self) -> str | None:
        """Who leads now, in words, or None if nobody does."""
        claim = self._lock.claim()
        if claim is None:
            return None
        try:
            pid, since, host = claim.split(" ", 2)
            return f"{host}, pid {pid}, since {datetime.fromtimestamp(int(since), UTC):%Y-%m-%d %H:%M:%S} UTC"
        except (ValueError, OverflowError):
            return "another process"

    def is_held(self) -> bool:
        """Whether this object still leads. On Postgres it asks the server."""
        return self._lock.is_held()

    def release(self) -> None:
        self._lock.release()


class _FileLock:
    def __init__(self, database: Path) -> None:
        from filelock import FileLock

        self._path = Path(f"{database}.lock")
        self._claim = Path(f"{database}.lead")
        self._lock = FileLock(self._path, thread_local=False)

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise InputError(
                str(self._path), f"cannot be locked: {error.strerror}. Make its folder writable."
            ) from None

    def _take(self, wait: float) -> bool:
        with self._explained():
            try:
                self._lock.acquire(timeout=wait, poll_interval=0.01)
            except TimeoutError:
                return False
        return True

    def acquire(self, claim: str) -> bool:
        # A process that only asks who leads holds the lock for an instant.
        if not self._take(wait=0.2):
            return False
        # The claim is a courtesy: a full disk must not cost the lead.
        with suppress(OSError):
            self._claim.write_text(claim)
        return True

    def claim(self) -> str | None:
        if not self.is_held():
            with self._explained():
                if not self._path.exists():
                    return None
            if self._take(wait=0):
                self._lock.release()
                return None
        try:
            return self._claim.read_text(errors="replace")
        except OSError:
            return ""

    def is_held(self) -> bool:
        return self._lock.is_locked

    def release(self) -> None:
        if self.is_held():
            with suppress(OSError):
                self._claim.unlink()
            self._lock.release(force=True)
