"""The installation that the faults strike. Like a service manager, it starts again whatever has died."""

import http.client
import os
import shutil
import subprocess
import threading
import time
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from tests.support.mail import Mailbox
from tests.support.proxy import Proxy
from tests.support.servers import Postgres, Redis
from tests.support.system import SECRET, System
from tests.support.waiting import until

from . import workload
from .judge import Evidence
from .operator_actions import Operator

LEASE, SLOTS = 4, 24
UNGUARDED = {"PYTHONPATH": str(Path(__file__).with_name("unguarded"))}


class Installation(ExitStack):
    def __init__(self, folder, **settings):
        super().__init__()
        self.folder, self.records, self.alerts = folder, folder / "records", folder / "alerts.jsonl"
        self.settings = {"ORCHMON_LEASE_SECONDS": str(LEASE), "ORCHMON_DIGEST_SECONDS": "0.1"} | settings
        self.parts = {}  # The processes, by name.
        self.orders = {}  # The id of the order that each item was accepted as.
        self.workflows = workload.workflows(folder, long_seconds=0.75 * LEASE)
        self._commands, self._held_down, self._lock = {}, set(), threading.Lock()

    def __enter__(self):
        with ExitStack() as undo:
            undo.push(self.__exit__)
            self.mailbox = self.enter_context(Mailbox())
            self.mail_proxy = self.enter_context(Proxy(self.mailbox.port))
            self.settings["ORCHMON_SMTP_URL"] = f"smtp://127.0.0.1:{self.mail_proxy.port}"
            self.settings |= self.start_servers()
            self.system = System(self.folder, **self.settings)
            self.push(self.system.__exit__)
            self.start_parts()
            self._keep_running()
            self.system.token = self.system.command("token", "create", "admin").stdout.strip()
            self.records.touch()
            self.alerts.touch()
            (self.folder / "started").mkdir()
            (self.folder / "released").mkdir()
            (self.folder / "inbox").mkdir()
            self.callback(shutil.rmtree, self.folder / "started", ignore_errors=True)  # This ends any job that is held.
            self.operator = Operator(self)
            self.callback(self.operator.leave)
            for definition in (
                {"resource": workload.RESOURCE, "capacity": workload.CAPACITY},
                *self.workflows.values(),
            ):
                self.retry_on_outage("/definitions", definition)
            until(self.all_online, "the workstations")
            undo.pop_all()
        return self

    def start(self, name, *words, **settings):
        self._commands[name] = lambda: self.system.start(*words, **settings)
        self.parts[name] = self._commands[name]()

    def _keep_running(self):
        def keep():
            while not over.wait(0.3):
                with self._lock:
                    for name, process in self.parts.items():
                        if name not in self._held_down and process.poll() is not None:
                            self.parts[name] = self._commands[name]()

        over, keeper = threading.Event(), threading.Thread(target=keep)
        keeper.start()
        self.callback(keeper.join)
        self.callback(over.set)

    @contextmanager
    def killed(self, name):
        with self._lock:
            self._held_down.add(name)
            self.parts[name].kill()
        try:
            yield
        finally:
            self._held_down.remove(name)

    def record(self, *words):
        with self.records.open("a") as file:
            file.write(f"{time.time()} {' '.join(words)}\n")

    def ask(self, path, body=None, may_be_refused=False, token=None):
        """Returns the API's reply, or None if it is down or says to try later."""
        with suppress(OSError, http.client.HTTPException):
            status, reply = self.system.call(path, body, token)
            assert status in (200, 503) or (may_be_refused and status == 409), f"{path}: {status} {reply}"
            return None if status == 503 else reply

    def retry_on_outage(self, path, body=None, token=None):
        return until(lambda: self.ask(path, body, token=token), f"an answer to {path}", seconds=120, every=0.2)

    def all_online(self):
        return sum(each["online"] for each in self.retry_on_outage("/workstations")["items"]) == len(self.workers)

    def submit(self, items):
        """The orders have keys, since an answer that never came leaves open whether they were accepted."""
        items = [item for item in items if not self._trigger(item)]
        orders = [
            {
                "workflow": f"chaos/{workload.kind_of(item)}",
                "variables": {"item": item, "line": workload.serial_line_of(item)},
                "key": item,
            }
            for item in items
        ]
        awaited = []
        for item, order in zip(items, orders, strict=True):
            if workload.kind_of(item) in ("wait", "followed"):
                order["order_date"] = workload.date_of(item)
            if workload.kind_of(item) == "wait":
                awaited.append(order | {"workflow": "chaos/awaited"})
        self.retry_on_outage("/definitions", workload.notifications(self.alerts, shift=len(self.orders)))
        self.orders |= zip(items, self.retry_on_outage("/orders/batch", {"orders": orders})["ids"], strict=True)
        if awaited:
            self.retry_on_outage("/orders/batch", {"orders": awaited})
        self.operator.attend_to(items)

    def _trigger(self, item):
        """Returns False for an item that no file or webhook starts."""
        if workload.kind_of(item) == "file":
            (self.folder / "inbox" / item).touch()
            self.orders[item] = None
        elif workload.kind_of(item) == "webhook":
            for _ in range(2):
                self.orders[item] = self.retry_on_outage("/hooks/chaos", {"item": item}, SECRET)["id"]
        return item in self.orders

    def schedule(self, times, every):
        """Has a schedule submit so many orders, beginning in a few seconds."""
        due = {f"schedule-{number}": int(time.time() + 3 + number * every) for number in range(times)}
        schedules = [workload.schedule(item, at) for item, at in due.items()]
        self.retry_on_outage("/definitions", self.workflows["schedule"] | {"schedule": schedules})
        # A time that passed while the definition was being stored may or may not count.
        self.orders |= {item: None for item, at in due.items() if at > time.time()}

    def runs(self, item, job):
        return self.evidence().records.runs[item][job]

    def evidence(self):
        mails = self.mailbox.to(workload.OPERATORS)
        return Evidence(self.orders, self.records.read_text(), self.alerts.read_text(), mails)


