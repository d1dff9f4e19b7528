from datetime import timedelta

from django.db import models
from django.db.models import Q
from django.utils import timezone

from orchestration.language.needs import USUAL_PRIORITY

from .orders import Order
from .workflows import Version, Workflow


class Run(models.Model):
    order = models.ForeignKey(Order, models.DO_NOTHING, db_index=False, related_name="runs")
    root_id = models.BigIntegerField()  # This is the order's root, or the order itself.
    workflow = models.ForeignKey(Workflow, models.DO_NOTHING, db_constraint=False, db_index=False, related_name="+")
    # This version defines the job. For a borrowed recovery job it is another workflow's.
    version = models.ForeignKey(Version, models.DO_NOTHING, db_constraint=False, db_index=False, related_name="+")
    step = models.TextField()
    job = models.TextField()
    recovery = models.BooleanField(db_default=False)
    context = models.TextField()  # This is the engine's `RunContext`, as JSON.
    target = models.TextField()  # This is the workstation or pool that it asked for.

    state = models.TextField()
    workstation = models.TextField(db_default="")
    created_at = models.DateTimeField()
    started_at = models.DateTimeField(null=True)
    ended_at = models.DateTimeField(null=True)
    stop = models.BooleanField(db_default=False)  # An operator wants it stopped.

    progress = models.SmallIntegerField(null=True)
    progress_text = models.TextField(db_default="")
    # This is the run's own last checkpoint, or else the one that it began with. The time is in ISO 8601.
    checkpoint = models.TextField(null=True)  # noqa: DJ001
    checkpoint_at = models.TextField(null=True)  # noqa: DJ001
    active = models.TextField(db_default="{}")  # These are its active variables, as JSON.

    return_code = models.IntegerField(null=True)
    warning = models.BooleanField(db_default=False)
    what = models.TextField(db_default="")  # This says how it ended, such as "exit 3".
    text = models.TextField(db_default="")  # This is the line that names the cause.
    stack = models.TextField(db_default="")  # These are the lines of output around the cause.
    # These are for rules with `matches_last_line`. Null means that the ordinary text, signature or stack applies.
    last_line_text = models.TextField(null=True)  # noqa: DJ001
    last_line_signature = models.TextField(null=True)  # noqa: DJ001
    last_line_stack = models.TextField(null=True)  # noqa: DJ001
    confirmed_by = models.TextField(db_default="")
    confirmed_from = models.TextField(db_default="")  # This was its state before an operator confirmed it.

    class Meta:
        indexes = [
            models.Index(fields=["order", "id"], name="run_by_order"),
            models.Index(fields=["state", "id"], name="run_by_state"),
            models.Index(fields=["workflow", "id"], name="run_by_workflow"),
            models.Index(fields=["job", "id"], name="run_by_job"),
            models.Index(fields=["workflow", "job", "workstation", "state", "id"], name="run_by_group"),
            models.Index(fields=["workstation", "id"], name="run_by_workstation"),
            models.Index(fields=["created_at"], name="run_by_time"),
        ]
        constraints = [
            models.CheckConstraint(
                condition=Q(state="ready", started_at=None, ended_at=None)
                | Q(state="running", started_at__isnull=False, ended_at=None)
                | Q(state__in=["succ", "abend", "fail", "lost", "suppr", "cancelled"], ended_at__isnull=False),
                name="run_state_fits_its_times",
            )
        ]

    @property
    def duration(self) -> timedelta | None:
        return (self.ended_at or timezone.now()) - self.started_at if self.started_at else None


class QueuedRun(models.Model):
    """A ready run's place in the queue. The table stays small however long the history grows."""

    pk = models.CompositePrimaryKey("target", "workflow", "run")
    target = models.TextField()
    workflow = models.ForeignKey(Workflow, models.DO_NOTHING, db_constraint=False, db_index=False, related_name="+")
    run = models.ForeignKey(Run, models.DO_NOTHING, db_constraint=False, db_index=False, related_name="+")
    priority = models.SmallIntegerField(db_default=USUAL_PRIORITY)  # This is its order's.
    avoid = models.TextField()  # A failover leaves this workstation, as long as its pool has another.
    first = models.BooleanField()  # Its order has not started, so a disabled workflow holds it back.
    stranded = models.BooleanField(db_default=False)  # It has been announced that no workstation takes it.

    class Meta:
        indexes = [
            models.Index(fields=["avoid"], condition=~Q(avoid=""), name="ticket_avoiding"),
            # Every row meets the condition. It keeps this index for the queries that repeat it: with old statistics,
            # PostgreSQL would also take it to find a run by its key, and read the whole queue for each run.
            models.Index(
                fields=["target", "workflow", "priority", "first", "run"],
                condition=~Q(priority=-1),
                name="queued_run_in_turn",
            ),
        ]


class LogChunk(models.Model):
    """A piece of a run's output. A line may go on in the next chunk."""

    pk = models.CompositePrimaryKey("run", "number")
    run = models.ForeignKey(Run, models.DO_NOTHING, db_constraint=False, db_index=False, related_name="+")
    number = models.IntegerField()
    line = models.BigIntegerField()  # The text starts in this line of the job's output, counted from 1.
    text = models.TextField()
    # This JSON list has [offset, stream, seconds since 1970] wherever the stream or the second changes.
    # A mark without a time is valid too.
    marks = models.TextField()
