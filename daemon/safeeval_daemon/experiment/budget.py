"""Holds an experiment to the project's budget, and counts its calls in the log's spend."""

import asyncio
from collections import defaultdict
from collections.abc import Awaitable, Callable, Iterable
from datetime import UTC, datetime
from typing import cast

from safeeval.calls import Blocked, Completion, Failed, Usage
from safeeval.experiments.call_log import Entry
from safeeval.experiments.calling import Order, Stopped
from safeeval.grounding import SearchEndpoint, worst_cost
from safeeval.messages import text_of
from safeeval.providers import price_of
from safeeval_daemon.config import Config
from safeeval_daemon.config.limits import budget_in_force
from safeeval_daemon.engine.runner.budget import DAY, BudgetTracker
from safeeval_events.contents import Blobs
from safeeval_events.projections.spend import Spent, spent_on
from safeeval_events.store import Draft, EventLog
from safeeval_events.types import Call, CallMade, Role

_SCHEMA_TOKENS = 500


class BudgetMeter:
    """One model under one regulation counts as an evaluation, over all arms and all runs in the folder."""

    def __init__(self, config: Config, log: EventLog, earlier: Iterable[Entry]) -> None:
        self._log, self._writing = log, asyncio.Lock()
        self._spent: dict[str, Spent] = defaultdict(Spent)
        with log.read() as view:
            self._tracker = BudgetTracker(budget_in_force(view, config.budget))
            self._tracker.update({DAY: spent_on(view, datetime.now(UTC))})
        for entry in earlier:
            self._count(entry.account, entry.usd)

    async def __call__(self, order: Order, send: Callable[[], Awaitable[Completion]]) -> Completion:
        account, usd = _account(order.account), _worst_case(order)
        if refusal := await self._tracker.reserve(account, usd):
            where = "" if refusal.account == DAY else f"{order.account}: "
            raise Stopped(f"{where}budget.{refusal.limit} is reached. Raise it, and run the command again.")
        try:
            completion = await send()
            self._count(order.account, completion.usd)
            async with self._writing:
                self._tracker.update({DAY: await asyncio.to_thread(self._record, order, completion)})
        finally:
            self._tracker.release(account, usd)
        return completion

    def _count(self, account: str, usd: float | None) -> None:
        before = self._spent[account]
        self._spent[account] = Spent(calls=before.calls + 1, usd=before.usd + (usd or 0.0))
        self._tracker.update({_account(account): self._spent[account]})

    def _record(self, order: Order, completion: Completion) -> Spent:
        reply, blobs = completion.reply, Blobs()
        call = Call(
            role=cast(Role, order.role),
            provider=order.endpoint.provider,
            model=completion.model,
            outcome="error"
            if isinstance(reply, Failed)
            else "blocked"
            if isinstance(reply, Blocked)
            else "ok",
            # The texts stay in the experiment's folder, so the log holds none that `log redact` could miss.
            request=blobs.add_json({"experiment": order.key}),
            usage=completion.usage,
            usd=completion.usd,
            seconds=round(completion.seconds, 4),
        )
        self._log.append([Draft(CallMade(call=call), blobs=blobs)])
        with self._log.current() as view:
            return spent_on(view, datetime.now(UTC))


def _account(name: str) -> str:
    # A regulation may be named `day`.
    return f"experiment:{name}"


def _worst_case(order: Order) -> float | None:
    if isinstance(order.endpoint, SearchEndpoint):
        return worst_cost(order.endpoint)
    tokens = _SCHEMA_TOKENS + len(text_of(order.request.messages).encode(errors="replace")) // 2
    return price_of(order.endpoint, Usage(input_tokens=tokens, output_tokens=order.endpoint.output_cap))
