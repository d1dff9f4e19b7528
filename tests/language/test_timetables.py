"""Compares a year of starts with a naive calculation that goes forward from each time of the cron line."""

import json
import random
from datetime import UTC, date, datetime, time, timedelta
from itertools import islice, pairwise, takewhile
from zoneinfo import ZoneInfo

import holidays
import pytest
from cronsim import CronSim
from dateutil.rrule import rrulestr

from orchestration.language import Schedule, Timetable, cron, read, starts_between, timetables_of

DAY = timedelta(days=1)
FIRST, LAST = date(2027, 1, 1), date(2027, 12, 31)
# They change their clocks at 02:00, at midnight, by half an hour, at 23:00, and never.
ZONES = ["Europe/Berlin", "America/Santiago", "Australia/Lord_Howe", "America/Nuuk", "Asia/Tokyo"]
WEEKDAYS = ["mon", "tue", "wed", "thu", "fri", "sat", "sun"]
RULES = [
    "FREQ=WEEKLY;INTERVAL=2;BYDAY=FR",
    "FREQ=DAILY;INTERVAL=3",
    "FREQ=MONTHLY;BYDAY=-1FR,2SU",
    "FREQ=DAILY;COUNT=99",
]


def some_day(rng):
    return FIRST + rng.randrange(365) * DAY


def random_calendar(rng):
    begins = some_day(rng)
    return {
        "calendar": "c",
        "timezone": rng.choice(ZONES),
        "day_starts": rng.choice(["00:00", "02:30", "03:00", "06:00", "23:00"]),
        "weekdays": rng.choice([WEEKDAYS, WEEKDAYS[:5], rng.sample(WEEKDAYS, 3)]),
        "holidays": rng.sample(["DE-HE", "US"], rng.randrange(3)),
        "closed": [f"{begins}..{begins + rng.randrange(15) * DAY}", f"{some_day(rng):%m-%d}"],
        "open": [str(some_day(rng)) for _ in range(3)],
    }


def random_schedule(rng):
    times = rng.choice(["0 22", "30 0", "15 2", "45 2", "30 23", "0,30 5,6"])
    optional = {
        "open_day": rng.sample([1, 3, -1, -2], 2),
        "rrule": rng.choice(RULES),
        "except": [str(some_day(rng)) for _ in range(20)],
        "until": str(date(2027, 7, 1) + rng.randrange(150) * DAY),
        "days_later": rng.randrange(1, 4),
    }
    return {
        "cron": f"{times} {rng.choice(['* * *', '* * *', '* * fri', '* * sat,sun', '1,15 * *', 'L * *'])}",
        "if_closed": rng.choice(["skip", "run", "next", "previous"]),
        "from": str(date(2026, 12, 1) + rng.randrange(60) * DAY),
    } | {key: value for key, value in optional.items() if rng.random() < 0.25}


def naive_open_days(calendar):
    regions = [each.partition("-") for each in calendar["holidays"]]
    closed_for = [holidays.country_holidays(country, subdiv=region or None) for country, _, region in regions]
    (begins, ends), yearly = calendar["closed"][0].split(".."), calendar["closed"][1]
    return {
        day
        for day in (date(2026, 10, 1) + number * DAY for number in range(600))
        if str(day) in calendar["open"]
        or not (
            WEEKDAYS[day.weekday()] not in calendar["weekdays"]
            or any(day in each for each in closed_for)
            or begins <= str(day) <= ends
            or f"{day:%m-%d}" == yearly
        )
    }


def when_clocks_reach(wall, zone):
    moment = wall.replace(tzinfo=zone).astimezone(UTC) - timedelta(hours=2)
    while moment.astimezone(zone).replace(tzinfo=None) < wall:
        moment += timedelta(minutes=15)
    return moment


