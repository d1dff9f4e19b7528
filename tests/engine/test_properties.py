"""Random workflows, results and operators."""

from random import Random

import pytest

from orchestration.engine import forks

from . import random_driver
from .invariants import check
from .scenario import Scenario, job
from .world import World


@pytest.fixture(autouse=True)
def small_chunks(monkeypatch):
    monkeypatch.setattr(forks, "CHUNK", 2)


def driver_for(seed, reloads=True, time_limits=False):
    rng = Random(seed)
    callees = random_driver.library(rng)
    definition = random_driver.workflow(rng, callees=callees)
    if time_limits:
        definition["steps"].insert(rng.randint(0, 1), {"stream": random_driver.stream(rng, waits=0.25)})
        random_driver.add_time_limits(rng, [definition, *callees])
    return random_driver.Driver(World(definition, reloads, callees), rng, definition, callees)


@pytest.mark.parametrize(("time_limits", "count"), [(False, 250), (True, 100)])
def test_the_invariants_hold_and_every_order_can_be_brought_to_its_end(time_limits, count):
    for seed in random_driver.seeds(count):
        driver, final = driver_for(seed, time_limits=time_limits), {}
        for _ in range(120):
            driver.move()
            check(driver.world)
            for order in driver.world.orders.values():
                if order.state.outcome:
                    assert final.setdefault(order.id, order.picture()) == order.picture(), "a final order moved"
        for _ in range(20_000):
            if not driver.open_orders():
                break
            driver.help_along()
        assert not driver.open_orders()
        check(driver.world)


def test_a_state_that_is_saved_and_loaded_goes_on_the_same_way():
    for seed in random_driver.seeds(60):
        kept, reloaded = driver_for(seed, reloads=False), driver_for(seed, reloads=True)
        for _ in range(120):
            kept.move()
            reloaded.move()
        assert kept.world.effects == reloaded.world.effects


def expected_states(stream, results, continues):
    """The rules for streams, applied by recursion. None stands for a job that is never judged."""

    def verdict(need):
        name, wanted = (need, None) if isinstance(need, str) else (need["job"], need["if"])
        if (state := state_of(name)) is None:
            return None
        if wanted:
            return state in wanted
        return state == "succ" or name in continues or (False if state == "suppr" else None)

    def state_of(name):
        verdicts = [verdict(need) for need in stream[name]["follows"]]
        return "suppr" if False in verdicts else None if None in verdicts else results[name]

    return {name: state for name in stream if (state := state_of(name))}


def test_a_stream_comes_out_the_same_whatever_the_order_of_writing_and_of_ending():
    for seed in random_driver.seeds(200):
        rng = Random(seed)
        stream, continues = random_driver.stream(rng), rng.sample(random_driver.JOBS, 2)
        results = {name: rng.choice(["succ", "succ", "abend", "fail"]) for name in random_driver.JOBS}
        jobs = {name: job(recovery="continue" if name in continues else "stop") for name in random_driver.JOBS}
        scenario = Scenario([{"stream": stream}], submit=False, **jobs)
        scenario.submit()
        while scenario.claim(rng.choice):
            (run,) = scenario.runs_in("running")
            scenario.end(run.id, results[run.job])
        assert sorted((run.job, run.state) for run in scenario.runs.values()) == sorted(
            expected_states(stream, results, continues).items()
        )
