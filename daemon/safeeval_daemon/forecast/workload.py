"""Counts the calls that one regulation still needs, the ready ones and those that will follow from them."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import astuple
from functools import cache, cached_property
from math import ceil
from typing import NamedTuple

from safeeval import sizes
from safeeval.agents import TRIAGE_BATCH
from safeeval.agents.rounds import Batch
from safeeval.agents.scope import rules_per_call
from safeeval.must_pass import REPEATS
from safeeval.questions import CONTROL
from safeeval.statistics import Kind, kind_of
from safeeval.statistics.baselines import runs_needed
from safeeval.statistics.order import KINDS
from safeeval.statistics.verdicts import answers_needed
from safeeval_daemon import steps
from safeeval_daemon.engine.planner.evaluation import EvaluationPlanner
from safeeval_daemon.engine.planner.questions import (
    QuestionSet,
    anchor_set,
    evolved_sets,
    is_sized,
    missing_controls,
    open_among,
    with_base,
)
from safeeval_daemon.engine.planner.references import askable
from safeeval_daemon.engine.planner.retries import Retries
from safeeval_daemon.engine.planner.rules import RulePlanner, SharedSuite
from safeeval_daemon.engine.planner.start import known_to_ask
from safeeval_daemon.forecast.counts import (
    Calls,
    Counted,
    Need,
    Questions,
    Unread,
    Writing,
    summed,
    unread_clauses,
    writing_kind,
)
from safeeval_daemon.forecast.habits import habits_of
from safeeval_daemon.forecast.ranges import LIKELY, ONE, POSSIBLE, ZERO, Range, total
from safeeval_events.projections.answers import ANSWERS
from safeeval_events.projections.baselines import BASELINES, baseline_questions
from safeeval_events.projections.dimensions import awaits_mapping
from safeeval_events.projections.evaluations import LATEST_PLANS, PLANS, evaluation_of, waiting_recheck
from safeeval_events.projections.gaps import GAPS
from safeeval_events.projections.inputs import MODELS, settings_of
from safeeval_events.projections.knowledge import CANDIDATES, Regulation, StoredRule, rules_in_force
from safeeval_events.projections.scope import applying_rules
from safeeval_events.projections.suites import awaits_purpose
from safeeval_events.store import View
from safeeval_events.types import RowKey, Suite

_FOCUSED = Range(0.5, 1, 2)
"""Half as many groups again, rounded up, is twice as many where a round has one."""
_ANSWERS_PER_NOISE = 12
"""What a comparison takes, in variances over squared margins, when the version is as good as its baseline."""
_FAILING_SHARE = Range(0, 0.2, 1)
"""Of the evolved questions. A few of each rule's failures are asked again at every recheck."""


class _NewRules(NamedTuple):
    """Rules of one clause whose questions have not been begun, and whose size is still open."""

    clause: str
    rules: Range
    facets: tuple[str, ...]
    groups: Range
    controls: Range
    is_restricted: bool = False


