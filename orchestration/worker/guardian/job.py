"""What a guardian does with one job, from its start until nothing of it is left."""

import fcntl
import os
import select
import signal
import socket
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from math import inf
from time import monotonic

import psutil

from . import messages, other_user, processes
from .messages import JobRequest, Outcome, StopReason

# A process that is not our own child ends without a signal to us, so we look again at growing intervals.
FIRST_PAUSE, LONGEST_PAUSE = 0.02, 0.5
IGNORED_BY_PYTHON = (signal.SIGPIPE, signal.SIGXFSZ)
ABOVE_THE_SCRIPTS_FILES = 100


class Job:
    def __init__(self, request: JobRequest, worker: socket.socket, child_signals: int, is_subreaper: bool) -> None:
        """`child_signals` is a pipe that becomes readable when a child ends."""
        self._request, self._worker, self._child_signals = request, worker, child_signals
        self._is_subreaper = is_subreaper
        self._poll = select.poll()
        self._poll.register(worker, select.POLLIN)
        self._poll.register(child_signals, select.POLLIN)
        self._timeout_at = inf if request.timeout is None else monotonic() + request.timeout
        self._fenced_until = inf if request.fenced_until is None else request.fenced_until
        self._script_pid = 0
        self._status: int | None = None
        self._has_children = True
        self._stop_reason: StopReason | None = None
        self._kill_at_once = False
        self._seen: set[psutil.Process] = set()
        self._lifeline: tuple[int, int] | None = None
        self._child: other_user.Child | None = None

    def start(self, stdout: int, stderr: int) -> None:
        """Starts the script in a process group of its own. Raises OSError if that fails."""
        request = self._request
        if request.fenced_until is not None and sys.platform == "linux":
            self._lifeline = _open_lifeline()
        if request.user:
            self._child = other_user.Child(request, stdout, stderr, lambda: _launch(request, os.execve))
            self._script_pid = self._child.pid
        else:
            self._script_pid = _launch(request, partial(_spawn, stdout=stdout, stderr=stderr))
        if self._lifeline:
            _arm_lifeline(self._lifeline[0], self._script_pid)

    def watch(self) -> Outcome:
        """Returns when every process has ended, except those that may outlive the job."""
        while self._status is None and not self._stop_reason:
            self._wait_for_news(inf)
        leftovers = ""
        if not self._stop_reason and not self._request.keep_processes and not self._all_have_ended():
            leftovers = self._stop_leftovers() if self._request.keep_processes is False else self._await_leftovers()
        if self._stop_reason:
            self._stop_everything()
        assert self._status is not None
        return Outcome(self._status, self._stop_reason, leftovers, not self._all_have_ended())

    def why_it_did_not_start(self) -> str:
        """A script for another user is known to have started only once it has ended."""
        return self._child.why_it_did_not_start() if self._child else ""

    def close(self) -> None:
        if self._lifeline:
            fcntl.fcntl(self._lifeline[0], fcntl.F_SETFL, 0)  # Disarming it spares the processes that the job keeps.
            for end in self._lifeline:
                os.close(end)

    # What happens to the processes that outlive the script.

    def _await_leftovers(self) -> str:
        """Gives them the grace to finish. If some remain, the job has failed: stops all of it, and names them."""
        self._wait_until(self._session_is_empty, self._request.grace, lambda: bool(self._stop_reason))
        if self._stop_reason or self._all_have_ended():
            return ""
        if not (leftovers := self._in_session(self._find_all())):
            return ""
        names = processes.describe(leftovers)
        self._stop_everything()
        return names

    def _stop_leftovers(self) -> str:
        """Stops them without waiting, and names them. Daemons are left alone."""
        doomed: set[psutil.Process] = set()

        def find() -> list[psutil.Process]:
            everything = self._find_all()
            if not self._stop_reason:
                doomed.update(self._in_session(everything))
                everything = processes.with_descendants(everything, doomed.__contains__)
            doomed.update(everything)
            return everything

        if not (leftovers := find()):
            return ""
        names = processes.describe(leftovers)
        self._stop(find, lambda: not find())
        return names

    def _session_is_empty(self) -> bool:
        if self._all_have_ended():
            return True
        # A search misses a process whose parent forks and exits meanwhile. Two equal searches have missed nothing.
        found = self._find_all()
        return not self._in_session(found) and found == self._find_all()

    @staticmethod
    def _in_session(found: list[psutil.Process]) -> list[psutil.Process]:
        return [each for each in found if processes.session_of(each) == os.getpid() and processes.is_alive(each)]

    # Stopping.

    def _stop_everything(self) -> None:
        self._stop(self._find_all, self._all_have_ended)

    def _stop(self, find: Callable[[], list[psutil.Process]], have_ended: Callable[[], bool]) -> None:
        """Sends TERM, and KILL after the grace. Does not return while one of the processes lives."""
        self._timeout_at = inf
        if not self._kill_at_once and not have_ended():
            found = find()
            processes.signal_groups(found, signal.SIGTERM)
            processes.signal_groups(found, signal.SIGCONT)
            self._wait_until(have_ended, self._request.grace, lambda: self._kill_at_once)
        report_at, pause = monotonic() + processes.KILL_PATIENCE, FIRST_PAUSE
        while not have_ended():
            self._kill_script_group()
            processes.signal_groups(found := find(), signal.SIGKILL)
            if monotonic() >= report_at:
                report_at = inf
                with suppress(OSError):  # The worker may be dead.
                    names = processes.describe(list(filter(processes.is_alive, found)))
                    messages.send(self._worker, messages.CANNOT_KILL, names)
            self._wait_for_news(pause)
            pause = min(2 * pause, LONGEST_PAUSE)

    def _kill_script_group(self) -> None:
        """This needs no search, so a fence takes effect at once even on a busy machine."""
        # Until we have reaped the script, its id cannot be reused. Other systems must search first, see `_find_all`.
        if self._status is None and self._is_subreaper:
            with suppress(OSError):
                os.killpg(self._script_pid, signal.SIGKILL)

    # Finding the processes.

    def _find_all(self) -> list[psutil.Process]:
        if self._is_subreaper:
            return psutil.Process().children(recursive=True)
        # Here an orphan leaves our tree. We know it only by its session, or because an earlier search has seen it.
        found = processes.with_descendants(
            processes.all_processes(), lambda each: each in self._seen or processes.session_of(each) == os.getpid()
        )
        self._seen.update(found)
        return found

    def _all_have_ended(self) -> bool:
        if self._has_children or self._is_subreaper:
            return not self._has_children
        return not (self._seen or _session_has_others()) or not self._find_all()

    # Waiting.

    def _wait_until(self, done: Callable[[], bool], seconds: float, give_up: Callable[[], bool]) -> None:
        until, pause = monotonic() + seconds, FIRST_PAUSE
        while not give_up() and (left := until - monotonic()) > 0:
            self._wait_for_news(min(pause, left))
            if give_up() or done():
                return
            pause = min(2 * pause, LONGEST_PAUSE)

    def _wait_for_news(self, seconds: float) -> None:
        """Waits for one thing to happen: a child ends, the worker says something, or a time limit passes."""
        now = monotonic()
        seconds = min(seconds, self._timeout_at - now, self._fenced_until - now, 3600)
        ready = [file for file, _ in self._poll.poll(max(seconds, 0) * 1000)]
        if self._child_signals in ready:
            os.read(self._child_signals, 4096)
        # We reap in any case, because a child's signal can arrive later than a message that was sent after its end.
        script_was_running = self._status is None
        self._reap()
        if script_was_running and self._status is not None:
            return  # It has ended by itself, so its result stands even if a stop is on its way.
        if self._worker.fileno() in ready:
            self._read_message()  # It may extend the lease, so the time limits are checked once all are read.
        elif monotonic() >= self._fenced_until:
            self._stop_reason, self._kill_at_once, self._fenced_until = "lease", True, inf
        elif monotonic() >= self._timeout_at:
            self._stop_reason, self._timeout_at = self._stop_reason or "timeout", inf

    def _reap(self) -> None:
        try:
            while (child := os.waitpid(-1, os.WNOHANG))[0]:
                if child[0] == self._script_pid and self._status is None:
                    self._status = os.waitstatus_to_exitcode(child[1])
        except ChildProcessError:
            self._has_children = False

    def _read_message(self) -> None:
        try:
            kind, value, _ = messages.receive(self._worker)
        except EOFError:  # The worker has died, and nobody could record this job's result.
            self._poll.unregister(self._worker)
            kind, value = messages.STOP, True
        if kind == messages.STOP:
            self._stop_reason = self._stop_reason or "request"
            self._kill_at_once |= value
        elif kind == messages.LEASE and self._fenced_until != inf:
            self._fenced_until = value


