import pytest

from orchestration.engine.states import RunState
from orchestration.models import ErrorEntry, Order, Rule, RuleRestart
from orchestration.operations import errors, orders, rules
from orchestration.operations.results import RunResult
from orchestration.principal import SYSTEM, Principal
from orchestration.queries.orders import order_history
from orchestration.queries.rules import matching

REFUSED = "Connection refused by erp:443"


@pytest.fixture
def failed(orchestrator):
    orchestrator.apply("workflow: edi/send\njobs: {send: 'true'}\nsteps: [send]")
    ids = orchestrator.submit("edi/send", 5)
    orchestrator.work(REFUSED)
    return ids


def add_rule(orchestrator, more="", match="{text: connection REFUSED}"):
    orchestrator.apply(f"restart_rule: back\nmatch: {match}\nevery: 10s\n{more}")


def tick(probe=None, targets=("default",)):
    started = []
    while rules.run_due(targets, started.append):
        pass
    for rule in started:
        rules.probed(rule, probe, "its output")
    return len(started)


@pytest.mark.parametrize(
    ("match", "found"),
    [
        ("{workflow: 'edi/*', job: 's*', phase: run, return_code: 7, stack: TRYING}", 5),
        ("{workflow: edi}", 0),
        ("{job: sen}", 0),
        ("{return_code: 8}", 0),
        ("{phase: launch}", 0),
        ("{text: '%'}", 0),
    ],
)
def test_all_of_a_match_must_hold(orchestrator, failed, match, found):
    add_rule(orchestrator, match=match)
    assert matching(Rule.objects.get().definition).count() == found


def test_text_matches_in_any_case_beyond_ascii(orchestrator, failed):
    orchestrator.submit("edi/send")
    orchestrator.work("ÜBERTRAGUNG (3) abgebrochen")
    add_rule(orchestrator, match="{text: 'übertragung (3)'}")
    assert matching(Rule.objects.get().definition).count() == 1


@pytest.mark.parametrize(("match", "found"), [("{job: send}", 5), ("{job: send, phase: machine}", 1)])
def test_a_lost_run_matches_only_where_its_phase_is_named(orchestrator, failed, match, found):
    orchestrator.submit("edi/send")
    (run,) = orchestrator.claim()
    orchestrator.claim(results=[RunResult(run.run, run.order, RunState.LOST, "lost")])
    add_rule(orchestrator, match=match)
    assert matching(Rule.objects.get().definition).count() == found


@pytest.mark.parametrize(("match", "again"), [("{job: a}", 0), ("{phase: machine}", 1)])
def test_a_streams_lost_job_is_not_run_again_for_the_sake_of_another(orchestrator, match, again):
    orchestrator.apply("workflow: both\njobs: {a: 'true', b: 'true'}\nsteps: [{stream: [a, b]}]")
    orchestrator.submit("both")
    a, b = orchestrator.claim()
    orchestrator.claim(results=[orchestrator.result(a, REFUSED), RunResult(b.run, b.order, RunState.LOST, "lost")])
    add_rule(orchestrator, match=match)
    tick()
    assert len(orchestrator.work()) == again


def test_one_trial_and_then_the_rest(orchestrator, failed):
    add_rule(orchestrator)
    tick(), tick()
    assert orchestrator.work() == failed[:1]
    tick()
    assert orchestrator.work() == failed[1:]
    lines = [(line.actor, line.message) for line in order_history(SYSTEM, Order.objects.get(id=failed[1]))]
    assert lines[2:4] == [("rule back", "Restarted by the rule back."), ("", "Left the error list.")]
    assert Rule.objects.get().restarted == 5


def test_failed_trials_take_turns_and_double_the_wait_up_to_a_quarter_of_an_hour(orchestrator, clock, failed):
    add_rule(orchestrator)
    trials, waits = [], []
    for _ in range(8):
        tick()
        trials += orchestrator.work(REFUSED)
        tick()
        waits.append(Rule.objects.get().due_at.timestamp() - clock.seconds)
        clock.advance(waits[-1])
    assert (trials, waits) == ((failed * 2)[:8], [20, 40, 80, 160, 320, 640, 900, 900])


