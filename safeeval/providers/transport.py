"""Every provider's one way onto the network, so that proxies, keys and caps work alike for all."""

import asyncio
import json
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from contextlib import asynccontextmanager, nullcontext, suppress
from urllib.parse import unquote, urlsplit

import aiohttp
from yarl import URL

from safeeval.calls import Blocked, Failed
from safeeval.errors import InputError
from safeeval.providers.attempt import Ended
from safeeval.providers.base import BaseEndpoint
from safeeval.providers.body_secrets import put_at
from safeeval.providers.cleaning import Scrubber
from safeeval.providers.credentials import secret_fields, secret_headers
from safeeval.providers.network import proxy_for, trust
from safeeval.traffic.marks import audit_headers

QUIET_SECONDS = 10.0
PROBE_SECONDS = 10.0
CONNECT_SECONDS = 5
_MOST_SENDS = 3
SignIn = Callable[[str], Awaitable[str]]
"""Gives a bearer token. Its argument is one that was just turned down, or empty."""


class HangDetector:
    """Probes a server that has answered no call for a while. If that goes unanswered too, all calls end."""

    def __init__(self, host: str, probe: Callable[[], Awaitable[None]]) -> None:
        self._host, self._probe = host, probe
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
            # A server with one thread answers no probe while it works, so its past replies earn it time.
            heard = self._heard
            if (wait := heard + max(QUIET_SECONDS, 3 * self._slowest) - time.monotonic()) > 0:
                await asyncio.sleep(wait)
                continue
            try:
                async with asyncio.timeout(PROBE_SECONDS):
                    await self._probe()
            except TimeoutError:
                while self._calls and self._heard == heard:
                    self._calls.pop().reschedule(0)
            self._heard = time.monotonic()


class HttpTransport:
    """Posts to one server, with the endpoint's credentials, proxy and limits."""

    def __init__(
        self,
        endpoint: BaseEndpoint,
        base_url: str,
        scrubber: Scrubber,
        sign_in: SignIn | None = None,
        ending_of: Callable[[int, Mapping[str, str], bytes, float], Failed | Blocked] | None = None,
    ) -> None:
        self._sign_in = sign_in
        self._endpoint, self._ending_of = endpoint, ending_of or endpoint.provider_type.ending_of
        self._scrubber = scrubber
        self._host = urlsplit(base_url).netloc.rpartition("@")[2]
        self._proxy = proxy_for(base_url)
        self.trust = trust(endpoint.ca_bundle)
        self._most_bytes = endpoint.reply_bytes
        self._session: aiohttp.ClientSession | None = None
        self._headers: dict[str, str] | None = None
        # With a `timeout`, the user has said how long to wait.
        is_watched = endpoint.base_url and endpoint.timeout is None
        self._hang_detector = HangDetector(self._host, lambda: self._probe(base_url)) if is_watched else None
        password = urlsplit(self._proxy or "").password or ""
        scrubber.learn((password, unquote(password)))

    async def post(
        self, url: str | URL, body: bytes, headers: Mapping[str, str], until: bytes = b""
    ) -> bytes:
        """The body of a 2xx reply, read to its end or to `until`. Any other ending is raised as `Ended`."""
        own, sends = await self._credentials(), 1
        while True:
            response, content = await self._exchange(url, self._with_secrets(body), {**headers, **own}, until)
            if 200 <= response.status < 300:
                return content
            ending = self._ending_of(response.status, response.headers, content, time.time())
            refused = own
            if isinstance(ending, Failed) and ending.kind == "unauthorized" and sends < _MOST_SENDS:
                # A token may have expired, or the key in a mounted file may have been rotated.
                self._headers = None
                with suppress(InputError):
                    own, sends = await self._credentials(refused.get("authorization", "")), sends + 1
            if own == refused:
                self._headers = None
                raise Ended(ending, response.status)

    def _with_secrets(self, body: bytes) -> bytes:
        """Last of all, so that the request that is recorded has none. They are read anew, for rotation."""
        if not (secrets := secret_fields(self._endpoint)):
            return body
        self._scrubber.learn(secrets.values())
        fields = json.loads(body)
        for path, secret in secrets.items():
            try:
                put_at(fields, path, secret)
            except ValueError as error:
                raise Ended(Failed("rejected", f"{error}.")) from None
        return json.dumps(fields).encode()

    async def _credentials(self, refused: str = "") -> dict[str, str]:
        if self._sign_in is None:
            return self._own_headers()
        token = await self._sign_in(refused.removeprefix("Bearer "))
        self._scrubber.learn((token,))
        return {**self._own_headers(), "authorization": f"Bearer {token}"}

    async def _exchange(
        self, url: str | URL, body: bytes, headers: Mapping[str, str], until: bytes
    ) -> tuple[aiohttp.ClientResponse, bytes]:
        try:
            async with (
                self._hang_detector.watching() if self._hang_detector else nullcontext(),
                self._open().post(
                    url,
                    data=body,
                    headers={"content-type": "application/json", **audit_headers(), **headers},
                    proxy=self._proxy,
                    allow_redirects=False,
                ) as response,
            ):
                return response, await self._read(response, until)
        except aiohttp.ClientError as error:
            raise Ended(self._failure(error)) from None

    async def _probe(self, url: str) -> None:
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

    async def _read(self, response: aiohttp.ClientResponse, until: bytes) -> bytes:
        content = bytearray()
        async for chunk in response.content.iter_any():
            content += chunk
            if len(content) > self._most_bytes:
                response.close()
                raise Ended(Failed("malformed", f"The reply is larger than {self._most_bytes:,} bytes."))
            if until and content[-2 * len(until) :].rstrip().endswith(until):
                break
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
