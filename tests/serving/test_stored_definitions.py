"""Stored definitions on a running installation: simultaneous saves, and what only an older release took."""

import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

SOURCE = "workflow: %s\njobs: {a: 'true'}\nsteps: [a]\n# %s\n"


def test_of_simultaneous_saves_from_one_version_exactly_one_is_stored(system):
    system.apply(SOURCE % ("contested", "first"))
    for base in range(1, 6):
        texts = [SOURCE % ("contested", f"round {base}, editor {editor}") for editor in range(4)]
        with ThreadPoolExecutor(len(texts)) as pool:
            replies = pool.map(system.call, [f"/definitions?base_version={base}"] * len(texts), texts)
            statuses = [status for status, _ in replies]
        assert sorted(statuses) == [200, 409, 409, 409]
        assert system.api("/definitions/export?name=contested") == texts[statuses.index(200)]


def test_a_base_version_is_for_one_document(embedded):
    status, reply = embedded.call("/definitions?base_version=1", "---\n".join(SOURCE % (name, "") for name in "ab"))
    assert (status, "one document" in str(reply)) == (422, True)


def test_doctor_names_a_stored_definition_that_would_be_refused_as_a_file_and_it_still_runs(embedded):
    embedded.apply(SOURCE % ("old", "") + "deadline: 700\nschedule: {cron: 0 0 1 1 *, timezone: Etc/GMT+5}")
    with closing(sqlite3.connect(embedded.home / "orchmon.sqlite3", timeout=30, isolation_level=None)) as database:
        source = "replace(replace(source, '700', '0700'), 'Etc/GMT+5', 'EST')"
        database.execute(
            f"UPDATE orchestration_version SET source = {source}, data = replace(data, 'Etc/GMT+5', 'EST')"
        )
    report = embedded.command("doctor").stdout
    assert "old, line 5: deadline: '0700' is ambiguous" in report
    assert "old, line 6: schedule.timezone: 'EST' has no summer time" in report
    embedded.command("submit", "old", "--wait")
