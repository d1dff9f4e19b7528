"""Temporal's development server on a SQLite file, with one Python worker; each job is an activity.

    Needs: temporalio

PEER_TEMPORAL_BIN is the CLI. PEER_SQLITE_PRAGMAS is a comma-separated list. The local_ figures use
local activities, which stay in the worker and are recorded only when the workflow task ends.
"""

import shutil

from common import *

WORKER = """
import asyncio, subprocess, sys
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from temporalio import activity, workflow
from temporalio.client import Client
from temporalio.common import RetryPolicy
from temporalio.worker import UnsandboxedWorkflowRunner, Worker

@activity.defn
def job() -> str:
    return subprocess.run(["/bin/sh", "-c", "true"], capture_output=True, text=True, check=True).stdout

@workflow.defn
class Jobs:
    @workflow.run
    async def run(self, count: int, local: bool) -> int:
        execute = workflow.execute_local_activity if local else workflow.execute_activity
        for _ in range(count):
            await execute(job, start_to_close_timeout=timedelta(seconds=60), retry_policy=RetryPolicy(maximum_attempts=1))
        return count

async def main(address, slots):
    async with Worker(await Client.connect(address), task_queue="bench", workflows=[Jobs], activities=[job],
                      activity_executor=ThreadPoolExecutor(slots), max_concurrent_activities=slots,
                      max_concurrent_local_activities=slots, max_cached_workflows=5000,
                      workflow_runner=UnsandboxedWorkflowRunner()):
        print("READY", flush=True)
        await asyncio.Event().wait()

asyncio.run(main(sys.argv[1], int(sys.argv[2])))
"""
# One queue partition suits one worker. The rest lifts rate limits and batching delays.
DYNAMIC = {
    "matching.numTaskqueueReadPartitions": "1",
    "matching.numTaskqueueWritePartitions": "1",
    "frontend.rps": "100000",
    "frontend.namespaceRPS": "100000",
    "frontend.namespaceCount": "100000",
    "history.rps": "100000",
    "matching.rps": "100000",
    "system.enableActivityEagerExecution": "true",
    "history.transferProcessorMaxPollRPS": "10000",
    "history.visibilityProcessorMaxPollRPS": "100",
}


def measure():
    import asyncio
    import socket
    import uuid

    from temporalio.client import Client

    n, port = int(setting("PEER_BURST_N", 1000)), int(setting("PEER_PORT", 57233))
    cli = shutil.which(setting("PEER_TEMPORAL_BIN", "temporal"))
    pragmas = setting("PEER_SQLITE_PRAGMAS", "journal_mode=WAL,synchronous=FULL")
    address = f"127.0.0.1:{port}"
    work = scratch("temporal")
    # The version check and the UI's news feed are the only things that would call out.
    os.environ.update(TEMPORAL_VERSION_CHECK_DISABLED="true", DO_NOT_TRACK="1")
    (work / "worker.py").write_text(WORKER)
    out = {
        "peer": "temporal",
        "version": version("temporalio"),
        "pragmas": pragmas,
        "server": subprocess.check_output([cli, "--version"], text=True).strip(),
        "install_mib": size_mib(sys.prefix),
        "server_binary_mib": size_mib(cli),
    }

    def listening():
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    began = now()
    start(
        [
            cli,
            "server",
            "start-dev",
            "--headless",
            "--ip",
            "127.0.0.1",
            "--port",
            port,
            "--db-filename",
            work / "db",
            "--log-level",
            "error",
            *(f"--sqlite-pragma={p}" for p in pragmas.split(",") if p),
            *(f"--dynamic-config-value={k}={v}" for k, v in DYNAMIC.items()),
        ],
        work / "server.log",
    )
    until(lambda: listening() and "Server:" in (work / "server.log").read_text(), every=0.01, limit=30)
    start([sys.executable, "worker.py", address, SLOTS], work / "worker.log")
    until(lambda: "READY" in (work / "worker.log").read_text(), every=0.01)
    out |= {"ready_s": round(now() - began, 2), **idle()}

    async def workloads(local):
        client = await Client.connect(address)

        async def timed(n, count):
            began = now()
            submitting = asyncio.Semaphore(16)

            async def submit():
                async with submitting:
                    return await client.start_workflow(
                        "Jobs", args=[count, local], id=uuid.uuid4().hex, task_queue="bench"
                    )

            handles = await asyncio.gather(*(submit() for _ in range(n)))
            waiting = asyncio.Semaphore(16)  # A long poll for each workflow would load the server.

            async def result(handle):
                async with waiting:
                    return await handle.result()

            assert sum(await asyncio.gather(*map(result, handles))) == n * count
            return now() - began

        await timed(16, BURST_JOBS)
        chains = [await timed(1, CHAIN_JOBS) for _ in range(CHAIN_RUNS)]
        return figures(chains, n, await timed(n, BURST_JOBS), "local_" if local else "")

    return out | asyncio.run(workloads(False)) | asyncio.run(workloads(True))


report(measure)
