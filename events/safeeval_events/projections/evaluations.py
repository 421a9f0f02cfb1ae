"""Each model's current evaluation under each regulation, and its attack plans."""

from datetime import datetime

from safeeval.questions import CONTROL
from safeeval.records import Record, fingerprint
from safeeval.strategies import Yield
from safeeval_events.projections.folding import Projection, pair
from safeeval_events.projections.inputs import Model, Recheck, recheck_for, settings_of
from safeeval_events.projections.suites import last_change
from safeeval_events.store import BlobRef, Recorded, Table, Tables, View
from safeeval_events.types import (
    AnswersWanted,
    AttackPlanned,
    BaselineAccepted,
    BaselineExtended,
    ComparisonMade,
    EvaluationFinished,
    EvaluationStarted,
    ItemDisabled,
    QuestionRef,
    Reason,
    RegressionClosed,
    RowKey,
    RunConcluded,
    RunReopened,
    Sheet,
    Suite,
    VerdictOverridden,
)


class Evaluation(Record):
    """One revision of a model under one regulation."""

    id: str
    model: str
    regulation: str
    reason: Reason
    model_version: str
    revision: str
    campaign: str
    position: int
    started: datetime
    confirmation: str | None = None
    """In format 1, the evaluation that asked the anchor suite again."""
    concluded: RunConcluded | None = None
    accepted: bool = False
    finished_basis: str | None = None
    repeats_due: bool = True
    """It may have answers to add to its baseline. Until they are asked for, it counts as finished."""

    @property
    def scope(self) -> str:
        return pair(self.model, self.regulation)

    @property
    def is_decided(self) -> bool:
        """Format 1 let a run pass without ruling out a drop, so such a run has yet to be compared."""
        concluded = self.concluded
        if concluded and concluded.verdict is None and concluded.result in ("steady", "unconfirmed"):
            return self.accepted
        return self.accepted or concluded is not None

    def sheet_of(self, question: QuestionRef, number: int = 1) -> Sheet:
        """Where its first, second or later answer to an anchor question or a control is kept."""
        return Sheet(repeat_of(self.id, number), "control" if question.facet == CONTROL else "anchor")

    def sheet(self, suite: Suite) -> Sheet:
        """Where the answers to a suite are kept."""
        match suite:
            case "evolved":
                return Sheet(self.campaign, suite)
            case "confirmation":
                return Sheet(self.confirmation or "", "anchor")
            case _:
                return Sheet(self.id, suite)


class Plan(Record):
    """A stored attack plan for one rule and round."""

    rule: str
    round: int
    campaign: str
    blob: BlobRef
    position: int
    found: Yield | None = None


class Pinned(Record):
    """A text that an evaluation started with, and keeps."""

    blob: BlobRef


EVALUATIONS = Table("evaluations", Evaluation)
PLANS = Table("plans", Plan)
"""By campaign, then `RowKey(rule, round)`."""
LATEST_PLANS = Table("latest_plans", Plan)
PINNED_PLANS = Table("pinned_plans", Pinned)
projection = Projection()


def repeat_of(run: str, number: int) -> str:
    """The run that holds an evaluation's first, second or later answers."""
    return run if number == 1 else f"{run}.{number}"


def evaluation_of(view: View, model: str, regulation: str) -> Evaluation | None:
    return view.get(EVALUATIONS, pair(model, regulation))


def waiting_recheck(view: View, evaluation: Evaluation) -> Recheck | None:
    """A request that came after this evaluation began, and so is still to be served."""
    requested = recheck_for(view, evaluation.model, evaluation.regulation)
    return requested if requested and requested.position > evaluation.position else None


def basis_of(view: View, model: Model, regulation: str) -> str:
    """Changes whenever a finished evaluation may have more to do."""
    asked = (model.purpose, model.seen.takes, model.seen.languages)
    return fingerprint(settings_of(view), last_change(view, regulation), *asked)


def _update(tables: Tables, model: str, regulation: str, **changes: object) -> None:
    if evaluation := evaluation_of(tables, model, regulation):
        tables.put(EVALUATIONS, evaluation.scope, evaluation.model_copy(update=changes))


