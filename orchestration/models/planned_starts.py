from django.db import models

from .workflows import Workflow


class StartDecision(models.Model):
    """What a person has decided about a planned start. The scheduler makes no order for such a start.

    Like a date's result it is never purged, because a wait for that date must still find the start skipped.
    """

    class Kind(models.TextChoices):
        SKIPPED = "skipped"
        HELD = "held"  # Its order was made at once, suspended and with the planned start time.
        STARTED = "started"  # Its order was made and started at once.

    workflow = models.ForeignKey(Workflow, models.DO_NOTHING, db_constraint=False, db_index=False, related_name="+")
    planned_start = models.DateTimeField()
    order_date = models.DateField(db_index=True)
    kind = models.TextField(choices=Kind)
    orders = models.JSONField(default=list)  # These are ids. There are several if several schedules share the time.
    reason = models.TextField(default="")
    decided_by = models.TextField()
    decided_at = models.DateTimeField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["workflow", "planned_start"], name="one_decision_a_start")]
