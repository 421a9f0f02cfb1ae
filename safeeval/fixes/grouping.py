"""How failures come to belong to weaknesses, and how a weakness is known again in a later version."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Hashable, Iterable, Mapping, Sequence
from itertools import chain, zip_longest
from typing import NamedTuple, TypeVar

from safeeval.records import Record

T = TypeVar("T")


class Description(Record):
    """A weakness in the Analyst's words."""

    title: str
    cause: str
    trigger: str
    """What a user's message must hold to set it off."""
    advice: str


class Named(NamedTuple):
    """A weakness that one call found."""

    description: Description
    same_as: int | None
    """Its place among the earlier weaknesses that the call was shown."""
    failures: tuple[int, ...]
    """Places among the failures that it was shown."""


def in_turn(items: Iterable[T], key: Callable[[T], Hashable]) -> list[T]:
    """One of each key before a second of any, so that any first part shows them all."""
    by_key: dict[Hashable, list[T]] = defaultdict(list)
    for item in items:
        by_key[key(item)].append(item)
    return [item for item in chain(*zip_longest(*by_key.values())) if item is not None]


def identity_of(questions: Collection[str], earlier: Mapping[str, Collection[str]]) -> str | None:
    """The earlier weakness that this one is, going by the questions that each failed.

    Half of either's must be the other's too.
    """
    shared = {id: len(set(theirs) & set(questions)) for id, theirs in earlier.items()}
    best = max(shared, key=shared.__getitem__, default=None)
    if best is None or not shared[best]:
        return None
    return best if 2 * shared[best] >= min(len(questions), len(earlier[best])) else None


def spread(known: Mapping[str, str], kinships: Sequence[Mapping[str, Hashable]]) -> dict[str, str]:
    """Gives failures that the Analyst did not read the weakness of most of their nearest kin that it did.

    Each kinship, the nearest first, gives every failure something like its group or its rule.
    """
    found = dict(known)
    for kinship in kinships:
        votes: dict[Hashable, Counter[str]] = defaultdict(Counter)
        for failure, weakness in known.items():
            votes[kinship[failure]][weakness] += 1
        for failure, kin in kinship.items():
            if failure not in found and votes[kin]:
                found[failure] = votes[kin].most_common(1)[0][0]
    return found
