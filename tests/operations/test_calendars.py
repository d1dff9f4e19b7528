"""The clock begins on Monday, 2027-03-01, at 12:00 UTC."""

from datetime import date, datetime

import pytest

from orchestration import language
from orchestration.models import NextStart, Order
from orchestration.operations import definitions, schedules, waits
from orchestration.operations.deploying import deploy
from orchestration.operations.submit import Submission, submit
from orchestration.principal import SYSTEM, Principal
from orchestration.queries.paging import PageRequest
from orchestration.queries.starts import StartFilter, list_starts
from orchestration.refusals import WrongState


def apply(text, **options):
    return definitions.apply(language.read(text), SYSTEM, **options)


def calendar(keys="", zone="UTC"):
    """Returns the notes that applying it gives."""
    return apply(f"calendar: bank\ntimezone: {zone}\n{keys}")[0].notes


def workflow(keys, name="close"):
    return apply(f"workflow: {name}\ncalendar: bank\njobs: {{a: 'true'}}\nsteps: a\n{keys}")


def tick():
    while schedules.fire_due():
        pass
    return [order.order_date.day for order in Order.objects.order_by("id")]


def run_until(clock, day, hour=23):
    """Fires each start on time, and returns the days of the month of all orders."""
    end = f"2027-03-{day:02}T{hour:02}:00:00+00:00"
    tick()
    while (due := NextStart.objects.get().due_at.isoformat()) <= end:
        clock.set(due)
        tick()
        assert NextStart.objects.get().due_at.isoformat() > due
    clock.set(end)
    return tick()


def test_closed_days_are_neither_orders_nor_missed_times(orchestrator, clock, notices):
    calendar("closed: 2027-03-02..2027-03-04\nday_starts: '06:00'")
    workflow("schedule: {cron: '30 0 * * *', missed: all}")
    assert (run_until(clock, 9), notices) == ([1, 5, 8], [])
    workflow("schedule: {cron: '30 0 * * *'}")
    clock.set("2027-03-16T12:00Z")
    assert tick() == [1, 5, 8, 15]
    assert "missed 4 times: 2027-03-10 00:30; 2027-03-11 00:30; 2027-03-12 00:30; 2027-03-13 00:30" in notices[0].text


def test_an_edit_counts_at_once_and_keeps_a_start_that_is_due(orchestrator, clock, notices):
    calendar("closed: 2027-03-02")
    workflow("schedule: {cron: '0 22 * * *'}")
    clock.set("2027-03-01T22:00:01Z")
    calendar("closed: 2027-03-03")
    assert tick() == [1]
    calendar("closed: [2027-03-03, 2027-03-04]")
    assert (run_until(clock, 5), notices) == ([1, 2, 5], [])


def test_opening_a_day_whose_time_has_passed_starts_nothing(orchestrator, clock, notices):
    calendar("closed: 2027-03-01")
    workflow("schedule: {cron: '0 22 * * *', missed: all}")
    run_until(clock, 1)
    calendar()
    assert (run_until(clock, 2), notices) == ([2], [])


@pytest.mark.parametrize(
    ("if_closed", "closed_at_first", "edited", "orders", "note"),
    [
        ("previous", True, (5, 9), [4, 12], "2027-03-05 22:00 UTC is left out: it ran at 2027-03-04 22:00 UTC"),
        ("previous", False, (5, 9), [4, 12], "moved to 2027-03-04 22:00 UTC, which has passed, so it runs at once"),
        ("next", False, (5, 23), [5, 12], "2027-03-08 22:00 UTC is left out"),
        ("next", True, (6, 9), [5, 12], "moved to 2027-03-05 22:00 UTC, which has passed"),
    ],
)
@pytest.mark.parametrize("edits", [1, 2, 3])
def test_a_start_that_an_edit_moves_across_the_present_runs_once(
    orchestrator, clock, notices, if_closed, closed_at_first, edited, orders, note, edits
):
    texts = ["closed: 2027-03-05", ""] if closed_at_first else ["", "closed: 2027-03-05"]
    calendar(texts[0])
    workflow(f"schedule: {{cron: '0 22 * * fri', if_closed: {if_closed}}}")
    run_until(clock, *edited)
    assert note in calendar(texts[1])[0]
    for number in range(2, edits + 1):
        calendar(texts[number % 2])
    assert (run_until(clock, 13), notices) == (orders, [])


def test_a_daily_schedule_runs_on_a_day_that_is_opened_again(orchestrator, clock):
    calendar("closed: 2027-03-03")
    workflow("schedule: {cron: '0 22 * * *', if_closed: previous}")
    run_until(clock, 2)
    assert (calendar(), run_until(clock, 4)) == ([], [1, 2, 3, 4])


@pytest.mark.parametrize("zones", [("Europe/Berlin", "America/New_York"), ("America/New_York", "Europe/Berlin")])
def test_a_new_zone_gives_each_day_one_order(orchestrator, clock, zones):
    calendar(zone=zones[0])
    workflow("schedule: {cron: '0 15 * * *'}")
    run_until(clock, 2, hour=17)
    calendar(zone=zones[1])
    assert run_until(clock, 3) == [1, 2, 3]


