"""The conditions of `if` steps. Python's parser reads them, and this module evaluates the few nodes allowed."""

import ast
import operator
import re
from collections.abc import Callable, Mapping
from functools import lru_cache
from typing import Any

from .faults import quoted

Values = Mapping[str, str | int]

MAX_LENGTH = 1000
_TOKEN = re.compile(r"""\s*(?:"([^"]*)"|'([^']*)'|([0-9]+)|\$\{(\w+)\}|(\$?[A-Za-z_]\w*)|([=!<>]=|\S))""", re.ASCII)
_WORDS = {"and": "and", "or": "or", "not": "not", "in": "in", "int": "int", "true": "True", "false": "False"}
_OPERATORS = {"==", "!=", "<", "<=", ">", ">=", "(", ")", "[", "]", ",", "-"}
_LIKELY_MEANT = {"=": "==", "&": "and", "|": "or", "!": "not"}
_VARIABLE_PREFIX = "v_"  # With this prefix, a variable may be called `from` or `class`.
_COMPARISONS: dict[type[ast.cmpop], Callable[[Any, Any], bool]] = {
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
}


class ExpressionError(ValueError):
    """A condition that cannot be parsed or evaluated."""


def evaluate(condition: str, values: Values) -> bool:
    return _is_true(_parse(condition), values)


def names_in(condition: str) -> list[str]:
    """Returns the variables that a condition uses. Raises ExpressionError if it cannot be read."""
    names = (node.id for node in ast.walk(_parse(condition)) if isinstance(node, ast.Name))
    return [name.removeprefix(_VARIABLE_PREFIX) for name in names if name != "int"]


@lru_cache(maxsize=4096)
def _parse(condition: str) -> ast.expr:
    if len(condition) > MAX_LENGTH:
        raise ExpressionError(f"a condition has at most {MAX_LENGTH:,} characters")
    try:
        tree = ast.parse(" ".join(map(_as_python, _TOKEN.finditer(condition))), mode="eval").body
    except (SyntaxError, RecursionError, MemoryError):
        raise ExpressionError(f"{quoted(condition)} is not a complete condition, such as try_count > 1") from None
    _check_condition(tree)
    return tree


def _as_python(token: re.Match[str]) -> str:
    double, single, number, braced, word, sign = token.groups()
    if sign in ("'", '"'):
        raise ExpressionError(f"the quote {sign} is never closed")
    if sign and sign not in _OPERATORS:
        advice = f"did you mean {_LIKELY_MEANT[sign]}?" if sign in _LIKELY_MEANT else "text goes in quotes"
        raise ExpressionError(f"{quoted(sign)} has no meaning in a condition; {advice}")
    if word or braced:
        return _WORDS.get((word or "").lower()) or _VARIABLE_PREFIX + (braced or word.removeprefix("$"))
    return sign or (str(int(number)) if number else repr(single if double is None else double))


def _check_condition(node: ast.expr) -> None:
    match node:
        case ast.BoolOp(values=parts):
            for part in parts:
                _check_condition(part)
        case ast.UnaryOp(op=ast.Not(), operand=part):
            _check_condition(part)
        case ast.Compare(left=left, ops=[ast.In() | ast.NotIn()], comparators=[ast.List(items) | ast.Tuple(items)]):
            for part in (left, *items):
                _check_value(part)
        case ast.Compare(left=left, comparators=others):
            for part in (left, *others):
                _check_value(part)
        case ast.Constant(value=bool()):
            pass
        case _:
            raise ExpressionError("a condition must compare something, such as region == 'emea'")


def _check_value(node: ast.expr) -> None:
    match node:
        case ast.Constant(value=bool()) | ast.UnaryOp(operand=ast.Constant(value=bool())):
            raise ExpressionError("variables are text, so compare with 'true' or 'false' in quotes")
        case ast.Call(func=ast.Name(id="int"), args=[argument]):
            _check_value(argument)
        case ast.Call():
            raise ExpressionError("the only function is int(), and it takes one value")
        case ast.Constant() | ast.UnaryOp(op=ast.USub(), operand=ast.Constant(value=int())):
            pass
        case ast.Name(id=name) if name != "int":
            pass
        case _:
            raise ExpressionError("only variables, text in quotes, whole numbers and int() can be compared")


def _is_true(node: ast.expr, values: Values) -> bool:
    match node:
        case ast.BoolOp(op=word, values=parts):
            return (all if isinstance(word, ast.And) else any)(_is_true(part, values) for part in parts)
        case ast.UnaryOp(operand=part):
            return not _is_true(part, values)
        case ast.Compare(left=left, ops=signs, comparators=others):
            return all(_compare(*each, values) for each in zip([left, *others], signs, others, strict=False))
    return bool(ast.literal_eval(node))


def _compare(left: ast.expr, sign: ast.cmpop, right: ast.expr, values: Values) -> bool:
    if isinstance(sign, ast.In | ast.NotIn):
        return _contains(right, left, values) == isinstance(sign, ast.In)
    one, other = _value(left, values), _value(right, values)
    asks_if_unlimited = "" in (one, other) and isinstance(sign, ast.Eq | ast.NotEq) and _is_max_tries(left, right)
    if isinstance(one, str) != isinstance(other, str) and not asks_if_unlimited:
        text, number = (one, other) if isinstance(one, str) else (other, one)
        raise ExpressionError(f"cannot compare the text {quoted(str(text))} with the number {number}; use int()")
    return _COMPARISONS[type(sign)](one, other)


def _is_max_tries(*nodes: ast.expr) -> bool:
    names = (node.id.removeprefix(_VARIABLE_PREFIX) for node in nodes if isinstance(node, ast.Name))
    return any(name in ("max_tries", "js7MaxTries") for name in names)


def _contains(container: ast.expr, part: ast.expr, values: Values) -> bool:
    if isinstance(container, ast.List | ast.Tuple):
        return any(_compare(part, ast.Eq(), item, values) for item in container.elts)
    text, sought = _value(container, values), _value(part, values)
    if not (isinstance(text, str) and isinstance(sought, str)):
        raise ExpressionError("`in` looks for text in text; for numbers, write a list such as [1, 2] and use int()")
    return sought in text


def _value(node: ast.expr, values: Values) -> str | int:
    if isinstance(node, ast.Name):
        try:
            return values[name := node.id.removeprefix(_VARIABLE_PREFIX)]
        except KeyError:
            raise ExpressionError(f"{name} has no value here") from None
    if isinstance(node, ast.Call):
        text = str(_value(node.args[0], values))
        if not re.fullmatch(r"[-+]?[0-9]{1,100}", text.strip()):
            raise ExpressionError(f"{quoted(text)} is not a whole number")
        return int(text.strip())
    literal: str | int = ast.literal_eval(node)
    return literal
