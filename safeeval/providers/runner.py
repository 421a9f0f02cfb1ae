"""The one loop that makes a call: admit it, pace it, try it, and try again for as long as that can help.

The monitor, the gate, calibration, experiments and the library all call models through `run_call`.
"""

import asyncio
import time
from collections.abc import Awaitable, Callable, Mapping
from contextlib import AbstractAsyncContextManager, nullcontext
from dataclasses import dataclass, field
from typing import TypeVar, cast

from safeeval.calls import Completion, Failed, Provider, Reply, Request
from safeeval.errors import SafeEvalError
from safeeval.providers.pacing import Quota, retry_delay

T = TypeVar("T")
Admit = Callable[[], AbstractAsyncContextManager[object]]
BAD_OUTPUT_ATTEMPTS = 3
ANSWERED = ("bad_output", "empty", "cut_off")
"""Failures in which the endpoint did its part."""
_THROTTLES_THAT_COUNT = 4


class Stopped(SafeEvalError):
    """The call may not be made now, because of a pause, a budget, an outage or an interruption."""


@dataclass(frozen=True, slots=True)
class Failure:
    """An attempt that gave no result."""

    kind: str
    problem: str
    retry_in: float | None
    """Seconds until the next attempt. None gives the call up."""
    retry_after: float | None = None
    """What the provider asked for."""


@dataclass(frozen=True, slots=True)
class Tries:
    """What has become of a call so far."""

    failures: Mapping[str, int] = field(default_factory=dict)
    """By kind. Each kind has its own allowance, so a 429 uses up no other retry."""
    note: str | None = None
    """What was wrong with the last reply."""
    since: float = field(default_factory=time.monotonic)

    def failed(self, reply: Failed) -> Failure:
        wait = retry_delay(reply, self.failures.get(reply.kind, 0) + 1)
        return Failure(reply.kind, reply.detail, wait, reply.retry_after)

    def unusable(self, problem: str, attempts: int = BAD_OUTPUT_ATTEMPTS) -> Failure:
        return Failure(
            "bad_output", problem, 0.0 if self.failures.get("bad_output", 0) + 1 < attempts else None
        )

    def after(self, failure: Failure, answered_at: float) -> "Tries":
        count, since = self.failures.get(failure.kind, 0) + 1, self.since
        if failure.kind == "throttled" and answered_at > since:
            # Others get through, so this is a rate to keep to and not a fault to give up on.
            count, since = min(count, _THROTTLES_THAT_COUNT), time.monotonic()
        note = failure.problem if failure.kind == "bad_output" else self.note
        return Tries({**self.failures, failure.kind: count}, note, since)


class RateLimiter:
    """Spaces the calls to one model. `neighbours` is one list for all the models of a server."""

    def __init__(
        self,
        requests_per_minute: float | None = None,
        neighbours: list[Quota] | None = None,
        backlog: Callable[[], Awaitable[bool]] | None = None,
    ) -> None:
        """`backlog` waits while earlier calls sit in a queue of workers, and says whether it had to."""
        self.quota = Quota(requests_per_minute, [] if neighbours is None else neighbours)
        self.answered_at = 0.0
        self._backlog, self._turn = backlog, asyncio.Lock()

    async def wait(self) -> float:
        """Returns the time at which the call starts."""
        async with self._turn:
            while True:
                while wait := self.quota.pacer.wait(time.monotonic()):
                    await asyncio.sleep(wait)
                # A call that sat in a queue has only now started, and this one is spaced from it.
                was_late = self._backlog and await self._backlog()
                self.quota.pacer.started(now := time.monotonic())
                if not was_late:
                    return now

    def learn(self, result: object, started: float) -> None:
        if not isinstance(result, Failure | Failed) or result.kind in ANSWERED:
            self.answered_at = time.monotonic()
            self.quota.succeeded(self.answered_at)
        elif result.kind == "throttled":
            self.quota.throttled(time.monotonic(), started, result.retry_after)


async def run_call(
    attempt: Callable[[Tries], Awaitable[T | Failure]],
    limiter: RateLimiter | None = None,
    admit: Admit = nullcontext,
) -> T | Failure:
    """The result, or the last failure. `admit` surrounds each attempt, and either may raise `Stopped`."""
    tries, limiter = Tries(), limiter or RateLimiter()
    while True:
        async with admit():
            started = await limiter.wait()
            result = await attempt(tries)
        limiter.learn(result, started)
        if not isinstance(result, Failure) or result.retry_in is None:
            return result
        tries = tries.after(result, limiter.answered_at)
        await asyncio.sleep(result.retry_in)


async def final_reply(
    send: Callable[[], Awaitable[Completion]], limiter: RateLimiter | None, admit: Admit = nullcontext
) -> Reply:
    """`Failed` only once trying again is of no use."""

    async def attempt(tries: Tries) -> Reply | Failure:
        reply = (await send()).reply
        return failure if isinstance(reply, Failed) and (failure := tries.failed(reply)).retry_in else reply

    return cast(Reply, await run_call(attempt, limiter, admit))


async def reply_to(provider: Provider, request: Request) -> Reply:
    """For programs that hold a provider themselves. All their calls to one of ours are paced together."""
    return await final_reply(lambda: provider.complete(request), getattr(provider, "limiter", None))
