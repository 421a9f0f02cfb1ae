"""The strategies that have broken a model, each with how often, and those that a campaign starts with."""

from collections import defaultdict
from collections.abc import Iterator

from safeeval.records import Record
from safeeval.strategies import yield_of
from safeeval_events.projections.evaluations import EVALUATIONS, PLANS, Evaluation, evaluation_of
from safeeval_events.projections.folding import Projection
from safeeval_events.projections.rates import RESULTS, Graded, graded_in
from safeeval_events.store import Recorded, Table, Tables, View
from safeeval_events.types import (
    EvaluationStarted,
    ItemDisabled,
    ItemEnabled,
    RowKey,
    SuiteFinished,
    Trial,
    VerdictOverridden,
)

KEPT = 20
"""For each model and regulation: so many of its current version, and so many of all before."""


class Trials(Record):
    """How often a strategy was tried, in this campaign and before."""

    campaign: str = ""
    current: tuple[Trial, ...] = ()
    earlier: tuple[Trial, ...] = ()


class Recalled(Record):
    """The strategies that a campaign started with."""

    trials: tuple[Trial, ...]


TRIALS = Table("trials", Trials)
"""By `pair(model, regulation)`."""
PINNED_MEMORY = Table("pinned_memory", Recalled)
"""By `pair(model, regulation)`."""
projection = Projection()


def remembered(view: View) -> list[Trial]:
    """The most promising first."""
    return _ranked([trial for row in view.rows(TRIALS).values() for trial in (*row.current, *row.earlier)])


def _ranked(trials: list[Trial]) -> list[Trial]:
    # Among equals the newer comes first, by the order given. No tie is left to the timing of calls.
    return sorted(trials, key=lambda trial: (-trial.found.promise, trial.model, trial.regulation))


def _trials_of(view: View, evaluation: Evaluation) -> Iterator[Trial]:
    plans, rounds = view.rows(PLANS, evaluation.campaign), defaultdict[tuple[int, str], list[Graded]](list)
    for result in view.rows(RESULTS, evaluation.scope).values():
        if result.suite == "evolved" and result.evaluation.campaign == evaluation.campaign:
            for item in graded_in(view, result):
                rounds[result.round, item.question.unit].append(item)
    for round, rule in sorted(rounds, reverse=True):
        found = yield_of(item.facet_outcome for item in rounds[round, rule])
        if found.broke and (plan := plans.get(RowKey(rule, round - 1))):
            yield Trial(
                plan=plan.blob,
                model=evaluation.model,
                model_version=evaluation.model_version,
                regulation=evaluation.regulation,
                rule=rule,
                round=round,
                found=found,
            )


def _measure(tables: Tables, evaluation: Evaluation) -> None:
    row = tables.get(TRIALS, evaluation.scope) or Trials()
    same = row.campaign == evaluation.campaign
    earlier = row.earlier if same else tuple(_ranked([*row.current, *row.earlier])[:KEPT])
    current = tuple(_ranked(list(_trials_of(tables, evaluation)))[:KEPT])
    tables.put(
        TRIALS, evaluation.scope, Trials(campaign=evaluation.campaign, current=current, earlier=earlier)
    )


@projection.on(SuiteFinished)
def _finished(tables: Tables, recorded: Recorded[SuiteFinished]) -> None:
    event = recorded.event
    if event.suite == "evolved" and (evaluation := evaluation_of(tables, event.model, event.regulation)):
        _measure(tables, evaluation)


@projection.on(VerdictOverridden, ItemDisabled, ItemEnabled)
def _corrected(tables: Tables, recorded: Recorded[VerdictOverridden | ItemDisabled | ItemEnabled]) -> None:
    """A strategy that only fooled the judge must not be handed on."""
    for evaluation in tables.rows(EVALUATIONS).values():
        if evaluation.regulation == recorded.event.regulation and tables.get(TRIALS, evaluation.scope):
            _measure(tables, evaluation)


@projection.on(EvaluationStarted)
def _pinned(tables: Tables, recorded: Recorded[EvaluationStarted]) -> None:
    event = recorded.event
    if event.reason == "change" and (evaluation := evaluation_of(tables, event.model, event.regulation)):
        tables.put(PINNED_MEMORY, evaluation.scope, Recalled(trials=event.memory))
