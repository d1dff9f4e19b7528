"""Times a burst and a chain, here and in the peers. Every job is a real process, with its output captured."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from collections import defaultdict
from statistics import median
from typing import NamedTuple

import psycopg

from .harness import ROOT, SET_UPS, report, run_orders

ORDERS, BURST_JOBS, CHAIN_JOBS, ROUNDS = 1500, 3, 40, 3
PEERS = {
    "dbos": ["dbos"],
    "temporal": ["temporalio"],  # It also needs the `temporal` program.
    "airflow": ["apache-airflow[postgres]"],
    "prefect": ["prefect"],
    "dagster": ["dagster", "dagster-webserver", "dagster-postgres>=0.27"],
}


def as_stream(jobs):
    return {"steps": [{"stream": {job: {"follows": jobs[:number][-1:]} for number, job in enumerate(jobs)}}]}


def as_guarded(jobs):
    branch = {"if": 'region == "emea"', "then": [{"retry": jobs[1:], "tries": 3}]}
    return {"variables": {"region": "emea"}, "deadline": "2h", "max_parallel": 64, "steps": [jobs[0], branch]}


SHAPES = {"plain": lambda jobs: {"steps": jobs}, "stream": as_stream, "guarded": as_guarded}


class Condition(NamedTuple):
    script: str = "true"
    peer_shell: str = "/bin/sh"
    commit_delay: int = 0  # microseconds
    set_ups: tuple[str, ...] = ("production",)


CONDITIONS = {
    "this disk": Condition(set_ups=SET_UPS),
    "commits of 2 ms": Condition(commit_delay=2000),
    "a script that needs bash": Condition('test -n "$HOME"', shutil.which("bash")),
}


def define(system, name, count, script="true", shape="plain", **keys):
    jobs = {f"j{number}": script for number in range(count)}
    system.apply({"workflow": name, "jobs": jobs, **SHAPES[shape](list(jobs)), **keys})


def burst(system, script="true", name="burst", orders=ORDERS, shape="plain"):
    """Returns jobs a second."""
    define(system, name, BURST_JOBS, script, shape)
    run_orders(system, name, 16)
    return orders * BURST_JOBS / run_orders(system, name, orders)


def chain(system, script="true", shape="plain"):
    """Returns milliseconds a job."""
    name = f"chain-{shape}"
    define(system, name, CHAIN_JOBS, script, shape)
    return median(run_orders(system, name, 1) for _ in range(5)) * 1000 / CHAIN_JOBS


def delay_commits(harness, microseconds):
    """Makes every commit wait before it syncs, as a cloud disk or a synchronous replica does."""
    with psycopg.connect(harness.postgres.url, autocommit=True) as connection:
        connection.execute(f"ALTER SYSTEM SET commit_delay = {microseconds}")
        connection.execute("ALTER SYSTEM SET commit_siblings = 0")
        connection.execute("SELECT pg_reload_conf()")


def peer(harness, name, **settings):
    """Runs one round of a driver in peers/, in an environment of its own."""
    home = ROOT / ".venv" / "peers" / name
    if not (home / "ready").exists():
        subprocess.run([sys.executable, "-m", "venv", home], check=True)
        subprocess.run([home / "bin" / "pip", "install", "--quiet", *PEERS[name]], check=True)
        (home / "ready").touch()
    with tempfile.TemporaryDirectory(dir="/var/tmp") as work:
        settings |= {"PEER_PG_URL": harness.postgres.url, "PEER_WORK": work}
        driver = ROOT / "benchmarks" / "peers" / f"time_{name}.py"
        output = subprocess.check_output([home / "bin" / "python", driver], env=os.environ | settings)
    return json.loads(output.splitlines()[-1])


def main(harness):
    for name, condition in CONDITIONS.items():
        delay_commits(harness, condition.commit_delay)
        compare(harness, name, condition)
    delay_commits(harness, 0)


def compare(harness, title, condition):
    """The rounds alternate, so that a machine that slows down slows all alike."""
    bursts, chains = defaultdict(list), defaultdict(list)
    for _ in range(ROUNDS):
        for workers in (1, 2):
            same_work = {"PEER_SHELL": condition.peer_shell, "PEER_SCRIPT": condition.script}
            figures = peer(harness, "dbos", PEER_WORKERS=str(workers), PEER_BURST_N=str(ORDERS), **same_work)
            name = f"DBOS {figures['version']}, {workers} worker(s)"
            bursts[name].append(figures["burst_jobs_per_s"])
            bursts[f"{name}, queue filled beforehand"].append(figures["drain_jobs_per_s"])
            chains[name].append(figures["chain_ms_per_job"])
        for set_up in condition.set_ups:
            with harness.system(set_up) as system:
                for shape in SHAPES:
                    bursts[f"{set_up}, {shape}"].append(burst(system, condition.script, shape, shape=shape))
                    chains[f"{set_up}, {shape}"].append(chain(system, condition.script, shape))
    print(f"\n{title}", flush=True)
    for work, rounds, unit, best in (("burst", bursts, "jobs/s", max), ("chain", chains, "ms/job", min)):
        dbos_best = best(median(values) for name, values in rounds.items() if name.startswith("DBOS"))
        for name, values in rounds.items():
            note = f"{median(values) / dbos_best:.2f} of DBOS's best; {min(values):.4g} to {max(values):.4g}"
            report(f"{work}: {name}", median(values), unit, note)


def others(harness):
    for name in list(PEERS)[1:]:
        try:
            figures = peer(harness, name)
        except subprocess.CalledProcessError:
            print(f"{name} did not run; see above", flush=True)
            continue
        report(f"burst: {name} {figures['version']}", figures["burst_jobs_per_s"], "jobs/s")
        report(f"chain: {name}", figures["chain_ms_per_job"], "ms/job")
        report(f"idle: {name}", figures["idle_pss_mib"], "MiB")
