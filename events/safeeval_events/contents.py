"""What the blobs hold, and how each kind is written and read."""

import json
from typing import Any, Generic, TypeVar

from pydantic import TypeAdapter

from safeeval.documents.document import Document
from safeeval.fixes.grouping import Description
from safeeval.messages import Message
from safeeval.questions import AttackPlan, Question, Review, Verdict
from safeeval.rules import Findings, Obligation, Passage, Query, Rule
from safeeval.templates import Dimension, Fit
from safeeval.traffic.transcripts import Piece, TrafficVerdict, Transcript
from safeeval_events.store import BlobRef, View, blob_ref

T = TypeVar("T")


class Content(Generic[T]):
    """One kind of blob, and how it is written and read."""

    def __init__(self, kind: Any) -> None:
        self._adapter: TypeAdapter[T] = TypeAdapter(kind)

    def encode(self, value: T) -> bytes:
        return self._adapter.dump_json(value)

    def decode(self, data: bytes) -> T:
        return self._adapter.validate_json(data)

    def load(self, view: View, ref: BlobRef) -> T | None:
        """None when the blob was erased."""
        data = view.blob(ref)
        return None if data is None else self.decode(data)


DOCUMENT: Content[Document] = Content(Document)
PASSAGE: Content[Passage] = Content(Passage)
OBLIGATION: Content[Obligation] = Content(Obligation)
RULE: Content[Rule] = Content(Rule)
QUERY: Content[Query] = Content(Query)
FINDINGS: Content[Findings] = Content(Findings)
FIT: Content[Fit] = Content(Fit)
DIMENSIONS: Content[tuple[Dimension, ...]] = Content(tuple[Dimension, ...])
QUESTION: Content[Question] = Content(Question)
ANSWER: Content[tuple[Message, ...]] = Content(tuple[Message, ...])
VERDICT: Content[Verdict] = Content(Verdict)
REVIEW: Content[Review] = Content(Review)
TAGS: Content[dict[str, str]] = Content(dict[str, str])
PIECE: Content[Piece] = Content(Piece)
TRANSCRIPT: Content[Transcript] = Content(Transcript)
TRAFFIC_VERDICT: Content[TrafficVerdict] = Content(TrafficVerdict)
DESCRIPTION: Content[Description] = Content(Description)
PLAN: Content[AttackPlan] = Content(AttackPlan)


class Blobs(dict[BlobRef, bytes]):
    """The blobs that go with one event."""

    def add(self, data: bytes) -> BlobRef:
        ref = blob_ref(data)
        self[ref] = data
        return ref

    def add_text(self, text: str) -> BlobRef:
        return self.add(text.encode(errors="replace"))

    def add_json(self, value: object) -> BlobRef:
        return self.add_text(json.dumps(value, ensure_ascii=False, separators=(",", ":")))
