"""What a script starts with, which depends on the user that it runs as."""

import os
import pwd
import shlex
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from orchestration.worker.guardian.messages import UserIds

from . import client
from .scratch import Scratch

BASH_FILES = [Path(__file__).with_name(name) for name in ("startup.bash", "sigpipe.bash")]


class Account(NamedTuple):
    name: str
    uid: int
    gid: int
    groups: tuple[int, ...]
    home: str
    shell: str

    @classmethod
    def named(cls, name: str) -> "Account":
        """Raises KeyError if this machine has no such user."""
        entry = pwd.getpwnam(name)
        groups = tuple(os.getgrouplist(entry.pw_name, entry.pw_gid))
        return cls(name, entry.pw_uid, entry.pw_gid, groups, entry.pw_dir, entry.pw_shell)

    @property
    def ids(self) -> UserIds:
        return self.uid, self.gid, self.groups


@dataclass(frozen=True)
class RunAs:
    account: Account | None  # None stands for the worker's own user.
    environment: dict[bytes, bytes]
    commands: Path  # This folder holds `orchmon`, and leads the PATH.
    socket: Path  # Those commands reach the worker here. Each user has a socket of their own.
    runs_folder: Path
    startup_file: bytes
    secrets: Mapping[str, str]  # The script may be given these, and they are masked in its output.
    team: str = ""  # If a team confines the script, its commands have only that team's rights.
    hides_processes: bool = False
    shows_no_script: bool = False  # The script goes into a file, because other users could read it as an argument.

    @property
    def user(self) -> UserIds | None:
        return self.account.ids if self.account else None

    def scratch(self, name: str) -> Scratch:
        return Scratch(self.runs_folder, name, self.user)


def write_commands(folder: Path, client_file: str = client.__file__, mode: int = 0o700) -> None:
    """Another user may be unable to run the worker's Python, as one below /root. Any other will do for the client."""
    python, arguments = shlex.quote(sys.executable), shlex.join(["-IS", client_file])
    for name, words in (("orchmon", ""), ("abatchkpt", " checkpoint")):
        choose = f'python={python}\n[ -x "$python" ] || python=python3'
        (folder / name).write_text(f'#!/bin/sh\n{choose}\nexec "$python" {arguments}{words} "$@"\n')
        (folder / name).chmod(mode)


def job_environment(inherited: Mapping[str, str], workstation: str, commands: Path, socket: Path) -> dict[bytes, bytes]:
    # Python would otherwise hold back its output to a pipe, and lose it when a timeout kills the job.
    values = {"PYTHONUNBUFFERED": "1", **inherited, "PATH": f"{commands}:{inherited.get('PATH', os.defpath)}"}
    values |= {"ORCHMON_WORKSTATION": workstation, "ORCHMON_SOCKET": str(socket)}
    return {os.fsencode(name): os.fsencode(value) for name, value in values.items()}
