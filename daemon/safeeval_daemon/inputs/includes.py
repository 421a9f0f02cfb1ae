"""Keeps an `include` on the clause that it named, when an amendment gives that number to another."""

from collections.abc import Mapping, Sequence

from safeeval.documents import Document
from safeeval.documents.changes import match
from safeeval.documents.document import find

Followed = dict[str, tuple[str, ...]]
"""By entry of `include`, today's citations of the clauses that it named. Empty when those were removed."""


def selected(
    document: Document, include: Sequence[str], followed: Mapping[str, Sequence[str]]
) -> frozenset[str]:
    return document.select([name for entry in include for name in followed.get(entry, (entry,))])


def followed_entries(
    old: Document, new: Document, was: Sequence[str], include: Sequence[str], followed: Followed
) -> Followed:
    """The entries that no longer mean what they did. `was` and `followed` are those of the `old` text.

    An entry that a person has just written means what it says. So does one whose former clauses are also
    named under their new numbers, which is how a person asks for both.
    """
    successors = {each.citation: each.citation for each in new.clauses} if old is new else match(old, new)
    astray: Followed = {}
    for entry in (each for each in include if each in was):
        before = (
            followed[entry] if entry in followed else [each.citation for each in find(old.clauses, entry)]
        )
        meant = tuple(successors[citation] for citation in before if citation in successors)
        named = {each.citation for each in find(new.clauses, entry)}
        # A heading may come to cover more clauses, and one that was wholly rewritten has no predecessor.
        is_same = named.issuperset(meant) and (meant or (before and named.isdisjoint(successors.values())))
        if not is_same:
            astray[entry] = meant
    plain = new.select([entry for entry in include if entry not in astray])
    is_edited = list(was) != list(include)
    return {
        entry: meant
        for entry, meant in astray.items()
        if not (is_edited and meant and plain.issuperset(meant))
    }
