"""The worker's side of its guardians: it hands them out, and tells them of the lease."""

import logging
import socket
import subprocess
import sys
import threading
import time
from collections import deque
from contextlib import suppress
from pathlib import Path

from orchestration.worker.environment import plain_environment

from . import messages
from .messages import JobRequest

log = logging.getLogger(__name__)
SERVER_MODULE = "orchestration.worker.guardian.server"
LONGEST_IDLE = 30  # seconds
START_ATTEMPTS = 3


def _blocking_socket_pair() -> tuple[socket.socket, socket.socket]:
    """While kombu drops a broken connection it sets a default timeout, which every new socket would get."""
    ours, theirs = socket.socketpair()
    ours.setblocking(True)
    theirs.setblocking(True)
    return ours, theirs


class GuardianConnection:
    """The socket to one guardian. Any thread may send on it."""

    def __init__(self, channel: socket.socket, pid: int) -> None:
        self.channel, self.pid = channel, pid
        self.idle_since = 0.0
        self._lock = threading.Lock()

    def start(self, request: JobRequest, stdout: int, stderr: int) -> None:
        with self._lock:
            messages.send(self.channel, messages.START, tuple(request), [stdout, stderr])

    def tell(self, kind: str, value: object) -> None:
        """Never waits and never fails. If the guardian has died, the job's own thread notices."""
        with self._lock, suppress(OSError):
            messages.send(self.channel, kind, value, flags=socket.MSG_DONTWAIT)

    def close(self) -> None:
        """The guardian kills its job, if it has one, and exits."""
        with self._lock:
            self.channel.close()


class GuardianPool:
    def __init__(self, folder: Path) -> None:
        """The worker's folder appears in the guardians' command line, where the next worker looks for it."""
        self.good_until = 0.0  # Fenced jobs may run until this time of the monotonic clock.
        self._command = [sys.executable, "-Pm", SERVER_MODULE, str(folder)]
        # The worker keeps both ends, so requests wait in the socket while a dead server is being replaced.
        self._requests, self._servers_end = _blocking_socket_pair()
        self._idle: deque[GuardianConnection] = deque()
        self._fenced: set[GuardianConnection] = set()
        self._lock = threading.Lock()
        server = self._start_server()
        threading.Thread(target=self._keep_server_alive, args=(server,), name="guardians", daemon=True).start()

    def start(self, request: JobRequest, stdout: int, stderr: int) -> GuardianConnection:
        """Gives the job to a guardian, which the caller must `release` or `discard`. Raises OSError if it cannot."""
        while True:
            guardian = self._take_idle() or self._fork()
            try:
                guardian.start(request, stdout, stderr)
                break
            except ConnectionError:  # It died while it was idle.
                guardian.close()
            except BaseException:
                guardian.close()
                raise
        if request.fenced_until is not None:
            with self._lock:
                self._fenced.add(guardian)
                if self.good_until != request.fenced_until:
                    guardian.tell(messages.LEASE, self.good_until)
        return guardian

    def release(self, guardian: GuardianConnection) -> None:
        """Keeps it for the next job."""
        with self._lock:
            self._fenced.discard(guardian)
            guardian.idle_since = time.monotonic()
            self._idle.append(guardian)

    def discard(self, guardian: GuardianConnection) -> None:
        with self._lock:
            self._fenced.discard(guardian)
        guardian.close()

    def extend(self, good_until: float) -> None:
        """Lets the fenced jobs run until then."""
        with self._lock:
            self.good_until = good_until
            for guardian in self._fenced:
                guardian.tell(messages.LEASE, good_until)

    def dismiss_idle(self) -> None:
        """Gives back the memory that a burst of jobs has taken. One guardian stays ready."""
        with self._lock:
            while len(self._idle) > 1 and self._idle[0].idle_since < time.monotonic() - LONGEST_IDLE:
                self._idle.popleft().close()

    def _take_idle(self) -> GuardianConnection | None:
        with self._lock:
            return self._idle.pop() if self._idle else None

    def _fork(self) -> GuardianConnection:
        for _ in range(START_ATTEMPTS):
            ours, theirs = _blocking_socket_pair()
            try:
                with theirs:
                    socket.send_fds(self._requests, [b"+"], [theirs.fileno()])
                kind, value, _ = messages.receive(ours)
            except EOFError:  # The server died with our request in its hands.
                ours.close()
                continue
            if kind == messages.READY:
                return GuardianConnection(ours, value)
            ours.close()
            raise OSError(0, value)
        raise OSError(0, "No guardian could be started for the job")

    def _start_server(self) -> subprocess.Popen[bytes]:
        return subprocess.Popen(
            self._command,
            env=plain_environment(),
            stdin=self._servers_end.fileno(),
            stdout=subprocess.DEVNULL,
            start_new_session=True,
        )

    def _keep_server_alive(self, server: subprocess.Popen[bytes]) -> None:
        while True:
            log.warning("The guardian server ended with status %s, and is started again.", server.wait())
            if server.returncode >= 0:
                time.sleep(1)  # It was not killed, so it may well fail again.
            try:
                server = self._start_server()
            except OSError as error:
                log.error("The guardian server cannot be started: %s", error)
                time.sleep(1)
