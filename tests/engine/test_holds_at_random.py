"""Random workflows, operators and failures on the real operations, while holds and breakers come and go."""

import json
from random import Random

import pytest
from django.db.models import Q

from orchestration import language
from orchestration.models import Breaker, HistoryLine, Hold, Rule, Run, Wait
from orchestration.operations import breakers, definitions, holds, rules, workstations
from orchestration.operations.holds import HoldRequest

from . import random_driver
from .invariants import check
from .stored_world import TESTER, StoredWorld

LETTING_PASS = ("resumed", "rerun_requested", "restarted_by_rule", "let_through_as_trial")


@pytest.fixture
def workstation(db, monkeypatch):
    monkeypatch.setattr(holds, "CHUNK", 2)
    monkeypatch.setattr(rules, "LONGEST_WAIT_FOR_A_TURN", 0)
    return workstations.join("here", ["default"], 8, "token", None)


def start(seed, workstation):
    rng = Random(seed)
    definition = random_driver.workflow(rng, f"test-{seed}")
    world = StoredWorld(definition, workstation)
    return rng, world, random_driver.Driver(world, rng, definition)


def started_runs():
    return set(Run.objects.exclude(started_at=None).values_list("id", flat=True))


def sweep_and_release(world):
    sweep = holds.QueueSweep()
    while sweep.withdraw_held_runs() | holds.release():
        pass
    world.forget()


def fail_until_it_opens(driver):
    world = driver.world
    world.submit(copies=4)
    for _ in range(40):
        if Breaker.objects.exists():
            return
        if running := world.runs_in("running"):
            world.end(running[0].id, "abend", 1)
        elif not (world.claim() or world.fire()):
            return


def finish(driver):
    """Every order must come to its end with no cancel, and so must every wait."""
    for _ in range(2000):
        if not driver.open_orders():
            break
        breakers.review()
        sweep_and_release(driver.world)
        driver.help_along()
    assert not driver.open_orders()
    assert not Wait.objects.filter(kind__in=["hold", "breaker"]).exists()


def test_no_run_starts_under_a_hold_and_every_held_order_goes_on_afterwards(workstation):
    waits_seen = 0
    for seed in random_driver.seeds(5):
        rng, world, driver = start(seed, workstation)
        for _ in range(80):
            active = list(Hold.objects.filter(ended=False).values_list("id", flat=True))
            if (dice := rng.random()) < 0.06:
                # Unlike `hold`, this leaves the ready runs on their queues, as the start of a planned hold does.
                holds._store(HoldRequest(world.name), TESTER)
            elif dice < 0.2 and active:
                holds.end(rng.choice(active), TESTER)
            elif dice < 0.35:
                sweep_and_release(world)
                assert not (active and world.runs_in("ready"))
                assert set(Wait.objects.filter(kind="hold").values_list("resource", flat=True)) <= {
                    f"hold {number}" for number in active
                }
            else:
                before = started_runs()
                driver.move()
                assert not active or started_runs() <= before
            waits_seen += Wait.objects.filter(kind="hold").exists()
            check(world)
            world.check_rows()
        Hold.objects.update(ended=True)
        finish(driver)
    assert waits_seen


def test_only_resumed_orders_pass_an_open_breaker_and_none_is_left_behind_it(workstation):
    waits_seen = 0
    for seed in random_driver.seeds(5):
        rng, world, driver = start(seed, workstation)
        driver.moves += [driver.submit] * 3
        driver.results += [("abend", 1)] * 4
        rule = f"restart_rule: {world.name}\nmatch: {{workflow: {world.name}}}\nhold_after: {rng.randint(1, 2)}"
        definitions.apply(language.read(rule), TESTER)
        fail_until_it_opens(driver)
        for _ in range(80):
            if (dice := rng.random()) < 0.06:
                Rule.objects.update(due_at="2000-01-01T00:00Z")
                rules.run_due(["default"], print)
                world.forget()
            elif dice < 0.2:
                breakers.review()
                sweep_and_release(world)
            else:
                open_before, before = set(Breaker.objects.values_list("id", "job")), started_runs()
                driver.move()
                for run in Run.objects.filter(id__in=started_runs() - before):
                    passed = json.loads(run.context).get("passed_breaker", 0)
                    assert all(job != run.job or number <= passed for number, job in open_before)
                    family = Q(order_id=run.root_id) | Q(order__root_id=run.root_id)
                    assert not passed or HistoryLine.objects.filter(family, kind__in=LETTING_PASS).exists()
            waits_seen += Wait.objects.filter(kind="breaker").exists()
            check(world)
            world.check_rows()
        rules.run_due(["default"], print)
        Rule.objects.filter(stage="trial").update(stage="watching")
        finish(driver)
        definitions.remove(world.name, TESTER, "restart_rule")
        breakers.review()
    assert waits_seen
