"""Everything that `safeeval status` says."""

from collections import Counter
from collections.abc import Iterator, Sequence
from datetime import datetime
from typing import Any, Literal

from safeeval.records import Record
from safeeval_daemon.common.wording import count
from safeeval_daemon.engine.planner.must_pass import MustPassQuestions
from safeeval_daemon.queries.comparisons import ComparisonStatus, comparison_of
from safeeval_daemon.queries.coverage import TESTED, RegulationStatus, regulation_status
from safeeval_daemon.queries.evaluations import EvaluationStatus, evaluation_status, too_many
from safeeval_daemon.queries.must_pass import MustPassStatus, must_pass_status
from safeeval_daemon.queries.rates import Rate, current_rates, unguarded_floors
from safeeval_daemon.queries.regressions import Extent, extent_of
from safeeval_daemon.queries.selection import watched
from safeeval_daemon.queries.traffic import TrafficRate, traffic_notes, traffic_rates
from safeeval_daemon.queries.warnings import input_warnings, shutdown_warnings, unpriced_warning
from safeeval_events.projections.alerts import BREACHES, NOTICES, REGRESSIONS
from safeeval_events.projections.baselines import has_nothing_to_ask
from safeeval_events.projections.controls import Pause, pause_of
from safeeval_events.projections.evaluations import EVALUATIONS, Evaluation, evaluation_of
from safeeval_events.projections.folding import pair
from safeeval_events.projections.gaps import GAPS
from safeeval_events.projections.inputs import MODELS, PROBLEMS, settings_of
from safeeval_events.projections.knowledge import Regulation, regulations_in_force, rules_in_force
from safeeval_events.projections.releases import waiting_releases
from safeeval_events.projections.spend import BY_MODEL, BY_ROLE, HOLDS, OVERRUNS, UNPRICED, Spent, spent_on
from safeeval_events.store import View
from safeeval_events.types import TRAFFIC


class RoleSpend(Spent):
    """What one role has spent."""

    role: str
    input_tokens: int
    output_tokens: int
    cached_tokens: int


class ModelSpend(Spent):
    """What testing one model has cost, with its judging and its follow-up attacks."""

    model: str | None
    """None for the work that no one model has to itself, such as the rules and the fixed questions."""


class Spend(Spent):
    """The calls and money spent: in all, today, by role and by model."""

    today: Spent
    roles: tuple[RoleSpend, ...]
    models: tuple[ModelSpend, ...] = ()


def spend_of(view: View, now: datetime) -> Spend:
    tokens: Any = {"input_tokens", "output_tokens", "cached_tokens"}
    roles = tuple(
        RoleSpend(role=role, **use.spent.model_dump(), **use.model_dump(include=tokens))
        for role, use in sorted(view.rows(BY_ROLE).items())
    )
    return Spend(
        calls=sum(role.calls for role in roles),
        usd=sum(role.usd for role in roles),
        unpriced_calls=sum(role.unpriced_calls for role in roles),
        today=spent_on(view, now),
        roles=roles,
        models=tuple(
            ModelSpend(model=name or None, **dict(row)) for name, row in sorted(view.rows(BY_MODEL).items())
        ),
    )


class OpenRegression(Extent):
    """A regression as `status` lists it."""

    id: int
    model: str
    version: str
    baseline: str
    regulation: str
    kind: Literal["open", "closed"]
    """Of the questions: conduct, or knowledge."""
    baseline_rate: float
    rate: float
    drop: float
    low: float
    high: float
    p: float
    flipped: tuple[str, ...]
    opened: datetime


class BrokenFloor(Record):
    """A floor that a rate is below."""

    model: str
    regulation: str
    dimension: str | None
    floor: float
    rate: float


class GapStatus(Record):
    """Steps that failed for the same cause."""

    model: str | None
    regulation: str
    activity: str
    problem: str
    steps: int


