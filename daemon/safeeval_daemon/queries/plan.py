"""Everything that `safeeval plan` says."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from safeeval.facets import is_closed
from safeeval.records import Record
from safeeval.statistics import SuiteShape
from safeeval_daemon.config import Config
from safeeval_daemon.config.schedule import runs_per_month
from safeeval_daemon.engine.planner.evaluation import EvaluationPlanner
from safeeval_daemon.forecast.costs import Cost, cost_of, duration_of
from safeeval_daemon.forecast.outlook import Forecast, outlook_after
from safeeval_daemon.forecast.ranges import Range
from safeeval_daemon.forecast.workload import Workload
from safeeval_daemon.inputs.models import ModelWatcher
from safeeval_daemon.inputs.registry import read_registry
from safeeval_daemon.inputs.regulations import RegulationWatcher
from safeeval_daemon.inputs.settings import due_rechecks, settings_changes
from safeeval_daemon.queries.rates import Sensitivity, sensitivity_of, shape_of
from safeeval_daemon.queries.warnings import input_warnings, unpriced_warning
from safeeval_events.log import open_log
from safeeval_events.projections.inputs import PROBLEMS
from safeeval_events.projections.knowledge import CANDIDATES, TRIAGE, edition
from safeeval_events.projections.rates import LAST_COMPLETE
from safeeval_events.projections.spend import spent_on
from safeeval_events.store import Draft, EventLog
from safeeval_events.store.database import parse_address
from safeeval_events.types import OverrunForeseen, RecheckRequested


class Estimate(Record):
    """Calls and money that are still needed."""

    calls: Range
    usd: Range | None
    """Of the calls that have a price. None when none has."""
    unpriced_calls: Range


class RoleEstimate(Estimate):
    """What one role still needs."""

    role: str
    models: tuple[str, ...]
    measured: bool
    """Its tokens and latency come from earlier calls, and are not assumed."""


class RegulationEstimate(Estimate):
    """What one regulation still needs."""

    name: str
    file: str
    unread_clauses: int
    rules: Range


class Rechecks(Estimate):
    """A month of them, once the missing work is done."""

    schedule: str
    per_month: float


class SuitePower(Sensitivity):
    """How large a drop one model's suite can detect."""

    model: str
    regulation: str
    measured: bool
    """It rests on a finished run, and not on an assumed rate."""


class Plan(Estimate):
    """Everything that `safeeval plan` says."""

    seconds: Range
    """Without any wait for the budget."""
    roles: tuple[RoleEstimate, ...]
    regulations: tuple[RegulationEstimate, ...]
    rechecks: Rechecks | None
    suites: tuple[SuitePower, ...]
    unpriced_models: tuple[str, ...]
    overruns: tuple[OverrunForeseen, ...]
    warnings: tuple[str, ...]
    input_errors: tuple[str, ...]


def plan_of(outlook: Forecast) -> Plan:
    config, view, cost_model, missing = outlook.config, outlook.view, outlook.cost_model, outlook.missing
    exams = [(work, exam) for work in outlook.workloads for exam in work.exams]
    recheck = [each for work, exam in exams for each in work.recheck(exam).items()] if config.recheck else []
    rechecks = None
    if config.recheck:
        runs = runs_per_month(config.recheck)
        monthly = _figures(cost_of(recheck, cost_model) * runs)
        rechecks = Rechecks(**monthly, schedule=config.recheck, per_month=round(runs, 2))
    unpriced, cost = outlook.unpriced([*missing, *recheck]), cost_of(missing, cost_model)
    warnings = [
        *(each.message for each in outlook.overruns),
        *_daily_warning(outlook, cost),
        *(
            f"{exam.evaluation.model} gets a new anchor suite under {work.regulation.name}, written for its "
            "purpose. Its baseline and its open regressions carry over."
            for work, exam in exams
            if work.replaces_suite(exam)
        ),
        *input_warnings(view),
        *unpriced_warning(unpriced),
    ]
    return Plan(
        **_figures(cost),
        seconds=duration_of(missing, cost_model, config.concurrency, config.rounds).whole(),
        roles=tuple(_roles(outlook)),
        regulations=tuple(
            RegulationEstimate(
                **_figures(cost_of(work.missing.items(), cost_model)),
                name=work.regulation.name,
                file=work.regulation.file,
                unread_clauses=len(work.unread),
                rules=work.rules.whole(),
            )
            for work in outlook.workloads
        ),
        rechecks=rechecks,
        suites=tuple(_power(work, exam) for work, exam in exams),
        unpriced_models=tuple(unpriced),
        overruns=tuple(outlook.overruns),
        warnings=tuple(warnings),
        input_errors=tuple(row.message for _, row in sorted(view.rows(PROBLEMS).items())),
    )


