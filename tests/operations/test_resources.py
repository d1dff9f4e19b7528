"""Who gets the units of a resource, and when they come back."""

import pytest

from orchestration.engine.states import RunState
from orchestration.language import Faults
from orchestration.models import Holding
from orchestration.operations import definitions, holds, orders, resources, results, waits, workstations
from orchestration.operations.priority import set_priority
from orchestration.operations.results import RunResult
from orchestration.principal import Principal
from orchestration.queries.resources import list_resources
from orchestration.refusals import WrongState

TESTER = Principal("tester")


@pytest.fixture
def define(orchestrator):
    """Stores a workflow. Its job `a` has the given needs, `b` has none, and `t` needs the tape."""
    orchestrator.apply("resource: db\ncapacity: 2\n---\nresource: tape")

    def define(name, needs="db", steps="[a]", more="", recovery="stop"):
        job = f"{{run: 'true', needs: {needs or 'null'}, recovery: {recovery}}}"
        jobs = f"{{a: {job}, b: 'true', t: {{run: 'true', needs: tape}}}}"
        orchestrator.apply(f"workflow: {name}\njobs: {jobs}\nsteps: {steps}\n{more}")

    return define


def holders(name="db"):
    return list(Holding.objects.filter(resource=name).order_by("order_id").values_list("order_id", flat=True))


def finish(orchestrator, *runs, text=""):
    return orchestrator.claim(results=[orchestrator.result(run, text) for run in runs])


def lose_everything():
    workstations.lose_runs("here", "Workstation here was lost")


def test_waiters_take_no_slot_and_go_by_priority_then_age(orchestrator, define):
    define("normal", "tape"), define("urgent", "tape", more="priority: 90"), define("other", "")
    first, second, third, raised = orchestrator.submit("normal", 4)
    (urgent,), (other,) = orchestrator.submit("urgent"), orchestrator.submit("other")
    set_priority([raised], TESTER, 70)
    assert orchestrator.states([second, urgent]) == ["waiting", "waiting"]
    assert orchestrator.work() == [first, other, urgent, raised, second, third]
    assert not holders("tape")


def test_units_are_taken_together_and_kept_for_the_first_waiter(orchestrator, define):
    define("one"), define("tape", "tape"), define("both", "{db: all, tape: 1}")
    (taper,), (both,), (late,) = (orchestrator.submit(name) for name in ("tape", "both", "one"))
    assert (holders(), holders("tape")) == ([], [taper])
    assert orchestrator.work() == [taper, both, late]


def test_units_that_the_first_waiter_does_not_need_go_to_others(orchestrator, define):
    define("one"), define("tape", "tape"), define("both", "[db, tape]")
    orchestrator.submit("tape"), orchestrator.submit("both", 3)
    assert orchestrator.submit("one", 2)[:1] == holders()


def test_an_order_that_holds_units_passes(orchestrator, define):
    define("nested", steps="[{needs: tape, steps: [b, a]}]"), define("both", "{db: all, tape: 1}")
    (nested,), (both,) = orchestrator.submit("nested"), orchestrator.submit("both")
    assert orchestrator.work() == [nested, nested, both]


@pytest.mark.parametrize("obstacle", ["closed", "held", "kept", "awaiting", "suspended"])
def test_a_waiter_that_could_not_start_anyway_keeps_no_units(orchestrator, define, obstacle):
    define("one"), define("both", "{db: all, tape: 1}")
    step = {"kept": "{fail: 'no'}", "awaiting": "{wait: {event: go}}"}.get(obstacle, "b")
    define("keeper", steps=f"[{{needs: tape, keep_on_failure: true, steps: [{step}]}}]")
    orchestrator.submit("keeper")
    both, (late,) = orchestrator.submit("both"), orchestrator.submit("one")
    if obstacle == "closed":
        orchestrator.apply("resource: tape\nclosed: {cron: 0 12 * * *, timezone: UTC, for: 1h}")
    elif obstacle == "held":
        holds.hold(holds.HoldRequest(resource="ta*", reason="new drive"), TESTER)
    elif obstacle == "suspended":
        orders.suspend(both, TESTER)
    resources.hand_out_units()
    assert holders() == [late]


