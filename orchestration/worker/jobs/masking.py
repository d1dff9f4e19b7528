"""Replaces secrets in a program's output with stars, however they are spelled (see `spellings`)."""

import re
from bisect import bisect_right
from collections.abc import Iterable
from functools import lru_cache

from orchestration import hidden_text
from orchestration.hidden_text import MASK

from .spellings import Spelling, in_base64, in_text, without_line_wraps

# Shorter text is too common to mask in every job's output. It is masked only for the jobs that are given the secret.
SHORTEST_DISTINCTIVE = 8
# The short lines of a longer secret, such as the braces of a key file, are not masked.
LONGEST_PASSWORD = 63

# A colour code, or the beginning of one at the end of the text.
_COLOUR_CODE = re.compile(r"\x1b(?:\[[0-9;:]*(?:[mK]|\Z)|\(B|\(?\Z)")
# Encoders wrap base64 at 60 columns or more.
_FULL_BASE64_LINE = re.compile(r"[A-Za-z0-9+/_-]{60}\r?\n\Z")
_LOOK_BACK = 62

Span = tuple[int, int]


class Mask:
    """Call it with a text to get that text masked."""

    def __init__(self, lines: Iterable[str], whole_secrets: Iterable[str]) -> None:
        self._in_text = [in_text(line) for line in set(lines)]
        self._in_base64 = [spelling for secret in set(whole_secrets) for spelling in in_base64(secret)]
        self._is_empty = not (self._in_text or self._in_base64)

    def __call__(self, text: str) -> str:
        return _replace(text, self.find(text))

    def hide(self, data: str) -> str:
        """Marks the secrets in data that a job hands on. Unlike masking, this can be undone for the next job."""
        return hidden_text.hide(data, self.find(data))

    def find(self, text: str) -> list[Span]:
        """Returns the start and end of each secret in the text, sorted. They may overlap."""
        return [] if self._is_empty else self._find(_Uncoloured(text))

    def split(self, before: str, text: str, limit: int) -> tuple[str, str]:
        """Masks the beginning of output that is still arriving, up to `limit` characters.

        Returns the masked part and the unmasked rest, which begins before `limit` if a secret begins there or may turn
        out to. `before` is the end of the output that has been dealt with.
        """
        if self._is_empty or not limit:
            return text[:limit], text[limit:]
        uncoloured = _Uncoloured(text)
        cut = min(limit, uncoloured.original_position(self._start_of_unfinished_secret(before, uncoloured.text)))
        if "\n" in text[cut:limit]:
            cut = text.rfind("\n", 0, cut) + 1  # A finished line is held back whole, so that it stays one line.
        spans = self._find(uncoloured)
        cut = min((start for start, end in spans if start < cut < end), default=cut)
        return _replace(text[:cut], [span for span in spans if span[0] < cut]), text[cut:]

    def _find(self, uncoloured: "_Uncoloured") -> list[Span]:
        text = uncoloured.text
        candidates = [spelling for spelling in self._in_text if spelling.may_be_in(text)]
        if self._in_base64:
            unwrapped = without_line_wraps(text)
            candidates += [spelling for spelling in self._in_base64 if spelling.may_be_in(unwrapped)]
        return sorted(
            (uncoloured.original_position(match.start()), uncoloured.original_position(match.end() - 1) + 1)
            for spelling in candidates
            for match in spelling.pattern.finditer(text)
        )

    def _start_of_unfinished_secret(self, before: str, text: str) -> int:
        """Returns the length of the text if its end cannot be the beginning of a secret."""
        candidates: list[Spelling] = []
        if not text.endswith("\n"):
            candidates = self._in_text + self._in_base64
        elif _FULL_BASE64_LINE.search(before + text[-_LOOK_BACK:]):
            candidates = self._in_base64
        return min((spelling.start_of_unfinished(text) for spelling in candidates), default=len(text))


class MaskingBuffer:
    """Masks output that arrives in pieces. It holds back what may be the beginning of a secret."""

    def __init__(self, mask: Mask) -> None:
        self.mask = mask
        self.pending = ""  # The caller appends new output here.
        self._before = ""

    def take(self, limit: int | None = None) -> str:
        """Returns as much of the pending output as can be masked already, from at most `limit` characters."""
        text = self.pending
        masked, self.pending = self.mask.split(self._before, text, len(text) if limit is None else limit)
        taken = len(text) - len(self.pending)
        self._before = (self._before + text[max(taken - _LOOK_BACK, 0) : taken])[-_LOOK_BACK:]
        return masked

    def take_all(self) -> str:
        """For the end of the output."""
        text, self.pending = self.pending, ""
        return self.mask(text)


class _Uncoloured:
    """A text without its colour codes, and the way back to positions in the original."""

    def __init__(self, original: str) -> None:
        self.text = _COLOUR_CODE.sub("", original) if "\x1b" in original else original
        self._original = original
        self._code_positions: list[int] = []  # These say where in `text` each code was.
        self._removed = [0]  # Item n is the number of characters that the first n codes had.

    def original_position(self, position: int) -> int:
        if position == len(self.text):
            return len(self._original)
        if len(self.text) < len(self._original) and not self._code_positions:
            for code in _COLOUR_CODE.finditer(self._original):
                self._code_positions.append(code.start() - self._removed[-1])
                self._removed.append(self._removed[-1] + len(code[0]))
        return position + self._removed[bisect_right(self._code_positions, position)]


def _replace(text: str, spans: list[Span]) -> str:
    pieces, done = [], 0
    for start, end in spans:
        if start >= done:
            pieces += [text[done:start], MASK]
        # Colour codes inside a secret are kept, since one of them may end a colour that began before it.
        pieces += _COLOUR_CODE.findall(text, max(start, done), end)
        done = max(done, end)
    return "".join([*pieces, text[done:]])


@lru_cache(maxsize=256)
def mask_for(own: tuple[str, ...], others: tuple[str, ...]) -> Mask:
    """Returns the mask for a program that was given the secrets `own`, on a worker that also has `others`.

    The others are masked too, because the program may have read them from a file. A secret of several lines is masked
    line by line, since programs indent lines and put prefixes before them.
    """
    passwords = [secret for secret in own if len(secret) <= LONGEST_PASSWORD]
    distinctive = [secret for secret in (*own, *others) if len(secret.strip()) >= SHORTEST_DISTINCTIVE]
    lines = [*_lines(passwords), *(line for line in _lines(distinctive) if len(line) >= SHORTEST_DISTINCTIVE)]
    return Mask(lines, [secret.strip() for secret in (*passwords, *distinctive)])


def _lines(secrets: Iterable[str]) -> list[str]:
    """Returns the lines as they look once output has been decoded and its colour codes removed."""
    decoded = (secret.encode(errors="surrogateescape").decode(errors="replace") for secret in secrets)
    return [line.strip() for text in decoded for line in _Uncoloured(text).text.splitlines() if line.strip()]
