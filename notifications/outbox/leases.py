"""The outbox's transactions. None of them stays open while a message is being sent."""

import logging
from collections.abc import Mapping
from datetime import datetime, timedelta

from django.conf import settings
from django.db.models import F, OuterRef, Subquery

from notifications.failures import DeliveryError
from notifications.lock import exclusive
from notifications.mail.recipients import readdress
from notifications.models import Delivery, Destination
from notifications.settings import policy
from orchestration.db import time

log = logging.getLogger(__name__)
State = Delivery.State

LONGEST_RETRY_DELAY = 300  # At most so many seconds lie between two attempts at one message.
LONGEST_PAUSE = 8  # A failure keeps the destination's other messages waiting for at most so many seconds.


def due() -> list[str]:
    """Returns the keys of the destinations that have a message due, and that nobody holds."""
    now = time.now()
    unsent = Delivery.objects.filter(destination=OuterRef("key"), due_at__isnull=False)
    free = Destination.objects.filter(free_at__lte=now)
    with_due_time = free.alias(first_due=Subquery(unsent.order_by("due_at").values("due_at")[:1]))
    return list(with_due_time.filter(first_due__lte=now).values_list("key", flat=True))


@exclusive
def take(key: str, token: str, limit: int) -> list[Delivery]:
    """Leases the destination and returns its next messages. Returns none if another worker was quicker.

    A mail that has no recipient left is returned too, but is no longer `WAITING`.
    """
    now = time.now()
    free = Destination.objects.filter(key=key, free_at__lte=now)
    messages = Delivery.objects.filter(destination=key, due_at__lte=now).select_related("notification__series")
    batch = list(messages.order_by("due_at", "id")[:limit])
    if not (batch and free.update(holder=token, free_at=_lease_end(now))):
        return []
    for digest in batch:
        if digest.state == State.COLLECTING:
            digest.state, digest.planned_at = State.WAITING, now
            digest.save(update_fields=["state", "planned_at"])
    if key == Destination.MAIL:
        current = policy.current()
        for mail in batch:
            if item := mail.items.select_related("notification").order_by("notification").first():
                readdress(mail, item.notification, current)
                mail.save()
    return batch


@exclusive
def report(key: str, token: str, results: Mapping[int, DeliveryError | None], release: bool) -> bool:
    """Stores what became of the messages, and renews or releases the lease.

    Returns False if the lease had lapsed and another worker has taken it.
    """
    now, destination = time.now(), Destination.objects.get(key=key)
    sent = Delivery.objects.filter(id__in=[id for id, failure in results.items() if not failure])
    sent.update(state=State.SENT, sent_at=now, due_at=None, error="", unreached=None, attempts=F("attempts") + 1)
    for id, failure in results.items():
        if failure:
            _store_failure(id, failure, now)
        _count_failures(destination, failure)
    if destination.holder != token:
        return False
    destination.free_at = _lease_end(now)
    if release:
        is_down = any(failure and failure.affects_all_messages for failure in results.values())
        pause = _backoff(destination.failures - 1, LONGEST_PAUSE) if is_down else timedelta()
        destination.holder, destination.free_at = "", now + pause
    destination.save()
    return True


def _store_failure(id: int, failure: DeliveryError, now: datetime) -> None:
    if delivery := Delivery.objects.filter(id=id, state=State.WAITING).first():
        delivery.attempts += 1
        delivery.error, delivery.unreached = str(failure), failure.unreached or delivery.unreached
        delivery.due_at = now + _backoff(delivery.attempts, LONGEST_RETRY_DELAY)
        if failure.permanent:
            delivery.state, delivery.due_at = State.REFUSED, None
        delivery.save()


def _count_failures(destination: Destination, failure: DeliveryError | None) -> None:
    """Logs each refusal, but of temporary failures only the first in a row."""
    if failure and (failure.permanent or not destination.failures):
        log.warning("%s: %s", destination.label, failure)
    destination.failures = destination.failures + 1 if failure and not failure.permanent else 0


def _lease_end(now: datetime) -> datetime:
    return now + timedelta(seconds=settings.LEASE_SECONDS)


def _backoff(failures: int, longest: int) -> timedelta:
    return timedelta(seconds=min(2 ** min(failures, 20), longest))
