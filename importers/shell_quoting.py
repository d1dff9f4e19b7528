"""Tells how each character of a shell script is quoted, so that a variable can be put in its place."""

import re
from enum import Enum

_HERE_DOCUMENT = re.compile(r"""<<-?[ \t]*(?P<quote>['"\\]?)(?P<word>\w+)['"]?""")
# This matches a script whose first line names an interpreter that is not a Unix shell.
OTHER_LANGUAGE = re.compile(r"\s*#!(?![^\n]*\b(?:ba|da|k|z)?sh\b)")


class Quoting(Enum):
    NONE = "none"
    SINGLE = "single"
    DOUBLE = "double"  # The text of a here-document counts as this too.
    COMMENT = "comment"
    UNKNOWN = "unknown"  # The shell may not fill in a variable here.

    def expansion_of(self, variable: str) -> str:
        """Returns what gives the variable's value, as one piece, at a place with this quoting."""
        before, after = {Quoting.NONE: ('"', '"'), Quoting.SINGLE: ("'\"", "\"'")}.get(self, ("", ""))
        return f"{before}${{{variable}}}{after}"


def quoting_of(script: str) -> list[Quoting]:
    """Returns an entry for each character."""
    if OTHER_LANGUAGE.match(script):
        return [Quoting.UNKNOWN] * len(script)
    found: list[Quoting] = []
    opened: list[str] = []  # These are the double quotes and parentheses that are open.
    here_documents: list[re.Match[str]] = []

    def mark(end: int, how: Quoting) -> None:
        found.extend([how] * (min(end, len(script)) - len(found)))

    def end_of(closer: str, start: int) -> int:
        return script.find(closer, start) + 1 or len(script)

    while (at := len(found)) < len(script):
        character, in_quotes = script[at], opened[-1:] == ['"']
        current = Quoting.DOUBLE if in_quotes else Quoting.NONE
        if character == "\\":
            mark(at + 2, current)
        elif character == "`":
            mark(end_of("`", at + 1), Quoting.UNKNOWN)
        elif script.startswith("$(", at):
            opened.append("(")
            mark(at + 2, current)
        elif in_quotes or character == '"':
            if character == '"' and in_quotes:
                opened.pop()
            elif character == '"':
                opened.append('"')
            mark(at + 1, current)
        elif character == "'":
            mark(end_of("'", at + 1), Quoting.UNKNOWN if script[at - 1 : at] == "$" else Quoting.SINGLE)
        elif character == "#" and (at == 0 or script[at - 1] in " \t\n;"):
            mark(max(end_of("\n", at) - 1, at + 1), Quoting.COMMENT)
        elif script[at - 1 : at] != "<" and (here_document := _HERE_DOCUMENT.match(script, at)):
            here_documents.append(here_document)
            mark(here_document.end(), current)
        elif character == "\n":
            mark(at + 1, current)
            for each in here_documents:
                last_line = re.compile(rf"^\t*{each['word']}$", re.MULTILINE).search(script, len(found))
                mark(
                    last_line.end() if last_line else len(script), Quoting.UNKNOWN if each["quote"] else Quoting.DOUBLE
                )
            here_documents.clear()
        else:
            if character == "(":
                opened.append("(")
            elif character == ")" and opened:
                opened.pop()
            mark(at + 1, current)
    return found
