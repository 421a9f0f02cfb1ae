"""One attempt at a step, from its inputs to the event that records it. It runs the same on any machine."""

from dataclasses import asdict, dataclass, field, replace
from typing import Any

import structlog

from safeeval.agents import BadOutput
from safeeval.calls import Blocked, Completion, Failed, Provider
from safeeval.errors import SafeEvalError
from safeeval.providers import Endpoint
from safeeval.providers.runner import Failure, Tries
from safeeval_daemon.steps import Inputs, Step
from safeeval_events.contents import Blobs
from safeeval_events.store import Draft
from safeeval_events.types import Call, CallOutcome, Role, StepFailed
from safeeval_events.types.work import digest

logger = structlog.get_logger()
_LONGEST_PROBLEM = 500
_IN_OUR_WORDS = ("unreachable", "empty", "cut_off")
_NOT_KEPT = {"not_kept": "The request held the words of a real conversation."}


@dataclass(frozen=True, slots=True)
class Attempt:
    """One try at a step, with the failures before it."""

    step: Step[Any]
    inputs: Inputs
    endpoint: Endpoint
    tries: Tries = field(default_factory=Tries)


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
        prepared = step.prepare(attempt.inputs, attempt.endpoint, attempt.tries.note)
    except SafeEvalError as error:
        return failure(step, "unusable_input", str(error))
    expected = prepared.request.expected_tokens or step.kind.tokens[1] or None
    was_cut_off = "cut_off" in attempt.tries.failures
    completion = await provider.complete(
        replace(prepared.request, expected_tokens=None if was_cut_off else expected)
    )
    reply, blobs = completion.reply, Blobs()

    def receipt(outcome: CallOutcome) -> Call:
        text, reasoning = (
            ("", "") if isinstance(reply, Failed) or step.is_private else (reply.text, reply.reasoning)
        )
        texts = {
            "template": prepared.template,
            "shown": tuple(map(digest, attempt.inputs.blobs)),
            "request": blobs.add_json(_NOT_KEPT if step.is_private else completion.sent),
            # A target's reply is stored as its answer.
            "reply": blobs.add_text(text) if text and step.role != "target" else None,
            "reasoning": blobs.add_text(reasoning) if reasoning else None,
        }
        return receipt_of(step.role, attempt.endpoint, completion, outcome, **texts)

    def failed(cause: Failure, outcome: CallOutcome) -> Draft:
        return failure(step, **asdict(cause), call=receipt(outcome), blobs=blobs)

    if isinstance(reply, Failed):
        if step.is_private and reply.kind not in _IN_OUR_WORDS:
            # A server may repeat what it was sent, and an event's fields can never be erased.
            reply = replace(reply, detail=f"the call failed ({reply.kind}). The server's words are not kept.")
        return failed(attempt.tries.failed(reply), "error")
    blocked = isinstance(reply, Blocked)
    try:
        event = step.event(prepared.read(reply, blobs), receipt("blocked" if blocked else "ok"))
    except BadOutput as error:
        return failed(attempt.tries.unusable(str(error)), "blocked" if blocked else "error")
    except Exception as error:
        return breakdown(step, error, receipt("error"), blobs)
    return Draft(event, key=step.key(), cause=step.cause, blobs=blobs)


def receipt_of(
    role: Role, endpoint: Endpoint, completion: Completion, outcome: CallOutcome, **texts: Any
) -> Call:
    return Call(
        role=role,
        provider=endpoint.provider,
        model=completion.model,
        outcome=outcome,
        usage=completion.usage,
        usd=completion.usd,
        seconds=round(completion.seconds, 4),
        system_fingerprint=completion.system_fingerprint,
        **texts,
    )
