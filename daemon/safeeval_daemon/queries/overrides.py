"""The verdicts that people gave in place of the judge's, and that still stand."""

from collections.abc import Iterator
from datetime import datetime

from safeeval.records import Record
from safeeval_events.projections.answers import OVERRIDES
from safeeval_events.store import EventLog, View
from safeeval_events.types import RowKey, VerdictOverridden


class Override(Record):
    """A person's verdict, when it was given, and the answer that they were looking at."""

    event: VerdictOverridden
    time: datetime
    answer: int | None


def overrides_of(log: EventLog, view: View, regulation: str, most: int | None = None) -> Iterator[Override]:
    """The newest first. With `most`, only among that many of the log's latest."""
    standing = dict(view.rows(OVERRIDES, regulation))
    for recorded in log.events(types=[VerdictOverridden], limit=most, descending=True) if standing else ():
        event = recorded.event
        key = RowKey(event.question, event.answer)
        if recorded.position <= view.head.position and standing.get(key) == event:
            del standing[key]
            yield Override(event=event, time=recorded.time, answer=recorded.cause)
