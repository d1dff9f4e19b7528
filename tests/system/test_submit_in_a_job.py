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


def test_when_too_many_jobs_wait_only_their_workflows_pause(flow, called):
    limit = "from orchestration.worker import dispatcher\ndispatcher.EXTRA_WAITING_JOBS = 0\n"
    (flow.folder / "low_limit.py").write_text(limit)
    jobs = {"A": called.job("A", then="until [ -e go ]; do sleep 0.05; done", workstation="local")}
    called.define(["A", "B"], jobs, workstation=flow.id)
    flow.define(["A"], {"A": flow.job("A", then=f"orchmon submit {called.name} --wait")}, workstation=flow.id)
    with celery_worker(flow, "-n", flow.id, "-c", "1", "--include", "low_limit"):
        callers = [flow.submit() for _ in range(3)]
        until(lambda: called.ran == "A", "the first called order")
        flow.system.api("/orders", {"workflow": called.name, "at": "B"})
        until(lambda: called.count("finished"), "another workflow to get the slot")
        assert flow.ran == "A"
        (called.folder / "go").touch()
        assert [caller.rest() for caller in callers] == ["finished successful"] * 3
