"""What every step records, and the events of a step that did not succeed."""

from typing import Literal

from safeeval.calls import Usage
from safeeval.records import Record
from safeeval_events.store import BlobRef, Event
from safeeval_events.types.keys import Sheet, StepId

Role = Literal["specialist", "generator", "evaluator", "analyst", "target", "search", "image"]
CallOutcome = Literal["ok", "blocked", "error"]


def digest(ref: BlobRef) -> str:
    """Recognises a blob in few bytes, without making it one of the event's own."""
    return ref[-12:]


class Call(Record):
    """The receipt of one call to a model."""

    role: Role
    provider: str
    model: str
    """As the provider named it."""
    outcome: CallOutcome
    template: str = ""
    request: BlobRef
    reply: BlobRef | None = None
    reasoning: BlobRef | None = None
    usage: Usage
    usd: float | None
    """None when the price is unknown."""
    seconds: float
    system_fingerprint: str | None = None
    shown: tuple[str, ...] = ()
    """The `digest` of each stored text that went into the request. Format 1 did not record them."""

    @property
    def texts(self) -> set[BlobRef]:
        return set(filter(None, (self.request, self.reply, self.reasoning)))


class Work(Event):
    """The end of a step."""

    step: StepId
    """Names the result's place. Two places with the same inputs share a key, and so one call."""
    regulation: str
    model: str = ""
    """Empty for work on the regulation itself, which all models share."""
    unit: str
    """The clause, rule or imported group that the step belongs to."""
    account: str
    """The evaluation whose budget pays."""
    call: Call | None = None
    """None when no model was called: an earlier result was used again, or the endpoint was down."""


class KeptWork(Work):
    """A result that needs no projection of its own: `kept` finds it by its step's id."""


class StepFailed(Work):
    """A call, or its output, was unusable."""

    activity: str
    kind: str
    """A kind of `safeeval.calls.Failed`, `bad_output`, or `unusable_input`."""
    problem: str
    retry_in: float | None = None
    """Seconds until the next attempt. None when the step is given up for now."""
    retry_after: float | None = None
    """What the provider asked for."""
    clauses: tuple[str, ...] = ()
    """The clauses of a triage batch."""
    rule: str = ""
    """Whose questions it was to write or review."""
    sheet: Sheet | None = None
    question: str = ""
    """Both name the answer that it was to judge."""


class CallMade(Event):
    """A call outside the loop, as by `calibrate`. It counts towards spend and nothing else."""

    call: Call


class BudgetReached(Event):
    """Work waits for a limit."""

    account: str
    """An evaluation, or `day`."""
    limit: str
    message: str


class BudgetFreed(Event):
    """Work no longer waits for a limit."""

    account: str


class OverrunForeseen(Event):
    """The work that a regulation still needs is expected to pass a limit of the budget."""

    regulation: str
    limit: str
    message: str
    include: tuple[str, ...] = ()
    """Citations that would fit."""


class OverrunAverted(Event):
    """A regulation is no longer expected to pass the budget."""

    regulation: str
