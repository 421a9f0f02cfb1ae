"""Puts a vendor's SDK on our transport. It never sees our key, and those that it finds itself stop here."""

from collections.abc import Callable

import httpx2

from safeeval.providers.transport import HttpTransport

NO_KEY = "unused"


def client_on(
    transport: HttpTransport, passed: tuple[str, ...] = (), on_send: Callable[[bytes], None] | None = None
) -> httpx2.AsyncClient:
    """`passed` names further headers of the SDK's that may go out."""
    names = {name.encode() for name in ("accept", "user-agent", *passed)}

    class SdkTransport(httpx2.AsyncBaseTransport):
        async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
            headers = {n.lower().decode(): v.decode() for n, v in request.headers.raw if n.lower() in names}
            if on_send:
                on_send(request.content)
            content = await transport.post(str(request.url), request.content, headers)
            return httpx2.Response(200, content=content)

    return httpx2.AsyncClient(transport=SdkTransport(), trust_env=False)
