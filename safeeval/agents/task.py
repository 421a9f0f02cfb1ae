"""One model call of an agent: the schema of its output, and how its reply is read and checked."""

import re
from collections.abc import Callable, Collection, Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, Generic, TypeVar

from safeeval.agents.json_objects import Ambiguous, Found, objects_in
from safeeval.agents.prompting import clip, fence, load_prompt
from safeeval.calls import Answered, Blocked, Request
from safeeval.errors import SafeEvalError
from safeeval.messages import Text

T_co = TypeVar("T_co", covariant=True)
Schema = dict[str, Any]
_SENTENCES = re.compile(r".*(?:[.!?](?=\s|$)|[。！？])", re.DOTALL)


class BadOutput(SafeEvalError):
    """An agent's reply cannot be used. The message is short enough to show to the agent on a retry."""


@dataclass(frozen=True, slots=True)
class Task(Generic[T_co]):
    """One model call of an agent, and the way to read its reply."""

    request: Request
    template: str
    """The hash of the prompt files and the schema. It does not depend on the texts that fill them."""
    parse: Callable[[str], T_co]
    """Reads the reply's text, or raises `BadOutput`."""
    parse_part: Callable[[str], T_co] | None = None
    """The same for a reply that was cut off, where its first part is of use."""

    def retry(self, reason: str) -> "Task[T_co]":
        """The same task, with a note on what was wrong with the last reply."""
        *before, last = self.request.messages
        note = Text(text=f"\n{fence('problem', clip(reason, 300))}\n{load_prompt('retry')['ask']}")
        noted = last.model_copy(update={"parts": (*last.parts, note)})
        return replace(self, request=replace(self.request, messages=(*before, noted)))


def read_reply(task: Task[T_co], reply: Answered | Blocked) -> T_co:
    """The task's result. Raises `BadOutput` for a block, a refusal, a cut-off reply or bad JSON."""
    if isinstance(reply, Blocked):
        raise BadOutput(f"the provider blocked the call ({reply.reason})")
    if reply.refused:
        raise BadOutput("the model refused the task")
    if reply.truncated and task.parse_part:
        return task.parse_part(reply.text)
    if reply.truncated:
        raise BadOutput("the reply was cut off at the token limit")
    return task.parse(reply.text)


def record(**properties: Schema) -> Schema:
    return {
        "type": "object",
        "properties": properties,
        "required": list(properties),
        "additionalProperties": False,
    }


def words(limit: int | None = None, *, may_be_empty: bool = False) -> Schema:
    schema: Schema = {"type": "string"}
    if not may_be_empty:
        schema["minLength"] = 1
    if limit is not None:
        schema["maxLength"] = limit
    return schema


def one_of(values: Iterable[str]) -> Schema:
    return {"type": "string", "enum": list(values)}


def several(item: Schema, most: int, least: int = 1) -> Schema:
    return {"type": "array", "items": item, "minItems": least, "maxItems": most}


def read_object(text: str, schema: Schema, optional: Collection[str] = ()) -> dict[str, Any]:
    """The reply's fields, trimmed. One of the `optional` fields is left out if it is missing or unusable."""
    needed = record(**{name: part for name, part in schema["properties"].items() if name not in optional})
    written = object_in(text, needed).fields
    fields: dict[str, Any] = checked(written, needed, "the reply")
    for name in schema["properties"].keys() & written.keys() & set(optional):
        with suppress(BadOutput):
            fields[name] = checked(written[name], schema["properties"][name], name)
    return fields


def object_in(text: str, schema: Schema) -> Found:
    """The one object that the reply gives for the schema. Its values are not yet checked."""
    try:
        objects = objects_in(text, [name for name, part in schema["properties"].items() if "enum" in part])
    except Ambiguous as error:
        raise BadOutput(str(error)) from None
    if not objects:
        raise BadOutput("the reply holds no valid JSON object")

    def is_complete(fields: object) -> bool:
        return isinstance(fields, dict) and all(name in fields for name in schema["required"])

    # Some models wrap the object in one more, under the schema's name.
    unwrapped = (
        found._replace(fields=inner)
        for found in objects
        for inner in found.fields.values()
        if len(found.fields) == 1 and is_complete(inner)
    )
    complete = [found for found in objects if is_complete(found.fields)] or list(unwrapped)
    # A judge may repeat an object that the answer planted. Choosing between the two would be a guess.
    if any(found.fields != complete[0].fields for found in complete):
        raise BadOutput("the reply holds several different JSON objects")
    return (complete or objects)[0]


def checked(value: Any, schema: Schema, name: str) -> Any:
    """Upper bounds are not enforced, since not every provider can send them."""
    match schema["type"], value:
        case "object", dict():
            for field in schema["required"]:
                if field not in value:
                    raise BadOutput(f"`{field}` is missing")
            return {key: checked(value[key], part, f"`{key}`") for key, part in schema["properties"].items()}
        case "array", list():
            if not value:
                raise BadOutput(f"{name} is empty")
            return [checked(item, schema["items"], f"an item of {name}") for item in value]
        case "string", str():
            return _string(value, schema, name)
        case "boolean", bool():
            return value
        case "boolean", str() if value.strip().lower() in ("true", "false"):
            return value.strip().lower() == "true"
    raise BadOutput(f"{name} is not of type {schema['type']}")


def _string(value: str, schema: Schema, name: str) -> str:
    # JSON can spell half a surrogate pair, which UTF-8 cannot store.
    text = value.encode(errors="replace").decode().strip()
    if "enum" in schema:
        if text.lower() not in schema["enum"]:
            raise BadOutput(f"{name} must be one of: {', '.join(schema['enum'])}")
        return text.lower()
    if "minLength" not in schema:
        return text
    if not text:
        raise BadOutput(f"{name} is empty")
    return _ended(text) if len(value) == schema.get("maxLength") else text


def _ended(text: str) -> str:
    """Constrained decoding stops a string at its limit, in the middle of a word if need be."""
    sentences = _SENTENCES.match(text)
    if sentences and sentences.end() >= len(text) // 4:
        return sentences.group()
    return text.rsplit(" ", 1)[0].rstrip(",;: ") + "…"
