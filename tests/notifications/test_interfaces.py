"""The API, the commands, and what each role may do on the pages."""

import json

import pytest
from click.testing import CliRunner

from console.accounts import tokens
from console.cli import cli
from console.models import User
from notifications import feed
from notifications.models import Delivery, Series
from notifications.settings import general, jobs
from orchestration.principal import Principal
from tests.notifications.bench import WORKFLOW

TO = "dba@example.com"
JOB = f"workflow={WORKFLOW}&job=load"


@pytest.fixture
def failed(bench, mailbox):
    """Two errors and a warning. The mail about the first was refused."""
    mailbox.answers["DATA"] = "554 spam"
    bench.general(channels={"url": "json://bo:hunter2@127.0.0.1/t0ken", "workflow": "none"})
    bench.define(mail={"to": TO})
    orders = [bench.run(code, text="<b>disk</b> full") for code in (3, 3, 1)]
    bench.pass_on()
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
    assert feed.unacknowledged() == 0


def test_a_delivery_is_tried_again(api, bench, mailbox, failed):
    mailbox.answers.clear()
    assert api(f"/deliveries/{Delivery.objects.get(state='refused').id}/retry", {})["state"] == "waiting"
    bench.pass_on()
    assert len(mailbox.to(TO)) == 1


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
        ("viewer", "/api/v1/job-mail"),
        ("viewer", "/notifications/acknowledge/"),
        ("viewer", "/notifications/deliveries/1/retry/"),
        ("viewer", f"/notifications/job-mail/?{JOB}"),
        ("operator", "/notifications/settings/mail/"),
        ("operator", "/notifications/settings/channels/"),
        ("operator", "/notifications/settings/1/0/test/"),
        ("operator", "/notifications/settings/1/0/remove/"),
    ],
)
def test_too_low_a_role_is_refused(bench, sign_in, role, url):
    bench.define()
    assert sign_in(role).post(url).status_code == 403


@pytest.mark.parametrize("role", ["viewer", "admin"])
def test_pages_show_only_allowed_actions_and_no_credentials_or_markup(sign_in, failed, role):
    client, series = sign_in(role), Series.objects.first()
    paths = ["", f"series/{series.id}/", "settings/", f"job-mail/?{JOB}"]
    pages = "".join(client.get(f"/notifications/{path}").text for path in paths)
    assert "&lt;b&gt;disk" in pages
    assert "554 spam" in pages
    assert not any(text in pages for text in ("<b>disk", "hunter2", "t0ken"))
    for action in ("Acknowledge…", "Try again", "Send a test", "Add a channel", "Exempt this job"):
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


def test_acknowledging_all_leaves_out_what_arose_after_the_dialog_opened(sign_in, bench, failed):
    client = sign_in("operator")
    hidden = client.get("/notifications/acknowledge/?all=1&type=error").context["form"].data
    bench.run(4)
    bench.pass_on()
    client.post("/notifications/acknowledge/", hidden.dict())
    assert [(each.type, each.count) for each in feed.series(open_only=True)] == [("error", 1), ("warning", 1)]


def test_held_rows_stay_and_new_ones_are_counted(sign_in, failed):
    held = Series.objects.get(type="error").id
    page = sign_in("viewer").get("/notifications/", headers={"X-Rows": str(held)})
    assert ([series.id for series, _ in page.context["rows"]], page.context["new"]) == ([held], 1)


def test_the_number_of_queries_does_not_grow_with_the_feed(sign_in, bench, failed, django_assert_max_num_queries):
    client = sign_in("operator")
    for code in range(4, 60):
        bench.run(code)
    bench.pass_on()
    with django_assert_max_num_queries(15):
        first = client.get("/notifications/").context
    assert len(first["rows"]) + len(client.get(f"/notifications/?before={first['older']}").context["rows"]) == 58


def test_a_test_uses_what_is_typed_and_saves_nothing(sign_in, mailbox, failed):
    mailbox.answers.clear()
    typed = {"do": "test", "on": "error", "to": "bo@example.com"}
    assert "250 queued as 1" in sign_in("operator").post(f"/notifications/job-mail/?{JOB}", typed).text
    assert (len(mailbox.to("bo@example.com")), jobs.mail_of(WORKFLOW, "load").own.to) == (1, (TO,))


def orchmon(*words):
    return CliRunner().invoke(cli, ["notifications", *words])


def test_the_commands_list_and_acknowledge(failed):
    listed = json.loads(orchmon("list", "--type", "error", "--json").stdout)
    assert [each["order"] for each in listed] == [failed[1], failed[0]]
    assert orchmon("acknowledge", str(listed[0]["id"])).stderr == "Acknowledged 1 notification.\n"
    assert orchmon("acknowledge").exit_code == 2
    assert orchmon("acknowledge", "--all").stderr == "Acknowledged 2 notifications.\n"


def test_the_test_command_tries_every_destination(bench, mailbox):
    assert "no general mail and no channel" in orchmon("test").stderr
    assert "'bo@' is not a mail address" in orchmon("test", "bo@").stderr
    assert orchmon("test", TO).stdout == "ok     Mail: 250 queued as 1\n"
    for command in ("false", "true"):
        general.add_channel({"command": command}, "ada")
    result = orchmon("test")
    assert (result.exit_code, [line.split()[0] for line in result.stdout.splitlines()]) == (1, ["FAILED", "ok"])
