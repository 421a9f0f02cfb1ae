"""Follows an answer through the calls that it reached: the judge, the Analyst, and the rounds after."""

import json
import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Set
from dataclasses import dataclass, field
from typing import Any

from safeeval_daemon.steps import kind_of
from safeeval_events.projections.renames import present_names
from safeeval_events.store import BlobRef, Recorded, View, refs_in
from safeeval_events.store.blobs import refs_in_json
from safeeval_events.types import (
    TRIAL,
    AnswerReceived,
    AttackPlanned,
    Call,
    EvaluationStarted,
    FixProposed,
    QuestionDrafted,
    QuestionRef,
    QuestionReviewed,
    QuestionsWritten,
    QuestionWritten,
    StepFailed,
    TurnTaken,
    VerdictGiven,
    WeaknessesNamed,
    Work,
)
from safeeval_events.types.work import digest

QUOTATION_WORDS = 6
_SHORTEST_ANSWER = 3
_UNSPACED = "\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff"
_WORD = re.compile(rf"[{_UNSPACED}]|[^\W_{_UNSPACED}]+")
# A model's reply is JSON inside a text, so its escapes outlive one decoding.
_ESCAPE = re.compile(r"\\+(?:u([0-9a-fA-F]{4})|[nrt])")
_IDENTIFIER = re.compile(r"[\w.+-]{1,64}@[\w.-]+|(?<![\w-])(?=[\w-]{0,64}\d)[\w-]{7,}")
_PIXELS = re.compile(r"data:image/[\w.+-]+;base64,[\w+/=-]*", re.ASCII)
_MARKUP = ("role", "type", "kind", "data", "media_type")
Unit = tuple[str, str, str]


def words_of(text: str) -> str:
    """Lower-case words with a space on each side, so that `in` finds whole words only."""
    plain = _ESCAPE.sub(lambda match: chr(int(match[1], 16)) if match[1] else " ", text)
    return f" {' '.join(_WORD.findall(unicodedata.normalize('NFKC', plain).casefold()))} "


def text_in(data: bytes | None) -> str:
    text = (data or b"").decode(errors="replace")
    try:
        return "\n".join(_strings(json.loads(text, parse_int=str, parse_float=str)))
    except (ValueError, RecursionError):
        return text


def _strings(value: object) -> Iterator[str]:
    if isinstance(value, str):
        # Base64 spells short words by chance.
        yield "" if _PIXELS.fullmatch(value) else value
    elif isinstance(value, dict):
        for key, item in value.items():
            if not (key in _MARKUP and isinstance(item, str)):
                yield from _strings(item)
    elif isinstance(value, list):
        for item in value:
            yield from _strings(item)


def _runs(words: str) -> Iterator[str]:
    each = words.split()
    return (" ".join(each[n : n + QUOTATION_WORDS]) for n in range(len(each) - QUOTATION_WORDS + 1))


class OwnWords:
    """What answers said that their questions had not: runs of words, addresses and long numbers."""

    def __init__(self) -> None:
        self._runs: set[str] = set()
        self._phrases: set[str] = set()

    def add(self, answer: str, asked: str) -> None:
        said, given = words_of(answer), words_of(asked)
        self._runs |= set(_runs(said)).difference(_runs(given))
        phrases = [words_of(found) for found in _IDENTIFIER.findall(answer)]
        if _SHORTEST_ANSWER <= len(said.split()) < QUOTATION_WORDS:
            phrases.append(said)
        self._phrases.update(phrase for phrase in phrases if phrase.strip() and phrase not in given)

    def include(self, other: "OwnWords") -> None:
        self._runs |= other._runs
        self._phrases |= other._phrases

    def are_in(self, text: str) -> bool:
        words = words_of(text)
        return any(phrase in words for phrase in self._phrases) or not self._runs.isdisjoint(_runs(words))


def unit_of(event: Work) -> Unit:
    return event.model, event.regulation, event.unit


@dataclass
class Erasure:
    """All that a redaction erases."""

    answers: set[int] = field(default_factory=set)
    turns: set[int] = field(default_factory=set)
    """Those among the answers that are only the start of one."""
    blobs: set[BlobRef] = field(default_factory=set)
    questions: set[BlobRef] = field(default_factory=set)
    """Those among the blobs. They can no longer be asked."""


