"""Answers the polls of the busiest pages without making them again.

A page is made once for all viewers with the same rights. It is then reused for half a second, or for up to five while
nothing happens. This applies only to the polls that the browser's timer sends. A page load, and the refresh after a
click, are always made anew.
"""

from collections.abc import Callable
from functools import lru_cache
from hashlib import sha256
from time import time
from typing import Any, NamedTuple

from django.conf import settings
from django.core.cache.backends.locmem import LocMemCache
from django.http import HttpRequest, HttpResponse

from console.accounts.access import principal_of
from orchestration.operations.isolation import OUTAGE
from orchestration.queries.news import News, latest_news

from . import times

# These are names of URLs. What their polls show must depend on the viewer's rights, and not on who the viewer is.
SHARED_PAGES = {"monitor", "errors", "plan", "pulse"}
# These are in seconds. With the interval between polls, a page is at most two seconds behind a change.
KEPT_WHILE_BUSY, KEPT_WHILE_QUIET = 0.5, 5
NEWS_KEPT_FOR = 0.1
VIEWER_KEPT_FOR = 30  # This limits how late a poll notices that a sign-in has expired.
MADE_AT, SHOWN = "X-Made-At", "X-Shown"  # The browser sends the first header's value back in the second.

_pages = LocMemCache("polled pages", {"TIMEOUT": KEPT_WHILE_QUIET, "OPTIONS": {"MAX_ENTRIES": 100}})
_viewers = LocMemCache("polling viewers", {"TIMEOUT": VIEWER_KEPT_FOR, "OPTIONS": {"MAX_ENTRIES": 10_000}})


class Viewer(NamedTuple):
    name: str
    rights: str


class KeptPage(NamedTuple):
    content: bytes
    made_at: float
    news: News | None  # This is None if the page counts seconds, and so changes by itself.

    def is_current(self, news: News) -> bool:
        return self.news == news or time() - self.made_at < KEPT_WHILE_BUSY


class ReusePolledPages:
    """It stands before the check of the sign-in, which costs more than the rest of such a poll."""

    def __init__(self, get_response: Callable[[HttpRequest], HttpResponse]) -> None:
        self.get_response = get_response

    def __call__(self, request: HttpRequest) -> HttpResponse:
        began = time()
        times.shows_seconds.set(False)
        response = self.get_response(request)
        if _is_shared_poll(request) and response.status_code == 200 and MADE_AT not in response:
            response[MADE_AT] = repr(began)
            if news := getattr(request, "keep_page_with", None):
                # The page has the rights of this moment, which may be newer than those that were remembered.
                key = _key(request, _remember_viewer(request, news), news)
                _pages.set(key, KeptPage(response.content, began, None if times.shows_seconds.get() else news))
                _pages.delete(f"making-{key}")
        return response

    def process_view(self, request: HttpRequest, *_: Any) -> HttpResponse | None:
        if not _is_shared_poll(request) or (shown := _shown(request)) is None:
            return None
        try:
            news = _news(time() // NEWS_KEPT_FOR)
            viewer = _viewer(request, news)
        except OUTAGE:
            return None  # The usual path meets the same error, and explains it.
        if viewer is None:
            return None
        key = _key(request, viewer, news)
        page: KeptPage | None = _pages.get(key)
        # While one request makes a page anew, the others take the last one.
        if page and (page.is_current(news) or not _pages.add(f"making-{key}", True, KEPT_WHILE_BUSY)):
            if page.made_at <= shown:
                return HttpResponse(status=204)
            return HttpResponse(page.content, headers={MADE_AT: repr(page.made_at)})
        vars(request)["keep_page_with"] = news
        return None


@lru_cache(maxsize=1)
def _news(period: float) -> News:
    """The polls of one period share a query."""
    return latest_news()


def _is_shared_poll(request: HttpRequest) -> bool:
    is_poll = request.method == "GET" and request.headers.get("HX-Trigger") == "poller"
    return is_poll and request.resolver_match is not None and request.resolver_match.url_name in SHARED_PAGES


def _shown(request: HttpRequest) -> float | None:
    """Returns when the page that the browser shows was made, or None if it wants a new one."""
    try:
        return float(request.headers.get(SHOWN, ""))
    except ValueError:
        return None


def _viewer(request: HttpRequest, news: News) -> Viewer | None:
    """Returns None for somebody who is not signed in. A sign-out, and any change to a user or a team, is news."""
    viewer: Viewer | None = _viewers.get(_viewer_key(request, news))
    if viewer is None and request.user.is_authenticated:
        return _remember_viewer(request, news)
    return viewer


def _remember_viewer(request: HttpRequest, news: News) -> Viewer:
    who = principal_of(request)
    teams = [(each.team.name, each.right, sorted(each.workflow_ids)) for each in who.memberships]
    viewer = Viewer(who.name, _digest(who.role, teams))
    _viewers.set(_viewer_key(request, news), viewer)
    return viewer


def _viewer_key(request: HttpRequest, news: News) -> str:
    return _digest(request.COOKIES.get(settings.SESSION_COOKIE_NAME), news.last_general_action)


def _key(request: HttpRequest, viewer: Viewer, news: News) -> str:
    """Who may give an approval depends on the person, so while any waits, each viewer has a page of their own."""
    person = viewer.name if news.approvals_wait else None
    held_rows = request.headers.get("X-Rows")
    return _digest(request.get_full_path(), request.COOKIES.get("zone"), held_rows, viewer.rights, person)


def _digest(*values: object) -> str:
    return sha256(repr(values).encode()).hexdigest()
