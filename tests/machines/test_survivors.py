"""Processes that a worker may not kill. Nothing starts beside them, and somebody is told."""

import os
import signal
from pathlib import Path

import pytest

from tests.machines.helpers import losses
from tests.support.waiting import alive, until

REFUSING = {"PYTHONPATH": str(Path(__file__).with_name("unkillable"))}
# The first run starts a process that refuses signals, in a group of its own.
SCRIPT = "if [ $n = 1 ]; then set -m; UNKILLABLE=1 sh -c 'echo $$ > pid; exec sleep 100' & wait; fi"


def alerts(system, words):
    return [each for each in system.items("/notifications?type=error") if words in each["text"]]


def test_a_run_goes_on_and_nothing_follows_until_the_process_has_ended(system, flow, name):
    system.worker(name, name, **REFUSING)
    first = flow.start(["A"], {"A": flow.job("A", then=SCRIPT, grace="100ms")}, workstation=name, serial=True)
    (pid,) = until(lambda: flow.lines("pid"), "the job to start")
    second = flow.submit()
    first.do("cancel")
    words = f"Cannot kill sleep (pid {pid}). The run ends when they do."
    until(lambda: alerts(system, words) and words in first.log(), "the alert and the note in the log")
    assert (first.states(), first.runs()[0]["progress_text"], flow.ran) == ([("A", "running")], words, "A")
    os.kill(int(pid), signal.SIGKILL)
    assert (first.rest(), second.rest(), flow.ran) == ("cancelled failed", "finished successful", "AA")


@pytest.mark.parametrize("set_up", ["embedded"])
def test_a_new_worker_waits_for_what_the_previous_one_could_not_kill(system, flow, name):
    worker = system.worker(name, name, **REFUSING)
    job = flow.job("A", then=SCRIPT, recovery={"on_machine_failure": "restart"})
    order = flow.start(["A"], {"A": job}, workstation=name)
    (pid,) = until(lambda: flow.lines("pid"), "the job to start")
    worker.kill()
    worker.wait()
    system.start("worker", "--name", name, "--pool", name, **REFUSING)
    until(lambda: any(f"left behind: sleep (pid {pid})" in text for text in losses(system, name)), "the alert")
    assert (alive(pid), flow.ran) == (True, "A")
    os.kill(int(pid), signal.SIGKILL)
    assert (order.rest(), flow.ran) == ("finished successful", "AA")
