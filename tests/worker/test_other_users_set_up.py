"""What a worker checks before it runs anything as another user."""

import os
import tempfile
from pathlib import Path

import pytest

from orchestration.language import Team, Teams
from orchestration.operations.owners import Owner
from orchestration.refusals import Invalid
from orchestration.worker.jobs.other_users import OtherUsers, listed_accounts
from orchestration.worker.jobs.process import CannotStart

pytestmark = pytest.mark.skipif(os.geteuid() != 0, reason="Only root can run a job as another user.")
TEAM = Team(name="pay", workflows=("pay/*",), run_as="daemon", workstations=("pay",))


@pytest.fixture
def home(settings):
    with tempfile.TemporaryDirectory() as folder:
        Path(folder).chmod(0o755)
        settings.HOME, settings.RUN_AS_FOLDER, settings.RUN_AS = Path(folder), Path(folder, "jobs"), ["daemon"]
        yield Path(folder)


def test_a_wrong_user_or_folder_stops_the_worker(home, settings, tmp_path, monkeypatch):
    (home / "open").mkdir()
    (home / "open").chmod(0o777)
    for folder, cause in ((home / "open", "others than root"), (tmp_path / "jobs", "cannot enter")):
        settings.RUN_AS_FOLDER = folder
        with pytest.raises(Invalid, match=cause):
            listed_accounts()
    settings.RUN_AS = ["no-such-user"]
    with pytest.raises(Invalid, match="no such user"):
        listed_accounts()
    monkeypatch.setattr(os, "geteuid", lambda: 1000)
    with pytest.raises(Invalid, match="started as root"):
        listed_accounts()


@pytest.mark.sqlite_only
def test_a_team_runs_only_on_its_workstations_and_only_if_the_workers_files_are_closed_to_it(db, home):
    def run_as(pool):
        return OtherUsers("here", ["here", pool], "id", listed_accounts()).for_team(TEAM, Owner(Teams([TEAM])), {})

    (home / "secret-key").touch(0o600)
    assert run_as("pay").account.name == "daemon"
    with pytest.raises(CannotStart, match="may not use the workstation here"):
        run_as("default")
    (home / "secret-key").chmod(0o644)
    with pytest.raises(CannotStart, match="can reach the worker's own files"):
        run_as("pay")
