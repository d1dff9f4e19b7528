"""How a worker gets its workstation's name, and cleans up after the previous worker that had it."""

import fcntl
import logging
import os
import secrets
import shutil
import sys
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from hashlib import sha256
from pathlib import Path

import psutil
from django.conf import settings

from orchestration.db.time import now
from orchestration.models import Workstation
from orchestration.operations import resources, survivors, workstations
from orchestration.refusals import WrongState
from orchestration.store import sessions

from .guardian import leftovers
from .guardian.pool import SERVER_MODULE

log = logging.getLogger(__name__)
LONGEST_SOCKET_PATH = 103  # macOS allows this many bytes, and Linux a few more.


def folder_of(name: str) -> Path:
    """Returns the folder on this machine for the workstation's lock, socket, commands and scratch files."""
    database = settings.DATABASES["default"]
    identity = repr((name, [database.get(key) for key in ("HOST", "PORT", "NAME")]))
    return Path(settings.HOME, "workers", sha256(identity.encode()).hexdigest()[:12]).absolute()


def missing_files(name: str) -> list[Path]:
    """Returns what the jobs of a running worker need for `orchmon checkpoint` and the like, and has been deleted.

    It knows nothing about a worker with another ORCHMON_HOME.
    """
    folder = folder_of(name)
    needed = [folder / "socket", folder / "bin" / "orchmon"] if os.access(folder, os.X_OK) else []
    return [path for path in needed if not path.exists()]


class Registration:
    """The worker locks its folder for as long as it lives. So a free lock proves that the previous worker is dead."""

    def __init__(self, name: str) -> None:
        self.name, self.folder = name, folder_of(name)
        self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        self.socket = self._short_path_to_socket()
        self._lock = os.open(self.folder / "lock", os.O_CREAT | os.O_RDWR, 0o600)
        self._may_have_leftovers = self._follows_on_same_machine = False
        sessions.name_mine(name)

    def join(self, pools: Sequence[str], slots: int) -> Workstation:
        """Takes the name. Waits for the previous worker's lease to lapse, unless that worker is known to be dead."""
        token = secrets.token_hex(16)
        first_seen_at, give_up_at = None, 0.0
        while True:
            previous = Workstation.objects.filter(name=self.name).first()
            if self._name_is_free(previous):
                sessions.end_transactions(self.name, now(exact=True))
                if joined := workstations.join(self.name, pools, slots, token, previous):
                    break
            elif previous and first_seen_at is None:
                first_seen_at, give_up_at = previous.seen_at, time.monotonic() + settings.LEASE_SECONDS
                log.info("The name %s is in use on %s. Waiting for its lease to lapse.", self.name, previous.host)
            elif previous:
                has_renewed = previous.online and previous.seen_at != first_seen_at
                is_silent_but_alive = not previous.online and time.monotonic() > give_up_at
                if has_renewed or is_silent_but_alive:
                    advice = "Stop it, or take another name."
                    raise WrongState(f"A worker on {previous.host} has the name {self.name}. {advice}")
            time.sleep(0.1)
        with suppress(OSError):  # On a full disk, the next worker only has to wait for the lease to lapse.
            os.pwrite(self._lock, token.encode(), 0)
        self._may_have_leftovers = previous is not None and previous.state != Workstation.State.STOPPED
        self._follows_on_same_machine = previous is not None and previous.host == joined.host
        return joined

    def clean_up(self, is_stopping: Callable[[], bool]) -> list[int]:
        """Ends what the previous worker left. Its processes come first, since something may follow a lost run.

        Returns the runs that could not be ended.
        """
        if self._may_have_leftovers:
            self._kill_leftovers(is_stopping)
        while workstations.lose_runs(self.name, f"Workstation {self.name} was restarted while the job ran"):
            pass
        if self._follows_on_same_machine:
            resources.release_lost_runs(self.name)
        shutil.rmtree(self.folder / "runs", ignore_errors=True)
        self.socket.unlink(missing_ok=True)
        return workstations.running_on(self.name)

    def _short_path_to_socket(self) -> Path:
        """The socket is not in TMPDIR, which jobs and the system clean out."""
        path = self.folder / "socket"
        if len(bytes(path)) <= LONGEST_SOCKET_PATH:
            return path
        if sys.platform != "linux":
            raise WrongState(f"The path {path} is too long for a socket. Set ORCHMON_HOME to a shorter folder.")
        workers = os.open(self.folder.parent, os.O_RDONLY)  # It stays open for as long as the worker lives.
        return Path(f"/proc/{os.getpid()}/fd/{workers}", self.folder.name, path.name)

    def _name_is_free(self, previous: Workstation | None) -> bool:
        try:
            fcntl.flock(self._lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return False
        token_of_dead_worker = os.pread(self._lock, 100, 0).decode()
        return previous is None or not previous.online or previous.token == token_of_dead_worker

    def _kill_leftovers(self, is_stopping: Callable[[], bool]) -> None:
        """Returns only when they are all dead, so that this worker starts nothing beside them."""
        runs_are_unfinished: dict[int, bool] = {}

        def is_leftover(process: psutil.Process) -> bool:
            # A guardian that lives is killing its job, and holds on to whatever it cannot kill.
            if (parent := process.parent()) and self._is_guardian(parent) and not self._is_guardian(process):
                return True
            # If the guardian was killed too, we know the job's processes by their environment.
            environment = leftovers.environment_of(process)
            run = environment.get("ORCHMON_RUN", "")
            if self.folder.name not in environment.get("ORCHMON_SOCKET", "") or not run.isdecimal():
                return False
            if int(run) not in runs_are_unfinished:
                runs_are_unfinished[int(run)] = survivors.is_running_or_lost(int(run))
            return runs_are_unfinished[int(run)]

        def report(names: str) -> None:
            text = (
                f"Workstation {self.name} cannot kill what its previous worker's jobs left behind: {names}."
                " It takes no work until they have ended."
            )
            log.error("%s", text)
            survivors.announce(self.name, text)

        if not leftovers.kill_all(is_leftover, report, give_up=is_stopping):
            raise WrongState(f"Workstation {self.name} has stopped. Processes of its previous worker's jobs still run.")

    def _is_guardian(self, process: psutil.Process) -> bool:
        try:
            return process.cmdline()[-2:] == [SERVER_MODULE, str(self.folder)]
        except psutil.Error:
            return False