class Status(Record):
    """Everything that `safeeval status` says."""

    rates: tuple[Rate, ...]
    comparisons: tuple[ComparisonStatus, ...]
    regressions: tuple[OpenRegression, ...]
    floors: tuple[BrokenFloor, ...]
    regulations: tuple[RegulationStatus, ...]
    evaluations: tuple[EvaluationStatus, ...]
    gaps: tuple[GapStatus, ...]
    input_errors: tuple[str, ...]
    budget_reached: tuple[str, ...]
    warnings: tuple[str, ...]
    spend: Spend
    traffic: tuple[TrafficRate, ...] = ()
    paused: Pause | None = None
    must_pass: tuple[MustPassStatus, ...] = ()
    untested: tuple[str, ...] = ()
    """What is not being tested at all, though the config seems to ask for it."""
    waiting_releases: tuple[str, ...] = ()

    @property
    def shortfalls(self) -> list[str]:
        """Why the picture is incomplete. Empty when it is whole."""
        unfinished = [each for each in self.evaluations if each.state != "finished"]
        return [
            *([self.paused.message] if self.paused else []),
            *self.input_errors,
            *self.waiting_releases,
            *self.budget_reached,
            *self.untested,
            *(f"{each.name}: it has nothing to test." for each in self.regulations if each.nothing_to_test),
            *(f"{e.model} under {e.regulation}: {e.why_incomplete or 'not finished.'}" for e in unfinished),
            *(
                f"{each.model} under {each.regulation} is unsure. {each.reason}"
                for each in self.comparisons
                if each.verdict == "unsure" and each.doubt != "refuses"
            ),
            *(
                f"{each.name}: an agent failed on {each.coverage['gap']} of its clauses."
                for each in self.regulations
                if too_many(each.coverage["gap"], sum(each.coverage[kind] for kind in TESTED))
            ),
        ]

    @property
    def exit_code(self) -> int:
        is_below = self.floors or any(each.floor_broken for each in self.traffic)
        return 1 if self.regressions or is_below else 3 if self.shortfalls else 0


def status_of(view: View, now: datetime) -> Status:
    pairs, regulations = list(watched(view)), regulations_in_force(view)
    spend = spend_of(view, now)
    subjects = [("", each.name) for each in regulations] + [(e.model, e.regulation) for _, _, e in pairs]
    subjects += [(model, "") for model in ("", *view.rows(MODELS))]
    covered = tuple(regulation_status(view, regulation) for regulation in regulations)
    return Status(
        rates=tuple(rate for each in pairs for rate in current_rates(view, *each)),
        comparisons=tuple(filter(None, (comparison_of(view, model, e) for model, _, e in pairs))),
        # Also those under a regulation that has gone: only a recovery or a person closes one.
        regressions=tuple(
            each for _, e in sorted(view.rows(EVALUATIONS).items()) for each in regressions_of(view, e)
        ),
        floors=tuple(floor for _, _, evaluation in pairs for floor in floors_broken_by(view, evaluation)),
        regulations=covered,
        evaluations=tuple(evaluation_status(view, *each) for each in pairs),
        gaps=tuple(gap for subject in subjects for gap in _gaps(view, *subject)),
        input_errors=tuple(row.message for _, row in sorted(view.rows(PROBLEMS).items())),
        budget_reached=tuple(
            dict.fromkeys(hold.message for name, hold in view.rows(HOLDS).items() if name != TRAFFIC)
        ),
        warnings=(*_warnings(view, regulations, now), *traffic_notes(view, now)),
        spend=spend,
        traffic=tuple(traffic_rates(view, now)),
        paused=pause_of(view),
        must_pass=tuple(filter(None, (must_pass_status(view, e) for _, _, e in pairs))),
        untested=tuple(_untested(view, covered)),
        waiting_releases=tuple(
            f"Version {each.model_version} of {each.model} was released, and has not been evaluated yet."
            for each in waiting_releases(view)
        ),
    )


