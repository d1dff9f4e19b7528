"""One transaction's work on any number of orders.

Locks are taken in one sequence: workflows that admit orders by turn, then orders by id (a root before its children),
then runs and tickets, and the tallies last.
"""

from collections import deque
from collections.abc import Collection, Iterable
from typing import Any

from orchestration import engine
from orchestration.db import sql, time
from orchestration.db.statements import Statement, execute
from orchestration.engine.effects import Effect, LeaveLine, Note, Spawn, StartRun
from orchestration.engine.events import ChildChanged, Created, Defer, Event
from orchestration.engine.forks import counted_as
from orchestration.engine.states import OrderState
from orchestration.models.workflows import graph_of

from . import admission, followups
from .orders import SELECT_ORDERS, OrderRef, StoredOrder
from .pending_writes import PendingWrites

CHUNK = 500  # orders that one transaction takes on, so that none outlasts a fraction of a lease
FULL = 2000  # children and runs after which it should take on no more


class UnitOfWork:
    """Use it inside a transaction: `lock`, `apply` events, `commit`."""

    def __init__(self, shard: int = 0) -> None:
        self.now = time.seconds()
        self.orders: dict[int, StoredOrder] = {}
        self.last_seen: dict[int, Any] = {}  # orders' rows, as guesses
        self.pending = PendingWrites(self.now, shard)
        self._workflows: set[int] = set()
        self._moved: dict[StoredOrder, None] = {}  # since they were last saved, in the sequence they moved
        self._work = 0
        self._unflushed = False

    @property
    def full(self) -> bool:
        return self._work > FULL

    def count_work(self, amount: int) -> None:
        self._work += amount

    def lock(self, refs: Collection[OrderRef], *then: Statement) -> None:
        """Asks `then` in the same round trip. To see what others did to these orders, it must lock its own rows."""
        self.lock_workflows({ref.workflow for ref in refs if graph_of(ref.version).gated})
        self.load({ref.root for ref in refs} | {ref.id for ref in refs}, *then)

    def lock_workflows(self, ids: set[int]) -> None:
        if sql.POSTGRES and (missing := ids - self._workflows):
            sql.query("SELECT id FROM orchestration_workflow WHERE id IN {ids} ORDER BY id {lock}", missing)
            self._workflows |= missing

    def load(self, ids: Iterable[int], *then: Statement) -> None:
        """For orders whose root is locked already, or is among them."""
        if missing := [number for number in ids if number not in self.orders]:
            guess = [self.last_seen.get(number) for number in sorted(missing)]
            then = (
                Statement(SELECT_ORDERS + " {lock}", [missing], self._keep, guess=guess if all(guess) else None),
                *then,
            )
        if then:
            execute(*then)

    def _keep(self, rows: list[Any]) -> None:
        self.orders |= {row[0]: StoredOrder.from_row(row) for row in rows}

    def apply(self, order: StoredOrder, event: Event, actor: str = "", says: str = "") -> None:
        """Applies the event, and whatever it causes in the order's family. `says` goes into the history first."""
        caused: deque[tuple[StoredOrder, Event]] = deque()
        self._apply(order, event, caused, actor, says)
        while caused:
            relative, event = caused.popleft()
            self._apply(relative, Defer() if self.full and isinstance(event, Created) else event, caused)

    def note(self, order: StoredOrder, message: str, actor: str = "") -> None:
        self.add(order, Note(message, actor))

    def add(self, order: StoredOrder, effect: Effect) -> None:
        """An effect that the engine did not ask for."""
        order.effects.append(effect)
        self._moved[order] = None

    def _apply(
        self,
        order: StoredOrder,
        event: Event,
        caused: deque[tuple[StoredOrder, Event]],
        actor: str = "",
        says: str = "",
    ) -> None:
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
                admission.leave_line(self, order)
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

    def parent_of(self, child: StoredOrder) -> StoredOrder:
        if child.parent:
            return child.parent
        assert child.parent_id
        self.load([child.parent_id])
        return self.orders[child.parent_id]

    def settle(self) -> None:
        """Goes on until nothing more follows. The last rows stay in the ledger, where a worker can claim new runs."""
        if self._unflushed:
            self.pending.flush()  # or an order that has moved again would be written twice by one statement
        self._unflushed = True
        while True:
            moved, self._moved = list(self._moved), {}
            self.pending.enter(moved)
            self.orders |= {order.id: order for order in moved}
            if not self.pending.followups:
                return
            self.pending.flush()
            todo = self.pending.take_followups()
            followups.carry_out(self, todo)
            admission.admit(self, todo)

    def commit(self) -> None:
        if self._moved or self.pending.followups:
            self.settle()
        self.pending.close()
