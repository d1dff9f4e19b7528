"""The engine's caller, in memory: a queue of runs, waits and children, with no database and no clock."""

import json
from collections import deque
from copy import deepcopy
from dataclasses import dataclass, field
from datetime import datetime

import msgspec

from orchestration import engine, language
from orchestration.engine import effects, events
from orchestration.engine.calls import callee_variables
from orchestration.engine.forks import report
from orchestration.engine.interventions import awaiting_return
from orchestration.engine.preview import preview
from orchestration.engine.state import UNLIMITED, RestartData, Stage, State, StepState
from orchestration.engine.states import OrderState, RunState, objection
from orchestration.engine.variables import with_defaults
from orchestration.engine.waits import BACKLOG, CONDITIONS, WaitKind
from orchestration.refusals import Refusal

from .invariants import rivalry

DATE = "2027-01-31"
MIDNIGHT = datetime.fromisoformat(f"{DATE}T00:00Z").timestamp()


def graph_for(definition):
    (document,) = language.read(json.dumps(definition))
    return engine.StepGraph(document.definition)


@dataclass
class Run:
    id: int
    order: int
    step: str
    job: str
    state: str = "ready"
    start: effects.StartRun | None = None
    stop: bool = False


@dataclass
class Order(engine.Order):
    id: int
    graph: engine.StepGraph
    state: State
    known_variables: dict
    parent: int | None = None
    branch: str = ""
    date: str = DATE
    heads_line: bool = False
    known_parts: dict = field(default_factory=dict)
    stored_parts: dict = field(default_factory=dict)
    waits: dict = field(default_factory=dict)  # Each kind and step has its seconds, or None.
    errors: list = field(default_factory=list)
    seconds: float = 0  # This is what its clock says.

    def now(self):
        return self.seconds

    @property
    def name(self):
        return self.graph.workflow.name

    @property
    def timed_waits(self):
        """The waits that end by themselves. Whatever a condition waits for comes after a second."""
        return {key: 1 for key in self.waits if key[0] in CONDITIONS} | {
            key: seconds or 0 for key, seconds in self.waits.items() if seconds is not None or key[0] in BACKLOG
        }

    def fetch_parts(self, keys):
        return {
            key: msgspec.json.decode(self.stored_parts[key], type=StepState) for key in keys if key in self.stored_parts
        }

    def save_and_load(self):
        self.state = msgspec.json.decode(msgspec.json.encode(self.state), type=State)
        self.stored_parts |= {key: msgspec.json.encode(step_state) for key, step_state in self.known_parts.items()}
        self.known_parts = {}

    def copy(self):
        return deepcopy(self, {id(self.graph): self.graph})

    def picture(self):
        """All that the engine knows of it, to compare."""
        parts = self.fetch_parts(list(self.stored_parts)) | self.known_parts
        touched = {key: step_state for key, step_state in parts.items() if step_state != StepState()}
        return self.graph, msgspec.json.encode([self.state, touched, self.variables], order="deterministic")


