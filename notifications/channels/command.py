"""Runs a shell command that gets the JSON object on stdin. Exit code 0 means that it took the message."""

import os
import signal
import subprocess
from tempfile import TemporaryFile

import msgspec

from notifications.failures import DeliveryError
from notifications.records import Record
from orchestration.worker.environment import plain_environment

# Far more is read than is shown, so that a secret which the cut splits in two is not among what is shown.
OUTPUT_BYTES = 64 * 1024


def send(target: str, message: Record, timeout: float) -> str:
    # The output goes to a file, because a process left in the background could hold a pipe open.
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
            process.communicate(msgspec.json.encode(message) + b"\n", timeout)
        except subprocess.TimeoutExpired:
            os.killpg(process.pid, signal.SIGKILL)
            process.wait()
            raise DeliveryError(f"The command was stopped after {timeout} s.") from None
        if process.returncode == 0:
            return "The command ended with exit 0."
        output.seek(max(output.seek(0, os.SEEK_END) - OUTPUT_BYTES, 0))
        printed = output.read(OUTPUT_BYTES).decode(errors="replace").strip()
    result = f"exit {process.returncode}" if process.returncode > 0 else f"signal {-process.returncode}"
    raise DeliveryError(f"The command ended with {result}.", output=printed)
