from django.db import models
from django.db.models import Q

from .feed import Notification

# A delivery has an error from a failed attempt until it is sent or dropped.
FAILING = Q(error__gt="")


class Destination(models.Model):
    """The mail server or one channel. One worker at a time holds a lease on it, and sends to it."""

    MAIL = "mail"

    key = models.TextField(primary_key=True)
    label = models.TextField()  # It holds no credentials.
    holder = models.TextField(default="")  # This is the token of the sender that has the lease.
    free_at = models.DateTimeField()  # The lease ends then, or the pause after a failure does.
    failures = models.IntegerField(default=0)  # Failures in a row make the pause longer.


class Delivery(models.Model):
    """One message in the outbox.

    A message for a program is about the one `notification`. A message for people, by mail or in a chat, is about its
    `items`, and it is a digest if there are several.
    """

    class State(models.TextChoices):
        COLLECTING = "collecting"  # It is a digest that still takes notifications in.
        WAITING = "waiting"
        SENT = "sent"
        REFUSED = "refused"  # It is tried again only if a person asks for that.
        DROPPED = "dropped"  # Its channel or its recipients were removed, or a person discarded it.

    destination = models.ForeignKey(
        Destination, models.DO_NOTHING, db_constraint=False, db_index=False, related_name="deliveries"
    )
    notification = models.ForeignKey(
        Notification, models.DO_NOTHING, null=True, db_constraint=False, related_name="deliveries"
    )
    state = models.TextField(choices=State)
    planned_at = models.DateTimeField()
    due_at = models.DateTimeField(null=True)  # The next attempt is made then. It is null if there will be none.
    attempts = models.IntegerField(db_default=0)
    error = models.TextField(db_default="")
    sent_at = models.DateTimeField(null=True)

    topic = models.TextField(db_default="")  # Messages with one topic share their digest windows.
    window = models.FloatField(db_default=0)  # The topic's next message goes so many seconds after `planned_at`.
    recipients = models.JSONField(null=True)  # A mail has its "to", "cc" and "bcc" here.
    unreached = models.JSONField(null=True)  # The mail server has yet to accept these addresses.

    class Meta:
        indexes = [
            models.Index(
                fields=["destination", "due_at", "id"], condition=Q(due_at__isnull=False), name="delivery_due"
            ),
            models.Index(fields=["topic", "id"], condition=Q(notification=None), name="mail_by_topic"),
            models.Index(fields=["destination", "id"], condition=FAILING, name="delivery_failing"),
        ]

    @property
    def addresses(self) -> list[str]:
        recipients = self.recipients or {}
        return list(dict.fromkeys(each for field in ("to", "cc", "bcc") for each in recipients.get(field, ())))

    @property
    def label(self) -> str:
        return f"Mail to {', '.join(self.addresses)}" if self.recipients else self.destination.label

    @property
    def gathered(self) -> "models.QuerySet[Notification]":
        """Returns the notifications that a mail or a chat message is about."""
        return Notification.objects.filter(digest_items__delivery=self)


class DigestItem(models.Model):
    """Says that a mail or a chat message is about a notification."""

    pk = models.CompositePrimaryKey("delivery", "notification")
    delivery = models.ForeignKey(Delivery, models.DO_NOTHING, db_constraint=False, db_index=False, related_name="items")
    notification = models.ForeignKey(Notification, models.DO_NOTHING, db_constraint=False, related_name="digest_items")
