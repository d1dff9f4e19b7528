"""The API, the commands, and what each role may do on the pages."""

import json
import re

import pytest
from click.testing import CliRunner

from console.accounts import tokens
from console.cli import cli
from console.models import User
from notifications.models import Delivery, Series
from notifications.queries import feed
from notifications.queries.deliveries import mail_sentence
from notifications.queries.settings import job_mail
from notifications.settings import general
from orchestration.principal import Principal
from tests.notifications.orchestrator import ADA, WORKFLOW

TO = "dba@example.com"
JOB = f"workflow={WORKFLOW}&job=load"


@pytest.fixture
def failed(orchestrator, mailbox):
    """Two errors and a warning. The mail about the first was refused."""
    mailbox.answers["DATA"] = "554 spam"
    orchestrator.general(channels={"url": "json://bo:hunter2@127.0.0.1/t0ken", "workflow": "none"})
    orchestrator.define(mail={"to": TO})
    orders = [orchestrator.run(code, text="<b>disk</b> full") for code in (3, 3, 1)]
    orchestrator.deliver()
    return orders


@pytest.fixture
def sign_in(client, db):
    def as_role(role):
        user = User.objects.create(username=role, role=role)
        client.force_login(user)
        client.defaults["HTTP_AUTHORIZATION"] = f"Bearer {tokens.create(user, 'test', Principal(role))}"
        return client

    return as_role


@pytest.fixture
def api(sign_in):
    client = sign_in("operator")

    def call(path, body=None, status=200):
        url = f"/api/v1{path}"
        reply = client.get(url) if body is None else client.post(url, body, "application/json")
        assert reply.status_code == status, reply.content
        return reply.json()

    return call


def test_the_list_is_filtered_and_paged(api, failed):
    first = api("/notifications?limit=2")
    rest = api(f"/notifications?cursor={first['next']}")
    assert [each["order"] for each in first["items"] + rest["items"]] == failed[::-1]
    assert [(each["state"], each["recipients"]) for each in rest["items"][0]["deliveries"]] == [("refused", [TO])]
    for query, count in {"type=ERROR": 2, f"order={failed[2]}": 1, "workflow=fin*": 3, "workflow=edi/*": 0}.items():
        assert len(api(f"/notifications?{query}")["items"]) == count
    api("/notifications?type=panic", status=422)
    api(f"/notifications/{10**30}", status=404)


def test_one_or_many_are_acknowledged(api, failed):
    ids = sorted(each["id"] for each in api("/notifications")["items"])
    one = api(f"/notifications/{ids[0]}/acknowledge", {"comment": "mine"})
    assert (one["acknowledged_by"], one["comment"]) == ("operator", "mine")
    api("/notifications/acknowledge", {"ids": [*ids, ids[-1] + 1]}, status=404)
    assert api("/notifications/acknowledge", {"ids": ids}) == {"acknowledged": ids[1:]}
    assert feed.count_unacknowledged(ADA) == 0


def test_a_delivery_is_tried_again(api, orchestrator, mailbox, failed):
    mailbox.answers.clear()
    assert api(f"/deliveries/{Delivery.objects.get(state='refused').id}/retry", {})["state"] == "waiting"
    orchestrator.deliver()
    assert len(mailbox.to(TO)) == 1


def test_a_refused_mail_is_reported_until_it_is_discarded(api, client, orchestrator, mailbox, failed):
    def reports():
        metric = re.search(r'delivery_failures{destination="Mail"} (\d+)', client.get("/metrics").text)[1]
        page = client.get("/notifications/").text
        doctor = CliRunner().invoke(cli, ["doctor"]).stdout
        return int(metric), "1 message was refused" in page, "Earlier: Mail to" in page, "554 spam" in doctor

    mailbox.answers.clear()
    orchestrator.deliver(after=60)  # The digest about the repeat gets through.
    assert (len(mailbox.to(TO)), reports()) == (1, (1, True, True, True))
    sent, refused = (Delivery.objects.get(state=state).id for state in ("sent", "refused"))
    api(f"/deliveries/{sent}/discard", {}, status=409)
    assert api(f"/deliveries/{refused}/discard", {}) == {"discarded": 1}
    assert reports() == (0, False, False, False)
    assert mail_sentence(ADA, failed[0]) == f"Mail has not reached {TO}."


def test_several_workflows_are_listed_together(api, orchestrator, failed):
    for name in ("edi/in", "edi/out"):
        orchestrator.define(name)
        order = orchestrator.run(3, workflow=name)
    assert len(api(f"/notifications?workflow={WORKFLOW}&workflow=edi/in")["items"]) == 4
    assert [len(api(f"/notifications?order={order}&workflow={name}")["items"]) for name in ("edi/in", "edi/*")] == [
        0,
        1,
    ]


def test_a_jobs_mail_is_read_and_changed(api, failed):
    job = {"workflow": WORKFLOW, "job": "load"}
    assert api(f"/job-mail?{JOB}")["mail"]["to"] == [TO]
    changed = api("/job-mail", job | {"mail": {"on": "WARNING", "to": "Bo <bo@example.com>"}})
    assert changed["sentence"] == "Mail goes to bo@example.com when this job ends with a warning."
    assert api("/job-mail", job | {"mail": changed["mail"], "exempt": True})["mail"] == changed["mail"]
    assert "'bo@' is not a mail address" in str(api("/job-mail", job | {"mail": {"to": "bo@"}}, status=422))
    reset = api("/job-mail", job | {"mail": None})
    assert (reset["mail"], reset["exempt"]) == (None, True)
    api(f"/job-mail?workflow={WORKFLOW}&job=other", status=404)


