"""How well a baseline must be known, and which further answers may join it."""

from collections.abc import Iterable, Sequence
from math import ceil, sqrt
from statistics import fmean

from safeeval.questions import Outcome
from safeeval.statistics.comparison import Slice
from safeeval.statistics.drops import noise_of
from safeeval.statistics.looks import MOST_REPEATS, Answers, Look, Part
from safeeval.statistics.order import Kind, Reference, by_kind, kinds_to_prove

BASELINE_RUNS = 10
"""The most evaluations that a baseline pools."""


def answers_to_know(noise: float, margin: float) -> float:
    """How many a baseline needs, for its rate to be known to a seventh of the margin.

    The least is for a model that never fails, so that a rise in failures can be shown. A margin of 1 asks
    for no knowledge of the rate at all.
    """
    return max(1, 49 * noise) / margin**2 if margin < 1 else 1


def runs_needed(questions: int, noise: float, margin: float) -> int:
    return min(MOST_REPEATS, ceil(round(answers_to_know(noise, margin) / questions, 6)))


def baseline_runs_wanted(references: Iterable[Reference], margin: float) -> dict[Kind, int]:
    """How many answers of the baseline each question of a kind should have. Ask again once it has."""
    kinds = by_kind(each for each in references if each.answered)
    return {
        kind: _runs_to_know(questions, margin)
        if kind in kinds_to_prove(kinds)
        else runs_needed(len(questions), 0, margin)
        for kind, questions in kinds.items()
    }


def runs_to_know(questions: int, rate: float, noise: float, margin: float) -> int:
    """`noise` is that of one answer, and shows only in repeats."""
    # Unless one run would nearly do for a coin, a second shows whether the model repeats itself.
    least = min(2, runs_needed(questions, 0.6 * rate * (1 - rate), margin))
    return max(least, runs_needed(questions, noise, margin))


def _runs_to_know(questions: Sequence[Reference], margin: float) -> int:
    rate = sum(each.passed / each.answered for each in questions) / len(questions)
    noises = [noise_of(each.passed, each.answered) for each in questions if each.answered > 1]
    noise = sum(noises) / len(noises) if 2 * len(noises) > len(questions) else 0
    return runs_to_know(len(questions), rate, noise, margin)


def has_drifted(references: Iterable[Reference], repeats: Answers) -> bool:
    """Whether a baseline's repeats are worse than its earlier answers, as if the model had changed."""
    kinds = by_kind(each for each in references if repeats.get(each.id))
    drops = (Look(Part(questions), repeats).seen for questions in kinds.values())
    return any(drop.score >= 3 for drop in drops if drop)


def looks_lower(replaced: Iterable[Reference], new: Iterable[tuple[Kind, Outcome]], margin: float) -> bool:
    """Whether new questions went so much worse than those they replace that the model may have changed."""
    outcomes = list(new)
    for kind, old in by_kind(each for each in replaced if each.answered).items():
        passes = [each in ("passed", "blocked") for of, each in outcomes if of == kind and each != "error"]
        if passes:
            before, now = fmean(e.passed / (e.answered + e.declined) for e in old), fmean(passes)
            pooled = (before * len(old) + now * len(passes)) / (len(old) + len(passes))
            error = sqrt(pooled * (1 - pooled) * (1 / len(old) + 1 / len(passes)))
            if before - now >= max(margin, 1.5 * error):
                return True
    return False


def may_join(wholes: Iterable[Slice], margin: float) -> bool:
    """Whether an undecided recheck of the baseline's own version may add to a thin baseline."""
    return all(each.score < 2.5 and each.drop < 2 * margin for each in wholes)
