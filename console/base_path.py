"""Serves the console below the path of ORCHMON_BASE_URL, such as /jobs.

Django's FORCE_SCRIPT_NAME covers `reverse`, `static` and `request.path`. This middleware covers the rest: it takes
the path off each request, and puts it before each link or redirect that was written from the root.
"""

import re
from collections.abc import Callable, Iterable, Iterator

from django.conf import settings
from django.core.exceptions import MiddlewareNotUsed
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.urls import URLPattern, URLResolver, get_resolver

from orchestration.refusals import Invalid

Handler = Callable[[HttpRequest], HttpResponseBase]

_URL_HEADERS = ("Location", "HX-Redirect", "HX-Push-Url", "HX-Replace-Url")
# Users' text reaches a page with its < escaped, so nothing that they wrote can match as a tag.
_TAG = re.compile(r"<[a-z][^<>]*>")
_URL_ATTRIBUTE = re.compile(r'(\s(?:href|src|action|formaction|hx-get|hx-post|hx-push-url)=")(/[^"]*)')


def serve_below_base_path(inner: Handler) -> Handler:
    if not settings.BASE_PATH:
        raise MiddlewareNotUsed
    if (first := settings.BASE_PATH.split("/")[1]) in {"static", "healthz", *_first_parts(get_resolver().url_patterns)}:
        raise Invalid(f"The path of ORCHMON_BASE_URL may not begin with /{first}, because the console uses that.")

    def handle(request: HttpRequest) -> HttpResponseBase:
        # A proxy may pass the path on or take it off, and a health check comes without it.
        if _has_base_path(request.path_info):
            request.path_info = request.path_info.removeprefix(settings.BASE_PATH) or "/"
            request.path = settings.BASE_PATH + request.path_info
        response = inner(request)
        for header in _URL_HEADERS:
            if header in response:
                response[header] = _with_base_path(response[header])
        if isinstance(response, HttpResponse) and response.get("Content-Type", "").startswith("text/html"):
            response.content = _TAG.sub(_rewrite_tag, response.text)
            response["Content-Length"] = len(response.content)
        return response

    return handle


def _first_parts(patterns: Iterable[URLPattern | URLResolver]) -> Iterator[str]:
    for each in patterns:
        if route := str(each.pattern):
            yield route.removeprefix("^").partition("/")[0]
        elif isinstance(each, URLResolver):
            yield from _first_parts(each.url_patterns)


def _rewrite_tag(tag: re.Match[str]) -> str:
    return _URL_ATTRIBUTE.sub(lambda attribute: attribute[1] + _with_base_path(attribute[2]), tag[0])


def _with_base_path(url: str) -> str:
    is_from_the_root = url.startswith("/") and not url.startswith("//")
    return settings.BASE_PATH + url if is_from_the_root and not _has_base_path(url) else url


def _has_base_path(url: str) -> bool:
    """This is never in doubt, because a base path may not begin like one of the console's own paths."""
    return url == settings.BASE_PATH or url.startswith((f"{settings.BASE_PATH}/", f"{settings.BASE_PATH}?"))
