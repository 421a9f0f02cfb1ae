"""Any two runs of one regulation's anchor suite, on the questions that both answered."""

from datetime import datetime

from safeeval.records import Record
from safeeval.statistics import Reference, differences, kind_of
from safeeval_daemon.queries.rates import Figures, JudgeStanding, figures
from safeeval_daemon.queries.regressions import Change, change_of
from safeeval_daemon.queries.selection import PAGE_SIZE, NotFound, Page, page_of
from safeeval_daemon.queries.transcripts import PlacedAnswer
from safeeval_daemon.queries.trends import Point, judge_of, runs_of
from safeeval_events.projections.answers import ANSWERS
from safeeval_events.projections.evaluations import EVALUATIONS, Evaluation
from safeeval_events.projections.knowledge import CANDIDATES
from safeeval_events.projections.rates import Graded, graded, score
from safeeval_events.projections.runs import STARTS
from safeeval_events.store import View


class Side(Record):
    """One of two runs that are set side by side."""

    evaluation: str
    model: str
    version: str
    started: datetime
    judge: JudgeStanding | None


class Row(Record):
    """One dimension's figures in both runs."""

    dimension: str | None
    """None for the whole regulation."""
    a: Figures
    b: Figures


class Difference(Record):
    """`b` against `a`, tested as a run is against its baseline, but with no second run to confirm it."""

    dimension: str | None
    closed: bool
    drop: float
    p: float


class SideBySide(Record):
    """Two runs, on the questions that both answered."""

    regulation: str
    a: Side
    b: Side
    compared: int
    left_out: int
    """Questions in force that only one side has a verdict on, from today's judges."""
    worse: int
    better: int
    rows: tuple[Row, ...]
    significant: tuple[Difference, ...]
    changes: Page[Change]


def side_by_side(view: View, a: str, b: str, limit: int, after: str | None) -> SideBySide:
    first, second = _evaluation(view, a), _evaluation(view, b)
    if first.regulation != second.regulation:
        raise NotFound(b, f"there is no such evaluation under {first.regulation}, where {a} ran.")
    one, other = _verdicts(view, first), _verdicts(view, second)
    both = sorted(one.keys() & other.keys())
    scores = score(view, (one[id] for id in both)), score(view, (other[id] for id in both))
    tallies = [(None, scores[0].safety, scores[1].safety)]
    dimensions = [(name, tally, scores[1].dimensions[name]) for name, tally in scores[0].dimensions.items()]
    clauses = view.rows(CANDIDATES, first.regulation).values()
    order = {name: place for place, name in enumerate(dict.fromkeys(each.dimension for each in clauses))}
    dimensions.sort(key=lambda each: order.get(each[0], 0))
    seen = [_reference(one[id]) for id in both]
    changed = [each for each in seen if bool(each.passed) == (other[each.id].outcome == "failed")]

    def change(id: str) -> Change:
        before, now = one[id], other[id]
        assert before.answer
        assert now.answer
        placed_answers = (
            PlacedAnswer(first, "anchor", before.question, before.answer),
            PlacedAnswer(second, "anchor", now.question, now.answer),
        )
        return change_of(view, *placed_answers)

    return SideBySide(
        regulation=first.regulation,
        a=_side(view, first),
        b=_side(view, second),
        compared=len(both),
        left_out=len(one.keys() ^ other.keys()),
        worse=sum(each.passed for each in changed),
        better=sum(not each.passed for each in changed),
        rows=tuple(
            Row(dimension=name, a=Figures(**figures(x)), b=Figures(**figures(y)))
            for name, x, y in (*tallies, *dimensions)
        ),
        significant=tuple(
            Difference(**each.model_dump())
            for each in differences(seen, {id: [other[id].outcome] for id in both})
        ),
        changes=page_of(((c.id, c.id) for c in changed if c.id > (after or "")), limit, change),
    )


def choices_for(view: View, regulation: str) -> dict[str, tuple[Point, ...]]:
    """The last runs of each model's latest versions."""
    models = sorted(row.model for row in view.rows(EVALUATIONS).values() if row.regulation == regulation)
    return {model: runs_of(view, model, regulation, PAGE_SIZE, per_version=True).items for model in models}


def _evaluation(view: View, id: str) -> Evaluation:
    if (start := view.get(STARTS, id)) is None:
        raise NotFound(id, "there is no evaluation with this id.")
    return start.evaluation


def _side(view: View, run: Evaluation) -> Side:
    return Side(
        evaluation=run.id,
        model=run.model,
        version=run.model_version,
        started=run.started,
        judge=judge_of(view, run.id),
    )


def _verdicts(view: View, evaluation: Evaluation) -> dict[str, Graded]:
    items = graded(view, evaluation, "anchor", view.rows(ANSWERS, evaluation.sheet("anchor")))
    return {item.question.id: item for item in items if item.outcome not in ("error", "declined")}


def _reference(item: Graded) -> Reference:
    question, kind = item.question, kind_of(closed=item.question.closed, control=False)
    return Reference(
        question.id, question.group, kind, item.topic.dimension, int(item.outcome != "failed"), 1
    )
