"""Orders run, stop on a failure, and obey operators."""

from datetime import UTC, datetime, timedelta

import pytest

from tests.support.flows import Order
from tests.support.waiting import alive, until

OK, CANCELLED = "finished successful", "cancelled failed"
UNTIL_GO = "until [ -e go ]; do sleep .05; done"


def test_jobs_run_in_order(flow):
    order = flow.start(["A", "B", "C"])
    assert (order.rest(), flow.ran) == (OK, "ABC")
    assert order.states() == [("A", "succ"), ("B", "succ"), ("C", "succ")]


@pytest.mark.parametrize(
    ("options", "ran"), [({}, "ABBCD"), ({"at": "A"}, "ABABCD"), ({"at": "D"}, "ABD"), ({"skip": True}, "ABCD")]
)
def test_resume_at_the_same_an_earlier_or_a_later_step(flow, options, ran):
    order = flow.start(["A", "B", "C", "D"], {"B": [3, 0]})
    assert (order.rest(), flow.ran, order.runs()[-1]["return_code"]) == ("failed", "AB", 3)
    assert (order.do("resume", **options).rest(), flow.ran) == (OK, ran)


def test_resume_with_new_variables(flow):
    order = flow.start(["A"], {"A": {"run": "exit $code"}}, variables={"code": "1"}).reaches("failed")
    assert order.refuses("resume", variables={"other": "0"})
    assert (order.do("resume", variables={"code": "0"}).rest(), order.get()["variables"]) == (OK, {"code": "0"})


def test_an_order_keeps_its_version_until_resumed_on_the_latest(flow):
    order = flow.start(["A", "B"], {"B": [1]}).reaches("failed")
    flow.define(["A", "B", "C"])
    assert (order.do("resume").rest(), flow.ran) == ("failed", "ABB")
    assert (order.do("resume", latest=True).rest(), flow.ran, order.get()["version"]) == (OK, "ABBBC", 2)


def test_a_failed_order_can_be_suspended_then_cancelled(flow):
    order = flow.start(["A", "B"], {"A": [1]}).reaches("failed")
    assert (order.do("suspend").rest(), flow.errors()) == ("suspended", [])
    assert order.do("cancel", reason="not needed today").rest() == CANCELLED
    assert (order.refuses("resume"), order.refuses("suspend"), flow.ran) == (True, True, "A")
    assert "not needed today" in order.history()


def test_suspend_lets_the_running_job_end(flow):
    order = flow.start(["A", "B"], {"A": flow.job("A", then=UNTIL_GO)})
    until(lambda: flow.ran, "A to start")
    order.do("suspend")
    (flow.folder / "go").touch()
    assert (order.rest(), order.states(), flow.ran) == ("suspended", [("A", "succ")], "A")
    assert (order.do("resume").rest(), flow.ran) == (OK, "AB")


def test_suspend_with_kill_runs_the_job_again_on_resume(flow):
    order = flow.start(["A", "B"], {"A": flow.job("A", then="[ $n = 1 ] && sleep 100")})
    until(lambda: flow.ran, "A to start")
    assert (order.do("suspend", kill=True).rest(), order.states()) == ("suspended", [("A", "cancelled")])
    assert (order.do("resume").rest(), flow.ran) == (OK, "AAB")


def test_a_ready_run_leaves_no_row_when_suspended_and_a_cancelled_one_when_cancelled(flow):
    order = flow.start(["A"], workstation="nowhere")
    assert (order.do("suspend").rest(), order.states()) == ("suspended", [])
    assert (order.do("resume").do("cancel").rest(), order.states()) == (CANCELLED, [("A", "cancelled")])


def test_cancel_stops_every_process_of_the_job(flow):
    order = flow.start(
        ["A", "B"], {"A": flow.job("A", then="for _ in 1 2; do sleep 100 & echo $! >> pids; done; wait")}
    )
    until(lambda: len(flow.lines("pids")) == 2, "the job's children")
    assert (order.do("cancel").rest(), flow.ran) == (CANCELLED, "A")
    until(lambda: not any(map(alive, flow.lines("pids"))), "the children to end")


