"""YAML, read as typed: a value stays text until the setting's own type says that it is something else.

YAML alone would read the version 1.10 as 1.1, 010 as 8 and the country code `no` as false.
"""

import json
import re
import stat
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from types import NoneType, UnionType
from typing import Annotated, Any, TypeVar, Union, get_args, get_origin

import yaml
from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from safeeval.decoding import decode
from safeeval.errors import InputError
from safeeval.yaml_limits import check_yaml_size
from safeeval_daemon.config.values import suggestion

Location = tuple[str | int, ...]
Settings = TypeVar("Settings", bound=BaseModel)
_MAPPING = "must hold `key: value` pairs, indented under it or in {braces}"
_LIST = "must be a list: one `- item` a line, or [in, brackets]"
_EXPECTED = {
    "missing": "is missing. Add it",
    "string_too_short": "is empty. Give it a value",
    "string_type": "must be text. If it starts with { or [, or holds a colon, put it in quotes",
    "path_type": "must be a path",
    "finite_number": "must be a finite number",
    "model_type": _MAPPING,
    "dict_type": _MAPPING,
    "list_type": _LIST,
    "tuple_type": _LIST,
    **dict.fromkeys(("int_type", "int_parsing"), "must be a whole number in plain digits, such as 20000"),
    **dict.fromkeys(("float_type", "float_parsing"), "must be a number in plain digits, such as 0.9"),
    **dict.fromkeys(("bool_type", "bool_parsing"), "must be true or false"),
}
_MAX_BYTES = 4 * 1024 * 1024
_MAX_VALUES = 50_000
_STANDARD_TAG = "tag:yaml.org,2002:"
_JSON_SCALAR = re.compile(r"true|false|-?(0|[1-9][0-9]{0,30})(\.[0-9]+)?(e[-+]?[0-9]{1,2})?", re.I)
_SHELL_VARIABLE = re.compile(r"\S*\$\{[A-Z_][A-Z0-9_]*(:?-[^}]*)?\}\S*")
_QUOTE_IT = "Put the value in 'single quotes'."
# Marks of a copy from a web page, which PyYAML stumbles on only lines later.
_PASTED = (
    (r"^```", "this is Markdown's code fence. Remove the line."),
    (r"^[ -]*(\w+:)?\xa0", "there is a no-break space. Type a plain space in its place."),
)
_SYNTAX = (
    (r"character '\\t'", "there is a tab, which YAML does not allow here. Use spaces."),
    (r"alias|anchor|tag|cannot start any", f"a value starts with a sign that YAML reserves. {_QUOTE_IT}"),
    (r"escape", f"a backslash in double quotes starts an escape. {_QUOTE_IT}"),
    (r"quoted scalar", "a quotation mark is opened and never closed. Close it."),
    (r"flow", "a bracket is not closed, or a comma is missing. Close it, or put the value in quotes."),
    (r"mapping values", "the line is indented too far, or its value holds ': '. Align it, or add quotes."),
    (r"expected ':'", "the line is not `key: value`. Add the colon and a space after it."),
    (r"", "the indentation or the quotes are wrong. Align the line with its neighbours, and check both."),
)


def bare(kind: Any) -> Any:
    """The type without its constraints and without `| None`."""
    while get_origin(kind) in (Annotated, Union, UnionType):
        kind = next(option for option in get_args(kind) if option is not NoneType)
    return kind


def keys_of(kind: Any) -> dict[str, Any]:
    kind = bare(kind)
    if isinstance(kind, type) and issubclass(kind, BaseModel):
        return {name: field.annotation for name, field in kind.model_fields.items()}
    return {}


def is_mapping(kind: Any) -> bool:
    return bool(keys_of(kind)) or get_origin(bare(kind)) is dict


def is_list(kind: Any) -> bool:
    return get_origin(bare(kind)) in (list, tuple)


def kind_at(kind: Any, location: Location) -> Any:
    """`Any` where the type says nothing."""
    for step in location:
        if is_list(kind):
            kind = get_args(bare(kind))[0]
        elif get_origin(bare(kind)) is dict:
            kind = get_args(bare(kind))[1]
        else:
            kind = keys_of(kind).get(str(step), Any)
    return bare(kind)


def shown(key: str | int) -> str:
    """A missing space or comma turns a secret into a key, so only what looks like a word is repeated."""
    return repr(key) if re.fullmatch(r"[^\W\d](?:[^\W\d]|[ -]){0,27}\d?", str(key)) else "(not shown)"


def _dotted(location: Location) -> str:
    steps = (f"[{step + 1}]" if isinstance(step, int) else f".{step}" for step in location)
    return "".join(steps).removeprefix(".")


