"""Events as an auditor reads them."""

import json
import sys
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from difflib import get_close_matches
from itertools import islice
from typing import Any

from safeeval.errors import InputError
from safeeval_events import types
from safeeval_events.log import SCHEMA
from safeeval_events.store import BlobRef, Event, EventLog, Recorded, View, refs_in

_PLAIN = ("reasoning", "reply", "system_prompt")
_OF_A_MODEL = (types.ModelSeen, types.ModelRemoved)
_OF_A_REGULATION = (types.RegulationSeen, types.RegulationRemoved, types.SuiteImported)


@dataclass(frozen=True)
class EventFilter:
    """Which events a reader asked for."""

    types: Sequence[str] = ()
    model: str | None = None
    regulation: str | None = None
    since: datetime | None = None
    until: datetime | None = None
    after: int = 0

    def events(self, log: EventLog, last: int | None) -> Iterable[Recorded[Any]]:
        """Oldest first."""
        after = self.after
        if self.since and self.since.year > 1:
            earlier = log.events(limit=1, until=self.since - timedelta(microseconds=1), descending=True)
            after = max([after, *(each.position for each in earlier)])
        found = log.events(after, types=self.types or None, until=self.until, descending=last is not None)
        wanted = (
            each
            for each in found
            if self.model in (None, model_of(each.event))
            and self.regulation in (None, regulation_of(each.event))
        )
        return wanted if last is None else reversed(list(islice(wanted, min(last, sys.maxsize))))


def event_types(names: Sequence[str]) -> list[str]:
    known = {name.lower(): name for name in SCHEMA.types}
    for name in names:
        if name.lower() not in known:
            close = [known[each] for each in get_close_matches(name.lower(), known)] or sorted(SCHEMA.types)
            raise InputError("--type", f"there is no event {name!r}. Try {', '.join(close)}.")
    return [known[name.lower()] for name in names]


def model_of(event: Event) -> str | None:
    return event.name if isinstance(event, _OF_A_MODEL) else getattr(event, "model", None) or None


def regulation_of(event: Event) -> str | None:
    return event.name if isinstance(event, _OF_A_REGULATION) else getattr(event, "regulation", None)


def call_of(event: Event) -> types.Call | None:
    return event.call if isinstance(event, types.Work | types.CallMade) else None


def entry_of(recorded: Recorded[Any]) -> dict[str, Any]:
    return {
        "position": recorded.position,
        "time": recorded.time,
        "type": type(recorded.event).__name__,
        "cause": recorded.cause,
        "key": recorded.key,
        "hash": recorded.hash,
        "event": recorded.event,
    }


def texts_of(view: View, event: Event) -> dict[str, Any]:
    """What was sent, what came back and what was made of it. A redacted text is None."""
    named: dict[str, BlobRef] = {}
    if call := call_of(event):
        parts = {"request": call.request, "reasoning": call.reasoning, "reply": call.reply}
        named = {name: ref for name, ref in parts.items() if ref}
    refs = refs_in(event)
    for name, value in event:
        # A regulation's own bytes may be a PDF of many megabytes. `safeeval clauses` shows those.
        if isinstance(value, str) and value in refs and not isinstance(event, types.RegulationSeen):
            named[name] = value
        elif isinstance(value, types.QuestionRef):
            named[name] = value.blob
    return {name: _content(view.blob(ref), name in _PLAIN) for name, ref in named.items()}


def _content(data: bytes | None, plain: bool) -> Any:
    if data is None:
        return None
    text = data.decode(errors="replace")
    try:
        return text if plain else json.loads(text)
    except ValueError:
        return text
