import pytest

from orchestration.models import AuditRecord, Breaker, Order, Rule, Run
from orchestration.operations import breakers, definitions, errors, holds, orders, rules, runs
from orchestration.principal import Principal

TESTER = Principal("tester")
REFUSED = "Connection refused"


def add_rule(orchestrator, more="hold_after: 3", match="{job: 's*', text: refused}"):
    orchestrator.apply(f"restart_rule: back\nmatch: {match}\nevery: 10s\nprobe: up\n{more}")


def define(orchestrator, name="edi/send", steps="[send]", more=""):
    orchestrator.apply(f"workflow: {name}\njobs: {{send: x, other: x}}\nsteps: {steps}\n{more}")


def tick(probe=False):
    """Runs the periodic tasks until they rest."""
    probing = []
    while rules.run_due(["default"], probing.append):
        pass
    for rule in probing:
        rules.probed(rule, probe, "")
    breakers.review()
    sweep = holds.QueueSweep()
    while sweep.withdraw_held_runs() | holds.release():
        pass


def fail_one_by_one(orchestrator, text=REFUSED):
    """Each result comes with a claim, as a worker with one slot sends them. Returns how many runs failed."""
    count, claimed = 0, orchestrator.claim(1)
    while claimed:
        count, claimed = count + 1, orchestrator.claim(1, [orchestrator.result(claimed[0], text)])
    return count


@pytest.fixture
def outage(orchestrator):
    """Returns ten orders. The first three have failed, and the rest wait behind the breaker."""
    define(orchestrator)
    add_rule(orchestrator)
    ids = orchestrator.submit("edi/send", 10)
    assert fail_one_by_one(orchestrator) == 3
    tick()
    assert orchestrator.states(ids) == ["failed"] * 3 + ["waiting"] * 7
    return ids


def test_the_rest_go_on_when_a_trial_succeeds(orchestrator, clock, outage):
    clock.advance(10)
    tick(probe=True)
    assert orchestrator.work(REFUSED) == outage[:1]
    tick()
    assert orchestrator.claim() == []
    clock.advance(20)
    tick(probe=True)
    assert orchestrator.work() == outage[1:2]
    tick()
    assert sorted(orchestrator.work()) == outage[:1] + outage[2:]
    assert list(
        AuditRecord.objects.filter(actor="rule back", order_id=None).order_by("id").values_list("action", "reason")
    ) == [
        ("open_breaker", ""),
        ("close_breaker", f"the trial with order {outage[1]} succeeded"),
    ]


def test_the_first_error_can_open_it(orchestrator):
    define(orchestrator)
    add_rule(orchestrator, "hold_after: 1")
    orchestrator.submit("edi/send", 5)
    assert fail_one_by_one(orchestrator) == 1


def test_other_errors_do_not_count(orchestrator):
    define(orchestrator)
    add_rule(orchestrator)
    orchestrator.submit("edi/send", 5)
    assert fail_one_by_one(orchestrator, "bad file") == 5


def test_only_the_jobs_that_failed_wait_and_a_new_one_joins_at_its_first_error(orchestrator, outage):
    define(orchestrator, steps="[other, send]")
    (later,) = orchestrator.submit("edi/send")
    assert (orchestrator.work(), orchestrator.states([later])) == ([later], ["waiting"])
    define(orchestrator, "edi/invoices")
    orchestrator.submit("edi/invoices", 5)
    assert fail_one_by_one(orchestrator) == 1


@pytest.mark.parametrize(
    "act",
    [
        lambda order: orders.resume([order], TESTER).check(),
        lambda order: errors.restart([order], TESTER).check(),
        lambda order: runs.rerun(Run.objects.get(order_id=order).id, TESTER),
    ],
    ids=["resume", "restart", "rerun"],
)
def test_what_a_person_starts_passes(orchestrator, outage, act):
    assert orders.preview_resume(outage[0], TESTER).waits == []
    act(outage[0])
    tick()
    assert orchestrator.work() == outage[:1]


def test_a_person_gets_a_waiting_order_through_by_suspending_and_resuming_it(orchestrator, outage):
    orders.suspend(outage[-1:], TESTER).check()
    orders.resume(outage[-1:], TESTER).check()
    assert orchestrator.work() == outage[-1:]


def test_a_resume_does_not_pass_a_breaker_that_opens_later(orchestrator):
    define(orchestrator)
    ids = orchestrator.submit("edi/send", 10)
    orchestrator.work(REFUSED)
    errors.restart(ids, TESTER)
    add_rule(orchestrator)
    assert fail_one_by_one(orchestrator) == 3


