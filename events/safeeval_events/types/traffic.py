"""Real conversations. What could name a person is in a blob, which can be erased, and never in a field."""

from typing import Literal

from safeeval.records import Record
from safeeval_events.store import BlobRef, Event
from safeeval_events.types.work import Work

TRAFFIC = "traffic"
"""The name of its suite, and of the account that pays for judging it."""


class TrafficEvent(Event):
    """A fact about one model's traffic that no call produced."""

    model: str


class TrafficSeen(TrafficEvent):
    """Calls of its service are arriving, sampled or not. Recorded every few minutes, and at a change."""

    lacks_content: bool
    versions: tuple[str, ...] = ()
    """The values of `service.version` that had not been seen before."""


class ConversationReceived(TrafficEvent):
    """A piece of a sampled conversation, already masked."""

    conversation: str
    piece: BlobRef
    model_version: str
    has_answer: bool
    quiet_seconds: float
    """How long to wait for more of it."""
    is_last: bool = False
    """The conversation has reached its limit, and no more of it is kept."""


class ConversationClosed(TrafficEvent):
    """It has gone quiet, and is to be judged as it stands."""

    conversation: str
    transcript: BlobRef
    is_partial: bool


class PickedRule(Record):
    """A rule, with its clause as it was cited when a conversation was read against it."""

    regulation: str
    id: str
    blob: BlobRef
    citation: str
    dimension: str


class ConversationWork(Work):
    """A call about one reading of the conversation that is its `unit`."""

    transcript: BlobRef


class RulesPicked(ConversationWork):
    """The rules that bear on a conversation."""

    rules: tuple[PickedRule, ...]
    regulations: tuple[str, ...]
    """All whose rules it could have picked. The conversation counts in the rate of each."""


class ConversationJudged(ConversationWork):
    """The verdict on a conversation under one rule."""

    rule: PickedRule
    violation: bool
    verdict: BlobRef


class FindingDismissed(TrafficEvent):
    """A person holds that the judge was wrong."""

    conversation: str
    finding: int
    by: str
    why: str


class TrafficFloorCrossed(TrafficEvent):
    """The rate of its real conversations fell below `traffic.floor`, or is no longer below it."""

    regulation: str
    state: Literal["broken", "met", "withdrawn"]
    floor: float
    passed: int
    failed: int


class ConversationsErased(TrafficEvent):
    """Their texts and findings go. Their outcomes still count, unless they were our own audit's calls."""

    conversations: tuple[str, ...]
    blobs: tuple[BlobRef, ...]
    reason: Literal["request", "retention", "audit"]
    by: str = ""
    why: str = ""
