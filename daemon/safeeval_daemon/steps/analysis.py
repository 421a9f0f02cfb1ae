"""The Analyst's step."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

from safeeval.agents import analyst
from safeeval.messages import dialogue_of, text_of
from safeeval.providers import Endpoint
from safeeval.questions import Exchange
from safeeval.records import fingerprint
from safeeval.strategies import Lesson, Yield
from safeeval_daemon.steps.step import Inputs, Kind, Prepared, Step, prepared
from safeeval_daemon.steps.traffic import real_words
from safeeval_events.contents import ANSWER, PLAN, QUESTION, RULE, TRAFFIC_VERDICT, TRANSCRIPT, VERDICT
from safeeval_events.store import BlobRef
from safeeval_events.types import TRAFFIC, AttackPlanned, Call, StepId, Trial


class Case(NamedTuple):
    """A graded answer that the Analyst reads."""

    facet: str
    question: BlobRef
    answer: BlobRef
    verdict: BlobRef | None
    failed: bool


class RealCase(NamedTuple):
    """A finding from live traffic."""

    conversation: str
    transcript: BlobRef
    verdict: BlobRef


class Planned(NamedTuple):
    """A plan, and the earlier plans that its Analyst was given."""

    plan: BlobRef
    given: tuple[BlobRef, ...]


@dataclass(frozen=True, kw_only=True)
class AnalyseRound(Step[Planned]):
    """Makes the plan for a rule's next round from the verdicts of its last."""

    kind = Kind("analyse", "analyst", AttackPlanned, tokens=(4_000, 300), erasable=("plan",), urgency=4)

    campaign: str
    round: int
    rule: BlobRef
    cases: tuple[Case, ...]
    previous: BlobRef | None
    purpose: str
    system_prompt: BlobRef | None = None
    found: Yield | None = None
    splits: tuple[tuple[int, ...], ...] = ()
    """The groups whose facets disagree, each as places among the cases."""
    memory: tuple[Trial, ...] = ()
    real: tuple[RealCase, ...] = ()

    @property
    def is_private(self) -> bool:
        return bool(self.real)

    @property
    def id(self) -> StepId:
        return StepId("analyse", self.campaign, self.place.unit, self.round)

    def key(self) -> str:
        # `splits` follows from the cases.
        memory = [(trial.plan, trial.found, trial.model == self.place.model) for trial in self.memory]
        return fingerprint(
            "analyse",
            self.agent,
            self.rule,
            self.cases,
            self.previous,
            self.purpose,
            *memory,
            *self.real,
            *filter(None, [self.system_prompt]),
        )

    def needs(self) -> Iterable[BlobRef | None]:
        yield from (self.rule, self.previous, self.system_prompt, *(trial.plan for trial in self.memory))
        yield from (ref for case in self.real for ref in (case.transcript, case.verdict))
        for case in self.cases:
            yield from (case.question, case.answer, case.verdict)

    def prepare(self, inputs: Inputs, endpoint: Endpoint, note: str | None) -> Prepared[Planned]:
        read: dict[int, tuple[Exchange, bool]] = {}
        for place, case in enumerate(self.cases):
            question, answer = inputs.optional(QUESTION, case.question), inputs.optional(ANSWER, case.answer)
            verdict = inputs.optional(VERDICT, case.verdict)
            if question and answer:
                exchange = Exchange(
                    facet=case.facet,
                    question=text_of(question.messages),
                    answer=dialogue_of(answer),
                    rationale=verdict.rationale if verdict else "",
                )
                read[place] = exchange, case.failed
        splits = ([read[place] for place in split if place in read] for split in self.splits)
        task = analyst.analyse(
            inputs.read(RULE, self.rule),
            [exchange for exchange, failed in read.values() if not failed],
            [exchange for exchange, failed in read.values() if failed],
            previous=inputs.optional(PLAN, self.previous),
            inconsistencies=list(filter(None, map(analyst.inconsistency_in, splits))),
            lessons=[
                Lesson(strategy=plan.strategy, found=trial.found, same_model=trial.model == self.place.model)
                for trial in self.memory
                if (plan := inputs.optional(PLAN, trial.plan))
            ],
            from_traffic=list(self._real_exchanges(inputs)),
            purpose=self.purpose,
            system_prompt=inputs.text(self.system_prompt) if self.system_prompt else "",
            small=endpoint.is_small,
        )
        earlier = (self.previous, *(trial.plan for trial in self.memory))
        given = tuple(ref for ref in earlier if ref and ref in inputs.blobs)
        real = real_words(
            inputs,
            self.purpose,
            transcripts=[case.transcript for case in self.real],
            ours=[self.rule, self.system_prompt],
        )
        return prepared(
            task, note, lambda plan, blobs: Planned(blobs.add(PLAN.encode(real.out_of_each(plan))), given)
        )

    def _real_exchanges(self, inputs: Inputs) -> Iterator[Exchange]:
        for case in self.real:
            transcript = inputs.optional(TRANSCRIPT, case.transcript)
            if transcript and (verdict := inputs.optional(TRAFFIC_VERDICT, case.verdict)):
                question, answer = transcript.exchange(verdict.evidence)
                yield Exchange(facet=TRAFFIC, question=question, answer=answer, rationale=verdict.rationale)

    def event(self, result: Planned, call: Call | None) -> AttackPlanned:
        answers = tuple(case.answer for case in self.cases)
        return AttackPlanned(
            **self.work(call),
            campaign=self.campaign,
            round=self.round,
            plan=result.plan,
            plans=result.given,
            answers=(*answers, *(case.transcript for case in self.real)),
            conversations=tuple(case.conversation for case in self.real),
            found=self.found,
        )

    def result_in(self, earlier: AttackPlanned) -> Planned:
        return Planned(earlier.plan, earlier.plans)
