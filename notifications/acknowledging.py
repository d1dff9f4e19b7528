"""A person says that they have seen it. The first acknowledgement stands."""

from collections import Counter
from collections.abc import Collection
from typing import Any

from django.db.models import Count, Exists, Min, OuterRef, QuerySet

from orchestration.db import time
from orchestration.db.sql import LARGEST_ID
from orchestration.engine.variables import check_text
from orchestration.refusals import NotFound, TooLarge

from .lock import exclusive
from .models import Notification, Series
from .models.feed import OPEN

LONGEST_COMMENT, MOST_AT_ONCE, CHUNK = 1000, 10_000, 2000


@exclusive
def acknowledge(ids: Collection[int], actor: str, comment: str = "") -> list[int]:
    """Single notifications, all or none. Returns those that had no acknowledgement yet."""
    mark = _mark(actor, comment)
    if len(ids) > MOST_AT_ONCE:
        raise TooLarge(f"At most {MOST_AT_ONCE:,} notifications can be acknowledged at once.")
    storable = [number for number in ids if 0 < number <= LARGEST_ID]
    columns = "id", "series", "acknowledged_at", "series__acknowledged_at"
    found = list(Notification.objects.filter(id__in=storable).order_by("id").values_list(*columns))
    if missing := set(ids) - {number for number, *_ in found}:
        raise NotFound(f"There is no notification {min(missing)}.")
    fresh = {number: series for number, series, own, shared in found if not (own or shared)}
    Notification.objects.filter(id__in=fresh).update(**mark)
    counts = Counter(fresh.values())
    for series in Series.objects.filter(id__in=counts):
        left = series.unacknowledged - counts[series.id]
        Series.objects.filter(id=series.id).update(unacknowledged=left, **({} if left else mark))
    return list(fresh)


def acknowledge_series(chosen: QuerySet[Series], actor: str, comment: str = "", until: int = LARGEST_ID) -> int:
    """Whole rows of the feed, however many repeats they fold. Returns how many notifications that settled.

    Repeats after the notification `until` stay open, in a row of their own.
    """
    due = Notification.objects.filter(OPEN, series=OuterRef("id"), id__lte=until)
    total = 0
    while counts := _acknowledge_chunk(chosen.filter(OPEN, Exists(due)), until, _mark(actor, comment)):
        total += sum(counts)
    return total


@exclusive
def _acknowledge_chunk(chosen: QuerySet[Series], until: int, mark: dict[str, Any]) -> list[int]:
    counts = dict(chosen.values_list("id", "unacknowledged")[:CHUNK])
    settled = Series.objects.filter(id__in=counts)
    settled.update(unacknowledged=0, **mark)
    for series in settled.filter(latest_id__gt=until):
        counts[series.id] -= _split(series, until)
    return list(counts.values())


def _split(series: Series, until: int) -> int:
    """Moves the repeats after `until` to a new, open series. Returns how many of them are unacknowledged."""
    later = series.notifications.filter(id__gt=until)
    figures = later.aggregate(count=Count("id"), unacknowledged=Count("id", filter=OPEN), first_at=Min("at"))
    if not figures["unacknowledged"]:
        return 0
    rest = Series.objects.create(cause=series.cause, latest_id=series.latest_id, **series.topic, **figures)
    later.update(series=rest)
    series.count, series.latest = series.count - rest.count, series.notifications.latest("id")
    series.save()
    return rest.unacknowledged


def _mark(actor: str, comment: str) -> dict[str, Any]:
    check_text("The comment", comment, LONGEST_COMMENT)
    return {"acknowledged_at": time.now(), "acknowledged_by": actor, "comment": comment.strip()}
