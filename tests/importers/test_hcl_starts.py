"""A year of the imported schedules' starts, against a day-by-day reading of the run cycles that shares no code with it.

HCL_SEEDS=2000 tries that many streams.
"""

import os
from calendar import monthrange
from datetime import UTC, date, datetime, time, timedelta
from random import Random
from zoneinfo import ZoneInfo

from orchestration import language

from .hcl_export import from_hcl
from .support import definitions_of, todos_of

DAY = timedelta(days=1)
YEAR = [date(2027, 1, 1) + number * DAY for number in range(365)]
AROUND = [YEAR[0] + number * DAY for number in range(-60, 425)]
NAMES = ["MO", "TU", "WE", "TH", "FR", "SA", "SU"]


def written(day):
    return f"{day:%m/%d/%Y}"


class MadeUpStream:
    def __init__(self, rng):
        self.rng = rng
        self.start_of_day = rng.choice([0, 360, 1380])
        self.zone = rng.choice(["Europe/Berlin", "Europe/Berlin", "America/New_York"])
        self.calendars = {name: rng.sample(AROUND, 30) for name in ("HOLIDAYS", "OWN", "SPECIAL")}
        self.free_days = rng.choice(["", "", "OWN", "OWN -sa", "HOLIDAYS -sa -su"])
        self.valid_from = rng.choice([None, None, None, date(2027, 2, 10)])
        self.at = rng.choice([None, self.some_time()])
        self.ons = [self.run_cycle(is_except=False) for _ in range(rng.randint(1, 3))]
        self.excepts = [self.run_cycle(is_except=True) for _ in range(rng.choice([0, 0, 1, 2]))]

    def some_time(self):
        return self.rng.choice([0, 150, 300, 360, 780, 1439]), self.rng.choice([0, 0, 0, 1, 2])

    def works(self, day):
        calendar, *flags = (self.free_days or "HOLIDAYS").split()
        is_weekend = (day.weekday() == 5 and "-sa" not in flags) or (day.weekday() == 6 and "-su" not in flags)
        return not is_weekend and day not in self.calendars[calendar]

    def offset(self, day, count, unit):
        counts = {"DAYS": lambda _: True, "WEEKDAYS": lambda each: each.weekday() < 5, "WORKDAYS": self.works}[unit]
        candidates = (day + number * (DAY if count > 0 else -DAY) for number in range(1, 60))
        return [each for each in candidates if counts(each)][abs(count) - 1]

    def days(self, first, is_except):
        """Returns an item of an ON list, and a test for its days. `first` is the run cycle's VALIDFROM."""
        rng = self.rng
        weekdays, dates = rng.sample(range(7), rng.randint(1, 2 if is_except else 5)), rng.sample(YEAR, 6)
        listed, number, weekday = ",".join(NAMES[each] for each in weekdays), rng.randint(1, 4), rng.randrange(7)
        count, unit = rng.choice([-3, -1, 2]), rng.choice(["DAYS", "WEEKDAYS", "WORKDAYS"])
        shifted = {self.offset(day, count, unit) for day in self.calendars["SPECIAL"]}
        kinds = {
            listed.lower(): lambda day: day.weekday() in weekdays,
            f'"FREQ=WEEKLY;BYDAY={listed};"': lambda day: day.weekday() in weekdays,
            '"FREQ=MONTHLY;INTERVAL=1;BYMONTHDAY=1,15,31"': lambda day: day.day in (1, 15, 31),
            '"FREQ=MONTHLY;BYMONTHDAY=-1"': lambda day: day.day == monthrange(day.year, day.month)[1],
            f'"FREQ=MONTHLY;BYDAY={number}{NAMES[weekday]}"': lambda day: (
                day.weekday() == weekday and (day.day + 6) // 7 == number
            ),
            "SPECIAL": lambda day: day in self.calendars["SPECIAL"],
            f"SPECIAL {count:+} {unit}": lambda day: day in shifted,
            ",".join(map(written, dates)): lambda day: day in dates,
        }
        if first:
            kinds['"FREQ=DAILY;INTERVAL=3"'] = lambda day: (day - first).days % 3 == 0
            kinds['"FREQ=MONTHLY;INTERVAL=2;BYMONTHDAY=20"'] = lambda day: (
                day.day == 20 and (day.month - first.month) % 2 == 0
            )
        if not is_except:
            kinds |= {"EVERYDAY": lambda day: True, "WEEKDAYS": lambda day: day.weekday() < 5}
            kinds |= {"WORKDAYS": self.works, '"FREQ=DAILY;INTERVAL=1;BYWORKDAY"': self.works}
        return rng.choice(list(kinds.items()))

    def run_cycle(self, is_except):
        """Returns its text, its days, and its own times if it has any."""
        rng = self.rng
        first, end = rng.choice([(None, None), (None, None), (date(2027, 1, 13), date(2027, 11, 20))])
        item, has = self.days(first, is_except)
        days = {day for day in AROUND if has(day) and (not first or first <= day < end)}
        rule = "" if first or self.valid_from else rng.choice(["", "", "FDIGNORE", "FDNEXT", "FDPREV"])
        if rule == "FDIGNORE":
            days = set(filter(self.works, days))
        elif rule:
            days = {
                day if self.works(day) else self.offset(day, 1 if rule == "FDNEXT" else -1, "WORKDAYS") for day in days
            }
        validity = f"VALIDFROM {written(first)} VALIDTO {written(end)}" if first else ""
        text, times = f"{'EXCEPT' if is_except else 'ON'} RUNCYCLE R {validity} {item} {rule}", None
        if not is_except and rng.random() < 0.5:
            times = [self.minutes_into_day(at := self.some_time())]
            every = ""
            if rng.random() < 0.3:
                rate, length = rng.choice([20, 45, 120]), rng.choice([120, 400])
                days_later, last = divmod(times[0] + length, 1440)
                times = list(range(times[0], times[0] + length + 1, rate))
                end_time = self.as_text(((last + self.start_of_day) % 1440, days_later))
                every = f"EVERY {rate // 60:02}{rate % 60:02} EVERYENDTIME {end_time}"
            text += f"\n( AT {self.as_text(at)} {every} )"
        return text, days, times

    @staticmethod
    def as_text(at):
        return f"{at[0] // 60:02}{at[0] % 60:02}" + (f" +{at[1]} DAYS" if at[1] else "")

    def minutes_into_day(self, at):
        minutes, days_later = at
        return minutes - self.start_of_day + (days_later + (minutes < self.start_of_day)) * 1440

    @property
    def text(self):
        lines = ["$CALENDAR", *(f"{name} {' '.join(map(written, days))}" for name, days in self.calendars.items())]
        lines += [f"SCHEDULE W#S TIMEZONE {self.zone}", f"FREEDAYS {self.free_days}" if self.free_days else ""]
        lines += [f"VALIDFROM {written(self.valid_from)}" if self.valid_from else ""]
        lines += [text for text, _, _ in self.ons + self.excepts]
        return "\n".join([*lines, f"AT {self.as_text(self.at)}" if self.at else "", ":", "END"])

    def starts(self):
        """Each has its moment and its production day. A day and time that two run cycles have is one instance."""
        excepted = {day for _, days, _ in self.excepts for day in days}
        usual = [self.minutes_into_day(self.at) if self.at else 0]
        instances = {
            (day, minutes)
            for _, days, times in self.ons
            for day in (days - excepted).intersection(YEAR)
            for minutes in times or usual
            if not self.valid_from or day >= self.valid_from
        }
        return [(self.moment(day, minutes), day) for day, minutes in instances]

    def moment(self, day, minutes):
        wall, zone = datetime.combine(day, time()) + timedelta(minutes=self.start_of_day + minutes), ZoneInfo(self.zone)
        while (moment := wall.replace(tzinfo=zone).astimezone(UTC)).astimezone(zone).replace(tzinfo=None) != wall:
            wall += timedelta(minutes=1)  # The clocks skip this time.
        return moment


def test_a_year_of_starts():
    compared = 0
    for seed in range(seeds := int(os.environ.get("HCL_SEEDS", "30"))):
        stream = MadeUpStream(Random(seed))
        start_of_day = f"{stream.start_of_day // 60:02}00"
        imported = from_hcl(stream.text, "Europe/Berlin", start_of_day=start_of_day)
        workflow, calendars = definitions_of(imported, "workflow")["W/S"], definitions_of(imported, "calendar")
        starts = [each[:2] for each in language.starts_between(workflow, calendars, YEAR[0], YEAR[-1])]
        expected = stream.starts()
        assert set(starts) == set(expected), f"seed {seed}"
        assert len(set(expected)) <= len(starts) <= len(expected), f"seed {seed}"  # Skipped times may merge.
        assert all("yields no date" in each for each in todos_of(imported)), f"seed {seed}"
        compared += len(starts)
    assert compared > seeds * 100
