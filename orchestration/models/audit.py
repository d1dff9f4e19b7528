from functools import cached_property
from typing import Any

import msgspec
from django.db import models
from django.db.models import Q

from .workflows import Workflow


class AuditRecord(models.Model):
    """One action of a person, token or rule, or one change. It is never changed, and purging keeps it."""

    at = models.DateTimeField()
    actor = models.TextField()
    way = models.TextField()  # This is a `Way`. It is empty where an earlier release did not store it.
    token = models.TextField()  # This is the id and the name of the API token that was used.
    action = models.TextField()  # This is a verb, such as "resume".
    kind = models.TextField()  # This says what it was done to, such as "order" or "user".
    name = models.TextField()  # This is that thing's id, or the name that it had then.
    # The workflow decides who may see the row. Its id stays the same when it is renamed.
    workflow = models.ForeignKey(
        Workflow, models.DO_NOTHING, null=True, db_constraint=False, db_index=False, related_name="+"
    )
    order_id = models.BigIntegerField(null=True)
    reason = models.TextField()
    changes_json = models.TextField()  # This maps each thing that changed to {"old": ..., "new": ...}.
    note = models.TextField()  # A row that was taken over from an earlier release has its sentence here.

    class Meta:
        indexes = [
            models.Index(fields=["at"], name="audit_by_time"),
            models.Index(fields=["actor", "id"], name="audit_by_actor"),
            models.Index(fields=["action", "id"], name="audit_by_action"),
            models.Index(fields=["workflow", "id"], name="audit_by_workflow"),
            models.Index(fields=["order_id", "id"], name="audit_by_order"),
            models.Index(fields=["workflow", "kind", "id"], condition=Q(kind="workflow"), name="audit_of_workflow"),
        ]

    @cached_property
    def changes(self) -> dict[str, dict[str, Any]]:
        changes: dict[str, dict[str, Any]] = msgspec.json.decode(self.changes_json)
        return changes
