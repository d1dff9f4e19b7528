"""Starts this worker's senders, and stores their results."""

import logging
import threading
import time
from collections.abc import Callable
from functools import partial

from django.conf import settings

from notifications import channels, chat, routing
from notifications.failures import DeliveryError, cause_of
from notifications.mail import server
from notifications.models import Delivery, Destination
from notifications.records import Record
from notifications.settings import policy
from orchestration.operations.isolation import OUTAGE

from . import leases
from .sender import Sender, SendTask

log = logging.getLogger(__name__)

MAILS_AT_ONCE, MESSAGES_AT_ONCE = 20, 200
# Most new senders finish within so many seconds. Their results are then stored at once, so a crash repeats little.
QUICK_SEND_SECONDS = 0.2
STOP_SECONDS = 5  # A stopping worker waits this long for the messages that are being sent.
RENEWAL_SHARE = 0.25  # A lease is renewed when this share of it has passed.

_senders: dict[str, Sender] = {}  # The keys are those of destinations.
_lock, _stopping = threading.Lock(), threading.Event()


def send_due() -> bool:
    """Starts a sender for each destination with due messages. Returns whether one finished, so more may be due."""
    with _lock:
        if _stopping.is_set():
            return False
        due = [key for key in leases.due() if key not in _senders and (settings.SMTP_URL or key != Destination.MAIL)]
        started = [sender for key in due if (sender := _start_sender(key))]
        return _collect_results(started, QUICK_SEND_SECONDS)


def stop() -> None:
    """Stores what has been sent and frees the destinations, so that a worker's clean stop repeats nothing."""
    _stopping.set()
    with _lock:
        for sender in _senders.values():
            sender.stop_requested = True
        _collect_results(list(_senders.values()), STOP_SECONDS)


def _start_sender(key: str) -> Sender | None:
    sender = Sender(key)
    batch = leases.take(key, sender.token, MAILS_AT_ONCE if key == Destination.MAIL else MESSAGES_AT_ONCE)
    if not batch:
        return None
    sender.tasks = _tasks_for(key, [message for message in batch if message.state == Delivery.State.WAITING])
    sender.start()
    _senders[key] = sender
    return sender


def _tasks_for(key: str, batch: list[Delivery]) -> dict[int, SendTask]:
    """Reads all that the messages need from the database, because a sender has no connection to it."""
    if key == Destination.MAIL:
        return {mail.id: _prepare(_mail_task, mail) for mail in batch}
    channel = next((each for each in policy.current().general.channels if channels.key(each) == key), None)
    if channel is None:
        routing.reroute(key)
        return {}
    try:
        endpoint = channels.endpoint_of(channel)
    except DeliveryError as failure:
        return {message.id: partial(_fail, failure) for message in batch}
    return {message.id: _prepare(partial(_channel_task, endpoint), message) for message in batch}


def _mail_task(mail: Delivery) -> SendTask:
    from notifications.mail import messages  # A worker that sends no mail saves the memory for this.

    return partial(server.send, messages.compose(mail), mail.unreached or [])


def _channel_task(endpoint: channels.Endpoint, message: Delivery) -> SendTask:
    return partial(endpoint.send, Record.of(message.notification) if message.notification else chat.compose(message))


def _prepare(make_task: Callable[[Delivery], SendTask], message: Delivery) -> SendTask:
    """A message that cannot be written fails alone, and does not block those behind it."""
    try:
        return make_task(message)
    except OUTAGE:
        raise
    except Exception as error:
        log.exception("Message %s could not be written", message.id)
        return partial(_fail, DeliveryError(f"The message could not be written: {cause_of(error)}", permanent=True))


def _fail(failure: DeliveryError) -> None:
    raise failure


def _collect_results(awaited: list[Sender], seconds: float) -> bool:
    """Waits for `awaited`, then stores the results of all senders. Returns whether any sender has finished."""
    deadline = time.monotonic() + seconds
    for sender in awaited:
        sender.join(deadline - time.monotonic())
    finished = [sender for sender in list(_senders.values()) if _store_results(sender)]
    return bool(finished)


def _store_results(sender: Sender) -> bool:
    """Also renews the sender's lease, or gives it up. Returns whether the sender has finished."""
    finished = sender.abandon_if_stuck() or not sender.is_alive()
    results, asked_at = sender.unsaved_results[:], time.monotonic()
    if finished or results or sender.has_used_of_lease(RENEWAL_SHARE):
        still_holds_lease = leases.report(sender.destination, sender.token, dict(results), release=finished)
        del sender.unsaved_results[: len(results)]
        sender.stop_requested |= not still_holds_lease
        sender.lease_renewed_at = asked_at
    if finished:
        del _senders[sender.destination]
    return finished
