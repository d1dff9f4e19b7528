"""Chunks of a log on their way to the database. It bounds both the log's size and the memory that it takes."""

import os
import tempfile
import threading
from collections import deque
from contextlib import suppress
from itertools import islice
from typing import IO

import msgspec

from orchestration.operations.logs import Chunk
from orchestration.queries.logs import Stream

HEAD, TAIL = 99_000_000, 1_000_000  # bytes kept of a log's beginning and end
IN_MEMORY = 8  # chunks; more wait in a file, as they do while the database is down
AT_ONCE = 16


class Spool:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._head: deque[Chunk | tuple[int, int]] = deque()  # a chunk, or its offset and length in the file
        self._file: IO[bytes] | None = None
        self._tail: deque[tuple[Chunk, int]] = deque()  # with their sizes
        self._number = self._head_bytes = self._tail_bytes = self._cut_bytes = self._file_bytes = 0
        self._stored = -1  # the number of the last chunk that the database has
        self._gap: Chunk | None = None  # the note that stands between head and tail
        self._head_ends_line = True

    def add(self, chunk: Chunk) -> None:
        size = len(chunk.text) if chunk.text.isascii() else len(chunk.text.encode())
        with self._lock:
            if self._head_bytes >= HEAD and self._gap is None:
                self._gap = Chunk(self._number, chunk.line, "", [(0, Stream.NOTE.value)])
                self._number += 1
            chunk.number, self._number = self._number, self._number + 1
            if self._gap is None:
                self._head_bytes += size
                self._head_ends_line = chunk.text.endswith("\n")
                self._head.append(chunk if len(self._head) < IN_MEMORY else self._put_aside(chunk))
                return
            self._tail.append((chunk, size))
            self._tail_bytes += size
            while self._tail_bytes - self._tail[0][1] >= TAIL:
                _, dropped = self._tail.popleft()
                self._tail_bytes -= dropped
                self._cut_bytes += dropped

    @property
    def backlog(self) -> bool:
        return len(self._head) > IN_MEMORY

    @property
    def long(self) -> bool:
        """Whether what is left to store is too much to go along with the run's result."""
        with self._lock:
            return len(self._head) > 2 or bool(self._tail and self._tail[-1][0].number > self._stored)

    def peek(self) -> tuple[list[Chunk], range | None]:
        """The next chunks to store, and the numbers of stored ones to delete."""
        with self._lock:
            if self._head:
                return [self._fetch(each) for each in islice(self._head, AT_ONCE)], None
            fresh = [chunk for chunk, _ in self._tail if chunk.number > self._stored]
            if not (fresh and self._cut_bytes and self._gap):
                return fresh, None
            words = f"[{self._cut_bytes:,} bytes of output are cut here]\n"
            note = msgspec.structs.replace(self._gap, text=words if self._head_ends_line else f"\n{words}")
            return [note, *fresh], range(note.number + 1, self._tail[0][0].number)

    def stored(self, chunks: list[Chunk]) -> None:
        with self._lock:
            for chunk in chunks:
                if chunk.number > self._stored:
                    self._stored = chunk.number
                    if self._head:
                        self._head.popleft()
            if self._file and not self._head:
                self._file.close()
                self._file, self._file_bytes = None, 0

    def _put_aside(self, chunk: Chunk) -> Chunk | tuple[int, int]:
        data, offset = msgspec.msgpack.encode(chunk), self._file_bytes
        with suppress(OSError):  # on a full disk it stays in memory
            self._file = self._file or tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
            if os.pwrite(self._file.fileno(), data, offset) == len(data):
                self._file_bytes += len(data)
                return offset, len(data)
        return chunk

    def _fetch(self, entry: Chunk | tuple[int, int]) -> Chunk:
        if isinstance(entry, Chunk):
            return entry
        assert self._file
        return msgspec.msgpack.decode(os.pread(self._file.fileno(), entry[1], entry[0]), type=Chunk)
