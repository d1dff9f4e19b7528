"""Random needs, priorities, failures and operator actions, on the real operations.

Who uses what is worked out from the running jobs and the definitions, and not from the holdings that admission counts.
"""

import json
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from random import Random
from threading import Lock

import pytest
from django.db import connection

from orchestration import language
from orchestration.engine import forks
from orchestration.engine.states import RunState
from orchestration.language.steps import NeedsBlock
from orchestration.models import Holding, Order, Wait
from orchestration.operations import definitions, orders, resources, runs, waits, workstations
from orchestration.operations.claims import Claimer
from orchestration.operations.priority import set_priority
from orchestration.operations.results import RunResult
from orchestration.operations.submit import Submission, submit
from orchestration.principal import Principal
from orchestration.refusals import Refusal
from orchestration.store import children, locked_orders
from orchestration.store.orders import copy_of
from tests.engine.random_driver import seeds

TESTER = Principal("tester")
LEVELS = 4


class Definitions:
    """Inner needs are of higher levels than outer ones, so `apply` accepts them."""

    def __init__(self, rng, prefix):
        self.rng, self.prefix = rng, prefix
        self.capacities = {f"{prefix}-{level}": rng.randint(1, 3) for level in range(LEVELS)}
        self.names = [f"{prefix}/{number}" for number in range(3)]
        documents = [{"resource": name, "capacity": capacity} for name, capacity in self.capacities.items()]
        documents += [self.workflow(f"{prefix}/callee", LEVELS - 2), *(self.workflow(name, 0) for name in self.names)]
        definitions.apply(language.read("\n---\n".join(map(json.dumps, documents))), TESTER)

    def needs(self, lowest, highest):
        """Returns needs, and the lowest level that is left for what they enclose."""
        levels = {self.rng.randint(lowest, highest) for _ in range(2)}
        names = [f"{self.prefix}-{level}" for level in sorted(levels)]
        return {name: self.rng.choice([1, 1, self.capacities[name], "all"]) for name in names}, max(levels) + 1

    def workflow(self, name, level):
        rng, self.jobs, self.may_call = self.rng, {}, level == 0
        keys = rng.choice([{}, {}, {"serial": True}, {"max_parallel": 1}, {"max_parallel": 2}])
        if rng.random() < 0.3:
            keys["needs"], level = self.needs(level, level)
        steps = self.steps(level, 2)
        return {"workflow": name, "variables": {"items": ["x", "y", "z"]}, "steps": steps, "jobs": self.jobs, **keys}

    def job(self, level):
        name = f"j{len(self.jobs)}"
        again = {"on_failure": "restart", "every": self.rng.choice([0, 5])}
        recovery = self.rng.choice(
            [{}, {}, again, {"on_machine_failure": "restart"}, {"on_machine_failure": "failover"}]
        )
        self.jobs[name] = {"run": "true", "recovery": recovery}
        if level < LEVELS and self.rng.random() < 0.7:
            self.jobs[name]["needs"] = self.needs(level, LEVELS - 1)[0]
        return name

    def steps(self, level, depth):
        return [self.step(level, depth) for _ in range(self.rng.randint(1, 2))]

    def step(self, level, depth):
        rng = self.rng
        kind = rng.choice(["job", "needs", "needs", "retry", "fork", "for_each", "stream", "call"]) if depth else "job"
        if kind == "needs" and level < LEVELS:
            needs, inner = self.needs(level, min(level + 1, LEVELS - 1))
            return {
                "needs": needs,
                "steps": self.steps(inner, depth - (rng.random() < 0.5)),
                "keep_on_failure": rng.random() < 0.3,
            }
        if kind == "retry":
            return {"retry": self.steps(level, depth - 1), "tries": 2, "delays": rng.choice([0, 5])}
        if kind == "fork":
            return {
                "fork": {name: [self.step(level, depth - 1)] for name in "ab"},
                "join_if_failed": rng.random() < 0.3,
            }
        if kind == "for_each" and depth == 1:
            return {"for_each": "item", "in": "items", "steps": self.job(level), "max_parallel": rng.choice([1, None])}
        if kind == "stream":
            first, second, third = (self.job(level) for _ in range(3))
            return {"stream": {first: {}, second: {}, third: {"follows": first}}}
        if kind == "call" and self.may_call and level <= LEVELS - 2:
            return {"call": f"{self.prefix}/callee"}
        return self.job(level)


