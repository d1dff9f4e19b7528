"""A script in a process group of its own, from its start until nothing of it is left."""

import os
import select
import signal
import subprocess
import threading
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import cache
from pathlib import Path
from time import monotonic

import psutil

from orchestration.worker.guardian import ANNOUNCE, Guardian

from .gate import WAIT, Gate

Sink = Callable[[bytes], object]
LONGEST_ARGUMENT = 30_000  # characters; Linux takes 128 KiB in one argument
READ, LAST_READS = 1 << 16, 32


class Process:
    def __init__(
        self,
        script: str,
        name: str,
        environment: Mapping[bytes, bytes],
        guardian: Guardian,
        scratch: Callable[[], Path],
        directory: str | None = None,
        fenced: bool = False,
        grace: float = 0,
    ) -> None:
        """Raises OSError if it cannot start.

        The guardian kills a `fenced` one before the lease can lapse. Its script does not begin until `wait`, so that
        the caller can check the lease once the guardian knows of it: the worker may have been frozen at any line.
        """
        self.timed_out = self.stopped = self.left_processes = self.fenced_off = False
        self._guardian, self._grace, self._over = guardian, grace, False
        self._kill_at: float | None = None
        prelude = f"{WAIT if fenced else ANNOUNCE}; exec </dev/null; "
        command = ["/bin/sh", "-ec", prelude + script, name]
        if script.startswith("#!") or len(script) > LONGEST_ARGUMENT:
            command = ["/bin/sh", "-ec", prelude + 'exec "$@"', name, *_as_file(script, scratch())]
        (self._out, out), (self._err, err) = os.pipe(), os.pipe()
        self._pipes, self._gate = [self._out, self._err], Gate() if fenced else None
        try:
            self._child = subprocess.Popen(
                command,
                env=environment,
                cwd=directory,
                stdin=self._gate.far_end if self._gate else guardian.pipe,
                stdout=out,
                stderr=err,
                pass_fds=(self._gate.far_end,) if self._gate else (),
                start_new_session=_has_terminal(),
                process_group=None if _has_terminal() else 0,
            )
        except BaseException:
            self._close()
            raise
        finally:
            os.close(out)
            os.close(err)
        guardian.started(self._child.pid, fenced)

    def stop(self, at_once: bool = False) -> None:
        """TERM now and KILL after the grace. Any thread may call it."""
        if not self.stopped and self._child.poll() is not None:
            return  # it has ended by itself, and its result stands
        self.stopped = True
        if at_once:
            self._kill_at = monotonic()
            self._signal(signal.SIGKILL)
        elif self._kill_at is None:
            self._kill_at = monotonic() + self._grace
            self._signal(signal.SIGTERM)
            self._signal(signal.SIGCONT)

    def wait(self, out: Sink, err: Sink, timeout: float | None = None, keep_processes: bool = False) -> int:
        """Passes its output on until it ends. Returns its exit code, or minus the signal that ended it."""
        sinks, poll = {self._out: out, self._err: err}, select.poll()
        deadline = None if timeout is None else monotonic() + timeout
        try:
            self._pipes.append(exit_pipe := _readable_at_exit(self._child))
            for pipe in self._pipes:
                poll.register(pipe, select.POLLIN)
            if self._gate:
                self._gate.open(self._child.pid)
            while exit_pipe not in self._pump(poll, sinks, self._enforce(deadline)):
                pass
            poll.unregister(exit_pipe)
            status = self._child.wait()
            # A shell dies of TERM at once, while the program that it runs may need its grace to clean up.
            while self._kill_at and monotonic() < self._kill_at and self._group_lives():
                self._pump(poll, sinks, 0.05)
            if (self.stopped or not keep_processes) and self._group_lives():
                self.left_processes = not self.stopped and status != -signal.SIGKILL
                self._signal(signal.SIGKILL)
            for _ in range(LAST_READS):
                if not sinks or not self._pump(poll, sinks, 0):
                    break
            if keep_processes:
                for pipe in sinks:
                    _discard_output(pipe)
            self.fenced_off = status == -signal.SIGKILL and self._guardian.has_killed(self._child.pid)
            return status
        except BaseException:
            self._signal(signal.SIGKILL)
            self._child.wait()
            raise
        finally:
            self._over = True
            self._guardian.ended(self._child.pid)
            self._close()

    def _close(self) -> None:
        for pipe in self._pipes:
            os.close(pipe)
        if self._gate:
            self._gate.close()

    def _enforce(self, deadline: float | None) -> float:
        """Sends the signal that is due, and returns how long to wait before looking again."""
        if self._kill_at is None and deadline is None:
            return 1
        now = monotonic()
        if self._kill_at is None and deadline and now >= deadline:
            self.timed_out = True
            self.stop()
        if self._kill_at and now >= self._kill_at:
            self._signal(signal.SIGKILL)
            return 1
        return min(1, (self._kill_at or deadline or now) - now)

    @staticmethod
    def _pump(poll: "select.poll", sinks: dict[int, Sink], seconds: float) -> list[int]:
        ready = []
        for pipe, flags in poll.poll(seconds * 1000):
            ready.append(pipe)
            if pipe in sinks:
                if flags & select.POLLIN and (data := os.read(pipe, READ)):
                    sinks[pipe](data)
                else:
                    poll.unregister(pipe)
                    del sinks[pipe]
        return ready

    def _signal(self, number: int) -> bool:
        try:
            if not self._over:
                os.killpg(self._child.pid, number)
        except (ProcessLookupError, PermissionError):
            return False
        return True

    def _group_lives(self) -> bool:
        """Zombies do not count: in a container, nobody may ever reap them."""
        if self._signal(0):
            for pid in psutil.pids():
                with suppress(OSError, psutil.Error):
                    if os.getpgid(pid) == self._child.pid and psutil.Process(pid).status() != psutil.STATUS_ZOMBIE:
                        return True
        return False


@cache
def _has_terminal() -> bool:
    """A job that could reach the worker's terminal would hang at its first prompt, so it gets a session of its own.

    Otherwise a group is enough, and cheaper: Linux makes a scheduling group for each session.
    """
    with suppress(OSError):
        os.close(os.open("/dev/tty", os.O_RDONLY))
        return True
    return False


def _as_file(script: str, folder: Path) -> list[str]:
    """The command that runs the script from a file.

    The `#!` line is followed here, and not by the kernel: a file that another thread's child has open cannot be run.
    """
    path = folder / "script"
    path.write_text(script, encoding="utf-8")
    interpreter = script.partition("\n")[0][2:].strip().split(maxsplit=1) if script.startswith("#!") else []
    if interpreter and not os.access(interpreter[0], os.X_OK):
        raise FileNotFoundError(0, "No such interpreter", interpreter[0])
    return [*(interpreter or ["/bin/sh", "-e"]), str(path)]


def _readable_at_exit(child: subprocess.Popen[bytes]) -> int:
    """The output's end would not do, since a process in the background can keep it open."""
    with suppress(AttributeError, OSError):  # only Linux has it
        return os.pidfd_open(child.pid)
    readable, writable = os.pipe()

    def watch() -> None:
        child.wait()
        os.close(writable)

    threading.Thread(target=watch, daemon=True).start()
    return readable


def _discard_output(pipe: int) -> None:
    """Gives the pipe a reader that outlives the worker, or a kept process would die of its next write."""
    with suppress(OSError):
        command = ["/bin/sh", "-c", "exec 3<&0; cat <&3 >/dev/null 2>&1 &"]
        subprocess.run(command, stdin=pipe, env={"PATH": os.defpath}, cwd="/", start_new_session=True, check=False)
