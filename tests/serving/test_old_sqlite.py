"""The product on a real SQLite 3.34, which RHEL 9 has. `.ci/run` installs that library."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.system import System

LIBRARY = Path.home() / ".cache/orchmon-tests/sqlite-3.34/lib/libsqlite3.so.0"
SUITES = ["operations", "notifications/test_recording.py", "pages/test_lists.py"]


@pytest.fixture(scope="module")
def preload():
    if not LIBRARY.exists():
        pytest.skip(f"{LIBRARY} is not installed")
    import sqlite3  # noqa: F401 - This loads the machine's own library.

    # Python may be linked to functions that 3.34 lacks and that are never called. The machine's library supplies them.
    own = next(line.split()[-1] for line in Path("/proc/self/maps").read_text().splitlines() if "/libsqlite3" in line)
    setting = {"LD_PRELOAD": f"{LIBRARY} {own}"}
    ask = [sys.executable, "-c", "import sqlite3; print(sqlite3.sqlite_version)"]
    assert subprocess.check_output(ask, env=os.environ | setting, text=True).startswith("3.34.")
    return setting


def test_an_installation_runs_orders_takes_actions_purges_and_is_restored(preload, tmp_path):
    with System(tmp_path / "home", **preload) as system:
        flow = system.flow(tmp_path)
        order = flow.start([{"fork": {"x": ["A"], "y": ["B"]}}, {"stream": {"C": {}, "D": "C"}}], {"B": [1, 0]})
        order.child("y").reaches("failed").do("resume")
        assert (order.rest(), sorted(flow.ran)) == ("finished successful", list("ABBCD"))
        failed = flow.start(["E"], {"E": [1]}, serial=True).reaches("failed")
        flow.submit().do("cancel").reaches("cancelled")
        system.command("purge", "--days", 0)
        system.command("backup", tmp_path / "backup.gz")
        assert "Traceback" not in system.output
    restored = System(tmp_path / "restored", **preload)
    restored.command("restore", tmp_path / "backup.gz")
    with restored:
        assert [each["id"] for each in restored.items("/orders")] == [failed.id]


def test_the_operations_and_list_pages_pass_their_tests(preload):
    environment = {name: value for name, value in os.environ.items() if not name.startswith(("PYTEST_", "TEST_"))}
    command = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", "--tb=short", *SUITES]
    done = subprocess.run(
        command, cwd=Path(__file__).parents[1], env=environment | preload, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout[-5000:]
