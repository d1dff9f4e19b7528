"""A line of an order's history gets a kind and data. Lines that exist keep their sentence, as the kind `text`."""

import json
import re
from typing import Any

from django.db import migrations, models

AT_ONCE = 5000
# The console needs the reason of a suspension or a cancel, so these lines get their real kinds.
STOPPED = re.compile(
    r"(?P<verb>Suspended|Cancelled)(?P<how>, stopping its job|, letting its job end| with its parent)?"
    r"(?:\.|: “(?P<reason>.+)”)",
    re.DOTALL,
)
DATA_FOR = {
    ", stopping its job": {"kill": True},
    ", letting its job end": {"kill": False},
    " with its parent": {"with_parent": True},
    None: {},
}


def give_kinds(apps: Any, schema_editor: Any) -> None:
    lines = apps.get_model("orchestration", "HistoryLine").objects
    stops = lines.filter(models.Q(data__startswith="Suspended") | models.Q(data__startswith="Cancelled"))
    last = 0
    while found := list(stops.filter(id__gt=last).order_by("id").values_list("id", "data")[:AT_ONCE]):
        rows = []
        for number, sentence in found:
            if parts := STOPPED.fullmatch(sentence):
                data = DATA_FOR[parts["how"]] | {"reason": parts["reason"] or ""}
                rows.append((parts["verb"].lower(), json.dumps(data), number))
        with schema_editor.connection.cursor() as cursor:
            cursor.executemany("UPDATE orchestration_historyline SET kind = %s, data = %s WHERE id = %s", rows)
        last = found[-1][0]
    as_object = "json_build_object" if schema_editor.connection.vendor == "postgresql" else "json_object"
    schema_editor.execute(f"UPDATE orchestration_historyline SET data = {as_object}('text', data) WHERE kind = 'text'")
    if schema_editor.connection.vendor == "postgresql":
        schema_editor.connection.check_constraints()  # A table with checks still to come cannot be altered.


class Migration(migrations.Migration):
    dependencies = [("orchestration", "0007_waits_and_shared_variables")]

    operations = [
        migrations.RenameField("historyline", "message", "data"),
        migrations.AddField("historyline", "kind", models.TextField(default="text"), preserve_default=False),
        migrations.RunPython(give_kinds),
    ]