@dataclass
class Tree:
    """Settings as they were written, with the place where each came from."""

    values: Any
    places: dict[Location, str] = field(default_factory=dict)
    """A file and line, or a variable. The empty location is always there."""

    def place(self, location: Location) -> str:
        while location not in self.places:
            location = location[:-1]
        return self.places[location]

    def put(self, location: Location, value: Any, place: str) -> None:
        parent = self.values
        for depth, step in enumerate(location[:-1], 1):
            if not isinstance(parent.get(step), dict):
                parent[step] = {}
                self.places[location[:depth]] = place
            parent = parent[step]
        parent[location[-1]] = value
        self.places = {at: old for at, old in self.places.items() if at[: len(location)] != location}
        self.places[location] = place

    def validate(self, kind: type[Settings]) -> Settings:
        try:
            return kind.model_validate(self.values)
        except ValidationError as failure:
            # A misspelt key also makes the right one missing; the misspelling is the cause.
            error = min(failure.errors(), key=lambda error: error["type"] != "extra_forbidden")
        raise InputError(self.place(error["loc"]), _explain(error, kind))


def _explain(error: ErrorDetails, kind: type[BaseModel]) -> str:
    location = error["loc"]
    name = _dotted(location)
    if error["type"] == "extra_forbidden":
        return _unknown_key(location, kind)
    if error["type"] == "value_error":
        cause = str(error["ctx"]["error"]).removesuffix(".")
        return (f"{name}: " if name else "") + cause + ("" if cause.endswith("?") else ".")
    if error["input"] is None:
        return f"{name} has no value. Give it one, or remove the line."
    expected = _EXPECTED.get(error["type"]) or error["msg"].replace("Input should", "must")
    return f"{name or 'the file'} {expected}."


def _unknown_key(location: Location, kind: type[BaseModel]) -> str:
    key, parent = str(location[-1]), location[:-1]
    known = keys_of(kind_at(kind, parent))
    if ":" in key:
        fix = "Put a space after the colon."
    elif key.isdigit():
        fix = "A comma ends a value: write a number like 20000 or 2.5."
    elif key.lower() in ("api_key", "key", "token") and (env := {"api_key_env", "token_env"} & known.keys()):
        fix = f"Keep the secret in an environment variable, and name that variable in {min(env)}."
    elif any(key in keys_of(kind_at(kind, parent[:depth])) for depth in range(len(parent))):
        fix = "It belongs further out: indent it less."
    elif owners := [name for name, child in known.items() if key in keys_of(child)]:
        fix = f"It belongs under {' or '.join(owners)}: indent it there."
    else:
        fix = suggestion(key, known)
    return f"unknown key {shown(key)}{f' in {_dotted(parent)}' if parent else ''}. {fix}"


def read_yaml(path: Path, kind: Any) -> Tree:
    try:
        status = path.stat()
        if not stat.S_ISREG(status.st_mode) or status.st_size > _MAX_BYTES:
            raise InputError(str(path), "this is not a file of at most 4 MB. Give the path of the YAML file.")
        data = path.read_bytes()
    except FileNotFoundError:
        twin = path.with_suffix(".yml" if path.suffix == ".yaml" else ".yaml")
        fix = f"Rename {twin.name}" if twin.exists() else "Correct the path, or run `safeeval init`"
        raise InputError(str(path), f"there is no such file. {fix}.") from None
    except OSError as error:
        raise InputError(str(path), f"cannot be read: {error.strerror}. Check its permissions.") from None
    tree = parse_yaml(decode(data, str(path)), kind, lambda line: f"{path}, line {line}")
    tree.places[()] = str(path)
    return tree


def parse_yaml(text: str, kind: Any, place: Callable[[int], str]) -> Tree:
    check_yaml_size(text, place, _MAX_VALUES)
    builder = _Builder(kind, place)
    try:
        roots = [node for node in yaml.compose_all(text, yaml.SafeLoader) if not _is_null(node)]
        if len(roots) > 1:
            raise builder.error(roots[1], "a second YAML document starts here. Remove the --- above it.")
        return Tree(builder.build(roots[0], ()) if roots else None, builder.places)
    except yaml.MarkedYAMLError as error:
        raise _syntax_error(error, text, place) from None
    except yaml.reader.ReaderError as error:
        line = text.count("\n", 0, error.position) + 1
        raise InputError(place(line), "there is a control character. Save the file as plain text.") from None
    except (ValueError, OverflowError):
        raise InputError(place(1), f"somewhere below, a \\U escape is no character. {_QUOTE_IT}") from None
    except RecursionError:
        raise InputError(place(1), "it nests too deeply, or an alias holds itself. Flatten it.") from None