class World:
    """`callees` are the other workflows, which the first may call."""

    def __init__(self, definition, reloads=True, callees=()):
        self.name, self.reloads, self.graphs, self.disabled = definition["workflow"], reloads, {}, set()
        for each in (*callees, definition):
            self.define(each)
        self.orders, self.runs, self.effects = {}, {}, []
        self._caused, self.seconds = deque(), MIDNIGHT

    def define(self, definition):
        self.graphs[definition["workflow"]] = graph_for(definition)

    @property
    def graph(self):
        return self.graphs[self.name]

    @property
    def enabled(self):
        return not self.disabled

    def submit(self, at="", wait=0, workflow=None, **variables):
        graph = self.graphs[workflow or self.name]
        order = Order(len(self.orders) + 1, graph, State(), with_defaults(graph.workflow, variables))
        self.apply(order, events.Created(wait, at))
        return order.id

    def resume(self, order, **options):
        self.apply(self.orders[order], self._resume(order, **options))

    def preview(self, order, **options):
        return preview(self.orders[order].copy(), self._resume(order, **options))

    def _resume(self, order, latest=False, **options):
        return events.Resume(**options, actor="ann", graph=self.graphs[self.orders[order].name] if latest else None)

    def suspend(self, order, kill=False):
        self.apply(self.orders[order], events.Suspend(kill))

    def cancel(self, order, kill=True):
        self.apply(self.orders[order], events.Cancel(kill))

    def release(self, order, step=""):
        self.apply(self.orders[order], events.Release(step))

    def approve(self, order, step=None):
        self.apply(self.orders[order], events.Approve(self._question(order, step), "bob"))

    def reject(self, order, step=None):
        self.apply(self.orders[order], events.Reject(self._question(order, step), "bob"))

    def asked(self, order):
        approvals = self.orders[order].state.approvals
        return list(approvals.asked) if approvals else []

    def _question(self, order, step):
        return next(iter(self.asked(order)), "") if step is None else step

    def break_command(self, order, key):
        self.apply(self.orders[order], events.ConditionBroken(key, "not found"))

    def confirm(self, run):
        self.apply(self.orders[self.runs[run].order], events.Confirm(self.runs[run].step, run))
        self.runs[run].state = "succ"

    def rerun(self, run):
        self.apply(self.orders[self.runs[run].order], events.Rerun(self.runs[run].step, run))

    def enable(self, enabled, workflow=None):
        """Enables all workflows, or disables one."""
        self.disabled = set() if enabled else self.disabled | {workflow or self.name}
        self._settle()

    def runs_in(self, *states):
        return [run for run in self.runs.values() if run.state in states]

    def claim(self, choose=min):
        if ready := [run.id for run in self.runs_in("ready")]:
            self.runs[choose(ready)].state = "running"
        return bool(ready)

    def end(self, number, state, code=None, checkpoint=None, **more):
        run = self.runs[number]
        run.state, before = state, run.start.context.restart or RestartData()
        restart_data = RestartData(
            checkpoint or before.checkpoint, active=before.active or {"taken": f"by run {number}"}
        )
        what = state if code is None else f"exit {code}"
        ended = events.RunEnded(
            run.step, number, RunState(state), "here", code, what=what, restart_data=restart_data, **more
        )
        self.apply(self.orders[run.order], ended)

    def take_back(self, number):
        run = self.runs[number]
        step_state = awaiting_return(self.orders[run.order], run.step, number)
        if step_state and step_state.stage is Stage.RUN:
            (replacement,) = (each for each in self._live(run.order) if each.step == run.step)
            if replacement.state == "running":
                return False
            replacement.state = "withdrawn"
        if step_state:
            run.state = "running"
            self.apply(self.orders[run.order], events.RunReturned(run.step, number))
        return bool(step_state)

    def fire(self, choose=min):
        due = [(seconds, order.id, key) for order in self.orders.values() for key, seconds in order.timed_waits.items()]
        if due:
            seconds, order, key = choose(due)
            self.seconds += seconds if key[0] in (WaitKind.REPEAT, WaitKind.TIME_LIMIT) else 0
            self.apply(self.orders[order], events.WaitOver(*key))
        return bool(due)

    def children(self, parent):
        return [order for order in self.orders.values() if order.parent == parent]

    def apply(self, order, event):
        before = order.picture()
        try:
            self._apply(order, event)
        except Refusal:
            assert isinstance(event, events.Created) or order.picture() == before, "a refusal changed the order"
            raise
        self._settle()

    def _settle(self):
        while self._caused or self._hold() or self._admit():
            self._apply(*self._caused.popleft())

    def _apply(self, order, event):
        before = OrderState.WAITING if isinstance(event, events.Created) else order.state.shown
        order.seconds = self.seconds
        todo = engine.apply(order, event)
        self.orders[order.id], state = order, order.state
        order.heads_line |= event == events.WaitOver(WaitKind.SERIAL_LINE)
        order.heads_line &= effects.LeaveLine() not in todo and not state.outcome
        if changed := report(order, order.branch, before):
            self._caused.append((self.orders[order.parent], changed))
        if self.reloads:
            order.save_and_load()
        self.effects += [(order.id, deepcopy(effect)) for effect in todo]
        for effect in todo:
            self._carry_out(order, effect)

    def _carry_out(self, order, effect):
        number = len(self.runs) + 1
        match effect:
            case effects.StartRun():
                self.runs[number] = Run(number, order.id, effect.step, effect.job, start=effect)
            case effects.Suppress():
                self.runs[number] = Run(number, order.id, effect.step, effect.job, "suppr")
            case effects.StopRuns():
                self._stop_runs(order, effect.kill)
            case effects.StartWait():
                order.waits[effect.kind, effect.step] = effect.seconds
            case effects.EndWait():
                order.waits.pop((effect.kind, effect.step), None)
            case effects.EndAllWaits():
                order.waits.clear()
            case effects.Spawn():
                changed = order.variables | effect.variable_changes
                variables = {name: value for name, value in changed.items() if value is not None}
                child = Order(len(self.orders) + 1, order.graph, effect.state, variables, order.id, effect.branch)
                self.orders[child.id] = child
                self._caused.append((child, events.Created()))
            case effects.StartCall():
                self._call(order, effect)
            case effects.TellChildren():
                for child in self.children(order.id):
                    if _concerns(effect.event, child.state):
                        self._apply(child, effect.event)
            case effects.ListFailures():
                assert not order.errors
                order.errors = effect.failures
            case effects.UnlistFailures():
                order.errors = []
            case effects.DisableWorkflow():
                self.disabled.add(order.name)

    def _call(self, caller, call):
        graph = self.graphs.get(call.workflow)
        try:
            variables = callee_variables(call, graph and graph.workflow, [caller.name])
        except Refusal as refusal:
            self._caused.append((caller, events.CallRefused(str(refusal))))
        else:
            callee = Order(len(self.orders) + 1, graph, call.state, variables, caller.id)
            self.orders[callee.id] = callee
            self._caused.append((callee, events.Created(held=call.workflow in self.disabled)))

    def _live(self, order):
        return [run for run in self.runs_in("ready", "running") if run.order == order]

    def _stop_runs(self, order, kill):
        for run in self._live(order.id):
            run.stop |= kill
            if run.state == "ready":
                run.state = "cancelled" if order.state.cancelled else "withdrawn"
                self._caused.append((order, events.RunWithdrawn(run.step)))

    def _hold(self):
        for order in self.orders.values():
            held = WaitKind.DISABLED_WORKFLOW in order.state.waits
            nothing_runs = all(run.state == "ready" for run in self._live(order.id))
            enabled = order.name not in self.disabled
            if enabled and held:
                self._caused.append((order, events.WaitOver(WaitKind.DISABLED_WORKFLOW)))
            elif not (enabled or held or order.state.started) and nothing_runs:
                self._caused.append((order, events.WorkflowDisabled()))
        return self._caused

    def _admit(self):
        with_a_head = {order.name for order in self.orders.values() if order.heads_line}
        for order in self.orders.values():
            if WaitKind.SERIAL_LINE in order.state.waits and order.name not in with_a_head:
                self._caused.append((order, events.WaitOver(WaitKind.SERIAL_LINE)))
            elif WaitKind.PLACE in order.state.waits and self._has_place_for(order):
                self._caused.append((order, events.WaitOver(WaitKind.PLACE)))
            if self._caused:
                return True
        return False

    def _has_place_for(self, order):
        parent = self.orders.get(order.parent)
        is_bound = order.state.branch_key or order.state.under_callers_limit
        if is_bound and parent.state.places and not parent.state.has_place:
            return False
        placed = sum(each.state.has_place for each in self.orders.values() if rivalry(each) == rivalry(order))
        return order.state.awaits_caller or order.state.places == UNLIMITED or placed < order.state.places


def _concerns(event, state):
    if isinstance(event, events.Cancel):
        return not objection("cancel", state.shown)
    if isinstance(event, events.Suspend):
        return state.shown is not OrderState.SUSPENDED and not state.outcome and not state.cancelled
    return state.suspended and not state.cancelled
