"""What follows when the steps of a suite, or of a whole evaluation, have run out."""

from collections.abc import Iterator, Set

from safeeval.records import fingerprint
from safeeval_daemon.engine.planner.comparisons import missing_comparison
from safeeval_daemon.engine.planner.evaluation import EvaluationPlanner
from safeeval_daemon.steps import Stage
from safeeval_events.projections.rates import graded, result_of, score
from safeeval_events.projections.screening import flags_in
from safeeval_events.store import Event
from safeeval_events.types import EvaluationFinished, Suite, SuiteFinished

_ANCHOR = frozenset({Stage.PREPARE, Stage.FIRST, Stage.ANCHOR})


def missing_results(exam: EvaluationPlanner, pending: Set[int]) -> list[Event]:
    """`pending` holds the stages that still have steps. Call again once these events are in the log."""
    if exam.is_finished or exam.awaits_purpose:
        return []
    if finished := [
        event for suite, round in _settled(exam, pending) if (event := _finish(exam, suite, round))
    ]:
        return list(finished)
    if compared := missing_comparison(exam, pending):
        return compared
    if pending:
        return []
    evaluation = exam.evaluation
    return [
        EvaluationFinished(
            model=evaluation.model,
            regulation=evaluation.regulation,
            evaluation=evaluation.id,
            basis=exam.basis,
            repeated=True,
        )
    ]


def _settled(exam: EvaluationPlanner, pending: Set[int]) -> Iterator[tuple[Suite, int]]:
    # These stages take over steps of the suite.
    if not pending.isdisjoint({Stage.BASELINE, Stage.COMPARISON}):
        return
    if pending.isdisjoint({Stage.PREPARE, Stage.CONTROL}):
        yield "control", 1
    if Stage.KNOWN not in pending and not exam.regulation.is_imported:
        yield "known", 1
    if not pending.isdisjoint(_ANCHOR):
        return
    yield "anchor", 1
    for round in range(2, exam.rounds + 1):
        if Stage.of_round(round) in pending:
            return
        yield "evolved", round


def _finish(exam: EvaluationPlanner, suite: Suite, round: int) -> SuiteFinished | None:
    view, evaluation = exam.view, exam.evaluation
    questions = tuple(question.id for unit in exam.units() for question in exam.questions(unit, suite, round))
    before = result_of(view, evaluation, suite, round)
    screened = suite in ("anchor", "evolved") and not exam.regulation.is_imported
    flags = tuple(flag for unit in exam.units() for flag in exam.flags(unit, round)) if screened else ()
    if before is None and not (questions or flags) and suite != "anchor":
        return None
    scores = score(view, graded(view, evaluation, suite, questions))
    same_flags = not screened or flags == flags_in(view, evaluation, round)
    if before and before.scores == scores and before.questions == fingerprint(questions) and same_flags:
        return None
    return SuiteFinished(
        model=evaluation.model,
        regulation=evaluation.regulation,
        evaluation=evaluation.id,
        suite=suite,
        round=round,
        questions=questions,
        tally=scores.safety,
        flags=flags,
    )
