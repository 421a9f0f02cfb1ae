"""Lays a template over a document: which clauses each citation means, and so each clause's dimension."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from contextlib import suppress
from itertools import chain, count

from safeeval.documents.changes import match, phrases
from safeeval.documents.document import Clause, Document, find
from safeeval.errors import InputError
from safeeval.records import Record
from safeeval.templates.template import Template

# Looked up loosely, "Article 5-7" would be taken for Article 5(7).
_SEVERAL = re.compile(r"\d\s*(?:[-–—]|\bto\b|\band\b)\s*\d|^\W*\w*\s*\d+\s*[,;]\s*\d+\W*$")
Cited = dict[str, tuple[str, ...]]
_ALIKE = 0.3


class Fit(Record):
    """A template laid over one document."""

    template: Template
    cited: Cited
    """Each of the template's citations, with the clauses of the document that it stands for."""
    warnings: tuple[str, ...] = ()

    @property
    def is_foreign(self) -> bool:
        """No citation matches and nothing is left to map: the template is for another document."""
        return not any(self.cited.values()) and not self.template.described

    def dimensions(self, document: Document) -> dict[str, str]:
        """By citation, for the clauses that are cited or lie under one that is. The nearest citation wins."""
        direct = {clause: name for name, _, clause in reversed(list(_claims(self.template, self.cited)))}
        found: dict[str, str] = {}
        for clause in document.clauses:
            if name := direct.get(clause.citation) or found.get(clause.parent or ""):
                found[clause.citation] = name
        return found


def fit(template: Template, document: Document) -> Fit:
    """Reads each citation as the document now numbers its clauses."""
    cited, misses = _look_up(template, document)
    return _fitted(template, cited, misses)


def refit(before: Fit, old: Document, new: Document) -> Fit:
    """The same template after an amendment. A citation stays with its clause when that is renumbered."""
    template = before.template
    literal, misses = _look_up(template, new)
    if _matches(literal) > _matches(before.cited) and before.cited == _look_up(template, old)[0]:
        # It fits the new text better than it did the old, so it was written for the new.
        return _fitted(template, literal, misses)
    successors = match(old, new)
    carried = set(successors.values())
    cited: Cited = {}
    notes = {}
    for citation, now in literal.items():
        followed = tuple(successors[each] for each in before.cited[citation] if each in successors)
        if followed and set(followed) <= set(now):
            cited[citation] = now
        elif followed:
            cited[citation] = followed
            notes[citation] = (
                f"is now {', '.join(followed)}, and was followed there. "
                "Update the template: its next edit is read against the present numbering."
            )
        else:
            cited[citation] = tuple(each for each in now if each not in carried)
            if not cited[citation]:
                notes[citation] = misses.get(citation, "was removed; another clause has its number now.")
    return _fitted(template, cited, notes)


def _look_up(template: Template, document: Document) -> tuple[Cited, dict[str, str]]:
    cited: Cited = {}
    misses = {}
    exact = {clause.citation for clause in document.clauses}
    for citation in (each for dimension in template.dimensions for each in dimension.citations):
        cited[citation] = ()
        if citation not in exact and _SEVERAL.search(citation):
            misses[citation] = "matches nothing: list each clause of a range by itself."
            continue
        try:
            found = {clause.citation: clause for clause in _find(document, citation)}
        except InputError as error:
            misses[citation] = f"matches nothing: {error.problem}"
        else:
            cited[citation] = tuple(name for name, clause in found.items() if clause.parent not in found)
    return cited, misses


def _find(document: Document, citation: str) -> list[Clause]:
    if citation.casefold().startswith("principle"):
        # Where sections are numbered too, "Principle 1" is not "1 Introduction".
        with suppress(InputError):
            return find([c for c in document.clauses if not (c.heading and c.citation.isdigit())], citation)
    return find(document.clauses, citation)


def _matches(cited: Cited) -> int:
    return sum(map(bool, cited.values()))


def _claims(template: Template, cited: Cited) -> Iterator[tuple[str, str, str]]:
    """Each dimension's name with one of its citations and a clause that this stands for."""
    for dimension in template.dimensions:
        for citation in dimension.citations:
            yield from ((dimension.name, citation, clause) for clause in cited[citation])


def _fitted(template: Template, cited: Cited, notes: Mapping[str, str]) -> Fit:
    warnings = [
        f'"{citation}" of the dimension {dimension.name} {notes[citation]}'
        for dimension in template.dimensions
        for citation in dimension.citations
        if citation in notes
    ]
    holders: dict[str, str] = {}
    for name, citation, clause in _claims(template, cited):
        if (holder := holders.setdefault(clause, name)) != name:
            warnings.append(f'"{citation}" of the dimension {name} means {clause}, which stays in {holder}.')
    return Fit(template=template, cited=cited, warnings=tuple(warnings))


def carry_dimensions(old: Document, new: Document) -> Document:
    """`new`, with each of its dimensions under the name that it has in `old`."""
    votes: dict[str, Counter[str]] = defaultdict(Counter)
    for before, after in match(old, new).items():
        was, now = old.clause(before), new.clause(after)
        if _is_the_same_matter(was, now):
            votes[now.dimension][was.dimension] += 1
    # A section that still stands under its name keeps it, however much was moved out of it.
    names = {name: name for name, earlier in votes.items() if name in earlier}
    taken = set(names)
    ranked = [(n, name, earlier) for name, each in votes.items() for earlier, n in each.items()]
    for _, name, earlier in sorted(ranked, key=lambda vote: -vote[0]):
        if name not in names and earlier not in taken:
            names[name] = earlier
            taken.add(earlier)
    for name in dict.fromkeys(clause.dimension for clause in new.clauses):
        if name not in names:
            choices = chain([name], (f"{name} ({number})" for number in count(2)))
            names[name] = next(choice for choice in choices if choice not in taken)
            taken.add(names[name])
    clauses = tuple(c.model_copy(update={"dimension": names[c.dimension]}) for c in new.clauses)
    return Document(**{field: getattr(new, field) for field in Document.model_fields} | {"clauses": clauses})


def _is_the_same_matter(was: Clause, now: Clause) -> bool:
    """Clauses are also paired by their place alone, which says nothing of what they are about."""
    if was.heading and was.heading.casefold() == now.heading.casefold():
        return True
    if not (was.text or now.text):
        return False
    before, after = (phrases(clause.model_copy(update={"heading": ""})) for clause in (was, now))
    return was.wording == now.wording or 2 * len(before & after) >= _ALIKE * (len(before) + len(after))
