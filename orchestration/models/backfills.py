from django.db import models
from django.db.models import Q

from .workflows import Workflow


class Backfill(models.Model):
    """A request for the orders of past dates. Workers make them, a few dates at a time."""

    class Redo(models.TextChoices):
        NONE = "none"
        FAILED = "failed"
        ALL = "all"

    workflow = models.ForeignKey(Workflow, models.DO_NOTHING, db_constraint=False, db_index=False, related_name="+")
    first_date = models.DateField()
    last_date = models.DateField()
    redo = models.TextField(choices=Redo)
    parallel = models.PositiveSmallIntegerField()
    downstream = models.BooleanField()
    reason = models.TextField(default="")
    created_by = models.TextField()  # Its orders are submitted in this name.
    created_at = models.DateTimeField()
    cancelled_by = models.TextField(null=True)  # noqa: DJ001
    ended_at = models.DateTimeField(null=True)

    class Meta:
        indexes = [models.Index(fields=["id"], condition=Q(ended_at=None), name="backfill_open")]

    @property
    def state(self) -> str:
        if self.cancelled_by is not None:
            return "cancelled" if self.ended_at else "cancelling"
        return "finished" if self.ended_at else "running"


class BackfillItem(models.Model):
    """One order that a backfill owes, or has made."""

    class State(models.TextChoices):
        OWED = "owed"
        UNDER_WAY = "under_way"
        SUCCEEDED = "succeeded"
        UNSUCCESSFUL = "unsuccessful"
        LEFT_OUT = "left_out"

    OPEN = Q(state__in=[State.OWED.value, State.UNDER_WAY.value])

    backfill = models.ForeignKey(Backfill, models.CASCADE, db_index=False, related_name="items")
    workflow = models.ForeignKey(Workflow, models.DO_NOTHING, db_constraint=False, db_index=False, related_name="+")
    order_date = models.DateField()
    stage = models.PositiveSmallIntegerField()  # It starts when its date's items of lower stages have ended.
    schedule = models.PositiveIntegerField(null=True)  # This is the position of the schedule that yields the date.
    variables = models.JSONField(default=dict)  # These are that schedule's.
    triggered = models.BooleanField(default=False)  # A workflow trigger makes its order; the backfill waits for that.
    state = models.TextField(choices=State, default=State.OWED)
    order_id = models.BigIntegerField(null=True)
    why_left_out = models.TextField(default="")

    class Meta:
        indexes = [
            models.Index(fields=["backfill", "state", "order_date"], name="backfill_item_by_state"),
            models.Index(fields=["workflow", "order_date"], name="backfill_item_by_date"),
        ]
