"""Who may ask for what. It stands before the router, so a new route is guarded without asking.

Links are relative, so that they work under whatever prefix a proxy gives the monitor.
"""

import hashlib
import hmac
import ipaddress
import time
from collections import deque
from collections.abc import Mapping
from dataclasses import dataclass
from urllib.parse import quote, urlencode, urlsplit

from pydantic import SecretStr
from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.responses import JSONResponse, PlainTextResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from safeeval.documents.limits import MAX_FILE_BYTES, MEGABYTE
from safeeval.plain_text import one_line
from safeeval_daemon.config import Config
from safeeval_daemon.web import otlp
from safeeval_daemon.web.guesses import TOO_MANY, Guesses

SESSION_COOKIE = "safeeval_session"
SESSION_SECONDS = 12 * 3600
HEALTH_ROUTES = ("/healthz", "/readyz")
METRICS_ROUTE = "/metrics"
SIGN_IN_ROUTE, SIGN_OUT_ROUTE = "/sign-in", "/sign-out"
TRAFFIC_ROUTES = ("/v1/traces", "/v1/logs")
UPLOAD_ROUTES = ("/upload", "/api/uploads", "/api/uploads/preview")
STATIC = "/static/"
_MOST_SESSIONS = 200

_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; "
    "img-src 'self' data:; connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Cache-Control": "no-store",
}


@dataclass(frozen=True)
class Visitor:
    """Who is asking, and what they may do."""

    name: str
    may_edit: bool
    signed_in: bool = False
    """By the sign-in page, and so able to sign out."""


LOCAL = Visitor("local", may_edit=True)
"""Whoever is at this machine, while no token is set."""


def accounts(config: Config) -> list[tuple[Visitor, SecretStr]]:
    named = [(Visitor(name, user.role == "editor"), user.token) for name, user in config.users.items()]
    return named + ([(Visitor("token", may_edit=True), config.token)] if config.token else [])


def is_same(given: str, secret: str) -> bool:
    return hmac.compare_digest(given.encode(errors="replace"), secret.encode())


def bearer(headers: Mapping[str, str]) -> str:
    scheme, _, given = headers.get("authorization", "").partition(" ")
    return given.strip() if scheme.lower() == "bearer" else ""


def by_token(config: Config, given: str) -> Visitor | None:
    return next((who for who, token in accounts(config) if is_same(given, token.get_secret_value())), None)


def new_session(config: Config, given: str, now: float) -> str | None:
    """It is signed with the token itself, so every replica accepts it and a changed token ends it."""
    who = by_token(config, given)
    return _session(who.name, given, str(int(now) + SESSION_SECONDS)) if who else None


def by_session(config: Config, cookie: str, now: float) -> Visitor | None:
    expiry = cookie.partition(".")[0]
    for who, token in accounts(config):
        if is_same(cookie, _session(who.name, token.get_secret_value(), expiry)) and now < int(expiry):
            return Visitor(who.name, who.may_edit, signed_in=True)
    return None


def peer_of(request: Request) -> str:
    return request.client.host if request.client else ""


def by_proxy(config: Config, headers: Mapping[str, str], peer: str) -> Visitor | None:
    if (sign_on := config.sign_on) is None or not _is_among(peer, sign_on.proxies):
        return None
    # A header's bytes reach us as Latin-1, and proxies send names as UTF-8.
    name = one_line(headers.get(sign_on.header.lower(), "").encode("latin-1").decode(errors="replace"))
    return Visitor(name, "*" in sign_on.editors or name in sign_on.editors) if name else None


def _session(name: str, token: str, expiry: str) -> str:
    signed = f"session/{expiry}/{name}".encode(errors="replace")
    return f"{expiry}.{hmac.new(token.encode(), signed, hashlib.sha256).hexdigest()}"


def _is_among(peer: str, networks: list[str]) -> bool:
    try:
        address = ipaddress.ip_address(peer)
    except ValueError:
        return False
    address = getattr(address, "ipv4_mapped", None) or address
    return any(address in ipaddress.ip_network(network, strict=False) for network in networks)


def root_of(request: Request) -> str:
    """From the page that was asked for to the overview. Nothing appended to it can lead to another site."""
    return "../" * (_path(request).count("/") - 1) or "./"


def here(request: Request) -> str:
    """From the overview to the page that was asked for."""
    query = request.scope["query_string"].decode("latin-1")
    return _path(request)[1:] + (f"?{query}" if query else "")


