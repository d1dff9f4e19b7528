"""Parses a block of composer's text with the grammar in composer.lark."""

import re
from collections.abc import Iterator
from functools import cache
from importlib.resources import files
from threading import Lock
from typing import Any

from lark import Lark, Token, UnexpectedInput, UnexpectedToken
from lark.lark import PostLex

from ..sources import Place, Unreadable
from . import model
from .blocks import OTHER, Block
from .builder import Builder
from .dates import DateReader
from .model import Definition

_RULES = {
    "SCHEDULE": "stream",
    "VARTABLE": "variable_table",
    "RUNCYCLEGROUP": "run_cycle_group",
    "$JOB": "jobs",
    "$CALENDAR": "calendars",
    "$RESOURCE": "resources",
    "$PROMPT": "prompts",
    "$PARM": "parameters",
}
_PARSER_LOCK = Lock()


class _WholeWords(PostLex):
    """Has the lexer always try a name, or it would find the keyword AT at the start of ATT."""

    always_accept = ("NAME",)

    def process(self, stream: Iterator[Token]) -> Iterator[Token]:
        return stream


@cache
def _parser() -> tuple[Lark, Builder]:
    """It takes a tenth of a second to make, so all imports share it, and take turns under `_PARSER_LOCK`."""
    grammar, builder = files(__package__).joinpath("composer.lark").read_text(), Builder()
    lark = Lark(grammar, parser="lalr", start=list(_RULES.values()), transformer=builder, postlex=_WholeWords())
    return lark, builder


class Parser:
    def __init__(self, date_format: str) -> None:
        self.dates = DateReader(date_format)

    def definitions_in(self, block: Block) -> list[Definition]:
        """Raises Unreadable. A kind of definition that means nothing here, such as a domain, gives none."""
        first_line = block.place.line or 1
        if block.has_open_comment:
            line = block.comments[-1][0] if block.comments else first_line
            raise Unreadable(Place(block.place.file, line), "This comment has no >>, so the rest of the file is lost.")
        if block.kind == OTHER:
            line = first_line + block.text[: -len(block.text.lstrip())].count("\n")
            advice = "A definition begins with a keyword such as SCHEDULE, or stands under a heading such as $JOBS."
            raise Unreadable(Place(block.place.file, line), f"This is not composer's text. {advice}")
        if block.kind not in _RULES:
            return _workstations_in(block)
        lark, builder = _parser()
        try:
            with _PARSER_LOCK:
                builder.block, builder.dates = block, self.dates
                definitions: Any = lark.parse(block.text, start=_RULES[block.kind])
        except UnexpectedInput as error:
            place = Place(block.place.file, first_line + max(error.line, 1) - 1)
            raise Unreadable(place, f"{_about(block)} cannot be read: {_describe(error, block)}") from None
        _hand_out_comments(block, definitions)
        return list(definitions)


def _about(block: Block) -> str:
    name = re.match(r"\s*([\w/#-]{1,100})", block.text)
    if name and (block.ends_with_end or block.kind == "$JOB"):
        return f"The definition of {name[1]}"
    return "This section"


def _describe(error: UnexpectedInput, block: Block) -> str:
    """Shows only a word that could be a keyword or a number, since any other text may be a password."""
    if isinstance(error, UnexpectedToken) and error.token.type == "$END":
        return "END is missing." if block.ends_with_end else "it ends too soon."
    rest = block.text[error.pos_in_stream or 0 :]
    if rest.startswith('"'):
        return "a text in quotes is not expected here, or lacks its closing quote."
    word = re.match(r"[A-Za-z_]{1,20}\b|[0-9/]{1,10}|.", rest)
    if not word or block.kind in ("$PARM", "VARTABLE"):
        return "something is not expected here."
    return f"{word[0]!r} is not expected here."


def _workstations_in(block: Block) -> list[Definition]:
    words = re.sub(r'"[^"]*"', "", block.text).split()
    keywords = [word.upper() for word in words[:-1]]
    if block.kind not in ("CPUNAME", "CPUCLASS") or not words:
        return []
    zone = next((words[place + 1] for place, word in enumerate(keywords) if word in ("TIMEZONE", "TZ")), None)
    is_class, is_ignored = block.kind == "CPUCLASS", "IGNORE" in keywords[1:]
    name = words[0].strip("/")
    return [model.Workstation(place=block.place, name=name, zone=zone, is_class=is_class, is_ignored=is_ignored)]


def _hand_out_comments(block: Block, definitions: list[model.Part]) -> None:
    """A comment goes to the part that begins on its line, or else to the next one."""
    first, parts = definitions[0], list(definitions)
    if isinstance(first, model.Stream | model.Job):
        first.excerpt = block.excerpt.strip("\n")
    if isinstance(first, model.Stream):
        parts += [*first.cycles, *first.jobs]
    remaining = iter(parts)
    part = next(remaining)
    for line, comment in block.comments:
        while (part.place.line or 0) < line and part is not parts[-1]:
            part = next(remaining)
        part.comments.append(comment)
