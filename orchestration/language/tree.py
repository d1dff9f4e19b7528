"""Parses YAML into lists, mappings and text, and keeps the line of each.

The tree is built from the parser's events, without recursion, so that a limit stops the work as soon as it is passed.
"""

from dataclasses import dataclass, field
from typing import Any

import yaml

from .faults import Fault, Faults, quoted
from .limits import MAX_BYTES, MAX_LEVELS, MAX_NESTING, MAX_VALUES
from .lines import Lines
from .sources import UNSTORABLE, as_yaml

_QUOTE_IT = "put the text in quotes, or below a `|`"
_ADVICE = {
    "mapping values are not allowed": f"check the indentation; if ': ' is part of a text, {_QUOTE_IT}",
    "cannot start any token": f"indent with spaces, not tabs; if a text begins with @, % or `, {_QUOTE_IT}",
    "alphabetic or numeric character": f"if a text begins with * or &, {_QUOTE_IT}",
    "nesting depth": f"steps may have {MAX_LEVELS} levels",
    "tab character": "indent with spaces, not tabs",
    "did not find expected key": "check the indentation and the quotes",
    "unknown escape character": "within single quotes a backslash stays as it is",
    "invalid Unicode character": "half of a surrogate pair is not a character",
}


class Unreadable(Faults):
    """The document's faults, the last of which kept it from being read to the end."""


class TooLarge(Faults):
    """The file is past a limit, and the rest of it is not looked at."""


@dataclass
class Node:
    value: Any
    line: int
    anchor: str | None = None
    parts: dict[str | int, Lines] = field(default_factory=dict)
    values: int = 1
    characters: int = 0
    height: int = 0
    key: "Node | None" = None  # While a mapping is being read, this is the key whose value comes next.
    merged: "list[Node]" = field(default_factory=list)

    @property
    def lines(self) -> Lines:
        return Lines(self.line, self.parts)


