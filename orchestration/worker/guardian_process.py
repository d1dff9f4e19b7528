"""The guardian: kills a worker's jobs when the worker can no longer answer for them.

It runs as a script, with nothing but the standard library. Lines on stdin:

    + GROUP   a job's process group          ! GROUP   one that may go on elsewhere once the lease lapses
    - GROUP   that job has ended             = TIME    the lease is good until then, by the monotonic clock

When stdin ends, the worker has died, and every job is killed. Before it kills a group for the lease's sake, it writes
the group's number to stdout, so that the worker can tell that death from the job's own.
"""

import os
import select
import signal
import sys
import time

PAUSE = 0.02  # lets lines pile up, so that a busy worker does not wake the guardian twice for each job


def kill(group: int) -> None:
    try:  # noqa: SIM105 - contextlib is slow to import
        os.killpg(group, signal.SIGKILL)
    except (ProcessLookupError, PermissionError):
        pass


def guard(good_until: float) -> None:
    groups: set[int] = set()
    fenced: set[int] = set()
    unread = b""
    while True:
        if select.select([0], [], [], max(good_until - time.monotonic(), 0) if fenced else None)[0]:
            if not (data := os.read(0, 1 << 16)):
                break
            *lines, unread = (unread + data).split(b"\n")
            for sign, value in map(bytes.split, lines):
                if sign == b"=":
                    good_until = float(value)
                elif sign == b"-":
                    groups.discard(int(value))
                    fenced.discard(int(value))
                else:
                    groups.add(int(value))
                    if sign == b"!":
                        fenced.add(int(value))
        while fenced and time.monotonic() >= good_until:
            group = fenced.pop()
            try:
                os.write(1, b"%d\n" % group)
            except OSError:
                pass  # the worker has died too
            finally:
                kill(group)
        time.sleep(PAUSE)
    for group in groups:
        kill(group)


if __name__ == "__main__":
    for number in (signal.SIGHUP, signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.SIG_IGN)
    guard(float(sys.argv[1]))
