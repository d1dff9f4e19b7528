"""What every benchmark needs: servers, an installation, a stopwatch and a way to report."""

import re
import statistics
import subprocess
import sys
import tempfile
import urllib.parse
import urllib.request
from contextlib import ExitStack, contextmanager
from functools import cached_property
from pathlib import Path
from time import perf_counter

import psutil

from tests.support.servers import Postgres, Redis
from tests.support.system import System
from tests.support.waiting import until

SET_UPS = ("production", "embedded")
ROOT = Path(__file__).parent.parent


class Harness(ExitStack):
    @cached_property
    def postgres(self):
        return self.enter_context(Postgres(durable=True))

    @cached_property
    def redis(self):
        return self.enter_context(Redis())

    @contextmanager
    def system(self, set_up, slots=8, workers=1, history=0, **settings):
        """Runs a new installation, with `history` orders in it."""
        if set_up == "production":
            settings |= {"ORCHMON_DATABASE_URL": self.postgres.new_database(), "ORCHMON_BROKER_URL": self.redis.url}
        # /tmp is often in memory, where a commit costs nothing, so the home goes into /var/tmp.
        with tempfile.TemporaryDirectory(dir="/var/tmp") as home:
            system = System(home, "--slots", str(slots // workers), **settings)
            if history:
                subprocess.run(
                    [sys.executable, "-m", "benchmarks.fill", str(history)], env=system.env, cwd=ROOT, check=True
                )
            with system:
                for number in range(1, workers):
                    system.worker(f"w{number}", slots=slots // workers)
                yield system


def report(what, value, unit, note=""):
    digits = 0 if value >= 100 else 1 if value >= 10 else 2
    print(f"{what:<78} {value:>9,.{digits}f} {unit:<8} {note}".rstrip(), flush=True)


def timed(work):
    began = perf_counter()
    work()
    return perf_counter() - began


def p95(values):
    return statistics.quantiles(values, n=20, method="inclusive")[-1]


def count(system, workflow, state):
    return system.api(f"/orders/counts?workflow={workflow}")[state]


def submit(system, workflow, orders, **keys):
    return system.api("/orders/batch", {"orders": [{"workflow": workflow, **keys}] * orders})["ids"]


def run_orders(system, workflow, orders, until_state="finished"):
    """Returns the seconds from before the submission until the last order is seen in that state."""
    goal = count(system, workflow, until_state) + orders
    began = perf_counter()
    submit(system, workflow, orders)
    until(lambda: count(system, workflow, until_state) >= goal, workflow, 600, every=0.01 if orders == 1 else 0.1)
    return perf_counter() - began


def process_tree(process):
    root = psutil.Process(process.pid)
    return [root, *root.children(recursive=True)]


def memory(processes):
    """Returns MiB, with shared pages counted once (PSS)."""
    return sum(process.memory_full_info().pss for process in processes) / 2**20


class SignedInClient:
    """Fetches pages as a signed-in user who has the admin's password, without a browser."""

    def __init__(self, system, name="admin"):
        self.url = system.url
        self.opener = urllib.request.build_opener(urllib.request.ProxyHandler({}), urllib.request.HTTPCookieProcessor())
        self.post("/login/", username=name, password=system.password)

    def get(self, path, **headers):
        with self.opener.open(urllib.request.Request(self.url + path, headers=headers), timeout=120) as reply:
            return reply.read().decode()

    def poll(self, path):
        """Polls as a page's timer does when it wants the page made anew."""
        return self.get(path, **{"HX-Request": "true", "HX-Trigger": "poller"})

    def post(self, path, **fields):
        form = self.get("/account/" if path != "/login/" else path)
        fields["csrfmiddlewaretoken"] = re.search(r'name="csrfmiddlewaretoken" value="(\w+)"', form)[1]
        with self.opener.open(self.url + path, urllib.parse.urlencode(fields, doseq=True).encode(), 120) as reply:
            return reply.read().decode()
