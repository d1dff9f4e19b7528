"""Runs the parts of `up` or `web` as processes of their own, and starts one again when it dies.

They are forked, so that they share the memory that Django takes.
"""

import gc
import logging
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
SHORTEST_LIFE = 1.0


@dataclass
class Part:
    name: str
    run: Callable[[], None]
    outlasts_the_rest: bool = False  # so that operators can watch the last jobs end
    started: float = 0


class Supervisor:
    def __init__(self) -> None:
        self._running: dict[int, Part] = {}
        self._stopping = self._refused = False
        self._signals = [*stop_signals(), signal.SIGCHLD]
        self._lifeline, self._held_end = os.pipe()

    def run(self, parts: list[Part]) -> int:
        """Returns the exit code once every part has ended."""
        signals = receive(self._signals)
        connections.close_all()
        gc.freeze()
        for part in parts:
            self._start(part)
        while self._running:
            if next(signals) == signal.SIGCHLD:
                self._reap()
            else:
                self._stop()
        return int(self._refused)

    def _reap(self) -> None:
        while self._running and (ended := os.waitpid(-1, os.WNOHANG))[0]:
            pid, status = ended
            if part := self._running.pop(pid, None):  # or an orphan, where this is a container's first process
                self._follow_up(part, os.waitstatus_to_exitcode(status))

    def _follow_up(self, part: Part, code: int) -> None:
        if code == REFUSED:
            self._refused = True
            self._stop()
        elif not self._stopping:
            log.warning("The %s died (status %s), and is started again.", part.name, code)
            time.sleep(max(part.started + SHORTEST_LIFE - time.monotonic(), 0))
            self._start(part)
        elif all(each.outlasts_the_rest for each in self._running.values()):
            self._stop()

    def _die_with_me(self) -> None:
        """For a part's process: ends it when the supervisor is gone, even by KILL."""

        def watch() -> None:
            os.read(self._lifeline, 1)
            os._exit(1)

        threading.Thread(target=watch, name="lifeline", daemon=True).start()

    def _stop(self) -> None:
        self._stopping = True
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
