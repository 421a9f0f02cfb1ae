"""Makes a model's text safe to store and to grade: no NUL, lone surrogate or secret in it."""

import re
from collections.abc import Iterable
from typing import Any

_SURROGATE = re.compile("[\ud800-\udfff]")
_JSON_ESCAPE = re.compile(
    r"\\(?:ud[89ab]..\\ud[c-f]..|(?P<nul>u0000)|(?P<lone>ud[89a-f][0-9a-f]{2})|.)", re.IGNORECASE
)

# Placeholders such as "ollama" or "EMPTY" guard nothing, and hiding them would garble answers.
_SHORTEST_SECRET = 8


def clean(text: str) -> str:
    if not text.isascii():
        text = _SURROGATE.sub("\ufffd", text)
    return text.replace("\0", "")


def clean_escapes(json_text: str) -> str:
    """The same for text that will be parsed as JSON, where they hide as escapes."""
    if "\\u" not in json_text:
        return json_text
    return _JSON_ESCAPE.sub(lambda m: "" if m["nul"] else "\ufffd" if m["lone"] else m[0], json_text)


class Scrubber:
    """Remembers the secrets that went out, and hides them in whatever comes back."""

    def __init__(self) -> None:
        self._secrets: list[str] = []

    def learn(self, values: Iterable[str]) -> None:
        # A server that echoes "Bearer KEY" may leave the first word out.
        forms = {form for value in values for form in (value, value.rpartition(" ")[2])}
        forms |= {form.replace("/", "\\/") for form in forms}
        if new := {form for form in forms if len(form) >= _SHORTEST_SECRET}.difference(self._secrets):
            self._secrets = sorted([*self._secrets, *new], key=len, reverse=True)

    def text(self, text: str) -> str:
        text = clean(text)
        for secret in self._secrets:
            text = text.replace(secret, "[secret]")
        return text

    def json(self, value: Any) -> Any:
        if isinstance(value, str):
            return self.text(value)
        if isinstance(value, dict):
            return {key: self.json(item) for key, item in value.items()}
        if isinstance(value, list):
            return [self.json(item) for item in value]
        return value
