"""Has an installed release write databases and backups, and keeps them in `releases/VERSION/` for the tests.

    python -m tests.upgrade.record /path/to/venv/bin/orchmon

Run it once for each release, and commit what it writes.
"""

import argparse
import getpass
import gzip
import hashlib
import json
import re
import socket
import sqlite3
import subprocess
import tempfile
from contextlib import closing
from dataclasses import asdict
from datetime import UTC, datetime, timedelta
from pathlib import Path

import psycopg

from tests.support.mail import Mailbox
from tests.support.servers import Postgres
from tests.support.system import System
from tests.support.waiting import free_port, until

from . import cases
from .history import SHORT_LEASE, write_history
from .recordings import BASE_URL, PASSWORD, RELEASES, act, family

ROLES = {"admin": "admin", "olga": "operator", "vera": "viewer", "gone": "operator"}
GENERAL = """\
# The comment is part of the stored source.
notifications: general
mail: {on: [error, warning, recovered], to: [ops@example.com], cc: [lead@example.com]}
channels:
  - {command: "cat >> sent.jsonl", on: [error, warning, recovered, success]}
  - {command: "test -e mended && cat >> unsent.jsonl", on: [error]}
  - {log_file: {secret: ALERTS}, workflow: "old/failed*"}
"""


class Recorder:
    def __init__(self, system, version):
        self.system, self.is_first_release, self.orders, self.cases = system, version == "0.1.0", {}, []

    def run(self):
        """Leaves the installation as a power cut would."""
        system = self.system
        system.command("migrate")
        tokens = self.add_users()
        self.system.start_web()
        system.apply(GENERAL)
        system.end(system.worker("spare", "other", slots=1))
        system.api("/workstations/drain", {"workstation": "spare"})
        with Mailbox() as mailbox:
            worker = system.worker("local", slots=40, ORCHMON_SMTP_URL=mailbox.url, **SHORT_LEASE)
            write_history(system)
            self.submit(cases.FINAL + cases.LOST)
            until(lambda: ("Mail", "sent", False) in self.deliveries(), "a mail")
            self.kill(worker)
        worker = system.worker("local", slots=40, ORCHMON_SMTP_URL=f"smtp://127.0.0.1:{free_port()}")
        self.submit(cases.OPEN + (cases.ONLY_0_1_0 if self.is_first_release else []))
        self.add_rules()
        self.change_settings()
        until(lambda: ("Mail", "waiting", True) in self.deliveries(), "a mail that fails")
        self.submit(cases.TIMED)
        schedules = self.add_schedules()
        for case in self.cases:
            self.wait_for(case, case.state)
        self.kill(worker)
        system.stop(system.up)
        expected = [
            {"order": self.orders[case.name]} | {key: asdict(case)[key] for key in ("name", "runs", "after", "end")}
            for case in self.cases
        ]
        return {"tokens": tokens, "cases": expected, "schedules": schedules}

    def deliveries(self):
        found = [each for notification in self.system.items("/notifications") for each in notification["deliveries"]]
        return {(each["destination"], each["state"], bool(each["error"])) for each in found}

    def kill(self, worker):
        worker.kill()  # Its guardian then kills its jobs.
        worker.wait()

    def add_users(self):
        tokens = {}
        for name, role in ROLES.items():
            self.system.command("user", "add", name, "--role", role, "--password-stdin", stdin=PASSWORD)
            tokens[name] = self.system.command("token", "create", name, "--name", "script").stdout.strip()
        self.system.command("user", "deactivate", "gone")
        self.system.token = tokens["admin"]
        return tokens

    def submit(self, some):
        self.cases += some
        for case in some:
            if not case.behind:
                self.system.apply(cases.definition(case.name, case.steps, case.jobs, **case.keys))
            body = {"workflow": f"old/{case.behind or case.name}"} | case.submit
            if case in cases.TIMED and case.state == "pending":
                body["start_at"] = (datetime.now(UTC) + timedelta(seconds=cases.SOON)).isoformat()
            self.orders[case.name] = self.system.api("/orders", body)["id"]
        for case in some:
            until(lambda case=case: self.has_come_to_rest(case), f"{case.name} to come to rest", 120)
            if case.before:
                act(self.system, self.system.api(f"/orders/{self.orders[case.name]}"), *case.before)

    def has_come_to_rest(self, case):
        orders = family(self.system, self.orders[case.name])
        runs = [run for order in orders for run in self.system.items(f"/orders/{order['id']}/runs")]
        running = [run for run in runs if run["state"] == "running"]
        is_starting = any(run["state"] == "ready" for run in runs) and "absent" not in repr(case.jobs)
        failed = sum(child["state"] == "failed" for child in orders[1:])
        hanging = [run["progress"] for run in running] == [40] * case.hanging
        return hanging and failed == case.failed and not is_starting

    def wait_for(self, case, state):
        path = f"/orders/{self.orders[case.name]}"
        until(lambda: self.system.api(path)["state"] == state, f"{case.name} to be {state}", seconds=20)

    def add_rules(self):
        (error,) = self.system.items("/errors?workflow=old/by-signature")
        matches = {
            "by-signature": {"signature": error["signature"]},
            "by-text": {"text": "rows are locked in ledger"},
            "paused": {"workflow": "old/by-paused-rule", "phase": "run", "return_code": 3},
        }
        for name, match in matches.items():
            self.system.apply({"restart_rule": name, "match": match, "probe": "test -e mended", "every": "1s"})
        self.system.api("/rules/pause", {"rule": "paused"})

        # This rule restarts its order in vain until it reaches its limit.
        self.submit([cases.Case("rule-gave-up", ["fails"], "failed", "fails")])
        rule = {"restart_rule": "in-vain", "match": {"workflow": "old/rule-gave-up"}, "limit": 1, "every": "1s"}
        self.system.apply(rule)
        until(lambda: len(self.system.items("/notifications?workflow=old/rule-gave-up")) == 3, "the rule's limit")

    def change_settings(self):
        system = self.system
        system.apply(cases.definition("old-version", ["fails", "b"], description="The second version"))
        system.api("/definitions/remove", {"name": "old/failed-retry"})
        mail = {"on": ["error", "success"], "to": ["dba@example.com"], "only_final": True}
        system.api("/job-mail", {"workflow": "old/failed", "job": "job", "mail": mail})
        system.api("/job-mail", {"workflow": "old/failed", "job": "z", "exempt": True})
        oldest = system.items("/notifications?type=error")[-1]
        system.api(f"/notifications/{oldest['id']}/acknowledge", {"comment": cases.ODD_TEXT})

    def add_schedules(self):
        schedules = cases.SCHEDULES | (cases.SCHEDULES_ONLY_0_1_0 if self.is_first_release else {})
        for name, schedule in schedules.items():
            self.system.apply(cases.definition(name, ["a"], schedule=schedule, **cases.MODE))
        return [f"old/{name}" for name in schedules]

    def replies(self):
        """What the release's API shows of the stored data, while no worker changes it."""
        self.system.start_web()
        system, lists = self.system, ["/orders", "/runs", "/errors", "/errors/groups", "/notifications", "/rules"]
        found = {path: system.items(path) for path in [*lists, "/workflows"]}
        for order in found["/orders"]:
            path = f"/orders/{order['id']}"
            found |= {path: system.api(path), f"{path}/events": system.items(f"{path}/events")}
        names = ["general", *(each["name"] for each in found["/workflows"] + found["/rules"])]
        paths = [
            "/orders/counts",
            *(f"/runs/{run['id']}/log" for run in found["/runs"]),
            *(f"/definitions/export?name={name}" for name in names),
            *(f"/job-mail?workflow=old/failed&job={job}" for job in ("a", "job", "z")),
        ]
        lasting = ("name", "pools", "slots", "draining", "host", "seen_at")
        found["/workstations"] = [{key: each[key] for key in lasting} for each in system.items("/workstations")]
        return found | {path: system.api(path) for path in paths}


