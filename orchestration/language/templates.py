"""Text of a job's `env`, with $name or ${name} to fill in."""

import re
from collections.abc import Mapping

_PLACE = re.compile(r"\$(?:\$|([A-Za-z_]\w*)|\{([A-Za-z_]\w*)\})", re.ASCII)


def fill(template: str, values: Mapping[str, str | int]) -> str:
    """`$$` is a dollar, and a name without a value gives empty text. Values are never filled in themselves."""
    return _PLACE.sub(lambda place: str(values.get(name, "")) if (name := place[1] or place[2]) else "$", template)


def names_in(template: str) -> list[str]:
    if "${" in _PLACE.sub(" ", template):
        raise ValueError("${ must be followed by a variable's name and }; write $$ for a dollar")
    return [bare or braced for bare, braced in _PLACE.findall(template) if bare or braced]
