"""Reading the feed. Each query walks an index from the newest end, and stops when its page is full."""

from collections.abc import Sequence
from dataclasses import dataclass

from django.conf import settings
from django.db.models import Max, QuerySet

from orchestration.language.notifications import EVENTS
from orchestration.models import Order, Workflow
from orchestration.refusals import NotFound

from .models import Delivery, Destination, Notification, Series
from .models.feed import OPEN

ALARMING = ("error", "warning")
MOST_COUNTED = 1000


@dataclass(frozen=True)
class Entry:
    """A notification, with what has become of it."""

    notification: Notification
    deliveries: list[Delivery]
    order: Order | None
    recovered: bool


@dataclass(frozen=True)
class Outage:
    destination: Destination
    waiting: int  # counted up to `MOST_COUNTED`
    next: Delivery


def unacknowledged() -> int:
    """The feed's rows with an error or warning that nobody has acknowledged, counted up to `MOST_COUNTED`."""
    return count(Series.objects.filter(OPEN, type__in=ALARMING))


def count(rows: QuerySet[Series] | QuerySet[Delivery]) -> int:
    return rows.order_by().values("id")[:MOST_COUNTED].count()


def series(event: str = "", workflow: str = "", open_only: bool = False) -> QuerySet[Series]:
    """The feed's rows, the one with the newest repeat first. `workflow` is any part of a name."""
    found = Series.objects.order_by("-latest")
    if workflow:
        named = Workflow.objects.filter(name__icontains=workflow).values_list("name", flat=True)
        found = found.filter(workflow__in=list(named))
    if open_only:
        # The other types are left out, not these picked, so that one index gives the rows in their sequence.
        found = found.filter(OPEN) if event else found.filter(OPEN).exclude(type__in=set(EVENTS) - set(ALARMING))
    return found.filter(type=event) if event else found


def newest(
    most: int, before: int | None = None, order: int | None = None, workflows: list[str] | None = None, event: str = ""
) -> list[Notification]:
    """Single notifications."""
    # An order's notifications share a workflow, which is checked last, so that the order's index is the one used.
    given = {"id__lt": before, "order": order, "workflow__in": None if order else workflows}
    found = Notification.objects.filter(**{name: value for name, value in given.items() if value is not None})
    # A type at a time, since the indexes keep the types apart.
    ids = [
        number
        for each in ([event] if event else EVENTS)
        for number in found.filter(type=each).order_by("-id").values_list("id", flat=True)[:most]
    ]
    page = Notification.objects.filter(id__in=sorted(ids)[-most:]).select_related("series").order_by("-id")
    return [each for each in page if workflows is None or each.workflow in workflows]


def notification(number: int) -> Notification:
    if found := Notification.objects.filter(id=number).select_related("series").first():
        return found
    raise NotFound(f"There is no notification {number}.")


def deliveries(notifications: Sequence[Notification]) -> dict[int, list[Delivery]]:
    """By notification, its mail first."""
    known = Delivery.objects.select_related("destination").order_by("id")
    mails = {mail.id: mail for mail in known.filter(id__in={each.mail_id for each in notifications if each.mail_id})}
    found = {each.id: [mails[each.mail_id]] if each.mail_id in mails else [] for each in notifications}
    for message in known.filter(notification__in=found):
        found[message.notification_id or 0].append(message)
    return found


def entries(notifications: Sequence[Notification]) -> list[Entry]:
    sent = deliveries(notifications)
    orders = Order.objects.only("state", "outcome").in_bulk({each.order for each in notifications if each.order})
    recoveries = Notification.objects.filter(order__in=orders, type="recovered").values_list("order", "job")
    last_recovery = {(order, job): number for order, job, number in recoveries.annotate(last=Max("id"))}
    return [
        Entry(
            each,
            sent[each.id],
            orders.get(each.order),
            each.type == "error" and last_recovery.get((each.order, each.job), 0) > each.id,
        )
        for each in notifications
    ]


def outages() -> list[Outage]:
    """The destinations whose last attempt failed, and for which messages are waiting."""
    found = []
    for destination in Destination.objects.filter(failures__gt=0).order_by("label"):
        waiting = destination.deliveries.filter(due_at__isnull=False, state=Delivery.State.WAITING)
        if first := waiting.order_by("due_at").first():
            found.append(Outage(destination, count(waiting), first))
    return found


def mail_sentence(order_id: int) -> str:
    """What became of the mail about the order's recent errors, if there was any."""
    errors = Notification.objects.filter(order=order_id, type="error").select_related("mail").order_by("-id")
    if not (mail := next((each.mail for each in errors[:20] if each.mail), None)):
        return ""
    everyone = ", ".join(mail.addresses)
    if mail.state == Delivery.State.SENT:
        return f"Mail went to {everyone}."
    if mail.error:
        return f"Mail has not reached {', '.join(mail.unreached or ())}."
    if not settings.SMTP_URL:
        return "No mail went, because mail is not set up."
    if mail.state == Delivery.State.COLLECTING:
        return f"It will be in the next digest to {everyone}."
    return f"Mail is on its way to {everyone}."
