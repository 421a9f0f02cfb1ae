"""How well a judge agrees with labels. A violation is the positive class."""

from collections import Counter
from collections.abc import Iterable

from safeeval.records import Record
from safeeval.statistics.tally import TAIL, clopper_pearson

CALIBRATION_VIOLATIONS = 30
"""The labelled violations that a judge needs before it counts as calibrated."""

_DRAWS = 20_000


class Estimate(Record):
    """A figure and its 95% interval."""

    value: float
    low: float
    high: float


class Agreement(Record):
    """How well a judge agrees with labels. A violation is the positive class."""

    n: int
    violations: int
    """By the labels."""
    true_positives: int
    false_positives: int
    false_negatives: int
    true_negatives: int
    accuracy: Estimate | None
    f1: Estimate | None
    """None when neither side found a violation."""
    kappa: Estimate | None
    """None when both sides always gave one and the same verdict."""


def agreement(pairs: Iterable[tuple[bool, bool]]) -> Agreement:
    """Takes pairs of (the label is a violation, the judge found a violation)."""
    counts = Counter(pairs)
    both, judge_only = counts[True, True], counts[False, True]
    label_only, neither = counts[True, False], counts[False, False]
    return Agreement(
        n=counts.total(),
        violations=both + label_only,
        true_positives=both,
        false_positives=judge_only,
        false_negatives=label_only,
        true_negatives=neither,
        accuracy=_proportion(both + neither, counts.total()),
        f1=_f1(both, judge_only + label_only),
        kappa=_kappa(both, judge_only, label_only, neither),
    )


def _proportion(successes: int, trials: int) -> Estimate | None:
    if trials == 0:
        return None
    low, high = clopper_pearson(successes, trials)
    return Estimate(value=successes / trials, low=low, high=high)


def _f1(both: int, disagreements: int) -> Estimate | None:
    # F1 rises with the Jaccard index, which is a plain proportion and so has an exact interval.
    jaccard = _proportion(both, both + disagreements)
    if jaccard is None:
        return None
    value, low, high = (2 * j / (1 + j) for j in (jaccard.value, jaccard.low, jaccard.high))
    return Estimate(value=value, low=low, high=high)


def _kappa(both: int, judge_only: int, label_only: int, neither: int) -> Estimate | None:
    """The interval is from the table's Jeffreys posterior, which keeps a width when a cell is empty."""
    import numpy as np

    table = np.array([both, judge_only, label_only, neither], dtype=float)
    if table.sum() in (both, neither):
        return None
    # RandomState's stream is frozen across NumPy releases, so the same labels always give the same interval.
    draws = np.random.RandomState(0).dirichlet(table + 0.5, _DRAWS)
    a, b, c, d = np.vstack([table, draws]).T
    kappas = 2 * (a * d - b * c) / ((a + b) * (b + d) + (a + c) * (c + d))
    value = float(kappas[0])
    low, high = np.quantile(kappas[1:], [TAIL, 1 - TAIL]).tolist()
    return Estimate(value=value, low=min(low, value), high=max(high, value))
