"""Marks the rules that ask for a text, stack or signature, so that they go on matching the same failures."""

from typing import Any

from django.db import migrations, models


def mark_rules(apps: Any, schema_editor: Any) -> None:
    rules = apps.get_model("orchestration", "Rule").objects.using(schema_editor.connection.alias)
    for rule_id, definition in list(rules.values_list("id", "version__data")):
        asked = {key: definition["match"].get(key) for key in ("text", "stack", "signature")}
        if any(asked.values()):
            rules.filter(id=rule_id).update(last_line_match=asked)


class Migration(migrations.Migration):
    dependencies = [
        ("orchestration", "0005_cause_choices"),
    ]

    operations = [
        migrations.AddField(
            model_name="rule",
            name="last_line_match",
            field=models.JSONField(null=True),
        ),
        migrations.AddField(
            model_name="run",
            name="last_line_signature",
            field=models.TextField(null=True),
        ),
        migrations.AddField(
            model_name="run",
            name="last_line_stack",
            field=models.TextField(null=True),
        ),
        migrations.AddField(
            model_name="run",
            name="last_line_text",
            field=models.TextField(null=True),
        ),
        migrations.RunPython(mark_rules),
    ]
