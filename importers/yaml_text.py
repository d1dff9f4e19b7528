"""Writes a definition as YAML with comments, laid out as a person would write it.

PyYAML cannot write comments, so this module does the layout. PyYAML quotes the texts that need it.
"""

import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import yaml

Path = tuple[str | int, ...]

_INDENT = "  "
_WIDTH = 100
_NEVER_WRAP = 2**30
# These begin with a letter, or as a path does, and have no character that means something to YAML.
_WORD = re.compile(r"(?:[A-Za-z_/]|\.{1,2}/)[\w./-]*", re.ASCII)
_NOT_TEXT = {"null", "true", "false", "yes", "no", "on", "off"}
_KEYS_WITH_A_LINE_EACH = {"jobs", "env", "variables", "stream", "fork"}


@dataclass(frozen=True)
class Comment:
    text: str
    at: object = None
    key: str | None = None


@dataclass(frozen=True)
class YamlText:
    text: str
    paths: list[Path]  # For each line, these keys lead to the part of the document that it belongs to.


def write(document: dict[str, Any], comments: Iterable[Comment] = (), body: object = None) -> YamlText:
    """`body` is the mapping that comments name when they mean a key of the document itself."""
    writer = _Writer(comments)
    writer.mapping(document, (), "", identity=body)
    top = [line for comment in writer.unplaced() for line in _comment_lines(comment)]
    return YamlText("\n".join([*top, *writer.lines, ""]), [()] * len(top) + writer.paths)


class _Writer:
    def __init__(self, comments: Iterable[Comment]) -> None:
        self.lines: list[str] = []
        self.paths: list[Path] = []
        self._comments: dict[tuple[int, str | None], list[str]] = defaultdict(list)
        for comment in comments:
            self._comments[id(comment.at), comment.key].append(comment.text)
        self._commented = {identity for identity, _ in self._comments} - {id(None)}

    def unplaced(self) -> list[str]:
        return list(dict.fromkeys(text for texts in self._comments.values() for text in texts))

    def mapping(self, mapping: dict[str, Any], path: Path, indent: str, identity: object = None) -> None:
        for key, value in _entries(mapping, path):
            self._comments_above(mapping if identity is None else identity, key, indent, (*path, key))
            self._entry(f"{_key(key)}:", value, (*path, key), indent)

    def _entry(self, lead: str, value: Any, path: Path, indent: str) -> None:
        """Writes a value after its key or its dash."""
        if isinstance(value, dict | list):
            self._comments_above(value, None, indent, path)
        if isinstance(value, dict) and (short_key := _short_key(value, path)):
            self._comments_above(value, short_key, indent, path)
            value = value[short_key]
        if isinstance(value, str) and _suits_a_block(value):
            self._add(f"{indent}{lead} |{'' if value.endswith(chr(10)) else '-'}", path)
            for line in value.removesuffix("\n").split("\n"):
                self._add(f"{indent}{_INDENT}{line}" if line else "", path)
        elif not isinstance(value, dict | list):
            self._add(f"{indent}{lead} {_scalar(value)}", path)
        elif isinstance(value, dict) and not _entries(value, path):
            self._add(f"{indent}{lead}", path)
        elif (flow := self._on_one_line(value, path)) and len(indent + lead + flow) < _WIDTH:
            self._add(f"{indent}{lead} {flow}", path)
        elif isinstance(value, list):
            self._add(f"{indent}{lead}", path)
            for index, item in enumerate(value):
                self._entry("-", item, (*path, index), indent + _INDENT)
        elif lead == "-":
            self._mapping_after_dash(value, path, indent)
        else:
            self._add(f"{indent}{lead}", path)
            self.mapping(value, path, indent + _INDENT)

    def _mapping_after_dash(self, mapping: dict[str, Any], path: Path, indent: str) -> None:
        first = len(self.lines)
        self.mapping(mapping, path, indent + _INDENT)
        while self.lines[first].lstrip().startswith("#"):
            self.lines[first] = self.lines[first].removeprefix(_INDENT)
            first += 1
        self.lines[first] = f"{indent}- {self.lines[first].lstrip()}"

    def _on_one_line(self, value: dict[str, Any] | list[Any], path: Path) -> str:
        """Returns "" unless the value is a small list or mapping that reads well in brackets."""
        is_job = len(path) == 2 and path[0] == "jobs"
        is_step = isinstance(value, dict) and path[0] == "steps" and isinstance(path[-1], int)
        if is_job or is_step or path[-1] in _KEYS_WITH_A_LINE_EACH:
            return ""
        entries = _entries(value, path) if isinstance(value, dict) else list(enumerate(value))
        parts = []
        for key, item in entries:
            if (id(value), key) in self._comments or id(item) in self._commented:
                return ""
            if isinstance(item, dict) and (short_key := _short_key(item, (*path, key))):
                item = item[short_key]
            if isinstance(item, dict) or (isinstance(item, str) and "\n" in item):
                return ""
            text = self._on_one_line(item, (*path, key)) if isinstance(item, list) else _scalar(item, in_brackets=True)
            if not text:
                return ""
            parts.append(text if isinstance(key, int) else f"{_key(key, in_brackets=True)}: {text}")
        return f"{{{', '.join(parts)}}}" if isinstance(value, dict) else f"[{', '.join(parts)}]"

    def _comments_above(self, container: object, key: str | None, indent: str, path: Path) -> None:
        for text in dict.fromkeys(self._comments.pop((id(container), key), ())):
            for line in _comment_lines(text):
                self._add(indent + line, path)

    def _add(self, line: str, path: Path) -> None:
        self.lines.append(line)
        self.paths.append(path)


