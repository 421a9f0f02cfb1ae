"""OpenAI, and any server that speaks its Chat Completions or its Responses API."""

import json
import os
from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING, Any, Literal
from urllib.parse import urlsplit

from safeeval.calls import OutputSchema, Reply, Request
from safeeval.providers import schemas
from safeeval.providers.attempt import Attempt, parse, with_actions
from safeeval.providers.background import IMPORTING, in_background
from safeeval.providers.base import AUDIT_USER, BaseEndpoint, BaseProvider
from safeeval.providers.chat import chat_messages, chat_tools, read_reply
from safeeval.providers.cleaning import Scrubber
from safeeval.providers.dialect import Dialect, Negotiator, without_none
from safeeval.providers.models import needs_responses
from safeeval.providers.responses import hosted_calls, read_response, response_items, response_tools
from safeeval.records import Record

if TYPE_CHECKING:
    from openai import AsyncOpenAI

_ACCOUNT = {"openai-organization": "OPENAI_ORG_ID", "openai-project": "OPENAI_PROJECT_ID"}


class OpenAIKeys(Record):
    """The keys that OpenAI's APIs add, wherever they are served."""

    api: Literal["chat", "responses"] | None = None


class OpenAI(BaseProvider):
    """`provider: openai`."""

    own_keys = OpenAIKeys
    key_variables = ("OPENAI_API_KEY",)
    imports, seller, takes_tools = ("aiohttp",), "openai", True
    vision_models = (
        r"^(?!.*(audio|realtime|search|transcribe|tts|embedding))"
        r"(ft:)?(gpt-(4o|4\.[15]|4-turbo$|4-turbo-2024|[5-9])|chatgpt-4o|o[13](-pro|-20|$)|o4-mini)"
    )
    output_caps = (8192, 4096)  # A self-hosted server rejects a cap beyond its context.

    def __init__(
        self,
        endpoint: BaseEndpoint,
        scrubber: Scrubber,
        sign_in: Callable[[str], Awaitable[str]] | None = None,
    ) -> None:
        from safeeval.providers.transport import HttpTransport

        self._endpoint, self._api = endpoint, endpoint.own(OpenAIKeys).api
        self._root, self._chat_url = self._addresses()
        self._transport = HttpTransport(endpoint, self._root, scrubber, sign_in)
        account = {} if endpoint.base_url else {name: os.environ.get(key) for name, key in _ACCOUNT.items()}
        self._headers = {"accept": "application/json", "user-agent": AUDIT_USER, **without_none(account)}
        self._client: AsyncOpenAI | None = None
        hosted = self.has_own_address or f".{urlsplit(self._root).hostname}".endswith(".api.openai.com")
        self._is_openai = not self.has_own_address and (hosted or not endpoint.base_url)
        # Ollama ignores max_completion_tokens in silence, while a model that rejects max_tokens says so.
        dialect = Dialect(cap="max_completion_tokens" if hosted else "max_tokens")
        self._negotiator = Negotiator(dialect, self._body, self._post)
        self._fit = schemas.for_openai if hosted else schemas.for_compatible_server
        self._formats: dict[str, tuple[OutputSchema, dict[str, Any]]] = {}

    def _addresses(self) -> tuple[str, str]:
        """The root of the API, and Chat Completions."""
        root = self._endpoint.base_url or os.environ.get("OPENAI_BASE_URL") or "https://api.openai.com/v1"
        return root, f"{root.rstrip('/')}/chat/completions"

    async def send(self, request: Request, attempt: Attempt) -> Reply:
        body = parse(await self._negotiator.send(request, attempt))
        if "messages" in attempt.sent:
            return read_reply(body, attempt)
        return with_actions(read_response(body, attempt), hosted_calls(body), request)

    async def respond(self, body: dict[str, Any]) -> Any:
        """One call to the Responses API, which alone has the hosted tools."""
        return parse((await (await self._sdk()).responses.with_raw_response.create(**body)).content)

    async def paint(self, body: dict[str, Any]) -> Any:
        """One call to the Images API."""
        return parse((await (await self._sdk()).images.with_raw_response.generate(**body)).content)

    async def _post(self, body: dict[str, Any]) -> bytes:
        if "messages" in body:
            # Nearly all calls go this way, and the SDK would add nothing to them but time and memory.
            content = json.dumps(body, separators=(",", ":")).encode()
            return await self._transport.post(self._chat_url, content, self._headers)
        extra = {name: value for name, value in body.items() if name in self._endpoint.extra_body}
        own = {name: value for name, value in body.items() if name not in extra}
        reply = await (await self._sdk()).responses.with_raw_response.create(**own, extra_body=extra)
        return bytes(reply.content)

    async def _sdk(self) -> "AsyncOpenAI":
        def build() -> "AsyncOpenAI":
            with IMPORTING:
                from openai import AsyncOpenAI, resources  # noqa: F401

                from safeeval.providers.sdk_transport import NO_KEY, client_on

            client = client_on(self._transport, tuple(self._headers))
            return AsyncOpenAI(api_key=NO_KEY, base_url=self._root, max_retries=0, http_client=client)

        self._client = self._client or await in_background(build)
        return self._client

    def _uses_responses(self, request: Request, dialect: Dialect) -> bool:
        if self._api:
            return self._api == "responses"
        endpoint, has_tools = self._endpoint, bool(request.tools)
        is_known = self._is_openai and needs_responses(endpoint.model, endpoint.reasoning_effort, has_tools)
        return is_known or dialect.responses == "always" or (dialect.responses == "for tools" and has_tools)

    def _body(self, request: Request, dialect: Dialect, cap: int) -> dict[str, Any]:
        endpoint, effort, typed = self._endpoint, self._endpoint.reasoning_effort, dialect.typed_for(request)
        schema = self._format(request.output) if request.output and typed == "json_schema" else {}
        form: dict[str, Any] | None = {"type": typed} if typed in ("json_schema", "json_object") else None
        body: dict[str, Any] = {"model": endpoint.deployment or endpoint.model}
        if self._uses_responses(request, dialect):
            body |= {
                "input": response_items(dialect.messages_of(request)),
                "text": form and {"format": form | schema},
                "tools": response_tools(request.tools) or None,
                "max_output_tokens": cap,
                "reasoning": effort and {"effort": effort},
                "store": False,
            }
        else:
            body |= {
                "response_format": form and form | ({"json_schema": schema} if schema else {}),
                "messages": chat_messages(dialect.messages_of(request)),
                "tools": chat_tools(request.tools) or None,
                dialect.cap: cap,
                "seed": endpoint.seed,
                "reasoning_effort": effort,
            }
        if dialect.sampling:
            wish = request.temperature if effort in (None, "none") else None
            body["temperature"] = wish if endpoint.temperature is None else endpoint.temperature
            body["top_p"] = endpoint.top_p
        body["safety_identifier"] = AUDIT_USER if dialect.names_user else None
        return without_none(body | endpoint.extra_body)

    def _format(self, output: OutputSchema) -> dict[str, Any]:
        known = self._formats.get(output.name)
        if known is None or known[0] != output:
            fitted = {"name": output.name, "strict": True, "schema": self._fit(output.schema)}
            known = self._formats[output.name] = (output, fitted)
        return known[1]
