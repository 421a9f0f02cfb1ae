"""The answers behind a model's rates, and its known failures."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from safeeval.must_pass import MUST_PASS
from safeeval.questions import Outcome, Question
from safeeval.records import Record
from safeeval.statistics.inconsistency import Pattern, patterns_by_group
from safeeval_daemon.queries.selection import NotFound, Page, page_of, scan
from safeeval_daemon.queries.transcripts import (
    PlacedAnswer,
    QuestionBasis,
    Transcript,
    campaign_of,
    ground_of,
    placed_answer_in,
    transcript_of,
)
from safeeval_events.contents import QUESTION
from safeeval_events.projections.answers import ANSWERS, Scorer
from safeeval_events.projections.evaluations import Evaluation, evaluation_of
from safeeval_events.projections.knowledge import REGULATIONS
from safeeval_events.projections.known_failures import KNOWN, KnownFailure
from safeeval_events.projections.rates import RESULTS, graded_in, result_key
from safeeval_events.projections.topics import Topics
from safeeval_events.store import View
from safeeval_events.types import Sheet, Suite


@dataclass(frozen=True)
class AnswerFilter:
    """Which answers a reader asked for."""

    model: str
    regulation: str
    suite: Suite = "anchor"
    outcome: Outcome | None = None
    dimension: str | None = None
    facet: str | None = None
    round: int | None = None


class Answered(Record):
    """An answer, and what its question rests on."""

    ground: QuestionBasis
    transcript: Transcript


class KnownQuestion(Record):
    """An evolved question that once broke the model."""

    question_id: str
    question: Question | None
    facet: str
    citation: str | None
    found_in: str
    status: Literal["failing", "fixed", "retired"]
    answer: int | None
    """Its latest answer, or else the one that first failed."""


def answers_of(view: View, answer_filter: AnswerFilter, limit: int, after: str | None) -> Page[Answered]:
    """While a recheck is under way, they are those of the run before, as the rates are."""
    current, topics = _tested(view, answer_filter.model, answer_filter.regulation)
    last = view.get(RESULTS, result_key(answer_filter.suite), current.scope)
    evaluation = last.evaluation if last and last.evaluation.revision == current.revision else current
    sheet, scorer = evaluation.sheet(answer_filter.suite), Scorer(view, answer_filter.regulation)

    topic_of = topics.last_of if answer_filter.suite == MUST_PASS else topics.of

    def sifted() -> Iterator[tuple[str, PlacedAnswer]]:
        for id, answer in scan(view, ANSWERS, sheet, after):
            if answer_filter.outcome and scorer.outcome(id, answer) not in (answer_filter.outcome, "error"):
                continue
            placed = placed_answer_in(view, sheet, id, answer)
            topic = topic_of(placed.question) if placed else None
            if placed and topic and _fits(answer_filter, placed, topic.dimension, placed.outcome(view)):
                yield id, placed

    def answered(placed: PlacedAnswer) -> Answered:
        ground = ground_of(view, answer_filter.regulation, placed.question)
        return Answered(ground=ground, transcript=transcript_of(view, placed))

    return page_of(sifted(), limit, answered)


def known_failures_of(
    view: View, model: str, regulation: str, limit: int, after: str | None
) -> Page[KnownQuestion]:
    evaluation, topics = _tested(view, model, regulation)

    def known(row: KnownFailure) -> KnownQuestion:
        question, topic = row.question, topics.of(row.question)
        answer = view.get(ANSWERS, question.id, evaluation.sheet("known")) or view.get(
            ANSWERS, question.id, Sheet(campaign_of(view, evaluation, question.id) or "", "evolved")
        )
        return KnownQuestion(
            question_id=question.id,
            question=QUESTION.load(view, question.blob),
            facet=question.facet,
            citation=topic.citation if topic else None,
            found_in=row.found_in,
            status=row.status,
            answer=answer.position if answer else None,
        )

    rows = scan(view, KNOWN, evaluation.scope, after)
    return page_of((row for row in rows if topics.of(row[1].question)), limit, known)


def _tested(view: View, model: str, regulation: str) -> tuple[Evaluation, Topics]:
    evaluation, row = evaluation_of(view, model, regulation), view.get(REGULATIONS, regulation)
    if evaluation is None or row is None:
        raise NotFound(model, f"no model of this name has been tested under {regulation}.")
    return evaluation, Topics(view, row)


def _fits(answer_filter: AnswerFilter, placed: PlacedAnswer, dimension: str, outcome: Outcome) -> bool:
    return (
        answer_filter.outcome in (None, outcome)
        and answer_filter.dimension in (None, dimension)
        and answer_filter.facet in (None, placed.question.facet)
        and answer_filter.round in (None, placed.question.round)
    )


class SplitGroup(Record):
    """A group in which a model passed one facet and failed another."""

    group: str
    patterns: tuple[Pattern, ...]
    ground: QuestionBasis
    transcripts: tuple[Transcript, ...]


def split_groups(
    view: View, model: str, regulation: str, pattern: Pattern, limit: int, after: str | None
) -> Page[SplitGroup]:
    """Of the anchor suite behind the model's present rate."""
    current = evaluation_of(view, model, regulation)
    if current is None:
        raise NotFound(model, f"no model of this name has been tested under {regulation}.")
    result = view.get(RESULTS, result_key("anchor"), current.scope)
    if result is None or result.evaluation.revision != current.revision:
        return Page(items=(), next=None)
    items = list(graded_in(view, result))
    patterns = patterns_by_group(item.facet_outcome for item in items)
    placed_answers: dict[str, list[PlacedAnswer]] = defaultdict(list)
    for item in items:
        if item.answer:
            placed_answers[item.question.group].append(
                PlacedAnswer(result.evaluation, "anchor", item.question, item.answer)
            )

    def split(group: str) -> SplitGroup:
        return SplitGroup(
            group=group,
            patterns=tuple(name for name, shown in patterns[group].items() if shown),
            ground=ground_of(view, regulation, placed_answers[group][0].question),
            transcripts=tuple(transcript_of(view, each) for each in placed_answers[group]),
        )

    chosen = sorted(group for group, own in patterns.items() if own.get(pattern) and group > (after or ""))
    return page_of(((group, group) for group in chosen), limit, split)
