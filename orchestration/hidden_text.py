"""Data that holds a secret: jobs get it intact, and people see it masked.

Only a worker knows its secrets. So when a job hands on a value, the worker rewrites each secret in it as a *hidden
part*: a marker, then the secret's bytes, written with code points that Unicode reserves for a program's internal use.
The value can then be stored, copied and split into lines like any other text, and it takes the knowledge of what to
mask along. Whatever gives it to a job or compares it calls `revealed`, and whatever shows it calls `masked`.

A part ends with a checksum. So text from elsewhere that happens to have these code points reaches a job unchanged.

This is not encryption. Whoever can read the database or a backup can decode it.
"""

import re
import zlib
from collections.abc import Callable, Iterable, Mapping

MASK = "********"

_MARKER = "\ufdef"
_CHECKSUM_BYTES = 4
_HEX_DIGITS = "0123456789abcdef"
_HIDDEN_DIGITS = "".join(chr(0xFDD0 + value) for value in range(16))
_TO_HIDDEN, _TO_HEX = str.maketrans(_HEX_DIGITS, _HIDDEN_DIGITS), str.maketrans(_HIDDEN_DIGITS, _HEX_DIGITS)
_HIDDEN_PART = re.compile(f"{_MARKER}((?:[{_HIDDEN_DIGITS}]{{2}})+)")
_RESERVED = re.compile(f"[{_MARKER}{_HIDDEN_DIGITS}]+")
# Line breaks and blank lines stay as they are, so that `for_each` finds the same lines.
_TEXT_OF_A_LINE = re.compile(r"\S(?:[^\r\n]*\S)?")


def hide(text: str, spans: Iterable[tuple[int, int]]) -> str:
    """Returns the text with each span, given by its start and end, as a hidden part."""
    # Reserved code points that the text has already are hidden too, so that they come back unchanged.
    reserved = [] if text.isascii() else [match.span() for match in _RESERVED.finditer(text)]
    pieces, done = [], 0
    for start, end in sorted([*spans, *reserved]):
        if end > done:
            pieces += [text[done:start], _TEXT_OF_A_LINE.sub(_encode, text[max(start, done) : end])]
            done = end
    return "".join([*pieces, text[done:]])


def hide_all(text: str) -> str:
    """The result does not depend on which part of the text is the secret, so it can be looked up."""
    return hide(text, [(0, len(text))])


def revealed(text: str, escape: Callable[[str], str] = str) -> str:
    """Returns the text as the job wrote it. In a pattern, `escape` makes each secret stand for itself."""
    return _HIDDEN_PART.sub(lambda part: escape(_decode(part) or part[0]), text) if _MARKER in text else text


def masked(text: str) -> str:
    """Returns the text as people may see it."""
    return _HIDDEN_PART.sub(MASK, text) if _MARKER in text else text


def hidden_parts(text: str) -> list[str]:
    """Returns the secrets in the text."""
    return list(filter(None, map(_decode, _HIDDEN_PART.finditer(text)))) if _MARKER in text else []


def without_reserved(text: str) -> str:
    """For a search text, which could otherwise spell out a hidden part by trial and error."""
    return _RESERVED.sub("\ufffd", text)


def all_revealed(variables: Mapping[str, str]) -> dict[str, str]:
    return {name: revealed(value) for name, value in variables.items()}


def all_masked(variables: Mapping[str, str]) -> dict[str, str]:
    return {name: masked(value) for name, value in variables.items()}


def _encode(match: re.Match[str]) -> str:
    data = match[0].encode()
    return _MARKER + (data + _checksum(data)).hex().translate(_TO_HIDDEN)


def _decode(part: re.Match[str]) -> str | None:
    """Returns None if the text only looks like a hidden part."""
    written = bytes.fromhex(part[1].translate(_TO_HEX))
    data = written[:-_CHECKSUM_BYTES]
    if written != data + _checksum(data):
        return None
    # Anybody can work out a checksum, so the part may hold what no environment can.
    return data.decode(errors="replace").replace("\0", "\ufffd")


def _checksum(data: bytes) -> bytes:
    return zlib.crc32(data).to_bytes(_CHECKSUM_BYTES)
