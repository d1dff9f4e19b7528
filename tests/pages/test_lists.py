"""Filters, paging, search, and what a page costs."""

import re

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from console.pages import paging
from console.pages.orders import selection
from orchestration.db import sql
from orchestration.models import ErrorEntry, Run
from orchestration.operations import orders
from orchestration.queries import indexes

NAMES = ("edi/in/read", "edi/send", "editor")


@pytest.fixture(autouse=True)
def _workflows(shop):
    shop.apply("\n---\n".join(f"workflow: {name}\nvariables: {{file: ''}}\njobs: {{a: x}}\nsteps: a" for name in NAMES))


def test_a_flood_of_one_cause_hides_no_other_order(desk, shop):
    (old,) = shop.submit("editor")
    shop.work("disk is full")
    shop.submit("edi/send", 80)
    shop.work("connection refused")
    (running,) = shop.submit("editor")
    assert desk.rows("/")[:2] == [old, running]
    assert "80 connection refused edi/send › a" in desk.text("/")


@pytest.mark.parametrize("few", [selection.FEW, 0])
def test_folders_and_states_filter_by_either_route(desk, shop, monkeypatch, few):
    monkeypatch.setattr(selection, "FEW", few)
    read, send, other = (shop.submit(name)[0] for name in NAMES)
    shop.work()
    (opened,) = shop.submit("edi/send")
    assert desk.rows("/?folder=edi&state=finished") == [send, read]
    assert desk.rows("/?folder=edi/in&state=all") == [read]
    assert desk.rows("/?folder=edi") == [opened]
    assert desk.rows("/?workflow=editor&state=all") == [other]
    assert "Nothing matches" in desk.text("/?workflow=editor")
    assert "Nothing is wrong" in desk.text("/?state=failed")


def test_pages_follow_each_other_without_gaps(desk, shop):
    ids = shop.submit("editor", 120)
    seen, url = [], "/?state=running"
    while url:
        seen += desk.rows(url)
        older = re.search(r'href="([^"]*)">Older', desk.html(url))
        url = older and "/" + older[1].replace("&amp;", "&")
    assert seen == ids[::-1]


def test_a_period_leaves_older_orders_out(desk, shop, clock):
    shop.submit("editor")
    clock.advance(7200)
    assert desk.rows("/?since=1h") == []
    recent = shop.submit("editor")
    assert desk.rows("/?since=1h") == recent


@pytest.mark.parametrize("text", ["ÄPRIL", "file=Äpril", '"1"%', "TABLESPACE", "edi/se"])
def test_search_finds_variables_errors_and_workflows(desk, shop, text):
    wanted = shop.submit("edi/send", variables={"file": 'Äpril "1"%.csv'})
    shop.work("tablespace is full")
    shop.submit("editor", variables={"file": "May 1.csv"})
    found = desk.client.get("/search/", {"q": text}, follow=True).content.decode()
    assert re.findall(r'data-row="(\d+)"', found) == [str(wanted[0])]


def test_search_says_how_far_back_it_looked_and_goes_on_from_there(desk, shop, monkeypatch):
    monkeypatch.setattr(indexes, "DEPTH", 5)
    wanted = shop.submit("editor", variables={"file": "needle"})
    newer = shop.submit("editor", 5)
    assert f"back to number {newer[0]}" in desk.text("/?q=needle")
    assert desk.rows("/?q=needle") == []
    assert desk.rows(f"/?q=needle&before={newer[0]}") == wanted


def test_looking_back_leaps_over_what_does_not_match_but_only_so_far(desk, shop, monkeypatch):
    monkeypatch.setattr(indexes, "DEPTH", 2), monkeypatch.setattr(paging, "LEAP", 5)
    wanted = shop.submit("editor", 3, variables={"file": "needle"})
    newer, looking = shop.submit("editor", 8), {"X-Looking": "back"}
    assert f'data-further="{newer[3]}"' in desk.html("/?q=needle", **looking)
    assert desk.rows(f"/?q=needle&before={newer[3]}", **looking) == [wanted[2], wanted[1]]


def test_a_bulk_action_looks_further_than_a_page(desk, shop, monkeypatch):
    monkeypatch.setattr(indexes, "DEPTH", 5)
    (wanted,) = shop.submit("editor", variables={"file": "needle"})
    shop.submit("editor", 5)
    assert desk.open("/orders/cancel/?q=needle&all=on")["ids"] == str(wanted)


def test_search_finds_a_workflows_orders_however_far_back(desk, shop, monkeypatch):
    monkeypatch.setattr(indexes, "DEPTH", 5)
    by_name = shop.submit("edi/send")
    shop.submit("editor", 5)
    by_variable = shop.submit("editor", variables={"file": "send.csv"})
    assert desk.rows("/?q=send") == by_variable + by_name


