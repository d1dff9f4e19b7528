"""Reading a run's log. No function here holds more than a few chunks, however large the log is."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from enum import IntEnum

import msgspec
from django.db.models import QuerySet

from orchestration.models import LogChunk
from orchestration.principal import Principal

from .visibility import visible

# A `Line` holds at most this many characters. `RunLog.text` gives them all.
LONGEST_LINE = 10_000
CHUNKS_AT_ONCE = 8
MOST_CHARACTERS = 2_000_000


class Stream(IntEnum):
    OUT = 0
    ERR = 1
    NOTE = 2  # These are the worker's own remarks, such as that output was cut.


@dataclass(slots=True)
class Line:
    number: int  # Numbers start at 1, and jump where output was cut.
    text: str  # This is as the job wrote it, with carriage returns and ANSI codes.
    stream: Stream


class RunLog:
    def __init__(self, who: Principal, run_id: int) -> None:
        self._stored = visible(who, LogChunk.objects.filter(run_id=run_id), "run__workflow_id")

    def text(self) -> Iterator[str]:
        """Yields both streams, piece by piece."""
        return (chunk.text for chunk in _chunks(self._stored))

    def lines_from(self, first: int = 1) -> Iterator[Line]:
        """Yields the lines from `first` to the end. The last line may be unfinished while the job runs."""
        chunks = self._stored.filter(number__gte=self.chunk_holding(first))
        return (line for line in _lines(_chunks(chunks)) if line.number >= first)

    def lines_before(self, count: int, end: int | None = None) -> list[Line]:
        """Returns the last `count` lines, or those before line `end`. It returns fewer if they are very long."""
        chunks = self._stored if end is None else self._stored.filter(line__lt=end)
        taken: list[LogChunk] = []
        for chunk in _chunks(chunks, backwards=True):
            taken.insert(0, chunk)
            last = end or taken[-1].line + taken[-1].text.count("\n")
            if last - chunk.line > count or sum(len(each.text) for each in taken) > MOST_CHARACTERS:
                break
        return [line for line in _lines(taken) if end is None or line.number < end][-count:]

    def chunk_holding(self, line: int) -> int:
        """Returns the number of the chunk to start reading at, so as to get the whole of this line."""
        return self._stored.filter(line__lt=line).order_by("-number").values_list("number", flat=True).first() or 0

    def chunks_from(self, number: int) -> list[LogChunk]:
        """Returns the next few chunks, starting with this one."""
        return list(self._stored.filter(number__gte=number).order_by("number")[:CHUNKS_AT_ONCE])


def _chunks(chunks: QuerySet[LogChunk], backwards: bool = False) -> Iterator[LogChunk]:
    """Reads in short queries, so that a slow reader holds no cursor or transaction."""
    rest, size = chunks.order_by("-number" if backwards else "number"), 2
    while page := list(rest[:size]):
        yield from page
        if len(page) < size:
            return
        beyond = {"number__lt" if backwards else "number__gt": page[-1].number}
        rest, size = chunks.filter(**beyond).order_by("-number" if backwards else "number"), CHUNKS_AT_ONCE


def _lines(chunks: Iterable[LogChunk]) -> Iterator[Line]:
    unfinished: Line | None = None
    for chunk in chunks:
        if unfinished and unfinished.number != chunk.line:
            yield unfinished
            unfinished = None
        number, marks = chunk.line, msgspec.json.decode(chunk.marks, type=list[tuple[int, Stream]])
        for (start, stream), (end, _) in zip(marks, [*marks[1:], (len(chunk.text), Stream.OUT)], strict=True):
            *whole, rest = chunk.text[start:end].split("\n")
            for piece in whole:
                yield Line(number, _shorten(unfinished.text + piece if unfinished else piece), stream)
                number, unfinished = number + 1, None
            if rest:
                unfinished = Line(number, _shorten(unfinished.text + rest if unfinished else rest), stream)
    if unfinished:
        yield unfinished


def _shorten(line: str) -> str:
    """Keeps both ends, because a progress bar's last state is at the end."""
    half = LONGEST_LINE // 2
    return line if len(line) <= LONGEST_LINE else f"{line[: half - 3]} … {line[-half:]}"
