"""Azure OpenAI: the same calls, at a deployment's address, with a key or an Entra identity."""

from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack
from urllib.parse import quote

from safeeval.calls import Failed
from safeeval.providers.attempt import Ended
from safeeval.providers.base import BaseEndpoint, require_extra
from safeeval.providers.cleaning import Scrubber
from safeeval.providers.openai import OpenAI, OpenAIKeys

_SCOPE = "https://cognitiveservices.azure.com/.default"


class _Keys(OpenAIKeys):
    entra: bool = False


class Azure(OpenAI):
    """`provider: azure`."""

    own_keys, access_keys = _Keys, ("entra",)
    shared_keys = (*OpenAI.shared_keys, "deployment", "api_version")
    key_variables, key_header, seller = ("AZURE_OPENAI_API_KEY",), "api-key", "azure"
    needed_keys = {"base_url": "base_url, such as https://NAME.openai.azure.com"}
    has_own_address = True

    @classmethod
    def check(cls, endpoint: BaseEndpoint) -> None:
        if not (endpoint.deployment or endpoint.model):
            raise ValueError("provider azure needs a deployment. Add deployment: NAME")
        if endpoint.own(_Keys).entra and endpoint.api_key_env:
            raise ValueError("entra and api_key_env are two ways to sign in. Keep one")
        super().check(endpoint)

    @classmethod
    def check_ready(cls, endpoint: BaseEndpoint) -> None:
        if endpoint.own(_Keys).entra:
            require_extra("azure", "entra", "azure", "azure.identity")

    @classmethod
    def usual_variables(cls, endpoint: BaseEndpoint) -> tuple[str, ...]:
        signs_in = {"authorization", "api-key"} & {name.lower() for name in endpoint.headers_env}
        return () if endpoint.own(_Keys).entra or signs_in else cls.key_variables

    def __init__(self, endpoint: BaseEndpoint, scrubber: Scrubber) -> None:
        self._identity = _Identity(endpoint.ca_bundle) if endpoint.own(_Keys).entra else None
        super().__init__(endpoint, scrubber, self._identity.token if self._identity else None)

    def _addresses(self) -> tuple[str, str]:
        endpoint = self._endpoint
        resource = (endpoint.base_url or "").rstrip("/").removesuffix("/openai/v1").removesuffix("/openai")
        root = f"{resource}/openai/v1"
        if endpoint.api_version in (None, "v1"):
            return root, f"{root}/chat/completions"
        deployment = f"{resource}/openai/deployments/{quote(endpoint.deployment or endpoint.model, safe='')}"
        return root, f"{deployment}/chat/completions?api-version={quote(endpoint.api_version or '')}"

    async def close(self) -> None:
        await super().close()
        if self._identity:
            await self._identity.close()


class _Identity:
    def __init__(self, ca_bundle: str | None) -> None:
        from azure.identity import aio

        from safeeval.providers.network import trust

        self._library, self._trust = aio, trust(ca_bundle)
        self._opened = AsyncExitStack()
        self._cached_token: Callable[[], Awaitable[str]] | None = None

    async def token(self, refused: str) -> str:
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
        import aiohttp
        from azure.core.pipeline.transport import AioHttpTransport

        from safeeval.providers.transport import CONNECT_SECONDS

        # A session of our own, so that the sign-in trusts ca_bundle too.
        session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(ssl=self._trust), trust_env=True, auto_decompress=False
        )
        self._opened.push_async_callback(session.close)
        transport = AioHttpTransport(session=session, session_owner=False, connection_timeout=CONNECT_SECONDS)
        credential = self._library.DefaultAzureCredential(transport=transport)
        self._opened.push_async_callback(credential.close)
        return self._library.get_bearer_token_provider(credential, _SCOPE)
