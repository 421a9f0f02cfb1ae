"""How far a set of questions has fallen from its baseline, and how much of that chance could explain.

The thing measured is the mean, over the questions, of each one's chance of passing. So asking a question
again adds evidence, and a model that repeats itself has no noise once it has been seen to.
"""

from collections import Counter, defaultdict
from collections.abc import Sequence
from functools import cache, cached_property
from math import comb, erfc, inf, sqrt
from statistics import NormalDist
from typing import NamedTuple

_SMALLEST_P = 1e-300
_SPLITS = [share / 4 for share in range(5)]
_ROUGH = 1.0
"""Below this score nothing is decided, so the normal approximation will do."""


class Pair(NamedTuple):
    """One question's answers on both sides. Each side has at least one."""

    question: str
    group: str
    passed_before: int
    before: int
    passed_now: int
    now: int

    @property
    def drop(self) -> float:
        return self.passed_before / self.before - self.passed_now / self.now


def tail(z: float) -> float:
    return erfc(z / sqrt(2)) / 2


def critical(p: float) -> float:
    return -NormalDist().inv_cdf(p)


def boundary(precision: float) -> float:
    """The score that rules out a drop, when that drop is `precision` standard errors.

    It holds at every look. Most of the 5% of error is spent on the look at which an unchanged model can
    first expect to pass, since that keeps the usual comparison short.
    """
    return 3.2 if precision < 2 else min(2.7, 0.8 + 0.6 * precision)


def noise_of(passed: int, answers: int) -> float:
    """The variance of one answer to a question, from two or more of them."""
    return passed * (answers - passed) / (answers * (answers - 1))


class Drop:
    """The fall in the rate of `pairs`, which are `share` of the questions that they stand for."""

    def __init__(self, pairs: Sequence[Pair], share: float = 1) -> None:
        self.pairs, self._share = pairs, share
        self._patterns = Counter(pair[2:] for pair in pairs)
        before = now = per_before = per_now = 0.0
        for (passed_before, asked_before, passed_now, asked_now), times in self._patterns.items():
            before += times * passed_before / asked_before
            now += times * passed_now / asked_now
            per_before += times / asked_before
            per_now += times / asked_now
        questions = len(pairs)
        self.baseline_rate, self.rate = before / questions, now / questions
        self.size = round(self.baseline_rate - self.rate, 12)
        """Negative for a rise."""
        self.baseline_answers, self.answers = questions**2 / per_before, questions**2 / per_now
        """How many each side's answers are worth, given that every question weighs the same."""

    @cached_property
    def groups(self) -> int:
        return len({pair.group for pair in self.pairs})

    @cached_property
    def _noises(self) -> tuple[float | None, float | None]:
        """The mean variance of one answer before and now. None for a side that repeated no question."""

        def mean(side: int) -> float | None:
            seen = [(each[side : side + 2], n) for each, n in self._patterns.items() if each[side + 1] > 1]
            return sum(n * noise_of(*each) for each, n in seen) / sum(n for _, n in seen) if seen else None

        return mean(0), mean(2)

    @cached_property
    def variance(self) -> float:
        """Of `size`. Where a side has no repeat, a real difference cannot be told from noise, and counts."""
        total = 0.0
        if self._share < 1:
            groups: dict[str, float] = defaultdict(float)
            for pair in self.pairs:
                groups[pair.group] += pair.drop - self.size
            total = sum(each * each for each in groups.values())
        else:
            for (passed_before, before, passed_now, now), times in self._patterns.items():
                if before > 1 and now > 1:
                    total += times * (
                        noise_of(passed_before, before) / before + noise_of(passed_now, now) / now
                    )
                else:
                    total += times * (passed_before / before - passed_now / now - self.size) ** 2
        return total / len(self.pairs) ** 2

    @cached_property
    def variance_now(self) -> float:
        """The part of `variance` that further answers of this version would remove."""
        noise = self._steady_noise
        return self.variance if noise is None else min(self.variance, noise / self.answers)

    @property
    def _steady_noise(self) -> float | None:
        """This version's, once it has answered every question often enough to tell."""
        return self._noises[1] if self._share == 1 and self.answers >= 2 * len(self.pairs) - 1e-9 else None

    @cached_property
    def score(self) -> float:
        """How surprising it is if no question's chances changed: a one-sided mid-p, as a normal score.

        Each question's passes are then dealt at random to its answers on both sides. That is McNemar's test
        for one answer a side, and the exact Mantel-Haenszel test for more.
        """
        z = _permutation_score(self._patterns)
        if self._share < 1 and self.variance > 0:
            # Which questions came first is chance too, and it matters when some fell and others rose.
            z = min(z, self.size / sqrt(self.variance), key=abs)
        return z if z * self.size > 0 else 0.0

    def rules_out(self, drop: float, *, exact_baseline: bool = False) -> bool:
        """Whether the true drop is below this one."""
        if exact_baseline:
            return self._is_below(drop, self.size, self.variance_now, self.answers, inf)
        return self._is_below(drop, self.size, self.variance, self.answers, self.baseline_answers)

    def could_rule_out(self, drop: float, luck: float) -> bool:
        """Whether endless answers of this version might, if those so far were `luck` errors unlucky."""
        best = self.size - luck * sqrt(self.variance_now + 1 / self.answers**2)
        return self._is_below(drop, best, self.variance - self.variance_now, inf, self.baseline_answers)

    def _is_below(self, drop: float, seen: float, variance: float, answers: float, before: float) -> bool:
        if (gap := drop - seen) <= 0:
            return False
        error = sqrt(variance + self._hidden(gap, answers, before))
        return error == 0 or gap / error >= boundary(drop / error)

    def could_reach(self, z: float, luck: float) -> bool:
        """The same, for a change either way reaching a score of `z`."""
        if (noise := self._steady_noise) is None:
            return True
        share = self.baseline_answers / self.answers
        # Against a baseline that seldom fails, the exact test is well ahead of the normal approximation.
        rough = abs(self.size) / sqrt(noise / self.baseline_answers) if noise else inf
        return max(rough, abs(self.score) * sqrt(1 + share)) + luck * sqrt(share) >= z

    def interval(self) -> tuple[float, float]:
        """The drops that are not ruled out at 95%."""
        z = critical(0.025)

        def reach(upwards: bool, room: float) -> float:
            low, high = 0.0, room
            for _ in range(20):
                gap = (low + high) / 2
                hidden = self._hidden(gap, self.answers, self.baseline_answers, upwards)
                low, high = (low, gap) if gap * gap > z * z * (self.variance + hidden) else (gap, high)
            return high

        low, high = self.size - reach(False, 1 + self.size), self.size + reach(True, 1 - self.size)
        # The test is the sharper of the two near zero, and the interval must not contradict it.
        if abs(self.score) >= z:
            low, high = (max(low, 0.0), high) if self.score > 0 else (low, min(high, 0.0))
        return low, high

    def _hidden(self, gap: float, answers: float, baseline_answers: float, upwards: bool = True) -> float:
        """The variance that the answers would have besides, if chance were hiding `gap` more of a drop.

        Without it, a few answers that all agree would prove anything. The gap may lie in this version's
        rate, in the baseline's, or in both: the worst case counts.
        """
        before, now = self._noises
        noise_now = now if now is not None else before or 0.0
        noise_before = before if before is not None else noise_now
        room_now, room_before = self.rate, 1 - self.baseline_rate
        if not upwards:
            room_now, room_before = 1 - room_now, 1 - room_before
        least, most = max(0.0, gap - room_now), min(gap, room_before)
        worst = 0.0
        for split in _SPLITS if least <= most else ():
            moved = least + split * (most - least)
            added = _added_noise(gap - moved, room_now, noise_now) / answers
            worst = max(worst, added + _added_noise(moved, room_before, noise_before) / baseline_answers)
        if self._share < 1:
            # Whole groups may have fallen, among those that have not been asked yet.
            worst *= max(1.0, len(self.pairs) / self.groups * (1 - self._share))
        return worst


