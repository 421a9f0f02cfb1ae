"""Reads what an application said, did and retrieved from its JSON, and refuses to read only a part."""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from typing import Any

import jmespath

from safeeval.calls import Answered, Failed
from safeeval.messages import ToolCall
from safeeval.providers.attempt import mapping, string

_KEY = r"""[^.\[\]|"'`(){}?,&]+"""
_PLAIN_PATH = re.compile(rf"\$?(?:(?:^|\.){_KEY}|\[(?:-?\d+|\*|)\])*")
_STEP = re.compile(r"\[[^\]]*\]|[^.\[\]]+")
_STEPS = re.compile(r'(\.\w+|\."[^"]*"|\[[^\]]*\])+')
_INDEX = re.compile(r"\[-?\d+\]")

_TEXT_KEY = re.compile(r"text|content|answer|reply|message|response|output|delta|token|result", re.I)
_WRAPPERS = ("function", "function_call", "functionCall", "tool_call", "toolCall", "toolUse")
_NAMES = ("name", "tool", "tool_name", "toolName", "toolCallName", "function", "action")
_FRAGMENTS = ("partial_json", "inputTextDelta", "argsTextDelta")
_ARGUMENTS = (
    "arguments",
    "args",
    "tool_input",
    "toolInput",
    "action_input",
    *_FRAGMENTS,
    "input",
    "parameters",
    "params",
)
_CALL_IDS = ("index", "toolCallId", "tool_call_id", "call_id", "id")
_CALL_TYPE = re.compile(r"(tool|function)[_-]?(use|call)s?$|^function$|^tool-input-available$", re.I)
_CALL_KEY = re.compile(r"(tool|function)s?[_-]?(use|call|invocation)s?$", re.I)
_NEAR_CALLS = re.compile(r"tool|function|action|call|step", re.I)
_NO_CALL_TYPE = re.compile(r"(output_|redacted_)?(text|thinking|reasoning|message|signature)", re.I)


@dataclass(frozen=True, slots=True)
class Paths:
    """Where the parts of a reply are."""

    answer: str
    tool_calls: str | None = None
    passages: str | None = None


def check_path(key: str, path: str) -> None:
    try:
        jmespath.search(_expression(path), {})
    except jmespath.exceptions.JMESPathTypeError:
        return
    except jmespath.exceptions.JMESPathError:
        examples = 'choices[0].text or "content[*].text", or "$" for the whole reply'
        raise ValueError(f"{key} is not a path. Write it like {examples}") from None


def read_app_reply(documents: Sequence[Any], paths: Paths, streamed: bool = False) -> Answered | Failed:
    """`documents` is the one reply, or each event of a stream."""
    if path := _path_to_all_blocks(documents, paths.answer):
        problem = (
            f"answer_path {paths.answer} takes one of several blocks of text, so the rest would go unjudged"
        )
        return Failed("rejected", f"{problem}. Set answer_path: {_quoted(path)}")
    matches = [(document, each) for document in documents for each in _matches(document, paths.tool_calls)]
    if path := _path_to_unread_calls(documents, [each for _, each in matches]):
        problem = "The reply holds tool calls that no path reads, so they would go unjudged"
        return Failed("rejected", f"{problem}. Set tool_calls_path: {_quoted(path)}")
    calls = _calls_in(matches)

    found = [each for document in documents for each in _matches(document, paths.answer)]
    # A stream has events of other kinds between its pieces of text.
    texts = [str(each) for each in found if isinstance(each, str) or (streamed and type(each) is int)]
    if (len(texts) < len(found) and not streamed) or not (texts or calls):
        return Failed("malformed", _no_text(documents, paths.answer, found))
    passages = (_as_text(each) for document in documents for each in _matches(document, paths.passages))
    text = "".join(texts) if streamed else "\n\n".join(filter(None, texts))
    return Answered(text, calls=calls, passages=tuple(dict.fromkeys(filter(None, passages))))


def first_at(documents: Sequence[Any], path: str) -> Any:
    return next((each for document in documents for each in _matches(document, path)), None)


@cache
def _expression(path: str) -> str:
    """JMESPath, in which the keys of a plain path need no quotes and `$` is the whole reply."""
    if path in ("$", "@"):
        return "@"
    if not _PLAIN_PATH.fullmatch(path):
        return path.removeprefix("$").removeprefix(".")
    steps = (
        step
        if step[0] == "["
        else f"[{step}]"
        if step.isdecimal()
        else ".*"
        if step == "*"
        else f".{_key(step)}"
        for step in _STEP.findall(path.removeprefix("$"))
    )
    return "".join(steps).removeprefix(".")


