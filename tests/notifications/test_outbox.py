import socket
import threading

import pytest

from notifications import apps, routing
from notifications.models import Delivery, Destination
from notifications.outbox import dispatch, leases
from notifications.outbox.retrying import try_again
from notifications.outbox.sender import Sender
from notifications.queries.deliveries import problems
from orchestration.db import time
from orchestration.refusals import NotFound, WrongState
from tests.notifications.orchestrator import ADA
from tests.support.waiting import PATIENCE, until

TO = "dba@example.com"


@pytest.fixture
def failed(orchestrator):
    orchestrator.define(mail={"to": TO})
    orchestrator.run(3)
    routing.route()


def test_a_failed_delivery_is_tried_soon_and_then_less_often(orchestrator, mailbox, failed):
    mailbox.answers["MAIL"], waits = "451 try later", []
    for _ in range(10):
        orchestrator.deliver(after=waits[-1] if waits else 0)
        mail = Delivery.objects.get()
        waits.append((mail.due_at - time.now()).total_seconds())
    assert waits == [2, 4, 8, 16, 32, 64, 128, 256, 300, 300]
    [problem] = problems(ADA)
    assert (problem.count, problem.error) == (1, "The mail server answered: 451 try later")
    mailbox.answers.clear()
    try_again(problem.latest.id, ADA)
    orchestrator.deliver()
    assert (len(mailbox.to(TO)), problems(ADA), Delivery.objects.get().error) == (1, [], "")


def test_only_what_is_unsent_can_be_tried_again(orchestrator, mailbox, failed):
    orchestrator.deliver()
    with pytest.raises(WrongState, match="is sent"):
        try_again(Delivery.objects.get().id, ADA)
    with pytest.raises(NotFound):
        try_again(10**30, ADA)


def test_a_leased_destination_is_left_alone_until_the_lease_lapses(orchestrator, mailbox, settings, failed):
    settings.LEASE_SECONDS = 1000
    assert leases.take(Destination.MAIL, "crashed", 5)
    assert not leases.take(Destination.MAIL, "second", 5)
    orchestrator.deliver(after=900)
    assert mailbox.to(TO) == []
    orchestrator.deliver(after=101)
    assert len(mailbox.to(TO)) == 1
    assert not leases.report(Destination.MAIL, "crashed", {}, release=False)


def test_a_sender_stops_before_its_lease_can_lapse(settings):
    sender, done = Sender("somewhere"), []

    def freeze():
        sender.lease_renewed_at -= settings.LEASE_SECONDS

    sender.tasks = {1: freeze, 2: lambda: done.append(2)}
    sender.run()
    assert (sender.unsaved_results, done) == ([(1, None)], [])


@pytest.fixture
def release_file(orchestrator, tmp_path):
    """Queues two messages. The command that has the first one ends when the returned file exists."""
    orchestrator.general(channels={"command": f"cd {tmp_path}; cat >> taken; until [ -e go ]; do sleep 0.02; done"})
    orchestrator.define()
    orchestrator.run(3, times=2)
    apps.route_and_send()
    until((tmp_path / "taken").exists)
    yield tmp_path / "go"
    (tmp_path / "go").touch()


def states():
    return list(Delivery.objects.order_by("id").values_list("state", flat=True))


def test_a_stopping_worker_finishes_the_message_in_flight_and_frees_the_destination(release_file, monkeypatch):
    monkeypatch.setattr(dispatch, "_stopping", threading.Event())
    monkeypatch.setattr(dispatch, "STOP_SECONDS", PATIENCE)
    [sender] = dispatch._senders.values()
    threading.Thread(target=lambda: until(lambda: sender.stop_requested) and release_file.touch()).start()
    apps.stop_sending()
    assert not apps.route_and_send()
    assert (states(), leases.due()) == (["sent", "waiting"], [sender.destination])


def test_a_sender_that_is_stuck_is_left_behind(release_file, monkeypatch):
    monkeypatch.setattr("notifications.outbox.sender.STUCK_SECONDS", 0)
    apps.route_and_send()
    assert (problems(ADA)[0].error, dispatch._senders) == ("It was given up after 0 s.", {})


def test_a_hanging_mail_server_holds_up_no_channel(orchestrator, settings, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        settings.SMTP_URL = f"smtp://127.0.0.1:{silent.getsockname()[1]}"
        orchestrator.general(mail={"to": TO}, channels={"log_file": str(tmp_path / "alerts")})
        orchestrator.define()
        for count in (1, 2):
            orchestrator.run(3)
            until(
                lambda count=count: not apps.route_and_send() and Delivery.objects.filter(state="sent").count() == count
            )
        assert dispatch._senders[Destination.MAIL].is_alive()
    orchestrator.deliver()
    assert "cannot be used" in problems(ADA)[0].error


def test_a_message_that_always_fails_does_not_block_those_behind_it(orchestrator, tmp_path):
    orchestrator.general(channels={"command": f"grep -v poison >> {tmp_path}/taken"})
    orchestrator.define()
    orchestrator.run(3, text="poison")
    orchestrator.run(3)
    orchestrator.deliver()
    orchestrator.deliver(after=10)
    orchestrator.deliver(after=10)
    assert states() == ["waiting", "sent"]


def test_messages_for_a_removed_channel_are_dropped(orchestrator, tmp_path):
    orchestrator.general(channels={"log_file": str(tmp_path / "missing/alerts")})
    orchestrator.define()
    orchestrator.run(3)
    orchestrator.deliver()
    orchestrator.general()
    assert problems(ADA) == []
    orchestrator.deliver(after=10)
    assert (Delivery.objects.get().state, problems(ADA)) == ("dropped", [])


def test_waiting_messages_follow_a_corrected_target_and_no_other_channel_gets_them_twice(
    orchestrator, tmp_path, monkeypatch
):
    monkeypatch.setattr(routing, "BATCH_SIZE", 2)
    wrong, right, other, unasked = (tmp_path / name for name in ("missing/alerts", "right", "other", "unasked"))
    orchestrator.general(channels=[{"log_file": str(wrong)}, {"log_file": str(other)}])
    orchestrator.define()
    orchestrator.run(3, times=5)
    orchestrator.deliver()
    channels = [{"log_file": str(right)}, {"log_file": str(other)}, {"log_file": str(unasked), "workflow": "hr/*"}]
    orchestrator.general(channels=channels)
    orchestrator.deliver(after=10)
    assert len(other.read_text().splitlines()) == 5
    assert sorted(right.read_text().splitlines()) == sorted(other.read_text().splitlines())
    assert (unasked.exists(), problems(ADA), Delivery.objects.filter(due_at__isnull=False).count()) == (False, [], 0)


def test_an_idle_round_only_looks(orchestrator, mailbox, failed, django_assert_num_queries):
    orchestrator.deliver()
    with django_assert_num_queries(2):  # One looks for new notifications, and one for due messages.
        assert not apps.route_and_send()
