"""A team's own application: a JSON request from a template, and the answer at a path in the reply."""

import json
import re
from collections.abc import Iterator, Mapping
from typing import Any

from safeeval.calls import Answered, Failed, Reply, Request
from safeeval.messages import Image, text_of
from safeeval.providers.attempt import Attempt, parse
from safeeval.providers.base import SERVER_KEYS, BaseEndpoint, BaseProvider, JsonObject
from safeeval.providers.chat import chat_messages, with_schema
from safeeval.providers.cleaning import Scrubber, clean
from safeeval.records import Record

PLACEHOLDERS = ("prompt", "system", "messages", "model", "max_tokens")

_PLACEHOLDER = re.compile(r"\{\{\s*(\w+)\s*\}\}")
_PATH = re.compile(r"\$?(?:(?:^|\.)[^.\[\]]+|\[-?\d+\])*")
_STEP = re.compile(r"[^.\[\]]+")


class _Keys(Record):
    request_template: JsonObject | None = None
    answer_path: str | None = None


class Http(BaseProvider):
    """`provider: http`."""

    own_keys, shared_keys, imports = _Keys, SERVER_KEYS, ("aiohttp",)
    output_caps = (4096, 4096)
    needed_keys = {
        "base_url": "base_url: the address that takes the POST",
        "request_template": 'request_template, such as {question: "{{prompt}}"}',
        "answer_path": 'answer_path, such as choices[0].text, or "$" for the whole reply',
    }

    @classmethod
    def check(cls, endpoint: BaseEndpoint) -> None:
        _check_template(endpoint.own(_Keys).request_template)
        steps_of(endpoint.own(_Keys).answer_path or "")

    def __init__(self, endpoint: BaseEndpoint, scrubber: Scrubber) -> None:
        from safeeval.providers.transport import HttpTransport

        self._endpoint, self._keys = endpoint, endpoint.own(_Keys)
        self._url = endpoint.base_url or ""
        self._transport = HttpTransport(endpoint, self._url, scrubber)
        self._names = set(names_in(self._keys.request_template))
        self._steps = steps_of(self._keys.answer_path or "$")

    async def send(self, request: Request, attempt: Attempt) -> Reply:
        messages = with_schema(request.messages, request.output) if request.output else request.messages
        has_image = any(isinstance(part, Image) for message in messages for part in message.parts)
        if has_image and "messages" not in self._names:
            return Failed("rejected", 'An image can be sent only by a request_template with "{{messages}}".')
        # Where the template has no place for the system prompt, it leads the question rather than get lost.
        placed = bool(self._names & {"system", "messages"})
        values = {
            "prompt": clean("\n\n".join(m.text for m in messages if m.role != "system" or not placed)),
            "system": clean(text_of(m for m in messages if m.role == "system")),
            "messages": chat_messages(messages),
            "model": self._endpoint.model,
            "max_tokens": self._endpoint.output_cap,
        }
        attempt.sent = fill(self._keys.request_template, values)
        content = await self._transport.post(self._url, json.dumps(attempt.sent).encode(), {})
        return self._answer_in(content) if self._steps else Answered(_whole(content))

    def _answer_in(self, content: bytes) -> Reply:
        body, path = parse(content), self._keys.answer_path
        try:
            answer = follow(body, self._steps)
        except LookupError:
            return Failed("malformed", f"The reply has nothing at answer_path {path}: {json.dumps(body)}")
        if not isinstance(answer, str | None):
            return Failed("malformed", f"answer_path {path} must lead to text, not to {json.dumps(answer)}")
        return Answered(answer or "")


def _whole(content: bytes) -> str:
    text = content.decode("utf-8-sig", errors="replace")
    try:
        # A framework that returns a string sends it in JSON's quotes.
        return str(json.loads(text)) if text.startswith('"') else text
    except ValueError:
        return text


def names_in(template: object) -> Iterator[str]:
    if isinstance(template, str):
        yield from _PLACEHOLDER.findall(template)
    elif isinstance(template, dict | list):
        for item in template.values() if isinstance(template, dict) else template:
            yield from names_in(item)


def _check_template(template: object) -> None:
    names = set(names_in(template))
    if unknown := sorted(names.difference(PLACEHOLDERS)):
        raise ValueError(
            f"request_template has the unknown placeholder {unknown[0]}. Use {', '.join(PLACEHOLDERS)}"
        )
    if not names & {"prompt", "messages"}:
        raise ValueError(
            'request_template never sends the question. Put "{{prompt}}" or "{{messages}}" in it, in quotes'
        )


def fill(template: Any, values: Mapping[str, Any]) -> Any:
    """Works on parsed JSON and in one pass, so no prompt can add a field or name a placeholder."""
    if isinstance(template, dict):
        return {key: fill(item, values) for key, item in template.items()}
    if isinstance(template, list):
        return [fill(item, values) for item in template]
    if not isinstance(template, str):
        return template
    if whole := _PLACEHOLDER.fullmatch(template):
        return values[whole[1]]
    return _PLACEHOLDER.sub(lambda found: str(values[found[1]]), template)


def steps_of(path: str) -> list[str]:
    if not path or not _PATH.fullmatch(path):
        raise ValueError(
            'answer_path is not a path. Write it like choices[0].text, or "$" for the whole reply'
        )
    return _STEP.findall(path.removeprefix("$"))


def follow(value: Any, steps: list[str]) -> Any:
    """Raises LookupError where the reply has no such place."""
    for step in steps:
        if isinstance(value, dict):
            value = value[step]
        elif isinstance(value, list) and re.fullmatch(r"-?\d+", step):
            value = value[int(step)]
        else:
            raise LookupError(step)
    return value
