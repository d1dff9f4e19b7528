from django.db import models
from django.db.models import Q

# A row is open until somebody acknowledges it.
OPEN = Q(acknowledged_at=None)


class FeedItem(models.Model):
    """The fields that a notification and a series of them have in common."""

    type = models.TextField()
    final = models.BooleanField()  # The workflow does nothing further about this error.
    workflow = models.TextField()  # It is empty for an event such as a lost workstation.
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

    def copy_acknowledgement(self, other: "FeedItem") -> None:
        self.acknowledged_at, self.acknowledged_by = other.acknowledged_at, other.acknowledged_by
        self.comment = other.comment


class Notification(FeedItem):
    """One event. It is written in that event's transaction, and it waits to be routed until it has a series."""

    at = models.DateTimeField()
    order = models.BigIntegerField(null=True)
    run = models.BigIntegerField(null=True)
    phase = models.TextField()
    return_code = models.IntegerField(null=True)
    text = models.TextField()
    signature = models.TextField()
    # The job's failures in a row: an error counts itself, and a recovery counts those that it ended.
    failures = models.IntegerField()
    # Routing notes here which rule, if any, is going to restart the order.
    restart_rule = models.TextField(null=True)  # noqa: DJ001 - SQLite adds a nullable column without copying the table

    deadline = models.TextField(null=True)  # noqa: DJ001 - An error about one has `hooks.AT_RISK` or `hooks.MISSED`.
    series = models.ForeignKey(
        "Series", models.DO_NOTHING, null=True, db_constraint=False, db_index=False, related_name="notifications"
    )

    class Meta:
        indexes = [
            models.Index(fields=["order", "type", "id"], name="notification_by_order"),
            models.Index(fields=["workflow", "type", "id"], name="notification_by_workflow"),
            models.Index(fields=["type", "id"], name="notification_by_type"),
            models.Index(fields=["id"], condition=Q(series=None), name="notification_unrouted"),
            models.Index(fields=["series", "id"], condition=Q(series__isnull=False), name="notification_by_series"),
        ]

    @property
    def is_failure(self) -> bool:
        """Returns whether it says that an order has failed and waits for a person."""
        return bool(self.type == "error" and self.final and self.order and self.phase)

    @property
    def acknowledgement(self) -> FeedItem | None:
        """Returns whichever was acknowledged: the notification itself, its series, or neither."""
        if self.acknowledged_at:
            return self
        return self.series if self.series and self.series.acknowledged_at else None


class Series(FeedItem):
    """Repeats of one cause, which are one row of the feed. Once it is acknowledged, the next repeat begins another."""

    cause = models.TextField()
    count = models.BigIntegerField(default=0)
    unacknowledged = models.BigIntegerField(default=0)  # So many have no acknowledgement of their own.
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
    """Counts a job's failures since it last succeeded, across all orders."""

    job = models.TextField(primary_key=True)  # This is the workflow's name, a space, and the job's name.
    failures = models.IntegerField()