def _syntax_error(error: yaml.MarkedYAMLError, text: str, place: Callable[[int], str]) -> InputError:
    for pattern, cause in _PASTED:
        if pasted := re.search(pattern, text, re.MULTILINE):
            return InputError(place(text.count("\n", 0, pasted.start()) + 1), f"not valid YAML: {cause}")
    # PyYAML's own message quotes the line, which may hold a password.
    said = f"{error.context} {error.problem}"
    unclosed = re.search("quoted scalar|flow (seq|map)|simple key", said) and "escape" not in said
    mark = (error.context_mark if unclosed else None) or error.problem_mark
    cause = next(cause for pattern, cause in _SYNTAX if re.search(pattern, said))
    return InputError(place(mark.line + 1 if mark else 1), f"not valid YAML: {cause}")


def _is_null(node: yaml.Node) -> bool:
    return bool(node.tag == f"{_STANDARD_TAG}null")


class _Builder:
    def __init__(self, kind: Any, place: Callable[[int], str]) -> None:
        self.places: dict[Location, str] = {}
        self._kind = kind
        self._place = place

    def error(self, node: yaml.Node, problem: str) -> InputError:
        return InputError(self._place(node.start_mark.line + 1), problem)

    def build(self, node: yaml.Node, location: Location) -> Any:
        self.places.setdefault(location, self._place(node.start_mark.line + 1))
        if len(self.places) > _MAX_VALUES:
            raise self.error(node, f"there are too many values, over {_MAX_VALUES:,}. Use fewer.")
        if not node.tag.startswith(_STANDARD_TAG):
            raise self.error(node, f"a value starts with !, which YAML reserves. {_QUOTE_IT}")
        if isinstance(node, yaml.SequenceNode):
            return [self.build(item, (*location, index)) for index, item in enumerate(node.value)]
        if isinstance(node, yaml.MappingNode):
            pairs = self._pairs(node, {})
            for name, (key, _) in pairs.items():
                self.places[*location, name] = self._place(key.start_mark.line + 1)
            return {
                name: self.build(value, (*location, name))
                for name, (_, value) in pairs.items()
                if not self._is_empty_section(value, (*location, name))
            }
        assert isinstance(node, yaml.ScalarNode)
        return self._scalar(node, kind_at(self._kind, location))

    def _is_empty_section(self, node: yaml.Node, location: Location) -> bool:
        """A heading whose lines are all commented out says nothing."""
        kind = kind_at(self._kind, location)
        return _is_null(node) and (is_mapping(kind) or is_list(kind))

    def _pairs(
        self, node: yaml.Node, merged: dict[yaml.Node, dict[str, tuple[yaml.Node, yaml.Node]]]
    ) -> dict[str, tuple[yaml.Node, yaml.Node]]:
        if node in merged:
            return merged[node]
        if not isinstance(node, yaml.MappingNode):
            raise self.error(node, "<< takes the alias of a block of keys, as in `<<: *base`.")
        inherited: dict[str, tuple[yaml.Node, yaml.Node]] = {}
        own: dict[str, tuple[yaml.Node, yaml.Node]] = {}
        for key, value in node.value:
            if not isinstance(key, yaml.ScalarNode):
                raise self.error(key, f"a value starts with {{{{, which YAML reads as a key. {_QUOTE_IT}")
            if key.value.startswith("\xa0"):
                raise self.error(key, "the line is indented with no-break spaces. Use plain spaces.")
            if key.tag == f"{_STANDARD_TAG}merge":
                for base in value.value if isinstance(value, yaml.SequenceNode) else [value]:
                    inherited = self._pairs(base, merged) | inherited
            elif key.value in own:
                first = own[key.value][0].start_mark.line + 1
                raise self.error(key, f"the key {shown(key.value)} is already on line {first}. Keep one.")
            else:
                own[key.value] = (key, value)
        merged[node] = inherited | own
        return merged[node]

    def _scalar(self, node: yaml.ScalarNode, kind: Any) -> Any:
        if _is_null(node):
            # A limit or a floor that was left blank by mistake must not be lifted.
            if not node.value and kind is not Any:
                raise self.error(node, "this line has no value. Give it one, or remove it.")
            return None
        if "\0" in node.value:
            raise self.error(node, f"\\0 in double quotes is a control character. {_QUOTE_IT}")
        if kind is Any and node.style is None:
            return free_value(node.value)
        if kind is not Any and _SHELL_VARIABLE.fullmatch(node.value):
            raise self.error(
                node,
                "${…} is not filled in here. Write the value itself. "
                "A key of safeeval.yaml can also be set through SAFEEVAL_<KEY>.",
            )
        # JSON writes a character beyond 16 bits as two escapes, which PyYAML leaves apart.
        return node.value.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def free_value(text: str) -> Any:
    """An unquoted value that no type describes, as in a request's template, is read as JSON would read it."""
    return json.loads(text.lower()) if _JSON_SCALAR.fullmatch(text) else text
