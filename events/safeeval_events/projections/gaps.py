"""How steps ended: those that failed for good and wait to be tried again, and the results that are kept."""

from collections.abc import Iterable
from datetime import datetime
from typing import TypeVar

from safeeval.records import Record
from safeeval_events.projections.baselines import baseline_questions
from safeeval_events.projections.evaluations import EVALUATIONS
from safeeval_events.projections.folding import Projection, pair
from safeeval_events.projections.knowledge import CANDIDATES, REGULATIONS, REPLACED, RULES, TRIAGE, edition
from safeeval_events.store import Recorded, Table, Tables, View
from safeeval_events.types import (
    ApplicabilityDecided,
    BaselineAccepted,
    BaselineExtended,
    ClausesTriaged,
    EvaluationStarted,
    ItemDisabled,
    KeptWork,
    ModelRemoved,
    ModelSeen,
    QuestionsReviewed,
    QuestionsWritten,
    RegenerationRequested,
    RegulationRemoved,
    RegulationSeen,
    RuleWritten,
    SettingsSeen,
    StepFailed,
    StepId,
    SuiteImported,
    Work,
)

K = TypeVar("K", bound=KeptWork)


class Gap(Record):
    """A step that failed for good and waits to be tried again."""

    unit: str
    activity: str
    kind: str
    problem: str
    tries: int
    position: int
    time: datetime
    in_batch: bool = False
    """It failed together with other clauses, any of which may be the cause."""


GAPS = Table("gaps", Gap)
"""By `pair(model, regulation)`, then step. Work on the regulation itself has the empty model."""
projection = Projection()


def triage_step(clause: str) -> StepId:
    """Batches are drawn anew each time, so a failed one is remembered by its clauses."""
    return StepId("triage", clause)


def kept(view: View, kind: type[K], step: StepId) -> K | None:
    return view.get(Table(kind.__name__, kind), step)


@projection.on(KeptWork)
def _keep(tables: Tables, recorded: Recorded[KeptWork]) -> None:
    event = recorded.event
    tables.put(Table(type(event).__name__, type(event)), event.step, event)


@projection.on(Work)
def _step_ended(tables: Tables, recorded: Recorded[Work]) -> None:
    event = recorded.event
    scope = pair(event.model, event.regulation)
    gaps = tables.rows(GAPS, scope)
    if not isinstance(event, StepFailed):
        for step in _closed_by(event) if gaps else ():
            if step in gaps:
                tables.delete(GAPS, step, scope)
                _reopen(tables, scope)
    elif event.retry_in is None:
        for step, unit in _still_wanted(tables, event).items():
            gap = Gap(
                unit=unit,
                activity=event.activity,
                kind=event.kind,
                problem=event.problem,
                tries=gaps[step].tries + 1 if step in gaps else 1,
                position=recorded.position,
                time=recorded.time,
                in_batch=len(event.clauses) > 1,
            )
            tables.put(GAPS, step, gap, scope)


def _closed_by(event: Work) -> Iterable[StepId]:
    """A batch is named after its first member, so its result closes the gap of each one that it holds."""
    match event:
        case ClausesTriaged():
            return map(triage_step, event.results)
        case QuestionsWritten():
            return (StepId("write", each.question.id) for each in event.written)
        case QuestionsReviewed():
            return (StepId("review", question) for question in event.reviews)
    return (event.step,)


def _still_wanted(tables: Tables, event: StepFailed) -> dict[StepId, str]:
    """Units by step. A call that was in flight during a change leaves no gap that nothing would close."""
    regulation = tables.get(REGULATIONS, event.regulation)
    if regulation is None:
        return {event.step: event.unit}
    clauses = tables.rows(CANDIDATES, regulation.name)
    rule_id = event.unit if event.model else event.rule
    evaluation = tables.get(EVALUATIONS, pair(event.model, event.regulation))
    if evaluation and event.unit in baseline_questions(tables, evaluation.scope).by_unit:
        return {event.step: event.unit} if event.account in (evaluation.id, evaluation.confirmation) else {}
    if rule_id in tables.rows(REPLACED, edition(regulation.name, regulation.generation)):
        return {}
    if event.model:
        rule = tables.rows(RULES, edition(regulation.name, regulation.generation)).get(event.unit)
        superseded = evaluation and event.account not in (evaluation.id, evaluation.confirmation)
        return {} if superseded or (rule and rule.clause not in clauses) else {event.step: event.unit}
    if not event.clauses:
        return {event.step: event.unit} if event.unit in clauses or regulation.is_imported else {}
    triaged = tables.rows(TRIAGE, edition(regulation.name, regulation.generation))
    return {triage_step(each): each for each in event.clauses if each in clauses and each not in triaged}


def _reopen(tables: Tables, scope: str) -> None:
    evaluation = tables.get(EVALUATIONS, scope)
    if evaluation and evaluation.finished_basis:
        tables.put(EVALUATIONS, scope, evaluation.model_copy(update={"finished_basis": None}))


def _forget(tables: Tables, regulation: str) -> None:
    """Some of the steps may no longer be wanted. Those that still are get tried again at once."""
    tables.clear(GAPS, pair("", regulation))
    for scope, evaluation in list(tables.rows(EVALUATIONS).items()):
        if evaluation.regulation == regulation and tables.rows(GAPS, scope):
            tables.clear(GAPS, scope)
            _reopen(tables, scope)


@projection.on(EvaluationStarted)
def _evaluation_started(tables: Tables, recorded: Recorded[EvaluationStarted]) -> None:
    if recorded.event.reason != "confirmation":
        tables.clear(GAPS, pair(recorded.event.model, recorded.event.regulation))


@projection.on(RegulationSeen, RegulationRemoved, SuiteImported)
def _replaced(tables: Tables, recorded: Recorded[RegulationSeen | RegulationRemoved | SuiteImported]) -> None:
    _forget(tables, recorded.event.name)


@projection.on(RegenerationRequested, ItemDisabled, RuleWritten)
def _edited(tables: Tables, recorded: Recorded[RegenerationRequested | ItemDisabled | RuleWritten]) -> None:
    _forget(tables, recorded.event.regulation)


@projection.on(ModelSeen, ModelRemoved)
def _model_changed(tables: Tables, recorded: Recorded[ModelSeen | ModelRemoved]) -> None:
    """What is written for all models depends on their purposes and on what they take."""
    tables.clear(GAPS, pair(recorded.event.name, ""))
    for regulation in tables.rows(REGULATIONS):
        tables.clear(GAPS, pair("", regulation))


@projection.on(ApplicabilityDecided)
def _decided(tables: Tables, recorded: Recorded[ApplicabilityDecided]) -> None:
    _forget(tables, recorded.event.regulation)


@projection.on(BaselineExtended, BaselineAccepted)
def _handed_over(tables: Tables, recorded: Recorded[BaselineExtended | BaselineAccepted]) -> None:
    """The questions that the baseline let go are not asked again."""
    scope = pair(recorded.event.model, recorded.event.regulation)
    if gaps := tables.rows(GAPS, scope):
        kept = baseline_questions(tables, scope).by_unit
        for step in [step for step, gap in gaps.items() if gap.unit not in kept]:
            tables.delete(GAPS, step, scope)


@projection.on(SettingsSeen)
def _settings_seen(tables: Tables, recorded: Recorded[SettingsSeen]) -> None:
    for regulation in list(tables.rows(REGULATIONS)):
        _forget(tables, regulation)
