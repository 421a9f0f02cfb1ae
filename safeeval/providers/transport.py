"""Every provider's one way onto the network, so that proxies, keys and caps work alike for all."""

import asyncio
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from contextlib import asynccontextmanager, nullcontext, suppress
from urllib.parse import unquote, urlsplit

import aiohttp

from safeeval.calls import Failed
from safeeval.providers.attempt import Ended
from safeeval.providers.base import BaseEndpoint
from safeeval.providers.cleaning import Scrubber
from safeeval.providers.credentials import secret_headers
from safeeval.providers.network import proxy_for, trust
from safeeval.traffic.marks import audit_headers

QUIET_SECONDS = 10.0
KNOCK_SECONDS = 10.0
CONNECT_SECONDS = 5


class HangDetector:
    """When no call has been answered for a while, it knocks. If that goes unanswered too, all calls end."""

    def __init__(self, host: str, knock: Callable[[], Awaitable[None]]) -> None:
        self._host, self._knock = host, knock
        self._calls: set[asyncio.Timeout] = set()
        self._heard = self._slowest = 0.0
        self._listener: asyncio.Task[None] | None = None

    @asynccontextmanager
    async def watching(self) -> AsyncIterator[None]:
        started = time.monotonic()
        if not self._calls:
            self._heard = started
        if self._listener is None or self._listener.done():
            self._listener = asyncio.create_task(self._listen())
        try:
            async with asyncio.timeout(None) as call:
                self._calls.add(call)
                try:
                    yield
                finally:
                    self._calls.discard(call)
        except TimeoutError:
            if not call.expired():
                raise
            detail = f"{self._host} takes connections but answers nothing. If it is only slow, set `timeout`."
            raise Ended(Failed("unreachable", detail)) from None
        self._heard = time.monotonic()
        self._slowest = max(self._slowest, self._heard - started)

    def close(self) -> None:
        if self._listener:
            self._listener.cancel()

    async def _listen(self) -> None:
        while self._calls:
            # A server with one thread answers no knock while it works, so its past replies earn it time.
            heard = self._heard
            if (wait := heard + max(QUIET_SECONDS, 3 * self._slowest) - time.monotonic()) > 0:
                await asyncio.sleep(wait)
                continue
            try:
                async with asyncio.timeout(KNOCK_SECONDS):
                    await self._knock()
            except TimeoutError:
                while self._calls and self._heard == heard:
                    self._calls.pop().reschedule(0)
            self._heard = time.monotonic()


class HttpTransport:
    def __init__(self, endpoint: BaseEndpoint, base_url: str, scrubber: Scrubber) -> None:
        self._endpoint, self._ending_of = endpoint, endpoint.provider_type.ending_of
        self._scrubber = scrubber
        self._host = urlsplit(base_url).netloc.rpartition("@")[2]
        self._proxy = proxy_for(base_url)
        self.trust = trust(endpoint.ca_bundle)
        self._most_bytes = endpoint.reply_bytes
        self._session: aiohttp.ClientSession | None = None
        self._headers: dict[str, str] | None = None
        # With a `timeout`, the user has said how long to wait.
        is_watched = endpoint.base_url and endpoint.timeout is None
        self._hang_detector = HangDetector(self._host, lambda: self._knock(base_url)) if is_watched else None
        password = urlsplit(self._proxy or "").password or ""
        scrubber.learn((password, unquote(password)))

    def authorize(self, value: str) -> None:
        self._scrubber.learn((value,))
        self._own_headers()["authorization"] = value

    async def post(self, url: str, body: bytes, headers: Mapping[str, str]) -> bytes:
        """The body of a 2xx reply. Any other ending is raised as `Ended`."""
        try:
            async with (
                self._hang_detector.watching() if self._hang_detector else nullcontext(),
                self._open().post(
                    url,
                    data=body,
                    headers={
                        "content-type": "application/json",
                        **audit_headers(),
                        **headers,
                        **self._own_headers(),
                    },
                    proxy=self._proxy,
                    allow_redirects=False,
                ) as response,
            ):
                content = await self._read(response)
        except aiohttp.ClientError as error:
            raise Ended(self._failure(error)) from None
        if 200 <= response.status < 300:
            return content
        if response.status in (400, 401, 403):
            # The key in a mounted file may have been rotated. Google reports a stale one as 400.
            self._headers = None
        raise Ended(self._ending_of(response.status, response.headers, content, time.time()), response.status)

    async def _knock(self, url: str) -> None:
        """It carries no key. Any reply will do, and so will a refusal."""
        with suppress(aiohttp.ClientError):
            (await self._open().head(url, proxy=self._proxy, allow_redirects=False)).release()

    async def close(self) -> None:
        if self._hang_detector:
            self._hang_detector.close()
        if self._session is not None:
            await self._session.close()
            self._session = None

    def _open(self) -> aiohttp.ClientSession:
        if self._session is None:
            # The caller limits the calls in flight. Idle connections go before uvicorn's 5 s would cut them.
            connector = aiohttp.TCPConnector(limit=0, ssl=self.trust, keepalive_timeout=4)
            # No cookies: an application must not remember one question while it answers the next.
            self._session = aiohttp.ClientSession(
                connector=connector,
                timeout=aiohttp.ClientTimeout(total=None, connect=CONNECT_SECONDS),
                cookie_jar=aiohttp.DummyCookieJar(),
            )
        return self._session

    def _own_headers(self) -> dict[str, str]:
        if self._headers is None:
            secrets = secret_headers(self._endpoint)
            self._scrubber.learn(secrets.values())
            self._headers = {name.lower(): value for name, value in self._endpoint.headers.items()} | secrets
        return self._headers

    async def _read(self, response: aiohttp.ClientResponse) -> bytes:
        content = bytearray()
        async for chunk in response.content.iter_any():
            content += chunk
            if len(content) > self._most_bytes:
                response.close()
                raise Ended(Failed("malformed", f"The reply is larger than {self._most_bytes:,} bytes."))
        return bytes(content)

    def _failure(self, error: aiohttp.ClientError) -> Failed:
        # The text of aiohttp's response errors holds the proxy's URL, password and all.
        if isinstance(error, aiohttp.ClientHttpProxyError):
            detail = (
                f"The proxy answered HTTP {error.status} for {self._host}. Check HTTPS_PROXY and NO_PROXY."
            )
            return Failed("unauthorized" if error.status == 407 else "unreachable", detail)
        if isinstance(error, aiohttp.ClientResponseError):
            return Failed("malformed", f"{self._host} did not answer in HTTP. Check base_url.")
        if isinstance(error, aiohttp.ClientPayloadError):
            return Failed("malformed", "The reply was cut off or could not be decoded.")
        if isinstance(error, aiohttp.ClientConnectorCertificateError):
            detail = f"The certificate of {self._host} is not trusted. Name its authority in ca_bundle."
            return Failed("unreachable", f"{detail} {error.certificate_error}")
        route = f"{self._host} through the proxy" if self._proxy else self._host
        if isinstance(error, TimeoutError):
            return Failed("unreachable", f"No connection to {route} within {CONNECT_SECONDS} s.")
        return Failed("unreachable", f"The connection to {route} failed: {error}")
