"""Ranks the lines of both streams by how likely each is to name the cause of a failure."""

import re
from collections.abc import Collection, Iterator, Sequence
from functools import lru_cache
from hashlib import blake2b
from typing import NamedTuple

from .lines import Line
from .signatures import normalized
from .statements import Statement, statements_of
from .wording import Kind, has_error_label

MOST_STATEMENTS = 200  # This many are judged at the end of each stream.
MOST_CANDIDATES = 12
STACK_LINES = 50

_SCORES = {
    Kind.REASON: 400,
    Kind.FAILURE: 300,
    Kind.SUSPECT: 270,
    Kind.PLAIN: 150,
    Kind.WARNING: 100,
    Kind.SUMMARY: 80,
    Kind.REMARK: 40,
}
_INDENTED_PENALTY = 40  # An indented line usually explains the one above it.
_STDOUT_PENALTY = 45
_UNLABELLED_STDOUT_PENALTY = 125  # Stdout also carries data, in which any word can occur.
_PROGRESS_PENALTY = 10  # Each ordinary line that follows suggests that the program went on.
_LOOKS_LIKE_AN_ERROR = (Kind.REASON, Kind.FAILURE, Kind.SUSPECT)
_ZERO = re.compile(r"(?<![\w.:/-])0(?![\w.:/-])")


class Candidate(NamedTuple):
    text: str
    on_stderr: bool
    position: int  # This is an index into the lines that were ranked.


def rank(lines: Sequence[Line]) -> list[Candidate]:
    """Returns the likeliest lines, the best first. Of lines with the same score, the later is the better."""
    scored = [*_scored(lines, on_stderr=True), *_scored(lines, on_stderr=False)]
    scored.sort(key=lambda pair: (pair[0], pair[1].on_stderr, pair[1].position), reverse=True)
    distinct: dict[str, Candidate] = {}
    for _, candidate in scored:
        distinct.setdefault(fingerprint(candidate.text), candidate)
        if len(distinct) == MOST_CANDIDATES:
            break
    return list(distinct.values()) or _last_line_on_stderr(lines)


@lru_cache(maxsize=4096)
def fingerprint(text: str) -> str:
    """Lines that differ only in counts, times and names have one fingerprint. But `0 errors` is not `3 errors`."""
    return blake2b(normalized(_ZERO.sub("zero", text)).encode(errors="replace"), digest_size=6).hexdigest()


def usual_fingerprints(successes: Sequence[Sequence[Line]]) -> frozenset[str]:
    """Returns the lines that all these runs printed. An error that only one of them survived can still be a cause."""
    printed = [
        frozenset(fingerprint(each.text) for stream in (True, False) for _, each in _scored(lines, stream))
        for lines in successes
    ]
    return frozenset.intersection(*printed) if printed else frozenset()


def best_unusual(ranked: Sequence[str], usual: Collection[str]) -> str:
    """Returns the first of the ranked fingerprints that successful runs do not print, or else the first of all."""
    return next((each for each in ranked if each not in usual), ranked[0])


def stack_for(lines: Sequence[Line], cause: Candidate | None) -> list[str]:
    """Returns the last lines on stderr, with those on stdout if the cause is there. They always include the cause."""
    with_stdout = cause is not None and not cause.on_stderr
    positions = [position for position, line in enumerate(lines) if line.on_stderr or with_stdout]
    start = len(positions) - STACK_LINES
    if cause:
        start = min(start, positions.index(cause.position) - 5)  # A few lines before the cause show its heading.
    return [lines[position].text for position in positions[max(start, 0) :][:STACK_LINES]]


def _scored(lines: Sequence[Line], on_stderr: bool) -> Iterator[tuple[int, Candidate]]:
    """Each stream is scored alone, because the order between two pipes depends on buffering."""
    positions = [position for position, line in enumerate(lines) if line.on_stderr == on_stderr]
    ordinary_lines_after = 0
    for statement in statements_of([lines[position].text for position in positions], MOST_STATEMENTS):
        if on_stderr or statement.kind in _LOOKS_LIKE_AN_ERROR:
            score = _score(statement, on_stderr) - _PROGRESS_PENALTY * ordinary_lines_after
            yield score, Candidate(statement.text, on_stderr, positions[statement.index])
        if statement.kind is Kind.PLAIN and not statement.is_indented:
            ordinary_lines_after += 1


def _score(statement: Statement, on_stderr: bool) -> int:
    score = _SCORES[statement.kind]
    if statement.is_indented and statement.kind is not Kind.PLAIN and not has_error_label(statement.text):
        score -= _INDENTED_PENALTY
    if not on_stderr:
        score -= _STDOUT_PENALTY if has_error_label(statement.text) else _UNLABELLED_STDOUT_PENALTY
    return score


def _last_line_on_stderr(lines: Sequence[Line]) -> list[Candidate]:
    """If there are only frames, one of them says more than nothing."""
    found = [Candidate(text.strip(), True, at) for at, (text, on_stderr) in enumerate(lines) if on_stderr and text]
    return found[-1:]
