"""Makes each call once: from the call log if it is there, and else paced, metered and retried."""

import asyncio
from collections import Counter, defaultdict
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from dataclasses import asdict, dataclass
from typing import TypeVar

from safeeval.agents import BadOutput, CallFailed, Task
from safeeval.agents.asking import ask_through
from safeeval.calls import Answered, Blocked, Completion, Failed, Provider, Reply, Request
from safeeval.connections import Providers, open_endpoint
from safeeval.experiments.call_log import CallLog, Entry
from safeeval.providers import Endpoint
from safeeval.providers.pacing import Quota
from safeeval.providers.runner import RateLimiter, Stopped, final_reply
from safeeval.records import fingerprint

T = TypeVar("T")
_INTERRUPTED = "It was interrupted."
_OUTAGES = frozenset({"unreachable", "throttled", "quota", "unauthorized"})


@dataclass(frozen=True, slots=True)
class Order:
    """A request with its endpoint, and the account that pays for it."""

    key: str
    account: str
    role: str
    endpoint: Endpoint
    request: Request


Meter = Callable[[Order, Callable[[], Awaitable[Completion]]], Awaitable[Completion]]
"""Awaits the call if it may be paid for, and else raises `Stopped`."""


async def unmetered(order: Order, send: Callable[[], Awaitable[Completion]]) -> Completion:
    return await send()


class _EndpointQueue:
    def __init__(self, endpoint: Endpoint, concurrency: int, neighbours: list[Quota]) -> None:
        self.slots = asyncio.Semaphore(endpoint.max_in_flight(concurrency))
        self.limiter = RateLimiter(endpoint.requests_per_minute, neighbours)
        self.outage: str | None = None


class Caller:
    """Makes an experiment's calls, each at most once."""

    def __init__(
        self,
        call_log: CallLog,
        concurrency: int = 16,
        meter: Meter = unmetered,
        connect: Callable[[Endpoint], Provider] = open_endpoint,
    ) -> None:
        self.call_log = call_log
        self._concurrency, self._meter, self._providers = concurrency, meter, Providers(connect)
        self._queues: dict[str, _EndpointQueue] = {}
        self._quotas: dict[str, list[Quota]] = defaultdict(list)
        self._turns: dict[str, asyncio.Lock] = defaultdict(asyncio.Lock)
        self._failures: dict[str, Failed] = {}
        self._in_flight: set[asyncio.Task[Reply]] = set()
        self._stopping: str | None = None

    def stop(self, grace: float = 0, why: str = _INTERRUPTED) -> None:
        """No new call starts, and those in flight get `grace` seconds. Recorded replies still come."""
        self._stopping = why
        for task in self._in_flight:
            asyncio.get_running_loop().call_later(grace, task.cancel)

    async def aclose(self) -> None:
        await self._providers.close()

    async def reply(self, order: Order) -> Reply:
        if recorded := self.call_log.reply(order.key):
            return recorded
        # Two arms often want the same call at the same moment.
        async with self._turns[order.key]:
            if known := self.call_log.reply(order.key) or self._failures.get(order.key):
                return known
            task = asyncio.create_task(self._call(order))
            self._in_flight.add(task)
            try:
                await asyncio.wait([task])
            finally:
                self._in_flight.discard(task)
                task.cancel()
            if task.cancelled():
                raise Stopped(_INTERRUPTED)
            if isinstance(reply := task.result(), Failed):
                self._failures[order.key] = reply
            return reply

    async def _call(self, order: Order) -> Reply:
        endpoint = order.endpoint
        if (name := endpoint.queue_name) not in self._queues:
            self._queues[name] = _EndpointQueue(endpoint, self._concurrency, self._quotas[endpoint.server])
        queue = self._queues[name]

        def check() -> None:
            if why := queue.outage or self._stopping:
                raise Stopped(why)

        @asynccontextmanager
        async def admit() -> AsyncIterator[None]:
            async with queue.slots:
                check()
                yield

        async def send() -> Completion:
            completion = await (await self._providers.get(endpoint)).complete(order.request)
            self.call_log.write(Entry.of(order.key, order.account, order.role, completion))
            return completion

        async def metered() -> Completion:
            check()
            return await self._meter(order, send)

        result = await final_reply(metered, queue.limiter, admit)
        if isinstance(result, Failed) and result.kind in _OUTAGES:
            queue.outage = f"{endpoint.model or endpoint.provider} gave no reply: {result.detail}"
            raise Stopped(queue.outage)
        return result


class Line:
    """Calls that are made one after another, so that a second run makes the same ones in the same order.

    The nth time that a line sends a request, it gets the nth reply ever given to it. So arms share what they
    have in common, and an arm that repeats itself is answered afresh.
    """

    def __init__(self, caller: Caller, account: str) -> None:
        self._caller, self._account = caller, account
        self._sent: Counter[str] = Counter()
        self.calls: Counter[str] = Counter()
        """By role, shared or not."""

    async def send(self, role: str, endpoint: Endpoint, request: Request, whose: object = "") -> Reply:
        output = asdict(request.output) if request.output else None
        content = fingerprint(whose, endpoint.behaviour(), request.messages, output, request.temperature)
        self._sent[content] += 1
        self.calls[role] += 1
        key = f"{content}/{self._sent[content]}"
        return await self._caller.reply(Order(key, self._account, role, endpoint, request))

    async def ask(self, role: str, endpoint: Endpoint, task: Task[T]) -> T:
        """Raises `BadOutput` when no reply is of use."""

        async def send(request: Request) -> Answered | Blocked:
            if isinstance(reply := await self.send(role, endpoint, request), Failed):
                raise CallFailed(reply.detail)
            return reply

        try:
            return await ask_through(send, task)
        except CallFailed as problem:
            raise BadOutput(f"the {role} gave no reply: {problem}") from None
        except BadOutput as problem:
            raise BadOutput(f"the {role}'s reply was of no use: {problem}") from None
