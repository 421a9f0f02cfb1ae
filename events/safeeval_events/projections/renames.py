"""A renamed model takes its history with it: its baselines, its regressions and all else."""

from collections.abc import Iterable
from typing import Any, TypeVar

from safeeval.records import Record
from safeeval_events.projections import traffic
from safeeval_events.projections.baselines import ADOPTED
from safeeval_events.projections.folding import pair
from safeeval_events.projections.gaps import GAPS
from safeeval_events.projections.inputs import DERIVED, MODELS, RECHECKS, REMOVED
from safeeval_events.projections.inquiries import FIXES, INQUIRIES, WEAKNESSES
from safeeval_events.projections.knowledge import REGULATIONS
from safeeval_events.projections.releases import RELEASES
from safeeval_events.projections.runs import STARTS
from safeeval_events.projections.spend import BY_MODEL
from safeeval_events.store import Table, Tables, View
from safeeval_events.types import ModelRenamed, ModelSeen

T = TypeVar("T")

RENAMES = Table("renames", ModelRenamed)
"""By the former name."""

_KEYED_BY_NAME: tuple[Table[Any], ...] = (MODELS, DERIVED, RELEASES, WEAKNESSES, BY_MODEL)
_SCOPED_BY_NAME: tuple[Table[Any], ...] = (
    FIXES,
    traffic.UNJUDGED,
    traffic.FINDINGS,
    traffic.VERSIONS,
)
_HOLDING_THE_NAME: tuple[Table[Any], ...] = (
    STARTS,
    INQUIRIES,
    traffic.CONVERSATIONS,
    traffic.KEPT,
    traffic.LATE,
)


def present_names(view: View) -> dict[str, str]:
    """By each former name, through any number of renames."""
    renames = {former: event.name for former, event in view.rows(RENAMES).items()}
    for _ in renames:
        renames = {former: renames.get(name, name) for former, name in renames.items()}
    return renames


def rename(tables: Tables, event: ModelRenamed, every_table: Iterable[Table[Any]]) -> None:
    """Whatever any table keeps under `pair(model, regulation)` moves, so a new table needs no entry here."""
    former, name = event.former, event.name

    def move_row(table: Table[Any], old: str, new: str) -> None:
        if row := tables.get(table, old):
            tables.delete(table, old)
            tables.put(table, new, _renamed(row, event))

    def move_scope(table: Table[Any], old: str, new: str) -> None:
        if rows := dict(tables.rows(table, old)):
            tables.clear(table, old)
            for key, row in rows.items():
                tables.put(table, key, _renamed(row, event), new)

    regulations = list(tables.rows(REGULATIONS))
    for regulation in regulations:
        # The new name may have been tested as a stranger before `formerly` was added.
        tables.clear(ADOPTED, pair(name, regulation))
        tables.clear(GAPS, pair(name, regulation))
    for table in every_table:
        for regulation in ("", *regulations):
            move_row(table, pair(former, regulation), pair(name, regulation))
            move_scope(table, pair(former, regulation), pair(name, regulation))
    for rule in sorted({each.rule.id for each in tables.rows(traffic.FINDINGS, former).values()}):
        move_scope(traffic.RULE_FINDINGS, pair(former, rule), pair(name, rule))
    traffic.add_counts(tables, former, name)
    for table in _KEYED_BY_NAME:
        move_row(table, former, name)
    for table in _SCOPED_BY_NAME:
        move_scope(table, former, name)
    for asked in (None, *regulations):
        move_row(RECHECKS, repr((former, asked)), repr((name, asked)))
    for table in _HOLDING_THE_NAME:
        for key, row in list(tables.rows(table).items()):
            if (after := _renamed(row, event)) != row:
                tables.put(table, key, after)
    tables.delete(REMOVED, former)
    tables.delete(RENAMES, name)
    tables.put(RENAMES, former, event)


def _renamed(value: T, event: ModelRenamed) -> T:
    if isinstance(value, Record):
        own = "name" if isinstance(value, ModelSeen) else "model"
        fields = {
            field: event.name if (field, held) == (own, event.former) else _renamed(held, event)
            for field, held in value
        }
        return value.model_copy(update=fields)
    if isinstance(value, tuple):
        renamed: Any = tuple(_renamed(each, event) for each in value)
        return value if renamed == value else renamed
    return value
