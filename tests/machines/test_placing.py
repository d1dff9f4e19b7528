"""Which workstation takes a run."""

from tests.machines.helpers import change_rows
from tests.support.waiting import until


def where(order):
    return [run["workstation"] for run in order.reaches("finished").runs()]


def test_a_pool_shares_its_work(system, flow, name):
    workers = [system.worker(each, name) for each in (f"{name}-a", f"{name}-b")]
    for job, action in (("A", "restart"), ("B", "failover")):
        twice = flow.job(job, 1, 0, workstation=name, recovery={"on_failure": action})
        assert len(set(where(flow.start([job], {job: twice})))) == (1 if action == "restart" else 2)

    helped = flow.job("C", 1, 0, recovery=f"rerun after {name}-b#R")
    assert where(flow.start(["C"], {"C": helped})) == ["local", f"{name}-b", "local"]

    jobs = {job: {"run": f"echo $ORCHMON_ORDER-{job} >> {flow.folder}/seen"} for job in "ABC"}
    flow.define(["A", "B", "C"], jobs, workstation=name)
    ids = flow.batch([{}] * 300)
    until(lambda: flow.count("finished") == 303, "all orders")
    assert sorted(flow.lines("seen")) == sorted(f"{number}-{job}" for number in ids for job in "ABC")

    assert system.end(workers[1]) == 0
    alone = flow.job("D", 1, 0, workstation=name, recovery={"on_failure": "failover"})
    assert where(flow.start(["D"], {"D": alone})) == [f"{name}-a"] * 2


def test_slots_and_draining_hold_runs_back(system, flow, hold, name):
    worker = system.worker(name, name, slots=2)
    first, second = hold(name), hold(name)
    third = flow.start(["A"], workstation=name)
    assert flow.start(["B"]).rest() == "finished successful"
    assert third.states() == [("A", "ready")]
    first.release()
    assert third.rest() == "finished successful"

    system.api("/workstations/drain", {"workstation": name})
    assert flow.start(["B"]).rest() == "finished successful"
    waiting = flow.start(["C"], workstation=name)
    second.release()
    assert second.order.rest() == "finished successful"
    system.stop(worker)
    system.worker(name, name)
    assert flow.start(["B"]).rest() == "finished successful"
    assert waiting.states() == [("C", "ready")]
    system.api("/workstations/undrain", {"workstation": name})
    assert waiting.rest() == "finished successful"


def test_a_run_that_nobody_can_take_is_announced_once(system, flow, name):
    old, young = flow.start(["A"], workstation=name), flow.submit()
    change_rows(system, f"UPDATE orchestration_run SET created_at = '2020-01-01 00:00:00' WHERE order_id = {old.id}")
    system.worker(f"{name}-elsewhere", "elsewhere")  # A worker checks for this as soon as it starts.
    (told,) = until(old.notifications, "the notification")
    assert (told["type"], told["final"], told["text"]) == ("error", True, f"No workstation in '{name}' takes work")

    system.worker(name, name)
    assert (old.rest(), young.rest()) == ("finished successful", "finished successful")
    assert (len(old.notifications()), young.notifications()) == (1, [])
