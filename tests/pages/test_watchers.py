"""A failure that a restart rule matches says so."""

import pytest

from orchestration.db import time
from orchestration.models import ErrorEntry, Rule, RuleRestart, Workstation
from orchestration.operations import rules, workstations
from orchestration.principal import Principal
from orchestration.queries import rules as rule_queries
from orchestration.queries.rules import matching


@pytest.fixture
def order(orchestrator):
    orchestrator.apply("workflow: edi/out\njobs: {send: x}\nsteps: [send]")
    (order,) = orchestrator.submit("edi/out")
    return order


def says(page_client, order, words):
    pages = ["/", "/errors/", f"/errors/{ErrorEntry.objects.get().signature}/", f"/orders/{order}/"]
    (answer,) = {words in page_client.text(url) for url in pages}
    return answer


@pytest.mark.parametrize(
    ("match", "lost", "expected"),
    [
        ("workflow: 'edi/*', job: 's*', phase: run, return_code: 7, text: ÜBER, stack: TRYING", False, True),
        ("workflow: 'EDI/*'", False, False),
        ("job: sen", False, False),
        ("phase: launch", False, False),
        ("return_code: 8", False, False),
        ("text: trying", False, False),
        ("stack: elsewhere", False, False),
        ("signature: 0123456789abcdef", False, False),
        ("job: send", True, False),
        ("phase: machine", True, True),
    ],
)
def test_the_pages_name_a_rule_exactly_when_it_matches(page_client, orchestrator, order, match, lost, expected):
    orchestrator.apply(f"restart_rule: r\nmatch: {{{match}}}")
    if lost:
        orchestrator.claim()
        workstations.lose_runs("here", "Workstation here was lost")
    else:
        orchestrator.work("über quota")
    assert (
        says(page_client, order, "Rule r is watching") == matching(Rule.objects.get().definition).exists() == expected
    )
    assert ("Make a rule…" in page_client.text("/")) != expected


def test_the_last_probe_a_spent_limit_and_a_pause(page_client, orchestrator, order):
    orchestrator.apply("restart_rule: r\nmatch: {job: send}\nprobe: x\nlimit: 2")
    orchestrator.work("refused")
    Rule.objects.update(probe_at=time.now(), probe_passed=False)
    assert says(page_client, order, "Rule r is watching · its probe failed 0 s ago")
    RuleRestart.objects.create(order_id=order, rule=Rule.objects.get(), count=2, at=time.now())
    assert says(page_client, order, "Rule r has reached its limit of 2 restarts")
    rules.pause("r", Principal("ann"))
    assert says(page_client, order, "Rule r matches, but is paused")
    orchestrator.apply("restart_rule: s\nmatch: {job: send}")
    assert says(page_client, order, "Rule s is watching")


@pytest.mark.parametrize(
    ("target", "problem"),
    [("gateway", "there is no workstation or pool 'gateway'"), ("default", "'default' is offline")],
)
def test_a_rule_whose_probe_cannot_run_says_why(page_client, orchestrator, order, target, problem):
    orchestrator.apply(f"restart_rule: r\nmatch: {{job: send}}\nprobe: x\nworkstation: {target}")
    orchestrator.work("refused")
    Workstation.objects.update(state=Workstation.State.STOPPED)
    assert says(page_client, order, f"Rule r matches, but cannot run its probe: {problem}")
    card = page_client.text("/errors/rules/")
    assert (problem in card, "Blocked" in card, "Watching" in card) == (True, True, False)
    Workstation.objects.update(state=Workstation.State.ONLINE, pools=[target])
    assert says(page_client, order, "Rule r is watching")


def test_each_entry_is_paired_with_its_own_rules_also_where_two_ask_the_same(orchestrator, order, monkeypatch):
    monkeypatch.setattr(rule_queries, "MOST_COLUMNS", 3)
    orchestrator.work("refused")
    orchestrator.submit("edi/out"), orchestrator.work("timed out")
    for name, text in zip("abcd", ("refused", "refused", "timed", "e"), strict=True):
        orchestrator.apply(f"restart_rule: {name}\nmatch: {{text: {text}}}")
    entries = ErrorEntry.objects.in_bulk()
    pairs = rule_queries.rules_matching(list(entries.values()), list(Rule.objects.all()))
    assert sorted(f"{entries[entry].text[0]}{rule.name}" for entry, rule in pairs) == ["ra", "rb", "rd", "tc", "td"]
