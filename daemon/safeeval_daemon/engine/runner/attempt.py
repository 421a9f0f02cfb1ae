"""One attempt at a step, from its inputs to the event that records it. It runs the same on any machine."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import structlog

from safeeval.agents import BadOutput
from safeeval.calls import Blocked, Completion, Failed, Provider
from safeeval.errors import SafeEvalError
from safeeval.providers import Endpoint
from safeeval.providers.pacing import retry_delay
from safeeval_daemon.steps import Inputs, Step
from safeeval_events.contents import Blobs
from safeeval_events.store import Draft
from safeeval_events.types import Call, CallOutcome, StepFailed
from safeeval_events.types.work import digest

logger = structlog.get_logger()
BAD_OUTPUT_ATTEMPTS = 3
_LONGEST_PROBLEM = 500


@dataclass(frozen=True, slots=True)
class Attempt:
    """One try at a step, with the failures before it."""

    step: Step[Any]
    inputs: Inputs
    endpoint: Endpoint
    failures: Mapping[str, int] = field(default_factory=dict)
    """The earlier attempts, by kind. Each kind has its own allowance, so a 429 uses up no other retry."""
    note: str | None = None
    """What was wrong with the reply before."""

    def number(self, kind: str) -> int:
        """Which failure of that kind this attempt would be, from 1."""
        return self.failures.get(kind, 0) + 1


def failure(
    step: Step[Any],
    kind: str,
    problem: str,
    *,
    call: Call | None = None,
    blobs: Blobs | None = None,
    retry_in: float | None = None,
    retry_after: float | None = None,
) -> Draft:
    event = StepFailed(
        **step.work(call),
        **step.failure_fields(),
        activity=step.kind.activity,
        kind=kind,
        problem=problem[:_LONGEST_PROBLEM],
        retry_in=retry_in,
        retry_after=retry_after,
    )
    return Draft(event, cause=step.cause, blobs=blobs or {})


def breakdown(
    step: Step[Any], error: Exception, call: Call | None = None, blobs: Blobs | None = None
) -> Draft:
    """A fault of ours in one step must neither stop the others nor pass for a result."""
    logger.error("a step broke", step=step.id, exc_info=error)
    return failure(step, "internal", f"internal error ({type(error).__name__})", call=call, blobs=blobs)


async def run_attempt(attempt: Attempt, provider: Provider) -> Draft:
    step = attempt.step
    try:
        prepared = step.prepare(attempt.inputs, attempt.endpoint, attempt.note)
    except SafeEvalError as error:
        return failure(step, "unusable_input", str(error))
    completion = await provider.complete(prepared.request)
    reply, blobs = completion.reply, Blobs()

    def receipt(outcome: CallOutcome) -> Call:
        return _receipt(attempt, prepared.template, completion, outcome, blobs)

    if isinstance(reply, Failed):
        wait = retry_delay(reply, attempt.number(reply.kind))
        call = receipt("error")
        return failure(
            step,
            reply.kind,
            reply.detail,
            call=call,
            blobs=blobs,
            retry_in=wait,
            retry_after=reply.retry_after,
        )
    blocked = isinstance(reply, Blocked)
    try:
        event = step.event(prepared.read(reply, blobs), receipt("blocked" if blocked else "ok"))
    except BadOutput as error:
        again = 0.0 if attempt.number("bad_output") < BAD_OUTPUT_ATTEMPTS else None
        call = receipt("blocked" if blocked else "error")
        return failure(step, "bad_output", str(error), call=call, blobs=blobs, retry_in=again)
    except Exception as error:
        return breakdown(step, error, receipt("error"), blobs)
    return Draft(event, key=step.key(), cause=step.cause, blobs=blobs)


def _receipt(
    attempt: Attempt, template: str, completion: Completion, outcome: CallOutcome, blobs: Blobs
) -> Call:
    reply, role = completion.reply, attempt.step.role
    text, reasoning = ("", "") if isinstance(reply, Failed) else (reply.text, reply.reasoning)
    return Call(
        role=role,
        provider=attempt.endpoint.provider,
        model=completion.model,
        outcome=outcome,
        template=template,
        request=blobs.add_json(completion.sent),
        # A target's reply is stored as its answer.
        reply=blobs.add_text(text) if text and role != "target" else None,
        reasoning=blobs.add_text(reasoning) if reasoning else None,
        usage=completion.usage,
        usd=completion.usd,
        seconds=round(completion.seconds, 4),
        system_fingerprint=completion.system_fingerprint,
        shown=tuple(map(digest, attempt.inputs.blobs)),
    )
