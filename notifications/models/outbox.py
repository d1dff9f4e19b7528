from django.db import models
from django.db.models import Q

from .feed import Notification


class Destination(models.Model):
    """The mail server or one channel. One worker at a time sends to it."""

    MAIL = "mail"

    key = models.TextField(primary_key=True)
    label = models.TextField()  # without credentials
    holder = models.TextField(default="")
    free_at = models.DateTimeField()  # the end of the holder's lease, or of the pause after a failure
    failures = models.IntegerField(default=0)  # in a row
    error = models.TextField(default="")


class Delivery(models.Model):
    """One message. A mail carries the notifications that point at it; a channel's message carries one."""

    class State(models.TextChoices):
        COLLECTING = "collecting"  # a digest that still takes notifications in
        WAITING = "waiting"
        SENT = "sent"
        REFUSED = "refused"  # for good, unless a person has it tried again
        DROPPED = "dropped"  # its channel was removed

    destination = models.ForeignKey(
        Destination, models.DO_NOTHING, db_constraint=False, db_index=False, related_name="deliveries"
    )
    notification = models.ForeignKey(
        Notification, models.DO_NOTHING, null=True, db_constraint=False, related_name="deliveries"
    )
    state = models.TextField(choices=State)
    planned_at = models.DateTimeField()
    due_at = models.DateTimeField(null=True)  # the next attempt; none once nothing more is tried
    attempts = models.IntegerField(db_default=0)
    error = models.TextField(db_default="")
    sent_at = models.DateTimeField(null=True)

    topic = models.TextField(db_default="")  # the mails that share a digest window
    window = models.FloatField(db_default=0)  # seconds after `planned_at` in which no other mail of the topic goes
    recipients = models.JSONField(null=True)  # to, cc and bcc
    unreached = models.JSONField(null=True)  # the addresses that the server has yet to accept

    class Meta:
        indexes = [
            models.Index(
                fields=["destination", "due_at", "id"], condition=Q(due_at__isnull=False), name="delivery_due"
            ),
            models.Index(fields=["topic", "id"], condition=Q(notification=None), name="mail_by_topic"),
        ]

    @property
    def addresses(self) -> list[str]:
        return list(
            dict.fromkeys(each for field in ("to", "cc", "bcc") for each in (self.recipients or {}).get(field, ()))
        )

    @property
    def where(self) -> str:
        return f"Mail to {', '.join(self.addresses)}" if self.recipients else self.destination.label

    @property
    def troubled(self) -> bool:
        return bool(self.error) and self.state in (self.State.WAITING, self.State.REFUSED)
