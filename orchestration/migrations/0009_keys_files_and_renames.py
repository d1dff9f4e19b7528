from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("orchestration", "0008_typed_history"),
    ]

    operations = [
        migrations.AddField(
            model_name="order",
            name="submitted_digest",
            field=models.TextField(null=True),
        ),
        migrations.AddField(
            model_name="rule",
            name="file",
            field=models.TextField(default=""),
        ),
        migrations.AddField(
            model_name="version",
            name="from_console",
            field=models.BooleanField(default=False),
        ),
        migrations.AddField(
            model_name="workflow",
            name="file",
            field=models.TextField(default=""),
        ),
        migrations.AddField(
            model_name="workflow",
            name="renamed",
            field=models.BooleanField(default=False),
        ),
    ]
