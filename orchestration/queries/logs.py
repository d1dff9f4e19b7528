"""Reading a run's log. No function here holds more than a few chunks, however large the log is."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from enum import IntEnum

import msgspec
from django.db.models import QuerySet

from orchestration.causes import without_escapes
from orchestration.models import LogChunk
from orchestration.principal import Principal

from .visibility import visible

# A `Line` holds at most this many characters. `RunLog.text` gives them all.
LONGEST_LINE = 10_000
CHUNKS_AT_ONCE = 8
MOST_CHARACTERS = 2_000_000
# One search reads about this much, and then says where to go on.
SEARCHED_LINES, SEARCHED_CHARACTERS = 30_000, 4_000_000
AROUND_A_HIT = 150
OVERLAP = 4000  # A match may begin so many characters, colours included, before the end of a chunk.


class Stream(IntEnum):
    OUT = 0
    ERR = 1
    NOTE = 2  # These are the worker's own remarks, such as that output was cut.


class _Mark(msgspec.Struct, array_like=True):
    offset: int
    stream: Stream
    at: int | None = None


@dataclass(slots=True)
class Line:
    number: int  # Numbers start at 1, and jump where output was cut.
    text: str  # This is as the job wrote it, with carriage returns and ANSI codes.
    stream: Stream
    at: int | None = None  # It began so many seconds after 1970. The logs of release 0.1.0 have no times.


@dataclass
class Found:
    hits: list[Line]  # Each has the text around the match, without control codes.
    next: int | None  # The search stopped before this line.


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

    def search(self, wanted: str, first: int, most: int) -> Found:
        """Finds up to `most` lines that hold `wanted`, in any letter case or colour and however long they are."""
        pattern, hits = re.compile(re.escape(wanted), re.IGNORECASE), list[Line]()
        number, text, lines, characters = 0, "", 0, 0
        for piece in _pieces(_chunks(self._stored.filter(number__gte=self.chunk_holding(first)))):
            if piece.number < first:
                continue
            if piece.number != number:
                if len(hits) == most or lines == SEARCHED_LINES or characters > SEARCHED_CHARACTERS:
                    return Found(hits, piece.number)
                number, text, lines = piece.number, "", lines + 1
            elif hits and hits[-1].number == number:
                continue
            text, characters = text[-OVERLAP:] + piece.text, characters + len(piece.text)
            if match := pattern.search(without_escapes(text.replace("\r", " "))):
                hits.append(replace(piece, text=_around(match)))
        return Found(hits, None)

    def chunk_holding(self, line: int) -> int:
        """Returns the number of the chunk to start reading at, so as to get the whole of this line."""
        return self._stored.filter(line__lt=line).order_by("-number").values_list("number", flat=True).first() or 0

    def piece(self, cursor: int | None, tail: int | None = None) -> tuple[str, int]:
        """Returns the text of the next few chunks, and the cursor that follows them.

        With no cursor it begins at the start, or `tail` lines before the end.
        """
        first_line = 1
        if cursor is None:
            last_lines = self.lines_before(tail) if tail else []
            first_line = last_lines[0].number if last_lines else 1
            cursor = self.chunk_holding(first_line)
        texts = []
        for chunk in self._stored.filter(number__gte=cursor).order_by("number")[:CHUNKS_AT_ONCE]:
            unwanted = max(0, first_line - chunk.line)
            texts += chunk.text.split("\n", unwanted)[unwanted:]
            cursor = chunk.number + 1
        return "".join(texts), cursor


def _chunks(chunks: QuerySet[LogChunk], backwards: bool = False) -> Iterator[LogChunk]:
    """Reads in short queries, so that a slow reader holds no cursor or transaction."""
    rest, size = chunks.order_by("-number" if backwards else "number"), 2
    while page := list(rest[:size]):
        yield from page
        if len(page) < size:
            return
        beyond = {"number__lt" if backwards else "number__gt": page[-1].number}
        rest, size = chunks.filter(**beyond).order_by("-number" if backwards else "number"), CHUNKS_AT_ONCE


def _pieces(chunks: Iterable[LogChunk]) -> Iterator[Line]:
    """Yields the lines as they are stored. One that goes on in another chunk or second comes in several pieces."""
    for chunk in chunks:
        number, marks = chunk.line, msgspec.json.decode(chunk.marks, type=list[_Mark])
        ends = [*(mark.offset for mark in marks[1:]), len(chunk.text)]
        for mark, end in zip(marks, ends, strict=True):
            *whole, rest = chunk.text[mark.offset : end].split("\n")
            for text in whole:
                yield Line(number, text, mark.stream, mark.at)
                number += 1
            if rest:
                yield Line(number, rest, mark.stream, mark.at)


def _lines(chunks: Iterable[LogChunk]) -> Iterator[Line]:
    line: Line | None = None
    for piece in _pieces(chunks):
        if line and line.number == piece.number:
            line.text += piece.text
        else:
            if line:
                yield line
            line = piece
        line.text = _shorten(line.text)
    if line:
        yield line


def _around(match: re.Match[str]) -> str:
    start, end = max(0, match.start() - AROUND_A_HIT), match.end() + AROUND_A_HIT
    return f"{'… ' if start else ''}{match.string[start:end]}{' …' if end < len(match.string) else ''}"


def _shorten(line: str) -> str:
    """Keeps both ends, because a progress bar's last state is at the end."""
    half = LONGEST_LINE // 2
    return line if len(line) <= LONGEST_LINE else f"{line[: half - 3]} … {line[-half:]}"
