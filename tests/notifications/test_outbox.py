import socket
import threading

import pytest

from notifications import apps, feed, routing
from notifications.models import Delivery, Destination
from notifications.outbox import dispatch, leases
from notifications.outbox.courier import Courier
from notifications.outbox.retrying import try_again
from orchestration.db import time
from orchestration.refusals import NotFound, WrongState
from tests.support.waiting import PATIENCE, until

TO = "dba@example.com"


@pytest.fixture
def failed(bench):
    bench.define(mail={"to": TO})
    bench.run(3)
    routing.route()


def test_a_failed_delivery_is_tried_soon_and_then_less_often(bench, mailbox, failed):
    mailbox.answers["MAIL"], waits = "451 try later", []
    for _ in range(10):
        bench.pass_on(after=waits[-1] if waits else 0)
        mail = Delivery.objects.get()
        waits.append((mail.due_at - time.now()).total_seconds())
    assert waits == [2, 4, 8, 16, 32, 64, 128, 256, 300, 300]
    [outage] = feed.outages()
    assert (outage.waiting, outage.destination.error) == (1, "The mail server answered: 451 try later")
    mailbox.answers.clear()
    try_again(outage.next.id)
    bench.pass_on()
    assert (len(mailbox.to(TO)), feed.outages(), Delivery.objects.get().error) == (1, [], "")


def test_only_what_is_unsent_can_be_tried_again(bench, mailbox, failed):
    bench.pass_on()
    with pytest.raises(WrongState, match="is sent"):
        try_again(Delivery.objects.get().id)
    with pytest.raises(NotFound):
        try_again(10**30)


def test_a_leased_destination_is_left_alone_until_the_lease_lapses(bench, mailbox, settings, failed):
    settings.LEASE_SECONDS = 1000
    assert leases.take(Destination.MAIL, "crashed", 5)
    assert not leases.take(Destination.MAIL, "second", 5)
    bench.pass_on(after=900)
    assert mailbox.to(TO) == []
    bench.pass_on(after=101)
    assert len(mailbox.to(TO)) == 1
    assert not leases.report(Destination.MAIL, "crashed", {}, leaving=False)


def test_a_courier_stops_before_its_lease_can_lapse(settings):
    courier, done = Courier("somewhere"), []

    def freeze():
        courier.renewed -= settings.LEASE_SECONDS

    courier.errands = {1: freeze, 2: lambda: done.append(2)}
    courier.run()
    assert (courier.outcomes, done) == ([(1, None)], [])


@pytest.fixture
def gate(bench, tmp_path):
    """Two messages, of which the first is in the hands of a command that ends once this file exists."""
    bench.general(channels={"command": f"cd {tmp_path}; cat >> taken; until [ -e gate ]; do sleep 0.02; done"})
    bench.define()
    bench.run(3, times=2)
    apps.pass_on()
    until((tmp_path / "taken").exists)
    yield tmp_path / "gate"
    (tmp_path / "gate").touch()


def states():
    return list(Delivery.objects.order_by("id").values_list("state", flat=True))


def test_a_stopping_worker_finishes_the_message_in_flight_and_frees_the_destination(gate, monkeypatch):
    monkeypatch.setattr(dispatch, "_stopping", threading.Event())
    monkeypatch.setattr(dispatch, "LAST_WAIT", PATIENCE)
    [courier] = dispatch._couriers.values()
    threading.Thread(target=lambda: until(lambda: courier.recalled) and gate.touch()).start()
    apps.wind_down()
    assert not apps.pass_on()
    assert (states(), leases.due()) == (["sent", "waiting"], [courier.destination])


def test_a_courier_that_is_stuck_is_left_behind(gate, monkeypatch):
    monkeypatch.setattr("notifications.outbox.courier.STUCK", 0)
    apps.pass_on()
    assert (feed.outages()[0].destination.error, dispatch._couriers) == ("It was given up after 0 s.", {})


def test_a_hanging_mail_server_holds_up_no_channel(bench, settings, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        settings.SMTP_URL = f"smtp://127.0.0.1:{silent.getsockname()[1]}"
        bench.general(mail={"to": TO}, channels={"log_file": str(tmp_path / "alerts")})
        bench.define()
        for count in (1, 2):
            bench.run(3)
            until(lambda count=count: not apps.pass_on() and Delivery.objects.filter(state="sent").count() == count)
        assert dispatch._couriers[Destination.MAIL].is_alive()
    bench.pass_on()
    assert "cannot be used" in feed.outages()[0].destination.error


def test_a_message_that_always_fails_does_not_block_those_behind_it(bench, tmp_path):
    bench.general(channels={"command": f"grep -v poison >> {tmp_path}/taken"})
    bench.define()
    bench.run(3, text="poison")
    bench.run(3)
    bench.pass_on()
    bench.pass_on(after=10)
    bench.pass_on(after=10)
    assert states() == ["waiting", "sent"]


def test_messages_for_a_removed_channel_are_dropped(bench, tmp_path):
    bench.general(channels={"log_file": str(tmp_path / "missing/alerts")})
    bench.define()
    bench.run(3)
    bench.pass_on()
    bench.general()
    bench.pass_on(after=10)
    assert (Delivery.objects.get().state, feed.outages()) == ("dropped", [])
    assert Destination.objects.get().failures == 0  # which `doctor` and /metrics go by


def test_an_idle_round_writes_nothing(bench, mailbox, failed, django_assert_num_queries):
    bench.pass_on()
    with django_assert_num_queries(0):  # which does not count the two looks in plain SQL
        assert not apps.pass_on()
