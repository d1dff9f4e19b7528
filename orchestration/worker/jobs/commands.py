"""The worker's side of `orchmon` inside a job. `client` describes the messages."""

import os
import socket
import socketserver
import threading
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, suppress

from orchestration.engine.variables import LONGEST_VALUE, check_text, check_variables
from orchestration.operations.logs import save_checkpoint
from orchestration.refusals import Invalid, Refusal, WrongState

from . import forwarding
from .client import FORWARDED_COMMANDS, STILL_WAITING
from .execution import Execution
from .run_as import RunAs
from .variables import LARGEST_WITHOUT_FILE

# A character takes up to four bytes, so a checkpoint of this length always fits the environment.
LONGEST_CHECKPOINT = LARGEST_WITHOUT_FILE // 4
LONGEST_PROGRESS = 200
LARGEST_REQUEST = 5 * LONGEST_VALUE


def checkpoint(execution: Execution, words: list[str]) -> None:
    if len(words) != 1:
        raise Invalid("Give one VALUE, in quotes if it has spaces.")
    check_text("The checkpoint", words[0], LONGEST_CHECKPOINT)
    value, worker = execution.mask.hide(words[0]), execution.worker
    # If the run was declared lost, this worker may be about to take it back. So it checks its lease and tries again.
    for _ in range(2):
        if worker.log_writer.retry_on_outage(lambda: save_checkpoint(execution.assignment.run, value)):
            return
        worker.lease.doubt()
        worker.lease.wait_until_sound()
    raise WrongState("This run has been given up, so the checkpoint is not kept.")


def progress(execution: Execution, words: list[str]) -> None:
    with suppress(IndexError, ValueError):
        if 0 <= (percent := float(words[0].removesuffix("%"))) <= 100:
            text = " ".join(words[1:]).encode(errors="surrogateescape").decode(errors="replace")
            execution.progress = int(percent), execution.mask(text)[:LONGEST_PROGRESS]
            return
    raise Invalid("Give a PERCENT from 0 to 100, and a TEXT if you like.")


def set_variable(execution: Execution, words: list[str]) -> None:
    if len(words) != 2:
        raise Invalid("Give a NAME and one VALUE, in quotes if it has spaces, or - to read it from stdin.")
    (name, value), assignment = words, execution.assignment
    check_variables(assignment.graph.workflow.name, {name: value}, assignment.variables)
    execution.variables[name] = execution.mask.hide(value)


COMMANDS: dict[str, Callable[[Execution, list[str]], None]] = {
    "checkpoint": checkpoint,
    "progress": progress,
    "set": set_variable,
}


class CommandServer(socketserver.ThreadingUnixStreamServer):
    """Serves one user's jobs, each request on a thread. `lend_slot` is entered while a job waits for an order."""

    daemon_threads = True
    request_queue_size = 1024

    def __init__(
        self,
        run_as: RunAs,
        executions: Mapping[int, Execution],
        lend_slot: Callable[[Execution, int], AbstractContextManager[None]],
    ) -> None:
        self.executions, self.lend_slot = executions, lend_slot
        self.path = run_as.socket
        super().__init__(str(self.path), _RequestHandler)
        if run_as.user:
            self.path.chmod(0o600)
            os.chown(self.path, *run_as.user[:2])
        threading.Thread(target=self.serve_forever, args=(None,), name="commands", daemon=True).start()


class _RequestHandler(socketserver.StreamRequestHandler):
    server: CommandServer

    def handle(self) -> None:
        _, self._streams, _, _ = socket.recv_fds(self.connection, 1, 3)
        try:
            # Bytes that are not UTF-8 are kept, so that such a value is refused and not handed on changed.
            exit_code, message = self._run(self.rfile.read(LARGEST_REQUEST).decode(errors="surrogateescape"))
        except Refusal as refusal:
            exit_code, message = 1, str(refusal)
        finally:
            self._close_streams()
        self._send(bytes([exit_code]) + message.encode(errors="replace"))

    def _run(self, request: str) -> tuple[int, str]:
        """Returns the exit code and a message for stderr."""
        run_id, *words = request.split("\0")
        execution = self.server.executions.get(int(run_id)) if run_id.isdecimal() else None
        # A caller can name any run, so each user's socket answers only for the runs of that user.
        if execution is None or execution.run_as.socket != self.server.path or not words:
            raise WrongState("This run is over.")
        if words[0] in FORWARDED_COMMANDS:
            return self._forward(execution, words[:-1], folder=words[-1])
        COMMANDS[words[0]](execution, words[1:])
        return 0, ""

    def _forward(self, execution: Execution, words: list[str], folder: str) -> tuple[int, str]:
        exit_code, order_id = forwarding.run_command(execution, words, folder, self._streams)
        self._close_streams()
        if order_id is None:
            return exit_code, ""

        def still_wanted() -> bool:
            return execution.assignment.run in self.server.executions and self._send(STILL_WAITING)

        with self.server.lend_slot(execution, order_id):
            result = forwarding.wait_for_order(execution, order_id, still_wanted)
        return (0 if result.successful else 1), "\n".join(result.report)

    def _send(self, data: bytes) -> bool:
        """Returns False if the caller has gone."""
        try:
            self.wfile.write(data)
        except OSError:
            return False
        return True

    def _close_streams(self) -> None:
        while self._streams:
            os.close(self._streams.pop())
