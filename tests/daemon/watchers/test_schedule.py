from datetime import UTC, datetime, timedelta, timezone

import pytest

from safeeval.errors import InputError
from safeeval_daemon.config.schedule import next_due, runs_per_month

FRIDAY_NOON = datetime(2027, 1, 1, 12, tzinfo=UTC)


@pytest.mark.parametrize(
    ("cron", "runs"),
    [
        ("0 3 * * 1", ["Mon 04 03:00", "Mon 11 03:00"]),
        ("0 3 * * 0", ["Sun 03 03:00", "Sun 10 03:00"]),
        ("0 3 * * 7", ["Sun 03 03:00", "Sun 10 03:00"]),
        ("0 3 * * SUN-thu", ["Sun 03 03:00", "Mon 04 03:00"]),
        ("0 3 * * sat-sun", ["Sat 02 03:00", "Sun 03 03:00", "Sat 09 03:00"]),
        ("0 3 * * */3", ["Sat 02 03:00", "Sun 03 03:00", "Wed 06 03:00"]),
        ("0 3 6 * mon", ["Mon 04 03:00", "Wed 06 03:00", "Mon 11 03:00"]),
        ("0 3 */2 * mon", ["Mon 11 03:00", "Mon 25 03:00"]),
        ("*/25 * * * *", ["Fri 01 12:25", "Fri 01 12:50", "Fri 01 13:00"]),
        ("0 0 29 feb *", ["Tue 29 00:00"]),
        ("0 0 31 2 mon", ["Mon 01 00:00", "Mon 08 00:00"]),
        ("@weekly", ["Sun 03 00:00"]),
    ],
)
def test_a_schedule_runs_when_cron_would(cron, runs):
    due, seen = FRIDAY_NOON, []
    for _ in runs:
        due = next_due(cron, due)
        seen.append(f"{due:%a %d %H:%M}")
    assert seen == runs


def test_a_schedule_is_in_utc_whatever_zone_asks():
    in_tokyo = FRIDAY_NOON.astimezone(timezone(timedelta(hours=9)))
    assert next_due("0 13 * * *", in_tokyo) == FRIDAY_NOON + timedelta(hours=1)


@pytest.mark.parametrize(
    ("cron", "runs"), [("0 3 * * 1", 365.25 / 7 / 12), ("@monthly", 1), ("* * * * *", 365.25 * 120)]
)
def test_runs_per_month_is_the_long_run_average(cron, runs):
    assert runs_per_month(cron) == pytest.approx(runs)


@pytest.mark.parametrize(
    ("cron", "cause"),
    [
        ("0 0 3 * * 1", "five fields"),
        ("60 * * * *", "bad minute"),
        ("*/0 * * * *", "bad minute"),
        ("0 3 * * 8", "bad day-of-week"),
        ("0 22-3 * * *", "bad hour"),
        ("0 0 30 2 *", "bad day-of-month"),
    ],
)
def test_a_bad_schedule_names_its_fault(cron, cause):
    with pytest.raises(InputError, match=cause):
        next_due(cron, FRIDAY_NOON)
