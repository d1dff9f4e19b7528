"""The orders that one transaction has locked, and the events that it applies to them.

All transactions take their locks in one sequence, so they seldom deadlock: the resources, workflows with `serial` or
`max_parallel`, then orders by id, which puts a root before its children, then runs, and the counts last. Through calls
a family can span several workflows, and all of those with a limit are locked first.
"""

from collections import deque
from collections.abc import Collection, Iterable

from msgspec.structs import replace

from orchestration import engine
from orchestration.db import sql, time
from orchestration.engine import forks
from orchestration.engine.calls import callee_variables
from orchestration.engine.effects import (
    Effect,
    LeaveLine,
    OfferUnits,
    Record,
    SaveVariables,
    Spawn,
    StartCall,
    StartRun,
    StartWait,
    StopRuns,
)
from orchestration.engine.events import CallRefused, Confirm, Created, Defer, Event, RunEnded
from orchestration.engine.history import Entry
from orchestration.engine.states import OrderState, RunState
from orchestration.models.workflows import graph_of
from orchestration.refusals import Refusal

from . import calls, locks, variables
from .orders import OrderRef, StoredOrder, request_lock_on_orders
from .pending_writes import PendingWrites

# Work is counted in units of about ten microseconds. Callers limit the number of orders, so only what makes one order
# dearer than usual counts.
FULL = 16_000
WORK_OF_A_STEP_STATE, WORK_OF_A_RUN, WORK_OF_A_CHILD = 1, 4, 8
CHARACTERS_A_UNIT, VARIABLES_A_UNIT = 100, 50  # Most of a character's cost is the search index's.

Caused = deque[tuple[StoredOrder, Event]]


