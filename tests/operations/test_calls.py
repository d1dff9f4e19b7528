"""Calls, through the real operations. `tests/engine` drives them at random too."""

import pytest
from msgspec.structs import replace

from orchestration.models import ErrorEntry, Order, OrderCount
from orchestration.operations import orders, purge, waits, workflows
from orchestration.principal import SYSTEM
from orchestration.queries.orders import order_history

SEND = """
workflow: lib/send
variables: {file: {required: true}, receipt: ""}
jobs: {send: "true", confirm: "true"}
steps: [send, confirm]
"""
CALLER = """
workflow: caller
variables: {name: stock, receipt: none, list: [a, b, c]}
jobs: {after: "true"}
steps: [%s, after]
"""
CALL = "{call: lib/send, variables: {file: $name.csv}, returns: receipt}"


@pytest.fixture
def define(orchestrator):
    def define(step=CALL, callee="", caller=""):
        orchestrator.apply(f"{SEND}{callee}\n---{CALLER % step}{caller}")

    return define


def callees():
    return list(Order.objects.filter(workflow__name="lib/send").order_by("id").values_list("id", flat=True))


def succeed(orchestrator, runs, **variables):
    return orchestrator.claim(results=[replace(orchestrator.result(run), variables=variables) for run in runs])


def test_the_callee_gets_its_variables_and_the_date_and_returns_what_it_sets(orchestrator, define, clock):
    define()
    (caller,) = orchestrator.submit("caller")
    clock.advance(86400)
    (send,) = orchestrator.claim()
    assert (send.variables, send.context.date) == ({"file": "stock.csv", "receipt": ""}, "2027-03-01")
    (after,) = succeed(orchestrator, succeed(orchestrator, [send], receipt="R1", file="other"))
    assert (after.order.id, after.variables["receipt"]) == (caller, "R1")
    assert order_history(SYSTEM, Order.objects.get(parent=caller))[0].message == f"Called by order {caller}."


def test_a_variable_that_the_callee_does_not_set_stays(orchestrator, define):
    define()
    orchestrator.submit("caller")
    (after,) = succeed(orchestrator, succeed(orchestrator, orchestrator.claim()))
    assert after.variables["receipt"] == "none"


def test_returns_are_in_the_childrens_sequence_however_they_end(orchestrator, define):
    call = "{call: lib/send, variables: {file: $item}, returns: receipt}"
    define(f"{{for_each: item, in: list, returns: receipt, steps: [{call}]}}")
    orchestrator.submit("caller")
    a, b, c = succeed(orchestrator, orchestrator.claim())
    succeed(orchestrator, [c], receipt="C")
    succeed(orchestrator, [b])
    (after,) = succeed(orchestrator, [a], receipt="A\n")
    assert after.variables["receipt"] == "A\nC"


def test_a_failure_is_one_entry_and_its_resume_does_not_send_again(orchestrator, define):
    define()
    (caller,) = orchestrator.submit("caller")
    (confirm,) = succeed(orchestrator, orchestrator.claim())
    orchestrator.claim(results=[orchestrator.result(confirm, "no answer")])
    assert list(ErrorEntry.objects.values_list("order", "job")) == [(*callees(), "confirm")]
    orders.suspend([caller], SYSTEM).check()
    orders.resume([caller], SYSTEM).check()
    assert orchestrator.work() == [*callees(), caller]


def test_with_join_if_failed_the_entry_is_the_callers(orchestrator, define):
    define("{call: lib/send, variables: {file: x}, join_if_failed: true}")
    (caller,) = orchestrator.submit("caller")
    orchestrator.work("no answer")
    assert list(ErrorEntry.objects.values_list("order", "text")) == [
        (caller, "The call of lib/send did not succeed: no answer")
    ]
    assert orders.preview_resume(caller, SYSTEM).branches == {"call#1": ["lib/send"]}


@pytest.mark.parametrize("limit", ["serial: true", "max_parallel: 1"])
def test_callees_and_the_callees_own_orders_share_its_limit(orchestrator, define, limit):
    define(callee=limit)
    orchestrator.submit("caller", 2)
    orchestrator.submit("lib/send", variables={"file": "x"})
    assert [order for order in orchestrator.work() if order in callees()] == sorted(callees() * 2)


@pytest.mark.parametrize("limit", ["", "max_parallel: 5"])
def test_resumed_callees_keep_to_their_callers_limit(orchestrator, define, limit):
    define(callee=limit, caller="max_parallel: 1")
    callers = orchestrator.submit("caller", 3)
    orchestrator.work("down")
    orders.resume(callees(), SYSTEM).check()
    assert orchestrator.work() == [each for pair in zip(callees(), callees(), callers, strict=True) for each in pair]


def test_the_head_of_a_line_does_not_wait_for_the_place_of_a_caller_behind_it(orchestrator, define):
    define(callee="serial: true", caller="max_parallel: 1")
    callers = orchestrator.submit("caller", 2)
    orders.resume(orchestrator.work("down"), SYSTEM).check()
    orchestrator.work()
    assert orchestrator.states(callers) == ["finished"] * 2


def test_a_disabled_callee_is_held_and_its_deadline_runs(orchestrator, define, clock, notices):
    define(callee="deadline: 1h")
    workflows.disable("lib/send", SYSTEM)
    (caller,) = orchestrator.submit("caller")
    clock.advance(3601)
    waits.end_due_waits()
    assert (orchestrator.work(), [each.order for each in notices]) == ([], callees())
    workflows.enable("lib/send", SYSTEM)
    assert orchestrator.work()[-1] == caller


def test_a_callee_is_resumed_on_its_own_newest_version(orchestrator, define):
    define()
    orchestrator.submit("caller")
    failed = orchestrator.work("down")
    orchestrator.apply(SEND.replace("[send, confirm]", "[send]"))
    orders.resume(failed, SYSTEM, options=orders.ResumeOptions(latest=True)).check()
    assert len(orchestrator.work()) == 2


def test_a_call_of_an_old_version_that_does_not_fit_any_more_fails_the_step(orchestrator, define):
    define(f"after, {CALL}")
    orchestrator.submit("caller")
    orchestrator.apply(f"{SEND}---{CALLER % CALL}".replace("file", "path"))
    orchestrator.work()
    assert "lib/send declares no variable 'file'" in ErrorEntry.objects.get().text


def test_recursion_through_an_old_version_fails_the_step(orchestrator, define):
    define(f"after, {CALL}")
    orchestrator.submit("caller")
    orchestrator.apply(f"{SEND.replace('[send, confirm]', '[{call: caller}]')}---{CALLER % 'after'}")
    orchestrator.work()
    assert "may not be recursive" in ErrorEntry.objects.get().text


def test_a_cancel_reaches_the_callee_and_purging_takes_it_along(orchestrator, define, clock):
    define()
    (caller,) = orchestrator.submit("caller")
    orders.cancel([caller], SYSTEM).check()
    assert orchestrator.states([caller, *callees()]) == ["cancelled"] * 2
    clock.advance(3 * 86400)
    assert purge.purge(1) == 2
    assert not OrderCount.objects.filter(hour=0).exclude(count=0)


def test_an_open_order_still_calls_a_workflow_that_has_been_renamed(orchestrator, define):
    define(f"after, {CALL}")
    (caller,) = orchestrator.submit("caller")
    orchestrator.apply(
        f"{SEND}---{CALLER % CALL}".replace("lib/send", "lib/put").replace("\n", "\nrenamed_from: lib/send\n", 1)
    )
    orchestrator.work()
    assert Order.objects.get(parent=caller).workflow.name == "lib/put"
