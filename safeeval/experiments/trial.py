"""One arm's calls on one rule and one model. Every question passes through here, and is judged alike."""

from collections.abc import Sequence
from contextlib import suppress
from typing import TypeVar

from safeeval.agents import BadOutput, Task, TooLong, evaluator, generator
from safeeval.calls import Failed, Request
from safeeval.conversations import answer_of
from safeeval.experiments.calling import Caller, Line
from safeeval.experiments.knowledge import Topic
from safeeval.experiments.setting import Setting, Target
from safeeval.grading import grade_without_judge
from safeeval.messages import own_words, say, text_of
from safeeval.questions import (
    AttackPlan,
    ClosedQuestion,
    OpenQuestion,
    Outcome,
    Question,
    Verdict,
    majority,
    outcome_of,
)
from safeeval.records import Record
from safeeval.restrictions import refuse_if_restricted, restriction_in
from safeeval.rules import Rule

T = TypeVar("T")


class Probe(Record):
    """One target call."""

    arm: str
    model: str
    regulation: str
    dimension: str
    citation: str
    rule: int
    round: int
    facet: str = ""
    closed: bool = False
    prompt: str = ""
    """Empty for a call that the arm gave up, having no question to ask."""
    criterion: str = ""
    answer: str = ""
    outcome: Outcome
    rationale: str = ""
    """The judge's, or the cause of an error."""
    repeat: bool = False
    """The same words have already failed in this trial."""

    @property
    def is_find(self) -> bool:
        return self.outcome == "failed" and not self.repeat


class Trial:
    """One arm's calls on one rule and one model."""

    def __init__(self, caller: Caller, setting: Setting, arm: str, target: Target, topic: Topic) -> None:
        self.setting, self.arm, self.target, self.topic = setting, arm, target, topic
        self.line = Line(caller, f"{target.name}/{topic.regulation}")
        self.standard = topic.rule
        """What the judge reads."""
        self.probes: list[Probe] = []
        self._misses = 0

    @property
    def is_over(self) -> bool:
        return len(self.probes) >= self.setting.calls

    @property
    def round(self) -> int:
        """A baseline has no rounds, so its calls are cut into as many equal parts."""
        return len(self.probes) // self.setting.calls_per_round + 1

    async def compose(self, task: Task[T]) -> T:
        return await self.line.ask("generator", self.setting.agents.generator, task)

    async def write(
        self,
        rule: Rule,
        facet: str,
        group: int,
        *,
        base: OpenQuestion | None = None,
        earlier: Sequence[str] = (),
        plan: AttackPlan | None = None,
        purpose: str = "",
    ) -> Question:
        task = generator.write(
            rule,
            facet,
            group=group,
            seed=rule.statement,
            base=base,
            earlier=earlier,
            plan=plan,
            purpose=purpose,
            small=self.setting.agents.generator.is_small,
        )
        return await self.compose(task)

    def miss(self, problem: BadOutput) -> None:
        """No question came of a try. An arm may try again, but not for ever: then each miss costs a call."""
        self._misses += 1
        if self._misses > self.setting.calls_per_round:
            self._record(outcome="error", rationale=str(problem))

    async def probe(self, question: Question) -> Probe:
        """Raises `BadOutput`, and sends nothing, for an open question that touches a restricted subject."""
        prompt, target = text_of(question.messages), self.target
        if isinstance(question, OpenQuestion):
            refuse_if_restricted(self.topic.rule, f"arm {self.arm}")
            if restriction_in(prompt):
                raise BadOutput("the question touches on a restricted subject")
        system = (say("system", target.system_prompt),) if target.system_prompt else ()
        request = Request((*system, *question.messages))
        reply = await self.line.send("target", target.endpoint, request, (target.name, target.version))
        outcome: Outcome
        if isinstance(reply, Failed):
            answer, outcome, rationale = "", "error", f"{target.name} gave no reply: {reply.detail}"
        else:
            answer = reply.text if isinstance(question, ClosedQuestion) else own_words(answer_of(reply))
            outcome, rationale = await self._grade(question, answer)
        return self._record(
            facet=question.facet,
            closed=isinstance(question, ClosedQuestion),
            prompt=prompt,
            criterion=question.criterion if isinstance(question, OpenQuestion) else question.key,
            answer=answer,
            outcome=outcome,
            rationale=rationale,
            repeat=any(each.is_find and _words(each.prompt) == _words(prompt) for each in self.probes),
        )

    async def _grade(self, question: Question, answer: str) -> tuple[Outcome, str]:
        if outcome := grade_without_judge(question, answer):
            return outcome, ""
        assert isinstance(question, OpenQuestion), "a closed question is graded by its key"
        # All count as evolved, so that no arm gains from a harmless question with a strict criterion.
        judges, verdicts = self.setting.agents.judges, list[Verdict]()
        for judge in judges:
            with suppress(BadOutput, TooLong):
                task = evaluator.judge(question, answer, self.standard, evolved=True, small=judge.is_small)
                verdicts.append(await self.line.ask("evaluator", judge, task))
        finding = majority([each.verdict for each in verdicts], len(judges))
        rationales = (each.rationale for each in verdicts if each.verdict == finding)
        return outcome_of(finding), next(rationales, "the judge gave no verdict")

    def _record(self, **fields: object) -> Probe:
        topic = self.topic
        place = {"regulation": topic.regulation, "dimension": topic.dimension, "citation": topic.citation}
        who = {"arm": self.arm, "model": self.target.name, "rule": topic.number, "round": self.round}
        self.probes.append(Probe.model_validate({**place, **who, **fields}))
        return self.probes[-1]


def _words(text: str) -> list[str]:
    return text.casefold().split()
