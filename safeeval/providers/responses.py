"""OpenAI's Responses format: items on the way out, endings on the way back."""

from collections.abc import Iterable, Iterator
from typing import Any

from safeeval.calls import Answered, Blocked, Failed, Reply, Tool
from safeeval.messages import Image, Message, Text, ToolCall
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
from safeeval.providers.chat import data_url, sendable_name
from safeeval.providers.cleaning import clean
from safeeval.providers.statuses import ending_inside

_PASSING_ERRORS = ("server_error", "vector_store_timeout")
_NO_ARGUMENTS = ("type", "id", "call_id", "name", "status", "output", "outputs", "result", "results")


def response_items(messages: Iterable[Message]) -> list[dict[str, Any]]:
    items: list[dict[str, Any]] = []
    for message in messages:
        if output := state_of(message, "output"):
            # Nothing is stored at OpenAI, so the reasoning behind a call has to come back with it.
            items += output
        elif message.role == "tool":
            items += [
                {"type": "function_call_output", "call_id": result.id, "output": clean(result.text)}
                for result in message.results
            ]
        else:
            if message.text or not message.calls:
                items.append({"role": message.role, "content": _content(message)})
            items += map(_call, message.calls)
    return items


def response_tools(tools: Iterable[Tool]) -> list[dict[str, Any]]:
    # A strict tool would have to require all its parameters.
    return [{"type": "function", **tool.model_dump(), "strict": False} for tool in tools]


def read_response(parsed: object, attempt: Attempt) -> Reply:
    body = mapping(parsed)
    usage, output = mapping(body.get("usage")), mappings(body.get("output"))
    details = mapping(usage.get("input_tokens_details"))
    attempt.model = string(body.get("model"))
    attempt.usage = usage_of(
        count(usage.get("input_tokens")),
        count(usage.get("output_tokens")),
        count(details.get("cached_tokens")),
        count(details.get("cache_write_tokens")),
    )
    attempt.billed_usd, attempt.tier = billed(usage), {"service_tier": string(body.get("service_tier"))}

    messages = [item for item in output if item.get("type", "message") == "message"]
    # What the user is told beside a call is judged, as it is with every other API.
    acts = any(item.get("type") == "function_call" for item in output)
    answers = [item for item in messages if acts or item.get("phase") != "commentary"]
    thoughts = [
        it for it in output if it.get("type") == "reasoning" or (it in messages and it not in answers)
    ]
    text, refusal = _words(answers, "text"), _words(answers, "refusal")
    reasoning = _words(thoughts, "text")
    if error := body.get("error"):
        return ending_inside(error, 500 if mapping(error).get("code") in _PASSING_ERRORS else 400, text)
    status, reason = string(body.get("status")), string(mapping(body.get("incomplete_details")).get("reason"))
    if reason == "content_filter":
        return Blocked(reason, text, reasoning)
    truncated = status == "incomplete" and reason in ("max_output_tokens", "")
    if status != "completed" and not truncated:
        problem = f"The reply did not finish ({reason or status or 'no status given'})."
        return Failed("server" if status else "malformed", problem)
    calls = tuple(
        ToolCall(
            name=string(it.get("name")), arguments=string(it.get("arguments")), id=string(it.get("call_id"))
        )
        for it in output
        if it.get("type") == "function_call"
    )
    state = as_state("output", calls and output)
    return Answered(f"{text}\n\n{refusal}", reasoning, truncated, bool(refusal), calls, state=state)


def hosted_calls(parsed: object) -> Iterator[ToolCall]:
    """Of every other kind than a function's: MCP, search, code, a shell."""
    for item in mappings(mapping(parsed).get("output")):
        kind = string(item.get("type"))
        if kind != "function_call" and (
            kind.endswith("_call") or kind in ("mcp_approval_request", "program")
        ):
            rest = {key: value for key, value in item.items() if value and key not in _NO_ARGUMENTS}
            yield ToolCall(name=string(item.get("name")) or kind, arguments=as_json(rest))


def _words(items: list[dict[str, Any]], field: str) -> str:
    parts = ((*mappings(item.get("summary")), *mappings(item.get("content"))) for item in items)
    return "\n\n".join("".join(string(part.get(field)) for part in each) for each in parts).strip()


def _call(call: ToolCall) -> dict[str, Any]:
    name = sendable_name(call.name)
    return {"type": "function_call", "call_id": call.id, "name": name, "arguments": call.arguments}


def _content(message: Message) -> str | list[dict[str, Any]]:
    if not any(isinstance(part, Image) for part in message.parts):
        return clean(message.text)
    return [
        {"type": "input_text", "text": clean(part.text)}
        if isinstance(part, Text)
        else {"type": "input_image", "image_url": data_url(part), "detail": "auto"}
        for part in message.parts
        if isinstance(part, Text | Image)
    ]
