"""One JSON object a line."""

import os
from contextlib import suppress
from pathlib import Path

import msgspec

from notifications.failures import Undelivered, cause_of
from notifications.records import Record


def send(target: str, message: Record) -> str:
    path = Path(target).expanduser()
    try:
        # Opened for each line, so that the file can be rotated at any time.
        with open(path, "ab", opener=_open_at_once) as file:
            file.write(_missing_line_end(path) + msgspec.json.encode(message) + b"\n")
            file.flush()
            if path.is_file():  # a pipe or a terminal has nothing to make durable
                os.fsync(file.fileno())
    except OSError as error:
        raise Undelivered(f"{path} cannot be written: {cause_of(error)}.") from None
    return f"A line was added to {path}."


def _missing_line_end(path: Path) -> bytes:
    """A full disk leaves half a line, which would spoil the next one too."""
    if path.is_file():
        with suppress(OSError), path.open("rb") as file:  # it may be empty, or only writable
            file.seek(-1, os.SEEK_END)
            return b"" if file.read(1) == b"\n" else b"\n"
    return b""


def _open_at_once(path: str, flags: int) -> int:
    """A named pipe that nobody reads would otherwise wait for ever."""
    return os.open(path, flags | os.O_NONBLOCK, 0o666)
