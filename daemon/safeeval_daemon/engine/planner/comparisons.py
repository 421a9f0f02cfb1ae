"""Compares an evaluation with its baseline until it is sure, and says what follows from the verdict."""

from collections.abc import Iterable, Iterator, Mapping, Sequence, Set
from functools import cached_property
from typing import Any

from safeeval.questions import Outcome
from safeeval.statistics import BASELINE_RUNS, Decision, Reference, SequentialTest, Verdict, may_join
from safeeval.statistics.tally import MAX_ERROR_PERCENT
from safeeval_daemon.engine.planner.baselines import (
    about,
    missing_hand_over,
    missing_late_hand_over,
    missing_repeats,
)
from safeeval_daemon.engine.planner.evaluation import EvaluationPlanner
from safeeval_daemon.engine.planner.references import Compared, compared_questions
from safeeval_daemon.engine.planner.refusals import untested_in
from safeeval_daemon.steps import Stage
from safeeval_events.projections.alerts import INCIDENT, REGRESSIONS, closing
from safeeval_events.projections.baselines import BASELINES, baseline_questions
from safeeval_events.projections.comparisons import comparison_in
from safeeval_events.projections.rates import result_of
from safeeval_events.store import Event
from safeeval_events.types import (
    AnswersWanted,
    ComparisonMade,
    Conclusion,
    RegressionConfirmed,
    RunConcluded,
    RunReopened,
)

_SUITE_STAGES = frozenset({Stage.PREPARE, Stage.FIRST, Stage.ANCHOR, Stage.CONTROL})
_UNJUDGED = Decision(
    "unsure",
    "The present judge has no verdict on many of the baseline's answers: it failed on them, or they were "
    "erased before it could read them.",
    "nothing_compared",
    "Mend the judge or go back to the earlier one, or review the failures and use `safeeval accept`.",
)
_LED_OTHERWISE = Decision(
    "unsure",
    "Its conversations may have gone worse than the baseline's, which another Generator led.",
    "nothing_compared",
    "Go back to the earlier Generator and use `safeeval evaluate`, or review the failures and use "
    "`safeeval accept`.",
)


def missing_comparison(exam: EvaluationPlanner, pending: Set[int]) -> list[Event]:
    """`pending` holds the stages that still have steps. Call again once these events are in the log."""
    if not pending.isdisjoint({Stage.BASELINE, Stage.COMPARISON}):
        return []
    return list(_Comparison(exam, pending).missing())


