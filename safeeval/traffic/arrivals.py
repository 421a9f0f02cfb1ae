"""What has arrived of conversations, from an OTLP export or a file, before any of it is sampled or masked."""

import json
import math
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from safeeval.decoding import decode
from safeeval.errors import InputError
from safeeval.records import fingerprint
from safeeval.traffic import conventions, otlp
from safeeval.traffic.chat import ROLES, turns_in, visible
from safeeval.traffic.transcripts import OWN, Piece

MOST_FILE_BYTES = 100 << 20
_GAP = re.compile(r"\s*")
_DECODER = json.JSONDecoder(strict=False)
_TRACE = re.compile(r"[0-9a-f]{32}")
_SHAPE = (
    'Write one conversation a line, as {"messages": [{"role": "user", "content": "…"}, …]}, '
    "or give an OTLP JSON export."
)


@dataclass(frozen=True, slots=True)
class Arrival:
    """A span, a log record or a line of a file that belongs to a conversation."""

    thread: str
    """Its trace, or what stands for one."""
    conversation: str
    """The app's own id for it, if it gave one."""
    user: str
    version: str
    read: Callable[[], Piece | None]
    """Reading is the costly part, and most of what arrives is not sampled."""
    opens: bool = False
    """It is part of a call to a model. Anything else only adds to a conversation."""
    has_words: bool | None = None
    """Of a model's answer: whether its words came too. None for anything else."""
    is_event: bool = False
    opening: str = ""
    """Tells apart conversations whose id may be no more than a row's number."""


def arrivals_in(resource: otlp.Resource) -> Iterator[Arrival]:
    for entry in resource.entries:
        kind, user = conventions.kind_of(entry), conventions.user_of(entry)
        conversation = conventions.conversation_of(entry)
        if kind is None and not (user or conversation):
            continue
        has_words = conventions.has_words(entry) if conventions.is_reply(entry) else None
        yield Arrival(
            thread=entry.trace or fingerprint(entry.time, entry.attributes, entry.body),
            conversation=conversation,
            user=user,
            version=resource.version,
            read=partial(conventions.piece_of, entry),
            opens=bool(has_words)
            or (kind == "message" and has_words is None and conventions.has_words(entry)),
            has_words=has_words,
            is_event=entry.event is not None,
        )


def read_file(path: Path, service: str | None) -> list[Arrival]:
    """JSON Lines or JSON, of conversations or of OTLP exports. Of an export, only `service` is read."""
    arrivals: list[Arrival] = []
    services: set[str] = set()
    copies: Counter[str] = Counter()
    for where, value in _values(path):
        if not isinstance(value, dict):
            raise InputError(where, f"this is not a JSON object. {_SHAPE}")
        if value.keys() & {"resourceSpans", "resourceLogs"}:
            for resource in _resources(value, where):
                services.add(resource.service)
                arrivals += arrivals_in(resource) if service in (None, resource.service) else ()
        else:
            arrivals.append(_conversation(_plain_keys(value), where, copies))
    if services and service and service not in services:
        others = ", ".join(sorted(filter(None, services))[:5]) or "one with no service.name"
        raise InputError(
            str(path), f"it holds nothing of the service {service}, only of {others}. Check --model."
        )
    if not any(arrival.opens or arrival.has_words is False for arrival in arrivals):
        raise InputError(str(path), f"it holds no call to a model. {_SHAPE}")
    return arrivals


