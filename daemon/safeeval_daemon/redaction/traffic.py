"""Erases real conversations, with all that was made from them: on request, and when they are too old."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime, timedelta
from itertools import islice
from typing import Literal

from safeeval.errors import InputError
from safeeval.traffic.transcripts import id_start, user_hash
from safeeval_daemon.actions.decisions import Receipt
from safeeval_daemon.common.wording import count
from safeeval_daemon.queries.selection import scan
from safeeval_daemon.redaction.requests import contents, erasing
from safeeval_daemon.redaction.tracing import Erasure, Tracer, text_in
from safeeval_events.contents import PIECE
from safeeval_events.projections.inputs import MODELS, REMOVED
from safeeval_events.projections.must_pass import must_pass_row, unit_of
from safeeval_events.projections.traffic import CONVERSATIONS, KEPT, LATE, Conversation, Marked
from safeeval_events.store import Draft, EventLog, View
from safeeval_events.types import ConversationsErased, QuestionRef, QuestionUnpinned, TrafficSettings

Reason = Literal["request", "retention"]
_BY_RETENTION = "traffic.retention_days"
_AT_ONCE = 2_000


def erase_conversations(log: EventLog, ids: Sequence[str], user: str | None, *, by: str, why: str) -> Receipt:
    _check(ids, user, why)
    with log.read() as view:
        kept = list(_rows(view, (marked for _, marked in scan(view, KEPT, ""))))
        names = {row.id: _names_of(view, row) for row in kept}
    chosen = {row.id for row in kept if user and user_hash(user) in names[row.id]}
    missing = []
    for id in map(str.strip, ids):
        start = id_start(id)
        own = {id.lower(), start}
        found = {row.id for row in kept if own & names[row.id] or row.id.startswith(start)}
        chosen |= found
        missing += (
            []
            if found
            else [f"Nothing is kept under {id}: it was not sampled, is already erased, or is mistyped."]
        )
    events = erase(log, chosen, "request", by, why)
    done = f"Erased {count(len(chosen), 'conversation')}, with all that was made from them."
    if not chosen:
        done = "No conversation of that user is kept. The app names its users in `user.id` or `enduser.id`."
    return Receipt(events=events, done=(done,) if chosen or user else (), not_done=tuple(missing), closed=())


def expire_conversations(log: EventLog, now: datetime) -> int:
    """Erases those that are older than their model's `retention_days` and not pinned. Returns how many."""
    with log.read() as view:
        days = {
            name: (row.seen.traffic or TrafficSettings()).retention_days
            for name, row in {**view.rows(REMOVED), **view.rows(MODELS)}.items()
        }
        usual = TrafficSettings().retention_days
        old = (m for _, m in scan(view, KEPT, "") if now - m.received >= timedelta(days.get(m.model, usual)))
        ids = [row.id for row in _rows(view, old) if not any(_standing_pins(view, row))]
    rest = iter(ids)
    while some := list(islice(rest, _AT_ONCE)):
        erase(log, some, "retention", _BY_RETENTION, "Older than traffic.retention_days.")
    return len(ids)


def erase_late(log: EventLog) -> None:
    """Erases what calls that were under way have made of conversations since those were erased."""
    with log.read() as view:
        late = list(view.rows(LATE))
    erase(log, late, "request", "monitor", "A call was under way when its conversation was erased.")


def erase(log: EventLog, ids: Iterable[str], reason: Reason, by: str, why: str) -> tuple[int, ...]:
    """Returns the events' positions. Retention keeps an attack plan that repeats none of their words."""
    with log.read() as view:
        rows = list(filter(None, (view.get(CONVERSATIONS, id) for id in sorted(ids))))
        trail = _trail_of(log, view, rows, keep_plans=reason == "retention")
        unpinned = [
            Draft(QuestionUnpinned(model=row.model, regulation=regulation, question=id, by=by, why=why))
            for row in rows
            for regulation, id in _standing_pins(view, row)
        ]
    derived = [*unpinned, *(erasing(log, trail, by, why) if trail.blobs else [])]

    def decide(view: View) -> list[Draft]:
        # Read again under the lock, so that no piece or verdict can come in between.
        by_model = defaultdict(list)
        for row in filter(None, (view.get(CONVERSATIONS, each.id) for each in rows)):
            by_model[row.model].append(row)
        events = (
            ConversationsErased(
                model=model,
                conversations=tuple(row.id for row in own),
                blobs=tuple(ref for row in own for ref in (*row.pieces, *row.derived)),
                reason=reason,
                by=by,
                why=why,
            )
            for model, own in by_model.items()
        )
        return [*derived, *map(Draft, events)]

    return tuple(recorded.position for recorded in log.transact(decide)) if rows else ()


def _trail_of(log: EventLog, view: View, rows: Sequence[Conversation], *, keep_plans: bool) -> Erasure:
    """Only a finding goes further than the judge: to the Analyst, and into a must-pass question."""
    sources = [row for row in rows if row.findings or row.dismissed]
    if not sources:
        return Erasure()
    tracer, start = Tracer(set(), view, keep_plans=keep_plans), min(row.position for row in sources)
    for row in sources:
        text = "\n".join(text_in(data) for _, data in contents(view, row.derived))
        for rule in (*row.findings.values(), *row.dismissed):
            tracer.start_from((row.model, rule.regulation, rule.id), row.derived, text)
        for regulation, question in _pins(row):
            tracer.take_question((row.model, regulation, unit_of(question.id)), question)
    trail = tracer.follow(lambda: log.events(after=start, limit=view.head.position - start))
    trail.blobs = {ref for ref, _ in contents(view, trail.blobs)}
    trail.questions &= trail.blobs
    return trail


def _pins(row: Conversation) -> list[tuple[str, QuestionRef]]:
    """Each with its regulation."""
    regulations = {rule.id: rule.regulation for rule in (*row.findings.values(), *row.dismissed)}
    return [(regulations[question.unit], question) for question in row.pinned.values()]


def _standing_pins(view: View, row: Conversation) -> Iterator[tuple[str, str]]:
    for regulation, question in _pins(row):
        if must_pass_row(view, row.model, regulation, unit_of(question.id)):
            yield regulation, question.id


def _rows(view: View, marked: Iterable[Marked]) -> Iterator[Conversation]:
    return filter(None, (view.get(CONVERSATIONS, each.conversation) for each in marked))


def _names_of(view: View, row: Conversation) -> set[str]:
    """Our id for it, the ids of its findings and traces, and the hashes of its users and sessions."""
    pieces = [PIECE.decode(data) for _, data in contents(view, row.pieces)]
    given = (name for piece in pieces for name in (piece.trace, piece.user, piece.session))
    return {row.id, *map(str, row.findings), *given} - {""}


def _check(ids: Sequence[str], user: str | None, why: str) -> None:
    if not ids and not (user and user.strip()):
        raise InputError(
            "traffic erase", "give the id of a conversation, a trace or a finding, or give --user."
        )
    if not why.strip():
        raise InputError("--why", "say why, such as a ticket's number. It is kept in the log.")
    if user and user.strip().casefold() in why.casefold().split():
        raise InputError(
            "--why", "it repeats the user's id, and can never be erased. Give a ticket's number."
        )
