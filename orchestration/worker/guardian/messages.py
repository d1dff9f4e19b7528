"""What the worker and a guardian tell each other. Each message is a kind and a value."""

import marshal
import socket
from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

# From the worker:
START = "start"  # The value is a JobRequest. The write ends of the pipes for stdout and stderr come with it.
STOP = "stop"  # The value is True if the job gets no grace.
LEASE = "lease"  # The value is the time until which a fenced job may run.
# From a guardian:
READY = "ready"  # The value is the guardian's process id.
CANNOT_START = "cannot start"  # The value says why.
LEASE_EXPIRED = "lease expired"  # A fenced job was not started.
CANNOT_KILL = "cannot kill"  # The value names the processes. The guardian goes on waiting for them.
ENDED = "ended"  # The value is an Outcome.

LENGTH_BYTES = 4
StopReason = Literal["timeout", "request", "lease"]
UserIds = tuple[int, int, tuple[int, ...]]  # These are the ids of a user, their main group and all their groups.


class JobRequest(NamedTuple):
    command: list[str]
    environment: dict[bytes, bytes]
    shortcut: list[str] | None = None  # This has the same effect as `command`, if its program can be found and run.
    directory: str | None = None
    timeout: float | None = None
    grace: float = 0
    keep_processes: bool | None = None
    fenced_until: float | None = None  # A fenced job is killed at this time of the monotonic clock.
    user: UserIds | None = None  # With None, it runs as the worker's user.
    hides_processes: bool = False  # It then sees only the processes of its own user.


class Outcome(NamedTuple):
    status: int  # This is the script's exit code, or minus the signal that ended it.
    stop_reason: StopReason | None
    leftovers: str  # This names the processes that had to be stopped after the script had ended.
    has_released_processes: bool  # Some were left alive on purpose, so the guardian exits to let go of them.


def send(channel: socket.socket, kind: str, value: Any = None, files: Sequence[int] = (), flags: int = 0) -> None:
    body = marshal.dumps((kind, value))
    data = len(body).to_bytes(LENGTH_BYTES) + body
    if files:
        data = data[socket.send_fds(channel, [data], files) :]
    if data:
        channel.sendall(data, flags)


def receive(channel: socket.socket) -> tuple[str, Any, list[int]]:
    """Returns the kind, the value and any files. Raises EOFError if the other side has gone."""
    try:
        length, files, _, _ = socket.recv_fds(channel, LENGTH_BYTES, 2)
        missing, body = int.from_bytes(length), b""
        while missing and (part := channel.recv(missing)):
            missing, body = missing - len(part), body + part
    except ConnectionError:
        raise EOFError from None
    kind, value = marshal.loads(body)  # It raises EOFError for an empty or incomplete message.
    return kind, value, files
