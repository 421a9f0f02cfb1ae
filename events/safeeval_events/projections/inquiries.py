"""The inquiries that are under way, and the latest result of each kind."""

from typing import get_args

from safeeval.records import Record
from safeeval_events.projections.alerts import REGRESSIONS, key_of, notify
from safeeval_events.projections.baselines import BASELINES
from safeeval_events.projections.folding import Projection, pair
from safeeval_events.projections.gaps import GAPS
from safeeval_events.projections.inputs import MODELS
from safeeval_events.projections.knowledge import REGULATIONS
from safeeval_events.projections.runs import STARTS
from safeeval_events.projections.spend import BY_ACCOUNT
from safeeval_events.store import Recorded, Table, Tables, View
from safeeval_events.types import (
    CallsWanted,
    FixSearched,
    InquiryPrepared,
    InquiryRequested,
    InquiryResult,
    ModelRemoved,
    ModelSeen,
    RegressionConfirmed,
    RegressionExplained,
    Revision,
    StepFailed,
    StepId,
    Topic,
    WeaknessesFound,
    Work,
)


class Inquiry(Record):
    """One that has not ended."""

    id: str
    request: InquiryRequested
    position: int
    given_up: tuple[StepId, ...] = ()

    @property
    def account(self) -> str:
        return self.request.account or self.id


class Compared(Record):
    """The baseline's revision, and the last that was found to have a regression."""

    before: Revision
    after: Revision


INQUIRIES = Table("inquiries", Inquiry)
"""By id, oldest first."""
PREPARED = Table("inquiry_starts", InquiryPrepared)
CALLS_WANTED = Table("inquiry_calls", CallsWanted)
WEAKNESSES = Table("weaknesses", WeaknessesFound)
"""By model."""
REVISIONS = Table("regression_revisions", Compared)
EXPLANATIONS = Table("explanations", RegressionExplained)
"""Both by the regression's id."""
FIXES = Table("fixes", FixSearched)
"""By model, then revision."""
projection = Projection()


def inquiries_of(view: View, model: str) -> list[Inquiry]:
    return [row for row in view.rows(INQUIRIES).values() if row.request.model == model]


def call_limits(view: View) -> dict[str, int]:
    """By account."""
    rows = view.rows(INQUIRIES).values()
    return {row.account: row.request.most_calls for row in rows if row.request.most_calls}


def is_inquiry(work: Work) -> bool:
    """Whether it is a step of one, whose id is then its unit."""
    return not work.regulation and work.unit.startswith(get_args(Topic))


def revision_in(seen: ModelSeen) -> Revision:
    settings = {**seen.behaviour, **({"headers": seen.headers} if seen.headers else {})}
    return Revision(
        id=seen.revision,
        model_version=seen.model_version,
        system_prompt=seen.system_prompt,
        settings=settings,
    )


def baseline_revision(view: View, scope: str) -> Revision | None:
    baseline = view.get(BASELINES, scope)
    start = view.get(STARTS, next(iter(baseline.pools[baseline.main].runs))) if baseline else None
    return revision_in(start.model.seen) if start and start.model else None


def revision_before(view: View, model: str, regulation: str) -> Revision | None:
    """Its baseline's. Must-pass questions need none, so a baseline under another regulation stands in."""
    scopes = (pair(model, each) for each in (regulation, *sorted(view.rows(REGULATIONS))))
    return next(filter(None, (baseline_revision(view, scope) for scope in scopes)), None)


def explanation_of(view: View, regression: int) -> RegressionExplained | None:
    """Of the last revision that had it."""
    explained, compared = view.get(EXPLANATIONS, str(regression)), view.get(REVISIONS, str(regression))
    return explained if explained and compared and explained.revision == compared.after.id else None


@projection.on(RegressionConfirmed)
def _confirmed(tables: Tables, recorded: Recorded[RegressionConfirmed]) -> None:
    event = recorded.event
    scope, model = pair(event.model, event.regulation), tables.get(MODELS, event.model)
    row = tables.get(REGRESSIONS, key_of(event), scope)
    before = revision_before(tables, event.model, event.regulation)
    # A question that was just made must-pass can fail in the baseline itself.
    if row and before and model and not (event.must_pass and before.id == model.seen.revision):
        tables.put(REVISIONS, str(row.id), Compared(before=before, after=revision_in(model.seen)))


@projection.on(InquiryRequested)
def _requested(tables: Tables, recorded: Recorded[InquiryRequested]) -> None:
    id = f"{recorded.event.topic}-{recorded.position}"
    tables.put(INQUIRIES, id, Inquiry(id=id, request=recorded.event, position=recorded.position))


@projection.on(InquiryPrepared)
def _prepared(tables: Tables, recorded: Recorded[InquiryPrepared]) -> None:
    tables.put(PREPARED, recorded.event.inquiry, recorded.event)


@projection.on(CallsWanted)
def _wanted(tables: Tables, recorded: Recorded[CallsWanted]) -> None:
    event = recorded.event
    tables.put(CALLS_WANTED, event.inquiry, event)
    if event.given_up and (row := tables.get(INQUIRIES, event.inquiry)):
        tables.put(INQUIRIES, row.id, row.model_copy(update={"given_up": (*row.given_up, *event.given_up)}))
    _close_gaps(tables, event.model, event.inquiry)


@projection.on(StepFailed)
def _failed(tables: Tables, recorded: Recorded[StepFailed]) -> None:
    """A call that was in flight when its inquiry ended leaves no gap that nothing would close."""
    event = recorded.event
    if is_inquiry(event) and tables.get(INQUIRIES, event.unit) is None:
        _close_gaps(tables, event.model, event.unit)


@projection.on(InquiryResult)
def _ended(tables: Tables, recorded: Recorded[InquiryResult]) -> None:
    event = recorded.event
    _end(tables, event.model, event.inquiry)
    if isinstance(event, WeaknessesFound):
        tables.put(WEAKNESSES, event.model, event)
    elif isinstance(event, FixSearched):
        tables.put(FIXES, event.revision, event, event.model)
    elif isinstance(event, RegressionExplained):
        if event.changes > 1 and explanation_of(tables, event.regression) is None:
            notify(tables, recorded.position)
        tables.put(EXPLANATIONS, str(event.regression), event)


@projection.on(ModelSeen, ModelRemoved)
def _model_changed(tables: Tables, recorded: Recorded[ModelSeen | ModelRemoved]) -> None:
    for row in list(tables.rows(INQUIRIES).values()):
        model = tables.get(MODELS, row.request.model)
        if model is None or model.seen.revision != row.request.revision:
            _end(tables, row.request.model, row.id)


def _end(tables: Tables, model: str, id: str) -> None:
    tables.delete(INQUIRIES, id)
    tables.delete(PREPARED, id)
    tables.delete(CALLS_WANTED, id)
    tables.delete(BY_ACCOUNT, id)
    _close_gaps(tables, model, id)


def _close_gaps(tables: Tables, model: str, id: str) -> None:
    for step, gap in list(tables.rows(GAPS, pair(model, "")).items()):
        if gap.unit == id:
            tables.delete(GAPS, step, pair(model, ""))
