"""The worker's end of its guardian; `guardian_process` says what they tell each other."""

import logging
import os
import subprocess
import sys
import threading
import time
from contextlib import suppress

from . import guardian_process

log = logging.getLogger(__name__)
ANNOUNCE = "echo + $$ >&0"  # for a shell whose stdin is `Guardian.pipe`


class Guardian:
    def __init__(self) -> None:
        # The worker keeps both ends of both pipes, so nothing breaks while a dead guardian is being replaced.
        self._its_input, self.pipe = os.pipe()
        self._kills, self._its_output = os.pipe()
        os.set_blocking(self._kills, False)
        os.set_blocking(self._its_output, False)
        self._groups: dict[int, bool] = {}  # and whether each is fenced
        self._killed: set[int] = set()
        self._good_until = 0.0
        self._lock = threading.Lock()
        threading.Thread(target=self._keep_alive, args=(self._start(),), name="guardian", daemon=True).start()

    def started(self, group: int, fenced: bool) -> None:
        """A job that is not fenced tells the guardian itself, so that no death of the worker can come too early."""
        self._groups[group] = fenced
        if fenced:
            os.write(self.pipe, b"! %d\n" % group)

    def ended(self, group: int) -> None:
        del self._groups[group]
        os.write(self.pipe, b"- %d\n" % group)

    def extend(self, good_until: float) -> None:
        self._good_until = good_until
        os.write(self.pipe, b"= %f\n" % good_until)

    def has_killed(self, group: int) -> bool:
        with self._lock:
            with suppress(BlockingIOError):
                self._killed.update(map(int, os.read(self._kills, 1 << 20).split()))
            found = group in self._killed
            self._killed.discard(group)
            return found

    def _start(self) -> subprocess.Popen[bytes]:
        command = [sys.executable, "-IS", guardian_process.__file__, f"{self._good_until}"]
        return subprocess.Popen(command, stdin=self._its_input, stdout=self._its_output, start_new_session=True)

    def _keep_alive(self, process: subprocess.Popen[bytes]) -> None:
        while True:
            log.warning("The guardian ended with status %s, and is started again.", process.wait())
            while True:
                try:
                    process = self._start()
                    break
                except OSError as error:
                    log.error("The guardian cannot be started: %s", error)
                    time.sleep(1)
            for group, fenced in list(self._groups.items()):
                os.write(self.pipe, b"%s %d\n" % (b"!" if fenced else b"+", group))
                if group not in self._groups:  # it ended meanwhile
                    os.write(self.pipe, b"- %d\n" % group)
