from enum import IntEnum
from functools import cached_property
from typing import Any, Self

import msgspec
from django.db import models
from django.db.models import F, Q

from orchestration.engine import State, StepGraph, history
from orchestration.engine.states import FINAL, OPEN
from orchestration.language.needs import USUAL_PRIORITY

from .workflows import Version, Workflow, graph_of

read_state = msgspec.json.Decoder(State).decode


class Progress(IntEnum):
    """How far an order has come, as far as disabling its workflow is concerned."""

    NOT_STARTED = 0
    HELD = 1
    STARTED = 2


class Order(models.Model):
    # Workflows and versions are never deleted. Checking the reference would lock their rows for every order.
    workflow = models.ForeignKey(Workflow, models.DO_NOTHING, db_constraint=False, db_index=False, related_name="+")
    version = models.ForeignKey(Version, models.DO_NOTHING, db_constraint=False, db_index=False, related_name="+")
    parent = models.ForeignKey("self", models.DO_NOTHING, null=True, db_index=False, related_name="children")
    root_id = models.BigIntegerField(null=True)  # The row of a child's top ancestor is the whole family's lock.
    branch = models.TextField(default="")
    key = models.TextField(null=True)  # noqa: DJ001
    # With a key, this stands for the variables as they were submitted. See `operations.keys`.
    submitted_digest = models.TextField(null=True)  # noqa: DJ001
    order_date = models.DateField()
    start_at = models.DateTimeField()
    submitted_at = models.DateTimeField()
    submitted_by = models.TextField()
    reason = models.TextField(default="")

    engine = models.TextField()  # This is the engine's State. The columns below repeat what queries need of it.
    state = models.TextField()
    outcome = models.TextField(null=True)  # noqa: DJ001
    changed_at = models.DateTimeField()  # This is when it came into its state.
    ended_at = models.DateTimeField(null=True)
    start = models.SmallIntegerField(default=Progress.STARTED.value)  # This is a `Progress`.
    # These name the serial line that it is the head of, and the `max_parallel` limit that it has a place under.
    line = models.TextField(null=True)  # noqa: DJ001
    place = models.TextField(null=True)  # noqa: DJ001

    # These are not stored. `queries.other_orders` sets them for a member who may not view that other order.
    parent_is_hidden = submitter_is_hidden = False

    class Meta:
        indexes = [
            models.Index(fields=["state", "id"], name="order_by_state"),
            models.Index(fields=["workflow", "state", "id"], name="order_by_workflow_state"),
            models.Index(fields=["workflow", "id"], name="order_by_workflow"),
            models.Index(fields=["order_date", "id"], name="order_by_date"),
            models.Index(
                fields=["workflow", "order_date", "id"], condition=Q(branch=""), name="order_by_workflow_date"
            ),
            models.Index(
                fields=["workflow", "start_at"],
                condition=Q(start_at__gt=F("submitted_at")),
                name="order_with_start_time",
            ),
            models.Index(fields=["submitted_at"], name="order_by_time"),
            models.Index(fields=["id"], condition=Q(ended_at=None), name="order_open"),
            models.Index(fields=["parent", "id"], condition=Q(parent__isnull=False), name="order_by_parent"),
            models.Index(fields=["place"], condition=Q(place__isnull=False), name="order_by_place"),
            models.Index(
                fields=["start", "workflow", "id"],
                condition=Q(start__lt=Progress.STARTED.value),
                name="order_not_started",
            ),
        ]
        constraints = [
            models.UniqueConstraint(fields=["workflow", "key"], condition=Q(key__isnull=False), name="order_key_once"),
            models.UniqueConstraint(fields=["line"], condition=Q(line__isnull=False), name="line_has_one_head"),
            models.CheckConstraint(
                condition=Q(state__in=sorted(map(str, FINAL)), outcome__isnull=False, ended_at__isnull=False)
                | Q(state__in=sorted(map(str, OPEN)), outcome=None, ended_at=None),
                name="only_final_orders_have_an_outcome",
            ),
        ]

    @property
    def graph(self) -> StepGraph:
        return graph_of(self.version_id)

    @property
    def shown_parent_id(self) -> int | None:
        return None if self.parent_is_hidden else self.parent_id

    @property
    def shown_submitter(self) -> str:
        return "an order" if self.submitter_is_hidden else self.submitted_by

    @cached_property
    def position(self) -> State:
        """Returns the engine's state: where the order stands, and what it waits for."""
        return read_state(self.engine)

    @property
    def submitters(self) -> list[str]:
        """Returns those who may not approve it. The state of an order from an earlier release does not have them."""
        return list(dict.fromkeys(filter(None, [self.submitted_by, *self.position.submitters])))