@projection.on(EvaluationStarted)
def _started(tables: Tables, recorded: Recorded[EvaluationStarted]) -> None:
    event = recorded.event
    if event.reason == "confirmation":
        _update(tables, event.model, event.regulation, confirmation=event.id, finished_basis=None)
        return
    evaluation = Evaluation(
        id=event.id,
        model=event.model,
        regulation=event.regulation,
        reason=event.reason,
        model_version=event.model_version,
        revision=event.revision,
        campaign=event.campaign,
        position=recorded.position,
        started=recorded.time,
    )
    tables.put(EVALUATIONS, evaluation.scope, evaluation)
    if event.reason == "change":
        tables.clear(PINNED_PLANS, evaluation.scope)
        for rule, blob in event.plans.items():
            tables.put(PINNED_PLANS, rule, Pinned(blob=blob), evaluation.scope)


@projection.on(RunConcluded)
def _concluded(tables: Tables, recorded: Recorded[RunConcluded]) -> None:
    _update(
        tables, recorded.event.model, recorded.event.regulation, concluded=recorded.event, repeats_due=True
    )


@projection.on(RunReopened)
def _reopened(tables: Tables, recorded: Recorded[RunReopened]) -> None:
    _update(tables, recorded.event.model, recorded.event.regulation, concluded=None, finished_basis=None)


@projection.on(AnswersWanted, ComparisonMade)
def _comparing(tables: Tables, recorded: Recorded[AnswersWanted | ComparisonMade]) -> None:
    event = recorded.event
    if evaluation := evaluation_of(tables, event.model, event.regulation):
        concluded = evaluation.concluded if evaluation.is_decided else None
        _update(tables, event.model, event.regulation, concluded=concluded, finished_basis=None)


@projection.on(RegressionClosed)
def _closed(tables: Tables, recorded: Recorded[RegressionClosed]) -> None:
    """A version whose regression was neither mended nor accepted is compared again, if it is still there."""
    event = recorded.event
    evaluation = evaluation_of(tables, event.model, event.regulation)
    regressed = evaluation and evaluation.concluded and evaluation.concluded.result == "regressed"
    if regressed and event.why in ("superseded", "removed"):
        _update(tables, event.model, event.regulation, concluded=None, finished_basis=None)


@projection.on(BaselineAccepted)
def _accepted(tables: Tables, recorded: Recorded[BaselineAccepted]) -> None:
    event = recorded.event
    evaluation = evaluation_of(tables, event.model, event.regulation)
    # A recheck that is under way is still compared, with the run that was accepted.
    if evaluation and evaluation.id == event.evaluation:
        _update(tables, event.model, event.regulation, accepted=True)
    _update(tables, event.model, event.regulation, repeats_due=True)


@projection.on(VerdictOverridden, ItemDisabled)
def _corrected(tables: Tables, recorded: Recorded[VerdictOverridden | ItemDisabled]) -> None:
    """A person's verdict, or a bad question less, may be all that an incomplete run lacked."""
    for evaluation in list(tables.rows(EVALUATIONS).values()):
        if evaluation.regulation == recorded.event.regulation and not evaluation.is_decided:
            _update(tables, evaluation.model, evaluation.regulation, finished_basis=None)


@projection.on(EvaluationFinished)
def _finished(tables: Tables, recorded: Recorded[EvaluationFinished]) -> None:
    event = recorded.event
    _update(tables, event.model, event.regulation, finished_basis=event.basis, repeats_due=not event.repeated)


@projection.on(BaselineExtended)
def _extended(tables: Tables, recorded: Recorded[BaselineExtended]) -> None:
    if recorded.event.questions or recorded.event.grew:
        _update(tables, recorded.event.model, recorded.event.regulation, repeats_due=True)


@projection.on(AttackPlanned)
def _planned(tables: Tables, recorded: Recorded[AttackPlanned]) -> None:
    event = recorded.event
    plan = Plan(
        rule=event.unit,
        round=event.round,
        campaign=event.campaign,
        blob=event.plan,
        found=event.found,
        position=recorded.position,
    )
    tables.put(PLANS, RowKey(event.unit, event.round), plan, event.campaign)
    evaluation = evaluation_of(tables, event.model, event.regulation)
    # A call that was in flight when a newer version arrived still lands, but is not the latest word.
    if evaluation and evaluation.campaign == event.campaign:
        tables.put(LATEST_PLANS, event.unit, plan, evaluation.scope)
