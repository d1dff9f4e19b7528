"""Turns pydantic's errors into faults, with their lines and in our own words."""

from collections.abc import Iterator, Sequence

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from .faults import BadKey, Fault, NestedValueError, Unknown, quoted
from .lines import Lines


def faults_of(error: ValidationError, lines: Lines) -> Iterator[Fault]:
    return (_fault(detail, lines) for detail in error.errors(include_url=False))


def _fault(detail: ErrorDetails, lines: Lines) -> Fault:
    place, value, cause = list(detail["loc"]), detail["input"], detail.get("ctx", {}).get("error")
    within: Sequence[str | int] = ()  # This leads from the place that the message names to the part at fault.
    if isinstance(value, BadKey):
        place, within, cause = place[:-1], [value.key], value.cause
    elif detail["type"] == "missing":
        place, within = place[:-1], place[-1:]
    elif place[-1:] == ["[key]"]:
        place, within = place[:-2], place[-2:-1]
    elif isinstance(cause, NestedValueError):
        within = cause.path
    elif isinstance(cause, Unknown) and isinstance(value, dict):
        within = [cause.word]
    message = cause.with_hint() if isinstance(cause, Unknown) else str(cause) if cause else _shape_fault(detail)
    return Fault(lines.find([*place, *within]), _prefix(place) + message)


def _prefix(place: Sequence[str | int]) -> str:
    """Returns the nearest keys, such as `load.timeout: `. The line says the rest."""
    keys = [key[:60] for key in place if isinstance(key, str) and key.isprintable()]
    if keys[:1] == ["steps"]:
        keys = [key for key in keys if key not in ("job", "label")][-1:]
    return f"{'.'.join(keys[-2:])}: " if keys else ""


def _shape_fault(detail: ErrorDetails) -> str:
    if detail["type"] == "missing":
        return f"{quoted(str(detail['loc'][-1]))} is missing or has no value"
    found = detail["input"]
    shown = quoted(found) if isinstance(found, str) else "a list" if isinstance(found, list) else "nothing"
    return f"expected keys with values, as in `key: value`, but found {shown}"
