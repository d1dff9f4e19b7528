"""Who gets mail."""

import pytest

from notifications import job_settings
from notifications.queries.settings import channel_at, job_mail
from notifications.settings import general
from notifications.settings.sentences import who_gets_mail
from orchestration.language import Mail
from orchestration.models import AuditRecord, Version
from orchestration.refusals import Invalid, NotFound, WrongState
from tests.notifications.orchestrator import ADA, BO, WORKFLOW

OPS, DEV, LEAD, AUDIT = (f"{name}@example.com" for name in ("ops", "dev", "lead", "audit"))


@pytest.mark.parametrize(
    ("own", "code", "reached"),
    [
        (None, 3, [[OPS]]),
        (None, 1, []),
        ({"to": DEV, "cc": [LEAD, DEV], "bcc": AUDIT}, 3, [[DEV, LEAD, AUDIT]]),
        ({"on": "warning", "to": DEV}, 1, [[DEV]]),
        ({"on": "success", "to": DEV}, 0, [[DEV]]),
        ({"on": "success", "to": DEV}, 3, []),
        ({"cc": LEAD}, 3, []),
        ({}, 3, []),
    ],
)
def test_a_jobs_settings_replace_the_general_ones(orchestrator, mailbox, own, code, reached):
    orchestrator.general(mail={"to": OPS})
    orchestrator.define(mail=own)
    orchestrator.run(code)
    orchestrator.deliver()
    assert [recipients for recipients, _ in mailbox.received] == reached
    assert not any(AUDIT in str(message) for _, message in mailbox.received)


def test_only_final_drops_what_is_handled(orchestrator, mailbox):
    orchestrator.define(recovery="rerun", mail={"to": DEV, "only_final": True})
    orchestrator.run(3, 0)
    order = orchestrator.run(3, 3)
    orchestrator.deliver()
    assert [message["Subject"] for message in mailbox.to(DEV)] == [f"{WORKFLOW} › load failed in order {order}"]


def test_after_failures_holds_back_short_streaks_and_their_recoveries(orchestrator, mailbox):
    orchestrator.define(mail={"on": ["error", "recovered"], "to": DEV, "after_failures": 3})
    orders = [orchestrator.run(code) for code in (3, 3, 0, 3, 3, 3, 0)]
    orchestrator.deliver()
    assert [message["Subject"].partition("load ")[2] for message in mailbox.to(DEV)] == [
        f"failed in order {orders[5]}",
        f"recovered in order {orders[6]}",
    ]


def test_a_file_overwrites_an_edit_only_if_its_own_mail_changed(orchestrator):
    def own():
        return job_mail(ADA, WORKFLOW, "load").own

    orchestrator.define(mail={"to": DEV})
    job_settings.set_mail(WORKFLOW, "load", Mail(to=LEAD), BO)
    orchestrator.define(mail={"to": DEV}, timeout=5)
    assert own() == Mail(to=LEAD)
    job_settings.set_mail(WORKFLOW, "load", None, BO)
    orchestrator.define(mail={"to": DEV}, timeout=6)
    assert own() is None
    orchestrator.define(mail={"to": OPS}, timeout=6)
    assert own() == Mail(to=OPS)
    orchestrator.define(timeout=6)
    assert own() is None
    assert Version.objects.count() == 5


@pytest.mark.parametrize(("returns_with", "own"), [({}, None), ({"mail": {"to": DEV}}, Mail(to=LEAD))])
def test_a_job_that_returns_is_compared_with_its_own_last_version(orchestrator, returns_with, own):
    orchestrator.define(mail={"to": DEV})
    job_settings.set_mail(WORKFLOW, "load", Mail(to=LEAD), BO)
    for name in ("other", "another"):
        orchestrator.apply(workflow=WORKFLOW, jobs={name: "true"}, steps=[name])
    orchestrator.define(**returns_with)
    assert job_mail(ADA, WORKFLOW, "load").own == own


def test_an_edit_is_recorded_with_its_author(orchestrator):
    orchestrator.define()
    for _ in range(2):
        job_settings.set_mail(WORKFLOW, "load", Mail(to=DEV), BO)
    assert [row.changes for row in AuditRecord.objects.filter(actor="bo", name=WORKFLOW)] == [
        {"jobs.load.mail": {"old": "The general settings.", "new": f"Mail goes to {DEV} when this job fails."}}
    ]


def test_an_unknown_job_is_named(orchestrator):
    orchestrator.define()
    with pytest.raises(NotFound, match="Did you mean 'load'"):
        job_settings.set_mail(WORKFLOW, "lod", None, BO)


def test_general_edits_keep_the_rest_of_the_document(orchestrator):
    orchestrator.general(channels=[{"url": {"secret": "SLACK"}, "on": "error"}])
    general.set_mail(Mail(on=[], to=OPS), BO)
    general.add_channel({"command": "echo 'on: no' # 0030"}, BO)
    assert [each.written() for each in general.stored().channels] == [
        {"url": {"secret": "SLACK"}, "on": ["error"]},
        {"command": "echo 'on: no' # 0030"},
    ]
    with pytest.raises(WrongState):
        channel_at(ADA, 0, version=2)
    general.remove_channel(channel_at(ADA, 0, version=3), BO)
    assert [each.kind for each in general.stored().channels] == ["command"]
    assert general.stored().mail == Mail(on=[], to=OPS)


def test_a_bad_channel_is_refused_without_its_password(orchestrator):
    with pytest.raises(Invalid, match="a queue is written like") as refusal:
        general.add_channel({"queue": "amqp://bo:hunter2@mq"}, BO)
    assert "hunter2" not in str(refusal.value)


@pytest.mark.parametrize(
    ("mail", "sentence"),
    [
        (None, "Nobody gets mail."),
        (Mail(cc=LEAD), "Nobody gets mail, because To is empty."),
        (Mail(on=[], to=DEV), "Nobody gets mail, because no event is chosen."),
        (
            Mail(on=["recovered", "error"], to=[DEV, OPS], bcc=AUDIT, only_final=True, after_failures=3),
            f"Mail goes to {DEV} and {OPS} when this job fails 3 times in a row with nothing automatic to follow"
            f" or recovers, with a blind copy to {AUDIT}.",
        ),
    ],
)
def test_a_sentence_says_who_gets_mail_and_when(mail, sentence):
    assert who_gets_mail(mail) == sentence
