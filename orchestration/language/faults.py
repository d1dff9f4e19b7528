"""What is wrong with a file, in words for the person who wrote it."""

from bisect import bisect
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from difflib import get_close_matches
from itertools import chain

_NEIGHBOURS = 100  # Among thousands of names, a word is compared only with those that sort near it.


@dataclass(frozen=True)
class Fault:
    line: int | None
    message: str

    def __str__(self) -> str:
        return self.message if self.line is None else f"line {self.line}: {self.message}"


class Faults(Exception):
    """Everything that is wrong with one file."""

    def __init__(self, faults: Iterable[Fault]) -> None:
        self.faults = list(faults)
        super().__init__(self.faults)

    def __str__(self) -> str:
        return "\n".join(map(str, self.faults))


class NestedValueError(ValueError):
    """The fault lies in a part of the value that was checked. `path` leads from the value to that part."""

    def __init__(self, message: str, *path: str | int) -> None:
        super().__init__(message)
        self.path = path


class Unknown(ValueError):
    """A word that is none of the known ones. Finding the likely one is slow, so it waits until the fault is shown."""

    def __init__(self, what: str, word: str, *known: Collection[str], advice: str = "") -> None:
        super().__init__(f"unknown {what} {quoted(word)}")
        self.word, self.known, self.advice = word, known, advice

    def with_hint(self) -> str:
        hint = (
            f"did you mean {quoted(likely)}?"
            if (likely := self._closest_match())
            else self.advice or self._list_of_choices()
        )
        return f"{self}; {hint}" if hint else str(self)

    def _closest_match(self) -> str | None:
        spellings = {each.lower(): each for each in chain(*self.known)}
        word, known = self.word[:100].lower(), sorted(spellings)
        place = bisect(known, word)
        close = get_close_matches(word, known[max(0, place - _NEIGHBOURS) : place + _NEIGHBOURS], n=1, cutoff=0.7)
        return spellings[close[0]] if close else None

    def _list_of_choices(self) -> str:
        known = list(chain(*self.known))
        return f"expected {either(known)}" if 0 < len(known) <= 15 else ""


@dataclass(frozen=True)
class BadKey:
    """Stands in for a key that its mapping may not have, so that the other keys are still checked."""

    key: str
    cause: ValueError


def quoted(text: str) -> str:
    return repr(text if len(text) <= 60 else text[:57] + "...")


def either(words: Iterable[str]) -> str:
    *first, last = words
    return f"{', '.join(first)} or {last}" if first else last