def test_cancel_may_let_the_job_end(flow):
    order = flow.start(["A", "B"], {"A": flow.job("A", then=UNTIL_GO)})
    until(lambda: flow.ran, "A to start")
    order.do("cancel", kill=False)
    (flow.folder / "go").touch()
    assert (order.rest(), order.states()) == (CANCELLED, [("A", "succ")])


def test_an_order_waits_for_its_start_time(flow):
    flow.define(["A"])
    times = [datetime.now(UTC) + timedelta(seconds=ahead) for ahead in (3600, 1)]
    orders = (flow.system.api("/orders", {"workflow": flow.name, "start_at": each.isoformat()}) for each in times)
    later, sooner = (Order(flow.system, order["id"]) for order in orders)
    assert (sooner.rest(), later.get()["state"], flow.ran) == (OK, "pending", "A")
    assert datetime.fromisoformat(sooner.runs()[0]["started_at"]) >= times[1]


def test_a_missed_deadline_raises_an_error_and_the_order_goes_on(flow):
    order = flow.start(["A"], {"A": flow.job("A", then=UNTIL_GO)}, deadline="100ms")
    assert [each["type"] for each in until(order.notifications)] == ["error"]
    (flow.folder / "go").touch()
    assert order.rest() == OK


def test_a_repeated_key_gives_the_same_order(flow):
    flow.define(["A"])
    (number,) = {flow.system.api("/orders", {"workflow": flow.name, "key": "invoice-7"})["id"] for _ in range(3)}
    assert (Order(flow.system, number).rest(), len(flow.system.items(f"/orders?workflow={flow.name}"))) == (OK, 1)


def test_a_batch_is_all_or_none_and_a_serial_workflow_keeps_its_order(flow):
    flow.define(["A"], {"A": flow.job("A", then="echo $file >> seen")}, variables={"file": ""}, serial=True)
    bad = [{"workflow": flow.name, "variables": each} for each in ({"file": "x"}, {"other": "y"})]
    assert flow.system.call("/orders/batch", {"orders": bad})[0] == 422
    files = [str(number) for number in range(30)]
    ids = flow.batch([{"file": file} for file in files])
    until(lambda: flow.count("finished") == 30, "the batch")
    assert (ids, flow.lines("seen")) == (sorted(ids), files)


def test_max_parallel_holds_under_load(flow):
    script = "echo + >> seen; sleep .02; echo - >> seen"
    flow.define(["A", "A"], {"A": flow.job("A", then=script)}, max_parallel=2)
    flow.batch([{}] * 12)
    until(lambda: flow.count("finished") == 12, "the batch")
    seen = flow.lines("seen")
    assert max(seen[:end].count("+") - seen[:end].count("-") for end in range(len(seen))) <= 2


def test_a_resubmitted_order_keeps_its_variables_and_date_and_may_start_at_a_label(flow):
    flow.define(["A", "B"], {"B": flow.job("B", then="echo $ORCHMON_ORDER_DATE $x >> seen")}, variables={"x": ""})
    given = {"workflow": flow.name, "order_date": "2026-12-31", "variables": {"x": "kept"}}
    first = Order(flow.system, flow.system.api("/orders", given)["id"]).reaches("finished")
    again = Order(flow.system, flow.system.api(f"/orders/{first.id}/resubmit", {"at": "B"})["id"])
    assert (again.rest(), flow.ran, flow.lines("seen")) == (OK, "ABB", ["2026-12-31 kept"] * 2)


def test_orders_go_on_after_a_stop_and_a_start(new_system, set_up, tmp_path):
    system = new_system(set_up=set_up)
    flow = system.flow(tmp_path)
    order = flow.start(["A", "B", "C"], {"A": flow.job("A", then=UNTIL_GO), "B": [1, 0]})
    until(lambda: flow.ran, "A to start")
    system.up.terminate()
    (flow.folder / "go").touch()
    assert system.up.wait(45) == 0
    system.start_up()
    assert (order.rest(), order.do("resume").rest(), flow.ran) == ("failed", OK, "ABBC")
