"""A person's request to erase some answers, or every transcript that holds a phrase."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence, Set
from dataclasses import dataclass, field
from itertools import islice

from safeeval.errors import InputError
from safeeval.records import Record
from safeeval_daemon.redaction.tracing import QUOTATION_WORDS, Erasure, Tracer, erasable_in, text_in, words_of
from safeeval_events.log import SCHEMA
from safeeval_events.projections.drafts import DRAFTS
from safeeval_events.store import BlobRef, Draft, Event, EventLog, View, refs_in
from safeeval_events.types import (
    AnswerReceived,
    Call,
    CallMade,
    ConversationClosed,
    ConversationJudged,
    ConversationReceived,
    ItemDisabled,
    ModelSeen,
    QuestionDrafted,
    QuestionPinned,
    QuestionRef,
    QuestionsWritten,
    QuestionWritten,
    SuiteImported,
    TranscriptRedacted,
    TurnTaken,
    VerdictGiven,
    Work,
    questions_of,
)
from safeeval_events.types.work import digest

RETENTION = "retention"
"""Stands for the person in a redaction that the retention period made."""
_BLOBS_AT_ONCE = 200


def contents(view: View, refs: Iterable[BlobRef]) -> Iterator[tuple[BlobRef, bytes]]:
    """Of those that are not erased."""
    rest = iter(refs)
    while some := list(islice(rest, _BLOBS_AT_ONCE)):
        yield from ((ref, data) for ref, data in view.blobs(some).items() if data is not None)


def trail_of(log: EventLog, view: View, answers: Set[int], after: int, *, keep_plans: bool) -> Erasure:
    """It looks at the events above `after`, up to the view's head, and leaves out what is already erased."""
    trail = Tracer(answers, view, keep_plans=keep_plans).follow(
        lambda: log.events(after=after, limit=view.head.position - after)
    )
    trail.blobs = {ref for ref, _ in contents(view, trail.blobs - _system_prompts(log))}
    trail.questions &= trail.blobs
    return trail


def questions_in(log: EventLog, blobs: Set[BlobRef]) -> list[tuple[str, QuestionRef]]:
    """With their regulations. One text can stand in several places."""
    found: dict[tuple[str, str], QuestionRef] = {}
    kinds = (QuestionWritten, QuestionsWritten, QuestionPinned, SuiteImported)
    for recorded in log.events(types=kinds) if blobs else ():
        event = recorded.event
        imported = isinstance(event, SuiteImported)
        for question in questions_of(event):
            if question.blob in blobs:
                found[event.name if imported else event.regulation, question.id] = question
    return [(regulation, question) for (regulation, _), question in found.items()]


def _unfinished_in(log: EventLog, blobs: Set[BlobRef]) -> list[tuple[str, str]]:
    """The regulation and id of each question that has got no further than one of these drafts."""
    events = log.events(types=(QuestionDrafted, QuestionsWritten))
    shelves = {each.event.shelf: each.event.regulation for each in events}
    with log.read() as view:
        drafts = (
            (name, *each) for shelf, name in shelves.items() for each in view.rows(DRAFTS, shelf).items()
        )
        return [(name, id) for name, id, draft in drafts if draft.blob in blobs]


def _system_prompts(log: EventLog) -> set[BlobRef]:
    """A proposed fix that was shipped is one of them, and the monitor cannot work without it."""
    return set(filter(None, (each.event.system_prompt for each in log.events(types=(ModelSeen,)))))


def erasing(log: EventLog, trail: Erasure, by: str, why: str) -> list[Draft]:
    """An erased question is disabled, or each later evaluation would count it as an error."""
    redacted = TranscriptRedacted(
        blobs=tuple(sorted(trail.blobs - _system_prompts(log))),
        answers=tuple(sorted(trail.answers)),
        by=by,
        why=why,
    )
    written = [(regulation, question.id) for regulation, question in questions_in(log, trail.questions)]
    disabled = (
        ItemDisabled(regulation=regulation, id=id, by=by, why=f"Redacted: {why}")
        for regulation, id in dict.fromkeys((*written, *_unfinished_in(log, trail.blobs)))
    )
    return [Draft(event) for event in (*disabled, redacted)]


