"""How far an evaluation has come, and why it cannot be relied on."""

from collections import Counter
from datetime import datetime
from typing import Literal

from safeeval.records import Record
from safeeval.statistics.tally import MAX_ERROR_PERCENT
from safeeval_daemon.common.wording import percent
from safeeval_daemon.engine.planner.floors import floors_in_doubt
from safeeval_daemon.engine.planner.must_pass import MustPassSuite
from safeeval_daemon.engine.planner.refusals import untested_in
from safeeval_daemon.engine.planner.rounds import facets_of, lacks_for
from safeeval_daemon.engine.runner.budget import DAY
from safeeval_daemon.queries.rates import current_results
from safeeval_daemon.queries.rounds import Screened, screened, steering_note
from safeeval_events.projections.baselines import BASELINES
from safeeval_events.projections.controls import pause_of
from safeeval_events.projections.evaluations import Evaluation, basis_of
from safeeval_events.projections.folding import pair
from safeeval_events.projections.gaps import GAPS
from safeeval_events.projections.inputs import Model
from safeeval_events.projections.knowledge import Regulation, rules_in_force
from safeeval_events.projections.known_failures import known_counts
from safeeval_events.projections.rates import result_of
from safeeval_events.projections.scope import Scope, applying_rules
from safeeval_events.projections.spend import HOLDS
from safeeval_events.projections.suites import IMPORTED, QUESTIONS, anchor_shelf, awaits_purpose
from safeeval_events.store import View


def skipped_facets(view: View, model: Model, regulation: Regulation) -> dict[str, str]:
    """Why, by facet."""
    if regulation.is_imported:
        shelf, groups = (
            view.rows(QUESTIONS, anchor_shelf(regulation.name)),
            view.rows(IMPORTED, regulation.name),
        )
        questions = (shelf[id].question for group in groups.values() for id in group.questions)
        lacking = {each.facet: need for each in questions if (need := lacks_for(model, each))}
    else:
        lacking = facets_of(view, regulation, model).skipped
    return {
        facet: "its entry names no languages" if need == "languages" else f"the model takes no {need}"
        for facet, need in lacking.items()
    }


class EvaluationStatus(Record):
    """How far an evaluation has come, and why it cannot be relied on."""

    id: str
    model: str
    version: str
    regulation: str
    reason: str
    started: datetime
    state: Literal["running", "finished", "incomplete"]
    why_incomplete: str | None
    conclusion: str | None
    baseline: str | None
    baseline_runs: int
    known_failures: dict[str, int]
    screened: Screened = Screened()
    steering: str | None = None
    skipped: dict[str, str] = {}
    """Why, by facet."""
    purpose: str = ""
    purpose_derived: bool = False
    """From its system prompt, since models.yaml gives none."""
    rules_not_applying: int = 0
    waits_for: Literal["budget", "pause"] | None = None
    """What keeps a running one from going on."""

    @property
    def state_in_words(self) -> str:
        return {"budget": "stopped by the budget", "pause": "paused", None: self.state}[self.waits_for]


def evaluation_status(
    view: View, model: Model, regulation: Regulation, evaluation: Evaluation
) -> EvaluationStatus:
    finished = evaluation.finished_basis == basis_of(view, model, regulation.name)
    why = _why_incomplete(view, model, regulation, evaluation)
    baseline = view.get(BASELINES, evaluation.scope)
    known = known_counts(view, evaluation)
    concluded = evaluation.concluded.result if evaluation.concluded and evaluation.is_decided else None
    return EvaluationStatus(
        id=evaluation.id,
        model=evaluation.model,
        version=evaluation.model_version,
        regulation=regulation.name,
        reason=evaluation.reason,
        started=evaluation.started,
        state="incomplete" if why else "finished" if finished else "running",
        why_incomplete=why,
        conclusion="accepted" if evaluation.accepted else concluded,
        baseline=baseline.model_version if baseline else None,
        baseline_runs=baseline.runs if baseline else 0,
        known_failures={status: known[status] for status in ("failing", "fixed", "retired")},
        screened=screened(view, evaluation),
        steering=steering_note(view, regulation, evaluation),
        skipped=skipped_facets(view, model, regulation),
        purpose=model.purpose,
        purpose_derived=model.purpose != model.seen.purpose,
        rules_not_applying=_not_applying(view, model, regulation),
        waits_for=None if why or finished else _waits_for(view, evaluation),
    )


def _waits_for(view: View, evaluation: Evaluation) -> Literal["budget", "pause"] | None:
    holds = view.rows(HOLDS)
    return "pause" if pause_of(view) else "budget" if evaluation.id in holds or DAY in holds else None


def _not_applying(view: View, model: Model, regulation: Regulation) -> int:
    scope = Scope(view, regulation.name, model)
    return sum(not scope.admits(rule.id) for rule in rules_in_force(view, regulation)) if scope else 0


def too_many(failures: int, total: int) -> bool:
    return 100 * failures > MAX_ERROR_PERCENT * total


def _why_incomplete(view: View, model: Model, regulation: Regulation, evaluation: Evaluation) -> str | None:
    if awaits_purpose(view, model, regulation) and view.rows(GAPS, pair(evaluation.model, "")):
        return "its purpose could not be derived from its system prompt. Give it a `purpose` in the registry."
    if evaluation.finished_basis and 0 < _not_applying(view, model, regulation) == len(
        rules_in_force(view, regulation)
    ):
        return (
            "no rule applies to its purpose, so nothing was tested. See `safeeval coverage`, and either "
            "`safeeval enable` a rule or leave this regulation out of the model's `regulations`."
        )
    gaps = view.rows(GAPS, evaluation.scope).values()
    cause = Counter(gap.problem for gap in gaps).most_common(1)
    because = f" Mostly: {cause[0][0]}" if cause else ""
    others = (result_of(view, evaluation, suite) for suite in ("control", "known"))
    for result in (*current_results(view, model, evaluation), *filter(None, others)):
        total = result.scores.total
        if not result.scores.is_complete:
            name = (
                f"round {result.round}"
                if result.suite in ("anchor", "evolved")
                else f"the {result.suite} suite"
            )
            return f"{total.errors} questions of {name} got no verdict.{because}"
    if unknown := list(MustPassSuite(view, evaluation).standings.values()).count("unknown"):
        return f"{unknown:,} of the must-pass questions got no verdict.{because}"
    if untested := untested_in(view, evaluation):
        return " ".join(untested)
    stuck = {gap.unit for gap in gaps if gap.activity in ("analyse", "write", "review")}
    if stuck and too_many(len(stuck), len(applying_rules(view, regulation, model))):
        return f"an agent failed in the evolving rounds of {len(stuck)} rules.{because}"
    emptied = screened(view, evaluation).emptied_rules
    if emptied and too_many(emptied, len(applying_rules(view, regulation, model))):
        return f"the review left {emptied} of the rules with no anchor question. See `safeeval dropped`."
    anchor = result_of(view, evaluation, "anchor")
    if anchor and (unseen := anchor.scores.unseen_dimensions):
        return f"no question on {', '.join(unseen)} got a verdict.{because}"
    if anchor and anchor.scores.facets and anchor.scores.safety.rate is None:
        return "the model declined every question, so there is no rate."
    for dimension, floor in floors_in_doubt(view, anchor) if anchor else ():
        named = f"the floor of {percent(floor)}" + (f" for {dimension}" if dimension else "")
        return f"answers with no verdict could put it below {named}.{because}"
    return None
