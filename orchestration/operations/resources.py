"""The periodic tasks of resources, and what follows when a lost run is known to be dead."""

from collections.abc import Sequence

from orchestration.db import time
from orchestration.db.transactions import transactional
from orchestration.engine import history
from orchestration.engine.events import RunKnownDead
from orchestration.engine.waits import WaitKind
from orchestration.store import (
    CHUNK,
    StoredOrder,
    UnitOfWork,
    held_runs,
    refs_of,
    resources,
    runs,
    unit_admission,
    waits,
)
from orchestration.store.holds import HoldsInForce

from .isolation import each_or_alone


def hand_out_units() -> bool:
    """Lets in the waiters that no other transaction has let in. Returns whether there may be more.

    That is needed when a window ends or a capacity is raised, and when a transaction was too full to do it.
    """
    in_use = waits.kinds_in_use([WaitKind.UNITS, WaitKind.PARENTS_UNITS])
    # These looks take no lock, so a resource that stays blocked costs next to nothing.
    parents = resources.parents_awaited_in_vain() if WaitKind.PARENTS_UNITS in in_use else []
    moved: list[bool] = []
    each_or_alone(parents[:CHUNK], lambda some: moved.append(_let_children_on(some)))
    if WaitKind.UNITS in in_use and unit_admission.choose(time.seconds(), HoldsInForce()):
        moved.append(_offer_units())
    return any(moved)


@transactional
def _offer_units() -> bool:
    unit = UnitOfWork()
    unit.units_on_offer = True
    unit.commit()
    return bool(unit.orders)


@transactional
def _let_children_on(parents: Sequence[int]) -> bool:
    """Returns whether the transaction was too small for all that could follow."""
    unit = UnitOfWork()
    unit.lock_resources()
    unit.lock(refs_of(parents))
    unit.pending.followups.parents_with_units.update(parents)
    unit.commit()
    return unit.full


def withdraw_from_closed() -> None:
    """A job that got its units before a window began, and still waits for a slot, must not start in the window."""
    if closed := {name for name, stock in resources.stocks(time.seconds()).items() if stock.closed and stock.in_use}:
        each_or_alone(resources.orders_with_ready_runs_holding(closed, CHUNK), lambda ids: _withdraw(ids, closed))


@transactional
def _withdraw(ids: Sequence[int], closed: set[str]) -> None:
    unit = UnitOfWork()
    unit.lock(refs_of(ids))
    ready = resources.ready_runs_of(ids)
    held_runs.withdraw(unit, [run for run in ready if _job_holds(unit.orders[run.order_id], run.step, closed)])
    unit.commit()


def _job_holds(order: StoredOrder, step: str, names: set[str]) -> bool:
    return bool(order.state.units and names.intersection(order.state.units.jobs.get(step, ())))


def note_dead(unit: UnitOfWork, order: StoredOrder, step: str, run: int) -> None:
    """Frees the units that a lost run has kept, if it has kept any."""
    if order.state.units and order.state.units.lost_runs.get(step) == run:
        unit.apply(order, RunKnownDead(step), history.LostRunIsDead(run))


@transactional
def release_lost_runs(workstation: str) -> None:
    """A new worker calls this once it has killed all that the previous one left on this machine."""
    unit, orders = UnitOfWork(), runs.orders_of_runs(resources.lost_runs_of_holders(workstation))
    unit.lock(orders.values())
    for run in runs.lock_runs(orders).values():
        note_dead(unit, unit.orders[orders[run.id].id], run.step, run.id)
    unit.commit()
