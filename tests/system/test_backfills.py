"""Backfills, planned starts and overruns in a running installation with several workers."""

from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

from tests.support.waiting import until


def orders_of(flow):
    return flow.system.items(f"/orders?workflow={flow.name}")[::-1]


def test_each_date_runs_once_though_it_is_asked_for_at_once_and_a_worker_dies(flow, system):
    doomed = system.worker(f"{flow.id}-b", f"{flow.id}-no-jobs")
    flow.define(["A"], {"A": flow.job("A", then="echo $ORCHMON_ORDER_DATE >> dates")})
    asked = {"workflow": flow.name, "from": "2026-03-01", "until": "2026-03-05"}
    with ThreadPoolExecutor() as threads:
        replies = list(threads.map(lambda _: system.api("/backfills", asked), range(4)))
    (begun,) = [each for each in replies if each["id"]]
    until(lambda: len(flow.lines("dates")) >= 2, "the first dates")
    doomed.kill()
    until(lambda: system.api(f"/backfills/{begun['id']}")["state"] == "finished", "the backfill")
    assert flow.lines("dates") == [each["order_date"] for each in orders_of(flow)] == begun["dates"]
    assert len(begun["dates"]) == 5


def test_a_start_that_is_brought_forward_as_it_comes_due_has_one_order(flow, system):
    flow.define(["A"], schedule={"cron": "* * * * * *", "timezone": "UTC", "missed": "all"})
    first = datetime.now(UTC).replace(microsecond=0) + timedelta(seconds=1)
    times = [first + timedelta(seconds=number) for number in range(3)]
    for moment in times:
        until(lambda: datetime.now(UTC) >= moment, "the start's time")  # noqa: B023
        status, _ = system.call("/plan/start", {"workflow": flow.name, "planned_start": moment.isoformat()})
        assert status in (200, 409)

    def reasons():
        return [system.items(f"/orders/{each['id']}/events")[0]["data"]["reason"] for each in orders_of(flow)]

    def reason_for(moment):
        return f"for {moment:%F %T}".removesuffix(":00") + " UTC"

    until(lambda: reason_for(times[-1] + timedelta(seconds=1)) in reasons(), "the start after them")
    system.api("/workflows/disable", {"workflow": flow.name})
    made = reasons()
    assert [made.count(reason_for(moment)) for moment in times] == [1, 1, 1]


def test_a_worker_warns_of_an_overrun_while_the_job_runs(flow):
    job = flow.job("A", then="until [ -e go ]; do sleep 0.1; done", warn_after="200ms")
    order = flow.start(["A"], {"A": job})
    (warning,) = until(order.notifications, "the warning")
    assert (warning["type"], warning["text"]) == ("warning", "A has been running for more than 200ms")
    (flow.folder / "go").touch()
    assert order.rest() == "finished successful"
