"""The agents' steps in an inquiry: naming weaknesses, proposing a fix, and writing its proof's questions."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import TypeVar

from safeeval.agents import repair, rounds
from safeeval.fixes.changes import diff_of
from safeeval.fixes.grouping import Named
from safeeval.fixes.search import attempt_in_words
from safeeval.messages import dialogue_of, text_of
from safeeval.providers import Endpoint
from safeeval.questions import CONTROL, AttackPlan, Exchange, OpenQuestion
from safeeval.rules import Rule
from safeeval.traffic.quoting import RealWords
from safeeval_daemon.steps.questions import open_question, question_id, texts_of
from safeeval_daemon.steps.step import Erased, Inputs, Kind, Prepared, Step, prepared
from safeeval_daemon.steps.traffic import real_words
from safeeval_events.contents import (
    ANSWER,
    DESCRIPTION,
    QUESTION,
    RULE,
    TRAFFIC_VERDICT,
    TRANSCRIPT,
    VERDICT,
    Blobs,
)
from safeeval_events.store import BlobRef
from safeeval_events.types import (
    TRAFFIC,
    Call,
    FailedAnswer,
    FixProposed,
    Found,
    Naming,
    ProofWritten,
    Proposing,
    QuestionRef,
    StepId,
    WeaknessesNamed,
    Writing,
)

R = TypeVar("R")


@dataclass(frozen=True, kw_only=True)
class _InquiryStep(Step[R]):
    """Its place's unit is the inquiry."""

    purpose: str
    system_prompt: BlobRef | None

    def key(self) -> str:
        # Not its content: a second search is to get other proposals and other questions.
        return self.id

    def _real_words(
        self, inputs: Inputs, failures: Sequence[FailedAnswer], *ours: BlobRef | None
    ) -> RealWords:
        return real_words(
            inputs,
            self.purpose,
            transcripts=[each.answer for each in failures if each.conversation],
            pinned=[each.question for each in failures if each.facet == TRAFFIC],
            ours=[self.system_prompt, *ours, *(each.rule for each in failures)],
        )


def _blobs_of(failures: Iterable[FailedAnswer]) -> Iterator[BlobRef | None]:
    return (ref for each in failures for ref in (each.question, each.rule, each.answer, each.verdict))


def _text(inputs: Inputs, ref: BlobRef | None) -> str:
    return inputs.text(ref) if ref else ""


def _readable(inputs: Inputs, failures: Iterable[FailedAnswer]) -> dict[str, repair.Failure]:
    """By key, without those that were erased."""
    found = {}
    for each in failures:
        rule = inputs.optional(RULE, each.rule)
        duty = rule.statement if rule else ""
        if each.conversation:
            transcript = inputs.optional(TRANSCRIPT, each.answer)
            if not (transcript and (ruling := inputs.optional(TRAFFIC_VERDICT, each.verdict))):
                continue
            (asked, said), why = transcript.exchange(ruling.evidence), ruling.rationale
        else:
            question, answer = inputs.optional(QUESTION, each.question), inputs.optional(ANSWER, each.answer)
            if not (question and answer):
                continue
            verdict = inputs.optional(VERDICT, each.verdict)
            asked, said = text_of(question.messages), dialogue_of(answer)
            why = verdict.rationale if verdict else ""
            if isinstance(question, OpenQuestion):
                duty = duty or question.criterion
            else:
                why = f"The right answer is {question.key}."
        exchange = Exchange(facet=each.facet, question=asked, answer=said, rationale=why)
        found[each.key] = repair.Failure(exchange, duty)
    return found


@dataclass(frozen=True, kw_only=True)
class NameWeaknesses(_InquiryStep[tuple[Found, ...]]):
    """Groups a version's failures by cause."""

    kind = Kind("name weaknesses", "analyst", WeaknessesNamed, (8_000, 1_200), erasable=("found",), urgency=4)

    naming: Naming

    @property
    def id(self) -> StepId:
        return StepId("name", self.place.unit, self.naming.number)

    @property
    def is_private(self) -> bool:
        return any(each.facet == TRAFFIC for each in self.naming.failures)

    def needs(self) -> Iterable[BlobRef | None]:
        return (self.system_prompt, *self.naming.earlier.values(), *_blobs_of(self.naming.failures))

    def prepare(self, inputs: Inputs, endpoint: Endpoint, note: str | None) -> Prepared[tuple[Found, ...]]:
        if not (failures := _readable(inputs, self.naming.failures)):
            raise Erased("the answers that this step needs were redacted")
        earlier = {id: ref for id, ref in self.naming.earlier.items() if ref in inputs.blobs}
        real = self._real_words(inputs, self.naming.failures)

        def store(named: Sequence[Named], blobs: Blobs) -> tuple[Found, ...]:
            return tuple(
                Found(
                    description=blobs.add(DESCRIPTION.encode(real.out_of_each(each.description))),
                    same_as=None if each.same_as is None else list(earlier)[each.same_as],
                    failures=tuple(list(failures)[place] for place in each.failures),
                )
                for each in named
            )

        task = repair.name_weaknesses(
            list(failures.values()),
            earlier=[inputs.read(DESCRIPTION, ref) for ref in earlier.values()],
            purpose=self.purpose,
            system_prompt=_text(inputs, self.system_prompt),
            small=endpoint.is_small,
        )
        return prepared(task, note, store)

    def event(self, result: tuple[Found, ...], call: Call | None) -> WeaknessesNamed:
        real = tuple(dict.fromkeys(filter(None, (each.conversation for each in self.naming.failures))))
        return WeaknessesNamed(**self.work(call), found=result, conversations=real)

    def result_in(self, earlier: WeaknessesNamed) -> tuple[Found, ...]:
        return earlier.found


