"""Each release's databases and backups read back whole, and their open orders go on to the right end."""

import gzip
import http.cookiejar
import json
import re
import urllib.parse
import urllib.request
from contextlib import contextmanager

import pytest

from tests.support.mail import Mailbox
from tests.support.system import System
from tests.support.waiting import until
from tests.upgrade.recordings import BASE_URL, PASSWORD, RELEASES, Recording, act, execute, family

RECORDINGS = sorted(path.parent for path in RELEASES.glob("*/*/database.sql.gz"))
OTHER_DATABASE = {"sqlite": "postgresql", "postgresql": "sqlite"}
FINAL = ("finished", "cancelled")
# 0.1.0 listed these also where it refused them: for a child, a removed workflow, or an order that is being cancelled.
ONCE_OFFERED_IN_VAIN = {"resubmit", "suspend"}


@pytest.fixture(scope="module", params=RECORDINGS, ids=lambda folder: f"{folder.parent.name}-{folder.name}")
def recording(request):
    return Recording(request.param)


@contextmanager
def installation(request, recording, database):
    """Nothing runs in it yet."""
    url = request.getfixturevalue("postgres").new_database() if database == "postgresql" else ""
    home = request.getfixturevalue("tmp_path_factory").mktemp("upgraded")
    system = System(home, ORCHMON_DATABASE_URL=url, ORCHMON_BASE_URL=BASE_URL, ORCHMON_SECRET_ALERTS="/dev/null")
    system.token = recording.tokens["admin"]
    try:
        yield system
    finally:
        system.__exit__()


def upgrade(system, recording):
    execute(system, recording.dump)
    system.command("migrate")
    system.start_web()


@pytest.fixture(scope="class")
def upgraded(request, recording):
    with installation(request, recording, recording.database) as system:
        upgrade(system, recording)
        yield system


@pytest.fixture(scope="class")
def mailbox(recording):
    with Mailbox() as server:
        yield server


@pytest.fixture(scope="class")
def running(request, recording, mailbox):
    with installation(request, recording, recording.database) as system:
        system.env["ORCHMON_SMTP_URL"] = mailbox.url
        upgrade(system, recording)
        (system.home / "mended").touch()
        system.worker("local", "default", "absent")
        yield system


def differences(recorded, shown, path=""):
    """A later release may add fields to a reply, and actions to an order. It may change nothing."""
    if isinstance(recorded, dict) and isinstance(shown, dict):
        for key, value in recorded.items():
            yield from differences(value, shown.get(key, "(missing)"), f"{path} {key}")
    elif path.endswith(" actions") and set(recorded) - ONCE_OFFERED_IN_VAIN <= set(shown):
        return
    elif path.startswith("/rules") and (recorded, shown) in (("watching", "blocked"), ("probing", "blocked")):
        return  # No worker is online to run the rule's probe, which 0.1.0 did not say.
    elif isinstance(recorded, list) and isinstance(shown, list) and len(recorded) == len(shown):
        for index, pair in enumerate(zip(recorded, shown, strict=True)):
            yield from differences(*pair, f"{path} {index}")
    elif recorded != shown:
        yield f"{path}: was {recorded!r:.600}, is {shown!r:.600}"


def assert_reads_back(system, recording):
    found = []
    for path, recorded in recording.replies.items():
        found += differences(recorded, system.items(path) if isinstance(recorded, list) else system.api(path), path)
    assert not found, "\n".join(found[:20])


def test_the_comparison_sees_a_changed_a_missing_and_a_further_item():
    recorded = {"state": "failed", "runs": [1, 2], "actions": ["resume"]}
    assert not list(differences(recorded, recorded | {"new": 1, "actions": ["hold", "resume"]}))
    for change in ({"state": "running"}, {"runs": [1]}, {"runs": [1, 2, 3]}, {"actions": []}):
        assert list(differences(recorded, recorded | change))
    assert list(differences(recorded, {}))


def test_a_backup_reads_back_whole_in_the_other_database(request, recording):
    with installation(request, recording, OTHER_DATABASE[recording.database]) as system:
        system.command("restore", recording.backup)
        system.start_web()
        assert_reads_back(system, recording)


def test_a_restore_that_fails_while_migrating_changes_nothing_and_can_be_tried_again(request, recording):
    with installation(request, recording, recording.database) as system:
        execute(system, "CREATE TABLE orchestration_nextstart (id integer)")  # A migration needs this name.
        assert "orchestration_nextstart" in system.command("restore", recording.backup, check=False).stderr
        execute(system, "DROP TABLE orchestration_nextstart")
        system.command("migrate")  # These empty tables are newer than the file's.
        assert "is empty" in system.command("backup", system.home / "empty.gz", check=False).stderr
        system.command("restore", recording.backup)
        assert len(system.command("orders", "--ids").stdout.split()) == len(recording.replies["/orders"])


def last_ids(backup):
    with gzip.open(backup) as lines:
        return {each["name"]: each["last_id"] for each in map(json.loads, lines) if "last_id" in each}


