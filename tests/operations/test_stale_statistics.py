"""A queue fills faster than PostgreSQL gathers statistics. Finding a run in it by its key must stay cheap anyway."""

import pytest
from django.db import connection

from orchestration.operations import orders
from orchestration.operations.submit import Submission, submit
from orchestration.principal import Principal

pytestmark = pytest.mark.postgresql_only

TESTER, CROWD, FEW = Principal("tester"), 2000, 20


def flow(name):
    return f"workflow: {name}\njobs: {{a: 'true'}}\nsteps: [a]"


def blocks_read_in_turn_order():
    with connection.cursor() as cursor:
        cursor.execute("SELECT pg_stat_get_xact_blocks_fetched('queued_run_in_turn'::regclass)")
        return cursor.fetchone()[0]


@pytest.mark.parametrize("workflows_seen", [0, 1, 300])
def test_taking_runs_off_a_queue_does_not_read_the_queue_for_each(orchestrator, workflows_seen):
    orchestrator.apply("\n---\n".join(flow(name) for name in ["long", *(f"short{n}" for n in range(workflows_seen))]))
    submit([Submission(f"short{n}") for n in range(workflows_seen)], TESTER)
    with connection.cursor() as cursor:
        cursor.execute("ANALYZE")  # PostgreSQL now expects at most one run in each queue.
    ids = submit([Submission("long")] * CROWD, TESTER)

    before = blocks_read_in_turn_order()
    orders.cancel(ids[-FEW:], TESTER)
    assert blocks_read_in_turn_order() - before < FEW
