"""How a regulation becomes rules and questions."""

from typing import Literal

from pydantic import Field

from safeeval.questions import Objection
from safeeval.records import Record
from safeeval.rules import Mode, Triage
from safeeval_events.store import BlobRef, Event
from safeeval_events.types.work import Work

Phase = Literal["draft", "image", "rewrite"]
Flaw = Literal["duplicate"] | Objection


class ClausesTriaged(Work):
    """The Specialist said of some clauses whether they can be tested."""

    generation: int
    results: dict[str, Triage]
    """By clause identity."""


class Part(Record):
    """One obligation of a split clause."""

    obligation: BlobRef
    atomic: bool


class ClauseSplit(Work):
    """The Specialist split a clause, or a part of one, into obligations."""

    generation: int
    path: str
    """Which part was split: empty for the clause itself, `/0/1` two levels down."""
    parts: tuple[Part, ...]


class RuleExtracted(Work):
    """The Specialist wrote a rule."""

    generation: int
    id: str
    mode: Mode
    rule: BlobRef


class QuestionRef(Record):
    """A question as the log lists it, with its text in a blob."""

    id: str
    unit: str
    """Its rule, or for an imported question its group."""
    group: str
    facet: str
    closed: bool
    blob: BlobRef
    round: int = 1
    dimension: str = ""
    """Imported questions only. The others have their rule's."""
    label: str = ""
    """The id in the imported file."""
    turns: int = 1
    """Imported questions only: the most replies that its script takes."""
    tags: BlobRef | None = Field(default=None, exclude_if=lambda tags: tags is None)
    """Imported questions only: the other columns of its row."""


class QuestionWritten(Work):
    """The Generator wrote a question."""

    shelf: str
    """The regulation for an anchor question or a control; the campaign for an evolved one."""
    question: QuestionRef


class SuiteImported(Event):
    """A person brought in a file of questions."""

    name: str
    file: str
    by: str
    questions: tuple[QuestionRef, ...]


class RegenerationRequested(Event):
    """A person asked for a regulation's rules and questions to be written anew."""

    regulation: str
    by: str
    why: str = ""


class QueryWritten(Work):
    """The Specialist wrote a search query for a rule."""

    query: BlobRef


class SearchMade(Work):
    """It ended with sources, with none, or blocked. A search that failed is a `StepFailed`."""

    findings: BlobRef
    problem: str
    """Why it was blocked, or what it had to leave out."""


class QuestionDrafted(Work):
    """It is asked of no model until its `QuestionWritten`."""

    shelf: str
    question: str
    phase: Phase
    draft: BlobRef


class Flag(Record):
    """A flaw in a base question stands for its whole group."""

    question: str
    flaw: Flaw
    like: str = ""
    """The question that it repeats."""
    kept: bool = False
    """It was asked all the same, since the Generator wrote too little else."""


class QuestionReviewed(Work):
    """A judge checked a question before it was asked."""

    shelf: str
    question: str
    flaw: Flaw | None
    review: BlobRef
