"""Chunks of a log on their way to the database. The spool limits both the log's size and the memory that it takes.

A log keeps its head and its tail. What falls between them is replaced by a note.
"""

import os
import tempfile
import threading
from collections import deque
from contextlib import suppress
from itertools import islice
from typing import IO, NamedTuple

import msgspec

from orchestration.operations.logs import Chunk
from orchestration.queries.logs import Stream

HEAD, TAIL = 99_000_000, 1_000_000  # bytes
# Further chunks of the head wait in a temporary file, as they do while the database is down.
CHUNKS_IN_MEMORY = 8
# If that file cannot be written, they stay in memory too. Past this many characters the job has to wait.
MOST_IN_MEMORY = 2_000_000
CHUNKS_AT_ONCE = 16
CHUNKS_WITH_A_RESULT = 2


class _InFile(NamedTuple):
    offset: int
    length: int


class Spool:
    def __init__(self) -> None:
        self._lock = threading.Condition()
        self._next_number = 0
        self._last_stored = -1  # This is the number of the last chunk that the database has.
        self._head: deque[Chunk | _InFile] = deque()  # It holds only what is not stored yet.
        self._head_bytes = self._characters_in_memory = 0
        self._head_ends_line = True
        self._file: IO[bytes] | None = None
        self._file_bytes = 0
        self._gap_note: Chunk | None = None
        self._tail: deque[tuple[Chunk, int]] = deque()  # Each chunk comes with its size in bytes.
        self._tail_bytes = self._cut_bytes = 0

    def add(self, chunk: Chunk) -> None:
        size = len(chunk.text) if chunk.text.isascii() else len(chunk.text.encode())
        with self._lock:
            if self._head_bytes >= HEAD and self._gap_note is None:
                self._gap_note = Chunk(self._take_number(), chunk.line, "", [(0, Stream.NOTE.value)])
            chunk.number = self._take_number()
            if self._gap_note is None:
                self._add_to_head(chunk, size)
            else:
                self._add_to_tail(chunk, size)

    def wait_for_room(self) -> None:
        """Waits while neither the database nor the disk takes the output. The job then waits at its full pipe."""
        if self._characters_in_memory > MOST_IN_MEMORY:
            with self._lock:
                self._lock.wait_for(lambda: self._characters_in_memory <= MOST_IN_MEMORY)

    @property
    def has_backlog(self) -> bool:
        return len(self._head) > CHUNKS_IN_MEMORY

    @property
    def is_long(self) -> bool:
        """Whether what is left to store is too much to go along with the run's result."""
        with self._lock:
            tail_is_unstored = bool(self._tail) and self._tail[-1][0].number > self._last_stored
            return len(self._head) > CHUNKS_WITH_A_RESULT or tail_is_unstored

    def peek(self) -> tuple[list[Chunk], range | None]:
        """Returns the next chunks to store, and the numbers of stored ones that have fallen out of the tail."""
        with self._lock:
            if self._head:
                return [self._read(each) for each in islice(self._head, CHUNKS_AT_ONCE)], None
            fresh = [chunk for chunk, _ in self._tail if chunk.number > self._last_stored]
            if not (fresh and self._cut_bytes and self._gap_note):
                return fresh, None
            words = f"[{self._cut_bytes:,} bytes of output are cut here]\n"
            note = msgspec.structs.replace(self._gap_note, text=words if self._head_ends_line else f"\n{words}")
            return [note, *fresh], range(note.number + 1, self._tail[0][0].number)

    def mark_stored(self, chunks: list[Chunk]) -> None:
        with self._lock:
            for chunk in chunks:
                if chunk.number > self._last_stored:
                    self._last_stored = chunk.number
                    if self._head and isinstance(stored := self._head.popleft(), Chunk):
                        self._characters_in_memory -= len(stored.text)
            if self._file and not self._head:
                self._file.close()
                self._file, self._file_bytes = None, 0
            self._lock.notify_all()

    def _take_number(self) -> int:
        self._next_number += 1
        return self._next_number - 1

    def _add_to_head(self, chunk: Chunk, size: int) -> None:
        self._head_bytes += size
        self._head_ends_line = chunk.text.endswith("\n")
        if len(self._head) >= CHUNKS_IN_MEMORY and (place := self._write(chunk)):
            self._head.append(place)
        else:
            self._head.append(chunk)
            self._characters_in_memory += len(chunk.text)

    def _add_to_tail(self, chunk: Chunk, size: int) -> None:
        self._tail.append((chunk, size))
        self._tail_bytes += size
        while self._tail_bytes - self._tail[0][1] >= TAIL:
            _, dropped = self._tail.popleft()
            self._tail_bytes -= dropped
            self._cut_bytes += dropped

    def _write(self, chunk: Chunk) -> _InFile | None:
        """Returns None if the disk is full."""
        data, offset = msgspec.msgpack.encode(chunk), self._file_bytes
        with suppress(OSError):
            self._file = self._file or tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
            if os.pwrite(self._file.fileno(), data, offset) == len(data):
                self._file_bytes += len(data)
                return _InFile(offset, len(data))
        return None

    def _read(self, entry: Chunk | _InFile) -> Chunk:
        if isinstance(entry, Chunk):
            return entry
        assert self._file
        return msgspec.msgpack.decode(os.pread(self._file.fileno(), entry.length, entry.offset), type=Chunk)
