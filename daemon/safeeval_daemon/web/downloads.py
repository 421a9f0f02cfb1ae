"""The report for an auditor, as a file."""

import re
from typing import Annotated
from urllib.parse import quote

from fastapi import APIRouter, HTTPException, Query, Response

from safeeval.errors import InputError
from safeeval_daemon.common.wording import parse_time
from safeeval_daemon.report.contents import report_of
from safeeval_daemon.report.formats import MEDIA_TYPES, Format, written_as
from safeeval_daemon.web.site import ThisSite

router = APIRouter(tags=["Reading"])


# The console's address leads to the sign-in page and to errors as pages, where the API's gives JSON.
@router.get("/report", include_in_schema=False)
@router.get("/api/report", response_class=Response)
def report(
    site: ThisSite,
    model: str,
    regulation: str,
    format: Format = "html",
    as_of: Annotated[str, Query(description="A date, or a time in ISO 8601. Default: now.")] = "",
    since: Annotated[str, Query(description="The date or time of the last report.")] = "",
    with_traffic: Annotated[bool, Query(description="Include the words of real conversations.")] = False,
) -> Response:
    """What `safeeval report` writes."""
    try:
        then = parse_time(as_of, "as_of", end_of_day=True) if as_of else None
        last = parse_time(since, "since", end_of_day=False) if since else None
    except InputError as error:
        raise HTTPException(400, str(error)) from None
    found = report_of(site.log, model, regulation, then, since=last, with_traffic=with_traffic)
    subject = re.sub(r"\W+", "-", f"{model} {regulation}").strip("-")[:60]
    name = quote(f"safeeval-{subject}-{found.as_of:%Y-%m-%d}.{format}")
    headers = {"Content-Disposition": f"attachment; filename*=UTF-8''{name}"}
    return Response(written_as(found, format), headers=headers, media_type=MEDIA_TYPES[format])
