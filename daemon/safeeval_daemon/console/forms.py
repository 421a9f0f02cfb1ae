"""What the console's forms post to, signing in among them."""

import time
from typing import Annotated

from fastapi import APIRouter, Depends, HTTPException, Request, Response, UploadFile
from fastapi.exceptions import RequestValidationError
from pydantic import ValidationError

from safeeval.errors import InputError
from safeeval_daemon.actions.rules import Wording
from safeeval_daemon.actions.uploads import confirm_upload, discard_upload, hold_upload
from safeeval_daemon.console.rendering import CSRF_COOKIE, go_back, render
from safeeval_daemon.web.access import (
    SESSION_COOKIE,
    SESSION_SECONDS,
    SIGN_IN_ROUTE,
    SIGN_OUT_ROUTE,
    accounts,
    is_same,
    new_session,
    peer_of,
)
from safeeval_daemon.web.actions import ACTIONS
from safeeval_daemon.web.guesses import TOO_MANY
from safeeval_daemon.web.site import ThisEditor, ThisSite

router = APIRouter()


async def _fields(request: Request) -> dict[str, str]:
    """Names travel in the address, since a browser rewrites the line breaks in a form's values."""
    form = await request.form()
    fields = {
        key: value for key, value in (*form.items(), *request.query_params.items()) if isinstance(value, str)
    }
    expected = request.cookies.get(CSRF_COOKIE)
    if not expected or not is_same(str(form.get("csrf")), expected):
        raise HTTPException(403, "This form has expired, and changed nothing. Reload its page and try again.")
    # An emptied part of a rule is an edit. Any other empty field was left out.
    given = {key: value for key, value in fields.items() if value or key in Wording.model_fields}
    return {key: value for key, value in given.items() if key not in ("csrf", "back")}


Fields = Annotated[dict[str, str], Depends(_fields)]


@router.post("/actions/{name}")
def act(request: Request, site: ThisSite, by: ThisEditor, fields: Fields, name: str) -> Response:
    if name not in ACTIONS:
        raise HTTPException(404)
    try:
        order = ACTIONS[name].model_validate(fields)
    except ValidationError as error:
        raise RequestValidationError(error.errors()) from None
    receipt = order.carry_out(site, by)
    if receipt.not_done and not receipt.done:
        raise InputError("Nothing was changed", " ".join(receipt.not_done))
    return go_back(request, receipt)


@router.post("/upload")
def receive(request: Request, site: ThisSite, by: ThisEditor, fields: Fields, file: UploadFile) -> Response:
    regulation = fields.get("regulation")
    held = hold_upload(site.config, site.log, file.filename or "", file.file.read(), regulation=regulation)
    return render(
        request, "upload", held=held, regulation=regulation, back=request.query_params.get("back", "")
    )


@router.post("/upload/confirm")
def confirm(
    request: Request, site: ThisSite, by: ThisEditor, fields: Fields, ticket: str, file: str
) -> Response:
    meant = {key: fields.get(key) for key in ("regulation", "replaces")}
    return go_back(request, confirm_upload(site.config, site.log, ticket, file, **meant, by=by))


@router.post("/upload/cancel")
def cancel(request: Request, site: ThisSite, by: ThisEditor, fields: Fields, ticket: str) -> Response:
    discard_upload(site.config, ticket)
    return go_back(request)


@router.get(SIGN_IN_ROUTE)
def sign_in_page(request: Request, site: ThisSite, back: str = "") -> Response:
    if not (accounts(site.config) or site.config.sign_on):
        return go_back(request)
    return render(request, "sign_in", back=back, wrong=False, has_tokens=bool(accounts(site.config)))


@router.post(SIGN_IN_ROUTE)
async def sign_in(request: Request, site: ThisSite, fields: Fields, back: str = "") -> Response:
    token = fields.get("token", "").strip()
    session = new_session(site.config, token, time.time())
    if not await request.app.state.guesses.take_turn(peer_of(request), [] if session else [token]):
        raise HTTPException(429, TOO_MANY)
    if session is None:
        return render(request, "sign_in", 401, back=back, wrong=True, has_tokens=True)
    response = go_back(request)
    # TLS ends at a proxy, so only the browser knows the scheme.
    is_secure = request.headers.get("origin", "").startswith("https:")
    response.set_cookie(SESSION_COOKIE, session, max_age=SESSION_SECONDS, httponly=True, secure=is_secure)
    return response


@router.post(SIGN_OUT_ROUTE)
def sign_out(request: Request, fields: Fields) -> Response:
    response = go_back(request)
    response.delete_cookie(SESSION_COOKIE)
    return response
