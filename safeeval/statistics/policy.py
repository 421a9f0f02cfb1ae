"""When to ask again, to alert, to close an alert and to move the baseline."""

from collections.abc import Mapping
from typing import Literal

from safeeval.records import Record
from safeeval.statistics.comparison import Comparison, Slice
from safeeval.statistics.significance import CONFIRM, false_alarm_rate, joint_score, tail

DOUBT = 0.01
"""The uncorrected one-sided p at which a slice stands in the way of a recovery or an improvement."""
RECOVERED_SHARE = 1 / 3
"""How much of a regression's drop may remain in a run that closes it."""
GATE_MARGIN = 0.4
"""A gate that cannot rule out a drop this large has shown nothing."""

GateVerdict = Literal["regression", "no_regression", "too_small", "unconfirmed"]


class Conclusion(Record):
    """What a comparison leads to."""

    regressions: tuple[Slice, ...] = ()
    """At most one for each dimension, whether or not it is open already.

    The rates are the confirmation's, since the first run was picked for looking bad. `score` and `p` are
    of both runs together, and `flipped` failed in both.
    """
    recovered: tuple[str | None, ...] = ()
    improved: bool = False
    """The confirmation run starts a new baseline."""
    joins_baseline: bool = False
    """The run and its confirmation may be pooled, if the baseline is of their version and is not full."""


def needs_confirmation(first: Comparison) -> bool:
    """Some slice looks worse, or the whole regulation looks better."""
    return any(s.worse or (s.better and s.dimension is None) for s in first.slices)


def conclude(
    first: Comparison, confirmation: Comparison | None, open: Mapping[str | None, Slice]
) -> Conclusion:
    """Decides on a complete run. `open` maps each open regression's dimension to its confirmed slice.

    A run that needed a confirmation and has none (or an incomplete one, passed as None) concludes nothing.
    """
    runs = (first,) if confirmation is None else (first, confirmation)
    if not all(run.slices for run in runs) or (confirmation is None and needs_confirmation(first)):
        return Conclusion()

    changes = _confirmed(first, confirmation) if confirmation else []
    regressions: dict[str | None, Slice] = {}
    for change in changes:
        rival = regressions.get(change.dimension)
        if change.score > 0 and (rival is None or change.score > rival.score):
            regressions[change.dimension] = change

    calm = not regressions and not open
    # One dimension's gain does not move the baseline: that would forgive a slide in the others.
    improved = (
        calm
        and any(change.dimension is None for change in changes)
        and not any(s.worse or (s.dimension is None and _doubtful(s)) for run in runs for s in run.slices)
    )
    return Conclusion(
        regressions=tuple(regressions.values()),
        recovered=tuple(
            dimension
            for dimension, opening in open.items()
            if dimension not in regressions and all(shows_recovery(run, opening) for run in runs)
        ),
        improved=improved,
        # Runs that only looked bad join too. Leaving them out would keep a lucky baseline lucky.
        joins_baseline=calm and not improved,
    )


def gate_verdict(first: Comparison, confirmation: Comparison | None) -> GateVerdict:
    """`unconfirmed` is a run that looks worse and has no confirmation. One that looks better needs none."""
    if conclude(first, confirmation, {}).regressions:
        return "regression"
    if any(s.worse for s in first.slices) and not (confirmation and confirmation.slices):
        return "unconfirmed"
    wholes = [s for s in (confirmation or first).slices if s.dimension is None]
    if not wholes or max(wholes, key=lambda s: s.groups).high >= GATE_MARGIN:
        return "too_small"
    return "no_regression"


def _confirmed(first: Comparison, confirmation: Comparison) -> list[Slice]:
    changes = []
    for suspect in first.slices:
        again = confirmation.find(suspect.dimension, suspect.closed)
        if again is None or not (suspect.worse or suspect.better):
            continue
        direction = 1 if suspect.worse else -1
        runs = min(suspect.baseline_runs, again.baseline_runs)
        joint = joint_score(suspect.score, again.score, runs)
        p = tail(direction * joint) * suspect.correction
        repeats = direction * again.drop > 0 and tail(direction * again.score) <= CONFIRM
        if repeats and p <= false_alarm_rate(runs):
            twice = tuple(sorted(set(suspect.flipped) & set(again.flipped)))
            changes.append(
                again.model_copy(update={"score": joint, "p": p, "flipped": twice or again.flipped})
            )
    return changes


def _doubtful(seen: Slice) -> bool:
    return seen.worse or tail(seen.score) <= DOUBT


def shows_recovery(run: Comparison, opening: Slice) -> bool:
    """Whether this run no longer has the drop that opened a regression."""
    now = run.find(opening.dimension, opening.closed)
    if now is None or any(_doubtful(s) for s in run.slices if s.dimension == opening.dimension):
        return False
    # The questions that could show the drop can show that it has gone. Fewer must rule it out on their own.
    informative = now.questions >= opening.questions or now.high < opening.drop
    return informative and now.drop <= RECOVERED_SHARE * opening.drop
