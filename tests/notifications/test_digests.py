import re
from datetime import UTC, datetime, timedelta

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from notifications.mail.digests import following
from notifications.models import Delivery
from tests.support.mail import text_of

TO = "dba@example.com"
START = datetime(2027, 1, 1, tzinfo=UTC)


def mail_times(failures):
    """The seconds at which mail goes for failures at these seconds, if the server takes each when it is due."""
    mails = []
    for now in (START + timedelta(seconds=second) for second in sorted(failures)):
        if mails and mails[-1].planned_at <= now:
            mails[-1].state, mails[-1].due_at = Delivery.State.SENT, None
        if not mails or mails[-1].state != Delivery.State.COLLECTING:
            mails.append(following(mails[-1] if mails else None, now))
    return [(mail.planned_at - START).total_seconds() for mail in mails]


def accounted_for(message):
    return sum(int(count.replace(",", "")) for count in re.findall(r"^([\d,]+) × ", text_of(message), re.M)) or 1


def test_the_window_doubles_up_to_half_an_hour():
    assert mail_times(range(0, 7000, 10)) == [0, 60, 180, 420, 900, 1860, 3660, 5460, 7260]


def test_after_a_calm_the_first_mail_goes_at_once_and_the_window_is_small_again():
    assert mail_times([0, 1, 61, 5000, 5001]) == [0, 60, 180, 5000, 5060]


@settings(derandomize=True, max_examples=200, deadline=None, database=None)
@given(st.lists(st.tuples(st.integers(0, 3600), st.integers(0, 1000)), max_size=25))
@example([(start, 10) for start in range(0, 3600, 190)])
@example([(0, 400), (2710, 900)])
def test_an_hour_of_failures_in_any_bursts_makes_at_most_ten_mails(bursts):
    failures = [second for start, length in bursts for second in range(start, min(start + length, 3600), 5)]
    assert len(mail_times(failures)) <= 10


def test_3000_failures_in_an_hour_are_all_accounted_for(bench, mailbox):
    bench.define(mail={"to": TO})
    for turn in range(30):
        bench.run(3, times=90, text=f"Connection refused for order_{turn}.xml")
        bench.run(4, times=10, text="HTTP 503")
        bench.pass_on()
        bench.pass_on(after=120)
    bench.pass_on(after=1800)
    assert len(mailbox.to(TO)) <= 10
    assert sum(map(accounted_for, mailbox.to(TO))) == 3000
    assert "89 × Connection refused for order_0.xml" in text_of(mailbox.to(TO)[1])
    assert "10 × HTTP 503" in text_of(mailbox.to(TO)[1])


def test_causes_beyond_those_listed_are_counted(bench, mailbox):
    bench.define(mail={"to": TO})
    for code in range(2, 30):
        bench.run(code)
    bench.pass_on()
    bench.pass_on(after=60)
    assert "7 × other causes" in text_of(mailbox.to(TO)[1])
    assert sum(map(accounted_for, mailbox.to(TO))) == 28


def test_a_final_error_does_not_wait_behind_handled_ones(bench, mailbox):
    bench.define(recovery="rerun for 2 attempts", mail={"to": TO})
    bench.run(3, 3, 3)
    bench.pass_on()
    assert ["Nothing automatic follows." in text_of(message) for message in mailbox.to(TO)] == [False, True]


@pytest.mark.parametrize("url", ["", "smtp://127.0.0.1:{port}"])
def test_mail_that_cannot_go_does_not_pile_up(bench, mailbox, settings, url):
    settings.SMTP_URL, mailbox.answers["MAIL"] = url.format(port=mailbox.port), "451 later"
    bench.define(mail={"to": TO})
    for _ in range(20):
        bench.run(3)
        bench.pass_on(after=60)
    settings.SMTP_URL, mailbox.answers = mailbox.url, {}
    bench.pass_on(after=1800)
    assert len(mailbox.to(TO)) <= 6
    assert sum(map(accounted_for, mailbox.to(TO))) == 20
