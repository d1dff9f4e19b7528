"""Picks the last line on stderr that is no stack frame or known closing remark.

Restart rules that were stored before causes were ranked hold texts and signatures that this module produced, and are
still compared with its result. Any change to what it returns changes which orders those rules restart.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice

MAX_LENGTH = 1000
_LOOK_BACK = 8  # An exception's message may go on for this many lines.

_ESCAPES = re.compile(r"\x1b(?:\[[0-?]*+[ -/]*+[@-~]|\][^\x07\x1b]*+\x07?|[ -/]*+[0-~])|[\x00-\x08\x0b-\x1f\x7f]")
_FRAMES = ("\tat ", "    at ", "   at ", "\t... ", "\tfrom ", '  File "')
# Tools print these details, hints and summaries after the cause.
_EPILOGUE = re.compile(
    r"""\W*+$
    | (?:DETAIL|HINT|CONTEXT|QUERY|STATEMENT|LOCATION|LINE\ \d+):
    | (?:\S++\ )?[Tt]ry\ .{1,60}(?:--help|-h)
    | rsync\ error: | rsync:\ connection\ unexpectedly\ closed | lost\ connection$ | \w++:\ Connection\ closed$
    | tar:\ (?:Exiting\ with\ failure|Error\ is\ not\ recoverable|Child\ returned)
    | make(?:\[\d+\])?:\ (?:\*\*\*\ \[|Leaving\ directory)
    | Node\.js\ v\d | Emitted\ 'error'\ event
    | \(Background\ on\ this\ error | \[(?:SQL|parameters):
    | ORA-06512: | Execution\ halted | exit\ status\ \d+$
    | \++\ """,  # The last is the shell's trace, from `set -x`.
    re.VERBOSE,
)
_EXCEPTION = re.compile(r"Caused by: |Exception in thread |panic: |[\w.$]++(?:(?<=Error)|(?<=Exception))(?::|$)")
_TROUBLE = re.compile(r"error|exception|fail|fatal|cannot|can't|could ?n|denied|refused|no such|not found|timed out")
_PYTHON_CAUSE = "The above exception was the direct cause"
_PYTHON_TRACE = "Traceback (most recent call last)"


def last_line_cause(stderr_lines: Sequence[str]) -> str:
    """Of a chain of exceptions, this returns the root. It returns an empty text if stderr is empty."""
    lines = _statements(reversed(stderr_lines))
    cause = _last_statement(lines)
    if not cause:
        return next(filter(None, (_clean(line).strip() for line in reversed(stderr_lines))), "")
    if not (_EXCEPTION.match(cause) or _TROUBLE.search(cause.lower())):
        cause = next(filter(_EXCEPTION.match, islice(lines, _LOOK_BACK)), cause)
    return _python_root(cause, lines).strip().removeprefix("Caused by: ")


def _clean(line: str) -> str:
    """Removes colours, and everything before the last carriage return."""
    if line.isprintable():
        return line[:MAX_LENGTH].rstrip()
    return _ESCAPES.sub("", line.rstrip().rpartition("\r")[2][: 2 * MAX_LENGTH])[:MAX_LENGTH].rstrip()


def _statements(lines: Iterable[str]) -> Iterator[str]:
    cleaned = (_clean(line) for line in lines if not line.startswith(_FRAMES))
    return (line for line in cleaned if not _EPILOGUE.match(line))


def _last_statement(lines: Iterator[str]) -> str:
    """Indented lines elaborate on the error above them. Under a mere heading, they are the error."""
    last = ""
    for line in lines:
        last = last or line
        if not line[0].isspace():
            return line if _TROUBLE.search(line.lower()) and not line.endswith(":") else last
    return last


def _python_root(cause: str, earlier: Iterator[str]) -> str:
    """Python prints `raise ... from` with the root first, where Java prints it last."""
    margin = (line for line in earlier if not line[0].isspace())
    while next(margin, "").startswith(_PYTHON_TRACE) and next(margin, "").startswith(_PYTHON_CAUSE):
        above = next(margin, cause)
        cause = above if _EXCEPTION.match(above) else _first_of_message(above, margin)
    return cause


def _first_of_message(line: str, margin: Iterator[str]) -> str:
    for above in islice(margin, _LOOK_BACK):
        if above.startswith(_PYTHON_TRACE):
            break
        line = above
    return line
