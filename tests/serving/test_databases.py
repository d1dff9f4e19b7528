"""Each way of reaching a database either works, or is refused at the start with its cause."""

import os
import shutil
import sqlite3
import subprocess
import sys
import tempfile
from pathlib import Path

import psycopg
import pytest
from django.db import connection

from console import environment
from orchestration.db import schema
from tests.conftest import needing
from tests.support.servers import Server, program
from tests.support.system import System
from tests.support.waiting import answers, free_port, until

ASK_FOR_SETTINGS = """
from django.db import connection
with connection.cursor() as cursor:
    cursor.execute("SELECT current_setting('jit'), current_setting('idle_in_transaction_session_timeout')")
    print(*cursor.fetchone())"""


class PgBouncer(Server):
    """In session mode, with its defaults for everything else."""

    def __init__(self, postgres):
        self.program = program("pgbouncer", "/usr/sbin")
        self.folder, self.port = Path(tempfile.mkdtemp(prefix="pgbouncer-")), free_port()
        self.user = {"user": "nobody"} if os.geteuid() == 0 else {}  # It refuses to run as root.
        if self.user:
            shutil.chown(self.folder, "nobody")
        (self.folder / "pgbouncer.ini").write_text(
            f"[databases]\n* = host=127.0.0.1 port={postgres.port} user=postgres\n"
            f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {self.port}\nunix_socket_dir =\n"
            "auth_type = any\npool_mode = session\n"
        )

    def start(self):
        self.process = subprocess.Popen([self.program, "-q", "pgbouncer.ini"], cwd=self.folder, **self.user)
        until(lambda: answers(self.port), "PgBouncer")


def session_settings(system):
    shell = [sys.executable, "-m", "django", "shell", "--no-imports", "--settings=console.settings"]
    return subprocess.check_output([*shell, "-c", ASK_FOR_SETTINGS], env=system.env, text=True).split()


def test_orders_run_through_pgbouncer_as_the_second_of_two_hosts(postgres, tmp_path):
    with needing(lambda: PgBouncer(postgres)) as pooler:
        hosts = f"127.0.0.1:{free_port()},127.0.0.1:{pooler.port}"
        url = postgres.new_database().replace(f"127.0.0.1:{postgres.port}", hosts)
        with System(tmp_path / "home", ORCHMON_DATABASE_URL=url) as system:
            system.apply("workflow: w\nvariables: {price: 3 €}\njobs: {a: echo $price}\nsteps: [a]")
            system.command("submit", "w", "--wait")
            assert hosts.replace(",", ", ") in system.command("doctor").stdout
            assert session_settings(system) == ["off", "5s"]


def test_the_users_own_options_win(postgres, tmp_path):
    system = System(tmp_path, ORCHMON_DATABASE_URL=f"{postgres.new_database()}?options=-c%20jit%3Don")
    assert session_settings(system) == ["on", "5s"]


def test_each_of_several_hosts_has_its_own_port_and_a_standby_is_passed_over(monkeypatch, tmp_path):
    monkeypatch.setenv("ORCHMON_DATABASE_URL", "postgres://me:a,b@h1,h2:5433/books")
    config = environment.database(tmp_path, 20)
    found = config["PASSWORD"], config["HOST"], config["PORT"], config["OPTIONS"]["target_session_attrs"]
    assert found == ("a,b", "h1,h2", "5432,5433", "read-write")


@pytest.mark.parametrize("encoding", ["LATIN1", "SQL_ASCII"])
def test_a_postgresql_database_that_is_not_utf_8_is_refused(postgres, tmp_path, encoding):
    with psycopg.connect(postgres.url, autocommit=True) as server:
        server.execute(f"CREATE DATABASE {encoding} ENCODING {encoding} LOCALE 'C' TEMPLATE template0")
    system = System(tmp_path, ORCHMON_DATABASE_URL=f"{postgres.url.rpartition('/')[0]}/{encoding.lower()}")
    refused = system.command("migrate", check=False)
    assert (refused.returncode, f"has the encoding {encoding}" in refused.stderr) == (1, True)


def test_an_sqlite_that_is_too_old_is_refused(monkeypatch):
    monkeypatch.setattr(sqlite3, "sqlite_version_info", (3, 31, 1))
    monkeypatch.setattr(sqlite3, "sqlite_version", "3.31.1")
    with pytest.raises(schema.WrongSchema, match=r"has SQLite 3\.31\.1, and 3\.34 or later is needed"):
        schema.require()


@pytest.mark.sqlite_only
def test_sqlite_commits_reach_the_disk_on_macos_too(db):
    with connection.cursor() as cursor:
        assert [cursor.execute(f"PRAGMA {name}").fetchone()[0] for name in ("synchronous", "fullfsync")] == [2, 1]
