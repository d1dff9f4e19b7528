"""Measures what waiting orders cost, and how soon they go on."""

import time
from time import perf_counter

import psutil

from tests.support.waiting import until

from .harness import SET_UPS, count, p95, report, run_orders, submit

WAITING, FREED, HANDOVERS = 10_000, 5000, 60
IDLE_SECONDS = 20


def define(system, name, steps, script="true", **keys):
    system.apply({"workflow": name, "jobs": {"job": script}, "steps": steps, **keys})


def worker_cpu(worker):
    """Returns the percentage of a core."""
    process = psutil.Process(worker.pid)
    before = sum(process.cpu_times()[:2])
    time.sleep(IDLE_SECONDS)
    return (sum(process.cpu_times()[:2]) - before) * 100 / IDLE_SECONDS


def idle(system, set_up):
    """A quarter each wait for a workflow, an event, a time, and a file of their own."""
    worker = system.worker("idle", "idle")
    alone = worker_cpu(worker)
    define(system, "never", ["job"])
    conditions = [{"workflow": "never"}, {"event": "never"}, {"time": "1d"}, {"file": f"{system.home}/in/$name"}]
    for number, condition in enumerate(conditions):
        name = f"idle/{number}"
        define(system, name, [{"wait": condition}, "job"], workstation="idle", variables={"name": ""})
        orders = [{"workflow": name, "variables": {"name": str(each)}} for each in range(WAITING // len(conditions))]
        last = system.api("/orders/batch", {"orders": orders})["ids"][-1]
    until(lambda: count(system, "idle/*", "waiting") == WAITING, "all to wait", 120, every=0.5)
    until(lambda: "no folder" in system.items(f"/orders/{last}/waits")[0]["standing"], "a look at all", 120, every=0.5)
    note = f"{alone:.2f} with none; {len(system.items('/runs?workflow=idle/*'))} runs"
    report(f"{WAITING:,} waiting orders, {set_up}: an idle worker's CPU", worker_cpu(worker), "% core", note)
    system.stop(worker)


def handover(system, set_up):
    """The jobs note the time themselves: one as its last act, and the other as its first."""
    times = system.home / "times"
    for name, steps in (("first", ["job"]), ("second", [{"wait": {"workflow": "first"}}, "job"])):
        define(system, name, steps, f"echo $EPOCHREALTIME >> {times}")
    for number in range(HANDOVERS):
        day = f"{2000 + number}-01-01"
        submit(system, "second", 1, order_date=day)
        time.sleep(0.1)
        submit(system, "first", 1, order_date=day)
        time.sleep(0.1)  # Asking at once would take a core from what is measured.
        until(lambda done=number: count(system, "second", "finished") > done, "the waiter")
    moments = [float(line.replace(",", ".")) for line in times.read_text().split()]
    gaps = [(began - ended) * 1000 for ended, began in zip(moments[::2], moments[1::2], strict=True)]
    report(f"from an upstream's end to its waiter's start, {set_up}: p95", p95(gaps), "ms")


def free_many(system, set_up):
    """The waiters' jobs are for a pool without a workstation, so that only freeing them is timed."""
    define(system, "one", ["job"])
    define(system, "many", [{"wait": {"workflow": "one"}}, "job"], workstation="nowhere")
    last = submit(system, "many", FREED)[-1]
    until(lambda: count(system, "many", "waiting") == FREED, "all to wait", 120, every=0.5)
    until(lambda: "no order" in system.items(f"/orders/{last}/waits")[0]["standing"], "a look at all", 120, every=0.5)
    time.sleep(2)
    began = perf_counter()
    run_orders(system, "one", 1)
    until(lambda: count(system, "many", "running") == FREED, "all to go on", 120, every=0.1)
    report(f"one upstream frees {FREED:,} waiters, {set_up}", perf_counter() - began, "s")


def main(harness):
    for set_up in SET_UPS:
        with harness.system(set_up) as system:
            handover(system, set_up)
            free_many(system, set_up)
            idle(system, set_up)
