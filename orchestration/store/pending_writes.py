"""Turns moved orders and their effects into rows, and writes them together."""

from collections import defaultdict
from dataclasses import dataclass, field
from functools import lru_cache, partial
from typing import NamedTuple, assert_never

from django.db import transaction

from orchestration import hooks, wakeup
from orchestration.causes import signature_of
from orchestration.db import sql, time
from orchestration.db.writes import Insert, Row, Update, Upsert, Writes, flush
from orchestration.engine import effects
from orchestration.engine.events import Cancel, ParentResumed, Suspend
from orchestration.engine.state import UNLIMITED, Failure
from orchestration.engine.waits import WaitKind
from orchestration.models import ErrorEntry, HistoryLine, Order, Part, SharedVariables, Variables
from orchestration.principal import Principal

from . import error_list, resources, variables
from .audit import ADD_AUDIT_RECORDS, Entry, row_for
from .counts import CountChanges
from .holds import HoldsInForce
from .new_runs import NewRuns
from .orders import StoredOrder
from .signals import AwaitedEvent, NewSignals
from .waits import WaitChanges

INSERT_ORDERS, UPDATE_ORDERS = Insert(Order, want_ids=True), Update(Order)
SAVE_VARIABLES, ADD_SHARED_VARIABLES, SAVE_PARTS = Upsert(Variables), Insert(SharedVariables), Upsert(Part)
ADD_HISTORY, LIST_ERRORS = Insert(HistoryLine), Insert(ErrorEntry)


class Telling(NamedTuple):
    event: Suspend | Cancel | ParentResumed
    after_child: int = 0  # The children up to this id have been told.


@dataclass
class Followups:
    """What can be done only once the rows so far are written."""

    stop_runs: dict[StoredOrder, bool] = field(default_factory=dict)  # The value says whether to kill running ones.
    tell_children: dict[StoredOrder, Telling] = field(default_factory=dict)
    disable_workflow: dict[StoredOrder, str] = field(default_factory=dict)  # The value is the job that failed.
    started: list[int] = field(default_factory=list)
    succeeded: list[StoredOrder] = field(default_factory=list)  # A trigger may follow these.
    # Somebody may be let in to these now. Each line comes with its workflow, and each set of places with an order.
    lines: dict[str, int] = field(default_factory=dict)
    places: dict[str, StoredOrder] = field(default_factory=dict)
    parents_with_units: set[int] = field(default_factory=set)  # Their children may be waiting for that.

    def __bool__(self) -> bool:
        return any(vars(self).values())

    @property
    def need_runs(self) -> bool:
        """Unless they do, new runs stay unwritten, so that a worker can claim them without going through a queue."""
        return bool(self.stop_runs or self.started)


