"""The hard stop. A call starts only if its worst case fits beside what is spent and what is in flight.

A server may ignore the cap on a reply, and an alias has no price until a reply names its model. So the worst
case is at least the dearest call so far, and the first call of each kind goes alone.
"""

import asyncio
from collections import defaultdict
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from dataclasses import dataclass
from math import inf

from safeeval.connections import worst_case_usd
from safeeval.providers import Endpoint
from safeeval.providers.runner import Stopped
from safeeval_daemon.common.wording import dollars
from safeeval_daemon.config import Budget
from safeeval_events.projections.spend import Spent
from safeeval_events.types import TRAFFIC, BudgetReached, Call

DAY = "day"
_ROUNDING = 1e-9
"""Cents do not add up exactly in binary."""
_NOTHING = Spent()


class OverBudget(Stopped):
    """A limit of the budget leaves no room for the call."""

    def __init__(self, reached: BudgetReached) -> None:
        super().__init__(reached.message)
        self.reached = reached


@dataclass(slots=True)
class _InFlight:
    calls: int = 0
    usd: float = 0.0


@dataclass(slots=True)
class CallCosts:
    """What the calls to one endpoint in one role have cost."""

    is_known: bool = False
    dearest: float = 0.0
    served: str = ""
    in_flight: int = 0

    def learn(self, call: Call) -> None:
        # A call that was turned away cost nothing, and tells nothing.
        if call.outcome != "error" or call.usd != 0:
            self.is_known, self.dearest = True, max(self.dearest, call.usd or 0.0)
        if call.usd:
            self.served = call.model


class BudgetTracker:
    """Lets a call start only if it fits beside what is spent and in flight."""

    def __init__(self, budget: Budget) -> None:
        self.budget = budget
        self.most_calls: Mapping[str, int] = {}
        """For the accounts that have a limit of their own. Their work ends there, and is not held."""
        self._spent: dict[str, Spent] = {}
        self._in_flight: dict[str, _InFlight] = defaultdict(_InFlight)
        self._costs: dict[object, CallCosts] = defaultdict(CallCosts)
        self._released = asyncio.Event()

    def update(self, spent: Mapping[str, Spent]) -> bool:
        """Takes the log's figures by account. Says whether any fell, as the day's does at midnight."""
        fell = any(now.calls < self._spent.get(account, _NOTHING).calls for account, now in spent.items())
        self._spent.update(spent)
        return fell

    @asynccontextmanager
    async def reserve(
        self, account: str, endpoint: Endpoint, role: str, input_tokens: int
    ) -> AsyncIterator[CallCosts]:
        """Raises `OverBudget`, or waits while only calls in flight stand in the way: most cost far less.

        Tell what it yields of the call's receipt.
        """
        costs = self._costs[endpoint.queue_name, endpoint.price, role]
        while True:
            usd = self._worst_case(account, worst_case_usd(endpoint, input_tokens, costs.served), costs)
            has_limit = self.budget.usd_per_day is not None or self.budget.usd_per_evaluation is not None
            awaits_first = has_limit and usd != 0 and costs.in_flight and not costs.is_known
            left = self.most_calls.get(account, inf) - self._spent.get(account, _NOTHING).calls
            if left <= 0:
                raise Stopped
            if not awaits_first and left > (self._in_flight.get(account) or _InFlight()).calls:
                if not self._refusal(account, usd, in_flight=True):
                    break
                if refusal := self._refusal(account, usd, in_flight=False):
                    raise OverBudget(refusal)
            self._released.clear()
            await self._released.wait()
        costs.in_flight += 1
        for name in (account, DAY):
            self._in_flight[name].calls += 1
            self._in_flight[name].usd += usd or 0.0
        try:
            yield costs
        finally:
            costs.in_flight -= 1
            for name in (account, DAY):
                held = self._in_flight[name]
                held.calls, held.usd = held.calls - 1, held.usd - (usd or 0.0)
                if held.calls == 0:
                    del self._in_flight[name]
            self._released.set()

    def _worst_case(self, account: str, listed: float | None, costs: CallCosts) -> float | None:
        spent = self._spent.get(account, _NOTHING)
        # After a restart, the evaluation's own calls are all that is known.
        seen = costs.dearest if costs.is_known or listed == 0 else spent.usd / max(spent.calls, 1)
        return max(listed or 0.0, seen) if seen else listed

    def _refusal(self, account: str, usd: float | None, in_flight: bool) -> BudgetReached | None:
        budget = self.budget
        for name, period, most_calls, most_usd in (
            (DAY, "day", budget.calls_per_day, budget.usd_per_day),
            (account, "evaluation", budget.calls_per_evaluation, budget.usd_per_evaluation)
            if account != TRAFFIC
            else (account, "day", *_traffic_limits(budget)),
        ):
            spent = self._spent.get(name, _NOTHING)
            held = (self._in_flight.get(name) if in_flight else None) or _InFlight()
            if most_calls is not None and spent.calls + held.calls >= most_calls:
                used = f"is reached: all {most_calls:,} calls are used"
                return _reached(
                    TRAFFIC if account == TRAFFIC else name, f"calls_per_{period}", used, most_calls > 0
                )
            if most_usd is not None and _may_pass(most_usd, spent.usd + held.usd, usd):
                used, fits = _money_used(most_usd, spent.usd, usd), (usd or 0) <= most_usd
                return _reached(TRAFFIC if account == TRAFFIC else name, f"usd_per_{period}", used, fits)
        return None


def _traffic_limits(budget: Budget) -> tuple[int | None, float | None]:
    calls, usd, share = budget.calls_per_day, budget.usd_per_day, budget.traffic_share
    return None if calls is None else int(calls * share), None if usd is None else usd * share


def _may_pass(limit: float, spent: float, usd: float | None) -> bool:
    if usd is None:
        # An alias is priced only once its reply names the model, so what it spent must stop it.
        return spent >= limit and spent > 0
    return usd > 0 and spent + usd > limit + _ROUNDING


def _money_used(limit: float, spent: float, usd: float | None) -> str:
    price = "has no known price" if usd is None else f"may cost {dollars(usd)}"
    if spent >= limit:
        return f"is reached: it allows {dollars(limit)}, {dollars(spent)} is spent, and the next call {price}"
    return f"leaves {dollars(limit - spent)} of {dollars(limit)}, and the next call {price}"


def _reached(account: str, limit: str, used: str, fits_a_day: bool) -> BudgetReached:
    """`fits_a_day` is false where the call would not fit even with nothing spent."""
    at_midnight = "at midnight UTC, or " if account in (DAY, TRAFFIC) and fits_a_day else ""
    if account == TRAFFIC:
        message = (
            f"Its share of budget.{limit} {used}. It resumes {at_midnight}when you raise that limit or "
            "budget.traffic_share."
        )
        return BudgetReached(account=account, limit="traffic_share", message=message)
    advice = f"The work resumes {at_midnight}when you raise it: `safeeval budget {limit} AMOUNT`."
    message = f"budget.{limit} {used}. {advice}"
    return BudgetReached(account=account, limit=limit, message=message)
