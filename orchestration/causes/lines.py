"""Keeps the end of a job's output, and turns it into the lines that a terminal would show."""

import re
from collections import deque
from itertools import count
from typing import NamedTuple

MAX_LENGTH = 1000  # A line is cut after this many characters.
TAIL_SIZE = 200_000  # This many characters are kept of each stream.
TAIL_LINES = 1000  # Of those, this many lines are read.

_ESCAPES = re.compile(r"\x1b(?:\[[0-?]*+[ -/]*+[@-~]|\][^\x07\x1b]*+\x07?|[ -/]*+[0-~])|[\x00-\x08\x0b-\x1f\x7f]")


class Line(NamedTuple):
    text: str
    on_stderr: bool


def without_escapes(text: str) -> str:
    """Removes colours and other control codes."""
    return text if text.isprintable() else _ESCAPES.sub("", text)


def visible(line: str) -> str:
    """Removes colours, and everything that a carriage return has overwritten."""
    if line.isprintable():
        return line[:MAX_LENGTH].rstrip()
    for part in reversed(line.split("\r")):
        if text := _ESCAPES.sub("", part[: 2 * MAX_LENGTH])[:MAX_LENGTH].rstrip():
            return text
    return ""


class OutputTail:
    """The end of both streams. Each has its own limit, so that a flood on one cannot push the other out.

    Adding only keeps a reference to the text. The work is done in `lines`, which a successful run never calls.
    """

    def __init__(self) -> None:
        self._pieces: tuple[deque[tuple[int, str]], ...] = (deque(), deque())
        self._sizes = [0, 0]
        self._numbers = count()

    def add(self, text: str, on_stderr: bool) -> None:
        pieces = self._pieces[on_stderr]
        pieces.append((next(self._numbers), text))
        self._sizes[on_stderr] += len(text)
        while self._sizes[on_stderr] - len(pieces[0][1]) >= TAIL_SIZE:
            self._sizes[on_stderr] -= len(pieces.popleft()[1])

    def lines(self) -> list[Line]:
        """Returns the lines of both streams, in the order in which they ended."""
        numbered = self._numbered_lines(on_stderr=False) + self._numbered_lines(on_stderr=True)
        return [line for _, line in sorted(numbered, key=lambda pair: pair[0])]

    def _numbered_lines(self, on_stderr: bool) -> list[tuple[int, Line]]:
        lines: deque[tuple[int, str]] = deque(maxlen=TAIL_LINES)
        unfinished: list[str] = []
        number = 0
        for number, piece in self._pieces[on_stderr]:
            *ended, rest = piece.split("\n")
            if ended:
                ended[0] = "".join([*unfinished, ended[0]])
                lines.extend((number, text) for text in ended[-TAIL_LINES:])
                unfinished = []
            unfinished.append(rest)
        if last := "".join(unfinished):
            lines.append((number, last))
        return [(number, Line(visible(text), on_stderr)) for number, text in lines]
