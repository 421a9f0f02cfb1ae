"""Makes each call once: from the call log if it is there, and else paced, metered and retried."""

import asyncio
import time
from collections import Counter, defaultdict
from collections.abc import Awaitable, Callable
from dataclasses import asdict, dataclass
from typing import Protocol, TypeVar

from safeeval.agents import BadOutput, Task, read_reply
from safeeval.calls import Completion, Failed, Provider, Reply, Request
from safeeval.errors import SafeEvalError
from safeeval.experiments.call_log import CallLog, Entry
from safeeval.grounding import SearchEndpoint, open_search
from safeeval.providers import Endpoint, open_provider
from safeeval.providers.pacing import Quota, retry_delay
from safeeval.records import fingerprint

T = TypeVar("T")
_ATTEMPTS = 3
_INTERRUPTED = "It was interrupted."
_OUTAGES = frozenset({"unreachable", "throttled", "quota", "unauthorized"})


class Stopped(SafeEvalError):
    """This part of the experiment cannot go on now. A later run takes it up."""


@dataclass(frozen=True, slots=True)
class Order:
    """A request with its endpoint, and the account that pays for it."""

    key: str
    account: str
    role: str
    endpoint: Endpoint
    request: Request


class Meter(Protocol):
    """Wraps each call, to hold it to a budget and count its cost."""

    async def __call__(self, order: Order, send: Callable[[], Awaitable[Completion]]) -> Completion:
        """Awaits `send` if the call may be paid for, and else raises `Stopped`."""


async def unmetered(order: Order, send: Callable[[], Awaitable[Completion]]) -> Completion:
    return await send()


def open_endpoint(endpoint: Endpoint) -> Provider:
    return open_search(endpoint) if isinstance(endpoint, SearchEndpoint) else open_provider(endpoint)


class _EndpointQueue:
    def __init__(self, endpoint: Endpoint, concurrency: int, neighbours: list[Quota]) -> None:
        self.slots = asyncio.Semaphore(endpoint.max_in_flight(concurrency))
        self.quota = Quota(endpoint.requests_per_minute, neighbours)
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
        self._concurrency, self._meter, self._connect = concurrency, meter, connect
        self._providers: dict[str, Provider] = {}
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
        await asyncio.gather(*(provider.close() for provider in self._providers.values()))

    async def reply(self, order: Order) -> Reply:
        if recorded := self.call_log.reply(order.key):
            return recorded
        # Two arms often want the same call at the same moment.
        async with self._turns[order.key]:
            if known := self.call_log.reply(order.key) or self._failures.get(order.key):
                return known
            task = asyncio.create_task(self._insist(order))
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

    async def _insist(self, order: Order) -> Reply:
        endpoint = order.endpoint
        if endpoint.queue_name not in self._queues:
            self._queues[endpoint.queue_name] = _EndpointQueue(
                endpoint, self._concurrency, self._quotas[endpoint.server]
            )
        queue, failures = self._queues[endpoint.queue_name], Counter[str]()
        while isinstance(reply := await self._attempt(order, queue), Failed):
            failures[reply.kind] += 1
            if (wait := retry_delay(reply, failures[reply.kind])) is not None:
                await asyncio.sleep(wait)
            elif reply.kind in _OUTAGES:
                queue.outage = f"{endpoint.model or endpoint.provider} gave no reply: {reply.detail}"
                raise Stopped(queue.outage)
            else:
                break
        return reply

    async def _attempt(self, order: Order, queue: _EndpointQueue) -> Reply:
        async def send() -> Completion:
            name = fingerprint(order.endpoint)
            if name not in self._providers:
                self._providers[name] = self._connect(order.endpoint)
            completion = await self._providers[name].complete(order.request)
            self.call_log.write(Entry.of(order.key, order.account, order.role, completion))
            return completion

        async with queue.slots:
            while not (self._stopping or queue.outage) and (wait := queue.quota.pacer.wait(time.monotonic())):
                await asyncio.sleep(wait)
            if why := queue.outage or self._stopping:
                raise Stopped(why)
            queue.quota.pacer.started(started := time.monotonic())
            reply = (await self._meter(order, send)).reply
        if not isinstance(reply, Failed):
            queue.quota.succeeded(time.monotonic())
        elif reply.kind == "throttled":
            queue.quota.throttled(time.monotonic(), started, reply.retry_after)
        return reply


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
        current, attempt = task, 1
        while True:
            reply = await self.send(role, endpoint, current.request)
            if isinstance(reply, Failed):
                raise BadOutput(f"the {role} gave no reply: {reply.detail}")
            try:
                return read_reply(current, reply)
            except BadOutput as problem:
                if attempt == _ATTEMPTS:
                    raise BadOutput(f"the {role}'s reply was of no use: {problem}") from None
                current, attempt = task.retry(str(problem)), attempt + 1
