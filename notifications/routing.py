"""Folds new notifications into the feed, and puts their messages in the outbox."""

from collections import defaultdict
from datetime import datetime

from orchestration.causes import pattern_of
from orchestration.db import sql, time
from orchestration.db.writes import Insert, Row, Update, flush

from . import channels
from .keys import key_of
from .lock import exclusive
from .mail import digests
from .models import Delivery, Destination, Notification, Series
from .models.feed import OPEN
from .settings import policy

BATCH = 500
MARK_ROUTED, ADD_DELIVERIES = Update(Notification), Insert(Delivery)
ANY_UNROUTED = "SELECT id FROM notifications_notification WHERE series_id IS NULL ORDER BY id LIMIT 1"


def route() -> bool:
    """One batch. True if more may be waiting."""
    return bool(sql.query(ANY_UNROUTED)) and _route_batch() == BATCH


@exclusive
def _route_batch() -> int:
    batch = list(Notification.objects.filter(series=None).order_by("id")[:BATCH])
    settings, now = policy.current(), time.now()
    _fold(batch)
    digests.address(batch, settings, now)
    labels, messages = _for_channels(batch, settings, now)
    if any(each.mail_id for each in batch):
        labels[Destination.MAIL] = "Mail"
    used = [Destination(key=key, label=label, free_at=now) for key, label in labels.items()]
    Destination.objects.bulk_create(used, ignore_conflicts=True)
    routed = [{"id": each.id, "series_id": each.series_id, "mail_id": each.mail_id} for each in batch]
    flush({MARK_ROUTED: routed, ADD_DELIVERIES: messages})
    return len(batch)


def _fold(batch: list[Notification]) -> None:
    by_cause = defaultdict(list)
    for notification in batch:
        by_cause[_cause(notification)].append(notification)
    begun = {series.cause: series for series in Series.objects.filter(OPEN, cause__in=by_cause)}
    for cause, repeats in by_cause.items():
        series = begun.get(cause) or _begin(cause, repeats[0])
        series.count += len(repeats)
        series.unacknowledged += sum(not each.acknowledged_at for each in repeats)
        series.latest_id = max(series.latest_id, repeats[-1].id)
        if not series.unacknowledged:  # they were acknowledged before they got here
            series.acknowledge_like(repeats[-1])
        series.save()
        for notification in repeats:
            notification.series_id = series.id


def _cause(notification: Notification) -> str:
    # Without an order, the text is the product's own, and what varies in it matters: which workstation was lost.
    gist = notification.signature or (pattern_of(notification.text) if notification.order else notification.text)
    return key_of(*notification.topic.values(), gist)


def _begin(cause: str, first: Notification) -> Series:
    return Series(cause=cause, first_at=first.at, latest_id=first.id, **first.topic)


def _for_channels(
    batch: list[Notification], settings: policy.Policy, now: datetime
) -> tuple[dict[str, str], list[Row]]:
    """The label of each channel that is used, by its key, and the messages."""
    known = {channel: (channels.key(channel), channels.label(channel)) for channel in settings.general.channels}
    stamp = time.stamp(now.timestamp())
    due: Row = {"state": Delivery.State.WAITING.value, "planned_at": stamp, "due_at": stamp}
    labels, messages = dict[str, str](), list[Row]()
    for notification in batch:
        # Two channels may name one place, which then hears of it once.
        reached = dict(known[each] for each in settings.channels_for(notification.type, notification.workflow))
        labels |= reached
        messages += [due | {"destination_id": key, "notification_id": notification.id} for key in reached]
    return labels, messages
