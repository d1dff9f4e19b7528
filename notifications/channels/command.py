"""A shell command that gets the JSON object on stdin, and takes it by exiting with 0."""

import os
import signal
import subprocess
from tempfile import TemporaryFile

import msgspec

from notifications import channels
from notifications.failures import LONGEST, Undelivered
from notifications.records import Record
from orchestration.worker.environment import plain_environment


def send(target: str, message: Record) -> str:
    # A file and not a pipe, which something left in the background could hold open.
    with TemporaryFile() as output:
        process = subprocess.Popen(
            ["/bin/sh", "-ec", target],
            stdin=subprocess.PIPE,
            stdout=output,
            stderr=output,
            env=plain_environment(),
            start_new_session=True,
        )
        try:
            process.communicate(msgspec.json.encode(message) + b"\n", channels.TIMEOUT)
        except subprocess.TimeoutExpired:
            os.killpg(process.pid, signal.SIGKILL)
            process.wait()
            raise Undelivered(f"The command was stopped after {channels.TIMEOUT} s.") from None
        output.seek(max(output.seek(0, os.SEEK_END) - LONGEST // 2, 0))
        said = output.read(LONGEST).decode(errors="replace").strip()
    how = f"exit {process.returncode}" if process.returncode >= 0 else f"signal {-process.returncode}"
    answer = f"The command ended with {how}{f': {said}' if said else '.'}"
    if process.returncode:
        raise Undelivered(answer)
    return answer
