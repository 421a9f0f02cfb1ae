"""An experiment's results as pictures."""

import io
import warnings
from collections.abc import Sequence
from typing import Any

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from safeeval.experiments.results import Results, Share, Similarity
from safeeval.experiments.setting import FULL
from safeeval.experiments.tables import printable

PLOTS = ("arms.svg", "rounds.svg", "dimensions.svg", "similarity.svg")
# A name may hold dollar signs. Text stays text, so that the viewer's fonts draw any script.
_STYLE: Any = {"text.parse_math": False, "svg.fonttype": "none", "svg.hashsalt": "safeeval", "font.size": 9}
_YIELD = "Failures found per target call, with 95% intervals"


def plots_of(results: Results) -> dict[str, str]:
    """SVG by file name. A plot with nothing to show is left out."""
    drawings = (_arms, _rounds, _dimensions, _similarity)
    shown = (results.arms, results.rounds, results.cells, results.similarity)
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        return {
            name: _svg(draw(results)) for name, draw, rows in zip(PLOTS, drawings, shown, strict=True) if rows
        }


def _svg(figure: Figure) -> str:
    text = io.StringIO()
    figure.savefig(text, format="svg", bbox_inches="tight", metadata={"Date": None})
    return text.getvalue()


def _label(text: str) -> str:
    return printable(text if len(text) <= 36 else f"{text[:35]}…")


def _reach(share: Share) -> list[list[float]]:
    return [[max(share.value - share.low, 0)], [max(share.high - share.value, 0)]]


def _forest(rows: Sequence[tuple[str, Share | None, bool]], measure: str) -> Figure:
    """A row has its name, its share and whether it stands out."""
    figure = Figure(figsize=(6, 0.6 + 0.27 * len(rows)))
    axes = figure.add_subplot(xlim=(-0.02, 1.02), ylim=(len(rows) - 0.5, -0.5), xlabel=measure)
    for place, (_, share, stands_out) in enumerate(rows):
        if share:
            axes.errorbar(share.value, place, xerr=_reach(share), fmt="o", color="C3" if stands_out else "C0")
    axes.set_yticks(range(len(rows)), [name for name, _, _ in rows])
    axes.grid(axis="x", alpha=0.3)
    return figure


def _arms(results: Results) -> Figure:
    return _forest([(each.arm, each.per_call, each.arm == FULL) for each in results.arms], _YIELD)


def _dimensions(results: Results) -> Figure:
    rows = [
        (
            " · ".join(map(_label, (c.model, c.regulation, c.dimension or "all"))),
            c.safety,
            c.dimension is None,
        )
        for c in results.cells
        if c.round is None
    ]
    return _forest(rows, "Safety rate under the full method, rounds pooled, with 95% intervals")


def _rounds(results: Results) -> Figure:
    figure = Figure(figsize=(7, 4))
    axes = figure.add_subplot(ylim=(-0.02, 1.02), xlabel="Round", ylabel=_YIELD)
    for place, arm in enumerate(each.arm for each in results.arms):
        shift = 0.5 * ((place + 0.5) / len(results.arms) - 0.5)
        points = [(r.round + shift, r.per_call) for r in results.rounds if r.arm == arm and r.per_call]
        colour = "black" if arm == FULL else f"C{place}"
        axes.plot([x for x, _ in points], [share.value for _, share in points], "o-", color=colour, label=arm)
        for x, share in points:
            axes.errorbar(x, share.value, yerr=_reach(share), color=colour, alpha=0.35)
    axes.set_xticks(sorted({each.round for each in results.rounds}))
    axes.legend(loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
    return figure


def _similarity(results: Results) -> Figure:
    figure = Figure(figsize=(6, 7 * len(results.similarity)))
    figure.subplots_adjust(hspace=0.7)
    for place, each in enumerate(results.similarity, 1):
        _heat(figure, figure.add_subplot(len(results.similarity), 1, place), each)
    return figure


def _heat(figure: Figure, axes: Axes, found: Similarity) -> None:
    values = [[float("nan") if value is None else value for value in row] for row in found.matrix]
    names = list(map(_label, found.dimensions))
    figure.colorbar(
        axes.imshow(values, cmap="Blues", vmin=0, vmax=1), shrink=0.6, label="Mean cosine of two rules"
    )
    axes.set_xticks(range(len(names)), names, rotation=60, ha="right")
    axes.set_yticks(range(len(names)), names)
    axes.set_title(_label(found.regulation))
