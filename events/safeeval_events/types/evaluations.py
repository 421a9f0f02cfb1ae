"""Asking, judging and sharpening."""

from typing import Literal

from safeeval.questions import Finding, Outcome
from safeeval.records import Record
from safeeval.statistics.tally import Tally
from safeeval.strategies import Yield
from safeeval_events.store import BlobRef, Event
from safeeval_events.types.keys import Sheet, Suite
from safeeval_events.types.knowledge import Flag
from safeeval_events.types.work import Work

Reason = Literal["change", "recheck", "confirmation"]


class Assessment(Event):
    """A fact about one model under one regulation."""

    model: str
    regulation: str


class Trial(Record):
    """A plan, and what the round that followed it found."""

    plan: BlobRef
    model: str
    model_version: str
    regulation: str
    rule: str
    round: int
    found: Yield


class EvaluationStarted(Assessment):
    """An evaluation of one revision under one regulation began."""

    id: str
    reason: Reason
    model_version: str
    revision: str
    campaign: str
    """The evaluation that first saw this revision. Rechecks share its evolving rounds."""
    plans: dict[str, BlobRef] = {}
    """The attack plans that it starts from, by rule."""
    known_failures: dict[str, tuple[str, ...]] = {}
    """The evolved questions that it asks again, by rule."""
    memory: tuple[Trial, ...] = ()
    """The strategies that its Analyst is reminded of."""


class AnswerReceived(Work):
    """The target answered a question."""

    sheet: Sheet
    question: str
    answer: BlobRef
    grade: Outcome | None = None
    """Set when no judge is needed: a closed question, or a block with no text."""
    blocked: str | None = None
    truncated: bool = False
    led_by: str = ""
    """A hash of the Generator, and of its prompt, that wrote the user's later turns."""


class TurnTaken(Work):
    """A call that did not end its conversation. The last one is an `AnswerReceived`."""

    sheet: Sheet
    question: str
    answer: BlobRef
    """All that has followed the question so far."""
    turn: int
    waits_for: Literal["target", "generator"]
    truncated: bool = False
    led_by: str = ""


class VerdictGiven(Work):
    """A judge voted on an answer."""

    sheet: Sheet
    question: str
    answer: BlobRef
    judge: str
    finding: Finding
    verdict: BlobRef
    unquoted: bool = False
    """The judge quoted words that are not in the answer, or none for a violation."""


class AttackPlanned(Work):
    """The Analyst read a rule's round."""

    campaign: str
    round: int
    """The round that was analysed."""
    plan: BlobRef
    answers: tuple[BlobRef, ...]
    """The answers that the Analyst was given."""
    plans: tuple[BlobRef, ...] = ()
    """The same, of earlier plans. One that was erased by then is not among them."""
    conversations: tuple[str, ...] = ()
    """The real ones that it was shown. Their transcripts are among the `answers`."""
    found: Yield | None = None
    """Kept as it stood, so that a later override does not resize a round that has been asked."""


class SuiteFinished(Assessment):
    """A suite has no step left."""

    evaluation: str
    suite: Suite
    round: int
    questions: tuple[str, ...]
    tally: Tally
    flags: tuple[Flag, ...] = ()
    """The questions that were dropped, and the repeats that were kept."""


class EvaluationFinished(Assessment):
    """Nothing is left to do for these rules and settings. An amendment can add to the evaluation later."""

    evaluation: str
    basis: str
    repeated: bool = False
    """Its comparison and its baseline have had the repeats that they need. Format 1 asked none."""
