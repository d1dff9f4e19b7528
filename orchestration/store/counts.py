"""The counts that change with the orders. They are written last and in sorted sequence, so they never deadlock."""

from collections import Counter
from typing import Any

from orchestration.db.writes import Upsert, Writes
from orchestration.engine.states import OrderState, Outcome
from orchestration.models import CauseCount, OrderCount

from .orders import StoredOrder

ADD_ORDER_COUNTS, ADD_CAUSES = Upsert(OrderCount, add="count"), Upsert(CauseCount, add="count")


class CountChanges:
    def __init__(self, now: float, shard: int) -> None:
        self.hour, self.shard = int(now // 3600), shard
        self.orders: Counter[tuple[int, int, str]] = Counter()  # A key is an hour, a workflow and a name.
        # A key is a signature, a minute, a workflow, a job and a phase.
        self.causes: Counter[tuple[Any, ...]] = Counter()

    def order_moved(self, order: StoredOrder) -> None:
        shown, workflow = order.state.shown, order.workflow_id
        if shown is order.saved_as:
            return
        self.orders[0, workflow, shown.value] += 1
        if order.saved_as:
            self.orders[0, workflow, order.saved_as.value] -= 1
        if shown is OrderState.FINISHED:
            name = "successful" if order.state.outcome is Outcome.SUCCESSFUL else "unsuccessful"
            self.orders[self.hour, workflow, name] += 1
        elif shown in (OrderState.FAILED, OrderState.CANCELLED):
            self.orders[self.hour, workflow, shown.value] += 1

    def count_cause(self, step: int, signature: str, minute: int, *where: object) -> None:
        for when in (0, minute):
            self.causes[signature, when, *where] += step

    def add_to(self, writes: Writes) -> None:
        writes[ADD_CAUSES] = [
            {"signature": signature, "minute": minute, "workflow_id": workflow, "job": job, "phase": phase, "count": n}
            for (signature, minute, workflow, job, phase), n in sorted(self.causes.items())
            if n
        ]
        writes[ADD_ORDER_COUNTS] = [
            {"hour": hour, "workflow_id": workflow, "name": name, "shard": self.shard, "count": n}
            for (hour, workflow, name), n in sorted(self.orders.items())
            if n
        ]