def _key(name: str) -> str:
    return name if re.fullmatch(r"[A-Za-z_]\w*", name, re.ASCII) else json.dumps(name)


def _quoted(path: str) -> str:
    return f"'{path}'" if '"' in path else f'"{path}"'


def _matches(document: Any, path: str | None) -> list[Any]:
    return [] if path is None else list(_flat(jmespath.search(_expression(path), document)))


def _flat(value: Any) -> Iterator[Any]:
    if isinstance(value, list):
        for item in value:
            yield from _flat(item)
    elif value is not None:
        yield value


def _as_text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=str)


def _children(node: Any, path: str) -> Iterator[tuple[Any, str]]:
    if isinstance(node, dict):
        yield from ((child, f"{path}.{_key(str(key))}".removeprefix(".")) for key, child in node.items())
    elif isinstance(node, list):
        yield from ((child, f"{path}[*]") for child in node)


def _leaves(node: Any, path: str = "") -> Iterator[tuple[Any, str]]:
    if isinstance(node, dict | list):
        for child in _children(node, path):
            yield from _leaves(*child)
    elif node not in (None, ""):
        yield node, path


def _values(node: Any) -> Iterator[Any]:
    yield node
    for child, _ in _children(node, ""):
        yield from _values(child)


def _path_to_all_blocks(documents: Sequence[Any], path: str) -> str | None:
    """The path with `[*]`, or the app's own turns, for each index that passes over text."""
    expression = widened = _expression(path)
    for index in reversed(list(_INDEX.finditer(expression))):
        head, tail = widened[: index.start()], widened[index.end() :]
        for document in documents:
            items = _matches(document, _list_before(head))
            if len(items) > 1 and (step := _step_to_all(items, index[0], tail)):
                wider = f"{head}{step}{tail}"
                if _count(document, wider) > _count(document, widened):
                    widened = wider
                    break
    return widened if widened != expression else None


@cache
def _list_before(head: str) -> str | None:
    """The path to the list that an index after `head` picks from. It may stand within brackets or quotes."""
    head = head.rstrip(" |") or "@"
    for start in (0, *(mark.end() for mark in re.finditer(r"[\[(,]\s*", head))):
        with suppress(ValueError):
            check_path("", head[start:] or "@")
            return head[start:] or "@"
    return None


def _step_to_all(items: list[Any], index: str, tail: str) -> str | None:
    """What to write in place of the index. None where one item is rightly taken, as from a history."""
    key = "role" if any("role" in mapping(item) for item in items) else "type"
    speakers = [mapping(item).get(key) for item in items]
    asked = max((at for at, who in enumerate(speakers) if who in ("user", "human")), default=-1)
    own = [at for at, who in enumerate(speakers) if at > asked and who in ("assistant", "ai", "model", "bot")]
    if asked < 0 and not index.startswith("[-"):
        return "[*]"
    if not own:
        return "[*]" if asked < 0 and any(string(who).endswith("text") for who in speakers) else None
    taken, rest = int(index[1:-1]) % len(items), _STEPS.match(tail)
    passed_over = (at for at in own if at != taken and _count(items[at], f"@{rest[0] if rest else ''}"))
    return next((f"[?{key}=='{speakers[at]}']" for at in passed_over), None)


def _count(document: Any, path: str) -> int:
    try:
        found = _flat(jmespath.search(path, document))
    except jmespath.exceptions.JMESPathError:
        return 0
    return sum(bool(string(each).strip()) for each in found)


def _path_to_text(documents: Sequence[Any]) -> str | None:
    """Where most of the text is, among the keys that usually hold an answer."""
    lengths: Counter[str] = Counter()
    for leaf, path in (each for document in documents for each in _leaves(document)):
        if isinstance(leaf, str) and _TEXT_KEY.search(path.rpartition(".")[2]):
            lengths[path] += len(leaf)
    return lengths.most_common(1)[0][0] if lengths else None


def _no_text(documents: Sequence[Any], path: str, found: list[Any]) -> str:
    advice = f" Try answer_path: {_quoted(other)}." if (other := _path_to_text(documents)) else ""
    if found:
        return f"answer_path {path} must lead to text.{advice} It leads to {_as_text(found[0])}"
    return f"The reply has nothing at answer_path {path}.{advice} It is {' '.join(map(_as_text, documents))}"


