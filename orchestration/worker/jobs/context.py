"""What all runs on one workstation share."""

from dataclasses import dataclass, field
from pathlib import Path

from orchestration.operations.owners import Owner
from orchestration.worker import environment
from orchestration.worker.guardian.pool import GuardianPool
from orchestration.worker.lease import Lease
from orchestration.worker.owners import Owners

from .failure import CauseFinder
from .log_writer import LogWriter
from .other_users import OtherUsers
from .process import CannotStart
from .run_as import RunAs, job_environment, write_commands
from .scripts import BASH_STARTUP_FILE


@dataclass
class WorkerContext:
    name: str
    folder: Path  # It holds the jobs' commands and scratch files.
    socket: Path
    guardians: GuardianPool
    lease: Lease
    log_writer: LogWriter
    other_users: OtherUsers
    secrets: dict[str, str] = field(default_factory=environment.secrets)

    def __post_init__(self) -> None:
        self.cause_finder = CauseFinder(self.log_writer)
        self.owners = Owners(self.log_writer.retry_on_outage)
        runs_folder, commands = self.folder / "runs", self.folder / "bin"
        runs_folder.mkdir(exist_ok=True)
        commands.mkdir(exist_ok=True)
        write_commands(commands)
        self.own_user = RunAs(
            None,
            job_environment(environment.plain_environment(), self.name, commands, self.socket),
            commands,
            self.socket,
            runs_folder,
            BASH_STARTUP_FILE,
            self.secrets,
            shows_no_script=self.other_users.see_all_processes,
        )

    def run_as(self, owner: Owner, user: str | None = None) -> RunAs:
        """Decides whom a script runs as. `user` is the one that a job names. Raises CannotStart if it may not run."""
        if not owner.confined_by:
            return self.other_users.for_job(user, owner, self.secrets) if user else self.own_user
        team, *other_teams = owner.confined_by
        if other_teams:
            raise CannotStart("The recovery job and its order belong to different teams")
        if user and user != team.run_as:
            raise CannotStart(f"The jobs of the team {team.name} run as {team.run_as}, and this one names {user}")
        return self.other_users.for_team(team, owner, self.secrets)
