import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = []

    operations = [
        migrations.CreateModel(
            name="Order",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("root_id", models.BigIntegerField(null=True)),
                ("branch", models.TextField(default="")),
                ("key", models.TextField(null=True)),
                ("order_date", models.DateField()),
                ("start_at", models.DateTimeField()),
                ("submitted_at", models.DateTimeField()),
                ("submitted_by", models.TextField()),
                ("reason", models.TextField(default="")),
                ("engine", models.TextField()),
                ("state", models.TextField()),
                ("outcome", models.TextField(null=True)),
                ("changed_at", models.DateTimeField()),
                ("ended_at", models.DateTimeField(null=True)),
                ("start", models.SmallIntegerField(default=2)),
                ("turn", models.SmallIntegerField(default=0)),
                ("line", models.TextField(null=True)),
                ("gate", models.TextField(null=True)),
                (
                    "parent",
                    models.ForeignKey(
                        db_index=False,
                        null=True,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="children",
                        to="orchestration.order",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Workstation",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("name", models.TextField(unique=True)),
                ("pools", models.JSONField()),
                ("slots", models.PositiveIntegerField()),
                ("host", models.TextField()),
                ("token", models.TextField()),
                (
                    "state",
                    models.TextField(
                        choices=[
                            ("online", "Online"),
                            ("stopping", "Stopping"),
                            ("stopped", "Stopped"),
                            ("lost", "Lost"),
                        ]
                    ),
                ),
                ("draining", models.BooleanField(default=False)),
                ("started_at", models.DateTimeField()),
                ("seen_at", models.DateTimeField()),
                ("lease_until", models.DateTimeField()),
            ],
        ),
        migrations.CreateModel(
            name="AuditLine",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("at", models.DateTimeField(auto_now_add=True)),
                ("actor", models.TextField()),
                ("subject", models.TextField()),
                ("message", models.TextField()),
            ],
            options={
                "indexes": [models.Index(fields=["subject", "id"], name="audit_by_subject")],
            },
        ),
        migrations.CreateModel(
            name="Variables",
            fields=[
                (
                    "order",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        primary_key=True,
                        related_name="variables",
                        serialize=False,
                        to="orchestration.order",
                    ),
                ),
                ("text", models.TextField()),
            ],
        ),
        migrations.CreateModel(
            name="Part",
            fields=[
                (
                    "pk",
                    models.CompositePrimaryKey(
                        "order", "key", blank=True, editable=False, primary_key=True, serialize=False
                    ),
                ),
                ("key", models.TextField()),
                ("track", models.TextField()),
                (
                    "order",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="orchestration.order",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Run",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("root_id", models.BigIntegerField()),
                ("step", models.TextField()),
                ("job", models.TextField()),
                ("recovery", models.BooleanField(db_default=False)),
                ("context", models.TextField()),
                ("target", models.TextField()),
                ("state", models.TextField()),
                ("workstation", models.TextField(db_default="")),
                ("created_at", models.DateTimeField()),
                ("started_at", models.DateTimeField(null=True)),
                ("ended_at", models.DateTimeField(null=True)),
                ("stop", models.BooleanField(db_default=False)),
                ("progress", models.SmallIntegerField(null=True)),
                ("progress_text", models.TextField(db_default="")),
                ("checkpoint", models.TextField(null=True)),
                ("checkpoint_at", models.TextField(null=True)),
                ("active", models.TextField(db_default="{}")),
                ("return_code", models.IntegerField(null=True)),
                ("warning", models.BooleanField(db_default=False)),
                ("what", models.TextField(db_default="")),
                ("text", models.TextField(db_default="")),
                ("stack", models.TextField(db_default="")),
                ("confirmed_by", models.TextField(db_default="")),
                ("confirmed_from", models.TextField(db_default="")),
                (
                    "order",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="runs",
                        to="orchestration.order",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="LogChunk",
            fields=[
                (
                    "pk",
                    models.CompositePrimaryKey(
                        "run", "number", blank=True, editable=False, primary_key=True, serialize=False
                    ),
                ),
                ("number", models.IntegerField()),
                ("line", models.BigIntegerField()),
                ("text", models.TextField()),
                ("marks", models.TextField()),
                (
                    "run",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="orchestration.run",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Timer",
            fields=[
                (
                    "pk",
                    models.CompositePrimaryKey(
                        "order", "key", blank=True, editable=False, primary_key=True, serialize=False
                    ),
                ),
                ("key", models.TextField()),
                ("due_at", models.DateTimeField(db_index=True)),
                ("cursor", models.BigIntegerField(default=0)),
                (
                    "order",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="timers",
                        to="orchestration.order",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Version",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("kind", models.TextField()),
                ("name", models.TextField()),
                ("number", models.PositiveIntegerField()),
                ("source", models.TextField()),
                ("data", models.JSONField()),
                ("created_at", models.DateTimeField(auto_now_add=True)),
                ("created_by", models.TextField()),
            ],
            options={
                "constraints": [
                    models.UniqueConstraint(fields=("kind", "name", "number"), name="version_numbered_once")
                ],
            },
        ),
        migrations.AddField(
            model_name="run",
            name="version",
            field=models.ForeignKey(
                db_constraint=False,
                db_index=False,
                on_delete=django.db.models.deletion.DO_NOTHING,
                related_name="+",
                to="orchestration.version",
            ),
        ),
        migrations.CreateModel(
            name="Rule",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("name", models.TextField(unique=True)),
                ("paused", models.BooleanField(default=False)),
                ("retired", models.BooleanField(default=False)),
                (
                    "stage",
                    models.TextField(
                        choices=[
                            ("watching", "Watching"),
                            ("probing", "Probing"),
                            ("trial", "Trial"),
                            ("releasing", "Releasing"),
                        ],
                        default="watching",
                    ),
                ),
                ("due_at", models.DateTimeField()),
                ("failed_trials", models.PositiveIntegerField(default=0)),
                ("trial_order", models.BigIntegerField(null=True)),
                ("trial_step", models.TextField(default="")),
                ("trial_after", models.BigIntegerField(default=0)),
                ("trial_at", models.DateTimeField(null=True)),
                ("release_until", models.BigIntegerField(default=0)),
                ("probe_at", models.DateTimeField(null=True)),
                ("probe_passed", models.BooleanField(default=False)),
                ("probe_output", models.TextField(default="")),
                ("restarted", models.BigIntegerField(default=0)),
                (
                    "version",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT, related_name="+", to="orchestration.version"
                    ),
                ),
            ],
        ),
        migrations.AddField(
            model_name="order",
            name="version",
            field=models.ForeignKey(
                db_constraint=False,
                db_index=False,
                on_delete=django.db.models.deletion.DO_NOTHING,
                related_name="+",
                to="orchestration.version",
            ),
        ),
        migrations.CreateModel(
            name="Workflow",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("name", models.TextField(unique=True)),
                ("enabled", models.BooleanField(default=True)),
                ("disabled_because", models.TextField(default="")),
                ("retired", models.BooleanField(default=False)),
                (
                    "version",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT, related_name="+", to="orchestration.version"
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Trigger",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("index", models.PositiveIntegerField()),
                ("due_at", models.DateTimeField(db_index=True)),
                ("last_order", models.BigIntegerField(null=True)),
                (
                    "workflow",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="triggers",
                        to="orchestration.workflow",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Tally",
            fields=[
                (
                    "pk",
                    models.CompositePrimaryKey(
                        "hour",
                        "workflow",
                        "name",
                        "shard",
                        blank=True,
                        editable=False,
                        primary_key=True,
                        serialize=False,
                    ),
                ),
                ("hour", models.IntegerField()),
                ("name", models.TextField()),
                ("shard", models.SmallIntegerField()),
                ("count", models.BigIntegerField()),
                (
                    "workflow",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="orchestration.workflow",
                    ),
                ),
            ],
        ),
        migrations.AddField(
            model_name="run",
            name="workflow",
            field=models.ForeignKey(
                db_constraint=False,
                db_index=False,
                on_delete=django.db.models.deletion.DO_NOTHING,
                related_name="+",
                to="orchestration.workflow",
            ),
        ),
        migrations.AddField(
            model_name="order",
            name="workflow",
            field=models.ForeignKey(
                db_constraint=False,
                db_index=False,
                on_delete=django.db.models.deletion.DO_NOTHING,
                related_name="+",
                to="orchestration.workflow",
            ),
        ),
        migrations.CreateModel(
            name="ErrorEntry",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("step", models.TextField()),
                ("job", models.TextField()),
                ("phase", models.TextField()),
                ("return_code", models.IntegerField(null=True)),
                ("text", models.TextField()),
                ("signature", models.TextField()),
                ("at", models.DateTimeField()),
                ("minute", models.IntegerField()),
                (
                    "order",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.DO_NOTHING, related_name="errors", to="orchestration.order"
                    ),
                ),
                (
                    "run",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        null=True,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="orchestration.run",
                    ),
                ),
                (
                    "workflow",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="orchestration.workflow",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="CauseTally",
            fields=[
                (
                    "pk",
                    models.CompositePrimaryKey(
                        "signature", "minute", blank=True, editable=False, primary_key=True, serialize=False
                    ),
                ),
                ("signature", models.TextField()),
                ("minute", models.IntegerField()),
                ("job", models.TextField()),
                ("phase", models.TextField()),
                ("count", models.BigIntegerField()),
                (
                    "workflow",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="orchestration.workflow",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="HistoryLine",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("at", models.DateTimeField()),
                ("actor", models.TextField()),
                ("message", models.TextField()),
                (
                    "order",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="orchestration.order",
                    ),
                ),
            ],
            options={
                "indexes": [models.Index(fields=["order", "id"], name="history_by_order")],
            },
        ),
        migrations.CreateModel(
            name="RuleRestart",
            fields=[
                (
                    "pk",
                    models.CompositePrimaryKey(
                        "order", "rule", blank=True, editable=False, primary_key=True, serialize=False
                    ),
                ),
                ("count", models.PositiveIntegerField()),
                ("at", models.DateTimeField()),
                ("gave_up", models.BooleanField(db_default=False)),
                (
                    "order",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="rule_restarts",
                        to="orchestration.order",
                    ),
                ),
                (
                    "rule",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="restarts",
                        to="orchestration.rule",
                    ),
                ),
            ],
            options={
                "indexes": [models.Index(fields=["rule", "at"], name="restart_by_rule")],
            },
        ),
        migrations.CreateModel(
            name="Ticket",
            fields=[
                (
                    "pk",
                    models.CompositePrimaryKey(
                        "target", "workflow", "run", blank=True, editable=False, primary_key=True, serialize=False
                    ),
                ),
                ("target", models.TextField()),
                ("avoid", models.TextField()),
                ("first", models.BooleanField()),
                ("stranded", models.BooleanField(db_default=False)),
                (
                    "run",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="orchestration.run",
                    ),
                ),
                (
                    "workflow",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="orchestration.workflow",
                    ),
                ),
            ],
            options={
                "indexes": [
                    models.Index(
                        condition=models.Q(("avoid", ""), _negated=True), fields=["avoid"], name="ticket_avoiding"
                    )
                ],
            },
        ),
        migrations.AddIndex(
            model_name="run",
            index=models.Index(fields=["order", "id"], name="run_by_order"),
        ),
        migrations.AddIndex(
            model_name="run",
            index=models.Index(fields=["state", "id"], name="run_by_state"),
        ),
        migrations.AddIndex(
            model_name="run",
            index=models.Index(fields=["workflow", "id"], name="run_by_workflow"),
        ),
        migrations.AddIndex(
            model_name="run",
            index=models.Index(fields=["job", "id"], name="run_by_job"),
        ),
        migrations.AddIndex(
            model_name="run",
            index=models.Index(
                condition=models.Q(
                    ("state", "abend"), ("state", "cancelled"), ("state", "fail"), ("state", "lost"), _connector="OR"
                ),
                fields=["workflow", "state", "id"],
                name="run_troubled_by_workflow",
            ),
        ),
        migrations.AddIndex(
            model_name="run",
            index=models.Index(
                condition=models.Q(
                    ("state", "abend"), ("state", "cancelled"), ("state", "fail"), ("state", "lost"), _connector="OR"
                ),
                fields=["job", "state", "id"],
                name="run_troubled_by_job",
            ),
        ),
        migrations.AddIndex(
            model_name="run",
            index=models.Index(fields=["workstation", "id"], name="run_by_workstation"),
        ),
        migrations.AddIndex(
            model_name="run",
            index=models.Index(fields=["created_at"], name="run_by_time"),
        ),
        migrations.AddConstraint(
            model_name="run",
            constraint=models.CheckConstraint(
                condition=models.Q(
                    models.Q(("ended_at", None), ("started_at", None), ("state", "ready")),
                    models.Q(("ended_at", None), ("started_at__isnull", False), ("state", "running")),
                    models.Q(
                        ("ended_at__isnull", False),
                        ("state__in", ["succ", "abend", "fail", "lost", "suppr", "cancelled"]),
                    ),
                    _connector="OR",
                ),
                name="run_state_fits_its_times",
            ),
        ),
        migrations.AddIndex(
            model_name="order",
            index=models.Index(fields=["state", "id"], name="order_by_state"),
        ),
        migrations.AddIndex(
            model_name="order",
            index=models.Index(fields=["workflow", "state", "id"], name="order_by_workflow_state"),
        ),
        migrations.AddIndex(
            model_name="order",
            index=models.Index(fields=["workflow", "id"], name="order_by_workflow"),
        ),
        migrations.AddIndex(
            model_name="order",
            index=models.Index(fields=["submitted_at"], name="order_by_time"),
        ),
        migrations.AddIndex(
            model_name="order",
            index=models.Index(condition=models.Q(("ended_at", None)), fields=["id"], name="order_open"),
        ),
        migrations.AddIndex(
            model_name="order",
            index=models.Index(
                condition=models.Q(("parent__isnull", False)), fields=["parent", "id"], name="order_by_parent"
            ),
        ),
        migrations.AddIndex(
            model_name="order",
            index=models.Index(
                condition=models.Q(("line__isnull", False)), fields=["line", "turn", "id"], name="order_in_line"
            ),
        ),
        migrations.AddIndex(
            model_name="order",
            index=models.Index(
                condition=models.Q(("gate__isnull", False)), fields=["gate", "turn", "id"], name="order_at_gate"
            ),
        ),
        migrations.AddIndex(
            model_name="order",
            index=models.Index(
                condition=models.Q(("start__lt", 2)), fields=["start", "workflow", "id"], name="order_not_started"
            ),
        ),
        migrations.AddConstraint(
            model_name="order",
            constraint=models.UniqueConstraint(
                condition=models.Q(("key__isnull", False)), fields=("workflow", "key"), name="order_key_once"
            ),
        ),
        migrations.AddConstraint(
            model_name="order",
            constraint=models.UniqueConstraint(
                condition=models.Q(("line__isnull", False), models.Q(("turn", 1), _negated=True)),
                fields=("line",),
                name="line_has_one_head",
            ),
        ),
        migrations.AddConstraint(
            model_name="order",
            constraint=models.CheckConstraint(
                condition=models.Q(
                    models.Q(
                        ("ended_at__isnull", False),
                        ("outcome__isnull", False),
                        ("state__in", ["cancelled", "finished"]),
                    ),
                    models.Q(
                        ("ended_at", None),
                        ("outcome", None),
                        ("state__in", ["failed", "pending", "running", "suspended", "waiting"]),
                    ),
                    _connector="OR",
                ),
                name="only_final_orders_have_an_outcome",
            ),
        ),
        migrations.AddIndex(
            model_name="errorentry",
            index=models.Index(fields=["signature", "id"], name="error_by_signature"),
        ),
        migrations.AddIndex(
            model_name="errorentry",
            index=models.Index(fields=["workflow", "id"], name="error_by_workflow"),
        ),
        migrations.AddIndex(
            model_name="errorentry",
            index=models.Index(fields=["job", "id"], name="error_by_job"),
        ),
        migrations.AddIndex(
            model_name="errorentry",
            index=models.Index(fields=["phase", "id"], name="error_by_phase"),
        ),
        migrations.AddIndex(
            model_name="causetally",
            index=models.Index(condition=models.Q(("minute", 0)), fields=["signature"], name="cause_totals"),
        ),
    ]
