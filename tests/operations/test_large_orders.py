"""However large an order is, each transaction stays small, and other orders get their turn."""

import json

import pytest
from django.db.models import Sum
from django.db.models.functions import Length

from orchestration.engine import forks
from orchestration.models import HistoryLine, Order, Part, Run, SharedVariables, Variables
from orchestration.operations import orders, purge, unprocessable, waits
from orchestration.principal import Principal
from orchestration.store import children, locked_orders

TESTER = Principal("tester")
LARGE = "x" * 200_000


@pytest.fixture(autouse=True)
def _small_transactions(monkeypatch):
    monkeypatch.setattr(locked_orders, "FULL", 200)
    monkeypatch.setattr(children, "CHILDREN_AT_ONCE", 10)
    monkeypatch.setattr(forks, "CHUNK", 10)
    monkeypatch.setattr(waits, "_set_aside", unprocessable.SetAside())


def define(orchestrator, steps, name="large", jobs=("a",), **keys):
    orchestrator.apply(json.dumps({"workflow": name, "jobs": dict.fromkeys(jobs, "true"), "steps": steps, **keys}))


def chain(length):
    """A stream in which one job starts, although each has a state to set up."""
    return {f"job{n}": {"follows": f"job{n - 1}"} if n else {} for n in range(length)}


def lines(count):
    return "\n".join(map(str, range(count)))


def work_off_backlog():
    while waits.work_off_backlog():
        pass


def stored_characters():
    tables = (Variables.objects, SharedVariables.objects)
    return sum(table.aggregate(size=Sum(Length("text"), default=0))["size"] for table in tables)


def test_children_with_large_streams_start_a_few_at_a_time(orchestrator):
    stream = chain(150)
    steps = [{"for_each": "n", "in": "items", "steps": [{"stream": stream}]}]
    define(orchestrator, steps, jobs=stream, variables={"items": lines(10)})
    orchestrator.submit("large")
    started = [Run.objects.count()]
    while waits.work_off_backlog():
        started.append(Run.objects.count())
    assert started == [1, 3, 5, 7, 9, 10]


@pytest.mark.parametrize("at", ["", "job100"])
def test_a_batch_of_large_streams_is_accepted_whole_and_starts_in_sequence(orchestrator, at):
    stream = chain(150)
    define(orchestrator, [{"stream": stream}], jobs=stream)
    ids = orchestrator.submit("large", 8, at=at)
    assert orchestrator.states(ids) == ["running"] * 2 + ["pending"] * 6
    assert Part.objects.values("order").distinct().count() == 2
    work_off_backlog()
    assert list(Run.objects.order_by("id").values_list("order", "job")) == [(each, at or "job0") for each in ids]


def test_results_that_lead_into_large_streams_are_all_stored(orchestrator):
    stream = chain(150)
    define(orchestrator, ["a", {"stream": stream}], jobs=["a", *stream])
    orchestrator.submit("large", 5)
    claimed = orchestrator.claim(results=[orchestrator.result(run) for run in orchestrator.claim()])
    assert [run.job for run in claimed] == ["job0"] * 5


def test_workflows_take_turns_at_the_backlog(orchestrator):
    for name, count in (("large", 1000), ("small", 15)):
        define(orchestrator, [{"for_each": "n", "in": "items", "steps": "a"}], name, variables={"items": lines(count)})
        orchestrator.submit(name)
    waits.work_off_backlog()
    assert Order.objects.filter(workflow__name="small", parent__isnull=False).count() == 15


def test_children_share_the_large_values_that_they_do_not_change(orchestrator):
    steps = [{"for_each": "row", "in": "rows", "steps": [{"for_each": "cell", "in": "cells", "steps": ["a", "b"]}]}]
    define(orchestrator, steps, jobs="ab", variables={"rows": lines(3), "cells": lines(3), "large": "", "note": "old"})
    orchestrator.submit("large", variables={"large": LARGE})
    work_off_backlog()
    first, *others = orchestrator.claim()
    assert len(others) == 8
    assert first.variables == {"large": LARGE, "note": "old", "row": "0", "cell": "0"}
    result = orchestrator.result(first)
    result.variables = {"note": "new"}
    (second,) = orchestrator.claim(results=[result])
    assert second.variables == first.variables | {"note": "new"}
    assert Variables.objects.get(order=first.order.id).values == second.variables
    assert stored_characters() < 2.1 * len(LARGE)  # the parent's own, and one for all its descendants


def test_a_batch_shares_large_defaults_until_its_last_order_is_purged(orchestrator, clock):
    define(orchestrator, "a", variables={"large": LARGE})
    ids = orchestrator.submit("large", 20)
    assert stored_characters() < 1.1 * len(LARGE)
    orders.cancel(ids[1:], TESTER)
    clock.advance(60)
    assert purge.purge(0) == 19
    assert [run.variables for run in orchestrator.claim(results=[])] == [{"large": LARGE}]
    orchestrator.claim(results=[orchestrator.result(run) for run in orchestrator.claimer.unclaimed([])])
    clock.advance(60)
    assert (purge.purge(0), stored_characters()) == (1, 0)


def test_a_cancel_stops_a_growing_family_at_once(orchestrator):
    steps = [{"for_each": "row", "in": "rows", "steps": [{"for_each": "cell", "in": "cells", "steps": ["a", "b"]}]}]
    define(orchestrator, steps, jobs="ab", variables={"rows": lines(40), "cells": lines(40)})
    (root,) = orchestrator.submit("large")
    for _ in range(6):
        waits.work_off_backlog()
    running = orchestrator.claim(30)
    made = Order.objects.count()

    orders.cancel([root], TESTER)
    assert Run.objects.filter(state="running", stop=True).count() == len(running) == 30
    assert Run.objects.filter(state="ready").exists(), "the cancel has yet to reach some children"
    assert orchestrator.claim(results=[orchestrator.result(run) for run in running]) == []
    while waits.work_off_backlog():
        assert orchestrator.claim() == []
    assert set(Order.objects.values_list("state", flat=True)) == {"cancelled"}
    assert Order.objects.count() == made


def test_an_order_that_cannot_be_processed_gets_one_error_and_holds_up_no_other(
    orchestrator, clock, notices, monkeypatch
):
    monkeypatch.setattr(unprocessable, "TRY_AGAIN_AFTER", 0)
    define(orchestrator, "a", deadline="1m")
    broken, sound = orchestrator.submit("large", 2)
    Order.objects.filter(id=broken).update(engine="nonsense")
    clock.advance(61)
    waits.end_due_waits()
    waits.end_due_waits()
    assert [(notice.order, notice.final, notice.text[:29]) for notice in notices] == [
        (broken, True, "The order cannot be processed"),
        (sound, True, "Not finished within its deadl"),
    ]
    assert HistoryLine.objects.filter(order=broken).count() == 1
