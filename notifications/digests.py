"""Gathers notifications into mails and chat messages, and sums up what such a message is about.

The first notification of a topic goes at once and opens a window. Those that arrive within it share one digest.
`mail.messages` and `chat` write the text when it is sent.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

from django.conf import settings
from django.db.models import Count, Max

from orchestration.causes import common_to
from orchestration.hooks import AT_RISK

from . import wording
from .keys import key_of
from .models import Delivery, DigestItem, Notification

LONGEST_WINDOW = 1800
# The window becomes small again only after so many first windows without a message. If a short pause were enough,
# failures that come in bursts would get two messages for every burst.
QUIET_WINDOWS = 30
TEXTS_COMPARED = 200
# A message about a deadline joins no digest, unless its workflow has had so many within the longest window.
MOST_AT_ONCE = 10
PLURALS = {
    "error": "errors",
    "warning": "warnings",
    "recovered": "recoveries",
    "success": "successes",
    "approval": "requests for approval",
}

Recipients = dict[str, list[str]]


def topic_of(notification: Notification, audience: object) -> str:
    """Only notifications that call for the same response share a topic, so none waits in the digest of another kind.

    A missed deadline has an order but no phase, and a missed schedule has neither.
    """
    kind = notification.phase, notification.order is None, notification.restart_rule
    return key_of(*notification.topic.values(), *kind, *filter(None, [notification.deadline]), audience)


def gather(
    notifications: Sequence[Notification],
    topic: str,
    destination: str,
    recipients: Recipients | None,
    now: datetime,
    delay: float = 0,
) -> None:
    """Adds the notifications to the digest that their topic is collecting, or else to new messages.

    A new message is sent no sooner than after `delay` seconds.
    """
    message = Delivery.objects.filter(topic=topic, notification=None).order_by("id").last()
    items, at_once = [], _how_many_go_at_once(notifications[0], topic, now)
    for number, notification in enumerate(notifications):
        if number < at_once or not message or message.state != Delivery.State.COLLECTING:
            message = next_message(None if number < at_once else message, now)
            message.destination_id, message.topic, message.recipients = destination, topic, recipients
            message.due_at = max(message.planned_at, now + timedelta(seconds=delay))
            message.unreached = message.addresses or None
            message.save()
        items.append(DigestItem(delivery_id=message.id, notification_id=notification.id))
    DigestItem.objects.bulk_create(items)


def _how_many_go_at_once(notification: Notification, topic: str, now: datetime) -> int:
    if not notification.deadline:
        return 0
    recent = Delivery.objects.filter(topic=topic, notification=None).order_by("-id")[:MOST_AT_ONCE]
    since = now - timedelta(seconds=LONGEST_WINDOW)
    return MOST_AT_ONCE - sum(planned_at > since for planned_at in recent.values_list("planned_at", flat=True))


def next_message(previous: Delivery | None, now: datetime) -> Delivery:
    """Plans the message for a notification that arrives now, given the previous message of its topic."""
    first_window = settings.DIGEST_SECONDS
    state, planned_at, window = Delivery.State.WAITING, now, first_window
    if previous:
        window_ends = previous.planned_at + timedelta(seconds=previous.window)
        # It also collects while the previous message is stuck, or else messages would pile up behind that one.
        if now < window_ends or previous.due_at:
            state, planned_at = Delivery.State.COLLECTING, max(window_ends, now)
        if now < window_ends + timedelta(seconds=min(QUIET_WINDOWS * first_window, LONGEST_WINDOW)):
            window = max(min(2 * previous.window, LONGEST_WINDOW), first_window)
    return Delivery(state=state, planned_at=planned_at, due_at=planned_at, window=window)


@dataclass(frozen=True)
class Cause:
    count: int
    text: str  # A * stands for each part in which the notifications' texts differ.
    latest: Notification

    @property
    def order_link(self) -> str:
        return wording.link_to(self.latest)

    @property
    def series_link(self) -> str:
        return wording.link(f"/notifications/series/{self.latest.series_id}/")


@dataclass(frozen=True)
class Summary:
    count: int
    first: Notification
    last: Notification
    causes: list[Cause]  # These are the most frequent ones.

    @property
    def headline(self) -> str:
        place = f" in {self.first.place}" if self.first.place else ""
        if self.first.deadline:
            return f"{self.count:,} more deadlines {'at risk' if self.first.deadline == AT_RISK else 'missed'}{place}"
        return f"{self.count:,} more {PLURALS[self.first.type]}{place}"

    @property
    def others(self) -> int:
        """Counts the notifications whose causes are not listed."""
        return self.count - sum(cause.count for cause in self.causes)


def summarize(message: Delivery, most_causes: int) -> Summary:
    gathered = message.gathered
    groups = gathered.values_list("series__cause").annotate(count=Count("id"), latest=Max("id"))
    by_size = list(groups.order_by("-count", "latest"))
    latest = Notification.objects.in_bulk([id for _, _, id in by_size[:most_causes]])
    causes = []
    for cause, count, id in by_size[:most_causes]:
        texts = gathered.filter(series__cause=cause).values_list("text", flat=True).distinct()[:TEXTS_COMPARED]
        shown = [wording.without_colours(text) for text in texts] if count > 1 else []
        text = common_to(shown) if len(shown) > 1 else wording.without_colours(latest[id].text)
        causes.append(Cause(count, text, latest[id]))
    return Summary(sum(count for _, count, _ in by_size), gathered.earliest("id"), gathered.latest("id"), causes)
