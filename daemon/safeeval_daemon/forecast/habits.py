"""How a model has answered so far, under any regulation. Much of the cost of its next run turns on that."""

from dataclasses import dataclass
from statistics import fmean

from safeeval.statistics import Kind
from safeeval.statistics.drops import noise_of
from safeeval.statistics.order import KINDS
from safeeval_daemon.engine.planner.inquiries.failures import current_evaluations
from safeeval_daemon.engine.planner.references import compared_questions
from safeeval_events.projections.evaluations import LATEST_PLANS
from safeeval_events.projections.inputs import Model
from safeeval_events.store import View

_WEAK_RULES, _RULES = 1, 3
"""What is assumed of a model that was never asked. It weighs as much as so many rules that were."""
_NEW_WORDS = 0.5


@dataclass(frozen=True)
class Habits:
    """What a model's earlier answers lead one to expect."""

    weak_share: float
    """Of the rules, which then get larger rounds."""
    noise: dict[Kind, float]
    """The variance of an answer, for the kinds whose questions it has been asked twice."""
    new_words: dict[Kind, float]
    """The share of its repeated answers that need a verdict, as they are not the same word for word."""


def habits_of(view: View, model: Model) -> Habits:
    evaluations = list(current_evaluations(view, model))
    plans = (plan for _, each in evaluations for plan in view.rows(LATEST_PLANS, each.scope).values())
    weak = [bool(plan.found.broke) for plan in plans if plan.found]
    questions = (
        each for regulation, _ in evaluations for each in compared_questions(view, model, regulation)
    )
    repeated = [each for each in questions if each.reference.answered > 1]
    noise, new_words = {}, dict.fromkeys(KINDS, _NEW_WORDS)
    for kind in KINDS:
        if own := [each for each in repeated if each.reference.kind == kind]:
            noise[kind] = fmean(noise_of(each.reference.passed, each.reference.answered) for each in own)
            new_words[kind] = fmean(
                (len({answer.blob for answer in each.answers.values()}) - 1) / (len(each.answers) - 1)
                for each in own
            )
    return Habits((_WEAK_RULES + sum(weak)) / (_RULES + len(weak)), noise, new_words)
