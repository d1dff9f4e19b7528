"""A real small disk, in a mount namespace that only these commands see."""

import os
import subprocess

from tests.support.system import ORCHMON

SCRIPT = """
mount -t tmpfs -o size=80m none "$ORCHMON_HOME"
cd "$ORCHMON_HOME"
echo '{workflow: talks, jobs: {a: seq 700000}, steps: a}' > talks.yaml
$ORCHMON migrate && $ORCHMON apply talks.yaml
$ORCHMON worker --name local & worker=$!
for n in 1 2 3 4 5; do $ORCHMON submit talks --wait; done
until [ -e orchmon.sqlite3-reserve ]; do sleep 0.05; done
kill $worker; wait $worker
$ORCHMON orders  # The last connection to close gives back the room of the write-ahead log.
cat /dev/zero > ballast || true
if $ORCHMON submit talks; then exit 9; fi
$ORCHMON purge --days 0
$ORCHMON submit talks
"""


def test_purge_makes_room_on_a_full_disk(tmp_path):
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("ORCHMON_")}
    done = subprocess.run(
        ["unshare", "--map-root-user", "--mount", "--pid", "--kill-child", "--mount-proc", "sh", "-ec", SCRIPT],
        env=inherited | {"ORCHMON": ORCHMON, "ORCHMON_HOME": str(tmp_path)},
        capture_output=True,
        text=True,
        timeout=120,
    )
    assert done.returncode == 0, done.stderr
    assert "Purged 5 orders" in done.stderr
