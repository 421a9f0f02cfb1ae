"""The geometry of the charts, in percent of their width and height."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta
from math import floor

from safeeval_daemon.queries.trends import Point

_HEAT_STEPS = (0.98, 0.9, 0.75, 0.5)
_MARGIN, _LABEL_WIDTH = 6, 18
_TIME_FORMS = (
    (timedelta(days=180), "%b %Y"),
    (timedelta(days=3), "%d %b"),
    (timedelta(minutes=5), "%d %b %H:%M"),
    (timedelta.min, "%d %b %H:%M:%S"),
)


@dataclass(frozen=True)
class Dot:
    """One run on a trend's chart."""

    x: float
    y: float
    point: Point
    is_new_version: bool
    is_labelled: bool
    """It is the first of its version, and there is room to say which."""


@dataclass(frozen=True)
class Trend:
    """The geometry of a trend's chart."""

    line: str
    band: str
    dots: Sequence[Dot]
    ticks: Sequence[tuple[float, float]]
    """The height of each grid line, and its rate."""
    times: Sequence[tuple[float, str]]
    """The place of each mark on the time axis, and its text."""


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

    first, span = rated[0][0].finished, rated[-1][0].finished - rated[0][0].finished

    def x(share: float) -> float:
        return round(_MARGIN + (100 - 2 * _MARGIN) * share, 2)

    xs = [x((point.finished - first) / span if span else 0.5) for point, *_ in rated]
    starts = [
        place
        for place, row in enumerate(rated)
        if not place or row[0].revision != rated[place - 1][0].revision
    ]
    labelled: list[int] = []
    for place in reversed(starts):
        if not labelled or xs[labelled[-1]] - xs[place] >= _LABEL_WIDTH:
            labelled.append(place)
    form = next(form for longer, form in _TIME_FORMS if (span or timedelta(hours=1)) >= longer)
    lows, rates, highs = ([row[1] for row in rated], [row[2] for row in rated], [row[3] for row in rated])
    return Trend(
        line=" ".join(path(rates)),
        band=" ".join(path(highs) + path(lows)[::-1]),
        dots=[
            Dot(xs[place], y(rate), point, place > 0 and place in starts, place in labelled)
            for place, (point, _, rate, _) in enumerate(rated)
        ],
        ticks=[(y(rate), rate) for rate in (1, (1 + bottom) / 2, bottom)],
        times=[(x(share), f"{first + span * share:{form}}") for share in ((0, 0.5, 1) if span else (0.5,))],
    )


def heat(rate: float | None) -> str:
    """A class of the style sheet: `heat-0` for a clean cell, up to `heat-4`."""
    return "heat-none" if rate is None else f"heat-{sum(rate < step for step in _HEAT_STEPS)}"