def test_the_ids_of_deleted_rows_are_not_used_again(request, recording, tmp_path):
    backup = gzip.decompress(recording.backup.read_bytes())
    (tmp_path / "purged.gz").write_bytes(gzip.compress(re.sub(rb'"last_id":[1-9]\d*', b'"last_id":5000', backup)))
    with installation(request, recording, recording.database) as system:
        system.command("restore", tmp_path / "purged.gz")
        system.command("backup", tmp_path / "upgraded.gz")
        before, after = last_ids(tmp_path / "purged.gz"), last_ids(tmp_path / "upgraded.gz")
        if "orchestration_nextstart" not in before:
            del before["orchestration_trigger"]  # In 0.1.0 this held the next starts, whose ids nothing refers to.
        assert [table for table in before.keys() & after.keys() if after[table] < before[table]] == []
        assert system.command("submit", "old/finished").stdout == "5001\n"
        assert system.command("runs", "--order", 5001, "--ids").stdout == "5001\n"


class TestBeforeAnyWorkerStarts:
    def test_everything_reads_back_as_the_release_showed_it(self, upgraded, recording):
        assert_reads_back(upgraded, recording)

    def test_the_audit_record_has_what_people_did(self, upgraded, recording):
        rows = upgraded.items("/audit")
        assert {"apply", "add", "make_token", "submit", "suspend", "cancel"} <= {row["action"] for row in rows}
        assert all(row["kind"] for row in rows)
        assert ("old/held", "audit") in {(row["workflow"], row["reason"]) for row in rows if row["action"] == "disable"}
        acted = {(row["order"], row["actor"], row["at"]) for row in rows}
        for path, events in recording.replies.items():
            for event in events[1:] if path.endswith("/events") else ():
                if event["actor"] and not event["message"].startswith("A resubmission"):
                    assert (int(path.split("/")[2]), event["actor"], event["at"]) in acted

    def test_tokens_keep_their_roles(self, upgraded, recording):
        failed = recording.cases["failed"]["order"]
        calls = [
            ("/orders", None),
            (f"/orders/{failed}/resume/preview", {}),
            ("/definitions/export?name=general", None),
        ]
        statuses = {
            user: [upgraded.call(path, body, token)[0] for path, body in calls]
            for user, token in recording.tokens.items()
        }
        assert statuses == {"admin": [200] * 3, "olga": [200, 200, 403], "vera": [200, 403, 403], "gone": [401] * 3}

    def test_doctor_names_the_stored_definitions_that_a_file_may_not_have(self, upgraded, recording):
        said = upgraded.command("doctor", check=False).stdout
        stored = {workflow["name"] for workflow in recording.replies["/workflows"]}
        assert set(re.findall(r"old/[\w-]+", said)) >= stored & {"old/step-of-90", "old/zone-est", "old/bare-deadline"}

    def test_the_old_password_signs_in_and_every_page_opens(self, upgraded, recording):
        cookies = urllib.request.HTTPCookieProcessor(http.cookiejar.CookieJar())
        browser = urllib.request.build_opener(urllib.request.ProxyHandler({}), cookies)

        def fetch(path, form=None):
            with browser.open(upgraded.url + path, form and urllib.parse.urlencode(form).encode(), 60) as reply:
                assert form or reply.url.startswith(upgraded.url + path.partition("?")[0]), reply.url
                return reply.read().decode()

        csrf = re.search(r'name="csrfmiddlewaretoken" value="(\w+)"', fetch("/login/"))[1]
        fetch("/login/", {"username": "admin", "password": PASSWORD, "csrfmiddlewaretoken": csrf})
        replies = recording.replies
        one_run_of_each_kind = {(run["state"], run["job"]): run for run in replies["/runs"]}.values()
        lists = ["runs", "errors", "errors/rules", "workflows", "workstations", "notifications", "users", "account"]
        for path in [
            "/",
            "/?state=all",
            "/notifications/settings/",
            *(f"/{name}/" for name in lists),
            *(f"/runs/{run['id']}/" for run in one_run_of_each_kind),
            *(f"/errors/{group['signature']}/" for group in replies["/errors/groups"]),
            *(f"/workflows/{workflow['name']}/" for workflow in replies["/workflows"]),
        ]:
            assert "</html>" in fetch(path), path
        for order in replies["/orders"]:
            assert order["workflow"].removeprefix("old/") in fetch(f"/orders/{order['id']}/")


def test_a_stored_order_meets_a_wait(request, recording):
    done = next(each for each in recording.replies["/orders"] if each["outcome"] == "successful" and not each["parent"])
    with installation(request, recording, recording.database) as system:
        upgrade(system, recording)
        system.worker("new", "nothing")
        orders = [each for each in system.items(f"/orders?workflow={done['workflow']}") if not each["parent"]]
        assert orders[0]["outcome"] == "successful"
        system.apply({"workflow": "waiter", "steps": [{"wait": {"workflow": done["workflow"]}}]})
        waiter = system.api("/orders", {"workflow": "waiter", "order_date": done["order_date"]})["id"]
        until(lambda: system.api(f"/orders/{waiter}")["outcome"] == "successful", "the wait's end")


