"""Where attempts run. By default that is this process."""

import time
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from typing import Any

from safeeval.calls import Provider
from safeeval.grounding import SearchEndpoint, open_search
from safeeval.images import ImageEndpoint, open_source
from safeeval.providers import Endpoint, open_provider
from safeeval_daemon.engine.runner.attempt import Attempt, run_attempt
from safeeval_events.store import Draft, Event, Recorded

Commit = Callable[[Draft], Awaitable[None]]
"""Returns once the event is durable and the planner has seen it."""


class Recalled(Exception):
    """The attempt was taken back before its call started, so it has no event."""


class Executor(ABC):
    """The methods with a body are those that only an executor with a queue has use for."""

    problem: str | None = None
    """Why attempts are waiting and none is being run."""
    paused = False
    """Attempts that wait in a queue are taken back, and their `run` raises `Recalled`."""

    @abstractmethod
    async def run(self, attempt: Attempt) -> Event:
        """Returns the attempt's event, once it is committed."""

    @abstractmethod
    async def close(self) -> None: ...

    def capacity(self, endpoint: Endpoint, default: int) -> int:
        return endpoint.max_in_flight(default)

    async def take_over(self) -> None:
        """Waits for the calls that an earlier lead admitted, so that the limits count them."""
        return

    async def backlog(self, queue: str) -> bool:
        """Waits while admitted calls to this queue have not started. Says whether it had to."""
        return False

    async def watch(self) -> None:
        """Runs beside the loop."""
        return

    def note(self, events: Sequence[Recorded[Any]]) -> None:
        """Is told of all that joins the log."""
        return


@dataclass
class _Open:
    endpoint: Endpoint
    provider: Provider
    used: float = 0.0


def _opened(endpoint: Endpoint) -> Provider:
    if isinstance(endpoint, ImageEndpoint):
        return open_source(endpoint)
    return open_search(endpoint) if isinstance(endpoint, SearchEndpoint) else open_provider(endpoint)


class Providers:
    """One open provider for each endpoint in use."""

    def __init__(self) -> None:
        self._open: list[_Open] = []

    async def get(self, endpoint: Endpoint) -> Provider:
        found = next((each for each in self._open if each.endpoint is endpoint), None) or next(
            (each for each in self._open if each.endpoint == endpoint), None
        )
        now = time.monotonic()
        if found:
            found.used = now
            return found.provider
        found = _Open(endpoint, _opened(endpoint), now)
        # Every new model version is a new endpoint, so this is when old ones fall out of use.
        stale = [each for each in self._open if now - each.used > each.endpoint.time_cap + 3600]
        self._open = [each for each in self._open if each not in stale] + [found]
        for each in stale:
            await each.provider.close()
        return found.provider

    async def close(self) -> None:
        closing, self._open = self._open, []
        for each in closing:
            await each.provider.close()


class LocalExecutor(Executor):
    """Runs attempts in this process."""

    def __init__(self, commit: Commit) -> None:
        self._commit = commit
        self._providers = Providers()

    async def run(self, attempt: Attempt) -> Event:
        draft = await run_attempt(attempt, await self._providers.get(attempt.endpoint))
        await self._commit(draft)
        return draft.event

    async def close(self) -> None:
        await self._providers.close()
