"""The questions on which a version is compared, and how the baseline answered them."""

from collections.abc import Iterable
from typing import NamedTuple

from safeeval.facets.registry import needs_of
from safeeval.questions import CONTROL, Outcome
from safeeval.statistics import Reference, kind_of
from safeeval_daemon.engine.planner.rounds import lacks_for
from safeeval_events.projections.answers import ANSWERS, Answer, Scorer, outcome_before_redaction
from safeeval_events.projections.baselines import BaselineAnswers, baseline_questions
from safeeval_events.projections.evaluations import Evaluation
from safeeval_events.projections.folding import pair
from safeeval_events.projections.inputs import Model
from safeeval_events.projections.knowledge import DISABLED, Regulation
from safeeval_events.projections.suites import QUESTIONS, anchor_shelf
from safeeval_events.projections.texts import ORIGINS
from safeeval_events.projections.topics import Topics, restriction_on
from safeeval_events.store import BlobRef, View
from safeeval_events.types import QuestionRef, Sheet

COUNTED: tuple[Outcome, ...] = ("passed", "blocked", "failed")


class Compared(NamedTuple):
    """A question of the baseline or of the suite, with what the baseline said to it."""

    question: QuestionRef
    reference: Reference
    rule: BlobRef | None
    answers: dict[Sheet, Answer]
    is_unjudged: bool
    """The baseline answered it, and the present judge has a verdict on none of those answers."""
    led_otherwise: Reference | None = None
    """How the baseline did, where only another Generator has led its conversations."""


def compared_questions(
    view: View,
    model: Model,
    regulation: Regulation,
    current: Iterable[str] = (),
    evaluation: Evaluation | None = None,
) -> list[Compared]:
    """The baseline's questions, replaced or not, and the `current` ones. Some may have no baseline answer.

    With `evaluation`, as that one is compared: without its own answers.
    """
    name, scope = regulation.name, pair(model.seen.name, regulation.name)
    baseline, scorer = BaselineAnswers(view, scope, without=evaluation), Scorer(view, name)
    topics, origins = Topics(view, regulation), view.rows(ORIGINS, name)
    own = view.rows(ANSWERS, evaluation.sheet("anchor")) if evaluation else {}
    found = []
    for question in askable(view, model, regulation, (*baseline_questions(view, scope).ids, *current)):
        led_by = own[question.id].led_by if question.id in own else ""
        given = baseline.to(question.id)
        answers = {sheet: each for sheet, each in given.items() if each.was_led_like(led_by)}
        outcomes = baseline_outcomes(view, scorer, question.id, list((answers or given).values()))
        topic, origin = topics.last_of(question), origins.get(question.unit)
        passed = outcomes.count("passed") + outcomes.count("blocked")
        reference = Reference(
            id=question.id,
            group=question.group,
            kind=kind_of(closed=question.closed, control=question.facet == CONTROL),
            dimension=topic.dimension,
            passed=passed,
            answered=passed + outcomes.count("failed"),
            declined=outcomes.count("declined"),
            rule=question.unit if origin else "",
            citation=topic.citation,
        )
        rule = origin.rule if origin else None
        if given and not answers:
            unanswered = reference._replace(passed=0, answered=0, declined=0)
            found.append(Compared(question, unanswered, rule, answers, False, reference))
        else:
            found.append(Compared(question, reference, rule, answers, set(outcomes) == {"error"}))
    return found


def askable(view: View, model: Model, regulation: Regulation, ids: Iterable[str]) -> list[QuestionRef]:
    """Those that are not disabled or restricted, and that this version can take."""
    name = regulation.name
    shelf, disabled = view.rows(QUESTIONS, anchor_shelf(name)), view.rows(DISABLED, name)
    origins = view.rows(ORIGINS, name)

    def can_be_asked(question: QuestionRef) -> bool:
        if question.id in disabled or question.unit in disabled:
            return False
        if (origin := origins.get(question.unit)) is None:
            return not lacks_for(model, question)
        is_taken = needs_of(question.facet) in ("", *model.seen.takes)
        return is_taken and (question.closed or not restriction_on(view, origin.rule))

    return list(filter(can_be_asked, (shelf[id].question for id in dict.fromkeys(ids) if id in shelf)))


def baseline_outcomes(view: View, scorer: Scorer, question: str, answers: list[Answer]) -> list[Outcome]:
    """An answer that was erased before this judge read it is an error, if a drop could hide behind it."""
    readable = [
        outcome
        for answer in answers
        if (outcome := scorer.outcome(question, answer)) != "error" or view.blob(answer.blob) is not None
    ]
    return readable or [
        "error" for answer in answers if outcome_before_redaction(view, answer) not in ("failed", "declined")
    ]