class Production(Installation):
    """PostgreSQL, Redis, a web server, and workers that each reach the database through a proxy of their own."""

    def __init__(self, folder, workers=3, **settings):
        super().__init__(folder, **settings)
        self.workers = [f"worker-{number}" for number in range(1, workers + 1)]

    def start_servers(self):
        self.postgres, self.redis = self.enter_context(Postgres(durable=True)), self.enter_context(Redis())
        self.database_proxies = {name: self.enter_context(Proxy(self.postgres.port)) for name in self.workers}
        return {"ORCHMON_DATABASE_URL": self.postgres.new_database(), "ORCHMON_BROKER_URL": self.redis.url}

    def start_parts(self):
        self.system.command("migrate")
        self.start("web", "web", f"--port={self.system.port}")
        for name, proxy in self.database_proxies.items():
            database = proxy.url_for(self.settings["ORCHMON_DATABASE_URL"])
            self.start(name, "worker", f"--name={name}", f"--slots={SLOTS}", ORCHMON_DATABASE_URL=database)
        self.system.command("user", "add", "admin", "--role=admin")


class Embedded(Installation):
    """`up` on SQLite. Its home is a small disk of its own, where this user may mount one."""

    workers = ("local",)

    def start_servers(self):
        self.home = self.folder / "home"
        self.home.mkdir()
        mount = ["mount", "-t", "tmpfs", "-o", "size=128m", "tmpfs", self.home]
        self.mounted = os.geteuid() == 0 and subprocess.run(mount, capture_output=True).returncode == 0
        if self.mounted:
            self.callback(subprocess.run, ["umount", "--lazy", self.home], check=True)
        return {"ORCHMON_HOME": str(self.home)}

    def start_parts(self):
        self.start("up", "up", f"--port={self.system.port}", f"--slots={SLOTS}")
        until(lambda: "is online" in self.system.output, "up")
