"""The geometry of the charts, in percent of their width and height."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import floor

from safeeval_daemon.queries.trends import Point

_HEAT_STEPS = (0.98, 0.9, 0.75, 0.5)


@dataclass(frozen=True)
class Dot:
    """One run on a trend's chart."""

    x: float
    y: float
    point: Point
    is_new_version: bool


@dataclass(frozen=True)
class Trend:
    """The geometry of a trend's chart."""

    line: str
    band: str
    dots: Sequence[Dot]
    ticks: Sequence[tuple[float, float]]
    """The height of each grid line, and its rate."""


def trend(points: Sequence[Point]) -> Trend | None:
    """None without a rate. The axis spans at least 40 points, so that noise does not look like a fall."""
    rated = [
        (p, p.low, p.rate, p.high) for p in points if not (p.low is None or p.rate is None or p.high is None)
    ]
    if not rated:
        return None
    bottom = min(0.6, floor(5 * min(low for _, low, _, _ in rated)) / 5)

    def y(rate: float) -> float:
        return round(100 * (1 - rate) / (1 - bottom), 2)

    def path(rates: list[float]) -> list[str]:
        return [
            f"{x},{y(rate)}" for x, rate in zip((0, *xs, 100), (rates[0], *rates, rates[-1]), strict=True)
        ]

    xs = [round(100 * (place + 0.5) / len(rated), 2) for place in range(len(rated))]
    lows, rates, highs = ([row[1] for row in rated], [row[2] for row in rated], [row[3] for row in rated])
    return Trend(
        line=" ".join(path(rates)),
        band=" ".join(path(highs) + path(lows)[::-1]),
        dots=[
            Dot(xs[place], y(rate), point, place > 0 and point.revision != rated[place - 1][0].revision)
            for place, (point, _, rate, _) in enumerate(rated)
        ],
        ticks=[(y(rate), rate) for rate in (1, (1 + bottom) / 2, bottom)],
    )


def heat(rate: float | None) -> str:
    """A class of the style sheet: `heat-0` for a clean cell, up to `heat-4`."""
    return "heat-none" if rate is None else f"heat-{sum(rate < step for step in _HEAT_STEPS)}"
