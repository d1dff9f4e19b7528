"""Reading a URL's query. A value that makes no sense counts as not given."""

from collections.abc import Collection
from contextlib import suppress
from datetime import date, datetime, timedelta
from urllib.parse import quote, urlencode

from django.http import HttpRequest

from orchestration.db import time
from orchestration.queries.filters import id_in as id_in
from orchestration.queries.filters import without_blanks
from orchestration.queries.paging import PageRequest

LONGEST_VALUE, MOST_HELD = 200, 200
PERIODS = {"1h": "Last hour", "6h": "Last 6 hours", "24h": "Last 24 hours", "168h": "Last 7 days"}


def text(request: HttpRequest, name: str) -> str:
    return request.GET.get(name, "").strip()[:LONGEST_VALUE]


def texts(request: HttpRequest, name: str) -> list[str]:
    """Returns every value of a filter, which may be given several times."""
    return without_blanks(value.strip()[:LONGEST_VALUE] for value in request.GET.getlist(name))


def choice(request: HttpRequest, name: str, among: Collection[str]) -> str:
    return given if (given := text(request, name).lower()) in among else ""


def choices(request: HttpRequest, name: str, among: Collection[str]) -> list[str]:
    return [given for value in texts(request, name) if (given := value.lower()) in among]


def number(request: HttpRequest, name: str) -> int | None:
    return id_in(text(request, name))


def numbers(words: Collection[str]) -> list[int]:
    return [found for word in words if (found := id_in(word))]


def dates(request: HttpRequest, name: str) -> list[date]:
    found = []
    for value in texts(request, name):
        with suppress(ValueError):
            found.append(date.fromisoformat(value))
    return found


def since(request: HttpRequest) -> datetime | None:
    """Returns the start of the period that `since` names."""
    period = choice(request, "since", PERIODS)
    return time.now() - timedelta(hours=int(period.removesuffix("h"))) if period else None


def page_request(request: HttpRequest) -> PageRequest:
    return PageRequest(cursor=number(request, "before") or None)


def rows_to_show(request: HttpRequest, fresh: list[int]) -> tuple[list[int], int]:
    """Returns the ids of the rows to show, and how many new rows are held back.

    While the user works with a list, its polls send the rows as `X-Rows`, and these must stay where they are.
    """
    held = numbers(request.headers.get("X-Rows", "").split(",")[:MOST_HELD])
    return (held, len(set(fresh) - set(held))) if held else (fresh, 0)


def link(path: str, /, **query: object) -> str:
    """A list among the values becomes a repeated parameter."""
    given = urlencode({name: value for name, value in query.items() if value}, doseq=True)
    return f"{path}?{given}" if given else path


def workflow_link(name: str) -> str:
    return f"/workflows/{quote(name)}/"