def naive_starts(calendar, schedule):
    open_days, zone = naive_open_days(calendar), ZoneInfo(calendar["timezone"])
    first = datetime.fromisoformat(schedule["from"])
    rule = rrulestr(schedule["rrule"], dtstart=first) if "rrule" in schedule else None
    rule_days = rule and {each.date() for each in takewhile(lambda each: each.year < 2029, rule)}

    def is_allowed(day):
        return schedule["from"] <= str(day) <= schedule.get("until", "9") and str(day) not in schedule.get("except", ())

    def is_picked(day):
        month = sorted(each for each in open_days if (each.year, each.month) == (day.year, day.month))
        picks = [month[n - 1 if n > 0 else n] for n in schedule.get("open_day", ()) if abs(n) <= len(month)]
        return ("open_day" not in schedule or day in picks) and (rule is None or day in rule_days)

    found = set()
    for wall in takewhile(lambda each: each.date() < date(2028, 3, 1), CronSim(schedule["cron"], first - DAY)):
        day = target = wall.date() - (DAY if wall.time() < time.fromisoformat(calendar["day_starts"]) else timedelta())
        while target not in open_days and schedule["if_closed"] in ("next", "previous"):
            target += DAY if schedule["if_closed"] == "next" else -DAY
        runs = target in open_days or schedule["if_closed"] == "run"
        if runs and FIRST <= target <= LAST and is_allowed(day) and is_allowed(target) and is_picked(day):
            found.add((when_clocks_reach(wall + (target - day) + schedule.get("days_later", 0) * DAY, zone), target))
    return sorted(found)


@pytest.mark.parametrize("seed", range(120))
def test_a_year_of_starts(seed):
    rng = random.Random(seed)
    calendar, schedule = random_calendar(rng), random_schedule(rng)
    workflow = {"workflow": "w", "calendar": "c", "jobs": {"a": "x"}, "steps": "a", "schedule": schedule}
    documents = read(f"{json.dumps(calendar)}\n---\n{json.dumps(workflow)}")
    calendars, definition = {"c": documents[0].definition}, documents[1].definition
    starts = list(starts_between(definition, calendars, FIRST, LAST))
    assert [(each.at, each.order_date) for each in starts] == naive_starts(calendar, schedule)

    # The scheduler goes from one start to the next, and must meet the same ones.
    (timetable,) = timetables_of(definition, calendars)
    for start, following in pairwise(starts):
        assert (timetable.start_at(start.at), next(timetable.starts_after(start.at))) == (start, following)


@pytest.mark.parametrize("zone", ZONES)
@pytest.mark.parametrize("line", ["15 2 * * *", "30 0,23 * * sat,sun", "20 * * * sat,sun", "*/30 0-2,23 * * sat,sun"])
def test_without_a_calendar_the_times_are_those_of_cron(line, zone):
    moment = datetime(2027, 1, 1, tzinfo=UTC)
    expected = list(takewhile(lambda each: each.year == 2027, cron.times_after(line, ZoneInfo(zone), moment)))
    timetable = Timetable(Schedule(cron=line, timezone=zone), {})
    assert list(islice(timetable.times_after(moment), len(expected))) == expected


@pytest.mark.parametrize("zone", ["America/New_York", "Asia/Tokyo", "Europe/Berlin"])
def test_a_time_in_another_zone_gets_the_business_day_in_which_it_falls(zone):
    (document,) = read("calendar: c\ntimezone: Europe/Berlin\nday_starts: '02:30'\nholidays: DE")
    calendar, line = document.definition, "*/30 * * 3,10 *"
    times = cron.times_after(line, ZoneInfo(zone), calendar.day_begins(FIRST))
    expected = [(at, calendar.business_day(at)) for at in takewhile(lambda each: each.year == 2027, times)]
    timetable = Timetable(Schedule(cron=line, timezone=zone, if_closed="run"), {"c": calendar}, "c")
    assert [start[:2] for start in timetable.starts(FIRST, LAST)] == expected
