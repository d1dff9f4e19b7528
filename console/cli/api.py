"""How commands call the API: over HTTP if ORCHMON_URL is set, and otherwise in this process, on the database.

A command that uses only these functions works in both ways, with the same output.
"""

import time
from collections.abc import Callable, Iterator, Mapping
from datetime import date
from types import ModuleType
from typing import Any, TypeVar
from urllib.parse import urlencode

import click
import msgspec

from .output import say
from .replies import Refused, Unavailable
from .server import server_url

T = TypeVar("T")
Record = dict[str, Any]
LARGEST_PAGE = 1000
PAUSE_IN_AN_OUTAGE = 0.25
NOT_THE_API = "The server at ORCHMON_URL does not answer like the API of Orchestration Monitor."


def get(path: str, **query: Any) -> Any:
    """Returns the decoded reply. A parameter that is None is left out, and a list or tuple is repeated."""
    return _decoded(b"".join(_call("GET", path, query)))


def post(path: str, body: Mapping[str, Any] | bytes = b"", **query: Any) -> Any:
    """Sends a mapping as JSON, without the keys whose value is None. Bytes are sent as they are."""
    if not isinstance(body, bytes):
        body = msgspec.json.encode({key: value for key, value in body.items() if value is not None})
    return _decoded(b"".join(_call("POST", path, query, body)))


def stream(path: str, **query: Any) -> Iterator[bytes]:
    """Yields a reply that is not JSON, such as a CSV file, piece by piece."""
    return _call("GET", path, query)


def items(path: str, limit: int | None = None, **query: Any) -> Iterator[Any]:
    """Yields every item of a list, or the first `limit`, while holding only one page in memory."""
    cursor = None
    while limit is None or limit > 0:
        page = get(path, limit=min(limit or LARGEST_PAGE, LARGEST_PAGE), cursor=cursor, **query)
        yield from page["items"]
        if (cursor := page["next"]) is None:
            return
        if limit is not None:
            limit -= len(page["items"])


def through_outages(read: Callable[[], T]) -> T:
    """For commands that wait: repeats the read while the server or its database is away."""
    said = False
    while True:
        try:
            return read()
        except Unavailable as outage:
            if not said:
                say(f"{str(outage).removesuffix('.')}. This command keeps trying.")
            said = True
            time.sleep(PAUSE_IN_AN_OUTAGE)


def _call(method: str, path: str, query: Mapping[str, Any], body: bytes = b"") -> Iterator[bytes]:
    status, pieces = _transport().send(method, path, _query_string(query), body)
    if status != 200:
        refusal = Unavailable if status == 503 else Refused
        raise refusal(status, _errors_in(b"".join(pieces)) or [{"message": f"{NOT_THE_API} Its status is {status}."}])
    yield from pieces


def _decoded(body: bytes) -> Any:
    try:
        return msgspec.json.decode(body)
    except msgspec.DecodeError:
        raise click.ClickException(NOT_THE_API) from None


def _errors_in(body: bytes) -> list[Record]:
    """A gateway in front of the server may refuse in JSON of its own."""
    match _decoded(body):
        case {"errors": [{"message": str()}, *_] as errors}:
            return list(errors)
    return []


def _transport() -> ModuleType:
    """Each is imported only when it is used, so that a command over HTTP does not load Django."""
    if server_url():
        from . import over_http

        return over_http
    from . import in_process

    return in_process


def _query_string(query: Mapping[str, Any]) -> str:
    listed = {name: value if isinstance(value, list | tuple) else [value] for name, value in query.items()}
    return urlencode([(name, _as_text(each)) for name, values in listed.items() for each in values if each is not None])


def _as_text(value: object) -> str:
    return value.isoformat() if isinstance(value, date) else str(value)