class TestOnceWorkersRun:
    def test_what_was_held_stays_held_and_then_every_order_runs_the_right_jobs(self, running, recording):
        cases = recording.cases

        def order_of(name):
            return running.api(f"/orders/{cases[name]['order']}")

        def missed_deadline():
            return [each for each in running.items("/notifications?workflow=old/deadline") if not each["run"]]

        until(missed_deadline, "the deadline")
        for name in ("by-signature", "by-text", "pending", "absent-pool"):
            until(lambda name=name: order_of(name)["state"] == "finished", name)
        for name in ("held", "by-paused-rule", "rule-gave-up", "serial-second", "suspended", "far-future", "lost"):
            assert order_of(name)["state"] == recording.replies[f"/orders/{cases[name]['order']}"]["state"], name
            assert cases[name]["order"] not in dict(trace(running)), name
        assert cases["pending-disabled"]["order"] not in dict(trace(running))
        running.api("/rules/unpause", {"rule": "paused"})
        for name in ("held", "pending-disabled", "failed-disabling"):
            running.api("/workflows/enable", {"workflow": f"old/{name}"})

        unfinished, acted_on = dict(cases), set()

        def drive():
            for name, case in list(unfinished.items()):
                orders = family(running, case["order"])
                if orders[0]["state"] in FINAL:
                    del unfinished[name]
                for order in orders:
                    has_stopped = order["state"] in ("failed", "suspended", "pending")
                    if case["after"] and has_stopped and order["id"] not in acted_on:
                        acted_on.add(order["id"])
                        act(running, order, *case["after"])
                        break  # Acting on a parent also moves its children.
            return not unfinished

        try:
            until(drive, every=0.2)
        except AssertionError as error:
            stuck = {name: running.items(f"/orders/{case['order']}/events")[-3:] for name, case in unfinished.items()}
            raise AssertionError(f"These orders did not end: {json.dumps(stuck, indent=1)}") from error

        for name, case in cases.items():
            orders = family(running, case["order"])
            assert f"{orders[0]['state']} {orders[0]['outcome']}" == case["end"], name
            assert all(order["state"] in FINAL for order in orders), name
            jobs = [job for order_id, job in trace(running) if order_id in {order["id"] for order in orders}]
            if "|" in case["runs"]:
                assert sorted(jobs) == sorted(case["runs"].split("|")), name
            else:
                assert jobs == case["runs"].split(), name
        line = [cases[name]["order"] for name in ("serial", "serial-second", "serial-third")]
        assert [order_id for order_id, _ in trace(running) if order_id in line] == sorted(line * 2)
        assert running.items("/errors") == []
        assert "Traceback" not in running.output

    @pytest.mark.parametrize("workflow", ["old/by-signature", "old/by-text"])
    def test_a_stored_rule_matches_the_same_failure_when_it_happens_again(self, running, recording, workflow):
        order_id = running.api("/orders", {"workflow": workflow})["id"]
        assert order_id > max(order["id"] for order in recording.replies["/orders"])
        until(lambda: running.api(f"/orders/{order_id}")["state"] == "finished", "the rule")
        assert [run["state"] for run in running.items(f"/orders/{order_id}/runs")] == ["abend", "succ", "succ"]

    def test_schedules_go_on(self, running, recording):
        for workflow in recording.schedules:

            def new_orders(workflow=workflow):
                orders = running.items(f"/orders?workflow={workflow}&state=finished")
                return [order for order in orders if f"/orders/{order['id']}" not in recording.replies]

            assert until(new_orders, workflow)[0]["outcome"] == "successful"

    def test_what_was_waiting_in_the_outbox_is_sent(self, running, recording, mailbox):
        unsent = {
            notification["id"]: {each["id"] for each in notification["deliveries"] if each["state"] != "sent"}
            for notification in recording.replies["/notifications"]
        }
        assert any(unsent.values())

        def all_sent():
            deliveries = [each for found in running.items("/notifications") for each in found["deliveries"]]
            return set().union(*unsent.values()) <= {each["id"] for each in deliveries if each["state"] == "sent"}

        until(all_sent, "the outbox", every=0.3)
        errors = {each["id"] for each in recording.replies["/notifications"] if each["type"] == "error"}
        lines = (running.home / "unsent.jsonl").read_text().splitlines()
        assert sorted(errors) == sorted(number for line in lines if (number := json.loads(line)["id"]) in errors)
        assert any("old/failed-launch" in message["Subject"] for message in mailbox.to("ops@example.com"))


def trace(system):
    """The order and job of each run since the upgrade, as the jobs themselves wrote them."""
    lines = (system.home / "trace").read_text().splitlines()
    return [(int(order_id), job) for order_id, job in map(str.split, lines)]
