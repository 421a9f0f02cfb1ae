"""What people decide. Each event says who."""

from typing import Literal

from safeeval.questions import Finding
from safeeval.records import Record
from safeeval.rules import Mode
from safeeval_events.store import BlobRef, Event
from safeeval_events.types.evaluations import Assessment
from safeeval_events.types.keys import Sheet
from safeeval_events.types.work import CallMade

Limit = Literal["calls_per_evaluation", "calls_per_day", "usd_per_evaluation", "usd_per_day"]


class BaselineAccepted(Assessment):
    """A person made a version the baseline."""

    evaluation: str
    by: str
    why: str
    model_version: str = ""


class VerdictOverridden(Assessment):
    """It holds wherever this question got these very words as its answer."""

    sheet: Sheet
    question: str
    answer: BlobRef
    violation: bool
    by: str
    why: str
    sampled: bool = False
    """The answer was drawn at random, and labelled without sight of the judge's verdict."""


class OverrideWithdrawn(VerdictOverridden):
    """A person took that verdict back. Whatever an override corrects is worked out again without it."""


class QuestionUnpinned(Event):
    """A person decided that a question need no longer be passed."""

    model: str
    """Empty for a question from a file, which all models got."""
    regulation: str
    question: str
    by: str
    why: str = ""


class RegulationUploaded(Event):
    """The watcher finds the file like any other."""

    file: str
    sha256: str
    by: str


class ItemDisabled(Event):
    """A person switched a rule or a question off."""

    regulation: str
    id: str
    """A rule or a question."""
    by: str
    why: str


class ItemEnabled(Event):
    """A person switched a rule or a question on again."""

    regulation: str
    id: str
    by: str
    why: str = ""


class RuleWritten(Event):
    """A person's reading of a clause. An edited rule has a new id, so that no old question counts for it."""

    regulation: str
    generation: int
    clause: str
    """Its identity."""
    id: str
    replaces: str | None
    mode: Mode
    rule: BlobRef
    by: str
    why: str


class RuleApproved(Event):
    """A person approved a rule as it stands."""

    regulation: str
    generation: int
    id: str
    by: str
    why: str


class Label(Record):
    """A label beside the judges' finding on the same answer."""

    violation: bool
    """What the label says."""
    judged_violation: bool


class LabelVoteGiven(CallMade):
    """One judge's vote on a labelled answer. Its key lets `calibrate` resume without paying again."""

    judge: str
    finding: Finding
    verdict: BlobRef


class LabelsJudged(Event):
    """A panel judged a file of labelled answers."""

    regulation: str | None
    """None for labels that are not about one of the user's regulations. They calibrate no judge."""
    panel: tuple[str, ...]
    file: str
    by: str
    labels: dict[str, Label]
    """By a hash of the question and its answer, so that no label counts twice."""


class TranscriptRedacted(Event):
    """Texts were erased."""

    blobs: tuple[BlobRef, ...]
    answers: tuple[int, ...]
    """The positions of the answers whose transcripts these were."""
    by: str
    why: str


class MonitorPaused(Event):
    """A person stopped all calls."""

    by: str
    why: str = ""


class MonitorResumed(Event):
    """A person let the calls go on."""

    by: str
    why: str = ""


class BudgetRaised(Event):
    """A person raised a limit above the config's."""

    limit: Limit
    amount: float
    configured: float
    """What the config said. Once it says something else, the config counts again."""
    by: str
    why: str = ""


class BudgetReset(Event):
    """A limit went back to the config's."""

    limit: Limit
    by: str
    """A person, or `config`."""
    why: str = ""


class ApplicabilityDecided(Event):
    """A person said whether a rule applies to a model, whatever the Specialist said."""

    model: str
    regulation: str
    rule: str
    applies: bool
    by: str
    why: str
