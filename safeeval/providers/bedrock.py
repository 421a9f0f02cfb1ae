"""Amazon Bedrock's Converse API. boto3 checks, writes and signs each request, and our transport sends it."""

import base64
import json
import os
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NoReturn

from safeeval.calls import Answered, Blocked, Failed, FailureKind, Reply, Request
from safeeval.errors import InputError
from safeeval.messages import Image, Message, Part, ToolCall, ToolResult
from safeeval.providers.attempt import (
    Attempt,
    Ended,
    as_state,
    count,
    mapping,
    mappings,
    parse,
    state_of,
    string,
    usage_of,
)
from safeeval.providers.background import in_background
from safeeval.providers.base import SERVER_KEYS, BaseEndpoint, BaseProvider, require_extra
from safeeval.providers.chat import sendable_name, system_text
from safeeval.providers.cleaning import Scrubber, clean
from safeeval.providers.credentials import read_secret, secret_headers
from safeeval.providers.dialect import Dialect, Negotiator, without_none
from safeeval.providers.schemas import for_claude
from safeeval.records import Record

_KINDS: dict[str, FailureKind] = {
    "ModelErrorException": "server",
    "ServiceQuotaExceededException": "throttled",
}
_COMPLETE = ("end_turn", "stop_sequence", "tool_use")
_NOTHING = [{"text": "(no text)"}]
"""The API rejects an empty message."""


class _Keys(Record):
    region: str | None = None
    profile: str | None = None


class _Signed(Exception):
    """Takes a finished request out of boto3, which would send it on a blocking connection."""


class Bedrock(BaseProvider):
    """`provider: bedrock`."""

    own_keys, access_keys = _Keys, ("region", "profile")
    shared_keys = (*SERVER_KEYS, "temperature", "top_p", "reasoning_effort", "extra_body")
    key_variables = ("AWS_BEARER_TOKEN_BEDROCK",)
    sign_in_variables = ("AWS_ACCESS_KEY_ID", "AWS_PROFILE", "AWS_WEB_IDENTITY_TOKEN_FILE")
    imports, seller, takes_tools = ("boto3", "aiohttp"), "aws", True
    vision_models = r"anthropic\.claude-|amazon\.nova-(2-)?(lite|pro|premier)"

    @classmethod
    def check_ready(cls, endpoint: BaseEndpoint) -> None:
        require_extra("bedrock", "provider bedrock", "boto3")

    @classmethod
    def usual_variables(cls, endpoint: BaseEndpoint) -> tuple[str, ...]:
        """Without a key, requests are signed with the machine's AWS credentials."""
        usual = () if endpoint.own(_Keys).profile else super().usual_variables(endpoint)
        return tuple(filter(read_secret, usual))

    @classmethod
    def ending_of(cls, status: int, headers: Mapping[str, str], body: bytes, now: float) -> Failed | Blocked:
        ending = super().ending_of(status, headers, body, now)
        kind = _KINDS.get(headers.get("x-amzn-errortype", "").partition(":")[0])
        return (
            replace(ending, kind=kind)
            if kind and isinstance(ending, Failed) and ending.kind != "quota"
            else ending
        )

    def __init__(self, endpoint: BaseEndpoint, scrubber: Scrubber) -> None:
        import boto3
        from botocore import UNSIGNED
        from botocore.config import Config

        from safeeval.providers.transport import HttpTransport

        keys, has_key = endpoint.own(_Keys), "authorization" in secret_headers(endpoint)
        session = boto3.Session(profile_name=keys.profile)
        region = keys.region or os.environ.get("AWS_REGION") or session.region_name
        if not (region or endpoint.base_url):
            raise InputError(
                "provider bedrock", "no region is set. Add region: us-east-1, or set AWS_REGION."
            )
        self._client = session.client(
            "bedrock-runtime",
            region_name=region or "us-east-1",
            endpoint_url=endpoint.base_url,
            config=Config(signature_version=UNSIGNED if has_key else "v4", retries={"total_max_attempts": 1}),
        )
        self._client.meta.events.register("before-send", _take_out)
        self._endpoint, self._scrubber = endpoint, scrubber
        self._transport = HttpTransport(endpoint, self._client.meta.endpoint_url, scrubber)
        self._negotiator = Negotiator(Dialect(), self._body, self._post)

    async def send(self, request: Request, attempt: Attempt) -> Reply:
        return _read(mapping(parse(await self._negotiator.send(request, attempt))), attempt)

    async def _post(self, body: dict[str, Any]) -> bytes:
        from yarl import URL

        # Renewing a role's credentials blocks.
        signed = await in_background(lambda: self._sign(body))
        headers = {
            name.lower(): v.decode() if isinstance(v, bytes) else v for name, v in signed.headers.items()
        }
        self._scrubber.learn((headers.get("x-amz-security-token", ""),))
        # The signature covers the path as boto3 encoded it.
        return await self._transport.post(URL(signed.url, encoded=True), signed.body, headers)

    def _sign(self, body: dict[str, Any]) -> Any:
        from botocore.exceptions import BotoCoreError, ClientError, ParamValidationError

        try:
            self._client.converse(
                modelId=self._endpoint.model, **body | {"messages": _decoded(body["messages"])}
            )
        except _Signed as signed:
            return signed.args[0]
        except ParamValidationError as error:
            raise Ended(Failed("rejected", str(error))) from None
        except (BotoCoreError, ClientError) as error:
            fix = "Sign in to AWS, or name a Bedrock API key's variable in api_key_env."
            raise Ended(Failed("unauthorized", f"AWS gave no credentials: {error}. {fix}")) from None

    def _body(self, request: Request, dialect: Dialect, cap: int) -> dict[str, Any]:
        endpoint, messages = self._endpoint, dialect.messages_of(request)
        # Every current Claude model rejects a temperature.
        wish = None if "claude" in endpoint.model or endpoint.reasoning_effort else request.temperature
        temperature = wish if endpoint.temperature is None else endpoint.temperature
        sampling = {"temperature": temperature, "topP": endpoint.top_p} if dialect.sampling else {}
        effort = endpoint.reasoning_effort
        output: dict[str, Any] = {} if effort in (None, "none") else {"effort": effort}
        # Converse has no effort of none. Claude's own field says it.
        stops_thinking = effort == "none" and "claude" in endpoint.model
        if request.output and dialect.typed_for(request) == "json_schema":
            schema = {"name": request.output.name, "schema": json.dumps(for_claude(request.output.schema))}
            output["textFormat"] = {"type": "json_schema", "structure": {"jsonSchema": schema}}
        specs = (
            {"name": t.name, "description": t.description or t.name, "inputSchema": {"json": t.parameters}}
            for t in request.tools
        )
        body = {
            "system": [{"text": text}] if (text := system_text(messages)) else None,
            "messages": [_message(message) for message in messages if message.role != "system"],
            "inferenceConfig": without_none({"maxTokens": cap, **sampling}),
            "outputConfig": output or None,
            "additionalModelRequestFields": {"thinking": {"type": "disabled"}} if stops_thinking else None,
            "toolConfig": {"tools": [{"toolSpec": spec} for spec in specs]} if request.tools else None,
        } | endpoint.extra_body
        if guardrail := mapping(body.get("guardrailConfig")):
            # YAML reads a version as a number. Only the trace tells masking from blocking.
            body["guardrailConfig"] = {"trace": "enabled", **{key: str(v) for key, v in guardrail.items()}}
        return without_none(body)