class PendingWrites:
    def __init__(self, now: float, shard: int) -> None:
        self.now, self.stamp = now, time.stamp(now)
        self.writes: Writes = defaultdict(list)
        self.runs = NewRuns(self.stamp)
        self.waits = WaitChanges(now)
        self.holds = HoldsInForce(self.stamp)
        self.signals = NewSignals(self.stamp)
        self.counts = CountChanges(now, shard)
        self.notices: list[hooks.Notice] = []
        self.listeners = [make() for make in hooks.notice_listeners]
        self.followups = Followups()
        self._unlisted: list[int] = []
        self._errors: dict[int, list[Row]] = {}

    def add_orders(self, orders: list[StoredOrder]) -> None:
        """Takes orders that are new or have moved. New ones are inserted at once, since other rows need their ids."""
        new = [order for order in orders if not order.id]
        self.writes[UPDATE_ORDERS] += [{"id": order.id} | order.columns(self.stamp) for order in orders if order.id]
        self._insert(new)
        for order in new:
            order.variables_changed = True
        for order in orders:
            self._note_room_made_by(order)
            if order.state.outcome and not order.state.branch_key:
                self.signals.order_ended(order)
                if order.may_trigger and order.has_just_succeeded:
                    self.followups.succeeded.append(order)
            self.counts.order_moved(order)
            order.saved_as, order.saved_with_place = order.state.shown, order.state.has_place
            if order.state.units or order.saved_holdings:
                resources.save_holdings(order, self.writes)
            if order.known_parts:
                self.writes[SAVE_PARTS] += order.changed_parts()
            for effect in order.effects:
                self._add_effect(order, effect)
            order.effects = []
            if order.variables_changed:
                self._save_variables(order)

    def _insert(self, orders: list[StoredOrder]) -> None:
        """Inserts one generation at a time, since a child's row names its parent's."""
        usual: Row = {"key": None, "start_at": self.stamp, "submitted_at": self.stamp, "submitted_by": "", "reason": ""}
        usual["submitted_digest"] = None
        while generation := [order for order in orders if not order.id and (not order.parent or order.parent.id)]:
            rows: list[Row] = []
            for order in generation:
                if order.parent:
                    order.parent_id, order.root_id = order.parent.id, order.parent.root_id or order.parent.id
                    if order.state.branch_key:
                        order.version_id = order.parent.version_id  # A resume may just have changed it.
                family = {"parent_id": order.parent_id, "root_id": order.root_id, "branch": order.branch}
                fixed = {"workflow_id": order.workflow_id, "order_date": order.date}
                rows.append(usual | order.origin | family | fixed | order.columns(self.stamp))
            flush({INSERT_ORDERS: rows})
            for order, row in zip(generation, rows, strict=True):
                order.id = row["id"]

    def _note_room_made_by(self, order: StoredOrder) -> None:
        state = order.state
        if state.outcome:
            self.leave_line(order)
        if order.saved_with_place and not state.has_place and state.places != UNLIMITED:
            self.offer_places(order)

    def leave_line(self, order: StoredOrder) -> None:
        if order.line:
            self.followups.lines[order.line] = order.workflow_id
            order.line = None

    def offer_places(self, order: StoredOrder) -> None:
        """Has admission look whether one of the places that this order competes for is free."""
        self.followups.places |= dict.fromkeys((order.places_name, order.awaited_places), order)

    def audit(self, principal: Principal, entry: Entry) -> None:
        self.writes[ADD_AUDIT_RECORDS].append(row_for(principal, entry, self.stamp))

    def share_variables(self, values: dict[str, str]) -> variables.SharedSet:
        shared = variables.SharedSet(dict(values))
        self.writes[ADD_SHARED_VARIABLES].append({"key": shared.key, "text": sql.to_json(values)})
        return shared

    def _save_variables(self, order: StoredOrder) -> None:
        own, shared = variables.differences(order.variables, order.shared_variables), order.shared_variables
        row = {"order_id": order.id, "text": sql.to_json(own), "shared_id": shared and shared.key}
        self.writes[SAVE_VARIABLES].append(row)
        order.variables_changed = False

    def _add_effect(self, order: StoredOrder, effect: effects.Effect) -> None:
        match effect:
            case effects.StartRun():
                self.runs.add(order, effect)
            case effects.Raise():
                self.notices.append(self._notice(order, effect))
            case effects.Record():
                entry = {"kind": effect.entry.kind, "data": sql.to_json(effect.entry.data)}
                self.writes[ADD_HISTORY].append({"order_id": order.id, "at": self.stamp, "actor": effect.actor} | entry)
            case effects.SaveVariables():
                order.variables_changed = True
            case effects.ListFailures():
                self._errors[order.id] = [self._error_entry(order, failure) for failure in effect.failures]
            case effects.UnlistFailures():
                self._errors.pop(order.id, None)
                self._unlisted.append(order.id)
            case effects.StartWait():
                self._start_wait(order, effect)
            case effects.EndWait():
                self.waits.end(order, effect.kind, effect.step)
            case effects.EndAllWaits():
                self.waits.end_all(order)
            case effects.PostEvent():
                self.signals.post(AwaitedEvent(order.date, effect.name), f"order {order.id}", order.id)
            case effects.Suppress():
                self.runs.add_suppressed(order, effect)
            case effects.StopRuns():
                self.followups.stop_runs[order] = effect.kill
            case effects.Started():
                self.followups.started.append(order.id)
            case effects.TellChildren():
                self.followups.tell_children[order] = Telling(effect.event)
            case effects.DisableWorkflow():
                self.followups.disable_workflow[order] = effect.job
            case effects.LetChildrenOn():
                self.followups.parents_with_units.add(order.id)
            case effects.Spawn() | effects.StartCall() | effects.LeaveLine() | effects.OfferUnits():
                pass  # `LockedOrders` has carried these out, since later events of the transaction depend on them.
            case _:
                assert_never(effect)

    def _start_wait(self, order: StoredOrder, wait: effects.StartWait) -> None:
        if wait.request:
            self.waits.start(order, wait.kind, step=wait.step, resource=resources.Line.of(order, wait.request).name)
            return
        seconds = (
            self.waits.seconds_until(order, wait.clock_time, wait.kind, wait.step) if wait.clock_time else wait.seconds
        )
        resource = self.waits.start(order, wait.kind, seconds, wait.step, resource=wait.resource)
        self.signals.worker_needed |= wait.kind in (WaitKind.WORKFLOW, WaitKind.EVENT)
        if wait.kind is WaitKind.SERIAL_LINE:
            self.followups.lines[resource] = order.workflow_id
        elif wait.kind is WaitKind.PARENTS_UNITS and order.parent_id:
            self.followups.parents_with_units.add(order.parent_id)
        elif wait.kind is WaitKind.PLACE:
            self.offer_places(order)

    def _notice(self, order: StoredOrder, raised: effects.Raise) -> hooks.Notice:
        name = order.graph.workflow.name
        notice = hooks.Notice(
            raised.type, raised.text, self.now, raised.final, order.workflow_id, name, order.id, raised.job, raised.run
        )
        if failure := raised.failure:
            notice.phase, notice.return_code = failure.phase.value, failure.code
            notice.signature = _signature(order, failure)
        elif raised.missed_deadline:
            notice.deadline = hooks.MISSED
        return notice

    def _error_entry(self, order: StoredOrder, failure: Failure) -> Row:
        return {
            "order_id": order.id,
            "run_id": failure.run,
            "workflow_id": order.workflow_id,
            "step": failure.step,
            "job": failure.job,
            "phase": failure.phase.value,
            "return_code": failure.code,
            "text": failure.text,
            "signature": _signature(order, failure),
            "at": self.stamp,
            "minute": int(self.now // 60),
        }

    def take_followups(self) -> Followups:
        followups, self.followups = self.followups, Followups()
        return followups

    def flush(self, last: bool = False, with_runs: bool = True) -> None:
        """Notifications and counts wait for the `last` flush, so that their rows are locked for the shortest time."""
        self.waits.add_to(self.writes)
        self._add_error_entries()
        if with_runs:
            self.runs.add_to(self.writes)
        if last:
            for listener in self.listeners if self.notices else ():
                listener.record(self.notices, self.writes)
            self.signals.add_to(self.writes)
            self.counts.add_to(self.writes)
        flush(self.writes)
        self.writes = defaultdict(list)
        if with_runs:
            self.runs.enqueue()

    def _add_error_entries(self) -> None:
        if self._unlisted:
            for cause in error_list.delete_entries_of(self._unlisted):
                self.counts.count_cause(-1, *cause)
        for rows in self._errors.values():
            self.writes[LIST_ERRORS] += rows
            for row in rows:
                self.counts.count_cause(1, *(row[column] for column in error_list.Cause._fields))
        self._unlisted, self._errors = [], {}

    def close(self) -> None:
        self.flush(last=True)
        if self.runs.queues:
            transaction.on_commit(partial(wakeup.notify, {queue.target for queue in self.runs.queues}))


# A failure's signature is needed twice: for its notification and for its entry on the error list.
_signature_of = lru_cache(maxsize=64)(signature_of)


def _signature(order: StoredOrder, failure: Failure) -> str:
    return _signature_of(order.graph.workflow.name, failure.job, failure.phase.value, failure.code, failure.text)