def test_nothing_is_restarted_until_the_probe_passes(orchestrator, clock, failed):
    add_rule(orchestrator, "probe: 'true'\nworkstation: gateway")
    assert tick(True) == 0  # This worker is not the gateway.
    assert (tick(False, ["gateway"]), orchestrator.work(), Rule.objects.get().probe_output) == (1, [], "its output")
    clock.advance(10)
    assert (tick(True, ["gateway"]), orchestrator.work()) == (1, failed[:1])


def test_a_probe_that_a_dead_worker_began_is_taken_over(orchestrator, clock, failed):
    add_rule(orchestrator, "probe: 'true'")
    abandoned = []
    rules.run_due(["default"], abandoned.append)
    assert tick(True) == 0
    clock.advance(60)
    assert tick(True) == 1
    rules.probed(abandoned[0], True, "late")
    assert orchestrator.work() == failed[:1]


@pytest.mark.parametrize("end", ["cancel", "suspend", "age"])
def test_a_trial_that_comes_to_nothing_ends_its_round(orchestrator, clock, failed, end):
    add_rule(orchestrator)
    tick()
    if end == "age":
        clock.advance(901)
    else:
        getattr(orders, end)(failed[:1], Principal("tester"))
    tick()
    assert (Rule.objects.get().stage, orchestrator.states(failed[1:])) == ("watching", ["failed"] * 4)


def test_the_limit_raises_one_final_error_and_a_person_sets_it_back(orchestrator, clock, failed, notices):
    orders.cancel(failed[1:], Principal("tester"))
    add_rule(orchestrator, "limit: 2")

    def rounds():
        ran = []
        for _ in range(5):
            clock.advance(900)
            tick()
            ran += orchestrator.work(REFUSED)
            tick()
        return len(ran)

    assert rounds() == 2
    assert [notice.final for notice in notices if "its limit" in notice.text] == [True]
    orders.resume(failed[:1], Principal("tester"))
    orchestrator.work(REFUSED)
    assert rounds() == 2
    add_rule(orchestrator, "limit: 3")
    assert (rounds(), sum("its limit" in notice.text for notice in notices)) == (1, 3)


def test_resuming_a_parent_sets_its_childrens_limit_back(orchestrator):
    orchestrator.apply("workflow: edi/send\njobs: {send: 'true'}\nsteps: [{fork: {x: send}}]")
    parent, child = orchestrator.submit("edi/send"), orchestrator.work(REFUSED)
    add_rule(orchestrator, "limit: 1")
    tick()
    assert (orchestrator.work(REFUSED), RuleRestart.objects.count()) == (child, 1)
    orders.suspend(parent, Principal("tester")), orders.resume(parent, Principal("tester"))
    assert (orchestrator.work(REFUSED), RuleRestart.objects.count()) == (child, 0)


def test_the_rate_caps_restarts_a_second(orchestrator, clock, failed):
    add_rule(orchestrator, "rate: 2")
    each_second = []
    for _ in range(3):
        ran = []
        for _ in range(3):
            tick()
            ran += orchestrator.work()
        each_second.append(len(ran))
        clock.advance(1)
    assert each_second == [1, 2, 2]


def test_the_rate_caps_trials_too(orchestrator, clock, failed):
    add_rule(orchestrator, "rate: 0.01")
    ran = []
    for _ in range(20):
        tick()
        ran += orchestrator.work(REFUSED)
        tick()
        clock.advance(10)
    assert ran == failed[:2]


def test_a_paused_rule_does_nothing(orchestrator, failed):
    add_rule(orchestrator)
    rules.pause("back", Principal("tester"))
    tick()
    assert orchestrator.work() == []
    rules.unpause("back", Principal("tester"))
    tick()
    assert orchestrator.work() == failed[:1]


def test_pressing_restart_twice_restarts_once_even_if_the_orders_fail_again(orchestrator, failed):
    seen = ErrorEntry.objects.latest("id").id
    assert errors.restart(failed, Principal("tester"), until_entry=seen).changed == failed
    orchestrator.work(REFUSED)
    assert errors.restart(failed, Principal("tester"), until_entry=seen).changed == []


def test_a_list_of_ids_as_people_paste_it(orchestrator, failed):
    a, b, c, *_ = failed
    text = f'\ufeff{b}\r\n\r\n\t{a} \r\n"{c}"\n{a}\nOrder\n{"9" * 30}\n-1\n'
    result = errors.restart_lines(text, Principal("tester"))
    assert (result.restarted, result.ignored) == ([a, b, c], ["Order", "9" * 30, "-1"])
