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
from contextlib import suppress
from dataclasses import dataclass

from django.db import connections

from orchestration.refusals import Refusal
from orchestration.worker.signals import stop_signals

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
        self._stopping = False
        self._lifeline, self._held_end = os.pipe()

    def run(self, parts: list[Part]) -> int:
        """Returns the exit code once every part has ended."""
        self._signals, code = stop_signals(), 0
        for number in self._signals:
            signal.signal(number, lambda *_: self._stop())
        connections.close_all()
        gc.freeze()
        for part in parts:
            self._start(part)
        while self._running:
            pid, status = os.wait()
            if pid not in self._running:
                continue  # an orphan, where this is a container's first process
            part = self._running.pop(pid)
            if os.waitstatus_to_exitcode(status) == REFUSED:
                code = 1
                self._stop()
            elif not self._stopping:
                log.warning(
                    "The %s died (status %s), and is started again.", part.name, os.waitstatus_to_exitcode(status)
                )
                time.sleep(max(part.started + SHORTEST_LIFE - time.monotonic(), 0))
                self._start(part)
            elif all(each.outlasts_the_rest for each in self._running.values()):
                self._stop()
        return code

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
            with suppress(ProcessLookupError):  # a signal may come between its end and the note of it
                os.kill(pid, signal.SIGTERM)

    def _start(self, part: Part) -> None:
        signal.pthread_sigmask(signal.SIG_BLOCK, self._signals)
        if not self._stopping:
            part.started = time.monotonic()
            self._running[os.fork() or self._become(part)] = part
        elif all(each.outlasts_the_rest for each in self._running.values()):
            self._stop()
        signal.pthread_sigmask(signal.SIG_UNBLOCK, self._signals)

    def _become(self, part: Part) -> int:
        code = 1
        try:
            os.setsid()  # Ctrl-C reaches only the supervisor, which passes it on in the right sequence
            os.close(self._held_end)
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