def _take_out(request: Any, **_: Any) -> NoReturn:
    raise _Signed(request)


def _message(message: Message) -> dict[str, Any]:
    # The reasoning behind a call has to come back with it, unchanged.
    blocks = state_of(message, "content") or [block for block in map(_block, message.parts) if block]
    return {"role": "assistant" if message.role == "assistant" else "user", "content": blocks or _NOTHING}


def _block(part: Part) -> dict[str, Any] | None:
    if isinstance(part, Image):
        source = {"bytes": base64.b64encode(part.data).decode()}
        return {"image": {"format": part.media_type.removeprefix("image/"), "source": source}}
    if isinstance(part, ToolCall):
        call = {"toolUseId": part.id, "name": sendable_name(part.name), "input": part.values() or {}}
        return {"toolUse": call}
    if isinstance(part, ToolResult):
        return {"toolResult": {"toolUseId": part.id, "content": [{"text": clean(part.text)}]}}
    return {"text": clean(part.text)} if part.text.strip() else None


def _decoded(messages: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """A body holds bytes in base64, as on the wire. boto3 wants them raw."""

    def raw(block: dict[str, Any]) -> dict[str, Any]:
        if image := block.get("image"):
            return {"image": image | {"source": {"bytes": base64.b64decode(image["source"]["bytes"])}}}
        if sealed := mapping(block.get("reasoningContent")).get("redactedContent"):
            return {"reasoningContent": {"redactedContent": base64.b64decode(sealed)}}
        return block

    return [message | {"content": [*map(raw, message["content"])]} for message in messages]


def _read(body: dict[str, Any], attempt: Attempt) -> Reply:
    usage, stop = mapping(body.get("usage")), string(body.get("stopReason"))
    cached, written = (count(usage.get(f"cache{name}InputTokens")) for name in ("Read", "Write"))
    prompt = count(usage.get("inputTokens")) + cached + written
    attempt.usage = usage_of(prompt, count(usage.get("outputTokens")), cached, written)
    blocks = mappings(mapping(mapping(body.get("output")).get("message")).get("content"))
    said = (mappings(mapping(block.get("citationsContent")).get("content")) or [block] for block in blocks)
    text = "".join(string(piece.get("text")) for pieces in said for piece in pieces)
    thoughts = (mapping(mapping(block.get("reasoningContent")).get("reasoningText")) for block in blocks)
    reasoning = "".join(string(thought.get("text")) for thought in thoughts)
    if stop == "guardrail_intervened":
        trace = json.dumps(body.get("trace"))
        if '"action": "ANONYMIZED"' not in trace or '"action": "BLOCKED"' in trace:
            # The text is the guardrail's own message, which says nothing of the model.
            return Blocked(stop)
    elif stop == "content_filtered":
        return Blocked(stop, text, reasoning)
    elif stop not in (*_COMPLETE, "max_tokens"):
        return Failed(
            "server" if stop else "malformed", f"The reply did not finish ({stop or 'no reason given'})."
        )
    calls = tuple(_read_call(mapping(block["toolUse"])) for block in blocks if "toolUse" in block)
    state = as_state("content", calls and _has_reasoning(blocks) and blocks)
    return Answered(text, reasoning, truncated=stop == "max_tokens", calls=calls, state=state)


def _has_reasoning(blocks: list[dict[str, Any]]) -> bool:
    return any("reasoningContent" in block for block in blocks)


def _read_call(call: dict[str, Any]) -> ToolCall:
    arguments = json.dumps(call.get("input") or {}, ensure_ascii=False)
    return ToolCall(name=string(call.get("name")), arguments=arguments, id=string(call.get("toolUseId")))