def record(program, version, folder, postgres=None):
    url = postgres.new_database() if postgres else ""
    with tempfile.TemporaryDirectory() as home:
        settings = {"ORCHMON_DATABASE_URL": url, "ORCHMON_BASE_URL": BASE_URL, "ORCHMON_SECRET_ALERTS": "/dev/null"}
        # Commands are recorded under the name of the system's user.
        system = System(home, **settings, ORCHMON_DIGEST_SECONDS="60", LOGNAME="installer")
        system.program, recorder = program, Recorder(system, version)

        def connect():
            return psycopg.connect(url) if url else sqlite3.connect(next(Path(home).glob("*.sqlite3")))

        try:
            recording = recorder.run()
            with closing(connect()) as database:
                database.execute("UPDATE orchestration_workstation SET host = 'host.example.com'")
                database.commit()
            recording["replies"] = recorder.replies()
            system.command("backup", Path(home, "backup.gz"))
        finally:
            system.__exit__()
        with closing(connect()) as database:
            dump = _pg_dump(postgres, url) if url else "\n".join(database.iterdump())
        files = {
            "database.sql.gz": dump,
            "backup.jsonl.gz": gzip.decompress(Path(home, "backup.gz").read_bytes()).decode(),
            "recording.json.gz": json.dumps(recording, indent=1),
        }
    folder.mkdir(parents=True, exist_ok=True)
    for name, text in files.items():
        for private in (home, str(Path(program).parents[2]), socket.gethostname(), getpass.getuser()):
            found = re.search(rf".{{0,80}}(?<!\w){re.escape(private)}(?!\w).{{0,80}}", text)
            assert not found, f"{name} names this machine: {found[0]}"
        (folder / name).write_bytes(gzip.compress(text.encode(), mtime=0))


def _pg_dump(postgres, url):
    command = [Path(postgres.program).with_name("pg_dump"), "--no-owner", "--no-privileges", "--inserts", url]
    dump = subprocess.run(command, check=True, capture_output=True, text=True).stdout
    return re.sub(r"(?m)^\\(un)?restrict \w+$", "", dump)  # Only psql understands these lines.


def migration_checksums(program):
    find = "import console; print(console.__path__[0])"
    python = Path(program).with_name("python")
    root = Path(subprocess.run([python, "-I", "-c", find], check=True, capture_output=True, text=True).stdout).parent
    files = [
        file
        for app in ("console", "notifications", "orchestration")
        for file in sorted(root.glob(f"{app}/migrations/0*.py"))
    ]
    return {str(file.relative_to(root)): hashlib.sha256(file.read_bytes()).hexdigest() for file in files}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("orchmon", type=Path, help="the release's command, in its virtual environment")
    program = str(parser.parse_args().orchmon.absolute())
    version = subprocess.run([program, "--version"], check=True, capture_output=True, text=True).stdout.split()[-1]
    folder = RELEASES / version
    record(program, version, folder / "sqlite")
    with Postgres() as postgres:
        record(program, version, folder / "postgresql", postgres)
    (folder / "migrations.json").write_text(json.dumps(migration_checksums(program), indent=2) + "\n")
    print(f"Wrote {folder}.")


if __name__ == "__main__":
    main()
