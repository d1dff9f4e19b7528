"""Reads the layout of one stream: it drops stack frames and quoted code, and joins headings to their next line."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from .lines import MAX_LENGTH
from .wording import Kind, has_error_label, kind_of

LONGEST_HEADING = 300

_FRAME = re.compile(
    r"""(?:npm\ error)?\s++(?:at\ |from\ |File\ "|\.\.\.\ \d)  # Java, JavaScript, .NET, Ruby and Python
    | \t\S++(?:\ \S++(?<=:))?(?:\ \+0x|$|\ in\ )  # Go and Lua
    | [\w./*()-]++(?<=\))$ | [\w./*-]++\((?:0x|\{0x) | goroutine\ \d  # Go
    | (?:PHP\ ++)?(?:\#\d++|\d++\.)\ \S++(?<=[:)}]) | \s++thrown\ in\  # PHP
    | \S++(?<=\d:)\ (?:in\ \S++|\w++(?<=Error))$  # pytest
    | ORA-06512: | LINE\ \d++: | At\ (?:line:|\S++\ char:)  # Oracle, PostgreSQL and PowerShell
    | (?i:(?:php\ )?(?:stack\ ?)?(?:trace|traceback|backtrace)(?:\ \(most\ recent\ call\ last\))?:$)
    | During\ handling\ of\ the\ above | Emitted\ 'error'\ event | Node\.js\ v\d
    | \s*+(?:\d++|Line)\ \| | \++\  # Quoted source code, and the shell's trace from `set -x`
    | (?:npm\ error)?\s\s++\w++:\ \S++(?<=[,'])$  # A property of a printed object
    | [\W\d_]*+$""",
    re.VERBOSE,
)
_UNDERLINE = re.compile(r"[\s|]*+[~^][\s~^-]*+(?:error here)?$")
_ERROR_HEADING = re.compile(r"\bError (?:in|at) (?!.*: )")
_MARGIN = re.compile(r"\s*+[│|] ?|Caused by: ")
_LABEL_AS_PREFIX = re.compile(r"(?:\w++ )?(?:\[ERROR\]|error|ERR!)(?: |$)")
_PYTHON_TRACEBACK = "Traceback (most recent call last):"
_PYTHON_CHAIN = "The above exception was the direct cause"


@dataclass(slots=True)
class Statement:
    index: int  # This is the position of its last line in the stream.
    text: str
    kind: Kind
    is_indented: bool
    has_heading: bool = False


def statements_of(lines: Sequence[str], most: int) -> list[Statement]:
    """Returns at most `most` statements, from the last one backwards."""
    statements: list[Statement] = []
    for index, line, known_kind in reversed(list(_messages(lines))[-most:]):
        text = line.strip()
        statement = Statement(index, text, known_kind or kind_of(text), line[0].isspace())
        if statements and _is_heading(statement, below := statements[-1]):
            below.text = f"{text[:LONGEST_HEADING]} {below.text}"[:MAX_LENGTH]
            below.kind, below.is_indented, below.has_heading = kind_of(below.text), statement.is_indented, True
        else:
            statements.append(statement)
    return statements


def _messages(lines: Sequence[str]) -> Iterator[tuple[int, str, Kind | None]]:
    """Yields the lines that are no frames. The line that ends a Python traceback has its kind from that position."""
    in_traceback = wraps_earlier_exception = False
    for index, line in enumerate(lines):
        if line.endswith(_PYTHON_TRACEBACK):
            in_traceback = True
        elif line.startswith(_PYTHON_CHAIN):
            wraps_earlier_exception = True
        elif in_traceback:
            if line and not line[0].isspace():
                yield index, line, Kind.FAILURE if wraps_earlier_exception else _kind_of_exception(line)
                in_traceback = wraps_earlier_exception = False
        elif _FRAME.match(line) or _is_quoted_code(lines, index):
            continue
        elif prefix := _repeated_label(lines, index):
            yield index, line, _kind_after_label(line[len(prefix) :])
        else:
            margin = _MARGIN.match(line)
            yield index, (line[margin.end() :] if margin else line) or line, None


def _kind_of_exception(line: str) -> Kind:
    return Kind.FAILURE if "CalledProcessError" in line else Kind.REASON


def _repeated_label(lines: Sequence[str], index: int) -> str:
    """Some tools put their error label before every line of a report, including its advice."""
    label = _LABEL_AS_PREFIX.match(lines[index])
    if label and index and lines[index - 1].startswith(label[0].rstrip()):
        return label[0]
    return ""


def _kind_after_label(rest: str) -> Kind:
    if rest.startswith("  "):
        return Kind.REMARK
    kind = kind_of(rest)
    return {Kind.SUSPECT: Kind.REASON, Kind.PLAIN: Kind.SUSPECT}.get(kind, kind)


def _is_quoted_code(lines: Sequence[str], index: int) -> bool:
    return any(_UNDERLINE.match(line) for line in lines[index : index + 2])


def _is_heading(statement: Statement, below: Statement) -> bool:
    """A heading announces an error, and leaves the reason to the next line."""
    text, is_next = statement.text, below.index - statement.index <= 2
    if not is_next or below.has_heading or statement.kind in (Kind.PLAIN, Kind.WARNING, Kind.REMARK):
        return False
    if text.endswith(":"):
        return statement.kind is not Kind.SUMMARY or has_error_label(text) or "fail" in text.lower()
    return bool(_ERROR_HEADING.search(text)) or (text.endswith("Error") and below.is_indented)
