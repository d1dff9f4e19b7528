"""Changes the priority of open orders."""

from collections.abc import Collection

from orchestration.engine import history
from orchestration.engine.events import PriorityChanged
from orchestration.models import Order
from orchestration.principal import Principal
from orchestration.refusals import WrongState
from orchestration.store import CHUNK, StoredOrder, UnitOfWork, queues, waits

from .order_audit import OrderAction
from .orders import OrderChange, act
from .receipts import Receipt
from .submit import check_priority, checked_reason


def set_priority(ids: Collection[int], principal: Principal, priority: int, reason: str = "") -> Receipt:
    """Their open descendants follow, one generation after the other. A child that is made meanwhile inherits it."""
    check_priority(priority)
    action = OrderAction(principal, "priority", checked_reason(reason))
    receipt = act(ids, _change(history.PrioritySet(priority, reason), principal), action)
    parents = receipt.changed
    while children := _open_children_of(parents):
        parents = act(children, _change(history.PrioritySet(priority, with_parent=True), principal), None).changed
    return receipt


def _change(entry: history.PrioritySet, principal: Principal) -> OrderChange:
    def change(unit: UnitOfWork, order: StoredOrder) -> None:
        if order.state.outcome:
            raise WrongState("It has ended, so it waits for nothing.")
        unit.apply(order, PriorityChanged(entry.priority), entry, principal.name)
        waits.set_priority(order.id, entry.priority)
        if order.state.runs:
            queues.set_priority(order.id, entry.priority)

    return change


def _open_children_of(parents: list[int]) -> list[int]:
    open_orders = Order.objects.filter(ended_at=None).values_list("id", flat=True)
    chunks = (parents[start : start + CHUNK] for start in range(0, len(parents), CHUNK))
    return [child for chunk in chunks for child in open_orders.filter(parent_id__in=chunk)]