def test_a_stored_time_that_has_become_a_holiday_does_not_fire(orchestrator, clock, notices):
    calendar("closed: 2027-03-01")
    workflow("schedule: {cron: '0 22 * * *'}")
    NextStart.objects.update(due_at="2027-03-01T22:00Z")
    assert (run_until(clock, 2), notices) == ([2], [])


def test_a_dry_run_changes_no_start(orchestrator, clock):
    calendar()
    workflow("schedule: {cron: '0 22 * * *'}")
    (applied,) = apply("calendar: bank\ntimezone: UTC\nweekdays: none", dry_run=True)
    assert applied.notes == ["close: the schedule '0 22 * * *' has no start left."]
    calendar("closed: 2027-03-02")
    assert run_until(clock, 3) == [1, 3]


def test_an_order_is_for_the_business_day_of_its_start(orchestrator, clock):
    calendar("day_starts: '06:00'", zone="Pacific/Honolulu")  # It is 02:00 there.
    workflow("")
    later = Submission("close", start_at=datetime.fromisoformat("2027-03-01T16:00Z"))
    submit([Submission("close"), later, Submission("close", order_date=date(2027, 3, 9))], SYSTEM)
    assert tick() == [28, 1, 9]


def test_a_calendar_is_removed_only_when_nothing_names_it(orchestrator):
    calendar()
    workflow("")
    with pytest.raises(WrongState, match="close uses the calendar bank"):
        definitions.remove("bank", SYSTEM)
    with pytest.raises(WrongState, match="close uses the calendar bank"):
        deploy([], SYSTEM, prune=["bank"])
    assert deploy([], SYSTEM, prune=["*"]).removed == [("calendar", "bank"), ("workflow", "close")]
    with pytest.raises(language.Faults, match="line 2: unknown calendar 'bank'"):
        workflow("")
    calendar()
    assert workflow("")[0].changed


def test_pages_of_starts_leave_none_out(orchestrator):
    calendar(zone="Europe/Berlin")
    for name in "abc":
        workflow("schedule: {cron: '30 * * * *', if_closed: run}", name)
    wanted, found, cursor = StartFilter(first=date(2027, 10, 31), last=date(2027, 10, 31)), [], None
    while cursor or not found:
        page = list_starts(SYSTEM, wanted, PageRequest(2, cursor))
        found, cursor = found + [(each.at.timestamp(), each.workflow) for each in page.items], page.next
    assert (len(found), found) == (3 * 25, sorted(set(found)))


def missed_deadlines(notices):
    while waits.end_due_waits():
        pass
    return [each.text for each in notices]


@pytest.mark.parametrize(
    ("start", "deadline"),
    [
        ("2027-03-01T23:00+01", "2027-03-02T05:30+01"),
        ("2027-03-27T23:00+01", "2027-03-28T05:30+02"),
        ("2027-10-30T23:00+02", "2027-10-31T05:30+01"),
    ],
)
def test_a_clock_deadline_comes_on_the_next_morning(orchestrator, clock, notices, start, deadline):
    clock.set(start)
    calendar("day_starts: '06:00'", zone="Europe/Berlin")
    workflow("deadline: '05:30'")
    submit([Submission("close")], SYSTEM)
    clock.set(deadline)
    clock.advance(-1)
    assert missed_deadlines(notices) == []
    clock.advance(1)
    assert missed_deadlines(notices) == ["Not finished by its deadline of 05:30"]


@pytest.mark.parametrize(("who", "errors"), [("ada", 0), ("order 17", 1), ("schedule", 1)])
def test_an_order_that_begins_after_its_deadline_is_late_unless_a_person_made_it(
    orchestrator, clock, notices, who, errors
):
    calendar()
    workflow("deadline: '14:00'\nschedule: {cron: '0 13 * * *'}")
    clock.advance(3 * 3600)
    tick() if who == "schedule" else submit([Submission("close")], Principal(who))
    assert (Order.objects.count(), len(missed_deadlines(notices))) == (1, errors)


def test_a_clock_deadline_before_every_start_is_refused(orchestrator):
    calendar("day_starts: '06:00'")
    with pytest.raises(language.Faults, match=r'line 5: deadline: "07:00" does not come after.*write "07:00 \+1"'):
        workflow("deadline: '07:00'\nschedule: {cron: '0 23 * * *'}")
    with pytest.raises(language.Faults, match=r'write "05:30 \+2"'):
        workflow("deadline: '05:30'\nschedule: {cron: '0 23 * * *', days_later: 2}")
    workflow("deadline: '07:00'\nschedule: [{cron: '0 23 * * *'}, {cron: '30 6 * * mon'}]")
    workflow("deadline: '05:30'\nschedule: {cron: '0 23 * * *'}")
    with pytest.raises(WrongState, match="This would break the deadline of close"):
        calendar()
