"""This worker's couriers."""

import logging
import threading
import time
from functools import partial

from django.conf import settings

from notifications import channels
from notifications.failures import Undelivered, cause_of
from notifications.mail import server
from notifications.models import Delivery, Destination
from notifications.records import Record
from notifications.settings import policy
from orchestration.operations.isolation import OUTAGE

from . import leases
from .courier import Courier, Errand

log = logging.getLogger(__name__)
MAILS_AT_ONCE, MESSAGES_AT_ONCE = 20, 200
PATIENCE = 0.2  # seconds to wait for new couriers. Most are back by then, which keeps a crash's repeats rare.
LAST_WAIT = 5  # seconds that a stopping worker waits for the messages in flight

_couriers: dict[str, Courier] = {}
_turn, _stopping = threading.Lock(), threading.Event()


def send_due() -> bool:
    """Sends off couriers, and stores what they have done. True if one came back, since more may wait behind it."""
    with _turn:
        if _stopping.is_set():
            return False
        due = [key for key in leases.due() if key not in _couriers and (settings.SMTP_URL or key != Destination.MAIL)]
        return _collect([courier for key in due if (courier := _send_off(key))], PATIENCE)


def wind_down() -> None:
    """Stores what has been sent and frees the destinations, so that a worker's clean stop repeats nothing."""
    _stopping.set()
    with _turn:
        for courier in _couriers.values():
            courier.recalled = True
        _collect(list(_couriers.values()), LAST_WAIT)


def _collect(awaited: list[Courier], seconds: float) -> bool:
    until = time.monotonic() + seconds
    for courier in awaited:
        courier.join(until - time.monotonic())
    return sum(_hear_from(courier) for courier in list(_couriers.values())) > 0


def _send_off(key: str) -> Courier | None:
    courier = Courier(key)
    batch = leases.take(key, courier.token, MAILS_AT_ONCE if key == Destination.MAIL else MESSAGES_AT_ONCE)
    if not batch:
        return None
    if key == Destination.MAIL:
        courier.errands = {mail.id: _mailing(mail) for mail in batch}
    elif channel := {channels.key(each): each for each in policy.current().general.channels}.get(key):
        about = {each.id: Record.of(each.notification) for each in batch if each.notification}
        courier.errands = {number: partial(channels.send, channel, message) for number, message in about.items()}
    else:
        leases.drop(key, batch)
    courier.start()
    _couriers[key] = courier
    return courier


def _mailing(mail: Delivery) -> Errand:
    from notifications.mail.letters import letter_for  # a worker that sends no mail saves the memory

    try:
        return partial(server.send, letter_for(mail), mail.unreached or [])
    except OUTAGE:
        raise
    except Exception as error:
        log.exception("Mail %s could not be written", mail.id)
        return partial(_give_up, f"The mail could not be written: {cause_of(error)}")


def _give_up(cause: str) -> None:
    raise Undelivered(cause, for_good=True)


def _hear_from(courier: Courier) -> bool:
    """True if it is back."""
    back = courier.give_up_if_stuck() or not courier.is_alive()
    outcomes, asked_at = courier.outcomes[:], time.monotonic()
    if back or outcomes or courier.has_used(0.25):
        held = leases.report(courier.destination, courier.token, dict(outcomes), leaving=back)
        del courier.outcomes[: len(outcomes)]
        courier.recalled |= not held
        courier.renewed = asked_at
    if back:
        del _couriers[courier.destination]
    return back
