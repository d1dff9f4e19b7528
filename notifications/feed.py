"""Reading the feed."""

from django.conf import settings

from .models import Delivery, Notification, Series
from .models.feed import OPEN

ALARMING = ("error", "warning")
MOST_COUNTED = 1000


def unacknowledged() -> int:
    """The feed's rows with an error or warning that nobody has acknowledged, counted up to `MOST_COUNTED`."""
    return Series.objects.filter(OPEN, type__in=ALARMING).values("id")[:MOST_COUNTED].count()


def mail_sentence(order_id: int) -> str:
    """What became of the mail about the order's last error, if there was any."""
    mailed = Notification.objects.filter(order=order_id, type="error", mail__isnull=False)
    latest = mailed.select_related("mail").order_by("-id").first()
    if not (latest and (mail := latest.mail)):
        return ""
    everyone = ", ".join(mail.addresses)
    if mail.state == Delivery.State.SENT:
        return f"Mail went to {everyone}."
    if mail.error:
        return f"Mail has not reached {', '.join(mail.unreached)}."
    if not settings.SMTP_URL:
        return "No mail went, because mail is not set up."
    if mail.state == Delivery.State.COLLECTING:
        return f"It will be in the next digest to {everyone}."
    return f"Mail is on its way to {everyone}."
