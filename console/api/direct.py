"""Calls the API without a web server, for a command that has the database.

Ninja takes a while to build each call, so a command loads only the module that has its call.
"""

from collections.abc import Iterable
from contextlib import suppress
from functools import cache

from django.http import HttpResponse, QueryDict
from django.urls import Resolver404, ResolverMatch, URLResolver
from django.urls.resolvers import RoutePattern

from console.accounts.access import CommandRequest
from console.problems import explain
from orchestration.db.schema import outage
from orchestration.operations.isolation import OUTAGE, forget_connection
from orchestration.principal import Principal
from orchestration.refusals import Refusal

from .building import MODULES, build_api


class DatabaseAway(Exception):
    """The next call connects anew."""


def call(principal: Principal, method: str, path: str, query: str, body: bytes) -> tuple[int, Iterable[bytes]]:
    """Returns the status and the body that the same call would get over HTTP. `path` is below /api/v1."""
    request = CommandRequest(principal, body)
    request.method, request.GET = method, QueryDict(query)
    request.path = request.path_info = f"/api/v1{path}"
    request.resolver_match = match = _resolve(path)
    try:
        response = match.func(request, **match.kwargs)
    except Refusal as refusal:
        response = explain(request, refusal)
    except OUTAGE as error:
        forget_connection()
        raise DatabaseAway(outage(error)) from None
    return response.status_code, [response.content] if isinstance(response, HttpResponse) else response


def _resolve(path: str) -> ResolverMatch:
    """Tries the module that is named like the path first, such as `orders` for /orders/17."""
    first_word = path.split("/")[1]
    for module in sorted(MODULES, key=lambda name: name != first_word):
        with suppress(Resolver404):
            return _resolver(module).resolve(path)
    raise LookupError(f"The API has no {path}")


@cache
def _resolver(module: str) -> URLResolver:
    patterns, *_ = build_api([module]).urls
    return URLResolver(RoutePattern("/"), patterns)
