"""One endpoint's queue, its limits, and whether it is answering at all."""

import heapq
import itertools
import time
from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

import structlog

from safeeval.providers import Endpoint
from safeeval.providers.runner import ANSWERED, RateLimiter
from safeeval_daemon.steps import Inputs, Step
from safeeval_events.store import Event
from safeeval_events.types import StepFailed

logger = structlog.get_logger()
DOWN_SECONDS = 20.0
"""Less than the planner's first back-off, so that the next try is a real call."""
SILENT_SECONDS = 15.0
"""A step that has failed for this long, with no answer to any other, need not use up its attempts."""
_FORGOTTEN_SECONDS = 3900.0
"""Failed steps are tried at least hourly, so an endpoint that has not failed for this long is out of use."""
_FATAL = ("unreachable", "unauthorized", "quota")
_SUSPECT = ("timeout", "server", "throttled", "malformed")


class Health:
    """Whether an endpoint is answering. While it is down, its steps fail at once and make no call."""

    def __init__(self, name: str) -> None:
        self.answered_at = 0.0
        self._name = name
        self._cause: StepFailed | None = None
        self._down_until = 0.0
        self._struck: set[Hashable] = set()

    @property
    def outage(self) -> StepFailed | None:
        return self._cause if time.monotonic() < self._down_until else None

    @property
    def is_failing(self) -> bool:
        return self._cause is not None and time.monotonic() < self._down_until + _FORGOTTEN_SECONDS

    def learn(self, event: Event, step: Hashable, since: float, slots: int) -> None:
        """`since` is when that step's first attempt began."""
        now = time.monotonic()
        if not isinstance(event, StepFailed) or event.kind in ANSWERED:
            if self._cause:
                logger.info("endpoint answers again", endpoint=self._name)
            self.answered_at, self._cause, self._down_until, self._struck = now, None, 0.0, set()
            return
        exhausted = event.retry_in is None and self.answered_at < since
        silent = event.kind != "throttled" and now - max(since, self.answered_at) > SILENT_SECONDS
        if not (exhausted or silent) or event.kind not in (*_FATAL, *_SUSPECT):
            return
        # A few questions that a server chokes on must not fail the rest, so it takes every slot.
        self._struck.add(step)
        if event.kind in _FATAL or len(self._struck) >= max(2, slots):
            if not self.outage:
                logger.warning("endpoint is down", endpoint=self._name, cause=event.problem)
            self._cause, self._down_until, self._struck = event, now + DOWN_SECONDS, set()


@dataclass(slots=True, eq=False)
class Job:
    """A step that waits for its endpoint, or is running."""

    name: Hashable
    step: Step[Any]
    inputs: Inputs
    endpoint: Endpoint | None
    wanted: bool = True
    running: bool = False
    renewed: bool = False
    """It was asked for again while it ran, so it goes back in the queue unless it is then withdrawn."""


class EndpointQueue:
    """One endpoint's waiting steps and its limits."""

    def __init__(
        self, name: str, capacity: int, requests_per_minute: float | None, limiter: RateLimiter
    ) -> None:
        self.name, self.limiter = name, limiter
        self.limits = (capacity, requests_per_minute)
        self.in_flight = 0
        self._is_relied_on = False
        """Not so while it only serves trials of a model that has been replaced."""
        self._health: dict[Hashable, Health] = {}
        self._queue: list[tuple[tuple[float, ...], int, Job]] = []
        self._order = itertools.count()

    def set_limits(self, capacity: int, requests_per_minute: float | None) -> None:
        if requests_per_minute != self.limits[1]:
            self.limiter.quota.cap(requests_per_minute)
        self.limits = (capacity, requests_per_minute)

    def push(self, job: Job) -> None:
        self._is_relied_on |= not job.step.settings
        heapq.heappush(self._queue, (job.step.priority, next(self._order), job))

    def pop(self) -> Job | None:
        """The next job, if a slot is free."""
        while self._queue and self.in_flight < self.limits[0]:
            if (job := heapq.heappop(self._queue)[-1]).wanted:
                return job
        return None

    def health(self, endpoint: Endpoint) -> Health:
        access = _access(endpoint)
        return self._health.get(access) or self._health.setdefault(access, Health(self.name))

    def forget(self, endpoint: Endpoint) -> None:
        self._health.pop(_access(endpoint), None)

    @property
    def is_failing(self) -> bool:
        return self._is_relied_on and any(health.is_failing for health in list(self._health.values()))


def _access(endpoint: Endpoint) -> Hashable:
    """Two models on one server may have different keys, and one bad key must not fail both."""
    variables = (endpoint.api_key_env, *endpoint.headers_env.values(), *endpoint.body_env.values())
    return (endpoint.base_url, *variables, endpoint.timeout)
