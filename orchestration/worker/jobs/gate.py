"""The pipe that holds back a fenced job's script, and then ties its life to the worker's."""

import fcntl
import os
import signal
import sys
from contextlib import suppress

WAIT = "read -r _"  # for a shell whose stdin is `Gate.far_end`


class Gate:
    def __init__(self) -> None:
        self.far_end, self._near_end = os.pipe()

    def open(self, group: int) -> None:
        os.write(self._near_end, b"\n")
        if sys.platform == "linux":
            # The job keeps the far end. When the near one closes, the kernel kills it: even if the guardian died too.
            with suppress(OSError):
                fcntl.fcntl(self.far_end, fcntl.F_SETOWN, -group)
                fcntl.fcntl(self.far_end, fcntl.F_SETSIG, signal.SIGKILL)
                fcntl.fcntl(self.far_end, fcntl.F_SETFL, os.O_ASYNC)

    def close(self) -> None:
        """Spares the processes that the job may keep."""
        fcntl.fcntl(self.far_end, fcntl.F_SETFL, 0)
        os.close(self.far_end)
        os.close(self._near_end)
