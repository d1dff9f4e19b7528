from django.db import models
from django.db.models import Q

OPEN = Q(acknowledged_at=None)


class Topic(models.Model):
    """What a notification and a series of them have in common."""

    type = models.TextField()
    final = models.BooleanField()
    workflow = models.TextField()  # empty where it concerns none, as for a lost workstation
    job = models.TextField()

    acknowledged_at = models.DateTimeField(null=True)
    acknowledged_by = models.TextField(db_default="")
    comment = models.TextField(db_default="")

    class Meta:
        abstract = True

    @property
    def place(self) -> str:
        return " › ".join(filter(None, (self.workflow, self.job)))

    @property
    def topic(self) -> dict[str, str | bool]:
        return {"type": self.type, "final": self.final, "workflow": self.workflow, "job": self.job}

    def acknowledge_like(self, other: "Topic") -> None:
        self.acknowledged_at, self.acknowledged_by = other.acknowledged_at, other.acknowledged_by
        self.comment = other.comment


class Notification(Topic):
    """Written in the transaction of its event. Until it has a series, it waits to be routed."""

    at = models.DateTimeField()
    order = models.BigIntegerField(null=True)
    run = models.BigIntegerField(null=True)
    phase = models.TextField()
    return_code = models.IntegerField(null=True)
    text = models.TextField()
    signature = models.TextField()
    failures = models.IntegerField()  # of its job in a row: so far for an error, and up to a recovery

    series = models.ForeignKey(
        "Series", models.DO_NOTHING, null=True, db_constraint=False, db_index=False, related_name="notifications"
    )
    mail = models.ForeignKey(
        "Delivery", models.DO_NOTHING, null=True, db_constraint=False, db_index=False, related_name="carried"
    )

    class Meta:
        indexes = [
            models.Index(fields=["order", "type", "id"], name="notification_by_order"),
            models.Index(fields=["workflow", "type", "id"], name="notification_by_workflow"),
            models.Index(fields=["type", "id"], name="notification_by_type"),
            models.Index(fields=["id"], condition=Q(series=None), name="notification_unrouted"),
            models.Index(fields=["series", "id"], condition=Q(series__isnull=False), name="notification_by_series"),
            models.Index(fields=["mail", "id"], condition=Q(mail__isnull=False), name="notification_by_mail"),
        ]

    @property
    def acknowledgement(self) -> Topic | None:
        """Its own or, failing that, its series'."""
        if self.acknowledged_at:
            return self
        return self.series if self.series and self.series.acknowledged_at else None


class Series(Topic):
    """Repeats of one cause, which are one row of the feed. Once it is acknowledged, the next repeat begins another."""

    cause = models.TextField()
    count = models.BigIntegerField(default=0)
    unacknowledged = models.BigIntegerField(default=0)  # those without an acknowledgement of their own
    first_at = models.DateTimeField()
    latest = models.ForeignKey(Notification, models.DO_NOTHING, db_constraint=False, related_name="+")

    class Meta:
        indexes = [
            models.Index(fields=["type", "latest"], name="series_by_type"),
            models.Index(fields=["workflow", "latest"], name="series_by_workflow"),
            models.Index(fields=["latest"], condition=OPEN, name="series_open"),
            models.Index(fields=["type", "latest"], condition=OPEN, name="series_open_by_type"),
        ]
        constraints = [models.UniqueConstraint(fields=["cause"], condition=OPEN, name="cause_has_one_open_series")]


class Streak(models.Model):
    """How often a job has failed since it last succeeded, in any order."""

    job = models.TextField(primary_key=True)  # the workflow's name and the job's, with a space between
    failures = models.IntegerField()
