"""Cuts composer's text into one block for each definition, so that a fault in one leaves the others readable."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from ..sources import Place, Source

# A text in quotes may have several lines. One that lacks its closing quote ends with its definition.
_STRING = r'"(?:[^"\\\n]|\\.|\n(?!END[ \t]*\n\s*(?:SCHEDULE[ \t]|\Z)|SCHEDULE[ \t]+\S+\#))*+"?'
_SCANNER = re.compile(
    rf"""
    {_STRING}
    | <(?:\?xml|jsdl:jobDefinition) .*? (?:</jsdl:jobDefinition>|\Z)
    | <<(?P<inline_comment>.*?)(?P<closed>>>|\Z)
    | ^[ \t]*+[*\#](?P<line_comment>[^\n]*)
    | ^(?P<job>)(?=[\w/-]++\#[\w/-]++[ \t]*$)
    | (?<![^\s:"])(?P<word>
        \$(?:JOBS?|CALENDARS?|RESOURCES?|PROMPTS?|PARMS?|SCHEDULES?|VARTABLES?|RUNCYCLEGROUPS?|USERS?)
        |SCHEDULE|END|VARTABLE|RUNCYCLEGROUP|CPUNAME|CPUCLASS|DOMAIN|USERNAME|FOLDER
      )(?![^\s<])(?![ \t]*")
    """,
    re.IGNORECASE | re.MULTILINE | re.DOTALL | re.VERBOSE,
)
# These headings stand above definitions that each begin with a keyword of their own.
_MERE_HEADINGS = ("$SCHEDULE", "$VARTABLE", "$RUNCYCLEGROUP", "$USER")
OTHER = ""  # This is the kind of text that belongs to no definition.


@dataclass
class Block:
    kind: str  # This is its keyword, such as SCHEDULE, or its section's heading, such as $JOB.
    place: Place
    excerpt: str = ""
    text: str = ""  # This has the same lines as the excerpt, without the comments and the keyword.
    comments: list[tuple[int, str]] = field(default_factory=list)  # Each has its line.
    has_open_comment: bool = False

    @property
    def ends_with_end(self) -> bool:
        return self.kind != OTHER and not self.kind.startswith("$")


def blocks_of(source: Source) -> Iterator[Block]:
    """Comments that stand between two definitions go to the second."""
    carried: list[tuple[int, str]] = []
    for block in _cut(source):
        block.comments[:0] = carried
        last_line = (block.place.line or 1) + block.text.rstrip().count("\n") if block.text.strip() else 0
        carried = [each for each in block.comments if each[0] > last_line]
        block.comments = [each for each in block.comments if each[0] <= last_line]
        if block.text.strip() or block.ends_with_end or block.has_open_comment:
            yield block


def _cut(source: Source) -> Iterator[Block]:
    text, block, pieces = source.text, Block(OTHER, source.at(1)), list[str]()
    begin = copied = counted = 0
    line = 1
    for match in _SCANNER.finditer(text):
        if match.lastgroup is None:
            continue
        line, counted = line + text.count("\n", counted, match.start()), match.start()
        if (comment := match["inline_comment"] or match["line_comment"]) is not None or match["closed"] is not None:
            pieces += [text[copied : match.start()], " " + "\n" * match[0].count("\n")]
            copied = match.end()
            block.has_open_comment |= match["closed"] == ""
            if words := " ".join((comment or "").strip(" \t*#").split()):
                block.comments.append((line, words))
        elif (kind := _kind_that_begins(match, block)) is not None:
            end = match.end() if (match["word"] or "").upper() == "END" else match.start()
            block.text, block.excerpt = "".join([*pieces, text[copied:end]]), text[begin:end]
            yield block
            block, pieces, begin, copied = Block(kind, source.at(line)), [], end, match.end()
    block.text, block.excerpt = "".join([*pieces, text[copied:]]), text[begin:]
    yield block


def _kind_that_begins(match: re.Match[str], current: Block) -> str | None:
    """Returns None if the word belongs to the current block."""
    if match["word"] is None:
        return current.kind if current.kind == "$JOB" else None
    word = match["word"].upper()
    if word.startswith("$"):
        heading = word.removesuffix("S")
        return OTHER if heading in _MERE_HEADINGS else heading
    if word == "END":
        return OTHER if current.ends_with_end else None
    begins_its_line = not match.string[match.string.rfind("\n", 0, match.start()) + 1 : match.start()].strip()
    if word == "SCHEDULE":
        return word if begins_its_line or current.kind == OTHER else None
    return word if current.kind == OTHER or (begins_its_line and not current.ends_with_end) else None
