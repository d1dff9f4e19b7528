from django.db import models
from django.db.models import Q

from .workflows import Workflow


class Note(models.Model):
    """What a person wants the next one to know about an order, or about a cause on the error list."""

    workflow = models.ForeignKey(Workflow, models.DO_NOTHING, db_constraint=False, db_index=False, related_name="+")
    # A note has either an order or the signature of a cause.
    order_id = models.BigIntegerField(null=True)
    signature = models.TextField(default="")
    text = models.TextField()
    author = models.TextField()
    at = models.DateTimeField()
    from_acknowledgement = models.BooleanField(default=False)  # It is the comment that a person acknowledged with.

    class Meta:
        indexes = [
            models.Index(fields=["order_id", "id"], name="note_by_order"),
            models.Index(fields=["signature", "id"], condition=Q(order_id=None), name="note_by_cause"),
        ]