def _added_noise(moved: float, room: float, noise: float) -> float:
    """How one answer's variance changes when `moved` of the `room` that went one way goes the other."""
    share = min(1.0, moved / room) if room > 0 else 0.0
    return share * (1 - share) * (room - noise) - share * noise


def _permutation_score(patterns: Counter[tuple[int, int, int, int]]) -> float:
    """The statistic is the count of the baseline's passes."""
    deals: Counter[tuple[int, int, int]] = Counter()
    count, mean, variance = 0, 0.0, 0.0
    for (passed_before, before, passed_now, now), times in patterns.items():
        passed, answers = passed_before + passed_now, before + now
        if 0 < passed < answers:
            least = max(0, passed - now)
            deals[before, now, passed] += times
            count += times * (passed_before - least)
            mean += times * (before * passed / answers - least)
            variance += times * before * now * passed * (answers - passed) / (answers**2 * (answers - 1))
    if not deals:
        return 0.0
    rough = (count - mean) / sqrt(variance)
    if abs(rough) < _ROUGH:
        return rough
    import numpy as np

    chances = np.ones(1)
    for deal, times in deals.items():
        power = np.array(_hypergeometric(*deal))
        while times:
            if times % 2:
                chances = np.convolve(chances, power)
            if times := times // 2:
                power = np.convolve(power, power)
    beyond = chances[count + 1 :] if rough > 0 else chances[:count]
    z = critical(min(0.5, max(_SMALLEST_P, float(beyond.sum() + chances[count] / 2))))
    return z if rough > 0 else -z


@cache
def _hypergeometric(before: int, now: int, passed: int) -> tuple[float, ...]:
    counts = range(max(0, passed - now), min(before, passed) + 1)
    return tuple(comb(before, k) * comb(now, passed - k) / comb(before + now, passed) for k in counts)