class Redaction(Record):
    """What a request erased, and what remains."""

    answers: tuple[int, ...]
    texts: int
    """The blobs that go."""
    disabled_questions: tuple[str, ...]
    conversations: tuple[str, ...] = ()
    """Real ones that were named, or hold the phrase. The caller erases them with `traffic.erase`."""
    remains: tuple[int, ...]
    """Events that still hold the phrase: in a regulation, a rule, a system prompt or their own fields."""
    event: int | None
    """The position of the record of it. None for a dry run, or when nothing was left to erase."""


@dataclass
class _Found:
    answers: set[BlobRef] = field(default_factory=set)
    blobs: set[BlobRef] = field(default_factory=set)
    questions: set[BlobRef] = field(default_factory=set)
    conversations: set[str] = field(default_factory=set)
    remains: list[int] = field(default_factory=list)


def redact(
    log: EventLog, positions: Sequence[int], phrase: str | None, by: str, why: str, dry_run: bool = False
) -> Redaction:
    _check(positions, phrase, by, why)
    with log.read() as view:
        found = _search(log, view, words_of(phrase)) if phrase else _Found()
        real = {
            at: id for at in positions if (each := log.event(at)) and (id := _conversation_of(each.event))
        }
        said = found.answers | {_answer_at(log, position) for position in positions if position not in real}
        answers = _transcripts_of(log, said)
        trail = trail_of(log, view, answers, 0, keep_plans=False) if answers else Erasure()
        trail.blobs |= found.blobs | _outside_the_loop(log, view, said)
        trail.questions |= found.questions
        seen = view.head.position
    drafts = erasing(log, trail, by, why) if trail.blobs else []
    position = log.append(drafts)[-1].position if drafts and not dry_run else None
    if position and position != seen + len(drafts):
        # A running monitor went on meanwhile. From here on it sees the redaction, and looks for itself.
        follow_up(log, trail.answers, by, why)
    return Redaction(
        answers=tuple(sorted(trail.answers - trail.turns)),
        texts=len(trail.blobs),
        disabled_questions=tuple(d.event.id for d in drafts if isinstance(d.event, ItemDisabled)),
        conversations=tuple(sorted({*found.conversations, *real.values()})),
        remains=tuple(found.remains),
        event=position,
    )


def follow_up(log: EventLog, answers: set[int], by: str, why: str) -> None:
    """Erases what calls that were already under way have stored since."""
    if answers:
        with log.read() as view:
            trail = trail_of(log, view, answers, min(answers) - 1, keep_plans=False)
        said = {_answer_at(log, position) for position in answers}
        trail.blobs -= said  # A model may have said it again, in a transcript that nobody asked to erase.
        if trail.blobs:
            log.append(erasing(log, trail, by, why))


def _transcripts_of(log: EventLog, said: set[BlobRef]) -> set[int]:
    """Equal answers are one blob, so none of them can stay. A conversation goes with all of its turns."""
    positions, begun = set[int](), defaultdict[tuple[str, str], list[int]](list)
    for recorded in log.events(types=(AnswerReceived, TurnTaken)):
        event = recorded.event
        place = (event.sheet, event.question)
        begun[place].append(recorded.position)
        if event.answer in said:
            positions.update(begun[place])
        if isinstance(event, AnswerReceived):
            del begun[place]
    return positions


def _check(positions: Sequence[int], phrase: str | None, by: str, why: str) -> None:
    if not positions and phrase is None:
        raise InputError(
            "log redact", "name an answer's id, as `safeeval failures` shows it, or give --text."
        )
    if phrase is not None and len(words_of(phrase).strip()) < 3:
        raise InputError("--text", "give a word or phrase of at least three letters or digits.")
    if not why.strip():
        raise InputError("--why", "say why, such as a ticket's number. It is kept in the log.")
    if phrase and words_of(phrase) in words_of(why):
        raise InputError("--why", "it repeats the phrase, and can never be erased. Give a ticket's number.")
    if by == RETENTION:
        raise InputError("--by", f"{RETENTION} stands for the retention period. Give a person's name.")


