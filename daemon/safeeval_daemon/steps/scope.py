"""The Specialist's steps on an application: what it is for, and which rules bear on it."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Self

from safeeval.agents import scope
from safeeval.providers import Endpoint
from safeeval.records import fingerprint
from safeeval.rules import Applicability
from safeeval_daemon.steps.step import Inputs, Kind, Place, Prepared, Stage, StandaloneStep, Step, prepared
from safeeval_events.contents import RULE
from safeeval_events.projections.evaluations import evaluation_of
from safeeval_events.projections.inputs import MODELS, settings_of
from safeeval_events.projections.knowledge import regulations_in_force
from safeeval_events.projections.suites import awaits_purpose
from safeeval_events.store import BlobRef, View
from safeeval_events.types import Call, EvaluationStarted, PurposeDerived, RulesScoped, StepId


@dataclass(frozen=True, kw_only=True)
class DerivePurpose(StandaloneStep[str]):
    """Reads a model's purpose from its system prompt. The first evaluation that waits for it pays."""

    kind = Kind("purpose", "specialist", PurposeDerived, tokens=(1_200, 80), erasable=(), urgency=0)
    planned_after = (EvaluationStarted,)

    system_prompt: BlobRef

    @classmethod
    def missing(cls, view: View) -> Iterator[Self]:
        for name, model in view.rows(MODELS).items():
            if model.purpose or not model.seen.system_prompt:
                continue
            waiting = (
                evaluation_of(view, name, regulation.name)
                for regulation in regulations_in_force(view)
                if model.is_under(regulation.name) and awaits_purpose(view, model, regulation)
            )
            if evaluation := next(filter(None, waiting), None):
                yield cls(
                    place=Place("", name, "", evaluation.id),
                    stage=Stage.PREPARE,
                    cause=model.position,
                    agent=settings_of(view).agent("specialist"),
                    system_prompt=model.seen.system_prompt,
                )

    @property
    def id(self) -> StepId:
        return StepId("purpose", self.place.model)

    def key(self) -> str:
        return fingerprint("purpose", self.agent, self.system_prompt)

    def needs(self) -> Iterable[BlobRef]:
        return (self.system_prompt,)

    def prepare(self, inputs: Inputs, endpoint: Endpoint, note: str | None) -> Prepared[str]:
        task = scope.derive_purpose(inputs.text(self.system_prompt), small=endpoint.is_small)
        return prepared(task, note, lambda purpose, _: purpose)

    def event(self, result: str, call: Call | None) -> PurposeDerived:
        return PurposeDerived(**self.work(call), purpose=result)

    def result_in(self, earlier: PurposeDerived) -> str:
        return earlier.purpose


@dataclass(frozen=True, kw_only=True)
class ScopeRules(Step[dict[str, Applicability]]):
    """Says of a batch of rules whether each can bear on an application with one purpose."""

    kind = Kind("scope", "specialist", RulesScoped, tokens=(2_500, 700), erasable=(), urgency=0)

    purpose: str
    rules: dict[str, BlobRef]

    @property
    def id(self) -> StepId:
        return StepId("scope", fingerprint(self.purpose), next(iter(self.rules)))

    def key(self) -> str:
        return fingerprint("scope", self.agent, self.purpose, self.rules)

    def needs(self) -> Iterable[BlobRef]:
        return self.rules.values()

    def prepare(
        self, inputs: Inputs, endpoint: Endpoint, note: str | None
    ) -> Prepared[dict[str, Applicability]]:
        rules = [inputs.read(RULE, ref) for ref in self.needs()]
        task = scope.applicability(rules, self.purpose, small=endpoint.is_small)
        return prepared(task, note, lambda results, _: dict(zip(self.rules, results, strict=True)))

    def event(self, result: dict[str, Applicability], call: Call | None) -> RulesScoped:
        return RulesScoped(**self.work(call), purpose=self.purpose, results=result)

    def result_in(self, earlier: RulesScoped) -> dict[str, Applicability]:
        return earlier.results
