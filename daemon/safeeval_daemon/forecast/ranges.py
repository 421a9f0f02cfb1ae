"""A quantity that is known only within bounds."""

from collections.abc import Iterable
from dataclasses import dataclass
from math import ceil, floor


@dataclass(frozen=True, slots=True)
class Range:
    """A quantity that is known only within bounds."""

    low: float = 0
    expected: float = 0
    high: float = 0

    @classmethod
    def exactly(cls, value: float) -> "Range":
        return cls(value, value, value)

    def __bool__(self) -> bool:
        return self.high > 0

    def __add__(self, other: "Range") -> "Range":
        return Range(self.low + other.low, self.expected + other.expected, self.high + other.high)

    def __mul__(self, other: "Range | float") -> "Range":
        if isinstance(other, Range):
            return Range(self.low * other.low, self.expected * other.expected, self.high * other.high)
        return Range(self.low * other, self.expected * other, self.high * other)

    def whole(self) -> "Range":
        # A sum of twelfths can fall a hair to either side of the whole number that it is.
        low, high = floor(round(self.low, 6)), ceil(round(self.high, 6))
        return Range(low, round(self.expected), high)


ZERO = Range()
ONE = Range.exactly(1)
LIKELY = Range(0, 1, 1)
POSSIBLE = Range(0, 0, 1)


def total(ranges: Iterable[Range]) -> Range:
    return sum(ranges, ZERO)
