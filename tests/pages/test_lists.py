"""Filters, paging, search, and what a page costs."""

import json
import re

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from orchestration.db import sql
from orchestration.models import ErrorEntry, Run
from orchestration.operations import orders
from orchestration.principal import Principal
from orchestration.queries import order_list, paging, scanning

NAMES = ("edi/in/read", "edi/send", "editor")


@pytest.fixture(autouse=True)
def _workflows(orchestrator):
    orchestrator.apply(
        "\n---\n".join(f"workflow: {name}\nvariables: {{file: ''}}\njobs: {{a: x}}\nsteps: a" for name in NAMES)
    )


def test_a_flood_of_one_cause_hides_no_other_order(page_client, orchestrator):
    (old,) = orchestrator.submit("editor")
    orchestrator.work("disk is full")
    orchestrator.submit("edi/send", 80)
    orchestrator.work("connection refused")
    (running,) = orchestrator.submit("editor")
    assert page_client.rows("/")[:2] == [old, running]
    assert "80 connection refused edi/send › a" in page_client.text("/")


@pytest.mark.parametrize("few", [order_list.FEW_ORDERS, 0])
def test_folders_and_states_filter_by_either_route(page_client, orchestrator, monkeypatch, few):
    monkeypatch.setattr(order_list, "FEW_ORDERS", few)
    read, send, other = (orchestrator.submit(name)[0] for name in NAMES)
    orchestrator.work()
    (opened,) = orchestrator.submit("edi/send")
    assert page_client.rows("/?folder=edi&state=finished") == [send, read]
    assert page_client.rows("/?folder=edi/in&state=all") == [read]
    assert page_client.rows("/?folder=edi") == [opened]
    assert page_client.rows("/?workflow=editor&state=all") == [other]
    assert "Nothing matches" in page_client.text("/?workflow=editor")
    assert "Nothing is wrong" in page_client.text("/?state=failed")


def test_pages_follow_each_other_without_gaps(page_client, orchestrator):
    ids = orchestrator.submit("editor", 120)
    seen, url = [], "/?state=running"
    while url:
        seen += page_client.rows(url)
        older = re.search(r'href="([^"]*)">Older', page_client.html(url))
        url = older and "/" + older[1].replace("&amp;", "&")
    assert seen == ids[::-1]


def test_a_period_leaves_older_orders_out(page_client, orchestrator, clock):
    orchestrator.submit("editor")
    clock.advance(7200)
    assert page_client.rows("/?since=1h") == []
    recent = orchestrator.submit("editor")
    assert page_client.rows("/?since=1h") == recent


@pytest.mark.parametrize("text", ["ÄPRIL", "file=Äpril*", '"1"%', "TABLESPACE", "edi/se"])
def test_search_finds_variables_errors_and_workflows(page_client, orchestrator, text):
    wanted = orchestrator.submit("edi/send", variables={"file": 'Äpril "1"%.csv'})
    orchestrator.work("tablespace is full")
    orchestrator.submit("editor", variables={"file": "May 1.csv"})
    found = page_client.client.get("/search/", {"q": text}, follow=True).content.decode()
    assert re.findall(r'data-row="(\d+)"', found) == [str(wanted[0])]


def test_search_and_its_bulk_action_find_an_order_however_far_back(page_client, orchestrator, monkeypatch):
    monkeypatch.setattr(scanning, "FIRST_DEPTH", 2)
    (wanted,) = orchestrator.submit("editor", variables={"file": "needle"})
    orchestrator.submit("editor", 20)
    assert page_client.rows("/?q=needle") == [wanted]
    assert list(json.loads(page_client.open("/orders/cancel/?q=needle&all=on")["shown"])) == [str(wanted)]


def test_search_finds_a_workflows_orders_however_far_back(page_client, orchestrator, monkeypatch):
    monkeypatch.setattr(scanning, "FIRST_DEPTH", 5)
    by_name = orchestrator.submit("edi/send")
    orchestrator.submit("editor", 5)
    by_variable = orchestrator.submit("editor", variables={"file": "send.csv"})
    assert page_client.rows("/?q=send") == by_variable + by_name


def test_runs_take_several_filters(page_client, orchestrator):
    orchestrator.submit("editor"), orchestrator.submit("edi/send")
    orchestrator.work("broken")
    orchestrator.submit("editor")
    orchestrator.work()
    wanted = Run.objects.get(workflow__name="editor", state="abend")
    assert page_client.rows("/runs/?workflow=editor&state=abend&job=a&workstation=here&since=1h") == [wanted.id]
    assert page_client.rows(f"/runs/?order={wanted.order_id}") == [wanted.id]
    assert page_client.rows("/runs/?workflow=unknown") == []


def test_a_slow_run_is_set_against_the_usual(page_client, orchestrator, clock):
    for seconds in (10, 10, 10, 45):
        orchestrator.submit("editor")
        (run,) = orchestrator.claim()
        clock.advance(seconds)
        orchestrator.claim(0, [orchestrator.result(run)])
    assert "45s 10s 4.5×" in page_client.text("/runs/")


