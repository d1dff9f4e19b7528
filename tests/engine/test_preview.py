"""A preview says what then runs."""

from collections import Counter
from random import Random

import pytest

from orchestration.engine import effects, events, forks
from orchestration.engine.preview import preview
from orchestration.refusals import Refusal

from . import random_driver
from .scenario import Scenario, job
from .world import World


@pytest.fixture(autouse=True)
def small_chunks(monkeypatch):
    monkeypatch.setattr(forks, "CHUNK", 2)


def with_conditions_on_a_variable(rng, callees):
    """Returns a random workflow with some `if` steps that its jobs can decide, by setting `items`."""
    definition = random_driver.workflow(rng, callees=callees)
    for _ in range(rng.randint(0, 2)):
        step = {"if": "items == 'one'", "then": random_driver.block(rng, 1), "else": random_driver.block(rng, 1)}
        definition["steps"].insert(rng.randint(1, len(definition["steps"])), step)
    return definition


def random_action(driver):
    """Returns an order and a resume, confirm or rerun for it, or None if no order is in trouble."""
    rng, world = driver.rng, driver.world
    failed = [run for run in world.runs_in("abend", "fail", "lost") if not world.orders[run.order].state.outcome]
    if failed and rng.random() < 0.4:
        run = failed[-1]
        return world.orders[run.order], rng.choice([events.Confirm, events.Rerun])(run.step, run.id)
    if at_rest := driver.open_orders("failed", "suspended"):
        order = rng.choice(at_rest)
        options = driver.resume_options(order)
        return order, events.Resume(graph=world.graphs[order.name] if options.pop("latest", False) else None, **options)
    return None


def foresee_and_play(seed, jobs_set_variables):
    """Returns the preview of a random action, the order and what it then did, or None if they cannot be compared."""
    rng = Random(seed)
    callees = random_driver.library(rng)
    definition = with_conditions_on_a_variable(rng, callees)
    world = World(definition, callees=callees)
    driver = random_driver.Driver(world, rng, definition, callees)
    for _ in range(rng.randint(10, 60)):
        driver.move()
    if not (chosen := random_action(driver)):
        return None
    order, action = chosen
    before, since = order.picture(), len(world.effects)
    try:
        foreseen = preview(order, action)
    except Refusal as refusal:
        with pytest.raises(type(refusal)):
            world.apply(order, action)
        return None
    assert order.picture() == before
    world.apply(order, action)
    world.enable(True)
    for _ in range(300):
        if jobs_set_variables and (running := world.runs_in("running")):
            world.end(running[0].id, "succ", 0, variables={"items": rng.choice(["", "one", "one\ntwo"])})
        elif not driver.let_succeed():
            break
    happened = [effect for number, effect in world.effects[since:] if number == order.id]
    # A preview takes it that children succeed and that the order gets its turn.
    fork_failed = any(isinstance(each, effects.Raise) and "did not succeed" in each.text for each in happened)
    if foreseen.cut or fork_failed or order.state.shown not in ("finished", "failed", "suspended"):
        return None
    return foreseen, order, happened


def jobs_in(happened):
    return [each.step for each in happened if isinstance(each, effects.StartRun) and not each.recovery]


def test_the_preview_is_what_then_runs_and_how_it_ends():
    cases = [case for seed in random_driver.seeds(300) if (case := foresee_and_play(seed, jobs_set_variables=False))]
    for foreseen, order, happened in cases:
        assert Counter(jobs_in(happened)) == Counter(key for key in foreseen.steps if key not in foreseen.branches)
        made = [each.branch for each in happened if isinstance(each, effects.Spawn)]
        made += [each.workflow for each in happened if isinstance(each, effects.StartCall)]
        assert sorted(made) == sorted(branch for branches in foreseen.branches.values() for branch in branches)
        state = order.state
        assert (foreseen.outcome, foreseen.suspended) == (state.outcome, state.suspended)
        assert state.suspended or bool(foreseen.failure) == (state.shown == "failed")
    assert len(cases) > 50


def test_whatever_variables_the_jobs_set_nothing_runs_that_the_preview_left_out():
    cases = [case for seed in random_driver.seeds(300) if (case := foresee_and_play(seed, jobs_set_variables=True))]
    for foreseen, order, happened in cases:
        ran = set(jobs_in(happened))
        ran |= {e.state.part.partition("/")[0] for e in happened if isinstance(e, effects.Spawn | effects.StartCall)}
        assert ran <= {*foreseen.steps, *foreseen.possible}
        assert set(foreseen.steps) - set(foreseen.uncertain) - set(foreseen.branches) <= ran
        if order.state.shown == "failed" or order.state.outcome == "failed":
            assert foreseen.may_fail or foreseen.failure or foreseen.outcome == "failed"
    assert sum(bool(foreseen.possible) for foreseen, _, _ in cases) > 10


def test_a_job_behind_an_if_that_an_earlier_job_decides_is_possible():
    steps = ["A", {"if": "items == 'one'", "then": ["B", {"finish": "failed"}], "else": ["C"]}, "D"]
    world = World({"workflow": "w", "variables": {"items": ""}, "jobs": dict.fromkeys("ABCD", "x"), "steps": steps})
    world.suspend(world.submit())
    foreseen = world.preview(1)
    assert (foreseen.steps, foreseen.possible, foreseen.uncertain) == (["A", "C", "D"], ["B"], ["C", "D"])
    assert (foreseen.undecided, foreseen.may_fail) == (["if#1"], True)
    assert world.preview(1, skip=True).undecided == []  # No job runs before the `if`, so it is decided.


def test_a_skip_that_leads_to_a_failed_finish_says_so():
    foreseen = Scenario(["A", {"finish": "failed", "message": "gave up"}], A=job(1)).preview(1, skip=True)
    assert (foreseen.steps, foreseen.outcome, foreseen.message) == ([], "failed", "gave up")


def test_a_delay_that_goes_on_and_values_that_are_kept_are_named():
    scenario = Scenario([{"retry": ["A"], "tries": 3, "delays": "1h"}], A=job(1))
    scenario.suspend(1)
    assert (scenario.preview(1).waits, scenario.preview(1, at="A").waits) == (["retry_delay"], [])
    assert (scenario.preview(1).kept_values, scenario.preview(1, fresh=True).kept_values) == (["taken"], [])
