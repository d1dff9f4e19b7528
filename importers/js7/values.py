"""Works out what an expression stands for here: a text with $name, a shell command's output, or a secret."""

import operator
import re
import shlex
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from importers.jobs import literal

from .expressions import Expression, Untranslatable

_ARITHMETIC = {"+": operator.add, "-": operator.sub, "*": operator.mul}
_DATE_LETTERS = {"yyyy": "%Y", "yy": "%y", "MM": "%m", "M": "%-m", "dd": "%d", "d": "%-d", "DDD": "%j"}
_TIME_LETTERS = {"HH": "%H", "hh": "%I", "mm": "%M", "ss": "%S", "Z": "%z"}
_DATE_OF_AN_ORDER_ID = "^#([0-9]{4}-[0-9]{2}-[0-9]{2})#.*$"


@dataclass(frozen=True)
class Piece:
    """A part of a text. It has None for each form in which it cannot be given."""

    constant: str | None = None
    variable: str | None = None  # This is one of our variables, or the date with a format.
    shell: str | None = None  # This is one word for a shell.
    secret: str | None = None


@dataclass(frozen=True)
class Value:
    pieces: tuple[Piece, ...]
    type: str = "String"  # It may also be Number or Boolean. Here all values are text.

    @property
    def constant(self) -> str | None:
        constants = [piece.constant for piece in self.pieces if piece.constant is not None]
        return "".join(constants) if len(constants) == len(self.pieces) else None

    def as_constant(self) -> str:
        if self.constant is None:
            raise Untranslatable("it is not a constant")
        return self.constant

    def as_template(self) -> str:
        """Returns it as text in which $name is filled in."""
        texts: list[str] = []
        for piece in reversed(self.pieces):
            if piece.constant is not None:
                texts.append(literal(piece.constant))
            elif piece.variable:
                needs_braces = ":" in piece.variable or re.match(r"\w", "".join(reversed(texts)))
                texts.append(f"${{{piece.variable}}}" if needs_braces else f"${piece.variable}")
            else:
                raise Untranslatable("its value is known only on the workstation")
        return "".join(reversed(texts))

    def as_env(self, name: str) -> dict[str, Any]:
        """Returns the entries for a job's `env` that give `name` this value."""
        if all(piece.constant is not None or piece.variable for piece in self.pieces):
            return {name: self.as_template()}
        if len(self.pieces) == 1 and self.pieces[0].secret:
            return {name: {"secret": self.pieces[0].secret}}
        if not all(piece.shell for piece in self.pieces):
            raise Untranslatable("it joins a built-in variable to a value that is known only on the workstation")
        secrets = {f"SECRET_{piece.secret}": {"secret": piece.secret} for piece in self.pieces if piece.secret}
        command = f"printf %s {''.join(piece.shell or '' for piece in self.pieces)}"
        return {**secrets, name: {"from": command, "secret": bool(secrets) or None}}


def constant(text: str, type: str = "String") -> Value:
    return Value((Piece(constant=text, shell=shlex.quote(text)),), type)


def variable(name: str, type: str = "String") -> Value:
    return Value((Piece(variable=name, shell=f'"${name}"'),), type)


def built_in(name: str, type: str = "String") -> Value:
    return Value((Piece(variable=name),), type)


def secret(name: str) -> Value:
    return Value((Piece(secret=name, shell=f'"$SECRET_{name}"'),))


def from_shell(word: str) -> Value:
    return Value((Piece(shell=word),))


