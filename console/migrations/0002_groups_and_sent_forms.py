"""Adds the tables and the column. The next migration moves the roles into groups."""

from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("auth", "0012_alter_user_first_name_max_length"), ("console", "0001_initial")]

    operations = [
        migrations.AddField(
            model_name="user",
            name="groups",
            field=models.ManyToManyField(related_name="user_set", related_query_name="user", to="auth.group"),
        ),
        migrations.AddField(model_name="user", name="deactivations", field=models.PositiveIntegerField(default=0)),
        migrations.CreateModel(
            name="SentForm",
            fields=[
                ("key", models.UUIDField(primary_key=True, serialize=False)),
                ("at", models.DateTimeField(db_index=True)),
            ],
        ),
    ]
