from django.db import models

from .workflows import Workflow


class UsualTimes(models.Model):
    """What a workflow's last few finished orders showed. It outlasts them when they are purged."""

    workflow = models.OneToOneField(
        Workflow, models.DO_NOTHING, primary_key=True, db_constraint=False, related_name="+"
    )
    samples = models.TextField()  # This is the forecast's `Samples`, as JSON.
    finished = models.BigIntegerField()  # The workflow had so many finished orders when they were last looked at.
    learned_at = models.FloatField(db_index=True)  # This is in seconds since 1970.


class StoredPlan(models.Model):
    """The forecast, or one day's plan, where it is too large for each process to work out by itself.

    It can be made again at any time, so backups leave it out. Times are seconds since 1970.
    """

    key = models.TextField(primary_key=True)  # This is a date, or "forecast".
    revision = models.TextField()  # These two are those of the `store.plan.Stamp` that it was made from.
    activity = models.TextField()
    made_at = models.FloatField()
    size = models.BigIntegerField()
    wanted_at = models.FloatField(default=0)  # Workers keep it fresh for a while after somebody has read it.
    claimed_until = models.FloatField(default=0)  # Until then, one worker sees to it and the others leave it alone.
    data = models.BinaryField()


class DeadlineAlert(models.Model):
    """Says that something has been done about a deadline, so that it is done only once. It goes soon after."""

    class Kind(models.TextChoices):
        AT_RISK = "at_risk"
        NO_ORDER = "no_order"
        GOES_FIRST = "goes_first"  # An order's priority was raised.

    pk = models.CompositePrimaryKey("workflow", "kind", "subject")
    workflow = models.ForeignKey(Workflow, models.DO_NOTHING, db_constraint=False, db_index=False, related_name="+")
    kind = models.TextField(choices=Kind)
    subject = models.TextField()  # This tells the workflow's deadlines, or its orders, apart.
    deadline = models.DateTimeField(db_index=True)
