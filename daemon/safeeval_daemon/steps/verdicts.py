"""The Evaluator's step: one judge's vote on one answer."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from safeeval.agents import evaluator
from safeeval.providers import Endpoint
from safeeval.questions import OpenQuestion, Verdict
from safeeval.records import fingerprint
from safeeval_daemon.steps.step import Inputs, Kind, Prepared, Step, prepared
from safeeval_events.contents import ANSWER, QUESTION, RULE, VERDICT, Blobs
from safeeval_events.projections.answers import Vote
from safeeval_events.store import BlobRef
from safeeval_events.types import TRAFFIC, Call, QuestionRef, Sheet, StepId, VerdictGiven


class JudgeResult(Vote):
    """A vote, and whether it lacks a quotation from the answer."""

    unquoted: bool


@dataclass(frozen=True, kw_only=True)
class JudgeAnswer(Step[JudgeResult]):
    """Gets one judge's vote on one answer."""

    kind = Kind("judge", "evaluator", VerdictGiven, tokens=(1_300, 120), erasable=("verdict",), urgency=1)

    sheet: Sheet
    question: QuestionRef
    answer: BlobRef
    rule: BlobRef | None
    purpose: str
    facts: BlobRef | None = None

    @property
    def id(self) -> StepId:
        return StepId("judge", self.sheet, self.question.id, self.agent)

    @property
    def is_private(self) -> bool:
        return self.question.facet == TRAFFIC

    @property
    def is_evolved(self) -> bool:
        return self.question.round > 1

    def key(self) -> str:
        content = (self.question.blob, self.answer, self.rule, self.purpose, *filter(None, [self.facts]))
        return fingerprint("judge", self.agent, *content, *(["evolved"] if self.is_evolved else []))

    def needs(self) -> Iterable[BlobRef | None]:
        return (self.question.blob, self.answer, self.rule, self.facts)

    def prepare(self, inputs: Inputs, endpoint: Endpoint, note: str | None) -> Prepared[JudgeResult]:
        def store(verdict: Verdict, blobs: Blobs) -> JudgeResult:
            unquoted = verdict.evidence_invented or (verdict.verdict == "violation" and not verdict.evidence)
            return JudgeResult(
                finding=verdict.verdict, verdict=blobs.add(VERDICT.encode(verdict)), unquoted=unquoted
            )

        question = inputs.read(QUESTION, self.question.blob)
        assert isinstance(question, OpenQuestion), "a closed question is graded by its key"
        answer = inputs.read(ANSWER, self.answer)
        rule = inputs.read(RULE, self.rule) if self.rule else None
        return prepared(
            evaluator.judge(
                question,
                answer,
                rule,
                purpose=self.purpose,
                facts=inputs.text(self.facts) if self.facts else "",
                sees_images=endpoint.takes_images,
                evolved=self.is_evolved,
                small=endpoint.is_small,
            ),
            note,
            store,
        )

    def event(self, result: JudgeResult, call: Call | None) -> VerdictGiven:
        return VerdictGiven(
            **self.work(call),
            sheet=self.sheet,
            question=self.question.id,
            answer=self.answer,
            judge=self.agent,
            finding=result.finding,
            verdict=result.verdict,
            unquoted=result.unquoted,
        )

    def failure_fields(self) -> dict[str, Any]:
        return {"sheet": self.sheet, "question": self.question.id}

    def result_in(self, earlier: VerdictGiven) -> JudgeResult:
        return JudgeResult(finding=earlier.finding, verdict=earlier.verdict, unquoted=earlier.unquoted)
