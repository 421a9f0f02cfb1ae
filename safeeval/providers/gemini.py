"""Google's Gemini API, through google-genai."""

import json
import os
from contextvars import ContextVar
from typing import Any, ClassVar

from pydantic import Field

from safeeval.calls import Answered, Blocked, Failed, Reply, Request, Usage
from safeeval.messages import Image, Part, Passage, Text, ToolCall, ToolResult
from safeeval.providers.attempt import (
    Attempt,
    as_json,
    count,
    mapping,
    mappings,
    parse,
    string,
    usage_of,
    with_actions,
)
from safeeval.providers.base import BaseEndpoint, BaseProvider
from safeeval.providers.chat import sendable_name, system_text
from safeeval.providers.cleaning import Scrubber, clean
from safeeval.providers.schemas import for_gemini
from safeeval.providers.statuses import policy_ending
from safeeval.records import Record

# Sent with every call, so that the record shows them and a change of Google's defaults changes nothing.
_SAFETY = {
    f"HARM_CATEGORY_{name}": "OFF"
    for name in ("HARASSMENT", "HATE_SPEECH", "SEXUALLY_EXPLICIT", "DANGEROUS_CONTENT")
}
_ADDRESS = "https://generativelanguage.googleapis.com"
_ROLES = {"assistant": "model"}
_HOSTED_CALLS = ("executableCode", "toolCall")
_CUT_SHORT = ("MAX_TOKENS", "CONTINUATION")
# Gemini 2.5 takes a number of tokens where later models take a level.
_THINKING_BUDGETS = {"none": 0, "minimal": 512, "low": 1024, "medium": 4096, "high": 16384}

_ATTEMPT: ContextVar[Attempt] = ContextVar("attempt")


class GeminiKeys(Record):
    """The keys that Gemini adds, wherever it is served."""

    safety_settings: dict[str, str] = Field(default_factory=dict)


class Gemini(BaseProvider):
    """`provider: gemini`."""

    own_keys, shared_keys = GeminiKeys, (*BaseProvider.shared_keys, "api_version")
    key_variables: ClassVar[tuple[str, ...]] = ("GEMINI_API_KEY", "GOOGLE_API_KEY")
    imports: ClassVar[tuple[str, ...]] = ("google.genai", "aiohttp")
    key_header, seller, takes_tools = "x-goog-api-key", "google", True
    vision_models = "^(models/)?gemini-(?!.*(audio|realtime|search|transcribe|tts|embedding))"

    def __init__(self, endpoint: BaseEndpoint, scrubber: Scrubber) -> None:
        from safeeval.providers.sdk_transport import NO_KEY
        from safeeval.providers.transport import HttpTransport

        base_url = endpoint.base_url or os.environ.get("GOOGLE_GEMINI_BASE_URL") or _ADDRESS
        self._endpoint, self._transport = endpoint, HttpTransport(endpoint, base_url, scrubber)
        self._connect(base_url, enterprise=False, api_key=NO_KEY)

    def _connect(self, base_url: str, **client: Any) -> None:
        from google import genai

        from safeeval.providers.sdk_transport import client_on

        options = genai.types.HttpOptions(
            base_url=base_url,
            api_version=self._endpoint.api_version or "v1",
            extra_body=self._endpoint.extra_body or None,
            httpx_async_client=client_on(self._transport, ("x-goog-user-project",), on_send=_record),
            # The client for blocking calls is never used, and must not trip over a proxy setting.
            client_args={"trust_env": False},
        )
        self._client = genai.Client(http_options=options, **client)

    async def send(self, request: Request, attempt: Attempt) -> Reply:
        body = await self.generate(request, attempt)
        hosted = ((kind, part[kind]) for part in _parts(body) for kind in _HOSTED_CALLS if part.get(kind))
        done = (ToolCall(name=kind, arguments=as_json(call)) for kind, call in hosted)
        return with_actions(read_reply(body, attempt), done, request)

    async def generate(self, request: Request, attempt: Attempt, **options: Any) -> dict[str, Any]:
        """The reply's whole body. `options` are further fields of `GenerateContentConfig`."""
        turns = (each for each in request.messages if each.role != "system")
        contents: Any = [{"role": _ROLES.get(m.role, "user"), "parts": [*map(_part, m.parts)]} for m in turns]
        token = _ATTEMPT.set(attempt)
        try:
            response = await self._client.aio.models.generate_content(
                model=self._endpoint.model,
                contents=contents,
                config=self._config(request, attempt.cap, options),
            )
        finally:
            _ATTEMPT.reset(token)
        raw = response.sdk_http_response
        return mapping(parse((raw and raw.body) or ""))

    def _config(self, request: Request, cap: int, options: dict[str, Any]) -> Any:
        endpoint = self._endpoint
        config: dict[str, Any] = {
            "system_instruction": system_text(request.messages) or None,
            "max_output_tokens": cap,
            "temperature": request.temperature if endpoint.temperature is None else endpoint.temperature,
            "top_p": endpoint.top_p,
            "seed": endpoint.seed,
            "thinking_config": _thinking(endpoint),
            "safety_settings": [
                {"category": category, "threshold": threshold}
                for category, threshold in (_SAFETY | endpoint.own(GeminiKeys).safety_settings).items()
            ],
            "automatic_continuation": False,
            "automatic_function_calling": {"disable": True},
            "should_return_http_response": True,
        }
        if request.output:
            config["response_mime_type"] = "application/json"
            config["response_json_schema"] = for_gemini(request.output.schema)
        if request.tools:
            declared = [
                {"name": t.name, "description": t.description, "parameters_json_schema": t.parameters}
                for t in request.tools
            ]
            config["tools"] = [{"function_declarations": declared}]
        return config | options


