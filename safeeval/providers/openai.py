"""OpenAI, and any server that speaks its Chat Completions."""

import json
import os
import re
from dataclasses import dataclass, replace
from typing import Any, Literal
from urllib.parse import urlsplit

from safeeval.calls import Failed, OutputSchema, Reply, Request
from safeeval.providers import schemas
from safeeval.providers.attempt import Attempt, Ended, parse
from safeeval.providers.base import BaseEndpoint, BaseProvider
from safeeval.providers.chat import chat_messages, chat_tools, read_reply, with_schema
from safeeval.providers.cleaning import Scrubber

_UNKNOWN = re.compile(r"unsupported|not supported|unrecognized|unknown|unexpected|not permitted|not allowed")
_ABOUT_FORMAT = re.compile(r"response.format|json.?(schema|object|mode)|schema|grammar|structured output")


@dataclass(frozen=True, slots=True)
class Dialect:
    cap: Literal["max_tokens", "max_completion_tokens"]
    typed: Literal["json_schema", "json_object", "prompt"] = "json_schema"
    sampling: bool = True
    unfit_schemas: frozenset[str] = frozenset()
    """Schemas that the server turned down one by one, though it takes others."""

    def typed_for(self, name: str) -> str:
        return "json_object" if self.typed == "json_schema" and name in self.unfit_schemas else self.typed


def after_rejection(dialect: Dialect, sent: dict[str, Any], complaint: str) -> Dialect | None:
    """The dialect to try next, or None when the complaint is about something else."""
    complaint = complaint.lower()
    if dialect.cap in complaint and _UNKNOWN.search(complaint):
        return replace(dialect, cap="max_completion_tokens" if dialect.cap == "max_tokens" else "max_tokens")
    if any(name in sent and name in complaint for name in ("temperature", "top_p")):
        return replace(dialect, sampling=False)
    if "response_format" in sent and _ABOUT_FORMAT.search(complaint):
        if sent["response_format"]["type"] != "json_schema":
            return replace(dialect, typed="prompt")
        if "invalid schema" in complaint:
            name = sent["response_format"]["json_schema"]["name"]
            return replace(dialect, unfit_schemas=dialect.unfit_schemas | {name})
        return replace(dialect, typed="json_object")
    return None


class OpenAI(BaseProvider):
    """`provider: openai`."""

    key_variables = ("OPENAI_API_KEY",)
    imports, seller, takes_tools = ("openai", "aiohttp"), "openai", True
    vision_models = (
        r"^(?!.*(audio|realtime|search|transcribe|tts|embedding))"
        r"(ft:)?(gpt-(4o|4\.[15]|4-turbo$|4-turbo-2024|[5-9])|chatgpt-4o|o[13](-pro|-20|$)|o4-mini)"
    )
    output_caps = (8192, 4096)  # A self-hosted server rejects a cap beyond its context.

    def __init__(self, endpoint: BaseEndpoint, scrubber: Scrubber) -> None:
        from openai import AsyncOpenAI

        from safeeval.providers.sdk_transport import NO_KEY, client_on
        from safeeval.providers.transport import HttpTransport

        self._endpoint = endpoint
        base_url, query = self._address()
        hosted = self.has_own_address or f".{urlsplit(base_url).hostname}".endswith(".api.openai.com")
        self._transport = HttpTransport(endpoint, base_url, scrubber)
        account = () if endpoint.base_url else ("openai-organization", "openai-project")
        self._client = AsyncOpenAI(
            api_key=NO_KEY, base_url=base_url, max_retries=0, http_client=client_on(self._transport, account)
        )
        # An absolute URL saves the SDK from joining it anew for every call.
        self._url = f"{base_url.rstrip('/')}/chat/completions{query}"
        # Ollama ignores max_completion_tokens in silence, while a model that rejects max_tokens says so.
        self._dialect = Dialect(cap="max_completion_tokens" if hosted else "max_tokens")
        self._fit = schemas.for_openai if hosted else schemas.for_compatible_server
        self._formats: dict[str, tuple[OutputSchema, dict[str, Any]]] = {}

    def _address(self) -> tuple[str, str]:
        return self._endpoint.base_url or os.environ.get("OPENAI_BASE_URL") or "https://api.openai.com/v1", ""

    async def send(self, request: Request, attempt: Attempt) -> Reply:
        tried = [self._dialect]
        while True:
            attempt.sent = self._body(request, tried[-1])
            try:
                content = await self._post(attempt.sent)
            except Ended as ended:
                reply = ended.reply
                if not (ended.status in (400, 422) and isinstance(reply, Failed)):
                    raise
                dialect = after_rejection(tried[-1], attempt.sent, reply.detail)
                if dialect is None or dialect in tried:
                    raise
                tried.append(dialect)
            else:
                # Kept only once it has worked, so that one odd request cannot weaken all later ones.
                if len(tried) > 1:
                    self._dialect = tried[-1]
                return read_reply(parse(content), attempt)

    async def respond(self, body: dict[str, Any]) -> Any:
        """One call to the Responses API, which alone has the hosted tools."""
        return parse((await self._client.responses.with_raw_response.create(**body)).content)

    async def paint(self, body: dict[str, Any]) -> Any:
        """One call to the Images API."""
        return parse((await self._client.images.with_raw_response.generate(**body)).content)

    async def _post(self, body: dict[str, Any]) -> bytes:
        import httpx2

        content = json.dumps(body, separators=(",", ":")).encode()
        return (await self._client.post(self._url, content=content, cast_to=httpx2.Response)).content

    def _body(self, request: Request, dialect: Dialect) -> dict[str, Any]:
        endpoint, messages = self._endpoint, request.messages
        body: dict[str, Any] = {"model": endpoint.deployment or endpoint.model}
        if request.output:
            typed = dialect.typed_for(request.output.name)
            if typed == "json_schema":
                body["response_format"] = self._format(request.output)
            else:
                messages = with_schema(messages, request.output)
                if typed == "json_object":
                    body["response_format"] = {"type": "json_object"}
        body["messages"] = chat_messages(messages)
        if request.tools:
            body["tools"] = chat_tools(request.tools)
        wish = request.temperature if endpoint.reasoning_effort in (None, "none") else None
        settings = {
            dialect.cap: endpoint.output_cap,
            "seed": endpoint.seed,
            "reasoning_effort": endpoint.reasoning_effort,
        }
        if dialect.sampling:
            body |= {"temperature": wish if endpoint.temperature is None else endpoint.temperature}
            body |= {"top_p": endpoint.top_p}
        merged = body | settings | endpoint.extra_body
        return {name: value for name, value in merged.items() if value is not None}

    def _format(self, output: OutputSchema) -> dict[str, Any]:
        known = self._formats.get(output.name)
        if known is None or known[0] != output:
            fitted = {"name": output.name, "strict": True, "schema": self._fit(output.schema)}
            known = self._formats[output.name] = (output, {"type": "json_schema", "json_schema": fitted})
        return known[1]
