"""The probes and /metrics. Anyone may ask a probe, so they name no database and no model."""

from datetime import UTC, datetime

from fastapi import APIRouter, Response
from fastapi.responses import JSONResponse

from safeeval.errors import SafeEvalError
from safeeval_daemon.metrics.collector import CONTENT_TYPE, exposition
from safeeval_daemon.web.access import METRICS_ROUTE
from safeeval_daemon.web.site import ThisSite

router = APIRouter()


@router.api_route("/healthz", methods=["GET", "HEAD"])
async def alive() -> JSONResponse:
    """Answered on the event loop and without the database, since a restart would not bring that back."""
    return JSONResponse({"status": "ok"})


@router.api_route("/readyz", methods=["GET", "HEAD"])
def ready(site: ThisSite) -> JSONResponse:
    try:
        site.log.head()
    except SafeEvalError:
        return JSONResponse({"status": "the database is unavailable"}, 503)
    if not site.live.is_ready:
        return JSONResponse({"status": "starting, or waiting to write to the database"}, 503)
    return JSONResponse({"status": "ok", "lead": site.live.is_lead})


@router.get(METRICS_ROUTE)
def metrics(site: ThisSite) -> Response:
    """Without the log the scrape fails. Half an answer would read as "no regression"."""
    with site.log.read() as view:
        return Response(exposition(view, site.config, site.live, datetime.now(UTC)), media_type=CONTENT_TYPE)
