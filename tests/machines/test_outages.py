"""PostgreSQL, Redis or the network goes away."""

import signal
import threading

import pytest
from redis import Redis as RedisClient

from tests.conftest import needing
from tests.machines.helpers import LEASE, SHORT_LEASE, losses
from tests.support.proxy import Proxy
from tests.support.servers import Postgres, Redis
from tests.support.system import System
from tests.support.waiting import until

AGAIN = [("A", "lost"), ("A", "succ"), ("B", "succ")]
SYNC = b"S\0\0\0\4"  # This message ends a statement in PostgreSQL's protocol.


@pytest.fixture(scope="module")
def postgres():
    """These tests stop PostgreSQL and Redis, so they do not use the servers that other tests share."""
    with needing(Postgres) as server:
        yield server


@pytest.fixture(scope="module")
def redis():
    with needing(Redis) as server:
        yield server


@pytest.fixture(scope="module")
def production(tmp_path_factory, postgres, redis):
    urls = {"ORCHMON_DATABASE_URL": postgres.new_database(), "ORCHMON_BROKER_URL": redis.url}
    with System(tmp_path_factory.mktemp("production"), **urls, **SHORT_LEASE) as running:
        yield running
        assert "Traceback" not in running.output


@pytest.fixture
def set_up():
    return "production"


def behind(proxy, system, name, *pools):
    return system.worker(name, *pools, ORCHMON_DATABASE_URL=proxy.url_for(system.env["ORCHMON_DATABASE_URL"]))


def test_jobs_run_on_while_postgresql_is_down(system, flow, hold, postgres, name):
    system.worker(name, name)
    ends, runs_on, failover = hold(name), hold("local"), hold(name, on_machine_failure="failover")
    talk = "until [ -e go ]; do sleep 0.1; done; seq 300000; touch said; orchmon checkpoint late; echo kept"
    talks = flow.start(["A"], {"A": flow.job("A", then=talk)})
    until(lambda: flow.ran, "the job to start")

    postgres.stop()
    try:
        ends.release()
        (flow.folder / "go").touch()
        failover.dies()  # The worker cannot tell whether the others are cut off too.
        ticks = len(runs_on.flow.lines("seen"))
        until(lambda: len(runs_on.flow.lines("seen")) > ticks + 3 * LEASE, "every lease to lapse")
        until((flow.folder / "said").exists, "the job to be rid of its output")
    finally:
        postgres.start()

    assert {system.call("/workstations")[0] for _ in range(20)} == {200}
    assert (ends.order.rest(), ends.flow.ran, ends.order.log(0)) == ("finished successful", "AB", "before\nafter\n")
    assert (talks.rest(), talks.log().split()) == ("finished successful", [*map(str, range(1, 300001)), "kept"])
    assert (failover.order.rest(), failover.order.states()) == ("finished successful", AGAIN)
    assert runs_on.order.states() == [("A", "running")]
    runs_on.release()
    assert (runs_on.order.rest(), runs_on.order.notifications(), losses(system)) == ("finished successful", [], [])


@pytest.mark.parametrize("cut", [Proxy.black_hole, Proxy.reset])
def test_a_worker_is_cut_off(system, hold, postgres, name, cut):
    with Proxy(postgres.port) as proxy:
        worker = behind(proxy, system, name, f"{name}-pool")
        ends, runs_on = hold(name), hold(name)
        failover = hold(f"{name}-pool", on_machine_failure="failover")
        system.worker(f"{name}-2", f"{name}-pool")
        with cut(proxy):
            ends.release()
            assert (failover.order.rest(), failover.overlapped) == ("finished successful", False)
            assert (ends.order.rest(), runs_on.order.rest(), runs_on.alive) == ("failed", "failed", True)
        runs_on.becomes("running")
        runs_on.release()
        for each in (ends, runs_on):
            assert (each.order.reaches("finished").log(0), each.flow.ran) == ("before\nafter\n", "AB")
        assert (failover.order.states(), system.end(worker)) == (AGAIN, 0)


