"""What a mail says, and how it reaches the server."""

import email
import socket
from email.header import decode_header, make_header

import pytest

from notifications.failures import DeliveryError
from notifications.mail import messages, server
from notifications.mail.server import check_server
from notifications.models import Delivery
from notifications.outbox.retrying import try_again
from notifications.queries.deliveries import mail_sentence, problems
from orchestration.hooks import Notice
from orchestration.language import Mail
from orchestration.store import UnitOfWork
from tests.notifications.orchestrator import ADA
from tests.support.mail import Mailbox, make_certificate, text_of

TO, OTHER = "dba@example.com", "dev@example.com"


def send_test():
    return messages.send_test(Mail(to=TO), "load", ADA)


@pytest.fixture(scope="module")
def certificate(tmp_path_factory):
    return make_certificate(tmp_path_factory.mktemp("tls"))


def test_a_mail_says_what_failed_and_why_and_links_to_it(orchestrator, mailbox, settings):
    settings.BASE_URL, settings.MAIL_FROM = "https://jobs.example.com", "Büro <jobs@example.com>"
    orchestrator.define(mail={"to": TO})
    order = orchestrator.run(3, text="10%\r\x1b[31mPlatte voll: größer als 5 €\x1b[0m")
    orchestrator.deliver()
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
    assert mail_sentence(ADA, order) == f"Mail went to {TO}."


@pytest.mark.parametrize("times", [1, 3])
def test_a_jobs_output_changes_neither_headers_nor_markup(orchestrator, mailbox, times):
    orchestrator.define(mail={"to": TO})
    orchestrator.run(
        3, times=times, text=f"x\n.\nBcc: {OTHER}\n\n</pre><img src=x> {{{{ link }}}} =?utf-8?q?=0AX-Evil:_1?="
    )
    orchestrator.deliver()
    orchestrator.deliver(after=60)
    recipients, message = mailbox.received[-1]
    assert (recipients, message["Bcc"], message["X-Evil"]) == ([TO], None, None)
    assert "&lt;/pre&gt;&lt;img src=x&gt; {{ link }}" in text_of(message, "html")
    assert "</pre><img src=x> {{ link }}" in text_of(message)


def test_an_event_without_an_order_is_mailed(orchestrator, mailbox):
    orchestrator.general(mail={"to": TO})
    unit = UnitOfWork()
    unit.pending.notices.append(Notice("error", "Lost =?utf-8?q?=0AX-Evil:_1?=\netl-2", unit.now, True))
    unit.commit()
    orchestrator.deliver()
    [message] = mailbox.to(TO)
    assert (message["Subject"], message["X-Evil"]) == ("Lost = ?utf-8?q?=0AX-Evil:_1?= etl-2", None)
    assert "/notifications/" in text_of(message)


@pytest.mark.parametrize("scheme", ["smtp", "smtp+tls", "smtp+ssl"])
def test_each_kind_of_connection_signs_in(settings, monkeypatch, certificate, scheme):
    monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
    with Mailbox(scheme, None if scheme == "smtp" else certificate, login=("jobs@example.com", "p/w:1")) as box:
        settings.SMTP_URL = box.url.replace("//", "//jobs%40example.com:p%2Fw%3A1@")
        assert (check_server(), send_test(), server.shown_server()) == ("250 OK", "250 queued as 1", box.url)
        settings.SMTP_URL = box.url.replace("//", "//jobs:hunter2@")
        with pytest.raises(DeliveryError, match="refused the sign-in: 535"):
            check_server()


@pytest.mark.parametrize("scheme", ["smtp+tls", "smtp+ssl"])
def test_an_unknown_certificate_is_refused(settings, certificate, scheme):
    with Mailbox(scheme, certificate) as box:
        settings.SMTP_URL = box.url
        with pytest.raises(DeliveryError, match="certificate verify failed"):
            send_test()


def test_starttls_never_falls_back_to_plain_text(mailbox, settings):
    settings.SMTP_URL = mailbox.url.replace("smtp", "smtp+tls")
    with pytest.raises(DeliveryError, match="STARTTLS"):
        send_test()


