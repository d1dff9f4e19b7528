"""Finding and signalling a job's processes. A search reads the whole process table, so ordinary jobs cause none."""

import ctypes
import os
import sys
from collections.abc import Callable, Collection, Iterable
from contextlib import suppress

import psutil

# Processes that KILL has not ended after this many seconds are reported.
KILL_PATIENCE = 5
MOST_NAMED = 5
PR_SET_CHILD_SUBREAPER = 36
_libc = ctypes.CDLL(None)


def become_subreaper() -> bool:
    """Makes this process the parent of its orphaned descendants. Returns False if the system cannot do that."""
    if sys.platform != "linux":
        return False
    failed = _libc.prctl(PR_SET_CHILD_SUBREAPER, *map(ctypes.c_ulong, (1, 0, 0, 0)))
    return not failed


def session_of(process: psutil.Process) -> int | None:
    try:
        return os.getsid(process.pid)
    except OSError:
        return None


def is_alive(process: psutil.Process) -> bool:
    """A zombie has ended, unless it is a main thread whose other threads go on."""
    try:
        return process.is_running() and (process.status() != psutil.STATUS_ZOMBIE or process.num_threads() > 1)
    except psutil.Error:
        return False


def with_descendants(
    processes: Iterable[psutil.Process], belongs: Callable[[psutil.Process], bool]
) -> list[psutil.Process]:
    """Returns the living processes that `belongs` accepts, and their descendants. Parents come before children."""
    children: dict[int, list[psutil.Process]] = {}
    chosen: dict[psutil.Process, int] = {}
    for process in processes:
        with suppress(psutil.Error):
            parent = process.ppid()
            children.setdefault(parent, []).append(process)
            if belongs(process):
                chosen[process] = parent
    chosen_ids = {process.pid for process in chosen}
    found = [process for process, parent in chosen.items() if parent not in chosen_ids]
    for process in found:  # The list grows while we walk through it.
        found += children.pop(process.pid, [])
    return list(filter(is_alive, dict.fromkeys(found)))


def all_processes() -> list[psutil.Process]:
    """Returns all but this process and its ancestors, which no search may lead us to kill."""
    this = psutil.Process()
    spared, found = {this.pid, *(parent.pid for parent in this.parents())}, []
    for pid in psutil.pids():
        with suppress(psutil.Error):
            if pid not in spared:
                found.append(psutil.Process(pid))
    return found


def signal_each(processes: Iterable[psutil.Process], number: int) -> None:
    for process in processes:
        with suppress(psutil.Error):
            process.send_signal(number)


def signal_groups(processes: Iterable[psutil.Process], number: int) -> None:
    """Signals each process's whole group, which also reaches a child that was forked after the search.

    Only a guardian may call this. It leads its own session, so those groups hold nothing but its descendants.
    """
    signalled = set()
    for process in processes:
        with suppress(OSError, psutil.Error):
            group = os.getpgid(process.pid)
            if group == os.getpgrp():
                process.send_signal(number)
            elif group not in signalled and process.is_running():  # It checks that the id has not been reused.
                signalled.add(group)
                os.killpg(group, number)


def describe(processes: Collection[psutil.Process]) -> str:
    """Gives names and ids. Arguments are left out, because they may hold passwords."""
    names = []
    for process in list(processes)[:MOST_NAMED]:
        try:
            names.append(f"{process.name()} (pid {process.pid})")
        except psutil.Error:
            names.append(f"pid {process.pid}")
    more = f" and {len(processes) - MOST_NAMED} more" if len(processes) > MOST_NAMED else ""
    return ", ".join(names) + more or "processes that the worker's user may not see"
