"""Puts a vendor's SDK on our wire. It never sees our key, and those that it finds itself stop here."""

from collections.abc import Callable

import httpx2

from safeeval.providers.transport import HttpTransport

NO_KEY = "unused"


class SdkTransport(httpx2.AsyncBaseTransport):
    def __init__(
        self, wire: HttpTransport, passed: tuple[str, ...], on_send: Callable[[bytes], None] | None
    ) -> None:
        self._wire = wire
        self._passed = {name.encode() for name in ("accept", "user-agent", *passed)}
        self._on_send = on_send

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        headers = {
            name.lower().decode(): value.decode()
            for name, value in request.headers.raw
            if name.lower() in self._passed
        }
        if self._on_send:
            self._on_send(request.content)
        return httpx2.Response(200, content=await self._wire.post(str(request.url), request.content, headers))


def client_on(
    wire: HttpTransport, passed: tuple[str, ...] = (), on_send: Callable[[bytes], None] | None = None
) -> httpx2.AsyncClient:
    """`passed` names further headers of the SDK's that may go out."""
    return httpx2.AsyncClient(transport=SdkTransport(wire, passed, on_send), trust_env=False)
