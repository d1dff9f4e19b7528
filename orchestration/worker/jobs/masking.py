"""Keeps secrets out of all that is stored."""

import re
from collections.abc import Iterable
from functools import lru_cache

MASK = "********"
TELLING = 8  # text shorter than this is masked only where a job was given it as a whole secret


class Mask:
    def __init__(self, words: Iterable[str]) -> None:
        self._words = sorted(set(words), key=len, reverse=True)
        self._pattern = re.compile("|".join(map(re.escape, self._words)))

    def __call__(self, text: str) -> str:
        return self._pattern.sub(MASK, text) if any(word in text for word in self._words) else text

    def safe_length(self, text: str) -> int:
        """How much of an unfinished line can be masked now: its end may be the start of a secret."""
        if not self._words:
            return len(text)
        starts = range(max(len(text) - len(self._words[0]) + 1, 0), len(text))
        cut = next((at for at in starts if any(word.startswith(text[at:]) for word in self._words)), len(text))
        return next((found.start() for found in self._pattern.finditer(text) if found.start() < cut < found.end()), cut)


@lru_cache(maxsize=256)
def mask_for(own: tuple[str, ...], others: tuple[str, ...]) -> Mask:
    """Line by line, as logs are handled. The worker's other secrets too, which a job may have read from a file."""
    lines = [line.strip() for secret in (*own, *others) for line in secret.splitlines()]
    short = [
        line for secret in own if len(secret) < 8 * TELLING for line in map(str.strip, secret.splitlines()) if line
    ]
    words = [*short, *(line for line in lines if len(line) >= TELLING)]
    return Mask(word.encode(errors="surrogateescape").decode(errors="replace") for word in words)
