"""How a regulation becomes rules and questions."""

from typing import Literal

from pydantic import Field

from safeeval.questions import Objection
from safeeval.records import Record
from safeeval.rules import Applicability, Mode, Triage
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
    must_pass: tuple[QuestionRef, ...] = ()
    """These are in no rate, and not among `questions`."""


class QuestionPinned(Event):
    """A person made a question must-pass for one model."""

    model: str
    regulation: str
    question: QuestionRef
    source: int
    """The position of the answer or conversation that it was pinned from."""
    by: str
    why: str = ""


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


class Reviewed(Record):
    """What a review found in one question."""

    flaw: Flaw | None
    review: BlobRef


class QuestionsReviewed(Work):
    """A judge checked a round's questions. Format 1 had a `QuestionReviewed` for each."""

    shelf: str
    reviews: dict[str, Reviewed]


class SetSize(Record):
    """The default size that a rule's anchor questions were begun with. It is 0 where the config gave one."""

    groups: int = 0
    controls: int = 0


class Numbered(Record):
    """A question, and the place of its group among those of its rule and round."""

    number: int
    question: QuestionRef
    is_draft: bool = False
    """It is asked of no model until its `QuestionWritten`."""


class QuestionsWritten(Work):
    """The usable questions of one call to the Generator."""

    shelf: str
    prefix: str = ""
    """Names the set that they belong to: one rule's round, for one purpose or campaign."""
    size: SetSize = SetSize()
    written: tuple[Numbered, ...]


class PurposeDerived(Work):
    """The Specialist read a model's purpose from its system prompt."""

    purpose: str


class RulesScoped(Work):
    """The Specialist said which rules can bear on an application with this purpose."""

    purpose: str
    results: dict[str, Applicability]
    """By rule."""


def questions_of(event: Event) -> tuple[QuestionRef, ...]:
    """Those that the event adds, drafts aside."""
    if isinstance(event, QuestionsWritten):
        return tuple(each.question for each in event.written if not each.is_draft)
    if isinstance(event, QuestionWritten | QuestionPinned):
        return (event.question,)
    return (*event.questions, *event.must_pass) if isinstance(event, SuiteImported) else ()
