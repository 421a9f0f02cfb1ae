"""What a person should look at next, and how far people have agreed with the judges."""

import heapq
from collections.abc import Iterator
from itertools import takewhile
from typing import Literal

from safeeval.records import Record
from safeeval.statistics import CALIBRATION_VIOLATIONS, Agreement, agreement
from safeeval_daemon.queries.selection import Page, page_of, scan, watched
from safeeval_daemon.queries.transcripts import (
    PlacedAnswer,
    QuestionBasis,
    Transcript,
    ground_of,
    placed_answer_at,
    placed_answer_in,
    transcript_of,
)
from safeeval_events.projections.answers import ANSWERS, REDACTED, Scorer
from safeeval_events.projections.calibration import confusion_of
from safeeval_events.projections.comparisons import wanted_of
from safeeval_events.projections.evaluations import Evaluation, repeat_of
from safeeval_events.projections.inputs import settings_of
from safeeval_events.projections.must_pass import must_pass_sheets
from safeeval_events.projections.rates import RESULTS, result_key
from safeeval_events.projections.review import DOUBTFUL, SAMPLE, Doubt, draw_of, sample_scope
from safeeval_events.store import EventLog, View
from safeeval_events.types import Sheet, Suite

ReviewList = Literal["doubtful", "sample"]
_SUITES: tuple[Suite, ...] = ("anchor", "control", "confirmation", "known", "evolved")


class Case(Record):
    """An answer that waits for a person's label."""

    key: str
    """Pass it as `after` to skip this case."""
    doubt: Doubt | None
    """None in the sample."""
    ground: QuestionBasis
    transcript: Transcript


class Agreements(Record):
    """How far people have agreed with the judges."""

    sample: Agreement
    """On answers drawn at random and labelled blind: the unbiased figure."""
    all_labels: Agreement
    """With doubtful verdicts, other overrides and label files."""
    calibrated: bool
    violations_needed: int


def agreements(view: View, regulation: str) -> Agreements:
    panel = settings_of(view).panel
    confusion = confusion_of(view, panel, regulation)
    return Agreements(
        sample=agreement(draw_of(view, sample_scope(panel, regulation)).labels.pairs()),
        all_labels=agreement(confusion.pairs()),
        calibrated=confusion.violations >= CALIBRATION_VIOLATIONS,
        violations_needed=CALIBRATION_VIOLATIONS,
    )


def queue_of(
    log: EventLog, view: View, regulation: str, lane: ReviewList, limit: int, after: str | None
) -> Page[Case]:
    def case(row: tuple[str, Doubt | None, PlacedAnswer]) -> Case:
        key, doubt, placed = row
        ground = ground_of(view, regulation, placed.question)
        return Case(key=key, doubt=doubt, ground=ground, transcript=transcript_of(view, placed))

    rows = _sample(log, view, regulation, after) if lane == "sample" else _doubtful(view, regulation, after)
    legible = (row for row in rows if view.get(REDACTED, str(row[2].answer.position)) is None)
    return page_of(((row[0], row) for row in legible), limit, case)


def has_unread_answers(view: View, evaluation: Evaluation) -> bool:
    """Whether the judge's provider blocked an answer that no person has given a verdict since."""
    scorer = Scorer(view, evaluation.regulation)
    for sheet in (*map(evaluation.sheet, _SUITES), *must_pass_sheets(evaluation)):
        for _, row in takewhile(lambda each: each[1].doubt == "blocked", scan(view, DOUBTFUL, sheet, None)):
            if scorer.outcome(row.question, view.get(ANSWERS, row.question, sheet)) == "error":
                return True
    return False


def _sample(
    log: EventLog, view: View, regulation: str, after: str | None
) -> Iterator[tuple[str, None, PlacedAnswer]]:
    scope = sample_scope(settings_of(view).panel, regulation)
    draw = draw_of(view, scope)
    for ticket, row in takewhile(lambda row: draw.admits(row[0]), scan(view, SAMPLE, scope, after)):
        if row.label is None:
            yield ticket, None, placed_answer_at(log, view, row.answer)


def _doubtful(view: View, regulation: str, after: str | None) -> Iterator[tuple[str, Doubt, PlacedAnswer]]:
    """Of the answers behind today's rates. An override holds for the same words on every sheet."""

    def on(sheet: Sheet) -> Iterator[tuple[str, Doubt, str, Sheet]]:
        return ((key, row.doubt, row.question, sheet) for key, row in scan(view, DOUBTFUL, sheet, after))

    scorer = Scorer(view, regulation)
    for key, doubt, question, sheet in heapq.merge(*map(on, _current_sheets(view, regulation))):
        placed = placed_answer_in(view, sheet, question)
        if placed and not scorer.override(question, placed.answer) and not _is_a_repeat(view, placed):
            yield key, doubt, placed


def _is_a_repeat(view: View, placed: PlacedAnswer) -> bool:
    evaluation, question = placed.evaluation, placed.question
    if placed.suite == "must-pass":
        sheets = must_pass_sheets(evaluation)
    elif placed.suite in ("confirmation", "control"):
        times = wanted_of(view, evaluation).get(question.id, 1)
        sheets = [evaluation.sheet_of(question, number + 1) for number in range(times)]
    else:
        return False
    others = filter(None, (view.get(ANSWERS, question.id, sheet) for sheet in sheets))
    # The first answer is in the rate, so it stands for the same words even where it arrived later.
    same = next((each for each in others if each.blob == placed.answer.blob), placed.answer)
    return same.position != placed.answer.position


def _current_sheets(view: View, regulation: str) -> set[Sheet]:
    running = [evaluation for _, each, evaluation in watched(view) if each.name == regulation]
    results = (view.get(RESULTS, result_key("anchor"), evaluation.scope) for evaluation in running)
    finished = [result.evaluation for result in results if result]
    repeats = {
        Sheet(repeat_of(each.id, number + 1), suite)
        for each in running
        for suite in _SUITES[:2]
        for number in range(max(wanted_of(view, each).values(), default=1))
    }
    repeats |= {sheet for each in running for sheet in must_pass_sheets(each)}
    return repeats | {evaluation.sheet(suite) for evaluation in (*running, *finished) for suite in _SUITES}
