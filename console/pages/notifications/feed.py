"""The feed, and the repeats that one of its rows folds."""

from typing import Any, TypeVar

from django.conf import settings
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_POST

from console.accounts.access import requires, signed_in
from console.models import Role
from console.pages.replies import done
from notifications import feed
from notifications.models import Notification, Series
from notifications.outbox import retrying
from orchestration.refusals import NotFound

from .forms import EVENT_CHOICES, Filters

PAGE = 50
Row = TypeVar("Row", Series, Notification)


def page(request: HttpRequest) -> HttpResponse:
    filters = Filters(request.GET)
    filters.is_valid()  # what is not valid filters nothing
    rows, paging = _page(request, filters.series(), "latest_id", filters.cleaned_data.get("before"))
    latest = Notification.objects.in_bulk([row.latest_id for row in rows])  # a join would cost the index's order
    rows = [row for row in rows if row.latest_id in latest]  # a purge may have come between
    context = {
        "rows": list(zip(rows, feed.entries([latest[row.latest_id] for row in rows]), strict=True)),
        "filters": filters.cleaned_data,
        "types": EVENT_CHOICES,
        "any_open": any(not row.acknowledged_at for row in rows),
        "outages": feed.outages(),
        "most_counted": feed.MOST_COUNTED,
    }
    return render(request, "notifications/feed.html", context | paging | _common(request))


def repeats(request: HttpRequest, number: int) -> HttpResponse:
    series = Series.objects.filter(id=number).first()
    if series is None:
        raise NotFound("These notifications are no longer kept.")
    filters = Filters(request.GET)
    filters.is_valid()
    rows, paging = _page(request, series.notifications.order_by("-id"), "id", filters.cleaned_data.get("before"))
    for row in rows:
        row.series = series
    context = {"series": series, "entries": feed.entries(rows)}
    return render(request, "notifications/series.html", context | paging | _common(request))


@require_POST
@requires(Role.OPERATOR)
def try_again(request: HttpRequest, number: int) -> HttpResponse:
    return done(f"{retrying.try_again(number).destination.label}: trying again now.")


def _common(request: HttpRequest) -> dict[str, bool]:
    return {"may_act": signed_in(request).has_role(Role.OPERATOR), "mail_is_set_up": bool(settings.SMTP_URL)}


def _page(request: HttpRequest, rows: QuerySet[Row], key: str, before: int | None) -> tuple[list[Row], dict[str, Any]]:
    """While the viewer works with the rows, they stay as they are, and new ones are only counted."""
    found = list((rows.filter(**{f"{key}__lt": before}) if before else rows)[: PAGE + 1])
    older = getattr(found[PAGE - 1], key) if len(found) > PAGE else None
    held = [
        int(each) for each in request.headers.get("X-Rows", "").split(",")[:PAGE] if each.isdecimal() and len(each) < 19
    ]
    if not held:
        return found[:PAGE], {"older": older}
    kept = rows.model._default_manager.in_bulk(held)
    new = sum(row.id not in kept for row in found[:PAGE])
    return [kept[number] for number in held if number in kept], {"older": older, "new": new, "page_size": PAGE}
