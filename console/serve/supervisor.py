"""Runs the services of `up` or `web` as processes of their own, and starts one again when it dies.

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
EXIT_REFUSED = 3  # A service exits with this code when starting it again would not help.
# The seconds between two starts of a service double for as long as it dies within STABLE_AFTER seconds.
MIN_BACKOFF, MAX_BACKOFF, STABLE_AFTER = 1.0, 30.0, 5.0


@dataclass(eq=False)
class Service:
    name: str
    run: Callable[[], None]
    stops_last: bool = False  # This is true for the web server, so that operators can watch the last jobs end.
    started: float = -math.inf
    backoff: float = 0


class Supervisor:
    def __init__(self) -> None:
        self._running: dict[int, Service] = {}
        self._waiting: list[Service] = []
        self._stopping = self._failed = False
        self._signals = [*stop_signals(), signal.SIGCHLD, signal.SIGALRM]
        self._pipe_read, self._pipe_write = os.pipe()

    def run(self, services: list[Service]) -> int:
        """Returns the exit code once every service has ended."""
        signals = receive(self._signals)
        connections.close_all()
        gc.freeze()
        self._waiting += services
        while self._running or self._waiting:
            self._start_due_services()
            if (number := next(signals)) == signal.SIGCHLD:
                self._reap()
            elif number != signal.SIGALRM:
                self._stop()
        return int(self._failed)

    def _start_due_services(self) -> None:
        now = time.monotonic()
        waits = [service.started + service.backoff - now for service in self._waiting]
        for service, wait in zip(self._waiting[:], waits, strict=True):
            if wait <= 0:
                self._waiting.remove(service)
                self._start(service)
        signal.setitimer(signal.ITIMER_REAL, min((wait for wait in waits if wait > 0), default=0))

    def _reap(self) -> None:
        while self._running and (ended := os.waitpid(-1, os.WNOHANG))[0]:
            pid, status = ended
            if service := self._running.pop(pid, None):  # A container's first process also reaps orphans.
                self._handle_exit(service, os.waitstatus_to_exitcode(status))

    def _handle_exit(self, service: Service, code: int) -> None:
        self._failed |= code == EXIT_REFUSED or (self._stopping and code > 0)
        if code == EXIT_REFUSED:
            self._stop()
        elif not self._stopping:
            log.warning("The %s died (status %s), and is started again.", service.name, code)
            died_early = time.monotonic() - service.started < STABLE_AFTER
            service.backoff = min(max(2 * service.backoff, MIN_BACKOFF), MAX_BACKOFF) if died_early else 0
            self._waiting.append(service)
        elif all(each.stops_last for each in self._running.values()):
            self._stop()

    def _exit_with_supervisor(self) -> None:
        """Runs in a service's process, and ends it when the supervisor is gone, even by KILL."""

        def watch() -> None:
            os.read(self._pipe_read, 1)
            os._exit(1)

        threading.Thread(target=watch, name="lifeline", daemon=True).start()

    def _stop(self) -> None:
        self._stopping, self._waiting = True, []
        first = [pid for pid, service in self._running.items() if not service.stops_last]
        for pid in first or list(self._running):
            os.kill(pid, signal.SIGTERM)

    def _start(self, service: Service) -> None:
        # Signals stay blocked until the child has dropped this process's handlers.
        signal.pthread_sigmask(signal.SIG_BLOCK, self._signals)
        service.started = time.monotonic()
        self._running[os.fork() or self._run_in_child(service)] = service
        signal.pthread_sigmask(signal.SIG_UNBLOCK, self._signals)

    def _run_in_child(self, service: Service) -> int:
        code = 1
        try:
            os.setsid()  # Ctrl-C reaches only the supervisor, which passes it on in the right order.
            os.close(self._pipe_write)
            signal.set_wakeup_fd(-1)
            for number in self._signals:
                signal.signal(number, signal.SIG_DFL)
            signal.pthread_sigmask(signal.SIG_UNBLOCK, self._signals)
            self._exit_with_supervisor()
            service.run()
            code = 0
        except Refusal as refusal:
            log.error("%s", refusal)
            code = EXIT_REFUSED
        except SystemExit:
            code = 0
        except BaseException:
            log.exception("The %s failed", service.name)
        finally:
            os._exit(code)
