"""Standard cron, in UTC, on APScheduler's triggers."""

import re
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from functools import lru_cache
from typing import TYPE_CHECKING, NamedTuple

from safeeval.errors import InputError

if TYPE_CHECKING:
    from apscheduler.triggers.base import BaseTrigger

_WEEKDAYS = ("sun", "mon", "tue", "wed", "thu", "fri", "sat")
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_SHORTHANDS = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
}
_TERM = re.compile(r"(?:\*|(?P<first>\w{1,3})(?:-(?P<last>\w{1,3}))?)(?:/(?P<step>[1-9][0-9]?))?", re.ASCII)
# Dates and weekdays line up again after 28 years.
_CYCLE_START, _CYCLE_YEARS = datetime(2001, 1, 1, tzinfo=UTC), 28


class _Field(NamedTuple):
    title: str
    low: int
    high: int
    names: tuple[str, ...] = ()

    def values(self, text: str) -> frozenset[int]:
        return frozenset(value for term in text.split(",") for value in self._range(term))

    def _range(self, term: str) -> range:
        match = _TERM.fullmatch(term)
        if not match:
            raise self._error(term)
        step = int(match["step"] or 1)
        if not match["first"]:
            return range(self.low, self.high + 1, step)
        first = self._number(match["first"])
        last = self._number(match["last"]) if match["last"] else self.high if match["step"] else first
        if self.names is _WEEKDAYS and last == 0 < first:
            last = 7
        if last < first:
            raise ValueError(f"the {self.title} range {term} runs backwards. Write it as two ranges.")
        return range(first, last + 1, step)

    def _number(self, word: str) -> int:
        if word in self.names:
            return self.low + self.names.index(word)
        if word.isdigit() and self.low <= int(word) <= self.high:
            return int(word)
        raise self._error(word)

    def _error(self, text: str) -> ValueError:
        names = f", {self.names[0]} to {self.names[-1]}" if self.names else ""
        return ValueError(f"{text!r} is no {self.title}. Use {self.low} to {self.high}{names} or *.")


_FIELDS = (
    _Field("minute", 0, 59),
    _Field("hour", 0, 23),
    _Field("day of the month", 1, 31),
    _Field("month", 1, 12, _MONTHS),
    _Field("day of the week", 0, 7, _WEEKDAYS),
)


class _Schedule(NamedTuple):
    minutes: frozenset[int]
    hours: frozenset[int]
    days: frozenset[int]
    months: frozenset[int]
    weekdays: frozenset[int]
    either_day: bool
    """Cron runs when either of its two day fields matches, unless one of them starts with a star."""

    def runs_on(self, day: datetime) -> bool:
        matches = (day.day in self.days, day.isoweekday() % 7 in self.weekdays)
        return day.month in self.months and (any(matches) if self.either_day else all(matches))


@lru_cache(maxsize=16)
def _schedule(cron: str) -> _Schedule:
    text = cron.strip().lower()
    words = _SHORTHANDS.get(text, text).split()
    if len(words) != len(_FIELDS):
        raise InputError(
            "recheck",
            "cron has five fields: minute, hour, day of the month, month and day of the week. "
            'Write "0 3 * * 1" for Mondays at 03:00 UTC, or off.',
        )
    try:
        minutes, hours, days, months, weekdays = (f.values(w) for f, w in zip(_FIELDS, words, strict=True))
    except ValueError as error:
        raise InputError("recheck", str(error)) from None
    either_day = not words[2].startswith("*") and not words[4].startswith("*")
    schedule = _Schedule(minutes, hours, days, months, frozenset(day % 7 for day in weekdays), either_day)
    if not any(map(schedule.runs_on, _cycle())):
        raise InputError("recheck", "no month in this schedule has such a day. Choose an earlier day.")
    return schedule


def _cycle() -> Iterator[datetime]:
    return (_CYCLE_START + timedelta(days=n) for n in range(round(_CYCLE_YEARS * 365.25)))


def parse_cron(text: str) -> "BaseTrigger":
    schedule = _schedule(text)

    from apscheduler.triggers.combining import OrTrigger
    from apscheduler.triggers.cron import CronTrigger

    def listed(values: frozenset[int]) -> str:
        return ",".join(map(str, sorted(values)))

    time = {
        "minute": listed(schedule.minutes),
        "hour": listed(schedule.hours),
        "month": listed(schedule.months),
        "timezone": UTC,
    }
    day = listed(schedule.days)
    # APScheduler counts Monday as 0; cron counts Sunday. Names mean the same in both.
    weekday = ",".join(_WEEKDAYS[number] for number in sorted(schedule.weekdays))
    if schedule.either_day:
        return OrTrigger([CronTrigger(day=day, **time), CronTrigger(day_of_week=weekday, **time)])
    return CronTrigger(day=day, day_of_week=weekday, **time)


def next_due(cron: str, after: datetime) -> datetime:
    """The first run strictly later than `after`, in UTC. A time with no zone is taken as UTC."""
    after = after.astimezone(UTC) if after.tzinfo else after.replace(tzinfo=UTC)
    due: datetime = parse_cron(cron).get_next_fire_time(None, after + timedelta(microseconds=1))
    return due.astimezone(UTC)


def runs_per_month(cron: str) -> float:
    """The long-run average."""
    schedule = _schedule(cron)
    days = sum(map(schedule.runs_on, _cycle()))
    return days * len(schedule.hours) * len(schedule.minutes) / (_CYCLE_YEARS * 12)
