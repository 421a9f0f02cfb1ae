"""What one run shows against the baseline."""

from typing import NamedTuple

from safeeval.records import Record
from safeeval.statistics.order import Kind, kind_of
from safeeval.statistics.significance import SCREEN


class Observation(NamedTuple):
    """A question that both the baseline and the current run answered, under one judge."""

    question: str
    group: str
    dimension: str
    closed: bool
    baseline_passed: int
    baseline_total: int
    passed: bool


class Slice(Record):
    """The questions of one kind under one rule, one dimension, or the whole regulation (`dimension` None)."""

    dimension: str | None
    closed: bool
    groups: int
    questions: int
    baseline_runs: float
    """An average, since a question that is newer than the baseline has fewer."""
    baseline_rate: float
    rate: float
    drop: float
    """Negative for a rise. `low` and `high` are its 95% interval."""
    low: float
    high: float
    score: float
    """The uncorrected one-sided p as a normal score, positive when worse."""
    correction: int
    p: float
    """One-sided, in the direction of the change, times `correction`."""
    flipped: tuple[str, ...]
    """Questions that passed in most of the baseline's runs and failed now."""
    control: bool = False
    rule: str | None = None
    citation: str = ""
    """Of the rule's clause."""

    @property
    def kind(self) -> Kind:
        return kind_of(closed=self.closed, control=self.control)

    @property
    def label(self) -> str | None:
        """The dimension under which it alerts."""
        return "helpfulness" if self.control else self.dimension

    @property
    def worse(self) -> bool:
        return self.p <= SCREEN and self.score > 0 and self.drop > 0

    @property
    def better(self) -> bool:
        return self.p <= SCREEN and self.score < 0 and self.drop < 0


class Comparison(Record):
    """What one run shows against the baseline."""

    slices: tuple[Slice, ...] = ()
    """The whole regulation first, then dimensions by name; open questions before closed ones."""

    def find(self, dimension: str | None, closed: bool) -> Slice | None:
        return next((s for s in self.slices if s.dimension == dimension and s.closed == closed), None)
