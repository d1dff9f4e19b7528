"""Decodes a file, and cuts it into the text of each document."""

import json
import re
from collections.abc import Iterator

from .faults import Fault, Faults
from .limits import MAX_BYTES

UNSTORABLE = re.compile("[\0\ud800-\udfff]")
_MARKER = re.compile(r"^(?=---(?:\s|$))", re.MULTILINE)
_CONTENT = re.compile(r"^(?!%|---[ \t]*(?:#|$)|\.\.\.[ \t]*$)[ \t]*[^#\s]", re.MULTILINE)
_JSON_STRING = re.compile(r'"(?:[^"\\]++|\\.)*+"')
# A string or comment that is never closed takes the rest of the text, so that nothing is scanned twice.
_OPEN_STRING = r'(?P<string>"(?:[^"\\]++|\\.)*+"?)'
_STRING_OR_COMMENT = re.compile(rf"{_OPEN_STRING}|//.*|/\*(?s:.*?)(?:\*/|\Z)")
_STRING_OR_LAST_COMMA = re.compile(rf"{_OPEN_STRING}|,(?=\s*+[\]}}])")
_BEYOND_ASCII = re.compile(r"[^ -~]")


def decode(file: str | bytes) -> str:
    """Returns the text without a byte order mark, and with LF between lines."""
    data = file if isinstance(file, bytes) else file[: MAX_BYTES + 1].encode(errors="surrogatepass")
    if len(data) > MAX_BYTES:
        raise Faults([Fault(None, "the file is larger than 5 MB; split it into several")])
    try:
        text = data.decode().removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise Faults([Fault(line, "this is not UTF-8 text; save the file as UTF-8")]) from None
    if "\0" in text:
        line = text.count("\n", 0, text.index("\0")) + 1
        raise Faults([Fault(line, "a NUL character is not allowed; save the file as UTF-8 text")])
    return text


def split(text: str) -> Iterator[tuple[int, str]]:
    """Yields each document's first line and text. Comments above the first `---` go with the document below."""
    line = 1
    pieces = _MARKER.split(text)
    if len(pieces) > 1 and not _CONTENT.search(pieces[0]):
        pieces[:2] = [pieces[0] + pieces[1]]
    for piece in pieces:
        if _CONTENT.search(piece):
            yield line + piece.startswith("---\n"), piece.removeprefix("---\n")
        line += piece.count("\n")


def as_yaml(source: str) -> str:
    """Respells what JSON has and YAML lacks: tabs, surrogate pairs, raw control characters and comments.

    Every line keeps its number. A source that is not JSON is returned as it is.
    """
    if not source.lstrip().startswith(("{", "[", "/")):
        return source
    uncommented = _STRING_OR_COMMENT.sub(lambda found: found["string"] or " " + "\n" * found[0].count("\n"), source)
    try:
        json.loads(_STRING_OR_LAST_COMMA.sub(lambda found: found["string"] or "", uncommented), parse_int=str)
    except (ValueError, RecursionError):
        return source
    return _JSON_STRING.sub(_respell, uncommented).replace("\t", " ")


def _respell(string: re.Match[str]) -> str:
    if string[0].isascii() and "\\u" not in string[0] and "\x7f" not in string[0]:
        return string[0]
    unescaped = json.dumps(json.loads(string[0]), ensure_ascii=False)
    return _BEYOND_ASCII.sub(lambda found: f"\\U{ord(found[0]):08x}", unescaped)
