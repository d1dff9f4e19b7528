"""Times the burst with many workflows, failures, output or polling operators, and an idle system's latency."""

import subprocess
import sys
import threading
import time
from contextlib import closing, contextmanager
from functools import partial
from http.client import HTTPConnection
from pathlib import Path
from statistics import mean, median

from tests.support.waiting import until

from .harness import ROOT, SET_UPS, count, p95, report, run_orders, timed
from .speed import BURST_JOBS, ORDERS, ROUNDS, burst, define

OPERATORS, POLL_EVERY, WORKFLOWS = 200, 1.5, 50
PRINT_TEN_KB = "printf '%099d\\n' " + " ".join(map(str, range(100)))  # printf starts no second process.


def sign_in(system, operators):
    """Returns a cookie for each of so many new users."""
    command = [sys.executable, "-m", "benchmarks.sign_ins", str(operators)]
    return subprocess.check_output(command, env=system.env, cwd=ROOT, text=True).split()


def polls(system, cookie):
    """Polls the monitor once for each item that is taken, and keeps the connection open as a browser does."""
    headers = {"Cookie": cookie, "HX-Request": "true", "HX-Trigger": "poller"}
    with closing(HTTPConnection("127.0.0.1", system.port)) as connection:
        while True:
            connection.request("GET", "/", headers=headers)
            reply = connection.getresponse()
            reply.read()
            assert reply.status in (200, 204), reply.status
            headers["X-Shown"] = reply.getheader("X-Made-At") or headers["X-Shown"]
            yield


@contextmanager
def operators_polling(system):
    cookies, done = sign_in(system, OPERATORS), threading.Event()

    def poll(cookie, first_after):
        done.wait(first_after)
        for _ in polls(system, cookie):
            if done.wait(POLL_EVERY):
                return

    starts = [(cookie, number * POLL_EVERY / OPERATORS) for number, cookie in enumerate(cookies)]
    threads = [threading.Thread(target=poll, args=each) for each in starts]
    for thread in threads:
        thread.start()
    time.sleep(3 * POLL_EVERY)  # All their pages have loaded by then.
    yield
    done.set()
    for thread in threads:
        thread.join()


def burst_that_fails(system):
    define(system, "failing", 1, 'echo "Connection refused by erp:443 for order_$ORCHMON_ORDER.xml" >&2; exit 7')
    return ORDERS * BURST_JOBS / run_orders(system, "failing", ORDERS * BURST_JOBS, "failed")


def burst_over_many_workflows(system):
    for number in range(WORKFLOWS):
        define(system, f"spread/{number}", BURST_JOBS)
    batch = [{"workflow": f"spread/{number % WORKFLOWS}"} for number in range(ORDERS)]
    began = time.perf_counter()
    system.api("/orders/batch", {"orders": batch})
    until(lambda: count(system, "spread/*", "finished") == ORDERS, "the orders", 600, every=0.1)
    return ORDERS * BURST_JOBS / (time.perf_counter() - began)


def burst_with_polling(system):
    with operators_polling(system):
        return burst(system)


def main(harness):
    loads = {
        "plain": burst,
        "the orders are of 50 workflows": burst_over_many_workflows,
        f"{OPERATORS} operators poll the monitor": burst_with_polling,
        "a script that needs bash": lambda system: burst(system, 'test -n "$HOME"', "in-bash"),
        "a bash script that prints 10 KB": lambda system: burst(system, PRINT_TEN_KB, "printing"),
        "a bash script that fails": burst_that_fails,
    }
    for set_up in SET_UPS:
        rates = {name: [] for name in loads}
        for _ in range(ROUNDS):
            with harness.system(set_up) as system:
                for name, load in loads.items():
                    rates[name].append(load(system))
        for name, values in rates.items():
            share = f"{median(values) / median(rates['plain']):.0%} of plain"
            report(f"burst, {set_up}: {name}", median(values), "jobs/s", share)


def latency(harness):
    """Measures from before the request to the job's own reading of the clock."""
    for set_up in SET_UPS:
        with harness.system(set_up) as system:
            record, delays = Path(system.home / "started"), []
            record.touch()
            define(system, "prompt", 1, f"date +%s.%N >> {record}")
            for number in range(101):
                time.sleep(0.1 + number % 7 / 50)
                began = time.time()
                system.api("/orders", {"workflow": "prompt"})
                lines = until(lambda: record.read_text().splitlines()[len(delays) :], "the job")  # noqa: B023
                delays.append((float(lines[0]) - began) * 1000)
            report(f"submit to start, idle, {set_up}: p95", p95(delays[1:]), "ms", f"median {median(delays):.1f}")


def quiet_polls(harness):
    """Times one operator's polls of the monitor, with some failed orders on it, while nothing happens."""
    for set_up in SET_UPS:
        with harness.system(set_up, history=10_000) as system:
            tab, times = polls(system, *sign_in(system, 1)), []
            time.sleep(120)  # Until then the newest orders' ages are counted in seconds, so the page changes.
            for _ in range(22):
                time.sleep(POLL_EVERY)
                times.append(timed(partial(next, tab)) * 1000)
            report(f"a poll when nothing changed, {set_up}", median(times[2:]), "ms", f"mean {mean(times[2:]):.1f}")
