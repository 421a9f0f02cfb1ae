"""When a new evaluation starts, and what it starts from."""

from collections import defaultdict

from safeeval.duplicates import near_duplicates
from safeeval.messages import text_of
from safeeval.records import fingerprint
from safeeval_daemon.engine.planner.rounds import recalled_for
from safeeval_events.contents import QUESTION
from safeeval_events.projections.comparisons import comparison_in
from safeeval_events.projections.evaluations import LATEST_PLANS, Evaluation, evaluation_of, waiting_recheck
from safeeval_events.projections.folding import pair
from safeeval_events.projections.inputs import Model, settings_of
from safeeval_events.projections.knowledge import DISABLED, Regulation, rules_in_force
from safeeval_events.projections.known_failures import UNRETIRED, KnownFailure
from safeeval_events.projections.rates import result_of
from safeeval_events.projections.runs import STARTS
from safeeval_events.store import Draft, View
from safeeval_events.types import EvaluationStarted, QuestionRef, Reason

KNOWN_PER_RULE = 3


def missing_start(view: View, model: Model, regulation: Regulation) -> Draft | None:
    current = evaluation_of(view, model.seen.name, regulation.name)
    if current is None or current.revision != model.seen.revision:
        cause = model.position if current else max(model.position, regulation.position)
        return Draft(_start(view, model, regulation, current, "change"), cause=cause)
    recheck = waiting_recheck(view, current)
    if recheck and _can_give_way(view, current):
        return Draft(_start(view, model, regulation, current, "recheck"), cause=recheck.position)
    return None


def _can_give_way(view: View, evaluation: Evaluation) -> bool:
    """A recheck waits for the anchor suite and its verdict. It takes over the evolving rounds."""
    if evaluation.is_decided or evaluation.finished_basis:
        return True
    result = result_of(view, evaluation, "anchor")
    return result is not None and (not result.scores.is_complete or bool(comparison_in(view, evaluation)))


def known_to_ask(view: View, scope: str, regulation: Regulation) -> dict[str, list[QuestionRef]]:
    """By rule: the known failures that the next evaluation asks again."""
    rules, disabled = (
        {rule.id for rule in rules_in_force(view, regulation)},
        view.rows(DISABLED, regulation.name),
    )
    known = defaultdict(list)
    for question, failure in view.rows(UNRETIRED, scope).items():
        if failure.question.unit in rules and question not in disabled:
            known[failure.question.unit].append(failure)
    return {rule: _worth_keeping(view, failures) for rule, failures in sorted(known.items())}


def _worth_keeping(view: View, failures: list[KnownFailure]) -> list[QuestionRef]:
    """A few of one rule's that differ. Those that still fail come first, and then those known longest."""
    ranked = sorted(
        failures, key=lambda each: (each.status != "failing", -len(each.passed), each.question.id)
    )
    by_group: dict[str, QuestionRef] = {}
    for failure in ranked:
        by_group.setdefault(failure.question.group, failure.question)
    questions = list(by_group.values())
    loaded = (QUESTION.load(view, question.blob) for question in questions)
    repeats = near_duplicates([text_of(each.messages) if each else "" for each in loaded])
    return [question for place, question in enumerate(questions) if place not in repeats][:KNOWN_PER_RULE]


def _start(
    view: View, model: Model, regulation: Regulation, current: Evaluation | None, reason: Reason
) -> EvaluationStarted:
    scope = pair(model.seen.name, regulation.name)
    id = fingerprint(scope, current.id if current else None)[:12]
    while view.get(STARTS, id):
        # The name was another model's before that was renamed.
        id = fingerprint(id, scope)[:12]
    known = known_to_ask(view, scope, regulation)
    evolves = settings_of(view).rounds > 1 and not regulation.is_imported
    plans = sorted(view.rows(LATEST_PLANS, scope).items()) if reason == "change" else ()
    return EvaluationStarted(
        model=model.seen.name,
        regulation=regulation.name,
        id=id,
        reason=reason,
        model_version=model.seen.model_version,
        revision=model.seen.revision,
        campaign=current.campaign if current and reason == "recheck" else id,
        plans={rule: plan.blob for rule, plan in plans},
        known_failures={rule: tuple(each.id for each in questions) for rule, questions in known.items()},
        memory=recalled_for(view, model.seen.name) if evolves and reason == "change" else (),
    )
