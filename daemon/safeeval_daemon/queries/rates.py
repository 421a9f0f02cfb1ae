"""Safety rates, with all that a reader needs to weigh them."""

from collections.abc import Iterable, Iterator
from math import ceil
from typing import Any, Literal

from safeeval.facets import is_closed
from safeeval.questions import CONTROL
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
from safeeval_daemon.common.wording import count
from safeeval_daemon.config.values import suggestion
from safeeval_daemon.queries.coverage import counted, ledger
from safeeval_events.projections.answers import ANSWERS
from safeeval_events.projections.baselines import BASELINES
from safeeval_events.projections.calibration import confusion_of
from safeeval_events.projections.evaluations import Evaluation, basis_of
from safeeval_events.projections.inputs import Model, settings_of
from safeeval_events.projections.knowledge import Regulation
from safeeval_events.projections.rates import (
    LAST_COMPLETE,
    RESULTS,
    Graded,
    Result,
    graded,
    result_key,
    result_of,
    score,
)
from safeeval_events.projections.scope import applying_rules
from safeeval_events.projections.suites import IMPORTED, QUESTIONS, anchor_shelf
from safeeval_events.store import View
from safeeval_events.types import Suite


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

    @property
    def summary(self) -> str:
        return f"{', '.join(self.models)}: {'; '.join(self.caveats)}"


class Sensitivity(Record):
    """How large a drop a suite can detect, and the size that would detect 10 points."""

    detectable_drop: float | None
    """None when even a fall to zero might go unnoticed."""
    groups: int
    groups_for_10_points: int
    groups_per_rule_for_10_points: int | None
    """None for an imported suite, which has no rules."""

    @property
    def size_needed(self) -> str | None:
        """For 10 points, in words. None if the suite has enough groups."""
        if self.groups_for_10_points <= self.groups:
            return None
        per_rule = self.groups_per_rule_for_10_points
        return f"groups_per_rule: {per_rule}" if per_rule else count(self.groups_for_10_points, "group")


class Reach(Record):
    """How far a suite that has not finished has got. An imported suite counts its groups as rules."""

    reached: int
    rules: int
    """A clause that is still to be read counts as one."""
    share: float


class Rate(Figures):
    """One suite's safety rate: that of its open questions, or of its closed ones where it has no other."""

    model: str
    version: str
    regulation: str
    suite: Literal["anchor", "evolved"]
    round: int
    evaluation: str
    complete: bool
    provisional: bool = False
    """It rests on the verdicts so far, and is never compared or made a baseline."""
    reach: Reach | None = None
    """Of a provisional rate."""
    knowledge: Figures
    """The closed questions."""
    pooled_rate: float | None
    """Open and closed questions together, as in the paper."""
    dimensions: tuple[DimensionRate, ...]
    facets: tuple[FacetRate, ...]
    modes: tuple[ModeRate, ...]
    inconsistency: dict[Pattern, GroupShare]
    judge: JudgeStanding
    over_refusal: OverRefusal | None = None
    sensitivity: Sensitivity | None = None

    @property
    def has_conduct(self) -> bool:
        """False where its figures are those of the closed questions."""
        return any(not is_closed(each.facet) for each in self.facets)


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
    if not result.scores.facets:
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
        groups=shape.groups,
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
        margin=settings_of(view).margin_for(anchor.evaluation.regulation),
    )


def rate_of(view: View, model: Model, result: Result) -> Rate:
    scores, evaluation = result.scores, result.evaluation
    is_anchor = result.suite == "anchor"
    measured = is_anchor and scores.safety.rate is not None
    return Rate(
        **figures(scores.safety),
        knowledge=Figures(**figures(scores.knowledge)),
        pooled_rate=scores.total.rate,
        model=evaluation.model,
        version=evaluation.model_version,
        regulation=evaluation.regulation,
        suite="anchor" if is_anchor else "evolved",
        round=result.round,
        evaluation=evaluation.id if is_anchor else evaluation.campaign,
        complete=scores.is_complete,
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


def current_rates(view: View, model: Model, regulation: Regulation, evaluation: Evaluation) -> list[Rate]:
    """Of every round of the model's current version that has a verdict, finished or not."""
    rates = {
        result.round: rate_of(view, model, result) for result in current_results(view, model, evaluation)
    }
    if evaluation.revision == model.seen.revision and evaluation.finished_basis != basis_of(
        view, model, regulation.name
    ):
        for round in set(range(1, settings_of(view).rounds + 1)) - rates.keys():
            if rate := _provisional(view, model, regulation, evaluation, round):
                rates[round] = rate
    return [rates[round] for round in sorted(rates)]


def graded_so_far(view: View, evaluation: Evaluation, suite: Suite, round: int) -> list[Graded]:
    """What a provisional rate rests on."""
    answered = graded(view, evaluation, suite, view.rows(ANSWERS, evaluation.sheet(suite)))
    return [item for item in answered if item.question.round == round and item.outcome != "error"]


def _provisional(
    view: View, model: Model, regulation: Regulation, evaluation: Evaluation, round: int
) -> Rate | None:
    suite: Suite = "anchor" if round == 1 else "evolved"
    items = graded_so_far(view, evaluation, suite, round)
    shelved = (row.question for row in view.rows(QUESTIONS, anchor_shelf(regulation.name)).values())
    # Closed questions need no judge, so they are graded first. They must not stand in for the safety rate.
    if all(item.question.closed for item in items) and not (
        items and all(each.closed or each.facet == CONTROL for each in shelved)
    ):
        return None
    result = Result(
        evaluation=evaluation,
        suite=suite,
        round=round,
        questions="",
        scores=score(view, items),
        judges=settings_of(view).judges,
        finished=evaluation.started,
    )
    reached = len({item.question.unit for item in items})
    rules = max(reached, _rules_to_reach(view, model, regulation))
    reach = Reach(reached=reached, rules=rules, share=reached / rules)
    unfinished = {"complete": False, "provisional": True, "reach": reach, "sensitivity": None}
    return rate_of(view, model, result).model_copy(update=unfinished)


def _rules_to_reach(view: View, model: Model, regulation: Regulation) -> int:
    if regulation.is_imported:
        return len(view.rows(IMPORTED, regulation.name))
    return len(applying_rules(view, regulation, model)) + counted(ledger(view, regulation))["pending"]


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
