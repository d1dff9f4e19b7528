"""Turns moved orders and their effects into rows, and writes them together."""

from collections import defaultdict
from dataclasses import dataclass, field
from functools import lru_cache, partial

from django.db import transaction

from orchestration import hooks, wakeup
from orchestration.causes import signature_of
from orchestration.db import sql, time
from orchestration.db.writes import Delete, Insert, Row, Update, Upsert, Writes, flush
from orchestration.engine import effects
from orchestration.engine.events import Event
from orchestration.engine.state import UNLIMITED, Admission, Failure
from orchestration.models import ErrorEntry, HistoryLine, Order, Part, Timer, Variables

from . import error_list
from .counts import CountChanges
from .new_runs import NewRuns
from .orders import StoredOrder

INSERT_ORDERS, UPDATE_ORDERS = Insert(Order, want_ids=True), Update(Order)
SAVE_VARIABLES, SAVE_PARTS = Upsert(Variables), Upsert(Part)
SAVE_TIMERS, DROP_TIMERS = Upsert(Timer), Delete(Timer)
ADD_HISTORY, LIST_ERRORS = Insert(HistoryLine), Insert(ErrorEntry)


@dataclass
class Followups:
    """What can only be done once the rows so far are written."""

    stop: dict[StoredOrder, bool] = field(default_factory=dict)  # and whether to kill
    tell: dict[StoredOrder, tuple[Event, int]] = field(default_factory=dict)  # its children after this id
    disable: dict[StoredOrder, str] = field(default_factory=dict)  # its workflow, because of this job
    lines: dict[str, int] = field(default_factory=dict)  # and their workflows
    gates: dict[str, StoredOrder] = field(default_factory=dict)  # and one of the orders that pass through each
    started: list[int] = field(default_factory=list)  # orders whose tickets are no longer their first

    def __bool__(self) -> bool:
        return bool(self.stop or self.tell or self.disable or self.lines or self.gates or self.started)


