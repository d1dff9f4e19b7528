"""Moves each user's role into a group, and ends the sign-ins and tokens of deactivated users for good."""

from typing import Any

from django.db import migrations


def move_roles_into_groups(apps: Any, schema_editor: Any) -> None:
    users, groups = apps.get_model("console", "User").objects, apps.get_model("auth", "Group").objects
    for role in sorted(set(users.values_list("role", flat=True))):
        group, _ = groups.get_or_create(name=f"role:{role}")
        group.user_set.add(*users.filter(role=role))
    users.filter(is_active=False).update(deactivations=1)
    apps.get_model("console", "Token").objects.filter(user__is_active=False).delete()
    # PostgreSQL does not alter a table while checks of references to it are pending.
    schema_editor.connection.check_constraints(table_names=["console_user_groups"])


class Migration(migrations.Migration):
    dependencies = [("console", "0002_groups_and_sent_forms")]

    operations = [
        migrations.RunPython(move_roles_into_groups),
        migrations.RemoveConstraint(model_name="user", name="user_has_a_role"),
        migrations.RemoveField(model_name="user", name="role"),
    ]
