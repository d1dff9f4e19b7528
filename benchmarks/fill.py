"""Fills an empty database with history: `python -m benchmarks.fill 1000000`, while no worker runs.

A thousand orders of three jobs go through the real operations, with made-up results; a tenth stay open. The
database then copies that block, a minute apart, until there are enough.
"""

import sys
import time
from collections import Counter
from datetime import timedelta

from orchestration.principal import Principal
from orchestration.startup import open_database

BLOCK, WORKFLOWS = 1000, 50
JOBS = ("extract", "load", "publish")
CAUSES = (
    *["Connection refused by erp:443 for order_{}.xml"] * 6,
    "ORA-01653: unable to extend table LEDGER by {} in tablespace USERS",
)


def name_of(number):
    return f"folder-{number % WORKFLOWS % 7}/flow-{number % WORKFLOWS}"


def make_block():
    from django.utils import timezone

    from orchestration import hooks, language
    from orchestration.engine.states import RunState
    from orchestration.models import Run
    from orchestration.operations import definitions, orders, workstations
    from orchestration.operations.claims import Claimer
    from orchestration.operations.logs import Chunk
    from orchestration.operations.results import RunResult
    from orchestration.operations.submit import Submission, submit

    body = (
        f"variables: {{file: ''}}\njobs: {{{', '.join(f'{job}: exit 0' for job in JOBS)}}}\nsteps: [{', '.join(JOBS)}]"
    )
    text = "\n---\n".join(f"workflow: {name_of(number)}\n{body}" for number in range(WORKFLOWS))
    definitions.apply(language.read(text), Principal("fill"))
    later = timezone.now() + timedelta(days=3650)
    submissions = [
        Submission(name_of(n), {"file": f"order_{n}.xml"}, later if n % 47 == 0 else None) for n in range(BLOCK)
    ]
    ids = submit(submissions, Principal("fill"))
    failing = {number: CAUSES[n % len(CAUSES)].format(n) for n, number in enumerate(ids) if n % 12 == 1}

    def result_of(run):
        if run.job == "publish" and (cause := failing.get(run.order.id)):
            log = [Chunk(0, 1, f"{cause}\n", [(0, 1)])]
            return RunResult(run.run, run.order, RunState.ABEND, "exit 7", 7, text=cause, stack=cause, log=log)
        return RunResult(run.run, run.order, RunState.SUCC, "exit 0", 0)

    workstation = workstations.join("retired", ["default"], 100, "fill", None)
    claimer, claimed = Claimer(workstation), []
    while claimer.look(again=True) or claimed:
        claimed = claimer.finish_and_claim([result_of(run) for run in claimed], 100)
    workstations.leave(workstation.token)
    Run.objects.filter(job="publish").update(workstation="gateway")  # No run then fits certain pairs of filters.
    orders.suspend(list(failing)[::8], Principal("fill"), "vendor maintenance")
    for task in hooks.periodic_tasks:
        while task.work():
            pass


def spread_hours(copies):
    """Counts the block's outcomes again in the hour of each copy."""
    from orchestration.models import OrderCount

    hourly, counts, minute = OrderCount.objects.filter(hour__gt=0), Counter(), int(time.time() // 60)
    for workflow, name, count in hourly.values_list("workflow", "name", "count"):
        for back in range(copies + 1):
            counts[(minute - back) // 60, workflow, name] += count
    hourly.delete()
    OrderCount.objects.bulk_create(
        OrderCount(hour=hour, workflow_id=workflow, name=name, shard=0, count=count)
        for (hour, workflow, name), count in counts.items()
    )


def copy_block(copies):
    from django.db import connection, models, transaction
    from django.db.models import F, Max

    from notifications.models import Notification, Series
    from orchestration import models as stored

    orders, runs, notifications = (
        model.objects.aggregate(last=Max("id"))["last"] for model in (stored.Order, stored.Run, Notification)
    )
    postgres = connection.vendor == "postgresql"
    steps = {"order_id": orders, "order": orders, "root_id": orders, "run_id": runs, "run": runs, "minute": 1}

    def shifted(field, rows):
        column = f'"{field.column}"'
        if isinstance(field, models.DateTimeField):
            ago = f"({copies} - k)"
            if postgres:
                return f"{column} - {ago} * interval '1 minute'"
            return f"datetime({column}, '-' || {ago} || ' minutes') || substr({column}, 20)"
        if field.model is stored.Variables and field.column == "text":
            return "replace(text, '.xml', '-' || k || '.xml')"  # A search then has a million texts to tell apart.
        step = rows if field.column == "id" else steps.get(field.column)
        return f"{column} + k * {step}" + (f" - {copies}" if field.column == "minute" else "") if step else column

    tables = (stored.Order, stored.Variables, stored.Wait, stored.HistoryLine, stored.Run, stored.LogChunk)
    with transaction.atomic(), connection.cursor() as cursor:
        totals = list(stored.CauseCount.totals())
        stored.CauseCount.objects.filter(minute=0).delete()
        for model in (*tables, stored.ErrorEntry, stored.CauseCount, Notification):
            table, fields = model._meta.db_table, model._meta.concrete_fields
            numbered = any(field.column == "id" for field in fields)
            rows = numbered and model.objects.aggregate(last=Max("id"))["last"]
            cursor.execute(f"CREATE TEMPORARY TABLE block AS SELECT * FROM {table}")
            cursor.execute(f"DELETE FROM {table}")
            columns = ", ".join(f'"{field.column}"' for field in fields)
            cursor.execute(
                f"""WITH RECURSIVE copies(k) AS (SELECT 0 UNION ALL SELECT k + 1 FROM copies WHERE k < {copies})
                    INSERT INTO {table} ({columns}) SELECT {", ".join(shifted(field, rows) for field in fields)}
                    FROM copies CROSS JOIN block WHERE true {"ORDER BY 1" if postgres else ""} ON CONFLICT DO NOTHING"""
            )
            cursor.execute("DROP TABLE block")
            if postgres and numbered:
                cursor.execute(f"SELECT setval(pg_get_serial_sequence('{table}', 'id'), max(id)) FROM {table}")
        stored.CauseCount.objects.bulk_create(totals)
        for counts in (stored.CauseCount.totals(), stored.OrderCount.objects.filter(hour=0)):
            counts.update(count=F("count") * (copies + 1))
        spread_hours(copies)
        Series.objects.update(
            count=F("count") * (copies + 1),
            unacknowledged=F("unacknowledged") * (copies + 1),
            first_at=F("first_at") - timedelta(minutes=copies),
            latest=F("latest") + copies * notifications,
        )
    if postgres:
        with connection.cursor() as cursor:
            cursor.execute("VACUUM ANALYZE")  # Autovacuum would have done this by now.
            cursor.execute("CHECKPOINT")


if __name__ == "__main__":
    open_database(migrate=True)
    make_block()
    copy_block(max(int(sys.argv[1]) // BLOCK - 1, 0))
