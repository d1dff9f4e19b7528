"""What the Plan page and its report say. It is noon UTC on Monday 1 March 2027."""

import html
import re
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import pytest

from console.pages.plan.axis import Axis
from console.pages.plan.rows import key_of
from orchestration.operations import notes, orders, schedules
from orchestration.principal import Principal
from tests.operations.test_conditions import settle
from tests.pages.page_client import PageClient, words

ANN = Principal("ann")
NIGHT = """
workflow: core/loans
jobs: {book: {run: x, usually: 20m, runbook: "Extend the tablespace: https://wiki.example/db"}}
steps: [book]
---
workflow: core/close
jobs: {close: {run: x, usually: 60m}}
steps: [{wait: {workflow: core/loans}}, close]
---
workflow: pay/salaries
schedule: {cron: "0 13 * * *", timezone: UTC}
deadline: "16:00"
jobs: {pay: {run: x, usually: 40m}}
steps: [{wait: {workflow: core/close}}, pay]
"""
POLLER = "workflow: edi/poll\nschedule: {cron: '*/5 * * * *', timezone: UTC}\njobs: {poll: x}\nsteps: [poll]"


@pytest.fixture
def failed(orchestrator):
    """The order of core/loans, which has failed while core/close waits for it."""
    orchestrator.apply(NIGHT)
    (order,) = orchestrator.submit("core/loans")
    orchestrator.submit("core/close"), settle(), orchestrator.work("tablespace USERS is full")
    return order


def row_of(markup, workflow):
    return re.search(rf'<tr id="row-{key_of(workflow)}".*?</tr>', markup, re.DOTALL)[0]


def button(markup, label):
    """Returns the address of the dialog that the button opens."""
    return html.unescape(re.search(rf'hx-get="([^"]*)"[^>]*(>{label}<|aria-label="{label}")', markup)[1])


def workflows_in(markup):
    return re.findall(r'<div class="name" title="(.*?)"', markup)


def test_a_failure_has_a_card_and_leads_the_group_of_its_deadline(page_client, failed):
    notes.add_to_order(failed, ANN, "the DBA is on it")
    markup = page_client.html("/plan/")
    text = words(markup)
    assert "Resume core/loans by 14:00" in text
    assert "or pay/salaries misses 16:00. That leaves 2 hours. It holds up 2 workflows." in text
    assert "Leads to pay/salaries by 16:00" in text
    assert workflows_in(markup) == ["core/loans", "core/close", "pay/salaries"]
    loans = row_of(markup, "core/loans")
    assert "tablespace USERS is full" in loans
    assert "the DBA is on it" in loans
    assert 'href="https://wiki.example/db"' in loans
    assert "Waits for core/loans, which has failed" in words(row_of(markup, "core/close"))
    assert "Ends 14:00 if core/loans resumes now · due 16:00" in words(row_of(markup, "pay/salaries"))


def test_a_late_arrival_has_a_card_that_names_it(page_client, orchestrator, clock):
    orchestrator.apply("workflow: visa\njobs: {a: {run: x, usually: 30m}}\nsteps: [{wait: {event: file}}, a]")
    report = "workflow: report\ndeadline: 2h\njobs: {a: {run: x, usually: 1h}}\nsteps: [{wait: {workflow: visa}}, a]"
    orchestrator.apply(report)
    (visa,) = orchestrator.submit("visa")
    orchestrator.submit("report"), settle()
    assert "must start by 12:30" in page_client.text("/plan/")
    clock.advance(50 * 60)
    text = page_client.text("/plan/")
    assert f"report will miss 14:00 by 20 minutes or more Order {visa} of visa waits for the event file" in text
    assert "At risk: due 14:00 · ends 14:20 at best" in text


def test_times_are_in_the_viewers_zone(page_client, failed):
    page_client.client.cookies["zone"] = "Asia/Kolkata"
    assert "Resume core/loans by 19:30" in page_client.text("/plan/")


@pytest.mark.parametrize(
    ("now", "card", "row"),
    [
        ("14:20", "Resume core/loans now", "At risk: due 16:00 · ends 16:20 if core/loans resumes now"),
        ("16:10", "as pay/salaries has missed 16:00", "Late: was due 16:00"),
    ],
)
def test_once_it_is_too_late_no_time_to_resume_by_is_given(page_client, failed, clock, now, card, row):
    clock.set("2027-03-01T13:00:00Z"), schedules.fire_due(), settle()
    clock.set(f"2027-03-01T{now}:00Z")
    markup = page_client.html("/plan/")
    assert card in words(markup)
    assert row in words(row_of(markup, "pay/salaries"))
    assert "Resume by" not in markup
    assert f"Leads to pay/salaries by 16:00 · {row.partition(':')[0]}" in words(markup)


def test_each_rows_button_opens_the_dialog_for_that_row(page_client, failed, orchestrator):
    def press(workflow, label):
        return page_client.confirm(button(row_of(page_client.html("/plan/"), workflow), label))

    assert press("pay/salaries", "Skip").startswith("Skipped")
    assert "Its start at 13:00 was skipped" in page_client.text("/plan/")
    assert press("pay/salaries", "Undo skip").startswith("Undid")
    assert press("pay/salaries", "Hold").startswith("Held")
    assert words(row_of(page_client.html("/plan/"), "pay/salaries")).startswith("Held")
    assert press("core/close", "Release").startswith("Released")
    assert press("core/loans", "Resume").startswith("Resumed")
    assert orchestrator.states([failed]) == ["running"]
    tomorrow = row_of(page_client.html("/plan/?date=2027-03-02"), "pay/salaries")
    assert page_client.confirm(button(tomorrow, "Start now")).startswith("Brought forward")


