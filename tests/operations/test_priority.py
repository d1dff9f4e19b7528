"""A higher priority goes first for slots and places. `test_resources` has it for units."""

import pytest

from orchestration.models import Order
from orchestration.operations.priority import set_priority
from orchestration.principal import Principal
from orchestration.refusals import Invalid

TESTER = Principal("tester")


def define(orchestrator, name, more="", steps="[a]"):
    orchestrator.apply(f"workflow: {name}\njobs: {{a: 'true'}}\nsteps: {steps}\n{more}")


def starts(orchestrator, count):
    return [run.order.id for _ in range(count) for run in orchestrator.claim(1)]


def test_slots_go_by_priority_within_a_workflow_and_between_workflows(orchestrator):
    define(orchestrator, "usual"), define(orchestrator, "urgent", "priority: 80")
    (low,), (first, raised) = orchestrator.submit("usual", priority=0), orchestrator.submit("usual", 2)
    (urgent,) = orchestrator.submit("urgent")
    set_priority([raised], TESTER, 99)
    assert starts(orchestrator, 4) == [raised, urgent, first, low]


def test_one_start_in_ten_goes_round_all_the_queues(orchestrator):
    define(orchestrator, "flood", "priority: 90"), define(orchestrator, "chores", "priority: 1")
    orchestrator.submit("flood", 50)
    chores = orchestrator.submit("chores", 10)
    assert [order for order in starts(orchestrator, 40) if order in chores] == chores[:2]


def test_places_go_by_priority_but_a_serial_line_does_not(orchestrator):
    for name, limit, turns in (("placed", "max_parallel: 1", [0, 2, 1]), ("serial", "serial: true", [0, 1, 2])):
        define(orchestrator, name, limit)
        submitted = orchestrator.submit(name, 2) + orchestrator.submit(name, priority=60)
        assert orchestrator.work() == [submitted[turn] for turn in turns]


def test_children_and_callees_inherit_it_and_follow_a_change(orchestrator):
    define(orchestrator, "callee", "priority: 5")
    define(orchestrator, "parent", steps="[{fork: {x: [a], y: [{call: callee}]}}]")
    parent = orchestrator.submit("parent", priority=70)
    assert [order.position.priority for order in Order.objects.all()] == [70] * 4
    set_priority(parent, TESTER, 20)
    assert [order.position.priority for order in Order.objects.all()] == [20] * 4


def test_a_priority_out_of_range_is_refused(orchestrator):
    define(orchestrator, "usual")
    with pytest.raises(Invalid, match="from 0 to 99"):
        orchestrator.submit("usual", priority=100)
    with pytest.raises(Invalid, match="from 0 to 99"):
        set_priority(orchestrator.submit("usual"), TESTER, -1)