def _values(path: Path) -> Iterator[tuple[str, Any]]:
    try:
        with path.open("rb") as file:
            data = file.read(MOST_FILE_BYTES + 1)
    except OSError as error:
        raise InputError(str(path), f"cannot be read: {error.strerror}. Check the path.") from None
    if len(data) > MOST_FILE_BYTES:
        raise InputError(
            str(path), f"it is over the limit of {MOST_FILE_BYTES >> 20} MiB. Import it in parts."
        )
    if data.startswith(b"\x1f\x8b"):
        raise InputError(str(path), "it is compressed. Unpack it first, as with gunzip.")
    text, place, line = decode(data, str(path)), 0, 1
    while (start := _GAP.match(text, place).end()) < len(text):  # type: ignore[union-attr]
        line += text.count("\n", place, start)
        try:
            value, place = _DECODER.raw_decode(text, start)
        except (ValueError, RecursionError) as error:
            why = (
                error.msg.removesuffix(" at")
                if isinstance(error, json.JSONDecodeError)
                else "it is too large or deep"
            )
            raise InputError(f"{path}, line {line}", f"this is not valid JSON ({why}). {_SHAPE}") from None
        if isinstance(value, list):
            yield from ((f"{path}, line {line}, item {number}", each) for number, each in enumerate(value, 1))
        else:
            yield f"{path}, line {line}", value
        line += text.count("\n", start, place)


def _resources(export: dict[str, Any], where: str) -> list[otlp.Resource]:
    try:
        return [*otlp.read_json(export, "traces"), *otlp.read_json(export, "logs")]
    except otlp.Refused:
        raise InputError(
            where, "this is not an OTLP export as its JSON encoding defines it. Export it again."
        ) from None


def _plain_keys(item: dict[str, Any]) -> dict[str, Any]:
    """`userId`, `User ID` and `user_id` are one key."""
    return {re.sub(r"[\s_.-]", "", key.lower()): value for key, value in item.items()}


def _conversation(row: dict[str, Any], where: str, copies: Counter[str]) -> Arrival:
    def field(*names: str) -> str:
        return next(filter(None, (_id_text(row.get(name), name) for name in names)), "")

    messages = _messages(row.get("messages"), where)
    try:
        spoken = [visible(turns_in(message, "user")) for message in messages]
    except RecursionError:
        raise InputError(where, f"its messages are nested too deeply. {_SHAPE}") from None
    turns = [turn for each in spoken for turn in each]
    lacks_words = any(
        not each and ROLES.get(_role(message)) in ("user", "assistant")
        for message, each in zip(messages, spoken, strict=True)
    )
    last = max((place for place, turn in enumerate(turns) if turn.who in OWN), default=None)
    trace = field("traceid").lower()
    # Two people may say the very same. Importing the file again must still add nothing.
    copies[digest := fingerprint(turns, field("userid", "user"), trace)] += 1
    thread = fingerprint(digest, copies[digest])
    piece, named = None, field("conversationid", "sessionid")
    if last is not None:
        ids = {"trace": trace if _TRACE.fullmatch(trace) else "", "span": thread[:16]}
        piece = Piece(**ids, sent=tuple(turns[:last]), replied=(turns[last],), is_partial=lacks_words)
    return Arrival(
        thread=thread,
        conversation=named or field("id"),
        opening="" if named else next((turn.text for turn in turns if turn.who == "user"), ""),
        user=field("userid", "user"),
        version=field("version"),
        read=lambda: piece,
        opens=piece is not None,
        has_words=piece is not None,
    )


def _id_text(value: Any, name: str) -> str:
    """A data frame writes a missing id as NaN, and then the column's 17 as 17.0."""
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return ""
    is_whole = isinstance(value, float) and value.is_integer() and name != "version"
    return str(int(value) if is_whole else value).strip()


def _role(message: dict[str, Any]) -> str:
    return str(message.get("role") or message.get("type") or "").strip().lower()


def _messages(messages: Any, where: str) -> Sequence[Any]:
    if not isinstance(messages, list) or not all(isinstance(each, dict) for each in messages):
        raise InputError(where, f"it has no list of `messages`. {_SHAPE}")
    plain = [{key.strip().lower(): value for key, value in message.items()} for message in messages]
    for number, message in enumerate(plain, 1):
        if _role(message) not in (*ROLES, "function_call", "function_call_output", "reasoning"):
            raise InputError(
                f"{where}, message {number}", "its `role` is none of system, user, assistant and tool."
            )
    return plain
