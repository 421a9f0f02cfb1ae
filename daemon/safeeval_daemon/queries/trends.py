"""The anchor suite's rate, run after run."""

from datetime import datetime

from safeeval_daemon.queries.rates import Figures, JudgeStanding, Rate, figures, judge_standing, rate_of
from safeeval_daemon.queries.selection import NotFound, Page, page_of, scan
from safeeval_events.projections.evaluations import evaluation_of
from safeeval_events.projections.folding import pair
from safeeval_events.projections.inputs import last_seen
from safeeval_events.projections.rates import RESULTS, result_key
from safeeval_events.projections.runs import RUNS, STARTS, VERSION_RUNS, Run
from safeeval_events.store import View


class Point(Figures):
    """One run on a trend."""

    evaluation: str
    version: str
    revision: str
    finished: datetime
    complete: bool


def runs_of(
    view: View,
    model: str,
    regulation: str,
    limit: int,
    after: str | None = None,
    *,
    per_version: bool = False,
) -> Page[Point]:
    """Newest first. With `per_version`, only the last run of each version."""
    if evaluation_of(view, model, regulation) is None:
        raise NotFound(model, f"no model of this name has been tested under {regulation}.")
    rows = scan(view, VERSION_RUNS if per_version else RUNS, pair(model, regulation), after, descending=True)
    return page_of(rows, limit, _point)


def anchor_rate(view: View, model: str, regulation: str) -> Rate | None:
    """None until the model's current version has one."""
    row, result = last_seen(view, model), view.get(RESULTS, result_key("anchor"), pair(model, regulation))
    is_current = row and result and result.evaluation.revision == row.seen.revision
    return rate_of(view, row, result) if row and result and is_current else None


def judge_of(view: View, evaluation: str) -> JudgeStanding | None:
    """How far the verdicts on a run can be trusted. None before the model's first result."""
    start = view.get(STARTS, evaluation)
    result = start and view.get(RESULTS, result_key("anchor"), start.evaluation.scope)
    return judge_standing(view, start.model, result) if start and start.model and result else None


def _point(run: Run) -> Point:
    return Point(
        **figures(run.tally),
        evaluation=run.evaluation,
        version=run.model_version,
        revision=run.revision,
        finished=run.finished,
        complete=run.tally.is_complete,
    )