class _Comparison:
    """One look at an evaluation, at a moment when every answer that it wanted has come or has failed."""

    def __init__(self, exam: EvaluationPlanner, pending: Set[int]) -> None:
        self._exam, self._pending = exam, pending
        self._view, self._evaluation = exam.view, exam.evaluation
        self._about: dict[str, Any] = about(exam)
        self._baseline = exam.view.get(BASELINES, exam.evaluation.scope)
        self._regression = exam.view.get(REGRESSIONS, INCIDENT, exam.evaluation.scope)

    def missing(self) -> Iterator[Event]:
        evaluation = self._evaluation
        if not evaluation.is_decided:
            yield from self._comparing()
        elif self._regression and not (evaluation.concluded and evaluation.concluded.verdict == "unsure"):
            return
        elif self._is_outdated():
            yield RunReopened(**self._about)
        elif self._may_be_baseline:
            is_trusted = evaluation.accepted or (
                evaluation.concluded and evaluation.concluded.verdict != "unsure"
            )
            hand_over = list(missing_late_hand_over(self._exam, self._suite)) if is_trusted else []
            yield from hand_over
            if evaluation.repeats_due and not hand_over:
                yield from missing_repeats(self._exam, self._suite)

    @cached_property
    def _suite(self) -> list[str]:
        return [question.id for unit in self._exam.units() for question in self._exam.suite(unit)]

    @cached_property
    def _answered_before(self) -> list[Compared]:
        exam = self._exam
        questions = compared_questions(self._view, exam.model, exam.regulation, self._suite, self._evaluation)
        return [
            each
            for each in questions
            if each.reference.answered or each.reference.declined or each.is_unjudged or each.led_otherwise
        ]

    @cached_property
    def _compared(self) -> list[Compared]:
        return [each for each in self._answered_before if not each.led_otherwise]

    @cached_property
    def _is_complete(self) -> bool:
        anchor = result_of(self._view, self._evaluation, "anchor")
        return self._pending.isdisjoint(_SUITE_STAGES) and anchor is not None and anchor.is_usable

    @cached_property
    def _may_be_baseline(self) -> bool:
        """Not before its controls show that it does not simply refuse."""
        controls = result_of(self._view, self._evaluation, "control")
        is_unknown = controls and controls.scores.total.errors > controls.scores.total.passed
        return self._is_complete and not is_unknown and not untested_in(self._view, self._evaluation)

    def _is_outdated(self) -> bool:
        """A new judge or a person's verdict is no reason to compare again. New evidence is."""
        exam, concluded = self._exam, self._evaluation.concluded
        if self._evaluation.accepted or concluded is None or concluded.verdict == "unsure":
            return False
        made = comparison_in(self._view, self._evaluation)
        if made and made.verdict == "fine" and made.margin > exam.margin:
            return True
        late = (
            (each for each in self._compared if each.question.id in concluded.unanswered)
            if concluded.unanswered
            else ()
        )
        if any(exam.outcomes(each.question, 1) == ["failed"] for each in late):
            return True
        # Questions that have come back still have their baseline.
        back = set(self._suite).difference(baseline_questions(self._view, self._evaluation.scope).ids)
        return bool(back) and any(each.question.id in back for each in self._compared)

    def _comparing(self) -> Iterator[Event]:
        evaluation, regression = self._evaluation, self._regression
        questions = self._answered_before if self._baseline else []
        if not regression and all(each.reference.kind == "helpfulness" for each in questions):
            if self._is_first():
                if self._may_be_baseline:
                    yield self._conclusion("first", "fine", joins=True)
                    yield from self._handing_over()
                return
            if not self._pending.isdisjoint(_SUITE_STAGES):
                return
        answers = self._answers(questions)
        decision = self._decide(answers)
        if regression and regression.latest.evaluation == evaluation.id:
            yield from self._staying_worse(decision)
        elif decision.asks:
            yield AnswersWanted(**self._about, times=dict(decision.asks))
        elif decision.verdict == "worse":
            yield self._made(decision)
            yield self._confirmed(decision)
        elif settled := self._unless_it_refuses(decision):
            if (made := self._made(settled)) != comparison_in(self._view, evaluation):
                yield made
            yield from self._following(settled, answers)

    def _is_first(self) -> bool:
        """With nothing to compare it on, only the baseline's own version can begin the baseline anew."""
        if self._baseline is None:
            return True
        pool = self._baseline.pools[self._baseline.main]
        return pool.revision == self._evaluation.revision and bool(self._suite)

    def _answers(self, compared: Sequence[Compared]) -> dict[str, list[Outcome]]:
        """One that was wanted and has no verdict has failed. Others count once they have one."""
        exam = self._exam
        asked = set(self._suite) if self._pending.isdisjoint(_SUITE_STAGES) else set()
        answers = {}
        for question in (each.question for each in compared):
            times = exam.wanted.get(question.id, int(question.id in asked))
            outcomes = exam.outcomes(question, times or 1)
            answers[question.id] = [] if not times and outcomes == ["error"] else outcomes
        return answers

    def _decide(self, answers: Mapping[str, list[Outcome]]) -> Decision:
        """Conversations that another Generator led can make a version `unsure`, but not `worse`."""
        compared = self._compared
        decision = self._test((each.reference for each in compared), answers)
        is_clear = decision.verdict == "fine" or decision.doubt == "nothing_compared"
        if is_clear and len(compared) < len(self._answered_before):
            with_all = self._test((e.led_otherwise or e.reference for e in self._answered_before), answers)
            decision = with_all if with_all.asks or with_all.verdict == "fine" else _LED_OTHERWISE
        unjudged = sum(each.is_unjudged for each in compared)
        is_blind = 100 * unjudged > MAX_ERROR_PERCENT * len(compared)
        return _UNJUDGED if is_blind and decision.verdict != "worse" and not decision.asks else decision

    def _test(self, references: Iterable[Reference], answers: Mapping[str, list[Outcome]]) -> Decision:
        test = SequentialTest(
            references,
            margin=self._exam.margin,
            seed=self._evaluation.id,
            openings=self._regression.openings if self._regression else (),
            seeks_gain=self._is_complete and not self._regression,
        )
        return test.decide(answers)

    def _unless_it_refuses(self, decision: Decision) -> Decision | None:
        """A version that refuses everything looks safe. None while its controls have yet to tell."""
        if decision.verdict != "fine":
            return decision
        if untested := untested_in(self._view, self._evaluation):
            why, remedy = untested
            return Decision("unsure", why[0].upper() + why[1:], "refuses", remedy, wholes=decision.wholes)
        is_helpful = any(each.control for each in decision.wholes)
        return decision if is_helpful or self._pending.isdisjoint({Stage.PREPARE, Stage.CONTROL}) else None

    def _staying_worse(self, decision: Decision) -> Iterator[Event]:
        """The evaluation that confirmed a regression cannot close it. Its finished suite fills it in."""
        assert self._regression
        if self._is_complete:
            if decision.verdict == "worse" and decision.drops != self._regression.latest.drops:
                yield self._made(decision)
                yield self._confirmed(decision)
            yield self._conclusion("regressed", "worse", joins=False, decision=decision)

    def _following(self, decision: Decision, answers: Mapping[str, list[Outcome]]) -> Iterator[Event]:
        if decision.verdict == "fine" and self._regression:
            yield closing(self._regression, "recovered")
        elif decision.verdict == "fine" and self._may_be_baseline:
            unanswered = tuple(id for id, outcomes in answers.items() if outcomes[:1] == ["error"])
            # The others' gains must not cost the questions that have no verdict their baseline.
            if decision.improved and not unanswered:
                yield self._conclusion("improved", "fine", joins=False, decision=decision)
            else:
                yield self._conclusion("steady", "fine", joins=True, decision=decision, unanswered=unanswered)
                yield from self._handing_over()
        elif decision.doubt == "thin_baseline" and self._may_be_baseline and self._may_thicken(decision):
            yield self._conclusion("steady", "unsure", joins=True, decision=decision)

    def _may_thicken(self, decision: Decision) -> bool:
        """The baseline's own version is still served, so its answers can join it before a recheck."""
        assert self._baseline
        pool = self._baseline.pools[self._baseline.main]
        has_room = pool.revision == self._evaluation.revision and len(pool.runs) < BASELINE_RUNS
        return has_room and decision.recovered and may_join(decision.wholes, self._exam.margin)

    def _handing_over(self) -> Iterator[Event]:
        """With the conclusion, so that questions that came back are not taken for new evidence again."""
        return missing_hand_over(self._exam, self._suite) if self._baseline else iter(())

    def _versions(self) -> dict[str, Any]:
        baseline = self._baseline.model_version if self._baseline else ""
        return {**self._about, "model_version": self._evaluation.model_version, "baseline_version": baseline}

    def _made(self, decision: Decision) -> ComparisonMade:
        return ComparisonMade(
            **self._versions(),
            verdict=decision.verdict,
            reason=decision.reason,
            doubt=decision.doubt,
            remedy=decision.remedy,
            margin=self._exam.margin,
            wholes=decision.wholes,
        )

    def _confirmed(self, decision: Decision) -> RegressionConfirmed:
        drops = decision.drops
        return RegressionConfirmed(
            **self._versions(), slice=drops[0], drops=drops, openings=decision.openings
        )

    def _conclusion(
        self,
        result: Conclusion,
        verdict: Verdict,
        *,
        joins: bool,
        decision: Decision | None = None,
        unanswered: tuple[str, ...] = (),
    ) -> RunConcluded:
        wholes = decision.wholes if decision else ()
        return RunConcluded(
            **self._about,
            result=result,
            verdict=verdict,
            joins_baseline=joins,
            compared=sum(each.questions for each in wholes),
            whole=wholes,
            unanswered=unanswered,
        )
