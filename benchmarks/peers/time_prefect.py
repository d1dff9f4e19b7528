"""Prefect 3 on Postgres: deployments through serve(), then in-process flows (the inproc_ figures).

    Needs: prefect

PEER_INPROC_N sets the size of the in-process burst.
"""

from common import *

FLOWS = """
import json, subprocess, sys, time
from concurrent.futures import ThreadPoolExecutor
from prefect import flow, task
from prefect.cache_policies import NO_CACHE

@task(cache_policy=NO_CACHE)
def job():
    return subprocess.run(["/bin/sh", "-c", "true"], capture_output=True, text=True, check=True).stdout

@flow
def jobs(count: int):
    for _ in range(count):
        job()

def timed(n, count, slots):
    began = time.perf_counter()
    with ThreadPoolExecutor(slots) as pool:
        list(pool.map(jobs, [count] * n))
    return time.perf_counter() - began

if __name__ == "__main__":
    mode, slots, *rest = sys.argv[1], *map(int, sys.argv[2:])
    if mode == "serve":
        jobs.serve(name="bench", limit=slots)
    else:
        runs, chain_jobs, n, burst_jobs = rest
        timed(1, chain_jobs, 1)
        print(json.dumps([[timed(1, chain_jobs, 1) for _ in range(runs)], timed(n, burst_jobs, slots)]))
"""


def measure():
    n, inproc_n = int(setting("PEER_BURST_N", 24)), int(setting("PEER_INPROC_N", 150))
    port = setting("PEER_PORT", "54200")
    api = f"http://127.0.0.1:{port}/api"
    work = scratch("prefect")
    url, query = database("prefect")
    os.environ.update(
        DO_NOT_TRACK="1",
        PREFECT_SERVER_ANALYTICS_ENABLED="false",
        PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY="false",
        PREFECT_TELEMETRY_ENABLE_RESOURCE_METRICS="false",
        PREFECT_CLIENT_SERVER_VERSION_CHECK_ENABLED="false",
        PREFECT_HOME=str(work),
        PREFECT_API_URL=api,
        PREFECT_SERVER_DATABASE_CONNECTION_URL=url.replace("postgresql:", "postgresql+asyncpg:"),
        PREFECT_SERVER_DATABASE_SQLALCHEMY_POOL_SIZE="20",
        PREFECT_SERVER_UI_ENABLED="false",
        PREFECT_RUNNER_POLL_FREQUENCY="1",
        PREFECT_LOGGING_LEVEL="WARNING",
        PATH=f"{BIN}:{os.environ['PATH']}",
    )
    (work / "flows.py").write_text(FLOWS)
    began = now()
    subprocess.run([BIN / "prefect", "server", "database", "upgrade", "-y"], check=True, stdout=subprocess.DEVNULL)
    out = {
        "peer": "prefect",
        "version": version("prefect"),
        "install_mib": size_mib(sys.prefix),
        "migrate_s": round(now() - began, 2),
    }

    began = now()
    start([BIN / "prefect", "server", "start", "--host", "127.0.0.1", "--port", port], work / "server.log")
    until(lambda: answers(api + "/health"))
    out["server_ready_s"] = round(now() - began, 2)
    runner = start([sys.executable, "flows.py", "serve", SLOTS], work / "serve.log")
    until(lambda: query("select count(*) from deployment where status = 'READY'"))
    out |= {"ready_s": round(now() - began, 2), **idle()}
    deployment = http(api + "/deployments/name/jobs/bench")["id"]
    completed = "select count(*) from flow_run where state_type = 'COMPLETED'"

    def timed(n, count):
        goal = query(completed) + n
        began = now()
        for _ in range(n):
            http(f"{api}/deployments/{deployment}/create_flow_run", {"parameters": {"count": count}})
        until(lambda: query(completed) >= goal, every=0.02 if n == 1 else 0.1)
        took = now() - began
        until(lambda: len(process_tree(runner.pid)) <= 2)  # The run's process ends before the next timing.
        return took

    timed(1, BURST_JOBS)
    out |= figures([timed(1, CHAIN_JOBS) for _ in range(CHAIN_RUNS)], n, timed(n, BURST_JOBS))
    started.remove(runner)
    stop(runner)

    chains, burst_s = json.loads(
        subprocess.check_output(
            [sys.executable, "flows.py", "inproc", *map(str, (SLOTS, CHAIN_RUNS, CHAIN_JOBS, inproc_n, BURST_JOBS))],
            cwd=work,
            stderr=open(work / "inproc.log", "w"),
            timeout=120,
        ).splitlines()[-1]
    )
    # Task runs reach the database later, through events: how far behind is the record?
    expected = (1 + n + inproc_n) * BURST_JOBS + (2 * CHAIN_RUNS + 1) * CHAIN_JOBS
    recorded = "select count(*) from task_run where state_type = 'COMPLETED'"
    began = now()
    with contextlib.suppress(TimeoutError):
        until(lambda: query(recorded) >= expected, every=0.2, limit=15)
    return (
        out
        | figures(chains, inproc_n, burst_s, "inproc_")
        | {"jobs_expected": expected, "jobs_recorded": query(recorded), "record_lag_s": round(now() - began, 1)}
    )


report(measure)
