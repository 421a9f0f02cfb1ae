"""Projection rows: a read-through, write-back cache over the `projections` table."""

from collections import OrderedDict
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cache
from types import MappingProxyType
from typing import Any, Generic, TypeVar

from safeeval.errors import InputError
from safeeval.records import Record
from safeeval_events.store.database import Session
from safeeval_events.store.events import escape_key, from_json, indexable, to_json, unescape_key

R = TypeVar("R", bound=Record)

CACHE_ROWS = 50_000
# The first miss in a scope loads all of it if it is this small. Later misses then need no query.
_SMALL_SCOPE = 16

ROW_COLUMNS = "name, scope, key, ordinal, position, value"
INSERT_ROW = f"INSERT INTO projections ({ROW_COLUMNS}) VALUES (?, ?, ?, ?, ?, ?)"
# A row that is there keeps its ordinal, and so its place in the scope.
_PUT = (
    f"{INSERT_ROW} ON CONFLICT (name, scope, key)"
    " DO UPDATE SET position = excluded.position, value = excluded.value"
)
_IN_SCOPE = "FROM projections WHERE name = ? AND scope = ?"
# A deleted row leaves nothing to find, so other processes learn here which scopes to load again.
_NOTE_REMOVAL = (
    "INSERT INTO projection_removals (name, scope, position) VALUES (?, ?, ?)"
    " ON CONFLICT (name, scope) DO UPDATE SET position = excluded.position"
)


@dataclass(frozen=True)
class Table(Generic[R]):
    """A projection: rows of one type under string keys, grouped in scopes that load as a whole."""

    name: str
    row: type[R]


@cache
def _one_set_of(fields: frozenset[str]) -> set[str]:
    return set(fields)


def _compact(row: R) -> R:
    """Pydantic keeps a set of field names in each record, which is half its size. Frozen ones can share."""
    object.__setattr__(row, "__pydantic_fields_set__", _one_set_of(frozenset(row.model_fields_set)))
    for value in vars(row).values():
        if issubclass(type(value), Record):
            _compact(value)
    return row


def _read_row(table: Table[R], value: str) -> R:
    try:
        return _compact(from_json(table.row, value))
    except (ValueError, TypeError) as error:
        raise InputError(
            f"projection {table.name}", "a row cannot be read. Rebuild it with `safeeval replay`."
        ) from error


@dataclass(slots=True, eq=False)
class _Scope:
    table: Table[Any]
    stored_name: str
    rows: dict[str, Any] = field(default_factory=dict)
    absent: set[str] = field(default_factory=set)
    is_whole: bool = False
    is_large: bool = False
    # Changes not yet written. They apply in this order: the clearing, the deletes, the puts.
    cleared: bool = False
    deleted: set[str] = field(default_factory=set)
    removed_at: int = 0
    put: dict[str, tuple[int, int]] = field(default_factory=dict)

    def __len__(self) -> int:
        return 2 + len(self.rows) + len(self.absent)


