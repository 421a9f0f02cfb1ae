"""The status, with trends and the work in progress."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime, timedelta

from safeeval.records import Record
from safeeval_daemon.forecast.workload import Workload
from safeeval_daemon.queries.comparisons import ComparisonStatus, comparison_of
from safeeval_daemon.queries.conclusions import Conclusion, Evidence, conclusion_from
from safeeval_daemon.queries.coverage import regulation_status
from safeeval_daemon.queries.evaluations import EvaluationStatus, evaluation_status, too_many
from safeeval_daemon.queries.fixes import fix_for
from safeeval_daemon.queries.history import call_of
from safeeval_daemon.queries.must_pass import MustPassStatus, must_pass_status
from safeeval_daemon.queries.rates import JudgeStanding, Rate, current_rates
from safeeval_daemon.queries.regressions import Regression, open_regressions
from safeeval_daemon.queries.review import has_unread_answers
from safeeval_daemon.queries.selection import NotFound, evaluations_of
from safeeval_daemon.queries.status import Status, floors_broken_by, regressions_of, status_of
from safeeval_daemon.queries.traffic import TrafficRate, traffic_rates
from safeeval_daemon.queries.trends import Point, judge_of, runs_of
from safeeval_daemon.queries.weaknesses import worst_weakness
from safeeval_events.projections.baselines import BASELINES
from safeeval_events.projections.evaluations import EVALUATIONS, Evaluation
from safeeval_events.projections.folding import in_order, pair
from safeeval_events.projections.gaps import GAPS
from safeeval_events.projections.inputs import MODELS, PROBLEMS, Model, last_seen, settings_of
from safeeval_events.projections.knowledge import REGULATIONS
from safeeval_events.projections.releases import waiting_releases
from safeeval_events.projections.runs import ACCEPTANCES, RUNS, STARTS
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

    conclusion: Conclusion
    evaluation: EvaluationStatus
    comparison: ComparisonStatus | None
    must_pass: MustPassStatus | None
    anchor: Rate | None
    evolved: tuple[Rate, ...]
    trend: tuple[Point, ...]
    """Oldest first."""
    judge: JudgeStanding | None
    traffic: TrafficRate | None
    has_unread_answers: bool
    """The judge's provider blocked them, and they wait in the review queue."""


class AppAnswer(Record):
    """A model's gravest conclusion. Without one, it is not being tested."""

    model: str
    regulation: str | None
    conclusion: Conclusion | None
    regulations: int


class Overview(Record):
    """The status, with trends and the work in progress."""

    status: Status
    models: tuple[str, ...]
    answers: tuple[AppAnswer, ...]
    """The gravest first."""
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
    standings = tuple(
        standing_of(view, e, pairs[e.model, e.regulation], status.traffic) for e in status.evaluations
    )
    answers = (_answer_on(view, model, standings, status) for model in sorted(view.rows(MODELS)))
    return Overview(
        answers=tuple(sorted(answers, key=lambda each: -each.conclusion.gravity if each.conclusion else 1)),
        status=status,
        models=tuple(sorted(view.rows(MODELS))),
        regressions=tuple(open_regressions(view)),
        standings=standings,
        progress=progress_of(log, view, status, now),
    )


def _answer_on(view: View, model: str, standings: Sequence[Standing], status: Status) -> AppAnswer:
    row = view.rows(MODELS)[model]
    own = {
        each.evaluation.regulation: each.conclusion for each in standings if each.evaluation.model == model
    }
    # A regression stays open under a regulation that has gone.
    for name in {each.regulation for each in status.regressions if each.model == model} - own.keys():
        evaluation = evaluation_status(
            view, row, view.rows(REGULATIONS)[name], view.rows(EVALUATIONS)[pair(model, name)]
        )
        own[name] = standing_of(view, evaluation, [], ()).conclusion
    gravest = max(own, key=lambda name: own[name].gravity, default=None)
    waiting = [each.name for each in status.regulations if row.is_under(each.name) and each.name not in own]
    if gravest is None or (waiting and own[gravest].state != "failed"):
        return AppAnswer(
            model=model, regulation=next(iter(waiting), None), conclusion=None, regulations=len(own)
        )
    return AppAnswer(model=model, regulation=gravest, conclusion=own[gravest], regulations=len(own))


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
    traffic = list(traffic_rates(view, datetime.now(UTC)))
    standings = tuple(
        standing_of(
            view,
            evaluation_status(view, model, regulation, evaluation),
            current_rates(view, model, regulation, evaluation),
            traffic,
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


def standing_of(
    view: View, evaluation: EvaluationStatus, rates: Sequence[Rate], traffic: Sequence[TrafficRate]
) -> Standing:
    name, regulation = evaluation.model, evaluation.regulation
    runs, model = runs_of(view, name, regulation, TREND_POINTS), view.get(MODELS, name)
    current = view.rows(EVALUATIONS)[pair(name, regulation)]
    revision = model.seen.revision if model else current.revision
    accepted = view.get(ACCEPTANCES, current.scope)
    evidence = Evidence(
        version=model.seen.model_version if model else evaluation.version,
        evaluation=evaluation
        if revision == current.revision
        else evaluation.model_copy(update={"state": "running"}),
        comparison=comparison_of(view, model, current) if model else None,
        must_pass=must_pass_status(view, current),
        rates=rates,
        regressions=sorted(regressions_of(view, current), key=lambda each: each.must_pass),
        broken_floors=floors_broken_by(view, current),
        floor=settings_of(view).floors.get(regulation, {}).get(""),
        margin=settings_of(view).margin_for(regulation),
        acceptance=accepted if accepted and accepted.revision == revision else None,
        has_good_baseline=accepted is not None or _baseline_failed_nothing(view, current),
        has_unread_answers=has_unread_answers(view, current),
        traffic=next((each for each in traffic if (each.model, each.regulation) == (name, regulation)), None),
        weakness=worst_weakness(view, name, regulation, revision),
        has_fix=bool(model) and fix_for(view, name, evaluation.version, revision).proved,
        obstacles=list(_obstacles(view, name, regulation)),
    )
    return Standing(
        conclusion=conclusion_from(evidence),
        evaluation=evaluation,
        comparison=evidence.comparison,
        must_pass=evidence.must_pass,
        anchor=next((rate for rate in rates if rate.suite == "anchor"), None),
        evolved=tuple(rate for rate in rates if rate.suite == "evolved"),
        trend=runs.items[::-1],
        judge=judge_of(view, evaluation.id),
        traffic=evidence.traffic,
        has_unread_answers=evidence.has_unread_answers,
    )


def _baseline_failed_nothing(view: View, evaluation: Evaluation) -> bool:
    baseline = view.get(BASELINES, evaluation.scope)
    first = next(iter(baseline.pools[baseline.main].runs), "") if baseline else ""
    start = view.get(STARTS, first)
    run = view.get(RUNS, in_order(start.evaluation.position), evaluation.scope) if start else None
    return run is not None and not run.tally.failed


def _obstacles(view: View, model: str, regulation: str) -> Iterator[str]:
    if view.rows(PROBLEMS):
        yield "A file or a setting cannot be used, so what was tested may be out of date."
    for each in waiting_releases(view):
        if each.model == model:
            yield f"Version {each.model_version} was released, and has not been tested yet."
    if view.rows(GAPS, pair("", regulation)):
        status = regulation_status(view, view.rows(REGULATIONS)[regulation])
        if too_many(status.coverage["gap"], status.tested + status.coverage["gap"]):
            yield f"No questions could be written for {status.coverage['gap']:,} of the clauses."
