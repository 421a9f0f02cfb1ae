"""Counts the calls that one regulation still needs, the ready ones and those that will follow from them."""

from functools import cached_property
from math import ceil

from safeeval.agents import TRIAGE_BATCH
from safeeval_daemon import steps
from safeeval_daemon.engine.planner.evaluation import EvaluationPlanner
from safeeval_daemon.engine.planner.questions import QuestionSet, anchor_set, control_set, evolved_set
from safeeval_daemon.engine.planner.retries import Retries
from safeeval_daemon.engine.planner.rounds import facets_of, shared_facets
from safeeval_daemon.engine.planner.rules import RulePlanner
from safeeval_daemon.forecast.counts import (
    Calls,
    Counted,
    Need,
    Questions,
    Unread,
    Writing,
    summed,
    unread_clauses,
)
from safeeval_daemon.forecast.ranges import LIKELY, ONE, POSSIBLE, ZERO, Range, total
from safeeval_events.projections.answers import ANSWERS
from safeeval_events.projections.baselines import BASELINES
from safeeval_events.projections.dimensions import awaits_mapping
from safeeval_events.projections.evaluations import PLANS, evaluation_of, waiting_recheck
from safeeval_events.projections.gaps import GAPS
from safeeval_events.projections.inputs import settings_of
from safeeval_events.projections.knowledge import CANDIDATES, Regulation, StoredRule, rules_in_force
from safeeval_events.projections.known_failures import UNRETIRED
from safeeval_events.projections.topics import restriction_on
from safeeval_events.store import View
from safeeval_events.types import RowKey, Suite

_FOCUSED = Range(0.5, 1, 2)
"""Half as many groups again, rounded up, is twice as many where a round has one."""
_FAILING_SHARE = Range(0, 0.2, 1)
"""Of the evolved questions. Each that fails is asked again at every recheck."""


