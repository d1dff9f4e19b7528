"""What the conditions of a `wait` are judged by, and how their waiters are woken."""

from django.db import models


class PostedEvent(models.Model):
    """An event that has been posted for a date. Only its first posting is kept, and it is never purged."""

    pk = models.CompositePrimaryKey("name", "order_date")
    name = models.TextField()
    order_date = models.DateField()
    posted_at = models.DateTimeField()
    posted_by = models.TextField()
    order_id = models.BigIntegerField(null=True)  # This is set if a `post` step posted it.


class PurgedResult(models.Model):
    """How the newest purged order of a workflow and date ended. Until an order is purged, its own row tells."""

    pk = models.CompositePrimaryKey("workflow_id", "order_date")
    workflow_id = models.BigIntegerField()
    order_date = models.DateField()
    order_id = models.BigIntegerField()
    start_at = models.DateTimeField()
    state = models.TextField()
    outcome = models.TextField()
    succeeded_jobs = models.JSONField()


class WaitSignal(models.Model):
    """Says that something has happened which may meet the waits with this kind and resource.

    It commits with what has happened, and a worker deletes it once it has looked at those waits.
    """

    kind = models.TextField()
    resource = models.TextField()


class LetThrough(models.Model):
    """The order `upstream_id` has met a condition of `order_id`, or of one of its children."""

    pk = models.CompositePrimaryKey("order_id", "upstream_id")
    order_id = models.BigIntegerField()
    upstream_id = models.BigIntegerField(db_index=True)
