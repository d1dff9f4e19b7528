"""`orchmon` inside a job. Jobs call it in loops, so it imports next to nothing.

A request is the run's id and the command's words, with NUL between them. One that is forwarded ends with the
caller's folder, and carries the three standard streams. The answer is the exit code as one byte, and a message for
stderr.
"""

import _socket
import os
import sys

OWN = ("checkpoint", "progress", "set")
FORWARDED = ("errors", "submit")


def is_for_the_worker(words: list[str]) -> bool:
    return bool(words) and words[0] in OWN + FORWARDED and "ORCHMON_SOCKET" in os.environ


def call(words: list[str]) -> int:
    data = [os.fsencode(word) for word in (os.environ.get("ORCHMON_RUN", ""), *words)]
    if words[0] == "set" and words[2:] == ["-"]:
        data[-1] = sys.stdin.buffer.read(20_000_001).replace(b"\0", "\ufffd".encode()).rstrip(b"\n")
    if words[0] in FORWARDED:
        data.append(_folder())
    streams = b"".join(number.to_bytes(4, sys.byteorder) for number in (0, 1, 2))
    try:
        worker = _socket.socket(_socket.AF_UNIX)
        worker.connect(os.environ["ORCHMON_SOCKET"])
        worker.sendmsg([b"\0"], [(_socket.SOL_SOCKET, _socket.SCM_RIGHTS, streams)] if words[0] in FORWARDED else [])
        worker.sendall(b"\0".join(data))
        worker.shutdown(_socket.SHUT_WR)
        answer = b"".join(iter(lambda: worker.recv(4096), b""))
    except OSError as error:
        answer = b"\1The worker cannot be reached: " + str(error.strerror).encode()
    answer = answer or b"\1The worker went away before it answered."
    if answer[1:]:
        os.write(2, b"orchmon " + data[1] + b": " + answer[1:] + b"\n")
    return answer[0]


def _folder() -> bytes:
    try:
        return os.getcwdb()  # noqa: PTH109 - pathlib is slow to import
    except OSError:  # the job has deleted it
        return b"/"


def main(words: list[str]) -> int:
    if is_for_the_worker(words):
        return call(words)
    # A job lacks the worker's settings, so any other command would quietly act on the wrong installation.
    if "ORCHMON_HOME" in os.environ or "ORCHMON_DATABASE_URL" in os.environ or words[:1] == ["validate"]:
        os.execv(sys.executable, [sys.executable, "-Pm", "console", *words])
    commands = ", ".join(OWN + FORWARDED)
    print(f"Inside a job, orchmon takes {commands}. For other commands, set ORCHMON_HOME.", file=sys.stderr)
    return 2


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
