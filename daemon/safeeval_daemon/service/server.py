"""The HTTP server: the API, the console, the probes and /metrics, on the daemon's own event loop."""

import asyncio
import socket
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from importlib.metadata import version

import structlog
import uvicorn
from fastapi import Depends, FastAPI, Request, Response
from fastapi.exception_handlers import request_validation_exception_handler
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from fastapi.security import HTTPBearer
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp

from safeeval.errors import InputError, SafeEvalError
from safeeval_daemon import console
from safeeval_daemon.config import Config
from safeeval_daemon.inputs.traffic.own_calls import OwnCalls
from safeeval_daemon.metrics.series import Live
from safeeval_daemon.queries.selection import NotFound
from safeeval_daemon.web import actions, api, downloads, monitoring, otlp
from safeeval_daemon.web.access import HEALTH_ROUTES, Guard, is_for_programs
from safeeval_daemon.web.guesses import Guesses
from safeeval_daemon.web.site import Site
from safeeval_events.store import EventLog

logger = structlog.get_logger()
_FIELD_NAMES = {"why": "Reason", "statement": "Rule", "amount": "New amount", "should_not": "Should not"}


def create_app(
    config: Config,
    log: EventLog,
    live: Live,
    *,
    recording: str | None = None,
    own_calls: OwnCalls | None = None,
) -> FastAPI:
    app = FastAPI(
        title="SafeEval Monitor",
        version=version("safeeval-monitor"),
        openapi_url="/api/openapi.json",
        # FastAPI's own documentation pages load their scripts from a CDN.
        docs_url=None,
        redoc_url=None,
        # Its redirects are absolute, and would lose a proxy's prefix.
        redirect_slashes=False,
        generate_unique_id_function=lambda route: route.name,
    )
    app.state.site = Site(config, log, live, recording)
    app.state.receiver = otlp.Receiver(log, own_calls or OwnCalls(log))
    app.state.guesses = Guesses()
    app.add_middleware(Guard, config=config, guesses=app.state.guesses)
    for kind in (SafeEvalError, HTTPException, RequestValidationError):
        app.add_exception_handler(kind, _failed)
    for router in (api.router, downloads.router, actions.router):
        # The guard checks the token. This only tells OpenAPI's readers of it.
        app.include_router(router, dependencies=[Depends(HTTPBearer(auto_error=False))])
    for router in (monitoring.router, otlp.router, *console.ROUTERS):
        app.include_router(router, include_in_schema=False)
    return app


async def _failed(request: Request, error: Exception) -> Response:
    if is_for_programs(request) and isinstance(error, RequestValidationError):
        return await request_validation_exception_handler(request, error)
    status, problem = _explained(request, error)
    if is_for_programs(request) or request.scope["path"] in HEALTH_ROUTES:
        return JSONResponse({"detail": problem}, status)
    return console.problem_page(request, status, problem)


def _explained(request: Request, error: Exception) -> tuple[int, str]:
    if isinstance(error, HTTPException):
        return error.status_code, error.detail
    if isinstance(error, RequestValidationError):
        fields = (
            (str(each["loc"][-1]), each["msg"].removeprefix("Value error, ")) for each in error.errors()
        )
        problems = " ".join(f"{_FIELD_NAMES.get(name, name)}: {problem}." for name, problem in fields)
        given = "form" if request.method == "POST" else "address"
        return 400, f"The {given} cannot be used as it is. {problems}"
    if isinstance(error, NotFound):
        return 404, str(error)
    if isinstance(error, InputError) and request.method == "POST":
        return 400, str(error)
    # The cause names the database, so it goes to the operator and not to whoever asked.
    logger.warning("a request could not be answered", path=request.scope["path"], cause=str(error))
    return 503, "The event log cannot be read now. The monitor's own log says why."


class _Server(uvicorn.Server):
    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        """The service stops the monitor first, and this server after it."""
        yield


def bind(config: Config) -> socket.socket:
    family = socket.AF_INET6 if ":" in config.host else socket.AF_INET
    try:
        return socket.create_server((config.host, config.port), family=family)
    except OSError as error:
        problem = f"cannot listen on {config.listen}: {error.strerror}. Choose another address or port."
        raise InputError("listen", problem) from None


@asynccontextmanager
async def serving(app: ASGIApp, listener: socket.socket) -> AsyncIterator[None]:
    settings = uvicorn.Config(
        app,
        log_config=None,
        access_log=False,
        lifespan="off",
        ws="none",
        server_header=False,
        proxy_headers=False,
        timeout_graceful_shutdown=1,
    )
    server = _Server(settings)
    task = asyncio.create_task(server.serve([listener]))
    try:
        yield
    finally:
        server.should_exit = True
        await task
