"""Only the queries that take runs in turn may use the index made for them."""

from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("orchestration", "0021_search_indexes"),
    ]

    operations = [
        migrations.RemoveIndex(
            model_name="queuedrun",
            name="queued_run_in_turn",
        ),
        migrations.AddIndex(
            model_name="queuedrun",
            index=models.Index(
                condition=models.Q(("priority", -1), _negated=True),
                fields=["target", "workflow", "priority", "first", "run"],
                name="queued_run_in_turn",
            ),
        ),
    ]
