"""The users that `--run-as` lists: what is set up for them, and which scripts may run as which of them.

They cannot enter ORCHMON_HOME, so their files lie in a folder of their own. Root owns all its folders, so no job can
put a link where the worker is about to write.

    RUN_AS_FOLDER/WORKER/bin/         `orchmon`, its client and bash's start-up files, which all may read
    RUN_AS_FOLDER/WORKER/UID/socket   only this user can connect to it
    RUN_AS_FOLDER/WORKER/UID/RUN/     a run's script and large variables, which only this user can read
"""

import logging
import os
import shutil
import subprocess
import sys
from collections.abc import Collection, Mapping
from dataclasses import replace
from pathlib import Path

from django.conf import settings

import orchestration
from orchestration.db import schema
from orchestration.language import Team
from orchestration.operations.owners import Owner
from orchestration.refusals import Invalid
from orchestration.worker.guardian import other_user

from . import client
from .process import CannotStart
from .run_as import BASH_FILES, Account, RunAs, job_environment, write_commands
from .scratch import ENTER_ONLY

log = logging.getLogger(__name__)
# The rest of the worker's environment may hold its passwords, so another user gets only this much of it.
INHERITED = ("PATH", "TZ", "LANG", "LANGUAGE")
_LIST_OPEN_PATHS = """
    for path do
        if [ -w "$path" ] || { [ -f "$path" ] && [ -r "$path" ]; }; then echo "$path"; fi
    done"""


class OtherUsers:
    def __init__(self, workstation: str, targets: Collection[str], worker_id: str, accounts: list[Account]) -> None:
        """`targets` holds the workstation's name and its pools. With no accounts, nothing is set up."""
        self._workstation, self._targets = workstation, set(targets)
        self._folder = Path(settings.RUN_AS_FOLDER, worker_id)
        self._accounts = {account.name: account for account in accounts}
        self._open_paths = {account.name: _private_paths_open_to(account) for account in accounts}
        self._can_hide_processes = bool(accounts) and _can_hide_processes()
        self.see_all_processes = bool(accounts) and not self._can_hide_processes
        self.by_uid: dict[int, RunAs] = {}
        if accounts:
            self._set_up(accounts)
            self._warn()

    def for_job(self, user: str, owner: Owner, secrets: Mapping[str, str]) -> RunAs:
        """For a job that names a user, and that no team confines."""
        account = self._account(user)
        self._refuse_if_another_teams(account, owner, None)
        return replace(self.by_uid[account.uid], secrets=secrets)

    def for_team(self, team: Team, owner: Owner, secrets: Mapping[str, str]) -> RunAs:
        if self._targets.isdisjoint(team.workstations):
            raise CannotStart(f"The team {team.name} may not use the workstation {self._workstation}")
        account = self._account(team.run_as or "")
        if account.uid == 0:
            raise CannotStart(f"The user {account.name} of the team {team.name} is root on {self._workstation}")
        if self._open_paths[account.name]:
            raise CannotStart(
                f"The user {account.name} can reach the worker's own files on {self._workstation}, so nothing of the"
                f" team {team.name} runs there. The worker's log names the files"
            )
        self._refuse_if_another_teams(account, owner, team)
        # Even masking a secret would give it away, since a job could print guesses and see what is held back.
        own_secrets = {name: value for name, value in secrets.items() if name in team.secrets}
        hidden = self._can_hide_processes
        return replace(self.by_uid[account.uid], secrets=own_secrets, team=team.name, hides_processes=hidden)

    def remove(self) -> None:
        if self._accounts:
            shutil.rmtree(self._folder, ignore_errors=True)

    def _account(self, name: str) -> Account:
        if name not in self._accounts:
            raise CannotStart(
                f"The workstation {self._workstation} does not run jobs as {name}."
                f" Its worker must be started as root, with --run-as {name}"
            )
        return self._accounts[name]

    def _refuse_if_another_teams(self, account: Account, owner: Owner, own_team: Team | None) -> None:
        """Processes of one user can read each other's secrets, and pass for each other at the worker's socket."""
        names = {name for name, each in self._accounts.items() if each.uid == account.uid}
        for team in owner.teams:
            is_another = own_team is None or team.name != own_team.name
            if is_another and team.run_as in names and self._targets.intersection(team.workstations):
                raise CannotStart(f"On {self._workstation}, the user {account.name} belongs to another team")

    def _set_up(self, accounts: list[Account]) -> None:
        self.remove()
        commands = self._folder / "bin"
        for folder in (self._folder, commands, *{self._folder / str(account.uid) for account in accounts}):
            folder.mkdir()
            folder.chmod(ENTER_ONLY)
        for file in (Path(client.__file__), *BASH_FILES):
            shutil.copyfile(file, commands / file.name).chmod(0o644)
        write_commands(commands, str(commands / "client.py"), mode=0o755)
        inherited = {name: value for name, value in os.environ.items() if name in INHERITED or name.startswith("LC_")}
        for account in accounts:
            folder = self._folder / str(account.uid)
            own = {"HOME": account.home, "USER": account.name, "LOGNAME": account.name, "SHELL": account.shell}
            self.by_uid[account.uid] = RunAs(
                account,
                job_environment(inherited | own, self._workstation, commands, folder / "socket"),
                commands,
                folder / "socket",
                runs_folder=folder,
                startup_file=bytes(commands / "startup.bash"),
                secrets={},
                shows_no_script=self.see_all_processes,
            )

    def _warn(self) -> None:
        for name, paths in self._open_paths.items():
            if paths and self._accounts[name].uid:
                log.warning("No team's jobs run as %s, because that user can reach %s.", name, ", ".join(paths))
        if self.see_all_processes:
            log.warning("Processes cannot be hidden here, so a team's jobs can see the arguments of other programs.")
        if schema.takes_no_password():
            log.warning("The database asks for no password, so a team's jobs could connect to it. See pg_hba.conf.")


