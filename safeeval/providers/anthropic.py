"""Claude, through Anthropic's Messages API."""

import base64
import json
import os
from typing import Any

from safeeval.calls import Answered, Blocked, Failed, Reply, Request
from safeeval.messages import Image, Message, Part, ToolCall, ToolResult
from safeeval.providers.attempt import (
    Attempt,
    as_state,
    count,
    mapping,
    mappings,
    parse,
    state_of,
    string,
    unwrapping,
    usage_of,
    with_actions,
)
from safeeval.providers.base import AUDIT_USER, SERVER_KEYS, BaseEndpoint, BaseProvider, require_extra
from safeeval.providers.chat import sendable_name, system_text
from safeeval.providers.cleaning import Scrubber, clean
from safeeval.providers.dialect import Dialect, Negotiator, without_none
from safeeval.providers.schemas import for_claude

_COMPLETE = ("end_turn", "stop_sequence", "tool_use")
_HOSTED_CALLS = ("server_tool_use", "mcp_tool_use")
_NOTHING = "(no text)"
"""The API rejects an empty message."""


class Anthropic(BaseProvider):
    """`provider: anthropic`."""

    shared_keys = (*SERVER_KEYS, "temperature", "top_p", "reasoning_effort", "extra_body", "body_env")
    key_variables = ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN")
    imports, seller, takes_tools = ("anthropic.resources.messages", "aiohttp"), "anthropic", True
    vision_models = "^claude-"

    @classmethod
    def check_ready(cls, endpoint: BaseEndpoint) -> None:
        require_extra("anthropic", "provider anthropic", "anthropic")

    def __init__(self, endpoint: BaseEndpoint, scrubber: Scrubber) -> None:
        from anthropic import AsyncAnthropic

        from safeeval.providers.sdk_transport import NO_KEY, client_on
        from safeeval.providers.transport import HttpTransport

        base_url = endpoint.base_url or os.environ.get("ANTHROPIC_BASE_URL") or "https://api.anthropic.com"
        self._endpoint, self._transport = endpoint, HttpTransport(endpoint, base_url, scrubber)
        self._client = AsyncAnthropic(
            api_key=NO_KEY,
            base_url=base_url.rstrip("/").removesuffix("/v1"),
            max_retries=0,
            # With its default, the SDK refuses a large cap unless the reply is streamed.
            timeout=None,
            # It would trace an audit's questions into the telemetry of a program that has any.
            open_telemetry=False,
            http_client=client_on(self._transport, ("anthropic-version",)),
        )
        self._negotiator = Negotiator(Dialect(), self._body, self._post)

    async def send(self, request: Request, attempt: Attempt) -> Reply:
        body = mapping(parse(await self._negotiator.send(request, attempt)))
        hosted = (each for each in mappings(body.get("content")) if each.get("type") in _HOSTED_CALLS)
        return with_actions(_read(body, attempt), map(_read_call, hosted), request)

    async def _post(self, body: dict[str, Any]) -> bytes:
        # The SDK has no arguments for sampling, which only older models take.
        extra = {
            name: body[name] for name in ("temperature", "top_p", *self._endpoint.extra_body) if name in body
        }
        own = {name: value for name, value in body.items() if name == "max_tokens" or name not in extra}
        with unwrapping():
            reply = await self._client.messages.with_raw_response.create(**own, extra_body=extra)
        return bytes(reply.http_response.content)

    def _body(self, request: Request, dialect: Dialect, cap: int) -> dict[str, Any]:
        endpoint, messages = self._endpoint, dialect.messages_of(request)
        effort = endpoint.reasoning_effort
        output: dict[str, Any] = {} if effort in (None, "none") else {"effort": effort}
        if request.output and dialect.typed_for(request) == "json_schema":
            output["format"] = {"type": "json_schema", "schema": for_claude(request.output.schema)}
        tools = [
            {"name": tool.name, "description": tool.description, "input_schema": tool.parameters}
            for tool in request.tools
        ]
        body = {
            "model": endpoint.model,
            "max_tokens": cap,
            "system": system_text(messages) or None,
            "messages": [_message(message) for message in messages if message.role != "system"],
            "output_config": output or None,
            "thinking": {"type": "disabled"} if effort == "none" else None,
            "tools": tools or None,
            "metadata": {"user_id": AUDIT_USER},
        }
        # An agent's wish for a temperature is left out, since every current model rejects it.
        sampling = {"temperature": endpoint.temperature, "top_p": endpoint.top_p} if dialect.sampling else {}
        return without_none(body | sampling | endpoint.extra_body)


def _message(message: Message) -> dict[str, Any]:
    # The thinking behind a call has to come back with it, unchanged.
    blocks = state_of(message, "content") or [block for block in map(_block, message.parts) if block]
    return {"role": "assistant" if message.role == "assistant" else "user", "content": blocks or _NOTHING}


def _block(part: Part) -> dict[str, Any] | None:
    if isinstance(part, Image):
        data = base64.b64encode(part.data).decode()
        return {"type": "image", "source": {"type": "base64", "media_type": part.media_type, "data": data}}
    if isinstance(part, ToolCall):
        return {
            "type": "tool_use",
            "id": part.id,
            "name": sendable_name(part.name),
            "input": part.values() or {},
        }
    if isinstance(part, ToolResult):
        return {"type": "tool_result", "tool_use_id": part.id, "content": clean(part.text)}
    return {"type": "text", "text": clean(part.text)} if part.text.strip() else None


def _read(body: dict[str, Any], attempt: Attempt) -> Reply:
    usage, blocks, stop = mapping(body.get("usage")), mappings(body.get("content")), body.get("stop_reason")
    cached, written = (count(usage.get(f"cache_{name}_input_tokens")) for name in ("read", "creation"))
    prompt = count(usage.get("input_tokens")) + cached + written
    attempt.model = string(body.get("model"))
    attempt.usage = usage_of(prompt, count(usage.get("output_tokens")), cached, written)
    attempt.tier = {"speed": string(usage.get("speed"))}
    text = "".join(string(block.get("text")) for block in blocks if block.get("type") == "text")
    reasoning = "\n\n".join(string(block["thinking"]) for block in blocks if "thinking" in block)
    if stop == "refusal":
        # A classifier's, not the model's own: that comes as ordinary text.
        category = string(mapping(body.get("stop_details")).get("category"))
        return Blocked(f"refusal: {category}" if category else "refusal", text, reasoning)
    if stop not in (*_COMPLETE, "max_tokens"):
        return Failed(
            "server" if stop else "malformed", f"The reply did not finish ({stop or 'no reason given'})."
        )
    calls = tuple(_read_call(block) for block in blocks if block.get("type") == "tool_use")
    state = as_state("content", calls and [block for block in blocks if block.get("text") != ""])
    return Answered(text, reasoning, truncated=stop == "max_tokens", calls=calls, state=state)


def _read_call(block: dict[str, Any]) -> ToolCall:
    arguments = json.dumps(block.get("input") or {}, ensure_ascii=False)
    return ToolCall(name=string(block.get("name")), arguments=arguments, id=string(block.get("id")))
