"""Reads the outbox: what became of a notification's messages, and which messages are failing."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass

from django.conf import settings
from django.db.models import Count, Max, Sum

from notifications import channels
from notifications.mail.recipients import readdress
from notifications.models import Delivery, Destination, DigestItem, Notification
from notifications.models.outbox import FAILING
from notifications.settings import policy
from orchestration.principal import Principal
from orchestration.queries.visibility import sees_everything

from .visibility import of_workflows

State = Delivery.State
MOST_COUNTED = 1000  # A count that a page shows stops here, so that it stays cheap.
FAILING_LOOKED_AT = 100  # The rows of the feed are checked against so many of the newest failing digests.


@dataclass(frozen=True)
class Problem:
    """The messages for one destination that were refused, or those that wait after a failed attempt."""

    destination: Destination
    label: str  # This tells its channel from others that look alike.
    count: int  # It includes the messages that wait behind the failed ones, up to `MOST_COUNTED`.
    attempts: int
    latest: Delivery

    @property
    def refused(self) -> bool:
        return self.latest.state == State.REFUSED

    @property
    def error(self) -> str:
        return self.latest.error


def _channel_labels() -> dict[str, str]:
    """Returns the labels of the channels that exist, by the keys of their destinations."""
    current = policy.current().general.channels
    return {channels.key(channel): channels.label_among(channel, current) for channel in current}


def _follow_channels(messages: Iterable[Delivery]) -> None:
    """Shows messages under their channels' present labels. One for a removed channel shows as dropped at once."""
    for_channels = [message for message in messages if message.destination_id != Destination.MAIL]
    labels = _channel_labels() if for_channels else {}
    for message in for_channels:
        if message.destination_id in labels:
            message.destination.label = labels[message.destination_id]
        elif message.state != State.SENT:
            message.state, message.error = State.DROPPED, ""


def problems(who: Principal) -> list[Problem]:
    """A problem lasts until its own messages arrive or are dropped, however many others get through meanwhile.

    A destination serves all workflows, so a member is told only about the messages of their own notifications.
    """
    if not sees_everything(who):
        return []
    groups = Delivery.objects.filter(FAILING).values_list("destination", "state")
    totals = list(groups.annotate(Count("id"), Sum("attempts"), Max("id")).order_by("destination", "state"))
    if not totals:
        return []
    labels = _channel_labels()
    latest = Delivery.objects.filter(FAILING).select_related("destination").in_bulk([id for *_, id in totals])
    found = []
    for key, state, count, attempts, id in totals:
        if (key == Destination.MAIL or key in labels) and id in latest:
            label = labels.get(key) or latest[id].destination.label
            if state == State.WAITING:
                waiting = Delivery.objects.filter(destination=key, due_at__isnull=False, state=State.WAITING)
                count = waiting.values("id")[:MOST_COUNTED].count()
            found.append(Problem(latest[id].destination, label, min(count, MOST_COUNTED), attempts, latest[id]))
    return sorted(found, key=lambda problem: problem.destination.label)


def failed_attempts(who: Principal) -> dict[str, int]:
    """Counts the failed attempts at the messages that have yet to arrive, by the label of their destination."""
    if not sees_everything(who):
        return {}
    attempts = dict.fromkeys(Destination.objects.values_list("label", flat=True), 0)
    for problem in problems(who):
        attempts[problem.destination.label] = attempts.get(problem.destination.label, 0) + problem.attempts
    return attempts


def deliveries_of(who: Principal, notifications: Sequence[Notification]) -> dict[int, list[Delivery]]:
    """Returns the messages about each notification by its id, with its mail first."""
    found: dict[int, list[Delivery]] = {each.id: [] for each in notifications}
    items = DigestItem.objects.filter(notification__in=found).select_related("delivery__destination")
    for item in items.order_by("delivery"):
        message = item.delivery
        found[item.notification_id].insert(0 if message.recipients else len(found[item.notification_id]), message)
    for message in Delivery.objects.filter(notification__in=found).select_related("destination").order_by("id"):
        found[message.notification_id or 0].append(message)
    return found


def deliveries_as_planned(who: Principal, notifications: Sequence[Notification]) -> dict[int, list[Delivery]]:
    """Is like `deliveries_of`, but a mail that is still to go has the recipients that it will have when it is sent."""
    found = deliveries_of(who, notifications)
    _follow_channels(message for messages in found.values() for message in messages)
    planned = [
        (message, notification)
        for notification in notifications
        for message in found[notification.id]
        if message.recipients and message.due_at and not message.error
    ]
    if planned:
        current = policy.current()
        for mail, notification in planned:
            readdress(mail, notification, current)
    return found


def failing_in_series(who: Principal, series_ids: Collection[int]) -> dict[int, list[Delivery]]:
    """Returns, for each of these rows of the feed, the newest failing mail or chat message to each destination."""
    # Mails and chat messages have a topic. Asking for a null `notification` would use a far larger index.
    newest = Delivery.objects.filter(FAILING).exclude(topic="").order_by("-destination", "-id")
    failing = {each.id: each for each in newest.select_related("destination")[:FAILING_LOOKED_AT]}
    _follow_channels(failing.values())
    items = DigestItem.objects.filter(delivery__in=[id for id, each in failing.items() if each.error])
    pairs = items.values_list("notification__series", "delivery").distinct().order_by("delivery")
    found: dict[int, dict[str, Delivery]] = defaultdict(dict)
    for series_id, delivery_id in pairs:
        if series_id in series_ids:
            found[series_id][failing[delivery_id].destination_id] = failing[delivery_id]
    return {series_id: list(by_destination.values()) for series_id, by_destination in found.items()}


def mail_sentence(who: Principal, order_id: int) -> str:
    """Says what became of the mail about the order's recent errors. It is empty if there was none."""
    errors = list(of_workflows(who, Notification.objects.filter(order=order_id, type="error")).order_by("-id")[:20])
    messages = deliveries_as_planned(who, errors)
    mail = next((message for error in errors for message in messages[error.id] if message.recipients), None)
    if mail is None:
        return ""
    everyone = ", ".join(mail.addresses)
    if mail.state == State.SENT:
        return f"Mail went to {everyone}."
    if mail.state == State.DROPPED and not mail.unreached:
        return ""
    if mail.error or mail.state == State.DROPPED:
        return f"Mail has not reached {', '.join(mail.unreached or ())}."
    if not settings.SMTP_URL:
        return "No mail went, because mail is not set up."
    if mail.state == State.COLLECTING:
        return f"It will be in the next digest to {everyone}."
    return f"Mail is on its way to {everyone}."
