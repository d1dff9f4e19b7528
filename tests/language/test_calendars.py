"""Berlin skips 02:00 to 03:00 on 2027-03-28, and repeats that hour on 2027-10-31."""

import subprocess
import sys
from datetime import date, datetime

import pytest

from orchestration.language import Faults, faults_among, fill, read, restore, starts_between
from orchestration.language.clock_times import parse_clock_time
from orchestration.language.date_rules import has_date

BANK = """\
calendar: bank
timezone: Europe/Berlin
day_starts: "06:00"
holidays: [de-he, XECB]
closed: [2027-12-24, 12-31, 2027-08-02..2027-08-13]
open: [2027-01-09, 2027-08-04]
"""
WORKFLOW = "workflow: w\njobs: {a: x}\nsteps: a\n"


def calendar(keys=""):
    return read(f"calendar: c\ntimezone: Europe/Berlin\n{keys}")[0].definition


def faults(text):
    try:
        return [str(fault) for _, fault in faults_among(read(text), lambda name: None, {})]
    except Faults as error:
        return list(map(str, error.faults))


@pytest.mark.parametrize(
    ("day", "is_open", "reasons"),
    [
        ("2027-01-08", True, []),
        ("2027-01-09", True, ["Closed on Saturdays"]),
        ("2027-03-26", False, ["Good Friday (DE-HE)", "Good Friday (XECB)"]),
        ("2027-05-27", False, ["Corpus Christi (DE-HE)"]),
        ("2027-08-04", True, ["Listed as closed (2027-08-02..2027-08-13)"]),
        ("2027-08-13", False, ["Listed as closed (2027-08-02..2027-08-13)"]),
        ("2029-12-31", False, ["Listed as closed (12-31)"]),
    ],
)
def test_why_a_day_is_closed(day, is_open, reasons):
    bank, day = restore(read(BANK)[0].data), date.fromisoformat(day)
    assert (bank.is_open(day), bank.reasons_to_close(day)) == (is_open, reasons)


def test_days_of_every_year_may_cross_new_year_or_be_the_leap_day():
    days = calendar("weekdays: none\nopen: [12-31..01-01, 02-29]")
    found = [day := date(2027, 6, 1), *(day := days.next_open_day(day) for _ in range(5))]
    assert list(map(str, found[1:])) == ["2027-12-31", "2028-01-01", "2028-02-29", "2028-12-31", "2029-01-01"]
    assert calendar("weekdays: none").previous_open_day(day) is calendar().next_open_day(date.max) is None


@pytest.mark.parametrize("written", ["sun-tue", "[Sunday, mon, TUE]", "'sun, mon - tue'", "sun..tue"])
def test_spellings_of_weekdays(written):
    assert calendar(f"weekdays: {written}").weekdays == {"sun", "mon", "tue"}


@pytest.mark.parametrize(
    ("clock_time", "day", "moment"),
    [
        ("23:00", "01-08", "01-08 23:00+01"),
        ("06:00", "01-08", "01-08 06:00+01"),
        ("05:30", "01-08", "01-09 05:30+01"),
        ("07:00 +1", "01-08", "01-09 07:00+01"),
        ("05:30+1", "01-08", "01-10 05:30+01"),
        ("05:30", "03-27", "03-28 05:30+02"),
        ("02:30", "03-27", "03-28 03:00+02"),
        ("05:30", "10-30", "10-31 05:30+01"),
        ("02:30", "10-30", "10-31 02:30+02"),
    ],
)
def test_a_clock_time_lies_within_the_business_day(clock_time, day, moment):
    found = calendar("day_starts: 06:00").moment_of(parse_clock_time(clock_time), date.fromisoformat(f"2027-{day}"))
    assert found == datetime.fromisoformat(f"2027-{moment}")


def test_a_business_day_never_goes_back_in_the_hour_that_repeats():
    moments = [datetime.fromisoformat(f"2027-10-31 {each}") for each in ("02:29+02", "02:30+02", "02:10+01")]
    assert [calendar("day_starts: 02:30").business_day(each).day for each in moments] == [30, 31, 31]


@pytest.mark.parametrize(
    ("keys", "fault"),
    [
        ("holidays: Germany", "unknown country or market 'Germany'; write a country's code such as DE"),
        ("holidays: DE-XX", "unknown region 'DE-XX' of DE; its regions are BB, BE"),
        ("holidays: XECB-1", "it has no regions"),
        ("closed: 2027-02-30", "there is no day '2027-02-30'"),
        ("closed: 31-12", "write the month first"),
        ("closed: 24.12.2027", "'24.12.2027' is not a date"),
        ("open: 2027-08-13..2027-08-02", "ends before it begins"),
        ("weekdays: mon-fry", "unknown weekday 'fry'"),
        ("day_starts: 0600", "'0600' is not a time of day"),
        ("day_starts: '24:00'", "'24:00' is not a time of day"),
    ],
)
def test_faults_of_a_calendar(keys, fault):
    (found,) = faults(f"calendar: c\ntimezone: UTC\n{keys}")
    assert (found[:7], fault in found) == ("line 3:", True), found


