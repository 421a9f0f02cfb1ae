"""Pausing, resuming, asking afresh and raising the budget. A running daemon follows within a second."""

import math
from typing import get_args

from safeeval.errors import InputError
from safeeval_daemon.actions.decisions import Decision, Receipt, act
from safeeval_daemon.config import Budget
from safeeval_daemon.config.limits import amount_of
from safeeval_daemon.queries.selection import chosen_pairs, require_known
from safeeval_events.projections.controls import RAISES, pause_of
from safeeval_events.projections.evaluations import waiting_recheck
from safeeval_events.projections.inputs import MODELS
from safeeval_events.store import Event, EventLog, View
from safeeval_events.types import (
    BudgetRaised,
    BudgetReset,
    Limit,
    MonitorPaused,
    MonitorResumed,
    RecheckRequested,
)


def pause(log: EventLog, *, by: str, why: str = "") -> Receipt:
    def decide(view: View) -> Decision:
        if standing := pause_of(view):
            return Decision([], [f"The monitor is already paused, by {standing.by}."])
        done = "The monitor is paused. Calls in flight still end and are recorded."
        return Decision([MonitorPaused(by=by, why=why)], [done])

    return act(log, decide)


def resume(log: EventLog, *, by: str, why: str = "") -> Receipt:
    def decide(view: View) -> Decision:
        if pause_of(view) is None:
            return Decision([], ["The monitor is not paused."])
        return Decision([MonitorResumed(by=by, why=why)], ["The monitor is no longer paused."])

    return act(log, decide)


def evaluate(
    log: EventLog, model: str | None = None, *, regulation: str | None = None, by: str, why: str = ""
) -> Receipt:
    """A recheck, out of its schedule. Asking twice before it starts pays once."""

    def decide(view: View) -> Decision:
        require_known(model, view.rows(MODELS), "model")
        if not (pairs := chosen_pairs(view, model, regulation)):
            under = f" under {regulation}" if regulation else ""
            problem = f"it is not being tested{under}" if model else f"no model is being tested{under}"
            raise InputError(model or "Nothing to evaluate", f"{problem}. `safeeval status` lists what is.")
        events: list[Event] = []
        done = []
        for _, _, each in pairs:
            subject = f"{each.model} under {each.regulation}"
            if waiting_recheck(view, each):
                done.append(f"An evaluation of {subject} is already waiting.")
            else:
                events.append(RecheckRequested(by=by, why=why, model=each.model, regulation=each.regulation))
                done.append(f"A fresh evaluation of {subject} is queued.")
        return Decision(events, [*done, *(["The monitor is paused."] if pause_of(view) else [])])

    return act(log, decide)


def raise_budget(
    log: EventLog, configured: Budget, limit: str, amount: float, *, by: str, why: str = ""
) -> Receipt:
    name, key = _limit_named(limit), f"budget.{limit}"
    least = getattr(configured, name)
    if least is None:
        raise InputError(key, "the config sets no such limit, so there is nothing to raise.")
    if not math.isfinite(amount) or (name.startswith("calls") and amount != int(amount)):
        raise InputError(key, f"{amount:g} is not {'an amount' if 'usd' in name else 'a number of calls'}.")
    if amount <= least:
        advice = "Give more than that, or lower it in the config."
        raise InputError(key, f"the config already allows {amount_of(name, least)}. {advice}")

    def decide(view: View) -> Decision:
        standing = view.rows(RAISES).get(name)
        done = f"{key} is {amount_of(name, amount)}, until it is reset or its value in the config changes."
        if standing and (standing.amount, standing.configured) == (amount, least):
            return Decision([], [done])
        return Decision([BudgetRaised(limit=name, amount=amount, configured=least, by=by, why=why)], [done])

    return act(log, decide)


def reset_budget(log: EventLog, limit: str, *, by: str, why: str = "") -> Receipt:
    name = _limit_named(limit)

    def decide(view: View) -> Decision:
        if name not in view.rows(RAISES):
            return Decision([], [f"budget.{name} is not raised."])
        done = f"budget.{name} is the config's again."
        return Decision([BudgetReset(limit=name, by=by, why=why)], [done])

    return act(log, decide)


def _limit_named(text: str) -> Limit:
    limits: dict[str, Limit] = {name: name for name in get_args(Limit)}
    require_known(text, limits, "limit")
    return limits[text]
