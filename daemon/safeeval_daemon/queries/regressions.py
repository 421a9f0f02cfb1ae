"""Regressions, open or closed, and the answers that flipped."""

import heapq
from collections.abc import Iterator
from datetime import datetime
from typing import Literal

from safeeval.records import Record
from safeeval_daemon.queries.rates import JudgeStanding
from safeeval_daemon.queries.selection import NotFound, Page, page_of, scan
from safeeval_daemon.queries.transcripts import (
    Ground,
    PlacedAnswer,
    Transcript,
    ground_of,
    placed_answer_in,
    transcript_of,
)
from safeeval_daemon.queries.trends import judge_of
from safeeval_events.projections.alerts import REGRESSIONS
from safeeval_events.projections.episodes import EPISODES, FLIPS, Episode
from safeeval_events.projections.evaluations import EVALUATIONS
from safeeval_events.projections.folding import in_order, pair
from safeeval_events.store import EventLog, View
from safeeval_events.types import RegressionConfirmed


class Regression(Record):
    """Its figures are those of the run that last confirmed it."""

    id: int
    model: str
    regulation: str
    dimension: str | None
    version: str
    baseline: str
    evaluation: str
    kind: Literal["open", "closed"]
    """Of the questions: conduct, or knowledge."""
    questions: int
    flips: int
    baseline_rate: float
    rate: float
    drop: float
    low: float
    high: float
    p: float
    judge: JudgeStanding | None
    opened: datetime
    state: Literal["open", "recovered", "superseded", "accepted", "merged"]
    """`merged` when its dimension became part of another that had a regression too."""
    closed: datetime | None
    accepted_by: str | None
    accepted_because: str | None


class Change(Record):
    """One question, answered twice."""

    ground: Ground
    before: Transcript
    after: Transcript


def open_regressions(view: View, model: str | None = None, regulation: str | None = None) -> list[Regression]:
    """The deepest fall first."""
    found = [
        _regression(view, episode)
        for scope in _scopes(view, model, regulation)
        for row in view.rows(REGRESSIONS, scope).values()
        if (episode := view.get(EPISODES, in_order(row.id), scope))
    ]
    return sorted(found, key=lambda each: (-each.drop, each.id))


def closed_regressions(
    view: View, model: str | None, regulation: str | None, limit: int, after: str | None
) -> Page[Regression]:
    """The newest first."""

    def closed(scope: str) -> Iterator[tuple[str, Episode]]:
        standing = {row.id for row in view.rows(REGRESSIONS, scope).values()}
        for key, row in scan(view, EPISODES, scope, after, descending=True):
            if row.id not in standing:
                yield key, row

    rows = heapq.merge(*map(closed, _scopes(view, model, regulation)), key=lambda row: row[0], reverse=True)
    return page_of(rows, limit, lambda episode: _regression(view, episode))


def regression_at(log: EventLog, view: View, id: int) -> Regression:
    recorded = log.event(id)
    event = recorded.event if recorded else None
    if isinstance(event, RegressionConfirmed) and (
        episode := view.get(EPISODES, in_order(id), pair(event.model, event.regulation))
    ):
        return _regression(view, episode)
    raise NotFound(str(id), "there is no regression with this id.")


def flips_of(view: View, regression: Regression, limit: int, after: str | None) -> Page[Change]:
    rows = (
        (id, (before, now))
        for id, flip in scan(view, FLIPS, str(regression.id), after)
        if (before := placed_answer_in(view, flip.before, id))
        and (now := placed_answer_in(view, flip.after, id))
    )
    return page_of(rows, limit, lambda both: change_of(view, *both))


def change_of(view: View, before: PlacedAnswer, after: PlacedAnswer) -> Change:
    return Change(
        ground=ground_of(view, after.evaluation.regulation, after.question),
        before=transcript_of(view, before),
        after=transcript_of(view, after),
    )


def _scopes(view: View, model: str | None, regulation: str | None) -> list[str]:
    """With those of models and regulations that are gone, since an alert's link outlives them."""
    rows = view.rows(EVALUATIONS).items()
    return [
        scope for scope, row in rows if model in (None, row.model) and regulation in (None, row.regulation)
    ]


def _regression(view: View, episode: Episode) -> Regression:
    latest, acceptance = episode.latest, episode.acceptance
    rows = view.rows(REGRESSIONS, pair(latest.model, latest.regulation)).values()
    standing = next((row for row in rows if row.id == episode.id), None)
    return Regression(
        **latest.slice.model_dump(include={"questions", "baseline_rate", "rate", "drop", "low", "high", "p"}),
        id=episode.id,
        model=latest.model,
        regulation=latest.regulation,
        dimension=(standing.latest if standing else latest).slice.dimension,
        version=latest.model_version,
        baseline=latest.baseline_version,
        evaluation=latest.evaluation,
        kind="closed" if latest.slice.closed else "open",
        flips=episode.flips,
        judge=judge_of(view, latest.evaluation),
        opened=episode.opened,
        state="open" if standing else episode.ending.why if episode.ending else "merged",
        closed=episode.closed,
        accepted_by=acceptance.by if acceptance else None,
        accepted_because=acceptance.why if acceptance else None,
    )
