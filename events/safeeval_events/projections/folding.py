"""Ties a fold to the event types that it reads."""

from collections.abc import Callable
from typing import Any, TypeVar

from safeeval_events.store import Event, Recorded, Tables

Fold = Callable[[Tables, Recorded[Any]], None]
F = TypeVar("F", bound=Fold)


class Projection:
    """Ties folds to the event types that they read."""

    def __init__(self) -> None:
        self._folds: list[tuple[type[Event], Fold]] = []

    def on(self, *kinds: type[Event]) -> Callable[[F], F]:
        def register(fold: F) -> F:
            self._folds.extend((kind, fold) for kind in kinds)
            return fold

        return register

    def folds_for(self, kind: type[Event]) -> list[Fold]:
        return [fold for base, fold in self._folds if issubclass(kind, base)]


def pair(model: str, regulation: str) -> str:
    """The scope of one model under one regulation. The length keeps any two names apart."""
    return f"{len(model)}:{model}:{regulation}"


def in_order(position: int) -> str:
    """A key that sorts as the position does."""
    return f"{position:012d}"
