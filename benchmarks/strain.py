"""The burst under strain: many workflows, failures, output and polling operators. And the idle system's latency."""

import threading
import time
from contextlib import contextmanager
from pathlib import Path
from statistics import median

from tests.support.waiting import until

from .bench import SET_UPS, Visitor, count, p95, report, run_orders
from .speed import BURST_JOBS, ORDERS, ROUNDS, burst, define

OPERATORS, POLL_EVERY, WORKFLOWS = 20, 1.5, 50
TEN_KB = "printf '%099d\\n' " + " ".join(map(str, range(100)))  # a shell's own printf: no second process


@contextmanager
def operators_polling(system):
    visitor, done = Visitor(system), threading.Event()

    def poll(first_after):
        done.wait(first_after)
        while not done.is_set():
            visitor.poll("/")
            done.wait(POLL_EVERY)

    threads = [threading.Thread(target=poll, args=(n * POLL_EVERY / OPERATORS,)) for n in range(OPERATORS)]
    for thread in threads:
        thread.start()
    yield
    done.set()
    for thread in threads:
        thread.join()


def failing(system):
    define(system, "failing", 1, 'echo "Connection refused by erp:443 for order_$ORCHMON_ORDER.xml" >&2; exit 7')
    return ORDERS * BURST_JOBS / run_orders(system, "failing", ORDERS * BURST_JOBS, "failed")


def spread(system):
    for number in range(WORKFLOWS):
        define(system, f"spread/{number}", BURST_JOBS)
    batch = [{"workflow": f"spread/{number % WORKFLOWS}"} for number in range(ORDERS)]
    began = time.perf_counter()
    system.api("/orders/batch", {"orders": batch})
    until(lambda: count(system, "spread/*", "finished") == ORDERS, "the orders", 600, every=0.1)
    return ORDERS * BURST_JOBS / (time.perf_counter() - began)


def watched(system):
    with operators_polling(system):
        return burst(system)


def main(bench):
    strains = {
        "plain": burst,
        "the orders are of 50 workflows": spread,
        "every job prints 10 KB": lambda system: burst(system, TEN_KB, "printing"),
        "20 operators poll the monitor": watched,
        "every job fails": failing,
    }
    for set_up in SET_UPS:
        rates = {name: [] for name in strains}
        for _ in range(ROUNDS):
            with bench.system(set_up) as system:
                for name, strain in strains.items():
                    rates[name].append(strain(system))
        for name, values in rates.items():
            share = f"{median(values) / median(rates['plain']):.0%} of plain"
            report(f"burst, {set_up}: {name}", median(values), "jobs/s", share)


def latency(bench):
    """From before the request to the job's own reading of the clock."""
    for set_up in SET_UPS:
        with bench.system(set_up) as system:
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
