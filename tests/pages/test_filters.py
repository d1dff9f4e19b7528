"""Pages, the API and commands read a filter alike, and no filter drops or adds a row."""

import json
import re
from datetime import timedelta
from urllib.parse import urlencode

import pytest
from click.testing import CliRunner
from django.db.models import F
from django.test import Client

from console.accounts import tokens
from console.cli import cli
from console.models import User
from orchestration.models import ErrorEntry, Order, Run, Variables
from orchestration.principal import SYSTEM
from orchestration.queries import order_list, scanning

JOBS = {"shop/import": "load", "shop/import-eu": "load-eu", "bank": "pay"}


@pytest.fixture(autouse=True)
def _workflows(orchestrator):
    body = "variables: {{batch: '', url: ''}}\njobs: {{{0}: x}}\nsteps: {0}"
    orchestrator.apply("\n---\n".join(f"workflow: {name}\n{body.format(job)}" for name, job in JOBS.items()))


@pytest.fixture
def api(page_client):
    client = Client(headers={"Authorization": f"Bearer {tokens.create(User.objects.get(), 'tests', SYSTEM)}"})
    return lambda path: client.get(f"/api/v1{path}").json()


@pytest.fixture
def orders(orchestrator):
    """One failed order of each workflow."""
    ids = [orchestrator.submit(name)[0] for name in JOBS]
    orchestrator.work("broken")
    return ids


def command_ids(*words):
    done = CliRunner().invoke(cli, [*words, "--ids"], catch_exceptions=False)
    assert done.exit_code == 0, done.output
    return [int(line) for line in done.stdout.split()]


def options(pairs):
    return [f"--{name}={value}" for name, value in pairs]


def taken_by_bulk_action(page_client, query):
    return sorted(map(int, json.loads(page_client.open(f"/orders/cancel/?all=on&{query}")["shown"])))


def state_counts(page_client, url):
    side = re.search(r'<section id="states">(.*?)</section>', page_client.html(url), re.DOTALL)[1]
    return dict(re.findall(r"(\w+)(?:</span>)? <small>(.*?)</small>", side))


@pytest.mark.parametrize(
    ("names", "places"),
    [
        (["shop/import"], [0]),
        (["shop/import*"], [0, 1]),
        (["shop/import", "bank"], [0, 2]),
        (["*-eu", "bank"], [1, 2]),
        ([""], [0, 1, 2]),
    ],
)
def test_workflow_means_the_same_everywhere(page_client, api, orders, names, places):
    pairs, wanted = [("workflow", name) for name in names], [orders[place] for place in places]
    query, runs = urlencode(pairs), sorted(Run.objects.filter(order__in=wanted).values_list("id", flat=True))
    assert sorted(page_client.rows(f"/?{query}")) == taken_by_bulk_action(page_client, query) == wanted
    assert sorted(each["id"] for each in api(f"/orders?{query}")["items"]) == wanted
    assert sorted(command_ids("orders", *options(pairs))) == wanted
    assert api(f"/orders/counts?{query}")["failed"] == len(wanted)

    assert sorted(page_client.rows(f"/runs/?{query}")) == sorted(command_ids("runs", *options(pairs))) == runs
    assert sorted(each["id"] for each in api(f"/runs?{query}")["items"]) == runs

    assert page_client.html(f"/errors/?{query}").count('<tr id="cause-') == len(wanted)
    assert sorted(each["order"] for each in api(f"/errors?{query}")["items"]) == wanted
    assert sorted(command_ids("errors", "list", *options(pairs))) == wanted


@pytest.mark.parametrize(("names", "places"), [(["load"], [0]), (["load*"], [0, 1]), (["load", "pay"], [0, 2])])
def test_job_follows_the_same_grammar(page_client, api, orders, names, places):
    pairs, wanted = [("job", name) for name in names], [orders[place] for place in places]
    assert sorted(each["order"] for each in api(f"/runs?{urlencode(pairs)}&workstation=he*")["items"]) == wanted
    assert len(page_client.rows(f"/runs/?{urlencode(pairs)}")) == len(wanted)
    assert sorted(command_ids("errors", "list", *options(pairs))) == wanted


def test_several_phases_and_states_select_all_of_them(page_client, api, orchestrator):
    (finished,) = orchestrator.submit("bank")
    orchestrator.work()
    orchestrator.apply("workflow: stuck\nsteps: [{fail: out of paper}]")
    (stuck,), (crashed,) = orchestrator.submit("stuck"), orchestrator.submit("bank")
    orchestrator.work("broken")
    orchestrator.submit("bank")
    assert command_ids("errors", "list", "--phase=workflow", "--phase=run") == [stuck, crashed]
    assert [each["order"] for each in api("/errors?phase=workflow&phase=run")["items"]] == [stuck, crashed]
    wanted = [crashed, stuck, finished]
    assert command_ids("orders", "--state=failed", "--state=finished") == wanted
    assert page_client.rows("/?state=failed&state=finished") == wanted
    assert api("/orders/counts?state=failed&state=finished") == {"failed": 2, "finished": 1}


