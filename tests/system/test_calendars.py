import json
from datetime import UTC, datetime, timedelta

from tests.support.flows import Order
from tests.support.waiting import until


def store_calendar(flow, **keys):
    flow.system.apply({"calendar": flow.id, "timezone": "Europe/Berlin", "holidays": "DE-HE", **keys})


def submit_for(flow, day):
    return Order(flow.system, flow.system.api("/orders", {"workflow": flow.name, "order_date": day})["id"])


def test_a_job_knows_the_open_days_around_its_date(flow):
    job = {"run": "echo $ORCHMON_PREVIOUS_DATE $ORCHMON_NEXT_DATE $NAME", "env": {"NAME": "in_${order_date:%Y%m%d}"}}
    flow.define(["A"], {"A": job})
    assert submit_for(flow, "2026-04-07").reaches("finished").log() == "2026-04-06 2026-04-08 in_20260407\n"
    store_calendar(flow)
    flow.define(["A"], {"A": job}, calendar=flow.id)
    assert submit_for(flow, "2026-04-07").reaches("finished").log() == "2026-04-02 2026-04-08 in_20260407\n"
    store_calendar(flow, closed="2026-04-08")
    assert submit_for(flow, "2026-04-07").reaches("finished").log() == "2026-04-02 2026-04-09 in_20260407\n"


def test_a_schedule_starts_as_soon_as_its_calendar_opens(flow):
    today = datetime.now(UTC).date()
    store_calendar(flow, closed=f"{today - timedelta(days=1)}..{today + timedelta(days=2)}")
    flow.define(["A"], calendar=flow.id, schedule={"cron": "* * * * * *", "overlap": "skip"})
    assert flow.system.api(f"/starts?workflow={flow.name}")["items"][0]["order_date"] > str(today + timedelta(days=2))
    store_calendar(flow, open="01-01..12-31")
    until(lambda: flow.ran, "the scheduled order")
    assert flow.system.call("/definitions/remove", {"name": flow.id})[0] == 409
    flow.system.api("/definitions/remove", {"name": flow.name})
    flow.system.api("/definitions/remove", {"name": flow.id})


def test_the_api_and_the_commands_list_starts_days_and_orders_by_date(flow):
    system = flow.system
    store_calendar(flow, day_starts="06:00")
    flow.define(["A"], calendar=flow.id, schedule={"cron": "30 0 * * *", "until": "2025-12-31"})
    starts = system.items(f"/starts?workflow={flow.name}&from=2025-04-17&until=2025-04-22")
    assert [(each["at"], each["order_date"]) for each in starts] == [
        ("2025-04-18T00:30:00+02:00", "2025-04-17"),
        ("2025-04-23T00:30:00+02:00", "2025-04-22"),
    ]
    listed = system.command("starts", flow.name, "--from", "2025-04-17", "--until", "2025-04-22", "--json")
    assert json.loads(listed.stdout) == starts
    assert system.call("/starts?from=2027-02-01&until=2027-01-01")[0] == 422
    assert system.call("/starts?workflow=no/such")[0] == 404

    (day,) = system.items(f"/calendars/days?name={flow.id}&from=2025-04-18&until=2025-04-18")
    assert day == {"date": "2025-04-18", "open": False, "reasons": ["Good Friday (DE-HE)"]}
    assert "2025-04-18\tGood Friday (DE-HE)\n" in system.command("calendars", flow.id, "--year", "2025").stdout
    assert json.loads(system.command("calendars", "--json").stdout) == system.items("/calendars")

    first, _ = (submit_for(flow, each).reaches("finished") for each in ("2001-02-03", "2001-02-04"))
    assert [each["id"] for each in system.items("/orders?order_date=2001-02-03")] == [first.id]
    assert system.command("orders", "--order-date", "2001-02-03", "--ids").stdout == f"{first.id}\n"
