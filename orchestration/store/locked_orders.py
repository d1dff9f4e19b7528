"""The orders that one transaction has locked, and the events that it applies to them.

All transactions take their locks in one sequence, so they seldom deadlock: workflows with `serial` or `max_parallel`,
then orders by id, which puts a root before its children, then runs, and the counts last.
"""

from collections import deque
from collections.abc import Collection, Iterable

from orchestration import engine
from orchestration.db import time
from orchestration.engine.effects import Effect, LeaveLine, Note, Spawn, StartRun
from orchestration.engine.events import ChildChanged, Created, Defer, Event
from orchestration.engine.forks import counted_as
from orchestration.engine.states import OrderState
from orchestration.models.workflows import graph_of

from . import locks
from .orders import OrderRef, StoredOrder, lock_orders
from .pending_writes import PendingWrites

FULL = 2000  # children and runs after which it should take on no more

Caused = deque[tuple[StoredOrder, Event]]


class LockedOrders:
    """The part of a `UnitOfWork` that moves orders in memory."""

    def __init__(self, shard: int = 0) -> None:
        self.now = time.seconds()
        self.orders: dict[int, StoredOrder] = {}
        self.pending = PendingWrites(self.now, shard)
        self._workflows: set[int] = set()
        self._moved: dict[StoredOrder, None] = {}  # These are not saved yet. A dict keeps their sequence.
        self._work = 0

    @property
    def full(self) -> bool:
        return self._work > FULL

    def count_work(self, amount: int) -> None:
        self._work += amount

    def lock(self, refs: Collection[OrderRef]) -> None:
        """Locks and reads these orders. The root of a family is locked too, and guards all its descendants."""
        self.lock_workflows({ref.workflow for ref in refs if graph_of(ref.version).gated})
        self.load({ref.root for ref in refs} | {ref.id for ref in refs})

    def lock_workflows(self, ids: set[int]) -> None:
        locks.lock_workflows(ids - self._workflows)
        self._workflows |= ids

    def load(self, ids: Iterable[int]) -> None:
        """Locks and reads orders whose root is locked already, or is among them."""
        if missing := [number for number in ids if number not in self.orders]:
            self.orders |= {order.id: order for order in lock_orders(missing)}

    def parent_of(self, child: StoredOrder) -> StoredOrder:
        if child.parent:
            return child.parent
        assert child.parent_id
        self.load([child.parent_id])
        return self.orders[child.parent_id]

    def apply(self, order: StoredOrder, event: Event, actor: str = "", says: str = "") -> None:
        """Applies the event, and whatever it causes in the order's family. `says` goes into the history first."""
        caused: Caused = deque()
        self._apply(order, event, caused, actor, says)
        while caused:
            relative, event = caused.popleft()
            self._apply(relative, Defer() if self.full and isinstance(event, Created) else event, caused)

    def note(self, order: StoredOrder, message: str, actor: str = "") -> None:
        self.add(order, Note(message, actor))

    def add(self, order: StoredOrder, effect: Effect) -> None:
        """Adds an effect that the engine did not ask for."""
        order.effects.append(effect)
        self._moved[order] = None

    def _apply(self, order: StoredOrder, event: Event, caused: Caused, actor: str = "", says: str = "") -> None:
        state = order.state
        before = OrderState.WAITING if isinstance(event, Created) else state.shown
        effects = engine.apply(order, event)
        self._moved[order] = None
        if says:
            self.note(order, says, actor)
        runs = 0
        for effect in effects:
            if isinstance(effect, Spawn):
                caused.append((self._child(order, effect), Created()))
            elif isinstance(effect, LeaveLine):
                self.pending.leave_line(order)
            else:
                order.effects.append(effect)
                runs += isinstance(effect, StartRun)
        self.count_work(max(runs - 1, 0))
        if state.home and counted_as(before) != counted_as(state.shown):
            cancelled = state.cancelled or state.child_cancelled
            changed = ChildChanged(state.part, order.branch, before, state.shown, state.outcome, cancelled)
            caused.append((self.parent_of(order), changed))

    def _child(self, parent: StoredOrder, spawn: Spawn) -> StoredOrder:
        self.count_work(1)
        child = StoredOrder(parent.workflow_id, parent.version_id, spawn.state, parent.date, spawn.variables)
        child.parent, child.branch, child.graph = parent, spawn.branch, parent.graph
        return child
