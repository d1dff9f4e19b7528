"""`orchmon` inside a job. Jobs call it in loops, so it imports almost nothing.

It sends one request to the worker's socket: the run's id and the command's words, separated by NUL. A forwarded
command also sends the caller's folder as its last word, and the three standard streams. The worker answers with the
exit code as one byte, followed by a message for stderr.
"""

import _socket
import os
import sys

WORKER_COMMANDS = ("checkpoint", "progress", "set")  # The worker carries these out itself.
FORWARDED_COMMANDS = ("errors", "post", "submit")  # For these it starts the ordinary command.
# During `submit --wait` the worker keeps sending this byte, to notice when the caller has gone.
STILL_WAITING = b"\xff"
# This is more than the longest value can take, so the worker refuses a value that was cut here.
MOST_STDIN_BYTES = 20_000_001


def is_for_the_worker(words: list[str]) -> bool:
    if not words or "ORCHMON_SOCKET" not in os.environ:
        return False
    return words[0] in WORKER_COMMANDS or (words[0] in FORWARDED_COMMANDS and "ORCHMON_URL" not in os.environ)


def call(words: list[str]) -> int:
    """Has the worker carry out the command, and returns its exit code."""
    request = [os.fsencode(word) for word in (os.environ.get("ORCHMON_RUN", ""), *words)]
    if words[0] == "set" and words[2:] == ["-"]:
        request[-1] = sys.stdin.buffer.read(MOST_STDIN_BYTES).replace(b"\0", "\ufffd".encode()).rstrip(b"\n")
    forwarded = words[0] in FORWARDED_COMMANDS
    if forwarded:
        request.append(_current_folder())
    try:
        answer = _exchange(b"\0".join(request), with_streams=forwarded) or b"\1The worker went away before it answered."
    except OSError as error:
        answer = b"\1The worker cannot be reached: " + str(error.strerror).encode()
    exit_code, message = answer[0], answer[1:]
    if message:
        os.write(2, b"orchmon " + os.fsencode(words[0]) + b": " + message + b"\n")
    return exit_code


def _exchange(request: bytes, with_streams: bool) -> bytes:
    streams = b"".join(number.to_bytes(4, sys.byteorder) for number in (0, 1, 2))
    worker = _socket.socket(_socket.AF_UNIX)
    worker.connect(os.environ["ORCHMON_SOCKET"])
    worker.sendmsg([b"\0"], [(_socket.SOL_SOCKET, _socket.SCM_RIGHTS, streams)] if with_streams else [])
    worker.sendall(request)
    worker.shutdown(_socket.SHUT_WR)
    answer = b""
    while received := worker.recv(4096):
        answer = (answer + received).lstrip(STILL_WAITING)
    return answer


def _current_folder() -> bytes:
    try:
        return os.getcwdb()  # noqa: PTH109 - pathlib is slow to import
    except OSError:  # The job has deleted its folder.
        return b"/"


def main(words: list[str]) -> int:
    if is_for_the_worker(words):
        return call(words)
    # A job lacks the worker's settings, so any other command would quietly act on the wrong installation.
    names_an_installation = os.environ.keys() & {"ORCHMON_HOME", "ORCHMON_DATABASE_URL", "ORCHMON_URL"}
    if names_an_installation or words[:1] == ["validate"]:
        os.execv(sys.executable, [sys.executable, "-Pm", "console", *words])
    commands = ", ".join(WORKER_COMMANDS + FORWARDED_COMMANDS)
    advice = "For other commands, set ORCHMON_HOME, or ORCHMON_URL and ORCHMON_TOKEN."
    print(f"Inside a job, orchmon takes {commands}. {advice}", file=sys.stderr)
    return 2


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
