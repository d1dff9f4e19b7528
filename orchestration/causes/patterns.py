"""Patterns that users write: a job's `cause`, and a file trigger's `name_matches`.

Python's `re` can take exponential time, and would hold up the whole worker meanwhile. So these patterns run on the
Rust engine inside pydantic, whose time is linear in the length of the line.
"""

from collections.abc import Sequence
from functools import lru_cache
from time import thread_time

from pydantic_core import SchemaError, SchemaValidator, core_schema

from .lines import Line

LONGEST_PATTERN = 500
TIME_LIMIT = 0.5  # Seconds of CPU. Only a pattern with huge counts, such as (.{99}){99}, comes near it.


def check_pattern(pattern: str) -> str:
    """Returns the pattern, or raises a ValueError that says what is wrong with it."""
    if len(pattern) > LONGEST_PATTERN:
        raise ValueError(f"a pattern may have at most {LONGEST_PATTERN} characters")
    try:
        _compiled(pattern)
    except SchemaError as error:
        reason = str(error).splitlines()[-1].strip().removeprefix("error: ").removeprefix("SchemaError: ")
        raise ValueError(f"this regular expression cannot be used: {reason}") from None
    return pattern


def matches_whole(pattern: str, text: str) -> bool:
    return _compiled(f"^(?:{pattern})$").isinstance_python(text)


def position_of_match(pattern: str, lines: Sequence[Line]) -> int | None:
    """Finds the last line that contains a match. Stderr comes first, since two pipes have no reliable order."""
    compiled, deadline = _compiled(pattern), thread_time() + TIME_LIMIT
    for position, line in sorted(enumerate(lines), key=lambda pair: (pair[1].on_stderr, pair[0]), reverse=True):
        if line.text and compiled.isinstance_python(line.text):
            return position
        if thread_time() > deadline:
            break
    return None


@lru_cache(maxsize=256)
def _compiled(pattern: str) -> SchemaValidator:
    return SchemaValidator(core_schema.str_schema(pattern=pattern, regex_engine="rust-regex"))