def uses_of(run):
    """Returns the needs that a run is under, by the order and the step that has them."""
    uses = {(run.order.id, run.step): run.graph.workflow.jobs[run.job].needs}
    order, step = Order.objects.get(id=run.order.id), run.step
    while True:
        node = order.graph.nodes[step]
        uses |= {
            (order.id, block.key): block.step.needs for block, _ in node.blocks() if isinstance(block.step, NeedsBlock)
        }
        if not node.branch_key:
            uses[order.id, ""] = order.graph.workflow.needs
        if not order.parent_id:
            return uses
        order, step = order.parent, order.position.part.partition("/")[0]


class Processes:
    """The jobs that are alive, on all workers. That includes the lost ones that nobody has decided about."""

    def __init__(self, capacities):
        self.capacities, self.alive, self.most, self._lock = capacities, {}, 0, Lock()

    def start(self, run):
        uses = uses_of(run)
        with self._lock:
            # The workstation of a lost run kills it before it starts the same step again.
            self.alive = {key: each for key, each in self.alive.items() if key != (run.order.id, run.step)}
            self.alive[run.order.id, run.step] = uses
            in_use = Counter()
            for needs in {key: needs for each in self.alive.values() for key, needs in each.items()}.values():
                in_use.update({name: self.capacities[name] if n == "all" else n for name, n in needs.items()})
            assert all(count <= self.capacities[name] for name, count in in_use.items()), self.alive
            self.most = max(self.most, in_use.total())

    def end(self, run):
        with self._lock:
            self.alive.pop((run.order.id, run.step), None)


class Driver:
    """One worker and one operator."""

    def __init__(self, rng, defined, processes, name, clock):
        self.rng, self.defined, self.processes, self.clock = rng, defined, processes, clock
        self.claimer = Claimer(workstations.join(name, ["default"], 8, name, None))
        self.running, self.lost = [], []

    def open_orders(self, **filters):
        mine = Order.objects.filter(workflow__name__startswith=f"{self.defined.prefix}/", ended_at=None, **filters)
        return list(mine.order_by("id").values_list("id", flat=True))

    def hand_in(self, ended, free):
        for run, _ in ended:
            self.processes.end(run)
        self.claimer.look(again=True)
        results = [RunResult(run.run, run.order, state, code=int(state is not RunState.SUCC)) for run, state in ended]
        for run in self.claimer.finish_and_claim(results, free):
            self.processes.start(run)
            self.running.append(run)

    def periodic_tasks(self):
        self.clock.advance(5)
        return waits.end_due_waits() | waits.work_off_backlog() | waits.fill_places() | resources.hand_out_units()

    def move(self, with_losses=True):
        rng = self.rng
        move = rng.choices(["submit", "work", "periodic", "act", "lose", "decide"], [3, 10, 2, 4, with_losses, 1])[0]
        if move == "submit":
            submit([Submission(rng.choice(self.defined.names), priority=rng.choice([None, 10, 90]))], TESTER)
        elif move == "work":
            rng.shuffle(self.running)
            ended = [self.running.pop() for _ in range(min(rng.randint(0, 2), len(self.running)))]
            self.hand_in(
                [(run, rng.choice([RunState.SUCC] * 2 + [RunState.ABEND])) for run in ended], rng.randint(0, 3)
            )
        elif move == "periodic":
            self.periodic_tasks()
        elif move == "lose":
            self.lose()
        elif move == "decide" and self.lost:
            self.settle_lost_run(self.lost.pop(0))
        elif candidates := self.open_orders():
            self.act(rng.choice(self.open_orders(state__in=["failed", "suspended"]) * 3 + candidates))

    def act(self, order):
        """The operator leaves alone the families with a lost run, since a resume or cancel would decide about it."""
        action = self.rng.choice(["resume"] * 4 + ["skip", "suspend", "suspend", "cancel", "priority"])
        root = copy_of(order).root_id or order
        if action == "priority":
            set_priority([order], TESTER, self.rng.randint(0, 99))
        elif action == "suspend":
            orders.suspend([order], TESTER)
        elif any(run.order.root == root for run in self.lost):
            return
        elif action == "cancel":
            orders.cancel([order], TESTER)
        else:
            orders.resume([order], TESTER, options=orders.ResumeOptions(skip=action == "skip"))

    def lose(self):
        while workstations.running_on(self.claimer.name):
            workstations.lose_runs(self.claimer.name, "lost")
        for run in self.running:
            if run.graph.workflow.jobs[run.job].recovery.on_machine_failure == "failover":
                self.processes.end(run)
            else:
                self.lost.append(run)
        self.running = []

    def settle_lost_run(self, run):
        if any(each.order.id == run.order.id and each.step == run.step for each in self.running):
            return  # Its restart has begun.
        if self.rng.random() < 0.3:
            self.processes.end(run)
            with suppress(Refusal):
                runs.confirm(run.run, TESTER)
        self.hand_in([(run, self.rng.choice([RunState.SUCC, RunState.LOST]))], 0)

    def finish(self):
        """Every job succeeds from here on, and whatever has stopped is resumed."""
        while self.lost:
            self.settle_lost_run(self.lost.pop())
        for _ in range(1000):
            ended, self.running = self.running, []
            self.hand_in([(run, RunState.SUCC) for run in ended], 50)
            # One task may leave work for another without saying so, since a worker runs them all regularly.
            if ended or self.running or self.periodic_tasks() or self.periodic_tasks():
                continue
            self.hand_in([], 50)
            if not (self.running or orders.resume(self.open_orders(state__in=["failed", "suspended"]), TESTER).changed):
                break
        assert not self.open_orders(), list(Wait.objects.values_list("order_id", "kind", "step", "resource"))
        assert not Holding.objects.exists()
        assert not Wait.objects.exists()


