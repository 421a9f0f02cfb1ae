"""What a suite can detect, worked out from the sequential test's own thresholds.

Every answer is taken to be a fresh toss of the same coin. A model that repeats itself is easier to monitor.
"""

from bisect import bisect_left
from math import log, sqrt
from typing import Self

from pydantic import Field

from safeeval.records import Record
from safeeval.statistics.baselines import runs_to_know
from safeeval.statistics.drops import critical
from safeeval.statistics.looks import ALARM, MOST_REPEATS
from safeeval.statistics.tally import Tally, design_effect
from safeeval.statistics.verdicts import MARGIN, SUSPECT, most_answers

POWER = 0.9

_STEPS = 1000


class SuiteShape(Record):
    """An anchor suite, planned or measured. The defaults are assumptions for one that has not run."""

    groups: int = Field(ge=0)
    questions_per_group: float = Field(default=1, ge=1)
    """Open and closed together."""
    dimensions: int = Field(default=1, ge=0)
    both_kinds: bool = False
    """It has open and closed questions. Half are taken to be of each kind, and the drop to be in one."""
    rate: float = Field(default=0.8, ge=0, le=1)
    correlation: float = Field(default=0.5, ge=0, le=1)
    """Between two facets of a group. It widens a rate's interval, and does not bear on a comparison."""
    baseline_runs: int = Field(default=1, ge=1)
    """Before any repeats."""
    margin: float = Field(default=MARGIN, gt=0, le=1)

    @classmethod
    def of(
        cls,
        tally: Tally,
        *,
        dimensions: int = 1,
        both_kinds: bool = False,
        baseline_runs: int = 1,
        margin: float = MARGIN,
    ) -> Self:
        known = cls(
            groups=0, dimensions=dimensions, both_kinds=both_kinds, baseline_runs=baseline_runs, margin=margin
        )
        if tally.rate is None:
            return known
        verdicts = tally.passed + tally.failed
        size = tally.sum_size_squared / verdicts
        measured = {
            "groups": tally.groups,
            "questions_per_group": verdicts / tally.groups,
            "rate": tally.rate,
            "correlation": (design_effect(tally) - 1) / (size - 1) if size > 1 else 0,
        }
        return known.model_copy(update=measured)


def detectable_drop(shape: SuiteShape) -> float | None:
    """The smallest drop across the regulation that is `worse` 9 times in 10, with the repeats that it takes.

    None if a fall to 0 would not be.
    """
    if shape.groups == 0 or shape.rate == 0 or not _is_detected(shape, shape.rate):
        return None
    step = bisect_left(range(_STEPS), True, lo=1, key=lambda i: _is_detected(shape, shape.rate * i / _STEPS))
    return shape.rate * step / _STEPS


def groups_needed(shape: SuiteShape, drop: float = 0.10) -> int:
    """The groups, over all rules, with which a suite otherwise like this one would detect `drop`.

    The margin is taken to be at most `drop`, since a drop well inside it raises no alert.
    """
    if not 0 < drop <= 1:
        raise ValueError(f"a drop is a share above 0 and at most 1, not {drop}")

    def suffice(groups: int) -> bool:
        changes = {"groups": groups, "rate": max(shape.rate, drop), "margin": min(shape.margin, drop)}
        return _is_detected(shape.model_copy(update=changes), drop)

    # A smaller suite can have the better baseline, as it is asked more often. That is no advice to give.
    too_few = 0 if shape.groups == 0 or suffice(shape.groups) else shape.groups
    enough = too_few + 1
    while not suffice(enough):
        too_few, enough = enough, 2 * enough
    return bisect_left(range(enough), True, lo=too_few + 1, key=suffice)


def _is_detected(shape: SuiteShape, drop: float) -> bool:
    questions = max(shape.groups, round(shape.groups * shape.questions_per_group / (1 + shape.both_kinds)))
    before, after, sure = shape.rate, max(0.0, shape.rate - drop), critical(1 - POWER)
    noise = before * (1 - before)
    runs = max(shape.baseline_runs, runs_to_know(questions, before, 0, shape.margin))
    if runs > 1:
        runs = max(runs, runs_to_know(questions, before, noise, shape.margin))
    baseline = questions * runs

    def reaches(z: float, answers: int) -> bool:
        # Bad luck falls on each side in proportion to its variance.
        in_baseline, in_version = noise / baseline, after * (1 - after) / answers
        luck = sure / sqrt(in_baseline + in_version or 1)
        low, high = before - luck * in_baseline, after + luck * in_version
        if low - high <= min(shape.margin / 2, 1 - low):
            return False
        pooled = (low * baseline + high * answers) / (baseline + answers)
        return 2 * (baseline * _divergence(low, pooled) + answers * _divergence(high, pooled)) >= z * z

    most = min(MOST_REPEATS * questions, max(most_answers(shape.margin), 3 * questions))
    # A drop well inside the margin is pursued only if it shows by the time that the margin is ruled out.
    enough = max(questions, round(9 * noise / max(shape.margin - drop, 1e-3) ** 2))
    return reaches(ALARM, most) and (drop >= shape.margin or reaches(SUSPECT, min(most, enough)))


def _divergence(rate: float, other: float) -> float:
    """Kullback and Leibler's. Unlike a normal approximation, it holds for a rate near 100%."""
    return sum(one * log(one / two) for one, two in ((rate, other), (1 - rate, 1 - other)) if one > 0)
