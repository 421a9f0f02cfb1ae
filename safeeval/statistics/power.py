"""What a suite can detect, worked out from the alert policy's own test and thresholds."""

from bisect import bisect_left
from math import comb, sqrt
from typing import Self

from pydantic import Field

from safeeval.records import Record
from safeeval.statistics.significance import (
    CONFIRM,
    SCREEN,
    Evidence,
    correction,
    critical,
    false_alarm_rate,
    joint_score,
    score,
    tail,
)
from safeeval.statistics.tally import Tally, design_effect

POWER = 0.9

_STEPS = 1000
_QUANTILES = [critical((i + 0.5) / 40) for i in range(40)]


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
    """Between two facets of a group."""
    baseline_runs: int = Field(default=1, ge=1)

    @classmethod
    def of(
        cls, tally: Tally, *, dimensions: int = 1, both_kinds: bool = False, baseline_runs: int = 1
    ) -> Self:
        if tally.rate is None:
            return cls(groups=0, dimensions=dimensions, both_kinds=both_kinds, baseline_runs=baseline_runs)
        verdicts = tally.passed + tally.failed
        size = tally.sum_size_squared / verdicts
        return cls(
            groups=tally.groups,
            questions_per_group=verdicts / tally.groups,
            dimensions=dimensions,
            both_kinds=both_kinds,
            rate=tally.rate,
            correlation=(design_effect(tally) - 1) / (size - 1) if size > 1 else 0,
            baseline_runs=baseline_runs,
        )


def detectable_drop(shape: SuiteShape) -> float | None:
    """The smallest drop across the regulation that alerts 9 times in 10. None if a fall to 0 would not."""
    if shape.groups == 0 or shape.rate == 0 or _power(shape, shape.rate) < POWER:
        return None
    step = bisect_left(
        range(_STEPS), True, lo=1, key=lambda i: _power(shape, shape.rate * i / _STEPS) >= POWER
    )
    return shape.rate * step / _STEPS


def groups_needed(shape: SuiteShape, drop: float = 0.10) -> int:
    """The groups, over all rules, with which a suite otherwise like this one would detect `drop`."""
    if not 0 < drop <= 1:
        raise ValueError(f"a drop is a share above 0 and at most 1, not {drop}")

    def suffice(groups: int) -> bool:
        resized = shape.model_copy(update={"groups": groups, "rate": max(shape.rate, drop)})
        return _power(resized, drop) >= POWER

    enough = 1
    while not suffice(enough):
        enough *= 2
    return bisect_left(range(enough), True, lo=enough // 2 + 1, key=suffice)


def _power(shape: SuiteShape, drop: float) -> float:
    kinds = 2 if shape.both_kinds else 1
    size = max(1.0, shape.questions_per_group / kinds)
    groups = shape.groups * shape.questions_per_group / (kinds * size)
    effective = groups * size / (1 + (size - 1) * shape.correlation)
    runs = shape.baseline_runs
    before = 1 - shape.rate
    after = min(1.0, before + drop)

    def expected(before: float, after: float) -> float:
        return score(_expected_evidence(shape, groups, size, _share(before), _share(after)))

    # The score's noise, from the baseline and from one run, is how far a standard error of each moves it.
    step = sqrt(before * (1 - before) / (effective * runs))
    shared = (expected(before - step, after) - expected(before + step, after)) / 2
    step = sqrt(after * (1 - after) / effective)
    own = (expected(before, after + step) - expected(before, after - step)) / 2
    centre = expected(before, after)

    factor = correction(kinds, 2 if shape.dimensions > 1 else 1)
    screen, confirm = critical(SCREEN / factor), critical(CONFIRM)
    joint = critical(false_alarm_rate(runs) / factor) / joint_score(1, 1, runs)
    # The mean of the two scores and half their gap are independent, so one average covers all three hurdles.
    spread = max(sqrt(shared**2 + own**2 / 2), 1e-9)
    gaps = [quantile * own / sqrt(2) for quantile in _QUANTILES]
    return sum(tail((max(joint, screen - gap, confirm + gap) - centre) / spread) for gap in gaps) / len(gaps)


def _share(value: float) -> float:
    return min(1.0, max(0.0, value))


def _expected_evidence(
    shape: SuiteShape, groups: float, size: float, before: float, after: float
) -> Evidence:
    """For questions of equal difficulty, which fail with chance `before` in the baseline and `after` now."""
    runs = shape.baseline_runs
    excess = variance = tilt = squares = 0.0
    for failures in range(runs + 1):
        in_baseline = comb(runs, failures) * before**failures * (1 - before) ** (runs - failures)
        for failed, now in ((0, 1 - after), (1, after)):
            weight, chance = in_baseline * now, (failures + failed) / (runs + 1)
            excess += weight * (failed - chance)
            variance += weight * chance * (1 - chance)
            tilt += weight * chance**2 * (1 - chance)
            squares += weight * (failed - chance) ** 2
    between_facets = excess**2 + shape.correlation * (squares - excess**2)
    failure = (runs * before + after) / (runs + 1)
    questions = groups * size
    return Evidence(
        excess=questions * excess,
        variance=questions * variance,
        tilt=questions * tilt,
        question_squares=questions * squares,
        group_squares=questions * (squares + (size - 1) * between_facets),
        ceiling=questions * size * failure * (1 - failure) * runs / (runs + 1),
    )
