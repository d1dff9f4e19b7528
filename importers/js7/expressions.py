"""Parses JS7's expressions."""

import re
from dataclasses import dataclass
from functools import lru_cache

LONGEST = 100_000
MOST_TOKENS = 200  # The parser and those who read its tree call themselves, so a tree must not be deep.
_TOKEN = re.compile(
    r"""\s*+(?:(?P<single>'[^']*+')|(?P<double>"(?:[^"\\]++|\\.)*+")|(?P<number>[0-9]+(?:\.[0-9]+)?)"""
    r"""|(?P<resource>JobResource:[\w.-]+:\w+)|(?P<variable>\$\w+|\$\{\w+\}|\$`[^`]+`)|(?P<word>[^\W\d]\w*)"""
    r"""|(?P<sign>\+\+|&&|\|\||[=!<>]=|\S))""",
    re.DOTALL,
)
_IN_DOUBLE_QUOTES = re.compile(
    r"\\(?P<escaped>.)|\$(?:(?P<name>\w+)|\{(?P<braced>\w+)\})|(?P<text>[^\\$]+)|.", re.DOTALL
)
_ESCAPES = {"n": "\n", "r": "\r", "t": "\t", "\\": "\\", '"': '"', "$": "$"}
# These are the operators between two values, from the one that binds least.
_OPERATORS = (("in", "matches"), ("||",), ("&&",), ("==", "!=", "<", "<=", ">", ">="), ("++", "+", "-"), ("*", "/"))


class Untranslatable(Exception):
    """Our language cannot say this. The message follows the word "because"."""


@dataclass(frozen=True)
class Expression:
    """`kind` is text, number, boolean, variable, list, call, keyword, or an operator such as `++`."""

    kind: str
    word: str = ""  # This is a constant's value, or the name of a variable, a function or an argument.
    parts: tuple["Expression", ...] = ()


def parse_value(written: object) -> Expression:
    """Takes what JSON holds. Like JS7, it takes plain words that are no expression as text."""
    if isinstance(written, bool):
        return Expression("boolean", str(written).lower())
    if isinstance(written, int | float):
        return Expression("number", str(written))
    if not isinstance(written, str):
        raise Untranslatable("it is a list or a map")
    try:
        return parse(written)
    except Untranslatable:
        if re.search(r"""\$|^\s*['"\[{]|\w\(""", written):
            raise
        return Expression("text", written)


@lru_cache(maxsize=4096)
def parse(written: str) -> Expression:
    if len(written) > LONGEST:
        raise Untranslatable("it is too long")
    parser = _Parser(written)
    expression = parser.operation()
    parser.expect("")
    return expression


class _Parser:
    def __init__(self, written: str) -> None:
        tokens = [(str(token.lastgroup), token[0].lstrip()) for token in _TOKEN.finditer(written.rstrip())]
        if len(tokens) > MOST_TOKENS or sum(text in ("(", "[", "!", "-") for _, text in tokens) > MOST_TOKENS // 5:
            raise Untranslatable("it is too long")
        self._tokens = [("end", ""), *reversed(tokens)]

    def operation(self, level: int = 0) -> Expression:
        if level == len(_OPERATORS):
            return self._with_methods(self._value())
        left = self.operation(level + 1)
        while operator := self._take(*_OPERATORS[level]):
            left = Expression(operator, parts=(left, self.operation(level + 1)))
        return left

    def expect(self, text: str) -> None:
        if self._tokens[-1][1] != text:
            raise Untranslatable("the importer does not know its syntax")
        self._take(text)

    def _take(self, *texts: str) -> str:
        """Returns "" if the next token is none of these."""
        return self._next()[1] if self._tokens[-1][1] in texts else ""

    def _next(self) -> tuple[str, str]:
        return self._tokens.pop() if len(self._tokens) > 1 else self._tokens[0]

    def _value(self) -> Expression:
        match self._next():
            case "single", text:
                return Expression("text", text[1:-1])
            case "double", text:
                return _interpolated(text[1:-1])
            case "number", text:
                return Expression("number", text)
            case "variable", text:
                return Expression("variable", text.strip("${}`"))
            case "resource", text:
                names = tuple(Expression("text", name) for name in text.split(":")[1:])
                return Expression("call", "jobResourceVariable", names)
            case "word", "true" | "false" as text:
                return Expression("boolean", text)
            case "word", "returnCode" | "tryCount" | "maxTries" as text:
                return Expression("variable", text if text == "returnCode" else f"js7{text[0].upper()}{text[1:]}")
            case "word", text:
                self.expect("(")
                return Expression("call", text, self._items_until(")"))
            case _, "!":
                return Expression("!", parts=(self._with_methods(self._value()),))
            case _, "-":
                return Expression("-", parts=(Expression("number", "0"), self._value()))
            case _, "[":
                return Expression("list", parts=self._items_until("]"))
            case _, "(":
                inner = self.operation()
                self.expect(")")
                return inner
        raise Untranslatable("the importer does not know its syntax")

    def _with_methods(self, value: Expression) -> Expression:
        """`$x.toNumber` means the same as `toNumber($x)`."""
        while self._take("."):
            value = Expression("call", self._next()[1], (value,))
        return value

    def _items_until(self, end: str) -> tuple[Expression, ...]:
        items: list[Expression] = []
        while not self._take(end):
            if items:
                self.expect(",")
            has_keyword = len(self._tokens) > 2 and self._tokens[-2][1] == "="
            keyword = self._next()[1] if has_keyword else ""
            self._take("=")
            item = self.operation()
            items.append(Expression("keyword", keyword, (item,)) if keyword else item)
        return tuple(items)


def _interpolated(text: str) -> Expression:
    parts = []
    for piece in _IN_DOUBLE_QUOTES.finditer(text):
        if name := piece["name"] or piece["braced"]:
            parts.append(Expression("variable", name))
        elif plain := piece["text"] or _ESCAPES.get(piece["escaped"]):
            parts.append(Expression("text", plain))
        else:
            raise Untranslatable(f"the importer does not know this use of {piece[0]} within double quotes")
    return Expression("++", parts=tuple(parts))