def listed_accounts() -> list[Account]:
    """Returns the users of `--run-as`. Raises a refusal if this worker cannot run jobs as them."""
    if not settings.RUN_AS:
        return []
    if os.geteuid() != 0:
        raise Invalid("Only a worker that is started as root can run jobs as other users. Leave out --run-as.")
    accounts = []
    for name in settings.RUN_AS:
        try:
            accounts.append(Account.named(name))
        except KeyError:
            raise Invalid(f"--run-as names {name!r}, and this machine has no such user.") from None
    _make_shared_folder(Path(settings.RUN_AS_FOLDER), accounts)
    return accounts


def _make_shared_folder(folder: Path, accounts: list[Account]) -> None:
    advice = "Set ORCHMON_RUN_AS_FOLDER to a folder that all users can enter, and only root can change."
    try:
        if not folder.exists():
            folder.mkdir(exist_ok=True)
            folder.chmod(ENTER_ONLY)
    except OSError as error:
        raise Invalid(f"The folder {folder} cannot be made: {error.strerror}. {advice}") from None
    found = folder.lstat()
    if found.st_uid != 0 or found.st_mode & 0o022:
        raise Invalid(f"The folder {folder} is a link, or others than root can change it. {advice}")
    for account in accounts:
        if _shell_as(account, 'cd "$1" && echo entered', [folder]) != ["entered"]:
            raise Invalid(f"The user {account.name} cannot enter the folder {folder}. {advice}")


def _private_paths_open_to(account: Account) -> list[str]:
    """Returns the files of the installation that the user can read, and the folders that they can change."""
    paths = [settings.HOME, settings.HOME / "secret-key", Path(orchestration.__file__).parent, *schema.sqlite_paths()]
    return _shell_as(account, _LIST_OPEN_PATHS, list(dict.fromkeys(paths)))


def _shell_as(account: Account, script: str, paths: list[Path]) -> list[str]:
    done = subprocess.run(
        ["/bin/sh", "-c", script, "sh", *paths],
        user=account.uid,
        group=account.gid,
        extra_groups=account.groups,
        cwd="/",
        env={},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        check=False,
    )
    return os.fsdecode(done.stdout).splitlines()


def _can_hide_processes() -> bool:
    """It takes Linux 5.8, and a right that most containers lack."""
    done = subprocess.run([sys.executable, "-Pm", other_user.__name__], capture_output=True, check=False)
    return done.returncode == 0
