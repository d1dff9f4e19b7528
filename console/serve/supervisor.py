"""Runs the parts of `up` or `web` as processes of their own, and starts one again when it dies.

They are forked, so that they share the memory that Django takes.
"""

import gc
import logging
import math
import os
import signal
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass

from django.db import connections

from orchestration.refusals import Refusal
from orchestration.worker.signals import receive, stop_signals

log = logging.getLogger(__name__)
REFUSED = 3  # a part's exit code when starting it again would not help
# Seconds from one start of a part to its next. They double while it keeps dying young.
SHORTEST_GAP, LONGEST_GAP, YOUNG = 1.0, 30.0, 5.0


@dataclass(eq=False)
class Part:
    name: str
    run: Callable[[], None]
    outlasts_the_rest: bool = False  # so that operators can watch the last jobs end
    started: float = -math.inf
    gap: float = 0


class Supervisor:
    def __init__(self) -> None:
        self._running: dict[int, Part] = {}
        self._resting: list[Part] = []
        self._stopping = self._failed = False
        self._signals = [*stop_signals(), signal.SIGCHLD, signal.SIGALRM]
        self._lifeline, self._held_end = os.pipe()

    def run(self, parts: list[Part]) -> int:
        """Returns the exit code once every part has ended."""
        signals = receive(self._signals)
        connections.close_all()
        gc.freeze()
        self._resting += parts
        while self._running or self._resting:
            self._start_those_due()
            if (number := next(signals)) == signal.SIGCHLD:
                self._reap()
            elif number != signal.SIGALRM:
                self._stop()
        return int(self._failed)

    def _start_those_due(self) -> None:
        now = time.monotonic()
        waits = [part.started + part.gap - now for part in self._resting]
        for part, wait in zip(self._resting[:], waits, strict=True):
            if wait <= 0:
                self._resting.remove(part)
                self._start(part)
        signal.setitimer(signal.ITIMER_REAL, min((wait for wait in waits if wait > 0), default=0))

    def _reap(self) -> None:
        while self._running and (ended := os.waitpid(-1, os.WNOHANG))[0]:
            pid, status = ended
            if part := self._running.pop(pid, None):  # or an orphan, where this is a container's first process
                self._follow_up(part, os.waitstatus_to_exitcode(status))

    def _follow_up(self, part: Part, code: int) -> None:
        self._failed |= code == REFUSED or (self._stopping and code > 0)
        if code == REFUSED:
            self._stop()
        elif not self._stopping:
            log.warning("The %s died (status %s), and is started again.", part.name, code)
            young = time.monotonic() - part.started < YOUNG
            part.gap = min(max(2 * part.gap, SHORTEST_GAP), LONGEST_GAP) if young else 0
            self._resting.append(part)
        elif all(each.outlasts_the_rest for each in self._running.values()):
            self._stop()

    def _die_with_me(self) -> None:
        """For a part's process: ends it when the supervisor is gone, even by KILL."""

        def watch() -> None:
            os.read(self._lifeline, 1)
            os._exit(1)

        threading.Thread(target=watch, name="lifeline", daemon=True).start()

    def _stop(self) -> None:
        self._stopping, self._resting = True, []
        first = [pid for pid, part in self._running.items() if not part.outlasts_the_rest]
        for pid in first or list(self._running):
            os.kill(pid, signal.SIGTERM)

    def _start(self, part: Part) -> None:
        signal.pthread_sigmask(signal.SIG_BLOCK, self._signals)  # until the part has dropped this process's handlers
        part.started = time.monotonic()
        self._running[os.fork() or self._become(part)] = part
        signal.pthread_sigmask(signal.SIG_UNBLOCK, self._signals)

    def _become(self, part: Part) -> int:
        code = 1
        try:
            os.setsid()  # Ctrl-C reaches only the supervisor, which passes it on in the right sequence
            os.close(self._held_end)
            signal.set_wakeup_fd(-1)
            for number in self._signals:
                signal.signal(number, signal.SIG_DFL)
            signal.pthread_sigmask(signal.SIG_UNBLOCK, self._signals)
            self._die_with_me()
            part.run()
            code = 0
        except Refusal as refusal:
            log.error("%s", refusal)
            code = REFUSED
        except SystemExit:
            code = 0
        except BaseException:
            log.exception("The %s failed", part.name)
        finally:
            os._exit(code)
