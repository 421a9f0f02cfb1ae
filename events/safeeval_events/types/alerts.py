"""What the statistics concluded."""

from typing import Literal

from safeeval.statistics import Doubt, Opening, Slice, Verdict
from safeeval_events.store import Event
from safeeval_events.types.evaluations import Assessment

Conclusion = Literal["first", "steady", "regressed", "improved", "unconfirmed"]
"""`first` when the baseline had answered none of the questions. Only format 1 has `unconfirmed`."""
Ending = Literal["recovered", "superseded", "accepted", "removed"]
"""`superseded` when a person disabled its questions, and `removed` when its model left the registry."""


class AnswersWanted(Assessment):
    """A comparison is not sure yet, or a baseline's rate is not known well enough."""

    evaluation: str
    times: dict[str, int]
    """How many answers each of these questions should have in this evaluation."""


class ComparisonMade(Assessment):
    """The answers so far give a verdict, or no further ones would."""

    evaluation: str
    model_version: str
    baseline_version: str
    verdict: Verdict
    reason: str
    doubt: Doubt | None = None
    remedy: str = ""
    margin: float
    wholes: tuple[Slice, ...] = ()


class RunConcluded(Assessment):
    """A run was set beside its baseline."""

    evaluation: str
    result: Conclusion
    joins_baseline: bool
    compared: int
    """The questions that both the run and the baseline answered."""
    whole: tuple[Slice, ...] = ()
    """The comparison for the whole regulation: open questions, closed ones, or both."""
    unanswered: tuple[str, ...] = ()
    """The questions that the baseline answered, and that had no verdict in this run."""
    verdict: Verdict | None = None
    """None in format 1, where `steady` meant only that no drop was found."""


class RunReopened(Assessment):
    """A concluded run is compared again: for late verdicts, questions that came back or a tighter margin."""

    evaluation: str


class BaselineExtended(Assessment):
    """Questions that the baseline never answered take this evaluation's answers."""

    evaluation: str
    questions: tuple[str, ...]
    suite: tuple[str, ...] | None = None
    """The questions on which versions are compared from now on."""
    grew: bool = False
    """Some of those are new."""
    repeats: int = 0
    """Or else: this many of the evaluation's answers to each question now count for the baseline."""


class RegressionConfirmed(Assessment):
    """A drop was confirmed on fresh answers."""

    evaluation: str
    model_version: str
    baseline_version: str
    slice: Slice
    """What describes it best."""
    groups: tuple[str, ...] = ()
    """Of the slice, in format 1."""
    drops: tuple[Slice, ...] = ()
    """All that is worse. Format 1 has an event for each dimension instead."""
    openings: tuple[Opening, ...] = ()
    must_pass: bool = False


class RegressionClosed(Assessment):
    """A regression ended."""

    dimension: str | None
    why: Ending
    regression: int | None = None
    """Its id. Format 1 has none, and closed one dimension at a time."""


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
