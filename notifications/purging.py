"""Deletes notifications together with their orders."""

from collections import Counter
from collections.abc import Sequence
from datetime import timedelta

from django.conf import settings
from django.db.models import Exists, OuterRef, QuerySet

from orchestration.db import time

from .lock import exclusive
from .models import Delivery, DigestItem, Notification, Series

CHUNK = 500


def purge_for_orders(ids: Sequence[int]) -> None:
    while _delete_chunk(Notification.objects.filter(order__in=ids)):
        pass


def purge_without_order() -> bool:
    """Deletes old notifications that belong to no order, such as a lost workstation's. Returns whether more remain."""
    if not settings.KEEP_DAYS:
        return False
    return _delete_chunk(Notification.objects.filter(order=None, at__lt=time.now() - timedelta(settings.KEEP_DAYS)))


@exclusive
def _delete_chunk(notifications: QuerySet[Notification]) -> bool:
    """Returns whether more may remain."""
    chunk = list(notifications.values_list("id", "series", "acknowledged_at", named=True)[:CHUNK])
    if not chunk:
        return False
    ids = [each.id for each in chunk]
    items = DigestItem.objects.filter(notification__in=ids)
    digest_ids = set(items.values_list("delivery", flat=True))
    items.delete()
    Notification.objects.filter(id__in=ids).delete()
    Delivery.objects.filter(notification__in=ids).delete()
    Delivery.objects.filter(~Exists(DigestItem.objects.filter(delivery=OuterRef("id"))), id__in=digest_ids).delete()
    deleted = Counter(each.series for each in chunk)
    unacknowledged = Counter(each.series for each in chunk if not each.acknowledged_at)
    for series in Series.objects.filter(id__in=deleted):
        _shrink(series, deleted[series.id], unacknowledged[series.id])
    return len(chunk) == CHUNK


def _shrink(series: Series, deleted: int, unacknowledged: int) -> None:
    remaining = series.notifications.order_by("id")
    if not ((first := remaining.first()) and (last := remaining.last())):
        series.delete()
        return
    series.count, series.first_at, series.latest = series.count - deleted, first.at, last
    if not series.acknowledged_at:
        series.unacknowledged -= unacknowledged
        if not series.unacknowledged:
            series.copy_acknowledgement(last)
    series.save()
