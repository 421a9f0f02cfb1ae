"""Finds conversations in spans and log records.

It reads OpenTelemetry's GenAI conventions in their three generations (numbered attributes, one event a
message, and `gen_ai.input.messages`), and OpenInference's. Only the attributes named here are looked at.
"""

from collections.abc import Iterable, Mapping
from typing import Any, Literal

from pydantic_core import from_json

from safeeval.traffic.chat import HIDDEN, call_text, data_text, turns_in, visible
from safeeval.traffic.otlp import Entry
from safeeval.traffic.transcripts import Piece, Turn, Who

Kind = Literal["call", "message", "context"]
"""A whole call to a model, one message of a call, or the work of a tool or a retrieval."""

_CONVERSATION = ("gen_ai.conversation.id", "session.id", "langfuse.session.id")
_USER = ("user.id", "enduser.id", "enduser.pseudo.id", "gen_ai.user.id", "user.email", "langfuse.user.id")
_CALLS = ("chat", "text_completion", "generate_content")
_MESSAGES: dict[str, Who] = {
    "gen_ai.system.message": "system",
    "gen_ai.user.message": "user",
    "gen_ai.assistant.message": "assistant",
    "gen_ai.tool.message": "tool_result",
    "gen_ai.content.prompt": "user",
    "gen_ai.choice": "assistant",
    "gen_ai.content.completion": "assistant",
}
_REPLIES = ("gen_ai.choice", "gen_ai.content.completion")
_OUTPUT = ("gen_ai.output.messages", "gen_ai.completion", "llm.output_messages", "llm.choices")
_INPUT = ("gen_ai.input.messages", "gen_ai.prompt", "llm.input_messages", "llm.prompts")
_ONLY_IN_CALLS = (
    "gen_ai.output.messages",
    "gen_ai.completion.0.role",
    "gen_ai.completion.0.content",
    "llm.output_messages.0.message.role",
    "llm.output_messages.0.message.content",
)
_DEEPEST_NAME = 12


def conversation_of(entry: Entry) -> str:
    return _named(entry.attributes, _CONVERSATION)


def user_of(entry: Entry) -> str:
    return _named(entry.attributes, _USER)


def kind_of(entry: Entry) -> Kind | None:
    attributes = entry.attributes
    if entry.event in _MESSAGES:
        return "message"
    operation, kind = attributes.get("gen_ai.operation.name"), attributes.get("openinference.span.kind")
    if operation in ("execute_tool", "retrieval") or kind in ("TOOL", "RETRIEVER"):
        return "context"
    if "gen_ai.retrieval.documents" in attributes:
        return "context"
    is_named = (
        kind == "LLM" or operation in _CALLS or attributes.get("llm.request.type") in ("chat", "completion")
    )
    return "call" if is_named or not attributes.keys().isdisjoint(_ONLY_IN_CALLS) else None


def is_reply(entry: Entry) -> bool:
    """It stands for a model's answer, whether or not it holds the words. A call that failed has none."""
    if entry.event in _MESSAGES:
        return entry.event in _REPLIES
    return kind_of(entry) == "call" and not (entry.has_failed or "error.type" in entry.attributes)


def piece_of(entry: Entry) -> Piece | None:
    """None when it holds nothing of a conversation, as a call does whose answer is missing or hidden."""
    place: dict[str, Any] = {"trace": entry.trace, "span": entry.span, "time": entry.time}
    match kind_of(entry):
        case "context":
            turns = visible(_context(entry.attributes))
            return Piece(**place, context=turns) if turns else None
        case "message":
            turns = visible(_message(entry))
            return Piece(**place, **{"replied" if is_reply(entry) else "sent": turns}) if turns else None
        case "call":
            replied, cut = _replied(entry)
            if not (shown := visible(replied)):
                return None
            sent, lacking = _sent(entry)
            is_partial = cut or lacking or shown != tuple(replied) or visible(sent) != tuple(sent)
            return Piece(**place, sent=visible(sent), replied=shown, is_partial=is_partial)
    return None


def has_words(entry: Entry) -> bool:
    """Of a reply or a message: the same as whether `piece_of` finds any, without reading the history."""
    return bool(visible(_message(entry) if entry.event in _MESSAGES else _replied(entry)[0]))


def _named(attributes: Mapping[str, Any], names: Iterable[str]) -> str:
    values = (str(attributes[name]).strip() for name in names if attributes.get(name) is not None)
    return next((value for value in values if value and value not in HIDDEN), "")


def _structured(value: Any) -> tuple[Any, bool]:
    """An attribute that may be JSON in a string, and whether a limit on its length cut it off."""
    if not isinstance(value, str) or value.lstrip()[:2] not in ("[{", "[]", "[\n", "[ ", '{"', "{\n", "{ "):
        return value, False
    data = value.encode(errors="replace")
    for is_cut in (False, True):
        try:
            return from_json(data, allow_partial="trailing-strings" if is_cut else False), is_cut
        except ValueError:
            continue
    return value, False


