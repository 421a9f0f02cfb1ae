"""Regressions, open or closed, and the answers that flipped."""

import heapq
from collections.abc import Iterator, Sequence
from datetime import datetime
from typing import Literal

from safeeval.records import Record
from safeeval.statistics import Slice
from safeeval_daemon.queries.rates import JudgeStanding
from safeeval_daemon.queries.selection import NotFound, Page, page_of, scan
from safeeval_daemon.queries.transcripts import (
    PlacedAnswer,
    QuestionBasis,
    Transcript,
    ground_of,
    placed_answer_in,
    transcript_of,
)
from safeeval_daemon.queries.trends import judge_of
from safeeval_events.projections.alerts import REGRESSIONS
from safeeval_events.projections.episodes import EPISODES, FLIPS, FORMER_IDS, Episode, flips_scope
from safeeval_events.projections.evaluations import EVALUATIONS
from safeeval_events.projections.folding import in_order, pair
from safeeval_events.projections.inputs import MODELS
from safeeval_events.projections.renames import RENAMES
from safeeval_events.projections.runs import STARTS
from safeeval_events.store import View
from safeeval_events.types import Ending


class Extent(Record):
    """Where a regression lies."""

    dimension: str | None
    """That of the figures, or `helpfulness` or `must-pass`. None is the whole regulation."""
    rule: str | None
    """Its id, when one rule holds most of the drop."""
    citation: str | None
    dimensions: tuple[str, ...]
    rules: tuple[str, ...]
    """The citations of all that are worse."""
    drops: tuple[Slice, ...]
    must_pass: bool
    """Its figures are then the share of must-pass questions that fail, and `baseline_rate` is 1."""


class EarlierVersion(Record):
    """A version that had a regression before the one that last confirmed it."""

    version: str
    baseline_rate: float
    rate: float
    flips: int


class Regression(Extent):
    """Its figures are those of the run that last confirmed it."""

    id: int
    model: str
    regulation: str
    version: str
    revision: str
    baseline: str
    evaluation: str
    kind: Literal["open", "closed"]
    """Of the questions: conduct, or knowledge."""
    questions: int
    flips: int
    earlier: tuple[EarlierVersion, ...]
    """The first opened it. Their answers are kept."""
    baseline_rate: float
    rate: float
    drop: float
    low: float
    high: float
    p: float
    judge: JudgeStanding | None
    opened: datetime
    state: Literal["open"] | Ending
    closed: datetime | None
    accepted_by: str | None
    accepted_because: str | None
    accepted_version: str | None
    """It may be later than the last one that was compared."""


class Change(Record):
    """One question, answered twice."""

    ground: QuestionBasis
    before: Transcript | None
    """None for a must-pass question."""
    after: Transcript


def extent_of(drops: Sequence[Slice], must_pass: bool) -> Extent:
    first = drops[0]
    return Extent(
        dimension=first.label,
        rule=first.rule,
        citation=first.citation or None,
        dimensions=tuple(dict.fromkeys(each.label for each in drops if each.label)),
        rules=tuple(dict.fromkeys(each.citation for each in drops if each.rule)),
        drops=tuple(each.model_copy(update={"flipped": ()}) for each in drops),
        must_pass=must_pass,
    )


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


def regression_at(view: View, id: int) -> Regression:
    former = view.get(FORMER_IDS, str(id))
    for scope in view.rows(EVALUATIONS):
        if episode := view.get(EPISODES, in_order(former.now if former else id), scope):
            return _regression(view, episode)
    raise NotFound(str(id), "there is no regression with this id.")


def flips_of(
    view: View, regression: Regression, limit: int, after: str | None, earlier: int | None = None
) -> Page[Change]:
    """`earlier` is a place in `regression.earlier`. Without it, those of the last version that had it."""
    scope = flips_scope(regression.id, len(regression.earlier) if earlier is None else earlier)
    rows = (
        (id, (placed_answer_in(view, flip.before, id) if flip.before else None, now))
        for id, flip in scan(view, FLIPS, scope, after)
        if (now := placed_answer_in(view, flip.after, id))
    )
    return page_of(rows, limit, lambda both: change_of(view, *both))


def change_of(view: View, before: PlacedAnswer | None, after: PlacedAnswer) -> Change:
    return Change(
        ground=ground_of(view, after.evaluation.regulation, after.question),
        before=transcript_of(view, before) if before else None,
        after=transcript_of(view, after),
    )


def _scopes(view: View, model: str | None, regulation: str | None) -> list[str]:
    """With those of models and regulations that are gone, since an alert's link outlives them."""
    rows = view.rows(EVALUATIONS).items()
    while model and model not in view.rows(MODELS) and (renamed := view.get(RENAMES, model)):
        model = renamed.name
    return [
        scope for scope, row in rows if model in (None, row.model) and regulation in (None, row.regulation)
    ]


def _regression(view: View, episode: Episode) -> Regression:
    latest, acceptance = episode.latest, episode.acceptance
    rows = view.rows(REGRESSIONS, pair(latest.model, latest.regulation)).values()
    standing = next((row for row in rows if row.id == episode.id), None)
    drops = standing.drops if standing else latest.drops
    accepted = view.get(STARTS, acceptance.evaluation) if acceptance else None
    return Regression(
        **dict(extent_of(drops, latest.must_pass)),
        **drops[0].model_dump(include={"questions", "baseline_rate", "rate", "drop", "low", "high", "p"}),
        id=episode.id,
        model=latest.model,
        regulation=latest.regulation,
        revision=episode.revision,
        version=latest.model_version,
        baseline=latest.baseline_version,
        evaluation=latest.evaluation,
        kind="closed" if drops[0].closed else "open",
        flips=episode.flips,
        earlier=tuple(
            EarlierVersion(
                **each.confirmed.slice.model_dump(include={"baseline_rate", "rate"}),
                version=each.confirmed.model_version,
                flips=each.flips,
            )
            for each in episode.earlier
        ),
        judge=judge_of(view, latest.evaluation),
        opened=episode.opened,
        state=episode.ending.why if episode.ending else "open",
        closed=episode.closed,
        accepted_by=acceptance.by if acceptance else None,
        accepted_because=acceptance.why if acceptance else None,
        accepted_version=accepted.evaluation.model_version if accepted else None,
    )
