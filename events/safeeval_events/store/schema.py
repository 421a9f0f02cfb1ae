"""What the store is told about the events that it holds."""

import json
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property
from typing import Any

from safeeval.errors import InputError
from safeeval_events.store.blobs import BlobRef
from safeeval_events.store.events import Event, Recorded, StoredEvent, from_json, unescape_key
from safeeval_events.store.views import Tables


@dataclass(frozen=True)
class Schema:
    """Raise `version` whenever `fold` or a row type changes: projections are then rebuilt on open."""

    events: Sequence[type[Event]]
    fold: Callable[[Tables, Recorded[Any]], None]
    version: int
    erases: Callable[[Event], Iterable[BlobRef]] = lambda event: ()
    private: Mapping[type[Event], str] = field(default_factory=dict)
    """For a type of event, the field that names a blob which an export leaves out unless it is asked for."""

    @cached_property
    def types(self) -> dict[str, type[Event]]:
        types: dict[str, type[Event]] = {}
        for kind in self.events:
            if types.setdefault(kind.__name__, kind) is not kind:
                raise TypeError(f"Two event types are named {kind.__name__}.")
        return types


def decode(schema: Schema, row: StoredEvent) -> Recorded[Any]:
    position, time, name, version, key, cause, payload, digest = row
    kind = schema.types.get(name)
    try:
        if kind is None or version > kind.version:
            raise InputError(
                f"event {position}",
                f"this release does not know {name!r} version {version}. Upgrade safeeval-monitor.",
            )
        if version < kind.version:
            fields = json.loads(payload)
            for older in range(version, kind.version):
                fields = kind.upcast(older, fields)
            payload = json.dumps(fields)
        event = from_json(kind, payload)
        return Recorded(
            position, datetime.fromisoformat(time), event, key and unescape_key(key), cause, digest
        )
    except (ValueError, TypeError, LookupError, AttributeError) as error:
        raise InputError(
            f"event {position}", f"cannot be read as {name}. Check the log with `safeeval log verify`."
        ) from error
