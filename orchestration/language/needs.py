"""The value of `needs`: how many units of which resources."""

from typing import Annotated, Any, Literal

from pydantic import BeforeValidator

from .faults import quoted
from .values import PathName, as_list, not_empty, text, whole_number

LARGEST_CAPACITY = 1_000_000
LOWEST_PRIORITY, USUAL_PRIORITY, HIGHEST_PRIORITY = 0, 50, 99


def _amount(value: Any) -> int | str:
    if value is None:
        return 1
    if text(value).strip().lower() == "all":
        return "all"
    try:
        return whole_number(1, LARGEST_CAPACITY)(value)
    except ValueError as error:
        raise ValueError(f"{error}; it may also be `all`") from None


def _as_mapping(value: Any) -> dict[str, Any]:
    """A name alone stands for one unit."""
    amounts: dict[str, Any] = {}
    for entry in as_list(value):
        for name, amount in entry.items() if isinstance(entry, dict) else [(text(entry), 1)]:
            if name in amounts:
                raise ValueError(f"the resource {quoted(name)} is given twice")
            amounts[name] = amount
    not_empty(amounts)
    return amounts


Needs = Annotated[
    dict[PathName, Annotated[int | Literal["all"], BeforeValidator(_amount)]], BeforeValidator(_as_mapping)
]
Priority = Annotated[int, BeforeValidator(whole_number(LOWEST_PRIORITY, HIGHEST_PRIORITY))]
