"""What a reader asked for: which models and regulations, and which page of a long list."""

from collections.abc import Callable, Collection, Iterable, Iterator
from itertools import dropwhile, islice
from typing import Generic, TypeVar

from safeeval.errors import InputError
from safeeval.records import Record
from safeeval_daemon.config.values import suggestion
from safeeval_events.projections.evaluations import Evaluation, evaluation_of
from safeeval_events.projections.inputs import MODELS, REMOVED, Model, last_seen
from safeeval_events.projections.knowledge import Regulation, regulations_in_force
from safeeval_events.store import Table, View

T = TypeVar("T")
Row = TypeVar("Row")
Stored = TypeVar("Stored", bound=Record)
PAGE_SIZE = 20


def watched(view: View) -> Iterator[tuple[Model, Regulation, Evaluation]]:
    """Each model with each regulation that now applies to it."""
    for _, model in sorted(view.rows(MODELS).items()):
        yield from evaluations_of(view, model)


def evaluations_of(view: View, model: Model) -> Iterator[tuple[Model, Regulation, Evaluation]]:
    for regulation in regulations_in_force(view):
        name = regulation.name
        if model.is_under(name) and (evaluation := evaluation_of(view, model.seen.name, name)):
            yield model, regulation, evaluation


def require_known(name: str | None, known: Collection[str], what: str) -> None:
    if name is not None and name not in known:
        advice = suggestion(name, sorted(known)) if known else "The log has none yet."
        raise InputError(name, f"there is no such {what}. {advice}")


def chosen_regulations(view: View, name: str | None) -> list[Regulation]:
    regulations = regulations_in_force(view)
    require_known(name, [each.name for each in regulations], "regulation")
    return [each for each in regulations if name in (None, each.name)]


def chosen_pairs(
    view: View, model: str | None, regulation: str | None
) -> list[tuple[Model, Regulation, Evaluation]]:
    """A model that has left the registry is among them only when it is named."""
    require_known(model, {*view.rows(MODELS), *view.rows(REMOVED)}, "model")
    names = {each.name for each in chosen_regulations(view, regulation)}
    named = last_seen(view, model) if model else None
    return [
        each for each in (evaluations_of(view, named) if named else watched(view)) if each[1].name in names
    ]


class NotFound(InputError):
    """The log holds nothing of this name."""


class Page(Record, Generic[T]):
    """A part of a long list, and where the next part starts."""

    items: tuple[T, ...]
    next: str | None
    """Pass it as `after` for the next page. None on the last."""


def page_of(rows: Iterable[tuple[str, Row]], limit: int, show: Callable[[Row], T]) -> Page[T]:
    """`rows` come with their keys. Only those on the page are shown, and so only their texts are loaded."""
    found = list(islice(rows, limit + 1))
    more = found[limit - 1][0] if len(found) > limit else None
    return Page(items=tuple(show(row) for _, row in found[:limit]), next=more)


def following(rows: Iterable[tuple[str, Row]], after: str | None) -> Iterable[tuple[str, Row]]:
    """For rows in an order of their own, such as a document's."""
    return rows if after is None else islice(dropwhile(lambda row: row[0] != after, rows), 1, None)


def scan(
    view: View, table: Table[Stored], scope: str, after: str | None = None, *, descending: bool = False
) -> Iterator[tuple[str, Stored]]:
    """A scope in the order of its keys, read only as far as it is used."""
    size = PAGE_SIZE + 1
    while True:
        rows = view.page(table, scope, after, size, descending)
        yield from rows.items()
        if len(rows) < size:
            return
        after, size = list(rows)[-1], min(2 * size, 1000)