def test_a_changed_capacity_counts_at_once_and_all_stays_exclusive(orchestrator, define):
    define("one"), define("whole", "{db: all}")
    waiting = orchestrator.submit("one", 3)
    orchestrator.apply("resource: db\ncapacity: 3")
    resources.hand_out_units()
    assert holders() == waiting
    orchestrator.work()
    whole, _ = orchestrator.submit("whole"), orchestrator.submit("one")
    orchestrator.apply("resource: db\ncapacity: 9")
    resources.hand_out_units()
    assert holders() == whole
    assert [(use.in_use, use.waiting) for use in list_resources(TESTER)] == [(9, 1), (0, 0)]


def test_no_job_starts_in_a_closed_window(orchestrator, define, clock):
    orchestrator.apply("resource: db\ncapacity: 2\nclosed: {cron: 0 14 * * *, timezone: Europe/Berlin, for: 2h}")
    define("one")
    (ready,) = orchestrator.submit("one")
    clock.advance(3600)
    resources.withdraw_from_closed()
    (late,) = orchestrator.submit("one")
    clock.advance(7199)
    assert (resources.hand_out_units(), orchestrator.claim()) == (False, [])
    clock.advance(1)
    resources.hand_out_units()
    assert orchestrator.work() == [ready, late]


@pytest.mark.parametrize("steps", ["[b]", "[{fork: {x: [{fork: {y: [b]}}]}}]", "[{call: callee}]"])
def test_a_block_gives_its_units_up_at_a_failure_and_takes_them_again(orchestrator, define, steps):
    define("callee", steps="[b]"), define("block", steps=f"[{{needs: tape, steps: {steps}}}]"), define("other", "tape")
    (block,), (other,) = orchestrator.submit("block"), orchestrator.submit("other")
    (failing,) = orchestrator.claim()
    (running,) = finish(orchestrator, failing, text="broken")
    assert holders("tape") == [other]
    orders.resume([failing.order.id], TESTER).check()
    assert not orchestrator.claim()
    (again,) = finish(orchestrator, running)
    assert (again.order.id, holders("tape")) == (failing.order.id, [block])
    finish(orchestrator, again)
    assert (orchestrator.states([block]), holders("tape")) == (["finished"], [])


def test_keep_on_failure_keeps_all_that_is_further_out(orchestrator, define):
    inner = "{needs: tape, keep_on_failure: true, steps: [b]}"
    define("keeper", "", f"[{{fork: {{x: [{inner}]}}}}]", "needs: db\nmax_parallel: 1")
    parent, behind = orchestrator.submit("keeper", 2)
    (child,) = orchestrator.work("broken")
    assert (holders(), holders("tape"), orchestrator.states([behind])) == ([parent], [child], ["waiting"])
    orders.cancel([parent], TESTER)
    assert holders() == [behind]


def test_a_retry_outside_a_block_frees_the_units_between_tries(orchestrator, define):
    define("outside", steps="[{retry: {needs: tape, steps: b}, tries: 2, delays: 1m}]")
    define("inside", steps="[{needs: db, steps: {retry: b, tries: 2, delays: 1m}}]")
    _, inside = orchestrator.submit("outside"), orchestrator.submit("inside")
    orchestrator.work("broken")
    assert (holders("tape"), holders()) == ([], inside)


@pytest.mark.parametrize("steps", ["[t]", "[{needs: tape, steps: [{fork: {x: [b]}}]}]"])
@pytest.mark.parametrize("end", ["cancel", "reported dead", "worker restarted", "result"])
def test_a_lost_run_keeps_its_units(orchestrator, define, steps, end):
    define("lost", steps=steps), define("other", "tape")
    lost, other = orchestrator.submit("lost"), orchestrator.submit("other")
    (run,) = orchestrator.claim()
    lose_everything()
    orders.suspend(lost, TESTER)
    assert holders("tape") == lost
    if end == "cancel":
        orders.cancel(lost, TESTER)
    elif end == "worker restarted":
        resources.release_lost_runs("here")
    else:
        state = RunState.SUCC if end == "result" else RunState.LOST
        orchestrator.claim(0, [RunResult(run.run, run.order, state)])
    assert holders("tape") == other


