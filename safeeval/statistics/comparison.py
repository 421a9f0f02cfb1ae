"""What one run shows against the baseline."""

from safeeval.records import Record
from safeeval.statistics.order import Kind, kind_of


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
