"""What comes along when a definition is copied from a web page or a chat, and is hard to see in a parser's fault."""

import re
import unicodedata
from collections.abc import Callable
from dataclasses import dataclass

from .faults import Fault


@dataclass(frozen=True)
class Leftover:
    pattern: re.Pattern[str]
    replacement: str  # This must keep the numbers of the lines.
    describe: Callable[[str], str]

    def remove_from(self, text: str) -> str:
        return self.pattern.sub(self.replacement, text)

    def faults_in(self, text: str) -> list[Fault]:
        matches = ((number, self.pattern.search(line)) for number, line in enumerate(text.split("\n"), 1))
        return [Fault(number, self.describe(match[0])) for number, match in matches if match]


def _name(character: str) -> str:
    return f"a {unicodedata.name(character).lower()} (U+{ord(character):04X})"


LEFTOVERS = (
    Leftover(
        re.compile(r"^(?:```|~~~).*", re.MULTILINE),
        "",
        lambda _: "this is a Markdown fence, which is no part of the definition; delete the line",
    ),
    Leftover(
        re.compile("[\u00a0\u2000-\u200a\u202f\u205f\u3000]"),
        " ",
        lambda found: f"this line has {_name(found)}, which only looks like a space; type plain spaces instead",
    ),
    Leftover(
        re.compile("[\u200b\u2060\ufeff]"),
        "",
        lambda found: f"this line has {_name(found)}, which cannot be seen; delete it, or type the line again",
    ),
    Leftover(
        re.compile(r'^(?P<before>(?:[^"\n]|"[^"\n]*+")*?)(?<!\S)//.*', re.MULTILINE),
        r"\g<before>",
        lambda _: "// begins a comment only in a document that is otherwise valid JSON; in YAML, use #",
    ),
)
