"""What a page must know about some orders beyond their own rows. Each part takes one query for all of them."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime
from functools import cached_property
from typing import NamedTuple

from django.db.models import OuterRef, Subquery
from django.db.models.functions import Left

from orchestration.engine.state import Admission
from orchestration.models import HistoryLine, Order, Timer, Workstation
from orchestration.store import reports

from .workflows import WorkflowIndex

RECENT_RUNS = 24


class RunSummary(NamedTuple):
    """As much of a run as a list of orders shows."""

    id: int
    step: str
    job: str
    recovery: bool
    state: str
    warning: bool
    target: str
    workstation: str
    progress: int | None
    progress_text: str
    text: str


class OrderContext:
    """`orders` must come from a query that was made for the principal of `index`."""

    def __init__(self, orders: Sequence[Order], index: WorkflowIndex, workstations: list[Workstation]) -> None:
        self.orders, self.index, self.workstations = orders, index, workstations

    @cached_property
    def runs(self) -> dict[int, list[RunSummary]]:
        """Holds each order's last few runs, oldest first."""
        found = defaultdict(list)
        ids = [order.id for order in self.orders]
        for order, *run in sorted(reports.newest_runs_of_orders(ids, ["order_id", *RunSummary._fields], RECENT_RUNS)):
            found[order].append(RunSummary(*run))
        return found

    @cached_property
    def timers(self) -> dict[int, dict[str, datetime]]:
        found: dict[int, dict[str, datetime]] = defaultdict(dict)
        waiting = Timer.objects.filter(order_id__in=[order.id for order in self.orders if not order.ended_at])
        for order, key, due_at in waiting.values_list("order_id", "key", "due_at"):
            found[order][key] = due_at
        return found

    @cached_property
    def stopped_by(self) -> dict[int, tuple[str, str]]:
        """Holds who suspended or cancelled each order, and the history's line about it."""
        stopped = [order.id for order in self.orders if order.position.suspended or order.position.cancelled]
        lines = HistoryLine.objects.annotate(verb=Left("message", 9)).filter(verb__in=["Suspended", "Cancelled"])
        last = Subquery(lines.filter(order_id=OuterRef("id")).order_by("-id").values("id")[:1])
        found = HistoryLine.objects.filter(id__in=Order.objects.filter(id__in=stopped).values(last=last))
        return {order: (actor, message) for order, actor, message in found.values_list("order_id", "actor", "message")}

    @cached_property
    def heads(self) -> dict[str | None, tuple[int, str]]:
        """Holds the id and the state of the order at the head of each serial line."""
        turns = [Admission.FREE.value, Admission.QUEUED.value, Admission.PLACED.value]
        heads = Order.objects.filter(line__in={order.line for order in self.orders if order.line}, turn__in=turns)
        return {line: (order, state) for line, order, state in heads.values_list("line", "id", "state")}
