"""Berlin skips 02:00 to 03:00 on 2026-03-29, and repeats that hour on 2026-10-25. Both begin or turn at 01:00 UTC."""

from datetime import datetime, timedelta
from itertools import islice

import pytest

from orchestration.language import Faults, Schedule, Timetable, read, restore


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
        ("0 30 2 * * *", "03-28 00:00", ["03-28 01:30", "03-29 01:00", "03-30 00:30"]),
        ("0 30 2 * * *", "10-24 00:30", ["10-25 00:30", "10-26 01:30"]),
        ("15,45 30 2 * * *", "03-29 01:00:20", ["03-29 01:00:45", "03-30 00:30:15"]),
        ("15 30 * * * *", "10-25 00:00", ["10-25 00:30:15", "10-25 01:30:15", "10-25 02:30:15"]),
        ("@monthly", "01-15 00:00", ["01-31 23:00"]),
        ("*/20 * * * * *", "01-15 00:00:00.5", ["01-15 00:00:20", "01-15 00:00:40"]),
    ],
)
def test_times_after(cron, after, times):
    schedule = Timetable(Schedule(cron=cron, timezone="Europe/Berlin"), {})
    assert list(islice(schedule.times_after(utc(after)), len(times))) == list(map(utc, times))


@pytest.mark.parametrize("cron", ["30 2 * * *", "20 30 2 * * *", "0,30 2,3 * * *", "*/20 * * * *", "0 */2 * * *"])
@pytest.mark.parametrize(
    ("zone", "change"),
    [("Europe/Berlin", "03-29 01:00"), ("Europe/Berlin", "10-25 01:00"), ("America/New_York", "11-01 06:00")],
)
def test_every_moment_around_a_change_sees_the_same_times(cron, zone, change):
    schedule = Timetable(Schedule(cron=cron, timezone=zone), {})
    start = utc(change) - timedelta(days=2)
    times = list(islice(schedule.times_after(start), 200))
    for minutes in range(-120, 180, 30):
        for microseconds in (-1, 0, 1):
            moment = utc(change) + timedelta(minutes=minutes, microseconds=microseconds)
            assert schedule.last_time_between(start, moment) == max(time for time in times if time <= moment)
            assert next(schedule.times_after(moment)) == min(time for time in times if time > moment)


def read_schedule(cron="0 6 * * *", zone="UTC"):
    (document,) = read(f"workflow: w\njobs: {{a: x}}\nsteps: a\nschedule: {{cron: '{cron}', timezone: '{zone}'}}")
    return Timetable(document.definition.schedule[0], {})


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ("@midnight", "0 0 * * *"),
        ("@Annually", "0 0 1 1 *"),
        ("0 15 6 ? * TUE", "15 6 * * 2"),
        ("0 15 6 10 * ?", "15 6 10 * *"),
        ("0 0 6 ? * FRI#2", "0 6 * * 5#2"),
        ("0 0 6 ? * FRIL", "0 6 * * 5L"),
        ("0 6 * * sat-sun", "0 6 * * 0,6"),
        ("0 6 * * wed,5-1", "0 6 * * 0,1,3,5,6"),
        ("0 6 1 nov-feb *", "0 6 1 1,2,11,12 *"),
        ("*/60 * * * *", "0 * * * *"),
    ],
)
def test_other_spellings_give_the_same_times(written, meant):
    one, other = (list(islice(read_schedule(cron).times_after(utc("01-01 00:00")), 30)) for cron in (written, meant))
    assert one == other


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"cron": "*/90 * * * *"}, "would not run every 90 minutes"),
        ({"cron": "*/90 * * * * *"}, "would not run every 90 seconds"),
        ({"cron": "0 0/36 * * *"}, "would not run every 36 hours"),
        ({"cron": "0 0 * * */14"}, "would not run every 14 days"),
        ({"cron": "0 0 6 ? * 2-6"}, "1 is Sunday in Quartz"),
        ({"cron": "@reboot"}, "unknown nickname '@reboot'; expected @hourly"),
        ({"zone": "est"}, "an hour off in summer; write America/New_York"),
        ({"zone": "PST"}, "'PST' is an abbreviation"),
        ({"zone": "UTC+2"}, "or write Etc/GMT-2 (its sign is reversed)"),
        ({"zone": "-05:00"}, "or write Etc/GMT+5"),
        ({"zone": "GMT+5:30"}, "is an offset, not a time zone"),
    ],
)
def test_what_would_be_misread_is_refused(keys, cause):
    with pytest.raises(Faults) as refused:
        read_schedule(**keys)
    assert cause in str(refused.value)


@pytest.mark.parametrize(("written", "seconds"), [("0", 0), ("0.5", 0.5), ("700", 700), ("07h00m", 25200)])
def test_a_duration_with_a_leading_zero_needs_its_unit(written, seconds):
    text = "workflow: w\njobs: {a: {run: x, grace: %s}}\nsteps: a"
    assert read(text % written)[0].definition.jobs["a"].grace == seconds
    with pytest.raises(Faults, match="'0700' is ambiguous"):
        read(text % "0700")


def test_a_stored_schedule_keeps_its_times_though_a_file_with_it_is_refused():
    stored = {"workflow": "w", "jobs": {"a": "x"}, "steps": ["a"]}
    (schedule,) = restore(stored | {"schedule": [{"cron": "*/90 6 * * *", "timezone": "EST"}]}).schedule
    assert list(islice(Timetable(schedule, {}).times_after(utc("07-01 00:00")), 2)) == [
        utc("07-01 11:00"),
        utc("07-02 11:00"),
    ]