class SharedVariables(models.Model):
    """Large values that many orders have in common. See `store.variables`."""

    key = models.TextField(primary_key=True)
    text = models.TextField()  # This is a JSON object.


class Variables(models.Model):
    """An order's variables. They can be large, so they are not in the order's row, which every step rewrites."""

    order = models.OneToOneField(Order, models.DO_NOTHING, primary_key=True, related_name="variables")
    text = models.TextField()  # This JSON object has what differs from `shared`; null removes a variable.
    shared = models.ForeignKey(
        SharedVariables, models.DO_NOTHING, null=True, db_constraint=False, db_index=False, related_name="+"
    )

    class Meta:
        indexes = [models.Index(fields=["shared"], condition=Q(shared__isnull=False), name="variables_by_shared")]

    @cached_property
    def values(self) -> dict[str, str]:
        shared = msgspec.json.decode(self.shared.text) if self.shared else {}
        return {name: value for name, value in (shared | msgspec.json.decode(self.text)).items() if value is not None}


class Part(models.Model):
    """The engine's `StepState` of one job of a stream, or of one branch of a fork."""

    pk = models.CompositePrimaryKey("order", "key")
    order = models.ForeignKey(Order, models.DO_NOTHING, db_index=False, related_name="+")
    key = models.TextField()
    step_state = models.TextField()


class Wait(models.Model):
    """Something that an order waits for. It ends at `due_at`, or when `resource` has room for it."""

    pk = models.CompositePrimaryKey("order", "kind", "step")
    order = models.ForeignKey(Order, models.DO_NOTHING, db_index=False, related_name="waits")
    kind = models.TextField()  # This is a `WaitKind`.
    step = models.TextField()  # This is empty for a wait of the whole order.
    due_at = models.DateTimeField(null=True)
    resource = models.TextField()
    priority = models.SmallIntegerField(db_default=USUAL_PRIORITY)  # This is the order's.
    cursor = models.BigIntegerField(default=0)  # A parent has stopped or resumed its children up to this id.

    # Only the conditions of a step's `wait` have these. See `store.conditions`.
    started_at = models.DateTimeField(null=True)
    look_at = models.DateTimeField(null=True)  # From this time on, a worker is to judge it.
    workstation = models.TextField(db_default="")  # This workstation or pool judges it. Empty means any.
    pattern = models.TextField(db_default="")  # This is an awaited file's path, with the variables filled in.
    note = models.TextField(db_default="")  # This is what the last look at a file or command has found.
    problem = models.TextField(db_default="")  # It has been announced that this keeps the wait from ending.

    class Meta:
        indexes = [
            models.Index(fields=["workstation", "look_at"], condition=Q(look_at__isnull=False), name="wait_by_look"),
            models.Index(fields=["due_at"], condition=Q(due_at__isnull=False), name="wait_by_time"),
            models.Index(fields=["kind", "resource", "order"], name="wait_by_resource"),
            models.Index(fields=["kind", "resource", "-priority", "order", "step"], name="wait_by_priority"),
        ]


class HistoryLine(models.Model):
    order = models.ForeignKey(Order, models.DO_NOTHING, db_index=False, related_name="+")
    at = models.DateTimeField()
    actor = models.TextField()  # This is empty for the engine's own decisions.
    kind = models.TextField()
    data = models.TextField()  # This is a JSON object. `engine.history` has the fields of each kind.

    class Meta:
        indexes = [models.Index(fields=["order", "id"], name="history_by_order")]

    @classmethod
    def of(cls, entry: history.Entry, **columns: Any) -> Self:
        return cls(kind=entry.kind, data=msgspec.json.encode(entry.data).decode(), **columns)

    @cached_property
    def entry(self) -> history.Entry:
        return history.restore(self.kind, msgspec.json.decode(self.data))

    @property
    def message(self) -> str:
        return self.entry.sentence()


class OrderCount(models.Model):
    """Counts kept in step with the orders, so that no page has to count rows.

    With `hour` 0, how many of a workflow's orders are in the state `name`. Otherwise, how many ended `successful`,
    `unsuccessful` or `cancelled`, or became `failed`, in that hour since 1970. Sum over `shard`.
    """

    pk = models.CompositePrimaryKey("hour", "workflow", "name", "shard")
    hour = models.IntegerField()
    workflow = models.ForeignKey(Workflow, models.DO_NOTHING, db_constraint=False, db_index=False, related_name="+")
    name = models.TextField()
    shard = models.SmallIntegerField()  # Workers write to different shards, so they seldom wait for each other.
    count = models.BigIntegerField()
