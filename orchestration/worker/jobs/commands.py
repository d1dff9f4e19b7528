"""The worker's side of `orchmon` inside a job; `client` describes the messages."""

import os
import socket
import socketserver
import subprocess
import sys
import threading
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path

from orchestration.engine.variables import LONGEST_VALUE, check_text, check_variables
from orchestration.operations.logs import save_checkpoint
from orchestration.refusals import Invalid, Refusal, WrongState

from .client import FORWARDED
from .execution import Execution
from .variables import LARGEST_IN_ENVIRONMENT

LONGEST_CHECKPOINT = LARGEST_IN_ENVIRONMENT // 4  # characters, so that it always fits the environment
LONGEST_PROGRESS = 200


def checkpoint(execution: Execution, words: list[str]) -> None:
    if len(words) != 1:
        raise Invalid("Give one VALUE, in quotes if it has spaces.")
    value, worker = execution.mask(words[0]), execution.worker
    check_text("The checkpoint", value, LONGEST_CHECKPOINT)
    for _ in range(2):  # a run that was lost may be about to be taken back
        if worker.log_writer.retry_on_outage(lambda: save_checkpoint(execution.assignment.run, value)):
            return
        worker.lease.doubt()
        worker.lease.wait_until_sound()
    raise WrongState("This run has been given up, so the checkpoint is not kept.")


def progress(execution: Execution, words: list[str]) -> None:
    with suppress(IndexError, ValueError):
        if 0 <= (percent := float(words[0].removesuffix("%"))) <= 100:
            execution.progress = int(percent), execution.mask(" ".join(words[1:]))[:LONGEST_PROGRESS]
            return
    raise Invalid("Give a PERCENT from 0 to 100, and a TEXT if you like.")


def set_variable(execution: Execution, words: list[str]) -> None:
    if len(words) != 2:
        raise Invalid("Give a NAME and one VALUE, in quotes if it has spaces, or - to read it from stdin.")
    assignment, given = execution.assignment, {words[0]: execution.mask(words[1])}
    check_variables(assignment.graph.workflow.name, given, assignment.variables)
    execution.variables |= given


COMMANDS: dict[str, Callable[[Execution, list[str]], None]] = {
    "checkpoint": checkpoint,
    "progress": progress,
    "set": set_variable,
}


def forward(execution: Execution, words: list[str], folder: str, streams: list[int]) -> int:
    """Runs the ordinary command with the worker's settings, on the job's own streams."""
    helper = subprocess.Popen(
        [sys.executable, "-Pm", "console", *map(execution.mask, words)],
        env={name: value for name, value in os.environ.items() if name != "ORCHMON_SOCKET"}
        | {"ORCHMON_CALLER": f"order {execution.assignment.order.id}", "ORCHMON_CALLER_FOLDER": folder},
        stdin=streams[0],
        stdout=streams[1],
        stderr=streams[2],
        start_new_session=True,  # Ctrl-C at the worker's terminal lets jobs end, and so what they wait for
    )
    execution.helpers.append(helper)
    return abs(helper.wait())


class CommandServer(socketserver.ThreadingUnixStreamServer):
    daemon_threads = True
    request_queue_size = 1024

    def __init__(self, path: Path, executions: Mapping[int, Execution]) -> None:
        self.executions = executions
        super().__init__(str(path), _Request)
        threading.Thread(target=self.serve_forever, args=(None,), name="commands", daemon=True).start()


class _Request(socketserver.StreamRequestHandler):
    server: CommandServer

    def handle(self) -> None:
        _, streams, _, _ = socket.recv_fds(self.connection, 1, 3)
        try:
            answer = bytes([self._carry_out(self.rfile.read(5 * LONGEST_VALUE).decode(errors="replace"), streams)])
        except Refusal as refusal:
            answer = b"\1" + str(refusal).encode()
        finally:
            for stream in streams:
                os.close(stream)
        with suppress(OSError):  # the job may be gone
            self.wfile.write(answer)

    def _carry_out(self, request: str, streams: list[int]) -> int:
        run, *words = request.split("\0")
        execution = self.server.executions.get(int(run)) if run.isdecimal() else None
        if execution is None or not words:
            raise WrongState("This run is over.")
        if words[0] in FORWARDED:
            return forward(execution, words[:-1], words[-1], streams)
        COMMANDS[words[0]](execution, words[1:])
        return 0
