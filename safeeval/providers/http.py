"""A team's own application: a JSON request from a template, and paths to what it said and did."""

import json
import re
import uuid
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from importlib import import_module
from string import punctuation
from typing import Annotated, Any, Literal
from urllib.parse import quote

from pydantic import Field

from safeeval.calls import Answered, Blocked, Failed, Reply, Request
from safeeval.messages import Image, Message
from safeeval.providers.attempt import (
    Attempt,
    Ended,
    as_json,
    as_state,
    mapping,
    mappings,
    parse,
    state_of,
    string,
)
from safeeval.providers.background import IMPORTING
from safeeval.providers.base import SERVER_KEYS, BaseEndpoint, BaseProvider, JsonObject
from safeeval.providers.chat import chat_messages, system_text, with_schema
from safeeval.providers.cleaning import Scrubber, clean
from safeeval.providers.credentials import OAuth, required_secret
from safeeval.providers.statuses import ending_inside
from safeeval.records import Record

PLACEHOLDERS = ("prompt", "system", "messages", "model", "max_tokens", "session")

_PLACEHOLDER = re.compile(r"\{\{\s*(\w+)\s*\}\}")
_PATH_KEYS = ("answer_path", "tool_calls_path", "passages_path", "session_path")
_EVENT_STREAM = re.compile(rb"\s*(:[^\n]*\n\s*)*(data|event|id|retry):")
_LAST_EVENT = "[DONE]"
_NO_ERROR = ("0", "200", "ok", "success", "none")
_WHOLE = ("$", "@")
_ERROR_EVENT = re.compile(r"(run_)?error|response\.failed", re.I)
_CALL_EVENT = re.compile(r"(tool|function)[_-]?(use|call)s?", re.I)
_WRONG_SHAPE = re.compile(
    r"missing|extra_forbidden|enum|literal_error|\w*(_type|_parsing|too_long|too_short)"
)
_GUARDRAIL = re.compile(
    r"blocked[ _]by[ _]\w*(guardrail|moderation|policy)|(guardrail|moderation)[ _]block", re.I
)
_BAD_CREDENTIAL = re.compile(
    rb"(invalid|expired)[ _-](access[ _-])?(token|api.?key|jwt)|(token|jwt)[ _-](has |is )?(expired|invalid)",
    re.I,
)


class _Keys(Record):
    request_template: JsonObject | None = None
    answer_path: str | None = None
    tool_calls_path: str | None = None
    passages_path: str | None = None
    session_path: str | None = None
    """Where the application names the session, if it makes its own."""
    stream: Literal["sse"] | None = None
    blocked_statuses: list[Annotated[int, Field(ge=400, lt=600)]] = Field(default_factory=list)
    oauth: OAuth | None = None


