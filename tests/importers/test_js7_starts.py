"""A year of starts, against a calculation that works on JS7's JSON and shares no code with the importer."""

import random
from calendar import monthrange
from datetime import UTC, date, datetime, time, timedelta
from zoneinfo import ZoneInfo

import pytest

from .js7_export import CALENDARS, HOLIDAYS, YEAR, at, calendar, run, schedule, workflow
from .support import definitions_of, from_js7, starts_of, todos_of

DAY = timedelta(days=1)
DAYS = [date(YEAR - 1, 1, 1) + number * DAY for number in range(3 * 366)]
BERLIN = ZoneInfo("Europe/Berlin")


def holds(rule, day):
    return rule.get("from", "") <= str(day) <= rule.get("to", "9")


def repeated(rule, base):
    """Each repetition takes the first day of `base` from its own on, within its week or month."""
    first, step = date.fromisoformat(rule["from"]), rule["step"]
    if rule["repetition"] == "DAILY":
        return [day for day in base if day >= first][::step]
    found = []
    for count in range(0, 200, step):
        if rule["repetition"] == "WEEKLY":
            days = [first + (7 * count + later) * DAY for later in range(7)]
        else:
            year, month = divmod(first.year * 12 + first.month - 1 + count, 12)
            length = monthrange(year, month + 1)[1]
            days = [date(year, month + 1, number) for number in range(min(first.day, length), length + 1)]
        found += sorted(set(days) & set(base))[:1]
    return found


def picked(rules, base):
    """Days of the month are counted among `base`, and weekdays of the month among all days."""
    found = {
        day for holder in (rules, *rules.get("holidays", ())) for day in base if str(day) in holder.get("dates", ())
    }
    for rule in rules.get("weekdays", ()):
        found |= {day for day in base if holds(rule, day) and day.isoweekday() in [each or 7 for each in rule["days"]]}
    for key, order in (("monthdays", 1), ("ultimos", -1)):
        for rule in rules.get(key, ()):
            for month in {(day.year, day.month) for day in base}:
                days = [day for day in base if (day.year, day.month) == month][::order]
                chosen = [days[number - 1] for number in rule.get("days", ()) if number <= len(days)]
                whole = [date(*month, number + 1) for number in range(monthrange(*month)[1])][::order]
                for nth in rule.get("weeklyDays", ()):
                    chosen += [day for day in whole if day.isoweekday() % 7 == nth["day"]][nth["weekOfMonth"] - 1 :][:1]
                found |= {day for day in chosen if holds(rule, day) and day in days}
    for rule in rules.get("repetitions", ()):
        found |= {day for day in repeated(rule, base) if holds(rule, day)}
    for rule in rules.get("months", ()):
        inner = {key: value for key, value in rule.items() if key != "months"}
        found |= {day for day in picked(inner, base) if day.month in rule["months"]}
    return found


def days_of(entry):
    days = picked(entry["includes"], DAYS) - picked(entry["excludes"] or {}, DAYS)
    return sorted(day for day in days if holds(entry, day))


def as_js7_would(entries, plan):
    calendars = {name.split("/")[-1].removesuffix(".calendar"): entry for name, entry in entries.items()}
    holidays = {day for each in plan["nonWorkingDayCalendars"] for day in days_of(calendars[each["calendarName"]])}
    starts = set()
    for assigned in plan["calendars"]:
        days = days_of(calendars[assigned["calendarName"]])
        for day in picked(assigned["includes"], days) if assigned["includes"] else days:
            for period in assigned["periods"]:
                step = {"NEXTNONWORKINGDAY": DAY, "PREVIOUSNONWORKINGDAY": -DAY}.get(period["whenHoliday"])
                moved = day
                while step and moved in holidays:
                    moved += step
                if moved.year == YEAR and (moved not in holidays or period["whenHoliday"] == "IGNORE"):
                    starts |= {datetime.combine(moved, each, BERLIN).astimezone(UTC) for each in times_of(period)}
    return sorted(starts)


def times_of(period):
    if "singleStart" in period:
        return [time.fromisoformat(period["singleStart"])]
    begin, end, repeat = (datetime.fromisoformat(f"2000-01-01T{period[key]}Z") for key in ("begin", "end", "repeat"))
    moments = (begin + count * (repeat - datetime(2000, 1, 1, tzinfo=UTC)) for count in range(100))
    return [moment.time() for moment in moments if moment < end]


