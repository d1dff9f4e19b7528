"""Has the release write the rarer kinds of history line. All of these orders end before the recording does."""

import signal

from tests.support.flows import Order
from tests.support.waiting import until

from .cases import FAILS, FAILS_FIRST, definition

SHORT_LEASE = {"ORCHMON_LEASE_SECONDS": "4"}


def write_history(system):
    for write in (_resume, _act_on_a_family, _hold_and_release, _restart_by_rule, _schedule, _lose_and_return):
        write(system)


def _start(system, name, steps, jobs=None, **keys):
    system.apply(definition(name, steps, jobs, **keys))
    return _submit(system, name)


def _submit(system, name):
    return Order(system, system.api("/orders", {"workflow": f"old/{name}"})["id"])


def _resume(system):
    order = _start(system, "resumed", ["a", "fails", "z"], deadline="1s").reaches("failed")
    until(lambda: any(not each["run"] for each in order.notifications()), "the deadline")
    system.api("/errors/restart?reason=retry", str(order.id))
    system.apply(definition("resumed", ["a", "fails", "b", "z"]))
    order.reaches("failed").do("resume", fresh=True, latest=True).reaches("failed").do("resume", at="b")
    order.reaches("finished")
    Order(system, system.api(f"/orders/{order.id}/resubmit", {"at": "z"})["id"]).reaches("finished")
    _start(system, "went-on", ["job"], {"job": {"run": FAILS, "recovery": "continue"}}).reaches("finished")


def _act_on_a_family(system):
    order = _start(system, "family", [{"fork": {"x": ["hangs"], "y": ["hangs"]}}])
    order.do("suspend", kill=True).reaches("suspended").do("resume").do("cancel").reaches("cancelled")


def _hold_and_release(system):
    order = _start(system, "released", ["a"], workstation="absent")
    system.api("/workflows/disable", {"workflow": "old/released"})
    until(lambda: "Held" in order.history(), "the hold")
    system.api("/workflows/enable", {"workflow": "old/released"})
    until(lambda: "Released" in order.history(), "the release")
    order.do("cancel")


def _restart_by_rule(system):
    orders = [_start(system, "cleared", ["job"], {"job": FAILS_FIRST}), _submit(system, "cleared")]
    for order in orders:
        order.reaches("failed")
    system.apply({"restart_rule": "removed", "match": {"workflow": "old/cleared"}})
    for order in orders:
        order.reaches("finished")
    system.api("/definitions/remove", {"name": "removed"})


def _schedule(system):
    system.apply(definition("scheduled", ["a"], schedule={"cron": "* * * * * *", "timezone": "UTC"}))
    until(lambda: system.items("/orders?workflow=old/scheduled"), "the schedule")
    system.api("/definitions/remove", {"name": "old/scheduled"})
    for order in system.items("/orders?workflow=old/scheduled"):
        Order(system, order["id"]).reaches("finished")


def _lose_and_return(system):
    """A frozen workstation comes back to three lost runs: one has ended, one is confirmed, and one still runs."""
    worker = system.worker("sleepy", "sleepy", **SHORT_LEASE)
    script = 'touch "began-$ORCHMON_ORDER"; until rm "go-$ORCHMON_ORDER" 2>/dev/null; do sleep 0.1; done'
    ended = _start(system, "returned", ["job"], {"job": script}, workstation="sleepy")
    confirmed, running = _submit(system, "returned"), _submit(system, "returned")
    orders = ended, confirmed, running
    until(lambda: all((system.home / f"began-{order.id}").exists() for order in orders), "the jobs")
    worker.send_signal(signal.SIGSTOP)
    for order in (ended, confirmed):
        (system.home / f"go-{order.id}").touch()
    for order in orders:
        order.reaches("failed")
    system.api(f"/runs/{confirmed.runs()[0]['id']}/confirm", {})
    worker.send_signal(signal.SIGCONT)
    running.reaches("running")
    (system.home / f"go-{running.id}").touch()
    for order in orders:
        order.reaches("finished")
    system.end(worker)
