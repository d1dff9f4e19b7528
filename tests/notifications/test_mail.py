"""What a mail says, and how it reaches the server."""

import socket

import pytest

from notifications import feed
from notifications.failures import Undelivered
from notifications.mail import check_server, letters, server
from notifications.models import Delivery
from notifications.outbox.retrying import try_again
from orchestration.hooks import Notice
from orchestration.language import Mail
from orchestration.store import UnitOfWork
from tests.support.mail import Mailbox, make_certificate, text_of

TO, OTHER = "dba@example.com", "dev@example.com"


def send_test():
    return letters.send_test(Mail(to=TO), "load", "ada")


@pytest.fixture(scope="module")
def certificate(tmp_path_factory):
    return make_certificate(tmp_path_factory.mktemp("tls"))


def test_a_mail_says_what_failed_and_why_and_links_to_it(bench, mailbox, settings):
    settings.BASE_URL, settings.MAIL_FROM = "https://jobs.example.com", "Büro <jobs@example.com>"
    bench.define(mail={"to": TO})
    order = bench.run(3, text="10%\r\x1b[31mPlatte voll: größer als 5 €\x1b[0m")
    bench.pass_on()
    [message] = mailbox.to(TO)
    assert (message["From"], message["Auto-Submitted"]) == ("Büro <jobs@example.com>", "auto-generated")
    for body in (text_of(message), text_of(message, "html")):
        for part in (
            "exit 3",
            "etl-1",
            "starting",
            "Platte voll: größer als 5 €",
            f"{settings.BASE_URL}/orders/{order}/",
        ):
            assert part in body
        assert "\x1b" not in body
        assert "10%\r" not in body
    assert feed.mail_sentence(order) == f"Mail went to {TO}."


@pytest.mark.parametrize("times", [1, 3])
def test_a_jobs_output_changes_neither_headers_nor_markup(bench, mailbox, times):
    bench.define(mail={"to": TO})
    bench.run(3, times=times, text=f"x\n.\nBcc: {OTHER}\n\n</pre><img src=x> {{{{ link }}}} =?utf-8?q?=0AX-Evil:_1?=")
    bench.pass_on()
    bench.pass_on(after=60)
    recipients, message = mailbox.received[-1]
    assert (recipients, message["Bcc"], message["X-Evil"]) == ([TO], None, None)
    assert "&lt;/pre&gt;&lt;img src=x&gt; {{ link }}" in text_of(message, "html")
    assert "</pre><img src=x> {{ link }}" in text_of(message)


def test_an_event_without_an_order_is_mailed(bench, mailbox):
    bench.general(mail={"to": TO})
    change = UnitOfWork()
    change.pending.notices.append(Notice("error", "Lost =?utf-8?q?=0AX-Evil:_1?=\netl-2", change.now, True))
    change.commit()
    bench.pass_on()
    [message] = mailbox.to(TO)
    assert (message["Subject"], message["X-Evil"]) == ("Lost = ?utf-8?q?=0AX-Evil:_1?= etl-2", None)
    assert "/notifications/" in text_of(message)


@pytest.mark.parametrize("scheme", ["smtp", "smtp+tls", "smtp+ssl"])
def test_each_kind_of_connection_signs_in(settings, monkeypatch, certificate, scheme):
    monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
    with Mailbox(scheme, None if scheme == "smtp" else certificate, login=("jobs@example.com", "p/w:1")) as box:
        settings.SMTP_URL = box.url.replace("//", "//jobs%40example.com:p%2Fw%3A1@")
        assert (check_server(), send_test(), server.shown()) == ("250 OK", "250 queued as 1", box.url)
        settings.SMTP_URL = box.url.replace("//", "//jobs:hunter2@")
        with pytest.raises(Undelivered, match="refused the sign-in: 535"):
            check_server()


