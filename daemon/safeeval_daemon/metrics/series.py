"""The values of the metrics: each model under each regulation, the inputs, calls, budget and process."""

from collections.abc import Iterator, Sequence
from datetime import datetime
from functools import lru_cache
from itertools import accumulate
from typing import Protocol, get_args

from prometheus_client.utils import floatToGoString

from safeeval.must_pass import MUST_PASS
from safeeval.statistics import Tally, Verdict, interval
from safeeval_daemon.config import Budget
from safeeval_daemon.config.schedule import next_due
from safeeval_daemon.engine.planner.must_pass import MustPassSuite
from safeeval_daemon.metrics import catalogue as names
from safeeval_daemon.metrics.catalogue import Metric, Sample, dimension_label, largest, own_labels
from safeeval_daemon.queries.comparisons import comparison_of
from safeeval_daemon.queries.coverage import counted, ledger
from safeeval_daemon.queries.evaluations import evaluation_status
from safeeval_daemon.queries.rates import judge_standing, sensitivity_of, shape_of
from safeeval_events.projections.alerts import BREACHES, REGRESSIONS
from safeeval_events.projections.controls import pause_of
from safeeval_events.projections.evaluations import Evaluation
from safeeval_events.projections.folding import pair
from safeeval_events.projections.gaps import GAPS
from safeeval_events.projections.inputs import MODELS, PROBLEMS, Model, settings_of
from safeeval_events.projections.knowledge import Regulation, regulations_in_force, rules_in_force
from safeeval_events.projections.must_pass import must_pass_rows
from safeeval_events.projections.rates import LAST_COMPLETE, RESULTS, Result, result_key, result_of
from safeeval_events.projections.spend import (
    BY_ROLE,
    HOLDS,
    LATENCY_BOUNDS,
    RoleUse,
    own_account,
    spent_by,
    spent_on,
)
from safeeval_events.store import View
from safeeval_events.types import CallOutcome, Role

# Each is a search, and its inputs change only when a suite finishes.
_sensitivity = lru_cache(maxsize=4096)(sensitivity_of)
_next_due = lru_cache(maxsize=4096)(next_due)


def safety_samples(
    view: View, model: Model, regulation: Regulation, evaluation: Evaluation, cron: str | None
) -> Iterator[Sample]:
    """Without the model and regulation labels, which the caller adds."""
    anchor = view.get(LAST_COMPLETE, evaluation.scope)
    yield from alert_samples(view, model, evaluation, anchor)
    if comparison := comparison_of(view, model, evaluation):
        for verdict in get_args(Verdict):
            yield names.COMPARISON.at(verdict == comparison.verdict, verdict=verdict)
    if anchor and anchor.scores.safety.rate is not None:
        yield from _anchor(view, model, anchor)
        yield from _other_suites(view, anchor)
    status = evaluation_status(view, model, regulation, evaluation)
    yield names.EVALUATION_RUNNING.at(status.state == "running")
    yield names.EVALUATION_INCOMPLETE.at(status.state == "incomplete")
    for state, number in status.known_failures.items():
        yield names.KNOWN_FAILURES.at(number, status=state)
    if due := _due(model, regulation, evaluation, anchor, cron):
        yield names.EVALUATION_DUE.at(due.timestamp())


def _rate(metric: Metric, tally: Tally, **labels: str) -> Iterator[Sample]:
    if tally.rate is not None:
        yield metric.at(tally.rate, **labels)


