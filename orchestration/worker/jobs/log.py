"""A job's two output streams, merged line by line into masked text."""

import codecs
import threading
from collections import deque
from time import time

from orchestration.causes import OutputTail
from orchestration.operations.logs import Chunk
from orchestration.queries.logs import Stream

from .masking import Mask, MaskingBuffer
from .spool import Spool

CHUNK = 1 << 16  # characters
STDERR_LINES, STDERR_WIDTH = 200, 1000
_Decoder = codecs.getincrementaldecoder("utf-8")


class Log:
    """The job's thread writes it, and the log writer's thread reads it."""

    def __init__(self, mask: Mask) -> None:
        self.spool = Spool()
        self.tail = OutputTail()  # The cause of a failure is looked for here.
        self._mask, self._lock = mask, threading.Lock()
        self._decoders = {Stream.OUT: _Decoder("replace"), Stream.ERR: _Decoder("replace")}
        self._buffers = {Stream.OUT: MaskingBuffer(mask), Stream.ERR: MaskingBuffer(mask)}
        self._pieces: list[str] = []
        self._marks: list[tuple[int, ...]] = []
        self._size, self._line = 0, 1
        self._open: Stream | None = None  # The text so far ends in the middle of a line of this stream.
        self._stderr: deque[str] = deque([""], STDERR_LINES + 1)

    def write(self, stream: Stream, data: bytes) -> None:
        with self._lock:
            buffer = self._buffers[stream]
            buffer.pending += self._decoders[stream].decode(data).replace("\0", "\ufffd")
            end = buffer.pending.rfind("\n") + 1
            self._add(stream, buffer.take(end if len(buffer.pending) - end < CHUNK else None))

    def use_mask(self, mask: Mask) -> None:
        """Masks further output with `mask`, which knows one more secret."""
        with self._lock:
            self._mask = mask
            for buffer in self._buffers.values():
                buffer.mask = mask

    def note(self, text: str) -> None:
        self.catch_up()
        with self._lock:
            self._add(Stream.NOTE, f"[{self._mask(text)}]\n")

    def catch_up(self) -> None:
        """Makes all that has been written so far ready to store, unfinished lines too."""
        with self._lock:
            for stream, buffer in self._buffers.items():
                self._add(stream, buffer.take())
            self._seal()

    def close(self) -> None:
        with self._lock:
            for stream, buffer in self._buffers.items():
                buffer.pending += self._decoders[stream].decode(b"", final=True)
                self._add(stream, buffer.take_all())
            self._seal()

    @property
    def stderr(self) -> list[str]:
        """Returns the last lines on stderr."""
        *lines, last = self._stderr
        return [line.rstrip("\r") for line in (*lines, *filter(None, [last]))]

    def forget_stderr(self) -> None:
        """Call this after an active variable's command, whose stderr is not the job's own."""
        self.close()
        self.tail = OutputTail()
        self._stderr = deque([""], STDERR_LINES + 1)

    def _add(self, stream: Stream, text: str) -> None:
        if not text:
            return
        if stream is not Stream.NOTE:
            self.tail.add(text, on_stderr=stream is Stream.ERR)
        if stream is Stream.ERR:
            lines = (self._stderr.pop() + text).rsplit("\n", STDERR_LINES + 1)[-STDERR_LINES - 1 :]
            self._stderr.extend(line[:STDERR_WIDTH] for line in lines)
        if self._open is not None and self._open is not stream:
            self._append(self._open, "\n")
        self._append(stream, text)
        self._open = None if text.endswith("\n") else stream
        if self._size >= CHUNK:
            self._seal()

    def _append(self, stream: Stream, text: str) -> None:
        second = int(time())
        if not self._marks or self._marks[-1][1:] != (stream, second):
            self._marks.append((self._size, stream.value, second))
        self._pieces.append(text)
        self._size += len(text)

    def _seal(self) -> None:
        if self._pieces:
            text = "".join(self._pieces)
            self.spool.add(Chunk(0, self._line, text, self._marks))
            self._line += text.count("\n")
            self._pieces, self._marks, self._size = [], [], 0
