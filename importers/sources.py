"""The files that are imported, and places in them."""

import re
from dataclasses import dataclass

MAX_SOURCE_BYTES = 100 * 1024 * 1024


@dataclass(frozen=True)
class Place:
    file: str
    line: int | None = None

    def __str__(self) -> str:
        return f"{self.file}:{self.line}" if self.line else self.file


class Unreadable(Exception):
    """A file, or a part of one, that cannot be imported at all."""

    def __init__(self, place: Place, message: str) -> None:
        super().__init__(f"{place}: {message}")
        self.place, self.message = place, message


@dataclass(frozen=True)
class Source:
    name: str
    text: str  # It has LF between its lines, and no byte order mark.

    def at(self, line: int | None) -> Place:
        return Place(self.name, line)


def decode(name: str, data: bytes, encoding: str = "UTF-8") -> Source:
    """Raises Unreadable if the bytes are too many, or are not text in this encoding."""
    if len(data) > MAX_SOURCE_BYTES:
        raise Unreadable(Place(name), f"The file is larger than {MAX_SOURCE_BYTES // 2**20} MB.")
    advice = "Save the file as UTF-8, or name its encoding, such as latin-1 or utf-16."
    try:
        text = re.sub(r"\r\n?", "\n", data.decode(encoding).removeprefix("\ufeff"))
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise Unreadable(Place(name, line), f"This is not {encoding} text. {advice}") from None
    if "\0" in text:
        line = text.count("\n", 0, text.index("\0")) + 1
        raise Unreadable(Place(name, line), f"There is a NUL character, so this is not {encoding} text. {advice}")
    return Source(name, text)
