"""Measures memory, CPU and connections: idle, with 500 sleeping jobs, and under a job that prints 1 GB."""

import time
from contextlib import suppress

import psutil
import psycopg

from tests.support.waiting import until

from .harness import SET_UPS, SignedInClient, count, memory, process_tree, report, submit, timed
from .speed import burst, define


def processes_without_jobs(process):
    found = []
    for each in process_tree(process):
        with suppress(psutil.Error):
            if "ORCHMON_RUN" not in each.environ():
                found.append(each)
    return found


def idle(system, set_up):
    def cpu():
        return sum(sum(each.cpu_times()[:2]) for each in processes_without_jobs(system.up))

    SignedInClient(system).get("/")
    time.sleep(3)
    before = cpu()
    time.sleep(10)
    report(f"idle, {set_up}: CPU", (cpu() - before) * 10, "% core")
    report(f"idle, {set_up}: memory of all of `up`", memory(processes_without_jobs(system.up)), "MiB")


def many_sleeping_jobs(harness):
    with harness.system("production") as system:
        url = system.env["ORCHMON_DATABASE_URL"]
        worker = system.worker("big", "big", slots=500)
        define(system, "sleep", 1, "echo sleeping; exec sleep 600", workstation="big")
        submit(system, "sleep", 500)
        until(lambda: len(process_tree(worker)) - len(processes_without_jobs(worker)) >= 500, "500 jobs", every=0.5)
        time.sleep(3)
        report("a worker with 500 sleeping jobs: memory", memory(processes_without_jobs(worker)), "MiB")
        with psycopg.connect(url) as database:
            found = database.execute(
                "SELECT count(*) FROM pg_stat_activity WHERE application_name ~ ' big$'"
            ).fetchone()
        report("a worker with 500 sleeping jobs: connections", found[0], "")


def job_that_prints_a_gigabyte(system, set_up):
    burst(system, orders=100)
    define(system, "loud", 1, f"yes '{'x' * 99}' | head -c 1000000000")
    processes, client = processes_without_jobs(system.up), SignedInClient(system)
    before = peak = memory(processes)
    began, (order,) = time.perf_counter(), submit(system, "loud", 1)
    while not count(system, "loud", "finished"):
        peak = max(peak, memory(processes))
        time.sleep(0.1)
    report(f"a job prints 1 GB, {set_up}: takes", time.perf_counter() - began, "s")
    run = system.items(f"/orders/{order}/runs")[0]["id"]
    page = min(timed(lambda: client.get(f"/runs/{run}/")) for _ in range(5))
    report(f"a job prints 1 GB, {set_up}: its page", page * 1000, "ms")
    with client.opener.open(f"{system.url}/runs/{run}/log/") as download:
        while download.read(5_000_000):
            peak = max(peak, memory(processes))
    report(f"a job prints 1 GB, {set_up}: `up` grows by, with a download", peak - before, "MiB")


def main(harness):
    for set_up in SET_UPS:
        with harness.system(set_up) as system:
            idle(system, set_up)
            job_that_prints_a_gigabyte(system, set_up)
    many_sleeping_jobs(harness)
