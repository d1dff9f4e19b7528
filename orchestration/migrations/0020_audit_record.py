"""The audit record takes the place of `AuditLine`, and takes over the actions in the histories of orders."""

from typing import Any

import django.db.models.deletion
from django.db import migrations, models

# Each beginning of a sentence of `AuditLine` has the action that it stands for.
CHANGES = {
    "Applied version": "apply",
    "Removed": "remove",
    "Renamed from": "rename",
    "Enabled": "enable",
    "Disabled": "disable",
    "Paused": "pause",
    "Unpaused": "unpause",
    "Opened the circuit": "open_breaker",
    "Closed the circuit": "close_breaker",
    "Drained": "drain",
    "Undrained": "undrain",
    "Forgotten": "forget",
    "Held": "hold",
    "Ended": "end",
    "Added a note": "note",
    "Added": "add",
    "Password changed": "set_password",
    "Activated": "activate",
    "Deactivated": "deactivate",
    "Token %) revoked.": "revoke_token",
    "Token": "make_token",
    "Discarded": "discard",
    "Purged": "purge",
}
# Release 0.1.0 stored most lines of an order's history as a sentence, and later ones have a kind.
SENTENCES = {
    "Resumed": "resume",
    "Restarted": "restart",
    "Confirmed": "confirm",
    "Rerun": "rerun",
    "Resubmitted": "resubmit",
}
KINDS = {
    "resumed": "resume",
    "suspended": "suspend",
    "cancelled": "cancel",
    "restarted": "restart",
    "restarted_by_rule": "restart",
    "let_through_as_trial": "let_through",
    "confirmed": "confirm",
    "rerun_requested": "rerun",
    "resubmitted": "resubmit",
    "wait_released": "release",
    "priority_set": "priority",
    "approved": "approve",
    "rejected": "reject",
}
SUBJECTS = ("user", "workstation", "hold")


def _by_beginning(column: str, values: dict[str, str]) -> str:
    return " ".join(f"WHEN {column} LIKE '{start}%' THEN '{value}'" for start, value in values.items())


def take_over(apps: Any, schema_editor: Any) -> None:
    """Copies the old lines, people's actions on orders and their submits in the sequence of their times."""
    postgres = schema_editor.connection.vendor == "postgresql"
    find = "strpos" if postgres else "instr"

    def field(name: str) -> str:
        return f"(CAST(data AS json) ->> '{name}')" if postgres else f"json_extract(data, '$.{name}')"

    def reason_in(sentence: str) -> str:
        start = f"{find}({sentence}, ': “')"
        quoted = f"substr({sentence}, {start} + 3, length({sentence}) - {start} - 3)"
        return f"CASE WHEN {start} > 0 AND {sentence} LIKE '%”' THEN {quoted} ELSE '' END"

    # A rule and a workflow may have the same name. The lines that only a rule can have stay with the admins.
    of_a_rule = "message IN ('Paused', 'Unpaused') OR message LIKE '% the circuit breaker%'"
    subject_kind = _by_beginning("subject", {f"{kind} ": kind for kind in SUBJECTS})
    changes = f"""
        SELECT at, actor, CASE {_by_beginning("message", CHANGES)} ELSE 'change' END AS action, kind,
               CASE WHEN subject LIKE kind || ' %' AND kind <> 'workflow' THEN substr(subject, length(kind) + 2)
                    ELSE subject END AS name,
               CASE WHEN kind = 'workflow' THEN workflow_id END AS workflow_id, CAST(NULL AS bigint) AS order_id,
               {reason_in("message")} AS reason, '{{}}' AS changes, message AS note
        FROM (
            SELECT line.*, workflow.id AS workflow_id,
                   CASE WHEN {of_a_rule} THEN 'restart_rule' WHEN message LIKE 'Purged %' THEN 'history'
                        WHEN workflow.id IS NOT NULL THEN 'workflow' {subject_kind}
                        ELSE coalesce((SELECT min(kind) FROM orchestration_version WHERE name = subject
                                       AND kind IN ('restart_rule', 'calendar', 'resource', 'team', 'notifications')), '')
                   END AS kind
            FROM orchestration_auditline AS line LEFT JOIN orchestration_workflow AS workflow ON workflow.name = subject
        ) AS lines"""
    text, by_kind = field("text"), " ".join(f"WHEN kind = '{kind}' THEN '{action}'" for kind, action in KINDS.items())
    action = f"CASE {by_kind} WHEN kind = 'text' THEN CASE {_by_beginning(text, SENTENCES)} END END"
    actions = f"""
        SELECT at, actor, {action}, 'order', CAST(order_id AS text), workflow_id, order_id,
               CASE WHEN kind = 'text' THEN {reason_in(text)} ELSE coalesce({field("reason")}, '') END, '{{}}',
               CASE WHEN kind = 'text' THEN {text} WHEN kind IN ('resumed', 'confirmed', 'priority_set', 'approved') THEN data
                    ELSE '' END
        FROM orchestration_historyline JOIN orchestration_order ON orchestration_order.id = order_id
        WHERE actor <> '' AND {field("with_parent")} IS NULL AND {action} IS NOT NULL"""
    submits = """
        SELECT submitted_at, submitted_by, 'submit', CASE WHEN count(*) = 1 THEN 'order' ELSE 'orders' END,
               min(id) || CASE WHEN count(*) = 1 THEN '' ELSE ' to ' || max(id) END, workflow_id,
               CASE WHEN count(*) = 1 THEN min(id) END, reason,
               CASE WHEN count(*) = 1 THEN '{}' ELSE '{"orders":{"old":null,"new":' || count(*) || '}}' END, ''
        FROM orchestration_order
        WHERE submitted_by NOT IN ('', 'schedule', 'trigger') AND submitted_by NOT LIKE 'order %'
        GROUP BY submitted_at, submitted_by, workflow_id, reason"""
    schema_editor.execute(
        f"""INSERT INTO orchestration_auditrecord
                (at, actor, action, kind, name, workflow_id, order_id, reason, changes_json, note, way, token)
            SELECT *, '', '' FROM ({changes} UNION ALL {actions} UNION ALL {submits}) AS everything ORDER BY at""",
        None,
    )


