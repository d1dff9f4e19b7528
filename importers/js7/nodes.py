"""JSON objects that know their line, check the types of their values, and remember which keys were asked for.

A key that no part of the reader asked for is reported, so a setting of a newer JS7 is never dropped silently.
"""

import json
import re
from collections.abc import Iterator
from typing import Any, TypeVar

from importers.conversion import Draft
from importers.sources import Place, Source, Unreadable
from orchestration.language.sources import UNSTORABLE

T = TypeVar("T")
DEEPEST = 120
_STRING_OR_BRACE = re.compile(r'"(?:[^"\\]++|\\.)*+"?|[{}]', re.DOTALL)
_WHOLE_NUMBER = re.compile(r"(-?[0-9]{1,12})(?:\.0)?")
_FLAGS = {"true": True, "1": True, "false": False, "0": False}  # JS7 takes these too.
_KINDS = {str: "text", bool: "true or false", int: "a whole number", list: "a list"}


class Node:
    """Each getter takes a key and then the names that older releases of JS7 had for it."""

    def __init__(self, data: dict[str, Any], place: Place) -> None:
        self.data, self.place = data, place
        self._asked: set[str] = set()

    def raw(self, *keys: str) -> Any:
        self._asked.update(keys)
        return next((self.data[key] for key in keys if self.data.get(key) is not None), None)

    def text(self, *keys: str) -> str:
        return self._checked(self.raw(*keys), str, keys[0]) or ""

    def flag(self, *keys: str) -> bool:
        value = self.raw(*keys)
        return bool(self._checked(_FLAGS.get(str(value), value), bool, keys[0]))

    def number(self, *keys: str) -> int | None:
        return self._checked(self.raw(*keys), int, keys[0])

    def child(self, *keys: str) -> "Node":
        """Returns an empty one if there is none."""
        return self._checked(self.raw(*keys), Node, keys[0]) or Node({}, self.place)

    def list_of(self, kind: type[T], *keys: str) -> list[T]:
        items = self._checked(self.raw(*keys), list, keys[0]) or []
        if None in items:
            raise Unreadable(self.place, f"{keys[0]} holds a null.")
        return [item for each in items if (item := self._checked(each, kind, f"Each of {keys[0]}")) is not None]

    def children(self, *keys: str) -> list["Node"]:
        return self.list_of(Node, *keys)

    def items(self) -> dict[str, Any]:
        """Returns all of an object whose keys are names."""
        self._asked.update(self.data)
        return {key: value for key, value in self.data.items() if value is not None}

    def pass_over(self, *keys: str) -> None:
        """These keys mean nothing outside JS7."""
        self._asked.update(keys)

    def leftovers(self) -> Iterator[tuple[Place, str]]:
        """Yields the keys with a value that nobody asked for, in all objects that were read."""
        for node in self.walk():
            if node._asked:
                unasked = (key for key, value in node.data.items() if key not in node._asked and _says_something(value))
                yield from ((node.place, key) for key in unasked)

    def walk(self) -> Iterator["Node"]:
        """Yields this object and all within it."""
        todo: list[Any] = [self]
        while todo:
            if isinstance(value := todo.pop(), Node):
                yield value
            inner = value.data.values() if isinstance(value, Node) else value
            todo += [each for each in reversed(inner) if isinstance(each, Node | list)]

    def _checked(self, value: Any, kind: type[T], what: str) -> T | None:
        if kind is int and value is not None:
            digits = _WHOLE_NUMBER.fullmatch(str(value))  # Like JS7, it takes "3" and 3.0.
            value = int(digits[1]) if digits else ""
        if value is None or type(value) is kind:
            return value
        raise Unreadable(self.place, f"{what} must be {_KINDS.get(kind, 'an object')}.")


def _says_something(value: Any) -> bool:
    return any(map(_says_something, value.data.values())) if isinstance(value, Node) else bool(value)


def todo_for_unknown_keys(root: Node, draft: Draft, at: object = None, key: str | None = None) -> None:
    """Call it once all of an entry has been read."""
    for place, unknown in root.leftovers():
        draft.todo(place, f"The importer does not know the key {unknown}.", at, key)


def parse(source: Source) -> Node:
    lines = iter(_lines_of_objects(source))

    def as_node(pairs: list[tuple[str, Any]]) -> Node:
        node = Node(dict(pairs), source.at(next(lines, None)))
        if len(node.data) < len(pairs):
            raise Unreadable(node.place, "An object has one of its keys twice.")
        for key, value in pairs:
            texts = [key, *(value if isinstance(value, list) else [value])]
            if any(isinstance(text, str) and UNSTORABLE.search(text) for text in texts):
                raise Unreadable(node.place, "A text holds a NUL character, or half of a surrogate pair.")
        return node

    try:
        root = json.loads(source.text, object_pairs_hook=as_node, strict=False)
    except json.JSONDecodeError as error:
        raise Unreadable(source.at(error.lineno), f"This is not valid JSON: {error.msg}.") from None
    except (ValueError, RecursionError):
        raise Unreadable(source.at(1), "A number is too long, or lists are nested too deeply.") from None
    if not isinstance(root, Node):
        raise Unreadable(source.at(1), "An entry of JS7's inventory is one JSON object.")
    return root


def _lines_of_objects(source: Source) -> list[int]:
    """Returns the line on which each object begins. They are in the order in which they end, as `json` meets them."""
    lines: list[int] = []
    opened: list[int] = []
    line, position = 1, 0
    for token in _STRING_OR_BRACE.finditer(source.text):
        if token[0] == "{":
            line, position = line + source.text.count("\n", position, token.start()), token.start()
            opened.append(line)
            if len(opened) > DEEPEST:
                raise Unreadable(source.at(line), f"Objects are nested more than {DEEPEST} deep.")
        elif token[0] == "}" and opened:
            lines.append(opened.pop())
    return lines