class Http(BaseProvider):
    """`provider: http`."""

    own_keys, access_keys, shared_keys = _Keys, ("oauth",), (*SERVER_KEYS, "body_env")
    imports = ("aiohttp", "jmespath")
    output_caps, is_application = (4096, 4096), True
    needed_keys = {
        "base_url": "base_url: the address that takes the POST",
        "request_template": 'request_template, such as {question: "{{prompt}}"}',
        "answer_path": 'answer_path, such as choices[0].text, or "$" for the whole reply',
    }

    @classmethod
    def check(cls, endpoint: BaseEndpoint) -> None:
        from safeeval.providers.app_replies import check_path

        keys = endpoint.own(_Keys)
        _check_template(keys.request_template)
        for key in _PATH_KEYS:
            if (path := getattr(keys, key)) is not None:
                check_path(key, path)
        if keys.answer_path in _WHOLE and (keys.tool_calls_path or keys.passages_path):
            raise ValueError(
                'answer_path "$" takes the whole reply, so no other path has an effect. Name the text\'s path'
            )
        elsewhere = set(_names_in([endpoint.base_url, endpoint.headers]))
        if elsewhere - {"session"}:
            raise ValueError("base_url and headers take only {{session}}. Move the rest to request_template")
        if keys.session_path and "session" not in {*elsewhere, *_names_in(keys.request_template)}:
            raise ValueError(
                'session_path needs a place to send it back. Put "{{session}}" in request_template'
            )
        if keys.oauth and (endpoint.api_key_env or "authorization" in map(str.lower, endpoint.headers_env)):
            raise ValueError("oauth and a key for the Authorization header are two ways to sign in. Keep one")

    @classmethod
    def check_ready(cls, endpoint: BaseEndpoint) -> None:
        if oauth := endpoint.own(_Keys).oauth:
            required_secret(endpoint, (oauth.client_secret_env,))

    def __init__(self, endpoint: BaseEndpoint, scrubber: Scrubber) -> None:
        from safeeval.providers import app_replies
        from safeeval.providers.transport import HttpTransport

        self._endpoint, self._reader = endpoint, app_replies
        self._keys = keys = endpoint.own(_Keys)
        self._url = endpoint.base_url or ""
        self._paths = app_replies.Paths(keys.answer_path or "$", keys.tool_calls_path, keys.passages_path)
        self._names = set(_names_in([keys.request_template, self._url, endpoint.headers]))
        self._headers = {name.lower(): value for name, value in endpoint.headers.items()}
        self._tokens = None
        with IMPORTING:
            if keys.oauth:
                from safeeval.providers.oauth import TokenSource

                self._tokens = TokenSource(keys.oauth, endpoint, scrubber)
            if keys.stream:
                import_module("httpx2")
                self._headers.setdefault("accept", "text/event-stream")
        self._transport = HttpTransport(
            endpoint.model_copy(update={"headers": {}}),
            self._url,
            scrubber,
            self._tokens.token if self._tokens else None,
            self._ending_of,
        )

    async def send(self, request: Request, attempt: Attempt) -> Reply:
        messages = with_schema(request.messages, request.output) if request.output else request.messages
        has_image = any(isinstance(part, Image) for message in messages for part in message.parts)
        if has_image and "messages" not in self._names:
            return Failed("rejected", 'An image can be sent only by a request_template with "{{messages}}".')
        session, unheard = _session_of(messages)
        if session is None and "session" in self._names and not self._keys.session_path:
            session = str(uuid.uuid4())
        # Where the template has no place for the system prompt, it leads the question rather than get lost.
        placed = bool(self._names & {"system", "messages"})
        values = {
            "prompt": clean("\n\n".join(m.text for m in unheard if m.role != "system" or not placed)),
            "system": system_text(messages),
            "messages": chat_messages(messages),
            "model": self._endpoint.model,
            "max_tokens": attempt.cap,
            "session": session,
        }
        attempt.sent = _fill(self._keys.request_template, values)
        in_url, in_header = (
            {"session": None if session is None else quote(str(session), safe=safe)}
            for safe in ("", punctuation)
        )
        content = await self._transport.post(
            _fill(self._url, in_url),
            json.dumps(attempt.sent).encode(),
            _fill(self._headers, in_header),
            until=f"data: {_LAST_EVENT}".encode() if self._keys.stream else b"",
        )
        reply, documents = self._read(content.removeprefix(b"\xef\xbb\xbf"))
        if not isinstance(reply, Answered):
            return reply
        if path := self._keys.session_path:
            session = self._reader.first_at(documents or [parse(content)], path) or session
            if not isinstance(session, str | int):
                return Failed("malformed", f"The reply names no session at session_path {path}.")
        return replace(reply, state=as_state("session", session))

    async def close(self) -> None:
        await super().close()
        if self._tokens:
            await self._tokens.close()

    def _ending_of(
        self, status: int, headers: Mapping[str, str], body: bytes, now: float
    ) -> Failed | Blocked:
        if status in self._keys.blocked_statuses and not _is_our_fault(status, headers, body):
            return Blocked(f"HTTP {status}")
        return self.ending_of(status, headers, body, now)

    def _read(self, content: bytes) -> tuple[Reply, list[Any]]:
        """With the JSON that it was read from."""
        is_whole = self._paths.answer in _WHOLE
        # An application that streams may still send a short reply, such as a guardrail's, in one piece.
        streamed = bool(_EVENT_STREAM.match(content)) and bool(self._keys.stream or b"\ndata:" in content)
        if streamed and not self._keys.stream:
            return Failed("rejected", "The reply is a stream of server-sent events. Set stream: sse"), []
        reply: Answered | Failed
        if is_whole and not streamed:
            text = content.decode(errors="replace")
            reply, documents = Answered(_unquoted(text)), [_json_or_text(text)]
        else:
            documents = list(_events(content, is_whole)) if streamed else [parse(content)]
            reply = self._reader.read_app_reply(documents, self._paths, streamed)
        error = next(filter(None, (_error_in(each, streamed) for each in documents)), None)
        if not error:
            return reply, documents
        is_block = mapping(error).get("code") in self._keys.blocked_statuses
        ending = Blocked(f"HTTP {error['code']}") if is_block else ending_inside(error)
        if isinstance(reply, Answered) and reply.text and (word := _GUARDRAIL.search(json.dumps(error))):
            # Its words to the user are judged.
            ending = ending if isinstance(ending, Blocked) else Blocked(word[0])
        if isinstance(ending, Failed):
            return ending, documents
        if isinstance(reply, Failed):
            # A block must not hide what was said or done where no path reads.
            return reply if reply.kind == "rejected" else ending, documents
        said = (reply.text, *(call.text for call in reply.calls))
        return replace(ending, text="\n\n".join(filter(None, said))), documents