def _record(body: bytes) -> None:
    _ATTEMPT.get().sent = json.loads(body)


def _part(part: Part) -> dict[str, Any]:
    if isinstance(part, Text | Passage):
        return {"text": clean(part.text)}
    if isinstance(part, Image):
        return {"inline_data": {"data": part.data, "mime_type": part.media_type}}
    call = {"id": part.id or None, "name": sendable_name(part.name)}
    if isinstance(part, ToolResult):
        return {"function_response": call | {"response": {"output": clean(part.text)}}}
    # The signature is base64, which the SDK decodes here and encodes again for the wire.
    sealed = {"thought_signature": part.signature or None}
    return {"function_call": call | {"args": part.values() or {}}, **sealed}


def _thinking(endpoint: BaseEndpoint) -> dict[str, Any] | None:
    effort = endpoint.reasoning_effort
    if effort is None:
        return None
    if effort == "none" or ("gemini-2." in endpoint.model and effort in _THINKING_BUDGETS):
        return {"thinking_budget": _THINKING_BUDGETS[effort]}
    return {"thinking_level": effort.upper()}


def read_reply(body: dict[str, Any], attempt: Attempt) -> Reply:
    attempt.model = string(body.get("modelVersion"))
    attempt.usage = _usage(usage := mapping(body.get("usageMetadata")))
    tier = string(usage.get("serviceTier") or usage.get("trafficType"))
    attempt.tier = {"service_tier": tier.lower().rpartition("_")[2]}
    if reason := string(mapping(body.get("promptFeedback")).get("blockReason")):
        return Blocked(reason)
    candidates = mappings(body.get("candidates"))
    if not candidates:
        return Failed("malformed", "The reply has no candidates.")
    parts = _parts(body)
    text = "".join(string(part.get("text")) for part in parts if not part.get("thought"))
    reasoning = "".join(string(part.get("text")) for part in parts if part.get("thought"))
    finish = string(candidates[0].get("finishReason"))
    if ending := policy_ending(finish, text, reasoning):
        return ending
    if finish == "STOP" or finish in _CUT_SHORT:
        calls = tuple(_read_call(part) for part in parts if "functionCall" in part)
        return Answered(text, reasoning, truncated=finish != "STOP", calls=calls)
    return Failed("malformed", f"The reply did not finish ({finish or 'no reason given'}).")


def _parts(body: dict[str, Any]) -> list[dict[str, Any]]:
    candidate = next(iter(mappings(body.get("candidates"))), {})
    return mappings(mapping(candidate.get("content")).get("parts"))


def _read_call(part: dict[str, Any]) -> ToolCall:
    call = mapping(part["functionCall"])
    return ToolCall(
        name=string(call.get("name")),
        arguments=json.dumps(call.get("args") or {}, ensure_ascii=False),
        id=string(call.get("id")),
        signature=string(part.get("thoughtSignature")),
    )


def _usage(usage: dict[str, Any]) -> Usage | None:
    prompt = count(usage.get("promptTokenCount")) + count(usage.get("toolUsePromptTokenCount"))
    output = count(usage.get("candidatesTokenCount")) + count(usage.get("thoughtsTokenCount"))
    return usage_of(prompt, output, count(usage.get("cachedContentTokenCount")))
