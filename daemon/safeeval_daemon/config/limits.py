"""The budget in force: the config's, with what people raised."""

from collections.abc import Iterable
from typing import get_args

from safeeval.records import Record
from safeeval_daemon.common.wording import dollars
from safeeval_daemon.config import Budget
from safeeval_events.projections.controls import RAISES
from safeeval_events.projections.spend import HOLDS
from safeeval_events.store import Draft, View
from safeeval_events.types import BudgetRaised, BudgetReset, Limit


class LimitStatus(Record):
    """One limit of the budget, as it is in force."""

    limit: Limit
    amount: float | None
    """None is no limit."""
    configured: float | None
    raised_by: str | None
    reached: bool
    """Work waits for it."""


def with_raises(configured: Budget, raises: Iterable[BudgetRaised]) -> Budget:
    higher: dict[str, float] = {
        each.limit: int(each.amount) if each.limit.startswith("calls") else each.amount
        for each in raises
        if (least := getattr(configured, each.limit)) is not None and each.amount > least
    }
    return configured.model_copy(update=higher) if higher else configured


def budget_in_force(view: View, configured: Budget) -> Budget:
    return with_raises(configured, view.rows(RAISES).values())


def outdated_raises(view: View, configured: Budget) -> list[Draft]:
    """Whoever edits a limit in the config means that value, whatever was raised before."""
    outdated = (
        each for each in view.rows(RAISES).values() if each.configured != getattr(configured, each.limit)
    )
    return [Draft(BudgetReset(limit=each.limit, by="config")) for each in outdated]


def limits_of(view: View, configured: Budget) -> list[LimitStatus]:
    budget, raises = budget_in_force(view, configured), view.rows(RAISES)
    reached = {hold.limit for hold in view.rows(HOLDS).values()}
    return [
        LimitStatus(
            limit=name,
            amount=getattr(budget, name),
            configured=getattr(configured, name),
            raised_by=raises[name].by if getattr(budget, name) != getattr(configured, name) else None,
            reached=name in reached,
        )
        for name in get_args(Limit)
    ]


def amount_of(limit: Limit, amount: float | None) -> str:
    if amount is None:
        return "no limit"
    return dollars(amount) if limit.startswith("usd") else f"{amount:,.0f}"
