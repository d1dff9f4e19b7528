"""A file's bytes, cut into the text of each document."""

import json
import re
from collections.abc import Iterator

from .faults import Fault, Faults
from .limits import MAX_BYTES

UNSTORABLE = re.compile("[\0\ud800-\udfff]")
_MARKER = re.compile(r"^(?=---(?:\s|$))", re.MULTILINE)
_CONTENT = re.compile(r"^(?!%|---[ \t]*(?:#|$)|\.\.\.[ \t]*$)[ \t]*[^#\s]", re.MULTILINE)
_JSON_STRING = re.compile(r'"(?:[^"\\]++|\\.)*+"')
_BEYOND_ASCII = re.compile(r"[^ -~]")


def decode(file: str | bytes) -> str:
    """The text without a byte order mark, and with LF between lines."""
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
    """Each document's first line and text. Comments above the first `---` go with the document below."""
    line = 1
    pieces = _MARKER.split(text)
    if len(pieces) > 1 and not _CONTENT.search(pieces[0]):
        pieces[:2] = [pieces[0] + pieces[1]]
    for piece in pieces:
        if _CONTENT.search(piece):
            yield line + piece.startswith("---\n"), piece.removeprefix("---\n")
        line += piece.count("\n")


def as_yaml(source: str) -> str:
    """JSON is YAML but for its tabs, surrogate pairs and raw control characters. Respell those, on the same lines."""
    try:
        json.loads(source, parse_int=str)
    except (ValueError, RecursionError):
        return source
    return _JSON_STRING.sub(_respell, source).replace("\t", " ")


def _respell(string: re.Match[str]) -> str:
    if string[0].isascii() and "\\u" not in string[0] and "\x7f" not in string[0]:
        return string[0]
    unescaped = json.dumps(json.loads(string[0]), ensure_ascii=False)
    return _BEYOND_ASCII.sub(lambda found: f"\\U{ord(found[0]):08x}", unescaped)
