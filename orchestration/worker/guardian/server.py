"""The guardian server, and the main loop of the guardians that it forks.

The worker is large and has threads, so it cannot fork safely. It sends a socket to this small process, which forks a
guardian to serve that socket. The guardians do not need the server afterwards. If one of them is killed, the server
kills its job.
"""

import gc
import os
import signal
import socket
import traceback
from contextlib import suppress
from pathlib import Path
from time import monotonic

from . import leftovers, messages, other_user, processes
from .job import Job
from .messages import JobRequest


class Guardian:
    def __init__(self, worker: socket.socket) -> None:
        self._worker = worker
        # In a session of its own, a job cannot reach the worker's terminal, where it would hang at its first prompt.
        os.setsid()
        self._is_subreaper = processes.become_subreaper()
        self._child_signals, writable = os.pipe()
        os.set_blocking(writable, False)
        signal.set_wakeup_fd(writable, warn_on_full_buffer=False)
        signal.signal(signal.SIGCHLD, _do_nothing)
        self._is_reusable = True

    def serve(self) -> None:
        with suppress(EOFError, ConnectionError):  # The worker has died, or needs this guardian no more.
            messages.send(self._worker, messages.READY, os.getpid())
            while self._is_reusable:
                kind, value, streams = messages.receive(self._worker)
                if kind == messages.START:  # Anything else was meant for the last job, and has come too late.
                    messages.send(self._worker, *self._run(JobRequest(*value), streams))
                # Closing them any earlier would wake the worker's thread a second time.
                for stream in streams:
                    os.close(stream)

    def _run(self, request: JobRequest, streams: list[int]) -> tuple[str, object]:
        """Returns the reply for the worker."""
        if request.fenced_until is not None and monotonic() >= request.fenced_until:
            return messages.LEASE_EXPIRED, None
        job = Job(request, self._worker, self._child_signals, self._is_subreaper)
        try:
            try:
                self._start(job, None if request.user else request.directory, streams)
            except OSError as error:
                return messages.CANNOT_START, other_user.in_words(error)
            outcome = job.watch()
        finally:
            job.close()
        self._is_reusable &= not outcome.has_released_processes
        if failure := job.why_it_did_not_start():
            return messages.CANNOT_START, failure
        return messages.ENDED, tuple(outcome)

    def _start(self, job: Job, directory: str | None, streams: list[int]) -> None:
        for stream in streams:
            os.set_inheritable(stream, False)
        if directory is None:
            job.start(*streams)
            return
        home = _current_folder()
        os.chdir(directory)
        try:
            job.start(*streams)
        finally:
            try:
                os.chdir(home)
            except OSError:  # The worker's folder is deleted or closed to us. A new guardian inherits it all the same.
                self._is_reusable = False


def _current_folder() -> str:
    try:
        return str(Path.cwd())
    except OSError:
        return ""


def _do_nothing(*_: object) -> None:
    """A job would inherit an ignored signal, but a handler is reset when its program starts."""


def _reap_guardians(*_: object) -> None:
    """Kills the session of a guardian that was killed. The worker does so too, but it may be frozen."""
    with suppress(OSError):
        while (child := os.waitpid(-1, os.WNOHANG))[0]:
            # The killing may take long, so it gets a process of its own.
            if os.WIFSIGNALED(child[1]) and os.fork() == 0:
                _kill_session(child[0])


def _kill_session(session: int) -> None:
    try:
        os.closerange(3, 1024)  # A socket that stayed open here would hide another process's death from the worker.
        leftovers.kill_all(lambda each: processes.session_of(each) == session, lambda names: None, lambda: True)
    finally:
        os._exit(0)


def main() -> None:
    """Serves the socket on stdin until the worker closes it."""
    requests = socket.socket(fileno=os.dup(0))
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)  # This becomes the jobs' stdin.
    for number in (signal.SIGHUP, signal.SIGINT, signal.SIGTERM):
        signal.signal(number, _do_nothing)
    signal.signal(signal.SIGCHLD, _reap_guardians)
    gc.freeze()  # A collection in a guardian would otherwise copy the memory that they all share.
    while files := socket.recv_fds(requests, 1, 1)[1]:
        with socket.socket(fileno=files[0]) as worker:
            worker.set_inheritable(False)
            try:
                is_guardian = os.fork() == 0
            except OSError as error:
                with suppress(OSError):
                    messages.send(worker, messages.CANNOT_START, error.strerror)
                continue
            if is_guardian:
                requests.close()
                _be_a_guardian(worker)


def _be_a_guardian(worker: socket.socket) -> None:
    try:
        Guardian(worker).serve()
    except BaseException:
        traceback.print_exc()
    finally:
        os._exit(0)


if __name__ == "__main__":
    main()
