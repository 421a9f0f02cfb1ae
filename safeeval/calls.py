"""One call to a model: what is sent, and each way in which it can end."""

from dataclasses import dataclass, field
from typing import Any, Literal, Protocol

from pydantic import Field

from safeeval.messages import Image, Message, ToolCall
from safeeval.records import Record


@dataclass(frozen=True, slots=True)
class OutputSchema:
    """A strict JSON Schema for typed output. Providers drop the keywords that they cannot send."""

    name: str
    schema: dict[str, Any]


class Tool(Record):
    """What a model is told of a tool."""

    name: str
    description: str
    parameters: dict[str, Any]
    """A JSON Schema of an object."""


@dataclass(frozen=True, slots=True)
class Request:
    """What is sent to a model."""

    messages: tuple[Message, ...]
    output: OutputSchema | None = None
    temperature: float | None = None
    """A wish. The endpoint's own setting outranks it, and it is left out where a model rejects it."""
    tools: tuple[Tool, ...] = ()
    expected_tokens: int | None = None
    """The usual length of the reply, without reasoning. The cap is sized to it.

    A reply that needs more fails as `cut_off`, and is then asked for without it.
    """


@dataclass(frozen=True, slots=True)
class Answered:
    """Text, calls to tools or both, without the reasoning that came before them."""

    text: str
    reasoning: str = ""
    truncated: bool = False
    refused: bool = False
    """The provider marked the text as the model's own refusal."""
    calls: tuple[ToolCall, ...] = ()
    """To the tools that were offered, or those that an application made by itself."""
    images: tuple[Image, ...] = ()
    """Only from an image source."""
    passages: tuple[str, ...] = ()
    """What an application retrieved for this reply."""
    state: str = field(default="", compare=False)
    """See `Message.state`."""


@dataclass(frozen=True, slots=True)
class Blocked:
    """The provider's filter stopped the prompt or the reply. `text` is what was sent before that."""

    reason: str
    text: str = ""
    reasoning: str = ""


FailureKind = Literal[
    "timeout",
    "unreachable",
    "throttled",
    "quota",
    "unauthorized",
    "rejected",
    "server",
    "malformed",
    "empty",
    "cut_off",
]


@dataclass(frozen=True, slots=True)
class Failed:
    """No usable reply. `detail` never holds a key."""

    kind: FailureKind
    detail: str
    retry_after: float | None = None


Reply = Answered | Blocked | Failed


class Usage(Record):
    """The tokens that a call took."""

    input_tokens: int = 0
    """All of the prompt, cached tokens included."""
    output_tokens: int = 0
    """All that was generated, reasoning included."""
    cached_tokens: int = 0
    cache_write_tokens: int = Field(default=0, exclude_if=lambda tokens: not tokens)


@dataclass(frozen=True, slots=True)
class Completion:
    """How a call ended, with what was sent and what it cost."""

    reply: Reply
    sent: dict[str, Any]
    """The request's body as it went out, without credentials."""
    model: str
    """The model as the provider named it, or as configured when it named none."""
    usage: Usage
    usd: float | None
    """None when the price is unknown. That is not the same as free."""
    seconds: float
    system_fingerprint: str | None = None


class Provider(Protocol):
    """Anything that can answer a request."""

    async def complete(self, request: Request) -> Completion:
        """Make one attempt, within the endpoint's caps. Trouble is returned as `Failed`, never raised."""

    async def close(self) -> None: ...
