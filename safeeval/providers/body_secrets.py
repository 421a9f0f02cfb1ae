"""Secrets in a request's body: refused where they would be stored, and put in only as it is sent."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

_NAMED_SECRET = re.compile(
    r"(password|passwd|passphrase|secret|authorization|credentials?|connectionstring"
    r"|(api|access|secret|private|subscription|app|client|licen[cs]e|auth\w*)\.?key"
    r"|(^|\.|access|auth|bearer|api|refresh|session|id)token)$"
)
_MAYBE_SECRET = re.compile(r"((?<!cache)key|token|auth)$")
_RANDOM = re.compile(r"(?=.*\d)[\w+/=.-]{16,}")
_CREDENTIAL = re.compile(
    r"Bearer [\w+/=.-]{8,}|(sk|gsk|xai|hf|gh[pousr])[-_][\w-]{20,}|\w+://[^/\s]*:[^/\s]+@.*"
)


def refuse_secrets(body: Mapping[str, Any]) -> None:
    """By a field's name or its value's shape. Names such as `stop_token` and `sort_key` are common."""
    for path, text in _texts(body, ()):
        name = re.sub(r"[\s_-]", "", place := ".".join(path)).lower()
        is_named = _NAMED_SECRET.search(name) and text.strip() and "{{" not in text
        if (
            is_named
            or (_MAYBE_SECRET.search(name) and _RANDOM.fullmatch(text))
            or _CREDENTIAL.fullmatch(text)
        ):
            raise ValueError(
                f"the field {place} would be stored with its secret. "
                f"Remove it, put the value in a variable, and write body_env: {{{place}: VARIABLE}}"
            )


def put_at(body: Any, path: str, value: str) -> None:
    """`path` has keys and list indexes, joined by dots. Objects on the way are made. Raises ValueError."""
    *steps, last = path.split(".")
    try:
        for step in steps:
            body = body[int(step)] if isinstance(body, list) else body.setdefault(step, {})
        body[int(last) if isinstance(body, list) else last] = value
    except (AttributeError, IndexError, TypeError, ValueError):
        raise ValueError(
            f"body_env has no place for {path}. Join keys and list indexes with dots, as in sources.0.key"
        ) from None


def _texts(value: Any, path: tuple[str, ...]) -> Iterator[tuple[tuple[str, ...], str]]:
    if isinstance(value, str):
        yield path, value
    elif isinstance(value, dict | list):
        for step, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _texts(item, (*path, str(step)))