def test_runs_take_several_filters(desk, shop):
    shop.submit("editor"), shop.submit("edi/send")
    shop.work("broken")
    shop.submit("editor")
    shop.work()
    wanted = Run.objects.get(workflow__name="editor", state="abend")
    assert desk.rows("/runs/?workflow=editor&state=abend&job=a&workstation=here&since=1h") == [wanted.id]
    assert desk.rows(f"/runs/?order={wanted.order_id}") == [wanted.id]
    assert desk.rows("/runs/?workflow=unknown") == []


def test_a_slow_run_is_set_against_the_usual(desk, shop, clock):
    for seconds in (10, 10, 10, 45):
        shop.submit("editor")
        (run,) = shop.claim()
        clock.advance(seconds)
        shop.claim(0, [shop.ending(run)])
    assert "45s 10s 4.5×" in desk.text("/runs/")


@pytest.mark.parametrize("gap", [20, 3600])
def test_a_causes_chart_has_a_bar_for_each_wave(desk, shop, clock, gap):
    for count in (4, 2):
        shop.submit("editor", count)
        shop.work("broken")
        clock.advance(gap)
    assert sorted(re.findall(r"M\d+ 30v-(\d+)", desk.html("/errors/"))) == ["15", "30"]
    orders.cancel([ErrorEntry.objects.first().order_id], "ann")
    assert sorted(re.findall(r"M\d+ 30v-(\d+)", desk.html("/errors/"))) == ["20", "30"]


@pytest.mark.parametrize(("other", "shown"), [("erp:443", "erp:443"), ("crm:443", "*")])
def test_a_cause_names_what_its_failures_share(desk, shop, other, shown):
    for number, host in enumerate(("erp:443", other, "erp:443")):
        shop.submit("editor"), shop.work(f"Connection refused by {host} for order_{number}.xml")
    assert f"3 Connection refused by {shown} for order_*.xml" in desk.text("/errors/")


def test_the_number_of_queries_does_not_grow(desk, shop, monkeypatch):
    plain, query = [], sql.query
    monkeypatch.setattr(sql, "query", lambda *given: plain.append(given) or query(*given))

    def queries(count):
        for name in NAMES[:count]:
            shop.submit(name, count**3)
        shop.work("broken")
        entry = ErrorEntry.objects.last()
        pages = ["/", "/?q=broken", "/runs/", f"/runs/?workflow={NAMES[0]}", "/errors/", f"/errors/{entry.signature}/"]
        counts = []
        for url in [*pages, f"/orders/{entry.order_id}/", f"/runs/{entry.run_id}/", "/workflows/", "/workstations/"]:
            desk.html(url)  # the first visit also reads the definitions
            plain.clear()
            with CaptureQueriesContext(connection) as captured:
                desk.html(url)
            counts.append(len(captured) + len(plain))
        return counts

    assert queries(1) == queries(3)


def test_a_workflows_jobs_stand_in_the_sequence_of_its_steps(desk, shop):
    shop.apply("workflow: w\njobs: {mend: x, a: x, b: {run: x, recovery: stop after mend}}\nsteps: [b, a]")
    assert re.findall(r"<summary><b>(\w+)", desk.html("/workflows/w/")) == ["b", "a", "mend"]


def test_a_long_workflow_shows_the_steps_around_the_order(desk, shop):
    names = [f"j{number}" for number in range(600)]
    shop.apply(f"workflow: long\njobs: {{{', '.join(f'{name}: x' for name in names)}}}\nsteps: [{', '.join(names)}]")
    (order,) = shop.submit("long", at="j300")
    assert re.findall(r'data-step="(\w+)"', desk.html(f"/orders/{order}/")) == names[295:335]
    assert "295 earlier steps" in desk.text(f"/orders/{order}/")
    assert 'data-step="j599"' in desk.html(f"/orders/{order}/?step=j599")


@pytest.mark.parametrize("value", ["-1", "9" * 30, "9" * 18, "%FF", "²", "[", "a" * 3000, "%25_\\"])
def test_nonsense_in_a_url_is_never_a_server_error(desk, shop, value):
    (order,) = shop.submit("editor")
    shop.work("broken")
    entry = ErrorEntry.objects.get()
    run = f"/runs/{entry.run_id}/"
    pages = {
        "/": "state folder workflow workstation parent before since q",
        "/search/": "q",
        f"/orders/{order}/": "step",
        "/orders/cancel/": "id",
        f"/orders/resume-one/?id={order}&": "at id",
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
        assert desk.client.get(url).status_code < 500, url


def test_a_backlog_hides_no_other_running_order(desk, shop):
    shop.apply("workflow: long\njobs: {a: x}\nsteps: [a]\n---\nworkflow: many\njobs: {a: x}\nsteps: [a]")
    (long,) = shop.submit("long")
    backlog = shop.submit("many", paging.PAGE + 1)
    assert desk.rows("/") == [long, *backlog[::-1]][: paging.PAGE]
    assert long not in desk.rows("/?workflow=many")
