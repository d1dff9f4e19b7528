"""Times `orchmon import hcl` on a made-up export, and on one that is ten times as large."""

import resource
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.importers.hcl_export import made_up_export

from .harness import report

STREAMS, JOBS_EACH = 1000, 10


def import_once(streams):
    """Returns the seconds on the clock and on the CPU. The command fails if any workflow has a TODO."""
    with TemporaryDirectory() as folder:
        export = Path(folder, "export.txt")
        export.write_text(made_up_export(streams, JOBS_EACH))
        command = [sys.executable, "-m", "console", "import", "hcl", export, "--timezone", "Europe/Berlin"]
        before, began = resource.getrusage(resource.RUSAGE_CHILDREN), time.monotonic()
        subprocess.run([*command, "--out", Path(folder, "out")], check=True, capture_output=True)
        after, ended = resource.getrusage(resource.RUSAGE_CHILDREN), time.monotonic()
    return ended - began, after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def main(harness):
    small, large = import_once(STREAMS), import_once(10 * STREAMS)
    report(f"{STREAMS:,} streams with {STREAMS * JOBS_EACH:,} jobs", small[0], "s", f"{small[1]:.1f} s of CPU")
    report("ten times as many", large[0], "s", f"{large[1]:.1f} s of CPU, {large[1] / small[1]:.1f} times as much")
