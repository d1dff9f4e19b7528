"""The types of single values. Each takes a file's text or a stored value, and explains a fault plainly."""

import re
from collections.abc import Callable, Collection
from itertools import groupby
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, ValidationInfo

from .durations import parse_duration
from .faults import NestedValueError, Unknown, quoted
from .scope import BUILT_IN

BOOLEAN_WORDS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}


def text(value: Any) -> str:
    if isinstance(value, list | dict):
        found = "a list" if isinstance(value, list) else "a mapping"
        raise ValueError(f"expected text but found {found}; put text in quotes if it has brackets or ': '")
    return "" if value is None else str(value)


def non_empty_text(value: Any) -> str:
    if not text(value).strip():
        raise ValueError("must not be empty")
    return text(value)


def as_ordered_mapping(value: Any) -> Any:
    """A mapping may be given as a list of its entries, which keeps their order in a store that sorts keys."""
    if not isinstance(value, list):
        return value
    entries: dict[str, Any] = {}
    for index, entry in enumerate(value):
        for key, item in entry.items() if isinstance(entry, dict) else [(text(entry), None)]:
            if key in entries:
                raise NestedValueError(f"{quoted(key)} is given twice", index)
            entries[key] = item
    return entries


def as_list(value: Any) -> list[Any]:
    """One item alone stands for a list of it."""
    return list(value) if isinstance(value, list | tuple | set | frozenset) else [value]


def not_empty(value: Any) -> Any:
    if not value:
        raise ValueError("must not be empty")
    return value


def lines(value: Any) -> str:
    return "\n".join(map(text, as_list(value)))


def choice(*words: str) -> Callable[[Any], str]:
    def choose(value: Any) -> str:
        if (word := text(value).strip().lower()) not in words:
            raise Unknown("value", text(value), words)
        return word

    return choose


def choices(*words: str) -> Callable[[Any], frozenset[str]]:
    """Several words, as a list or with commas between them."""
    return lambda value: frozenset(map(choice(*words), lines(value).replace(",", " ").split()))


def whole_number(least: int, most: int) -> Callable[[Any], int]:
    def number(value: Any) -> int:
        digits = text(value).strip()
        if not (re.fullmatch(r"-?[0-9]{1,18}", digits) and least <= int(digits) <= most):
            raise ValueError(f"expected a whole number from {least} to {most:,} but found {quoted(digits)}")
        return int(digits)

    return number


def _flag(value: Any) -> bool:
    if (word := text(value).strip().lower()) not in BOOLEAN_WORDS:
        raise ValueError(f"expected true or false but found {quoted(word)}")
    return BOOLEAN_WORDS[word]


def _above_zero(seconds: float) -> float:
    if not seconds:
        raise ValueError("must be longer than 0s")
    return seconds


def _codes(value: Any) -> frozenset[int]:
    codes: set[int] = set()
    for part in filter(None, dict.fromkeys(map(str.strip, re.split(r"[,\n]", lines(value))))):
        ends = re.fullmatch(r"([0-9]{1,3})(?: ?(?:\.\.|-) ?([0-9]{1,3}))?", part)
        if not ends or not int(ends[1]) <= int(ends[2] or ends[1]) <= 255:
            raise ValueError(f"{quoted(part)} is not a return code from 0 to 255, or a range such as 4..6")
        codes.update(range(int(ends[1]), int(ends[2] or ends[1]) + 1))
    return frozenset(codes)


def show_codes(codes: Collection[int]) -> str:
    """Returns return codes as they can be written, such as "0, 4..6"."""
    ranges = ([code for _, code in run] for _, run in groupby(enumerate(sorted(codes)), lambda pair: pair[1] - pair[0]))
    return ", ".join(f"{each[0]}..{each[-1]}" if len(each) > 2 else ", ".join(map(str, each)) for each in ranges)


def name(value: Any, without: str = "#/", longest: int = 100) -> str:
    word = non_empty_text(value)
    if len(word) > longest:
        raise ValueError(f"the name {quoted(word)} is longer than {longest} characters")
    if bad := next((each for each in word if each in without or not each.isprintable()), None):
        raise ValueError(f"the name {quoted(word)} may not contain {bad!r}")
    if word != word.strip():
        raise ValueError(f"the name {quoted(word)} may not begin or end with a space")
    return word


def path_name(value: Any, longest: int = 100) -> str:
    path = name(value, without="#", longest=longest)
    if any(part.strip() in ("", ".", "..") for part in path.split("/")):
        raise ValueError(f"in the name {quoted(path)}, each slash must stand between two names")
    return path


def _shell_name(value: Any) -> str:
    if not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", word := name(value)):
        raise ValueError(f"the name {quoted(word)} must be made of letters, digits and _, and not begin with a digit")
    return word


def _user_name(value: Any) -> str:
    """Directories such as Active Directory give names like ann@corp and CORP\\ann."""
    if not re.fullmatch(r"\w[\w.@\\-]*\$?", word := name(value)):
        raise ValueError(f"{quoted(word)} is not the name of a user account, such as payrun")
    return word


def _not_reserved(word: str) -> str:
    if word.startswith("ORCHMON_"):
        raise ValueError(f"{quoted(word)} is reserved, like every name that begins with ORCHMON_")
    return word


def _not_built_in(word: str) -> str:
    if word in BUILT_IN:
        raise ValueError(f"{quoted(word)} is built in, and cannot be declared")
    return word


def check_declared(variable: str, info: ValidationInfo) -> str:
    if info.context:
        info.context.check_variables([variable])
    return variable


Text = Annotated[str, BeforeValidator(text)]
NonEmptyText = Annotated[str, BeforeValidator(non_empty_text)]
TextOrLines = Annotated[str, BeforeValidator(lines)]
Flag = Annotated[bool, BeforeValidator(_flag)]
Count = Annotated[int, BeforeValidator(whole_number(1, 1_000_000))]
Duration = Annotated[float, BeforeValidator(lambda value: parse_duration(text(value)))]
Period = Annotated[Duration, AfterValidator(_above_zero)]
Codes = Annotated[frozenset[int], BeforeValidator(_codes)]
Name = Annotated[str, BeforeValidator(lambda value: name(value))]
WorkflowName = Annotated[str, BeforeValidator(lambda value: path_name(value, 200))]
PathName = Annotated[str, BeforeValidator(lambda value: path_name(value))]
UserName = Annotated[str, BeforeValidator(_user_name)]
ShellName = Annotated[str, BeforeValidator(_shell_name)]
EnvName = Annotated[ShellName, AfterValidator(_not_reserved)]
VariableName = Annotated[EnvName, AfterValidator(_not_built_in)]
