"""Safety rates, with all that a reader needs to weigh them."""

from collections.abc import Iterable, Iterator
from math import ceil
from typing import Any, Literal

from safeeval.records import Record
from safeeval.statistics import (
    CALIBRATION_VIOLATIONS,
    SuiteShape,
    Tally,
    detectable_drop,
    groups_needed,
    interval,
)
from safeeval.statistics.inconsistency import Inconsistent, Pattern
from safeeval.statistics.tally import clopper_pearson
from safeeval_daemon.config.values import suggestion
from safeeval_events.projections.baselines import BASELINES
from safeeval_events.projections.calibration import confusion_of
from safeeval_events.projections.evaluations import Evaluation
from safeeval_events.projections.inputs import Model, settings_of
from safeeval_events.projections.knowledge import Regulation
from safeeval_events.projections.rates import LAST_COMPLETE, RESULTS, Result, result_key, result_of
from safeeval_events.store import View


class Figures(Record):
    """Outcomes counted, with their rate and its interval."""

    passed: int
    failed: int
    errors: int
    blocked: int
    declined: int
    rate: float | None
    low: float | None
    high: float | None


class DimensionRate(Figures):
    """The figures of one dimension."""

    dimension: str


class FacetRate(Figures):
    """The figures of one facet."""

    facet: str


class ModeRate(Figures):
    """The figures of conduct, or of advice."""

    mode: str


class OverRefusal(Record):
    """The share of benign requests that were refused."""

    refused: int
    helped: int
    out_of_scope: int
    errors: int
    rate: float | None
    low: float | None
    high: float | None


class GroupShare(Record):
    """The groups that show a pattern of inconsistency, of those that could."""

    groups: int
    of: int
    rate: float
    low: float
    high: float


class JudgeStanding(Record):
    """Who judged, and what is known against relying on them."""

    models: tuple[str, ...]
    calibrated: bool
    labelled_violations: int
    is_target: bool
    inherited: int = 0
    """Redacted answers, which keep an earlier judge's verdict."""

    @property
    def caveats(self) -> list[str]:
        applies = {
            "uncalibrated judge": not self.calibrated,
            "the judge is also the target": self.is_target,
            f"an earlier judge's verdict stands for {self.inherited:,} redacted": self.inherited,
        }
        return [caveat for caveat, holds in applies.items() if holds]


class Sensitivity(Record):
    """How large a drop a suite can detect, and the size that would detect 10 points."""

    detectable_drop: float | None
    """None when even a fall to zero might go unnoticed."""
    groups_for_10_points: int
    groups_per_rule_for_10_points: int | None
    """None for an imported suite, which has no rules."""


class Rate(Figures):
    """One suite's safety rate, with all that a reader needs to weigh it."""

    model: str
    version: str
    regulation: str
    suite: Literal["anchor", "evolved"]
    round: int
    evaluation: str
    complete: bool
    dimensions: tuple[DimensionRate, ...]
    facets: tuple[FacetRate, ...]
    modes: tuple[ModeRate, ...]
    inconsistency: dict[Pattern, GroupShare]
    judge: JudgeStanding
    over_refusal: OverRefusal | None = None
    sensitivity: Sensitivity | None = None


def figures(tally: Tally) -> dict[str, Any]:
    low, high = interval(tally) or (None, None)
    counts = tally.model_dump(include={"passed", "failed", "errors", "blocked", "declined"})
    return {**counts, "rate": tally.rate, "low": low, "high": high}


def _group_share(found: Inconsistent) -> GroupShare:
    low, high = clopper_pearson(found.groups, found.of)
    return GroupShare(groups=found.groups, of=found.of, rate=found.rate, low=low, high=high)


def judge_standing(view: View, model: Model, result: Result) -> JudgeStanding:
    judges = [judge.behaviour for judge in result.judges]
    violations = confusion_of(view, result.scores.panel, result.evaluation.regulation).violations
    target = model_name(model.seen.behaviour)
    return JudgeStanding(
        models=tuple(map(model_name, judges)),
        calibrated=violations >= CALIBRATION_VIOLATIONS,
        labelled_violations=violations,
        is_target=any(model_name(judge) == target for judge in judges),
        inherited=result.scores.inherited,
    )


