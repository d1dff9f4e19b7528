"""What a page must know about some orders beyond their own rows. Each kind takes one query for all of them."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime
from functools import cached_property
from typing import NamedTuple

from orchestration.db import sql
from orchestration.engine.state import Admission
from orchestration.models import Order, Timer, Workstation

from ..catalogue import Catalogue
from ..looks import LOOKS
from ..paging import last_rows

RECENT = 24


class Glance(NamedTuple):
    """As much of a run as a list shows."""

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

    @property
    def tone(self) -> str:
        return "warn" if self.warning else LOOKS[self.state].tone


_STOPPED_BY = """
    SELECT order_id, actor, message FROM orchestration_historyline WHERE id IN (
        SELECT (SELECT id FROM orchestration_historyline WHERE order_id = o.id
                AND substr(message, 1, 9) IN ('Suspended', 'Cancelled') ORDER BY id DESC LIMIT 1)
        FROM orchestration_order AS o WHERE id IN {ids})"""
_HEADS = f"""
    SELECT line, id, state FROM orchestration_order
    WHERE line IN {{texts}} AND turn IN ({Admission.FREE:d}, {Admission.QUEUED:d}, {Admission.PLACED:d})"""


class Surroundings:
    def __init__(self, orders: Sequence[Order], catalogue: Catalogue, workstations: list[Workstation]) -> None:
        self.orders, self.catalogue, self.workstations = orders, catalogue, workstations

    @cached_property
    def runs(self) -> dict[int, list[Glance]]:
        """Each order's last few runs, oldest first."""
        found = defaultdict(list)
        ids = [order.id for order in self.orders]
        for order, *run in sorted(
            last_rows("orchestration_run", "order_id", ids, ["order_id", *Glance._fields], RECENT)
        ):
            found[order].append(Glance(*run))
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
        """Who suspended or cancelled an order, and the history's line about it."""
        stopped = [order.id for order in self.orders if order.position.suspended or order.position.cancelled]
        return {order: (actor, message) for order, actor, message in sql.query(_STOPPED_BY, stopped)}

    @cached_property
    def heads(self) -> dict[str, tuple[int, str]]:
        """The order at the head of each serial line, and its state."""
        lines = {order.line for order in self.orders if order.line}
        return {line: (order, state) for line, order, state in sql.query(_HEADS, lines)}
