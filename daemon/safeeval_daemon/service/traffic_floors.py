"""Records when a rate of traffic crosses its floor, for the webhook. The rate moves with the clock too."""

import asyncio
from contextlib import suppress
from datetime import UTC, datetime

from safeeval_daemon.queries.traffic import floor_crossings
from safeeval_events.store import Draft, EventLog, StoreUnavailable, View

LOOK_SECONDS = 5.0


async def keep_watching_floors(log: EventLog) -> None:
    while True:
        await asyncio.sleep(LOOK_SECONDS)
        with suppress(StoreUnavailable):  # The monitor reports it.
            await asyncio.to_thread(record_crossings, log, datetime.now(UTC))


def record_crossings(log: EventLog, now: datetime) -> None:
    def decide(view: View) -> list[Draft]:
        return list(map(Draft, floor_crossings(view, now)))

    with log.read() as view:
        is_news = bool(decide(view))
    if is_news:
        log.transact(decide)
