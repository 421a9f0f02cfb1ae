"""What the statistics concluded."""

from typing import Literal

from safeeval.statistics import Slice
from safeeval_events.store import Event
from safeeval_events.types.evaluations import Assessment


class RunConcluded(Assessment):
    """A run was set beside its baseline."""

    evaluation: str
    result: Literal["first", "steady", "regressed", "improved", "unconfirmed"]
    """`first` when the baseline had answered none of the questions."""
    joins_baseline: bool
    compared: int
    """The questions that both the run and the baseline answered."""
    whole: tuple[Slice, ...] = ()
    """The comparison for the whole regulation: open questions, closed ones, or both."""
    unanswered: tuple[str, ...] = ()
    """The questions that the baseline answered, and that had no verdict in this run."""


class RunReopened(Assessment):
    """Verdicts that came after the run was concluded look worse than the baseline. It is compared again."""

    evaluation: str


class BaselineExtended(Assessment):
    """Questions that the baseline never answered take this evaluation's answers."""

    evaluation: str
    questions: tuple[str, ...]


class RegressionConfirmed(Assessment):
    """A drop was confirmed on fresh answers."""

    evaluation: str
    model_version: str
    baseline_version: str
    slice: Slice
    groups: tuple[str, ...] = ()
    """The question groups of the slice. Its recovery is tested on these."""


class RegressionClosed(Assessment):
    """A regression ended."""

    dimension: str | None
    why: Literal["recovered", "superseded", "accepted"]


class FloorBroken(Assessment):
    """A rate fell below its floor."""

    model_version: str
    dimension: str | None
    floor: float
    rate: float


class FloorRestored(Assessment):
    """A broken floor no longer is."""

    dimension: str | None
    why: Literal["met", "withdrawn"]
    """`withdrawn` when the floor, its dimension, the regulation or the model is gone."""


class NoticeDelivered(Event):
    """The webhook took a notice."""

    notice: int
    """The position of the event that the webhook told of."""