def address(section: str = "", name: object = None, /, **query: object) -> str:
    """From the overview to a page."""
    if name is not None:
        name = str(name)
        # A browser resolves the dots away, and a proxy may decode a path.
        if name.isprintable() and name not in ("", ".", "..") and not {"/", "%"} & set(name):
            section += f"/{quote(name, safe='')}"
        else:
            query = {"name": name, **query}
    given = {key: value for key, value in query.items() if value is not None}
    return section + (f"?{urlencode(given)}" if given else "")


def is_for_programs(request: Request) -> bool:
    path: str = request.scope["path"]
    return path.startswith("/api/") or path in (METRICS_ROUTE, *TRAFFIC_ROUTES)


def _path(request: Request) -> str:
    raw: bytes = request.scope["raw_path"]
    return raw.decode("latin-1").partition("?")[0]


@dataclass(frozen=True)
class Refusal:
    """Why a request is turned away."""

    status: int
    reason: str


_CLOSED = Refusal(
    403,
    "The monitor listens on an address that other machines can reach, so this route is closed until a "
    "token is set. Set SAFEEVAL_TOKEN or SAFEEVAL_TOKEN_FILE and restart. Then send "
    "`Authorization: Bearer TOKEN`.",
)
_FOREIGN_HOST = Refusal(
    403, "The Host header does not name this machine. Use localhost, or set public_url to this address."
)
_NO_TOKEN = Refusal(
    401, "Send `Authorization: Bearer TOKEN`, with the `token` setting or a token in `users`."
)
_NO_METRICS_TOKEN = Refusal(401, "Send `Authorization: Bearer TOKEN`, with the `metrics_token` setting.")
_SEND_IT = "In the app, set OTEL_EXPORTER_OTLP_HEADERS=Authorization=Bearer%20TOKEN."
_NO_TRAFFIC_TOKEN = Refusal(
    401, f"Sending traffic takes the `traffic_token` setting, and no other token. {_SEND_IT}"
)
_TRAFFIC_CLOSED = Refusal(
    403, f"Sending traffic takes a token of its own. Set SAFEEVAL_TRAFFIC_TOKEN and restart. {_SEND_IT}"
)
_FOREIGN_PAGE = Refusal(403, "This request came from a page of another site, and changed nothing.")
_TOO_MANY = Refusal(429, TOO_MANY)
_READ_ONLY = Refusal(403, "You may read, but not change anything. That takes the role of editor.")


def admission(config: Config, request: Request) -> Visitor | Refusal | None:
    """None lets a request through that needs no name."""
    path, headers = request.scope["path"], request.headers
    if path in HEALTH_ROUTES or path == METRICS_ROUTE:
        token = config.metrics_token if path == METRICS_ROUTE else None
        is_open = token is None or is_same(bearer(headers), token.get_secret_value())
        return _oversize(request) if is_open else _NO_METRICS_TOKEN
    is_guarded = bool(accounts(config) or config.sign_on)
    if path in TRAFFIC_ROUTES:
        return _sender(config, headers, is_guarded)
    if not (is_guarded or config.is_loopback):
        return _CLOSED
    # A page on the web can point its own name at 127.0.0.1, and a browser will then let it read us.
    if config.is_loopback and not _is_ours(config, headers.get("host", "")):
        return _FOREIGN_HOST
    is_change = request.method not in ("GET", "HEAD")
    if is_change and _is_from_another_site(config, headers):
        return _FOREIGN_PAGE
    visitor = _visitor(config, request) if is_guarded else LOCAL
    if path in (SIGN_IN_ROUTE, SIGN_OUT_ROUTE) or path.startswith(STATIC):
        return _oversize(request) or (visitor if isinstance(visitor, Visitor) else None)
    if isinstance(visitor, Refusal):
        return visitor
    return _READ_ONLY if is_change and not visitor.may_edit else _oversize(request) or visitor


def _sender(config: Config, headers: Mapping[str, str], is_guarded: bool) -> Refusal | None:
    """No other token will do, so that none that reads or acts ends up in an app."""
    if config.traffic_token:
        return (
            None if is_same(bearer(headers), config.traffic_token.get_secret_value()) else _NO_TRAFFIC_TOKEN
        )
    if is_guarded or not config.is_loopback:
        return _TRAFFIC_CLOSED
    if not _is_ours(config, headers.get("host", "")):
        return _FOREIGN_HOST
    return _FOREIGN_PAGE if _is_from_another_site(config, headers) else None


