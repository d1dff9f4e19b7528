"""The outbox's transactions. None of them lasts while anything is being sent."""

import logging
from collections.abc import Mapping
from datetime import datetime, timedelta

from django.conf import settings
from django.db.models import F

from notifications.failures import Undelivered
from notifications.lock import exclusive
from notifications.models import Delivery, Destination
from orchestration.db import sql, time

from .courier import holds_up_the_rest

log = logging.getLogger(__name__)
State = Delivery.State
LONGEST_WAIT = 300  # seconds between attempts at one message
LONGEST_PAUSE = 8  # seconds that a failure keeps a destination's other messages waiting
DUE = (
    "SELECT key FROM notifications_destination AS place WHERE free_at <= %s AND"
    " (SELECT min(due_at) FROM notifications_delivery WHERE destination_id = place.key AND due_at IS NOT NULL) <= %s"
)


def due() -> list[str]:
    """The destinations that have a message due and no holder."""
    now = time.stamp(time.seconds())
    return [key for (key,) in sql.query(DUE, now, now)]


@exclusive
def take(key: str, token: str, most: int) -> list[Delivery]:
    """Leases the destination and returns its next messages; none if another worker was quicker."""
    now = time.now()
    free = Destination.objects.filter(key=key, free_at__lte=now)
    messages = Delivery.objects.filter(destination=key, due_at__lte=now).select_related("notification__series")
    batch = list(messages.order_by("due_at", "id")[:most])
    if not (batch and free.update(holder=token, free_at=_lease_from(now))):
        return []
    for digest in batch:
        if digest.state == State.COLLECTING:
            digest.state, digest.planned_at = State.WAITING, now
            digest.save(update_fields=["state", "planned_at"])
    return batch


@exclusive
def drop(key: str, batch: list[Delivery]) -> None:
    """For a channel that was removed, and so no longer counts as failing."""
    Destination.objects.filter(key=key).update(failures=0, error="")
    Delivery.objects.filter(id__in=[each.id for each in batch]).update(state=State.DROPPED, due_at=None)


@exclusive
def report(key: str, token: str, outcomes: Mapping[int, Undelivered | None], leaving: bool) -> bool:
    """Stores what became of the messages, and renews or gives up the lease. False if that had lapsed and been taken."""
    now, destination = time.now(), Destination.objects.get(key=key)
    sent = Delivery.objects.filter(id__in=[number for number, failure in outcomes.items() if not failure])
    sent.update(state=State.SENT, sent_at=now, due_at=None, error="", unreached=None, attempts=F("attempts") + 1)
    for number, failure in outcomes.items():
        if failure:
            _note_failure(number, failure, now)
        _note_health(destination, failure)
    if destination.holder != token:
        return False
    destination.free_at = _lease_from(now)
    if leaving:
        down = any(map(holds_up_the_rest, outcomes.values()))
        pause = _backoff(destination.failures - 1, LONGEST_PAUSE) if down else timedelta()
        destination.holder, destination.free_at = "", now + pause
    destination.save()
    return True


def _note_failure(number: int, failure: Undelivered, now: datetime) -> None:
    if delivery := Delivery.objects.filter(id=number, state=State.WAITING).first():
        delivery.attempts += 1
        delivery.error, delivery.unreached = str(failure), failure.unreached or delivery.unreached
        delivery.due_at = now + _backoff(delivery.attempts, LONGEST_WAIT)
        if failure.for_good:
            delivery.state, delivery.due_at = State.REFUSED, None
        delivery.save()


def _note_health(destination: Destination, failure: Undelivered | None) -> None:
    if failure and (failure.for_good or not destination.failures):
        log.warning("%s: %s", destination.label, failure)
    if failure and not failure.for_good:
        destination.failures, destination.error = destination.failures + 1, str(failure)
    else:
        destination.failures, destination.error = 0, ""


def _lease_from(now: datetime) -> datetime:
    return now + timedelta(seconds=settings.LEASE_SECONDS)


def _backoff(failures: int, longest: int) -> timedelta:
    return timedelta(seconds=min(2 ** min(failures, 20), longest))
