"""Dagster on Postgres: webserver, daemon and code server; queued runs launched through GraphQL.

    Needs: dagster, dagster-webserver, dagster-postgres

Uses the in-process executor (a process per run; the default starts one per op as well).
"""

from common import *

DEFINITIONS = f"""
import subprocess
from dagster import Definitions, In, Nothing, in_process_executor, job, mem_io_manager, op

@op(ins={{"after": In(Nothing)}})
def shell():
    return subprocess.run(["/bin/sh", "-c", "true"], capture_output=True, text=True, check=True).stdout

def sequence(name, count):
    @job(name=name, executor_def=in_process_executor, resource_defs={{"io_manager": mem_io_manager}})
    def build():
        last = shell()
        for _ in range(count - 1):
            last = shell(after=last)
    return build

defs = Definitions(jobs=[sequence("chain", {CHAIN_JOBS}), sequence("burst", {BURST_JOBS})])
"""
LAUNCH = """mutation { launchRun(executionParams: {selector: {repositoryLocationName: "bench",
  repositoryName: "__repository__", jobName: "%s"}}) { __typename ... on PythonError { message } } }"""


def measure():
    n, port = int(setting("PEER_BURST_N", 32)), int(setting("PEER_PORT", 53000))
    base = f"http://127.0.0.1:{port}"
    work = scratch("dagster")
    url, query = database("dagster")
    os.environ.update(DAGSTER_HOME=str(work), DAGSTER_DISABLE_TELEMETRY="1", DO_NOT_TRACK="1")
    (work / "defs.py").write_text(DEFINITIONS)
    (work / "dagster.yaml").write_text(
        json.dumps(
            {
                "telemetry": {"enabled": False},
                "nux": {"enabled": False},
                "storage": {"postgres": {"postgres_url": url.replace("postgresql:", "postgresql+psycopg2:")}},
                "run_coordinator": {
                    "module": "dagster",
                    "class": "QueuedRunCoordinator",
                    "config": {
                        "max_concurrent_runs": SLOTS,
                        "dequeue_interval_seconds": 1,
                        "dequeue_use_threads": True,
                        "dequeue_num_workers": SLOTS,
                    },
                },
            }
        )
    )
    (work / "workspace.yaml").write_text(
        json.dumps({"load_from": [{"grpc_server": {"host": "127.0.0.1", "port": port + 1, "location_name": "bench"}}]})
    )
    began = now()
    subprocess.run(
        [BIN / "dagster", "instance", "info"], check=True, stdout=subprocess.DEVNULL
    )  # This creates the tables.
    out = {
        "peer": "dagster",
        "version": version("dagster"),
        "install_mib": size_mib(sys.prefix),
        "migrate_s": round(now() - began, 2),
    }

    began = now()
    start([BIN / "dagster", "api", "grpc", "-h", "127.0.0.1", "-p", port + 1, "-f", "defs.py"], work / "code.log")
    until(lambda: "Started Dagster code server" in (work / "code.log").read_text(), limit=30)
    start([BIN / "dagster-webserver", "-h", "127.0.0.1", "-p", port, "-w", "workspace.yaml"], work / "web.log")
    start([BIN / "dagster-daemon", "run", "-w", "workspace.yaml"], work / "daemon.log")
    until(lambda: answers(base + "/server_info") and query("select count(*) from daemon_heartbeats"), limit=30)
    out |= {"ready_s": round(now() - began, 2), **idle()}
    ended = "select count(*) from runs where status in ('SUCCESS', 'FAILURE')"

    def timed(n, name):
        goal = query(ended) + n
        began = now()
        for _ in range(n):
            reply = http(base + "/graphql", {"query": LAUNCH % name})
            assert "LaunchRunSuccess" in json.dumps(reply), reply
        until(lambda: query(ended) >= goal, every=0.02 if n == 1 else 0.1, limit=90)
        took = now() - began
        assert not query("select count(*) from runs where status = 'FAILURE'"), f"a run failed, see {work}"
        time.sleep(0.5)  # The run's process ends before the next timing.
        return took

    timed(1, "burst")
    out |= figures([timed(1, "chain") for _ in range(CHAIN_RUNS)], n, timed(n, "burst"))
    return out | {
        "jobs_expected": (1 + n) * BURST_JOBS + CHAIN_RUNS * CHAIN_JOBS,
        "jobs_recorded": query("select count(*) from event_logs where dagster_event_type = 'STEP_SUCCESS'"),
    }


report(measure)