@pytest.mark.parametrize(
    ("role", "url"),
    [
        ("viewer", "/api/v1/notifications/acknowledge"),
        ("viewer", "/api/v1/notifications/1/acknowledge"),
        ("viewer", "/api/v1/deliveries/1/retry"),
        ("viewer", "/api/v1/deliveries/1/discard"),
        ("viewer", "/api/v1/job-mail"),
        ("viewer", "/notifications/deliveries/1/discard/"),
        ("viewer", "/notifications/acknowledge/"),
        ("viewer", "/notifications/deliveries/1/retry/"),
        ("viewer", f"/notifications/job-mail/?{JOB}"),
        ("operator", "/notifications/settings/mail/"),
        ("operator", "/notifications/settings/channels/"),
        ("operator", "/notifications/settings/1/0/test/"),
        ("operator", "/notifications/settings/1/0/remove/"),
    ],
)
def test_too_low_a_role_is_refused(orchestrator, sign_in, role, url):
    orchestrator.define()
    assert sign_in(role).post(url).status_code == 403


@pytest.mark.parametrize("role", ["viewer", "admin"])
def test_pages_show_only_allowed_actions_and_no_credentials_or_markup(sign_in, failed, role):
    client, series = sign_in(role), Series.objects.first()
    paths = ["", f"series/{series.id}/", "settings/", f"job-mail/?{JOB}"]
    pages = "".join(client.get(f"/notifications/{path}").text for path in paths)
    assert "&lt;b&gt;disk" in pages
    assert "554 spam" in pages
    assert not any(text in pages for text in ("<b>disk", "hunter2", "t0ken"))
    for action in ("Acknowledge…", "Try again", "Discard", "Send a test", "Add a channel", "Exempt this job"):
        assert (action in pages) == (role == "admin")


@pytest.mark.parametrize(
    ("path", "status"),
    [
        (f"?type=panic&before={10**30}&open=x&workflow=%25", 200),
        (f"series/{10**30}/", 404),
        (f"acknowledge/?id={10**30}", 422),
        ("acknowledge/?series_id=x", 422),
        ("job-mail/", 404),
        ("settings/1/5/remove/", 409),
    ],
)
def test_a_bad_address_gets_an_answer(sign_in, failed, path, status):
    assert sign_in("admin").get(f"/notifications/{path}", headers={"X-Rows": f"x,²,{10**30}"}).status_code == status


def test_acknowledging_all_leaves_out_what_arose_after_the_dialog_opened(sign_in, orchestrator, failed):
    client = sign_in("operator")
    hidden = client.get("/notifications/acknowledge/?all=1&type=error").context["form"].data
    orchestrator.run(4)
    orchestrator.deliver()
    client.post("/notifications/acknowledge/", hidden.dict())
    still_open = feed.matching_series(ADA, feed.SeriesFilter(open_only=True))
    assert [(each.type, each.count) for each in still_open] == [("error", 1), ("warning", 1)]


def test_held_rows_stay_and_new_ones_are_counted(sign_in, failed):
    held = Series.objects.get(type="error").id
    page = sign_in("viewer").get("/notifications/", headers={"X-Rows": str(held)})
    assert ([row.series.id for row in page.context["rows"]], page.context["new"]) == ([held], 1)


def test_queries_do_not_grow_with_the_feed(sign_in, orchestrator, failed, django_assert_max_num_queries):
    client = sign_in("operator")
    for code in range(4, 60):
        orchestrator.run(code)
    orchestrator.deliver()
    with django_assert_max_num_queries(21):
        first = client.get("/notifications/").context
    assert len(first["rows"]) + len(client.get(f"/notifications/?before={first['older']}").context["rows"]) == 58


def test_a_test_uses_what_is_typed_and_saves_nothing(sign_in, mailbox, failed):
    mailbox.answers.clear()
    typed = {"do": "test", "on": "error", "to": "bo@example.com"}
    assert "250 queued as 1" in sign_in("operator").post(f"/notifications/job-mail/?{JOB}", typed).text
    assert (len(mailbox.to("bo@example.com")), job_mail(ADA, WORKFLOW, "load").own.to) == (1, (TO,))


def orchmon(*words):
    return CliRunner().invoke(cli, ["notifications", *words])


def test_the_commands_list_and_acknowledge(failed):
    listed = json.loads(orchmon("list", "--type", "error", "--json").stdout)
    assert [each["order"] for each in listed] == [failed[1], failed[0]]
    assert orchmon("acknowledge", str(listed[0]["id"])).stderr == "Acknowledged 1 notification.\n"
    assert orchmon("acknowledge").exit_code == 2
    assert orchmon("acknowledge", "--all").stderr == "Acknowledged 2 notifications.\n"


def test_the_test_command_tries_every_destination(orchestrator, mailbox):
    assert "no general mail and no channel" in orchmon("test").stderr
    assert "'bo@' is not a mail address" in orchmon("test", "bo@").stderr
    assert orchmon("test", TO).stdout == "ok     Mail: 250 queued as 1\n"
    for command in ("false", "true"):
        general.add_channel({"command": command}, ADA)
    result = orchmon("test")
    assert (result.exit_code, [line.split()[0] for line in result.stdout.splitlines()]) == (1, ["FAILED", "ok"])
