"""Where attempts run. By default that is this process."""

from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Sequence
from typing import Any

from safeeval.connections import Providers
from safeeval.providers import Endpoint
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