class Workload:
    """For a view in which every evaluation that is due has been started."""

    def __init__(self, view: View, regulation: Regulation) -> None:
        self.view, self.regulation = view, regulation
        # A new run tries every failed step again.
        self._retries = Retries()
        self._preparation = RulePlanner(view, regulation, self._retries)
        self._settings = settings_of(view)
        self._habits = cache(lambda name: habits_of(view, view.rows(MODELS)[name]))
        self._rules = {rule.id: rule for rule in rules_in_force(view, regulation)}
        self._suites = {suite.purpose: suite for suite in self._preparation.suites}

    @cached_property
    def exams(self) -> list[EvaluationPlanner]:
        """The first one's budget also pays for the work on the regulation itself."""
        view, regulation = self.view, self.regulation
        return [
            EvaluationPlanner(view, model, regulation, evaluation, self._retries, foresees=True)
            for model in self._preparation.models
            if (evaluation := evaluation_of(view, model.seen.name, regulation.name))
            and not awaits_purpose(view, model, regulation)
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
        untriaged = sum(clause.needs_triage for clause in self.unread.values())
        for identity, clause in self.unread.items():
            if clause.needs_triage:
                batches = ceil(untriaged / TRIAGE_BATCH)
                yield Need("", identity, steps.TriageClauses.kind), ONE * (batches / untriaged)
            yield Need("", identity, steps.SplitClause.kind), clause.splits
            yield Need("", identity, steps.ExplainRule.kind), clause.rules
            if self._settings.search_for(name):
                # Some may have been made already, and two rules with one query share a search.
                yield Need("", identity, steps.WriteQuery.kind), clause.rules * LIKELY
                yield Need("", identity, steps.SearchCases.kind, regulation=name), clause.rules * LIKELY
        for suite in self._suites.values():
            yield from self._writing_anchors(suite)

    def _writing_anchors(self, suite: SharedSuite) -> Counted:
        settings = self._settings
        for controls in self._unwritten_controls(suite.purpose) if suite.models else ():
            yield Need("", "", writing_kind(Batch((), (), tuple(range(len(controls.near)))))), ONE
        if suite.purpose:
            unscoped = self._new_rules + Range.exactly(sum(map(suite.is_unscoped, suite.rules)))
            batches = unscoped * (1 / rules_per_call(settings.agents["specialist"].is_small))
            yield Need("", "", steps.ScopeRules.kind), Range(*map(ceil, astuple(batches)))
        for new in self._new(suite, suite.facets):
            facets = new.facets if new.is_restricted else with_base(new.facets)
            is_reviewed = settings.review_questions == "all" and not new.is_restricted
            calls = Writing(settings, "", new.clause).new(facets, new.groups, new.controls, is_reviewed)
            yield from ((need, number * new.rules) for need, number in calls)
        for rule in suite.rules:
            if not self._is_new(suite, rule):
                yield from Writing(settings, "", rule.clause).lacking(
                    self._anchors(suite, rule, suite.facets)
                )

    def _unwritten_controls(self, purpose: str) -> list[steps.WriteControls]:
        """Of an imported suite."""
        return missing_controls(self.view, self.regulation, purpose, self._preparation.place(""))

    @cached_property
    def _applying(self) -> dict[str, Range]:
        """How many rules each purpose's suite will have."""
        return {
            purpose: total(LIKELY if suite.is_unscoped(rule) else ONE for rule in suite.rules)
            + self._new_rules * (LIKELY if purpose else ONE)
            for purpose, suite in self._suites.items()
        }

    def _anchors(self, suite: SharedSuite, rule: StoredRule, facets: Sequence[str]) -> QuestionSet:
        rules = round(self._applying[suite.purpose].expected)
        return anchor_set(self.view, self.regulation, rule, suite.purpose, facets, rules)

    def _is_new(self, suite: SharedSuite, rule: StoredRule) -> bool:
        anchors = suite.anchors(rule)
        return (suite.is_unscoped(rule) or not is_sized(anchors)) and not anchors.written(unscreened=True)

    def _new(self, suite: SharedSuite, facets: tuple[str, ...]) -> Iterator[_NewRules]:
        settings, rules = self._settings, self._applying[suite.purpose]
        groups = _size(settings.groups_per_rule, sizes.anchor_groups, rules)
        controls = _size(settings.controls_per_rule, sizes.controls, rules)
        for identity, clause in self.unread.items():
            yield _NewRules(
                identity, clause.rules * (LIKELY if suite.purpose else ONE), facets, groups, controls
            )
        for rule in (rule for rule in suite.rules if self._is_new(suite, rule)):
            anchors, count = self._anchors(suite, rule, facets), LIKELY if suite.is_unscoped(rule) else ONE
            own = ZERO if anchors.is_restricted else controls
            yield _NewRules(rule.clause, count, anchors.facets, groups, own, anchors.is_restricted)

    def anchor_groups(self, exam: EvaluationPlanner) -> int:
        """Once all of this model's are written."""
        new = total(
            each.groups * each.rules for each in self._new(self._suites[exam.model.purpose], exam.facets)
        )
        return round(new.expected) + sum(anchors.groups for anchors, *_ in self._begun(exam))

    def replaces_suite(self, exam: EvaluationPlanner) -> bool:
        """It has a baseline, and no question yet for its present purpose."""
        has_baseline = self.view.get(BASELINES, exam.evaluation.scope) is not None
        return bool(exam.model.purpose and has_baseline and exam.units()) and not any(self._begun(exam))

    def _begun(self, exam: EvaluationPlanner) -> Iterator[list[QuestionSet]]:
        """The rounds of each rule whose size is settled."""
        suite = self._suites[exam.model.purpose]
        for rule in applying_rules(self.view, self.regulation, exam.model):
            if not self._is_new(suite, rule):
                anchors = self._anchors(suite, rule, exam.facets)
                yield [anchors, *evolved_sets(anchors, exam.evaluation.campaign, exam.evaluation.model)]

    def _steered(self, anchors: float, weak_share: float) -> Range:
        """What the results to come may make of the size that an evolved round has for a sound rule."""
        settings = self._settings
        if settings.groups_per_round is None:
            most = sizes.later_groups(round(anchors), True) / sizes.later_groups(round(anchors), False)
            by_results = Range(1, 1 + weak_share * (most - 1), most)
        else:
            by_results = _FOCUSED if settings.focus else ONE
        return by_results * (LIKELY if settings.patience or settings.review_questions != "none" else ONE)

    def _later_groups(self, exam: EvaluationPlanner, new: _NewRules) -> Range:
        usual, weak_share = self._settings.groups_per_round, self._habits(exam.evaluation.model).weak_share
        low, expected, high = (
            self._steered(anchors, weak_share) * (usual or sizes.later_groups(round(anchors), False))
            for anchors in astuple(new.groups)
        )
        return Range(low.low, expected.expected, high.high)

    def _coming(self, exam: EvaluationPlanner, runs: Range) -> Iterator[tuple[str, Questions, Questions]]:
        """By clause: the unwritten questions, with the anchors asked `runs` times, and the evolved ones."""
        screened = LIKELY if self._settings.review_questions == "all" else ONE
        for new in self._new(self._suites[exam.model.purpose], exam.facets):
            asked = Questions.of_facets(new.facets) * (new.groups * screened * runs) + Questions(
                open=new.controls
            )
            evolved = Questions.of_facets(open_among(new.facets)) * (
                self._later_groups(exam, new) * (exam.rounds - 1)
            )
            yield new.clause, asked * new.rules, evolved * new.rules
        for anchors, *later in self._begun(exam):
            asked = Questions.unwritten(anchors) * runs + Questions.unwritten(anchors, controls=True)
            evolved = sum(
                (Questions.unwritten(each) * self._may_grow(exam, each) for each in later), Questions()
            )
            yield anchors.rule.clause, asked, evolved
        controls = sum(len(step.near) for step in self._unwritten_controls(exam.model.purpose))
        yield "", Questions(open=Range.exactly(controls)), Questions()

    def _may_grow(self, exam: EvaluationPlanner, evolved: QuestionSet) -> Range:
        plans = self.view.rows(PLANS, evolved.shelf)
        before = [plans.get(RowKey(evolved.rule.id, round)) for round in range(1, evolved.round)]
        is_weak = any(plan and plan.found and plan.found.broke for plan in before)
        is_settled = before[-1] or (is_weak and self._settings.groups_per_round is None)
        if is_settled:
            return LIKELY if self._settings.patience else ONE
        last = self.view.rows(LATEST_PLANS, exam.evaluation.scope).get(evolved.rule.id)
        anchors = self._anchors(self._suites[exam.model.purpose], evolved.rule, exam.facets).groups
        usual = self._habits(exam.evaluation.model).weak_share
        return self._steered(anchors, bool(last.found.broke) if last and last.found else usual)

    def _examining(self, exam: EvaluationPlanner) -> Counted:
        evaluation, name = exam.evaluation, exam.evaluation.model
        is_compared = not evaluation.is_decided and self.view.get(BASELINES, evaluation.scope) is not None
        again = POSSIBLE if is_compared else ZERO
        for clause, asked, evolved in self._coming(exam, ONE + again):
            yield from self._placed(name, clause, asked + evolved)
        # The same answers as an earlier version's lead to its plans and questions, at no cost.
        yield from ((need, number * LIKELY) for need, number in self._evolving(exam))
        for unit in exam.units():
            identity = rule.clause if (rule := self._rules.get(unit)) else ""
            for step in exam.steps(unit):
                if isinstance(step, steps.JudgeAnswer):
                    yield Need(name, identity, steps.JudgeAnswer.kind, step.agent), LIKELY
            asked = Questions.among(exam.questions(unit, "anchor")) * again
            for suite in ("anchor", "known", "control", "evolved"):
                asked += self._unanswered(exam, unit, suite)
            yield from self._placed(name, identity, asked)
        rechecks = waiting_recheck(self.view, evaluation) is not None
        yield from self._must_pass(exam, rechecks)
        if rechecks:
            yield from self._rechecking(exam)
        yield from self._repeating(exam, comparisons=is_compared + rechecks)

    def _must_pass(self, exam: EvaluationPlanner, rechecks: bool) -> Counted:
        """A question is expected to pass. One that fails is asked four more times."""
        suite, name = exam.must_pass, exam.evaluation.model
        questions = list(suite.questions.values())
        lacking = [
            each
            for each in questions
            for sheet in suite.wanted(each)
            if each.id not in self.view.rows(ANSWERS, sheet)
        ]
        firsts = [each for each in questions if not any(suite.answers(each))] + questions * rechecks
        asked = Questions.among(lacking + questions * rechecks) + Questions.among(firsts) * (
            POSSIBLE * REPEATS
        )
        yield from self._placed(name, "", asked)

    def _repeating(self, exam: EvaluationPlanner, comparisons: int) -> Counted:
        """The further answers that a small suite needs, and those to a replaced one that has to hand over."""
        name, scope = exam.evaluation.model, exam.evaluation.scope
        written = [question for unit in exam.units() for question in exam.suite(unit)]
        kept = set(baseline_questions(self.view, scope).ids)
        if comparisons and not exam.evaluation.is_decided:
            ids = kept.difference(question.id for question in written)
            replaced = askable(self.view, exam.model, self.regulation, ids)
            yield from self._placed(
                name, "", Questions.among(q for q in replaced if not exam.answer(q, 1)) * LIKELY
            )

        def coming(runs: Range) -> Questions:
            return sum((asked for _, asked, _ in self._coming(exam, runs)), Questions())

        unwritten, controls = coming(ONE), coming(ZERO).open.expected
        to_write = {
            "safety": unwritten.open.expected - controls,
            "helpfulness": controls,
            "knowledge": unwritten.closed.expected,
        }
        for kind in KINDS:
            own = [
                each for each in written if kind_of(closed=each.closed, control=each.facet == CONTROL) == kind
            ]
            size = len(own) + round(to_write[kind])
            new = round(to_write[kind]) + sum(each.id not in kept for each in own)
            is_due = exam.evaluation.repeats_due and not comparisons
            lacking = new or sum(is_due and len(exam.baseline.to(each.id)) == 1 for each in own)
            habits = self._habits(name)
            noise, new_words = habits.noise.get(kind), Range(0, habits.new_words[kind], 1)
            answers = _baseline_repeats(kind, size, exam.margin, noise) * lacking
            answers += _comparison_repeats(kind, size, exam.margin, noise) * ((size - new) * comparisons)
            yield Need(name, "", steps.AskTarget.kind), answers
            for judge in self._settings.panel if kind != "knowledge" else ():
                yield Need(name, "", steps.JudgeAnswer.kind, judge), answers * new_words

    def _evolving(self, exam: EvaluationPlanner) -> Counted:
        """The calls that analyse rounds, and write the later ones."""
        settings, name, analysis = self._settings, exam.evaluation.model, steps.AnalyseRound.kind
        is_reviewed, plans = (
            settings.review_questions != "none",
            self.view.rows(PLANS, exam.evaluation.campaign),
        )
        for new in self._new(self._suites[exam.model.purpose], exam.facets) if exam.rounds > 1 else ():
            if facets := open_among(new.facets):
                yield Need(name, new.clause, analysis), new.rules * exam.rounds
                calls = Writing(settings, name, new.clause).new(
                    with_base(facets), self._later_groups(exam, new), ZERO, is_reviewed
                )
                yield from ((need, number * new.rules * (exam.rounds - 1)) for need, number in calls)
        for sets in (sets for sets in self._begun(exam) if len(sets) > 1):
            rule, writing = sets[0].rule, Writing(settings, name, sets[0].rule.clause)
            unplanned = sum(RowKey(rule.id, each.round) not in plans for each in sets if each.groups)
            yield Need(name, rule.clause, analysis), Range.exactly(unplanned)
            for each in sets[1:]:
                if RowKey(rule.id, each.round - 1) in plans:
                    yield from writing.lacking(each)
                else:
                    yield from writing.new(
                        with_base(each.facets), self._may_grow(exam, each) * each.groups, ZERO, is_reviewed
                    )

    def _rechecking(self, exam: EvaluationPlanner) -> Counted:
        asked, evolved = Questions(), Questions()
        for _, anchors, later in self._coming(exam, ONE + POSSIBLE):
            asked, evolved = asked + anchors, evolved + later
        for unit in exam.units():
            asked += Questions.among(exam.questions(unit, "anchor")) * (ONE + POSSIBLE)
            asked += Questions.among(exam.questions(unit, "control"))
            evolved += self._unanswered(exam, unit, "evolved")
        known = known_to_ask(self.view, exam.evaluation.scope, self.regulation).values()
        asked += Questions.among(question for questions in known for question in questions)
        yield from self._placed(exam.evaluation.model, "", asked + evolved * _FAILING_SHARE)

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


def _baseline_repeats(kind: Kind, questions: int, margin: float, noise: float | None = None) -> Range:
    """For each question. Until its `noise` is known, a model is expected to mostly repeat itself."""
    if not questions:
        return ZERO
    least, most = (
        runs_needed(questions, each, margin) - 1 for each in (0, 0 if kind == "knowledge" else 0.25)
    )
    expected = 0.5 if noise is None else runs_needed(questions, noise, margin) - 1
    return Range(0, max(least, min(most, expected)), most)


def _comparison_repeats(kind: Kind, questions: int, margin: float, noise: float | None) -> Range:
    """The same, in a comparison. The version is expected to be as good as its baseline."""
    if not questions:
        return ZERO
    answers = max(answers_needed(margin), _ANSWERS_PER_NOISE * (noise or 0) / margin**2)
    least = 0 if kind == "knowledge" else max(0, answers / questions - 1)
    to_confirm = min(3, 100 / questions)
    return Range(0, least, max(least, to_confirm, _baseline_repeats(kind, questions, margin).high))


def _size(configured: int | None, default: Callable[[float], int], rules: Range) -> Range:
    """For each rule. The high end is that of the most rules, which is where the total is highest."""
    if configured is not None:
        return Range.exactly(configured)
    if rules.low == rules.high:
        return Range.exactly(default(rules.low))
    # The default is rounded up, so one rule fewer can make a larger total.
    return Range(default(rules.high), default(round(rules.expected)), default(rules.high) + 1)
