"""Folds new notifications into the feed, and puts their messages into the outbox."""

from collections import defaultdict
from collections.abc import Collection
from datetime import datetime

from orchestration.causes import pattern_of
from orchestration.db import time

from . import channels, digests, restart_rules
from .keys import key_of
from .lock import exclusive
from .mail.recipients import recipients_of
from .models import Delivery, Destination, Notification, Series
from .models.feed import OPEN
from .settings import policy
from .settings.policy import Policy

BATCH_SIZE = 500


def route() -> bool:
    """Routes one batch. Returns whether more may be waiting."""
    # The ordering makes the database use the index of unrouted notifications.
    if not Notification.objects.filter(series=None).order_by("id").values_list("id")[:1]:
        return False
    settings = policy.current()
    # This may have to import Apprise, which takes too long to do while holding the lock.
    chats = {channels.key(each) for each in settings.general.channels if channels.gets_digests(each)}
    return _route_batch(settings.revision, chats)


@exclusive
def _route_batch(revision: str, chats: Collection[str]) -> bool:
    settings, now = policy.current(), time.now()
    if settings.revision != revision:
        return True  # The channels may have changed since `chats` was worked out, so the caller begins again.
    batch = list(Notification.objects.filter(series=None).order_by("id")[:BATCH_SIZE])
    restart_rules.note_watching_rules(batch)
    _add_to_series(batch)
    labels = _queue_mail(batch, settings, now) | _queue_for_channels(batch, settings, chats, now)
    used = [Destination(key=key, label=label, free_at=now) for key, label in labels.items()]
    Destination.objects.bulk_create(used, ignore_conflicts=True)
    return len(batch) == BATCH_SIZE


def _add_to_series(batch: list[Notification]) -> None:
    by_cause = defaultdict(list)
    for notification in batch:
        by_cause[_cause_key(notification)].append(notification)
    open_series = {series.cause: series for series in Series.objects.filter(OPEN, cause__in=by_cause)}
    for cause, repeats in by_cause.items():
        first, last = repeats[0], repeats[-1]
        series = open_series.get(cause) or Series(cause=cause, first_at=first.at, latest_id=first.id, **first.topic)
        series.count += len(repeats)
        series.unacknowledged += sum(not each.acknowledged_at for each in repeats)
        series.latest_id = max(series.latest_id, last.id)
        if not series.unacknowledged:  # All of them were acknowledged before they were routed.
            series.copy_acknowledgement(last)
        series.save()
        Notification.objects.filter(id__in=[each.id for each in repeats]).update(series=series)


def _cause_key(notification: Notification) -> str:
    # Without an order the text is our own, and what varies in it matters, such as which workstation was lost.
    cause = notification.signature or (pattern_of(notification.text) if notification.order else notification.text)
    return key_of(*notification.topic.values(), cause)


def _queue_mail(batch: list[Notification], settings: Policy, now: datetime) -> dict[str, str]:
    """Returns the label of the mail destination by its key, if it was used."""
    by_topic, recipients = defaultdict(list), {}
    for notification in batch:
        if mail := settings.mail_for(notification):
            topic = digests.topic_of(notification, recipients_of(mail))
            by_topic[topic].append(notification)
            recipients[topic] = recipients_of(mail)
    for topic, notifications in by_topic.items():
        digests.gather(notifications, topic, Destination.MAIL, recipients[topic], now)
    return {Destination.MAIL: "Mail"} if by_topic else {}


def _queue_for_channels(
    batch: list[Notification], settings: Policy, chats: Collection[str], now: datetime
) -> dict[str, str]:
    """Returns the label of each destination that was used, by its key."""
    keys = {channel: channels.key(channel) for channel in settings.general.channels}
    used, single_messages, by_topic = set[str](), [], defaultdict(list)
    for notification in batch:
        # Two channels may have the same target, which then gets the notification once.
        for key in dict.fromkeys(
            keys[each] for each in settings.channels_for(notification.type, notification.workflow)
        ):
            used.add(key)
            if key in chats:
                by_topic[key, digests.topic_of(notification, key)].append(notification)
            else:
                single_messages.append(_message_about(notification, key, now))
    Delivery.objects.bulk_create(single_messages)
    for (key, topic), notifications in by_topic.items():
        digests.gather(notifications, topic, key, None, now)
    return {key: channels.label(channel) for channel, key in keys.items() if key in used}


def _message_about(notification: Notification, destination: str, now: datetime) -> Delivery:
    state = Delivery.State.WAITING
    return Delivery(
        destination_id=destination, notification_id=notification.id, state=state, planned_at=now, due_at=now
    )
