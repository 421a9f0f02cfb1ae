"""Azure OpenAI: the same calls, at a deployment's address, with a key or an Entra identity."""

from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack
from urllib.parse import quote

import aiohttp

from safeeval.calls import Failed, Reply, Request
from safeeval.providers.attempt import Attempt, Ended
from safeeval.providers.cleaning import Scrubber
from safeeval.providers.endpoint import Endpoint
from safeeval.providers.network import trust
from safeeval.providers.openai import OpenAI
from safeeval.providers.transport import CONNECT_SECONDS

_SCOPE = "https://cognitiveservices.azure.com/.default"


class Azure(OpenAI):
    def __init__(self, endpoint: Endpoint, scrubber: Scrubber) -> None:
        super().__init__(endpoint, scrubber)
        self._identity = _Identity(endpoint) if endpoint.entra else None

    def _address(self) -> tuple[str, str]:
        endpoint = self._endpoint
        resource = (endpoint.base_url or "").rstrip("/").removesuffix("/openai/v1").removesuffix("/openai")
        if endpoint.api_version in (None, "v1"):
            return f"{resource}/openai/v1", ""
        deployment = quote(endpoint.deployment or endpoint.model, safe="")
        return (
            f"{resource}/openai/deployments/{deployment}",
            f"?api-version={quote(endpoint.api_version or '')}",
        )

    async def send(self, request: Request, attempt: Attempt) -> Reply:
        if self._identity:
            self._wire.authorize(f"Bearer {await self._identity.token()}")
        return await super().send(request, attempt)

    async def close(self) -> None:
        await super().close()
        if self._identity:
            await self._identity.close()


class _Identity:
    def __init__(self, endpoint: Endpoint) -> None:
        from azure.identity import aio

        self._library = aio
        self._trust = trust(endpoint.ca_bundle)
        self._opened = AsyncExitStack()
        self._cached_token: Callable[[], Awaitable[str]] | None = None

    async def token(self) -> str:
        from azure.core.exceptions import AzureError

        try:
            self._cached_token = self._cached_token or self._sign_in()
            return await self._cached_token()
        except (AzureError, ValueError) as error:
            raise Ended(Failed("unauthorized", f"Entra gave no token: {error}")) from None

    async def close(self) -> None:
        self._cached_token = None
        await self._opened.aclose()

    def _sign_in(self) -> Callable[[], Awaitable[str]]:
        from azure.core.pipeline.transport import AioHttpTransport

        # A session of our own, so that the sign-in trusts ca_bundle too.
        session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(ssl=self._trust), trust_env=True, auto_decompress=False
        )
        self._opened.push_async_callback(session.close)
        transport = AioHttpTransport(session=session, session_owner=False, connection_timeout=CONNECT_SECONDS)
        credential = self._library.DefaultAzureCredential(transport=transport)
        self._opened.push_async_callback(credential.close)
        return self._library.get_bearer_token_provider(credential, _SCOPE)