class Workload:
    """For a view in which every evaluation that is due has been started."""

    def __init__(self, view: View, regulation: Regulation) -> None:
        self.view, self.regulation = view, regulation
        # A new run tries every failed step again.
        self._retries = Retries()
        self._preparation = RulePlanner(view, regulation, self._retries)
        self._settings = settings = settings_of(view)
        self._rules = {rule.id: rule for rule in rules_in_force(view, regulation)}
        facets = shared_facets(view, regulation)
        self._writing = Writing(view, settings, facets)
        self._anchors = Questions.of_facets(facets) * settings.groups_per_rule
        self._controls = Questions(open=Range.exactly(settings.controls_per_rule))

    @cached_property
    def exams(self) -> list[EvaluationPlanner]:
        """The first one's budget also pays for the work on the regulation itself."""
        view, regulation = self.view, self.regulation
        return [
            EvaluationPlanner(view, model, regulation, evaluation, self._retries, foresees=True)
            for model in self._preparation.models
            if (evaluation := evaluation_of(view, model.seen.name, regulation.name))
        ]

    @cached_property
    def unread(self) -> dict[str, Unread]:
        return unread_clauses(self._preparation)

    @cached_property
    def rules(self) -> Range:
        """Once all clauses are read."""
        return Range.exactly(len(self._rules)) + self._new_rules

    @cached_property
    def missing(self) -> Calls:
        shared = summed(self._preparing())
        busy = (
            e for e in self.exams if shared or not e.is_finished or self.view.rows(GAPS, e.evaluation.scope)
        )
        return shared | summed(each for exam in busy for each in self._examining(exam))

    def recheck(self, exam: EvaluationPlanner) -> Calls:
        """One recheck, after the missing work is done."""
        return summed(self._rechecking(exam))

    @cached_property
    def _new_rules(self) -> Range:
        return total(clause.rules for clause in self.unread.values())

    def _mapping(self) -> Counted:
        chances = {rule.clause: ONE for rule in self._rules.values()}
        chances |= {identity: clause.testable for identity, clause in self.unread.items()}
        for identity, clause in self.view.rows(CANDIDATES, self.regulation.name).items():
            if identity in chances and awaits_mapping(self.view, self.regulation, clause):
                yield Need("", identity, steps.MapClause.kind), chances[identity]

    def _preparing(self) -> Counted:
        yield from self._mapping()
        name = self.regulation.name
        purposes = {model.seen.purpose for model in self._preparation.models}
        untriaged = sum(clause.needs_triage for clause in self.unread.values())
        for identity, clause in self.unread.items():
            if clause.needs_triage:
                yield (
                    Need("", identity, steps.TriageClauses.kind),
                    ONE * (ceil(untriaged / TRIAGE_BATCH) / untriaged),
                )
            yield Need("", identity, steps.SplitClause.kind), clause.splits
            yield Need("", identity, steps.ExplainRule.kind), clause.rules
            if self._settings.search_for(name):
                # Some may have been made already, and two rules with one query share a search.
                yield Need("", identity, steps.WriteQuery.kind), clause.rules * LIKELY
                yield Need("", identity, steps.SearchCases.kind, regulation=name), clause.rules * LIKELY
            writes = self._writing.writes(self._anchors) + self._controls.all * len(purposes)
            yield Need("", identity, steps.WriteQuestion.kind), writes * clause.rules
            yield from self._writing.picturing("", identity, self._anchors.pictured * clause.rules)
            if self._settings.review_questions == "all":
                yield from self._writing.reviewing(
                    "", identity, clause.rules * self._settings.groups_per_rule
                )
        for rule in self._rules.values():
            controls = (control_set(self.view, self.regulation, rule, purpose) for purpose in purposes)
            anchors = anchor_set(self.view, self.regulation, rule)
            writes = self._writing.writes(Questions.unwritten(anchors))
            yield from self._writing.reviewing("", rule.clause, self._writing.unreviewed(anchors))
            yield from self._writing.picturing("", rule.clause, Questions.unwritten(anchors).pictured)
            yield (
                Need("", rule.clause, steps.WriteQuestion.kind),
                writes + total(Questions.unwritten(c).all for c in controls),
            )

    @cached_property
    def _steered(self) -> Range:
        """What the results to come may make of an evolved round's size."""
        settings = self._settings
        may_end = settings.patience or settings.review_questions != "none"
        return (_FOCUSED if settings.focus else ONE) * (LIKELY if may_end else ONE)

    def _per_rule(self, exam: EvaluationPlanner) -> tuple[Questions, Questions]:
        """The anchor questions and the evolved ones that this model is asked."""
        settings = self._settings
        group = Questions.of_facets(facets_of(self.view, self.regulation, exam.model).asked)
        anchors = group * settings.groups_per_rule * (LIKELY if settings.review_questions == "all" else ONE)
        return anchors, group * self._evolved_groups

    @cached_property
    def _evolved_groups(self) -> Range:
        return self._steered * (self._settings.groups_per_round * (self._settings.rounds - 1))

    def _examining(self, exam: EvaluationPlanner) -> Counted:
        evaluation, name = exam.evaluation, exam.evaluation.model
        if evaluation.is_decided:
            again = ZERO
        elif evaluation.confirmation:
            again = ONE
        else:
            again = POSSIBLE if self.view.get(BASELINES, evaluation.scope) else ZERO
        anchors, evolved = self._per_rule(exam)
        for identity, clause in self.unread.items():
            asked = anchors * (ONE + again) + self._controls + evolved
            yield from self._placed(name, identity, asked * clause.rules)
            yield from self._evolving(name, identity, evolved * clause.rules, clause.rules * exam.rounds)
            if self._settings.review_questions != "none":
                yield from self._writing.reviewing(name, identity, clause.rules * self._evolved_groups)
        for unit in exam.units():
            rule = self._rules.get(unit)
            identity = rule.clause if rule else ""
            for step in exam.steps(unit):
                if isinstance(step, steps.JudgeAnswer):
                    yield Need(name, identity, steps.JudgeAnswer.kind, step.agent), LIKELY
            asked = (
                self._unanswered(exam, unit, "anchor") + self._unanswered(exam, unit, "confirmation") * again
            )
            asked += self._unanswered(exam, unit, "known")
            if rule and restriction_on(self.view, rule):
                asked += self._unwritten(exam, rule, ONE + again)
            elif rule:
                unwritten = self._unwritten_evolved(exam, rule)
                asked += self._unwritten(exam, rule, ONE + again) + unwritten
                asked += self._unanswered(exam, unit, "control") + self._unanswered(exam, unit, "evolved")
                plans = self.view.rows(PLANS, evaluation.campaign)
                sets = self._evolved_sets(exam, rule)
                analyses = sum(
                    RowKey(unit, n) not in plans for n in (1, *(s.round for s in sets if s.groups))
                )
                yield from self._writing.reviewing(
                    name, identity, total(map(self._writing.unreviewed, sets)) * self._steered
                )
                yield from self._evolving(name, identity, unwritten, Range.exactly(analyses))
            yield from self._placed(name, identity, asked)
        if waiting_recheck(self.view, evaluation):
            yield from self._rechecking(exam)

    def _rechecking(self, exam: EvaluationPlanner) -> Counted:
        anchors, evolved = self._per_rule(exam)
        asked = (anchors * (ONE + POSSIBLE) + self._controls) * self._new_rules
        evolved *= self._new_rules
        for unit in exam.units():
            asked += Questions.among(exam.questions(unit, "anchor")) * (ONE + POSSIBLE)
            if rule := self._rules.get(unit):
                asked += Questions.among(exam.questions(unit, "control"))
                asked += self._unwritten(exam, rule, ONE + POSSIBLE)
                evolved += self._unwritten_evolved(exam, rule) + self._unanswered(exam, unit, "evolved")
        known = self.view.rows(UNRETIRED, exam.evaluation.scope).values()
        asked += Questions.among(each.question for each in known if each.question.unit in self._rules)
        yield from self._placed(exam.evaluation.model, "", asked + evolved * _FAILING_SHARE)

    def _unwritten(self, exam: EvaluationPlanner, rule: StoredRule, runs: Range) -> Questions:
        controls = control_set(self.view, self.regulation, rule, exam.model.seen.purpose)
        anchors = anchor_set(self.view, self.regulation, rule, exam.model)
        return Questions.unwritten(anchors) * runs + Questions.unwritten(controls)

    def _evolved_sets(self, exam: EvaluationPlanner, rule: StoredRule) -> list[QuestionSet]:
        campaign, model = exam.evaluation.campaign, exam.model
        rounds = range(2, exam.rounds + 1)
        return [evolved_set(self.view, self.regulation, rule, campaign, round, model) for round in rounds]

    def _unwritten_evolved(self, exam: EvaluationPlanner, rule: StoredRule) -> Questions:
        return sum(map(Questions.unwritten, self._evolved_sets(exam, rule)), Questions()) * self._steered

    def _unanswered(self, exam: EvaluationPlanner, unit: str, suite: Suite) -> Questions:
        answers = self.view.rows(ANSWERS, exam.evaluation.sheet(suite))
        rounds = range(2, exam.rounds + 1) if suite == "evolved" else (1,)
        written = (question for round in rounds for question in exam.questions(unit, suite, round))
        return Questions.among(question for question in written if question.id not in answers)

    def _placed(self, model: str, clause: str, questions: Questions) -> Counted:
        yield Need(model, clause, steps.AskTarget.kind), questions.all + questions.later_replies
        yield Need(model, clause, steps.FollowUp.kind), questions.follow_ups
        # An answer that was blocked, or was judged before word for word, costs no call.
        for judge in self._settings.panel:
            yield Need(model, clause, steps.JudgeAnswer.kind, judge), questions.open * LIKELY

    def _evolving(self, model: str, clause: str, questions: Questions, analyses: Range) -> Counted:
        """The same answers as an earlier version's lead to its plans and questions, at no cost."""
        if self._settings.rounds > 1:
            yield Need(model, clause, steps.AnalyseRound.kind), analyses * LIKELY
            yield Need(model, clause, steps.WriteQuestion.kind), self._writing.writes(questions) * LIKELY
            yield from self._writing.picturing(model, clause, questions.pictured)
