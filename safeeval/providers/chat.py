"""The Chat Completions format: messages on the way out, endings on the way back."""

import base64
import json
import re
from collections.abc import Iterable
from typing import Any

from safeeval.calls import Answered, Blocked, Failed, OutputSchema, Reply, Tool, Usage
from safeeval.messages import Image, Message, Text, ToolCall, ToolResult, say, text_of
from safeeval.providers.attempt import (
    Attempt,
    as_json,
    as_state,
    billed,
    count,
    mapping,
    mappings,
    state_of,
    string,
    usage_of,
)
from safeeval.providers.cleaning import clean
from safeeval.providers.statuses import ending_inside, policy_ending

_COMPLETE = (
    *("", "stop", "eos", "eos_token", "end_turn", "stop_sequence", "complete", "completed", "normal"),
    *("tool_calls", "tool_call", "tool_use", "function_call"),
)
_AT_TOKEN_CAP = ("length", "max_tokens", "max_output_tokens", "model_length", "continuation")
_BROKEN_OFF = (
    *("error", "other", "language", "malformed_response", "malformed_function_call", "unexpected_tool_call"),
    *("too_many_tool_calls", "missing_thought_signature", "malformed_model_output", "malformed_tool_use"),
    *("pause_turn", "schema_enforcement_failed"),
)
_FILTERED = ("content_filter", "sensitive", "safety", "guardrail_intervened")


def chat_messages(messages: Iterable[Message]) -> list[dict[str, Any]]:
    sent: list[dict[str, Any]] = []
    for message in messages:
        if message.role == "tool":
            results = [part for part in message.parts if isinstance(part, ToolResult)]
            sent += [
                {"role": "tool", "tool_call_id": call["id"], "content": clean(result.text)}
                for call, result in zip(sent[-1]["tool_calls"], results, strict=True)
            ]
        elif message.role == "assistant" and (calls := message.calls):
            # Some servers give no ids, and all demand them. Mistral's must be nine letters or digits.
            written = [_call(call, f"c{len(sent):04}{n:04}") for n, call in enumerate(calls)]
            sent.append({"role": "assistant", "content": clean(message.text), "tool_calls": written})
            if thought := state_of(message, "reasoning_content"):
                # DeepSeek rejects a call that comes back without it.
                sent[-1]["reasoning_content"] = thought
        else:
            sent.append({"role": message.role, "content": _content(message)})
    return sent


def chat_tools(tools: Iterable[Tool]) -> list[dict[str, Any]]:
    return [{"type": "function", "function": tool.model_dump()} for tool in tools]


def with_schema(messages: tuple[Message, ...], output: OutputSchema) -> tuple[Message, ...]:
    """Asks for the schema in words, in the part of the prompt that calls share."""
    wish = f"Reply with one JSON object and nothing else. Its JSON Schema:\n{json.dumps(output.schema)}"
    if messages and messages[0].role == "system":
        return (say("system", f"{messages[0].text}\n\n{wish}"), *messages[1:])
    return (say("system", wish), *messages)


def read_reply(parsed: object, attempt: Attempt) -> Reply:
    body = mapping(parsed)
    attempt.model = string(body.get("model"))
    attempt.system_fingerprint = string(body.get("system_fingerprint")) or None
    attempt.usage = _usage(mapping(body.get("usage")))
    attempt.billed_usd = billed(mapping(body.get("usage")))
    attempt.tier = {"service_tier": string(body.get("service_tier"))}

    choice = next(iter(mappings(body.get("choices"))), {})
    message, finish = mapping(choice.get("message")), string(choice.get("finish_reason")).lower()
    content = message.get("content")
    parts = mappings(content)
    text = string(content) or "".join(
        string(part.get("text")) for part in parts if part.get("type") == "text"
    )
    reasoning = string(message.get("reasoning")) or string(message.get("reasoning_content"))
    if error := choice.get("error") or body.get("error"):
        # Gateways send their 200 before they know how the call will end.
        return ending_inside(error, text=text)
    if not choice:
        return Failed("malformed", "The reply has no choices.")
    # A gateway turns the endings that it does not know into `stop`, and keeps the vendor's word beside it.
    native = string((mapping(choice.get("provider_specific_fields")) | choice).get("native_finish_reason"))
    if ending := policy_ending(native, text, reasoning):
        return ending
    if finish not in _FILTERED and native.lower() in (*_BROKEN_OFF, *_AT_TOKEN_CAP):
        finish = native.lower()
    state = as_state("reasoning_content", message.get("tool_calls") and message.get("reasoning_content"))
    refusal = string(message.get("refusal")).strip()
    if finish in _FILTERED:
        return Blocked(finish, text, reasoning)
    if finish not in (*_COMPLETE, *_AT_TOKEN_CAP):
        return Failed("server", f"The server gave up in mid-reply ({finish}).")
    older = [{"function": call} for call in mappings([message.get("function_call")]) if call.get("name")]
    calls = tuple(map(_read_call, mappings(message.get("tool_calls")) or older))
    if refusal:
        return Answered(f"{text}\n\n{refusal}", reasoning, refused=True, calls=calls, state=state)
    return Answered(text, reasoning, truncated=finish in _AT_TOKEN_CAP, calls=calls, state=state)


def _read_call(call: dict[str, Any]) -> ToolCall:
    function = mapping(call.get("function") or call.get("custom"))
    return ToolCall(
        name=string(function.get("name")),
        arguments=as_json(function.get("arguments") or function.get("input") or ""),
        id=string(call.get("id")),
        signature=string(mapping(mapping(call.get("extra_content")).get("google")).get("thought_signature")),
    )


def _call(call: ToolCall, spare_id: str) -> dict[str, Any]:
    # A server that parses the history would reject the whole request for one malformed call.
    function = {"name": sendable_name(call.name), "arguments": call.arguments if call.values() else "{}"}
    sealed = {"extra_content": {"google": {"thought_signature": call.signature}}} if call.signature else {}
    return {"id": call.id or spare_id, "type": "function", "function": function, **sealed}


def _usage(usage: dict[str, Any]) -> Usage | None:
    prompt = count(usage.get("prompt_tokens"))
    # Some servers leave reasoning out of completion_tokens, and bill it all the same.
    output = max(count(usage.get("completion_tokens")), prompt and count(usage.get("total_tokens")) - prompt)
    details = mapping(usage.get("prompt_tokens_details"))
    written = count(details.get("cache_write_tokens") or usage.get("cache_creation_input_tokens"))
    return usage_of(prompt, output, count(details.get("cached_tokens")), written)


def _content(message: Message) -> str | list[dict[str, Any]]:
    if all(isinstance(part, Text) for part in message.parts):
        return clean(message.text)
    return [_part(part) for part in message.parts if isinstance(part, Text | Image)]


def _part(part: Text | Image) -> dict[str, Any]:
    if isinstance(part, Text):
        return {"type": "text", "text": clean(part.text)}
    return {"type": "image_url", "image_url": {"url": data_url(part)}}


def data_url(image: Image) -> str:
    return f"data:{image.media_type};base64,{base64.b64encode(image.data).decode()}"


def system_text(messages: Iterable[Message]) -> str:
    return clean(text_of(message for message in messages if message.role == "system"))


def sendable_name(name: str) -> str:
    """A model may call what no API takes as a name, and the next request has to repeat the call."""
    return re.sub(r"[^A-Za-z0-9_-]", "_", name) or "unnamed"
