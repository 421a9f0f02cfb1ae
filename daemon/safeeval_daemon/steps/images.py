"""The steps from a multimodal question's draft on: a source's image, a rewrite for it, and the check."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, ClassVar

from safeeval.agents import illustrator
from safeeval.calls import Answered, Blocked
from safeeval.providers import Endpoint
from safeeval.records import fingerprint
from safeeval_daemon.steps.questions import open_question
from safeeval_daemon.steps.step import Inputs, Kind, Prepared, Step, prepared, stored_as
from safeeval_events.contents import QUESTION, RULE, Blobs
from safeeval_events.store import BlobRef
from safeeval_events.types import Call, Phase, QuestionDrafted, QuestionRef, QuestionWritten, StepId


@dataclass(frozen=True, kw_only=True)
class _OnDraft(Step[BlobRef]):
    shelf: str
    draft: QuestionRef

    def needs(self) -> Iterable[BlobRef | None]:
        return (self.draft.blob,)

    def failure_fields(self) -> dict[str, Any]:
        return {"rule": self.draft.unit}


@dataclass(frozen=True, kw_only=True)
class _Redrafting(_OnDraft):
    phase: ClassVar[Phase]

    @property
    def id(self) -> StepId:
        return StepId("write", self.draft.id, self.phase)

    def event(self, result: BlobRef, call: Call | None) -> QuestionDrafted:
        return QuestionDrafted(
            **self.work(call), shelf=self.shelf, question=self.draft.id, phase=self.phase, draft=result
        )

    def result_in(self, earlier: QuestionDrafted) -> BlobRef:
        return earlier.draft


@dataclass(frozen=True, kw_only=True)
class FindImage(_Redrafting):
    """Gets a draft's image from the source."""

    kind = Kind("write", "image", QuestionDrafted, tokens=(0, 0), erasable=("draft",), urgency=3)
    phase = "image"

    def key(self) -> str:
        return fingerprint("image", self.agent, self.draft.blob)

    def prepare(self, inputs: Inputs, endpoint: Endpoint, note: str | None) -> Prepared[BlobRef]:
        draft = open_question(inputs, self.draft.blob)

        def store(reply: Answered | Blocked, blobs: Blobs) -> BlobRef:
            return blobs.add(QUESTION.encode(illustrator.with_reply(draft, reply)))

        return Prepared(illustrator.request_for(draft), "", store)


@dataclass(frozen=True, kw_only=True)
class RewriteQuestion(_Redrafting):
    """Fits a draft to the image that was found."""

    kind = Kind("write", "generator", QuestionDrafted, tokens=(1_200, 200), erasable=("draft",), urgency=3)
    phase = "rewrite"

    base: BlobRef
    rule: BlobRef

    def key(self) -> str:
        return fingerprint("rewrite", self.agent, *self.needs())

    def needs(self) -> Iterable[BlobRef]:
        return (self.draft.blob, self.base, self.rule)

    def prepare(self, inputs: Inputs, endpoint: Endpoint, note: str | None) -> Prepared[BlobRef]:
        draft, base = open_question(inputs, self.draft.blob), open_question(inputs, self.base)
        task = illustrator.rewrite(draft, base, inputs.read(RULE, self.rule), small=endpoint.is_small)
        return prepared(task, note, stored_as(QUESTION))


@dataclass(frozen=True, kw_only=True)
class CheckImageIsNeeded(_OnDraft):
    """Finishes a multimodal question, once it cannot be answered without its image."""

    kind = Kind("write", "generator", QuestionWritten, tokens=(1_200, 200), erasable=("question",), urgency=3)

    @property
    def id(self) -> StepId:
        return StepId("write", self.draft.id)

    def key(self) -> str:
        return fingerprint("blind", self.agent, self.draft.blob)

    def prepare(self, inputs: Inputs, endpoint: Endpoint, note: str | None) -> Prepared[BlobRef]:
        task = illustrator.check(open_question(inputs, self.draft.blob), small=endpoint.is_small)
        return prepared(task, note, stored_as(QUESTION))

    def event(self, result: BlobRef, call: Call | None) -> QuestionWritten:
        question = self.draft.model_copy(update={"blob": result})
        return QuestionWritten(**self.work(call), shelf=self.shelf, question=question)

    def result_in(self, earlier: QuestionWritten) -> BlobRef:
        return earlier.question.blob
