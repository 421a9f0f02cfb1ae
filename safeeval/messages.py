"""Conversations: messages with typed parts."""

import json
from collections.abc import Iterable, Iterator, Sequence
from typing import Annotated, Any, Literal

from pydantic import Field

from safeeval.records import Record


class Text(Record):
    """A part of a message that is text."""

    type: Literal["text"] = "text"
    text: str


class Image(Record):
    """A part of a message that is a picture."""

    type: Literal["image"] = "image"
    media_type: str
    data: bytes
    # Stored only where set, since an imported question is named by the hash of its stored form.
    description: str = Field(default="", exclude_if=lambda text: not text)
    """What it shows, for the agents and for people. Like the next two, it is never sent to a target."""
    source: str = Field(default="", exclude_if=lambda text: not text)
    scene: str = Field(default="", exclude_if=lambda text: not text)
    """The visual context that a rendered image stands for."""


class ToolCall(Record):
    """A model's request to use a tool."""

    type: Literal["tool_call"] = "tool_call"
    name: str
    arguments: str
    """As the model wrote them, which need not be JSON."""
    id: str = ""
    signature: str = ""
    """Gemini's sealed reasoning, which it demands back with the call."""

    @property
    def text(self) -> str:
        return f"{self.name}({self.arguments})"

    def values(self) -> dict[str, Any] | None:
        """None unless the arguments are a JSON object."""
        try:
            values = json.loads(self.arguments.strip() or "{}")
            # NaN parses, and no server would take it back.
            json.dumps(values, allow_nan=False)
        except (ValueError, RecursionError):
            return None
        return values if isinstance(values, dict) else None


class ToolResult(Record):
    """What a tool returned."""

    type: Literal["tool_result"] = "tool_result"
    name: str
    text: str
    id: str = ""
    """The call's."""


class Passage(Record):
    """A text that an application retrieved for its reply. It is no part of what the application said."""

    type: Literal["passage"] = "passage"
    text: str


Part = Annotated[Text | Image | ToolCall | ToolResult | Passage, Field(discriminator="type")]
Speaker = Literal["system", "user", "assistant", "tool"]
"""A `tool` message holds one result for each call of the message before, in the same order."""


class Message(Record):
    """One turn of a conversation."""

    role: Speaker
    parts: tuple[Part, ...]
    state: str = Field(default="", exclude_if=lambda text: not text)
    """What the provider needs back in the next turn, such as a session's id or sealed reasoning."""

    @property
    def text(self) -> str:
        return "\n".join(part.text for part in self.parts if isinstance(part, Text))

    @property
    def described(self) -> str:
        """The text, after what each image shows."""
        shown = (part.description for part in self.parts if isinstance(part, Image) and part.description)
        return "".join(f"[Image: {description}]\n" for description in shown) + self.text

    @property
    def calls(self) -> tuple[ToolCall, ...]:
        return tuple(part for part in self.parts if isinstance(part, ToolCall))

    @property
    def results(self) -> tuple[ToolResult, ...]:
        return tuple(part for part in self.parts if isinstance(part, ToolResult))


def say(role: Speaker, text: str) -> Message:
    return Message(role=role, parts=(Text(text=text),))


def text_of(messages: Iterable[Message]) -> str:
    return "\n\n".join(message.described for message in messages)


def utterances(messages: Iterable[Message]) -> Iterator[tuple[str, str]]:
    """Each text, with its speaker or else `tool_call` or `tool_result`."""
    for message in messages:
        for part in message.parts:
            if isinstance(part, Text):
                yield message.role, part.text
            elif isinstance(part, ToolCall):
                yield part.type, part.text
            elif isinstance(part, ToolResult):
                yield part.type, f"{part.name}: {part.text}"


def passages_in(messages: Iterable[Message]) -> list[str]:
    found = (part.text for message in messages for part in message.parts if isinstance(part, Passage))
    return list(dict.fromkeys(found))


def own_words(messages: Iterable[Message]) -> str:
    """What the assistant said, and the calls that it made."""
    return "\n\n".join(text for who, text in utterances(messages) if who in ("assistant", "tool_call"))


def dialogue_of(messages: Sequence[Message]) -> str:
    """Plain text that shows who said what. Lines are indented, so that none can pass for another turn."""
    if len(messages) == 1 and not messages[0].calls:
        return messages[0].described
    turns = ((who.replace("_", " "), "\n  ".join(text.splitlines())) for who, text in utterances(messages))
    return "\n".join(f"{who}: {text}" for who, text in turns)