def _entries(mapping: dict[str, Any], path: Path) -> list[tuple[Any, Any]]:
    if path[-1:] == ("stream",) and path[0] == "steps":  # A stream's job is listed even if it follows nothing.
        return [(key, value or {}) for key, value in mapping.items()]
    return [(key, value) for key, value in mapping.items() if not _is_empty(value, (*path, key))]


def _is_empty(value: Any, path: Path) -> bool:
    return not _entries(value, path) if isinstance(value, dict) else value is None or value == []


def _short_key(mapping: dict[str, Any], path: Path) -> str | None:
    """Returns the key whose value may stand for the whole mapping."""
    short_key = "run" if len(path) == 2 and path[0] == "jobs" else "job" if isinstance(path[-1], int) else None
    return short_key if short_key and [key for key, _ in _entries(mapping, path)] == [short_key] else None


def _suits_a_block(text: str) -> bool:
    """Whether the text has several lines, and comes back unchanged from below a plain `|`."""
    has_plain_ends = not text[:1].isspace() and not text.endswith("\n\n")
    return "\n" in text and has_plain_ends and text.replace("\n", "").replace("\t", "").isprintable()


def _key(key: str, in_brackets: bool = False) -> str:
    return key if key == "on" else _scalar(key, in_brackets)


def _scalar(value: object, in_brackets: bool = False) -> str:
    if isinstance(value, bool):
        return "true" if value else "false"
    if not isinstance(value, str):
        return str(value)
    return value if _WORD.fullmatch(value) and value.lower() not in _NOT_TEXT else _quoted(value, in_brackets)


@lru_cache(maxsize=4096)
def _quoted(text: str, in_brackets: bool) -> str:
    """Returns the text on one line, in quotes only if it needs them."""

    def dump(style: str | None) -> str:
        # The quick emitter raises for half of a surrogate pair, and the other one escapes it.
        dumper = yaml.CSafeDumper if text.isprintable() else yaml.SafeDumper
        options: dict[str, Any] = {"default_style": style, "allow_unicode": True, "width": _NEVER_WRAP}
        listed: str = yaml.dump([text], Dumper=dumper, default_flow_style=in_brackets, **options).rstrip("\n")
        return listed[1:-1] if in_brackets else listed[2:]

    if not text.isprintable():
        return dump('"')
    written = dump(None)
    looks_better_quoted = written != text or re.match(r"[0-9].*[ :.]", text)  # Cron lines, times and dates do.
    return f'"{text}"' if looks_better_quoted and not re.search(r'["\\]', text) else written


def _comment_lines(text: str) -> list[str]:
    lines = (line.expandtabs(4) for line in text.splitlines() or [""])
    return [f"# {''.join(each if each.isprintable() else ' ' for each in line)}".rstrip() for line in lines]
