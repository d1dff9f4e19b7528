"""The files as a team's user sees them. A worker that is root would otherwise tell the team of every file's name."""

import json
import queue
import socket
import subprocess
import sys
from contextlib import suppress
from functools import cache
from typing import Any

from . import file_helper
from .environment import plain_environment
from .files import File, FileView, Unreadable
from .jobs.context import WorkerContext
from .jobs.process import CannotStart
from .jobs.run_as import Account

# These are seconds.
LONGEST_ANSWER = 15
WAIT_FOR_A_HELPER = 1  # If all are busy for longer, one may hang on a network folder, and another is started.


def view_for(worker: WorkerContext, workflow_id: int, version_id: int) -> FileView:
    """Raises Unreadable if the workflow's team may not look at anything on this workstation."""
    try:
        return _view_of(worker.run_as(worker.owners.of_order(workflow_id, version_id)).account)
    except CannotStart as refusal:
        raise Unreadable(str(refusal)) from None


@cache
def _view_of(account: Account | None) -> FileView:
    return OtherUsersView(account) if account else FileView()


class OtherUsersView(FileView):
    """Passes each question on to a helper process that runs as the user. Any thread may ask."""

    def __init__(self, account: Account) -> None:
        self._account = account
        self._idle: queue.SimpleQueue[_Helper | None] = queue.SimpleQueue()
        self._idle.put(None)  # This stands for a helper that is still to be started.

    def expanded(self, pattern: str) -> str:
        return str(self._ask("expanded", pattern)) if pattern.startswith("~") else pattern

    def matching_paths(self, pattern: str) -> list[str]:
        return list(self._ask("matching_paths", pattern))

    def matching_files(self, pattern: str) -> list[File]:
        return [File(*each) for each in self._ask("matching_files", pattern)]

    def file_at(self, path: str) -> File | None:
        return File(*found) if (found := self._ask("file_at", path)) else None

    def is_folder(self, path: str) -> bool:
        return bool(self._ask("is_folder", path))

    def changed_at(self, folder: str) -> int | None:
        found: int | None = self._ask("changed_at", folder)
        return found

    def _ask(self, question: str, path: str) -> Any:
        try:
            helper = self._idle.get(timeout=WAIT_FOR_A_HELPER)
        except queue.Empty:
            helper = None
        try:
            helper = helper or _Helper(self._account)
            answer = helper.ask(question, path)
        except (OSError, ValueError):
            if helper:
                helper.end()
            helper = None
            raise Unreadable(f"A look at {path} as {self._account.name} got no answer") from None
        finally:
            self._idle.put(helper)
        if "unreadable" in answer:
            raise Unreadable(answer["unreadable"])
        return answer["found"]


class _Helper:
    """It ends when the worker does, since its stdin then closes."""

    def __init__(self, account: Account) -> None:
        ours, theirs = socket.socketpair()
        theirs.setblocking(True)
        with ours, theirs:
            ours.settimeout(LONGEST_ANSWER)
            self._process = subprocess.Popen(
                [sys.executable, "-Pm", file_helper.__name__, json.dumps(account.ids)],
                stdin=theirs.fileno(),
                stdout=theirs.fileno(),
                cwd="/",
                env=plain_environment() | {"HOME": account.home},
                start_new_session=True,
            )
            self._channel = ours.makefile("rw")

    def ask(self, question: str, path: str) -> Any:
        print(json.dumps([question, path]), file=self._channel, flush=True)
        return json.loads(self._channel.readline())

    def end(self) -> None:
        self._process.kill()
        with suppress(OSError):
            self._channel.close()
