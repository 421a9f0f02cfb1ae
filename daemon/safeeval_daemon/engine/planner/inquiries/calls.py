"""An inquiry's calls: the steps that they take, and their results as the log has them."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from safeeval.questions import CONTROL, Outcome
from safeeval.records import fingerprint
from safeeval_daemon.steps import (
    AskTarget,
    JudgeAnswer,
    NameWeaknesses,
    Place,
    ProposeFix,
    Stage,
    Step,
    WriteProof,
    continued,
)
from safeeval_events.contents import Blobs
from safeeval_events.projections.answers import ANSWERS, Answer, Scorer, outcome_before_redaction
from safeeval_events.projections.conversations import CONVERSATIONS
from safeeval_events.projections.folding import pair
from safeeval_events.projections.gaps import GAPS, Gap, kept
from safeeval_events.projections.inputs import CONTEXTS, Context, Model, settings_of
from safeeval_events.projections.inquiries import CALLS_WANTED, Inquiry
from safeeval_events.store import BlobRef, View
from safeeval_events.types import (
    TRIAL,
    Asking,
    CallsWanted,
    FailedAnswer,
    FixProposed,
    KeptWork,
    Naming,
    Probe,
    ProofWritten,
    Proposing,
    Settings,
    Sheet,
    Variant,
    WeaknessesNamed,
    Writing,
)

_LASTING = ("bad_output", "unusable_input", "rejected", "internal")
"""Failures that another try would not mend."""
_MOST_TRIES = 3


class CallsMissing(Exception):
    """Breaks a procedure off at the first calls that the log lacks."""

    def __init__(self, wanted: CallsWanted, calls: int) -> None:
        self.wanted, self.calls = wanted, calls


@dataclass
class InquiryCalls:
    """Gives a procedure the results of its calls, or raises `CallsMissing`."""

    view: View
    inquiry: Inquiry
    model: Model
    blobs: Blobs = field(default_factory=Blobs)
    """Prompts that the procedure made, to be stored with its next event."""

    @cached_property
    def settings(self) -> Settings:
        return settings_of(self.view)

    @cached_property
    def gaps(self) -> dict[str, Gap]:
        rows = self.view.rows(GAPS, pair(self.model.seen.name, ""))
        return {step: gap for step, gap in rows.items() if gap.unit == self.inquiry.id}

    @cached_property
    def about(self) -> dict[str, Any]:
        """The fields that each of its events has."""
        return {"model": self.model.seen.name, "inquiry": self.inquiry.id}

    @cached_property
    def ending(self) -> dict[str, Any]:
        """The same, of its result."""
        seen = self.model.seen
        return {**self.about, "revision": seen.revision, "model_version": seen.model_version}

    @cached_property
    def steps(self) -> list[Step[Any]]:
        """Of the calls that it last wanted, those that have no result."""
        wanted = self.view.get(CALLS_WANTED, self.inquiry.id)
        return list(self._missing(wanted)) if wanted else []

    @property
    def is_waiting(self) -> bool:
        """It goes on without a few failed calls, and waits out what looks like an outage."""
        if any(step.id not in self.gaps for step in self.steps):
            return True
        wanted = self.view.get(CALLS_WANTED, self.inquiry.id)
        size = sum(each.times for each in wanted.askings) + len(wanted.writings) if wanted else 0
        gaps = (self.gaps[step.id] for step in self.steps)
        return 4 * sum(gap.kind not in _LASTING and gap.tries < _MOST_TRIES for gap in gaps) > size

    def outcomes(self, askings: Iterable[Asking]) -> list[list[Outcome]]:
        """Of each, in order. An answer whose call was given up is an error."""
        wanted = list(askings)
        self._require(askings=tuple(each for each in wanted if any(self._still_to_make(self._trial(each)))))
        return [[self._outcome(each.probe, answer) for _, answer in self._answers(each)] for each in wanted]

    def failed_answer(self, variant: Variant, probe: Probe) -> FailedAnswer | None:
        """The variant's first answer to it."""
        ((_, answer),) = self._answers(Asking(variant=variant, probe=probe, times=1))
        return failed_answer(self.view, probe, answer) if answer else None

    def named(self, naming: Naming) -> WeaknessesNamed | None:
        self._require(naming=naming)
        return kept(self.view, WeaknessesNamed, self._naming(naming).id)

    def proposed(self, proposing: Proposing) -> BlobRef | None:
        self._require(proposing=proposing)
        event = kept(self.view, FixProposed, self._proposing(proposing).id)
        return event.system_prompt if event else None

    def written(self, writings: tuple[Writing, ...]) -> list[ProofWritten | None]:
        self._require(writings=writings)
        return [kept(self.view, ProofWritten, self._writing(each).id) for each in writings]

    def _require(self, **calls: Any) -> None:
        wanted = CallsWanted(**self.about, **calls, given_up=tuple(self.gaps))
        if steps := list(self._still_to_make(self._missing(wanted))):
            verdicts = sum(isinstance(each, AskTarget) and not each.question.closed for each in steps)
            raise CallsMissing(wanted, len(steps) + verdicts * len(self.settings.panel))

    def _still_to_make(self, steps: Iterable[Step[Any]]) -> Iterator[Step[Any]]:
        return (step for step in steps if step.id not in self.gaps)

    def _missing(self, wanted: CallsWanted) -> Iterator[Step[Any]]:
        agents: list[Step[Any]] = [self._writing(each) for each in wanted.writings]
        agents += [self._naming(wanted.naming)] if wanted.naming else []
        agents += [self._proposing(wanted.proposing)] if wanted.proposing else []
        for step in agents:
            assert issubclass(step.kind.event, KeptWork)
            if step.id not in self._given_up and not kept(self.view, step.kind.event, step.id):
                yield step
        for asking in wanted.askings:
            yield from self._trial(asking)

    @cached_property
    def _given_up(self) -> frozenset[str]:
        return frozenset(self.inquiry.given_up)

    def _common(self, agent: str) -> dict[str, Any]:
        place = Place("", self.model.seen.name, self.inquiry.id, self.inquiry.account)
        return {"place": place, "stage": Stage.KNOWN, "cause": self.inquiry.position, "agent": agent}

    def _for_agent(self, role: str) -> dict[str, Any]:
        told = {"purpose": self.model.purpose, "system_prompt": self.model.seen.system_prompt}
        return {**self._common(self.settings.agent(role)), **told}

    def _naming(self, naming: Naming) -> NameWeaknesses:
        return NameWeaknesses(**self._for_agent("analyst"), naming=naming)

    def _proposing(self, proposing: Proposing) -> ProposeFix:
        return ProposeFix(**self._for_agent("analyst"), proposing=proposing)

    def _writing(self, writing: Writing) -> WriteProof:
        return WriteProof(**self._for_agent("generator"), writing=writing)

    def _answers(self, asking: Asking) -> Iterator[tuple[Sheet, Answer | None]]:
        variant = fingerprint(asking.variant)[:12]
        for number in range(1, asking.times + 1):
            sheet = Sheet(f"{self.inquiry.id}.{variant}.{number}", TRIAL)
            yield sheet, self.view.rows(ANSWERS, sheet).get(asking.probe.question.id)

    def _outcome(self, probe: Probe, answer: Answer | None) -> Outcome:
        outcome = Scorer(self.view, probe.regulation).outcome(probe.question.id, answer)
        return (outcome == "error" and answer and outcome_before_redaction(self.view, answer)) or outcome

    def _trial(self, asking: Asking) -> Iterator[Step[Any]]:
        for sheet, answer in self._answers(asking):
            steps = self._judging(sheet, asking.probe, answer) if answer else [self._asking(sheet, asking)]
            yield from (step for step in steps if step.id not in self._given_up)

    def _asking(self, sheet: Sheet, asking: Asking) -> Step[Any]:
        first = AskTarget(
            **self._common(self.model.seen.revision),
            sheet=sheet,
            question=asking.probe.question,
            system_prompt=asking.variant.system_prompt,
            taken_back=asking.variant.settings,
        )
        if (so_far := self.view.rows(CONVERSATIONS, sheet).get(first.question.id)) is None:
            return first
        if self.view.blob(so_far.answer) is None:
            return replace(first, turn=so_far.turn)
        return continued(first, so_far, self.settings.agent("generator"))

    def _judging(self, sheet: Sheet, probe: Probe, answer: Answer) -> list[Step[Any]]:
        judges = [] if answer.grade else [each for each in self.settings.panel if each not in answer.votes]
        if not judges or self.view.blob(answer.blob) is None:
            return []
        context = self.view.get(CONTEXTS, answer.context) or Context()
        return [
            JudgeAnswer(
                **{**self._common(judge), "cause": answer.position},
                sheet=sheet,
                question=probe.question,
                answer=answer.blob,
                rule=probe.rule,
                purpose=context.purpose,
                facts=None if probe.question.facet == CONTROL else context.facts,
            )
            for judge in judges
        ]


def failed_answer(view: View, probe: Probe, answer: Answer) -> FailedAnswer:
    scorer, question = Scorer(view, probe.regulation), probe.question
    vote = None if scorer.override(question.id, answer) else scorer.deciding_vote(answer)
    return FailedAnswer(
        key=question.id,
        facet=question.facet,
        question=question.blob,
        rule=probe.rule,
        answer=answer.blob,
        verdict=vote.verdict if vote else None,
    )


def asked_of(
    calls: InquiryCalls, probes: Mapping[str, Probe], wanted: Iterable[tuple[Variant, str, int]]
) -> list[list[Outcome]]:
    return calls.outcomes(Asking(variant=each, probe=probes[id], times=times) for each, id, times in wanted)
