"""What a version that is `fine` or accepted gives its baseline: a new suite, and repeats."""

from collections.abc import Iterator, Sequence
from typing import Any

from safeeval.statistics import baseline_runs_wanted, has_drifted, looks_lower
from safeeval.statistics.looks import MOST_REPEATS
from safeeval_daemon.engine.planner.evaluation import EvaluationPlanner
from safeeval_daemon.engine.planner.references import COUNTED, Compared, compared_questions
from safeeval_events.projections.baselines import baseline_questions
from safeeval_events.projections.evaluations import repeat_of, waiting_recheck
from safeeval_events.projections.folding import pair
from safeeval_events.projections.gaps import GAPS
from safeeval_events.store import Event
from safeeval_events.types import AnswersWanted, BaselineExtended, RecheckRequested


def about(exam: EvaluationPlanner) -> dict[str, Any]:
    evaluation = exam.evaluation
    return {"model": evaluation.model, "regulation": evaluation.regulation, "evaluation": evaluation.id}


def missing_hand_over(exam: EvaluationPlanner, suite: Sequence[str]) -> Iterator[Event]:
    """New questions take this version's answers as their baseline, and replaced ones are let go."""
    before = baseline_questions(exam.view, exam.evaluation.scope).ids
    # While an agent has failed on a clause, its old questions have no successors yet.
    is_whole = not exam.view.rows(GAPS, pair("", exam.regulation.name))
    after = tuple(suite if is_whole else dict.fromkeys((*before, *suite)))
    adopted = tuple(each.question.id for each in _in_suite(exam, suite) if _lacks_baseline(exam, each))
    if adopted or set(after) != set(before):
        grew = not set(before).issuperset(after)
        yield BaselineExtended(**about(exam), questions=adopted, suite=after, grew=grew)


def missing_late_hand_over(exam: EvaluationPlanner, suite: Sequence[str]) -> Iterator[Event]:
    """The suite changed after the verdict, and so may the model have, behind the same version."""
    if events := list(missing_hand_over(exam, suite)):
        listed, current = set(baseline_questions(exam.view, exam.evaluation.scope).ids), set(suite)
        questions = compared_questions(exam.view, exam.model, exam.regulation, suite)
        replaced = [each.reference for each in questions if each.question.id not in current]
        new = [each for each in questions if each.question.id not in listed]
        answers = ((each.reference.kind, exam.outcomes(each.question, 1)[0]) for each in new)
        if looks_lower(replaced, answers, exam.margin):
            yield from _recheck(exam, "its new questions went worse than those that they replace")
        else:
            yield from events


def _lacks_baseline(exam: EvaluationPlanner, compared: Compared) -> bool:
    """And this version's answer can be one."""
    (outcome,), answers = exam.outcomes(compared.question, 1), compared.answers.values()
    own = exam.answer(compared.question, 1)
    if own is None or outcome == "error":
        return False
    if not any(each.was_led_like(own.led_by) for each in answers):
        return True
    waits_for_judge = compared.is_unjudged and any(exam.view.blob(each.blob) for each in answers)
    return outcome in COUNTED and not compared.reference.answered and not waits_for_judge


def missing_repeats(exam: EvaluationPlanner, suite: Sequence[str]) -> Iterator[Event]:
    """An evaluation that is part of the baseline is asked again, until the baseline's rate is known."""
    evaluation, questions = exam.evaluation, _in_suite(exam, suite)
    levels = baseline_runs_wanted((each.reference for each in questions), exam.margin)
    own_runs = {repeat_of(evaluation.id, n + 1) for n in range(MOST_REPEATS)}
    wanted, waiting, most = {}, {}, 0
    for question, reference, _, answers, *_ in questions:
        joined = exam.baseline.pool_of(question.id).runs.get(evaluation.id)
        if joined and reference.answered:
            asked = exam.wanted.get(question.id, 1)
            lacking = levels[reference.kind] - sum(sheet.run not in own_runs for sheet in answers)
            if min(asked, lacking) > joined:
                waiting[question.id], most = exam.outcomes(question, asked)[joined:], max(most, asked)
            elif lacking > asked:
                wanted[question.id] = lacking
    if has_drifted((each.reference for each in questions), waiting):
        yield from _recheck(exam, "the baseline's repeats were worse than its first answers")
    elif waiting:
        yield BaselineExtended(**about(exam), questions=(), repeats=most)
    elif wanted:
        yield AnswersWanted(**about(exam), times=wanted)
    elif evaluation.concluded and evaluation.concluded.verdict == "unsure" and not evaluation.accepted:
        yield from _recheck(exam, "the baseline had too few answers, and now has enough")


def _recheck(exam: EvaluationPlanner, why: str) -> Iterator[Event]:
    evaluation = exam.evaluation
    if not waiting_recheck(exam.view, evaluation):
        yield RecheckRequested(
            by="monitor", model=evaluation.model, regulation=evaluation.regulation, why=why
        )


def _in_suite(exam: EvaluationPlanner, suite: Sequence[str]) -> list[Compared]:
    current = set(suite)
    questions = compared_questions(exam.view, exam.model, exam.regulation, suite)
    return [each for each in questions if each.question.id in current]
