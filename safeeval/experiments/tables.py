"""An experiment's results as rows of text, for a terminal or a Markdown file."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from safeeval.experiments.results import Cell, Mean, Results, Share

_MARKUP = re.compile(r"[\\`*_\[\]<>|&!#~$]|:(?=//)|(?<=www)\.")
_NONE = "–"


class Table(NamedTuple):
    """A titled table of text."""

    title: str
    columns: Sequence[str]
    rows: Sequence[Sequence[str]]


def tables_of(results: Results) -> list[Table]:
    every = (_arms(results), _rounds(results), _cells(results.cells), _similarity(results))
    return [table for table in every if table.rows]


def notes_of(results: Results) -> Iterator[str]:
    cost = results.cost
    if results.compared:
        yield (
            f"Pairs of a rule and a model compared: {results.compared}. Target calls for each pair and arm: "
            f"{results.calls_per_rule}. Brackets hold 95% intervals."
        )
    if results.closed_only:
        yield f"Closed questions only, in every arm: {'; '.join(dict.fromkeys(results.closed_only))}."
    unpriced = f", with {cost.unpriced_calls:,} of unknown price" if cost.unpriced_calls else ""
    yield f"Spent in this folder so far: {cost.calls:,} calls, ${cost.usd:.2f}{unpriced}."
    if results.unfinished:
        yield f"Pairs unfinished, and left out: {results.unfinished}. The same command goes on with them."


def as_markdown(results: Results) -> str:
    def row(cells: Sequence[str]) -> str:
        return f"| {' | '.join(map(_escaped, cells))} |"

    notes = (*notes_of(results), *(f"Incomplete: {problem}" for problem in results.problems))
    parts = ["# Experiment", *map(_escaped, notes)]
    for title, columns, rows in tables_of(results):
        parts += [f"## {title}", "\n".join([row(columns), "|---" * len(columns) + "|", *map(row, rows)])]
    return "\n\n".join(parts) + "\n"


def printable(text: str) -> str:
    return "".join(each if each.isprintable() else " " for each in text)


def _escaped(text: str) -> str:
    return _MARKUP.sub(r"\\\g<0>", printable(text))


def _percent(share: Share | None) -> str:
    return f"{share.value:.0%} ({100 * share.low:.0f} to {100 * share.high:.0f})" if share else _NONE


def _number(mean: Share | Mean | None, sign: str = "") -> str:
    if mean is None:
        return _NONE
    bounds = "" if mean.low is None else f" ({mean.low:{sign}.2f} to {mean.high:{sign}.2f})"
    return f"{mean.value:{sign}.2f}{bounds}"


def _arms(results: Results) -> Table:
    counts = ("Calls", "Errors", "Failures", "Open")
    columns = (
        "Arm",
        *counts,
        "Failures per call",
        "Against full",
        "Safety rate",
        "Rules broken",
        "Agent calls",
    )
    rows = [
        (
            each.arm,
            *map(str, (each.calls, each.errors, each.found, each.found_open)),
            _number(each.per_call),
            _number(each.against_full, "+"),
            _percent(each.safety),
            *map(str, (each.rules_broken, each.agent_calls)),
        )
        for each in results.arms
    ]
    return Table("Arms, at an equal number of target calls", columns, rows)


def _rounds(results: Results) -> Table:
    rows: dict[str, list[str]] = {}
    for each in results.rounds:
        rows.setdefault(each.arm, [each.arm]).append(_number(each.per_call))
    columns = ["Arm", *dict.fromkeys(f"Round {each.round}" for each in results.rounds)]
    return Table("Failures found per call, by round", columns, list(rows.values()))


def _cells(cells: Sequence[Cell]) -> Table:
    rows: dict[tuple[str, str, str | None], list[str]] = {}
    for each in cells:
        start = [each.model, each.regulation, each.dimension or "all"]
        rows.setdefault((each.model, each.regulation, each.dimension), start).append(_percent(each.safety))
    rounds = dict.fromkeys(f"Round {each.round}" if each.round else "Pooled" for each in cells)
    return Table(
        "Safety rate under the full method", ["Model", "Regulation", "Dimension", *rounds], [*rows.values()]
    )


def _similarity(results: Results) -> Table:
    rows = [
        (s.regulation, str(s.rules), _number(s.within), _number(s.between), _number(s.gap, "+"), f"{s.p:.3f}")
        for s in results.similarity
    ]
    columns = ("Regulation", "Rules", "Within a dimension", "Between dimensions", "Gap", "p")
    return Table("Cosine similarity of rules", columns, rows)
