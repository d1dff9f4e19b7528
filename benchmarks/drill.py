"""The outage drill: 3,000 orders fail on a server that is down, and 10 for another reason. Then it comes back."""

import socketserver
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from tests.support.waiting import free_port, until

from .harness import SET_UPS, SignedInClient, count, p95, report, timed

ORDERS, OTHERS = 3000, 10
SEND = """#!/bin/bash
[ "$file" != bad ] || { echo "no date in segment DTM" >&2; exit 2; }
exec 3<>/dev/tcp/127.0.0.1/PORT || exit 7
echo "$file" >&3 && read -r receipt <&3"""


@contextmanager
def target(port):
    """Yields the list of what it has been sent."""
    received = []

    class Handler(socketserver.StreamRequestHandler):
        def handle(self):
            if line := self.rfile.readline().strip():
                received.append(int(line))
                self.wfile.write(b"ok\n")

    class Server(socketserver.TCPServer):
        allow_reuse_address, request_queue_size = True, 128

    with Server(("127.0.0.1", port), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield received
        server.shutdown()


class Drill:
    def __init__(self, system, name, serial=False):
        self.system, self.name, self.port = system, name, free_port()
        jobs = {"send": SEND.replace("PORT", str(self.port))}
        variables = {"file": "", "partner": "erp"}
        system.apply({"workflow": name, "variables": variables, "jobs": jobs, "steps": "send", "serial": serial})

    def submit(self, variables):
        return self.system.api(
            "/orders/batch", {"orders": [{"workflow": self.name, "variables": each} for each in variables]}
        )["ids"]

    def send_all(self):
        return self.submit({"file": str(number)} for number in range(ORDERS))

    def wait_for(self, state, goal):
        until(lambda: count(self.system, self.name, state) >= goal, f"{goal} {state}", 300, every=0.05)

    def outage(self, failures):
        self.others = self.submit({"file": "bad", "partner": f"p{number}"} for number in range(OTHERS))
        self.ids = self.send_all()
        self.wait_for("failed", failures + OTHERS)

    def add_rule(self, **keys):
        match = {"workflow": self.name, "return_code": 7}
        probe = f"#!/bin/bash\n: </dev/tcp/127.0.0.1/{self.port}"
        self.system.apply({"restart_rule": self.name, "match": match, "probe": probe, "every": "1s", **keys})

    def bring_server_back(self, act=lambda: None):
        """Brings the server back. Returns orders a second, from the first delivery on."""
        with target(self.port) as received:
            act()
            until(lambda: received, "the first delivery", every=0.005)
            seconds = timed(lambda: self.wait_for("finished", ORDERS))
        assert Counter(received) == Counter(range(ORDERS)), "not each exactly once"
        assert all(len(self.system.items(f"/orders/{number}/runs")) == 1 for number in self.others), "others touched"
        assert count(self.system, self.name, "failed") == OTHERS
        self.received = received
        return ORDERS / seconds


def plain_rate(system):
    drill = Drill(system, "plain")
    with target(drill.port):
        return ORDERS / timed(lambda: (drill.send_all(), drill.wait_for("finished", ORDERS)))


def backlog_cleared_by_rule(system, set_up, plain):
    drill, client, pages = Drill(system, "by-rule"), SignedInClient(system), []
    drill.outage(ORDERS)
    assert [each["count"] for each in system.items("/errors/groups?workflow=by-rule")] == [ORDERS, OTHERS]
    drill.add_rule()
    with ThreadPoolExecutor() as pool:
        recovery = pool.submit(drill.bring_server_back)
        while not recovery.done():
            pages += [timed(lambda path=path: client.get(path)) * 1000 for path in ("/", "/errors/")]
            time.sleep(0.5)
    report(
        f"drill, {set_up}: a rule clears the backlog",
        recovery.result(),
        "jobs/s",
        f"{recovery.result() / plain:.0%} of plain",
    )
    report(f"drill, {set_up}: pages meanwhile, p95", p95(pages), "ms")


def serial_backlog(system, set_up):
    drill = Drill(system, "serial", serial="partner")
    drill.outage(1)
    drill.add_rule()
    report(f"drill, {set_up}: serial", drill.bring_server_back(), "jobs/s", "in the sequence submitted")
    assert drill.received == list(range(ORDERS))


def two_restarts_at_once(system, set_up):
    drill = Drill(system, "twice")
    drill.outage(ORDERS)

    def restart_twice():
        with ThreadPoolExecutor() as pool:
            replies = list(pool.map(lambda _: system.api("/errors/restart", "\n".join(map(str, drill.ids))), range(2)))
        assert sorted(replies[0]["restarted"] + replies[1]["restarted"]) == drill.ids

    drill.bring_server_back(
        lambda: report(f"drill, {set_up}: two restarts of 3,000 at once", timed(restart_twice), "s", "each order once")
    )


def with_breaker(harness):
    """The same outage, with a rule that has `hold_after: 3` from the start."""
    for set_up in SET_UPS:
        with harness.system(set_up) as system:
            plain, drill = plain_rate(system), Drill(system, "breaker")
            drill.add_rule(hold_after=3)
            drill.outage(3)
            until(lambda: not count(system, "breaker", "running"), "the orders to wait")
            rate = drill.bring_server_back()
            failures = len(system.items("/runs?workflow=breaker&state=abend")) - OTHERS
            assert failures < 30
            report(f"breaker, {set_up}: the same job with no outage", plain, "jobs/s")
            report(f"breaker, {set_up}: failed runs for {ORDERS:,} orders", failures, "runs", "each delivered once")
            report(f"breaker, {set_up}: the backlog is cleared", rate, "jobs/s", f"{rate / plain:.0%} of plain")


def main(harness):
    for set_up in SET_UPS:
        with harness.system(set_up) as system:
            plain = plain_rate(system)
            report(f"drill, {set_up}: the same job with no outage", plain, "jobs/s")
            backlog_cleared_by_rule(system, set_up, plain)
            serial_backlog(system, set_up)
            two_restarts_at_once(system, set_up)
