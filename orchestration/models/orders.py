from functools import cached_property

import msgspec
from django.db import models
from django.db.models import Q

from orchestration.engine import State, StepGraph
from orchestration.engine.state import Admission, Start
from orchestration.engine.states import FINAL, OPEN, actions_in

from .workflows import Version, Workflow, graph_of

read_state = msgspec.json.Decoder(State).decode


class Order(models.Model):
    # Workflows and versions are never deleted. Checking the reference would lock their rows for every order.
    workflow = models.ForeignKey(Workflow, models.DO_NOTHING, db_constraint=False, db_index=False, related_name="+")
    version = models.ForeignKey(Version, models.DO_NOTHING, db_constraint=False, db_index=False, related_name="+")
    parent = models.ForeignKey("self", models.DO_NOTHING, null=True, db_index=False, related_name="children")
    root_id = models.BigIntegerField(null=True)  # the top of a child's family; its row is the family's lock
    branch = models.TextField(default="")
    key = models.TextField(null=True)  # noqa: DJ001
    order_date = models.DateField()
    start_at = models.DateTimeField()
    submitted_at = models.DateTimeField()
    submitted_by = models.TextField()
    reason = models.TextField(default="")

    engine = models.TextField()  # the engine's state; the columns below repeat what queries need of it
    state = models.TextField()
    outcome = models.TextField(null=True)  # noqa: DJ001
    changed_at = models.DateTimeField()  # when it came into its state
    ended_at = models.DateTimeField(null=True)
    start = models.SmallIntegerField(default=Start.DONE.value)
    turn = models.SmallIntegerField(default=Admission.FREE.value)
    line = models.TextField(null=True)  # noqa: DJ001 - the serial line that it is in
    gate = models.TextField(null=True)  # noqa: DJ001 - the max_parallel that it has a place under, or waits for

    class Meta:
        indexes = [
            models.Index(fields=["state", "id"], name="order_by_state"),
            models.Index(fields=["workflow", "state", "id"], name="order_by_workflow_state"),
            models.Index(fields=["workflow", "id"], name="order_by_workflow"),
            models.Index(fields=["submitted_at"], name="order_by_time"),
            models.Index(fields=["id"], condition=Q(ended_at=None), name="order_open"),
            models.Index(fields=["parent", "id"], condition=Q(parent__isnull=False), name="order_by_parent"),
            models.Index(fields=["line", "turn", "id"], condition=Q(line__isnull=False), name="order_in_line"),
            models.Index(fields=["gate", "turn", "id"], condition=Q(gate__isnull=False), name="order_at_gate"),
            models.Index(
                fields=["start", "workflow", "id"], condition=Q(start__lt=Start.DONE.value), name="order_not_started"
            ),
        ]
        constraints = [
            models.UniqueConstraint(fields=["workflow", "key"], condition=Q(key__isnull=False), name="order_key_once"),
            models.UniqueConstraint(
                fields=["line"],
                condition=Q(line__isnull=False) & ~Q(turn=Admission.BEHIND.value),
                name="line_has_one_head",
            ),
            models.CheckConstraint(
                condition=Q(state__in=sorted(map(str, FINAL)), outcome__isnull=False, ended_at__isnull=False)
                | Q(state__in=sorted(map(str, OPEN)), outcome=None, ended_at=None),
                name="only_final_orders_have_an_outcome",
            ),
        ]

    @property
    def graph(self) -> StepGraph:
        return graph_of(self.version_id)

    @cached_property
    def position(self) -> State:
        """Where it stands, and what it waits for."""
        return read_state(self.engine)

    @property
    def actions(self) -> list[str]:
        return actions_in(self.state)


class Variables(models.Model):
    """Beside the order, because a list can be large and the order's row is rewritten at every step."""

    order = models.OneToOneField(Order, models.DO_NOTHING, primary_key=True, related_name="variables")
    text = models.TextField()  # a JSON object

    @cached_property
    def values(self) -> dict[str, str]:
        return msgspec.json.decode(self.text, type=dict[str, str])


class Part(models.Model):
    """The engine's track of one member of a stream or one branch of a fork."""

    pk = models.CompositePrimaryKey("order", "key")
    order = models.ForeignKey(Order, models.DO_NOTHING, db_index=False, related_name="+")
    key = models.TextField()
    track = models.TextField()


class Timer(models.Model):
    pk = models.CompositePrimaryKey("order", "key")
    order = models.ForeignKey(Order, models.DO_NOTHING, db_index=False, related_name="timers")
    key = models.TextField()  # a step's key, or one of the engine's own
    due_at = models.DateTimeField(db_index=True)
    cursor = models.BigIntegerField(default=0)  # the last child that was told, where telling them takes several turns


class HistoryLine(models.Model):
    order = models.ForeignKey(Order, models.DO_NOTHING, db_index=False, related_name="+")
    at = models.DateTimeField()
    actor = models.TextField()  # empty for the engine's own decisions
    message = models.TextField()

    class Meta:
        indexes = [models.Index(fields=["order", "id"], name="history_by_order")]


class OrderCount(models.Model):
    """Counts kept in step with the orders, so that no page has to count rows.

    With `hour` 0, how many of a workflow's orders are in the state `name`. Otherwise, how many ended `successful`,
    `unsuccessful` or `cancelled`, or became `failed`, in that hour since 1970. Sum over `shard`.
    """

    pk = models.CompositePrimaryKey("hour", "workflow", "name", "shard")
    hour = models.IntegerField()
    workflow = models.ForeignKey(Workflow, models.DO_NOTHING, db_constraint=False, db_index=False, related_name="+")
    name = models.TextField()
    shard = models.SmallIntegerField()  # so that workers seldom wait for each other's commits
    count = models.BigIntegerField()
