"""Measures file triggers: a flood of files with a worker killed midway, and a folder full of files already seen."""

import time
from collections import Counter

import psutil

from tests.support.waiting import until

from .harness import SET_UPS, report

FLOOD, SEEN, IDLE_SECONDS = 10_000, 100_000, 60


def define(system, name, steps):
    folder = system.home / name
    folder.mkdir()
    trigger = {"file": f"{folder}/*.xml", "workstation": "files", "stable": "1s", "set": "path"}
    job = {"run": f'echo "$path" >> {folder}.txt'}
    system.apply({"workflow": name, "variables": {"path": ""}, "trigger": trigger, "jobs": {"a": job}, "steps": steps})
    return folder


def drop(folder, count):
    """The files are written elsewhere, and appear all at once."""
    staging = folder.with_suffix(".new")
    staging.mkdir()
    for number in range(count):
        (staging / f"order_{number:06}.xml").touch()
    staging.replace(folder)


def orders_of(system, workflow):
    return system.api(f"/orders/counts?workflow={workflow}")


def flood(system, set_up):
    doomed = system.worker("doomed", "files", slots=1)
    folder = define(system, "flood", ["a"])
    drop(folder, FLOOD)
    began = time.perf_counter()
    until(lambda: sum(orders_of(system, "flood").values()), "the first orders", every=0.01)
    doomed.kill()
    doomed.wait()
    before = sum(orders_of(system, "flood").values())
    assert before < FLOOD, "The worker was done before it could be killed."
    heirs = [system.worker(name, "files", slots=1) for name in ("heir-1", "heir-2")]
    until(lambda: sum(orders_of(system, "flood").values()) >= FLOOD, "all orders", 300, every=0.1)
    seconds = time.perf_counter() - began
    until(lambda: orders_of(system, "flood")["finished"] >= FLOOD, "all jobs", 300, every=0.5)
    times = Counter(folder.with_suffix(".txt").read_text().splitlines())
    assert (len(times), set(times.values()), sum(orders_of(system, "flood").values())) == (FLOOD, {1}, FLOOD)
    report(f"{FLOOD:,} files, {set_up}: until each has its one order", seconds, "s", f"killed after {before:,}")
    system.api("/definitions/remove", {"name": "flood"})
    for heir in heirs:
        system.stop(heir)


def cpu_while_idle(worker):
    process = psutil.Process(worker.pid)
    before = sum(process.cpu_times()[:2])
    time.sleep(IDLE_SECONDS)
    return (sum(process.cpu_times()[:2]) - before) / IDLE_SECONDS * 100


def full_folder(system, set_up):
    worker = system.worker("watcher", "files", slots=1)
    folder = define(system, "full", [{"finish": "successful"}])
    drop(folder, SEEN)
    until(lambda: orders_of(system, "full")["finished"] >= SEEN, "all orders", 600, every=0.5)
    time.sleep(3)
    report(f"{SEEN:,} files already seen, {set_up}: the whole worker's CPU", cpu_while_idle(worker), "% core")
    began = time.perf_counter()
    (folder / "one_more.xml").touch()
    until(lambda: orders_of(system, "full")["finished"] > SEEN, "one more order", 120, every=0.1)
    report(f"{SEEN:,} files already seen, {set_up}: one more has its order after", time.perf_counter() - began, "s")


def main(harness):
    for set_up in SET_UPS:
        with harness.system(set_up) as system:
            flood(system, set_up)
            full_folder(system, set_up)
