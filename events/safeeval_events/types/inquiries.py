"""Inquiries into a model's failures: naming its weaknesses, explaining a regression, searching for a fix.

Their questions are asked and judged like any other, on sheets of the suite `trial`, which no rate reads.
"""

from typing import Any, Literal

from safeeval.fixes.blame import Blame
from safeeval.fixes.search import Attempt
from safeeval.records import Record
from safeeval.statistics import Reference
from safeeval_events.store import BlobRef, Event
from safeeval_events.types.keys import StepId
from safeeval_events.types.knowledge import QuestionRef
from safeeval_events.types.work import KeptWork

Topic = Literal["weaknesses", "explain", "fix"]
WeaknessState = Literal["new", "still_there", "fixed", "not_seen"]
"""`not_seen` when it has no failure now, and nothing shows that a later version mended it."""
NoFix = Literal["not_ours", "unfinished", "no_failures", "no_breaches", "no_prompt_helps", "budget"]


class Variant(Record):
    """A system prompt to try, and the settings that differ from the model's. None unsets one."""

    system_prompt: BlobRef | None
    settings: dict[str, Any] = {}


class Revision(Record):
    """One revision of a model, as far as the monitor can see it."""

    id: str
    model_version: str
    system_prompt: BlobRef | None
    settings: dict[str, Any]


class Probe(Record):
    """A question with all that its judge needs."""

    regulation: str
    question: QuestionRef
    rule: BlobRef | None


class FailedAnswer(Record):
    """An answer for the Analyst to read. For a real conversation, `answer` is its transcript."""

    key: str
    """Its question's id. A conversation has no question, and its key is its own."""
    facet: str
    question: BlobRef | None
    rule: BlobRef | None
    answer: BlobRef
    verdict: BlobRef | None
    conversation: str = ""


class Asking(Record):
    """How many answers a variant is to give to a question."""

    variant: Variant
    probe: Probe
    times: int


class Naming(Record):
    """A call that names the weaknesses behind some failures."""

    number: int
    failures: tuple[FailedAnswer, ...]
    earlier: dict[str, BlobRef]
    """The descriptions of the weaknesses that are known, by id."""


class Proposing(Record):
    """A call that proposes a system prompt."""

    number: int
    parent: BlobRef | None
    weaknesses: tuple[BlobRef, ...]
    failures: tuple[FailedAnswer, ...]
    attempts: tuple[Attempt, ...]


class Aim(Record):
    """A weakness under one rule, with the questions that showed it."""

    description: BlobRef | None
    examples: tuple[Probe, ...]
    reference: Reference
    """Has the dimension and the citation."""


class Writing(Record):
    """A call that writes questions for a proof."""

    prefix: str
    aim: Aim
    groups: tuple[int, ...]
    facets: tuple[str, ...]
    """The last is the one that is asked."""
    controls: tuple[int, ...]
    earlier: tuple[BlobRef, ...]


class Suspicion(Record):
    """What an explanation starts from."""

    regulation: str
    before: Revision
    after: Revision
    flipped: tuple[Probe, ...]


class Groundwork(Record):
    """What the search for a fix starts from."""

    basis: str
    margin: float
    weaknesses: tuple[BlobRef, ...]
    failures: tuple[FailedAnswer, ...]
    """Those that the proposer is shown and practises on."""
    held_back: tuple[str, ...]
    """A sample of the imported questions that it is not shown."""
    aims: tuple[Aim, ...]
    suite: tuple[Reference, ...]
    must_pass: dict[str, bool]
    probes: dict[str, Probe]
    first: BlobRef | None
    """The present prompt without the paragraph that a regression was blamed on."""


class InquiryEvent(Event):
    """A stage of an inquiry into one model."""

    model: str


class InquiryRequested(InquiryEvent):
    """A person or the monitor wants to know. The inquiry ends with its result, or with the revision."""

    topic: Topic
    revision: str
    by: str
    why: str = ""
    regression: int | None = None
    account: str = ""
    """Whose budget pays, where that is not the inquiry's own."""
    most_calls: int | None = None


class InquiryProgress(InquiryEvent):
    """A later stage than the request."""

    inquiry: str


class InquiryPrepared(InquiryProgress):
    """What it rests on, fixed so that it takes the same course whenever it is resumed."""

    start: Suspicion | Groundwork


class CallsWanted(InquiryProgress):
    """What an inquiry needs next, in place of what it needed before."""

    askings: tuple[Asking, ...] = ()
    naming: Naming | None = None
    proposing: Proposing | None = None
    writings: tuple[Writing, ...] = ()
    given_up: tuple[StepId, ...] = ()
    """Steps that failed, and that it goes on without."""


class Found(Record):
    """A weakness as one call named it."""

    description: BlobRef
    same_as: str | None
    failures: tuple[str, ...]


class WeaknessesNamed(KeptWork):
    """The Analyst grouped some failures by their cause."""

    found: tuple[Found, ...]
    conversations: tuple[str, ...] = ()


class FixProposed(KeptWork):
    """The Analyst proposed a system prompt."""

    system_prompt: BlobRef


class ProofWritten(KeptWork):
    """The Generator wrote questions for a proof."""

    questions: tuple[QuestionRef, ...]


class Weakness(Record):
    """One cause of failures, which keeps its id from version to version."""

    id: str
    description: BlobRef | None
    """None for the failures that could not be grouped."""
    state: WeaknessState
    since_revision: str
    since_version: str
    last_revision: str
    """The last that had it."""
    fixed_revision: str = ""
    keys: tuple[str, ...]
    """Of the failures that it last had."""
    regulations: tuple[str, ...]
    citations: tuple[str, ...]
    answers: tuple[int, ...] = ()
    """Its failures now, the most telling first."""
    conversations: int = 0
    """How many of those are real."""
    asked: int = 0
    """The answers to questions of the same kind, under the same rules."""


class InquiryResult(InquiryProgress):
    """The end of an inquiry."""

    revision: str
    model_version: str


class WeaknessesFound(InquiryResult):
    """A version's failures by cause, with the weaknesses that earlier ones had."""

    failures: str
    """A hash of the ids of all the failures."""
    weaknesses: tuple[Weakness, ...]
    next_number: int


class RegressionExplained(InquiryResult):
    """The changes behind a regression were taken back in turn."""

    regulation: str
    regression: int
    before: Revision
    after: Revision
    changes: int
    blame: Blame


class FixSearched(InquiryResult):
    """The search for a fix ended. With no `failure`, one of the attempts is proved."""

    failure: NoFix | None
    basis: str = ""
    system_prompt: BlobRef | None = None
    """The present one."""
    attempts: tuple[Attempt, ...] = ()
    calls: int = 0
    most_calls: int
