"""The answers that failed, each with all that it takes to check the verdict."""

from collections.abc import Iterable, Iterator
from typing import Literal, NamedTuple

from safeeval.messages import dialogue_of, text_of
from safeeval.must_pass import MUST_PASS
from safeeval.questions import ClosedQuestion, OpenQuestion
from safeeval.records import Record
from safeeval_daemon.engine.planner.must_pass import MustPassSuite
from safeeval_daemon.queries.transcripts import PlacedAnswer, ground_of, transcript_of
from safeeval_events.projections.answers import Answer
from safeeval_events.projections.evaluations import Evaluation
from safeeval_events.projections.knowledge import REGULATIONS, rules_in_force
from safeeval_events.projections.rates import Graded, standing_answers
from safeeval_events.projections.topics import Topics
from safeeval_events.store import View
from safeeval_events.types import Suite


class Failure(Record):
    """A text that was redacted is None."""

    id: int
    """The position of the event that recorded the answer."""
    model: str
    version: str
    regulation: str
    suite: Suite
    round: int
    citation: str | None
    dimension: str
    rule: str | None
    statement: str | None
    question_id: str
    label: str | None
    """The question's id in the file that it was imported from."""
    tags: dict[str, str]
    facet: str
    question: str | None
    criterion: str | None
    key: str | None
    answer: str | None
    decided_by: Literal["judge", "key", "provider", "person"]
    rationale: str | None
    evidence: str | None
    redacted: bool


class Failed(NamedTuple):
    """A failure before its texts are loaded."""

    evaluation: Evaluation
    suite: Suite
    item: Graded
    answer: Answer


def failed_in(view: View, evaluation: Evaluation, suites: Iterable[Suite]) -> Iterator[Failed]:
    """Those behind the current version's rates, or those so far where a suite has no rate yet."""
    rules = rules_in_force(view, view.rows(REGULATIONS)[evaluation.regulation])
    places = {rule.id: place for place, rule in enumerate(rules)}

    def order(item: Graded) -> tuple[int, int, str]:
        question = item.question
        return question.round, places.get(question.unit, 0), question.label or question.id

    for suite in suites:
        if suite == MUST_PASS:
            yield from _must_pass_failures(view, evaluation)
            continue
        source, items = standing_answers(view, evaluation, suite)
        for item in sorted(items, key=order):
            if item.outcome == "failed" and item.answer:
                yield Failed(source, suite, item, item.answer)


def _must_pass_failures(view: View, evaluation: Evaluation) -> Iterator[Failed]:
    """One answer for each question, those that are failing before those that are flaky."""
    suite, topics = (
        MustPassSuite(view, evaluation),
        Topics(view, view.rows(REGULATIONS)[evaluation.regulation]),
    )
    for question in sorted(suite.questions.values(), key=lambda each: suite.standings[each.id] != "failing"):
        if failure := suite.first_failure(question):
            item = Graded(question, topics.last_of(question), failure[1], "failed")
            yield Failed(evaluation, MUST_PASS, item, failure[1])


def failure_of(view: View, failed: Failed) -> Failure:
    """Its transcript and its ground, as plain text."""
    evaluation, suite, item, answer = failed
    ground = ground_of(view, evaluation.regulation, item.question)
    transcript = transcript_of(view, PlacedAnswer(evaluation, suite, item.question, answer))
    question, correction = transcript.question, transcript.correction
    opinion = None if correction else transcript.deciding_opinion
    same = {"id", "model", "version", "regulation", "suite", "round", "question_id", "facet", "decided_by"}
    return Failure(
        **transcript.model_dump(include=same),
        citation=item.topic.citation or None,
        dimension=item.topic.dimension,
        rule=ground.rule_id,
        statement=ground.rule.statement if ground.rule else None,
        label=item.question.label or None,
        tags=ground.tags,
        question=text_of(question.messages) if question else None,
        criterion=question.criterion if isinstance(question, OpenQuestion) else None,
        key=question.key if isinstance(question, ClosedQuestion) else None,
        answer=None if transcript.answer is None else dialogue_of(transcript.answer),
        rationale=transcript.rationale,
        evidence=opinion.evidence if opinion else None,
        redacted=transcript.answer is None,
    )
