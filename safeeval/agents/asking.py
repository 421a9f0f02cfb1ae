"""Runs a task to its end, for use without the daemon."""

from collections.abc import Awaitable, Callable
from functools import partial
from typing import TypeVar

from safeeval.agents.task import BadOutput, Task, read_reply
from safeeval.calls import Answered, Blocked, Failed, Provider, Request
from safeeval.errors import InputError, SafeEvalError
from safeeval.providers.runner import BAD_OUTPUT_ATTEMPTS, Failure, Tries, reply_to, run_call

T = TypeVar("T")


class CallFailed(SafeEvalError):
    """The provider gave no reply."""


async def reply_from(provider: Provider, request: Request) -> Answered | Blocked:
    """Retries passing trouble as the monitor does, and raises `CallFailed` for what lasts."""
    if isinstance(reply := await reply_to(provider, request), Failed):
        raise CallFailed(f"the call failed ({reply.kind}): {reply.detail}")
    return reply


async def ask(provider: Provider, task: Task[T], attempts: int = BAD_OUTPUT_ATTEMPTS) -> T:
    """Raises `BadOutput` after `attempts` replies of no use, and `CallFailed` when there is no reply."""
    if attempts < 1:
        raise InputError("attempts", f"{attempts} allows no call. Use 1 or more.")
    return await ask_through(partial(reply_from, provider), task, attempts)


async def ask_through(
    send: Callable[[Request], Awaitable[Answered | Blocked]],
    task: Task[T],
    attempts: int = BAD_OUTPUT_ATTEMPTS,
) -> T:
    async def attempt(tries: Tries) -> T | Failure:
        asked = task.retry(tries.note) if tries.note else task
        reply = await send(asked.request)
        try:
            return read_reply(asked, reply)
        except BadOutput as problem:
            return tries.unusable(str(problem), attempts)

    if isinstance(result := await run_call(attempt), Failure):
        raise BadOutput(result.problem)
    return result
