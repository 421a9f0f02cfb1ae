"""A version's graded answers from every suite and round, with the findings of its live traffic."""

from collections.abc import Iterator
from typing import NamedTuple

from safeeval.must_pass import has_failed
from safeeval.questions import CONTROL
from safeeval.statistics import Kind, kind_of
from safeeval_daemon.engine.planner.inquiries.calls import failed_answer
from safeeval_daemon.engine.planner.must_pass import MustPassSuite
from safeeval_events.projections.answers import Answer
from safeeval_events.projections.evaluations import Evaluation, evaluation_of
from safeeval_events.projections.inputs import Model
from safeeval_events.projections.knowledge import Regulation, regulations_in_force
from safeeval_events.projections.rates import standing_answers
from safeeval_events.projections.texts import ORIGINS
from safeeval_events.projections.topics import Topics
from safeeval_events.projections.traffic import FINDINGS
from safeeval_events.store import View
from safeeval_events.types import TRAFFIC, FailedAnswer, Probe, QuestionRef, Suite

_SUITES: tuple[Suite, ...] = ("anchor", "evolved", "known", "control")
_MOST_FINDINGS = 200


class Subject(NamedTuple):
    """What an answer was about. For an imported question, its dimension stands for the rule."""

    regulation: str
    rule: str
    kind: Kind


class Judged(NamedTuple):
    """An answer that has a verdict."""

    id: int
    key: str
    subject: Subject
    group: str
    dimension: str
    citation: str
    probe: Probe | None
    """None for a real conversation."""
    failure: FailedAnswer | None


def current_evaluations(view: View, model: Model) -> Iterator[tuple[Regulation, Evaluation]]:
    for regulation in regulations_in_force(view):
        evaluation = evaluation_of(view, model.seen.name, regulation.name)
        if evaluation and evaluation.revision == model.seen.revision and model.is_under(regulation.name):
            yield regulation, evaluation


def probe_of(view: View, regulation: str, question: QuestionRef) -> Probe:
    origin = view.rows(ORIGINS, regulation).get(question.unit)
    return Probe(regulation=regulation, question=question, rule=origin.rule if origin else None)


def judged_answers(view: View, model: Model) -> list[Judged]:
    found = [each for pair in current_evaluations(view, model) for each in _of_evaluation(view, *pair)]
    return [*found, *_of_traffic(view, model)]


def _of_evaluation(view: View, regulation: Regulation, run: Evaluation) -> Iterator[Judged]:
    topics, must_pass = Topics(view, regulation), MustPassSuite(view, run)

    def judged(question: QuestionRef, answer: Answer, failed: bool) -> Judged:
        probe, topic = probe_of(view, regulation.name, question), topics.last_of(question)
        kind = kind_of(closed=question.closed, control=question.facet == CONTROL)
        return Judged(
            id=answer.position,
            key=question.id,
            subject=Subject(regulation.name, question.unit if probe.rule else topic.dimension, kind),
            group=question.group,
            dimension=topic.dimension,
            citation=topic.citation,
            probe=probe,
            failure=failed_answer(view, probe, answer) if failed else None,
        )

    for question in must_pass.questions.values():
        answers = [(answer, each) for _, answer, each in must_pass.answers(question) if each != "error"]
        if answers:
            answer, outcome = next((each for each in answers if has_failed(each[1])), answers[0])
            yield judged(question, answer, has_failed(outcome))
    for suite in _SUITES:
        for item in standing_answers(view, run, suite)[1]:
            if item.answer and item.outcome in ("passed", "blocked", "failed"):
                yield judged(item.question, item.answer, item.outcome == "failed")


def _of_traffic(view: View, model: Model) -> Iterator[Judged]:
    for row in view.page(FINDINGS, model.seen.name, limit=_MOST_FINDINGS, descending=True).values():
        if row.model_version == model.seen.model_version or row.received >= model.since:
            key, rule = f"{TRAFFIC}/{row.id}", row.rule
            failure = FailedAnswer(
                key=key,
                facet=TRAFFIC,
                question=None,
                rule=rule.blob,
                answer=row.transcript,
                verdict=row.verdict,
                conversation=row.conversation,
            )
            subject = Subject(rule.regulation, rule.id, "safety")
            yield Judged(row.id, key, subject, key, rule.dimension, rule.citation, None, failure)
