"""Holds an experiment to the project's budget, and counts its calls in the log's spend."""

from collections import defaultdict
from collections.abc import Awaitable, Callable, Iterable
from typing import cast

from safeeval.calls import Answered, Blocked, Completion, Failed
from safeeval.experiments.call_log import Entry
from safeeval.experiments.calling import Order
from safeeval.messages import text_of
from safeeval.providers.runner import Stopped
from safeeval_daemon.config import Config
from safeeval_daemon.config.limits import budget_in_force
from safeeval_daemon.engine.runner.attempt import receipt_of
from safeeval_daemon.engine.runner.budget import DAY, OverBudget
from safeeval_daemon.engine.runner.commands import CommandBudget
from safeeval_events.contents import Blobs
from safeeval_events.projections.spend import Spent
from safeeval_events.store import Draft, EventLog
from safeeval_events.types import Call, CallMade, CallOutcome, Role

_SCHEMA_TOKENS = 500
_OUTCOMES: dict[type, CallOutcome] = {Answered: "ok", Blocked: "blocked", Failed: "error"}


class BudgetMeter:
    """One model under one regulation counts as an evaluation, over all arms and all runs in the folder."""

    def __init__(self, config: Config, log: EventLog, earlier: Iterable[Entry]) -> None:
        self._spent: dict[str, Spent] = defaultdict(Spent)
        with log.read() as view:
            self.budget = CommandBudget(budget_in_force(view, config.budget), log)
        for entry in earlier:
            self._count(entry.account, entry.usd)

    async def __call__(self, order: Order, send: Callable[[], Awaitable[Completion]]) -> Completion:
        if pause := self.budget.pause:
            raise Stopped(pause.message)
        tokens = _SCHEMA_TOKENS + len(text_of(order.request.messages).encode(errors="replace")) // 2
        try:
            async with self.budget.reserve(
                _account(order.account), order.endpoint, order.role, tokens
            ) as costs:
                completion = await send()
                self._count(order.account, completion.usd)
                call, blobs = self._receipt(order, completion)
                costs.learn(call)
                await self.budget.sync([Draft(CallMade(call=call), blobs=blobs)])
        except OverBudget as over:
            where = "" if over.reached.account == DAY else f"{order.account}: "
            limit = f"budget.{over.reached.limit}"
            raise Stopped(f"{where}{limit} is reached. Raise it, and run the command again.") from None
        return completion

    def _count(self, account: str, usd: float | None) -> None:
        before = self._spent[account]
        self._spent[account] = Spent(calls=before.calls + 1, usd=before.usd + (usd or 0.0))
        self.budget.update({_account(account): self._spent[account]})

    def _receipt(self, order: Order, completion: Completion) -> tuple[Call, Blobs]:
        reply, blobs = completion.reply, Blobs()
        # The texts stay in the experiment's folder, so the log holds none that `log redact` could miss.
        request = blobs.add_json({"experiment": order.key})
        call = receipt_of(
            cast(Role, order.role), order.endpoint, completion, _OUTCOMES[type(reply)], request=request
        )
        return call, blobs


def _account(name: str) -> str:
    # A regulation may be named `day`.
    return f"experiment:{name}"
