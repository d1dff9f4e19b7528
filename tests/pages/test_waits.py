"""What the pages say of a `wait`, and what can be done about it there."""

import json
from datetime import date

import pytest

from orchestration.models import Order, Workflow
from orchestration.operations import conditions, events, workflows, workstation_waits
from orchestration.principal import Principal
from orchestration.queries.workflow_map import map_of
from orchestration.refusals import Invalid
from tests.operations.test_conditions import UP, settle, states, waiting_for

TESTER = Principal("tester")


def test_why_follows_the_awaited_workflow(page_client, orchestrator):
    orchestrator.apply(f"{UP}schedule: {{cron: 0 22 * * *, timezone: UTC}}\n---\n{waiting_for('{workflow: up}')}")
    (order,) = orchestrator.submit("down")
    settle()
    assert page_client.why(order) == "Waits for up: its order for 2027-03-01 starts in 10 h"
    workflows.disable("up", TESTER)
    assert "up is disabled and has no order for 2027-03-01. Enable it" in page_client.why(order)
    workflows.enable("up", TESTER)
    (up,) = orchestrator.submit("up")
    orchestrator.work("no")
    assert page_client.why(order) == f"Waits for up: its order {up} is failed"
    assert f'href="/orders/{up}/"' in page_client.html(f"/orders/{order}/")


@pytest.mark.parametrize(
    ("condition", "expected"),
    [
        ("{event: go}", "Waits for the event go: not posted for 2027-03-01 yet"),
        ("{time: 10m}", "Waits for 10m to pass: it goes on in 10 min"),
        ("{file: '/in/${order_date:%d}'}", "Waits for the file /in/01: not looked for yet"),
        ("[{time: 1h}, {command: x, workstation: far}]", "Waits for the command `x` and 1 more: no workstation in far"),
    ],
)
def test_why_names_what_is_missing(page_client, orchestrator, condition, expected):
    orchestrator.apply(waiting_for(condition))
    assert page_client.why(*orchestrator.submit("down")).startswith(expected)


def test_a_missing_workstation_is_announced_once(page_client, orchestrator, clock):
    orchestrator.apply(waiting_for("{file: /in/x, workstation: far}"))
    (order,) = orchestrator.submit("down")
    for seconds, times in ((60, 0), (300, 1), (300, 1)):
        clock.advance(seconds)
        workstation_waits.announce_missing_workstations()
        assert page_client.text(f"/orders/{order}/").count("but no workstation in 'far' is online") == times


def test_a_release_dialog_passes_no_wait_that_it_did_not_show(page_client, orchestrator):
    orchestrator.apply("workflow: w\njobs: {z: x}\nsteps: [{wait: {event: one}}, {wait: {event: two}}, z]")
    (order,) = orchestrator.submit("w")
    url = f"/orders/release/?id={order}"
    assert "It goes on without the event one" in page_client.text(url)
    assert "the order waits at wait for the event two" in page_client.text(url)
    stale = page_client.open(url)
    events.post("one", None, TESTER)
    settle()
    assert "The order has moved on" in page_client.press(url, stale)
    page_client.confirm(url, reason="agreed by phone")
    assert "Released from the wait for the event two: “agreed by phone”" in page_client.text(f"/orders/{order}/")
    assert "does not stand at a `wait`" in page_client.refusal(url)


def test_resubmitting_offers_the_orders_that_it_let_through(page_client, orchestrator):
    orchestrator.apply("---\n".join([UP, waiting_for("{workflow: up}"), waiting_for("{workflow: down}", "last")]))
    up, down, last = (orchestrator.submit(name)[0] for name in ("up", "down", "last"))
    (unrelated,) = orchestrator.submit("up", order_date=date(2027, 1, 1))
    while orchestrator.work() or conditions.wake_waiters():
        pass
    url = f"/orders/resubmit/?id={up}"
    assert f"let through down #{down}, for 2027-03-01 last #{last}, for 2027-03-01" in page_client.text(url)
    assert "Select a valid choice" in page_client.confirm(url, also=[unrelated])
    page_client.confirm(url, also=[down, last])
    new = Order.objects.filter(id__gt=unrelated).values_list("id", flat=True)
    assert states(*new) == "running waiting waiting"


def test_the_map_shows_both_sides(page_client, orchestrator):
    middle = "workflow: middle\njobs: {z: x}\nsteps: [{wait: [{workflow: up, job: a}, {file: /in/x}]}, z, {post: go}]\n"
    orchestrator.apply("---\n".join([UP, middle, waiting_for("{event: go}")]))
    expected = "It depends on up waits for the job a of up waits for the file /in/x middle These depend on it down"
    assert expected in page_client.text("/workflows/middle/")
    assert "It depends on middle waits for the event go" in page_client.text("/workflows/down/")


@pytest.mark.parametrize("other_events", [0, 30])
@pytest.mark.parametrize("name", ["Zürich", 'say "so"', "back\\slash", "100%_done"])
def test_the_map_finds_neighbours_whatever_their_names_hold(orchestrator, name, other_events):
    posts = [{"post": name}, *({"post": f"other-{number}"} for number in range(other_events))]
    documents = [
        {"workflow": name, "steps": ["a", *posts]},
        {"workflow": "by-call", "steps": [{"call": name}, "a"]},
        {"workflow": "by-event", "steps": [{"wait": {"event": name}}, "a"]},
        {"workflow": "by-job", "steps": [{"wait": {"workflow": name, "job": "a"}}, "a"]},
        {"workflow": "by-trigger", "trigger": {"workflow": name}, "steps": ["a"]},
        {"workflow": "unrelated", "description": name, "steps": [{"wait": {"event": "else"}}, "a"]},
    ]
    orchestrator.apply("\n---\n".join(json.dumps(each | {"jobs": {"a": "x"}}) for each in documents))

    after = map_of(TESTER, Workflow.objects.get(name=name)).after
    before = map_of(TESTER, Workflow.objects.get(name="by-event")).before

    assert [link.workflow.name for link in after] == ["by-call", "by-event", "by-job", "by-trigger"]
    assert [link.workflow.name for link in before] == [name]


def test_an_event_without_a_date_is_for_the_waiters_business_day(orchestrator):
    late = "calendar: late\ntimezone: UTC\nday_starts: '18:00'\nweekdays: mon-sun\n"
    orchestrator.apply(f"{late}---\n{waiting_for('{event: go}')}calendar: late\n")
    assert events.post("go", None, TESTER).order_date == date(2027, 2, 28)
    orchestrator.apply(waiting_for("{event: go}", "other"))
    with pytest.raises(Invalid, match="Give a date: 2027-02-28 or 2027-03-01"):
        events.post("go", None, TESTER)
