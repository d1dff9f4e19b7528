"""DBOS on Postgres: a client enqueues workflows of steps, separate worker processes run them.

    Needs: dbos

PEER_WORKERS splits the concurrency over that many processes. PEER_POLL_S is the queue's polling interval.
PEER_SHELL and PEER_SCRIPT give each job's command.
"""

from common import *

WORKER = """
import os, subprocess, sys, threading
from dbos import DBOS

url, slots, poll = sys.argv[1], int(sys.argv[2]), float(sys.argv[3])
DBOS(config={"name": "bench", "system_database_url": url, "log_level": "WARNING", "enable_otlp": False,
             "application_version": "1", "executor_id": sys.argv[4]})
command = [os.environ.get("PEER_SHELL", "/bin/sh"), "-c", os.environ.get("PEER_SCRIPT", "true")]

@DBOS.step()
def job():
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout

@DBOS.workflow(name="jobs")
def jobs(count):
    for _ in range(count):
        job()

DBOS.launch()
DBOS.register_queue("bench", worker_concurrency=slots, polling_interval_sec=poll)
print("READY", flush=True)
if sys.argv[4] != "migrate":
    threading.Event().wait()
DBOS.destroy()
"""


def measure():
    from dbos import DBOSClient

    n, workers = int(setting("PEER_BURST_N", 3000)), int(setting("PEER_WORKERS", 1))
    poll = float(setting("PEER_POLL_S", 0.01))
    work = scratch("dbos")
    url, query = database("dbos")
    (work / "worker.py").write_text(WORKER)
    argv = [sys.executable, str(work / "worker.py"), url, str(SLOTS // workers), str(poll)]
    began = now()
    subprocess.run([*argv, "migrate"], check=True, stdout=subprocess.DEVNULL, cwd=work, timeout=60)
    out = {
        "peer": "dbos",
        "version": version("dbos"),
        "install_mib": size_mib(sys.prefix),
        "workers": workers,
        "poll_s": poll,
        "migrate_s": round(now() - began, 2),
    }

    began = now()
    logs = [work / f"worker{i}.log" for i in range(workers)]
    for log in logs:
        start([*argv, log.stem], log)
    until(lambda: all("READY" in log.read_text() for log in logs), every=0.01)
    out |= {"ready_s": round(now() - began, 2), **idle()}
    client = DBOSClient(system_database_url=url)
    cleanup.callback(client.destroy)
    completed = "select count(*) from dbos.workflow_status where status = 'SUCCESS'"

    def timed(n, count):
        goal = query(completed) + n
        began = now()
        for _ in range(n):
            client.enqueue({"queue_name": "bench", "workflow_name": "jobs", "app_version": "1"}, count)
        until(lambda: query(completed) >= goal, every=0.005 if n == 1 else 0.1)
        return now() - began

    timed(16, BURST_JOBS)
    out |= figures([timed(1, CHAIN_JOBS) for _ in range(CHAIN_RUNS)], n, timed(n, BURST_JOBS))

    # Its best case: the queue is filled while the workers are paused, and only emptying it is timed.
    goal = query(completed) + n
    for worker in started:
        worker.send_signal(signal.SIGSTOP)
    for _ in range(n):
        client.enqueue({"queue_name": "bench", "workflow_name": "jobs", "app_version": "1"}, BURST_JOBS)
    began = now()
    for worker in started:
        worker.send_signal(signal.SIGCONT)
    until(lambda: query(completed) >= goal, every=0.1)
    out["drain_jobs_per_s"] = round(n * BURST_JOBS / (now() - began), 2)
    return out | {
        "jobs_expected": (16 + 2 * n) * BURST_JOBS + CHAIN_RUNS * CHAIN_JOBS,
        "jobs_recorded": query("select count(*) from dbos.operation_outputs where function_name = 'job'"),
    }


report(measure)
