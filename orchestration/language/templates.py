"""Fills in $name, ${name} and ${order_date:%Y%m%d} in texts such as a job's `env` and `directory`."""

import re
from collections.abc import Mapping
from datetime import date

from .faults import quoted

_PLACEHOLDER = re.compile(r"\$(?:\$|([A-Za-z_]\w*)|\{([A-Za-z_]\w*)(?::([^{}]*))?\})", re.ASCII)
_DATE_DIRECTIVE = re.compile(r"%(?:[YymdjaAbBuwUWVGF%]|-[dm])")


def fill(template: str, values: Mapping[str, str | int]) -> str:
    """`$$` is a dollar, and a name without a value gives empty text. Values are never filled in themselves."""

    def value_of(match: re.Match[str]) -> str:
        name, date_format = match[1] or match[2], match[3]
        value = str(values.get(name, "")) if name else "$"
        return date.fromisoformat(value).strftime(date_format) if date_format and value else value

    return _PLACEHOLDER.sub(value_of, template)


def names_in(template: str) -> list[str]:
    matches = list(_PLACEHOLDER.finditer(template))
    if "${" in _PLACEHOLDER.sub(" ", template) or any(":" in each[0] and each[2] != "order_date" for each in matches):
        raise ValueError("${ must be followed by a variable's name and }; write $$ for a dollar")
    for match in matches:
        if match[3] is not None:
            _check_date_format(match[3])
    return [name for match in matches if (name := match[1] or match[2])]


def _check_date_format(date_format: str) -> None:
    if "%" not in date_format or "%" in _DATE_DIRECTIVE.sub("", date_format):
        raise ValueError(f"{quoted(date_format)} is not a format for a date; write it like ${{order_date:%Y%m%d}}")
