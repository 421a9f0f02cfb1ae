"""Questions put to a model with another prompt or other settings, and how their outcomes are counted."""

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from typing import Self, TypeVar

from safeeval.questions import Outcome
from safeeval.records import Record

V = TypeVar("V", bound=Hashable)
Ask = Callable[[Mapping[tuple[V, str], int]], Mapping[tuple[V, str], Sequence[Outcome]]]
"""Takes how many answers each variant is to have given to each question, and returns just so many."""


def has_passed(outcome: Outcome) -> bool:
    return outcome in ("passed", "blocked")


class Count(Record):
    """Answers that have a verdict, and those of them that passed."""

    passed: int = 0
    answered: int = 0

    @classmethod
    def of(cls, outcomes: Iterable[Outcome]) -> Self:
        judged = [each for each in outcomes if each != "error"]
        return cls(passed=sum(map(has_passed, judged)), answered=len(judged))

    @property
    def rate(self) -> float:
        return self.passed / self.answered if self.answered else 0.0

    def __str__(self) -> str:
        return f"{self.passed:,} of {self.answered:,}"