@pytest.mark.parametrize(
    "act",
    [
        lambda orchestrator, ids: rules.pause("back", TESTER),
        lambda orchestrator, ids: definitions.remove("back", TESTER),
        lambda orchestrator, ids: add_rule(orchestrator, more=""),
        lambda orchestrator, ids: add_rule(orchestrator, match="{text: something else}"),
        lambda orchestrator, ids: orders.cancel(ids[:3], TESTER),
        lambda orchestrator, ids: orders.suspend(ids[:3], TESTER),
    ],
    ids=["paused", "removed", "no breaker", "another match", "cancelled", "suspended"],
)
def test_the_rest_go_on_when_nothing_would_close_it_later(orchestrator, outage, act):
    act(orchestrator, outage)
    tick()
    assert orchestrator.work() == outage[3:]


def test_it_stays_open_while_the_only_failure_is_on_trial(orchestrator):
    define(orchestrator)
    add_rule(orchestrator, "hold_after: 1")
    first, _ = orchestrator.submit("edi/send", 2)
    fail_one_by_one(orchestrator)
    tick(probe=True)
    tick()
    assert [run.order.id for run in orchestrator.claim()] == [first]


def test_it_closes_when_the_rule_has_given_up_on_every_failure(orchestrator):
    define(orchestrator)
    add_rule(orchestrator, "hold_after: 1\nlimit: 1")
    first, second = orchestrator.submit("edi/send", 2)
    fail_one_by_one(orchestrator)
    tick(probe=True)
    assert orchestrator.work(REFUSED) == [first]
    tick()
    assert orchestrator.work() == [second]


def test_a_rule_that_is_made_during_the_outage_opens_at_once(orchestrator):
    define(orchestrator)
    orchestrator.submit("edi/send", 3)
    orchestrator.work(REFUSED)
    ready = orchestrator.submit("edi/send", 2)
    add_rule(orchestrator)
    tick()
    assert orchestrator.states(ready) == ["waiting"] * 2


def test_failures_that_are_being_restarted_do_not_open_it_again(orchestrator, clock):
    define(orchestrator)
    orchestrator.submit("edi/send", 6)
    orchestrator.work(REFUSED)
    add_rule(orchestrator, "hold_after: 3\nrate: 0.01")
    tick(probe=True)
    orchestrator.work()
    tick()
    assert (Rule.objects.get().stage, Breaker.objects.count()) == ("releasing", 0)
    orchestrator.submit("edi/send", 5)
    assert fail_one_by_one(orchestrator) == 3


def test_the_waiters_go_on_at_the_rules_rate(orchestrator, clock, outage):
    add_rule(orchestrator, "hold_after: 3\nrate: 2")
    tick(probe=True)
    batches = []
    for _ in range(7):
        batches.append(orchestrator.work())
        clock.advance(1)
        tick()
    assert batches == [outage[:1], outage[1:3], outage[3:5], outage[5:7], outage[7:9], outage[9:], []]


def test_a_waiter_that_has_the_trials_place_becomes_the_trial(orchestrator, clock):
    define(orchestrator, steps="[{fork: {only: [send]}}]", more="max_parallel: 1")
    add_rule(orchestrator, "hold_after: 1")
    parents = orchestrator.submit("edi/send", 2)
    assert fail_one_by_one(orchestrator) == 1
    tick(probe=True)
    assert orchestrator.claim() == []
    clock.advance(rules.LONGEST_WAIT_FOR_A_TURN)
    tick()
    assert len(orchestrator.work()) == 2
    tick()
    assert (orchestrator.states(parents), Breaker.objects.count()) == (["finished"] * 2, 0)


def test_a_waiter_that_has_the_trials_units_becomes_the_trial(orchestrator, clock):
    orchestrator.apply("resource: db")
    define(orchestrator, more="needs: db")
    add_rule(orchestrator, "hold_after: 1")
    ids = orchestrator.submit("edi/send", 3)
    failures = fail_one_by_one(orchestrator)
    tick(probe=True)
    assert (failures, orchestrator.claim()) == (1, [])
    clock.advance(rules.LONGEST_WAIT_FOR_A_TURN)
    for _ in range(2):
        tick()
        orchestrator.work()
    assert orchestrator.states(ids) == ["finished"] * 3


def test_one_error_says_that_it_has_been_open_for_long(orchestrator, clock, notices, outage):
    add_rule(orchestrator, "hold_after: 3\nworkstation: nowhere")
    notices.clear()
    for _ in range(3):
        clock.advance(600)
        tick()
    (notice,) = notices
    assert notice.final
    assert notice.text == (
        "The circuit breaker of the rule back has been open for 15m, and holds back 7 jobs."
        " Its probe cannot run: there is no workstation or pool 'nowhere'"
    )
    assert Order.objects.filter(state="waiting").count() == 7
