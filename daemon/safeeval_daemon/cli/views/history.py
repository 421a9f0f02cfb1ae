"""Events, one to a line or one in full."""

import json
from collections.abc import Sequence
from typing import Any

from safeeval_daemon.cli.views.layout import fields, heading, note
from safeeval_daemon.cli.views.results import REDACTED
from safeeval_daemon.common.terminal import console, say
from safeeval_daemon.common.wording import count
from safeeval_daemon.queries.history import model_of, regulation_of
from safeeval_daemon.redaction.requests import Redaction
from safeeval_events.store import Recorded

_TELLING = (
    *("model_version", "file", "reason", "suite", "round", "result", "grade", "finding", "activity"),
    *("problem", "message", "by", "why"),
)


def show_line(recorded: Recorded[Any]) -> None:
    """Not a table, which would have to hold the whole log before it printed a line."""
    event = recorded.event
    facts = [f"{name}={value}" for name in _TELLING if (value := getattr(event, name, None))]
    about = " ".join(filter(None, (model_of(event), regulation_of(event), *facts)))
    start = f"{recorded.position:>6} {recorded.time:%Y-%m-%d %H:%M:%S} {type(event).__name__:<21}"
    line = f"{start} {' '.join(about.split())}".rstrip()
    room = console().width if console().is_terminal else len(line)
    say(line if len(line) <= room else line[: room - 1] + "…")


def show_event(recorded: Recorded[Any], texts: dict[str, Any]) -> None:
    heading(f"Event {recorded.position}: {type(recorded.event).__name__}")
    payload = recorded.event.model_dump(mode="json")
    call = {f"call.{name}": value for name, value in (payload.pop("call", None) or {}).items()}
    fields(
        ("time", recorded.time.isoformat()),
        ("cause", recorded.cause),
        ("hash", recorded.hash),
        *((name, _brief(value)) for name, value in (payload | call).items()),
    )
    for name, text in texts.items():
        heading(name.capitalize())
        exact = text if isinstance(text, str) else json.dumps(text, ensure_ascii=False, indent=2)
        note(REDACTED if text is None else exact)


def show_redaction(done: Redaction, on_postgres: bool) -> None:
    if done.conversations:
        say(f"{'Erased' if done.event else 'Would erase'} {count(len(done.conversations), 'conversation')}.")
    elif not done.texts:
        say("Nothing is left to erase." if done.answers else "No transcript holds these words.")
    if done.texts:
        say(f"{'Erased' if done.event else 'Would erase'} {count(done.texts, 'text')}.")
        if done.answers:
            say(f"They belong to {count(len(done.answers), 'answer')}: {_listed(done.answers)}.")
    if done.disabled_questions:
        say(f"Among them are questions, which are then disabled: {_listed(done.disabled_questions)}.")
    if done.event:
        say(f"Event {done.event} records it. Earlier backups and exports still hold the texts.")
        if on_postgres:
            say("To drop them from the table's files too, run `VACUUM FULL blobs` in Postgres.")
    if done.remains:
        where = "a regulation, a rule, a system prompt or an event itself"
        say(
            f"The words are also in {where}, which cannot be erased. See events {_listed(done.remains)}.",
            "yellow",
        )


def _listed(items: Sequence[object]) -> str:
    return ", ".join(map(str, items[:10])) + (f" and {len(items) - 10:,} more" if items[10:] else "")


def _brief(value: object) -> object:
    if not isinstance(value, list | dict):
        return value
    text = json.dumps(value, ensure_ascii=False)
    return text if len(text) <= 1000 else f"{count(len(value), 'item')}; --json has them"
