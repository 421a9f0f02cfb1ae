"""A catalog of controls in OSCAL's JSON."""

import json
import re
from typing import Any

from pydantic import BaseModel, Field, ValidationError

from safeeval.decoding import decode
from safeeval.documents.blocks import Aside, Block
from safeeval.documents.limits import MAX_MARKUP_DEPTH, Unreadable, check_depth
from safeeval.documents.structure.tree import Node, Outline, control, point

_INSERT = re.compile(r"\{\{ *(?:insert: *param, *)?([^\s{}]+) *\}\}")
_LINK = re.compile(r"\[([^\[\]]*)\]\([^()\s]*\)")
_EMPHASIS = re.compile(r"(?<![\w*\\])(\*{1,2}|`)(?=\S)([^*`\n]+)\1")
_ESCAPE = re.compile(r"\\([\[\]*_`~^\"])")
_NAMED_ID = re.compile(r".* \(([\w.-]+)\)")
_COMMENTARY = re.compile(r"guidance|discussion|example|overview|assessment.*|objective|objects|.*information")
_DEEPEST_INSERT = 5


class _Property(BaseModel):
    name: str
    value: str
    kind: str = Field("", alias="class")


class _Choice(BaseModel):
    how_many: str = Field("one", alias="how-many")
    choice: list[str] = []


class _Constraint(BaseModel):
    description: str = ""


class _Parameter(BaseModel):
    id: str
    label: str = ""
    values: list[str] = []
    constraints: list[_Constraint] = []
    select: _Choice | None = None


class _Entry(BaseModel):
    """A catalog, a group, a control or a part: they share their fields."""

    id: str = ""
    name: str = ""
    title: str = ""
    prose: str = ""
    props: list[_Property] = []
    params: list[_Parameter] = []
    parts: list["_Entry"] = []
    controls: list["_Entry"] = []
    groups: list["_Entry"] = []
    metadata: "_Entry | None" = None

    def value_of(self, name: str) -> str:
        """NIST gives a control two labels, AC-2 and AC-02. The one with no class is what people cite."""
        found = sorted((each for each in self.props if each.name == name), key=lambda each: bool(each.kind))
        return found[0].value.strip() if found else ""


def read(data: bytes) -> Outline:
    catalog = _catalog(_parsed(data))
    walk = _Walk(catalog)
    walk.members(catalog, walk.root)
    return Outline(catalog.metadata.title if catalog.metadata else "", walk.root, walk.asides)


def _parsed(data: bytes) -> Any:
    try:
        value = json.loads(decode(data, ""), object_pairs_hook=_without_nulls)
    except json.JSONDecodeError as error:
        raise Unreadable(f"this is truncated, or not valid JSON ({error}). Correct it there.") from None
    except RecursionError:
        check_depth(MAX_MARKUP_DEPTH + 1)
    level, depth = [value], 0
    while level := [each for each in level if isinstance(each, dict | list)]:
        check_depth(depth := depth + 1)
        level = [inner for each in level for inner in (each.values() if isinstance(each, dict) else each)]
    return value


def _without_nulls(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    return {name: value for name, value in pairs if value is not None}


def _catalog(value: Any) -> _Entry:
    if isinstance(value, dict) and "profile" in value:
        raise Unreadable("an OSCAL profile only points to controls. Use its resolved catalog.")
    if not isinstance(value, dict) or "catalog" not in value:
        raise Unreadable('this JSON is no OSCAL catalog: it has no "catalog". Save the controls as CSV.')
    try:
        return _Entry.model_validate(value["catalog"])
    except ValidationError as error:
        first = error.errors()[0]
        if first["type"] == "recursion_loop" or first["msg"].startswith("Recursion"):
            raise Unreadable("controls are nested deeper than the limit. Flatten the catalog.") from None
        place = ".".join(map(str, first["loc"]))[:200]
        raise Unreadable(f"catalog.{place} is not as OSCAL has it: {first['msg']}. Correct it.") from None


class _Walk:
    def __init__(self, catalog: _Entry) -> None:
        self.root = Node("root")
        self.asides: list[Block] = []
        self._parameters: dict[str, _Parameter] = {}
        level = [catalog]
        while level:
            self._parameters |= {each.id: each for entry in level for each in entry.params}
            level = [inner for entry in level for inner in (*entry.groups, *entry.controls)]

    def members(self, entry: _Entry, node: Node) -> None:
        for each in entry.controls:
            name, title = _name(each), self._plain(each.title)
            if each.value_of("status").lower() == "withdrawn":
                self.asides.append(Block(f"{name} {title}", aside="struck"))
                self._set_aside(each, "struck")
                self.members(each, node)
            else:
                self._fill(each, node.adopt(control(name, "" if title == name else title)))
        for each in entry.groups:
            self._fill(each, node.adopt(Node("heading", heading=self._plain(each.title) or _name(each))))

    def _fill(self, entry: _Entry, node: Node) -> None:
        has_statement = any(part.name == "statement" for part in entry.parts)
        for part in entry.parts:
            # Some catalogs have no statements, and give the duty as an objective.
            is_duty = part.name == "objective" and not has_statement
            if is_duty or not (
                _COMMENTARY.fullmatch(part.name) or (has_statement and part.name != "statement")
            ):
                self._add(part, node, is_outermost=True)
            else:
                self._set_aside(part, "commentary")
        self.members(entry, node)

    def _add(self, part: _Entry, parent: Node, *, is_outermost: bool = False) -> None:
        label, node = part.value_of("label"), parent
        if label and not (is_outermost and part.name == "statement"):
            # SP 800-171 labels a point with its whole path, as in 03.01.01.a.
            own = label.rstrip(".").rpartition(".")[2] + "." if label.rstrip(".").count(".") > 1 else label
            node = parent.adopt(point(own, parent, self._plain(part.title)))
        elif part.title:
            node.paragraphs.append(self._plain(part.title))
        node.paragraphs += filter(
            None, map(self._plain, re.split(r"\n\s*\n|\n(?=\s*(?:[-*]|\d+\.) )", part.prose))
        )
        for inner in part.parts:
            if _COMMENTARY.fullmatch(inner.name) and inner.name != part.name:
                self._set_aside(inner, "commentary")
            else:
                self._add(inner, node)

    def _set_aside(self, part: _Entry, kind: Aside) -> None:
        self.asides.append(Block(self._plain(part.prose), aside=kind))
        for inner in part.parts:
            self._set_aside(inner, kind)

    def _plain(self, prose: str, depth: int = 0) -> str:
        """Markdown as text, with each parameter written out as NIST prints it."""
        text = _INSERT.sub(lambda found: self._parameter(found[1], depth), _LINK.sub(r"\1", prose))
        return " ".join(_ESCAPE.sub(r"\1", _EMPHASIS.sub(r"\2", text)).split())

    def _parameter(self, name: str, depth: int) -> str:
        parameter = self._parameters.get(name) or _Parameter(id=name)
        # FedRAMP sets its values as constraints.
        if values := parameter.values or [c.description for c in parameter.constraints if c.description]:
            return ", ".join(values)
        if parameter.select and depth < _DEEPEST_INSERT:
            several = " (one or more)" if parameter.select.how_many == "one-or-more" else ""
            choices = (self._plain(choice, depth + 1) for choice in parameter.select.choice)
            return f"[Selection{several}: {'; '.join(choices)}]"
        return f"[Assignment: {parameter.label or name}]"


def _name(entry: _Entry) -> str:
    label = entry.value_of("label")
    return (
        found[1]
        if (found := _NAMED_ID.fullmatch(label)) and label.startswith(entry.title)
        else label or entry.id.upper()
    )
