"""Random workflows, and a random operator and workers for them. `TEST_SEEDS=5000` tries that many."""

import json
import os
from contextlib import suppress
from copy import deepcopy

from orchestration.engine.state import StepStatus
from orchestration.engine.waits import WaitKind
from orchestration.refusals import Refusal

JOBS, ACTIONS = "ABCDEF", ("stop", "stop", "continue", "restart", "failover", "disable")
IF_LATE = ("suppress", "skip", "run")
EVENTS = ("ready", "done")
LISTS = ("", "one", "one\ntwo", "one\ntwo\nthree")


def seeds(usual):
    for seed in range(int(os.environ.get("TEST_SEEDS", usual))):
        print("seed", seed)  # the last one in a failure's output is its own
        yield seed


def some(rng, **options):
    return {key: value for key, value in options.items() if rng.random() < 0.3}


def workflow(rng, name="test", callees=(), depth=3):
    keys = some(rng, serial=True, max_parallel=rng.randint(1, 2), deadline="1h")
    jobs = {job: _job(rng) for job in JOBS}
    steps = block(rng, depth, [callee["workflow"] for callee in callees])
    return {"workflow": name, "variables": {"items": rng.choice(LISTS)}, "jobs": jobs, "steps": steps, **keys}


def library(rng, folder="lib"):
    """Two workflows to call. The second may call the first."""
    inner = workflow(rng, f"{folder}/inner", depth=1)
    return [inner, workflow(rng, f"{folder}/outer", [inner], depth=1)]


def next_version(rng, definition):
    """Mostly the same steps, so that an order's place can often be found again."""
    new = deepcopy(definition)
    new["jobs"][rng.choice(JOBS)] = _job(rng)
    steps, index = new["steps"], rng.randrange(len(new["steps"]))
    steps[index : index + rng.randint(0, 1)] = block(rng, 1)
    return some(rng, max_parallel=1) | new | some(rng, serial=rng.choice([True, False]), deadline="2h")


def _job(rng):
    recovery = {"on_failure": rng.choice(ACTIONS), "on_machine_failure": rng.choice(ACTIONS)}
    recovery |= some(rng, attempts=2, every="1h", after=rng.choice(JOBS), only_codes=[1])
    return {"run": "true", "recovery": recovery, **some(rng, keep_checkpoint=True)}


def block(rng, depth, callees=()):
    return [_step(rng, depth, callees) for _ in range(rng.randint(1, 3 if depth == 3 else 2))]


def _step(rng, depth, callees):
    def inner():
        return block(rng, depth - 1, callees)

    join = some(rng, join_if_failed=True, returns="items")
    leaves = [lambda: rng.choice(JOBS)] * 6 + [lambda: {"stream": stream(rng, waits=0.25)}] * 2
    leaves += [lambda: wait(rng)] * 2 + [lambda: {"post": rng.choice(EVENTS)}]
    leaves.append(lambda: rng.choice([{"fail": "no"}, {"finish": "failed"}, {"finish": "successful"}]))
    leaves += [lambda: {"call": rng.choice(callees), **join, **some(rng, variables={"items": "$items"})}] * len(callees)
    blocks = [
        lambda: {"retry": inner(), "tries": rng.choice([2, 3, "unlimited"]), **some(rng, delays="1h")},
        lambda: {"try": inner(), "catch": rng.choice([inner(), []])},
        lambda: {"if": rng.choice(["return_code == 0", "try_count > 1", "max_tries == 2"]), "then": inner()},
        lambda: {"fork": {name: inner() for name in "xyz"[: rng.randint(1, 3)]}, **join},
        lambda: {"for_each": "item", "in": "items", "steps": inner(), **join, **some(rng, max_parallel=1)},
    ]
    return rng.choice(leaves + 2 * blocks * bool(depth))()


def wait(rng):
    conditions = [{"event": rng.choice(EVENTS)}, {"time": "1m"}, {"file": "/in/*"}, {"command": "true"}]
    return {"wait": rng.sample(conditions, rng.randint(1, 3)), **some(rng, deadline="30m", timeout="1h")}


def stream(rng, waits=0.0):
    """`waits` is the share of its jobs that have a `wait`."""
    names = rng.sample(JOBS, rng.randint(1, len(JOBS)))
    members = [(name, [_need(rng, each) for each in names[:n] if rng.random() < 0.4]) for n, name in enumerate(names)]
    rng.shuffle(members)
    return {name: {"follows": follows} | (wait(rng) if rng.random() < waits else {}) for name, follows in members}


def add_time_limits(rng, part):
    """Gives a workflow and its streams latest starts, repeats and limits."""
    for inner in part.values() if isinstance(part, dict) else part if isinstance(part, list) else ():
        add_time_limits(rng, inner)
    if isinstance(part, dict) and "workflow" in part and rng.random() < 0.4:
        part |= {"latest_start": "3h", "if_late": rng.choice(IF_LATE)}
    if isinstance(part, dict) and "stream" in part:
        part |= some(rng, max_parallel=rng.randint(1, 2))
        for keys in part["stream"].values():
            keys |= some(rng, latest_start=rng.choice(["1h", "02:00"]), finish_by="90m", repeat_every="5h", priority=70)
            if "latest_start" in keys:
                keys["if_late"] = rng.choice([*IF_LATE, "fail"])


