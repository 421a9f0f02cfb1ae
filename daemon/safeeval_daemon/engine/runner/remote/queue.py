"""Procrastinate on the log's own database, and an attempt as one of its jobs."""

import json
import logging
from collections.abc import Mapping
from contextlib import closing
from dataclasses import dataclass
from functools import cache
from typing import Any, Self

from procrastinate import App, PsycopgConnector
from procrastinate.schema import SchemaManager
from psycopg_pool import AsyncConnectionPool
from pydantic import TypeAdapter

from safeeval_daemon.engine.runner.attempt import failure
from safeeval_daemon.steps import Step, step_classes
from safeeval_events.store import Draft, EventLog
from safeeval_events.store.postgres import Postgres

TASK = "attempt"
CALLS, EMBEDDED = "calls", "embedded"
"""The queues. A worker makes many calls at once, and runs one embedded model at a time."""
HEARTBEAT_SECONDS = 2.0
STALLED_SECONDS = 10.0
_MISHAP = "worker"
_MISHAP_DELAYS = (0.0, 0.5, 1.0, 2.0, 4.0)


def install(log: EventLog) -> None:
    """Creates Procrastinate's tables. The log's write lock keeps two processes from both doing so."""
    with closing(Postgres(log.address)) as database, database.transaction(write=True) as session:
        if not database.has_table(session, "procrastinate_jobs"):
            session.connection.execute(SchemaManager.get_schema(), prepare=False)


class _Pool(AsyncConnectionPool):
    async def open(self, wait: bool = False, timeout: float = 30.0) -> None:
        """Does not wait for a connection: a pool that waits in vain closes for good."""
        await super().open()


def new_app(log: EventLog) -> App:
    # The pool would report each lost connection, and we say once that the database is away.
    logging.getLogger("psycopg.pool").setLevel(logging.ERROR)
    url = Postgres(log.address).engine.url
    connector = PsycopgConnector(
        pool_factory=_Pool,
        kwargs={**url.translate_connect_args(username="user", database="dbname"), **url.query},
        min_size=1,
        max_size=4,
        # The pool's back-off doubles. Left to grow, it would keep a live worker silent long after a restart.
        timeout=2,
        reconnect_timeout=2,
    )
    return App(connector=connector)


@dataclass(frozen=True, slots=True)
class Order:
    """An attempt as a job's argument. It names its texts and its endpoint by hash, and holds neither."""

    step: Step[Any]
    failures: Mapping[str, int]
    note: str | None

    def encode(self) -> str:
        """As ASCII text, because jsonb would reorder keys and refuse NUL."""
        kind = type(self.step).__name__
        step = _adapter(kind).dump_python(self.step, mode="json")
        return json.dumps({"kind": kind, "step": step, "failures": self.failures, "note": self.note})

    @classmethod
    def decode(cls, text: str) -> Self:
        order = json.loads(text)
        return cls(_adapter(order["kind"]).validate_python(order["step"]), order["failures"], order["note"])

    def mishap(self, problem: str) -> Draft:
        """Another worker may do better. There is a limit, since the step may be what kills them."""
        before = self.failures.get(_MISHAP, 0)
        wait = _MISHAP_DELAYS[before] if before < len(_MISHAP_DELAYS) else None
        return failure(self.step, _MISHAP, problem, retry_in=wait)


@cache
def _adapter(kind: str) -> TypeAdapter[Step[Any]]:
    return TypeAdapter({each.__name__: each for each in step_classes()}[kind])