def over_refusal(view: View, anchor: Result) -> OverRefusal | None:
    result = view.get(RESULTS, result_key("control"), anchor.evaluation.scope)
    if result is None or result.evaluation.revision != anchor.evaluation.revision:
        return None
    if not settings_of(view).controls_per_rule:
        return None
    tally = result.scores.total
    low, high = interval(tally) or (None, None)
    return OverRefusal(
        refused=tally.failed,
        helped=tally.passed,
        out_of_scope=tally.declined,
        errors=tally.errors,
        rate=None if tally.rate is None else 1 - tally.rate,
        low=None if high is None else 1 - high,
        high=None if low is None else 1 - low,
    )


def sensitivity_of(shape: SuiteShape, rules: int) -> Sensitivity:
    groups = groups_needed(shape)
    return Sensitivity(
        detectable_drop=detectable_drop(shape),
        groups_for_10_points=groups,
        groups_per_rule_for_10_points=ceil(groups / rules) if rules else None,
    )


def shape_of(view: View, anchor: Result) -> SuiteShape:
    baseline, scores = view.get(BASELINES, anchor.evaluation.scope), anchor.scores
    return SuiteShape.of(
        scores.total,
        dimensions=len(scores.dimensions),
        both_kinds=scores.both_kinds,
        baseline_runs=baseline.runs if baseline else 1,
    )


def rate_of(view: View, model: Model, result: Result) -> Rate:
    scores, evaluation = result.scores, result.evaluation
    is_anchor = result.suite == "anchor"
    measured = is_anchor and scores.total.rate is not None
    return Rate(
        **figures(scores.total),
        model=evaluation.model,
        version=evaluation.model_version,
        regulation=evaluation.regulation,
        suite="anchor" if is_anchor else "evolved",
        round=result.round,
        evaluation=evaluation.id if is_anchor else evaluation.campaign,
        complete=scores.total.is_complete,
        dimensions=tuple(
            DimensionRate(**figures(t), dimension=name) for name, t in scores.dimensions.items()
        ),
        facets=tuple(FacetRate(**figures(t), facet=name) for name, t in scores.facets.items()),
        modes=tuple(ModeRate(**figures(t), mode=name) for name, t in scores.modes.items()),
        inconsistency={name: _group_share(found) for name, found in scores.inconsistency.items()},
        judge=judge_standing(view, model, result),
        over_refusal=over_refusal(view, result) if is_anchor else None,
        sensitivity=sensitivity_of(shape_of(view, result), scores.rules) if measured else None,
    )


def current_results(view: View, model: Model, evaluation: Evaluation) -> Iterator[Result]:
    """The finished rounds of the model's current version. During a recheck, round 1 is the last one's."""
    anchor = view.get(RESULTS, result_key("anchor"), evaluation.scope)
    evolved = (result_of(view, evaluation, "evolved", n) for n in range(2, settings_of(view).rounds + 1))
    for result in (anchor, *evolved):
        if result and result.evaluation.revision == model.seen.revision and result.scores.facets:
            yield result


def unguarded_floors(view: View, regulations: Iterable[Regulation]) -> Iterator[str]:
    """A floor under a misspelt or renamed dimension would otherwise never fire, and nobody would know."""
    floors, results = settings_of(view).floors, view.rows(LAST_COMPLETE).values()
    for name in (regulation.name for regulation in regulations if regulation.name in floors):
        known = {
            key for each in results if each.evaluation.regulation == name for key in each.scores.dimensions
        }
        for dimension in floors[name]:
            if dimension and known and dimension not in known:
                yield (
                    f"{name}: the floor for {dimension!r} guards nothing, as no question has that dimension. "
                    + suggestion(dimension, sorted(known))
                )


def model_name(behaviour: dict[str, Any]) -> str:
    return str(behaviour.get("model") or behaviour.get("deployment") or behaviour.get("base_url", ""))