@pytest.mark.parametrize("gap", [20, 3600])
def test_a_causes_chart_has_a_bar_for_each_wave(page_client, orchestrator, clock, gap):
    for count in (4, 2):
        orchestrator.submit("editor", count)
        orchestrator.work("broken")
        clock.advance(gap)
    assert sorted(re.findall(r"M\d+ 30v-(\d+)", page_client.html("/errors/"))) == ["15", "30"]
    orders.cancel([ErrorEntry.objects.first().order_id], Principal("ann"))
    assert sorted(re.findall(r"M\d+ 30v-(\d+)", page_client.html("/errors/"))) == ["20", "30"]


@pytest.mark.parametrize(("other", "shown"), [("erp:443", "erp:443"), ("crm:443", "*")])
def test_a_cause_names_what_its_failures_share(page_client, orchestrator, other, shown):
    for number, host in enumerate(("erp:443", other, "erp:443")):
        orchestrator.submit("editor"), orchestrator.work(f"Connection refused by {host} for order_{number}.xml")
    assert f"3 Connection refused by {shown} for order_*.xml" in page_client.text("/errors/")


def test_the_number_of_queries_does_not_grow(page_client, orchestrator, monkeypatch):
    plain, query = [], sql.query
    monkeypatch.setattr(sql, "query", lambda *given: plain.append(given) or query(*given))

    def queries(workflows, orders_of_each):
        for name in NAMES[:workflows]:
            orchestrator.submit(name, orders_of_each)
        orchestrator.work("broken")
        entry = ErrorEntry.objects.last()
        pages = ["/", "/?q=broken", "/runs/", f"/runs/?workflow={NAMES[0]}", "/errors/", f"/errors/{entry.signature}/"]
        counts = []
        for url in [*pages, f"/orders/{entry.order_id}/", f"/runs/{entry.run_id}/", "/workflows/", "/workstations/"]:
            page_client.html(url)  # The first visit also reads the definitions.
            plain.clear()
            with CaptureQueriesContext(connection) as captured:
                page_client.html(url)
            counts.append(len(captured) + len(plain))
        return counts

    monitor, search, *others = queries(1, 1)
    assert queries(3, 12) == [monitor, search, *others]
    # A search takes one more query once its matches no longer fit on one page.
    assert queries(3, 8) == queries(3, 30) == [monitor, search + 1, *others]


def test_a_workflows_jobs_stand_in_the_sequence_of_its_steps(page_client, orchestrator):
    orchestrator.apply("workflow: w\njobs: {mend: x, a: x, b: {run: x, recovery: stop after mend}}\nsteps: [b, a]")
    assert re.findall(r"<summary><b>(\w+)", page_client.html("/workflows/w/")) == ["b", "a", "mend"]


def test_a_long_workflow_shows_the_steps_around_the_order(page_client, orchestrator):
    names = [f"j{number}" for number in range(600)]
    orchestrator.apply(
        f"workflow: long\njobs: {{{', '.join(f'{name}: x' for name in names)}}}\nsteps: [{', '.join(names)}]"
    )
    (order,) = orchestrator.submit("long", at="j300")
    assert re.findall(r'data-step="(\w+)"', page_client.html(f"/orders/{order}/")) == names[295:335]
    assert "295 earlier steps" in page_client.text(f"/orders/{order}/")
    assert 'data-step="j599"' in page_client.html(f"/orders/{order}/?step=j599")


@pytest.mark.parametrize("value", ["-1", "9" * 30, "9" * 18, "%FF", "²", "[", "a" * 3000, "%25_\\"])
def test_nonsense_in_a_url_is_never_a_server_error(page_client, orchestrator, value):
    (order,) = orchestrator.submit("editor")
    orchestrator.work("broken")
    entry = ErrorEntry.objects.get()
    run = f"/runs/{entry.run_id}/"
    pages = {
        "/": "state folder workflow workstation parent before since q",
        "/search/": "q",
        f"/orders/{order}/": "step",
        "/orders/cancel/": "id",
        f"/orders/resume/?id={order}&": "at id",
        "/orders/submit/": "workflow",
        "/runs/": "order workflow job state workstation since before",
        run: "line",
        f"{run}lines/": "from before",
        f"{run}search/?q=a&": "from found q",
        "/errors/": "workflow job phase before signature",
        f"/errors/{entry.signature}/": "q before",
        "/errors/restart/": "signature entry",
        "/errors/rules/new/": "signature",
        "/workflows/": "folder q before",
        "/workflows/editor/?version=1&": "version against",
        "/definitions/edit/": "name kind",
    }
    urls = [
        f"{page}{'' if '?' in page else '?'}{name}={value}" for page, names in pages.items() for name in names.split()
    ]
    for url in [*urls, f"/orders/{value}/", f"/runs/{value}/log/", f"/errors/entries/{value}/stack/"]:
        assert page_client.client.get(url).status_code < 500, url


def test_a_backlog_hides_no_other_running_order(page_client, orchestrator):
    orchestrator.apply("workflow: long\njobs: {a: x}\nsteps: [a]\n---\nworkflow: many\njobs: {a: x}\nsteps: [a]")
    (long,) = orchestrator.submit("long")
    backlog = orchestrator.submit("many", paging.PAGE_SIZE + 1)
    assert page_client.rows("/") == [long, *backlog[::-1]][: paging.PAGE_SIZE]
    assert long not in page_client.rows("/?workflow=many")
