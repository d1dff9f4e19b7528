"""When `submit --wait` is over, and what it reports."""

from dataclasses import dataclass

from orchestration.engine.states import OrderState, Outcome
from orchestration.models import ErrorEntry, Order
from orchestration.principal import SYSTEM, Principal
from orchestration.queries.subjects import order_ids_among
from orchestration.queries.visibility import sees_everything

ERRORS_REPORTED = 5


@dataclass(frozen=True)
class WaitResult:
    successful: bool
    report: list[str]  # These lines go to stderr.


def result_of_waiting(order_id: int, who: Principal = SYSTEM) -> WaitResult | None:
    """Returns None while the order may still get on by itself. `who` must be one who may view the order."""
    order = Order.objects.filter(id=order_id).first()
    if order is None:
        return WaitResult(False, [f"Order {order_id} has ended and has been purged, so its outcome is unknown."])
    if order.outcome == Outcome.SUCCESSFUL:
        return WaitResult(True, [])
    if order.ended_at or order.state == OrderState.FAILED:
        summary = f"Order {order.id} is {order.state}{', with a failed outcome' if order.outcome else ''}."
        return WaitResult(False, [summary, *_error_lines([order.id])])
    if blocking := _failed_descendants_that_block(order):
        if not (failed := blocking if sees_everything(who) else order_ids_among(who, blocking)):
            return WaitResult(False, [f"Order {order.id} cannot go on, since a workflow that it calls has failed."])
        which = f"its child order {failed[0]} has" if len(failed) == 1 else f"{len(failed):,} of its child orders have"
        return WaitResult(False, [f"Order {order.id} cannot go on, since {which} failed.", *_error_lines(failed)])
    return None


def _failed_descendants_that_block(order: Order) -> list[int]:
    """Returns the ids of the order's failed descendants, provided that nothing else in the family can move."""
    parents: list[Order] = [order]
    failed: list[int] = []
    while parents:
        if not all(map(_only_waits_for_children, parents)):
            return []
        children = Order.objects.filter(parent__in=parents, ended_at=None)
        if children.filter(state__in=[OrderState.RUNNING, OrderState.PENDING]).exists():
            return []
        unsuspended = list(children.exclude(state=OrderState.SUSPENDED).only("state", "engine").order_by("id"))
        failed += [child.id for child in unsuspended if child.state == OrderState.FAILED]
        if not _agrees_with_counts(parents, unsuspended):
            return []
        parents = [child for child in unsuspended if child.state != OrderState.FAILED]
    return failed


def _only_waits_for_children(order: Order) -> bool:
    children = order.position.children
    return bool(children and children.open and children.spawned == children.total and not order.position.cancelled)


def _agrees_with_counts(parents: list[Order], children: list[Order]) -> bool:
    """Returns False if a child ended after its parent was read, since that parent may have gone on."""
    counts = [parent.position.children for parent in parents]
    return len(children) == sum(each.moving + each.failed for each in counts if each)


def _error_lines(order_ids: list[int]) -> list[str]:
    entries = ErrorEntry.objects.filter(order_id__in=order_ids[:ERRORS_REPORTED]).order_by("id")[:ERRORS_REPORTED]
    return [
        f"{entry.job or entry.step}: {entry.text}" + (f" (orchmon log {entry.run_id})" if entry.run_id else "")
        for entry in entries
    ]