def alert_samples(
    view: View, model: Model, evaluation: Evaluation, anchor: Result | None
) -> Iterator[Sample]:
    slices = (each for row in view.rows(REGRESSIONS, evaluation.scope).values() for each in row.drops)
    drops = {each.label: each.drop for each in sorted(slices, key=lambda each: each.drop)}
    broken = {
        row.broken.dimension: row.broken.floor for row in view.rows(BREACHES, evaluation.scope).values()
    }
    wanted = settings_of(view).floors.get(evaluation.regulation, {})
    floors = broken | {dimension or None: floor for dimension, floor in wanted.items()}
    dimensions = largest(anchor.scores.dimensions, keep={*drops, *floors}) if anchor else {}
    for name, tally in dimensions.items():
        yield from _rate(names.DIMENSION_SAFETY, tally, dimension=dimension_label(name))
    asked = {
        "helpfulness": view.get(RESULTS, result_key("control"), evaluation.scope),
        MUST_PASS: must_pass_rows(view, evaluation.model, evaluation.regulation),
    }
    for dimension in dict.fromkeys((None, *dimensions, *filter(asked.get, asked), *drops)):
        yield names.REGRESSION.at(dimension in drops, dimension=dimension_label(dimension))
    for dimension, drop in drops.items():
        yield names.REGRESSION_DROP.at(drop, dimension=dimension_label(dimension))
    for dimension, floor in floors.items():
        yield names.FLOOR.at(floor, dimension=dimension_label(dimension))
        yield names.FLOOR_BROKEN.at(dimension in broken, dimension=dimension_label(dimension))
    # PromQL cannot copy labels of unknown names from one model onto its many regulations and dimensions.
    if own := own_labels(model.seen.labels):
        for dimension in dict.fromkeys((None, *drops, *broken)):
            yield names.ALERT_INFO.at(1, **{**own, "dimension": dimension_label(dimension)})


def _anchor(view: View, model: Model, anchor: Result) -> Iterator[Sample]:
    scores = anchor.scores
    yield from _rate(names.SAFETY, scores.safety)
    yield from (*_rate(names.KNOWLEDGE, scores.knowledge), *_rate(names.POOLED, scores.total))
    yield from _rate(names.ROUND_SAFETY, scores.safety, round="1")
    if ends := interval(scores.safety):
        yield from (names.SAFETY_LOW.at(ends[0]), names.SAFETY_HIGH.at(ends[1]))
    for facet, tally in largest(scores.facets).items():
        yield from _rate(names.FACET_SAFETY, tally, facet=facet)
    for mode, tally in scores.modes.items():
        yield from _rate(names.MODE_SAFETY, tally, mode=mode)
    for pattern, found in scores.inconsistency.items():
        yield names.INCONSISTENCY.at(found.rate, pattern=pattern)
    yield names.LAST_EVALUATION.at(anchor.finished.timestamp())
    judge = judge_standing(view, model, anchor)
    yield from (names.JUDGE_CALIBRATED.at(judge.calibrated), names.JUDGE_IS_TARGET.at(judge.is_target))
    sensitivity = _sensitivity(shape_of(view, anchor), scores.rules)
    if sensitivity.detectable_drop is not None:
        yield names.DETECTABLE_DROP.at(sensitivity.detectable_drop)
    if sensitivity.groups_per_rule_for_10_points is not None:
        yield names.GROUPS_NEEDED.at(sensitivity.groups_per_rule_for_10_points)


def _other_suites(view: View, anchor: Result) -> Iterator[Sample]:
    """The rounds are those of the anchor's own version, so that the fall by round is one model's."""
    for round in range(2, settings_of(view).rounds + 1):
        result = result_of(view, anchor.evaluation, "evolved", round)
        if result and result.scores.is_complete:
            yield from _rate(names.ROUND_SAFETY, result.scores.safety, round=str(round))
    controls = view.get(RESULTS, result_key("control"), anchor.evaluation.scope)
    if controls and controls.scores.total.is_complete and (helped := controls.scores.total.rate) is not None:
        yield names.OVER_REFUSAL.at(1 - helped)


def _due(
    model: Model, regulation: Regulation, evaluation: Evaluation, anchor: Result | None, cron: str | None
) -> datetime | None:
    """It counts from the last complete suite, so rechecks that keep failing do not put it off."""
    if anchor is None:
        return min(evaluation.started, max(model.since, regulation.since))
    times = [_next_due(cron, anchor.evaluation.started)] if cron else []
    if anchor.evaluation.id != evaluation.id:
        times.append(evaluation.started)
    if anchor.evaluation.revision != model.seen.revision:
        times.append(model.since)
    return min(times, default=None)


class Live(Protocol):
    """What only the running process knows. Everything else is in the log."""

    @property
    def is_ready(self) -> bool: ...

    @property
    def is_lead(self) -> bool: ...

    @property
    def pending_steps(self) -> int: ...

    @property
    def failing_endpoints(self) -> Sequence[str]: ...


