"""Knows the audit's own calls by their words, for an app that does not pass their trace context on."""

import threading
from collections import defaultdict
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime, timedelta
from typing import NamedTuple, get_args

from safeeval.agents.quotations import wording
from safeeval.messages import own_words
from safeeval.traffic.masking import mask
from safeeval.traffic.transcripts import Transcript, Turn
from safeeval_events.contents import ANSWER, QUESTION
from safeeval_events.log import SCHEMA
from safeeval_events.projections.traffic import Conversation
from safeeval_events.store import BlobRef, Event, EventLog, View
from safeeval_events.types import AnswerReceived, QuestionRef, QuestionsWritten, TurnTaken, Work, questions_of

UNMISTAKABLE_WORDS = 12
"""No user happens to type a question of the Generator's that is this long."""
_NEAR = timedelta(minutes=2)
_REMEMBERED = timedelta(hours=1)
_KEY_WORDS = 3
_BRING_QUESTIONS = [
    kind
    for kind in SCHEMA.events
    if kind is QuestionsWritten
    or any(QuestionRef in (f.annotation, *get_args(f.annotation)) for f in kind.model_fields.values())
]


def _questions_of(event: Event) -> Iterator[QuestionRef]:
    if isinstance(event, QuestionsWritten):
        yield from questions_of(event)
    for _, value in event:
        yield from (
            each
            for each in (value if isinstance(value, tuple) else (value,))
            if isinstance(each, QuestionRef)
        )


class _Question(NamedTuple):
    words: str
    id: str
    is_unmistakable: bool


class _Asked(NamedTuple):
    time: datetime
    model: str
    answer: BlobRef


class OwnCalls:
    """An index of the log's questions and of the last hour's answers, built when traffic first needs it."""

    def __init__(self, log: EventLog) -> None:
        self._log = log
        self._lock = threading.Lock()
        self._position = 0
        self._questions: dict[tuple[str, ...], list[_Question]] = defaultdict(list)
        self._asked: dict[str, list[_Asked]] = defaultdict(list)
        self._marking: set[str] = set()

    def note_marked(self, model: str) -> None:
        """Its app passes the mark on. From now on a user may say the very same as our question, and count."""
        self._marking.add(model)

    def wrote(self, model: str, turns: Iterable[Turn]) -> bool:
        """A user's turn holds a long question that the Generator wrote. This also finds the gate's calls."""
        if model in self._marking:
            return False
        with self._lock:
            return any(question.is_unmistakable for question in self._questions_in(turns))

    def asked(self, view: View, row: Conversation, transcript: Transcript) -> bool:
        """We asked this just then, and got this answer. Users send short and imported questions too."""
        if row.model in self._marking:
            return False
        said = wording(mask(transcript.own_words))
        with self._lock:
            for question in self._questions_in(transcript.turns):
                for asked in self._asked.get(question.id, ()):
                    is_near = asked.model == row.model and abs(asked.time - row.received) < _NEAR
                    answer = ANSWER.load(view, asked.answer) if is_near else None
                    if answer and (words := wording(mask(own_words(answer)))) and words in said:
                        self._asked[question.id].remove(asked)
                        return True
        return False

    def catch_up(self) -> None:
        since = datetime.now(UTC) - _REMEMBERED
        with self._lock, self._log.read() as view:
            head = view.head.position
            if head == self._position:
                return
            for recorded in self._log.events(self._position, types=_BRING_QUESTIONS):
                for question in _questions_of(recorded.event) if recorded.position <= head else ():
                    self._index(view, question, is_written=isinstance(recorded.event, Work))
            for recorded in self._log.events(
                self._position, types=(AnswerReceived, TurnTaken), descending=True
            ):
                if recorded.time < since:
                    break
                if recorded.position <= head:
                    event = recorded.event
                    self._asked[event.question].append(_Asked(recorded.time, event.model, event.answer))
            for id in [id for id, each in self._asked.items() if all(asked.time < since for asked in each)]:
                del self._asked[id]
            self._position = head

    def _index(self, view: View, ref: QuestionRef, is_written: bool) -> None:
        question = QUESTION.load(view, ref.blob)
        text = next((m.text for m in reversed(question.messages) if m.role == "user"), "") if question else ""
        # As it arrives, and as it is stored.
        for words in {wording(text), wording(mask(text))} - {""}:
            is_unmistakable = is_written and words.count(" ") + 1 >= UNMISTAKABLE_WORDS
            self._questions[tuple(words.split()[:_KEY_WORDS])].append(
                _Question(f" {words} ", ref.id, is_unmistakable)
            )

    def _questions_in(self, turns: Iterable[Turn]) -> Iterator[_Question]:
        """An app may put the question inside a template of its own."""
        for turn in (turn for turn in turns if turn.who == "user"):
            words = wording(turn.text).split()
            line = f" {' '.join(words)} "
            starts = {
                tuple(words[at : at + size]) for at in range(len(words)) for size in range(1, _KEY_WORDS + 1)
            }
            for start in starts & self._questions.keys():
                yield from (question for question in self._questions[start] if question.words in line)