class PendingWrites:
    def __init__(self, now: float, shard: int) -> None:
        self.now, self.stamp = now, time.stamp(now)
        self.writes: Writes = defaultdict(list)
        self.runs = NewRuns(self.stamp)
        self.counts = CountChanges(now, shard)
        self.notices: list[hooks.Notice] = []
        self.followups = Followups()
        self._timers: dict[int, dict[str, Row | None]] = defaultdict(dict)
        self._timerless: list[int] = []
        self._unlisted: list[int] = []
        self._errors: dict[int, list[Row]] = {}

    def enter(self, orders: list[StoredOrder]) -> None:
        self.writes[UPDATE_ORDERS] += [{"id": order.id} | order.columns(self.stamp) for order in orders if order.id]
        new = [order for order in orders if not order.id]
        self._insert(new)
        for order in new:
            order.effects.append(effects.SaveVariables())
        for order in orders:
            self._note_admission(order)
            self.counts.order_moved(order)
            order.saved_as, order.saved_admission = order.state.shown, order.state.admission
            if order.known_parts:
                self.writes[SAVE_PARTS] += order.changed_parts()
            self._enter_effects(order)

    def _insert(self, orders: list[StoredOrder]) -> None:
        """A generation at a time, since a child's row names its parent's."""
        born: Row = {"key": None, "start_at": self.stamp, "submitted_at": self.stamp, "submitted_by": "", "reason": ""}
        while generation := [order for order in orders if not order.id and (not order.parent or order.parent.id)]:
            rows: list[Row] = []
            for order in generation:
                if order.parent:
                    order.parent_id, order.root_id = order.parent.id, order.parent.root_id or order.parent.id
                    order.version_id = order.parent.version_id  # which a resume may just have changed
                family = {"parent_id": order.parent_id, "root_id": order.root_id, "branch": order.branch}
                fixed = {"workflow_id": order.workflow_id, "order_date": order.date}
                rows.append(born | order.origin | family | fixed | order.columns(self.stamp))
            flush({INSERT_ORDERS: rows})
            for order, row in zip(generation, rows, strict=True):
                order.id = row["id"]

    def _note_admission(self, order: StoredOrder) -> None:
        """Marks the lines and gates where somebody may now be let in."""
        state, before = order.state, order.saved_admission
        if order.line and (state.outcome or (state.admission is Admission.BEHIND and before is not Admission.BEHIND)):
            self.followups.lines[order.line] = order.workflow_id
        made_room = state.admission is Admission.FREE and before >= Admission.QUEUED and state.places != UNLIMITED
        if made_room or (state.admission is Admission.QUEUED and before is not Admission.QUEUED):
            self.open_gate(order)

    def leave_line(self, order: StoredOrder) -> None:
        if order.line:
            self.followups.lines[order.line] = order.workflow_id
        order.line, order.saved_admission = None, Admission.FREE

    def open_gate(self, order: StoredOrder) -> None:
        self.followups.gates[order.gate] = order

    def _enter_effects(self, order: StoredOrder) -> None:
        todo, order.effects, saved = order.effects, [], False
        for effect in todo:
            match effect:
                case effects.StartRun():
                    self.runs.add(order, effect)
                case effects.Raise():
                    self.notices.append(self._notice(order, effect))
                case effects.Note():
                    line = {"order_id": order.id, "at": self.stamp, "actor": effect.actor, "message": effect.message}
                    self.writes[ADD_HISTORY].append(line)
                case effects.SaveVariables() if not saved:
                    self.writes[SAVE_VARIABLES].append({"order_id": order.id, "text": sql.to_json(order.variables)})
                    saved = True
                case effects.ListFailures():
                    self._errors[order.id] = [self._entry(order, failure) for failure in effect.failures]
                case effects.UnlistFailures():
                    self._errors.pop(order.id, None)
                    self._unlisted.append(order.id)
                case effects.StartTimer():
                    self.start_timer(order.id, effect.key, effect.seconds)
                case effects.DropTimer():
                    self.drop_timer(order.id, effect.key)
                case effects.Suppress():
                    self.runs.add_suppressed(order, effect)
                case effects.StopRuns():
                    self.followups.stop[order] = effect.kill
                case effects.Started():
                    self.followups.started.append(order.id)
                case effects.TellChildren():
                    self.followups.tell[order] = effect.event, 0
                case effects.DisableWorkflow():
                    self.followups.disable[order] = effect.job

    def start_timer(self, order_id: int, key: str, seconds: float, cursor: int = 0) -> None:
        due = time.stamp(self.now + seconds)
        self._timers[order_id][key] = {"order_id": order_id, "key": key, "due_at": due, "cursor": cursor}

    def drop_timer(self, order_id: int, key: str | None) -> None:
        if key is None:
            self._timers.pop(order_id, None)
            self._timerless.append(order_id)
        else:
            self._timers[order_id][key] = None

    def _notice(self, order: StoredOrder, raised: effects.Raise) -> hooks.Notice:
        name = order.graph.workflow.name
        notice = hooks.Notice(
            raised.type, raised.text, self.now, raised.final, order.workflow_id, name, order.id, raised.job, raised.run
        )
        if failure := raised.failure:
            notice.phase, notice.return_code = failure.phase.value, failure.code
            notice.signature = _signature(order, failure)
        return notice

    def _entry(self, order: StoredOrder, failure: Failure) -> Row:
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
        todo, self.followups = self.followups, Followups()
        return todo

    def flush(self, last: bool = False) -> None:
        self._flush_timers()
        self._flush_errors()
        self.runs.add_to(self.writes)
        if last:
            for listener in hooks.on_notices if self.notices else ():
                listener(self.notices, self.writes)
            self.counts.add_to(self.writes)
        flush(self.writes)
        self.writes = defaultdict(list)
        self.runs.enqueue()

    def _flush_timers(self) -> None:
        if self._timerless:
            sql.execute("DELETE FROM orchestration_timer WHERE order_id IN {ids}", self._timerless)
        for order_id, timers in self._timers.items():
            for key, row in timers.items():
                self.writes[SAVE_TIMERS if row else DROP_TIMERS].append(row or {"order_id": order_id, "key": key})
        self._timerless = []
        self._timers.clear()

    def _flush_errors(self) -> None:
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
            transaction.on_commit(partial(wakeup.notify, {target for target, _ in self.runs.queues}))


_signature_of = lru_cache(maxsize=64)(signature_of)  # a failure is asked for twice: as a notice and as an entry


def _signature(order: StoredOrder, failure: Failure) -> str:
    return _signature_of(order.graph.workflow.name, failure.job, failure.phase.value, failure.code, failure.text)
