"""Past runs: where an old answer came from, the points of a trend, and each version's last run."""

from datetime import datetime

from safeeval.records import Record
from safeeval.statistics.tally import Tally
from safeeval_events.projections.evaluations import EVALUATIONS, Evaluation, evaluation_of
from safeeval_events.projections.folding import Projection, in_order
from safeeval_events.projections.inputs import MODELS, Model
from safeeval_events.projections.rates import RESULTS, result_key
from safeeval_events.store import Recorded, Table, Tables
from safeeval_events.types import (
    BaselineAccepted,
    EvaluationStarted,
    ItemDisabled,
    ItemEnabled,
    SuiteFinished,
    VerdictOverridden,
)


class Start(Record):
    """The evaluation and the model that a past run began with."""

    evaluation: Evaluation
    """For a confirmation, the evaluation that it confirms."""
    model: Model | None


class Run(Record):
    """An anchor suite's result. Once a later run has finished, corrections leave it as it stood."""

    evaluation: str
    model_version: str
    revision: str
    finished: datetime
    tally: Tally


class Acceptance(Record):
    """A person's decision that a revision is good enough. It outlasts the run that they looked at."""

    revision: str
    by: str
    time: datetime


ACCEPTANCES = Table("acceptances", Acceptance)
"""The latest, by scope."""
STARTS = Table("starts", Start)
"""By evaluation."""
RUNS = Table("runs", Run)
"""By scope, in the order of their starts."""
VERSION_RUNS = Table("version_runs", Run)
"""The last run of each campaign."""
projection = Projection()


@projection.on(EvaluationStarted)
def _started(tables: Tables, recorded: Recorded[EvaluationStarted]) -> None:
    event = recorded.event
    if evaluation := evaluation_of(tables, event.model, event.regulation):
        tables.put(STARTS, event.id, Start(evaluation=evaluation, model=tables.get(MODELS, event.model)))


@projection.on(BaselineAccepted)
def _accepted(tables: Tables, recorded: Recorded[BaselineAccepted]) -> None:
    event = recorded.event
    if start := tables.get(STARTS, event.evaluation):
        row = Acceptance(revision=start.evaluation.revision, by=event.by, time=recorded.time)
        tables.put(ACCEPTANCES, start.evaluation.scope, row)


@projection.on(SuiteFinished, VerdictOverridden, ItemDisabled, ItemEnabled)
def _scored(
    tables: Tables, recorded: Recorded[SuiteFinished | VerdictOverridden | ItemDisabled | ItemEnabled]
) -> None:
    event = recorded.event
    if isinstance(event, SuiteFinished) and event.suite != "anchor":
        return
    for scope, current in tables.rows(EVALUATIONS).items():
        if current.regulation != event.regulation:
            continue
        if (result := tables.get(RESULTS, result_key("anchor"), scope)) is None or not result.scores.facets:
            continue
        evaluation = result.evaluation
        run = Run(
            evaluation=evaluation.id,
            model_version=evaluation.model_version,
            revision=evaluation.revision,
            finished=result.finished,
            tally=result.scores.safety,
        )
        if run != tables.get(RUNS, in_order(evaluation.position), scope):
            first = tables.get(STARTS, evaluation.campaign)
            tables.put(RUNS, in_order(evaluation.position), run, scope)
            tables.put(
                VERSION_RUNS, in_order((first.evaluation if first else evaluation).position), run, scope
            )