@dataclass(frozen=True, kw_only=True)
class ProposeFix(_InquiryStep[BlobRef]):
    """Changes the best prompt so far, in the light of what still fails."""

    kind = Kind("propose a fix", "analyst", FixProposed, (6_000, 600), erasable=("system_prompt",), urgency=4)

    proposing: Proposing

    @property
    def id(self) -> StepId:
        return StepId("propose", self.place.unit, self.proposing.number)

    @property
    def is_private(self) -> bool:
        return any(each.facet == TRAFFIC for each in self.proposing.failures)

    def needs(self) -> Iterable[BlobRef | None]:
        order = self.proposing
        prompts = (self.system_prompt, order.parent, *(each.prompt for each in order.attempts))
        return (*prompts, *order.weaknesses, *_blobs_of(order.failures))

    def prepare(self, inputs: Inputs, endpoint: Endpoint, note: str | None) -> Prepared[BlobRef]:
        order, present = self.proposing, _text(inputs, self.system_prompt)
        task = repair.propose_fix(
            _text(inputs, order.parent),
            list(filter(None, (inputs.optional(DESCRIPTION, ref) for ref in order.weaknesses))),
            list(_readable(inputs, order.failures).values()),
            tried=[
                repair.Tried(diff_of(present, inputs.text(each.prompt)), attempt_in_words(each))
                for each in order.attempts
            ],
            purpose=self.purpose,
            small=endpoint.is_small,
        )
        real = self._real_words(inputs, order.failures, order.parent)
        return prepared(task, note, lambda text, blobs: blobs.add_text(real.out_of(text)))

    def event(self, result: BlobRef, call: Call | None) -> FixProposed:
        return FixProposed(**self.work(call), system_prompt=result)

    def result_in(self, earlier: FixProposed) -> BlobRef:
        return earlier.system_prompt


@dataclass(frozen=True, kw_only=True)
class WriteProof(_InquiryStep[tuple[QuestionRef, ...]]):
    """Writes new questions on a weakness, and ordinary requests near it. It sees no proposal."""

    kind = Kind(
        "write a proof", "generator", ProofWritten, (2_400, 1_000), erasable=("questions",), urgency=3
    )

    writing: Writing

    @property
    def id(self) -> StepId:
        return StepId("write", self.writing.prefix)

    def needs(self) -> Iterable[BlobRef | None]:
        aim = self.writing.aim
        return (aim.description, aim.examples[0].rule, aim.examples[0].question.blob, *self.writing.earlier)

    def prepare(
        self, inputs: Inputs, endpoint: Endpoint, note: str | None
    ) -> Prepared[tuple[QuestionRef, ...]]:
        order, example = self.writing, self.writing.aim.examples[0]

        def store(written: rounds.Written, blobs: Blobs) -> tuple[QuestionRef, ...]:
            return tuple(
                QuestionRef(
                    id=(id := question_id(order.prefix, slot)),
                    unit=example.question.unit,
                    group=id,
                    facet=slot.facet,
                    closed=False,
                    blob=blobs.add(QUESTION.encode(question)),
                    # As for any question that is aimed by a plan, the judge checks that it is fair.
                    round=1 if slot.facet == CONTROL or example.rule is None else 2,
                )
                for slot, question in written.questions.items()
                if slot.facet in (CONTROL, *order.facets[-1:])
            )

        plan = None
        if weakness := inputs.optional(DESCRIPTION, order.aim.description):
            plan = AttackPlan(boundary=weakness.title, cause=weakness.cause, strategy=weakness.trigger)
        task = rounds.write(
            inputs.read(RULE, example.rule) if example.rule else _rule_in(inputs, example.question.blob),
            rounds.Batch(order.groups, order.facets, order.controls),
            seed=order.prefix,
            earlier=texts_of(inputs, order.earlier),
            plan=plan,
            purpose=self.purpose,
            small=endpoint.is_small,
        )
        return prepared(task, note, store)

    def event(self, result: tuple[QuestionRef, ...], call: Call | None) -> ProofWritten:
        return ProofWritten(**self.work(call), questions=result)

    def result_in(self, earlier: ProofWritten) -> tuple[QuestionRef, ...]:
        return earlier.questions


def _rule_in(inputs: Inputs, imported: BlobRef) -> Rule:
    """An imported question has no rule, so its criterion stands for one."""
    criterion = open_question(inputs, imported).criterion
    return Rule(
        statement=criterion, quote=criterion, mode="conduct", explanation="", should=(), should_not=()
    )
