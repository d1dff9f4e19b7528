"""Airflow 3 on Postgres: LocalExecutor and BashOperator, runs triggered through the REST API.

    Needs: apache-airflow[postgres]

Starts the API server, the scheduler and the DAG processor (no triggerer: nothing here defers).
PEER_POLL_S is the scheduler's idle sleep.
"""

from common import *

DAG = """
from airflow.providers.standard.operators.bash import BashOperator
from airflow.sdk import DAG, chain

with DAG("%s", schedule=None):
    chain(*(BashOperator(task_id=f"j{i}", bash_command="true", do_xcom_push=False) for i in range(%d)))
"""


def measure():
    import secrets

    n, port = int(setting("PEER_BURST_N", 60)), setting("PEER_PORT", "58080")
    poll = setting("PEER_POLL_S", "0.05")
    # Under load a finished task often keeps its slot for this long (default 5 s).
    heartbeat = int(setting("PEER_HEARTBEAT_S", 1))
    base = f"http://127.0.0.1:{port}"
    work = scratch("airflow")
    url, query = database("airflow")
    config = {
        "CORE__EXECUTOR": "LocalExecutor",
        "CORE__PARALLELISM": SLOTS,
        "CORE__LOAD_EXAMPLES": False,
        "CORE__DAGS_ARE_PAUSED_AT_CREATION": False,
        "CORE__SIMPLE_AUTH_MANAGER_ALL_ADMINS": True,
        "CORE__EXECUTION_API_SERVER_URL": base + "/execution/",
        "API__BASE_URL": base,
        "API__HOST": "127.0.0.1",
        "API__PORT": port,
        "API__WORKERS": 1,
        "API_AUTH__JWT_SECRET": secrets.token_hex(64),
        "DATABASE__SQL_ALCHEMY_CONN": url.replace("postgresql:", "postgresql+psycopg2:"),
        "DATABASE__SQL_ALCHEMY_POOL_SIZE": 10,
        "SCHEDULER__SCHEDULER_IDLE_SLEEP_TIME": poll,
        "SCHEDULER__USE_JOB_SCHEDULE": False,
        "DAG_PROCESSOR__MIN_FILE_PROCESS_INTERVAL": 3600,
        "DAG_PROCESSOR__PARSING_PROCESSES": 1,
        "USAGE_DATA_COLLECTION__ENABLED": False,
        "WORKERS__MIN_HEARTBEAT_INTERVAL": heartbeat,
        "METRICS__OTEL_ON": False,
        "METRICS__STATSD_ON": False,
        "TRACES__OTEL_ON": False,
    }
    os.environ.update(
        {"AIRFLOW__" + k: str(v) for k, v in config.items()},
        AIRFLOW_HOME=str(work),
        SCARF_ANALYTICS="false",
        DO_NOT_TRACK="1",
        PATH=f"{BIN}:{os.environ['PATH']}",
    )
    (work / "dags").mkdir()
    for name, count in ("chain", CHAIN_JOBS), ("burst", BURST_JOBS):  # Every task parses its file again.
        (work / f"dags/{name}.py").write_text(DAG % (name, count))
    began = now()
    subprocess.run(
        [BIN / "airflow", "db", "migrate"], check=True, stdout=open(work / "migrate.log", "w"), stderr=subprocess.STDOUT
    )
    out = {
        "peer": "airflow",
        "version": version("apache-airflow"),
        "install_mib": size_mib(sys.prefix),
        "poll_s": float(poll),
        "heartbeat_s": heartbeat,
        "migrate_s": round(now() - began, 2),
    }

    def healthy():
        health = answers(base + "/api/v2/monitor/health")
        return (
            health and health["scheduler"]["status"] == "healthy" and query("select count(*) from serialized_dag") >= 2
        )

    began = now()
    start([BIN / "airflow", "api-server"], work / "api.log")
    start([BIN / "airflow", "scheduler", "--skip-serve-logs"], work / "scheduler.log")  # Its log server binds 0.0.0.0.
    start([BIN / "airflow", "dag-processor"], work / "processor.log")
    until(healthy, every=0.1, limit=60)
    out |= {"ready_s": round(now() - began, 2), **idle()}
    auth = {"Authorization": "Bearer " + http(base + "/auth/token")["access_token"]}
    ended = "select count(*) from dag_run where state in ('success', 'failed')"

    def timed(n, dag):
        goal = query(ended) + n
        began = now()
        for _ in range(n):
            http(f"{base}/api/v2/dags/{dag}/dagRuns", {"logical_date": None}, auth)
        until(lambda: query(ended) >= goal, every=0.05 if n == 1 else 0.1)
        took = now() - began
        assert not query("select count(*) from dag_run where state = 'failed'"), f"a run failed, see {work}"
        print(dag, n, round(took, 2), file=sys.stderr, flush=True)
        return took

    timed(8, "burst")
    runs = int(setting("PEER_CHAIN_RUNS", 1))  # One chain takes long enough.
    out |= figures([timed(1, "chain") for _ in range(runs)], n, timed(n, "burst"))
    return out | {
        "jobs_expected": (8 + n) * BURST_JOBS + runs * CHAIN_JOBS,
        "jobs_recorded": query("select count(*) from task_instance where state = 'success'"),
    }


report(measure)
