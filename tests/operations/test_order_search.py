"""The text indexes only make a search quicker. It must find exactly what reading every order finds."""

import random
from collections import Counter

import pytest
from django.db import connection

from orchestration.migrations import _text_indexes
from orchestration.models import ErrorEntry, Order
from orchestration.operations import orders
from orchestration.principal import SYSTEM
from orchestration.queries import scanning, search
from orchestration.queries.order_list import OrderFilter, OrderList
from orchestration.queries.paging import PageRequest

VALUES = ["april.csv", "APRIL_2.xml", "Überweisung", "отчёт", "KAPI", '50% "off"', "a\\b", "batch=2", "20", "2", "x\ny"]
TEXTS = [*VALUES, "apr*xml", "ÜBER", "ОТЧ", "kapı", "0% ", "l_2", "file=2", "file=apr*", "k-1", "refused", "ap"]
TEXTS += ["file=april.csv", "FILE = überweisung", "file=april_2.*", "path=/in/today.csv"]
VALUES += ["--path=/in/today.csv"]


@pytest.fixture(autouse=True)
def _short_strides(monkeypatch, orchestrator):
    monkeypatch.setattr(scanning, "FIRST_DEPTH", 2)
    monkeypatch.setattr(search, "CANDIDATES_AT_FIRST", 3)
    orchestrator.apply("{workflow: w, variables: {file: '', more: ''}, jobs: {a: 'true'}, steps: [a]}")


def found(text, states=()):
    fetch = OrderList(SYSTEM, OrderFilter(search=text, states=states)).page
    page = fetch(PageRequest(4))
    ids = page.items
    while page.next:
        page = fetch(PageRequest(4, page.next))
        ids += page.items
    return ids


def test_a_search_finds_what_reading_every_order_finds(orchestrator):
    draw = random.Random(1)
    for number in range(120):
        key = f"K-{number}" if number % 5 == 0 else None
        orchestrator.submit("w", variables={"file": draw.choice(VALUES)}, key=key)
        if number % 30 == 0:
            orchestrator.work(f"Refused: {draw.choice(VALUES)}")
    for text in [*TEXTS, f"#{Order.objects.earliest('id').id}"]:
        by_reading = Order.objects.filter(search.OrderSearch(text).condition).order_by("-id")
        assert found(text) == list(by_reading.values_list("id", flat=True)) != [], text
        for state in ("failed", "running"):
            assert found(text, [state]) == list(by_reading.filter(state=state).values_list("id", flat=True)), text
        # The counts may build on what the page has found.
        for states in ([], ["failed"]):
            listed = OrderList(SYSTEM, OrderFilter(search=text, states=states))
            listed.page(PageRequest(8))
            assert listed.counts.by_state() == Counter(by_reading.values_list("state", flat=True)), text


def test_a_search_finds_the_variables_that_children_share(orchestrator):
    fan_out = "steps: [{for_each: item, in: list, steps: [a]}]"
    orchestrator.apply(f"workflow: fan\nvariables: {{list: '', body: ''}}\njobs: {{a: 'true'}}\n{fan_out}")
    orchestrator.submit("fan", variables={"list": "1\n2\n3", "body": "needle " + "x" * 5000})
    orchestrator.submit("w", 10)
    assert len(found("needle")) == 4


def test_the_index_follows_changed_variables_and_restarts(orchestrator):
    (order,) = orchestrator.submit("w", variables={"file": "april.csv"})
    orchestrator.work("tape is missing")
    orchestrator.submit("w", 10)
    assert found("april") == found("tape") == [order]
    orders.resume_with([order], SYSTEM, variables={"file": "may.csv"})
    assert (found("april"), found("tape"), found("may.csv")) == ([], [], [order])


def test_a_star_stands_for_line_breaks_too(orchestrator):
    (order,) = orchestrator.submit("w", variables={"file": "first\nsecond"})
    orchestrator.work("tape is missing")
    ErrorEntry.objects.update(text="tape\nis missing")
    assert found("first*second") == found("tape*missing") == [order]


@pytest.mark.sqlite_only
def test_no_migration_has_dropped_the_triggers():
    with connection.cursor() as cursor:
        cursor.execute("SELECT name FROM sqlite_master WHERE type = 'trigger'")
        triggers = {name for (name,) in cursor.fetchall()}
    events = ("insert", "update", "delete")
    assert triggers >= {f"{name}_{event}" for name, *_ in _text_indexes.INDEXES for event in events}
