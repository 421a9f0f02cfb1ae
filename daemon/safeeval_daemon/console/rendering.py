"""Turns a template and its reports into a response."""

import base64
import binascii
import secrets
from contextlib import suppress
from datetime import UTC, datetime
from functools import cache

from fastapi import Request, Response
from fastapi.responses import HTMLResponse, RedirectResponse
from jinja2 import Environment

from safeeval.providers.models import DEFAULTS
from safeeval_daemon.actions.decisions import Receipt
from safeeval_daemon.common import wording
from safeeval_daemon.common.html import new_environment
from safeeval_daemon.config.limits import amount_of
from safeeval_daemon.console import charts
from safeeval_daemon.console.assets import asset_address
from safeeval_daemon.web.access import address, here, root_of

CSRF_COOKIE = "safeeval_csrf"
_NOTE_COOKIE = "safeeval_note"
_NOTE_BYTES = 2000


def duration(seconds: float) -> str:
    if seconds < 60:
        return "under a minute"
    size, unit = (
        (60, "minute") if seconds < 5400 else (3600, "hour") if seconds < 172_800 else (86_400, "day")
    )
    return wording.count(round(seconds / size), unit)


@cache
def _environment() -> Environment:
    environment = new_environment(__package__)
    environment.filters |= {"duration": duration, "trend": charts.trend, "heat": charts.heat}
    environment.globals["amount_of"] = amount_of
    environment.globals["example_model"] = DEFAULTS["openai"].target
    return environment


def render(request: Request, template: str, http_status: int = 200, /, **reports: object) -> Response:
    root, site, visitor = root_of(request), request.app.state.site, request.state.visitor
    csrf = request.cookies.get(CSRF_COOKIE) or secrets.token_urlsafe()

    def url(section: str = "", name: object = None, /, **query: object) -> str:
        return root + address(section, name, **query)

    def here_with(**changes: object) -> str:
        return url(here(request).partition("?")[0], **{**request.query_params, "after": None, **changes})

    page = _environment().get_template(f"{template}.html")
    html = page.render(
        reports,
        url=url,
        here=here(request),
        here_with=here_with,
        is_later_page="after" in request.query_params,
        asset=lambda name: root + asset_address(name),
        visitor=visitor,
        may_edit=bool(visitor and visitor.may_edit and not site.recording),
        recording=site.recording,
        csrf=csrf,
        note=_note(request),
        now=datetime.now(UTC),
    )
    response = HTMLResponse(html, http_status)
    if not request.cookies.get(CSRF_COOKIE):
        response.set_cookie(CSRF_COOKIE, csrf, httponly=True)
    if _NOTE_COOKIE in request.cookies:
        response.delete_cookie(_NOTE_COOKIE)
    return response


def problem_page(request: Request, status: int, problem: str) -> Response:
    return render(request, "problem", status, status=status, problem=problem)


def go_back(request: Request, receipt: Receipt | None = None) -> Response:
    """To the form's page, with the outcome in a cookie: in the address, any link could forge it."""
    response = RedirectResponse(root_of(request) + request.query_params.get("back", ""), 303)
    if receipt:
        note = " ".join((*receipt.done, *receipt.not_done)).encode(errors="replace")[:_NOTE_BYTES]
        response.set_cookie(_NOTE_COOKIE, base64.urlsafe_b64encode(note).decode(), max_age=60, httponly=True)
    return response


def _note(request: Request) -> str:
    with suppress(binascii.Error, ValueError):
        return base64.urlsafe_b64decode(request.cookies.get(_NOTE_COOKIE, "")).decode(errors="ignore")
    return ""
