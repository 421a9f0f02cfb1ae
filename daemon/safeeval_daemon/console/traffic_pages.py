"""The pages about live traffic."""

from datetime import UTC, datetime

from fastapi import APIRouter, Request, Response

from safeeval_daemon.console.rendering import render
from safeeval_daemon.queries.selection import PAGE_SIZE, page_of
from safeeval_daemon.queries.traffic import (
    WINDOW_DAYS,
    finding_of,
    listed_findings,
    require_finding,
    traffic_notes,
    traffic_rates,
)
from safeeval_daemon.web.site import ThisSite

router = APIRouter()


@router.get("/traffic")
def traffic(
    request: Request, site: ThisSite, model: str = "", regulation: str = "", after: str | None = None
) -> Response:
    now = datetime.now(UTC)
    with site.log.read() as view:
        rates = [
            r for r in traffic_rates(view, now) if model in ("", r.model) and regulation in ("", r.regulation)
        ]
        rows = listed_findings(view, model or None, regulation or None, after)
        findings, notes = (
            page_of(rows, PAGE_SIZE, lambda row: finding_of(view, row)),
            list(traffic_notes(view, now)),
        )
    about = {
        "days": WINDOW_DAYS,
        "is_filtered": bool(model or regulation),
        "address": site.config.console_url,
    }
    return render(request, "traffic", rates=rates, findings=findings, notes=notes, **about)


@router.get("/traffic/{id}")
def finding(request: Request, site: ThisSite, id: int) -> Response:
    with site.log.read() as view:
        found = finding_of(view, require_finding(view, id))
    return render(request, "finding", finding=found)
