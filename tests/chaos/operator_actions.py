"""Cancels, suspends, resumes and restarts orders as a person would, and writes each step to the jobs' records."""

import http.client
import threading
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import suppress
from datetime import UTC, datetime, timedelta

from .workload import NEED_AN_OPERATOR, kind_of

SECONDS_SUSPENDED = 0.5  # A job that is still alive writes several ticks in this time.
SECONDS_ON_HOLD = 2
KINDS_TO_HOLD = ("retry", "fork", "for-each", "stream", "serial")


class Operator:
    def __init__(self, installation):
        self.installation, self._leaving = installation, threading.Event()
        self._threads, self._tasks = ThreadPoolExecutor(64), []

    def leave(self):
        self._leaving.set()
        self._threads.shutdown(cancel_futures=True)

    def attend_to(self, items):
        self._tasks += [self._threads.submit(self._attend, item) for item in items if kind_of(item) in NEED_AN_OPERATOR]

    def hold(self, kind):
        """Holds one workflow for a moment. Its orders must all go on afterwards, whatever fails meanwhile."""
        self._tasks.append(self._threads.submit(self._hold, kind))

    def _hold(self, kind):
        until = datetime.now(UTC) + timedelta(seconds=SECONDS_ON_HOLD)
        with suppress(OSError, http.client.HTTPException):
            status, reply = self.installation.system.call("/holds", {"workflow": f"chaos/{kind}", "until": f"{until}"})
            # A fault can keep the call waiting until the hold's end has passed.
            assert status in (200, 503) or "has passed" in str(reply), reply

    def raise_errors(self):
        for task in self._tasks:
            if task.done():
                task.result()

    def restart_lost_orders(self):
        """Restarts the orders whose job says `stop`. Returns whether there were any."""
        installation = self.installation
        errors = installation.retry_on_outage("/errors?workflow=chaos/long-stop&phase=machine&limit=1000")["items"]
        order_ids = {error["order"] for error in errors}
        for item, order_id in installation.orders.items():
            if order_id in order_ids:
                installation.record("operator", item, "restarted")
        if order_ids:
            installation.retry_on_outage("/errors/restart", "\n".join(map(str, sorted(order_ids))))
        return bool(order_ids)

    def _attend(self, item):
        """The item's job runs until it is stopped, or until a file with its name is in `released`."""
        kind, folder, record = kind_of(item), self.installation.folder, self.installation.record
        self._wait_until((folder / "started" / item).exists)
        if kind == "cancel":
            self._act(item, "cancel")
            self._wait_for_state(item, "cancelled")
            record("operator", item, "cancelled")
            return
        self._act(item, "suspend", kill=kind == "suspend-and-kill")
        if kind == "suspend":
            (folder / "released" / item).touch()
        self._wait_for_state(item, "suspended")
        record("operator", item, "suspended")
        self._leaving.wait(SECONDS_SUSPENDED)
        record("operator", item, "resumed")
        (folder / "released" / item).touch()
        self._act(item, "resume")

    def _act(self, item, action, **options):
        # A repeated call is refused if the first went through and only its answer was lost.
        path = f"/orders/{self.installation.orders[item]}/{action}"
        self._wait_until(lambda: self.installation.ask(path, options, may_be_refused=True))

    def _wait_for_state(self, item, state):
        path = f"/orders/{self.installation.orders[item]}"
        self._wait_until(lambda: (self.installation.ask(path) or {}).get("state") == state)

    def _wait_until(self, condition):
        while not condition():
            if self._leaving.wait(0.3):
                raise CancelledError