class TreeReader:
    """Reads the documents of one file, which share its limits."""

    def __init__(self) -> None:
        self._values = self._characters = 0

    def read(self, source: str, first_line: int) -> tuple[Node, list[Fault]]:
        self._faults: list[Fault] = []
        self._anchors: dict[str, Node] = {}
        self._stack = [Node([], first_line)]
        self._first_line = first_line
        try:
            for event in yaml.parse(as_yaml(source), yaml.CBaseLoader):
                self._handle_event(event)
        except yaml.YAMLError as error:
            raise Unreadable([*self._faults, self._syntax_fault(error, source)]) from None
        root = self._stack[0]
        lines = root.parts.get(0, root.lines)
        return Node(next(iter(root.value), None), lines.line, parts=dict(lines.parts)), self._faults

    def _handle_event(self, event: Any) -> None:
        line = self._first_line + event.start_mark.line
        if getattr(event, "tag", None) not in (None, "tag:yaml.org,2002:str"):
            self._faults.append(Fault(line, f"{quoted(event.tag)} is read as a YAML tag; {_QUOTE_IT}"))
        if isinstance(event, yaml.ScalarEvent):
            self._add(self._count_against_limits(self._scalar(event, line)))
        elif isinstance(event, yaml.AliasEvent):
            self._add(self._count_against_limits(self._alias(event.anchor, line)))
        elif isinstance(event, yaml.CollectionStartEvent):
            empty: object = {} if isinstance(event, yaml.MappingStartEvent) else []
            self._stack.append(self._count_against_limits(Node(empty, line, event.anchor, height=1)))
        elif isinstance(event, yaml.CollectionEndEvent):
            self._add(_merge(self._stack.pop()))
        elif isinstance(event, yaml.DocumentStartEvent) and self._stack[0].value:
            raise Unreadable([Fault(line, "a new document must begin with a line of its own that says ---")])

    def _scalar(self, event: Any, line: int) -> Node:
        text = event.value
        if UNSTORABLE.search(text):
            self._faults.append(Fault(line, "a NUL character is not allowed"))
        is_null = not event.style and not event.tag and text in ("", "null") and not self._expects_key()
        return Node(None if is_null else text, line, event.anchor, characters=len(text))

    def _expects_key(self) -> bool:
        return isinstance(self._stack[-1].value, dict) and self._stack[-1].key is None

    def _alias(self, name: str | None, line: int) -> Node:
        if name not in self._anchors:
            message = f"no anchor is complete above for the alias {quoted(f'*{name}')}; if that is text, {_QUOTE_IT}"
            raise Unreadable([*self._faults, Fault(line, message)])
        node = self._anchors[name]
        return Node(node.value, line, None, node.parts, node.values, node.characters, node.height)

    def _count_against_limits(self, node: Node) -> Node:
        self._values += node.values
        self._characters += node.characters
        if self._values > MAX_VALUES:
            raise TooLarge([Fault(node.line, f"the file holds more than {MAX_VALUES:,} values, aliases written out")])
        if self._characters > MAX_BYTES:
            raise TooLarge([Fault(node.line, "the file is larger than 5 MB, aliases written out")])
        if len(self._stack) + node.height > MAX_NESTING:
            raise TooLarge([Fault(node.line, f"this is nested too deeply: steps may have {MAX_LEVELS} levels")])
        return node

    def _add(self, node: Node) -> None:
        if node.anchor:
            self._anchors[node.anchor] = node
        parent = self._stack[-1]
        parent.values += node.values
        parent.characters += node.characters
        parent.height = max(parent.height, node.height + 1)
        if isinstance(parent.value, list):
            parent.parts[len(parent.value)] = node.lines
            parent.value.append(node.value)
        elif parent.key is None:
            parent.key = node
        else:
            self._set(parent, parent.key, node)
            parent.key = None

    def _set(self, mapping: Node, key: Node, node: Node) -> None:
        if not isinstance(key.value, str):
            self._faults.append(Fault(key.line, f"a key must be text; if these brackets are text, {_QUOTE_IT}"))
        elif key.value == "<<":
            self._note_merge(mapping, node)
        elif key.value in mapping.value:
            first = mapping.parts[key.value].line
            self._faults.append(Fault(key.line, f"{quoted(key.value)} is given twice; it is also on line {first}"))
        else:
            mapping.value[key.value] = node.value
            mapping.parts[key.value] = Lines(key.line, node.parts)

    def _note_merge(self, mapping: Node, node: Node) -> None:
        sources = [node]
        if isinstance(node.value, list):
            sources = [Node(each, node.line, parts=dict(node.parts[at].parts)) for at, each in enumerate(node.value)]
        if all(isinstance(source.value, dict) for source in sources):
            mapping.merged += sources
        else:
            self._faults.append(Fault(node.line, "<< takes a mapping, or a list of mappings"))

    def _syntax_fault(self, error: yaml.YAMLError, source: str) -> Fault:
        if not isinstance(error, yaml.MarkedYAMLError) or not error.problem_mark:
            line = source.encode().count(b"\n", 0, getattr(error, "position", 0))
            return Fault(self._first_line + line, "a control character is not allowed here")
        problem = str(error.problem)
        line = min(error.problem_mark.line, source.rstrip().count("\n"))
        advice = next((f"; {advice}" for part, advice in _ADVICE.items() if part in problem), "")
        if error.context_mark and error.context_mark.line < line and not advice:
            advice = f", {error.context} that begins on line {self._first_line + error.context_mark.line}"
        return Fault(self._first_line + line, f"this is not valid YAML: {problem}{advice}")


def _merge(node: Node) -> Node:
    """A mapping's own keys win over merged ones, and earlier merges over later."""
    for source in node.merged:
        for key, value in source.value.items():
            node.value.setdefault(key, value)
            node.parts.setdefault(key, source.parts[key])
    return node
