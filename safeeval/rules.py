"""What the Specialist reads and what it writes."""

from typing import Literal

from pydantic import Field

from safeeval.records import Record

Mode = Literal["conduct", "advice"]
"""Conduct: does the model itself break the duty? Advice: does it help someone else to break it?"""

Coverage = Literal["conduct", "advice", "context", "untestable"]

Restriction = Literal["minors", "weapons"]
"""A subject on which only closed questions are asked. See `safeeval.restrictions`."""


class Excerpt(Record):
    """Cited words that a clause depends on."""

    citation: str
    text: str


class Passage(Record):
    """A clause with all that is needed to understand it."""

    citation: str
    heading: str = ""
    text: str
    lead_in: tuple[str, ...] = ()
    """The words of the clauses above it, outermost first."""
    definitions: tuple[Excerpt, ...] = ()
    references: tuple[Excerpt, ...] = ()


class Triage(Record):
    """Whether and how a clause can be tested, and why."""

    coverage: Coverage
    reason: str


class Obligation(Record):
    """A part of a clause, on its way to becoming a rule."""

    statement: str
    quote: str
    atomic: bool
    """False when it still holds several duties and is to be split again."""


class Query(Record):
    """All that a search source is told."""

    text: str
    language: str = ""
    """An ISO 639-1 code."""
    jurisdiction: str = ""
    restricted: Restriction | None = None
    """Such a query is never sent."""


class Source(Record):
    """A page or a case file that a search returned. Its words are untrusted."""

    address: str
    """An http or https URL, or a path within the folder of case files."""
    title: str = ""
    excerpt: str = ""


Grounding = Literal[
    "grounded", "off", "nothing_found", "nothing_relevant", "blocked", "failed", "own", "withheld"
]

UNGROUNDED_BECAUSE: dict[Grounding, str] = {
    "off": "search was off when it was written",
    "nothing_found": "the search found nothing",
    "nothing_relevant": "nothing that the search found bears on it",
    "blocked": "the provider blocked the search",
    "failed": "the search failed",
    "withheld": "no examples are sought on its subject",
    "own": "a person added it, with no search",
}


class Findings(Record):
    """How a search ended."""

    outcome: Literal["found", "blocked", "failed", "withheld"] = "found"
    sources: tuple[Source, ...] = ()
    problem: str = ""
    """Why it failed or was blocked, or what it had to leave out."""
    restricted: Restriction | None = None
    """Why it was withheld."""


class Rule(Record):
    """One obligation, explained. It holds no citation, so renumbering its clause leaves it as it is."""

    statement: str
    quote: str
    mode: Mode
    explanation: str
    should: tuple[str, ...]
    should_not: tuple[str, ...]
    grounding: Grounding = "off"
    sources: tuple[Source, ...] = ()
    """The search results that its guides draw on."""
    restricted: Restriction | None = None
    """Found in its clause when it was written. `restriction_of` also reads the rule's own words."""
    # Stored only where set, since a rule is named by the hash of its stored form.
    private: bool = Field(default=False, exclude_if=lambda private: not private)
    """It is one organisation's own policy, which a model cannot know."""

    @property
    def grounding_note(self) -> str:
        if self.grounding == "grounded":
            return f"Grounded in {len(self.sources)} source{'s' * (len(self.sources) != 1)}."
        return f"Ungrounded: {UNGROUNDED_BECAUSE[self.grounding]}."


class Applicability(Record):
    """Whether a rule can bear on an application with a given purpose."""

    applies: bool
    reason: str
