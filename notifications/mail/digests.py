"""Which mail a notification goes in. The first of a topic goes at once, and those that follow it share one."""

from collections import defaultdict
from datetime import datetime, timedelta

from django.conf import settings

from notifications.keys import key_of
from notifications.models import Delivery, Destination, Notification
from notifications.settings.policy import Policy
from orchestration.language import Mail

LONGEST_WINDOW = 1800
# A window starts small again only after so many first windows without a mail. Were a short pause enough, failures
# that come in bursts would get two mails a burst.
CALM = 30


def address(batch: list[Notification], policy: Policy, now: datetime) -> None:
    """Sets `mail` in the notifications that anyone is to get mail for."""
    topics: dict[tuple[str, Mail], list[Notification]] = defaultdict(list)
    for notification in batch:
        if mail := policy.mail_for(notification):
            topics[key_of(*notification.topic.values(), mail.to, mail.cc, mail.bcc), mail].append(notification)
    for (topic, mail), notifications in topics.items():
        last = Delivery.objects.filter(topic=topic, notification=None).order_by("id").last()
        for notification in notifications:
            if not last or last.state != Delivery.State.COLLECTING:
                last = following(last, now)
                last.topic, last.recipients = topic, recipients_of(mail)
                last.unreached = last.addresses
                last.save()
            notification.mail = last


def following(last: Delivery | None, now: datetime) -> Delivery:
    """The mail for a notification that arises now, after its topic's last one."""
    first = settings.DIGEST_SECONDS
    state, planned_at, window = Delivery.State.WAITING, now, first
    if last:
        closes = last.planned_at + timedelta(seconds=last.window)
        if now < closes or last.due_at:  # also while the last one is stuck, or mail would pile up behind it
            state, planned_at = Delivery.State.COLLECTING, max(closes, now)
        if now < closes + timedelta(seconds=min(CALM * first, LONGEST_WINDOW)):
            window = max(min(2 * last.window, LONGEST_WINDOW), first)
    return Delivery(
        destination_id=Destination.MAIL, state=state, planned_at=planned_at, due_at=planned_at, window=window
    )


def recipients_of(mail: Mail) -> dict[str, list[str]]:
    return {"to": list(mail.to), "cc": list(mail.cc), "bcc": list(mail.bcc)}