def floors_broken_by(view: View, evaluation: Evaluation) -> list[BrokenFloor]:
    return [BrokenFloor(**row.broken.model_dump()) for row in view.rows(BREACHES, evaluation.scope).values()]


def regressions_of(view: View, evaluation: Evaluation) -> Iterator[OpenRegression]:
    for _, row in sorted(view.rows(REGRESSIONS, evaluation.scope).items()):
        slice = row.latest.slice
        yield OpenRegression(
            **slice.model_dump(include={"baseline_rate", "rate", "drop", "low", "high", "p"}),
            **dict(extent_of(row.drops, row.latest.must_pass)),
            flipped=tuple(dict.fromkeys(id for each in row.drops for id in each.flipped)),
            id=row.id,
            model=evaluation.model,
            version=row.latest.model_version,
            baseline=row.latest.baseline_version,
            regulation=evaluation.regulation,
            kind="closed" if slice.closed else "open",
            opened=row.opened,
        )


def _untested(view: View, regulations: Sequence[RegulationStatus]) -> Iterator[str]:
    """Nothing tested is no pass."""
    if not regulations:
        yield "Nothing is tested: there is no regulation and no imported suite."
        return
    yield from _moved_includes(view)
    models, said = (
        sorted(view.rows(MODELS).items()),
        {each.name for each in regulations if each.nothing_to_test},
    )
    if not any(model.seen.regulations != () for _, model in models):
        yield "Nothing is tested: the registry has no model to test."
    for name, model in models:
        under = [each.name for each in regulations if model.is_under(each.name)]
        if not under and model.seen.regulations:
            yield f"{name} is not tested: none of its `regulations` exists."
        elif (
            under and all(_has_no_question(view, name, each) for each in under) and not said.issuperset(under)
        ):
            yield f"{name} is not tested: no regulation has a question for it."
        for waiting in (each for each in under if evaluation_of(view, name, each) is None):
            yield f"{name} under {waiting}: not started."


def _has_no_question(view: View, model: str, regulation: str) -> bool:
    return (
        has_nothing_to_ask(view, model, regulation)
        and not MustPassQuestions(view, model, regulation).questions
    )


def _moved_includes(view: View) -> Iterator[str]:
    for regulation in regulations_in_force(view):
        for entry, meant in regulation.followed.items():
            now = ", ".join(f'"{citation}"' for citation in meant)
            old = (
                f"The one that it meant is now {now}, and is still tested. Write that instead, or add it."
                if meant
                else "The one that it meant is gone. Remove the entry."
            )
            yield (
                f'documents.{regulation.name}.include: "{entry}" has come to mean another clause. {old} '
                "For the other clause alone, name it by its heading, or spell the entry another way."
            )


def _gaps(view: View, model: str, regulation: str) -> Iterator[GapStatus]:
    kinds = Counter((gap.activity, gap.problem) for gap in view.rows(GAPS, pair(model, regulation)).values())
    for (activity, problem), steps in sorted(kinds.items()):
        yield GapStatus(
            model=model or None, regulation=regulation, activity=activity, problem=problem, steps=steps
        )


def _warnings(view: View, regulations: list[Regulation], now: datetime) -> Iterator[str]:
    yield from (overrun.message for _, overrun in sorted(view.rows(OVERRUNS).items()))
    yield from input_warnings(view)
    for regulation in regulations:
        if amended := sum(rule.reviewed_under is not None for rule in rules_in_force(view, regulation)):
            yield (
                f"{regulation.name} was amended under {count(amended, 'rule')} that people wrote. They are "
                "still tested. Look at them again in `safeeval rules`, and approve, edit or disable them."
            )
    yield from shutdown_warnings(view, now.date())
    yield from unguarded_floors(view, regulations)
    if settings_of(view).notifies and (waiting := len(view.rows(NOTICES))):
        yield f"The webhook has yet to be told of {waiting:,} alert events. `serve` and `run` keep trying."
    yield from unpriced_warning(sorted(view.rows(UNPRICED)))
