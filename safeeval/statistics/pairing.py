"""Pairs a run with its baseline, by question group."""

from collections import defaultdict
from collections.abc import Iterable
from functools import cache
from math import sqrt

from safeeval.statistics.comparison import Comparison, Observation, Slice
from safeeval.statistics.significance import Evidence, correction, score, tail
from safeeval.statistics.tally import TAIL

_Groups = dict[str, list[Observation]]


def compare(observations: Iterable[Observation]) -> Comparison:
    """Tests the whole regulation and each dimension, open and closed questions apart."""
    wholes: dict[bool, _Groups] = defaultdict(lambda: defaultdict(list))
    parts: dict[tuple[str, bool], _Groups] = defaultdict(lambda: defaultdict(list))
    for seen in observations:
        if seen.baseline_total < 1 or not 0 <= seen.baseline_passed <= seen.baseline_total:
            raise ValueError(
                f"question {seen.question} cannot be paired: its baseline passed "
                f"{seen.baseline_passed} of {seen.baseline_total} answers"
            )
        wholes[seen.closed][seen.group].append(seen)
        parts[seen.dimension, seen.closed][seen.group].append(seen)

    # A dimension that holds every question of its kind is the whole's test again, not one more.
    distinct = {key for key, groups in parts.items() if groups != wholes[key[1]]}
    levels = 2 if distinct else 1
    overall = {
        closed: _slice(None, closed, wholes[closed], correction(len(wholes), levels))
        for closed in sorted(wholes)
    }
    dimensions = [
        _slice(dimension, closed, parts[dimension, closed], correction(len(distinct), levels))
        if (dimension, closed) in distinct
        else overall[closed].model_copy(update={"dimension": dimension})
        for dimension, closed in sorted(parts)
    ]
    return Comparison(slices=(*overall.values(), *dimensions))


def _slice(dimension: str | None, closed: bool, groups: _Groups, factor: int) -> Slice:
    questions = passed = most_runs = size_squares = 0
    baseline = shared = excess = variance = tilt = question_squares = group_squares = weighted_chance = 0.0
    drops: list[tuple[float, int]] = []
    flipped: list[str] = []
    for members in groups.values():
        group_drop = group_excess = group_chance = 0.0
        for question, _, _, _, baseline_passed, runs, passes in members:
            chance = (runs + 1 - baseline_passed - passes) / (runs + 1)
            surprise = 1 - passes - chance
            passed += passes
            baseline += baseline_passed / runs
            shared += 1 / (runs + 1)
            variance += chance * (1 - chance)
            tilt += chance * chance * (1 - chance)
            question_squares += surprise * surprise
            group_drop += baseline_passed / runs - passes
            group_excess += surprise
            group_chance += chance
            if runs > most_runs:
                most_runs = runs
            if not passes and 2 * baseline_passed > runs:
                flipped.append(question)
        size = len(members)
        questions += size
        size_squares += size * size
        weighted_chance += size * group_chance
        excess += group_excess
        group_squares += group_excess * group_excess
        drops.append((group_drop, size))

    failure = weighted_chance / size_squares
    ceiling = size_squares * failure * (1 - failure) * most_runs / (most_runs + 1)
    z = score(Evidence(excess, variance, tilt, question_squares, group_squares, ceiling))
    drop = (baseline - passed) / questions
    low, high = _drop_interval(drops, drop, z)
    return Slice(
        dimension=dimension,
        closed=closed,
        groups=len(groups),
        questions=questions,
        baseline_runs=round(questions / shared - 1, 6),
        baseline_rate=baseline / questions,
        rate=passed / questions,
        drop=drop,
        low=low,
        high=high,
        score=z,
        correction=factor,
        p=min(1.0, tail(abs(z)) * factor),
        flipped=tuple(sorted(flipped)),
    )


def _drop_interval(drops: list[tuple[float, int]], drop: float, z: float) -> tuple[float, float]:
    """A t interval over groups, with one imagined group flipping each way so that it never has no width."""
    typical = sum(size for _, size in drops) / len(drops)
    padded = [*drops, (typical, typical), (-typical, typical)]
    questions = sum(size for _, size in padded)
    centre = sum(lost for lost, _ in padded) / questions
    error = sqrt(sum((lost - centre * size) ** 2 for lost, size in padded)) / questions
    margin = _t_quantile(len(padded) - 1) * error
    low, high = max(-1.0, centre - margin), min(1.0, centre + margin)
    # The test is the sharper of the two near zero, and the interval must not contradict it.
    if tail(abs(z)) <= TAIL:
        low, high = (max(low, 0.0), high) if z > 0 else (low, min(high, 0.0))
    return min(low, drop), max(high, drop)


@cache
def _t_quantile(freedom: int) -> float:
    from scipy.special import stdtrit

    return float(stdtrit(freedom, 1 - TAIL))
