"""The reviews of questions, and the questions that each finished suite left out."""

from safeeval.records import Record
from safeeval_events.projections.evaluations import Evaluation, evaluation_of
from safeeval_events.projections.folding import Projection
from safeeval_events.projections.suites import CHANGED, Changed
from safeeval_events.store import Recorded, Table, Tables, View
from safeeval_events.types import Flag, QuestionReviewed, QuestionsReviewed, Reviewed, SuiteFinished


class Flagged(Record):
    """The questions that a finished suite left out."""

    campaign: str
    flags: tuple[Flag, ...]


REVIEWS = Table("question_reviews", Reviewed)
"""By shelf, then question. A review outlasts its judge, or a new judge would change the anchor suite."""
FLAGGED = Table("flagged_questions", Flagged)
"""By `pair(model, regulation)`, then round."""
projection = Projection()


def flags_in(view: View, evaluation: Evaluation, round: int) -> tuple[Flag, ...]:
    row = view.get(FLAGGED, str(round), evaluation.scope)
    return row.flags if row and row.campaign == evaluation.campaign else ()


@projection.on(QuestionReviewed, QuestionsReviewed)
def _reviewed(tables: Tables, recorded: Recorded[QuestionReviewed | QuestionsReviewed]) -> None:
    event = recorded.event
    if isinstance(event, QuestionReviewed):
        tables.put(REVIEWS, event.question, Reviewed(flaw=event.flaw, review=event.review), event.shelf)
    else:
        for question, review in event.reviews.items():
            tables.put(REVIEWS, question, review, event.shelf)
    if not event.model:
        tables.put(CHANGED, event.regulation, Changed(position=recorded.position))


@projection.on(SuiteFinished)
def _finished(tables: Tables, recorded: Recorded[SuiteFinished]) -> None:
    event = recorded.event
    evaluation = evaluation_of(tables, event.model, event.regulation)
    if evaluation and event.suite in ("anchor", "evolved"):
        row = Flagged(campaign=evaluation.campaign, flags=event.flags)
        tables.put(FLAGGED, str(event.round), row, evaluation.scope)
