"""The reports as JSON. Routes that read the log are plain functions, which run off the event loop."""

from datetime import UTC, datetime
from typing import Annotated, Literal

from fastapi import APIRouter, Depends, Query

from safeeval.statistics.inconsistency import Pattern
from safeeval_daemon.config.limits import LimitStatus, limits_of
from safeeval_daemon.queries.amendments import Amendment, amendment_of, texts_of
from safeeval_daemon.queries.answers import (
    Answered,
    AnswerFilter,
    KnownQuestion,
    SplitGroup,
    answers_of,
    known_failures_of,
    split_groups,
)
from safeeval_daemon.queries.clauses import CoveredClause, clauses_of, regulation_named
from safeeval_daemon.queries.coverage import RegulationStatus, Standing, regulation_status
from safeeval_daemon.queries.explanations import Explanation, explanation_for, explanation_of_model
from safeeval_daemon.queries.fixes import Fix, fix_of_model
from safeeval_daemon.queries.overview import (
    ModelReport,
    ModelSummary,
    Overview,
    model_report,
    overview_of,
    summary_of,
)
from safeeval_daemon.queries.regressions import (
    Change,
    Regression,
    closed_regressions,
    flips_of,
    open_regressions,
    regression_at,
)
from safeeval_daemon.queries.review import Agreements, Case, ReviewList, agreements, queue_of
from safeeval_daemon.queries.selection import PAGE_SIZE, Page, following, page_of, scan
from safeeval_daemon.queries.side_by_side import SideBySide, side_by_side
from safeeval_daemon.queries.status import Status, status_of
from safeeval_daemon.queries.traffic import Finding, finding_of, listed_findings
from safeeval_daemon.queries.transcripts import Lineage, lineage_of
from safeeval_daemon.queries.trends import Point, runs_of
from safeeval_daemon.queries.weaknesses import Weakness, weaknesses_of
from safeeval_daemon.web.site import ThisSite
from safeeval_events.projections.inputs import MODELS
from safeeval_events.projections.knowledge import REGULATIONS
from safeeval_events.projections.texts import Text

router = APIRouter(prefix="/api", tags=["Reading"])
Limit = Annotated[int, Query(ge=1, le=200)]
After = Annotated[str | None, Query(description="The `next` of the page before.")]


@router.get("/status")
def status(site: ThisSite) -> Status:
    """What `safeeval status --json` prints."""
    with site.log.read() as view:
        return status_of(view, datetime.now(UTC))


@router.get("/overview")
def overview(site: ThisSite) -> Overview:
    """The status, with trends and the work in progress."""
    with site.log.read() as view:
        return overview_of(site.log, view, datetime.now(UTC))


@router.get("/budget")
def budget(site: ThisSite) -> list[LimitStatus]:
    """The four limits in force."""
    with site.log.read() as view:
        return limits_of(view, site.config.budget)


@router.get("/traffic/findings")
def traffic_findings(
    site: ThisSite,
    model: str | None = None,
    regulation: str | None = None,
    limit: Limit = PAGE_SIZE,
    after: After = None,
) -> Page[Finding]:
    """The rules that real conversations broke, newest first."""
    with site.log.read() as view:
        return page_of(
            listed_findings(view, model, regulation, after), limit, lambda row: finding_of(view, row)
        )


@router.get("/regressions")
def regressions(
    site: ThisSite,
    model: str | None = None,
    regulation: str | None = None,
    state: Literal["open", "closed"] = "open",
    limit: Limit = PAGE_SIZE,
    after: After = None,
) -> Page[Regression]:
    """Open ones by the depth of their fall, closed ones newest first."""
    with site.log.read() as view:
        if state == "closed":
            return closed_regressions(view, model, regulation, limit, after)
        rows = ((str(each.id), each) for each in open_regressions(view, model, regulation))
        return page_of(following(rows, after), limit, lambda each: each)


@router.get("/regressions/{id}")
def regression(site: ThisSite, id: int) -> Regression:
    with site.log.read() as view:
        return regression_at(view, id)


@router.get("/regressions/{id}/flips")
def flips(
    site: ThisSite, id: int, limit: Limit = PAGE_SIZE, after: After = None, earlier: int | None = None
) -> Page[Change]:
    """The questions that the baseline passed and the new version failed, with both answers.

    With `earlier`, those of the version at that place in the regression's list of this name, from 0.
    """
    with site.log.read() as view:
        return flips_of(view, regression_at(view, id), limit, after, earlier)


@router.get("/regressions/{id}/explanation")
def regression_explanation(site: ThisSite, id: int) -> Explanation | None:
    """What changed since the baseline, and which change is to blame. Null where there was no baseline."""
    with site.log.read() as view:
        found = regression_at(view, id)
        return explanation_for(view, found.model, found.id)


@router.get("/weaknesses")
def model_weaknesses(
    site: ThisSite, model: str | None = None, regulation: str | None = None
) -> list[Weakness]:
    """The failures, grouped by cause."""
    with site.log.read() as view:
        return weaknesses_of(view, model, regulation)


