"""Lets a notification be in several digests, one for mail and one for each chat, and adds the table for credentials."""

import django.db.models.deletion
from django.db import migrations, models

COPY_MAIL_LINKS = """
    INSERT INTO notifications_digestitem (delivery_id, notification_id)
    SELECT mail_id, id FROM notifications_notification WHERE mail_id IS NOT NULL
"""
# A delivery counts as failing while it has an error, and one that was dropped is not failing.
CLEAR_OLD_ERRORS = "UPDATE notifications_delivery SET error = '' WHERE state = 'dropped' AND error <> ''"


class Migration(migrations.Migration):
    dependencies = [("notifications", "0001_initial")]

    operations = [
        migrations.CreateModel(
            name="ChannelCredential",
            fields=[("id", models.TextField(primary_key=True, serialize=False)), ("target", models.TextField())],
        ),
        migrations.CreateModel(
            name="DigestItem",
            fields=[
                (
                    "pk",
                    models.CompositePrimaryKey(
                        "delivery", "notification", blank=True, editable=False, primary_key=True, serialize=False
                    ),
                ),
                (
                    "delivery",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="items",
                        to="notifications.delivery",
                    ),
                ),
                (
                    "notification",
                    models.ForeignKey(
                        db_constraint=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="digest_items",
                        to="notifications.notification",
                    ),
                ),
            ],
        ),
        migrations.RunSQL([COPY_MAIL_LINKS, CLEAR_OLD_ERRORS]),
        migrations.RemoveIndex(model_name="notification", name="notification_by_mail"),
        migrations.RemoveField(model_name="notification", name="mail"),
        migrations.RemoveField(model_name="destination", name="error"),
        migrations.AddField(model_name="notification", name="restart_rule", field=models.TextField(null=True)),
        migrations.AddIndex(
            model_name="delivery",
            index=models.Index(
                condition=models.Q(("error__gt", "")), fields=["destination", "id"], name="delivery_failing"
            ),
        ),
    ]
