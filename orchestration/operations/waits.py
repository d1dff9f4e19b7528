"""The periodic tasks that end waits. Each returns whether there may be more to do at once.

Each transaction here is short, and the tasks that can have a long backlog run on a thread of their own. So a huge
order delays neither the schedules nor another order's retry.
"""

from collections.abc import Callable, Collection, Sequence
from functools import partial

from orchestration.db import time
from orchestration.db.transactions import transactional
from orchestration.engine import history
from orchestration.engine.events import WaitOver, WorkflowDisabled
from orchestration.engine.waits import BACKLOG, WAIT_LIMITS, WaitKind
from orchestration.store import CHUNK, StoredOrder, UnitOfWork, admission, refs_of, waits
from orchestration.store.children import event_for_children
from orchestration.store.orders import not_started_of_disabled_workflows
from orchestration.store.pending_writes import Telling
from orchestration.store.waits import StoredWait

from . import conditions
from .unprocessable import SetAside

FindWaits = Callable[[Collection[int]], list[StoredWait]]
_set_aside = SetAside()


def end_due_waits() -> bool:
    """Ends delays, and announces deadlines."""
    now = time.stamp(time.seconds())
    orders = waits.orders_due(now, _set_aside.orders(), CHUNK)
    _set_aside.try_all(orders, partial(_end_waits, lambda ids: waits.due_waits_of(ids, now)))
    return bool(orders)


def work_off_backlog() -> bool:
    """Does what did not fit into earlier transactions. Workflows take turns, with one transaction each."""
    in_use, found = waits.kinds_in_use(BACKLOG), False
    for kind in (kind for kind in BACKLOG if kind in in_use):
        for workflow in waits.awaited_resources(kind):
            found |= end_oldest_waits(kind, workflow)
    return found


def hold_and_release() -> bool:
    """Holds the orders of disabled workflows that have not started, and releases those of enabled ones."""
    to_hold = not_started_of_disabled_workflows(_set_aside.orders(), CHUNK)
    _set_aside.try_all(to_hold, _hold)
    enabled = waits.enabled_among(waits.awaited_resources(WaitKind.DISABLED_WORKFLOW))
    released = [end_oldest_waits(WaitKind.DISABLED_WORKFLOW, workflow) for workflow in enabled]
    return bool(to_hold) or any(released)


def fill_places() -> bool:
    """Lets waiting orders in after `max_parallel` was raised, or when one transaction could not let all of them in."""
    filled_up: list[bool] = []
    for order in set(admission.first_waiter_for_each_place()).difference(_set_aside.orders()):
        _set_aside.try_all([order], lambda ids: filled_up.append(_offer_places(ids)))
    return any(filled_up)


def end_oldest_waits(kind: WaitKind, workflow: str) -> bool:
    def find_waits(ids: Collection[int]) -> list[StoredWait]:
        # The check is made again under the orders' locks, since a cancel may have come in between.
        return [] if _must_give_way(kind, workflow) else waits.waits_of(ids, kind)

    orders = [] if _must_give_way(kind, workflow) else waits.oldest_waiters(kind, workflow, CHUNK, _set_aside.orders())
    if kind is not WaitKind.STOP_CHILDREN:
        orders = _outside_families_being_stopped(orders)
    _set_aside.try_all(orders, partial(_end_waits, find_waits))
    return bool(orders)


def _outside_families_being_stopped(orders: list[int]) -> list[int]:
    """A cancel that is on its way to a callee is in the backlog of the caller's workflow."""
    stopping = waits.families_being_stopped() if orders else set()
    return [ref.id for ref in refs_of(orders) if ref.root not in stopping] if stopping else orders


def _must_give_way(kind: WaitKind, workflow: str) -> bool:
    """Until a cancel has reached every child, those that it has not reached must make no children of their own."""
    stop = WaitKind.STOP_CHILDREN
    return kind is not stop and bool(waits.oldest_waiters(stop, workflow, 1, _set_aside.orders()))


@transactional
def _end_waits(find_waits: FindWaits, orders: Sequence[int]) -> None:
    """Ends as many as fit. The waits are read under the orders' locks, since another worker may have come first."""
    unit = UnitOfWork()
    unit.lock(refs_of(orders))
    for wait in sorted(find_waits(orders), key=lambda wait: wait.order_id):
        if wait.kind in WAIT_LIMITS:
            conditions.take_a_last_look(unit, wait)
        _end_wait(unit, unit.orders[wait.order_id], wait)
        if unit.full:
            break
    unit.commit()


def _end_wait(unit: UnitOfWork, order: StoredOrder, wait: StoredWait) -> None:
    kind = WaitKind(wait.kind)
    unit.pending.waits.end(order, kind, wait.step)
    if kind in (WaitKind.STOP_CHILDREN, WaitKind.RESUME_CHILDREN):
        unit.pending.followups.tell_children[order] = Telling(event_for_children(order), wait.cursor)
    elif kind is WaitKind.DISABLED_WORKFLOW:
        unit.apply(order, WaitOver(kind), history.Released())
    else:
        unit.apply(order, WaitOver(kind, wait.step))


@transactional
def _hold(orders: Sequence[int]) -> None:
    unit = UnitOfWork()
    unit.lock(refs := refs_of(orders))
    for order in (unit.orders[ref.id] for ref in refs):
        if not order.state.started and WaitKind.DISABLED_WORKFLOW not in order.state.waits:
            unit.apply(order, WorkflowDisabled(), history.Held())
        if unit.full:
            break
    unit.commit()


@transactional
def _offer_places(orders: Sequence[int]) -> bool:
    """Returns whether more orders could have been let in than fit into the transaction."""
    unit = UnitOfWork()
    unit.lock(refs := refs_of(orders))
    for ref in refs:
        unit.pending.offer_places(unit.orders[ref.id])
    unit.commit()
    return unit.full
