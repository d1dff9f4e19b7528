"""The audit record with a million rows: its pages and its export. Also the monitor while many approvals wait."""

import statistics
import subprocess
import sys
import urllib.request
from functools import partial
from time import perf_counter

import psutil

from tests.support.waiting import until

from .harness import ROOT, SET_UPS, SignedInClient, count, process_tree, report, submit, timed
from .speed import define

ORDERS, DOUBLINGS = 7813, 7  # That makes a million rows.
DOUBLE = """
from orchestration.startup import open_database
open_database()
from django.db import connection
columns = "at, actor, way, token, action, kind, name, workflow_id, order_id, reason, changes_json, note"
table = "orchestration_auditrecord"
with connection.cursor() as cursor:
    for _ in range(%d):
        cursor.execute(f"INSERT INTO {table} ({columns}) SELECT {columns} FROM {table} WHERE action = 'cancel'")
    cursor.execute("ANALYZE")
"""
ASKING = 10_000
MIB = 2**20


def export(reply, processes):
    """Returns the lines, the seconds, and the memory of the processes after a tenth of a million and at its most."""
    began, lines, early, most = perf_counter(), 0, 0, 0
    while piece := reply.read(MIB):
        lines += piece.count(b"\n")
        most = max(most, sum(each.memory_info().rss for each in processes if each.is_running()) / MIB)
        early = early if lines > 100_000 else most
    return lines, perf_counter() - began, early, most


def approvals(system, set_up):
    client = SignedInClient(system)
    system.apply({"workflow": "asks", "steps": [{"approve": "May it?", "self_approval": True}]})
    ids = submit(system, "asks", ASKING)
    until(lambda: count(system, "asks", "waiting") == ASKING, "the questions", 600)
    report(f"approvals, {set_up}: the monitor, with {ASKING:,} that wait", median_ms(lambda: client.get("/")), "ms")
    answer = median_ms(lambda: system.api(f"/orders/{ids.pop()}/approve", {}))
    report(f"approvals, {set_up}: one answer through the API", answer, "ms")


def median_ms(work):
    work()
    return 1000 * statistics.median(timed(work) for _ in range(9))


def main(harness):
    for set_up in SET_UPS:
        with harness.system(set_up) as system:
            approvals(system, set_up)
            define(system, "paid", 1)
            ids = submit(system, "paid", ORDERS, start_at="2100-01-01T00:00:00Z")
            system.api("/orders/cancel", {"ids": ids, "reason": "sent twice by the upstream system"})
            subprocess.run([sys.executable, "-c", DOUBLE % DOUBLINGS], env=system.env, cwd=ROOT, check=True)

            client = SignedInClient(system)
            for query in ("", "?action=apply", "?workflow=paid&actor=admin", f"?order={ids[0]}"):
                report(f"audit, {set_up}: /audit/{query}", median_ms(partial(client.get, f"/audit/{query}")), "ms")

            headers = {"Authorization": f"Bearer {system.token}"}
            request = urllib.request.Request(f"{system.url}/api/v1/audit?format=csv", headers=headers)
            with client.opener.open(request, timeout=600) as reply:
                show(f"audit, {set_up}: GET /audit?format=csv", *export(reply, process_tree(system.up)))
            command = [sys.executable, "-m", "console", "audit", "--csv"]
            with subprocess.Popen(command, env=system.env, cwd=ROOT, stdout=subprocess.PIPE) as process:
                show(f"audit, {set_up}: orchmon audit --csv", *export(process.stdout, [psutil.Process(process.pid)]))


def show(what, lines, seconds, early, most):
    report(what, seconds, "s", f"{lines - 1:,} rows; {early:.0f} MiB after 100,000, and at most {most:.0f} MiB")
