"""Folding, acknowledging and purging."""

import pytest

from notifications import purging
from notifications.acknowledging import acknowledge, acknowledge_series
from notifications.models import Delivery, DigestItem, Notification, Series
from notifications.queries import feed
from notifications.queries.feed import SeriesFilter
from orchestration.hooks import Notice
from orchestration.operations import purge
from orchestration.queries.paging import PageRequest
from orchestration.refusals import Invalid, NotFound
from orchestration.store import UnitOfWork
from tests.notifications.orchestrator import ADA, BO, CY


def series(*filters, **named):
    return feed.matching_series(ADA, SeriesFilter(*filters, **named))


def rows():
    return [(each.type, each.count, each.acknowledged_by) for each in series()]


def ids():
    return list(Notification.objects.order_by("id").values_list("id", flat=True))


def test_repeats_fold_and_the_newest_stands_on_top(orchestrator):
    orchestrator.define()
    for code, text in [(3, "no order_1.xml"), (1, "slow"), (3, "HTTP 503"), (3, "no order_2.xml")]:
        orchestrator.run(code, text=text)
        orchestrator.deliver()
    assert rows() == [("error", 2, ""), ("error", 1, ""), ("warning", 1, "")]
    assert feed.count_unacknowledged(ADA) == 4
    assert [each.type for each in series("warning", ["edi/*", "*/close"])] == ["warning"]
    assert not series(workflows=["finance"])


def test_a_repeat_after_an_acknowledgement_is_new(orchestrator):
    orchestrator.define()
    orchestrator.run(3, times=3)
    orchestrator.deliver()
    assert acknowledge_series(SeriesFilter(), ADA, "on it") == 3
    assert (feed.count_unacknowledged(ADA), acknowledge(ids(), BO)) == (0, [])
    assert feed.get_record(ADA, ids()[0]).comment == "on it"
    orchestrator.run(3)
    orchestrator.deliver()
    assert (rows(), feed.count_unacknowledged(ADA)) == ([("error", 1, ""), ("error", 3, "ada")], 1)


def test_repeats_after_the_last_one_seen_stay_open_in_a_row_of_their_own(orchestrator):
    orchestrator.define()
    orchestrator.run(3, times=5)
    orchestrator.deliver()
    acknowledge(ids()[3:4], BO)
    assert acknowledge_series(SeriesFilter(), ADA, until=ids()[1]) == 2
    assert acknowledge_series(SeriesFilter(), CY, until=ids()[1]) == 0
    assert [(each.latest_id, each.unacknowledged) for each in series()] == [(ids()[4], 2), (ids()[1], 0)]
    assert [feed.get_record(ADA, each).acknowledged_by for each in ids()] == ["ada", "ada", None, "bo", None]
    orchestrator.run(3)
    orchestrator.deliver()
    assert rows() == [("error", 4, ""), ("error", 2, "ada")]


@pytest.mark.parametrize("routed", [True, False])
def test_a_row_is_settled_with_its_last_repeat(orchestrator, routed):
    orchestrator.define()
    orchestrator.run(3, times=2)
    if routed:
        orchestrator.deliver()
    acknowledge(ids()[:1], ADA)
    assert feed.count_unacknowledged(ADA) == routed
    assert acknowledge(ids(), BO) == ids()[1:]
    orchestrator.deliver()
    assert (rows(), feed.count_unacknowledged(ADA)) == ([("error", 2, "bo")], 0)
    assert feed.get_record(ADA, ids()[0]).acknowledged_by == "ada"


def test_a_bad_acknowledgement_changes_nothing(orchestrator):
    orchestrator.define()
    orchestrator.run(3)
    with pytest.raises(NotFound, match=str(10**30)):
        acknowledge([*ids(), 10**30], ADA)
    with pytest.raises(Invalid):
        acknowledge(ids(), ADA, "a\0b")
    assert not feed.get_record(ADA, ids()[0]).acknowledged_at


def test_an_entry_knows_whether_its_order_recovered_since(orchestrator):
    orchestrator.define(recovery="rerun")
    orchestrator.run(3, 0)
    orchestrator.run(3, 3)
    errors = feed.entries(ADA, [each.id for each in feed.list_records(ADA, PageRequest(), type="error").items])
    assert [(each.order.state, each.recovered) for each in errors] == [("failed", False)] * 2 + [("finished", True)]


def test_pages_of_single_notifications_join_up(orchestrator):
    orchestrator.define()
    for code in (3, 1, 1, 3, 1):
        orchestrator.run(code)
    first = feed.list_records(ADA, PageRequest(3))
    second = feed.list_records(ADA, PageRequest(3, first.next))
    assert ([each.id for each in first.items + second.items], second.next) == (ids()[::-1], None)


def test_a_purge_takes_along_what_belongs_to_its_orders(orchestrator, mailbox, tmp_path):
    orchestrator.general(mail={"to": "ops@example.com"}, channels={"log_file": str(tmp_path / "alerts")})
    orchestrator.define(recovery="continue")
    orchestrator.run(3, times=2)
    orchestrator.deliver()
    orchestrator.deliver(after=3 * 86400)
    kept = orchestrator.run(3)
    orchestrator.deliver()
    purge.purge(days=1)
    row = Series.objects.get()
    assert (row.count, row.unacknowledged, row.latest.order, Delivery.objects.count()) == (1, 1, kept, 2)
    orchestrator.deliver(after=3 * 86400)
    purge.purge(days=1)
    assert (rows(), ids(), Delivery.objects.count(), DigestItem.objects.count()) == ([], [], 0, 0)


@pytest.mark.parametrize(("keep_days", "left"), [(None, 1), (5, 1), (1, 0)])
def test_notifications_without_an_order_are_kept_as_long_as_orders(orchestrator, settings, keep_days, left):
    settings.KEEP_DAYS, unit = keep_days, UnitOfWork()
    unit.pending.notices.append(Notice("error", "etl-2 is lost", unit.now, True))
    unit.commit()
    orchestrator.deliver(after=3 * 86400)
    purging.purge_without_order()
    assert (len(ids()), len(rows())) == (left, left)