class StopsInMidStatement(Proxy):
    """Falls silent just before the end of the statement that stores a success, as a machine that loses power may."""

    def filter(self, data, to_server):
        if b'"succ"' in data and data.endswith(SYNC):
            self._flowing.clear()
            return data.removesuffix(SYNC)
        return data


def test_the_locks_of_a_workstation_that_died_in_mid_statement_are_freed(system, hold, postgres, name):
    with StopsInMidStatement(postgres.port) as proxy:
        worker = behind(proxy, system, name, name)
        held = hold(name, on_machine_failure="continue")
        held.release()
        assert (held.order.rest(), held.order.states()) == ("finished successful", [("A", "lost"), ("B", "succ")])
        worker.kill()


class LosesTheNews(Proxy):
    """Breaks the connection when the server confirms the commit of a claim, for the first few claims."""

    left, claimed = 3, threading.local()

    def filter(self, data, to_server):
        if not to_server and b"marked" in data:
            self.claimed.now = True
        if not to_server and b"COMMIT\0" in data and vars(self.claimed).pop("now", False) and self.left:
            self.left -= 1
            raise ConnectionResetError
        return data


def test_a_claim_whose_commit_is_never_confirmed_runs_once(system, flow, postgres, name):
    with LosesTheNews(postgres.port) as proxy:
        worker = behind(proxy, system, name, name)
        jobs = {"marked": flow.job("A"), "marked-too": flow.job("B")}
        system.apply({"workflow": flow.name, "workstation": name, "jobs": jobs, "steps": list(jobs)})
        for _ in range(2):
            assert flow.submit().reaches("finished").states() == [("marked", "succ"), ("marked-too", "succ")]
        assert (flow.ran, proxy.left, system.end(worker)) == ("ABAB", 0, 0)


def test_a_command_that_waits_outlasts_an_outage(system, flow, postgres):
    flow.define(["A"], {"A": flow.job("A", then="until [ -e go ]; do sleep 0.1; done")})
    with Proxy(postgres.port) as proxy:
        url = proxy.url_for(system.env["ORCHMON_DATABASE_URL"])
        waiting = system.start("submit", flow.name, "--wait", ORCHMON_DATABASE_URL=url)
        until(lambda: flow.ran, "the job to start")
        (order,) = system.items(f"/orders?workflow={flow.name}")
        until(lambda: str(order["id"]) in system.output.splitlines(), "the command to print the id")
        said = len(system.output)
        with proxy.reset():
            until(lambda: "This command keeps trying" in system.output[said:], "the command to notice")
        (flow.folder / "go").touch()
        assert waiting.wait(45) == 0


def test_redis_may_go_at_any_moment(system, flow, hold, redis, name):
    def work_goes_on():
        assert flow.submit().rest() == "finished successful"

    flow.define(["A", "B"], {"B": flow.job("B", workstation=name)})
    held = hold("local", on_machine_failure="failover")
    redis.stop()
    try:
        system.worker(name, name)
        work_goes_on()
    finally:
        redis.start()
    with RedisClient(port=redis.port, host="127.0.0.1") as client:
        # Each worker has one subscription for wake-ups and one for `celery inspect`.
        until(lambda: sum("P" in each["flags"] for each in client.client_list()) == 4, "both workers to listen again")
        work_goes_on()
        client.flushall()
        work_goes_on()
        redis.process.send_signal(signal.SIGSTOP)
        work_goes_on()
        redis.process.send_signal(signal.SIGCONT)
        said = len(system.output)
        client.config_set("maxmemory", 1)  # Redis then answers, but refuses every write.
        client.client_kill_filter(_type="pubsub")
        until(lambda: client.info("errorstats").get("errorstat_OOM", {}).get("count", 0) > 20, "workers to be refused")
        work_goes_on()
        assert system.output[said:].count("Connection to broker lost") <= 4
        client.config_set("maxmemory", 0)
    held.release()
    assert (held.order.rest(), held.flow.ran) == ("finished successful", "AB")
