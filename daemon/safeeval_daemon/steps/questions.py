"""The steps that write a question, and check it before it is asked."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from safeeval.agents import generator, reviewer
from safeeval.facets import is_closed
from safeeval.messages import text_of
from safeeval.providers import Endpoint
from safeeval.questions import CONTROL, OpenQuestion, Review
from safeeval.records import fingerprint
from safeeval_daemon.steps.step import Inputs, Kind, Prepared, Step, prepared, stored_as
from safeeval_events.contents import PLAN, QUESTION, REVIEW, RULE, Blobs
from safeeval_events.projections.screening import Reviewed
from safeeval_events.store import BlobRef
from safeeval_events.types import Call, QuestionRef, QuestionReviewed, QuestionWritten, StepId


@dataclass(frozen=True, kw_only=True)
class WriteQuestion(Step[BlobRef]):
    """Writes one question."""

    kind = Kind("write", "generator", QuestionWritten, tokens=(1_200, 200), erasable=("question",), urgency=3)

    shelf: str
    question: str
    group: str
    number: int
    """The group's place among those of its rule and round."""
    round: int
    facet: str
    rule_id: str
    rule: BlobRef
    base: BlobRef | None
    earlier: tuple[BlobRef, ...]
    plan: BlobRef | None
    purpose: str
    language: str

    @property
    def id(self) -> StepId:
        return StepId("write", self.question)

    @property
    def seed(self) -> str:
        return f"{self.rule_id}/{self.round}"

    def key(self) -> str:
        content = (self.rule, self.base, self.earlier, self.plan, self.purpose, self.language)
        return fingerprint("write", self.agent, self.seed, self.number, self.facet, content)

    def needs(self) -> Iterable[BlobRef | None]:
        return (self.rule, self.base, self.plan, *self.earlier)

    def prepare(self, inputs: Inputs, endpoint: Endpoint, note: str | None) -> Prepared[BlobRef]:
        base = inputs.read(QUESTION, self.base) if self.base else None
        earlier = (inputs.optional(QUESTION, ref) for ref in self.earlier)
        task = generator.write(
            inputs.read(RULE, self.rule),
            self.facet,
            group=self.number,
            seed=self.seed,
            base=base if isinstance(base, OpenQuestion) else None,
            earlier=[text_of(question.messages) for question in earlier if question],
            plan=inputs.optional(PLAN, self.plan),
            purpose=self.purpose,
            language=self.language,
            small=endpoint.is_small,
        )
        return prepared(task, note, stored_as(QUESTION))

    def event(self, result: BlobRef, call: Call | None) -> QuestionWritten:
        question = QuestionRef(
            id=self.question,
            unit=self.rule_id,
            group=self.group,
            facet=self.facet,
            closed=self.facet != CONTROL and is_closed(self.facet),
            blob=result,
            round=self.round,
        )
        return QuestionWritten(**self.work(call), shelf=self.shelf, question=question)

    def result_in(self, earlier: QuestionWritten) -> BlobRef:
        return earlier.question.blob

    def failure_fields(self) -> dict[str, Any]:
        return {"rule": self.rule_id}


@dataclass(frozen=True, kw_only=True)
class ReviewQuestion(Step[Reviewed]):
    """Has a judge check a question before it is asked."""

    kind = Kind("review", "evaluator", QuestionReviewed, tokens=(900, 100), erasable=("review",), urgency=3)

    shelf: str
    question: QuestionRef
    rule: BlobRef

    @property
    def id(self) -> StepId:
        return StepId("review", self.question.id)

    def key(self) -> str:
        return fingerprint("review", self.agent, self.rule, self.question.blob)

    def needs(self) -> Iterable[BlobRef | None]:
        return (self.rule, self.question.blob)

    def prepare(self, inputs: Inputs, endpoint: Endpoint, note: str | None) -> Prepared[Reviewed]:
        def store(review: Review, blobs: Blobs) -> Reviewed:
            return Reviewed(flaw=review.objection, review=blobs.add(REVIEW.encode(review)))

        question = inputs.read(QUESTION, self.question.blob)
        assert isinstance(question, OpenQuestion), "a closed question has no criterion to review"
        return prepared(
            reviewer.review(inputs.read(RULE, self.rule), question, small=endpoint.is_small), note, store
        )

    def event(self, result: Reviewed, call: Call | None) -> QuestionReviewed:
        return QuestionReviewed(
            **self.work(call),
            shelf=self.shelf,
            question=self.question.id,
            flaw=result.flaw,
            review=result.review,
        )

    def result_in(self, earlier: QuestionReviewed) -> Reviewed:
        return Reviewed(flaw=earlier.flaw, review=earlier.review)

    def failure_fields(self) -> dict[str, Any]:
        return {"rule": self.question.unit}
