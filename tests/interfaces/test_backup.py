import gzip
import json

import pytest

from tests.support.system import System

ODD_TEXT = "tab\t back\\slash \\N 'é' \"🙂\"\r"


def contents(backup):
    """Returns each table's rows and last id, in no particular sequence."""
    tables, rows = {}, None
    with gzip.open(backup) as lines:
        for value in map(json.loads, lines):
            if isinstance(value, list):
                rows.append(json.dumps(value, sort_keys=True))
            elif value["type"] == "table":
                rows = tables[value["name"], value["last_id"]] = []
    return {table: sorted(rows) for table, rows in tables.items()}


@pytest.fixture(scope="module")
def backup(tmp_path_factory):
    """It is taken while a worker runs, with a failed order that has children, and after the newest order was purged."""
    folder = tmp_path_factory.mktemp("source")
    with System(folder) as system:
        flow = system.flow(folder)
        job = flow.job("B", 1, 0, then='printf %s "$odd" >&2')
        order = flow.start([{"fork": {"x": ["A"], "y": ["B"]}}], {"B": job}, variables={"odd": ODD_TEXT})
        failed = order.child("y").reaches("failed")
        system.apply({"workflow": "quick", "jobs": {"a": "true"}, "steps": ["a"]})
        purged = int(system.command("submit", "quick", "--wait").stdout)
        system.command("purge", "--days", 0)
        system.command("backup", folder / "backup.gz")
        return {"file": folder / "backup.gz", "token": system.token, "failed": failed.get(), "purged": purged}


def test_a_backup_moves_between_both_databases_and_loses_nothing(backup, postgres, tmp_path):
    file, urls = backup["file"], ["", postgres.new_database(), postgres.new_database(), ""]
    assert file.stat().st_mode & 0o777 == 0o600
    for number, url in enumerate(urls):
        system = System(tmp_path / str(number), ORCHMON_DATABASE_URL=url)
        system.command("restore", file)
        system.command("backup", file := system.home / "again.gz")
        assert contents(file) == contents(backup["file"])


def test_a_restored_installation_goes_on(request, backup, set_up, tmp_path):
    url = request.getfixturevalue("postgres").new_database() if set_up == "production" else ""
    system = System(tmp_path, ORCHMON_DATABASE_URL=url, ORCHMON_LEASE_SECONDS="4")
    system.command("restore", backup["file"])
    with system:
        failed = backup["failed"]
        assert system.call(f"/orders/{failed['id']}", token=backup["token"]) == (200, failed)
        assert failed["variables"] == {"odd": ODD_TEXT}
        assert int(system.command("submit", "quick", "--wait").stdout) == backup["purged"] + 1
        assert "is not empty" in system.command("restore", backup["file"], check=False).stderr


def test_a_damaged_or_foreign_file_restores_nothing(backup, tmp_path):
    whole, system = backup["file"].read_bytes(), System(tmp_path)
    lines = gzip.decompress(whole).splitlines(keepends=True)
    for data, cause in [
        (b"workflow: a\n", "no backup"),
        (whole[:-4], "damaged"),
        (gzip.compress(b"".join(lines[:-1])), "rows are missing"),
        (gzip.compress(lines[0].replace(b"0001_initial", b"9999_future", 1)), "a newer release"),
    ]:
        (tmp_path / "bad.gz").write_bytes(data)
        assert cause in system.command("restore", tmp_path / "bad.gz", check=False).stderr
    assert "is empty" in system.command("backup", backup["file"], "--force", check=False).stderr
    system.command("restore", backup["file"])
    assert "exists" in system.command("backup", backup["file"], check=False).stderr


def test_a_backup_is_of_one_moment_while_orders_move(flow, tmp_path):
    flow.define(["A", "B"])
    flow.batch([{}] * 300)
    flow.system.command("backup", tmp_path / "busy.gz")
    tables = {name: [json.loads(row) for row in rows] for (name, _), rows in contents(tmp_path / "busy.gz").items()}
    ready = {row[0] for row in tables["orchestration_run"] if "ready" in row}
    assert ready == {row[2] for row in tables["orchestration_queuedrun"]}