def test_a_silent_a_dead_and_a_missing_server_are_named(settings, monkeypatch):
    monkeypatch.setattr(server, "TIMEOUT", 0.1)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        settings.SMTP_URL = f"smtp://127.0.0.1:{silent.getsockname()[1]}"
        with pytest.raises(DeliveryError, match="timed out"):
            check_server()
    with pytest.raises(DeliveryError, match="Connection refused"):
        check_server()
    settings.SMTP_URL = ""
    with pytest.raises(DeliveryError, match="Set ORCHMON_SMTP_URL"):
        check_server()


@pytest.mark.parametrize(("answer", "state"), [("450 greylisted", "waiting"), ("550 no such user", "refused")])
def test_a_refused_recipient_is_named_and_alone_tried_again(orchestrator, mailbox, answer, state):
    mailbox.answers[OTHER] = answer
    orchestrator.define(mail={"to": [TO, OTHER]})
    order = orchestrator.run(3)
    orchestrator.deliver()
    mail = Delivery.objects.get()
    assert (mail.state, mail.error) == (state, f"The mail server refused {OTHER}: {answer}. The others got it.")
    assert mail_sentence(ADA, order) == f"Mail has not reached {OTHER}."
    mailbox.answers.clear()
    try_again(mail.id, ADA)
    orchestrator.deliver()
    assert [recipients for recipients, _ in mailbox.received] == [[TO], [OTHER]]
    assert len({message["Message-ID"] for _, message in mailbox.received}) == 1


def test_a_refused_mail_does_not_hold_up_the_next(orchestrator, mailbox):
    mailbox.answers[OTHER] = "550 no such user"
    for workflow, to in (("first", OTHER), ("second", TO)):
        orchestrator.define(workflow, mail={"to": to})
        orchestrator.run(3, workflow=workflow)
    orchestrator.deliver()
    assert (len(mailbox.to(TO)), [problem.refused for problem in problems(ADA)]) == (1, [True])


def test_a_full_mailbox_does_not_slow_down_everybody_elses_mail(orchestrator, mailbox):
    mailbox.answers[OTHER] = "452 mailbox full"
    for number in range(3):
        orchestrator.define(f"w{number}", mail={"to": TO, "cc": OTHER})
        orchestrator.run(3, workflow=f"w{number}")
    orchestrator.deliver()
    assert (len(mailbox.to(TO)), problems(ADA)[0].count) == (3, 3)


@pytest.mark.parametrize(
    "name", ["Acme, Inc.", "[PROD] Jobs", '"Jobs: night"', "Müller, Söhne", "Jobs, night shift, " * 6 + "Inc."]
)
def test_a_senders_name_may_hold_punctuation(mailbox, settings, name):
    settings.MAIL_FROM = f"{name} <jobs@example.com>"
    send_test()
    [author] = mailbox.to(TO)[0]["From"].addresses
    assert (author.display_name, author.addr_spec) == (name.strip('"'), "jobs@example.com")


@pytest.mark.parametrize("sender", ["Night shift", "jobs@"])
def test_mail_waits_while_the_sender_is_no_address(orchestrator, mailbox, settings, sender):
    settings.MAIL_FROM = sender
    orchestrator.define(mail={"to": TO})
    orchestrator.run(3)
    orchestrator.deliver()
    assert "ORCHMON_MAIL_FROM" in problems(ADA)[0].error
    with pytest.raises(DeliveryError, match="ORCHMON_MAIL_FROM"):
        check_server()
    settings.MAIL_FROM = "jobs@example.com"
    orchestrator.deliver(after=10)
    assert len(mailbox.to(TO)) == 1


