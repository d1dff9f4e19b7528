"""The feed, and the repeats that one of its rows folds."""

from typing import Any

from django.conf import settings
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.template.defaultfilters import pluralize
from django.views.decorators.http import require_POST

from console.accounts.access import principal_of, requires
from console.pages import params
from console.pages.replies import done
from notifications.outbox import retrying
from notifications.queries import deliveries, feed
from orchestration.principal import Right, Role
from orchestration.queries.paging import PAGE_SIZE

from .forms import EVENT_CHOICES, Filters


def page(request: HttpRequest) -> HttpResponse:
    who, filters = principal_of(request), Filters(request.GET)
    filters.is_valid()  # A value that is not valid filters nothing.
    newest = feed.series_ids(who, filters.series_filter(), params.page_request(request))
    ids, new = params.rows_to_show(request, newest.items)
    rows = feed.feed_rows(who, ids)
    context = {
        "rows": rows,
        "filters": filters.cleaned_data,
        "types": EVENT_CHOICES,
        "any_open": feed.any_unacknowledged(who, filters.series_filter()),
        "problems": deliveries.problems(who),
        "most_counted": deliveries.MOST_COUNTED,
    }
    return render(request, "notifications/feed.html", context | _shared_context(request, newest.next, new))


def repeats(request: HttpRequest, number: int) -> HttpResponse:
    who = principal_of(request)
    series = feed.get_series(who, number)
    newest = feed.repeat_ids(who, series, params.page_request(request))
    ids, new = params.rows_to_show(request, newest.items)
    context = {"series": series, "entries": feed.entries(who, ids)}
    return render(request, "notifications/series.html", context | _shared_context(request, newest.next, new))


@require_POST
@requires(Role.OPERATOR)
def try_again(request: HttpRequest, number: int) -> HttpResponse:
    return done(f"{retrying.try_again(number, principal_of(request)).destination.label}: trying again now.")


@require_POST
@requires(Role.OPERATOR)
def discard(request: HttpRequest, number: int) -> HttpResponse:
    count = retrying.discard_refused(number, principal_of(request))
    return done(f"Discarded {count:,} refused message{pluralize(count)}.")


def _shared_context(request: HttpRequest, older: int | None, new: int) -> dict[str, Any]:
    return {
        "older": older,
        "new": new,
        "page_size": PAGE_SIZE,
        "may_act": principal_of(request).may_somewhere(Right.OPERATE),
        "may_retry": principal_of(request).has_role(Role.OPERATOR),  # A retry covers the messages of all workflows.
        "mail_is_set_up": bool(settings.SMTP_URL),
    }
