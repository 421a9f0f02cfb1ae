"""One model under one regulation: what to ask, judge and analyse for each rule or imported group."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from safeeval.facets.registry import needs_of
from safeeval.questions import CONTROL, Outcome
from safeeval.statistics.inconsistency import FacetOutcome, split_places
from safeeval.strategies import yield_of
from safeeval_daemon.engine.planner.must_pass import MustPassSuite
from safeeval_daemon.engine.planner.questions import (
    QuestionSet,
    anchor_set,
    evolved_sets,
    imported_controls,
    weakness_rank,
)
from safeeval_daemon.engine.planner.references import askable
from safeeval_daemon.engine.planner.retries import Retries
from safeeval_daemon.engine.planner.rounds import facets_of, lacks_for
from safeeval_daemon.engine.planner.traffic import real_cases
from safeeval_daemon.steps import (
    AnalyseRound,
    AskTarget,
    Case,
    FollowUp,
    JudgeAnswer,
    Place,
    Stage,
    Step,
    continued,
)
from safeeval_events.projections.answers import ANSWERS, Answer, Scorer
from safeeval_events.projections.baselines import BASELINES, BaselineAnswers, baseline_questions
from safeeval_events.projections.comparisons import wanted_of
from safeeval_events.projections.conversations import CONVERSATIONS
from safeeval_events.projections.evaluations import PINNED_PLANS, PLANS, Evaluation, Plan, basis_of
from safeeval_events.projections.inputs import CONTEXTS, Context, Model, settings_of
from safeeval_events.projections.knowledge import (
    CANDIDATES,
    DISABLED,
    RULES,
    Regulation,
    StoredRule,
    edition,
)
from safeeval_events.projections.known_failures import KNOWN, PINNED_KNOWN
from safeeval_events.projections.memory import PINNED_MEMORY
from safeeval_events.projections.scope import Scope, applying_rules
from safeeval_events.projections.suites import IMPORTED, QUESTIONS, anchor_shelf, awaits_purpose
from safeeval_events.projections.texts import ORIGINS
from safeeval_events.projections.topics import restriction_on
from safeeval_events.store import View
from safeeval_events.types import Flag, QuestionRef, RowKey, Settings, Sheet, Suite


@dataclass(frozen=True)
class EvaluationPlanner:
    """What one model still has to be asked, and what has to be judged, under one regulation."""

    view: View
    model: Model
    regulation: Regulation
    evaluation: Evaluation
    retries: Retries
    foresees: bool = False
    """For a forecast, which also counts the questions that wait to be screened."""

    @cached_property
    def settings(self) -> Settings:
        return settings_of(self.view)

    @cached_property
    def scorer(self) -> Scorer:
        return Scorer(self.view, self.regulation.name)

    @cached_property
    def baseline(self) -> BaselineAnswers:
        return BaselineAnswers(self.view, self.evaluation.scope)

    @cached_property
    def wanted(self) -> Mapping[str, int]:
        return wanted_of(self.view, self.evaluation)

    @property
    def margin(self) -> float:
        return self.settings.margin_for(self.regulation.name)

    @cached_property
    def must_pass(self) -> MustPassSuite:
        return MustPassSuite(self.view, self.evaluation)

    @cached_property
    def basis(self) -> str:
        return basis_of(self.view, self.model, self.regulation.name)

    @property
    def is_finished(self) -> bool:
        return self.evaluation.finished_basis == self.basis and not self.evaluation.repeats_due

    @property
    def rounds(self) -> int:
        return 1 if self.regulation.is_imported else self.settings.rounds

    @cached_property
    def awaits_purpose(self) -> bool:
        return awaits_purpose(self.view, self.model, self.regulation)

    @cached_property
    def facets(self) -> tuple[str, ...]:
        return facets_of(self.view, self.regulation, self.model).asked

    @cached_property
    def _scope(self) -> Scope:
        return Scope(self.view, self.regulation.name, self.model)

    @cached_property
    def _sets(self) -> dict[str, list[QuestionSet]]:
        return {}

    def sets(self, rule: StoredRule) -> list[QuestionSet]:
        """The rule's rounds, from the anchor questions on."""
        if rule.id not in self._sets:
            anchors = anchor_set(self.view, self.regulation, rule, self.model.purpose, self.facets)
            self._sets[rule.id] = [
                anchors,
                *evolved_sets(anchors, self.evaluation.campaign, self.model.seen.name),
            ]
        return self._sets[rule.id]

    @cached_property
    def _written_controls(self) -> list[QuestionRef]:
        """Those that were written for an imported suite."""
        shelf = self.view.rows(QUESTIONS, anchor_shelf(self.regulation.name))
        wanted = imported_controls(self.view, self.regulation, self.model.purpose)
        return [shelf[id].question for id in wanted if id in shelf]

    def units(self) -> list[str]:
        if self.regulation.is_imported:
            return list(self.view.rows(IMPORTED, self.regulation.name))
        return [rule.id for rule in applying_rules(self.view, self.regulation, self.model)]

    def questions(self, unit: str, suite: Suite, round: int = 1) -> list[QuestionRef]:
        """Those that exist so far, without the disabled."""
        disabled = self.view.rows(DISABLED, self.regulation.name)
        return [question for question in self._written(unit, suite, round) if question.id not in disabled]

    def suite(self, unit: str) -> list[QuestionRef]:
        """Those whose answers are compared with the baseline's."""
        return [*self.questions(unit, "anchor"), *self.questions(unit, "control")]

    def planned_units(self) -> list[str]:
        """With those of a replaced suite that has not handed over yet."""
        return list(
            dict.fromkeys(
                (
                    *self.must_pass.questions,
                    *self.units(),
                    *baseline_questions(self.view, self.evaluation.scope).by_unit,
                )
            )
        )

    def answer(self, question: QuestionRef, number: int) -> Answer | None:
        return self.view.rows(ANSWERS, self.evaluation.sheet_of(question, number)).get(question.id)

    def outcomes(self, question: QuestionRef, times: int) -> list[Outcome]:
        """Of its first answers to a question of the suite. One that is not there is an error."""
        return [self.scorer.outcome(question.id, self.answer(question, n + 1)) for n in range(times)]

    def flags(self, unit: str, round: int) -> list[Flag]:
        sets = self.sets(rule)[round - 1 : round] if (rule := self._rule(unit)) else []
        return [flag for each in sets for flag in each.screening.flags]

    def steps(self, unit: str) -> list[Step[Any]]:
        if self.awaits_purpose:
            return []
        if question := self.must_pass.question(unit):
            return self._holding(unit, question)
        rule = self._rule(unit)
        anchors = self.questions(unit, "anchor")
        first_round = self._placed(unit, "anchor", Stage.ANCHOR, anchors)
        steps = [*_round_the_rules(first_round, anchors if rule else ())]
        steps += self._placed(unit, "control", Stage.CONTROL, self.questions(unit, "control"))
        if rule:
            steps += self._placed(unit, "known", Stage.KNOWN, self.questions(unit, "known"))
            if len(sets := self.sets(rule)) > 1:
                shared = Place(self.regulation.name, "", rule.clause, "")
                steps += self._evolving(
                    rule, anchors, busy=bool(first_round or sets[0].missing(shared, self.retries))
                )
        # A first answer that the comparison waits for is the suite's own step, only sooner.
        return list({step.id: step for step in (*steps, *self._comparing(unit))}.values())

    def _holding(self, unit: str, question: QuestionRef) -> list[Step[Any]]:
        """Asks a must-pass question, and again if it fails."""
        place, steps = self._place(unit), list[Step[Any]]()
        for sheet in self.must_pass.wanted(question):
            if answer := self.view.rows(ANSWERS, sheet).get(question.id):
                steps += self._judging(place, Stage.MUST_PASS, sheet, question, answer)
            else:
                steps.append(self._asking(place, Stage.MUST_PASS, sheet, question))
        return self.retries.runnable(self.view, steps)

    def _rule(self, unit: str) -> StoredRule | None:
        name = self.regulation.name
        rule = self.view.rows(RULES, edition(name, self.regulation.generation)).get(unit)
        if (
            rule
            and rule.clause in self.view.rows(CANDIDATES, name)
            and unit not in self.view.rows(DISABLED, name)
            and self._scope.admits(unit)
        ):
            return rule
        return None

    def _written(self, unit: str, suite: Suite, round: int) -> list[QuestionRef]:
        view, regulation = self.view, self.regulation
        if regulation.is_imported:
            group = view.rows(IMPORTED, regulation.name).get(unit)
            shelf = view.rows(QUESTIONS, anchor_shelf(regulation.name))
            imported = [shelf[id].question for id in group.questions] if group else []
            if suite == "control":
                imported += [question for question in self._written_controls if question.unit == unit]
            elif suite != "anchor":
                return []
            asked = (each for each in imported if (each.facet == CONTROL) == (suite == "control"))
            return [question for question in asked if not lacks_for(self.model, question)]
        if (rule := self._rule(unit)) is None:
            return []
        match suite:
            case "anchor" | "confirmation" | "evolved":
                sets = self.sets(rule)[round - 1 : round]
                return [question for each in sets for question in each.written(self.foresees)]
            case "must-pass":
                return []
            case "control":
                return self.sets(rule)[0].written_controls()
            case "known":
                pinned = (
                    None
                    if restriction_on(view, rule)
                    else view.get(PINNED_KNOWN, unit, self.evaluation.scope)
                )
                ids = pinned.questions if pinned else ()
                known = (row.question for id in ids if (row := view.get(KNOWN, id, self.evaluation.scope)))
                # The version that failed it may have taken more than this one does.
                return [each for each in known if needs_of(each.facet) in ("", *self.model.seen.takes)]

    def _place(self, unit: str) -> Place:
        return Place(self.regulation.name, self.model.seen.name, unit, self.evaluation.id)

    def _placed(self, unit: str, suite: Suite, stage: int, questions: list[QuestionRef]) -> list[Step[Any]]:
        """Asks the questions that have no answer, and judges the answers that have no verdict."""
        if not questions:
            return []
        sheet, place = self.evaluation.sheet(suite), self._place(unit)
        answers = self.view.rows(ANSWERS, sheet)
        steps: list[Step[Any]] = []
        for question in questions:
            if answer := answers.get(question.id):
                steps += self._judging(place, stage, sheet, question, answer)
            else:
                steps.append(self._asking(place, stage, sheet, question))
        return self.retries.runnable(self.view, steps)

    def _asking(self, place: Place, stage: int, sheet: Sheet, question: QuestionRef) -> Step[Any]:
        written = self.view.rows(QUESTIONS, self.evaluation.campaign).get(question.id)
        first = AskTarget(
            place=place,
            stage=stage,
            cause=written.position if written else self.evaluation.position,
            agent=self.evaluation.revision,
            sheet=sheet,
            question=question,
            system_prompt=self.model.seen.system_prompt,
        )
        if (so_far := self.view.rows(CONVERSATIONS, sheet).get(question.id)) is None:
            return first
        if self.view.blob(so_far.answer) is None:
            # Its turns were erased, so it starts again.
            return replace(first, turn=so_far.turn)
        return continued(first, so_far, self.settings.agent("generator"))

    def _judging(
        self, place: Place, stage: int, sheet: Sheet, question: QuestionRef, answer: Answer
    ) -> Iterator[JudgeAnswer]:
        judges = [] if answer.grade else [judge for judge in self.scorer.panel if judge not in answer.votes]
        if not judges or self.view.blob(answer.blob) is None:
            return
        origin = self.view.rows(ORIGINS, self.regulation.name).get(question.unit)
        context = self.view.get(CONTEXTS, answer.context) or Context()
        for judge in judges:
            yield JudgeAnswer(
                place=place,
                stage=stage,
                cause=answer.position,
                agent=judge,
                sheet=sheet,
                question=question,
                answer=answer.blob,
                rule=origin.rule if origin else None,
                purpose=context.purpose,
                facts=None if question.facet == CONTROL else context.facts,
            )

    def _comparing(self, unit: str) -> list[Step[Any]]:
        """The answers that are wanted. Both sides need one judge, so a new one also reads the baseline."""
        if self.view.get(BASELINES, self.evaluation.scope) is None:
            return []
        kept = baseline_questions(self.view, self.evaluation.scope).by_unit.get(unit, ())
        ids, place = (*kept, *(question.id for question in self.suite(unit))), self._place(unit)
        steps: list[Step[Any]] = []
        for question in (
            each for each in askable(self.view, self.model, self.regulation, ids) if each.unit == unit
        ):
            for sheet, before in () if question.closed else self.baseline.to(question.id).items():
                steps += self._judging(place, Stage.BASELINE, sheet, question, before)
            for number in range(1, self.wanted.get(question.id, 0) + 1):
                sheet = self.evaluation.sheet_of(question, number)
                if answer := self.answer(question, number):
                    steps += self._judging(place, Stage.COMPARISON, sheet, question, answer)
                else:
                    steps.append(self._asking(place, Stage.COMPARISON, sheet, question))
        return self.retries.runnable(self.view, steps)

    def _evolving(self, rule: StoredRule, anchors: list[QuestionRef], busy: bool) -> list[Step[Any]]:
        campaign = self.evaluation.campaign
        plans = self.view.rows(PLANS, campaign)
        steps: list[Step[Any]] = []
        questions = anchors
        previous: Plan | None = None
        for round, wanted in enumerate(self.sets(rule), 1):
            if previous:
                questions = self.questions(rule.id, "evolved", round)
                asking = self._placed(rule.id, "evolved", Stage.of_round(round), questions)
                work = wanted.missing(self._place(rule.id), self.retries, previous)
                work += [replace(step, rank=weakness_rank(previous)) for step in asking]
                steps, busy = steps + work, bool(work)
            plan = plans.get(RowKey(rule.id, round))
            if plan is None:
                analysis = () if busy else self._analysing(rule, round, questions, previous)
                return steps + self.retries.runnable(self.view, analysis)
            previous = plan
        return steps

    def _analysing(
        self, rule: StoredRule, round: int, questions: list[QuestionRef], previous: Plan | None
    ) -> Iterator[AnalyseRound]:
        """The last round is analysed too: the next version starts from that plan."""
        answers = self.view.rows(ANSWERS, self.evaluation.sheet("anchor" if round == 1 else "evolved"))
        cases, outcomes, latest = [], [], 0
        for question in questions:
            answer = answers.get(question.id)
            outcome = self.scorer.outcome(question.id, answer)
            if answer and outcome != "error":
                vote = (
                    None if self.scorer.override(question.id, answer) else self.scorer.deciding_vote(answer)
                )
                verdict = vote.verdict if vote else None
                cases.append(Case(question.facet, question.blob, answer.blob, verdict, outcome == "failed"))
                outcomes.append(FacetOutcome(question.group, question.facet, question.closed, outcome))
                latest = max(latest, answer.position)
        before = previous or self.view.rows(PINNED_PLANS, self.evaluation.scope).get(rule.id)
        memory = self.view.get(PINNED_MEMORY, self.evaluation.scope) if self.settings.attack_memory else None
        if cases:
            yield AnalyseRound(
                place=self._place(rule.id),
                stage=Stage.of_round(round + 1),
                rank=-yield_of(outcomes).promise,
                cause=latest,
                agent=self.settings.agent("analyst"),
                campaign=self.evaluation.campaign,
                round=round,
                rule=rule.blob,
                cases=tuple(cases),
                previous=before.blob if before else None,
                found=yield_of(outcomes),
                splits=split_places(outcomes),
                memory=memory.trials if memory else (),
                real=real_cases(self.view, self.evaluation.model, rule.id),
                purpose=self.model.purpose,
                system_prompt=self.model.seen.system_prompt,
            )


def _round_the_rules(steps: list[Step[Any]], anchors: Sequence[QuestionRef]) -> Iterator[Step[Any]]:
    """Every rule's first group goes before any rule's second. The steps are those on these questions."""
    groups = {group: place for place, group in enumerate(dict.fromkeys(each.group for each in anchors))}
    for step in steps:
        place = (
            groups.get(step.question.group) if isinstance(step, AskTarget | FollowUp | JudgeAnswer) else None
        )
        yield step if place is None else replace(step, stage=step.stage if place else Stage.FIRST, rank=place)