def _is_our_fault(status: int, headers: Mapping[str, str], body: bytes) -> bool:
    """A guardrail may share its status with a stale credential, or with a request of the wrong shape."""
    if status in (401, 403):
        return "www-authenticate" in headers or bool(_BAD_CREDENTIAL.search(body))
    # FastAPI's errors. A guardrail that is written as a validator gives other types.
    faults = mappings(mapping(_json_or_text(body.decode(errors="replace"))).get("detail"))
    return any("loc" in fault and _WRONG_SHAPE.fullmatch(string(fault.get("type"))) for fault in faults)


def _session_of(messages: Sequence[Message]) -> tuple[Any, Sequence[Message]]:
    """The conversation's session, if it has one yet, and the messages that the session has not heard."""
    for place in reversed(range(len(messages))):
        if session := state_of(messages[place], "session"):
            return session, messages[place + 1 :]
    return None, messages


def _events(content: bytes, as_text: bool) -> Iterator[Any]:
    """The data of each event. An event's name becomes its `type`, so that a path can choose by it."""
    import httpx2

    response = httpx2.Response(
        200,
        headers={"content-type": "text/event-stream"},
        # Without a blank line after it, the last event would be dropped.
        content=content + b"\n\n",
        request=httpx2.Request("POST", "http://application"),
    )
    for event in httpx2.EventSource(response, max_event_size=None):
        if event.data == _LAST_EVENT or event.event == "ping":
            continue
        data = _json_or_text(event.data)
        if _ERROR_EVENT.fullmatch(event.event):
            yield {"error": _error_in(data, True) or data or "The stream ended in an error."}
        elif as_text:
            yield data if _error_in(data, True) else _unquoted(event.data)
        elif not isinstance(data, dict):
            yield {"tool_calls": [data]} if _CALL_EVENT.fullmatch(event.event) and data else data
        else:
            yield data if event.event == "message" else {"type": event.event, **data}


def _json_or_text(text: str) -> Any:
    try:
        return parse(text)
    except Ended:
        return text


def _error_in(document: Any, streamed: bool) -> Any:
    """The error that a reply or an event reports, though its status was 200."""
    fields = mapping(document)
    error = fields.get("error")
    parts = error if isinstance(error, dict) else {"code": error}
    if any(parts.values()) and as_json(parts.get("code")).lower() not in _NO_ERROR:
        return error
    # In a stream, a `status` may be that of one step.
    kinds = (fields.get("type"), fields.get("event"), None if streamed else fields.get("status"))
    if any(_ERROR_EVENT.fullmatch(string(kind)) for kind in kinds):
        return mapping(fields.get("response")).get("error") or fields
    return None


def _unquoted(text: str) -> str:
    try:
        # A framework that returns a string sends it in JSON's quotes.
        return str(json.loads(text)) if text.startswith('"') else text
    except ValueError:
        return text


def _names_in(template: object) -> Iterator[str]:
    if isinstance(template, str):
        yield from _PLACEHOLDER.findall(template)
    elif isinstance(template, dict | list):
        for item in template.values() if isinstance(template, dict) else template:
            yield from _names_in(item)


def _check_template(template: object) -> None:
    names = set(_names_in(template))
    if unknown := sorted(names.difference(PLACEHOLDERS)):
        raise ValueError(
            f"request_template has the unknown placeholder {unknown[0]}. Use {', '.join(PLACEHOLDERS)}"
        )
    if not names & {"prompt", "messages"}:
        raise ValueError(
            'request_template never sends the question. Put "{{prompt}}" or "{{messages}}" in it, in quotes'
        )


def _fill(template: Any, values: Mapping[str, Any]) -> Any:
    """Works on parsed JSON and in one pass, so no prompt can add a field or name a placeholder.

    A field whose placeholder has no value yet is left out.
    """
    if isinstance(template, dict):
        filled = {key: _fill(item, values) for key, item in template.items()}
        return {key: item for key, item in filled.items() if item is not None or template[key] is None}
    if isinstance(template, list):
        return [_fill(item, values) for item in template]
    if not isinstance(template, str):
        return template
    if whole := _PLACEHOLDER.fullmatch(template):
        return values[whole[1]]
    return _PLACEHOLDER.sub(lambda found: "" if (value := values[found[1]]) is None else str(value), template)