@pytest.mark.parametrize("words", range(1, 14, 2))
def test_long_headers_that_are_not_ascii_arrive_as_they_were_written(mailbox, settings, words):
    name = " ".join(["Größe, Bär", "Übertrag", "日次 処理", "für"] * 4).rsplit(" ", words)[0]
    settings.MAIL_FROM = f"{name} <jobs@example.com>"
    messages.send_test(Mail(to=TO), name, ADA)
    [message], [raw] = mailbox.to(TO), mailbox.raw
    assert (message["Subject"], len(message["From"].addresses)) == (f"A test of the mail for {name}", 1)
    # Python's newer parser adds spaces between the encoded words of a name, against RFC 2047.
    assert str(make_header(decode_header(email.message_from_bytes(raw)["From"]))) == settings.MAIL_FROM
    assert max(map(len, raw.split(b"\r\n"))) < 100
    assert (raw.isascii(), raw.count(b"\n")) == (True, raw.count(b"\r\n"))


@pytest.mark.parametrize(
    ("stage", "answer", "state"),
    [
        ("MAIL", "550 5.4.5 Daily user sending limit exceeded", "waiting"),
        (TO, "550 5.4.5 Daily user sending quota exceeded", "waiting"),
        (TO, "552 Too many recipients", "waiting"),
        (TO, "552 5.2.2 The mailbox is full", "waiting"),
        (TO, "530 5.7.0 Authentication required", "waiting"),
        (TO, "550 5.1.1 No such user", "refused"),
        (TO, "552 5.3.4 Message size exceeds fixed limit", "refused"),
        ("DATA", "550 5.4.5 Daily user sending limit exceeded", "waiting"),
        ("DATA", "554 5.2.0 STOREDRV.Submission.Exception:SubmissionQuotaExceededException", "waiting"),
        ("DATA", "451 4.3.0 Local error", "waiting"),
        ("DATA", "552 Message too large", "refused"),
        ("DATA", "554 5.7.1 Spam", "refused"),
        ("BEFORE DATA", "554 5.7.1 Transaction failed", "refused"),
        ("BEFORE DATA", "550 5.4.5 Daily user sending limit exceeded", "waiting"),
    ],
)
def test_a_refusal_is_tried_again_by_itself_only_if_it_can_clear(orchestrator, mailbox, stage, answer, state):
    mailbox.answers[stage] = answer
    orchestrator.define(mail={"to": TO})
    orchestrator.run(3)
    orchestrator.deliver()
    [problem] = problems(ADA)
    assert (problem.latest.state, answer in problem.error) == (state, True)
    mailbox.answers.clear()
    orchestrator.deliver(after=300)
    assert len(mailbox.to(TO)) == (state == "waiting")


@pytest.mark.parametrize("stage", ["RCPT", "DATA"])
def test_a_mail_with_too_many_recipients_reaches_each_of_them_once(orchestrator, mailbox, stage):
    mailbox.most_recipients[stage], everyone = 2, [f"user{number}@example.com" for number in range(5)]
    orchestrator.define(mail={"to": everyone})
    orchestrator.run(3)
    for _ in range(3):
        orchestrator.deliver(after=10)
    assert ([len(mailbox.to(address)) for address in everyone], problems(ADA)) == ([1] * 5, [])


def test_trying_again_sends_every_refused_mail_to_the_corrected_address(orchestrator, mailbox):
    mailbox.answers["typo@example.com"] = "550 no such user"
    orchestrator.general(mail={"to": [TO, "typo@example.com"]})
    for number in range(3):
        orchestrator.define(f"w{number}")
        orchestrator.run(3, workflow=f"w{number}")
    orchestrator.deliver()
    [problem] = problems(ADA)
    assert (problem.refused, problem.count) == (True, 3)
    orchestrator.general(mail={"to": [TO, OTHER]})
    try_again(problem.latest.id, ADA)
    orchestrator.deliver()
    assert (len(mailbox.to(TO)), len(mailbox.to(OTHER)), problems(ADA)) == (3, 3, [])


def test_a_mail_counts_as_sent_once_its_refused_address_is_removed(orchestrator, mailbox):
    mailbox.answers[OTHER] = "550 no such user"
    orchestrator.define(mail={"to": [TO, OTHER]})
    order = orchestrator.run(3)
    orchestrator.deliver()
    orchestrator.define(mail={"to": TO})
    try_again(Delivery.objects.get().id, ADA)
    orchestrator.deliver()
    assert (len(mailbox.received), mail_sentence(ADA, order), problems(ADA)) == (1, f"Mail went to {TO}.", [])
