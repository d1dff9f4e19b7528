"""How a worker comes by its name, and clears up after the last one that had it."""

import fcntl
import logging
import os
import secrets
import shutil
import tempfile
import time
from collections.abc import Sequence
from contextlib import suppress
from hashlib import sha256
from pathlib import Path

import psutil
from django.conf import settings

from orchestration.db.time import now
from orchestration.models import Run, Workstation
from orchestration.operations import workstations
from orchestration.refusals import WrongState
from orchestration.store import sessions

from .guardian_process import kill

log = logging.getLogger(__name__)
LONGEST_TMPDIR = 66  # bytes: with `new_socket`'s 37, all that macOS allows for a socket's path


class Registration:
    """A workstation's place on this machine: a folder, held by a lock for as long as the process lives."""

    def __init__(self, name: str) -> None:
        if len(os.fsencode(tempfile.gettempdir())) > LONGEST_TMPDIR:
            raise WrongState(f"TMPDIR is too long for a socket. Name a folder of at most {LONGEST_TMPDIR} bytes.")
        database = settings.DATABASES["default"]
        identity = sha256(repr((name, [database.get(key) for key in ("HOST", "PORT", "NAME")])).encode()).hexdigest()
        self.name, self._prefix = name, f"orchmon-{identity[:12]}-"
        self.folder: Path = settings.HOME / "workers" / identity[:12]
        self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        self._lock = os.open(self.folder / "lock", os.O_CREAT | os.O_RDWR, 0o600)
        self._may_have_leftovers = False
        sessions.name_mine(name)

    def join(self, pools: Sequence[str], slots: int) -> Workstation:
        """Waits out the lease of the last worker with the name, unless that is known to be dead."""
        token, first_seen = secrets.token_hex(16), None
        while True:
            before = Workstation.objects.filter(name=self.name).first()
            dead = self._dead_predecessor()
            if dead is not None and (before is None or not before.online or before.token == dead):
                sessions.end_transactions(self.name, now(exact=True))
                if joined := workstations.join(self.name, pools, slots, token, before):
                    break
            elif before and first_seen is None:
                first_seen, patience = before.seen_at, time.monotonic() + settings.LEASE_SECONDS
                log.info("The name %s is in use on %s. Waiting for its lease to lapse.", self.name, before.host)
            elif before and (before.seen_at != first_seen if before.online else time.monotonic() > patience):
                raise WrongState(f"A worker on {before.host} has the name {self.name}. Stop it, or take another name.")
            time.sleep(0.1)
        with suppress(OSError):  # on a full disk, the next worker only has to wait out the lease
            os.pwrite(self._lock, token.encode(), 0)
        self._may_have_leftovers = before is not None and before.state != Workstation.State.STOPPED
        return joined

    def clear_up(self) -> list[int]:
        """Ends what the last worker left: first its processes, since something may follow a run once it is lost.

        Returns the runs that could not be ended.
        """
        if self._may_have_leftovers:
            self._kill_leftovers()
        while workstations.lose_runs(self.name, f"Workstation {self.name} was restarted while the job ran"):
            pass
        shutil.rmtree(self.folder / "runs", ignore_errors=True)
        return workstations.running_on(self.name)

    def new_socket(self) -> Path:
        """Not in the worker's folder, since a socket's path must be short."""
        for stale in Path(tempfile.gettempdir()).glob(f"{self._prefix}*"):
            shutil.rmtree(stale, ignore_errors=True)
        return Path(tempfile.mkdtemp(prefix=self._prefix)) / "socket"

    def _dead_predecessor(self) -> str | None:
        """The token of the last worker with this post, whose death the free lock proves. None while it lives."""
        try:
            fcntl.flock(self._lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return None
        return os.pread(self._lock, 100, 0).decode()

    def _kill_leftovers(self) -> None:
        """Jobs that outlived both their worker and its guardian are known by their environment."""
        groups: dict[int, set[int]] = {}
        for process in psutil.process_iter():
            with suppress(psutil.Error, OSError, KeyError, ValueError):
                environment = process.environ()
                if self._prefix in environment["ORCHMON_SOCKET"]:
                    groups.setdefault(int(environment["ORCHMON_RUN"]), set()).add(os.getpgid(process.pid))
        for run in Run.objects.filter(id__in=groups, state__in=["running", "lost"]).values_list("id", flat=True):
            for group in groups[run] - {os.getpgrp()}:
                kill(group)
