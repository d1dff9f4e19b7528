"""Jobs that run until a test lets them end, and things that happen to their workers."""

import fcntl
import signal
import sqlite3
import uuid
from contextlib import ExitStack, closing, contextmanager, suppress

import psutil
import psycopg

from orchestration.worker.guardian.pool import SERVER_MODULE
from tests.support.waiting import alive, until

LEASE = 4
SHORT_LEASE = {"ORCHMON_LEASE_SECONDS": str(LEASE)}
HOLD = """
echo "$ORCHMON_WORKSTATION/$ORCHMON_CHECKPOINT" >> seen
if [ $n = 1 ]; then
  orchmon checkpoint half
  set -m; sleep 300 & set +m  # With job control, it gets a process group of its own.
  echo $$ $! > pids; echo before
  until [ -e go ]; do sleep 0.1; echo tick >> seen; done
  kill $!; wait 2> /dev/null; echo after
fi"""


class Held:
    """An order of A and B. A's first run takes a checkpoint and goes on until `release`. Later runs end at once."""

    def __init__(self, flow, target, *codes, steps=("A", "B"), **recovery):
        self.flow = flow
        job = flow.job("A", *codes, then=HOLD, workstation=target, recovery=recovery or "stop")
        self.order = flow.start(list(steps), {"A": job})
        self.pids = until(lambda: flow.lines("pids"), "the job to start")[0].split()
        self.workstation = self.starts[0].split("/")[0]

    @property
    def starts(self):
        """Returns WORKSTATION/CHECKPOINT for each run of A."""
        return [line for line in self.flow.lines("seen") if line != "tick"]

    @property
    def alive(self):
        return any(map(alive, self.pids))

    @property
    def overlapped(self):
        seen = self.flow.lines("seen")
        return self.alive or "tick" in seen[seen.index(self.starts[1]) :]

    @property
    def guardian(self):
        return psutil.Process(int(self.pids[0])).parent()

    def dies(self):
        until(lambda: not self.alive, "the job's processes to end")

    def release(self):
        (self.flow.folder / "go").touch()
        self.dies()

    def becomes(self, state):
        until(lambda: self.order.states()[0] == ("A", state), f"the first run to be {state}")


def new_name():
    return f"w{uuid.uuid4().hex[:8]}"


def guardian_servers_of(worker_pid):
    """Returns a list, which is empty while the server is being replaced."""
    found = []
    for child in psutil.Process(worker_pid).children():
        with suppress(psutil.Error):
            if SERVER_MODULE in child.cmdline():
                found.append(child)
    return found


@contextmanager
def frozen(system, process):
    """Stops the process between two writes, because on SQLite a frozen writer would hold up everyone."""
    with ExitStack() as locks:
        for name in ("next", "writer"):
            for path in system.home.glob(f"*.sqlite3-{name}"):
                fcntl.flock(locks.enter_context(path.open()), fcntl.LOCK_EX)
        process.send_signal(signal.SIGSTOP)
        threads = [psutil.Process(each.id) for each in psutil.Process(process.pid).threads()] if psutil.LINUX else []
        until(lambda: all(not each.is_running() or each.status() == "stopped" for each in threads), "it to freeze")
    try:
        yield
    finally:
        process.send_signal(signal.SIGCONT)


def losses(system, name=""):
    """Returns the texts of the notifications about workstations."""
    found = [each for each in system.items("/notifications?type=error") if not each["order"]]
    return [each["text"] for each in found if f"Workstation {name}" in each["text"]]


def change_rows(system, statement):
    """Changes the database directly, to reach a state that would take too long to come about by itself."""
    url = system.env.get("ORCHMON_DATABASE_URL")
    connection = psycopg.connect(url) if url else sqlite3.connect(system.home / "orchmon.sqlite3", timeout=45)
    with closing(connection):
        connection.execute(statement)
        connection.commit()
