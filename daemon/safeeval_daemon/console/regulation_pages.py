"""The pages about regulations."""

from fastapi import APIRouter, Request, Response

from safeeval.documents import SUFFIXES
from safeeval_daemon.console.rendering import render
from safeeval_daemon.queries.amendments import amendment_of, texts_of
from safeeval_daemon.queries.clauses import clauses_of, clauses_to_review, regulation_named
from safeeval_daemon.queries.coverage import Standing, regulation_status
from safeeval_daemon.queries.rule_history import rule_report
from safeeval_daemon.queries.selection import PAGE_SIZE, watched
from safeeval_daemon.queries.trends import anchor_rate, judge_of
from safeeval_daemon.web.site import ThisSite
from safeeval_events.projections.knowledge import regulations_in_force

router = APIRouter()
_CLAUSES_PER_PAGE = 50
_ACCEPTED = ",".join(sorted(filter(None, SUFFIXES)))


@router.get("/regulations")
@router.get("/regulations/{name:path}")
def regulation(
    request: Request,
    site: ThisSite,
    name: str | None = None,
    standing: Standing | None = None,
    q: str = "",
    clause: str | None = None,
    unreviewed: bool = False,
    after: str | None = None,
) -> Response:
    with site.log.read() as view:
        if name is None:
            statuses = [regulation_status(view, each) for each in regulations_in_force(view)]
            return render(
                request, "regulations", regulations=statuses, accepted=_ACCEPTED, config=site.config
            )
        row = regulation_named(view, name)
        clauses = clauses_of(
            view,
            row,
            _CLAUSES_PER_PAGE,
            after,
            standing=standing,
            containing=q,
            start=clause,
            unreviewed=unreviewed,
        )
        models = [evaluation.model for _, each, evaluation in watched(view) if each.name == name]
        reports = {
            "status": regulation_status(view, row),
            "to_review": len(clauses_to_review(view, row)),
            "texts": texts_of(view, row, 5),
            "rates": {model: anchor_rate(view, model, name) for model in models},
        }
    chosen = {"standing": standing, "q": q, "start": clause, "unreviewed": unreviewed}
    return render(
        request, "regulation", regulation=row, clauses=clauses, accepted=_ACCEPTED, **reports, **chosen
    )


@router.get("/rules/{id}")
def rule_history(request: Request, site: ThisSite, id: str, regulation: str) -> Response:
    with site.log.read() as view:
        report = rule_report(view, regulation_named(view, regulation), id)
    return render(request, "rule_history", report=report)


@router.get("/redline")
def redline(
    request: Request,
    site: ThisSite,
    regulation: str,
    new: int,
    old: int | None = None,
    after: str | None = None,
) -> Response:
    with site.log.read() as view:
        row = regulation_named(view, regulation)
        amendment = amendment_of(view, row, new, old, _CLAUSES_PER_PAGE, after)
        judges = {each.model: judge_of(view, each.evaluation) for each in amendment.asked}
        texts = {
            text.id: text
            for text in (*texts_of(view, row, PAGE_SIZE).items, amendment.new, amendment.old)
            if text
        }
    return render(
        request, "redline", regulation=row, amendment=amendment, judges=judges, texts=texts.values()
    )