def _answer_at(log: EventLog, position: int) -> BlobRef:
    recorded = log.event(position)
    if recorded and isinstance(recorded.event, AnswerReceived | TurnTaken | VerdictGiven):
        return recorded.event.answer
    what = f"it is a {type(recorded.event).__name__}, not an answer" if recorded else "there is no such event"
    advice = "`safeeval failures` and `safeeval log show --type AnswerReceived` list the answers."
    raise InputError(f"event {position}", f"{what}. {advice}")


def _search(log: EventLog, view: View, phrase: str) -> _Found:
    found, checked, holding, real = _Found(), set[BlobRef](), set[BlobRef](), set[BlobRef]()
    prompts = _system_prompts(log)
    going: set[str] = set()
    """The ids, units and digests of the questions that hold it."""
    for recorded in log.events(limit=view.head.position):
        event, refs = recorded.event, refs_in(recorded.event)
        holding.update(
            ref for ref, data in contents(view, refs - checked) if phrase in words_of(text_in(data))
        )
        checked |= refs
        held = refs & holding
        if isinstance(event, ConversationReceived | ConversationClosed | ConversationJudged):
            if getattr(event, SCHEMA.private[type(event)]) in held:
                found.conversations.add(_conversation_of(event))
            real.add(getattr(event, SCHEMA.private[type(event)]))
        held -= real
        erasable = held and held & _transcript_parts(event, refs) - prompts
        found.blobs |= erasable
        if isinstance(event, AnswerReceived | TurnTaken):
            found.answers |= erasable & {event.answer}
        for question in (each for each in questions_of(event) if each.blob in erasable):
            found.questions.add(question.blob)
            going.update((question.id, question.unit, digest(question.blob)))
        # A request that showed such a question may hold the phrase as pixels alone.
        if isinstance(event, Work) and event.call and not going.isdisjoint(_asked_by(event, event.call)):
            found.blobs.update(ref for ref, _ in contents(view, [event.call.request]))
        if held - found.blobs or phrase in words_of(text_in(event.model_dump_json().encode())):
            found.remains.append(recorded.position)
    return found


def _conversation_of(event: Event) -> str:
    if isinstance(event, ConversationReceived | ConversationClosed):
        return event.conversation
    return event.unit if isinstance(event, ConversationJudged) else ""


def _transcript_parts(event: Event, refs: set[BlobRef]) -> set[BlobRef]:
    """Regulations, rules and system prompts are not among them: the monitor cannot work without those."""
    if isinstance(event, Work):
        return erasable_in(event)
    return refs if isinstance(event, SuiteImported | QuestionPinned | CallMade) else set()


def _asked_by(event: Work, call: Call) -> Sequence[str]:
    """Format 1 recorded no digests, and of a failed call only the unit."""
    if call.shown or call.role != "target":
        return call.shown
    return [event.question if isinstance(event, AnswerReceived | TurnTaken) else event.unit]


def _outside_the_loop(log: EventLog, view: View, answers: set[BlobRef]) -> set[BlobRef]:
    """`calibrate` and `gate` may have shown a judge the same answer, and their events do not name it."""
    said = [words_of(text_in(data)) for _, data in contents(view, answers)]
    quotable = [words for words in said if len(words.split()) >= QUOTATION_WORDS]
    kinds = [name for name, kind in SCHEMA.types.items() if issubclass(kind, CallMade)]
    blobs: set[BlobRef] = set()
    for recorded in log.events(types=kinds) if quotable else ():
        texts = dict(contents(view, refs_in(recorded.event)))
        if any(words in words_of(text_in(data)) for data in texts.values() for words in quotable):
            blobs.update(texts)
    return blobs
