"""Legal inputs that are as heavy as can be, each beside a schedule that fires every second.

The figure is how late that schedule's job started at worst. The run fails if `up` ever takes more than 1 GiB.
"""

import socket
import threading
import time
from contextlib import ExitStack, contextmanager, suppress
from datetime import datetime
from tempfile import TemporaryDirectory

import psutil

from tests.support.waiting import until

from .harness import SET_UPS, count, memory, process_tree, report, submit

MEMORY_CAP = 1024  # MiB
WATCH_FOR = 20  # Inputs that would run for hours are cancelled after so many seconds.


def lines(number):
    return "\n".join(map(str, range(number)))


def define(system, steps, jobs=("a",), script="true", **keys):
    system.apply({"workflow": "heavy", "jobs": dict.fromkeys(jobs, script), "steps": steps, **keys})


def open_orders(system):
    counts = system.api("/orders/counts?workflow=heavy")
    return sum(counts.values()) - counts["finished"] - counts["cancelled"]


def finish(system):
    until(lambda: not open_orders(system), "the heavy orders to end", 900, every=0.5)


def cancel_after(system, seconds, ids):
    time.sleep(seconds)
    system.api("/orders/cancel", {"ids": ids})
    finish(system)


def streams_in_a_for_each(system):
    jobs = [f"job{number}" for number in range(4000)]
    steps = [{"for_each": "line", "in": "lines", "steps": [{"stream": jobs}]}]
    define(system, steps, jobs, variables={"lines": lines(500)})
    cancel_after(system, WATCH_FOR, submit(system, "heavy", 1))


def batch_of_streams(system):
    stream = {f"job{number}": {"follows": f"job{number - 1}"} if number else {} for number in range(300)}
    define(system, [{"stream": stream}], stream)
    cancel_after(system, WATCH_FOR, submit(system, "heavy", 10_000))


def large_variable(system):
    define(system, [{"for_each": "line", "in": "lines", "steps": "a"}], variables={"lines": lines(500), "large": ""})
    submit(system, "heavy", 1, variables={"large": "x" * 2_000_000})
    finish(system)


def nested_for_each(system):
    inner = {"for_each": "cell", "in": "cells", "steps": "a"}
    variables = {"rows": lines(1000), "cells": lines(1000)}
    define(system, [{"for_each": "row", "in": "rows", "steps": [inner]}], variables=variables)
    (order,) = submit(system, "heavy", 1)
    time.sleep(2)
    system.api(f"/orders/{order}/cancel", {})
    made, ran = sum(system.api("/orders/counts?workflow=heavy").values()), count(system, "heavy", "finished")
    finish(system)
    more = sum(system.api("/orders/counts?workflow=heavy").values()) - made
    return f"after the cancel: {more} more orders, {count(system, 'heavy', 'finished') - ran} more finished"


def stalled_downloads(system):
    define(system, "a", script="seq 5000000")
    (order,) = submit(system, "heavy", 1)
    finish(system)
    (run,) = system.items(f"/orders/{order}/runs")
    request = f"GET /api/v1/runs/{run['id']}/log HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {system.token}"
    with ExitStack() as clients:
        for _ in range(8):
            clients.enter_context(socket.create_connection(("127.0.0.1", system.port))).sendall(
                f"{request}\r\n\r\n".encode()
            )
        time.sleep(3)
        began = time.perf_counter()
        system.api("/orders/counts")
        return f"the API answers in {(time.perf_counter() - began) * 1000:.0f} ms"


def printing_jobs(system):
    took = system.home / "took"
    checkpoint = f"sleep 3; began=$(date +%s%N); orchmon checkpoint x; echo $(($(date +%s%N) - began)) > {took}"
    system.apply({"workflow": "careful", "jobs": {"a": checkpoint}, "steps": "a"})
    define(system, "a", script="for n in $(seq 20); do seq 30000; sleep 0.2; done")
    submit(system, "heavy", 200)
    submit(system, "careful", 1)
    finish(system)
    until(lambda: count(system, "careful", "finished"), "the checkpoint")
    return f"a checkpoint takes {int(took.read_text()) / 1e6:.0f} ms"


def emptied_tmpdir(system):
    define(system, "a", script=f"find {system.env['TMPDIR']} -mindepth 1 -delete; orchmon checkpoint x")
    submit(system, "heavy", 20)
    finish(system)
    assert count(system, "heavy", "finished") == 20


def many_variables(system):
    define(system, "a", script='test "${#v79}" = 30000', variables={f"v{n}": "x" * 30_000 for n in range(80)})
    submit(system, "heavy", 100)
    finish(system)
    assert count(system, "heavy", "finished") == 100


# Each has the slots that it needs.
INPUTS = {
    "500 children, each a stream of 4,000 jobs": (streams_in_a_for_each, 8),
    "10,000 orders of a stream of 300 jobs": (batch_of_streams, 8),
    "500 children beside a variable of 2 MB": (large_variable, 8),
    "1,000 by 1,000 children, cancelled after 2 s": (nested_for_each, 8),
    "8 clients stop reading a log": (stalled_downloads, 8),
    "200 jobs print fast": (printing_jobs, 210),
    "jobs empty TMPDIR": (emptied_tmpdir, 8),
    "80 variables of 30 KB": (many_variables, 8),
}


@contextmanager
def peak_memory(system):
    """Yields a list whose only item is the most MiB that `up` has taken so far. Above the cap it kills `up`."""
    peak, done = [0], threading.Event()

    def watch():
        while not done.wait(0.5):
            with suppress(psutil.Error):
                peak[0] = max(peak[0], memory(process_tree(system.up)))
            if peak[0] > MEMORY_CAP:
                system.up.kill()

    thread = threading.Thread(target=watch)
    thread.start()
    try:
        yield peak
    finally:
        done.set()
        thread.join()


def worst_slip(system):
    """A second that got no order of its own counts as late until the next job started."""
    starts = sorted(
        datetime.fromisoformat(run["started_at"]).timestamp()
        for run in system.items("/runs?workflow=every-second")
        if run["started_at"]
    )
    return max(later - (int(earlier) + 1) for earlier, later in zip(starts, [*starts[1:], time.time()], strict=True))


def main(harness):
    schedule = {"cron": "* * * * * *", "timezone": "UTC"}
    for set_up in SET_UPS:
        for name, (play, slots) in INPUTS.items():
            folder = harness.enter_context(TemporaryDirectory())
            with harness.system(set_up, slots, TMPDIR=folder) as system, peak_memory(system) as peak:
                system.apply({"workflow": "every-second", "schedule": schedule, "jobs": {"a": "true"}, "steps": "a"})
                until(lambda: count(system, "every-second", "finished"), "the schedule")
                note = play(system)
                report(f"{set_up}: {name}", worst_slip(system), "s late", f"{peak[0]:.0f} MiB; {note or ''}")