def _nested(attributes: Mapping[str, Any], name: str) -> Any:
    """The attribute, or what the attributes `name.0.role`, `name.0.content` and so on spell out."""
    if name in attributes:
        return attributes[name]
    tree: dict[str, Any] = {}
    for key, value in attributes.items():
        if key.startswith(name) and key[len(name) : len(name) + 1] == ".":
            *path, last = key[len(name) + 1 :].split(".", _DEEPEST_NAME)
            node = tree
            for step in path:
                if not isinstance(node.get(step), dict):
                    node[step] = {}
                node = node[step]
            node.setdefault(last, value)
    return _with_lists(tree) or None


def _with_lists(node: Any) -> Any:
    if not isinstance(node, dict):
        return node
    if numbers := [key for key in node if key.isdecimal() and len(key) < 9]:
        return [_with_lists(node[key]) for key in sorted(numbers, key=int)]
    return {key: _with_lists(value) for key, value in node.items()}


def _messages(attributes: Mapping[str, Any], names: Iterable[str], who: Who) -> tuple[list[Turn], bool]:
    for name in names:
        value, is_cut = _structured(_nested(attributes, name))
        if name in ("llm.choices", "llm.prompts") and isinstance(value, list):
            value = [
                (each.get("completion") or each.get("prompt")) if isinstance(each, dict) else each
                for each in value
            ]
        if turns := turns_in(value, who):
            return turns, is_cut
    return [], False


def _raw(entry: Entry, name: str, keys: Iterable[str], who: Who) -> tuple[list[Turn], bool]:
    """OpenInference also keeps the API's own JSON, which outlives the limit on the number of attributes.

    It is left alone where anything is hidden, since hiding a message's text does not clear it from there.
    """
    if any(value in HIDDEN for value in entry.attributes.values() if isinstance(value, str)):
        return [], False
    value, is_cut = _structured(entry.attributes.get(name))
    if isinstance(value, dict):
        speakers: dict[str, Who] = {"system": "system", "instructions": "system"}
        return [turn for key in keys for turn in turns_in(value.get(key), speakers.get(key, who))], is_cut
    return turns_in(value, who), is_cut


def _replied(entry: Entry) -> tuple[list[Turn], bool]:
    if (
        entry.lost_attributes
        and (raw := _raw(entry, "output.value", ("choices", "output", "content"), "assistant"))[0]
    ):
        return raw
    return _messages(entry.attributes, _OUTPUT, "assistant")


def _sent(entry: Entry) -> tuple[list[Turn], bool]:
    """The turns, and whether any are missing."""
    keys = ("system", "instructions", "messages", "input", "prompt")
    if entry.lost_attributes and (raw := _raw(entry, "input.value", keys, "user"))[0]:
        return raw
    system, _ = _messages(entry.attributes, ("gen_ai.system_instructions",), "system")
    turns, is_cut = _messages(entry.attributes, _INPUT, "user")
    is_numbered = "gen_ai.input.messages" not in entry.attributes
    return [*system, *turns], is_cut or not turns or (entry.lost_attributes and is_numbered)


def _message(entry: Entry) -> list[Turn]:
    """A log record has it in its body. An event of a span has no body, and uses an attribute."""
    names = ("gen_ai.event.content", "gen_ai.prompt", "gen_ai.completion", "content", "message")
    held = next((entry.attributes[name] for name in names if name in entry.attributes), None)
    value, who = _structured(entry.body or held)[0], _MESSAGES[entry.event or ""]
    # With capture off, the events still come, with a tool's name or id and nothing else.
    if isinstance(value, dict) and who == "tool_result":
        value = value.get("content")
    return [
        turn for turn in turns_in(value, who) if not (turn.who == "tool_call" and turn.text.endswith("()"))
    ]


def _context(attributes: Mapping[str, Any]) -> list[Turn]:
    documents = (
        _nested(attributes, "retrieval.documents")
        or _structured(attributes.get("gen_ai.retrieval.documents"))[0]
    )
    if isinstance(documents, list):
        unwrapped = (each.get("document", each) if isinstance(each, dict) else each for each in documents)
        texts = (
            each.get("content") or each.get("text") if isinstance(each, dict) else each for each in unwrapped
        )
        return turns_in([data_text(text) for text in texts], "passage")
    if attributes.get("openinference.span.kind") == "TOOL":
        names = ("tool.name", "input.value", "output.value")
    else:
        names = ("gen_ai.tool.name", "gen_ai.tool.call.arguments", "gen_ai.tool.call.result")
    name, arguments, result = map(attributes.get, names)
    call = call_text(name, arguments) if arguments is not None else None
    return [*turns_in(call, "tool_call"), *turns_in(data_text(result), "tool_result")]