@pytest.mark.parametrize("scheme", ["smtp+tls", "smtp+ssl"])
def test_an_unknown_certificate_is_refused(settings, certificate, scheme):
    with Mailbox(scheme, certificate) as box:
        settings.SMTP_URL = box.url
        with pytest.raises(Undelivered, match="certificate verify failed"):
            send_test()


def test_starttls_never_falls_back_to_plain_text(mailbox, settings):
    settings.SMTP_URL = mailbox.url.replace("smtp", "smtp+tls")
    with pytest.raises(Undelivered, match="STARTTLS"):
        send_test()


def test_a_silent_a_dead_and_a_missing_server_are_named(settings, monkeypatch):
    monkeypatch.setattr(server, "TIMEOUT", 0.1)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        settings.SMTP_URL = f"smtp://127.0.0.1:{silent.getsockname()[1]}"
        with pytest.raises(Undelivered, match="timed out"):
            check_server()
    with pytest.raises(Undelivered, match="Connection refused"):
        check_server()
    settings.SMTP_URL = ""
    with pytest.raises(Undelivered, match="Set ORCHMON_SMTP_URL"):
        check_server()


@pytest.mark.parametrize(("answer", "state"), [("450 greylisted", "waiting"), ("550 no such user", "refused")])
def test_a_refused_recipient_is_named_and_alone_tried_again(bench, mailbox, answer, state):
    mailbox.answers[OTHER] = answer
    bench.define(mail={"to": [TO, OTHER]})
    order = bench.run(3)
    bench.pass_on()
    mail = Delivery.objects.get()
    assert (mail.state, mail.error) == (state, f"The mail server refused {OTHER}: {answer}. The others got it.")
    assert feed.mail_sentence(order) == f"Mail has not reached {OTHER}."
    mailbox.answers.clear()
    try_again(mail.id)
    bench.pass_on()
    assert [recipients for recipients, _ in mailbox.received] == [[TO], [OTHER]]
    assert len({message["Message-ID"] for _, message in mailbox.received}) == 1


def test_a_refused_mail_does_not_hold_up_the_next(bench, mailbox):
    mailbox.answers[OTHER] = "550 no such user"
    for workflow, to in (("first", OTHER), ("second", TO)):
        bench.define(workflow, mail={"to": to})
        bench.run(3, workflow=workflow)
    bench.pass_on()
    assert (len(mailbox.to(TO)), feed.outages()) == (1, [])


def test_a_full_mailbox_does_not_slow_down_everybody_elses_mail(bench, mailbox):
    mailbox.answers[OTHER] = "452 mailbox full"
    for number in range(3):
        bench.define(f"w{number}", mail={"to": TO, "cc": OTHER})
        bench.run(3, workflow=f"w{number}")
    bench.pass_on()
    assert (len(mailbox.to(TO)), feed.outages()[0].waiting) == (3, 3)


@pytest.mark.parametrize("name", ["Acme, Inc.", "[PROD] Jobs", '"Jobs: night"'])
def test_a_senders_name_may_hold_punctuation(mailbox, settings, name):
    settings.MAIL_FROM = f"{name} <jobs@example.com>"
    send_test()
    [author] = mailbox.to(TO)[0]["From"].addresses
    assert (author.display_name, author.addr_spec) == (name.strip('"'), "jobs@example.com")


@pytest.mark.parametrize("sender", ["Night shift", "jobs@"])
def test_mail_waits_while_the_sender_is_no_address(bench, mailbox, settings, sender):
    settings.MAIL_FROM = sender
    bench.define(mail={"to": TO})
    bench.run(3)
    bench.pass_on()
    assert "ORCHMON_MAIL_FROM" in feed.outages()[0].destination.error
    with pytest.raises(Undelivered, match="ORCHMON_MAIL_FROM"):
        check_server()
    settings.MAIL_FROM = "jobs@example.com"
    bench.pass_on(after=10)
    assert len(mailbox.to(TO)) == 1
