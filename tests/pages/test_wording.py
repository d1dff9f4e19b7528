"""The pages of workflows, rules and workstations say what is so."""

import re
from random import Random

import pytest

from console.pages.workflows.differences import differences
from console.schemas import OrderDetail
from orchestration.db import time
from orchestration.models import Order, Workstation
from orchestration.operations import definitions, orders, rules, workflows, workstations
from orchestration.principal import Principal
from orchestration.queries.orders import order_details
from orchestration.queries.paging import PageRequest
from orchestration.queries.workflows import WorkflowFilter, list_workflows

ANN = Principal("ann")


def changes(old, new):
    return [line for tone, line in differences("\n".join(old), "\n".join(new)) if tone in ("good", "bad")]


def test_a_long_text_shows_its_real_changes_and_no_others():
    old = [line for job in range(5000) for line in (f"job{job}:", "  run: x")]
    new = ["# added", *old[:-3], "  run: y", *old[-2:]]
    assert changes(old, new) == ["+# added", "-  run: x", "+  run: y"]
    assert changes(old, old) == []


@pytest.mark.parametrize("seed", range(30))
def test_the_differences_turn_the_old_text_into_the_new(seed):
    rng = Random(seed)
    old = [str(rng.randrange(40)) for _ in range(rng.randrange(60))]
    new = [rng.choice([line] * 6 + [str(rng.randrange(40))]) for line in old if rng.random() < 0.9] + ["end"]
    patched, place = [], 0
    for tone, line in differences("\n".join(old), "\n".join(new)):
        if tone == "busy":
            start = int(line.split()[1][1:].partition(",")[0]) - 1
            patched, place = patched + old[place:start], start
            continue
        if tone != "good":
            assert old[place] == line[1:]
            place += 1
        if tone != "bad":
            patched.append(line[1:])
    assert patched + old[place:] == new


def test_a_rule_that_restarts_one_order_twice_does_not_claim_two_orders(page_client, orchestrator, clock):
    orchestrator.apply("workflow: w\njobs: {a: x}\nsteps: [a]\n---\nrestart_rule: r\nmatch: {text: full}")
    (order,) = orchestrator.submit("w")
    for _ in range(2):
        orchestrator.work("disk full")
        while orchestrator.states([order]) == ["failed"]:
            clock.advance(3600)
            rules.run_due(["default"], None)
    assert f"Restarted 2 times, most recently order {order}" in page_client.text("/errors/rules/")


def test_resubmit_is_not_offered_for_a_child_or_a_removed_workflow(page_client, orchestrator):
    orchestrator.apply("workflow: w\njobs: {a: x}\nsteps: [{fork: {left: [a]}}]")
    (parent,) = orchestrator.submit("w")
    orders.cancel([parent], ANN)

    def offered(number):
        in_api = "resubmit" in OrderDetail.from_orm(order_details(ANN, number)).actions
        assert in_api == ("Resubmit" in page_client.text(f"/orders/{number}/"))
        return in_api

    assert (offered(parent), offered(Order.objects.get(parent=parent).id)) == (True, False)
    definitions.remove("w", ANN)
    assert not offered(parent)


def test_a_lost_workstation_is_forgotten_only_once_its_runs_are_lost(page_client, orchestrator, clock):
    orchestrator.apply("workflow: w\njobs: {a: x}\nsteps: [a]")
    (order,), _ = orchestrator.submit("w"), orchestrator.claim()
    url = "/workstations/forget/?name=here"
    assert "It is online" in page_client.refusal(url)
    clock.advance(3600)
    assert "not declared lost yet" in page_client.confirm(url)
    workstations.find_lost(time.now())
    assert "Forget…" in page_client.text("/workstations/")
    assert page_client.confirm(url) == "Forgot here."
    assert (Workstation.objects.exists(), orchestrator.states([order])) == (False, ["failed"])
    assert workstations.renew("token", Workstation.State.ONLINE, lapsed=True) is None


def test_starts_have_their_year_and_seconds_and_a_disabled_workflow_has_none(page_client, orchestrator):
    orchestrator.apply("workflow: w\njobs: {a: x}\nsteps: [a]\nschedule: {cron: '15 0 6 29 2 *', timezone: UTC}")
    start = re.compile(r"29 Feb 20\d\d 06:00:15 UTC")
    assert all(start.search(page_client.text(page)) for page in ("/workflows/", "/workflows/w/"))
    workflows.disable("w", ANN)
    assert not any(start.search(page_client.text(page)) for page in ("/workflows/", "/workflows/w/"))
    assert list_workflows(ANN, WorkflowFilter(), PageRequest(10)).items[0].next_starts == []
