"""Gives the free units of resources to the orders that wait for them.

One lock guards all resources, since a need may span several. Only a transaction that has it gives out units, so no
capacity is exceeded. The lock comes before all others, and a transaction that has nothing to do with resources never
takes it. Admission runs before the moved orders are written: a job that gets its units at once costs no second write.
"""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from typing import NamedTuple

from orchestration.engine import units
from orchestration.engine.effects import EndWait, StartWait
from orchestration.engine.events import WaitOver
from orchestration.engine.waits import WaitKind

from . import resources, waits
from .holds import HoldsInForce
from .locked_orders import LockedOrders
from .orders import OrderRef, StoredOrder
from .resources import Line, Stock, line_named

MOST_AT_ONCE = 500  # A periodic task lets in the rest.
WORK_OF_A_ROUND = 80
NOT_STORED = 1 << 63  # A new order is younger than all that have an id.


class Waiter(NamedTuple):
    priority: int
    age: int  # This rises from old to young.
    step: str
    line: Line
    order: StoredOrder | OrderRef


def admit(unit: LockedOrders) -> None:
    """A transaction that is full, or comes too late for the lock, leaves this to the periodic task."""
    while unit.units_on_offer and not unit.full and unit.lock_resources():
        unit.units_on_offer = False
        unit.count_work(WORK_OF_A_ROUND)
        chosen = choose(unit.now, unit.pending.holds, unit.unsaved)
        unit.lock([waiter.order for waiter in chosen if isinstance(waiter.order, OrderRef)])
        for waiter in chosen:
            if not unit.full:
                _grant(unit, waiter)
    unit.units_on_offer = False


def choose(now: float, holds: HoldsInForce, unsaved: Collection[StoredOrder] = ()) -> list[Waiter]:
    """Returns the waiters that get their units now. What the `unsaved` orders hold and await overrides their rows."""
    new_waiters, replaced = _unsaved_waits(unsaved)
    stored_lines = {line_named(name): name for name in resources.lines()}
    if not (stored_lines or new_waiters):
        return []
    stocks = resources.stocks(now, except_for=[order.id for order in unsaved if order.saved_holdings])
    for order in unsaved:
        for name, (in_use, stuck) in order.holdings.items():
            stocks[name].in_use += in_use
            stocks[name].stuck += stuck
    room = _room_by_line({*stored_lines, *(waiter.line for waiter in new_waiters)}, stocks, holds)
    # The first waiter that does not fit is needed too, since free units are kept for it.
    wanted = {name: room[line] + 1 + len(replaced) for line, name in stored_lines.items() if line in room}
    waiters = [waiter for waiter in new_waiters if waiter.line in room]
    for line, priority, step, ref in resources.fronts(wanted):
        if (ref.id, step) not in replaced:
            waiters.append(Waiter(priority, ref.id, step, line_named(line), ref))
    return _deal(sorted(waiters, key=lambda waiter: (-waiter.priority, waiter.age, waiter.step)), stocks)


def _unsaved_waits(orders: Iterable[StoredOrder]) -> tuple[list[Waiter], set[tuple[int, str]]]:
    """Returns the waits that are not written yet, and the order and step of each row that no longer counts."""
    waiters: dict[tuple[int, str], Waiter] = {}
    replaced = set()
    for number, order in enumerate(orders):
        age = order.id or NOT_STORED + number
        for effect in order.effects:
            if isinstance(effect, StartWait | EndWait) and effect.kind is WaitKind.UNITS:
                waiters.pop((age, effect.step), None)
                if order.id:
                    replaced.add((order.id, effect.step))
                if isinstance(effect, StartWait) and effect.request:
                    line = Line.of(order, effect.request)
                    waiters[age, effect.step] = Waiter(order.state.priority, age, effect.step, line, order)
    return list(waiters.values()), replaced


def _could_start(line: Line, stocks: Mapping[str, Stock], holds: HoldsInForce) -> bool:
    """Returns False if the line waits for more than the orders that are at work. It then keeps no units free."""
    if not all(name in stocks and stocks[name].can_provide(amount) for name, amount in line.amounts):
        return False
    return not (holds and holds.on(line.workflow_id, "", dict(line.amounts), None, 0))


def _room_by_line(lines: Iterable[Line], stocks: Mapping[str, Stock], holds: HoldsInForce) -> dict[Line, int]:
    """Returns for how many waiters of each line there are free units.

    It leaves out the lines that could not start anyway, and those that compete with no line that has room.
    """
    room = {
        line: min(MOST_AT_ONCE, *(stocks[name].free // stocks[name].count(amount) for name, amount in line.amounts))
        for line in lines
        if _could_start(line, stocks, holds)
    }
    contested = {name for line, count in room.items() if count for name, _ in line.amounts}
    return {line: count for line, count in room.items() if any(name in contested for name, _ in line.amounts)}


def _deal(waiters: list[Waiter], stocks: Mapping[str, Stock]) -> list[Waiter]:
    """Goes through the waiters in turn. The first of a line that does not fit keeps its units from those behind it."""
    chosen: list[Waiter] = []
    kept, blocked = Counter[str](), set[Line]()
    for waiter in waiters:
        line = waiter.line
        if line in blocked or len(chosen) == MOST_AT_ONCE:
            continue
        counts = {name: stocks[name].count(amount) for name, amount in line.amounts}
        if all(count <= stocks[name].free - (0 if line.passes else kept[name]) for name, count in counts.items()):
            chosen.append(waiter)
            for name, count in counts.items():
                stocks[name].in_use += count
        else:
            blocked.add(line)
            kept.update(counts)
    return chosen


def _grant(unit: LockedOrders, waiter: Waiter) -> None:
    order = unit.orders[waiter.order.id] if isinstance(waiter.order, OrderRef) else waiter.order
    amounts = units.awaited(order, waiter.step)
    if amounts == dict(waiter.line.amounts):
        unit.apply(order, WaitOver(WaitKind.UNITS, waiter.step))
        return
    # The order has moved on since its wait was read, so the next round picks another.
    unit.units_on_offer = True
    if amounts is None:
        unit.add(order, EndWait(WaitKind.UNITS, waiter.step))


def admit_children(unit: LockedOrders, parents: Iterable[int]) -> None:
    """Lets the children go on that waited until their parent had its units again."""
    for parent in parents:
        unit.load([parent])
        if unit.full or not units.is_complete(unit.orders[parent].state) or unit.orders[parent].state.cancelled:
            continue
        children = waits.oldest_waiters(WaitKind.PARENTS_UNITS, f"order {parent}", MOST_AT_ONCE)
        unit.load(children)
        for child in children:
            if not unit.full and WaitKind.PARENTS_UNITS in unit.orders[child].state.waits:
                unit.apply(unit.orders[child], WaitOver(WaitKind.PARENTS_UNITS))
