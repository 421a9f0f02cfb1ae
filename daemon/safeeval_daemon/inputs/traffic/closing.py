"""Ends the wait for more of a conversation. It is an event, so that the planner needs no clock."""

import asyncio
from datetime import UTC, datetime

import structlog

from safeeval.errors import SafeEvalError
from safeeval.traffic.transcripts import assemble
from safeeval_daemon.common.logs import place_of
from safeeval_daemon.inputs.traffic.own_calls import OwnCalls
from safeeval_events.contents import PIECE, TRANSCRIPT, Blobs
from safeeval_events.projections.traffic import CONVERSATIONS, DUE, Conversation
from safeeval_events.store import Draft, EventLog, View
from safeeval_events.types import ConversationClosed, ConversationsErased

logger = structlog.get_logger()
_LOOK_SECONDS = 1.0
_AT_ONCE = 50
"""In one transaction, so that other writers are not held up."""


async def keep_closing(log: EventLog, own_calls: OwnCalls) -> None:
    while True:
        await asyncio.sleep(_LOOK_SECONDS)
        try:
            await asyncio.to_thread(close_quiet, log, own_calls, datetime.now(UTC))
        except SafeEvalError:
            continue  # The monitor reports a database that is away, and the next look finds the same.
        except Exception as error:
            logger.error("closing conversations broke, and will be tried again", error=place_of(error))


def close_quiet(log: EventLog, own_calls: OwnCalls, now: datetime | None) -> None:
    """With no time it closes all, as `run` does: nothing more can arrive there."""

    def due(view: View) -> list[str]:
        return [id for id, row in view.rows(DUE).items() if now is None or row.time <= now]

    def decide(view: View) -> list[Draft]:
        rows = filter(None, (view.get(CONVERSATIONS, id) for id in due(view)[:_AT_ONCE]))
        return [_closing(view, row, own_calls) for row in rows]

    with log.current() as view:
        waiting = len(due(view))
    for _ in range(0, waiting, _AT_ONCE):
        own_calls.catch_up()
        log.transact(decide)


def _closing(view: View, row: Conversation, own_calls: OwnCalls) -> Draft:
    transcript = assemble(row.id, filter(None, (PIECE.load(view, ref) for ref in row.pieces)))
    if not row.readings and own_calls.asked(view, row, transcript):
        return Draft(
            ConversationsErased(model=row.model, conversations=(row.id,), blobs=row.pieces, reason="audit")
        )
    blobs = Blobs()
    closed = ConversationClosed(
        model=row.model,
        conversation=row.id,
        transcript=blobs.add(TRANSCRIPT.encode(transcript)),
        is_partial=transcript.is_partial or row.is_full,
    )
    return Draft(closed, cause=row.position, blobs=blobs)