def note_submitters(apps: Any, schema_editor: Any) -> None:
    """Gives each open order its family's submitter, who is barred from the approvals that it may yet lead to."""
    as_json = (
        "CAST(to_json(submitted_by) AS text)"
        if schema_editor.connection.vendor == "postgresql"
        else "json_quote(submitted_by)"
    )
    submitter = f"""(SELECT {as_json} FROM orchestration_order AS root
                     WHERE root.id = coalesce(orchestration_order.root_id, orchestration_order.id))"""
    schema_editor.execute(
        f"""UPDATE orchestration_order SET engine = '{{"submitters":[' || {submitter} || '],' || substr(engine, 2)
            WHERE ended_at IS NULL AND engine <> '{{}}' AND engine NOT LIKE '%"submitters":%'""",
        None,
    )
    if schema_editor.connection.vendor == "postgresql":
        schema_editor.connection.check_constraints()  # A table with checks still to come cannot be altered.


class Migration(migrations.Migration):
    dependencies = [
        ("orchestration", "0019_usual_times_and_stored_plans"),
    ]

    operations = [
        migrations.CreateModel(
            name="AuditRecord",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("at", models.DateTimeField()),
                ("actor", models.TextField()),
                ("way", models.TextField()),
                ("token", models.TextField()),
                ("action", models.TextField()),
                ("kind", models.TextField()),
                ("name", models.TextField()),
                ("order_id", models.BigIntegerField(null=True)),
                ("reason", models.TextField()),
                ("changes_json", models.TextField()),
                ("note", models.TextField()),
                (
                    "workflow",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        null=True,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="orchestration.workflow",
                    ),
                ),
            ],
        ),
        migrations.RunPython(take_over),
        migrations.RunPython(note_submitters),
        migrations.DeleteModel(
            name="AuditLine",
        ),
        migrations.AddIndex(
            model_name="auditrecord",
            index=models.Index(fields=["at"], name="audit_by_time"),
        ),
        migrations.AddIndex(
            model_name="auditrecord",
            index=models.Index(fields=["actor", "id"], name="audit_by_actor"),
        ),
        migrations.AddIndex(
            model_name="auditrecord",
            index=models.Index(fields=["action", "id"], name="audit_by_action"),
        ),
        migrations.AddIndex(
            model_name="auditrecord",
            index=models.Index(fields=["workflow", "id"], name="audit_by_workflow"),
        ),
        migrations.AddIndex(
            model_name="auditrecord",
            index=models.Index(fields=["order_id", "id"], name="audit_by_order"),
        ),
        migrations.AddIndex(
            model_name="auditrecord",
            index=models.Index(
                condition=models.Q(("kind", "workflow")), fields=["workflow", "kind", "id"], name="audit_of_workflow"
            ),
        ),
    ]
