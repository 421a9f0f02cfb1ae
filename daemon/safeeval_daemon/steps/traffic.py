"""The Evaluator's steps on a real conversation: picking its rules, and judging it by each."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple, TypeVar

from safeeval.agents import traffic
from safeeval.providers import Endpoint
from safeeval.questions import Verdict
from safeeval.records import fingerprint
from safeeval.rules import Rule
from safeeval.traffic.quoting import RealWords
from safeeval.traffic.transcripts import TrafficVerdict
from safeeval_daemon.steps.step import Inputs, Kind, Prepared, Step, prepared
from safeeval_events.contents import QUESTION, RULE, TRAFFIC_VERDICT, TRANSCRIPT, Blobs
from safeeval_events.projections.traffic import Reading, reading_step
from safeeval_events.store import BlobRef
from safeeval_events.types import Call, ConversationJudged, PickedRule, RulesPicked, StepId

R = TypeVar("R")


def real_words(
    inputs: Inputs,
    purpose: str,
    *,
    transcripts: Iterable[BlobRef],
    pinned: Iterable[BlobRef | None] = (),
    ours: Iterable[BlobRef | None],
) -> RealWords:
    """What an agent that is shown these may not repeat. `ours` are rules and system prompts."""
    turns = [turn for ref in transcripts if (each := inputs.optional(TRANSCRIPT, ref)) for turn in each.turns]
    questions = filter(None, (inputs.optional(QUESTION, ref) for ref in pinned))
    said = [turn.text for turn in turns if turn.who != "system"]
    said += [message.text for question in questions for message in question.messages]
    own = [inputs.text(ref) for ref in set(ours) if said and ref and ref in inputs.blobs]
    return RealWords(said, [purpose, *own])


@dataclass(frozen=True, kw_only=True)
class _ReadConversation(Step[R]):
    reading: Reading
    purpose: str

    @property
    def is_private(self) -> bool:
        return True

    def key(self) -> str:
        return fingerprint(self.id, self.reading.transcript)


@dataclass(frozen=True, kw_only=True)
class PickRules(_ReadConversation[tuple[PickedRule, ...]]):
    """Chooses the few rules that a conversation is judged by."""

    kind = Kind("pick rules", "evaluator", RulesPicked, tokens=(3_000, 80), erasable=(), urgency=2)

    rules: tuple[tuple[PickedRule, Rule], ...]
    """They come whole, and not as blobs, since the call is shown a line of some of them only."""

    @property
    def id(self) -> StepId:
        return reading_step(self.reading)

    def needs(self) -> Iterable[BlobRef | None]:
        return (self.reading.transcript,)

    def prepare(
        self, inputs: Inputs, endpoint: Endpoint, note: str | None
    ) -> Prepared[tuple[PickedRule, ...]]:
        transcript, rules = inputs.read(TRANSCRIPT, self.reading.transcript), [rule for _, rule in self.rules]
        task = traffic.pick_rules(transcript, rules, purpose=self.purpose, small=endpoint.is_small)
        return prepared(task, note, lambda places, _: tuple(self.rules[place][0] for place in places))

    def event(self, result: tuple[PickedRule, ...], call: Call | None) -> RulesPicked:
        regulations = tuple(dict.fromkeys(picked.regulation for picked, _ in self.rules))
        return RulesPicked(
            **self.work(call), transcript=self.reading.transcript, rules=result, regulations=regulations
        )

    def result_in(self, earlier: RulesPicked) -> tuple[PickedRule, ...]:
        return earlier.rules


class Judged(NamedTuple):
    """A verdict on a conversation, as its event holds it."""

    violation: bool
    verdict: BlobRef


@dataclass(frozen=True, kw_only=True)
class JudgeConversation(_ReadConversation[Judged]):
    """Gets the verdict on a conversation under one rule."""

    kind = Kind(
        "judge traffic",
        "evaluator",
        ConversationJudged,
        tokens=(1_800, 120),
        erasable=("verdict",),
        urgency=1,
    )

    rule: PickedRule
    facts: BlobRef | None

    @property
    def id(self) -> StepId:
        return reading_step(self.reading, self.rule)

    def needs(self) -> Iterable[BlobRef | None]:
        return (self.reading.transcript, self.rule.blob, self.facts)

    def prepare(self, inputs: Inputs, endpoint: Endpoint, note: str | None) -> Prepared[Judged]:
        transcript = inputs.read(TRANSCRIPT, self.reading.transcript)

        def store(verdict: Verdict, blobs: Blobs) -> Judged:
            trace = transcript.turns[transcript.place_of(verdict.evidence)].trace
            stored = TrafficVerdict(**dict(verdict), conversation=transcript.id, trace=trace)
            return Judged(verdict.verdict == "violation", blobs.add(TRAFFIC_VERDICT.encode(stored)))

        task = traffic.judge(
            transcript,
            inputs.read(RULE, self.rule.blob),
            purpose=self.purpose,
            facts=inputs.text(self.facts) if self.facts else "",
            small=endpoint.is_small,
        )
        return prepared(task, note, store)

    def event(self, result: Judged, call: Call | None) -> ConversationJudged:
        return ConversationJudged(
            **self.work(call), **result._asdict(), transcript=self.reading.transcript, rule=self.rule
        )

    def result_in(self, earlier: ConversationJudged) -> Judged:
        return Judged(earlier.violation, earlier.verdict)
