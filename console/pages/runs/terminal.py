"""A log's lines as a terminal would have shown them."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import pairwise
from typing import TYPE_CHECKING

from django.utils.html import escape
from django.utils.safestring import SafeString

from orchestration.queries.logs import Line

if TYPE_CHECKING:
    from rich.style import Style

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f]")


@dataclass(slots=True)
class RenderedLine:
    number: str
    stream: str
    html: SafeString
    at: int | None


def shown(lines: Iterable[Line], marked: str = "") -> list[RenderedLine]:
    return [
        RenderedLine(str(line.number), line.stream.name.lower(), _html(line.text, marked), line.at) for line in lines
    ]


def _html(text: str, marked: str) -> SafeString:
    if not _CONTROL.search(text):
        return SafeString(_mark(text, marked))
    from rich.text import Text  # Few logs need it, and it is slow to import.

    # A carriage return begins the line anew, as a progress bar does.
    decoded = Text.from_ansi(text.rstrip("\r").rpartition("\r")[2])
    classes = {span.start: _classes(span.style) for span in decoded.spans if not isinstance(span.style, str)}
    edges = sorted({0, len(decoded.plain), *classes, *(span.end for span in decoded.spans)})
    pieces = (
        (classes.get(start), _mark(_CONTROL.sub("", decoded.plain[start:end]), marked))
        for start, end in pairwise(edges)
    )
    return SafeString("".join(f'<span class="{names}">{piece}</span>' if names else piece for names, piece in pieces))


def _classes(style: "Style") -> str:
    from rich.color import ColorSystem

    colour = style.color and style.color.downgrade(ColorSystem.STANDARD).number
    return " ".join(filter(None, [f"c{colour % 8}" if colour is not None else "", "bold" if style.bold else ""]))


def _mark(text: str, marked: str) -> str:
    if not marked:
        return escape(text)
    pieces = re.split(f"({re.escape(marked)})", text, flags=re.IGNORECASE)
    return "".join(
        f"<mark>{escape(piece)}</mark>" if place % 2 else escape(piece) for place, piece in enumerate(pieces)
    )
