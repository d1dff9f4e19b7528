import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("orchestration", "0016_started_orders_go_first"),
    ]

    operations = [
        migrations.AddField(
            model_name="hold",
            name="teams",
            field=models.JSONField(default=list),
        ),
        migrations.AddField(
            model_name="version",
            name="team",
            field=models.TextField(default=""),
        ),
        migrations.CreateModel(
            name="Team",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("name", models.TextField(unique=True)),
                ("retired", models.BooleanField(default=False)),
                ("file", models.TextField(default="")),
                (
                    "version",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT, related_name="+", to="orchestration.version"
                    ),
                ),
            ],
            options={
                "abstract": False,
            },
        ),
    ]