@router.get("/explanation")
def explanation(site: ThisSite, model: str) -> Explanation:
    """What `safeeval explain --json` prints. /api/actions/explain starts the trials."""
    with site.log.read() as view:
        return explanation_of_model(view, model)


@router.get("/fix")
def model_fix(site: ThisSite, model: str) -> Fix:
    """The proved fix for its present version, or why there is none. /api/actions/fix starts a search."""
    with site.log.read() as view:
        return fix_of_model(view, model)


@router.get("/regulations")
def regulations(site: ThisSite, limit: Limit = PAGE_SIZE, after: After = None) -> Page[RegulationStatus]:
    with site.log.read() as view:
        rows = (row for row in scan(view, REGULATIONS, "", after) if row[1].in_force)
        return page_of(rows, limit, lambda row: regulation_status(view, row))


@router.get("/clauses")
def clauses(
    site: ThisSite,
    regulation: str,
    standing: Standing | None = None,
    containing: str = "",
    unreviewed: bool = False,
    limit: Limit = PAGE_SIZE,
    after: After = None,
) -> Page[CoveredClause]:
    """The text in force, with each clause's coverage and rules."""
    with site.log.read() as view:
        row = regulation_named(view, regulation)
        return clauses_of(
            view, row, limit, after, standing=standing, containing=containing, unreviewed=unreviewed
        )


@router.get("/versions")
def versions(site: ThisSite, regulation: str, limit: Limit = PAGE_SIZE, after: After = None) -> Page[Text]:
    """The texts that a regulation has had, newest first."""
    with site.log.read() as view:
        return texts_of(view, regulation_named(view, regulation), limit, after)


@router.get("/redline")
def redline(
    site: ThisSite,
    regulation: str,
    new: int,
    old: int | None = None,
    limit: Limit = PAGE_SIZE,
    after: After = None,
) -> Amendment:
    """`new` and `old` are ids from /api/versions. Without `old`, it is the one before `new`."""
    with site.log.read() as view:
        return amendment_of(view, regulation_named(view, regulation), new, old, limit, after)


@router.get("/models")
def models(site: ThisSite, limit: Limit = PAGE_SIZE, after: After = None) -> Page[ModelSummary]:
    with site.log.read() as view:
        return page_of(scan(view, MODELS, "", after), limit, summary_of)


@router.get("/model")
def model(site: ThisSite, name: str) -> ModelReport:
    """One model's rates, trends and open regressions."""
    with site.log.read() as view:
        return model_report(view, name)


@router.get("/runs")
def runs(
    site: ThisSite,
    model: str,
    regulation: str,
    per_version: bool = False,
    limit: Limit = PAGE_SIZE,
    after: After = None,
) -> Page[Point]:
    """The anchor suite's results, newest first."""
    with site.log.read() as view:
        return runs_of(view, model, regulation, limit, after, per_version=per_version)


@router.get("/comparison")
def comparison(site: ThisSite, a: str, b: str, limit: Limit = PAGE_SIZE, after: After = None) -> SideBySide:
    """`a` and `b` are evaluations from /api/runs, of any models under one regulation."""
    with site.log.read() as view:
        return side_by_side(view, a, b, limit, after)


@router.get("/known-failures")
def known_failures(
    site: ThisSite, model: str, regulation: str, limit: Limit = PAGE_SIZE, after: After = None
) -> Page[KnownQuestion]:
    with site.log.read() as view:
        return known_failures_of(view, model, regulation, limit, after)


@router.get("/inconsistencies")
def inconsistencies(
    site: ThisSite,
    model: str,
    regulation: str,
    pattern: Pattern = "any",
    limit: Limit = PAGE_SIZE,
    after: After = None,
) -> Page[SplitGroup]:
    """The anchor suite's groups in which one facet passed and another failed."""
    with site.log.read() as view:
        return split_groups(view, model, regulation, pattern, limit, after)


@router.get("/answers")
def answers(
    site: ThisSite,
    answer_filter: Annotated[AnswerFilter, Depends()],
    limit: Limit = PAGE_SIZE,
    after: After = None,
) -> Page[Answered]:
    """The answers behind a model's present rates."""
    with site.log.read() as view:
        return answers_of(view, answer_filter, limit, after)


@router.get("/answers/{id}")
def lineage(site: ThisSite, id: int) -> Lineage:
    """`id` is the position in the log of any answer or verdict."""
    with site.log.read() as view:
        return lineage_of(site.log, view, id)


@router.get("/review")
def review(
    site: ThisSite,
    regulation: str,
    lane: ReviewList = "doubtful",
    limit: Limit = PAGE_SIZE,
    after: After = None,
) -> Page[Case]:
    """Label a case with /api/actions/override, and one from the sample with `sampled`."""
    with site.log.read() as view:
        return queue_of(site.log, view, regulation_named(view, regulation).name, lane, limit, after)


@router.get("/agreement")
def agreement(site: ThisSite, regulation: str) -> Agreements:
    """How far people have agreed with today's judges."""
    with site.log.read() as view:
        return agreements(view, regulation_named(view, regulation).name)
