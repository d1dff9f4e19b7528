"""An installation, driven from outside: through its command and its API."""

import json
import os
import re
import signal
import subprocess
import sys
import urllib.error
import urllib.parse
import urllib.request
from pathlib import Path

from .flows import Flow
from .waiting import PATIENCE, free_port, until

ORCHMON = str(Path(sys.executable).with_name("orchmon"))
SECRET = "tr0ub4dor-and-3"  # This is the value of the worker's secret SFTP.
HTTP = urllib.request.build_opener(urllib.request.ProxyHandler({}))


class System:
    """`with System(home, ORCHMON_...="...")` runs `orchmon up` there. `options` go to `up`."""

    program = ORCHMON

    def __init__(self, home, *options, **settings):
        self.home, self.options, self.port, self.processes = Path(home), options, free_port(), []
        self.home.mkdir(parents=True, exist_ok=True)
        self.url = f"http://127.0.0.1:{self.port}"
        inherited = {name: value for name, value in os.environ.items() if not name.startswith("ORCHMON_")}
        usual = {"ORCHMON_HOME": str(home), "ORCHMON_DIGEST_SECONDS": "2", "ORCHMON_SECRET_SFTP": SECRET}
        self.env = inherited | usual | settings

    def __enter__(self):
        try:
            self.start_up()
            self.token = self.command("token", "create", "admin").stdout.strip()
            until(lambda: self.online("local"), "the workstation local")
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        for process in reversed(self.processes):
            self.stop(process)

    def start_up(self):
        self.up = self.start("up", "--port", str(self.port), *self.options)
        until(self.healthy, "/healthz")

    def start_web(self):
        """Starts the web server alone, in place of `up`."""
        self.up = self.start("web", "--port", str(self.port))
        until(self.healthy, "/healthz")

    @property
    def output(self):
        return (self.home / "output.txt").read_text()

    @property
    def password(self):
        """The password that `up` printed for the admin."""
        return re.findall(r"with the password (\S+)", self.output)[-1]

    def start(self, *words, **settings):
        with (self.home / "output.txt").open("ab") as log:
            streams = {"stdin": subprocess.DEVNULL, "stdout": log, "stderr": log}
            process = subprocess.Popen(
                [self.program, *words], env=self.env | settings, cwd=self.home, start_new_session=True, **streams
            )
        self.processes.append(process)
        return process

    def stop(self, process):
        """Sends TERM, then a second TERM, which stops the jobs that still run, and at last KILL."""
        for number, seconds in ((signal.SIGTERM, 1), (signal.SIGTERM, 15), (signal.SIGKILL, None)):
            process.send_signal(signal.SIGCONT)
            process.send_signal(number)
            try:
                process.wait(seconds)
                break
            except subprocess.TimeoutExpired:
                continue

    def end(self, process):
        """Returns its exit code after one TERM. A second one would kill a Python that is already on its way out."""
        process.terminate()
        return process.wait(PATIENCE)

    def worker(self, name, *pools, slots=8, **settings):
        before = self.output.count(online := f"Workstation {name} is online")
        process = self.start(
            "worker", "--name", name, f"--slots={slots}", *(f"--pool={pool}" for pool in pools), **settings
        )
        until(lambda: self.output.count(online) > before, f"the workstation {name}")
        return process

    def command(self, *words, stdin="", check=True, **settings):
        done = subprocess.run(
            [self.program, *map(str, words)],
            env=self.env | settings,
            input=stdin,
            capture_output=True,
            text=True,
            timeout=120,
        )
        assert not (check and done.returncode), done.stderr
        return done

    def healthy(self):
        assert self.up.poll() is None, self.output[-3000:]
        try:
            with HTTP.open(f"{self.url}/healthz", timeout=10) as reply:
                return reply.status == 200
        except OSError:
            return False

    def online(self, name):
        return any(each["name"] == name and each["online"] for each in self.items("/workstations"))

    def call(self, path, body=None, token=None):
        """Sends a GET, or a POST if there is a body. Returns the status and the reply."""
        headers = {"Authorization": f"Bearer {self.token if token is None else token}"}
        if body is not None:
            headers["Content-Type"] = "text/plain; charset=utf-8" if isinstance(body, str) else "application/json"
            body = (body if isinstance(body, str) else json.dumps(body)).encode()
        try:
            reply = HTTP.open(urllib.request.Request(f"{self.url}/api/v1{path}", body, headers), timeout=120)
        except urllib.error.HTTPError as refusal:
            reply = refusal
        with reply:
            text = reply.read().decode()
        return reply.status, json.loads(text) if "json" in reply.headers.get("Content-Type", "") else text

    def api(self, path, body=None):
        status, reply = self.call(path, body)
        assert status == 200, f"{path}: {status} {reply}"
        return reply

    def items(self, path):
        """Returns the items of all pages of a list."""
        first = f"{path}{'&' if '?' in path else '?'}limit=1000"
        page = self.api(first)
        found = page["items"]
        while page["next"]:
            page = self.api(f"{first}&cursor={urllib.parse.quote(str(page['next']))}")
            found += page["items"]
        return found

    def apply(self, *documents):
        """Takes YAML text or dicts."""
        return [self.api("/definitions", each if isinstance(each, str) else json.dumps(each)) for each in documents]

    def flow(self, folder):
        return Flow(self, Path(folder))
