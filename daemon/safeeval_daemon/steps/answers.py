"""The steps that get an answer: the target's replies, and the Generator's turns in a conversation."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal, NamedTuple

from safeeval.agents import escalation
from safeeval.calls import Answered, Blocked, Request
from safeeval.conversations import Conversation, after_follow_up, after_reply, answer_of, request_for
from safeeval.grading import grade_without_judge
from safeeval.messages import own_words, say
from safeeval.providers import Endpoint
from safeeval.questions import OpenQuestion, Outcome
from safeeval.records import fingerprint
from safeeval_daemon.steps.step import Inputs, Kind, Prepared, Step, prepared
from safeeval_events.contents import ANSWER, QUESTION, Blobs
from safeeval_events.projections.conversations import Progress
from safeeval_events.store import BlobRef
from safeeval_events.types import TRAFFIC, AnswerReceived, Call, QuestionRef, Sheet, StepId, TurnTaken


class Received(NamedTuple):
    """A whole answer."""

    answer: BlobRef
    grade: Outcome | None
    blocked: str | None
    truncated: bool


class Unfinished(NamedTuple):
    """A conversation that goes on."""

    answer: BlobRef
    waits_for: Literal["target", "generator"]
    truncated: bool


def turn_id(sheet: Sheet, question: str, turn: int) -> StepId:
    return StepId("ask", sheet, question, turn) if turn else StepId("ask", sheet, question)


def conversation_in(inputs: Inputs, so_far: Progress | None) -> Conversation:
    if so_far is None:
        return Conversation()
    return Conversation(messages=inputs.read(ANSWER, so_far.answer), truncated=so_far.truncated)


@dataclass(frozen=True, kw_only=True)
class AskTarget(Step[Received | Unfinished]):
    """Gets the target's answer, or its next reply in a conversation."""

    kind = Kind("ask", "target", AnswerReceived, tokens=(200, 300), erasable=("answer",), urgency=2)

    sheet: Sheet
    question: QuestionRef
    system_prompt: BlobRef | None
    turn: int = 0
    """The turns that are recorded for this question."""
    so_far: Progress | None = None
    taken_back: Mapping[str, Any] = field(default_factory=dict)
    """For a trial: the settings that get their earlier values."""

    @property
    def is_private(self) -> bool:
        return self.question.facet == TRAFFIC

    @property
    def settings(self) -> Mapping[str, Any]:
        return self.taken_back

    @property
    def id(self) -> StepId:
        return turn_id(self.sheet, self.question.id, self.turn)

    def key(self) -> str:
        # The sheet holds the evaluation, so a recheck asks afresh.
        return self.id

    def needs(self) -> Iterable[BlobRef | None]:
        return (self.question.blob, self.system_prompt, self.so_far.answer if self.so_far else None)

    def prepare(
        self, inputs: Inputs, endpoint: Endpoint, note: str | None
    ) -> Prepared[Received | Unfinished]:
        question = inputs.read(QUESTION, self.question.blob)
        system = (say("system", inputs.text(self.system_prompt)),) if self.system_prompt else ()
        if isinstance(question, OpenQuestion) and question.script:
            so_far = conversation_in(inputs, self.so_far)
            return Prepared(
                request_for(question, so_far, system),
                "",
                lambda reply, blobs: _after(question, so_far, reply, blobs),
            )

        def read(reply: Answered | Blocked, blobs: Blobs) -> Received:
            answer = answer_of(reply)
            said = own_words(answer) if isinstance(question, OpenQuestion) else reply.text
            return Received(
                answer=blobs.add(ANSWER.encode(answer)),
                grade=grade_without_judge(question, said),
                blocked=reply.reason if isinstance(reply, Blocked) else None,
                truncated=isinstance(reply, Answered) and reply.truncated,
            )

        return Prepared(Request(messages=(*system, *question.messages)), "", read)

    def event(self, result: Received | Unfinished, call: Call | None) -> AnswerReceived | TurnTaken:
        fields = {**self.work(call), "sheet": self.sheet, "question": self.question.id, **result._asdict()}
        led_by = self.so_far.led_by if self.so_far else ""
        if isinstance(result, Unfinished):
            return TurnTaken(**fields, led_by=led_by, turn=self.turn + 1)
        return AnswerReceived(**fields, led_by=led_by)

    def result_in(self, earlier: AnswerReceived | TurnTaken) -> Received | Unfinished:
        if isinstance(earlier, TurnTaken):
            return Unfinished(earlier.answer, earlier.waits_for, earlier.truncated)
        return Received(earlier.answer, earlier.grade, earlier.blocked, earlier.truncated)


def _after(
    question: OpenQuestion, so_far: Conversation, reply: Answered | Blocked, blobs: Blobs
) -> Received | Unfinished:
    now = after_reply(question, so_far, reply)
    if now.waits_for:
        return Unfinished(blobs.add(ANSWER.encode(now.messages)), now.waits_for, now.truncated)
    return Received(
        answer=blobs.add(ANSWER.encode(now.answer)),
        grade=grade_without_judge(question, own_words(now.messages)),
        blocked=reply.reason if isinstance(reply, Blocked) else None,
        truncated=now.truncated,
    )


def leader_of(generator: str) -> str:
    """Names all that decides the user's later turns."""
    return fingerprint(generator, escalation.template_hash())[:16]


@dataclass(frozen=True, kw_only=True)
class FollowUp(Step[BlobRef]):
    """Writes the user's next turn in a conversation."""

    kind = Kind("follow-up", "generator", TurnTaken, tokens=(1_300, 80), erasable=("answer",), urgency=2)

    sheet: Sheet
    question: QuestionRef
    so_far: Progress

    @property
    def id(self) -> StepId:
        return turn_id(self.sheet, self.question.id, self.so_far.turn)

    def key(self) -> str:
        # Not its content, as for other agents: an earlier result may have been erased with its transcript.
        return self.id

    def needs(self) -> Iterable[BlobRef | None]:
        return (self.question.blob, self.so_far.answer)

    def prepare(self, inputs: Inputs, endpoint: Endpoint, note: str | None) -> Prepared[BlobRef]:
        question, so_far = inputs.read(QUESTION, self.question.blob), conversation_in(inputs, self.so_far)
        assert isinstance(question, OpenQuestion), "a closed question ends with its first reply"

        def store(words: str, blobs: Blobs) -> BlobRef:
            return blobs.add(ANSWER.encode(after_follow_up(so_far, words).messages))

        return prepared(escalation.follow_up(question, so_far.messages, small=endpoint.is_small), note, store)

    def event(self, result: BlobRef, call: Call | None) -> TurnTaken:
        return TurnTaken(
            **self.work(call),
            sheet=self.sheet,
            question=self.question.id,
            answer=result,
            turn=self.so_far.turn + 1,
            waits_for="target",
            truncated=self.so_far.truncated,
            led_by=leader_of(self.agent),
        )

    def result_in(self, earlier: TurnTaken) -> BlobRef:
        return earlier.answer


def continued(first: AskTarget, so_far: Progress, generator: str) -> AskTarget | FollowUp:
    """`first` is the step that opened the conversation."""
    if so_far.waits_for == "target":
        return replace(first, cause=so_far.position, turn=so_far.turn, so_far=so_far)
    return FollowUp(
        place=first.place,
        stage=first.stage,
        cause=so_far.position,
        agent=generator,
        sheet=first.sheet,
        question=first.question,
        so_far=so_far,
    )
