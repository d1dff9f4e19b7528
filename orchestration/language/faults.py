"""What is wrong with a file, in words for the person who wrote it."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from difflib import get_close_matches
from itertools import chain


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


class Refusal(ValueError):
    """Raised by a check of one value. `path` leads from that value to the part at fault."""

    def __init__(self, message: str, *path: str | int) -> None:
        super().__init__(message)
        self.path = path


class Unknown(ValueError):
    """A word that is none of the known ones. Finding the likely one is slow, so it waits until the fault is shown."""

    def __init__(self, what: str, word: str, *known: Collection[str], advice: str = "") -> None:
        self.what, self.word, self.known, self.advice = what, word, known, advice

    def __str__(self) -> str:
        hint = f"did you mean {quoted(likely)}?" if (likely := self._likely()) else self.advice or self._choices()
        return f"unknown {self.what} {quoted(self.word)}" + (f"; {hint}" if hint else "")

    def _likely(self) -> str | None:
        spellings = {each.lower(): each for each in chain(*self.known)}
        close = get_close_matches(self.word[:100].lower(), spellings, n=1, cutoff=0.7)
        return spellings[close[0]] if close else None

    def _choices(self) -> str:
        known = list(chain(*self.known))
        return f"expected {either(known)}" if 0 < len(known) <= 15 else ""


def quoted(text: str) -> str:
    return repr(text if len(text) <= 60 else text[:57] + "...")


def either(words: Iterable[str]) -> str:
    *first, last = words
    return f"{', '.join(first)} or {last}" if first else last