def random_rules(chance):
    kind = chance.choice(["weekdays", "monthdays", "ultimos", "nth", "repetitions", "months", "dates", "two"])
    if kind == "two":
        return random_rules(chance) | random_rules(chance)
    if kind == "dates":
        return {"dates": [str(day) for day in chance.sample(DAYS, 40)]}
    if kind == "months":
        inner = {chance.choice(["weekdays", "monthdays", "ultimos"]): [{"days": [chance.randint(1, 7)]}]}
        return {"months": [{"months": chance.sample(range(1, 13), 4), **inner}]}
    if kind == "repetitions":
        first = f"{YEAR - 1}-{chance.choice(['01-31', '01-05', '01-12'])}"
        return {
            kind: [
                {
                    "from": first,
                    "repetition": chance.choice(["DAILY", "WEEKLY", "MONTHLY"]),
                    "step": chance.randint(1, 3),
                }
            ]
        }
    if kind == "nth":
        nth = {"day": chance.randint(0, 6), "weekOfMonth": chance.randint(1, 4)}
        return {chance.choice(["monthdays", "ultimos"]): [{"weeklyDays": [nth]}]}
    return {kind: [{"days": chance.sample(range(8) if kind == "weekdays" else range(1, 12), chance.randint(1, 3))}]}


def random_export(seed):
    chance = random.Random(seed)
    excludes = chance.choice([None, {"dates": HOLIDAYS}, random_rules(chance)])
    bounds = chance.choice([{}, {}, {"from": f"{YEAR}-02-10", "to": f"{YEAR}-11-20"}])
    entries = CALENDARS | {"Own.calendar": calendar(random_rules(chance), excludes, **bounds)}
    base = chance.choice(["AnyDay", "Weekdays", "BankDays", "Own", "Own"])
    when_holiday = chance.choice(["SUPPRESS", "IGNORE", "NEXTNONWORKINGDAY", "PREVIOUSNONWORKINGDAY"])
    cyclic = {"begin": "06:10:00", "end": "09:10:00", "repeat": chance.choice(["00:45:00", "00:20:30", "01:00:00"])}
    periods = [at("07:10:00", chance.choice([when_holiday, "SUPPRESS"])), cyclic | {"whenHoliday": when_holiday}]
    restriction = random_rules(chance) if base != "Own" and chance.random() < 0.8 else None
    holidays = chance.choice([[], ["Holidays"], ["Holidays", "Weekends"]])
    return entries, schedule("w", base, *periods[: chance.randint(1, 2)], restriction=restriction, holidays=holidays)


def imported_with(entries, plan):
    return from_js7(entries | {"w.workflow": workflow(run("work")), "w.schedule": plan})


def check(entries, plan):
    imported = imported_with(entries, plan)
    assert not todos_of(imported)
    assert starts_of(imported, "w", date(YEAR, 1, 1), date(YEAR, 12, 31)) == as_js7_would(entries, plan)
    return imported


@pytest.mark.parametrize("seed", range(10))
def test_a_year_of_starts_is_js7s(seed):
    check(*random_export(seed))


@pytest.mark.parametrize(
    ("base", "restriction", "when_holiday", "keys"),
    [
        ("BankDays", {"monthdays": [{"days": [3]}], "ultimos": [{"days": [1]}]}, "IGNORE", {"open_day": [3, -1]}),
        ("AnyDay", {"monthdays": [{"days": [1]}]}, "NEXTNONWORKINGDAY", {"rrule": "FREQ=MONTHLY;BYMONTHDAY=1"}),
        ("Weekdays", None, "PREVIOUSNONWORKINGDAY", {"cron": "0 7 * * mon-fri", "if_closed": "previous"}),
    ],
)
def test_usual_schedules_become_rules_and_not_lists_of_dates(base, restriction, when_holiday, keys):
    plan = schedule("w", base, at("07:00:00", when_holiday), restriction=restriction, holidays=["Holidays", "Weekends"])
    (written,) = definitions_of(check(CALENDARS, plan), "workflow")["w"].schedule
    assert keys.items() <= written.written().items()


def test_outside_the_dates_of_a_restriction_the_whole_calendar_counts():
    restriction = {"weekdays": [{"days": [1], "from": f"{YEAR}-03-01", "to": f"{YEAR}-03-31"}]}
    imported = imported_with(CALENDARS, schedule("w", "AnyDay", at("07:00:00"), restriction=restriction))
    months = [start.month for start in starts_of(imported, "w", date(YEAR, 2, 20), date(YEAR, 4, 30))]
    assert (months.count(4), months.count(3) in (4, 5)) == (30, True)


def test_a_schedule_that_is_not_planned_automatically_is_not_active():
    imported = imported_with(CALENDARS, schedule("w", "AnyDay", at("07:00:00")) | {"planOrderAutomatically": False})
    assert not definitions_of(imported, "workflow")["w"].schedule
    assert "is not active in JS7" in imported.report.as_markdown()