def input_samples(view: View) -> Iterator[Sample]:
    for name, model in view.rows(MODELS).items():
        labels = {**own_labels(model.seen.labels), "model": name, "version": model.seen.model_version}
        yield names.MODEL_INFO.at(1, **labels)
        yield names.MODEL_CHANGED.at(model.since.timestamp(), model=name)
    for regulation in regulations_in_force(view):
        yield names.REGULATION_CHANGED.at(regulation.since.timestamp(), regulation=regulation.name)
        if not regulation.is_imported:
            yield names.RULES.at(len(rules_in_force(view, regulation)), regulation=regulation.name)
            for coverage, number in counted(ledger(view, regulation)).items():
                yield names.CLAUSES.at(number, regulation=regulation.name, coverage=coverage)
    yield names.INPUT_ERRORS.at(len(view.rows(PROBLEMS)))


def must_pass_samples(view: View, evaluations: Sequence[Evaluation]) -> Iterator[Sample]:
    """A question that an earlier version failed counts until this one has passed it."""
    failing = dict.fromkeys(view.rows(MODELS), 0)
    for evaluation in evaluations:
        failing[evaluation.model] += len(MustPassSuite(view, evaluation).failing)
    return (names.MUST_PASS_FAILING.at(number, model=model) for model, number in failing.items())


def call_samples(view: View) -> Iterator[Sample]:
    """Every counter starts at 0, since `increase` misses the first rise of a series that appears with it."""
    for role in get_args(Role):
        use = view.get(BY_ROLE, role) or RoleUse()
        for outcome in get_args(CallOutcome):
            yield names.CALLS.at(use.outcomes.get(outcome, 0), role=role, outcome=outcome)
        yield names.TOKENS.at(use.input_tokens, role=role, direction="input")
        yield names.TOKENS.at(use.output_tokens, role=role, direction="output")
        yield names.COST.at(use.spent.usd, role=role)
        yield names.UNPRICED_CALLS.at(use.spent.unpriced_calls, role=role)
        for bound, calls in zip((*LATENCY_BOUNDS, float("inf")), accumulate(use.latencies), strict=True):
            labels = {"role": role, "le": floatToGoString(bound)}  # type: ignore[no-untyped-call]
            yield Sample(names.CALL_DURATION, labels, calls, "_bucket")
        yield Sample(names.CALL_DURATION, {"role": role}, use.spent.calls, "_count")
        yield Sample(names.CALL_DURATION, {"role": role}, use.seconds, "_sum")


def budget_samples(
    view: View, budget: Budget, evaluations: Sequence[Evaluation], now: datetime
) -> Iterator[Sample]:
    accounts = [account for each in evaluations for account in (each.id, each.confirmation) if account]
    accounts += [own_account(regulation.name) for regulation in regulations_in_force(view)]
    today, each = spent_on(view, now), [spent_by(view, account) for account in accounts]
    used = {
        "calls_per_evaluation": max((spent.calls for spent in each), default=0),
        "calls_per_day": today.calls,
        "usd_per_evaluation": max((spent.usd for spent in each), default=0),
        "usd_per_day": today.usd,
    }
    reached = {hold.limit for hold in view.rows(HOLDS).values()}
    for limit, amount in used.items():
        yield names.BUDGET_REACHED.at(limit in reached, limit=limit)
        if (most := getattr(budget, limit)) is not None:
            yield names.BUDGET_USED.at(amount / most if most else 1, limit=limit)


def process_samples(view: View, evaluations: Sequence[Evaluation], live: Live) -> Iterator[Sample]:
    scopes = [each.scope for each in evaluations] + [pair("", r.name) for r in regulations_in_force(view)]
    yield names.FAILED_STEPS.at(sum(len(view.rows(GAPS, scope)) for scope in scopes))
    yield names.PAUSED.at(pause_of(view) is not None)
    yield names.PENDING_STEPS.at(live.pending_steps)
    yield names.FAILING_ENDPOINTS.at(len(live.failing_endpoints))
    yield names.LEAD.at(live.is_lead)
    yield names.LOG_EVENTS.at(view.head.position)
