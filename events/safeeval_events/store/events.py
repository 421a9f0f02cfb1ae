"""An event before it is appended, as it is stored, and as it is read."""

import hashlib
import json
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any, ClassVar, Generic, NamedTuple, TypeVar

from pydantic import ValidationError
from pydantic_core import PydanticSerializationError

from safeeval.records import Record
from safeeval_events.store.blobs import BlobRef, refs_in_json

R = TypeVar("R", bound=Record)

# Postgres indexes about 2,700 bytes. SQLite gets the same limit, so that any log can move.
MAX_KEY_BYTES = 1200
_UNSTORABLE = re.compile("[\x00\x01\ud7ff-\udfff]")
_ESCAPED = re.compile("[\x01\ud7ff]([0-9a-f]{4})")


def to_json(record: Record) -> str:
    """Compact ASCII JSON. Keys are not sorted, because the order of a mapping is part of its value."""
    try:
        return record.__pydantic_serializer__.to_json(record, ensure_ascii=True).decode()
    except PydanticSerializationError:
        # Pydantic's own JSON writer and reader refuse lone surrogates.
        return json.dumps(record.model_dump(mode="json"), separators=(",", ":"))


def from_json(kind: type[R], text: str) -> R:
    try:
        return kind.model_validate_json(text)
    except ValidationError:
        return kind.model_validate(json.loads(text))


def escape_key(key: str) -> str:
    """Hides NUL and lone surrogates from the database. Escaped keys sort as the keys do."""
    return key if key.isprintable() else _UNSTORABLE.sub(_escape, key)


def _escape(match: re.Match[str]) -> str:
    return ("\x01" if match[0] <= "\x01" else "\ud7ff") + f"{ord(match[0]):04x}"


def unescape_key(stored: str) -> str:
    return stored if stored.isprintable() else _ESCAPED.sub(lambda match: chr(int(match[1], 16)), stored)


def indexable(stored: str) -> str:
    if len(stored.encode()) > MAX_KEY_BYTES:
        raise ValueError(f"The key {stored[:40]!r}... is over {MAX_KEY_BYTES} bytes. Use its fingerprint.")
    return stored


def time_text(time: datetime) -> str:
    """Of fixed width, so that text order is time order. A time with no zone is taken as UTC."""
    utc = time.replace(tzinfo=UTC) if time.tzinfo is None else time.astimezone(UTC)
    return utc.isoformat(timespec="microseconds")


class Event(Record):
    """A fact in the past tense. Its class name is stored as its type, so a class is never renamed."""

    version: ClassVar[int] = 1

    @classmethod
    def upcast(cls, version: int, payload: dict[str, Any]) -> dict[str, Any]:
        """Turns a payload of `version` into one of `version + 1`."""
        return payload


E = TypeVar("E", bound=Event, covariant=True)


@dataclass(frozen=True, slots=True)
class Draft:
    """An event to append, with the blobs it brings. It is skipped if its key is taken."""

    event: Event
    key: str | None = None
    cause: int | None = None
    blobs: Mapping[BlobRef, bytes] = field(default_factory=dict)


@dataclass(frozen=True)
class Recorded(Generic[E]):
    """An event as it stands in the log."""

    position: int
    time: datetime
    event: E
    key: str | None
    cause: int | None
    hash: str


class Head(NamedTuple):
    """The last event of a log. Its hash stands for the whole history."""

    position: int
    hash: str


EMPTY = Head(0, "0" * 64)


class StoredEvent(NamedTuple):
    """A row of the `events` table."""

    position: int
    time: str
    type: str
    version: int
    key: str | None
    cause: int | None
    payload: str
    hash: str


COLUMNS = ", ".join(StoredEvent._fields)
INSERT_EVENT = f"INSERT INTO events ({COLUMNS}) VALUES (?, ?, ?, ?, ?, ?, ?, ?)"


def chain_hash(
    previous: str,
    position: int,
    time: str,
    name: str,
    version: int,
    key: str | None,
    cause: int | None,
    payload: str,
) -> str:
    """SHA-256 of the arguments as a compact JSON array, with the payload exactly as stored."""
    links = f"{json.dumps(key)},{'null' if cause is None else cause}"
    text = f'["{previous}",{position},"{time}","{name}",{version},{links},{payload}]'
    return hashlib.sha256(text.encode("utf-8", "surrogatepass")).hexdigest()


def refs_in(event: Event) -> set[BlobRef]:
    """Every blob that the event names, at any depth."""
    return refs_in_json(to_json(event))
