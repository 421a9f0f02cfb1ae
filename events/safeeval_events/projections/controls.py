"""The pause, and the limits that were raised above the config's."""

from datetime import datetime

from safeeval.records import Record
from safeeval_events.projections.folding import Projection
from safeeval_events.store import Recorded, Table, Tables, View
from safeeval_events.types import BudgetRaised, BudgetReset, MonitorPaused, MonitorResumed


class Pause(Record):
    """Who paused the monitor, when and why."""

    by: str
    why: str
    since: datetime

    @property
    def message(self) -> str:
        because = f" ({self.why})" if self.why else ""
        return (
            f"{self.by} paused the monitor on {self.since:%Y-%m-%d at %H:%M} UTC{because}. "
            "Nothing is tested until `safeeval resume`."
        )


PAUSES = Table("pauses", Pause)
RAISES = Table("budget_raises", BudgetRaised)
"""By limit."""
projection = Projection()


def pause_of(view: View) -> Pause | None:
    return view.rows(PAUSES).get("current")


@projection.on(MonitorPaused)
def _paused(tables: Tables, recorded: Recorded[MonitorPaused]) -> None:
    tables.put(PAUSES, "current", Pause(by=recorded.event.by, why=recorded.event.why, since=recorded.time))


@projection.on(MonitorResumed)
def _resumed(tables: Tables, recorded: Recorded[MonitorResumed]) -> None:
    tables.delete(PAUSES, "current")


@projection.on(BudgetRaised)
def _raised(tables: Tables, recorded: Recorded[BudgetRaised]) -> None:
    tables.put(RAISES, recorded.event.limit, recorded.event)


@projection.on(BudgetReset)
def _reset(tables: Tables, recorded: Recorded[BudgetReset]) -> None:
    tables.delete(RAISES, recorded.event.limit)
