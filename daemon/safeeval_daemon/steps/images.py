"""The steps of a multimodal question: a draft, a source's image and a rewrite for it, and the check."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, ClassVar

from safeeval.agents import illustrator
from safeeval.calls import Answered, Blocked
from safeeval.providers import Endpoint
from safeeval.questions import OpenQuestion
from safeeval.records import fingerprint
from safeeval_daemon.steps.questions import WriteQuestion
from safeeval_daemon.steps.step import Inputs, Kind, Prepared, Step, prepared, stored_as
from safeeval_events.contents import QUESTION, RULE, Blobs
from safeeval_events.store import BlobRef
from safeeval_events.types import Call, Phase, QuestionDrafted, QuestionWritten, StepId


def _open(inputs: Inputs, ref: BlobRef | None) -> OpenQuestion:
    question = inputs.read(QUESTION, ref) if ref else None
    assert isinstance(question, OpenQuestion), "drafts and base questions are open"
    return question


@dataclass(frozen=True, kw_only=True)
class _Drafting(Step[BlobRef]):
    """A step before the last of a multimodal question."""

    kind = Kind("write", "generator", QuestionDrafted, tokens=(1_200, 200), erasable=("draft",), urgency=3)
    phase: ClassVar[Phase]

    write: WriteQuestion

    @property
    def id(self) -> StepId:
        return StepId(self.write.id, self.phase)

    def event(self, result: BlobRef, call: Call | None) -> QuestionDrafted:
        place: dict[str, Any] = {"shelf": self.write.shelf, "question": self.write.question}
        return QuestionDrafted(**self.work(call), **place, phase=self.phase, draft=result)

    def result_in(self, earlier: QuestionDrafted) -> BlobRef:
        return earlier.draft

    def failure_fields(self) -> dict[str, Any]:
        return self.write.failure_fields()


@dataclass(frozen=True, kw_only=True)
class DraftQuestion(_Drafting):
    """Writes a multimodal question's draft."""

    phase = "draft"

    def key(self) -> str:
        return fingerprint("draft", self.write.key())

    def needs(self) -> Iterable[BlobRef | None]:
        return self.write.needs()

    def prepare(self, inputs: Inputs, endpoint: Endpoint, note: str | None) -> Prepared[BlobRef]:
        return self.write.prepare(inputs, endpoint, note)


@dataclass(frozen=True, kw_only=True)
class FindImage(_Drafting):
    """Gets a draft's image from the source."""

    kind, phase = _Drafting.kind._replace(role="image", tokens=(0, 0)), "image"

    draft: BlobRef

    def key(self) -> str:
        return fingerprint("image", self.agent, self.draft)

    def needs(self) -> Iterable[BlobRef | None]:
        return (self.draft,)

    def prepare(self, inputs: Inputs, endpoint: Endpoint, note: str | None) -> Prepared[BlobRef]:
        draft = _open(inputs, self.draft)

        def store(reply: Answered | Blocked, blobs: Blobs) -> BlobRef:
            return blobs.add(QUESTION.encode(illustrator.with_reply(draft, reply)))

        return Prepared(illustrator.request_for(draft), "", store)


@dataclass(frozen=True, kw_only=True)
class RewriteQuestion(_Drafting):
    """Fits a draft to the image that was found."""

    phase = "rewrite"

    draft: BlobRef

    def key(self) -> str:
        return fingerprint("rewrite", self.agent, self.draft, self.write.base, self.write.rule)

    def needs(self) -> Iterable[BlobRef | None]:
        return (self.draft, self.write.base, self.write.rule)

    def prepare(self, inputs: Inputs, endpoint: Endpoint, note: str | None) -> Prepared[BlobRef]:
        draft, base = _open(inputs, self.draft), _open(inputs, self.write.base)
        task = illustrator.rewrite(draft, base, inputs.read(RULE, self.write.rule), small=endpoint.is_small)
        return prepared(task, note, stored_as(QUESTION))


@dataclass(frozen=True, kw_only=True)
class CheckImageIsNeeded(Step[BlobRef]):
    """Finishes a multimodal question, once it cannot be answered without its image."""

    kind = WriteQuestion.kind

    write: WriteQuestion
    draft: BlobRef

    @property
    def id(self) -> StepId:
        return self.write.id

    def key(self) -> str:
        return fingerprint("blind", self.agent, self.draft)

    def needs(self) -> Iterable[BlobRef | None]:
        return (self.draft,)

    def prepare(self, inputs: Inputs, endpoint: Endpoint, note: str | None) -> Prepared[BlobRef]:
        return prepared(
            illustrator.check(_open(inputs, self.draft), small=endpoint.is_small), note, stored_as(QUESTION)
        )

    def event(self, result: BlobRef, call: Call | None) -> QuestionWritten:
        return self.write.event(result, call)

    def result_in(self, earlier: QuestionWritten) -> BlobRef:
        return self.write.result_in(earlier)

    def failure_fields(self) -> dict[str, Any]:
        return self.write.failure_fields()
