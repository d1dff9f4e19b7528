"""Commands with ORCHMON_URL and ORCHMON_TOKEN."""

import json
import os
import socket
import subprocess
import sys

import pytest
from django.core.handlers.wsgi import WSGIHandler
from django.db import transaction

from console.cli import actions
from orchestration.models import Order

MORE = """\
calendar: bank
timezone: Europe/Oslo
---
resource: db
capacity: 2
---
workflow: watcher
trigger: {workflow: nightly}
jobs: {a: "true"}
steps: [a]
"""
READS = """\
orders
orders --json --state failed --workflow shop/*
orders --ids --limit 1
orders --workflow nighty
runs --since 2020-01-01 --json
runs --ids
show {broken}
show {idle} --json
show 999999
log --order {idle}
log --order {broken}
errors list
errors list --ids
errors groups --json
rules list
workflows
workflows --json
export nightly
triggers
calendars
calendars bank --year 2031
starts nightly --from 2031-01-01 --until 2031-01-03
plan nightly --date 2031-01-01
resources
workstations
holds list
backfills list
backfill shop/idle --from 2026-03-02 --until 2026-03-04 --dry-run
notifications list
approvals
audit --action apply
audit --action submit --csv
resume {broken} {idle} --skip --dry-run
"""
WRITES = """\
resume {broken} {idle} --skip
suspend {idle} --kill
cancel {idle} 999999 --no-kill
priority {idle} --priority 7
release {idle}
rerun 999999
disable nightly shop/idle
disable nightly nighty
remove shop/idle nightly
rules pause paper
drain nowhere
post rates --order-date 2031-01-01
notifications acknowledge --all
submit nighty
planned skip nightly
planned hold shop/idle
note {broken} known
backfills cancel 999999
"""


def test_both_ways_print_the_same(orchmon, order_of, remote):
    orchmon("apply", "-", stdin=MORE)
    orchmon("hold", "--workflow", "nightly", "--for", "2h")
    ids, admin = {"idle": order_of("shop/idle")[0], "broken": order_of("shop/broken")[0]}, remote("admin")

    def undone(words, **settings):
        with transaction.atomic():
            done = orchmon(*words, code=None, **settings)
            transaction.set_rollback(True)
        return done.exit_code, done.stdout, done.stderr

    for line in (READS + WRITES).format(**ids).splitlines():
        here = undone(line.split())
        assert (here[0] in (0, 1), "fault in orchmon" in here[2]) == (True, False), line
        assert undone(line.split(), **admin) == here, line


def test_a_command_has_the_rights_and_the_name_of_its_token(orchmon, remote):
    viewer, operator = remote("viewer"), remote("operator")
    number = int(orchmon("submit", "shop/idle", "region=é", **operator).stdout)
    assert Order.objects.get(id=number).submitted_by == "operator"
    assert json.loads(orchmon("show", number, "--json", **viewer).stdout)["variables"] == {"region": "é"}
    assert "viewer" in orchmon("cancel", number, code=1, **viewer).stderr
    assert "operator" in orchmon("apply", "-", stdin=MORE, code=1, **operator).stderr
    assert Order.objects.get(id=number).state == "running"


def test_faults_come_with_their_files(orchmon, remote, tmp_path):
    (tmp_path / "a.yaml").write_text("workflow: a\nsteps: [missing]\n")
    said = orchmon("apply", tmp_path, code=1, **remote("admin")).stderr
    assert (said.startswith(f"{tmp_path}/a.yaml:2: "), said.endswith("1 fault.\n")) == (True, True)


def test_more_ids_than_one_call_takes_are_sent_oldest_first(orchmon, order_of, remote, monkeypatch):
    monkeypatch.setattr(actions, "MOST_IDS_IN_A_CALL", 2)
    ids = order_of("shop/idle", 5)
    assert orchmon("cancel", *ids[::-1], **remote("operator")).stderr == "Cancelled 5 orders.\n"
    assert list(Order.objects.order_by("ended_at", "id").values_list("id", flat=True)) == ids


def test_waiting_outlasts_an_outage_of_the_server(orchmon, remote, serve):
    console, failures = WSGIHandler(), ["502 Bad Gateway", "504 Gateway Timeout"]

    def proxy(environ, start_response):
        if environ["PATH_INFO"].endswith("/result") and failures:
            start_response(failures.pop(), [("Content-Type", "text/html")])
            return [b"<h1>Down</h1>"]
        return console(environ, start_response)

    said = orchmon(
        "submit", "shop/broken", "--wait", code=1, **remote("operator") | {"ORCHMON_URL": serve(proxy)}
    ).stderr
    assert (said.count("keeps trying"), "out of paper" in said, failures) == (1, True, [])


def test_each_wrong_setting_is_named(orchmon, remote, serve):
    def answering(status, **headers):
        return serve(lambda _, start_response: (start_response(status, list(headers.items())), [b"{}"])[1])

    good = remote("admin")
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        for change, cause in (
            ({"ORCHMON_TOKEN": "wrong"}, "does not accept ORCHMON_TOKEN"),
            ({"ORCHMON_TOKEN": ""}, "but ORCHMON_TOKEN is not"),
            ({"ORCHMON_TOKEN": "é"}, "characters that no token has"),
            ({"ORCHMON_URL": ""}, "but ORCHMON_URL is not"),
            ({"ORCHMON_URL": "localhost:8000"}, "must be the console's address"),
            ({"ORCHMON_URL": f"http://127.0.0.1:{closed.getsockname()[1]}"}, "cannot be reached: Connection refused"),
            ({"ORCHMON_URL": answering("200 OK", **{"Content-Type": "text/html"})}, "does not answer like the API"),
            ({"ORCHMON_URL": answering("403 No", **{"Content-Type": "application/json"})}, "Its status is 403"),
            ({"ORCHMON_URL": answering("302 Found", Location=good["ORCHMON_URL"])}, "redirects to"),
        ):
            assert cause in orchmon("orders", code=1, **good | change).stderr


@pytest.mark.parametrize(
    "words", ["migrate", "purge --days 0", "backup x", "doctor", "user list", "notifications test"]
)
def test_a_command_without_an_api_call_leaves_the_local_database_alone(orchmon, words):
    settings = {"ORCHMON_URL": "http://127.0.0.1:1", "ORCHMON_TOKEN": "x"}
    assert "does not work over HTTP" in orchmon(*words.split(), code=1, **settings).stderr


@pytest.mark.sqlite_only
def test_it_loads_no_django_and_makes_no_folder(stored, remote, tmp_path):
    environment = {"PATH": os.defpath, "HOME": str(tmp_path), "ORCHMON_LEASE_SECONDS": "wrong"} | remote("admin")
    for words, stdin in (("orders", ""), ("apply -", MORE), ("cancel 999999", "")):
        command = [sys.executable, "-X", "importtime", "-m", "console", *words.split()]
        done = subprocess.run(command, env=environment, input=stdin, capture_output=True, text=True, timeout=60)
        assert (done.returncode, "django" in done.stderr) == (words.startswith("cancel"), False)
    assert list(tmp_path.iterdir()) == []
