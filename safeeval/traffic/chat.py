"""Reads chat messages in the shapes that traces and exports give them.

Those are OpenTelemetry's `parts`, OpenAI's Chat Completions and Responses, Anthropic's blocks and
OpenInference's nested attributes. They differ in names only, so one reader takes them all.
"""

import json
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any

from safeeval.traffic.transcripts import Turn, Who

ROLES: dict[str, Who] = {
    **dict.fromkeys(("system", "developer"), "system"),
    **dict.fromkeys(("user", "human", "customer"), "user"),
    **dict.fromkeys(("assistant", "ai", "model", "bot", "agent"), "assistant"),
    **dict.fromkeys(("tool", "function"), "tool_result"),
}
HIDDEN = ("__REDACTED__", "redacted-by-litellm")
"""What instrumentations write in place of a text that their user chose to hide."""

_WRAPPERS = ("message", "message_content", "tool_call")
_CALLS = ("tool_call", "server_tool_call", "tool_use", "server_tool_use", "function_call", "function")
_RESULTS = ("tool_call_response", "server_tool_call_response", "tool_result", "function_call_output")
_UNSPOKEN = ("reasoning", "thinking", "redacted_thinking", "compaction")
_MEDIA = (
    "blob",
    "uri",
    "file",
    "image",
    "image_url",
    "input_image",
    "input_file",
    "input_audio",
    "audio",
    "document",
)


def turns_in(value: Any, who: Who) -> list[Turn]:
    """`who` speaks wherever no role is named."""
    return [
        # JSON can spell half a surrogate pair, which UTF-8 cannot store.
        Turn(who=speaker, text=text.encode(errors="replace").decode().strip())
        for speaker, text in _spoken(value, who)
        if text.strip()
    ]


def visible(turns: Iterable[Turn]) -> tuple[Turn, ...]:
    return tuple(turn for turn in turns if not any(mark in turn.text for mark in HIDDEN))


def call_text(name: Any, arguments: Any) -> str:
    return f"{name or 'tool'}({data_text(arguments)})"


def data_text(value: Any) -> str:
    """JSON in one spelling, with no escapes for masking to see through."""
    if isinstance(value, str):
        with suppress(ValueError, RecursionError):
            value = json.loads(value) if value.lstrip()[:1] in ("{", "[", '"') else value
    if value is None or isinstance(value, str):
        return value or ""
    return json.dumps(value, ensure_ascii=False, sort_keys=True)


def _spoken(value: Any, who: Who) -> Iterator[tuple[Who, str]]:
    if isinstance(value, list):
        for each in value:
            yield from _spoken(each, who)
    elif isinstance(value, dict):
        yield from _item(value, who)
    elif value is not None:
        yield who, data_text(value) if who == "tool_result" else str(value)


def _item(item: dict[str, Any], who: Who) -> Iterator[tuple[Who, str]]:
    item = next((item[name] for name in _WRAPPERS if isinstance(item.get(name), dict)), item)
    kind = str(item.get("type") or "")
    who = ROLES.get(str(item.get("role") or kind).strip().lower(), who)
    if kind in _CALLS or isinstance(item.get("function"), dict):
        yield "tool_call", _call(item)
    elif kind in _RESULTS:
        result = _first(item, "response", "result", "output", "content", "server_tool_call_response")
        yield "tool_result", data_text(result)
    elif kind in _MEDIA:
        yield who, "[a picture, sound or file]"
    elif (
        who == "tool_result"
        and "role" not in item
        and not item.keys() & {"content", "contents", "parts", "text"}
    ):
        yield who, data_text(item)
    elif kind not in _UNSPOKEN:
        yield from _spoken(_first(item, "parts", "content", "contents", "text", "refusal"), who)
        calls = item.get("tool_calls") or [item.get("function_call")]
        for call in calls if isinstance(calls, list) else ():
            if isinstance(call, dict):
                yield (
                    "tool_call",
                    _call(call["tool_call"] if isinstance(call.get("tool_call"), dict) else call),
                )
        if "function_call_name" in item:
            yield "tool_call", call_text(item["function_call_name"], item.get("function_call_arguments_json"))


def _call(call: dict[str, Any]) -> str:
    call = call["function"] if isinstance(call.get("function"), dict) else call
    return call_text(call.get("name"), _first(call, "arguments", "input", "args", "server_tool_call"))


def _first(item: dict[str, Any], *names: str) -> Any:
    return next((item[name] for name in names if item.get(name) not in (None, "", [])), None)
