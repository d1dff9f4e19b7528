"""Random driving through the real operations."""

from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from random import Random

import pytest
from django.db import connection

from orchestration.engine import forks
from orchestration.engine.waits import WaitKind
from orchestration.operations import orders, waits, workstations
from orchestration.principal import Principal
from orchestration.store import admission, children, locked_orders

from . import random_driver
from .invariants import TELLING, check, rivalry
from .stored_world import StoredWorld


@pytest.fixture
def workstation(db, monkeypatch):
    """With chunks so small that fan-outs, cancels and suspends take several transactions."""
    monkeypatch.setattr(forks, "CHUNK", 2)
    monkeypatch.setattr(children, "CHILDREN_AT_ONCE", 2)
    monkeypatch.setattr(orders, "CHUNK", 2)
    monkeypatch.setattr(waits, "CHUNK", 2)
    monkeypatch.setattr(locked_orders, "FULL", 24)
    monkeypatch.setattr(admission, "WORK_OF_A_ROUND", 8)
    return workstations.join("here", ["default"], 8, "token", None)


def world_of(workstation, steps, **keys):
    variables = {"items": "\n".join("abcdefgh")}
    definition = {"workflow": "test", "variables": variables, "jobs": dict.fromkeys("AB", "true"), "steps": steps}
    return StoredWorld(definition | keys, workstation)


def check_admission(world):
    waiting = [order for order in world.orders.values() if not order.state.outcome]
    placed = Counter(rivalry(order) for order in waiting if order.state.has_place)
    for order in waiting:
        parent = world.orders.get(order.parent)
        held_back = parent and (TELLING & parent.waits.keys() or WaitKind.PLACE in parent.state.waits)
        if WaitKind.PLACE in order.state.waits and not held_back:
            assert placed[rivalry(order)], "it waits though nobody has a place"
    # Only an order with a start time ahead of it, or with a new version, joins the line later than it was submitted.
    in_line = [order for order in waiting if order.heads_line or WaitKind.SERIAL_LINE in order.state.waits]
    punctual = [order for order in in_line if order.id not in world.latecomers]
    oldest = {order.workflow_id: order for order in reversed(punctual)}
    assert all(oldest[order.workflow_id] is order for order in punctual if order.heads_line)


def test_rows_agree_with_orders_whatever_happens(workstation):
    for seed in random_driver.seeds(12):
        rng = Random(seed)
        callees = random_driver.library(rng, f"lib-{seed}")
        definition = random_driver.workflow(rng, f"test-{seed}", callees)
        world = StoredWorld(definition, workstation, callees)
        driver, world.latecomers, born = random_driver.Driver(world, rng, definition, callees), set(), {}
        for _ in range(80):
            driver.move()
            world.latecomers |= {order.id for order in driver.open_orders() if WaitKind.START_TIME in order.state.waits}
            world.latecomers |= {
                each.id for each in driver.open_orders() if each.version_id != born.setdefault(each.id, each.version_id)
            }
            check(world)
            check_admission(world)
            world.check_rows()
        cancel_and_finish(driver)


def test_rows_agree_with_orders_after_workers_and_operators_have_raced(transactional_db, workstation):
    def race(driver):
        try:
            for _ in range(40):
                driver.move()
        finally:
            connection.close()

    for seed in random_driver.seeds(3):
        # No driver may add a limit, since another's next version would lift it again.
        callees = [{"max_parallel": None} | each for each in random_driver.library(Random(seed), f"lib-{seed}")]
        definition = {"max_parallel": None} | random_driver.workflow(Random(seed), f"test-{seed}", callees)
        drivers = [
            random_driver.Driver(StoredWorld(definition, workstation, callees), Random(seed + n), definition, callees)
            for n in range(4)
        ]
        with ThreadPoolExecutor(len(drivers)) as threads:
            list(threads.map(race, drivers))
        world = drivers[0].world
        world.enable(True)
        check(world)
        world.check_rows()
        cancel_and_finish(drivers[0])


def cancel_and_finish(driver):
    orders.cancel([order.id for order in driver.open_orders() if not order.parent], Principal("tester"))
    driver.world.forget()
    while driver.let_succeed():
        check(driver.world)
    assert not driver.open_orders()
    driver.world.check_rows()


def test_no_child_starts_while_a_cancel_is_on_its_way_to_it(workstation):
    world = world_of(workstation, [{"for_each": "item", "in": "items", "steps": "A", "max_parallel": 1}])
    (parent,) = world.submit()
    while world.fire():
        pass
    world.cancel(parent)
    while world.fire():
        assert not world.runs_in("ready")
    assert len(world.runs) == 1
    assert [order.state.shown for order in world.orders.values()] == ["cancelled"] * 9


def test_a_stream_that_has_begun_runs_on_when_its_workflow_is_disabled(workstation):
    jobs = {"A": {"run": "false", "recovery": {"on_failure": "disable"}}, "B": "true"}
    world = world_of(workstation, [{"stream": ["A", "B"]}], jobs=jobs)
    world.submit()
    world.claim()
    world.hand_in({world.runs[0].id: ("abend", 1)})
    assert not world.enabled
    assert world.claim()


def test_children_get_the_version_that_their_parent_is_resumed_on(workstation):
    world = world_of(workstation, [{"fork": {"left": [{"fail": "no"}]}, "join_if_failed": True}])
    (parent,) = world.submit()
    world_of(workstation, [{"fork": {"left": ["B"]}}])
    world.resume(parent, latest=True)
    assert [run.step for run in world.runs] == ["B"]
    assert list(world.orders.values())[-1].version_id == world.workflow.version_id


def test_a_long_line_of_orders_without_jobs_is_not_one_transaction(workstation):
    world = world_of(workstation, [{"if": "items == ''", "then": "A"}], serial=True)
    world.submit(copies=20)
    assert 0 < sum(not order.state.outcome for order in world.orders.values()) < 20
    while world.fire():
        check(world)
    assert all(order.state.outcome for order in world.orders.values())
