import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("orchestration", "0014_triggers"),
    ]

    operations = [
        migrations.CreateModel(
            name="Holding",
            fields=[
                (
                    "pk",
                    models.CompositePrimaryKey(
                        "resource", "order", blank=True, editable=False, primary_key=True, serialize=False
                    ),
                ),
                ("resource", models.TextField()),
                (
                    "order",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="orchestration.order",
                    ),
                ),
                ("units", models.BigIntegerField()),
                ("stuck", models.BigIntegerField()),
            ],
        ),
        migrations.CreateModel(
            name="Resource",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("name", models.TextField(unique=True)),
                ("retired", models.BooleanField(default=False)),
                ("file", models.TextField(default="")),
            ],
            options={
                "abstract": False,
            },
        ),
        migrations.AddField(
            model_name="queuedrun",
            name="priority",
            field=models.SmallIntegerField(db_default=50),
        ),
        migrations.AddField(
            model_name="wait",
            name="priority",
            field=models.SmallIntegerField(db_default=50),
        ),
        migrations.AddIndex(
            model_name="queuedrun",
            index=models.Index(fields=["target", "workflow", "priority", "run"], name="queued_run_by_priority"),
        ),
        migrations.AddIndex(
            model_name="wait",
            index=models.Index(fields=["kind", "resource", "-priority", "order", "step"], name="wait_by_priority"),
        ),
        migrations.AddField(
            model_name="resource",
            name="version",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.PROTECT, related_name="+", to="orchestration.version"
            ),
        ),
    ]
