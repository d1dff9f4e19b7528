"""The ways in which programs spell a secret when they print it: escaped character by character, or in base64."""

import base64
import html
import json
import re
from functools import cache, cached_property, lru_cache

# A shorter piece of base64 would be found in ordinary text too often.
SHORTEST_BASE64 = 4
# What may stand between two lines of base64: white space, or a line break as JSON and the shell escape it.
_LINE_WRAP = r"(?:[ \t\r\n]|\\[rn]){0,80}"
_URL_SAFE_BASE64 = {"+": "-", "/": "_"}
# No usual encoding escapes these characters.
_NEVER_ESCAPED = re.compile(r"[A-Za-z0-9]+")


class Spelling:
    """Finds one text, in which each character may be written in any of several ways."""

    def __init__(self, text: str, is_base64: bool) -> None:
        self._text, self._is_base64 = text, is_base64
        self._literal_parts = sorted(_NEVER_ESCAPED.findall(text), key=len, reverse=True)[:3]

    def may_be_in(self, text: str) -> bool:
        """A quick test that spares nearly all output the much slower `pattern`."""
        for part in self._literal_parts:  # noqa: SIM110 - a generator would double the time for a short text
            if part not in text:
                return False
        return True

    @cached_property
    def pattern(self) -> re.Pattern[str]:
        between = _LINE_WRAP if self._is_base64 else ""
        return re.compile(between.join(_any_of(self._ways_to_write(character)) for character in self._text))

    def start_of_unfinished(self, text: str) -> int:
        """Returns where a match begins that more text might complete, or else the length of the text."""
        match = self._unfinished_pattern.search(text, max(len(text) - self._longest_match, 0))
        return match.start() if match else len(text)

    @cached_property
    def _unfinished_pattern(self) -> re.Pattern[str]:
        """Like `pattern`, but the text must end before the match does, perhaps in the middle of an escape."""
        parts = []
        for character in self._text:
            ways = self._ways_to_write(character)
            beginnings = {way[:length] for way in ways for length in range(len(way))}
            if self._is_base64:
                beginnings.add("\\")  # This may become an escaped line break.
            parts.append((_any_of(ways), _any_of(beginnings) + r"\Z"))
        between = _LINE_WRAP if self._is_base64 else ""
        return re.compile(between.join([*(f"(?:{whole}|{begun})" for whole, begun in parts[:-1]), parts[-1][1]]))

    @cached_property
    def _longest_match(self) -> int:
        escaped = sum(max(map(len, self._ways_to_write(character))) for character in self._text)
        return 2 * escaped + 80 if self._is_base64 else escaped

    def _ways_to_write(self, character: str) -> set[str]:
        if self._is_base64 and character in _URL_SAFE_BASE64:
            return _escapes(character) | {_URL_SAFE_BASE64[character]}
        return _escapes(character)


@lru_cache(maxsize=4096)
def in_text(line: str) -> Spelling:
    return Spelling(line, is_base64=False)


@lru_cache(maxsize=256)
def in_base64(secret: str) -> list[Spelling]:
    """Base64 encodes three bytes at a time, so a secret has three spellings, by the number of bytes before it.

    A character at either end that also depends on the neighbouring byte is left out.
    """
    data, spellings = secret.encode(errors="surrogateescape"), []
    for bytes_before, shared_characters in ((0, 0), (1, 2), (2, 3)):
        encoded = base64.b64encode(bytes(bytes_before) + data).decode()
        own_part = encoded[shared_characters : (bytes_before + len(data)) * 8 // 6]
        if len(own_part) >= SHORTEST_BASE64:
            spellings.append(Spelling(own_part, is_base64=True))
    return spellings


def without_line_wraps(text: str) -> str:
    """Joins wrapped lines of base64. This works on bytes, where deleting characters is many times quicker."""
    data = text.encode("ascii", errors="ignore")
    if b"\\" in data:
        data = data.replace(b"\\n", b"").replace(b"\\r", b"")
    return data.translate(None, b" \t\r\n").decode("ascii")


@cache
def _escapes(character: str) -> set[str]:
    """Returns the character itself, and what URLs, JSON, shells, Python, SQL and HTML make of it."""
    if _NEVER_ESCAPED.match(character):
        return {character}
    utf8, utf16 = character.encode(), character.encode("utf-16-be")
    ways = {character, html.escape(character), f"&#{ord(character)};", json.dumps(character)[1:-1]}
    ways |= {"\\" + character, "".join(f"\\{byte:03o}" for byte in utf8)}
    for change_case in (str.lower, str.upper):
        for prefix in ("%", "%25", "\\x"):  # %25 is a percent sign that was encoded again.
            ways.add("".join(prefix + change_case(f"{byte:02x}") for byte in utf8))
        ways.add("".join("\\u" + change_case(unit) for unit in utf16.hex(" ", 2).split()))
    if character == " ":
        ways |= {"+", "%2B"}
    if character == "'":
        ways |= {"'\\''", "'\"'\"'", "''"}
    # Escaped text is often escaped once more, as when JSON is logged inside JSON.
    return ways | {json.dumps(way, ensure_ascii=False)[1:-1] for way in ways}


def _any_of(texts: set[str]) -> str:
    """Returns a regular expression that prefers the longest of the texts."""
    escaped = [re.escape(text) for text in sorted(texts, key=lambda text: (-len(text), text))]
    return escaped[0] if len(escaped) == 1 else f"(?:{'|'.join(escaped)})"
