"""A script that runs under a guardian, as the worker sees it: its output, a way to stop it, and how it ended."""

import os
import select
import subprocess
import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import psutil

from orchestration.worker.guardian import leftovers, messages, processes
from orchestration.worker.guardian.messages import JobRequest, Outcome
from orchestration.worker.guardian.pool import GuardianPool

Sink = Callable[[bytes], object]
READ_SIZE = 1 << 16
# This many reads empty the largest pipe. The limit matters when a kept process goes on writing.
LAST_READS = 32


class CannotStart(Exception):
    """Nothing of the job has run."""


class LeaseExpired(Exception):
    """The lease ran out before a fenced job could start. Nothing of it has run."""


class GuardianDied(Exception):
    """The job's result is unknown. Its processes have been killed."""


class Process:
    def __init__(self, guardians: GuardianPool, request: JobRequest) -> None:
        """Starts the script. The caller must then call `wait`."""
        self._guardians, self._request = guardians, request
        self._lock, self._is_over = threading.Lock(), False
        self._pipes: list[int] = []
        write_ends: list[int] = []
        try:
            for _ in ("stdout", "stderr"):
                readable, writable = os.pipe()
                self._pipes.append(readable)
                write_ends.append(writable)
            self._guardian = guardians.start(request, *write_ends)
        except OSError as error:
            _close(self._pipes)
            raise CannotStart(error.strerror) from None
        finally:
            _close(write_ends)

    def stop(self, at_once: bool = False) -> None:
        """Has every process of the job sent TERM, and KILL after the grace. Any thread may call it."""
        with self._lock:
            if not self._is_over:  # Afterwards the guardian may have another job.
                self._guardian.tell(messages.STOP, at_once)

    def wait(self, stdout: Sink, stderr: Sink, on_survivors: Callable[[str], object]) -> Outcome:
        """Passes the output on until the job has ended.

        If some processes cannot be killed, `on_survivors` gets their names, and the wait goes on until they end.
        """
        output = _Output(dict(zip(self._pipes, (stdout, stderr), strict=True)))
        guardian_is_reusable = False
        try:
            kind, value = self._await_end(output, on_survivors)
            if kind != messages.ENDED:
                guardian_is_reusable = True
                raise LeaseExpired if kind == messages.LEASE_EXPIRED else CannotStart(value)
            outcome = Outcome(*value)
            output.read_rest()
            if outcome.has_released_processes:
                for pipe in self._pipes:
                    _discard_output(pipe)
            guardian_is_reusable = not outcome.has_released_processes
            return outcome
        finally:
            with self._lock:
                self._is_over = True
            (self._guardians.release if guardian_is_reusable else self._guardians.discard)(self._guardian)
            _close(self._pipes)

    def _await_end(self, output: "_Output", on_survivors: Callable[[str], object]) -> tuple[str, Any]:
        """Returns the guardian's last message. Whatever goes wrong, the job is dead when this raises."""
        channel = self._guardian.channel
        try:
            while True:
                output.read_until_readable(channel.fileno())
                kind, value, _ = messages.receive(channel)
                if kind != messages.CANNOT_KILL:
                    return kind, value
                on_survivors(value)
        except EOFError:
            leftovers.kill_all(self._is_part_of_job, on_survivors)
            output.read_rest()
            raise GuardianDied from None
        except BaseException:
            self.stop(at_once=True)
            with suppress(EOFError):
                while messages.receive(channel)[0] == messages.CANNOT_KILL:
                    pass
            raise

    def _is_part_of_job(self, process: psutil.Process) -> bool:
        """Without the guardian, we know the job's processes by their session, their output or their environment."""
        if processes.session_of(process) == self._guardian.pid:
            return True
        for stream, pipe in enumerate(self._pipes, start=1):
            with suppress(OSError):
                if str(Path(f"/proc/{process.pid}/fd/{stream}").readlink()) == f"pipe:[{os.fstat(pipe).st_ino}]":
                    return True
        ours, theirs = self._request.environment, leftovers.environment_of(process)
        return all(
            name.encode() in ours and theirs.get(name) == os.fsdecode(ours[name.encode()])
            for name in ("ORCHMON_SOCKET", "ORCHMON_RUN")
        )


class _Output:
    """Reads the job's pipes into their sinks."""

    def __init__(self, sinks: dict[int, Sink]) -> None:
        self._sinks, self._poll = sinks, select.poll()
        for pipe in sinks:
            self._poll.register(pipe, select.POLLIN)

    def read_until_readable(self, file: int) -> None:
        self._poll.register(file, select.POLLIN)
        while file not in self._read(milliseconds=None):
            pass
        self._poll.unregister(file)

    def read_rest(self) -> None:
        for _ in range(LAST_READS):
            if not self._sinks or not self._read(milliseconds=0):
                break

    def _read(self, milliseconds: int | None) -> list[int]:
        """Returns the files that were ready."""
        ready = []
        for file, events in self._poll.poll(milliseconds):
            ready.append(file)
            if file in self._sinks:
                if events & select.POLLIN and (data := os.read(file, READ_SIZE)):
                    self._sinks[file](data)
                else:
                    self._poll.unregister(file)
                    del self._sinks[file]
        return ready


def _close(files: list[int]) -> None:
    for file in files:
        os.close(file)


def _discard_output(pipe: int) -> None:
    """Gives the pipe a reader that outlives the worker. Otherwise a kept process would die at its next write."""
    with suppress(OSError):
        command = ["/bin/sh", "-c", "exec 3<&0; cat <&3 >/dev/null 2>&1 &"]
        subprocess.run(command, stdin=pipe, env={"PATH": os.defpath}, cwd="/", start_new_session=True, check=False)
