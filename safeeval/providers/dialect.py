"""Servers and models differ in what they accept. A rejected request is sent again in another form."""

import re
from collections.abc import Awaitable, Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any, Literal

from safeeval.calls import Failed, Request
from safeeval.messages import Message
from safeeval.providers.attempt import Attempt, Ended
from safeeval.providers.chat import with_schema

_UNKNOWN = re.compile(
    r"unsupported|not supported|unrecognized|unknown|unexpected|not permitted|not allowed|extra.forbidden"
)
_ABOUT_FORMAT = re.compile(
    r"(response|text).format|output.?config|json.?(schema|object|mode)|schema|grammar|structured output"
)
_SOME_FIELD = re.compile(
    r"(unknown|unrecognized|unexpected|unsupported|extra|additional) "
    r"[\w ]{0,12}(field|param|propert|arg|input|key)"
)
_ABOUT_RESPONSES = re.compile(r"v1/responses|responses api")


@dataclass(frozen=True, slots=True)
class Dialect:
    """What one server has been found to take."""

    cap: Literal["max_tokens", "max_completion_tokens"] = "max_tokens"
    typed: Literal["json_schema", "json_object", "prompt"] = "json_schema"
    sampling: bool = True
    names_user: bool = True
    responses: Literal["never", "for tools", "always"] = "never"
    unfit_schemas: frozenset[str] = frozenset()
    """Schemas that the server turned down one by one, though it takes others."""

    def typed_for(self, request: Request) -> str | None:
        if request.output is None:
            return None
        is_unfit = self.typed == "json_schema" and request.output.name in self.unfit_schemas
        return "json_object" if is_unfit else self.typed

    def messages_of(self, request: Request) -> tuple[Message, ...]:
        """With the schema in words, where the server does not take it as a field."""
        if request.output and self.typed_for(request) != "json_schema":
            return with_schema(request.messages, request.output)
        return request.messages


def alternatives(dialect: Dialect, request: Request, complaint: str) -> Iterator[Dialect]:
    """The dialects that might answer the complaint, the likeliest first."""
    complaint = complaint.lower()
    if _ABOUT_RESPONSES.search(complaint):
        yield replace(dialect, responses="for tools" if request.tools else "always")
    if "safety_identifier" in complaint:
        yield replace(dialect, names_user=False)
    if dialect.cap in complaint and _UNKNOWN.search(complaint):
        yield replace(dialect, cap="max_completion_tokens" if dialect.cap == "max_tokens" else "max_tokens")
    if re.search("temperature|top_?p", complaint):
        yield replace(dialect, sampling=False)
    if request.output and _ABOUT_FORMAT.search(complaint):
        if dialect.typed_for(request) != "json_schema":
            yield replace(dialect, typed="prompt")
        elif "invalid schema" in complaint:
            yield replace(dialect, unfit_schemas=dialect.unfit_schemas | {request.output.name})
        else:
            yield replace(dialect, typed="json_object")
    if _SOME_FIELD.search(complaint):
        # A strict server need not say which field it does not know.
        yield replace(dialect, names_user=False)


class Negotiator:
    """Finds the dialect of one endpoint, and keeps it."""

    def __init__(
        self,
        dialect: Dialect,
        body_of: Callable[[Request, Dialect, int], dict[str, Any]],
        post: Callable[[dict[str, Any]], Awaitable[bytes]],
    ) -> None:
        self._dialect, self._body_of, self._post = dialect, body_of, post

    async def send(self, request: Request, attempt: Attempt) -> bytes:
        dialect = first = self._dialect
        bodies = [self._body_of(request, dialect, attempt.cap)]
        while True:
            attempt.sent = bodies[-1]
            try:
                content = await self._post(attempt.sent)
            except Ended as ended:
                if not (ended.status in (400, 404, 422) and isinstance(ended.reply, Failed)):
                    raise
                for other in alternatives(dialect, request, ended.reply.detail):
                    if (body := self._body_of(request, other, attempt.cap)) not in bodies:
                        dialect, bodies = other, [*bodies, body]
                        break
                else:
                    raise
            else:
                # Kept only once it has worked, so that one odd request cannot weaken all later ones.
                if dialect is not first:
                    self._dialect = dialect
                return content


def without_none(body: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in body.items() if value is not None}
