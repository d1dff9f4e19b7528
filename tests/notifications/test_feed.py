"""Folding, acknowledging and purging."""

import pytest

from notifications import feed, purging
from notifications.acknowledging import acknowledge, acknowledge_series
from notifications.models import Delivery, Notification, Series
from orchestration.hooks import Notice
from orchestration.operations import purge
from orchestration.refusals import Invalid, NotFound
from orchestration.store import UnitOfWork


def rows():
    return [(each.type, each.count, each.acknowledged_by) for each in feed.series()]


def ids():
    return list(Notification.objects.order_by("id").values_list("id", flat=True))


def test_repeats_fold_and_the_newest_stands_on_top(bench):
    bench.define()
    for code, text in [(3, "no order_1.xml"), (1, "slow"), (3, "HTTP 503"), (3, "no order_2.xml")]:
        bench.run(code, text=text)
        bench.pass_on()
    assert rows() == [("error", 2, ""), ("error", 1, ""), ("warning", 1, "")]
    assert feed.unacknowledged() == 3
    assert [each.type for each in feed.series("warning", "CLOSE")] == ["warning"]
    assert not feed.series(workflow="edi")


def test_a_repeat_after_an_acknowledgement_is_new(bench):
    bench.define()
    bench.run(3, times=3)
    bench.pass_on()
    assert acknowledge_series(feed.series(), "ada", "on it") == 3
    assert (feed.unacknowledged(), acknowledge(ids(), "bo")) == (0, [])
    assert feed.notification(ids()[0]).acknowledgement.comment == "on it"
    bench.run(3)
    bench.pass_on()
    assert (rows(), feed.unacknowledged()) == ([("error", 1, ""), ("error", 3, "ada")], 1)


def test_repeats_after_the_last_one_seen_stay_open_in_a_row_of_their_own(bench):
    bench.define()
    bench.run(3, times=5)
    bench.pass_on()
    acknowledge(ids()[3:4], "bo")
    assert acknowledge_series(feed.series(), "ada", until=ids()[1]) == 2
    assert acknowledge_series(feed.series(), "cy", until=ids()[1]) == 0
    assert [(each.latest_id, each.unacknowledged) for each in feed.series()] == [(ids()[4], 2), (ids()[1], 0)]
    seen = [feed.notification(each).acknowledgement for each in ids()]
    assert [each and each.acknowledged_by for each in seen] == ["ada", "ada", None, "bo", None]
    bench.run(3)
    bench.pass_on()
    assert rows() == [("error", 4, ""), ("error", 2, "ada")]


@pytest.mark.parametrize("routed", [True, False])
def test_a_row_is_settled_with_its_last_repeat(bench, routed):
    bench.define()
    bench.run(3, times=2)
    if routed:
        bench.pass_on()
    acknowledge(ids()[:1], "ada")
    assert feed.unacknowledged() == routed
    assert acknowledge(ids(), "bo") == ids()[1:]
    bench.pass_on()
    assert (rows(), feed.unacknowledged()) == ([("error", 2, "bo")], 0)
    assert feed.notification(ids()[0]).acknowledgement.acknowledged_by == "ada"


def test_a_bad_acknowledgement_changes_nothing(bench):
    bench.define()
    bench.run(3)
    with pytest.raises(NotFound, match=str(10**30)):
        acknowledge([*ids(), 10**30], "ada")
    with pytest.raises(Invalid):
        acknowledge(ids(), "ada", "a\0b")
    assert not feed.notification(ids()[0]).acknowledgement


def test_an_entry_knows_whether_its_order_recovered_since(bench):
    bench.define(recovery="rerun")
    bench.run(3, 0)
    bench.run(3, 3)
    errors = feed.entries(feed.newest(10, event="error"))
    assert [(each.order.state, each.recovered) for each in errors] == [("failed", False)] * 2 + [("finished", True)]


def test_pages_of_single_notifications_join_up(bench):
    bench.define()
    for code in (3, 1, 1, 3, 1):
        bench.run(code)
    first = feed.newest(3)
    assert [each.id for each in first + feed.newest(3, before=first[-1].id)] == ids()[::-1]


def test_a_purge_takes_along_what_belongs_to_its_orders(bench, mailbox, tmp_path):
    bench.general(mail={"to": "ops@example.com"}, channels={"log_file": str(tmp_path / "alerts")})
    bench.define(recovery="continue")
    bench.run(3, times=2)
    bench.pass_on()
    bench.pass_on(after=3 * 86400)
    kept = bench.run(3)
    bench.pass_on()
    purge.purge(days=1)
    series = Series.objects.get()
    assert (series.count, series.unacknowledged, series.latest.order, Delivery.objects.count()) == (1, 1, kept, 2)
    bench.pass_on(after=3 * 86400)
    purge.purge(days=1)
    assert (rows(), ids(), Delivery.objects.count()) == ([], [], 0)


@pytest.mark.parametrize(("keep_days", "left"), [(None, 1), (5, 1), (1, 0)])
def test_notifications_without_an_order_are_kept_as_long_as_orders(bench, settings, keep_days, left):
    settings.KEEP_DAYS, change = keep_days, UnitOfWork()
    change.pending.notices.append(Notice("error", "etl-2 is lost", change.now, True))
    change.commit()
    bench.pass_on(after=3 * 86400)
    purging.forget_the_orderless()
    assert (len(ids()), len(rows())) == (left, left)
