"""Resubmits an order together with orders that it let through their waits."""

from collections.abc import Collection
from typing import Any

from orchestration.db.transactions import transactional
from orchestration.principal import Principal
from orchestration.queries.let_through import let_through_by
from orchestration.refusals import Invalid

from . import submit
from .actions import Target, find_action
from .actions.perform import perform


@transactional
def resubmit(order_id: int, principal: Principal, reason: str = "", also: Collection[int] = (), **options: Any) -> int:
    """All are stored together or none is, so each new order waits for the new one before it."""
    let_through = [order.id for order in let_through_by(principal, order_id)] if also else []
    if stranger := next((number for number in also if number not in let_through), None):
        raise Invalid(f"Order {order_id} did not let order {stranger} through. Resubmit that one by itself.")
    new = submit.resubmit(order_id, principal, reason, **options)
    if chosen := [number for number in let_through if number in also]:
        perform(find_action(Target.ORDER, "resubmit"), principal, chosen, {"reason": reason}).check()
    return new