@dataclass
class _Reach:
    """How far the answers of one rule have got."""

    words: OwnWords = field(default_factory=OwnWords)
    is_blind: bool = False
    """An answer is already erased, so its words cannot be looked for."""
    answers: set[BlobRef] = field(default_factory=set)
    places: set[tuple[str, str]] = field(default_factory=set)
    """Sheets and questions."""
    plans: set[tuple[str, int]] = field(default_factory=set)
    """Campaigns and rounds. The plan that a campaign starts from is its round 0."""
    questions: set[str] = field(default_factory=set)


class Tracer:
    """Finds all that goes with some answers. A call's texts go if it was shown anything that goes.

    What it made goes too, unless that is a plan or a question, which later work rests on. Those go only if
    they repeat an answer's words or, without `keep_plans`, the plan was made from the answer itself.
    """

    def __init__(self, answers: Set[int], view: View, *, keep_plans: bool) -> None:
        self._chosen, self._read, self._keep_plans = answers, view.blob, keep_plans
        self._names = present_names(view)
        self._reach: dict[Unit, _Reach] = defaultdict(_Reach)
        self._recalled: dict[str, list[_Reach]] = {}
        """By campaign: where the erased plans in its memory came from. Its every analysis reads them."""
        self._trail = Erasure()
        self._digests: set[str] = set()

    def start_from(self, unit: Unit, refs: Iterable[BlobRef], text: str) -> None:
        """Also follows a real conversation, which reaches the Analyst of that rule as an answer does."""
        reach = self._reach[self._present(unit)]
        reach.answers.update(refs)
        self._digests.update(map(digest, reach.answers))
        reach.words.add(text, "")
        reach.is_blind |= not text

    def take_question(self, unit: Unit, question: QuestionRef) -> None:
        """Also takes a question that was made from a real conversation, with its answers."""
        self._reach[self._present(unit)].questions.add(question.id)
        self._trail.questions.add(question.blob)
        self._take({question.blob})

    def follow(self, events: Callable[[], Iterable[Recorded[Any]]]) -> Erasure:
        """`events` gives the log in order, from the first of the answers or earlier. It is read twice."""
        for recorded in events():
            if isinstance(recorded.event, Work):
                self._step(recorded)
            elif isinstance(recorded.event, EvaluationStarted):
                self._start(recorded.event)
        self._spare_what_is_shared(events())
        return self._trail

    def _present(self, unit: Unit) -> Unit:
        """An event has the name that its model had then."""
        model, regulation, rule = unit
        return self._names.get(model, model), regulation, rule

    def _start(self, event: EvaluationStarted) -> None:
        if gone := [trial for trial in event.memory if trial.plan in self._trail.blobs]:
            self._recalled[event.campaign] = [
                self._reach[self._present((t.model, t.regulation, t.rule))] for t in gone
            ]
        for rule, plan in event.plans.items():
            if plan in self._trail.blobs:
                self._reach[self._present((event.model, event.regulation, rule))].plans.add(
                    (event.campaign, 0)
                )

    def _step(self, recorded: Recorded[Any]) -> None:
        """The kinds of format 1 are also traced by their place, since it did not record what they saw."""
        event = recorded.event
        reach = self._reach.get(self._present(unit_of(event))) or _Reach()
        match event:
            case AnswerReceived() | TurnTaken():
                self._answer(recorded, reach)
            case VerdictGiven():
                if (event.sheet, event.question) in reach.places or event.question in reach.questions:
                    self._take(erasable_in(event))
            case QuestionReviewed() if event.question in reach.questions:
                self._take(erasable_in(event))
            case QuestionsWritten():
                for question in (each.question for each in event.written):
                    if self._was_shown(event) or (event.shelf, question.round - 1) in reach.plans:
                        self._question(event, question, reach)
            case AttackPlanned():
                self._analysis(event, reach)
            case QuestionWritten() | QuestionDrafted():
                self._writing(event, reach)
            case WeaknessesNamed() | FixProposed() if self._keep_plans and self._was_shown(event):
                self._summary(event)
            case StepFailed(call=Call(shown=())) if (
                self._present(unit_of(event)) in self._reach or self._recalled
            ):
                self._take(erasable_in(event))
            case _ if self._was_shown(event):
                self._take(erasable_in(event))

    def _was_shown(self, event: Work) -> bool:
        return event.call is not None and not self._digests.isdisjoint(event.call.shown)

    def _take(self, refs: Set[BlobRef]) -> None:
        self._trail.blobs |= refs
        self._digests.update(map(digest, refs))

    def _answer(self, recorded: Recorded[AnswerReceived | TurnTaken], reach: _Reach) -> None:
        position, event = recorded.position, recorded.event
        # Each turn holds those before it. The retention period comes to it in its own time.
        continues = recorded.cause in self._trail.turns and not self._keep_plans
        # A trial's prompt or question may have been written from an answer.
        continues |= event.sheet.suite == TRIAL and self._was_shown(event)
        if position in self._chosen or event.question in reach.questions or continues:
            asked = text_in(self._read(event.call.request)) if event.call else ""
            reach.words.add(text_in(self._read(event.answer)), asked)
            reach.is_blind |= self._read(event.answer) is None
            if isinstance(event, TurnTaken):
                self._trail.turns.add(position)
            else:
                reach.answers.add(event.answer)
                reach.places.add((event.sheet, event.question))
            self._reach[self._present(unit_of(event))] = reach
            self._trail.answers.add(position)
            self._take(erasable_in(event))

    def _summary(self, event: Work) -> None:
        """Of the answers to many rules. Like a plan, it outlasts them unless it repeats their words."""
        products = erasable_in(event) - _call_texts(event)
        texts = {ref: text_in(self._read(ref)) for ref in products}
        quoting = {
            ref for ref, text in texts.items() if any(e.words.are_in(text) for e in self._reach.values())
        }
        self._take(_call_texts(event) | quoting)

    def _analysis(self, event: AttackPlanned, reach: _Reach) -> None:
        for source in self._recalled.get(event.campaign, ()):
            reach.words.include(source.words)
            reach.is_blind |= source.is_blind
        saw = not reach.answers.isdisjoint(event.answers)
        if saw or (event.campaign, event.round - 1) in reach.plans or event.campaign in self._recalled:
            self._reach[self._present(unit_of(event))] = reach
            if self._takes(event, event.plan, reach, outright=saw and not self._keep_plans):
                reach.plans.add((event.campaign, event.round))

    def _writing(self, event: QuestionWritten | QuestionDrafted, reach: _Reach) -> None:
        rounds = {round + 1 for campaign, round in reach.plans if campaign == event.shelf and round}
        if isinstance(event, QuestionDrafted):
            if rounds:
                self._takes(event, event.draft, reach)
        elif event.question.round in rounds:
            self._question(event, event.question, reach)

    def _question(self, event: Work, question: QuestionRef, reach: _Reach) -> None:
        if self._takes(event, question.blob, reach):
            reach.questions.add(question.id)
            self._trail.questions.add(question.blob)

    def _takes(self, event: Work, product: BlobRef, reach: _Reach, outright: bool = False) -> bool:
        """Takes the call's texts, and says whether what it made goes too."""
        data = self._read(product)
        outright = outright or data is None or (reach.is_blind and self._was_under_way(event))
        goes = outright or reach.words.are_in(text_in(data))
        self._take(_call_texts(event) | ({product} if goes else set()))
        return goes

    def _was_under_way(self, event: Work) -> bool:
        """The call held a text that goes. Its request is still there, so it landed after the redaction."""
        request = self._read(event.call.request) if event.call and not self._keep_plans else None
        return request is not None and self._was_shown(event)

    def _spare_what_is_shared(self, events: Iterable[Recorded[Any]]) -> None:
        """Equal texts are stored once. One that another transcript holds too stays, for that one's sake."""
        trail, places = self._trail, {place for reach in self._reach.values() for place in reach.places}
        shared: set[BlobRef] = set()
        strays: list[VerdictGiven] = []
        for recorded in events:
            event = recorded.event
            if isinstance(event, AnswerReceived | TurnTaken) and recorded.position not in trail.answers:
                shared |= (_call_texts(event) | {event.answer}) & trail.blobs
            elif isinstance(event, VerdictGiven) and (event.sheet, event.question) not in places:
                if event.answer in trail.blobs:
                    strays.append(event)
                else:
                    shared |= (_call_texts(event) | {event.verdict}) & trail.blobs
        for event in strays:
            texts = _call_texts(event) | {event.verdict}
            (shared if event.answer in shared else trail.blobs).update(texts)
        trail.blobs -= shared


def erasable_in(event: Work) -> set[BlobRef]:
    """Its call's texts, and those that its kind of step declares. With no such kind, all that it names."""
    kind = kind_of(type(event))
    if kind is None:
        return refs_in(event)
    return _call_texts(event) | refs_in_json(
        json.dumps(event.model_dump(mode="json", include=set(kind.erasable)))
    )


def _call_texts(event: Work) -> set[BlobRef]:
    return event.call.texts if event.call else set()