@pytest.mark.parametrize(
    ("keys", "fault"),
    [
        ("calendar: bnak", "unknown calendar 'bnak'; did you mean 'bank'?"),
        ("except: [12-24, audits]", "unknown calendar 'audits'; apply it first"),
        ("except: 2027-13-01", "there is no day '2027-13-01'"),
        ("open_day: 0", "the first open day is 1"),
        ("open_day: 25", "'0 22 * * *' yields no date with calendar 'bank' and open_day '25'"),
        ("from: 2027-01-02, until: 2027-01-03", "yields no date with calendar 'bank' and from '2027-01-02'"),
        ("from: 2027-02-01, until: 2027-01-01", "until (2027-01-01) lies before from (2027-02-01)"),
        ("rrule: 'FREQ=DAILY;BYMONTH=2;BYMONTHDAY=30'", "'FREQ=DAILY;BYMONTH=2;BYMONTHDAY=30' yields no date"),
        ("rrule: 'FREQ=YEARLY;BYWEEKNO=53;BYMONTHDAY=15'", "yields no date"),
        ("rrule: 'FREQ=MONTHLY;BYDAY=53FR'", "a month has at most 5 of each weekday"),
        ("rrule: 'FREQ=WEEKLY;BYDAY=SU'", "yields no date with calendar 'bank' and rrule"),
        ("rrule: 'FREQ=SECONDLY'", "needs FREQ=DAILY, WEEKLY, MONTHLY or YEARLY"),
        ("rrule: 'FREQ=DAILY;INTERVAL=0'", "'0' is not a value for INTERVAL"),
        ("rrule: 'FREQ=DAILY;BYHOUR=3'", "unknown part of a rule 'BYHOUR'"),
        ("rrule: 'FREQ=WEEKLY;INTERVAL=2;BYDAY=FR'", "is counted from a day; give it as `from`"),
    ],
)
def test_faults_of_a_schedule(keys, fault):
    (found,) = faults(f"{WORKFLOW}calendar: bank\nschedule: {{cron: '0 22 * * *', {keys}}}\n---\n{BANK}")
    assert (found[:7], fault in found) == ("line 5:", True), found


def test_without_a_calendar_a_schedule_needs_its_zone_and_has_no_closed_days():
    assert "'timezone' is missing" in faults(WORKFLOW + "schedule: {cron: '@daily'}")[0]
    assert "open_day needs a calendar" in faults(WORKFLOW + "schedule: {cron: '@daily', timezone: UTC, open_day: 1}")[0]


def test_a_schedule_that_has_ended_is_no_fault():
    assert faults(WORKFLOW + "schedule: {cron: '@daily', timezone: UTC, until: 2005-01-01}") == []


@pytest.mark.parametrize(
    ("keys", "expected"),
    [
        ("open_day: -1, days_later: 1", [("04-01 05:00", "03-31")]),
        ("except: [month-ends, 03-01..03-29]", [("03-30 05:00", "03-30")]),
        ("calendar: month-ends, timezone: Asia/Tokyo", [("03-31 22:00", "03-31")]),
        ("rrule: 'rrule:freq=monthly;byday=mo,tu;bysetpos=1;until=20270301'", [("03-01 06:00", "03-01")]),
    ],
)
def test_starts_in_march(keys, expected):
    month_ends = "calendar: month-ends\ntimezone: UTC\nweekdays: none\nopen: 03-31"
    *calendars, workflow = read(
        f"{BANK}---\n{month_ends}\n---\ncalendar: bank\n{WORKFLOW}schedule: {{cron: '0 7 * * *', {keys}}}"
    )
    named = {each.name: each.definition for each in calendars}
    starts = starts_between(restore(workflow.data), named, date(2027, 3, 1), date(2027, 3, 31))
    assert [(f"{each.at:%m-%d %H:%M}", f"{each.order_date:%m-%d}") for each in starts] == expected


def test_a_rule_has_dates_until_the_last_year():
    assert has_date("FREQ=WEEKLY;BYDAY=SA", None, date(2399, 12, 25))


def test_a_text_takes_the_order_date_in_a_format():
    assert fill("in_${order_date:%Y%m%d}.csv $${order_date:%d}", {"order_date": "2027-04-07"}) == (
        "in_20270407.csv ${order_date:%d}"
    )
    (found,) = faults("workflow: w\nsteps: a\njobs: {a: {run: x, env: {A: '${order_date:YYYYMMDD}'}}}")
    assert "'YYYYMMDD' is not a format for a date" in found


def test_the_libraries_for_holidays_and_rules_are_imported_only_when_needed():
    script = f"import sys, orchestration.language as each; each.read({WORKFLOW!r}); print(*sys.modules)"
    modules = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.split()
    assert {"holidays", "dateutil.rrule"}.isdisjoint(modules)