def check_holdings(driver):
    held = {
        (name, number): amounts for number in driver.open_orders() for name, amounts in copy_of(number).holdings.items()
    }
    assert held == {(row.resource, row.order_id): (row.units, row.stuck) for row in Holding.objects.all()}


@pytest.mark.parametrize("small_transactions", [False, True])
def test_capacity_holds_and_every_order_gets_its_turn(db, clock, monkeypatch, small_transactions):
    if small_transactions:
        monkeypatch.setattr(forks, "CHUNK", 2)
        monkeypatch.setattr(children, "CHILDREN_AT_ONCE", 2)
        monkeypatch.setattr(locked_orders, "FULL", 100)
    most = 0
    for seed in seeds(10):
        rng = Random(seed + 1000 * small_transactions)
        defined = Definitions(rng, f"s{seed}")
        driver = Driver(rng, defined, Processes(defined.capacities), f"w{seed}", clock)
        for move in range(80):
            driver.move()
            if move % 10 == 0:
                check_holdings(driver)
            # No wake-up is lost: the transaction that frees units also hands them out.
            assert small_transactions or not resources.hand_out_units()
        driver.finish()
        most = max(most, driver.processes.most)
    assert most > 3


def test_capacity_holds_while_workers_and_operators_race(transactional_db, clock):
    def race(driver):
        try:
            for _ in range(50):
                driver.move(with_losses=False)
        finally:
            connection.close()

    for seed in seeds(2):
        defined = Definitions(Random(seed), f"s{seed}")
        processes = Processes(defined.capacities)
        drivers = [Driver(Random(seed + n), defined, processes, f"w{seed}-{n}", clock) for n in range(4)]
        with ThreadPoolExecutor(len(drivers)) as threads:
            list(threads.map(race, drivers))
        check_holdings(drivers[0])
        for driver in drivers[1:]:
            driver.hand_in([(run, RunState.SUCC) for run in driver.running], 0)
            drivers[0].claimer.dealer.targets.add(driver.claimer.name)  # Restarts are pinned to it.
        drivers[0].finish()