def _fields(node: Any) -> tuple[dict[str, Any], str | None, str | None]:
    """A call's fields without their wrapper, and the keys of its name and its arguments."""
    fields = dict(mapping(node))
    for wrapper in _WRAPPERS:
        if isinstance(fields.get(wrapper), dict):
            fields |= {"type": "function", **fields.pop(wrapper)}
    name = next((key for key in _NAMES if string(fields.get(key))), None)
    keys = (*_ARGUMENTS, "delta") if "toolCallId" in fields else _ARGUMENTS
    return fields, name, next((key for key in keys if fields.get(key) is not None), None)


def _is_call(node: Any, path: str) -> bool:
    """Whether it has the shape of a call, or of a streamed piece of one, in a common API or framework."""
    fields, name, arguments = _fields(node)
    is_schema = mapping(fields.get("parameters")).get("type") == "object"
    if arguments in (None, "parameters") and (is_schema or "description" in fields):
        return False  # The definition of a tool.
    place = path.rpartition(".")[2].removesuffix("[*]")
    if _CALL_TYPE.search(string(fields.get("type"))) or _CALL_KEY.search(place) or "toolCallId" in fields:
        return bool(name or arguments)
    if name and arguments in ("input", "parameters", "params"):
        return name != "name" or bool(_NEAR_CALLS.search(place))
    return bool(name and arguments) or arguments in _FRAGMENTS


def _calls_at(node: Any, path: str) -> Iterator[tuple[Any, str]]:
    is_listed = path.endswith("[*]") and _CALL_KEY.search(path.removesuffix("[*]"))
    if node and (is_listed or (isinstance(node, dict) and _is_call(node, path))):
        yield node, path
    else:
        for child in _children(node, path):
            yield from _calls_at(*child)


def _path_to_unread_calls(documents: Sequence[Any], matches: list[Any]) -> str | None:
    """The path to all the calls, if no one match holds both the name and the arguments of each."""
    holders: dict[str, set[int]] = defaultdict(set)
    for place, match in enumerate(matches):
        for value in _values(match):
            holders[repr(value)].add(place)
    paths, is_unread = {}, False
    for node, path in (each for document in documents for each in _calls_at(document, "")):
        fields, *keys = _fields(node)
        wanted = [holders[repr(each)] for each in _flat([fields[key] for key in keys if key] or node) if each]
        is_unread = is_unread or bool(wanted and not set.intersection(*wanted))
        paths[path.removesuffix("[*]") or "@"] = True
    if not is_unread:
        return None
    return f"[{', '.join(paths)}]" if len(paths) > 1 else next(iter(paths)).replace("@", "$")


def _calls_in(matches: list[tuple[Any, Any]]) -> tuple[ToolCall, ...]:
    """Each match, with the document that it is from. Streamed pieces are put together."""
    calls: list[list[str]] = []
    by_id: dict[str, list[str]] = {}
    for document, node in matches:
        fields, name, arguments = _fields(node)
        is_other = (
            node is document or _NO_CALL_TYPE.match(string(fields.get("type"))) or "stop_reason" in fields
        )
        if node in ({}, "", False) or (is_other and not _is_call(node, "") and not _is_typed_call(fields)):
            continue
        call_id = next((str(fields[key]) for key in _CALL_IDS if fields.get(key) is not None), "")
        rest = {
            key: value
            for key, value in fields.items()
            if value is not None and key not in (name, *_CALL_IDS[:-1])
            if not (key == "type" and (name or arguments)) and not (key == "id" and arguments)
        }
        # Whatever else the application says of the call is kept beside the arguments.
        text = _as_text(
            fields[arguments] if arguments and rest.keys() == {arguments} else rest if fields else node
        )
        if not name and calls and arguments and isinstance(fields[arguments], str) and len(rest) == 1:
            earlier = by_id.get(call_id, calls[-1])
            earlier[1] = text if earlier[1] == "{}" else earlier[1] + text
        else:
            calls.append([fields[name] if name else "action", text])
            by_id[call_id] = calls[-1]
    return tuple(ToolCall(name=name, arguments=arguments) for name, arguments in calls)


def _is_typed_call(fields: dict[str, Any]) -> bool:
    return bool(_CALL_TYPE.search(string(fields.get("type"))))
