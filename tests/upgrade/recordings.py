"""Opens what `record.py` wrote."""

import gzip
import json
import sqlite3
from contextlib import closing
from pathlib import Path

import psycopg

RELEASES = Path(__file__).with_name("releases")
BASE_URL = "http://jobs.example.com"
PASSWORD = "a-recorded-password"


class Recording:
    def __init__(self, folder):
        self.database, self.backup = folder.name, folder / "backup.jsonl.gz"
        self.dump = gzip.decompress((folder / "database.sql.gz").read_bytes()).decode()
        stored = json.loads(gzip.decompress((folder / "recording.json.gz").read_bytes()))
        self.tokens, self.replies, self.schedules = stored["tokens"], stored["replies"], stored["schedules"]
        self.cases = {case["name"]: case for case in stored["cases"]}


def execute(system, script):
    """Runs SQL in the installation's database."""
    if url := system.env.get("ORCHMON_DATABASE_URL"):
        with psycopg.connect(url) as database:
            database.execute(script)
    else:
        with closing(sqlite3.connect(system.home / "orchmon.sqlite3")) as database:
            database.executescript(script)


def family(system, order_id):
    """The order, and then all orders below it."""
    order = system.api(f"/orders/{order_id}")
    return [order, *(each for child in order["children"] for each in family(system, child))]


def act(system, order, action, options):
    """Applies the action to the order, to its last run or to its workflow, whichever the action is for."""
    if action in ("confirm", "rerun"):
        last_run = system.items(f"/orders/{order['id']}/runs")[-1]
        system.api(f"/runs/{last_run['id']}/{action}", options)
    elif action == "disable":
        system.api("/workflows/disable", {"workflow": order["workflow"], **options})
    else:
        system.api(f"/orders/{order['id']}/{action}", options)
