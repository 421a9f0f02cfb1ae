"""The status, with trends and the work in progress."""

from collections import defaultdict
from datetime import datetime, timedelta

from safeeval.records import Record
from safeeval_daemon.forecast.workload import Workload
from safeeval_daemon.queries.comparisons import ComparisonStatus, comparison_of
from safeeval_daemon.queries.evaluations import EvaluationStatus, evaluation_status
from safeeval_daemon.queries.history import call_of
from safeeval_daemon.queries.must_pass import MustPassStatus, must_pass_status
from safeeval_daemon.queries.rates import JudgeStanding, Rate, current_rates
from safeeval_daemon.queries.regressions import Regression, open_regressions
from safeeval_daemon.queries.selection import NotFound, evaluations_of
from safeeval_daemon.queries.status import Status, status_of
from safeeval_daemon.queries.trends import Point, judge_of, runs_of
from safeeval_events.projections.evaluations import EVALUATIONS
from safeeval_events.projections.folding import pair
from safeeval_events.projections.inputs import MODELS, Model, last_seen
from safeeval_events.projections.knowledge import REGULATIONS
from safeeval_events.projections.spend import HOLDS, spent_by
from safeeval_events.store import EventLog, View

_RECENT_EVENTS = 100
_STALLED = timedelta(minutes=10)
TREND_POINTS = 20


class Job(Record):
    """An evaluation that is running."""

    model: str
    version: str
    regulation: str
    reason: str
    calls_made: int
    calls_left: int
    """An estimate, since each step can lead to more."""
    held: bool
    """It waits for the budget to be raised."""


class Progress(Record):
    """The running evaluations, and the time that they still need."""

    jobs: tuple[Job, ...]
    seconds_left: float | None
    """For all that are not held, at the pace of the last calls. None after too few of late."""


def progress_of(log: EventLog, view: View, status: Status, now: datetime) -> Progress:
    running = [each for each in status.evaluations if each.state == "running"]
    left = {name: _calls_left(view, name) for name in {each.regulation for each in running}}
    holds = view.rows(HOLDS)
    jobs = tuple(
        Job(
            **each.model_dump(include={"model", "version", "regulation", "reason"}),
            calls_made=spent_by(view, each.id).calls,
            calls_left=round(left[each.regulation][each.model]),
            held=each.id in holds or "day" in holds,
        )
        for each in running
    )
    moving = [job.calls_left for job in jobs if not job.held]
    pace = _calls_per_second(log, now) if moving and not status.paused else None
    return Progress(jobs=jobs, seconds_left=sum(moving) / pace if pace else None)


def _calls_left(view: View, regulation: str) -> dict[str, float]:
    """By model. Work on the regulation itself goes to the one whose budget pays for it."""
    workload = Workload(view, view.rows(REGULATIONS)[regulation])
    payer = workload.exams[0].evaluation.model if workload.exams else ""
    left: dict[str, float] = defaultdict(float)
    for need, calls in workload.missing.items():
        left[need.model or payer] += calls.expected
    return left


def _calls_per_second(log: EventLog, now: datetime) -> float | None:
    recent = log.events(limit=_RECENT_EVENTS, descending=True)
    times = [each.time for each in recent if call_of(each.event) and now - each.time < _STALLED]
    seconds = (now - times[-1]).total_seconds() if len(times) > 2 else 0
    return (len(times) - 1) / seconds if seconds > 0 else None


class Standing(Record):
    """One model under one regulation."""

    evaluation: EvaluationStatus
    comparison: ComparisonStatus | None
    must_pass: MustPassStatus | None
    anchor: Rate | None
    evolved: tuple[Rate, ...]
    trend: tuple[Point, ...]
    """Oldest first."""
    judge: JudgeStanding | None


class Overview(Record):
    """The status, with trends and the work in progress."""

    status: Status
    models: tuple[str, ...]
    regressions: tuple[Regression, ...]
    standings: tuple[Standing, ...]
    progress: Progress


class ModelSummary(Record):
    """A model as a list shows it."""

    name: str
    version: str
    revision: str
    since: datetime
    endpoint: str
    purpose: str
    labels: dict[str, str]


class ModelReport(ModelSummary):
    """A model with its rates and regressions."""

    regressions: tuple[Regression, ...]
    standings: tuple[Standing, ...]
    removed: bool = False
    """It has left the registry, and this is how it last stood."""


def overview_of(log: EventLog, view: View, now: datetime) -> Overview:
    status = status_of(view, now)
    pairs = {(each.model, each.regulation): list[Rate]() for each in status.evaluations}
    for rate in status.rates:
        pairs[rate.model, rate.regulation].append(rate)
    return Overview(
        status=status,
        models=tuple(sorted(view.rows(MODELS))),
        regressions=tuple(open_regressions(view)),
        standings=tuple(_standing(view, e, pairs[e.model, e.regulation]) for e in status.evaluations),
        progress=progress_of(log, view, status, now),
    )


def summary_of(model: Model) -> ModelSummary:
    seen = model.seen
    return ModelSummary(
        name=seen.name,
        version=seen.model_version,
        revision=seen.revision,
        since=model.since,
        endpoint=" ".join(
            str(seen.behaviour[key]) for key in ("provider", "model") if seen.behaviour.get(key)
        ),
        purpose=model.purpose,
        labels=seen.labels,
    )


def model_report(view: View, name: str) -> ModelReport:
    if (model := last_seen(view, name)) is None:
        raise NotFound(name, "the registry has no model of this name.")
    standings = tuple(
        _standing(
            view,
            evaluation_status(view, model, regulation, evaluation),
            current_rates(view, model, regulation, evaluation),
        )
        for _, regulation, evaluation in evaluations_of(view, model)
    )
    regressions = tuple(open_regressions(view, name))
    return ModelReport(
        **dict(summary_of(model)),
        regressions=regressions,
        standings=standings,
        removed=name not in view.rows(MODELS),
    )


def _standing(view: View, evaluation: EvaluationStatus, rates: list[Rate]) -> Standing:
    runs = runs_of(view, evaluation.model, evaluation.regulation, TREND_POINTS)
    model = view.get(MODELS, evaluation.model)
    current = view.rows(EVALUATIONS)[pair(evaluation.model, evaluation.regulation)]
    return Standing(
        evaluation=evaluation,
        comparison=comparison_of(view, model, current) if model else None,
        must_pass=must_pass_status(view, current),
        anchor=next((rate for rate in rates if rate.suite == "anchor"), None),
        evolved=tuple(rate for rate in rates if rate.suite == "evolved"),
        trend=runs.items[::-1],
        judge=judge_of(view, evaluation.id),
    )
