"""`up` and its parts."""

import psutil
import pytest

from tests.machines.helpers import guardian_servers_of, losses
from tests.support.system import System
from tests.support.waiting import alive, until


@pytest.fixture
def set_up():
    return "embedded"


def part(system, worker):
    """Returns the worker's process, or else the web server's."""
    parts = psutil.Process(system.up.pid).children()
    return next(each for each in parts if bool(guardian_servers_of(each.pid)) == worker)


def test_a_part_that_dies_is_started_again(system, hold):
    held = hold("local", on_machine_failure="restart")
    part(system, worker=True).kill()
    assert (held.order.rest(), held.starts[1], held.overlapped) == ("finished successful", "local/half", False)
    assert losses(system) == ["Workstation local died, and has been started again"]

    held, web = hold("local"), part(system, worker=False)
    web.kill()
    until(system.healthy, "the web server")
    held.release()
    assert (held.order.rest(), held.flow.ran) == ("finished successful", "AB")


def test_kill_leaves_nothing_behind(system, hold):
    held = hold("local", on_machine_failure="restart")
    family = psutil.Process(system.up.pid).children(recursive=True)
    system.up.kill()
    until(lambda: not any(alive(each.pid) for each in family), "every process to end")
    start_again(system)
    assert (held.order.rest(), held.starts[1]) == ("finished successful", "local/half")


def test_after_term_the_console_stays_until_the_last_job_has_ended(system, hold):
    held, before = hold("local"), losses(system)
    system.up.terminate()
    until(lambda: "Ask again" in system.output, "the worker to begin stopping")
    assert held.order.states() == [("A", "running")]
    held.release()
    assert system.up.wait(45) == 0
    start_again(system)
    assert (held.order.rest(), held.flow.ran, losses(system)) == ("finished successful", "AB", before)


def test_term_during_the_first_migration_leaves_nothing_behind(tmp_path):
    up = System(tmp_path).start("up", "--port", "0")
    family = until(psutil.Process(up.pid).children, "the migration to begin", every=0.005)
    up.terminate()
    up.wait(45)
    until(lambda: not any(alive(each.pid) for each in family), "every process to end")


def start_again(system):
    """The new `up` takes the old one's place in the list, so that it does not end with the test."""
    system.start_up()
    system.processes[0] = system.processes.pop()
