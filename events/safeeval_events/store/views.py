"""The projections and blobs as they stand at one position of the log."""

from collections.abc import Iterable, Mapping
from typing import Any, Self, TypeVar

from safeeval.records import Record
from safeeval_events.store.blobs import BlobCache, BlobRef
from safeeval_events.store.database import Session
from safeeval_events.store.events import Head
from safeeval_events.store.rows import RowCache, Table

R = TypeVar("R", bound=Record)

# An ordinal is the event's position, then a count of its puts: the same however events were batched.
_PUT_BITS = 24


class View:
    """Valid until the `with` block or the callback that received it ends."""

    def __init__(
        self, head: Head, session: Session, rows: RowCache, blobs: BlobCache, scratch: Session | None = None
    ) -> None:
        self._head = head
        self._sessions: tuple[Session, Session] | None = (scratch or session, session)
        self._rows = rows
        self._blobs = blobs
        self._ordinal = 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._sessions = None
        # A reader that is caught in a cycle would keep every row alive until the next full collection.
        self._rows, self._blobs = RowCache(), BlobCache()

    def _open_sessions(self) -> tuple[Session, Session]:
        """Where the rows are, and where the blobs are."""
        if self._sessions is None:
            raise RuntimeError("This view was used after its transaction had ended.")
        return self._sessions

    @property
    def head(self) -> Head:
        return self._head

    def get(self, table: Table[R], key: str, scope: str = "") -> R | None:
        return self._rows.get(self._open_sessions()[0], table, key, scope)

    def rows(self, table: Table[R], scope: str = "") -> Mapping[str, R]:
        """The whole scope, live, in order of first insertion. A row deleted and put again is new."""
        return self._rows.rows(self._open_sessions()[0], table, scope)

    def page(
        self,
        table: Table[R],
        scope: str = "",
        after: str | None = None,
        limit: int = 100,
        descending: bool = False,
    ) -> Mapping[str, R]:
        """The rows that follow `after`, in code point order of their keys."""
        return self._rows.page(self._open_sessions()[0], table, scope, after, limit, descending)

    def blob(self, ref: BlobRef) -> bytes | None:
        """None if it was erased, or never stored."""
        return self.blobs((ref,))[ref]

    def blobs(self, refs: Iterable[BlobRef]) -> dict[BlobRef, bytes | None]:
        """An entry for every ref, as `blob` would give it, in one query."""
        return self._blobs.read(self._open_sessions()[1], refs)


class Tables(View):
    """What a fold writes to. Its `head` is the event being folded."""

    def _move_to(self, head: Head) -> None:
        self._head = head
        self._ordinal = head.position << _PUT_BITS

    def put(self, table: Table[R], key: str, row: R, scope: str = "") -> None:
        self._ordinal += 1
        self._rows.put(table, key, row, scope, self._ordinal, self._head.position)

    def delete(self, table: Table[Any], key: str, scope: str = "") -> None:
        self._rows.delete(table, key, scope, self._head.position)

    def clear(self, table: Table[Any], scope: str = "") -> None:
        self._rows.clear(table, scope, self._head.position)
