"""Each regression with the answers that showed it. It stays after the baseline has moved on."""

from collections.abc import Iterator
from datetime import datetime

from safeeval.must_pass import has_failed
from safeeval.records import Record
from safeeval_events.projections.alerts import REGRESSIONS, drops_left, key_of
from safeeval_events.projections.answers import ANSWERS, Scorer
from safeeval_events.projections.baselines import BaselineAnswers
from safeeval_events.projections.comparisons import wanted_of
from safeeval_events.projections.evaluations import Evaluation, evaluation_of
from safeeval_events.projections.folding import Projection, in_order, pair
from safeeval_events.projections.must_pass import must_pass_sheets
from safeeval_events.projections.suites import QUESTIONS, anchor_shelf
from safeeval_events.store import Recorded, Table, Tables, View
from safeeval_events.types import BaselineAccepted, RegressionClosed, RegressionConfirmed, Sheet


class Showing(Record):
    """One revision that had a regression, before a later one was found to have it too."""

    confirmed: RegressionConfirmed
    flips: int


class Episode(Record):
    """A regression from opening to closing, with the answers that showed it."""

    id: int
    """The position of the event that opened it."""
    opened: datetime
    revision: str
    latest: RegressionConfirmed
    """Without its lists of questions and groups."""
    flips: int
    earlier: tuple[Showing, ...] = ()
    """The oldest first."""
    closed: datetime | None = None
    ending: RegressionClosed | None = None
    acceptance: BaselineAccepted | None = None


class Flip(Record):
    """The sheets in which a question passed and then failed."""

    before: Sheet | None
    """None for a must-pass question, which is compared with nothing."""
    after: Sheet


class FormerId(Record):
    """The regression that one of format 1 is a part of."""

    now: int


FORMER_IDS = Table("former_regression_ids", FormerId)
EPISODES = Table("episodes", Episode)
"""By scope, in order."""
FLIPS = Table("flips", Flip)
"""By `flips_scope`, then question."""
projection = Projection()


def flips_scope(episode: int, showing: int) -> str:
    """`showing` counts the revisions that had the regression before this one."""
    return f"{episode}/{showing}"


def _failures(view: View, evaluation: Evaluation, event: RegressionConfirmed) -> Iterator[tuple[str, Flip]]:
    scorer = Scorer(view, event.regulation)
    for id in event.slice.flipped:
        answers = ((sheet, view.rows(ANSWERS, sheet).get(id)) for sheet in must_pass_sheets(evaluation))
        if after := next((sheet for sheet, each in answers if has_failed(scorer.outcome(id, each))), None):
            yield id, Flip(before=None, after=after)


def _flips(view: View, evaluation: Evaluation, event: RegressionConfirmed) -> Iterator[tuple[str, Flip]]:
    if event.must_pass:
        yield from _failures(view, evaluation, event)
        return
    shelf = view.rows(QUESTIONS, anchor_shelf(event.regulation))
    ids = [id for each in event.drops or (event.slice,) for id in each.flipped]
    if not ids:
        # A slide spread thinly over a pooled baseline can flip no question outright.
        groups = set(event.groups)
        ids = [id for each in event.openings for id in each.questions]
        ids += [id for id, row in shelf.items() if row.question.group in groups] if groups else []
    baseline, scorer = BaselineAnswers(view, evaluation.scope, evaluation), Scorer(view, event.regulation)
    wanted = wanted_of(view, evaluation)
    for id in (id for id in dict.fromkeys(ids) if id in shelf):
        sheets = [evaluation.sheet_of(shelf[id].question, n + 1) for n in range(wanted.get(id, 1))]
        sheets += [evaluation.sheet("confirmation")] if evaluation.confirmation else []
        passed = [
            s for s, each in baseline.to(id).items() if scorer.outcome(id, each) in ("passed", "blocked")
        ]
        failed = (s for s in sheets if scorer.outcome(id, view.rows(ANSWERS, s).get(id)) == "failed")
        if passed and (after := next(failed, None)):
            yield id, Flip(before=passed[-1], after=after)


@projection.on(RegressionConfirmed)
def _confirmed(tables: Tables, recorded: Recorded[RegressionConfirmed]) -> None:
    event = recorded.event
    scope, evaluation = (
        pair(event.model, event.regulation),
        evaluation_of(tables, event.model, event.regulation),
    )
    open = tables.get(REGRESSIONS, key_of(event), scope)
    id, flips = (
        open.id if open else recorded.position,
        dict(_flips(tables, evaluation, event)) if evaluation else {},
    )
    before = tables.get(EPISODES, in_order(id), scope)
    revision, earlier = evaluation.revision if evaluation else "", before.earlier if before else ()
    if before and before.revision != revision:
        earlier = (*earlier, Showing(confirmed=before.latest, flips=before.flips))
    shown = flips_scope(id, len(earlier))
    drops = tuple(each.model_copy(update={"flipped": ()}) for each in event.drops or (event.slice,))
    if before and before.latest.evaluation == event.evaluation and not (event.drops or event.must_pass):
        drops = (*before.latest.drops, *drops)
    else:
        tables.clear(FLIPS, shown)
    for question, flip in flips.items():
        tables.put(FLIPS, question, flip, shown)
    row = Episode(
        id=id,
        opened=before.opened if before else recorded.time,
        revision=revision,
        earlier=earlier,
        latest=event.model_copy(update={"groups": (), "openings": (), "slice": drops[0], "drops": drops}),
        flips=len(tables.rows(FLIPS, shown)),
    )
    tables.put(EPISODES, in_order(id), row, scope)
    if before and not (event.drops or event.must_pass):
        # Format 1 gave each dimension an id, which its alerts' links hold.
        tables.put(FORMER_IDS, str(recorded.position), FormerId(now=id))


def _update(tables: Tables, scope: str, id: int, **changes: object) -> None:
    if row := tables.get(EPISODES, in_order(id), scope):
        tables.put(EPISODES, in_order(id), row.model_copy(update=changes), scope)


@projection.on(BaselineAccepted)
def _accepted(tables: Tables, recorded: Recorded[BaselineAccepted]) -> None:
    scope = pair(recorded.event.model, recorded.event.regulation)
    for regression in tables.rows(REGRESSIONS, scope).values():
        _update(tables, scope, regression.id, acceptance=recorded.event)


@projection.on(RegressionClosed)
def _closed(tables: Tables, recorded: Recorded[RegressionClosed]) -> None:
    """It is folded before `alerts`, which forgets the regression."""
    event = recorded.event
    scope = pair(event.model, event.regulation)
    for row in tables.rows(REGRESSIONS, scope).values():
        if not drops_left(row, event):
            _update(tables, scope, row.id, closed=recorded.time, ending=event)
