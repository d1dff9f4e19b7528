"""Times a burst and a chain, here and in the peers. Every job is `sh -c true`, with its output captured."""

import json
import os
import subprocess
import sys
import tempfile
from statistics import median

from .harness import ROOT, report, run_orders

ORDERS, BURST_JOBS, CHAIN_JOBS, ROUNDS = 3000, 3, 40, 5
PEERS = {
    "dbos": ["dbos"],
    "temporal": ["temporalio"],  # It also needs the `temporal` program.
    "airflow": ["apache-airflow[postgres]"],
    "prefect": ["prefect"],
    "dagster": ["dagster", "dagster-webserver", "dagster-postgres>=0.27"],
}


def define(system, name, count, script="true", **keys):
    jobs = {f"j{number}": script for number in range(count)}
    system.apply({"workflow": name, "jobs": jobs, "steps": list(jobs), **keys})


def burst(system, script="true", name="burst", orders=ORDERS):
    """Returns jobs a second."""
    define(system, name, BURST_JOBS, script)
    run_orders(system, name, 16)
    return orders * BURST_JOBS / run_orders(system, name, orders)


def chain(system):
    """Returns milliseconds a job."""
    define(system, "chain", CHAIN_JOBS)
    return median(run_orders(system, "chain", 1) for _ in range(5)) * 1000 / CHAIN_JOBS


def peer(harness, name, workers=1):
    """Runs one round of a driver in peers/, in an environment of its own."""
    home = ROOT / ".venv" / "peers" / name
    if not (home / "ready").exists():
        subprocess.run([sys.executable, "-m", "venv", home], check=True)
        subprocess.run([home / "bin" / "pip", "install", "--quiet", *PEERS[name]], check=True)
        (home / "ready").touch()
    with tempfile.TemporaryDirectory(dir="/var/tmp") as work:
        settings = {"PEER_PG_URL": harness.postgres.url, "PEER_WORKERS": str(workers), "PEER_WORK": work}
        driver = ROOT / "benchmarks" / "peers" / f"time_{name}.py"
        output = subprocess.check_output([home / "bin" / "python", driver], env=os.environ | settings)
    return json.loads(output.splitlines()[-1])


def main(harness):
    """The rounds alternate, so that a machine that slows down slows all alike."""
    ours = [("production", 1), ("production", 2), ("embedded", 1)]
    bursts, chains = {}, {}
    for _ in range(ROUNDS):
        for workers in (1, 2):
            figures = peer(harness, "dbos", workers)
            name = f"DBOS {figures['version']}, {workers} worker(s)"
            bursts.setdefault(name, []).append(figures["burst_jobs_per_s"])
            bursts.setdefault(f"{name}, queue filled beforehand", []).append(figures["drain_jobs_per_s"])
            chains.setdefault(name, []).append(figures["chain_ms_per_job"])
        for set_up, workers in ours:
            with harness.system(set_up, workers=workers) as system:
                bursts.setdefault(f"{set_up}, {workers} worker(s)", []).append(burst(system))
                chains.setdefault(f"{set_up}, {workers} worker(s)", []).append(chain(system))
    for title, rounds, unit, best in (("burst", bursts, "jobs/s", max), ("chain", chains, "ms/job", min)):
        dbos_best = best(median(values) for name, values in rounds.items() if name.startswith("DBOS"))
        for name, values in rounds.items():
            spread = f"{min(values):.4g} to {max(values):.4g}"
            report(
                f"{title}: {name}", median(values), unit, f"{median(values) / dbos_best:.2f} of DBOS's best; {spread}"
            )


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
