"""Reading a run's log. No function here holds more than a few chunks, however large the log is."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from enum import IntEnum

import msgspec
from django.db.models import QuerySet

from orchestration.models import LogChunk

LONGEST_LINE = 10_000  # characters of one line that `Line` holds; `text` has them all
CHUNKS_AT_ONCE = 8


class Stream(IntEnum):
    OUT = 0
    ERR = 1
    NOTE = 2  # the worker's own remarks, such as that output was cut


@dataclass(slots=True)
class Line:
    number: int  # from 1; numbers jump where output was cut
    text: str  # as written, with carriage returns and ANSI codes
    stream: Stream


def text(run_id: int) -> Iterator[str]:
    """Both streams, piece by piece."""
    return (chunk.text for chunk in _chunks(_of(run_id)))


def lines_from(run_id: int, first: int = 1) -> Iterator[Line]:
    """Lazily, from line `first` to the end. The last line may be unfinished while the job runs."""
    before = _of(run_id).filter(line__lt=first).order_by("-number").values_list("number", flat=True).first()
    return (line for line in _lines(_chunks(_of(run_id).filter(number__gte=before or 0))) if line.number >= first)


def lines_before(run_id: int, count: int, end: int | None = None) -> list[Line]:
    """The last `count` lines, or those before line `end`. Of very long lines, fewer."""
    chunks = _of(run_id) if end is None else _of(run_id).filter(line__lt=end)
    taken: list[LogChunk] = []
    for chunk in _chunks(chunks, backwards=True):
        taken.insert(0, chunk)
        last = end or taken[-1].line + taken[-1].text.count("\n")
        if last - chunk.line > count or sum(len(each.text) for each in taken) > 2_000_000:
            break
    return [line for line in _lines(taken) if end is None or line.number < end][-count:]


def _of(run_id: int) -> QuerySet[LogChunk]:
    return LogChunk.objects.filter(run_id=run_id)


def _chunks(chunks: QuerySet[LogChunk], backwards: bool = False) -> Iterator[LogChunk]:
    """In short queries, so that a slow reader holds no cursor or transaction."""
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
    """Keeps both ends: a progress bar's last state is at the end."""
    half = LONGEST_LINE // 2
    return line if len(line) <= LONGEST_LINE else f"{line[: half - 3]} … {line[-half:]}"