def test_a_misspelt_workflow_among_several_is_refused(api, orders):
    (error,) = api("/errors?workflow=bank&workflow=shop/improt")["errors"]
    assert error["message"] == "There is no workflow 'shop/improt'. Did you mean 'shop/import'?"


def test_a_search_for_a_workflows_full_name_takes_that_workflow_alone(page_client, orders):
    assert page_client.rows("/?q=shop/import") == taken_by_bulk_action(page_client, "q=shop/import") == orders[:1]
    assert sorted(page_client.rows("/?q=shop/import*")) == sorted(page_client.rows("/?q=shop/imp")) == orders[:2]


@pytest.mark.parametrize(
    ("text", "places"),
    [
        ("batch=2", [0]),
        ("BATCH = 2", [0]),
        ("batch=2*", [0, 1, 2, 3]),
        ("batch=*.5", [2]),
        ("batch=2*x", []),
        ("get?id=5", [4, 5]),
        ("id=5", [4]),
        ("url=https://x/get?id=5", [4]),
        ("https*GET*55", [5]),
    ],
)
def test_a_search_for_a_variable_is_exact_unless_it_has_a_star(page_client, orchestrator, text, places):
    variables = [{"batch": "2"}, {"batch": "20"}, {"batch": "2.5"}, {"batch": "2-eu", "url": "x"}]
    variables += [{"url": "https://x/get?id=5"}, {"url": "https://x/get?id=55"}]
    ids = [orchestrator.submit("bank", variables=each)[0] for each in variables]
    assert sorted(page_client.rows(f"/?{urlencode({'q': text})}")) == [ids[place] for place in places]


def test_a_search_finds_children_by_the_variables_that_they_share(page_client, orchestrator):
    orchestrator.apply(
        "workflow: fan\nvariables: {items: [a, b], batch: '2', large: ''}\njobs: {a: x}\n"
        "steps: [{for_each: item, in: items, steps: a}]"
    )
    orchestrator.submit("fan", variables={"large": "x" * 100_000})
    assert Variables.objects.exclude(shared=None).count() >= 2
    assert len(page_client.rows("/?q=batch=2")) == 3
    assert len(page_client.rows("/?q=item=a")) == 1


def test_a_search_in_a_cause_narrows_its_restart_as_it_narrows_the_list(page_client, orchestrator):
    ids = []
    for number in (2, 20):
        ids += orchestrator.submit("bank")
        orchestrator.work(f"rejected batch={number}")
    entry = ErrorEntry.objects.get(order=ids[0])
    assert page_client.rows(f"/errors/{entry.signature}/?q=batch=2") == [entry.id]
    page_client.confirm(f"/errors/restart/?signature={entry.signature}&q=batch=2")
    assert orchestrator.states(ids) == ["running", "failed"]


def test_the_monitors_counts_follow_the_search(page_client, orchestrator, monkeypatch):
    orchestrator.submit("bank", 2, variables={"batch": "2"})
    orchestrator.work()
    orchestrator.submit("bank", variables={"batch": "2"}), orchestrator.submit("shop/import", 4)
    counts = state_counts(page_client, "/?q=batch=2")
    assert [counts[name] for name in ("Open", "Running", "Finished", "All")] == ["1", "1", "2", "3"]
    assert state_counts(page_client, "/?q=shop/import")["All"] == "4"

    monkeypatch.setattr(order_list, "MOST_COUNTED", 1)
    counts = state_counts(page_client, "/?q=batch=2")
    assert [counts[name] for name in ("Open", "Finished")] == ["1", "1+"]


def test_a_time_filter_drops_no_row_however_far_ids_are_from_the_order_of_time(
    page_client, api, orchestrator, clock, monkeypatch
):
    monkeypatch.setattr(scanning, "FIRST_DEPTH", 40)
    orchestrator.submit("bank", 45)
    clock.advance(7200)
    (straggler,), _ = orchestrator.submit("shop/import"), orchestrator.submit("bank", 1100)
    # The period's lowest id gets its latest time, as when a long transaction commits late.
    Order.objects.filter(id=straggler).update(submitted_at=F("submitted_at") + timedelta(seconds=1))
    Run.objects.filter(order=straggler).update(created_at=F("created_at") + timedelta(seconds=1))

    assert page_client.rows("/?since=1h&workflow=shop/import") == [straggler]
    assert len(taken_by_bulk_action(page_client, "since=1h")) == 1101
    assert len(command_ids("runs", "--since=2027-03-01T13:00Z")) == 1101
    assert len(command_ids("runs", "--until=2027-03-01T13:00Z")) == 45
    assert [each["order"] for each in api("/runs?since=2027-03-01T13:00Z&job=load")["items"]] == [straggler]
