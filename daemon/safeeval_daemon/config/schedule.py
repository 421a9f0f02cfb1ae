"""The schedule of rechecks: standard cron, in UTC."""

import re
from collections.abc import Iterator
from datetime import UTC, datetime
from itertools import takewhile

from cronsim import CronSim, CronSimError

from safeeval.errors import InputError

_SHORTHANDS = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
}
_EXAMPLE = 'Write "0 3 * * 1" for Mondays at 03:00 UTC, or off.'
# Dates and weekdays line up again after 28 years.
_CYCLE_START, _CYCLE_YEARS = datetime(2000, 12, 31, 12, tzinfo=UTC), 28


def _fields(cron: str) -> list[str]:
    text = cron.strip().lower()
    fields = _SHORTHANDS.get(text, text).split()
    if len(fields) != 5:
        raise InputError(
            "recheck", f"cron has five fields: minute, hour, day of the month, month and weekday. {_EXAMPLE}"
        )
    # Sunday is both 0 and 7, so a range may end with it.
    return [*fields[:4], re.sub(r"\b(?!sun|0)(\w+)-(?:sun|0)\b", r"\1-7", fields[4])]


def _runs(fields: list[str], after: datetime) -> CronSim:
    try:
        return CronSim(" ".join(fields), after)
    except CronSimError as error:
        raise InputError("recheck", f"{str(error).lower()} in this schedule. {_EXAMPLE}") from None


def next_due(cron: str, after: datetime) -> datetime:
    """The first run strictly later than `after`, in UTC. A time with no zone is taken as UTC."""
    after = after.astimezone(UTC) if after.tzinfo else after.replace(tzinfo=UTC)
    if (due := next(_runs(_fields(cron), after), None)) is None:
        raise InputError("recheck", f"this schedule never runs. {_EXAMPLE}")
    return due


def runs_per_month(cron: str) -> float:
    """The long-run average."""
    fields = _fields(cron)
    times = _runs(fields, _CYCLE_START)
    midnights: Iterator[datetime] = _runs(["0", "0", *fields[2:]], _CYCLE_START)
    days = sum(1 for _ in takewhile(lambda day: day.year <= _CYCLE_START.year + _CYCLE_YEARS, midnights))
    return days * len(times.hours) * len(times.minutes) / (_CYCLE_YEARS * 12)
