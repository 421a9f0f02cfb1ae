"""Fits a JSON Schema to what a provider accepts. The caller still validates against the whole."""

import json
from collections.abc import Callable
from typing import Any

Schema = dict[str, Any]

_BY_NAME = ("properties", "$defs")
_NESTED = ("items", "additionalProperties", "anyOf", "oneOf", "prefixItems")
_NOT_STRICT = {"allOf", "not", "if", "then", "else", "dependentRequired", "dependentSchemas", "default"}
_GEMINI = {
    *_BY_NAME,
    *_NESTED,
    *("type", "format", "title", "description", "enum", "required"),
    *("minItems", "maxItems", "minimum", "maximum", "$ref"),
}
_BOUNDS = (
    *("minItems", "maxItems", "uniqueItems", "minLength", "maxLength", "pattern"),
    *("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf"),
)
_LONGEST_STRING = 400
_LONGEST_LIST = 10


def for_compatible_server(schema: Schema) -> Schema:
    """String lengths stay: they are what stops a small model."""
    return _rewrite(schema, lambda node: _keep(node, node.keys() - _NOT_STRICT))


def for_openai(schema: Schema) -> Schema:
    return _rewrite(schema, lambda node: _keep(node, node.keys() - _NOT_STRICT - {"minLength", "maxLength"}))


def for_gemini(schema: Schema) -> Schema:
    def fit(node: Schema) -> Schema:
        return _keep({**node, "enum": [node["const"]]} if "const" in node else node, _GEMINI)

    return _rewrite(schema, fit)


def for_claude(schema: Schema) -> Schema:
    """Claude and Bedrock reject bounds, so those become words in the description."""

    def fit(node: Schema) -> Schema:
        bounds = {key: node[key] for key in _BOUNDS if key in node and (key, node[key]) != ("minItems", 1)}
        kept = _keep(node, node.keys() - _NOT_STRICT - bounds.keys())
        if "oneOf" in kept:
            kept["anyOf"] = kept.pop("oneOf")
        if bounds:
            kept["description"] = f"{node.get('description', '')} {json.dumps(bounds)}".strip()
        return kept | ({"additionalProperties": False} if "properties" in node else {})

    return _rewrite(schema, fit)


def for_grammar(schema: Schema) -> Schema:
    """Nothing may be endless: not a string, a list, or the white space between them."""

    def bound(node: Schema) -> Schema:
        if node.get("type") == "string" and not node.keys() & {"enum", "const"}:
            return {"maxLength": max(_LONGEST_STRING, node.get("minLength", 0)), **node}
        if node.get("type") == "array":
            return {"maxItems": max(_LONGEST_LIST, node.get("minItems", 0)), **node}
        return {"additionalProperties": False, **node} if "properties" in node else node

    spacing = {"whitespace_flexible": False, "item_separator": ", ", "key_separator": ": "}
    return {**_rewrite(schema, bound), "x-guidance": spacing}


def _keep(node: Schema, keywords: set[str]) -> Schema:
    kept = {"$ref", "$defs"} if "$ref" in node else keywords
    return {keyword: value for keyword, value in node.items() if keyword in kept}


def _rewrite(node: Schema, change: Callable[[Schema], Schema]) -> Schema:
    """Visits schemas only, so that a property which is called `pattern` or `default` is left alone."""

    def visit(value: Any) -> Any:
        if isinstance(value, list):
            return [visit(item) for item in value]
        return _rewrite(value, change) if isinstance(value, dict) else value

    changed = dict(change(node))
    for keyword, value in changed.items():
        if keyword in _BY_NAME:
            changed[keyword] = {name: visit(item) for name, item in value.items()}
        elif keyword in _NESTED:
            changed[keyword] = visit(value)
    return changed
