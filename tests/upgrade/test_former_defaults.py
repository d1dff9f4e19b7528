"""Versions stored by release 0.1.0 keep `sh -e` and `keep_processes: false` until their file is applied again."""

import json
from importlib import import_module

from django.apps import apps
from django.db import connection

from orchestration.language import fill
from orchestration.models import Version
from tests.support.system import System
from tests.upgrade.recordings import BASE_URL, RELEASES, Recording, execute

migration = import_module("orchestration.migrations.0003_stored_versions_keep_sh")


def test_the_migration_writes_the_former_defaults_out(db):
    jobs = {
        "plain": {"run": "x", "directory": "/c$/$RECYCLE"},
        "keeper": {"run": "x", "keep_processes": True, "directory": "~old"},
    }
    for kind, data in [
        ("workflow", {"workflow": "w", "jobs": jobs, "steps": ["plain"]}),
        ("restart_rule", {"restart_rule": "probing", "match": {"job": "*"}, "probe": "x"}),
        ("restart_rule", {"restart_rule": "blind", "match": {"job": "*"}}),
    ]:
        Version.objects.create(kind=kind, name=data[kind], number=1, source="", data=data, created_by="tester")
    migration.rewrite_versions(apps, connection.schema_editor())
    workflow, probing, blind = (version.definition for version in Version.objects.order_by("id"))
    assert (workflow.shell, probing.shell, blind.shell) == ("sh -e", "sh -e", None)
    kept = [(workflow.jobs[name].keep_processes, fill(workflow.jobs[name].directory, {})) for name in jobs]
    assert kept == [(False, "/c$/$RECYCLE"), (True, "./~old")]


def test_applying_the_same_file_makes_a_version_and_says_why_once(tmp_path):
    recording, system = Recording(RELEASES / "0.1.0" / "sqlite"), System(tmp_path, ORCHMON_BASE_URL=BASE_URL)
    system.token = recording.tokens["admin"]
    try:
        execute(system, recording.dump)
        system.command("migrate")
        system.start_web()

        source = system.command("export", "old/finished").stdout
        first, second = (system.command("apply", "-", stdin=source) for _ in range(2))
        assert ("version 2, changed" in first.stdout, "version 2, unchanged" in second.stdout) == (True, True)
        assert ("add: shell: sh -e" in first.stderr, "keep_processes: false" in first.stderr) == (True, True)
        assert "sh -e" not in second.stderr

        same_shell = json.loads(system.command("export", "old/failed").stdout) | {"shell": "sh -e"}
        (applied,) = system.api("/definitions", json.dumps(same_shell))["applied"]
        assert ["keep_processes: false" in note for note in applied["notes"]] == [True]
    finally:
        system.__exit__()
