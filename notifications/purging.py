"""Notifications are kept as long as their orders."""

from collections import Counter
from collections.abc import Sequence
from datetime import timedelta

from django.conf import settings
from django.db.models import Exists, OuterRef, QuerySet

from orchestration.db import time

from .lock import exclusive
from .models import Delivery, Notification, Series

CHUNK = 500


def forget_orders(ids: Sequence[int]) -> None:
    while _forget_some(Notification.objects.filter(order__in=ids)):
        pass


def forget_the_orderless() -> bool:
    """Such as a lost workstation's. True if there may be more."""
    if not settings.KEEP_DAYS:
        return False
    return _forget_some(Notification.objects.filter(order=None, at__lt=time.now() - timedelta(settings.KEEP_DAYS)))


@exclusive
def _forget_some(notifications: QuerySet[Notification]) -> bool:
    gone = list(notifications.values_list("id", "series", "mail", "acknowledged_at")[:CHUNK])
    if not gone:
        return False
    ids, series_ids, mail_ids, _ = zip(*gone, strict=True)
    Notification.objects.filter(id__in=ids).delete()
    Delivery.objects.filter(notification__in=ids).delete()
    emptied = ~Exists(Notification.objects.filter(mail=OuterRef("id")))
    Delivery.objects.filter(emptied, id__in=set(mail_ids)).delete()
    counts, unseen = Counter(series_ids), Counter(series for _, series, _, seen in gone if not seen)
    for series in Series.objects.filter(id__in=counts):
        _shrink(series, counts[series.id], unseen[series.id])
    return len(gone) == CHUNK


def _shrink(series: Series, count: int, unacknowledged: int) -> None:
    left = series.notifications.order_by("id")
    if not ((first := left.first()) and (last := left.last())):
        series.delete()
        return
    series.count, series.first_at, series.latest = series.count - count, first.at, last
    if not series.acknowledged_at:
        series.unacknowledged -= unacknowledged
        if not series.unacknowledged:
            series.acknowledge_like(last)
    series.save()
