"""What happens to an order while its job runs counts when the result is handed in."""

import pytest
from django.db import connection

from notifications.models import Notification
from orchestration.models import Order, QueuedRun, Run
from orchestration.operations import logs, orders, workstations
from orchestration.principal import SYSTEM, Principal
from orchestration.queries.counts import orders_in_each_state

FLOW = "workflow: flow\njobs: {a: {run: 'true', recovery: rerun}, b: 'true'}\nsteps: [a, b]"


@pytest.fixture
def running(orchestrator):
    """The first job of one order; another order waits on the queue."""
    orchestrator.apply(FLOW)
    orchestrator.submit("flow"), orchestrator.work()
    orchestrator.submit("flow", 2)
    return orchestrator.claim(1)[0]


def states(run):
    return list(Run.objects.filter(order=run.order.id).order_by("id").values_list("job", "state"))


def test_one_call_stores_a_result_and_claims_its_successor_and_the_next_order(orchestrator, running):
    claimed = orchestrator.claimer.finish_and_claim([orchestrator.result(running)], 2)
    assert (sorted(each.job for each in claimed), states(running)) == (["a", "b"], [("a", "succ"), ("b", "running")])
    assert not QueuedRun.objects.exists()


def test_workflows_take_turns_at_the_free_slots(orchestrator, running):
    orchestrator.submit("flow", 5)
    orchestrator.apply(FLOW.replace("flow: flow", "flow: other"))
    orchestrator.submit("other")
    claimed = orchestrator.claim(4, [orchestrator.result(running)])
    served = sorted((each.graph.workflow.name, each.job) for each in claimed)
    assert served == [("flow", "a"), ("flow", "a"), ("flow", "b"), ("other", "a")]
    assert len({each.run for each in claimed}) == 4
    assert QueuedRun.objects.count() == 4


def test_a_suspension_during_the_job_holds(orchestrator, running):
    orders.suspend([running.order.id], Principal("tester"))
    (other,) = orchestrator.claim(2, [orchestrator.result(running)])
    assert (states(running), states(other), orders_in_each_state(SYSTEM)["suspended"]) == (
        [("a", "succ")],
        [("a", "running")],
        1,
    )
    assert not QueuedRun.objects.exists()


def test_a_run_that_was_lost_and_cancelled_meanwhile_stays_lost(orchestrator, running):
    workstations.lose_runs("here", "gone")
    orders.cancel([running.order.id], Principal("tester"))
    orchestrator.claim(0, [orchestrator.result(running)])
    assert (states(running), Order.objects.get(id=running.order.id).state) == ([("a", "lost")], "cancelled")


def test_a_checkpoint_reaches_the_rerun(orchestrator, running):
    logs.save_checkpoint(running.run, "half")
    (again,) = orchestrator.claim(1, [orchestrator.result(running, "no")])
    assert again.context.restart.checkpoint == "half"


def test_a_setting_changed_during_the_job_counts(orchestrator, running):
    orchestrator.apply("notifications: general\nmail: {on: success, to: ops@example.com}")
    orchestrator.claim(1, [orchestrator.result(running)])
    assert list(Notification.objects.values_list("type", "run")) == [("success", running.run)]


@pytest.mark.parametrize("waiting", [2, 50])
def test_a_claim_takes_no_more_than_it_has_slots_for_whatever_the_database_knows_of_the_queue(orchestrator, waiting):
    orchestrator.apply(FLOW)
    orchestrator.submit("flow")
    with connection.cursor() as cursor:
        cursor.execute("ANALYZE orchestration_queuedrun")  # PostgreSQL now expects one row, and plans for that
    orchestrator.submit("flow", waiting - 1)
    assert (len(orchestrator.claim(1)), QueuedRun.objects.count()) == (1, waiting - 1)
