"""Calls, tokens and money: by role, by day and by evaluation."""

from bisect import bisect_left
from datetime import datetime

from safeeval.records import Record
from safeeval_events.projections.evaluations import EVALUATIONS, basis_of, evaluation_of
from safeeval_events.projections.folding import Projection, pair
from safeeval_events.projections.gaps import GAPS
from safeeval_events.projections.inputs import MODELS
from safeeval_events.projections.knowledge import REGULATIONS
from safeeval_events.store import Recorded, Table, Tables, View
from safeeval_events.types import (
    BudgetFreed,
    BudgetReached,
    Call,
    CallMade,
    EvaluationFinished,
    OverrunAverted,
    OverrunForeseen,
    RegenerationRequested,
    RegulationRemoved,
    RegulationSeen,
    Work,
)

LATENCY_BOUNDS = (0.25, 1.0, 2.5, 5.0, 10.0, 30.0, 60.0, 180.0)


def _is_unpriced(call: Call) -> bool:
    """A reply that was of no use is billed too. Only a call that got nothing back is free."""
    replied = call.outcome != "error" or call.reply is not None or call.usage.input_tokens > 0
    return call.usd is None and replied


class Spent(Record):
    """Calls and money."""

    calls: int = 0
    usd: float = 0.0
    unpriced_calls: int = 0
    """Calls whose price is unknown. `usd` leaves them out."""

    def plus(self, call: Call) -> "Spent":
        return Spent(
            calls=self.calls + 1,
            usd=self.usd + (call.usd or 0.0),
            unpriced_calls=self.unpriced_calls + _is_unpriced(call),
        )


class RoleUse(Record):
    """One role's calls, tokens, outcomes and latencies."""

    spent: Spent = Spent()
    outcomes: dict[str, int] = {}
    input_tokens: int = 0
    output_tokens: int = 0
    cached_tokens: int = 0
    seconds: float = 0.0
    latencies: tuple[int, ...] = (0,) * (len(LATENCY_BOUNDS) + 1)
    """The calls up to each of `LATENCY_BOUNDS` and above the one before; the last holds the rest."""

    def plus(self, call: Call) -> "RoleUse":
        latencies = list(self.latencies)
        latencies[bisect_left(LATENCY_BOUNDS, call.seconds)] += 1
        return RoleUse(
            spent=self.spent.plus(call),
            outcomes={**self.outcomes, call.outcome: self.outcomes.get(call.outcome, 0) + 1},
            input_tokens=self.input_tokens + call.usage.input_tokens,
            output_tokens=self.output_tokens + call.usage.output_tokens,
            cached_tokens=self.cached_tokens + call.usage.cached_tokens,
            seconds=self.seconds + call.seconds,
            latencies=tuple(latencies),
        )


BY_ROLE = Table("spend_by_role", RoleUse)
BY_MODEL = Table("spend_by_model", Spent)
"""By the model under test. The empty name has what all share, such as writing the rules."""
BY_DAY = Table("spend_by_day", Spent)
BY_ACCOUNT = Table("spend_by_account", Spent)
"""Since the evaluation last finished cleanly, so that each amendment has a budget of its own."""
UNPRICED = Table("unpriced", Spent)
"""The calls with no known price, by model as its provider named it."""
HOLDS = Table("budget_holds", BudgetReached)
OVERRUNS = Table("overruns", OverrunForeseen)
"""By regulation, until its work is finished."""
projection = Projection()
_NOTHING = Spent()


def day_of(time: datetime) -> str:
    return time.date().isoformat()


def spent_on(view: View, day: datetime) -> Spent:
    return view.get(BY_DAY, day_of(day)) or _NOTHING


def spent_by(view: View, account: str) -> Spent:
    return view.get(BY_ACCOUNT, account) or _NOTHING


def own_account(regulation: str) -> str:
    """Pays for a regulation that applies to no model."""
    return f"regulation:{regulation}"


@projection.on(Work, CallMade)
def _called(tables: Tables, recorded: Recorded[Work | CallMade]) -> None:
    event = recorded.event
    if (call := event.call) is None:
        return
    tables.put(BY_ROLE, call.role, (tables.get(BY_ROLE, call.role) or RoleUse()).plus(call))
    model = event.model if isinstance(event, Work) else ""
    tables.put(BY_MODEL, model, (tables.get(BY_MODEL, model) or _NOTHING).plus(call))
    tables.put(BY_DAY, day_of(recorded.time), spent_on(tables, recorded.time).plus(call))
    if _is_unpriced(call):
        name = call.model or call.provider
        tables.put(UNPRICED, name, (tables.get(UNPRICED, name) or _NOTHING).plus(call))
    if isinstance(event, Work):
        tables.put(BY_ACCOUNT, event.account, spent_by(tables, event.account).plus(call))


@projection.on(EvaluationFinished)
def _evaluation_finished(tables: Tables, recorded: Recorded[EvaluationFinished]) -> None:
    event = recorded.event
    evaluation = evaluation_of(tables, event.model, event.regulation)
    scopes = (pair(event.model, event.regulation), pair("", event.regulation))
    # While failed steps are still being retried, the limit goes on counting.
    if evaluation and not any(tables.rows(GAPS, scope) for scope in scopes):
        tables.delete(BY_ACCOUNT, evaluation.id)
    if tables.get(OVERRUNS, event.regulation) and _is_finished(tables, event.regulation):
        tables.delete(OVERRUNS, event.regulation)


def _is_finished(view: View, regulation: str) -> bool:
    return all(
        (evaluation := evaluation_of(view, name, regulation))
        and evaluation.finished_basis == basis_of(view, model, regulation)
        for name, model in view.rows(MODELS).items()
        if model.is_under(regulation)
    )


@projection.on(RegulationSeen)
def _regulation_seen(tables: Tables, recorded: Recorded[RegulationSeen]) -> None:
    """A new `include` starts the count afresh, or narrowing it would not help once the budget is spent."""
    name = recorded.event.name
    if tables.rows(REGULATIONS)[name].selected_at == recorded.position:
        evaluations = [row.id for row in tables.rows(EVALUATIONS).values() if row.regulation == name]
        for account in (own_account(name), *evaluations):
            tables.delete(BY_ACCOUNT, account)
    elif tables.get(HOLDS, own_account(name)) is None:
        tables.delete(BY_ACCOUNT, own_account(name))


@projection.on(RegenerationRequested)
def _regeneration_requested(tables: Tables, recorded: Recorded[RegenerationRequested]) -> None:
    tables.delete(BY_ACCOUNT, own_account(recorded.event.regulation))


@projection.on(BudgetReached)
def _budget_reached(tables: Tables, recorded: Recorded[BudgetReached]) -> None:
    tables.put(HOLDS, recorded.event.account, recorded.event)


@projection.on(BudgetFreed)
def _budget_freed(tables: Tables, recorded: Recorded[BudgetFreed]) -> None:
    tables.delete(HOLDS, recorded.event.account)


@projection.on(OverrunForeseen)
def _overrun_foreseen(tables: Tables, recorded: Recorded[OverrunForeseen]) -> None:
    tables.put(OVERRUNS, recorded.event.regulation, recorded.event)


@projection.on(OverrunAverted, RegulationRemoved)
def _overrun_averted(tables: Tables, recorded: Recorded[OverrunAverted | RegulationRemoved]) -> None:
    event = recorded.event
    tables.delete(OVERRUNS, event.name if isinstance(event, RegulationRemoved) else event.regulation)
