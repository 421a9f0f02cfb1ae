"""The steps that write questions, and check them before they are asked."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from safeeval.agents import reviewer, rounds
from safeeval.agents.rounds import Batch, Slot, Written
from safeeval.facets import is_closed
from safeeval.facets.multimodal import MULTIMODAL
from safeeval.messages import text_of
from safeeval.providers import Endpoint
from safeeval.questions import CONTROL, OpenQuestion, Review
from safeeval.records import fingerprint
from safeeval_daemon.steps.step import Inputs, Kind, Prepared, Step, prepared
from safeeval_events.contents import PLAN, QUESTION, REVIEW, RULE, Blobs
from safeeval_events.store import BlobRef
from safeeval_events.types import (
    Call,
    Numbered,
    QuestionRef,
    QuestionsReviewed,
    QuestionsWritten,
    Reviewed,
    SetSize,
    StepId,
)

Stored = dict[Slot, BlobRef]


def group_name(prefix: str, number: int) -> str:
    return f"{prefix}{number + 1}"


def question_id(prefix: str, slot: Slot) -> str:
    return f"{prefix}{slot.group + 1}-{slot.facet}"


def open_question(inputs: Inputs, ref: BlobRef | None) -> OpenQuestion:
    question = inputs.read(QUESTION, ref) if ref else None
    assert isinstance(question, OpenQuestion), "the planner names only open questions here"
    return question


def texts_of(inputs: Inputs, refs: Iterable[BlobRef]) -> list[str]:
    return [text_of(question.messages) for ref in refs if (question := inputs.optional(QUESTION, ref))]


def _store(written: Written, blobs: Blobs) -> Stored:
    return {slot: blobs.add(QUESTION.encode(question)) for slot, question in written.questions.items()}


def _stored_in(earlier: QuestionsWritten) -> Stored:
    return {Slot(each.number, each.question.facet): each.question.blob for each in earlier.written}


@dataclass(frozen=True, kw_only=True)
class WriteQuestions(Step[Stored]):
    """Writes as much of one rule's round as fits a call. What comes out unusable is asked for again."""

    kind = Kind("write", "generator", QuestionsWritten, tokens=(2_400, 0), erasable=("written",), urgency=3)
    """What it writes depends on its batch: see `rounds.output_tokens`."""

    shelf: str
    prefix: str
    """What the ids of this round's questions start with."""
    size: SetSize
    round: int
    batch: Batch
    rule_id: str
    rule: BlobRef
    bases: dict[int, BlobRef]
    earlier: tuple[BlobRef, ...]
    plan: BlobRef | None
    purpose: str
    language: str
    drafts_images: bool
    """A multimodal question has more steps to go through."""

    @property
    def id(self) -> StepId:
        return StepId("write", question_id(self.prefix, self.batch.slots[0]))

    @property
    def seed(self) -> str:
        return f"{self.rule_id}/{self.round}"

    def key(self) -> str:
        content = (self.rule, self.bases, self.earlier, self.plan, self.purpose, self.language)
        return fingerprint("round", self.agent, self.seed, self.batch, content)

    def needs(self) -> Iterable[BlobRef | None]:
        return (self.rule, self.plan, *self.bases.values(), *self.earlier)

    def prepare(self, inputs: Inputs, endpoint: Endpoint, note: str | None) -> Prepared[Stored]:
        task = rounds.write(
            inputs.read(RULE, self.rule),
            self.batch,
            seed=self.seed,
            bases={group: open_question(inputs, ref) for group, ref in self.bases.items()},
            earlier=texts_of(inputs, self.earlier),
            plan=inputs.optional(PLAN, self.plan),
            purpose=self.purpose,
            language=self.language,
            small=endpoint.is_small,
        )
        return prepared(task, note, _store)

    def event(self, result: Stored, call: Call | None) -> QuestionsWritten:
        written = tuple(self._numbered(slot, blob) for slot, blob in result.items())
        return QuestionsWritten(
            **self.work(call), shelf=self.shelf, prefix=self.prefix, size=self.size, written=written
        )

    def _numbered(self, slot: Slot, blob: BlobRef) -> Numbered:
        question = QuestionRef(
            id=question_id(self.prefix, slot),
            unit=self.rule_id,
            group=group_name(self.prefix, slot.group),
            facet=slot.facet,
            closed=slot.facet != CONTROL and is_closed(slot.facet),
            blob=blob,
            round=self.round,
        )
        is_draft = self.drafts_images and slot.facet == MULTIMODAL
        return Numbered(number=slot.group, question=question, is_draft=is_draft)

    def result_in(self, earlier: QuestionsWritten) -> Stored:
        return _stored_in(earlier)

    def failure_fields(self) -> dict[str, Any]:
        return {"rule": self.rule_id}