def add_approvals(rng, steps):
    """Puts approvals between the steps and on the jobs of streams, but none into a `try` that would go on."""
    for step in [step for step in steps if isinstance(step, dict)]:
        for keys in step.get("stream", {}).values():
            keys |= {"approve": "Run it?", **some(rng, timeout="1h")} if rng.random() < 0.3 else {}
        for inner in [
            *step.get("fork", {}).values(),
            *(step.get(key, []) for key in ("retry", "then", "steps", "catch")),
        ]:
            add_approvals(rng, inner)
        if "try" in step and rng.random() < 0.5 and '"successful"' not in json.dumps(step["catch"]):
            add_approvals(rng, step["try"])
            step["catch"] = [*step["catch"], {"finish": "failed"}]
    if rng.random() < 0.5:
        steps.insert(rng.randint(0, len(steps)), {"approve": "Go on with $items?", **some(rng, timeout="1h")})


def _need(rng, name):
    states = rng.sample(["succ", "abend", "fail", "suppr"], rng.randint(1, 3))
    return name if rng.random() < 0.5 else {"job": name, "if": states}


class Driver:
    """Does one random thing after another to a world. Each driver has habits of its own, to reach rare states."""

    def __init__(self, world, rng, definition, callees=()):
        self.world, self.rng, self.definitions = world, rng, [definition, *callees]
        operators = [
            self.fire,
            self.resume,
            self.resume,
            self.suspend,
            self.judge,
            self.submit,
            self.rarely,
            self.end_a_wait,
        ]
        self.moves = [self.claim, self.end] * 6 + self._habits([*operators, self.take_back])
        self.results = [("succ", 0)] * 4 + self._habits([("abend", 1), ("abend", 2), ("fail", None), ("lost", None)])

    def _habits(self, choices):
        return [each for each in choices for _ in range(self.rng.choice([1, 1, 5]))]

    def move(self):
        with suppress(Refusal):
            (self.rng.choice(self.moves) if self.open_orders() else self.submit)()

    def open_orders(self, *states):
        orders = (order for order in self.world.orders.values() if not order.state.outcome)
        return [order for order in orders if not states or order.state.shown in states]

    def _an_order(self, *states):
        """Now and then one that the action does not fit."""
        fitting = self.rng.random() < 0.9 and self.open_orders(*states)
        return self.rng.choice(fitting or list(self.world.orders.values()))

    def submit(self):
        at = self.rng.choice([*self.world.graph.nodes]) if self.rng.random() < 0.2 else ""
        if len(self.open_orders()) < 12 and (self.world.enabled or not self.open_orders()):
            self.world.enable(True)
            name = self.rng.choice(self.definitions[:1] * 4 + self.definitions)["workflow"]
            self.world.submit(at, workflow=name, **some(self.rng, wait=3600, items=self.rng.choice(LISTS)))

    def claim(self):
        self.world.claim(self.rng.choice)

    def fire(self):
        self.world.fire(self.rng.choice)

    def end(self):
        if running := self.world.runs_in("running"):
            run = self.rng.choice(running)
            state, code = self.rng.choice(self.results + [("cancelled", 143)] * 10 * run.stop)
            self.world.end(run.id, state, code, **some(self.rng, variables={"items": self.rng.choice(LISTS)}))

    def take_back(self):
        if lost := self.world.runs_in("lost"):
            self.world.take_back(self.rng.choice(lost[-2:]).id)

    def resume_options(self, order):
        at, items = self.rng.choice([*order.graph.nodes]), self.rng.choice(LISTS)
        options = some(self.rng, at=at, skip=True, fresh=True, latest=True, variables={"items": items})
        return options if self.rng.random() < 0.6 else {}

    def resume(self):
        order = self._an_order("failed", "suspended")
        self.world.resume(order.id, **self.resume_options(order))

    def suspend(self):
        self.world.suspend(self._an_order().id, kill=self.rng.random() < 0.5)

    def end_a_wait(self):
        order = self._an_order("waiting", "running", "failed", "suspended")
        commands = sorted(key for kind, key in order.waits if kind is WaitKind.COMMAND)
        if asked := order.state.approvals and order.state.approvals.asked:
            self.rng.choice([self.world.approve] * 3 + [self.world.reject])(order.id, self.rng.choice(asked))
        elif commands and self.rng.random() < 0.5:
            self.world.break_command(order.id, self.rng.choice(commands))
        else:
            self.world.release(order.id, self.rng.choice(["", *sorted(order.state.held_by_wait)]))

    def judge(self):
        if failed := self.world.runs_in("abend", "fail", "lost"):
            self.rng.choice([self.world.confirm, self.world.rerun])(self.rng.choice(failed[-3:]).id)

    def rarely(self):
        if (dice := self.rng.random()) < 0.4:
            self.world.cancel(self._an_order().id, kill=dice < 0.2)
        elif dice < 0.7:
            self.world.enable(not self.world.enabled, self.rng.choice(self.definitions)["workflow"])
        else:
            which = self.rng.randrange(len(self.definitions))
            self.definitions[which] = next_version(self.rng, self.definitions[which])
            self.world.define(self.definitions[which])

    def let_succeed(self):
        """One step towards rest, with no operator. Returns whether there was one."""
        if running := self.world.runs_in("running"):
            self.world.end(running[0].id, "succ", 0)
            return True
        return self.world.claim() or self.world.fire()

    def help_along(self):
        """One step towards the end of all orders, by an operator who never cancels."""
        self.world.enable(True)
        for order in self.open_orders():
            if order.state.approvals and order.state.approvals.asked:
                return self.world.approve(order.id)
        for order in self.open_orders("waiting"):
            if order.state.step_status is StepStatus.RETRYING and not order.state.cancelled:
                self.world.suspend(order.id)
                return self.world.resume(order.id, skip=True)
        if not self.let_succeed() and self.open_orders():
            order, *_ = self.open_orders("failed", "suspended")
            self.world.resume(order.id, skip=order.state.step_status is StepStatus.FAILED)
        return None
