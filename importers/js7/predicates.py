"""Turns the predicate of an If into the condition of an `if`."""

import re

from .expressions import Expression, Untranslatable
from .values import Scope, Value

_COMPARISONS = ("==", "!=", "<", "<=", ">", ">=")
_WORDS = {"&&": "and", "||": "or"}
_NUMBERS = ("return_code", "try_count", "max_tries")  # Our other variables are text.
_RESERVED = ("and", "or", "not", "in", "int", "true", "false")
_PLAIN_TEXT = r"[\w -]*"


def condition_of(predicate: Expression, scope: Scope) -> str:
    kind, parts = predicate.kind, predicate.parts
    if kind in _WORDS:
        return f" {_WORDS[kind]} ".join(_nested(part, kind, scope) for part in parts)
    if kind == "!":
        return f"not ({condition_of(parts[0], scope)})"
    if kind in _COMPARISONS:
        return f" {kind} ".join(_operands([scope.value_of(part) for part in parts]))
    if kind == "in" and parts[1].kind == "list":
        return _membership([scope.value_of(part) for part in (parts[0], *parts[1].parts)])
    if kind == "matches":
        return _match(scope.value_of(parts[0]), scope.value_of(parts[1]).as_constant())
    if (value := scope.value_of(predicate)).type != "Boolean":
        raise Untranslatable("it is neither true nor false")
    return value.constant or f"{_operand(value)} == 'true'"


def _nested(part: Expression, outer: str, scope: Scope) -> str:
    condition = condition_of(part, scope)
    return f"({condition})" if part.kind in _WORDS and part.kind != outer else condition


def _membership(values: list[Value]) -> str:
    first, *others = _operands(values)
    return f"{first} in [{', '.join(others)}]"


def _match(value: Value, pattern: str) -> str:
    """Only a choice of plain words, or a word that may stand anywhere, can be said without a pattern."""
    if part := re.fullmatch(rf"\.\*({_PLAIN_TEXT})\.\*", pattern):
        return f"'{part[1]}' in {_operand(Value(value.pieces))}"
    if words := re.fullmatch(
        rf"\^?\(({_PLAIN_TEXT}(?:\|{_PLAIN_TEXT})*)\)\$?|({_PLAIN_TEXT}(?:\|{_PLAIN_TEXT})*)", pattern
    ):
        return f"{_operand(Value(value.pieces))} in {(words[1] or words[2] or '').split('|')}"
    raise Untranslatable("conditions have no regular expressions here")


def _operands(values: list[Value]) -> list[str]:
    if len({value.type for value in values}) > 1:
        raise Untranslatable("it compares values of different types")
    return [_operand(value) for value in values]


def _operand(value: Value) -> str:
    if (text := value.constant) is not None:
        if value.type == "Number":
            if not re.fullmatch(r"-?[0-9]{1,18}", text):
                raise Untranslatable("conditions have only whole numbers here")
            return text
        if "'" in text and '"' in text:
            raise Untranslatable("a text in a condition cannot hold both kinds of quotes")
        return f'"{text}"' if "'" in text else f"'{text}'"
    name = value.pieces[0].variable
    if len(value.pieces) > 1 or not name or ":" in name:
        raise Untranslatable("conditions compare only variables and constants here")
    written = f"${name}" if name.lower() in _RESERVED else name
    return f"int({written})" if value.type == "Number" and name not in _NUMBERS else written
