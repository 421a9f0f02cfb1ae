"""A regulation's text, clause by clause, with what became of each."""

from collections import defaultdict

from safeeval.documents.document import Clause, Document
from safeeval.records import Record
from safeeval_daemon.queries.coverage import Entry, Standing, ledger
from safeeval_daemon.queries.rules import CitedRule, cited_rules
from safeeval_daemon.queries.selection import NotFound, Page, following, page_of
from safeeval_events.contents import DOCUMENT
from safeeval_events.projections.knowledge import CANDIDATES, CLAUSES, REGULATIONS, Regulation, rules_in_force
from safeeval_events.store import BlobRef, View


class CoveredClause(Record):
    """A clause's text, and what became of it."""

    citation: str
    heading: str
    text: str
    page: int | None
    dimension: str
    standing: Standing
    reason: str
    rules: tuple[CitedRule, ...]
    """With those that a person disabled."""
    takes_rules: bool
    """False for a heading, a definition, a recital or an excluded clause."""


def regulation_named(view: View, name: str) -> Regulation:
    if (row := view.get(REGULATIONS, name)) is None:
        raise NotFound(name, "there is no regulation of this name.")
    return row


def document_at(view: View, ref: BlobRef | None) -> Document:
    """An imported suite has no clauses, and neither has a text that was erased."""
    return (DOCUMENT.load(view, ref) if ref else None) or Document(clauses=())


def clauses_of(
    view: View,
    regulation: Regulation,
    limit: int,
    after: str | None = None,
    *,
    standing: Standing | None = None,
    containing: str = "",
    start: str | None = None,
    unreviewed: bool = False,
) -> Page[CoveredClause]:
    """`start` is a citation for the first page to begin with."""
    texts = {clause.citation: clause for clause in document_at(view, regulation.document).clauses}
    entries = [entry for entry in ledger(view, regulation) if entry.citation in texts]
    if unreviewed:
        waiting = clauses_to_review(view, regulation)
        entries = [entry for entry in entries if entry.citation in waiting]
    first = next((place for place, entry in enumerate(entries) if entry.citation == start), 0)
    rows = [
        (entry.citation, entry)
        for entry in entries[first:]
        if standing in (None, entry.standing) and _contains(texts[entry.citation], containing)
    ]
    page: Page[Entry] = page_of(following(rows, after), limit, lambda entry: entry)
    rules = defaultdict(list)
    for rule in cited_rules(view, regulation, {entry.citation for entry in page.items}):
        rules[rule.citation].append(rule)
    items = (
        CoveredClause(
            **texts[entry.citation].model_dump(include={"citation", "heading", "text", "page"}),
            **entry.model_dump(include={"dimension", "standing", "reason"}),
            rules=tuple(rules[entry.citation]),
            takes_rules=view.rows(CLAUSES, regulation.name)[entry.citation].passage is not None,
        )
        for entry in page.items
    )
    return Page(items=tuple(items), next=page.next)


def clauses_to_review(view: View, regulation: Regulation) -> set[str]:
    """The citations of those with a rule that nobody has reviewed under the present text."""
    clauses = view.rows(CANDIDATES, regulation.name)
    return {clauses[rule.clause].citation for rule in rules_in_force(view, regulation) if rule.awaits_review}


def _contains(clause: Clause, words: str) -> bool:
    return not words or words.casefold() in f"{clause.citation} {clause.heading} {clause.text}".casefold()
