import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("orchestration", "0001_initial")]

    operations = [
        migrations.RenameModel("Ticket", "QueuedRun"),
        migrations.RenameModel("Tally", "OrderCount"),
        migrations.RenameModel("CauseTally", "CauseCount"),
        migrations.RenameModel("Trigger", "NextStart"),
        migrations.AlterField(
            model_name="nextstart",
            name="workflow",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.CASCADE, related_name="next_starts", to="orchestration.workflow"
            ),
        ),
    ]
