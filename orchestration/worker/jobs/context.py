"""What all runs on one workstation share."""

import os
import shlex
import sys
from dataclasses import dataclass, field
from pathlib import Path

from orchestration.worker import environment
from orchestration.worker.guardian.pool import GuardianPool
from orchestration.worker.lease import Lease

from . import client
from .failure import CauseFinder
from .log_writer import LogWriter


@dataclass
class WorkerContext:
    name: str
    folder: Path  # It holds the jobs' commands and scratch files.
    socket: Path
    guardians: GuardianPool
    lease: Lease
    log_writer: LogWriter
    secrets: dict[str, str] = field(default_factory=environment.secrets)

    def __post_init__(self) -> None:
        self.cause_finder = CauseFinder(self.log_writer)
        self.runs_folder = self.folder / "runs"
        self.runs_folder.mkdir(exist_ok=True)
        self.commands = self.folder / "bin"
        self.commands.mkdir(exist_ok=True)
        call = shlex.join([sys.executable, "-IS", client.__file__])
        for name, words in (("orchmon", ""), ("abatchkpt", " checkpoint")):
            (self.commands / name).write_text(f'#!/bin/sh\nexec {call}{words} "$@"\n')
            (self.commands / name).chmod(0o700)
        inherited = environment.plain_environment()
        inherited["PATH"] = f"{self.commands}:{inherited.get('PATH', os.defpath)}"
        # Python would otherwise hold back its output to a pipe, and lose it when a timeout kills the job.
        inherited.setdefault("PYTHONUNBUFFERED", "1")
        inherited |= {"ORCHMON_WORKSTATION": self.name, "ORCHMON_SOCKET": str(self.socket)}
        self.environment = {os.fsencode(name): os.fsencode(value) for name, value in inherited.items()}