def _session_has_others() -> bool:
    for pid in psutil.pids():
        with suppress(OSError):
            if pid not in (0, os.getpid()) and os.getsid(pid) == os.getpid():
                return True
    return False


def _launch(request: JobRequest, run: Callable[[bytes, list[str], dict[bytes, bytes]], int]) -> int:
    """Runs the shortcut if that is possible, and otherwise the command. Returns what `run` returns."""
    environment = request.environment
    if request.shortcut:
        with suppress(OSError):  # The shell then reports the failure in its usual words, with 126 or 127.
            return run(_find_program(request.shortcut[0], environment), request.shortcut, _with_pwd(environment))
    return run(_find_program(request.command[0], environment), request.command, environment)


def _find_program(name: str, environment: dict[bytes, bytes]) -> bytes:
    """Searches the job's PATH, as a shell does."""
    program = os.fsencode(name)
    if b"/" in program:
        return program
    for folder in environment.get(b"PATH", b"").split(b":"):
        if os.access(path := (folder or b".") + b"/" + program, os.X_OK):
            return path
    raise FileNotFoundError(0, "No such program on the job's PATH", name)


def _with_pwd(environment: dict[bytes, bytes]) -> dict[bytes, bytes]:
    """Sets PWD as a shell does."""
    with suppress(KeyError, OSError):
        if environment[b"PWD"].startswith(b"/") and os.path.samefile(environment[b"PWD"], "."):  # noqa: PTH121
            return environment
    return environment | {b"PWD": os.getcwdb()}  # noqa: PTH109


def _spawn(program: bytes, words: list[str], environment: dict[bytes, bytes], stdout: int, stderr: int) -> int:
    streams = [(os.POSIX_SPAWN_DUP2, stdout, 1), (os.POSIX_SPAWN_DUP2, stderr, 2)]
    return os.posix_spawn(program, words, environment, file_actions=streams, setpgroup=0, setsigdef=IGNORED_BY_PYTHON)


def _open_lifeline() -> tuple[int, int]:
    """Returns a pipe whose read end the job inherits. Only the guardian has the write end."""
    readable, writable = os.pipe()
    inherited = fcntl.fcntl(readable, fcntl.F_DUPFD, ABOVE_THE_SCRIPTS_FILES)
    os.close(readable)
    return inherited, writable


def _arm_lifeline(readable: int, group: int) -> None:
    """Has the kernel kill the group when the write end closes, which it does if the guardian itself is killed."""
    if sys.platform == "linux":
        with suppress(OSError):
            fcntl.fcntl(readable, fcntl.F_SETOWN, -group)
            fcntl.fcntl(readable, fcntl.F_SETSIG, signal.SIGKILL)
            fcntl.fcntl(readable, fcntl.F_SETFL, os.O_ASYNC)