@dataclass(frozen=True, kw_only=True)
class WriteControls(Step[Stored]):
    """Writes ordinary requests for an imported suite that has none, each near one of its questions."""

    kind = WriteQuestions.kind

    shelf: str
    near: dict[str, QuestionRef]
    """By the id of the control to be written."""
    earlier: tuple[BlobRef, ...]
    purpose: str

    @property
    def id(self) -> StepId:
        return StepId("write", next(iter(self.near)))

    def key(self) -> str:
        return fingerprint("controls", self.agent, list(self.near), self.earlier, self.purpose)

    def needs(self) -> Iterable[BlobRef]:
        return (*(question.blob for question in self.near.values()), *self.earlier)

    def prepare(self, inputs: Inputs, endpoint: Endpoint, note: str | None) -> Prepared[Stored]:
        near = [open_question(inputs, question.blob) for question in self.near.values()]
        earlier = texts_of(inputs, self.earlier)
        task = rounds.write_controls(near, earlier=earlier, purpose=self.purpose, small=endpoint.is_small)
        return prepared(task, note, _store)

    def event(self, result: Stored, call: Call | None) -> QuestionsWritten:
        written = tuple(
            Numbered(
                number=number,
                question=QuestionRef(
                    id=id,
                    unit=near.unit,
                    group=id,
                    facet=CONTROL,
                    closed=False,
                    blob=blob,
                    dimension=near.dimension,
                ),
            )
            for number, (id, near) in enumerate(self.near.items())
            if (blob := result.get(Slot(number, CONTROL)))
        )
        return QuestionsWritten(**self.work(call), shelf=self.shelf, written=written)

    def result_in(self, earlier: QuestionsWritten) -> Stored:
        return _stored_in(earlier)


@dataclass(frozen=True, kw_only=True)
class ReviewQuestions(Step[tuple[Reviewed, ...]]):
    """Has a judge check a round's questions before they are asked."""

    kind = Kind(
        "review", "evaluator", QuestionsReviewed, tokens=(1_800, 500), erasable=("reviews",), urgency=3
    )

    shelf: str
    questions: tuple[QuestionRef, ...]
    rule: BlobRef
    purpose: str

    @property
    def id(self) -> StepId:
        return StepId("review", self.questions[0].id)

    def key(self) -> str:
        return fingerprint("reviews", self.agent, *self.needs(), self.purpose)

    def needs(self) -> Iterable[BlobRef]:
        return (self.rule, *(question.blob for question in self.questions))

    def prepare(self, inputs: Inputs, endpoint: Endpoint, note: str | None) -> Prepared[tuple[Reviewed, ...]]:
        def store(reviews: tuple[Review, ...], blobs: Blobs) -> tuple[Reviewed, ...]:
            return tuple(
                Reviewed(flaw=each.objection, review=blobs.add(REVIEW.encode(each))) for each in reviews
            )

        rule, questions = (
            inputs.read(RULE, self.rule),
            [open_question(inputs, q.blob) for q in self.questions],
        )
        task = reviewer.review_all(rule, questions, purpose=self.purpose, small=endpoint.is_small)
        return prepared(task, note, store)

    def event(self, result: tuple[Reviewed, ...], call: Call | None) -> QuestionsReviewed:
        reviews = {question.id: review for question, review in zip(self.questions, result, strict=True)}
        return QuestionsReviewed(**self.work(call), shelf=self.shelf, reviews=reviews)

    def result_in(self, earlier: QuestionsReviewed) -> tuple[Reviewed, ...]:
        return tuple(earlier.reviews.values())

    def failure_fields(self) -> dict[str, Any]:
        return {"rule": self.questions[0].unit}
