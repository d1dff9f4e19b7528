"""Reading a URL's query. A value that makes no sense counts as not given."""

import re
from collections.abc import Collection
from urllib.parse import quote, urlencode

from django.http import HttpRequest

_ID = re.compile(r"#?([0-9]{1,18})")
MOST_HELD = 200


def text(request: HttpRequest, name: str) -> str:
    return request.GET.get(name, "").strip()[:200]


def choice(request: HttpRequest, name: str, among: Collection[str]) -> str:
    return given if (given := text(request, name).lower()) in among else ""


def id_in(word: str) -> int | None:
    return int(found[1]) if (found := _ID.fullmatch(word.strip())) else None


def number(request: HttpRequest, name: str) -> int | None:
    return id_in(text(request, name))


def numbers(words: Collection[str]) -> list[int]:
    return [found for word in words if (found := id_in(word))]


def held_rows(request: HttpRequest) -> list[int]:
    """The rows that the viewer is working with, which a poll must leave where they are."""
    return numbers(request.headers.get("X-Rows", "").split(",")[:MOST_HELD])


def looking_back(request: HttpRequest) -> bool:
    """Whether the viewer has pressed "Look further back", and waits for the next row that matches."""
    return "X-Looking" in request.headers


def link(path: str, **query: object) -> str:
    given = urlencode({name: value for name, value in query.items() if value})
    return f"{path}?{given}" if given else path


def workflow_link(name: str) -> str:
    return f"/workflows/{quote(name)}/"
