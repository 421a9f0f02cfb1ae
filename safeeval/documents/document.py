"""A document as it is stored: clauses with their context already worked out."""

import difflib
import re
import unicodedata
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import Literal

from safeeval.documents.blocks import Aside, Kind
from safeeval.documents.structure.numerals import value_of
from safeeval.documents.structure.vocabulary import FAMILY_OF_WORD, SUBDIVISION_WORDS
from safeeval.errors import InputError
from safeeval.records import Record
from safeeval.rules import Excerpt, Passage

Role = Literal["candidate", "recital", "definition", "lead_in", "heading"]
_CONTEXT_CHARACTERS = 4000
_SHORTEST_EXCERPT = 200
_TOKEN = re.compile(r"§|\d+[a-z]?\b|\d+|[^\W\d_]+")
_CHINESE_PARAGRAPH = re.compile(r"第[^第条]+款")
_ARTICLE_LIKE = {"article", "section", "sign", "rule"}
_DOUBTS = {
    "gap": "The numbering has gaps, so a clause may be missing or joined to another",
    "repeat": "A number occurs twice, so a reference or a contents entry may have been read as a clause",
    "long": "One clause holds most of the text, so the numbering within it may have been missed",
    "omitted": "Much of the text is left out of the clauses",
    "illegible": "A picture could not be read, so any text in it is left out",
}
_MOST_NAMED = 5
Key = tuple[str, ...]


class Clause(Record):
    """One cited part of a document: an article, a paragraph or a point."""

    citation: str
    kind: Kind = "provision"
    heading: str = ""
    text: str = ""
    """Its own words, a paragraph to a line."""
    page: int | None = None
    parent: str | None = None
    identity: str
    """A hash of all that decides its meaning. No clause number is part of it."""
    wording: str = ""
    """A hash of its own heading and words alone, with the numbers of cross-references left out."""
    number: str = ""
    role: Role = "candidate"
    """What structure alone tells about it. Only a candidate can hold a duty."""
    dimension: str = ""
    """The short name of the article or section that holds it."""
    lead_in: str = ""
    """The parent's words that introduce it."""
    closing: str = ""
    """The parent's words that follow its list and govern it."""
    terms: tuple[str, ...] = ()
    """The defined terms that it or a lead-in above it uses."""
    references: tuple[str, ...] = ()
    """The clauses that its own words point to, in the order of the text."""
    inherited_references: tuple[str, ...] = ()
    """The clauses that a lead-in or closing words above it point to."""


class Definition(Record):
    """A term that the document defines, and the words that define it."""

    term: str
    citation: str
    text: str


class Omission(Record):
    """Text that is in the file and in no clause, such as a footnote."""

    kind: Aside
    text: str
    page: int | None = None


class Doubt(Record):
    """A sign that the file was misread."""

    kind: Literal["gap", "repeat", "long", "omitted", "illegible"]
    detail: str
    citation: str = ""
    """Empty when it bears on the whole document."""


