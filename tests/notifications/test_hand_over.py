"""An acknowledgement's comment becomes a note, and a runbook goes into the mail."""

from notifications import acknowledging
from notifications.models import Notification
from notifications.queries.feed import SeriesFilter
from orchestration.models import ErrorEntry, Note
from orchestration.queries.notes import newest_notes, notes_of_cause, notes_of_orders
from tests.notifications.orchestrator import ADA, BO
from tests.support.mail import text_of


def test_a_comment_becomes_a_note_on_the_orders_and_their_cause(orchestrator, monkeypatch):
    monkeypatch.setattr(acknowledging, "MOST_ORDERS_NOTED", 1)
    orchestrator.define()
    last = orchestrator.run(3, times=4)
    orchestrator.deliver()
    ids, (first, second, *_) = range(last - 3, last + 1), Notification.objects.order_by("id")
    acknowledging.acknowledge([first.id], ADA, " ")
    acknowledging.acknowledge([first.id], ADA, "too late")
    assert not Note.objects.exists()
    acknowledging.acknowledge([second.id], ADA, "mine")
    assert {order: note.text for order, note in newest_notes(ADA, ids).items()} == {second.order: "mine"}

    acknowledging.acknowledge_series(SeriesFilter(), BO, "disk ordered")
    assert [(note.author, note.text) for note in newest_notes(ADA, ids).values()] == [("bo", "disk ordered")] * 4
    assert [note.text for note in notes_of_orders(ADA, ids, 10)] == ["disk ordered", "mine"]
    assert len(notes_of_cause(ADA, ErrorEntry.objects.first().signature, 10)) == 1


def test_the_mail_and_the_digest_have_the_runbook(orchestrator, mailbox):
    orchestrator.define(mail={"to": "dba@example.com"}, runbook="Free <b>space</b>.\nSee https://wiki.example.com/x.")
    orchestrator.run(3, times=3)
    orchestrator.deliver(), orchestrator.deliver(after=3600)
    single, digest = mailbox.to("dba@example.com")
    for message in (single, digest):
        assert "\nRunbook: Free <b>space</b>.\nSee https://wiki.example.com/x.\n" in text_of(message)
        assert "Free &lt;b&gt;space" in text_of(message, "html")
        assert 'href="https://wiki.example.com/x"' in text_of(message, "html")
