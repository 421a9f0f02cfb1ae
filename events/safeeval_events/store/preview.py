"""The projections as they would be after some more events. Nothing is written."""

from collections.abc import Iterable, Mapping
from datetime import datetime
from typing import Any, TypeVar

from safeeval.records import Record
from safeeval_events.store.blobs import BlobRef
from safeeval_events.store.events import Draft, Head, Recorded
from safeeval_events.store.rows import Table
from safeeval_events.store.schema import Schema
from safeeval_events.store.views import Tables, View

R = TypeVar("R", bound=Record)


class Preview(Tables):
    """Valid for as long as the view that it starts from."""

    def __init__(self, view: View, schema: Schema) -> None:
        self._view, self._schema, self._head = view, schema, view.head
        self._scopes: dict[tuple[str, str], dict[str, Any]] = {}
        self._new_blobs: dict[BlobRef, bytes] = {}

    def __exit__(self, *_: object) -> None:
        self._scopes.clear()

    def suppose(self, drafts: Iterable[Draft], time: datetime) -> None:
        for draft in drafts:
            self._head = Head(self._head.position + 1, "")
            self._new_blobs.update(draft.blobs)
            self._schema.fold(self, Recorded(self._head.position, time, draft.event, None, draft.cause, ""))

    def _scope(self, table: Table[R], scope: str) -> dict[str, R]:
        if (table.name, scope) not in self._scopes:
            self._scopes[table.name, scope] = dict(self._view.rows(table, scope))
        return self._scopes[table.name, scope]

    def get(self, table: Table[R], key: str, scope: str = "") -> R | None:
        rows = self._scopes.get((table.name, scope))
        return self._view.get(table, key, scope) if rows is None else rows.get(key)

    def rows(self, table: Table[R], scope: str = "") -> Mapping[str, R]:
        return self._scope(table, scope)

    def page(
        self,
        table: Table[R],
        scope: str = "",
        after: str | None = None,
        limit: int = 100,
        descending: bool = False,
    ) -> Mapping[str, R]:
        rows = self._scope(table, scope)
        keys = (key for key in rows if after is None or (key < after if descending else key > after))
        return {key: rows[key] for key in sorted(keys, reverse=descending)[:limit]}

    def blobs(self, refs: Iterable[BlobRef]) -> dict[BlobRef, bytes | None]:
        wanted = set(refs)
        new = {ref: self._new_blobs[ref] for ref in wanted & self._new_blobs.keys()}
        return {**self._view.blobs(wanted - new.keys()), **new}

    def put(self, table: Table[R], key: str, row: R, scope: str = "") -> None:
        self._scope(table, scope)[key] = row

    def delete(self, table: Table[Any], key: str, scope: str = "") -> None:
        self._scope(table, scope).pop(key, None)

    def clear(self, table: Table[Any], scope: str = "") -> None:
        self._scopes.setdefault((table.name, scope), {}).clear()
