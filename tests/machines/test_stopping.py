"""Workers are stopped or killed, and start again under their names."""

import os
import select
import signal
import socket

import psutil
import pytest

from tests.machines.helpers import LEASE, frozen, guardian_servers_of, losses
from tests.support.waiting import alive, until

ONE_SET_UP = pytest.mark.parametrize("set_up", ["embedded"])  # These tests do not depend on the database.


def ask_to_stop(system, worker):
    asked = system.output.count("Ask again")
    worker.terminate()
    until(lambda: system.output.count("Ask again") > asked, "the worker to begin stopping")


@ONE_SET_UP
def test_after_term_a_worker_keeps_its_lease_until_its_jobs_end(system, flow, hold, name):
    worker = system.worker(name, name)
    held = hold(name, on_machine_failure="failover")
    ask_to_stop(system, worker)
    later = flow.start(["A"], workstation=name)
    until(lambda: len(held.flow.lines("seen")) > 10 * (LEASE + 1), "the job to outlast a lease")
    held.release()
    assert (worker.wait(45), held.order.rest(), later.states()) == (0, "finished successful", [("A", "ready")])
    assert (system.online(name), losses(system, name), held.flow.ran) == (False, [], "AB")


@ONE_SET_UP
def test_ctrl_c_spares_a_command_that_a_job_waits_for(system, flow, name):
    worker = system.worker(name, name)
    flow.define(["A"], {"A": flow.job("A", then="until [ -e go ]; do sleep 0.1; done")})
    caller = system.flow(flow.folder).start(
        ["B"], {"B": {"run": f"orchmon submit {flow.name} --wait"}}, workstation=name
    )
    until(lambda: caller.runs() and caller.log(), "the command to wait")
    os.killpg(worker.pid, signal.SIGINT)  # A terminal sends it to the whole group.
    (flow.folder / "go").touch()
    assert (worker.wait(45), caller.rest()) == (0, "finished successful")


def test_a_second_term_stops_the_jobs(system, hold, name):
    worker = system.worker(name, name)
    stop, failover = hold(name), hold(name, on_machine_failure="failover")
    ask_to_stop(system, worker)
    worker.terminate()
    assert (worker.wait(45), stop.alive, failover.alive) == (0, False, False)
    assert (stop.order.rest(), stop.order.states()) == ("failed", [("A", "lost")])
    assert stop.order.log() == f"before\n[Workstation {name} was shut down while the job ran]\n"
    system.worker(name, name)
    assert (failover.order.rest(), failover.starts[1]) == ("finished successful", f"{name}/half")


@ONE_SET_UP
def test_a_third_term_waits_for_nothing(system, flow, name):
    worker = system.worker(name, name)
    stubborn = "trap 'echo TERM >> got' TERM; echo $$ > pid; until [ -e go ]; do sleep 0.1; done"
    flow.start(["A"], {"A": flow.job("A", then=stubborn, workstation=name, grace="1h")})
    (pid,) = until(lambda: flow.lines("pid"), "the job to start")
    ask_to_stop(system, worker)
    worker.terminate()
    until(lambda: flow.lines("got"), "the job to get TERM")
    worker.terminate()
    assert worker.wait(45) == 1
    until(lambda: not alive(pid), "the job to be killed")


def test_celery_variables_are_for_the_jobs_and_not_for_the_worker(system, flow, name):
    with socket.create_server(("127.0.0.1", 0)) as theirs:
        broker = f"redis://127.0.0.1:{theirs.getsockname()[1]}/0"
        given = {"BROKER_URL": broker, "RESULT_BACKEND": "shop", "CONFIG_MODULE": "shop", "LOADER": "shop"}
        given |= {"BROKER_READ_URL": broker, "BROKER_WRITE_URL": broker}
        worker = system.worker(name, name, **{f"CELERY_{key}": value for key, value in given.items()})
        order = flow.start(["A"], {"A": {"run": "echo $CELERY_BROKER_URL"}}, workstation=name)
        assert order.reaches("finished").log() == f"{broker}\n"
        worker.terminate()
        assert (worker.wait(45), select.select([theirs], [], [], 0)[0]) == (0, [])


def test_a_name_in_use_is_refused(system, hold, tmp_path):
    held = hold("local")
    database = system.env.get("ORCHMON_DATABASE_URL") or f"sqlite:///{system.home}/orchmon.sqlite3"
    for home in (system.home, tmp_path):
        done = system.command(
            "worker", "--name=local", check=False, ORCHMON_HOME=str(home), ORCHMON_DATABASE_URL=database
        )
        assert (done.returncode, "has the name local. Stop it, or take another name." in done.stderr) == (1, True)
    held.release()
    assert (held.order.rest(), held.flow.ran) == ("finished successful", "AB")


def test_a_worker_kills_what_its_dead_predecessor_and_guardian_left(system, flow, hold, name):
    worker = system.worker(name, name)
    keeper = flow.job("A", then="(until [ -e go ]; do sleep 0.1; done) & echo $! > kept", keep_processes=True)
    keeper["recovery"] = {"on_machine_failure": "failover"}
    flow.start(["A"], {"A": keeper}, workstation=name).reaches("finished")
    held, fenced = hold(name, on_machine_failure="restart"), hold(name, on_machine_failure="failover")
    with frozen(system, worker):
        for process in (*guardian_servers_of(worker.pid), held.guardian, fenced.guardian):
            process.kill()
        worker.kill()
    worker.wait()
    if psutil.LINUX:
        until(lambda: not alive(fenced.pids[0]), "the kernel to kill the fenced job's script")
    assert held.alive

    system.worker(name, name)
    assert (held.order.rest(), held.starts[1], held.overlapped) == ("finished successful", f"{name}/half", False)
    assert (fenced.order.rest(), fenced.overlapped) == ("finished successful", False)
    assert (len(losses(system, name)), alive(flow.lines("kept")[0])) == (1, True)
    (flow.folder / "go").touch()
    assert "The broker cannot be reached" not in system.output  # It sends its first message before it listens.


@ONE_SET_UP
def test_a_job_whose_guardian_is_killed_is_killed_too_and_lost(system, hold):
    held = hold("local", on_machine_failure="restart")
    held.guardian.kill()
    assert (held.order.rest(), held.starts[1], held.overlapped) == ("finished successful", "local/half", False)
    assert held.order.states()[0] == ("A", "lost")


@ONE_SET_UP
def test_guardians_outlive_their_server_and_it_is_replaced(system, flow, hold, name):
    worker = system.worker(name, name)
    plain, fenced = hold(name), hold(name, on_machine_failure="continue")
    (first,) = guardian_servers_of(worker.pid)
    first.kill()
    until(lambda: [each for each in guardian_servers_of(worker.pid) if each != first], "a new server")
    assert flow.start(["A"], workstation=name).rest() == "finished successful"
    with frozen(system, worker):
        assert fenced.alive
        fenced.dies()
        assert plain.alive
        worker.kill()
    plain.dies()


@ONE_SET_UP
@pytest.mark.skipif(not psutil.LINUX, reason="only Linux lets a signal be aimed at another process's thread")
def test_a_term_that_does_not_interrupt_the_main_thread_still_stops_the_worker(system, flow, name):
    worker = system.worker(name, name)
    flow.start(["A"], workstation=name).reaches("finished")
    other_thread = next(each.id for each in psutil.Process(worker.pid).threads() if each.id != worker.pid)
    os.kill(other_thread, signal.SIGTERM)
    assert worker.wait(20) == 0