def test_a_viewer_gets_no_button(failed):
    assert "<button" not in PageClient("viewer").html("/plan/").partition("<main")[2].partition("</main>")[0]


def test_a_missed_date_offers_its_backfill(page_client, orchestrator, clock):
    orchestrator.apply(
        "workflow: w\nschedule: {cron: '0 13 * * *', timezone: UTC, missed: skip}\njobs: {a: x}\nsteps: a"
    )
    clock.set("2027-03-02T12:00:00Z"), schedules.fire_due()
    row = row_of(page_client.html("/plan/?date=2027-03-01"), "w")
    assert "Missed w No order was made at 13:00" in words(row)
    assert "1 order for 1 date" in page_client.text(button(row, "Backfill"))


def test_many_starts_are_one_row_that_opens(page_client, orchestrator, clock):
    clock.set("2027-02-28T23:59:00Z"), orchestrator.apply(POLLER)
    for minute in range(0, 40, 5):
        clock.set(f"2027-03-01T00:{minute:02}:00Z"), schedules.fire_due()
        orchestrator.work("no route" if minute == 25 else "")
    markup = page_client.html("/plan/")
    assert workflows_in(markup) == ["edi/poll"]
    assert "7 of 288 edi/poll 1 failed · 280 to come" in words(markup)
    opened = page_client.text(f"/plan/?open={key_of('edi/poll')}")
    assert re.search(r"Failed 00:25 · #\d+ Exit 7: no route .* Planned 00:40 Starts 00:40", opened)
    assert "Starts 277 to 288 of 288" in page_client.text(f"/plan/?open={key_of('edi/poll')}&from=9999")


def test_a_long_plan_begins_with_what_needs_a_look(page_client, failed, orchestrator):
    quiet = "workflow: quiet/{}\nschedule: {{cron: '0 22 * * *', timezone: UTC}}\njobs: {{a: x}}\nsteps: a"
    orchestrator.apply("\n---\n".join(quiet.format(number) for number in range(60)))
    assert len(workflows_in(page_client.html("/plan/"))) == 3
    first = page_client.html("/plan/?show=all")
    more = html.unescape(re.search(r'id="more"[^>]* href="(.*?)"', first)[1])
    assert len({*workflows_in(first), *workflows_in(page_client.html(f"/plan/{more}"))}) == 63
    assert workflows_in(page_client.html("/plan/?q=CORE/")) == ["core/loans", "core/close"]
    assert workflows_in(page_client.html("/plan/?q=*/salaries")) == ["pay/salaries"]
    assert len(workflows_in(page_client.html("/plan/report/"))) == 63


def test_rows_hold_still_while_the_viewer_works_with_them(page_client, failed):
    held = ["core/close", "core/loans"]
    markup = page_client.html("/plan/", **{"X-Rows": ",".join(map(key_of, held))})
    assert workflows_in(markup) == held
    assert "1 new" in words(markup)


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("date=0001-01-01&span=y&show=z&open=1&from=-1&before=99", "Monday 1 March"),
        ("date=1970-01-01", "Thursday 1 January 1970"),
        ("date=2399-12-31&span=near", "Friday 31 December 2399"),
        ("date=x&q=[*", "Monday 1 March"),
    ],
)
@pytest.mark.parametrize("path", ["/plan/", "/plan/report/"])
def test_any_address_gives_a_plan(page_client, failed, path, query, expected):
    assert expected in page_client.text(f"{path}?{query}")


def test_the_report_tells_what_went_wrong_and_what_was_done(page_client, failed, orchestrator, clock):
    orders.resume([failed], ANN, "added a data file")
    for moment in ("12:20", "13:00", "13:30"):
        clock.set(f"2027-03-01T{moment}:00Z"), schedules.fire_due(), settle(), orchestrator.work()
    text = page_client.text("/plan/report/?date=2027-03-01")
    assert re.search("book failed .*tablespace USERS is full.* ann · Resumed: “added a data file”", text)
    assert "3 of 3 done 1 of 1 deadline met" in text
    assert re.search("Met 16:00 with .* hours.* to spare", text), text


@pytest.mark.parametrize(
    ("first", "last", "zone", "labels"),
    [
        ("03-01T21:10", "03-02T01:20", "UTC", "21:00 21:30 22:00 22:30 23:00 23:30 00:00 00:30 01:00 01:30"),
        ("03-01T10:00", "03-01T16:00", "Asia/Kolkata", "15:00 16:00 17:00 18:00 19:00 20:00 21:00 22:00"),
        ("03-27T22:00", "03-28T04:00", "Europe/Berlin", "23:00 00:00 01:00 03:00 04:00 05:00 06:00"),
        ("03-01T10:00", "03-01T10:00", "UTC", "10:00 10:01 10:02 10:03 10:04"),
    ],
    ids=["over midnight", "half an hour off UTC", "as the clocks change", "one moment"],
)
def test_the_axis_has_round_times_of_the_viewers_clock(first, last, zone, labels):
    moments = [datetime.fromisoformat(f"2027-{each}").replace(tzinfo=UTC).timestamp() for each in (first, last)]
    assert " ".join(tick.label for tick in Axis.covering(moments, 0, ZoneInfo(zone)).ticks) == labels
