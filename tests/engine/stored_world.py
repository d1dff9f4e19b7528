"""The same world as in memory, made of the real operations and the database."""

import json
from collections import Counter
from datetime import timedelta
from functools import cached_property, wraps
from types import SimpleNamespace

from django.db.models import Count, Sum

from orchestration import language, models
from orchestration.db import time
from orchestration.engine.events import ConditionBroken, ConditionMet
from orchestration.engine.states import RunState
from orchestration.engine.waits import CONDITIONS, WaitKind
from orchestration.operations import conditions, definitions, orders, runs, submit, waits, workflows
from orchestration.operations.claims import Claimer
from orchestration.operations.results import RunResult, take_back
from orchestration.principal import SYSTEM, Principal
from orchestration.queries.counts import orders_in_each_state
from orchestration.store.orders import copy_of
from orchestration.store.runs import orders_of_runs

TESTER = Principal("tester")


def operation(method):
    """A worker's periodic tasks run after each."""

    @wraps(method)
    def run(world, *args, **options):
        result = method(world, *args, **options)
        while waits.hold_and_release() or conditions.wake_waiters():
            pass
        waits.fill_places()
        world.forget()
        return result

    return run


class StoredWorld:
    def __init__(self, definition, workstation, callees=()):
        self.name, self.claimer, self._final = definition["workflow"], Claimer(workstation), {}
        self.names = [each["workflow"] for each in (*callees, definition)]
        definitions.apply([language.read(json.dumps(each))[0] for each in (*callees, definition)], TESTER)

    def forget(self):
        for name in ("workflow", "workflows", "orders", "runs"):
            self.__dict__.pop(name, None)

    @cached_property
    def workflow(self):
        return models.Workflow.objects.get(name=self.name)

    @cached_property
    def workflows(self):
        return list(models.Workflow.objects.filter(name__in=self.names))

    @property
    def graph(self):
        return self.workflow.graph

    @property
    def enabled(self):
        return all(each.enabled for each in self.workflows)

    @cached_property
    def orders(self):
        found = {}
        for number in self._mine(models.Order).order_by("id").values_list("id", flat=True):
            order = found[number] = copy_of(number)
            order.parent, order.heads_line, order.waits, order.errors = order.parent_id, bool(order.line), {}, []
            if order.state.outcome:
                assert self._final.setdefault(number, order.state) == order.state, "a final order moved"
        for wait in models.Wait.objects.filter(order__in=found):
            found[wait.order_id].waits[WaitKind(wait.kind), wait.step] = wait.due_at
        for entry in models.ErrorEntry.objects.filter(order__in=found):
            found[entry.order_id].errors.append(entry)
        return found

    @cached_property
    def runs(self):
        rows = self._mine(models.Run).order_by("id").values("id", "order", "step", "state", "stop")
        return [SimpleNamespace(**row) for row in rows]

    def runs_in(self, *states):
        return [run for run in self.runs if run.state in states]

    def _mine(self, model):
        return model.objects.filter(workflow__in=self.workflows)

    @operation
    def define(self, definition):
        definitions.apply(language.read(json.dumps(definition)), TESTER)

    @operation
    def submit(self, at="", wait=0, copies=1, workflow=None, **variables):
        start_at = time.now() + timedelta(seconds=wait) if wait else None
        return submit.submit([submit.Submission(workflow or self.name, variables, start_at, at=at)] * copies, TESTER)

    @operation
    def resume(self, order, **options):
        orders.resume([order], TESTER, options=orders.ResumeOptions(**options)).check()

    @operation
    def suspend(self, order, kill=False):
        orders.suspend([order], TESTER, kill=kill).check()

    @operation
    def cancel(self, order, kill=True):
        orders.cancel([order], TESTER, kill=kill).check()

    @operation
    def release(self, order, step=""):
        orders.release(order, TESTER, step=step)

    @operation
    def break_command(self, order, key):
        orders.act([order], lambda unit, stored: unit.apply(stored, ConditionBroken(key, "not found")), None)

    @operation
    def confirm(self, run):
        runs.confirm(run, TESTER)

    @operation
    def rerun(self, run):
        runs.rerun(run, TESTER)

    @operation
    def enable(self, enabled, workflow=None):
        """Enables all workflows, or disables one."""
        for name in self.names if enabled else [workflow or self.name]:
            (workflows.enable if enabled else workflows.disable)(name, TESTER)

    @operation
    def claim(self, choose=min):
        self.claimer.look(again=True)
        return bool(self.claimer.finish_and_claim([], choose([1, 2])))

    def end(self, run, state, code=None, **more):
        """Some results come with a free slot, and some with another run's success, as a busy worker's do."""
        others = [each.id for each in self.runs_in("running") if each.id != run][: run % 3 == 0]
        results = {run: (state, code)} | dict.fromkeys(others, ("succ", 0))
        self.hand_in(results, free=run % 2, **more)

    @operation
    def hand_in(self, results, free=0, **more):
        refs = orders_of_runs(results)
        # A worker names the step of its own runs, but not of those that it declares lost.
        steps = dict(models.Run.objects.filter(id__in=results).values_list("id", "step"))
        ended = [
            RunResult(run, refs[run], RunState(s), s, code, step="" if s == "lost" else steps[run], **more)
            for run, (s, code) in results.items()
        ]
        self.claimer.finish_and_claim(ended, free)

    @operation
    def take_back(self, run):
        """Every other one comes back with its result."""
        if run % 2:
            return self.hand_in({run: ("succ", 0)})
        return take_back(self.claimer.name, [run])

    @operation
    def fire(self, choose=min):
        """Ends the waits that are over anyway, or else one ahead of its time."""
        if waits.work_off_backlog() | waits.end_due_waits():
            return True
        timed = [(order.id, *key) for order in self.orders.values() for key, due_at in order.waits.items() if due_at]
        awaited = [(order.id, *key) for order in self.orders.values() for key in order.waits if key[0] in CONDITIONS]
        if awaited and (not timed or choose([False, True]) is False):
            order, _, key = choose(sorted(awaited))
            orders.act([order], lambda unit, stored: unit.apply(stored, ConditionMet(key)), None)
            return True
        if timed:
            order, kind, step = choose(sorted(timed))
            wait = models.Wait.objects.filter(order=order, kind=kind, step=step)
            wait.update(due_at=time.now() - timedelta(minutes=1))
        return waits.end_due_waits()

    def check_rows(self):
        """What the tables repeat of the orders agrees with them."""
        states = dict(self._mine(models.Order).values_list("id", "state"))
        assert states == {order.id: order.state.shown for order in self.orders.values()}
        real = Counter(states.values())
        assert +Counter(orders_in_each_state(SYSTEM, [each.id for each in self.workflows])) == real
        listed = dict(self._mine(models.ErrorEntry).values_list("signature").annotate(Count("id")))
        for rows in (self._mine(models.CauseCount).filter(minute=0), self._mine(models.CauseCount).exclude(minute=0)):
            counted = rows.values_list("signature").annotate(Sum("count"))
            assert {signature: count for signature, count in counted if count} == listed
        queued = dict(self._mine(models.QueuedRun).values_list("run_id", "first"))
        assert queued == {run.id: not self.orders[run.order].state.started for run in self.runs_in("ready")}
