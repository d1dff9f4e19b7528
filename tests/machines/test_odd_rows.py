"""Damaged rows, which the product itself never writes."""

import pytest

from tests.machines.helpers import change_rows
from tests.support.waiting import until


@pytest.fixture
def system(new_system, set_up):
    """These tests get an installation of their own, because their faults are logged with tracebacks."""
    return new_system(set_up=set_up)


def test_a_bad_row_holds_up_nothing_else(system, flow, hold, name):
    worker = system.worker(name, name)
    bad_result, bad_loss = hold("local"), hold(name)
    good_loss = hold(name, on_machine_failure="restart")
    bad_run = flow.start(["A"], workstation="nowhere")
    ids = bad_result.order.id, bad_loss.order.id
    change_rows(system, f"UPDATE orchestration_order SET engine = '?' || engine WHERE id IN {ids}")
    change_rows(system, f"UPDATE orchestration_run SET context = '?' WHERE order_id = {bad_run.id}")
    change_rows(system, "UPDATE orchestration_queuedrun SET target = 'local' WHERE target = 'nowhere'")
    bad_result.release()
    until(lambda: system.output.count("Passing over") == 2, "the bad result and the bad run")
    good = hold("local", on_machine_failure="continue")
    good.release()
    assert good.order.rest() == "finished successful"

    worker.kill()
    system.worker(name, name)
    assert (good_loss.order.rest(), bad_loss.flow.ran) == ("finished successful", "A")
    system.up.kill()  # After TERM it would wait to store the bad result.


@pytest.mark.parametrize("set_up", ["embedded"])
def test_a_claim_that_lands_late_is_found(system, flow):
    order = flow.start(["A"], workstation="nowhere")
    change_rows(system, "DELETE FROM orchestration_queuedrun")
    change_rows(
        system, "UPDATE orchestration_run SET state = 'running', workstation = 'local', started_at = created_at"
    )
    assert (order.rest(), flow.ran) == ("finished successful", "A")
