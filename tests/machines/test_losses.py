"""A workstation dies or freezes, and stays silent for longer than its lease."""

from datetime import UTC, datetime, timedelta

from tests.machines.helpers import LEASE, change_rows, frozen, losses
from tests.support.waiting import until

LOST, AGAIN = ("A", "lost"), [("A", "lost"), ("A", "succ"), ("B", "succ")]


def test_each_job_of_a_dead_workstation_does_as_it_says(system, hold, name):
    pool, worker = f"{name}-pool", system.worker(name, f"{name}-pool")
    stop = hold(pool, steps=[{"retry": [{"try": ["A"], "catch": []}], "tries": 3}])
    go_on, restart, failover, disable = (
        hold(pool, on_machine_failure=choice) for choice in ("continue", "restart", "failover", "disable")
    )
    counted = hold(pool, 1, on_machine_failure="failover", on_failure="restart", attempts=2)
    cancelled = hold(pool, on_machine_failure="failover")
    system.worker(f"{name}-2", pool)

    worker.kill()
    cancelled.order.do("cancel")

    assert (stop.order.rest(), stop.order.states(), stop.alive) == ("failed", [LOST], False)
    assert [each["phase"] for each in stop.flow.errors()] == ["machine"]
    assert [(each["type"], each["final"]) for each in stop.order.notifications()] == [("error", True)]
    assert (go_on.order.rest(), go_on.order.states()) == ("finished successful", [LOST, ("B", "succ")])
    assert (failover.order.rest(), failover.order.states()) == ("finished successful", AGAIN)
    assert (failover.starts[1], failover.overlapped) == (f"{name}-2/half", False)
    assert (disable.order.rest(), system.call("/orders", {"workflow": disable.flow.name})[0]) == ("failed", 409)
    assert (counted.order.rest(), counted.order.states()) == ("failed", [LOST, ("A", "abend"), ("A", "abend")])
    assert (cancelled.order.rest(), cancelled.flow.ran) == ("cancelled failed", "A")
    assert (system.online(name), losses(system, name)) == (
        False,
        [f"Workstation {name} is lost: it has been silent for 4 s"],
    )

    assert restart.order.states() == [LOST, ("A", "ready")]
    system.worker(name, pool)
    assert (restart.order.rest(), restart.order.states()) == ("finished successful", AGAIN)
    assert (restart.starts[1], stop.order.states()) == (f"{name}/half", [LOST])


def test_a_frozen_workstation_comes_back(system, hold, name):
    pool, worker = f"{name}-pool", system.worker(name, f"{name}-pool")
    running, ended, resumed, confirmed, cancelled, late = (hold(pool) for _ in range(6))
    restart, failover = hold(pool, on_machine_failure="restart"), hold(pool, on_machine_failure="failover")
    system.worker(f"{name}-2", pool)

    with frozen(system, worker):
        cancelled.order.do("cancel")
        assert (failover.order.rest(), failover.overlapped) == ("finished successful", False)
        assert (cancelled.order.rest(), restart.order.states()) == ("cancelled failed", [LOST, ("A", "ready")])
        for each in (resumed, late):
            assert (each.order.do("resume").rest(), each.alive) == ("finished successful", True)
        system.api(f"/runs/{confirmed.order.runs()[0]['id']}/confirm", {})
        ended.release()
        late.release()
        assert (running.order.rest(), ended.order.rest()) == ("failed", "failed")

    # A lost run that nothing has followed is taken back, whether it has ended or is still running.
    assert ended.order.reaches("finished").states() == [("A", "succ"), ("B", "succ")]
    for each in (running, restart):
        each.becomes("running")
        assert (each.alive, each.flow.errors()) == (True, [])
        each.release()
        assert (each.order.rest(), each.flow.ran, each.order.log(0)) == ("finished successful", "AB", "before\nafter\n")

    # The rest is killed, and no result changes.
    for each in (resumed, confirmed, cancelled):
        each.dies()
    until(lambda: "the lost run of A ended (exit 0)" in late.order.history(), "the late result to be noted")
    assert [each.order.states() for each in (resumed, late, failover)] == [AGAIN] * 3
    assert (confirmed.order.states(), cancelled.order.states()) == ([("A", "succ"), ("B", "succ")], [LOST])


def test_a_name_is_waited_out_and_its_old_worker_stops(system, hold, name, tmp_path):
    old = system.worker(name, name)
    held = hold(name)
    with frozen(system, old):
        database = system.env.get("ORCHMON_DATABASE_URL") or f"sqlite:///{system.home}/orchmon.sqlite3"
        elsewhere = {"ORCHMON_HOME": str(tmp_path), "ORCHMON_DATABASE_URL": database}  # This is another machine.
        # The old lease is extended until the new worker has seen it, however slowly that worker starts.
        lapse = datetime.now(UTC) + timedelta(seconds=LEASE)
        lease = f"UPDATE orchestration_workstation SET state = 'online', lease_until = '%s' WHERE name = '{name}'"
        change_rows(system, lease % (lapse + timedelta(days=1)))
        system.start("worker", f"--name={name}", f"--pool={name}", **elsewhere)
        until(lambda: f"The name {name} is in use" in system.output, "the new worker to wait")
        online = f"Workstation {name} is online"
        assert system.output.count(online) == 1
        change_rows(system, lease % lapse)
        until(lambda: system.output.count(online) == 2, "the new worker to take the name")
        assert held.order.rest() == "failed"
    assert (old.wait(45), f"Another worker has taken over the name {name}" in system.output) == (1, True)
    held.dies()
    assert (held.order.do("resume").rest(), held.order.states()) == ("finished successful", AGAIN)