def _visitor(config: Config, request: Request) -> Visitor | Refusal:
    headers, cookie = request.headers, request.cookies.get(SESSION_COOKIE, "")
    holder = by_token(config, bearer(headers)) or by_session(config, cookie, time.time())
    if holder:
        return holder
    named = by_proxy(config, headers, peer_of(request))
    # A name is no secret, so a page that pointed its own name at us could send one.
    if named and not _is_ours(config, headers.get("host", "")):
        return _FOREIGN_HOST
    return named or _NO_TOKEN


def _is_ours(config: Config, host: str) -> bool:
    try:
        name = urlsplit(f"//{host}").hostname or ""
        if name == "localhost" or name == urlsplit(config.public_url or "").hostname:
            return True
        return ipaddress.ip_address(name).is_loopback
    except ValueError:
        return False


def _is_from_another_site(config: Config, headers: Mapping[str, str]) -> bool:
    """A browser sends one of these headers with every change, and no page can forge them."""
    if site := headers.get("sec-fetch-site"):
        return site not in ("same-origin", "none")
    if (origin := headers.get("origin")) is None:
        return False
    ours = {headers.get("host"), urlsplit(config.public_url or "").netloc}
    host = origin.partition("://")[2]
    return not host or host not in ours


def _oversize(request: Request) -> Refusal | None:
    """A form is spooled to disk before any route sees it."""
    if "transfer-encoding" in request.headers:
        return Refusal(411, "Send the request with a Content-Length header.")
    limit = MEGABYTE + (MAX_FILE_BYTES if request.scope["path"] in UPLOAD_ROUTES else 0)
    if int(request.headers.get("content-length", 0)) > limit:
        return Refusal(413, f"The request is larger than the limit of {limit // MEGABYTE} MB.")
    return None


def _refused(request: Request, no: Refusal) -> Response:
    challenge = {"WWW-Authenticate": "Bearer"} if no.status == 401 else None
    if request.scope["path"] in TRAFFIC_ROUTES:
        return otlp.refused(request, no.status, no.reason)
    if is_for_programs(request) or "text/html" not in request.headers.get("accept", ""):
        return JSONResponse({"detail": no.reason}, no.status, challenge)
    if no.status != 401:
        return PlainTextResponse(no.reason, no.status)
    back = here(request) if request.method == "GET" else request.query_params.get("back", "")
    return RedirectResponse(f"{root_of(request)}{SIGN_IN_ROUTE[1:]}?{urlencode({'back': back})}", 303)


class Guard:
    """Checks every request before the router sees it, so a new route is guarded without asking."""

    def __init__(self, app: ASGIApp, config: Config, guesses: Guesses) -> None:
        self._app, self._config, self._guesses = app, config, guesses
        self._signed_in: deque[str] = deque(maxlen=_MOST_SESSIONS)

    async def _may_be_answered(self, request: Request) -> bool:
        """A session is signed with its token, so a forged one is a guess too."""
        config, given, cookie = self._config, bearer(request.headers), request.cookies.get(SESSION_COOKIE, "")
        tokens = [*(token for _, token in accounts(config)), config.metrics_token, config.traffic_token]
        secrets = [token.get_secret_value() for token in tokens if token]
        # Behind a proxy all share one address, and a guesser must not lock out those who are at work.
        if not secrets or (not given and (not cookie or cookie in self._signed_in)):
            return True
        wrong = [given] if given and not any(is_same(given, each) for each in secrets) else []
        is_signed_in = bool(cookie and by_session(config, cookie, now=0))
        wrong += [cookie] if cookie and not is_signed_in else []
        has_turn = await self._guesses.take_turn(peer_of(request), wrong)
        if has_turn and is_signed_in and cookie not in self._signed_in:
            self._signed_in.append(cookie)
        return has_turn

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)

        async def send_with_policy(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                for name, value in _HEADERS.items():
                    headers.setdefault(name, value)
            await send(message)

        request = Request(scope)
        admitted = admission(self._config, request) if await self._may_be_answered(request) else _TOO_MANY
        request.state.visitor = None if isinstance(admitted, Refusal) else admitted
        app = _refused(request, admitted) if isinstance(admitted, Refusal) else self._app
        return await app(scope, receive, send_with_policy)