class Document(Record):
    """A regulation, read into clauses."""

    title: str = ""
    language: str = ""
    clauses: tuple[Clause, ...]
    definitions: tuple[Definition, ...] = ()
    omitted: tuple[Omission, ...] = ()
    """All text that was kept out of the clauses."""
    doubts: tuple[Doubt, ...] = ()

    def warnings(self, include: Sequence[str] = ()) -> tuple[str, ...]:
        """A sentence for each kind of doubt that bears on these clauses, or on the whole."""
        chosen = {"", *self.select(include)} if include else None
        details: dict[str, list[str]] = {}
        for doubt in self.doubts:
            if chosen is None or doubt.citation in chosen:
                details.setdefault(_DOUBTS[doubt.kind], []).append(doubt.detail)
        return tuple(
            f"{words}: {'; '.join(found[:_MOST_NAMED])}"
            + (f"; and {len(found) - _MOST_NAMED:,} more." if len(found) > _MOST_NAMED else ".")
            for words, found in details.items()
        )

    def clause(self, citation: str) -> Clause:
        if citation not in self._by_citation:
            raise InputError(citation, "the document has no clause with this citation.")
        return self._by_citation[citation]

    def passage(self, citation: str) -> Passage:
        """A clause with its lead-in, the definitions that it uses and the clauses that it points to."""
        clause = self.clause(citation)
        line = list(self.upwards(clause))
        closings = [(f"{c.parent}, closing words", c.closing) for c in line if c.closing]
        # A clause that introduces a list and says more besides makes no sense without the list.
        points = [(c.citation, self._in_full(c)) for c in self._children.get(citation, ()) if c.lead_in]
        targets = dict.fromkeys((*clause.references, *clause.inherited_references))
        cited = [(target, self._in_full(self.clause(target))) for target in targets if target != citation]
        defined = [(d.citation, d.text) for term in clause.terms for d in self._by_term[term]]
        return Passage(
            citation=citation,
            heading=next((c.heading for c in line if c.heading), ""),
            text=clause.text or clause.heading,
            lead_in=tuple(c.lead_in for c in reversed(line) if c.lead_in),
            definitions=_fitted(defined),
            references=_fitted(list(dict(closings + cited + points).items())),
        )

    def select(self, include: Sequence[str]) -> frozenset[str]:
        """The citations at or under each entry, which is a citation or a heading."""
        named = [clause for entry in include for clause in find(self.clauses, entry)]
        return frozenset(inner.citation for clause in named for inner in self._downwards(clause))

    @cached_property
    def _by_citation(self) -> dict[str, Clause]:
        return {clause.citation: clause for clause in self.clauses}

    @cached_property
    def _children(self) -> dict[str | None, list[Clause]]:
        children: dict[str | None, list[Clause]] = {}
        for clause in self.clauses:
            children.setdefault(clause.parent, []).append(clause)
        return children

    @cached_property
    def _by_term(self) -> dict[str, list[Definition]]:
        by_term: dict[str, list[Definition]] = {}
        for definition in self.definitions:
            by_term.setdefault(definition.term, []).append(definition)
        return by_term

    def upwards(self, clause: Clause) -> Iterator[Clause]:
        yield clause
        if clause.parent is not None:
            yield from self.upwards(self.clause(clause.parent))

    def _downwards(self, clause: Clause) -> Iterator[Clause]:
        yield clause
        for child in self._children.get(clause.citation, ()):
            yield from self._downwards(child)

    def _in_full(self, clause: Clause) -> str:
        lines, size = [], 0
        for inner in self._downwards(clause):
            number = f"({inner.number})" if inner.number and inner is not clause else ""
            lines.append(" ".join(filter(None, (number, inner.heading, inner.text))))
            size += len(lines[-1]) + 1
            if size > _CONTEXT_CHARACTERS:
                break
        return "\n".join(filter(None, lines))


def _fitted(excerpts: list[tuple[str, str]]) -> tuple[Excerpt, ...]:
    """Shares the room out so that short excerpts stay whole and long ones are cut alike."""
    excerpts = excerpts[: _CONTEXT_CHARACTERS // _SHORTEST_EXCERPT]
    room, share = _CONTEXT_CHARACTERS, 0
    for done, size in enumerate(sorted(len(text) for _, text in excerpts)):
        share = room // (len(excerpts) - done)
        if size > share:
            break
        room -= size
    return tuple(
        Excerpt(citation=citation, text=text if len(text) <= share else text[: share - 1] + "…")
        for citation, text in excerpts
    )


def find(clauses: Sequence[Clause], entry: str) -> list[Clause]:
    """Tries the exact citation first, then ever looser readings."""
    wanted = _key(entry)
    bare = wanted[1:] if wanted and wanted[0] in _ARTICLE_LIKE else wanted
    without_paragraph = _key(_CHINESE_PARAGRAPH.sub("", entry))
    readings: list[Callable[[Clause], bool]] = [
        lambda c: c.citation == entry.strip(),
        lambda c: _key(c.citation) == wanted,
        lambda c: wanted in (_key(c.heading), _key(c.dimension), _key(f"{c.citation} {c.heading}")),
        lambda c: _key(c.citation) == without_paragraph,
        lambda c: _key(c.citation) in (bare, ("sign", *bare), ("section", *bare)),
    ]
    for reading in readings if wanted else ():
        if found := [clause for clause in clauses if reading(clause)]:
            return found
    # Principles that are numbered straight through several headings go by their number alone.
    numbered = [c for c in clauses if c.citation.endswith(f", {c.number}") and _key(c.number) == bare]
    if len(numbered) == 1:
        return numbered
    raise InputError(
        f'include "{entry}"', f"no clause has this citation or heading. {_advice(clauses, entry)}"
    )


def _key(text: str) -> Key:
    key: list[str] = []
    for token in _TOKEN.findall(unicodedata.normalize("NFKC", text).casefold()):
        if key and key[-1] in FAMILY_OF_WORD.values() and not token[0].isdigit():
            key.append(str(value_of(token) or token))
        elif token in FAMILY_OF_WORD:
            key.insert(0 if len(key) == 1 and key[0].isdigit() else len(key), FAMILY_OF_WORD[token])
        elif token not in SUBDIVISION_WORDS:
            key.append(token)
    return tuple(key)


def _advice(clauses: Sequence[Clause], entry: str) -> str:
    names = {name.casefold(): name for c in clauses for name in (c.citation, c.heading) if name}
    near = [names[name] for name in difflib.get_close_matches(entry.casefold(), names, n=3, cutoff=0.5)]
    hint = "Did you mean " + " or ".join(f'"{name}"' for name in near) + "? " if near else ""
    return f"{hint}`safeeval clauses FILE` lists them all."