@pytest.mark.parametrize("steps", ["[t]", "[{fork: {x: [t]}}]"])
def test_a_run_that_is_lost_after_a_cancel_takes_another_cancel(orchestrator, define, steps):
    define("lost", steps=steps)
    lost = orchestrator.submit("lost")
    (run,) = orchestrator.claim()
    orders.cancel(lost, TESTER)
    lose_everything()
    assert (orchestrator.states(lost), holders("tape")) == (["waiting"], [run.order.id])
    orders.cancel(lost, TESTER)
    assert (orchestrator.states(lost), holders("tape")) == (["cancelled"], [])


def test_a_fenced_run_is_known_to_be_dead_and_is_not_taken_back(orchestrator, define):
    define("fenced", "tape", recovery="{on_machine_failure: failover, every: 1m}"), define("other", "tape")
    _, other = orchestrator.submit("fenced"), orchestrator.submit("other")
    (run,) = orchestrator.claim()
    lose_everything()
    assert (holders("tape"), results.take_back("token", [run.run])) == (other, set())


def test_a_restart_inherits_the_units_of_its_lost_run(orchestrator, define, clock):
    define("again", "tape", recovery="{on_machine_failure: restart, every: 1m}")
    first, second = orchestrator.submit("again", 2)
    orchestrator.claim()
    lose_everything()
    clock.advance(60)
    waits.end_due_waits()
    assert orchestrator.work() == [first, second]


def test_a_recovery_job_has_its_own_needs(orchestrator, define):
    define("recovering", recovery="{on_failure: restart, after: t}")
    order = orchestrator.submit("recovering")
    (recovery,) = finish(orchestrator, *orchestrator.claim(), text="broken")
    assert (recovery.job, holders(), holders("tape")) == ("t", [], order)


def test_a_resource_in_use_cannot_be_removed_or_made_too_small(orchestrator, define):
    define("two", "{db: 2}")
    with pytest.raises(WrongState, match="two needs the resource db"):
        definitions.remove("db", TESTER)
    with pytest.raises(Faults, match=r"in two: 2 units of .db. are needed, and its capacity is 1"):
        orchestrator.apply("resource: db")
    orchestrator.submit("two", 2)
    definitions.remove("two", TESTER), definitions.remove("db", TESTER)
    assert len(orchestrator.work()) == 2


@pytest.mark.parametrize(
    ("needs", "steps", "fault"),
    [
        ("dv", "[a]", "unknown resource .dv."),
        ("{db: 3}", "[a]", "its capacity is 2"),
        ("{db: 0}", "[a]", "it may also be `all`"),
        ("[db, db]", "[a]", "given twice"),
        ("db", "[{needs: db, steps: [{fork: {x: [a]}}]}]", "new holds db while it needs db"),
        ("db", "[{needs: tape, steps: [{stream: [a]}]}]", "new holds tape while it needs db"),
        ("", "[{needs: db, steps: [{call: nested}]}]", "holds db while it calls nested, which needs db"),
        ("", "[{needs: db, steps: [{wait: {workflow: caller}}]}]", "waits for caller, and through it nested, which"),
    ],
)
def test_needs_that_could_never_be_met_are_refused(define, needs, steps, fault):
    define("nested", steps="[{needs: db, steps: [t]}]"), define("caller", steps="[{call: nested}]")
    with pytest.raises(Faults, match=fault):
        define("new", needs, steps)


def test_a_change_to_a_callee_is_checked_against_its_callers(define):
    define("callee", ""), define("caller", steps="[{needs: db, steps: [{call: callee}]}]")
    with pytest.raises(Faults, match="caller holds db while it calls callee"):
        define("callee", "db")


def test_a_borrowed_recovery_job_cannot_have_needs(define):
    define("lender")
    with pytest.raises(Faults, match="a borrowed job cannot have needs"):
        define("borrower", recovery="{after: lender/a}")
