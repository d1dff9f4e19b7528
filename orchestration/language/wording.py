"""Turns pydantic's errors into faults, with their lines and in our own words."""

from collections.abc import Iterator

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from .faults import Fault, Refusal, Unknown, quoted
from .lines import Lines


def faults_of(error: ValidationError, lines: Lines) -> Iterator[Fault]:
    for detail in error.errors(include_url=False):
        # A bad key carries its fault as its value.
        cause = detail["input"] if isinstance(detail["input"], ValueError) else detail.get("ctx", {}).get("error")
        path = list(detail["loc"])
        if detail["type"] == "missing" or isinstance(detail["input"], ValueError):
            place = path[:-1]
        else:
            place = path[:-2] if path[-1:] == ["[key]"] else path
        if isinstance(cause, Refusal):
            path += cause.path
        elif isinstance(cause, Unknown) and isinstance(detail["input"], dict) and cause.word in detail["input"]:
            path.append(cause.word)
        yield Fault(lines.find(path), _prefix(place) + (str(cause) if cause else _shape_fault(detail)))


def _prefix(place: list[str | int]) -> str:
    """The nearest keys, such as `load.timeout: `. The line says the rest."""
    keys = [key[:60] for key in place if isinstance(key, str) and key.isprintable()][-2:]
    return f"{'.'.join(keys)}: " if keys else ""


def _shape_fault(detail: ErrorDetails) -> str:
    if detail["type"] == "missing":
        return f"{quoted(str(detail['loc'][-1]))} is missing or has no value"
    found = detail["input"]
    shown = quoted(found) if isinstance(found, str) else "a list" if isinstance(found, list) else "nothing"
    return f"expected keys with values, as in `key: value`, but found {shown}"
