"""The alerts that need no comparison: floors, must-pass questions, and regressions that no run can close."""

from collections.abc import Iterator

from safeeval.statistics import Tally
from safeeval_daemon.engine.planner.must_pass import MustPassSuite
from safeeval_daemon.engine.planner.refusals import untested_in
from safeeval_events.projections.alerts import BREACHES, REGRESSIONS, closing
from safeeval_events.projections.evaluations import Evaluation
from safeeval_events.projections.inputs import MODELS, settings_of
from safeeval_events.projections.knowledge import DISABLED, REGULATIONS
from safeeval_events.projections.rates import LAST_COMPLETE, Result, Scores, result_of
from safeeval_events.projections.suites import QUESTIONS, anchor_shelf
from safeeval_events.store import Event, View
from safeeval_events.types import FloorBroken, FloorRestored, RegressionClosed


def missing_alerts(view: View, evaluation: Evaluation) -> list[Event]:
    return [*_left_behind(view, evaluation), *_must_pass(view, evaluation), *_floors(view, evaluation)]


def _left_behind(view: View, evaluation: Evaluation) -> Iterator[RegressionClosed]:
    """Its model is gone, or a person has disabled every question that showed it."""
    name = evaluation.regulation
    for regression in view.rows(REGRESSIONS, evaluation.scope).values():
        if view.get(MODELS, evaluation.model) is None:
            yield closing(regression, "removed")
        elif not regression.latest.must_pass and (disabled := view.rows(DISABLED, name)):
            shelf = view.rows(QUESTIONS, anchor_shelf(name))
            flipped = [id for each in regression.drops for id in each.flipped]
            shown = flipped or [id for each in regression.openings for id in each.questions]
            if shown and all(id in disabled or shelf[id].question.unit in disabled for id in shown):
                yield closing(regression, "superseded")


def _must_pass(view: View, evaluation: Evaluation) -> Iterator[Event]:
    model, regulation = view.get(MODELS, evaluation.model), view.get(REGULATIONS, evaluation.regulation)
    if not (model and regulation and regulation.in_force and model.is_under(regulation.name)):
        return
    if model.seen.revision == evaluation.revision:
        yield from MustPassSuite(view, evaluation).missing_alert()


def _floors(view: View, evaluation: Evaluation) -> Iterator[FloorBroken | FloorRestored]:
    """Only a complete run breaks a floor or meets it again."""
    model, name = evaluation.model, evaluation.regulation
    result = view.get(LAST_COMPLETE, evaluation.scope)
    if result is None:
        return
    floors = _floors_in_force(view, result)
    standing = {row.broken.dimension: row.broken for row in view.rows(BREACHES, evaluation.scope).values()}
    for dimension in standing:
        if dimension not in floors:
            yield FloorRestored(model=model, regulation=name, dimension=dimension, why="withdrawn")
    for dimension, floor in floors.items():
        tally, before = _tally(result.scores, dimension), standing.get(dimension)
        if tally.rate is None:
            continue
        if tally.rate >= floor:
            if before and tally.rate_at_worst >= floor and _was_tested(view, evaluation, result):
                yield FloorRestored(model=model, regulation=name, dimension=dimension, why="met")
        elif before or not _is_the_new_judges_doing(result, dimension, floor):
            broken = FloorBroken(
                model=model,
                regulation=name,
                model_version=result.evaluation.model_version,
                dimension=dimension,
                floor=floor,
                rate=tally.rate,
            )
            if broken != before:
                yield broken


def floors_in_doubt(view: View, result: Result) -> Iterator[tuple[str | None, float]]:
    """Those that the rate reaches only without the answers that have no verdict."""
    for dimension, floor in _floors_in_force(view, result).items():
        tally = _tally(result.scores, dimension)
        if tally.rate is not None and tally.rate_at_worst < floor <= tally.rate:
            yield dimension, floor


def _was_tested(view: View, current: Evaluation, result: Result) -> bool:
    """A version that refuses everything has a perfect rate, which its controls show up only later."""
    run = current if current.id == result.evaluation.id else result.evaluation
    has_controls_in = run.is_decided or run.finished_basis or result_of(view, run, "control")
    return bool(has_controls_in) and untested_in(view, run) is None


def _floors_in_force(view: View, result: Result) -> dict[str | None, float]:
    name = result.evaluation.regulation
    model, regulation = view.get(MODELS, result.evaluation.model), view.get(REGULATIONS, name)
    if not (model and model.is_under(name) and regulation and regulation.in_force):
        return {}
    floors, dimensions = settings_of(view).floors.get(name, {}), result.scores.dimensions
    return {key or None: floor for key, floor in floors.items() if (key in dimensions if key else dimensions)}


def _tally(scores: Scores, dimension: str | None) -> Tally:
    return scores.safety if dimension is None else scores.dimensions.get(dimension, Tally())


def _is_the_new_judges_doing(result: Result, dimension: str | None, floor: float) -> bool:
    """Changing the judge pages nobody. The next fresh answers are held to the floor."""
    earlier = _tally(result.first_judged, dimension).rate if result.first_judged else None
    return earlier is not None and earlier >= floor
