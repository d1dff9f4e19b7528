"""`orchmon submit` inside a job, and when `--wait` returns."""

import pytest

from tests.brokers.watching import celery_worker
from tests.support.waiting import until


@pytest.fixture
def called(system, tmp_path):
    (folder := tmp_path / "called").mkdir()
    return system.flow(folder)


def test_the_new_order_has_the_callers_date_unless_one_is_given(flow, called):
    called.define(["A"], {"A": called.job("A", then="echo $ORCHMON_ORDER_DATE >> dates")})
    submit = f"orchmon submit {called.name} --wait"
    flow.define(["A"], {"A": {"run": f"{submit}\n{submit} --order-date 2026-02-01"}})
    flow.system.api("/orders", {"workflow": flow.name, "order_date": "2026-01-05"})
    until(lambda: flow.count("finished"), "the caller")
    assert called.lines("dates") == ["2026-01-05", "2026-02-01"]


def test_waiting_ends_when_a_failed_grandchild_is_all_that_is_left(flow, called):
    jobs = {
        "A": {"run": "echo the disk is full >&2; exit 1"},
        "B": called.job("B", then="until [ -e go ]; do sleep 0.05; done"),
    }
    called.define([{"fork": {"outer": [{"fork": {"bad": ["A"], "good": ["C"]}}], "slow": ["B", "D"]}}], jobs)
    caller = flow.start(["A"], {"A": {"run": f"orchmon submit {called.name} --wait"}})
    until(lambda: called.count("failed") and "C" in called.ran, "the grandchildren")
    (called.folder / "go").touch()
    assert (caller.rest(), sorted(called.ran)) == ("failed", ["B", "C", "D"])
    assert "cannot go on, since its child order" in caller.log()
    assert "A: the disk is full" in caller.log()
    by_hand = flow.system.command("submit", called.name, "--wait", check=False)
    assert (by_hand.returncode, "A: the disk is full" in by_hand.stderr) == (1, True)


def test_callers_that_fill_all_slots_do_not_hang_and_the_slots_still_bind(flow, called):
    flow.system.worker(flow.id, flow.id, slots=1)
    alone = "mkdir busy || exit 1; sleep 0.1; rmdir busy"
    called.define(["A"], {"A": called.job("A", then=alone)}, workstation=flow.id)
    flow.define(["A"], {"A": {"run": f"orchmon submit {called.name} --wait"}}, workstation=flow.id)
    callers = [flow.submit() for _ in range(3)]
    assert ([caller.rest() for caller in callers], called.ran) == (["finished successful"] * 3, "AAA")


def worker_that_pauses_at_one_waiting_job(flow):
    limit = "from orchestration.worker import dispatcher\ndispatcher.EXTRA_WAITING_JOBS = 0\n"
    (flow.folder / "low_limit.py").write_text(limit)
    return celery_worker(flow, "-n", flow.id, "-c", "1", "--include", "low_limit")


def test_when_too_many_jobs_wait_only_their_workflows_pause(flow, called):
    jobs = {"A": called.job("A", then="until [ -e go ]; do sleep 0.05; done", workstation="local")}
    called.define(["A", "B"], jobs, workstation=flow.id)
    flow.define(["A"], {"A": flow.job("A", then=f"orchmon submit {called.name} --wait")}, workstation=flow.id)
    with worker_that_pauses_at_one_waiting_job(flow):
        callers = [flow.submit() for _ in range(3)]
        until(lambda: called.ran == "A", "the first called order")
        flow.system.api("/orders", {"workflow": called.name, "at": "B"})
        until(lambda: called.count("finished"), "another workflow to get the slot")
        assert flow.ran == "A"
        (called.folder / "go").touch()
        assert [caller.rest() for caller in callers] == ["finished successful"] * 3


def test_a_paused_workflow_still_runs_the_orders_that_its_own_jobs_wait_for(flow):
    calls_itself = f"[ $depth = 0 ] || orchmon submit {flow.name} depth=$((depth - 1)) --wait || exit"
    steps = ["A", {"fork": {"one": ["B"], "two": ["B"]}}]
    flow.define(steps, {"A": flow.job("A", then=calls_itself)}, workstation=flow.id, variables={"depth": "2"})
    flow.batch([{}, {}])
    with worker_that_pauses_at_one_waiting_job(flow):
        until(lambda: flow.ran.count("B") == 12, "all orders")
    assert flow.ran.startswith("AAABB")  # The second caller has waited for its turn.


def test_a_stopping_worker_runs_what_its_jobs_wait_for_and_nothing_else(flow, called):
    worker = flow.system.worker(flow.id, flow.id, slots=1)
    called.define(["A", "B"], workstation=flow.id)
    script = f"until [ -e go ]; do sleep 0.05; done; orchmon submit {called.name} --wait || exit"
    caller = flow.start(["A"], {"A": flow.job("A", then=script)}, workstation=flow.id)
    until(lambda: flow.ran, "the caller")
    other = called.submit()
    before = flow.system.output.count("Stopping when")
    worker.terminate()
    until(lambda: flow.system.output.count("Stopping when") > before, "the worker to stop claiming")
    (flow.folder / "go").touch()
    until(lambda: worker.poll() == 0, "the worker to end")
    assert (caller.rest(), called.ran, other.runs()[0]["state"]) == ("finished successful", "AB", "ready")


@pytest.mark.parametrize("command", ["set file ", "checkpoint ", "submit FLOW file="])
def test_a_value_that_is_not_utf8_is_refused_and_not_changed(flow, command):
    script = f"[ -z $file ] || exit 0; orchmon progress 5 $'\\xe9'; orchmon {command}$'caf\\xe9.csv'"
    order = flow.start(["A"], {"A": {"run": script.replace("FLOW", flow.name)}}, variables={"file": ""})
    cause = "is not UTF-8 text" if "submit" in command else "is not valid Unicode"
    assert (order.rest(), cause in order.log()) == ("failed", True)
