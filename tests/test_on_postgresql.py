import os
import subprocess
import sys
from pathlib import Path

SUITES = ["operations", "engine/test_stored.py", "notifications/test_recording.py", "pages/test_lists.py"]


def test_the_tests_that_use_the_database_in_their_own_process_pass_on_postgresql_too(postgres):
    done = subprocess.run(
        [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", "--tb=short", *SUITES],
        cwd=Path(__file__).parent,
        env={name: value for name, value in os.environ.items() if not name.startswith("PYTEST_")}
        | {"TEST_DATABASE_URL": postgres.new_database()},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout[-5000:]