@dataclass(frozen=True)
class Scope:
    """What an expression can refer to."""

    variable: Callable[[str, Value | None], Value]  # It also takes the value for a variable that has none.
    resource_variable: Callable[[str, str], Value]
    note: Callable[[str], None]

    def value_of(self, expression: Expression) -> Value:
        kind, word = expression.kind, expression.word
        if kind in ("text", "number", "boolean"):
            return constant(word, {"text": "String", "number": "Number", "boolean": "Boolean"}[kind])
        if kind == "variable":
            return self.variable(word, None)
        if kind == "++":
            return Value(tuple(piece for part in expression.parts for piece in self.value_of(part).pieces))
        if kind in _ARITHMETIC:
            return constant(str(_ARITHMETIC[kind](*map(self.whole_number, expression.parts))), "Number")
        if kind == "call":
            return self._call(expression)
        raise Untranslatable(f"a value cannot be worked out with {kind} here")

    def whole_number(self, expression: Expression) -> int:
        value = self.value_of(expression)
        if value.type != "Number" or not re.fullmatch(r"-?[0-9]{1,18}", value.constant or ""):
            raise Untranslatable("it is not a constant whole number")
        return int(value.as_constant())

    def _call(self, call: Expression) -> Value:
        if is_date_of_order(call):
            return built_in("order_date")
        match call.word:
            case "variable" | "argument":
                name, default = self._arguments(call, "key", "default")
                return self.variable(_required(name), default)
            case "jobResourceVariable":
                return self.resource_variable(*map(_required, self._arguments(call, "resource", "variable")))
            case "toNumber" | "toBoolean" | "toString":
                (value,) = self._arguments(call, "value")
                return Value(value.pieces if value else (), call.word.removeprefix("to"))
            case "env":
                name, default = self._arguments(call, "name", "default")
                return _from_environment(_required(name), default)
            case "now":
                date_format, zone = self._arguments(call, "format", "timezone")
                command = f"date {shlex.quote('+' + _strftime(_required(date_format), _DATE_LETTERS | _TIME_LETTERS))}"
                in_zone = f"TZ={shlex.quote(zone.as_constant())} " if zone else ""
                return from_shell(f'"$({in_zone}{command})"')
            case "scheduledOrEmpty":
                date_format, _ = self._arguments(call, "format", "timezone")
                self.note("scheduledOrEmpty() gives the order's date, also for an order that no schedule has made.")
                return built_in(f"order_date:{_strftime(_required(date_format), _DATE_LETTERS)}")
        raise Untranslatable(f"there is no function {call.word}() here")

    def _arguments(self, call: Expression, *names: str) -> list[Value | None]:
        given = {}
        for index, part in enumerate(call.parts):
            name = part.word if part.kind == "keyword" else "".join(names[index : index + 1])
            if name not in names:
                raise Untranslatable(f"{call.word}() takes only {' and '.join(names)} here")
            given[name] = self.value_of(part.parts[0] if part.kind == "keyword" else part)
        return [given.get(name) for name in names]


def is_date_of_order(expression: Expression) -> bool:
    """Whether this is the expression that JS7 offers for taking the daily plan's date out of an order's id."""
    words = [each.word or "".join(part.word for part in each.parts) for each in expression.parts]
    return expression.word == "replaceAll" and words == ["js7OrderId", _DATE_OF_AN_ORDER_ID, "$1"]


def _required(argument: Value | None) -> str:
    if argument is None:
        raise Untranslatable("an argument is missing")
    return argument.as_constant()


def _from_environment(name: str, default: Value | None) -> Value:
    if not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", name):
        raise Untranslatable(f"{name} is not the name of an environment variable")
    if default is None:
        return from_shell(f'"${{{name}?}}"')
    return from_shell(f'"$(printenv {name} || printf %s {shlex.quote(default.as_constant())})"')


def _strftime(java_format: str, letters: dict[str, str]) -> str:
    def translate(piece: re.Match[str]) -> str:
        if piece[0] in letters:
            return letters[piece[0]]
        if piece["quoted"] is None:
            raise Untranslatable(f"{piece[0]} in the format of a date has no counterpart here")
        return piece["quoted"]

    return re.sub(r"'(?P<quoted>[^'%{}]+)'|([A-Za-z])\2*|['%{}\[\]]", translate, java_format)
