"""The answers, the judges' votes on them, and what people said instead."""

from collections.abc import Sequence

from safeeval.questions import Finding, Outcome, majority, outcome_of
from safeeval.records import Record
from safeeval_events.projections.folding import Projection
from safeeval_events.projections.inputs import MODELS, settings_of
from safeeval_events.store import BlobRef, Recorded, Table, Tables, View
from safeeval_events.types import (
    AnswerReceived,
    OverrideWithdrawn,
    RowKey,
    TranscriptRedacted,
    VerdictGiven,
    VerdictOverridden,
)


class Vote(Record):
    """One judge's finding on an answer."""

    finding: Finding
    verdict: BlobRef


class Answer(Record):
    """A target's answer, and the votes on it so far."""

    blob: BlobRef
    position: int
    grade: Outcome | None = None
    led_by: str = ""
    context: str = ""
    """The key in `CONTEXTS` of the purpose and the facts as they stood when it was given."""
    votes: dict[str, Vote] = {}
    """By judge. Those of earlier judges stay, so that going back to one costs nothing."""

    def was_led_like(self, led_by: str) -> bool:
        """Another Generator presses in other ways, so its conversations answer another question."""
        return not (self.led_by and led_by) or self.led_by == led_by


class Redacted(Record):
    """Marks an answer whose text was erased."""

    panel: tuple[str, ...]
    """The last judges who could read the answer."""


ANSWERS = Table("answers", Answer)
"""By sheet, then question."""
OVERRIDES = Table("overrides", VerdictOverridden)
REDACTED = Table("redacted", Redacted)
"""By the answer's position."""
projection = Projection()


def panel_finding(answer: Answer, panel: Sequence[str]) -> Finding | None:
    return majority([vote.finding for judge in panel if (vote := answer.votes.get(judge))], len(panel))


def outcome_before_redaction(view: View, answer: Answer) -> Outcome | None:
    """A later judge cannot read it. Leaving it out would let a redaction raise the rate."""
    redacted = view.get(REDACTED, str(answer.position))
    finding = panel_finding(answer, redacted.panel) if redacted else None
    return outcome_of(finding) if finding else None


class Scorer:
    """Gives answers their outcome, under the current judges and one regulation's overrides."""

    def __init__(self, view: View, regulation: str) -> None:
        self.panel = settings_of(view).panel
        self._overrides = view.rows(OVERRIDES, regulation)

    def override(self, question: str, answer: Answer) -> VerdictOverridden | None:
        return self._overrides.get(RowKey(question, answer.blob)) if self._overrides else None

    def outcome(self, question: str, answer: Answer | None) -> Outcome:
        if answer is None:
            return "error"
        if override := self.override(question, answer):
            return "failed" if override.violation else "passed"
        if answer.grade:
            return answer.grade
        return outcome_of(panel_finding(answer, self.panel))

    def deciding_vote(self, answer: Answer) -> Vote | None:
        """A vote that agrees with the panel, whose rationale can stand for it."""
        finding = panel_finding(answer, self.panel)
        votes = (answer.votes.get(judge) for judge in self.panel)
        return next((vote for vote in votes if vote and vote.finding == finding), None)


@projection.on(AnswerReceived)
def _answer_received(tables: Tables, recorded: Recorded[AnswerReceived]) -> None:
    event = recorded.event
    context = model.context if (model := tables.get(MODELS, event.model)) else ""
    answer = Answer(
        blob=event.answer, position=recorded.position, grade=event.grade, led_by=event.led_by, context=context
    )
    tables.put(ANSWERS, event.question, answer, event.sheet)


@projection.on(VerdictGiven)
def _verdict_given(tables: Tables, recorded: Recorded[VerdictGiven]) -> None:
    event = recorded.event
    if answer := tables.get(ANSWERS, event.question, event.sheet):
        votes = {**answer.votes, event.judge: Vote(finding=event.finding, verdict=event.verdict)}
        tables.put(ANSWERS, event.question, answer.model_copy(update={"votes": votes}), event.sheet)


@projection.on(VerdictOverridden)
def _verdict_overridden(tables: Tables, recorded: Recorded[VerdictOverridden]) -> None:
    event = recorded.event
    key = RowKey(event.question, event.answer)
    if isinstance(event, OverrideWithdrawn):
        tables.delete(OVERRIDES, key, event.regulation)
    else:
        tables.put(OVERRIDES, key, event, event.regulation)


@projection.on(TranscriptRedacted)
def _transcript_redacted(tables: Tables, recorded: Recorded[TranscriptRedacted]) -> None:
    row = Redacted(panel=settings_of(tables).panel)
    for position in map(str, recorded.event.answers):
        if tables.get(REDACTED, position) is None:
            tables.put(REDACTED, position, row)
