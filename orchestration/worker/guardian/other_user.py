"""Starts a script as another user. `posix_spawn` cannot do that, so the guardian forks, and its child gives up root."""

import ctypes
import os
import signal
import sys
from collections.abc import Callable
from contextlib import suppress

from .messages import JobRequest, UserIds

CLONE_NEWNS = 0x20000
MS_NOSUID, MS_NODEV, MS_NOEXEC, MS_REC, MS_SLAVE = 0x2, 0x4, 0x8, 0x4000, 0x80000
LONGEST_FAILURE = 4096  # A pipe takes this much without a reader.
_libc = ctypes.CDLL(None, use_errno=True)


def become(user: UserIds) -> None:
    """Gives up root for good. Only a process with one thread may call it."""
    uid, gid, groups = user
    os.setgroups(groups)
    os.setgid(gid)
    os.setuid(uid)


def hide_other_users_processes() -> None:
    """Gives this process a /proc of its own. In the usual one, everybody can read every program's arguments."""
    if sys.platform != "linux":
        raise OSError(0, "Only Linux can hide processes")
    # As a slave, the copy still gets the machine's new mounts, but passes none of its own back.
    if (
        _libc.unshare(CLONE_NEWNS)
        or _libc.mount(None, b"/", None, ctypes.c_ulong(MS_REC | MS_SLAVE), None)
        or _libc.mount(
            b"proc", b"/proc", b"proc", ctypes.c_ulong(MS_NOSUID | MS_NODEV | MS_NOEXEC), b"hidepid=invisible"
        )
    ):
        raise OSError(ctypes.get_errno(), f"Processes cannot be hidden: {os.strerror(ctypes.get_errno())}")


class Child:
    """The guardian does not wait to hear that the script has started, since its user could stop the child before."""

    def __init__(self, request: JobRequest, stdout: int, stderr: int, execute: Callable[[], object]) -> None:
        """`execute` replaces the child with the script, or raises OSError."""
        self._failures, writable = os.pipe()
        try:
            self.pid = os.fork()
            if self.pid == 0:
                _run(request, stdout, stderr, execute, writable)
        except OSError:
            os.close(self._failures)
            raise
        finally:
            os.close(writable)
        with suppress(OSError):  # The child does the same, and either may come first.
            os.setpgid(self.pid, self.pid)

    def why_it_did_not_start(self) -> str:
        """Call it once, when the child has ended. Returns "" if the script did start."""
        with os.fdopen(self._failures, "rb", buffering=0) as failures:
            os.set_blocking(self._failures, False)
            return (failures.read(LONGEST_FAILURE) or b"").decode(errors="replace")


def in_words(error: OSError) -> str:
    return f"{error.strerror}: {os.fsdecode(error.filename)}" if error.filename else str(error.strerror)


def _run(request: JobRequest, stdout: int, stderr: int, execute: Callable[[], object], failures: int) -> None:
    """Never returns."""
    try:
        assert request.user
        os.setpgid(0, 0)
        for handled in (signal.SIGPIPE, signal.SIGXFSZ, signal.SIGHUP, signal.SIGINT, signal.SIGTERM):
            signal.signal(handled, signal.SIG_DFL)
        for stream, number in ((stdout, 1), (stderr, 2)):
            os.dup2(stream, number)
            if sys.platform == "linux":  # Only a pipe's owner can open it anew, as /dev/stderr.
                os.fchown(number, *request.user[:2])
        if request.hides_processes:
            hide_other_users_processes()
        become(request.user)
        # The folder is entered with the user's own rights. The worker's could lie inside one that is closed to them.
        os.chdir("/")
        with suppress(OSError):
            os.chdir(request.environment[b"HOME"])
        if request.directory:
            os.chdir(request.directory)
        execute()
    except BaseException as error:
        why = in_words(error) if isinstance(error, OSError) else repr(error)
        os.write(failures, why.encode(errors="replace")[:LONGEST_FAILURE])
    finally:
        os._exit(127)


if __name__ == "__main__":  # A worker runs this once, to learn whether its machine allows it.
    hide_other_users_processes()
