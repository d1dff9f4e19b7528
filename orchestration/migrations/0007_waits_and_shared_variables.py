"""Timers, and the flags for start times, holds, serial lines and places, all become rows of `Wait`."""

import json
from collections.abc import Iterator
from typing import Any

import django.db.models.deletion
from django.db import migrations, models

AT_ONCE = 1000
BEHIND, QUEUED, PLACED = 1, 2, 3
HELD, STARTED = 1, 2
TIMED = {"#start": "start_time", "#deadline": "deadline", "#retry": "retry_delay"}
BACKLOG = {"#defer": "deferred", "#spawn": "more_children"}
OF_THE_STORE = ("stop_children", "resume_children")


def waits_of(order: Any, state: dict[str, Any], timers: list[Any]) -> Iterator[dict[str, Any]]:
    workflow = f"workflow {order.workflow_id}"
    for timer in timers:
        if timer.key in TIMED:
            yield {"kind": TIMED[timer.key], "due_at": timer.due_at}
        elif timer.key in BACKLOG:
            yield {"kind": BACKLOG[timer.key], "resource": workflow}
        elif timer.key == "#tell":
            kind = "stop_children" if state.get("cancelled") or state.get("suspended") else "resume_children"
            yield {"kind": kind, "resource": workflow, "cursor": timer.cursor}
        else:
            yield {"kind": "rerun_delay", "step": timer.key, "due_at": timer.due_at}
    if order.start == HELD:
        yield {"kind": "disabled_workflow", "resource": workflow}
    if order.turn == BEHIND:
        yield {"kind": "serial_line", "resource": order.line}
    if order.turn == QUEUED:
        yield {"kind": "place", "resource": order.place}


def convert_open_orders(apps: Any, schema_editor: Any) -> None:
    Order, Timer, Wait = (apps.get_model("orchestration", name) for name in ("Order", "Timer", "Wait"))
    open_orders, last = Order.objects.filter(ended_at=None).order_by("id"), 0
    while orders := list(open_orders.filter(id__gt=last)[:AT_ONCE]):
        timers: dict[int, list[Any]] = {order.id: [] for order in orders}
        for timer in Timer.objects.filter(order_id__in=timers):
            timers[timer.order_id].append(timer)
        waits, rows = [], []
        for order in orders:
            state = json.loads(order.engine)
            own = [Wait(order=order, **wait) for wait in waits_of(order, state, timers[order.id])]
            waits += own
            for flag in ("pending", "start", "turn"):
                state.pop(flag, None)
            state["waits"] = [wait.kind for wait in own if not wait.step and wait.kind not in OF_THE_STORE]
            state["started"], state["has_place"] = order.start == STARTED, order.turn == PLACED
            line, place = None if order.turn == BEHIND else order.line, order.place if order.turn == PLACED else None
            rows.append((json.dumps(state), line, place, order.id))
        Wait.objects.bulk_create(waits)
        with schema_editor.connection.cursor() as cursor:
            cursor.executemany("UPDATE orchestration_order SET engine = %s, line = %s, place = %s WHERE id = %s", rows)
        last = orders[-1].id
    if schema_editor.connection.vendor == "postgresql":
        schema_editor.connection.check_constraints()  # A table with checks still to come cannot be altered.


class Migration(migrations.Migration):
    dependencies = [("orchestration", "0006_rules_keep_matching_the_last_line")]

    operations = [
        migrations.CreateModel(
            name="Wait",
            fields=[
                (
                    "pk",
                    models.CompositePrimaryKey(
                        "order", "kind", "step", blank=True, editable=False, primary_key=True, serialize=False
                    ),
                ),
                (
                    "order",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="waits",
                        to="orchestration.order",
                    ),
                ),
                ("kind", models.TextField()),
                ("step", models.TextField()),
                ("due_at", models.DateTimeField(null=True)),
                ("resource", models.TextField()),
                ("cursor", models.BigIntegerField(default=0)),
            ],
        ),
        migrations.RemoveConstraint("order", "line_has_one_head"),
        migrations.RemoveIndex("order", "order_in_line"),
        migrations.RemoveIndex("order", "order_at_gate"),
        migrations.RenameField("order", "gate", "place"),
        migrations.RunPython(convert_open_orders),
        migrations.DeleteModel("Timer"),
        migrations.RemoveField("order", "turn"),
        migrations.AddIndex(
            "order", models.Index(condition=models.Q(place__isnull=False), fields=["place"], name="order_by_place")
        ),
        migrations.AddConstraint(
            "order",
            models.UniqueConstraint(condition=models.Q(line__isnull=False), fields=("line",), name="line_has_one_head"),
        ),
        migrations.AddIndex(
            "wait", models.Index(condition=models.Q(due_at__isnull=False), fields=["due_at"], name="wait_by_time")
        ),
        migrations.AddIndex("wait", models.Index(fields=["kind", "resource", "order"], name="wait_by_resource")),
        migrations.AddField("workstation", "stalled", models.TextField(db_default="")),
        migrations.RenameField("part", "track", "step_state"),
        migrations.CreateModel(
            name="SharedVariables",
            fields=[("key", models.TextField(primary_key=True, serialize=False)), ("text", models.TextField())],
        ),
        migrations.AddField(
            "variables",
            "shared",
            models.ForeignKey(
                db_constraint=False,
                db_index=False,
                null=True,
                on_delete=django.db.models.deletion.DO_NOTHING,
                related_name="+",
                to="orchestration.sharedvariables",
            ),
        ),
        migrations.AddIndex(
            "variables",
            models.Index(condition=models.Q(shared__isnull=False), fields=["shared"], name="variables_by_shared"),
        ),
    ]
