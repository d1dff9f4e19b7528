"""Searching a log, and the times of its lines."""

import re

import pytest
from playwright.sync_api import expect

from orchestration.models import LogChunk
from orchestration.operations import logs
from orchestration.principal import SYSTEM
from orchestration.queries.logs import RunLog, Stream
from orchestration.worker.jobs import log
from orchestration.worker.jobs.masking import mask_for

NOON = 1_803_902_400  # This is 12:00:00 UTC.


@pytest.fixture
def set_up():
    """What the scripts of a page do does not depend on the database."""
    return "embedded"


@pytest.fixture
def run(orchestrator):
    orchestrator.apply("workflow: w\njobs: {a: x}\nsteps: [a]")
    orchestrator.submit("w")
    return orchestrator.claim()[0].run


def store(run, output):
    output.close()
    while chunks := output.spool.peek()[0]:
        logs.save_reports([logs.Report(run, chunks)])
        output.spool.mark_stored(chunks)


@pytest.mark.parametrize(
    "line",
    [
        "\x1b[31mERROR\x1b[0m: disk full",
        "x" * 30_000 + "ERROR: disk full" + "y" * 30_000,
        "x" * (log.CHUNK - 12) + "error: DISK full" + "y" * 100_000 + "error: disk full" + "z" * 100_000,
    ],
    ids=["coloured", "deep in a line", "across chunks"],
)
def test_a_search_finds_what_a_terminal_would_show(page_client, run, line):
    output, data = log.Log(mask_for((), ())), f"start\n{line}\nend\n".encode()
    for start in range(0, len(data), 4096):
        output.write(Stream.OUT, data[start : start + 4096])
        output.catch_up()
    store(run, output)
    hits = page_client.html(f"/runs/{run}/search/?q=error: disk")
    assert "1 line found" in hits
    assert re.search(r">2</a>.*<mark>error: disk</mark>", hits, re.IGNORECASE)
    assert "0 lines found" in page_client.html(f"/runs/{run}/search/?q=31m")


def test_each_line_has_the_time_when_it_began(page_client, run, monkeypatch):
    output = log.Log(mask_for((), ()))
    for second, text in [(0, b"one\ntwo\n"), (5, b"thr"), (9, b"ee\nfour\n")]:
        monkeypatch.setattr(log, "time", lambda second=second: NOON + second)
        output.write(Stream.OUT, text)
        output.catch_up()
    store(run, output)
    lines = [(line.text, line.at - NOON) for line in RunLog(SYSTEM, run).lines_from()]
    assert lines == [("one", 0), ("two", 0), ("three", 5), ("four", 9)]
    page_client.client.cookies["zone"] = "Asia/Tokyo"
    assert "3 21:00:05 three" in page_client.text(f"/runs/{run}/")


def test_a_log_without_times_is_shown_without(page_client, run):
    LogChunk.objects.create(run_id=run, number=0, line=1, text="one\ntwo\n", marks="[[0,0],[4,1]]")
    assert "1 one 2 two" in page_client.text(f"/runs/{run}/")


def test_a_hit_outside_the_loaded_lines_keeps_the_search(admin, flow):
    order = flow.start(["A"], {"A": flow.job("A", then="echo needle; seq 2000")}).reaches("finished")
    page = admin.open(f"/runs/{order.runs()[0]['id']}/")
    page.get_by_label("Search the whole log").fill("needle")
    page.locator("#hits a").click()
    for _ in ("after the jump", "after a reload"):
        expect(page.locator("#log .linked")).to_contain_text(re.compile(r"\d\d:\d\d:\d\dneedle"))
        expect(page.get_by_label("Search the whole log")).to_have_value("needle")
        expect(page.locator("#hits")).to_contain_text("1 line found")
        expect(page.locator("#log .linked")).to_be_in_viewport()
        page.reload()


def test_the_page_of_a_ready_run_says_when_the_run_is_withdrawn(admin, flow):
    order = flow.start(["A"], workstation="nowhere")
    page = admin.open(f"/runs/{order.runs()[0]['id']}/")
    expect(page.get_by_text("Waiting to start")).to_be_visible()
    order.do("suspend")
    expect(page.get_by_text("This run was withdrawn before it started")).to_be_visible()
    expect(page.get_by_text("Waiting to start")).to_be_hidden()
    page.get_by_role("link", name="See the order").click()
    expect(page.locator("#state")).to_have_text("Suspended")
    admin.complaints.clear()  # The browser logs each 404.
