"""Fills in $name and ${name} in a job's `env` and `directory`."""

import re
from collections.abc import Mapping

_PLACEHOLDER = re.compile(r"\$(?:\$|([A-Za-z_]\w*)|\{([A-Za-z_]\w*)\})", re.ASCII)


def fill(template: str, values: Mapping[str, str | int]) -> str:
    """`$$` is a dollar, and a name without a value gives empty text. Values are never filled in themselves."""
    return _PLACEHOLDER.sub(
        lambda match: str(values.get(name, "")) if (name := match[1] or match[2]) else "$", template
    )


def names_in(template: str) -> list[str]:
    if "${" in _PLACEHOLDER.sub(" ", template):
        raise ValueError("${ must be followed by a variable's name and }; write $$ for a dollar")
    return [bare or braced for bare, braced in _PLACEHOLDER.findall(template) if bare or braced]