class LockedOrders:
    """The part of a `UnitOfWork` that moves orders in memory."""

    def __init__(self, shard: int = 0) -> None:
        self.now = time.seconds()
        self.orders: dict[int, StoredOrder] = {}
        self.pending = PendingWrites(self.now, shard)
        self._workflows: set[int] = set()
        self._moved: dict[StoredOrder, None] = {}  # These are not saved yet. A dict keeps their sequence.
        self._callees: dict[str, calls.Callee | None] = {}
        self._work = 0
        self._has_resources_lock = False
        self.units_on_offer = False  # The use of resources has changed, so admission has to look at their waiters.

    @property
    def full(self) -> bool:
        """Whether the transaction should take on no more, so that others get their turn and no lease lapses."""
        return self._work > FULL

    @property
    def unsaved(self) -> list[StoredOrder]:
        return list(self._moved)

    def count_work(self, amount: int) -> None:
        self._work += amount

    def lock(self, refs: Collection[OrderRef]) -> None:
        """Locks and reads these orders. The root of a family is locked too, and guards all its descendants."""
        self.orders |= self.request_locks(refs)()

    def request_locks(self, refs: Collection[OrderRef]) -> sql.Reply[dict[int, StoredOrder]]:
        """Is the half of `lock` that can go into a pipeline. Add the reply to `orders`."""
        if any(graph_of(ref.version).uses_resources for ref in refs):
            self.lock_resources()
        self.lock_workflows(calls.limited_workflows_of_families(refs))
        return request_lock_on_orders({number for ref in refs for number in (ref.root, ref.id)} - self.orders.keys())

    def lock_resources(self) -> bool:
        """Returns whether it has the lock. With other locks taken it does not wait, since that could deadlock."""
        if self._has_resources_lock:
            return True
        if self.orders or self._workflows:
            self._has_resources_lock = locks.try_lock_until_commit(locks.RESOURCES)
        else:
            locks.lock_until_commit(locks.RESOURCES)
            self._has_resources_lock = True
        return self._has_resources_lock

    def lock_workflows(self, ids: set[int]) -> None:
        locks.lock_workflows(ids - self._workflows)
        self._workflows |= ids

    def load(self, ids: Iterable[int]) -> None:
        """Locks and reads orders whose root is locked already, or is among them."""
        self.orders |= request_lock_on_orders([number for number in ids if number not in self.orders])()

    def load_with_roots(self, ids: Collection[int]) -> None:
        """Locks and reads orders that may be callees in other families."""
        self.load(ids)
        self.load({root for number in ids if (root := self.orders[number].root_id)})

    def parent_of(self, child: StoredOrder) -> StoredOrder:
        if child.parent:
            return child.parent
        assert child.parent_id
        self.load([child.parent_id])
        return self.orders[child.parent_id]

    def apply(self, order: StoredOrder, event: Event, entry: Entry | None = None, actor: str = "") -> None:
        """Applies the event, and whatever it causes in the order's family. The entry goes into the history first."""
        caused: Caused = deque()
        self._apply(order, event, caused, entry, actor)
        while caused:
            relative, event = caused.popleft()
            if self.full and isinstance(event, Created):
                event = Defer() if relative.state.branch_key else replace(event, deferred=True)
            self._apply(relative, event, caused)

    def record(self, order: StoredOrder, entry: Entry, actor: str = "") -> None:
        self.add(order, Record(entry, actor))

    def add(self, order: StoredOrder, effect: Effect) -> None:
        """Adds an effect that the engine did not ask for."""
        order.effects.append(effect)
        self._moved[order] = None

    def _apply(
        self, order: StoredOrder, event: Event, caused: Caused, entry: Entry | None = None, actor: str = ""
    ) -> None:
        state = order.state
        before = OrderState.WAITING if isinstance(event, Created) else state.shown
        was_stalled, was_resting, had_units = state.stalled, state.resting, state.units is not None
        known_step_states = len(order.known_parts)
        order.holds = self.pending.holds
        effects = engine.apply(order, event)
        self._moved[order] = None
        if entry:
            self.record(order, entry, actor)
        order.effects += effects
        self.count_work((len(order.known_parts) - known_step_states) * WORK_OF_A_STEP_STATE + _work_of(order, effects))
        if isinstance(event, Created) and not state.branch_key:
            self.count_work(_work_of_saving_variables(order))
        if order.awaited:
            self._signal_awaited_job(order, event)
        if (had_units or state.units) and OfferUnits() in effects:
            self.units_on_offer = True
        if LeaveLine() in effects:
            self.pending.leave_line(order)
        if spawns := [effect for effect in effects if isinstance(effect, Spawn)]:
            caused += [(child, Created()) for child in self._make_children(order, spawns)]
        if order.graph.called_workflows:
            caused += [self._call(order, effect) for effect in effects if isinstance(effect, StartCall)]
        if state.part and (changed := forks.report(order, order.branch, before, was_stalled, was_resting)):
            caused.append((self.parent_of(order), changed))

    def _call(self, caller: StoredOrder, call: StartCall) -> tuple[StoredOrder, Event]:
        """Returns the new callee with its first event, or the caller with the reason why there is none."""
        if call.workflow not in self._callees:
            self._callees[call.workflow] = next(iter(calls.callees_named([call.workflow])), None)
        callee, ancestors = self._callees[call.workflow], [caller]
        while ancestors[-1].state.part:
            ancestors.append(self.parent_of(ancestors[-1]))
        definition = graph_of(callee.version_id).workflow if callee else None
        try:
            values = callee_variables(call, definition, {each.graph.workflow.name for each in ancestors})
        except Refusal as refusal:
            return caller, CallRefused(str(refusal))
        assert callee
        order = StoredOrder(callee.id, callee.version_id, call.state, caller.date, values)
        order.parent = caller
        self.count_work(WORK_OF_A_CHILD)
        return order, Created(held=not callee.enabled)

    def _signal_awaited_job(self, order: StoredOrder, event: Event) -> None:
        if isinstance(event, Confirm) or (isinstance(event, RunEnded) and event.state is RunState.SUCC):
            job = order.graph.nodes[event.step].job
            if job in (order.awaited or ()):
                while order.state.branch_key:
                    order = self.parent_of(order)
                self.pending.signals.job_succeeded(order, job)

    def _make_children(self, parent: StoredOrder, spawns: list[Spawn]) -> list[StoredOrder]:
        # What each child sets or removes for itself, such as the list of a `for_each`, is not inherited.
        inherited = variables.with_changes(parent.variables, dict.fromkeys(spawns[0].variable_changes))
        shared = parent.shared_variables
        if variables.size_of(variables.differences(inherited, shared)) > variables.SHARE_ABOVE:
            shared = self.pending.share_variables(inherited)
            self.count_work(variables.size_of(inherited) // CHARACTERS_A_UNIT)
        children = []
        for spawn in spawns:
            values = variables.with_changes(inherited, spawn.variable_changes)
            child = StoredOrder(parent.workflow_id, parent.version_id, spawn.state, parent.date, values)
            child.parent, child.branch, child.graph, child.shared_variables = parent, spawn.branch, parent.graph, shared
            self.count_work(WORK_OF_A_CHILD + _work_of_saving_variables(child))
            children.append(child)
        return children


def _work_of(order: StoredOrder, effects: list[Effect]) -> int:
    work = 0
    for effect in effects:
        if isinstance(effect, StartRun) or (isinstance(effect, StartWait) and effect.step):
            work += WORK_OF_A_RUN
        elif isinstance(effect, StopRuns):
            work += order.state.runs * WORK_OF_A_RUN
        elif isinstance(effect, SaveVariables):
            work += _work_of_saving_variables(order)
    return max(work - WORK_OF_A_RUN, 0)  # One run is usual.


def _work_of_saving_variables(order: StoredOrder) -> int:
    own = variables.differences(order.variables, order.shared_variables)
    return len(order.variables) // VARIABLES_A_UNIT + variables.size_of(own) // CHARACTERS_A_UNIT
