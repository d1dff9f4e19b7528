"""One JSON object a line."""

import os
from pathlib import Path

import msgspec

from notifications.failures import Undelivered, cause_of
from notifications.records import Record


def send(target: str, message: Record) -> str:
    path = Path(target).expanduser()
    try:
        # Opened for each line, so that the file can be rotated at any time.
        with open(path, "ab", opener=_open_at_once) as file:
            file.write(msgspec.json.encode(message) + b"\n")
            file.flush()
            if path.is_file():  # a pipe or a terminal has nothing to make durable
                os.fsync(file.fileno())
    except OSError as error:
        raise Undelivered(f"{path} cannot be written: {cause_of(error)}.") from None
    return f"A line was added to {path}."


def _open_at_once(path: str, flags: int) -> int:
    """A named pipe that nobody reads would otherwise wait for ever."""
    return os.open(path, flags | os.O_NONBLOCK, 0o666)