class RowCache:
    """A read-through, write-back cache over the projections' rows."""

    def __init__(self) -> None:
        self._scopes: OrderedDict[tuple[str, str], _Scope] = OrderedDict()
        self._changed: set[_Scope] = set()
        # Never below the true size, which is counted only when this passes the limit.
        self._size = 0

    def _scope(self, table: Table[Any], name: str) -> _Scope:
        place = (table.name, name)
        scope = self._scopes.get(place)
        if scope is None:
            scope = self._scopes[place] = _Scope(table, escape_key(name))
            self._size += len(scope)
        else:
            self._scopes.move_to_end(place)
        return scope

    def get(self, session: Session, table: Table[R], key: str, name: str) -> R | None:
        scope = self._scope(table, name)
        if not (scope.is_whole or key in scope.rows or key in scope.absent):
            if not scope.is_large:
                self._load(session, scope, at_most=_SMALL_SCOPE)
            if not scope.is_whole:
                self._load_one(session, scope, key)
        return scope.rows.get(key)

    def rows(self, session: Session, table: Table[R], name: str) -> Mapping[str, R]:
        scope = self._scope(table, name)
        if not scope.is_whole:
            self._load(session, scope)
        return MappingProxyType(scope.rows)

    def page(
        self, session: Session, table: Table[R], name: str, after: str | None, limit: int, descending: bool
    ) -> dict[str, R]:
        scope = self._scope(table, name)
        self._flush_scope(session, scope)
        beyond, order = ("<", "DESC") if descending else (">", "ASC")
        bound, values = ("", []) if after is None else (f"AND key {beyond} ?", [escape_key(after)])
        sql = f"SELECT key, value {_IN_SCOPE} {bound} ORDER BY key {order} LIMIT ?"
        found = session.all(sql, table.name, scope.stored_name, *values, max(limit, 0))
        return {unescape_key(key): _read_row(table, value) for key, value in found}

    def _load_one(self, session: Session, scope: _Scope, key: str) -> None:
        sql = f"SELECT value {_IN_SCOPE} AND key = ?"
        if found := session.all(sql, scope.table.name, scope.stored_name, escape_key(key)):
            scope.rows[key] = _read_row(scope.table, found[0][0])
        else:
            scope.absent.add(key)
        self._size += 1

    def _load(self, session: Session, scope: _Scope, at_most: int | None = None) -> None:
        self._flush_scope(session, scope)
        sql = f"SELECT ordinal, key, value {_IN_SCOPE}"
        if at_most is not None:
            sql += f" ORDER BY key LIMIT {at_most + 1}"
        found = session.all(sql, scope.table.name, scope.stored_name)
        if at_most is not None and len(found) > at_most:
            scope.is_large = True
            return
        scope.rows = {unescape_key(key): _read_row(scope.table, value) for _, key, value in sorted(found)}
        scope.absent.clear()
        scope.is_whole = True
        self._size += len(found)

    def put(self, table: Table[R], key: str, row: R, name: str, ordinal: int, position: int) -> None:
        if type(row) is not table.row:
            raise TypeError(f"{table.name} holds {table.row.__name__}, not {type(row).__name__}.")
        scope = self._scope(table, name)
        if key not in scope.rows:
            self._size += 1
            scope.absent.discard(key)
        scope.rows[key] = row
        earlier = scope.put.get(key)
        scope.put[key] = (earlier[0] if earlier else ordinal, position)
        self._changed.add(scope)

    def delete(self, table: Table[Any], key: str, name: str, position: int) -> None:
        scope = self._scope(table, name)
        if scope.rows.pop(key, None) is None and (scope.is_whole or key in scope.absent):
            return
        if not scope.is_whole:
            scope.absent.add(key)
        self._size += 1
        scope.put.pop(key, None)
        scope.deleted.add(key)
        scope.removed_at = position
        self._changed.add(scope)

    def clear(self, table: Table[Any], name: str, position: int) -> None:
        scope = self._scope(table, name)
        if scope.is_whole and not scope.rows:
            return
        scope.rows, scope.absent, scope.put, scope.deleted = {}, set(), {}, set()
        scope.is_whole = scope.cleared = True
        scope.removed_at = position
        self._changed.add(scope)

    def flush(self, session: Session) -> None:
        _write(session, self._changed)
        self._changed.clear()

    def _flush_scope(self, session: Session, scope: _Scope) -> None:
        if scope in self._changed:
            _write(session, {scope})
            self._changed.remove(scope)

    def trim(self, session: Session) -> None:
        """Forgets the scopes that were used longest ago, once there are too many rows."""
        if self._size > CACHE_ROWS:
            self.flush(session)
            self._size = sum(map(len, self._scopes.values()))
            while self._size > CACHE_ROWS * 3 // 4:
                self._size -= len(self._scopes.popitem(last=False)[1])

    def refresh(self, session: Session, since: int) -> None:
        """Takes in what other processes have changed after that position."""
        for table, name in session.all(
            "SELECT name, scope FROM projection_removals WHERE position > ?", since
        ):
            self._scopes.pop((table, unescape_key(name)), None)
        changed = session.all(
            "SELECT ordinal, name, scope, key, value FROM projections WHERE position > ?", since
        )
        for _, table, name, stored_key, value in sorted(changed):
            if (scope := self._scopes.get((table, unescape_key(name)))) is not None:
                key = unescape_key(stored_key)
                scope.rows[key] = _read_row(scope.table, value)
                scope.absent.discard(key)
                self._size += 1


def _write(session: Session, scopes: set[_Scope]) -> None:
    clearings, deletes, removals, puts = [], [], [], []
    for scope in scopes:
        place = (scope.table.name, indexable(scope.stored_name))
        if scope.removed_at:
            removals.append((*place, scope.removed_at))
            deletes += [(*place, escape_key(key)) for key in scope.deleted]
            if scope.cleared:
                clearings.append(place)
            scope.cleared, scope.deleted, scope.removed_at = False, set(), 0
        for key, (ordinal, position) in scope.put.items():
            value = to_json(_compact(scope.rows[key]))
            puts.append((*place, indexable(escape_key(key)), ordinal, position, value))
        scope.put = {}
    session.run_many(f"DELETE {_IN_SCOPE}", clearings)
    session.run_many(f"DELETE {_IN_SCOPE} AND key = ?", deletes)
    session.run_many(_NOTE_REMOVAL, removals)
    session.run_many(_PUT, puts)
