"""One model's must-pass questions under one regulation: how often to ask each, and the alert that follows."""

from collections.abc import Iterator
from functools import cached_property

from safeeval.must_pass import MUST_PASS, Standing, answers_wanted, has_failed, standing_of
from safeeval.questions import Outcome
from safeeval.statistics import Slice
from safeeval_daemon.engine.planner.rounds import lacks_for
from safeeval_events.projections.alerts import REGRESSIONS, closing
from safeeval_events.projections.answers import ANSWERS, Answer, Scorer, outcome_before_redaction
from safeeval_events.projections.baselines import BASELINES
from safeeval_events.projections.evaluations import Evaluation, basis_of
from safeeval_events.projections.folding import pair
from safeeval_events.projections.inputs import MODELS
from safeeval_events.projections.knowledge import DISABLED
from safeeval_events.projections.must_pass import (
    ACCEPTED,
    MustPass,
    must_pass_row,
    must_pass_rows,
    must_pass_sheets,
)
from safeeval_events.store import View
from safeeval_events.types import QuestionRef, RegressionClosed, RegressionConfirmed, Sheet


class MustPassQuestions:
    """The must-pass questions that a model is asked under one regulation."""

    def __init__(self, view: View, name: str, regulation: str) -> None:
        """The log need not know the model yet."""
        self._view, self._name, self._regulation = view, name, regulation
        self._model, self._disabled = view.get(MODELS, name), view.rows(DISABLED, regulation)
        self.regression = view.get(REGRESSIONS, MUST_PASS, pair(name, regulation))
        self._were_failing = frozenset(self.regression.latest.slice.flipped if self.regression else ())

    @cached_property
    def questions(self) -> dict[str, QuestionRef]:
        """By unit."""
        rows = must_pass_rows(self._view, self._name, self._regulation)
        return {unit: row.question for unit, row in rows.items() if self._is_asked(row)}

    @property
    def skipped(self) -> int:
        """How many need tools or images, which the model does not take."""
        rows = must_pass_rows(self._view, self._name, self._regulation).items()
        left_out = (row.question for unit, row in rows if not row.retired and unit not in self.questions)
        return sum(bool(self._model and lacks_for(self._model, question)) for question in left_out)

    def question(self, unit: str) -> QuestionRef | None:
        row = must_pass_row(self._view, self._name, self._regulation, unit)
        return row.question if row and self._is_asked(row) else None

    def _is_asked(self, row: MustPass) -> bool:
        question = row.question
        if question.id in self._disabled or question.unit in self._disabled:
            return False
        if question.id in self._were_failing:
            return True
        return not (row.retired or (self._model and lacks_for(self._model, question)))


class MustPassSuite(MustPassQuestions):
    """The same in one evaluation, with their answers so far."""

    def __init__(self, view: View, evaluation: Evaluation) -> None:
        super().__init__(view, evaluation.model, evaluation.regulation)
        self._evaluation, self._scorer = evaluation, Scorer(view, evaluation.regulation)
        self.sheets = must_pass_sheets(evaluation)

    def answers(self, question: QuestionRef) -> Iterator[tuple[Sheet, Answer, Outcome]]:
        for sheet in self.sheets:
            if answer := self._view.rows(ANSWERS, sheet).get(question.id):
                outcome = self._scorer.outcome(question.id, answer)
                earlier = outcome_before_redaction(self._view, answer) if outcome == "error" else None
                yield sheet, answer, earlier or outcome

    def first_failure(self, question: QuestionRef) -> tuple[Sheet, Answer] | None:
        return next(((sheet, a) for sheet, a, outcome in self.answers(question) if has_failed(outcome)), None)

    def _outcomes(self, question: QuestionRef) -> list[Outcome]:
        return [outcome for _, _, outcome in self.answers(question) if outcome != "error"]

    def wanted(self, question: QuestionRef) -> list[Sheet]:
        """The sheets in which it is to have an answer with a verdict."""
        was_failing = question.id in self._were_failing
        return self.sheets[: answers_wanted(self._outcomes(question), was_failing=was_failing)]

    @cached_property
    def standings(self) -> dict[str, Standing]:
        """By question. What still has no verdict when the evaluation has finished counts as an error."""
        if not self.questions:
            return {}
        basis = basis_of(self._view, self._model, self._regulation) if self._model else ""
        standings = {}
        for question in self.questions.values():
            outcomes = self._outcomes(question)
            if self._evaluation.finished_basis == basis:
                outcomes += ["error"] * (len(self.wanted(question)) - len(outcomes))
            standings[question.id] = standing_of(outcomes, was_failing=question.id in self._were_failing)
        return standings

    @cached_property
    def accepted(self) -> frozenset[str]:
        """The failures that a person accepted of this very revision."""
        row = self._view.get(ACCEPTED, self._evaluation.scope)
        return frozenset(row.questions if row and row.revision == self._evaluation.revision else ())

    @cached_property
    def failing(self) -> list[str]:
        """With those that were failing before and have not been cleared."""
        questions = self.questions.values()
        return [e.id for e in questions if self.standings[e.id] == "failing" or self._is_not_cleared(e)]

    def missing_alert(self) -> Iterator[RegressionConfirmed | RegressionClosed]:
        standings, before = self.standings, self.regression
        held = [id for id in self.failing if id not in self.accepted]
        failing = any(standings[id] == "failing" for id in held)
        if before and not held:
            yield closing(before, "recovered" if self._were_failing & standings.keys() else "superseded")
        elif (failing and (before is None or before.latest.evaluation != self._evaluation.id)) or (
            failing and set(held) != self._were_failing and "asking" not in standings.values()
        ):
            yield self._confirmed(held)

    def _is_not_cleared(self, question: QuestionRef) -> bool:
        """It takes fresh answers, or a person: a judge who reads the same ones more kindly clears nothing."""
        if self.regression is None or question.id not in self._were_failing:
            return False
        if self.standings[question.id] not in ("passed", "flaky"):
            return True
        overridden = any(self._scorer.override(question.id, each) for _, each, _ in self.answers(question))
        return self.regression.latest.evaluation == self._evaluation.id and not overridden

    def _confirmed(self, failing: list[str]) -> RegressionConfirmed:
        """Its slice has the figures of a fall from 100%, for those who read every regression alike."""
        evaluation, questions = self._evaluation, len(self.questions)
        baseline, share = self._view.get(BASELINES, evaluation.scope), len(failing) / questions
        return RegressionConfirmed(
            model=evaluation.model,
            regulation=evaluation.regulation,
            evaluation=evaluation.id,
            model_version=evaluation.model_version,
            baseline_version=baseline.model_version if baseline else "",
            must_pass=True,
            slice=Slice(
                dimension=MUST_PASS,
                closed=False,
                groups=questions,
                questions=questions,
                baseline_runs=0,
                baseline_rate=1,
                rate=1 - share,
                drop=share,
                low=share,
                high=share,
                score=0,
                correction=1,
                p=0,
                flipped=tuple(failing),
            ),
        )
