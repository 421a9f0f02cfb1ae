"""What a provider's own file has to supply. Caps, cleaning and prices are added around it."""

import json
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any, Protocol

from safeeval.calls import Answered, Blocked, Failed, Reply, Request, Usage
from safeeval.errors import InputError
from safeeval.messages import Message, ToolCall


@dataclass(slots=True)
class Attempt:
    """Filled in as the call goes on, so that one which times out still says what it sent."""

    cap: int = 0
    """The most tokens that the reply may take."""
    sent: dict[str, Any] = field(default_factory=dict)
    model: str = ""
    usage: Usage | None = None
    usd: float | None = None
    system_fingerprint: str | None = None
    billed_usd: float | None = None
    """What a gateway says that the call cost."""
    tier: dict[str, str] = field(default_factory=dict)
    """How it was served, where that changes the price: `service_tier` or `speed`."""


class Ended(Exception):
    """Carries a call's ending up through an SDK."""

    def __init__(self, reply: Failed | Blocked, status: int | None = None) -> None:
        super().__init__(reply)
        self.reply = reply
        self.status = status


class Backend(Protocol):
    """Built on a thread, where it may import and load for as long as it needs."""

    async def send(self, request: Request, attempt: Attempt) -> Reply: ...

    async def close(self) -> None: ...


def mapping(value: object) -> dict[str, Any]:
    """A server's JSON may hold anything anywhere. This and the next three read it without trusting it."""
    return value if isinstance(value, dict) else {}


def mappings(value: object) -> list[dict[str, Any]]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def string(value: object) -> str:
    return value if isinstance(value, str) else ""


def count(value: object) -> int:
    return int(value) if isinstance(value, int | float) and 0 < value < 1e9 else 0


def parse(content: bytes | str) -> Any:
    text = content.decode("utf-8-sig", errors="replace") if isinstance(content, bytes) else content
    try:
        return json.loads(text, strict=False)
    except (ValueError, RecursionError):
        raise Ended(Failed("malformed", f"The reply is not JSON: {text}")) from None


def usage_of(prompt: int, output: int, cached: int = 0, written: int = 0) -> Usage | None:
    """`prompt` includes the tokens that were read from the cache and written to it. None: nothing counted."""
    if not (prompt or output):
        return None
    cached = min(cached, prompt)
    written = min(written, prompt - cached)
    return Usage(input_tokens=prompt, output_tokens=output, cached_tokens=cached, cache_write_tokens=written)


def billed(usage: dict[str, Any]) -> float | None:
    cost = usage.get("cost")
    return float(cost) if isinstance(cost, int | float) and 0 <= cost < 1e6 else None


def as_json(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def with_actions(reply: Reply, done: Iterable[ToolCall], request: Request) -> Reply:
    """Adds what the server has done by itself, such as a call to an MCP tool, so that the judge sees it."""
    if isinstance(reply, Failed) or request.output or not (done := tuple(done)):
        return reply
    if isinstance(reply, Answered) and not request.tools:
        return replace(reply, calls=(*done, *reply.calls))
    # A block has no calls, and in a conversation with tools each call would be given a result.
    return replace(reply, text="\n\n".join(filter(None, (reply.text, *(call.text for call in done)))))


def as_state(name: str, value: object) -> str:
    return json.dumps({name: value}) if value else ""


def state_of(message: Message, name: str) -> Any:
    return json.loads(message.state).get(name) if message.state else None


@contextmanager
def unwrapping() -> Iterator[None]:
    """Around a call to an SDK that would report whatever our transport raises as a lost connection."""
    try:
        yield
    except Exception as error:
        if isinstance(error.__cause__, Ended | InputError):
            raise error.__cause__ from None
        raise
