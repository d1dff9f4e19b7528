"""Passes a parent's cancel, suspension or resume on to its children, as many as fit into a transaction."""

from collections.abc import Mapping
from typing import assert_never

from orchestration.db import sql
from orchestration.engine import history
from orchestration.engine.events import Cancel, ParentResumed, Suspend
from orchestration.engine.states import objection
from orchestration.engine.waits import WaitKind

from . import runs
from .error_list import forget_rules_restarts
from .locked_orders import LockedOrders
from .orders import StoredOrder
from .pending_writes import Telling

CHILDREN_AT_ONCE = 500

_OPEN_CHILDREN = """
    SELECT id FROM orchestration_order WHERE parent_id = %s AND id > %s AND ended_at IS NULL
    ORDER BY parent_id, id LIMIT %s"""


def event_for_children(parent: StoredOrder) -> Suspend | Cancel | ParentResumed:
    state = parent.state
    if state.cancelled:
        return Cancel(state.kill)
    if state.suspended:
        return Suspend(state.kill)
    return ParentResumed(fresh=bool(state.children and state.children.fresh))


def tell(unit: LockedOrders, parents: Mapping[StoredOrder, Telling]) -> None:
    """A parent whose children do not all fit gets a wait, by which a later transaction goes on."""
    room, unfinished_cancels = CHILDREN_AT_ONCE, set()
    for parent, (event, after_child) in parents.items():
        ids = sql.column(_OPEN_CHILDREN, parent.id, after_child, room) if room and not unit.full else None
        told = _tell_until_full(unit, ids or [], event)
        all_told = ids is not None and len(told) == len(ids) < room
        room -= len(told)
        unit.pending.waits.end(parent, WaitKind.STOP_CHILDREN)
        unit.pending.waits.end(parent, WaitKind.RESUME_CHILDREN)
        if not all_told:
            kind = WaitKind.RESUME_CHILDREN if isinstance(event, ParentResumed) else WaitKind.STOP_CHILDREN
            unit.pending.waits.start(parent, kind, cursor=told[-1] if told else after_child)
            if isinstance(event, Cancel):
                unfinished_cancels.add(parent.root_id or parent.id)
    if unfinished_cancels:
        _cancel_running_descendants(unit, unfinished_cancels)


def _tell_until_full(unit: LockedOrders, ids: list[int], event: Suspend | Cancel | ParentResumed) -> list[int]:
    """Returns the children that it has dealt with."""
    unit.load(ids)
    if isinstance(event, ParentResumed):
        forget_rules_restarts([number for number in ids if unit.orders[number].state.suspended])
    for count, number in enumerate(ids, 1):
        _tell_child(unit, unit.orders[number], event)
        if unit.full:
            return ids[:count]
    return ids


def _tell_child(unit: LockedOrders, child: StoredOrder, event: Suspend | Cancel | ParentResumed) -> None:
    state = child.state
    match event:
        case Cancel():
            told_already = state.cancelled and (state.kill or not event.kill)
            awaits_decision = state.stalled and not state.runs  # A run was lost after the first cancel.
            if not ((told_already and not awaits_decision) or objection("cancel", state.shown)):
                unit.apply(child, event, history.Cancelled(kill=event.kill, with_parent=True))
        case Suspend():
            if not (state.cancelled or objection("suspend", state.shown)):
                unit.apply(child, event, history.Suspended(kill=event.kill, with_parent=True))
        case ParentResumed():
            if state.suspended and not state.cancelled:
                unit.apply(child, event, history.Resumed(with_parent=True))
        case _:
            assert_never(event)


def _cancel_running_descendants(unit: LockedOrders, roots: set[int]) -> None:
    """A job that runs must not wait for the cancel to work its way through a large family."""
    running = runs.orders_running_in_families(roots)
    unit.load(running)
    for number in running:
        ancestor = order = unit.orders[number]
        while ancestor.parent_id and not ancestor.state.cancelled:
            ancestor = unit.parent_of(ancestor)
        if ancestor.state.cancelled:
            _tell_child(unit, order, Cancel(ancestor.state.kill))
