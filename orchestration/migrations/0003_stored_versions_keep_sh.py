"""Writes the defaults of release 0.1.0 into the stored versions, so that they go on behaving as they did."""

from typing import Any

from django.db import migrations

AT_ONCE = 200


def keep_former_defaults(data: dict[str, Any]) -> dict[str, Any]:
    if "workflow" in data or "probe" in data:
        data.setdefault("shell", "sh -e")
    for job in data.get("jobs", {}).values():
        job.setdefault("keep_processes", False)
        if "directory" in job:
            # A dollar and a leading tilde were ordinary characters.
            directory = job["directory"].replace("$", "$$")
            job["directory"] = f"./{directory}" if directory.startswith("~") else directory
    return data


def rewrite_versions(apps: Any, schema_editor: Any) -> None:
    versions = apps.get_model("orchestration", "Version").objects.using(schema_editor.connection.alias)
    ids = list(versions.filter(kind__in=["workflow", "restart_rule"]).values_list("id", flat=True))
    for start in range(0, len(ids), AT_ONCE):
        batch = list(versions.filter(id__in=ids[start : start + AT_ONCE]).only("data"))
        for version in batch:
            version.data = keep_former_defaults(version.data)
        versions.bulk_update(batch, ["data"])


class Migration(migrations.Migration):
    dependencies = [("orchestration", "0002_plain_names")]

    operations = [migrations.RunPython(rewrite_versions)]
