import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = []

    operations = [
        migrations.CreateModel(
            name="Destination",
            fields=[
                ("key", models.TextField(primary_key=True, serialize=False)),
                ("label", models.TextField()),
                ("holder", models.TextField(default="")),
                ("free_at", models.DateTimeField()),
                ("failures", models.IntegerField(default=0)),
                ("error", models.TextField(default="")),
            ],
        ),
        migrations.CreateModel(
            name="Revision",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("token", models.TextField()),
            ],
        ),
        migrations.CreateModel(
            name="Streak",
            fields=[
                ("job", models.TextField(primary_key=True, serialize=False)),
                ("failures", models.IntegerField()),
            ],
        ),
        migrations.CreateModel(
            name="Delivery",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                (
                    "state",
                    models.TextField(
                        choices=[
                            ("collecting", "Collecting"),
                            ("waiting", "Waiting"),
                            ("sent", "Sent"),
                            ("refused", "Refused"),
                            ("dropped", "Dropped"),
                        ]
                    ),
                ),
                ("planned_at", models.DateTimeField()),
                ("due_at", models.DateTimeField(null=True)),
                ("attempts", models.IntegerField(db_default=0)),
                ("error", models.TextField(db_default="")),
                ("sent_at", models.DateTimeField(null=True)),
                ("topic", models.TextField(db_default="")),
                ("window", models.FloatField(db_default=0)),
                ("recipients", models.JSONField(null=True)),
                ("unreached", models.JSONField(null=True)),
                (
                    "destination",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="deliveries",
                        to="notifications.destination",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="JobSettings",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("workflow", models.TextField()),
                ("job", models.TextField()),
                ("data", models.JSONField(null=True)),
                ("exempt", models.BooleanField(default=False)),
            ],
            options={
                "constraints": [models.UniqueConstraint(fields=("workflow", "job"), name="job_has_settings_once")],
            },
        ),
        migrations.CreateModel(
            name="Notification",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("type", models.TextField()),
                ("final", models.BooleanField()),
                ("workflow", models.TextField()),
                ("job", models.TextField()),
                ("acknowledged_at", models.DateTimeField(null=True)),
                ("acknowledged_by", models.TextField(db_default="")),
                ("comment", models.TextField(db_default="")),
                ("at", models.DateTimeField()),
                ("order", models.BigIntegerField(null=True)),
                ("run", models.BigIntegerField(null=True)),
                ("phase", models.TextField()),
                ("return_code", models.IntegerField(null=True)),
                ("text", models.TextField()),
                ("signature", models.TextField()),
                ("failures", models.IntegerField()),
                (
                    "mail",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        null=True,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="carried",
                        to="notifications.delivery",
                    ),
                ),
            ],
        ),
        migrations.AddField(
            model_name="delivery",
            name="notification",
            field=models.ForeignKey(
                db_constraint=False,
                null=True,
                on_delete=django.db.models.deletion.DO_NOTHING,
                related_name="deliveries",
                to="notifications.notification",
            ),
        ),
        migrations.CreateModel(
            name="Series",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("type", models.TextField()),
                ("final", models.BooleanField()),
                ("workflow", models.TextField()),
                ("job", models.TextField()),
                ("acknowledged_at", models.DateTimeField(null=True)),
                ("acknowledged_by", models.TextField(db_default="")),
                ("comment", models.TextField(db_default="")),
                ("cause", models.TextField()),
                ("count", models.BigIntegerField(default=0)),
                ("unacknowledged", models.BigIntegerField(default=0)),
                ("first_at", models.DateTimeField()),
                (
                    "latest",
                    models.ForeignKey(
                        db_constraint=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="notifications.notification",
                    ),
                ),
            ],
        ),
        migrations.AddField(
            model_name="notification",
            name="series",
            field=models.ForeignKey(
                db_constraint=False,
                db_index=False,
                null=True,
                on_delete=django.db.models.deletion.DO_NOTHING,
                related_name="notifications",
                to="notifications.series",
            ),
        ),
        migrations.AddIndex(
            model_name="delivery",
            index=models.Index(
                condition=models.Q(("due_at__isnull", False)),
                fields=["destination", "due_at", "id"],
                name="delivery_due",
            ),
        ),
        migrations.AddIndex(
            model_name="delivery",
            index=models.Index(
                condition=models.Q(("notification", None)), fields=["topic", "id"], name="mail_by_topic"
            ),
        ),
        migrations.AddIndex(
            model_name="series",
            index=models.Index(fields=["type", "latest"], name="series_by_type"),
        ),
        migrations.AddIndex(
            model_name="series",
            index=models.Index(fields=["workflow", "latest"], name="series_by_workflow"),
        ),
        migrations.AddIndex(
            model_name="series",
            index=models.Index(condition=models.Q(("acknowledged_at", None)), fields=["latest"], name="series_open"),
        ),
        migrations.AddIndex(
            model_name="series",
            index=models.Index(
                condition=models.Q(("acknowledged_at", None)), fields=["type", "latest"], name="series_open_by_type"
            ),
        ),
        migrations.AddConstraint(
            model_name="series",
            constraint=models.UniqueConstraint(
                condition=models.Q(("acknowledged_at", None)), fields=("cause",), name="cause_has_one_open_series"
            ),
        ),
        migrations.AddIndex(
            model_name="notification",
            index=models.Index(fields=["order", "type", "id"], name="notification_by_order"),
        ),
        migrations.AddIndex(
            model_name="notification",
            index=models.Index(fields=["workflow", "type", "id"], name="notification_by_workflow"),
        ),
        migrations.AddIndex(
            model_name="notification",
            index=models.Index(fields=["type", "id"], name="notification_by_type"),
        ),
        migrations.AddIndex(
            model_name="notification",
            index=models.Index(condition=models.Q(("series", None)), fields=["id"], name="notification_unrouted"),
        ),
        migrations.AddIndex(
            model_name="notification",
            index=models.Index(
                condition=models.Q(("series__isnull", False)), fields=["series", "id"], name="notification_by_series"
            ),
        ),
        migrations.AddIndex(
            model_name="notification",
            index=models.Index(
                condition=models.Q(("mail__isnull", False)), fields=["mail", "id"], name="notification_by_mail"
            ),
        ),
    ]
