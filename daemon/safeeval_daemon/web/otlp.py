"""The routes that take OTLP over HTTP, and their limits of size and rate."""

import asyncio
import math
import time
from collections import defaultdict
from datetime import UTC, datetime
from functools import partial

import structlog
from fastapi import APIRouter, Request, Response
from starlette.requests import ClientDisconnect

from safeeval.errors import SafeEvalError
from safeeval.traffic import otlp
from safeeval.traffic.arrivals import Arrival, arrivals_in
from safeeval.traffic.otlp import Refused, Signal
from safeeval_daemon.actions.releases import releasing
from safeeval_daemon.common.logs import place_of
from safeeval_daemon.inputs.traffic.intake import Intake
from safeeval_daemon.inputs.traffic.own_calls import OwnCalls
from safeeval_daemon.web.site import ThisSite
from safeeval_events.projections.inputs import MODELS
from safeeval_events.store import EventLog
from safeeval_events.types import TRAFFIC

logger = structlog.get_logger()
router = APIRouter()

ENTRIES_PER_SECOND = 5_000
BURST_SECONDS = 4
_BYTES_PER_ENTRY = 4096
"""A request counts for at least one span for each of these, so that large and unreadable ones count too."""
_MOST_WAITING_BYTES = 2 * otlp.MOST_BYTES
_SENDING_SECONDS = 30
_STARTING_SECONDS = 5
_UNNAMED = (
    "No model's `traffic` key names this service.name, so nothing of it is kept. Check OTEL_SERVICE_NAME."
)


class Receiver:
    """Takes one export at a time, so that the memory it needs is that of one."""

    def __init__(self, log: EventLog, own_calls: OwnCalls) -> None:
        self._log, self._own_calls = log, own_calls
        self._intakes: dict[str, Intake] = {}
        self._turn = asyncio.Lock()
        self._waiting_bytes = 0
        self._paid_until = 0.0

    @property
    def wait(self) -> float:
        """The seconds until the rate is within its limit again."""
        return max(self._paid_until - BURST_SECONDS - time.monotonic(), 0)

    async def receive(self, request: Request, signal: Signal, media_type: str) -> bytes:
        if int(request.headers.get("content-length", 0)) > otlp.MOST_BYTES:
            raise otlp.too_large()
        body = bytearray()
        try:
            async with asyncio.timeout(_SENDING_SECONDS):
                async for chunk in request.stream():
                    body += chunk
                    self._waiting_bytes += len(chunk)
                    if len(body) > otlp.MOST_BYTES:
                        raise otlp.too_large()
                    if self._waiting_bytes > _MOST_WAITING_BYTES:
                        raise Refused(503, "Too much is waiting to be read. Send it again shortly.")
            async with self._turn:
                if self.wait:
                    raise Refused(429, f"The limit is {ENTRIES_PER_SECOND:,} spans or log records a second.")
                encoding = request.headers.get("content-encoding", "").strip().lower()
                return await asyncio.to_thread(self._take, bytes(body), encoding, signal, media_type)
        except (TimeoutError, ClientDisconnect):
            raise Refused(408, f"The body did not arrive within {_SENDING_SECONDS} seconds.") from None
        finally:
            self._waiting_bytes -= len(body)

    def _take(self, body: bytes, encoding: str, signal: Signal, media_type: str) -> bytes:
        self._charge(len(body) / _BYTES_PER_ENTRY)
        resources = otlp.read_request(otlp.unpacked(body, encoding), signal, media_type)
        self._charge(sum(resource.count for resource in resources))
        with self._log.read() as view:
            watched = {name: row.seen.traffic for name, row in view.rows(MODELS).items() if row.seen.traffic}
        services = {settings.service for settings in watched.values()}
        arrivals: dict[str, list[Arrival]] = defaultdict(list)
        for resource in (each for each in resources if each.service in services):
            arrivals[resource.service] += arrivals_in(resource)
        for name, settings in watched.items():
            if found := arrivals.get(settings.service):
                intake = self._intakes.setdefault(name, Intake(self._log, name, self._own_calls))
                taken = intake.take(found, settings, datetime.now(UTC), is_live=True)
                if settings.releases and taken.versions:
                    self._log.transact(partial(releasing, model=name, version=taken.versions[-1], by=TRAFFIC))
        rejected = sum(resource.count for resource in resources if resource.service not in services)
        return otlp.accepted(signal, media_type, rejected, _UNNAMED)

    def _charge(self, entries: float) -> None:
        self._paid_until = max(self._paid_until, time.monotonic()) + entries / ENTRIES_PER_SECOND


@router.post("/v1/traces")
async def traces(request: Request, site: ThisSite) -> Response:
    return await _export(request, site, "traces")


@router.post("/v1/logs")
async def logs(request: Request, site: ThisSite) -> Response:
    return await _export(request, site, "logs")


async def _export(request: Request, site: ThisSite, signal: Signal) -> Response:
    receiver: Receiver = request.app.state.receiver
    media_type = media_type_of(request)
    try:
        if site.recording:
            raise Refused(403, "This is a recording, and takes no traffic.")
        if media_type is None:
            raise Refused(415, f"Send Content-Type: {otlp.PROTOBUF} or {otlp.JSON}. gRPC is not served.")
        # Before the first look at the registry, every service would seem to be one that no model names.
        deadline = time.monotonic() + _STARTING_SECONDS
        while not site.live.is_ready:
            if time.monotonic() > deadline:
                raise Refused(503, "The monitor is starting, or its database is away. Send it again shortly.")
            await asyncio.sleep(0.05)
        return Response(await receiver.receive(request, signal, media_type), media_type=media_type)
    except Refused as no:
        return refused(request, no.status, str(no), receiver.wait)
    except SafeEvalError as error:
        # An exporter sends a batch again after a 503, and drops it after a 500.
        logger.warning("traffic could not be stored", cause=str(error))
        return refused(request, 503, "The event log cannot be written now. Send it again shortly.")
    except Exception as error:
        logger.error("an export of traffic could not be read", error=place_of(error))
        return refused(request, 400, "The export holds something that could not be read.")


def media_type_of(request: Request) -> str | None:
    given = request.headers.get("content-type", "").partition(";")[0].strip().lower()
    return given if given in (otlp.PROTOBUF, otlp.JSON) else None


def refused(request: Request, status: int, problem: str, wait: float = 0) -> Response:
    """In the request's own format, as the protocol asks."""
    media_type = media_type_of(request) or otlp.JSON
    headers = {"Retry-After": str(max(math.ceil(wait), 1))} if status in (429, 503) else {}
    headers |= {"WWW-Authenticate": "Bearer"} if status == 401 else {}
    return Response(otlp.refusal(problem, media_type), status, headers, media_type)