def estimate_for(outlook: Forecast, regulation: str) -> Estimate:
    work = (each for each in outlook.workloads if each.regulation.name == regulation)
    needs = [need for each in work for need in each.missing.items()]
    return Estimate(**_figures(cost_of(needs, outlook.cost_model)))


def _figures(cost: Cost) -> dict[str, Any]:
    is_unknown = bool(cost.calls) and cost.unpriced_calls == cost.calls
    usd = None if is_unknown else cost.usd
    return {"calls": cost.calls.whole(), "usd": usd, "unpriced_calls": cost.unpriced_calls.whole()}


def _daily_warning(outlook: Forecast, cost: Cost) -> Iterator[str]:
    """Regulations that each fit a day may not fit it together, or beside what today has already seen."""
    budget, spent = outlook.budget, spent_on(outlook.view, datetime.now(UTC))
    for limit, most, used, needed in (
        ("usd_per_day", budget.usd_per_day, spent.usd, cost.usd),
        ("calls_per_day", budget.calls_per_day, spent.calls, cost.calls),
    ):
        if needed and most is not None and used + needed.expected > most and not outlook.overruns:
            yield f"This is more than is left of budget.{limit} today. The rest waits until midnight UTC."


def _roles(outlook: Forecast) -> Iterator[RoleEstimate]:
    for role in ("specialist", "search", "generator", "evaluator", "image", "target", "analyst"):
        calls = [(need, number) for need, number in outlook.missing if need.kind.role == role]
        if call_costs := [
            call_cost for need, _ in calls if (call_cost := outlook.cost_model.call_cost(need))
        ]:
            yield RoleEstimate(
                **_figures(cost_of(calls, outlook.cost_model)),
                role=role,
                models=tuple(sorted({call_cost.name for call_cost in call_costs})),
                measured=all(call_cost.is_measured for call_cost in call_costs),
            )


def _power(work: Workload, exam: EvaluationPlanner) -> SuitePower:
    view, rules = work.view, round(work.rules.expected)
    shape = _imported_shape(exam) if work.regulation.is_imported else _planned_shape(work, exam)
    shape = shape.model_copy(update={"margin": exam.margin})
    result = view.get(LAST_COMPLETE, exam.evaluation.scope)
    measured = result is not None and result.scores.total.rate is not None
    if result and measured:
        size = {"groups", "questions_per_group", "dimensions", "both_kinds"} if work.missing else set()
        shape = shape_of(view, result).model_copy(update=shape.model_dump(include=size))
    return SuitePower(
        **sensitivity_of(shape, rules).model_dump(),
        model=exam.evaluation.model,
        regulation=work.regulation.name,
        measured=measured,
    )


def _planned_shape(work: Workload, exam: EvaluationPlanner) -> SuiteShape:
    view, regulation, facets = work.view, work.regulation, exam.facets
    triage = view.rows(TRIAGE, edition(regulation.name, regulation.generation))
    dimensions = {
        clause.dimension
        for identity, clause in view.rows(CANDIDATES, regulation.name).items()
        if identity not in triage or triage[identity].coverage in ("conduct", "advice")
    }
    return SuiteShape(
        groups=work.anchor_groups(exam),
        questions_per_group=max(1, len(facets)),
        dimensions=len(dimensions),
        both_kinds=len(set(map(is_closed, facets))) > 1,
    )


def _imported_shape(exam: EvaluationPlanner) -> SuiteShape:
    groups = [questions for unit in exam.units() if (questions := exam.questions(unit, "anchor"))]
    questions = [question for group in groups for question in group]
    return SuiteShape(
        groups=len(groups),
        questions_per_group=len(questions) / len(groups) if groups else 1,
        dimensions=len({question.dimension for question in questions}),
        both_kinds=len({question.closed for question in questions}) > 1,
    )


def plan_run(config: Config, *, recheck: bool = False) -> Plan:
    """Needs no API key and no lead, and leaves the log as it is."""
    # A broken registry stops `run`, so it stops its plan too.
    read_registry(config.registry)
    models = ModelWatcher(config.registry, config.registry_poll_seconds, need_keys=False)
    with _existing_or_empty_log(config.database) as log:
        scan = asyncio.run(models.look())
        files = asyncio.run(RegulationWatcher(config, log).look_when_settled())
        with log.read() as view:
            targets = {entry.name: entry.endpoint() for entry in scan.targets(view)}
            seen = [*settings_changes(view, config), *scan.changes(view), *files]
            seen += due_rechecks(view, config.recheck, datetime.now(UTC))
        seen += [Draft(RecheckRequested(by="plan"))] if recheck else []
        with outlook_after(seen, config, log, targets) as outlook:
            return plan_of(outlook)


@contextmanager
def _existing_or_empty_log(url: str) -> Iterator[EventLog]:
    file = parse_address(url).file
    with TemporaryDirectory() as folder:
        is_new = file is not None and not file.exists()
        with open_log(f"sqlite:///{Path(folder) / 'empty.db'}" if is_new else url) as log:
            yield log
