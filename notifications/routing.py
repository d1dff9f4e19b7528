"""Folds new notifications into the feed, and puts their messages into the outbox."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from datetime import datetime

from django.db.models import Q

from orchestration.causes import pattern_of
from orchestration.db import time
from orchestration.queries.plan.costs import delays_of_messages

from . import channels, digests, restart_rules
from .keys import key_of
from .lock import exclusive
from .mail.recipients import recipients_of
from .models import Delivery, Destination, DigestItem, Notification, Series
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
    return _route_batch(settings.revision, _chats(settings), delays_of_messages())


def reroute(removed_key: str) -> None:
    """Drops a batch of a removed channel's unsent messages, and gives their notifications to its replacement.

    That is any channel which asks for such a notification and has no message about it yet.
    """
    settings = policy.current()
    _reroute_batch(removed_key, settings.revision, _chats(settings))


def _chats(settings: Policy) -> set[str]:
    """Returns the keys of the chats. It may have to import Apprise, which takes too long while holding the lock."""
    return {channels.key(each) for each in settings.general.channels if channels.gets_digests(each)}


@exclusive
def _route_batch(revision: str, chats: Collection[str], delays: Mapping[str, float]) -> bool:
    settings, now = policy.current(), time.now()
    if settings.revision != revision:
        return True  # The channels may have changed since `chats` was worked out, so the caller begins again.
    batch = list(Notification.objects.filter(series=None).order_by("id")[:BATCH_SIZE])
    restart_rules.note_watching_rules(batch)
    _add_to_series(batch)
    labels = _queue_mail(batch, settings, now, delays) | _queue_for_channels(batch, settings, chats, now)
    _add_destinations(labels, now)
    return len(batch) == BATCH_SIZE


@exclusive
def _reroute_batch(removed_key: str, revision: str, chats: Collection[str]) -> None:
    settings, now = policy.current(), time.now()
    if settings.revision != revision or removed_key in map(channels.key, settings.general.channels):
        return  # The channels have changed meanwhile. The messages stay due, so the next round looks again.
    unsent = Delivery.objects.filter(destination=removed_key, due_at__isnull=False)
    ids = list(unsent.order_by("due_at", "id").values_list("id", flat=True)[:BATCH_SIZE])
    messages = Delivery.objects.filter(id__in=ids)
    in_digests = DigestItem.objects.filter(delivery__in=ids).values("notification")
    notifications = Notification.objects.filter(Q(id__in=messages.values("notification")) | Q(id__in=in_digests))
    messages.update(state=Delivery.State.DROPPED, due_at=None, error="")
    Destination.objects.filter(key=removed_key).update(failures=0)

    others = Delivery.objects.exclude(state=Delivery.State.DROPPED)
    served = {
        *others.filter(notification__in=notifications).values_list("notification", "destination"),
        *others.filter(items__notification__in=notifications).values_list("items__notification", "destination"),
    }
    _add_destinations(_queue_for_channels(list(notifications.order_by("id")), settings, chats, now, served), now)


def _add_destinations(labels: dict[str, str], now: datetime) -> None:
    used = [Destination(key=key, label=label, free_at=now) for key, label in labels.items()]
    Destination.objects.bulk_create(used, ignore_conflicts=True)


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


def _queue_mail(
    batch: list[Notification], settings: Policy, now: datetime, delays: Mapping[str, float]
) -> dict[str, str]:
    """Returns the label of the mail destination by its key, if it was used."""
    by_topic, recipients = defaultdict(list), {}
    for notification in batch:
        if mail := settings.mail_for(notification):
            topic = digests.topic_of(notification, recipients_of(mail))
            by_topic[topic].append(notification)
            recipients[topic] = recipients_of(mail)
    for topic, notifications in by_topic.items():
        first = notifications[0]
        delay = delays.get(first.workflow, 0) if first.is_failure else 0
        digests.gather(notifications, topic, Destination.MAIL, recipients[topic], now, delay)
    return {Destination.MAIL: "Mail"} if by_topic else {}


def _queue_for_channels(
    batch: list[Notification],
    settings: Policy,
    chats: Collection[str],
    now: datetime,
    served: Collection[tuple[int | None, str]] = (),
) -> dict[str, str]:
    """Returns the label of each destination that was used, by its key.

    `served` holds the pairs of a notification's id and a destination's key that have a message already.
    """
    keys = {channel: channels.key(channel) for channel in settings.general.channels}
    used, single_messages, by_topic = set[str](), [], defaultdict(list)
    for notification in batch:
        # Two channels may have the same target, which then gets the notification once.
        for key in dict.fromkeys(
            keys[each] for each in settings.channels_for(notification.type, notification.workflow)
        ):
            if (notification.id, key) in served:
                continue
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
