"""Berlin skips 02:00 to 03:00 on 2026-03-29, and repeats that hour on 2026-10-25. Both begin or turn at 01:00 UTC."""

from datetime import datetime, timedelta
from itertools import islice

import pytest

from orchestration.language import Schedule


def utc(text):
    return datetime.fromisoformat(f"2026-{text}Z")


@pytest.mark.parametrize(
    ("cron", "after", "times"),
    [
        ("30 2 * * *", "03-28 00:00", ["03-28 01:30", "03-29 01:00", "03-30 00:30"]),
        ("0,30 2,3 * * *", "03-29 00:00", ["03-29 01:00", "03-29 01:30", "03-30 00:00"]),
        ("30 2 * * *", "10-24 00:30", ["10-25 00:30", "10-26 01:30"]),
        ("30 2 * * *", "10-25 01:10", ["10-26 01:30"]),
        ("30 * * * *", "10-25 00:00", ["10-25 00:30", "10-25 01:30", "10-25 02:30"]),
        ("30 * * * *", "03-29 00:00", ["03-29 00:30", "03-29 01:30"]),
        ("@monthly", "01-15 00:00", ["01-31 23:00"]),
        ("*/20 * * * * *", "01-15 00:00:00.5", ["01-15 00:00:20", "01-15 00:00:40"]),
    ],
)
def test_times_after(cron, after, times):
    schedule = Schedule(cron=cron, timezone="Europe/Berlin")
    assert list(islice(schedule.times_after(utc(after)), len(times))) == list(map(utc, times))


@pytest.mark.parametrize("cron", ["30 2 * * *", "0,30 2,3 * * *", "*/20 * * * *", "0 */2 * * *"])
@pytest.mark.parametrize(
    ("zone", "change"),
    [("Europe/Berlin", "03-29 01:00"), ("Europe/Berlin", "10-25 01:00"), ("America/New_York", "11-01 06:00")],
)
def test_every_moment_around_a_change_sees_the_same_times(cron, zone, change):
    schedule = Schedule(cron=cron, timezone=zone)
    times = list(islice(schedule.times_after(utc(change) - timedelta(days=2)), 200))
    for minutes in range(-120, 180, 10):
        for microseconds in (-1, 0, 1):
            moment = utc(change) + timedelta(minutes=minutes, microseconds=microseconds)
            assert schedule.latest_until(moment) == max(time for time in times if time <= moment)
            assert next(schedule.times_after(moment)) == min(time for time in times if time > moment)
