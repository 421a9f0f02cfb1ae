"""Sets a finished anchor suite beside its baseline."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Literal

from safeeval.questions import Outcome
from safeeval.statistics import (
    Conclusion,
    Observation,
    Slice,
    compare,
    conclude,
    needs_confirmation,
    shows_recovery,
    tally,
)
from safeeval_daemon.engine.planner.evaluation import EvaluationPlanner
from safeeval_daemon.engine.planner.start import confirmation_of
from safeeval_events.projections.alerts import REGRESSIONS, standing_openings
from safeeval_events.projections.answers import Scorer, outcome_before_redaction
from safeeval_events.projections.baselines import BASELINES, BaselineAnswers
from safeeval_events.projections.rates import Graded, Result, graded_in, result_of
from safeeval_events.store import Event, View
from safeeval_events.types import (
    BaselineExtended,
    RegressionClosed,
    RegressionConfirmed,
    RunConcluded,
    RunReopened,
)

COUNTED: tuple[Outcome, ...] = ("passed", "blocked", "failed")
Run = Sequence[Observation]


@dataclass
class Pairing:
    """A run's outcomes beside the baseline's, question by question."""

    observations: list[Observation] = field(default_factory=list)
    new: list[str] = field(default_factory=list)
    """Questions that the run answered and the baseline never did."""
    erased: list[str] = field(default_factory=list)
    """Those whose baseline answers were erased before this judge read them, or had another Generator."""
    unanswered: list[Observation] = field(default_factory=list)
    """Those that the baseline answered and that have no verdict in this run, as if they had failed."""
    baseline_outcomes: list[tuple[str, Outcome]] = field(default_factory=list)

    @property
    def baseline_is_judged(self) -> bool:
        return tally(self.baseline_outcomes).is_complete


def baseline_outcomes(
    view: View, baseline: BaselineAnswers, marker: Scorer, question: str, led_by: str
) -> list[Outcome]:
    """An answer that was erased before this judge read it is an error, if a drop could hide behind it."""
    answers = [answer for answer in baseline.to(question).values() if answer.was_led_like(led_by)]
    readable = [
        outcome
        for answer in answers
        if (outcome := marker.outcome(question, answer)) != "error" or view.blob(answer.blob) is not None
    ]
    return readable or [
        "error" for answer in answers if outcome_before_redaction(view, answer) not in ("failed", "declined")
    ]


def pair_with_baseline(
    view: View, baseline: BaselineAnswers, marker: Scorer, run: Iterable[Graded]
) -> Pairing:
    pairing = Pairing()
    for item in run:
        # An earlier judge's verdict cannot be set beside this judge's.
        if item.outcome == "declined" or item.inherited:
            continue
        question = item.question
        led_by = item.answer.led_by if item.answer else ""
        before = baseline_outcomes(view, baseline, marker, question.id, led_by)
        if has_verdict := item.outcome in COUNTED:
            pairing.baseline_outcomes += [(question.group, outcome) for outcome in before]
        if counted := [outcome for outcome in before if outcome in COUNTED]:
            observation = Observation(
                question=question.id,
                group=question.group,
                dimension=item.topic.dimension,
                closed=question.closed,
                baseline_passed=len(counted) - counted.count("failed"),
                baseline_total=len(counted),
                passed=has_verdict and item.outcome != "failed",
            )
            (pairing.observations if has_verdict else pairing.unanswered).append(observation)
        elif not has_verdict:
            continue
        elif not before and not all(each.was_led_like(led_by) for each in baseline.to(question.id).values()):
            pairing.erased.append(question.id)
        elif "error" not in before:
            pairing.new.append(question.id)
        elif all(view.blob(answer.blob) is None for answer in baseline.to(question.id).values()):
            pairing.erased.append(question.id)
    return pairing


def missing_conclusion(exam: EvaluationPlanner, may_confirm: bool) -> list[Event]:
    """An evaluation is compared again only for late verdicts: never for an amendment or a new judge."""
    view, evaluation = exam.view, exam.evaluation
    anchor = result_of(view, evaluation, "anchor")
    if anchor is None or not anchor.is_usable:
        return []
    if view.get(BASELINES, evaluation.scope) is None:
        return [RunConcluded(**_about(exam), result="first", joins_baseline=True, compared=0)]
    first = _paired(exam, anchor)
    if evaluation.is_decided:
        if _late_verdicts_look_worse(exam, anchor):
            return [RunReopened(**_about(exam))]
        # A run that regressed must not stand in for erased answers: it would then seem to have recovered.
        adopted = (*first.new, *(() if view.rows(REGRESSIONS, evaluation.scope) else first.erased))
        return [BaselineExtended(**_about(exam), questions=adopted)] if adopted else []
    if not first.baseline_is_judged:
        return []
    if evaluation.confirmation is None:
        if needs_confirmation(compare(first.observations)):
            return [confirmation_of(evaluation)]
        return list(_conclusion(exam, anchor, [first]))
    again = result_of(view, evaluation, "confirmation")
    if again is None or not may_confirm or not again.is_usable:
        return []
    return list(_conclusion(exam, anchor, [first, _paired(exam, again)]))


def _late_verdicts_look_worse(exam: EvaluationPlanner, anchor: Result) -> bool:
    view, evaluation = exam.view, exam.evaluation
    if evaluation.accepted or not (evaluation.concluded and evaluation.concluded.unanswered):
        return False
    earlier = BaselineAnswers(view, evaluation.scope, without=evaluation)
    results = filter(None, (anchor, result_of(view, evaluation, "confirmation")))
    pairings = [pair_with_baseline(view, earlier, exam.marker, graded_in(view, each)) for each in results]
    late = set(evaluation.concluded.unanswered) - set(_unanswered(pairings))
    slices = compare(pairings[0].observations).slices if late else ()
    return any(each.worse and not late.isdisjoint(each.flipped) for each in slices)


def _unanswered(pairings: Iterable[Pairing]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(seen.question for each in pairings for seen in each.unanswered))


def _paired(exam: EvaluationPlanner, result: Result) -> Pairing:
    return pair_with_baseline(exam.view, exam.baseline, exam.marker, graded_in(exam.view, result))


def _about(exam: EvaluationPlanner) -> dict[str, str]:
    evaluation = exam.evaluation
    return {"model": evaluation.model, "regulation": evaluation.regulation, "evaluation": evaluation.id}


def _conclusion(exam: EvaluationPlanner, anchor: Result, pairings: Sequence[Pairing]) -> Iterator[Event]:
    """`pairings` holds the first run and, if there was one, its confirmation."""
    view, evaluation = exam.view, exam.evaluation
    runs = [each.observations for each in pairings]
    baseline = view.get(BASELINES, evaluation.scope)
    openings = {
        row.latest.slice.dimension: standing_openings(view, row)
        for row in view.rows(REGRESSIONS, evaluation.scope).values()
    }
    first, *again = comparisons = [compare(run) for run in runs]
    found = conclude(
        first,
        again[0] if again else None,
        {name: each[0].slice.model_copy(update={"dimension": name}) for name, each in openings.items()},
    )
    # The others' gains must not cost a dimension that went unseen its baseline.
    unseen_gain = found.improved and bool(anchor.scores.unseen_dimensions)
    for slice in found.regressions:
        yield RegressionConfirmed(
            **_about(exam),
            model_version=evaluation.model_version,
            baseline_version=baseline.model_version if baseline else "",
            slice=slice,
            groups=_groups_of(slice, runs[-1]),
        )
    for dimension in found.recovered:
        if all(_is_undone(opening, run) for opening in openings[dimension] for run in pairings):
            yield RegressionClosed(
                model=evaluation.model, regulation=evaluation.regulation, dimension=dimension, why="recovered"
            )
    yield RunConcluded(
        **_about(exam),
        result="steady" if unseen_gain else _result(found, runs),
        joins_baseline=found.joins_baseline,
        compared=len(runs[0]),
        whole=tuple(slice for slice in comparisons[-1].slices if slice.dimension is None),
        unanswered=_unanswered(pairings),
    )


def _groups_of(slice: Slice, run: Run) -> tuple[str, ...]:
    inside = (
        seen for seen in run if seen.closed == slice.closed and slice.dimension in (None, seen.dimension)
    )
    return tuple(dict.fromkeys(seen.group for seen in inside))


def _is_undone(opening: RegressionConfirmed, run: Pairing) -> bool:
    """Questions added since took the worse version's answers as baseline, and would water its drop down."""
    groups, flipped = set(opening.groups), set(opening.slice.flipped)
    # An imported suite may have been regrouped since.
    own = [seen for seen in run.observations if seen.group in groups or seen.question in flipped]
    # A question that flipped counts as failing until a verdict says otherwise.
    own += [seen for seen in run.unanswered if seen.question in flipped]
    same = compare(seen._replace(dimension="") for seen in own)
    return shows_recovery(same, opening.slice.model_copy(update={"dimension": None}))


def _result(
    found: Conclusion, runs: Sequence[Run]
) -> Literal["first", "steady", "regressed", "improved", "unconfirmed"]:
    if found.regressions:
        return "regressed"
    if found.improved:
        return "improved"
    if len(runs) > 1:
        return "unconfirmed"
    return "steady" if runs[0] else "first"
