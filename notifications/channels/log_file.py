"""Appends the JSON object to a file, as one line."""

import os
from contextlib import suppress
from pathlib import Path

import msgspec

from notifications.failures import DeliveryError, cause_of
from notifications.records import Record


def send(target: str, message: Record, timeout: float) -> str:
    path = Path(target).expanduser()
    try:
        # The file is opened for each line, so that it can be rotated at any time.
        with open(path, "ab", opener=_open_without_blocking) as file:
            file.write(_missing_line_end(path) + msgspec.json.encode(message) + b"\n")
            file.flush()
            if path.is_file():  # A pipe or a terminal cannot be synced.
                os.fsync(file.fileno())
    except OSError as error:
        raise DeliveryError(f"{path} cannot be written: {cause_of(error)}.") from None
    return f"A line was added to {path}."


def _missing_line_end(path: Path) -> bytes:
    """Returns a newline if a full disk has left half a line, which would spoil the next one too."""
    if path.is_file():
        with suppress(OSError), path.open("rb") as file:  # The file may be empty, or not readable.
            file.seek(-1, os.SEEK_END)
            return b"" if file.read(1) == b"\n" else b"\n"
    return b""


def _open_without_blocking(path: str, flags: int) -> int:
    """Opening a named pipe that nobody reads would otherwise block for ever."""
    return os.open(path, flags | os.O_NONBLOCK, 0o666)
