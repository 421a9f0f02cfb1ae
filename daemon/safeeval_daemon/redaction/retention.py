"""The lead's part in erasing: the retention period, and calls that land after a redaction."""

import asyncio
import time
from datetime import UTC, datetime, timedelta

import structlog

from safeeval.errors import SafeEvalError
from safeeval_daemon.engine.planner.cache import standalone_steps
from safeeval_daemon.engine.planner.retries import Retries
from safeeval_daemon.redaction.requests import RETENTION, erasing, follow_up, trail_of
from safeeval_daemon.redaction.tracing import Unit, unit_of
from safeeval_daemon.redaction.traffic import erase_late, expire_conversations
from safeeval_events.projections.evaluations import EVALUATIONS, basis_of, evaluation_of
from safeeval_events.projections.inputs import MODELS
from safeeval_events.projections.inquiries import INQUIRIES
from safeeval_events.projections.memory import PINNED_MEMORY
from safeeval_events.store import EventLog, View
from safeeval_events.types import AnswerReceived, TranscriptRedacted, TurnTaken, Work

logger = structlog.get_logger()

FOLLOW_UP_SECONDS = 10.0
EXPIRY_SECONDS = 3600.0
_ANSWERS_AT_ONCE = 5_000
_ANY_RULE = "*"


def expire(log: EventLog, days: int, now: datetime) -> int:
    """Erases the transcripts of answers older than that, and returns how many."""
    cutoff = now - timedelta(days=min(days, (now - datetime.fromtimestamp(0, UTC)).days))
    expired = 0
    while True:
        redactions = (e.event for e in log.events(types=(TranscriptRedacted,), descending=True))
        done = next((max(each.answers) for each in redactions if each.by == RETENTION), 0)
        old = log.events(after=done, limit=_ANSWERS_AT_ONCE, types=(AnswerReceived, TurnTaken), until=cutoff)
        if not (answers := {recorded.position for recorded in old}):
            return expired
        with log.read() as view:
            trail = trail_of(log, view, answers, done, keep_plans=True)
        # The highest of these says where the next pass begins, so younger ones that went along are left out.
        trail.answers = answers
        log.append(erasing(log, trail, RETENTION, f"Older than retention_days, which is {days}."))
        expired += len(answers - trail.turns)


class RetentionWorker:
    """It minds the redactions made while this process leads: no other call can still carry their texts."""

    def __init__(self, log: EventLog, retention_days: int | None) -> None:
        self._log, self._days = log, retention_days
        self._position: int | None = None
        self._watched: list[tuple[TranscriptRedacted, set[Unit]]] = []
        self._next_expiry = self._next_traffic_expiry = 0.0

    def begin(self) -> int:
        """The position up to which redactions need no following up."""
        if self._position is None:
            self._position = self._log.head().position
        return self._position

    async def watch(self) -> None:
        while True:
            try:
                await asyncio.to_thread(self.sweep)
            except SafeEvalError as error:
                logger.warning("erasing is put off", cause=str(error))
            await asyncio.sleep(FOLLOW_UP_SECONDS)

    def sweep(self) -> None:
        self._follow_up()
        erase_late(self._log)
        if time.monotonic() >= self._next_traffic_expiry:
            if expired := expire_conversations(self._log, datetime.now(UTC)):
                logger.info("conversations expired", conversations=expired)
            self._next_traffic_expiry = time.monotonic() + EXPIRY_SECONDS
        if self._days and time.monotonic() >= self._next_expiry:
            if expired := expire(self._log, self._days, datetime.now(UTC)):
                logger.info("transcripts expired", answers=expired, retention_days=self._days)
            self._next_expiry = time.monotonic() + EXPIRY_SECONDS

    def _follow_up(self) -> None:
        log, start = self._log, self.begin()
        with log.read() as view:
            head = view.head.position
            new = (e for e in log.events(start, types=(TranscriptRedacted,)) if e.position <= head)
            watched = self._watched + [
                (e.event, self._units(e.event) | _recalling_erased(view))
                for e in new
                if e.event.by != RETENTION
            ]
            running = {unit for _, units in watched for unit in units if _is_running(view, *unit[:2])}
            standalone = bool(watched and (view.rows(INQUIRIES) or standalone_steps(view, Retries())))
        since = log.events(start, limit=head - start) if watched else ()
        active = {unit_of(e.event) for e in since if isinstance(e.event, Work)}
        active |= {(model, regulation, _ANY_RULE) for model, regulation, _ in active}
        for redaction, units in watched:
            if units & active or any(not regulation for _, regulation, _ in active):
                follow_up(log, set(redaction.answers), redaction.by, redaction.why)
        self._position = head
        self._watched = [each for each in watched if standalone or each[1] & running]

    def _units(self, redaction: TranscriptRedacted) -> set[Unit]:
        return {unit_of(found.event) for found in map(self._log.event, redaction.answers) if found}


def _recalling_erased(view: View) -> set[Unit]:
    """The attack memory carries a plan to every rule of another evaluation."""
    return {
        (evaluation.model, evaluation.regulation, _ANY_RULE)
        for scope, evaluation in view.rows(EVALUATIONS).items()
        if (row := view.get(PINNED_MEMORY, scope)) and any(view.blob(t.plan) is None for t in row.trials)
    }


def _is_running(view: View, name: str, regulation: str) -> bool:
    model, evaluation = view.get(MODELS, name), evaluation_of(view, name, regulation)
    return bool(model and evaluation and evaluation.finished_basis != basis_of(view, model, regulation))
