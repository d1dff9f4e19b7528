import re
from datetime import UTC, datetime, timedelta

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from notifications.digests import next_message
from notifications.models import Delivery
from notifications.queries.deliveries import mail_sentence
from orchestration.operations import rules, waits
from tests.notifications.orchestrator import ADA, WORKFLOW
from tests.support.mail import text_of

TO = "dba@example.com"
START = datetime(2027, 1, 1, tzinfo=UTC)


def mail_times(failures):
    """Returns the seconds at which mail goes for failures at these seconds, if the server takes each when it is due."""
    mails = []
    for now in (START + timedelta(seconds=second) for second in sorted(failures)):
        if mails and mails[-1].planned_at <= now:
            mails[-1].state, mails[-1].due_at = Delivery.State.SENT, None
        if not mails or mails[-1].state != Delivery.State.COLLECTING:
            mails.append(next_message(mails[-1] if mails else None, now))
    return [(mail.planned_at - START).total_seconds() for mail in mails]


def accounted_for(message):
    return sum(int(count.replace(",", "")) for count in re.findall(r"^([\d,]+) × ", text_of(message), re.M)) or 1


def test_the_window_doubles_up_to_half_an_hour():
    assert mail_times(range(0, 7000, 10)) == [0, 60, 180, 420, 900, 1860, 3660, 5460, 7260]


def test_after_a_quiet_time_the_first_mail_goes_at_once_and_the_window_is_small_again():
    assert mail_times([0, 1, 61, 5000, 5001]) == [0, 60, 180, 5000, 5060]


@settings(derandomize=True, max_examples=200, deadline=None, database=None)
@given(st.lists(st.tuples(st.integers(0, 3600), st.integers(0, 1000)), max_size=25))
@example([(start, 10) for start in range(0, 3600, 190)])
@example([(0, 400), (2710, 900)])
def test_an_hour_of_failures_in_any_bursts_makes_at_most_ten_mails(bursts):
    failures = [second for start, length in bursts for second in range(start, min(start + length, 3600), 5)]
    assert len(mail_times(failures)) <= 10


def test_3000_failures_in_an_hour_are_all_accounted_for(orchestrator, mailbox):
    orchestrator.define(mail={"to": TO})
    for turn in range(30):
        orchestrator.run(3, times=90, text=f"Connection refused for order_{turn}.xml")
        orchestrator.run(4, times=10, text="HTTP 503")
        orchestrator.deliver()
        orchestrator.deliver(after=120)
    orchestrator.deliver(after=1800)
    assert len(mailbox.to(TO)) <= 10
    assert sum(map(accounted_for, mailbox.to(TO))) == 3000
    assert "89 × Connection refused for order_0.xml" in text_of(mailbox.to(TO)[1])
    assert "10 × HTTP 503" in text_of(mailbox.to(TO)[1])


def test_causes_beyond_those_listed_are_counted(orchestrator, mailbox):
    orchestrator.define(mail={"to": TO})
    for code in range(2, 30):
        orchestrator.run(code)
    orchestrator.deliver()
    orchestrator.deliver(after=60)
    assert "7 × other causes" in text_of(mailbox.to(TO)[1])
    assert sum(map(accounted_for, mailbox.to(TO))) == 28


def test_a_final_error_does_not_wait_behind_handled_ones(orchestrator, mailbox):
    orchestrator.define(recovery="rerun for 2 attempts", mail={"to": TO})
    orchestrator.run(3, 3, 3)
    orchestrator.deliver()
    assert ["Nothing automatic follows." in text_of(message) for message in mailbox.to(TO)] == [False, True]


@pytest.mark.parametrize("url", ["", "smtp://127.0.0.1:{port}"])
def test_mail_that_cannot_go_does_not_pile_up(orchestrator, mailbox, settings, url):
    settings.SMTP_URL, mailbox.answers["MAIL"] = url.format(port=mailbox.port), "451 later"
    orchestrator.define(mail={"to": TO})
    for _ in range(20):
        orchestrator.run(3)
        orchestrator.deliver(after=60)
    settings.SMTP_URL, mailbox.answers = mailbox.url, {}
    orchestrator.deliver(after=1800)
    assert len(mailbox.to(TO)) <= 6
    assert sum(map(accounted_for, mailbox.to(TO))) == 20


def test_a_digest_shows_only_what_the_texts_of_a_cause_share(orchestrator, mailbox):
    orchestrator.define(mail={"to": TO})
    for number in range(4):
        orchestrator.run(3, text=f"10.0.0.5 refused order_{number}.xml")
    orchestrator.deliver()
    orchestrator.deliver(after=60)
    assert "3 × 10.0.0.5 refused order_*.xml" in text_of(mailbox.to(TO)[1])


def test_a_missed_deadline_does_not_wait_in_the_digest_of_another_error(orchestrator, mailbox):
    orchestrator.general(mail={"to": TO})
    orchestrator.apply(workflow=WORKFLOW, deadline="5s", steps=[{"fail": "no input"}])
    orchestrator.run()
    orchestrator.deliver()
    orchestrator.seconds_ahead += 6
    waits.end_due_waits()
    orchestrator.deliver()
    assert ["deadline" in text_of(message) for message in mailbox.to(TO)] == [False, True]


def test_a_digest_that_is_being_gathered_goes_to_the_current_recipients(orchestrator, mailbox):
    orchestrator.define(mail={"to": TO})
    order = orchestrator.run(3, times=3)
    orchestrator.deliver()
    orchestrator.define(mail={"to": "new@example.com"})
    assert mail_sentence(ADA, order) == "It will be in the next digest to new@example.com."
    orchestrator.deliver(after=60)
    assert [(recipients, message["To"]) for recipients, message in mailbox.received] == [
        ([TO], TO),
        (["new@example.com"], "new@example.com"),
    ]


def test_a_digest_is_dropped_when_nobody_wants_it_any_more(orchestrator, mailbox):
    orchestrator.define(mail={"to": TO})
    orchestrator.run(3, times=3)
    orchestrator.deliver()
    orchestrator.define()
    orchestrator.deliver(after=60)
    assert (len(mailbox.received), Delivery.objects.latest("id").state) == (1, "dropped")


WATCHED, UNWATCHED = "The rule disks is watching, and will try to restart the order.", "Nothing automatic follows."


@pytest.fixture
def rule(orchestrator):
    orchestrator.define(mail={"to": TO})
    orchestrator.apply(restart_rule="disks", match={"text": "disk"}, limit=1)


def what_follows(mailbox):
    return [text_of(message).splitlines()[1] for message in mailbox.to(TO)]


def test_a_mail_names_the_rule_that_watches_its_failure(orchestrator, mailbox, rule):
    orchestrator.run(3, text="disk full")
    orchestrator.run(4, text="no such table")
    orchestrator.deliver()
    assert what_follows(mailbox) == [WATCHED, UNWATCHED]


def test_a_paused_rule_is_not_named(orchestrator, mailbox, rule):
    rules.pause("disks", ADA)
    orchestrator.run(3)
    orchestrator.deliver()
    assert what_follows(mailbox) == [UNWATCHED]


def test_a_rule_is_named_if_it_was_quicker_than_the_mail_and_not_after_its_limit(orchestrator, mailbox, rule):
    orchestrator.run(3)
    rules.run_due(["default"], start_probe=None)
    orchestrator.deliver()
    orchestrator.seconds_ahead += 1
    orchestrator.finish_runs(3)
    orchestrator.deliver()
    assert what_follows(mailbox) == [WATCHED, UNWATCHED]
