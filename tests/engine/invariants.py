"""What must hold between any two events, in memory and in the database alike."""

from collections import Counter

from orchestration.engine.effects import DEADLINE, DEFER, RETRY, SPAWN, START
from orchestration.engine.forks import counted_as
from orchestration.engine.state import UNLIMITED, Admission, Stage, Start, StepStatus
from orchestration.engine.states import OrderState
from orchestration.language import Stream

TELL = "#tell"
BUSY = (Stage.PARKED, Stage.RUN, Stage.DELAY)


def check(world):
    live, everyone = world.runs_in("ready", "running"), list(world.orders.values())
    for order in everyone:
        runs = [run for run in live if run.order == order.id]
        children = [each for each in everyone if each.parent == order.id and not each.state.outcome]
        if order.state.outcome:
            assert not any((runs, children, order.errors, order.timers.keys() - {TELL}, order.state.admission))
        else:
            check_runs(order, runs)
            check_children(order, children)
            check_places(order, children)
            check_timers(order)
            check_errors(order)
            check_awaits_something(order, runs, children)
            if isinstance(getattr(_current(order), "step", None), Stream) and not order.state.cancelled:
                check_stream(order)
    check_limit([order for order in everyone if not order.parent])
    heads = [order for order in everyone if order.in_line and not order.state.outcome]
    assert not heads or sum(order.state.admission is not Admission.BEHIND for order in heads) == 1


def _current(order):
    return order.graph.nodes[order.state.at] if order.state.step_status is not StepStatus.BEFORE else None


def _tracks(order):
    if not (node := _current(order)):
        return []
    if isinstance(node.step, Stream):
        return order.members(node)
    return [(node, order.state.step_states[node.key])] if node.job else []


def _steps_in(order, stage):
    return sorted(node.key for node, step_state in _tracks(order) if step_state.stage is stage)


def check_runs(order, runs):
    state = order.state
    assert state.runs == len(runs)
    assert sorted(run.step for run in runs) == _steps_in(order, Stage.RUN), "a step has one run at a time"
    assert sorted(state.parked) in (_steps_in(order, Stage.PARKED), [state.at] * bool(state.children))
    if state.suspended or state.cancelled or state.pending or state.start is Start.HELD:
        assert all(run.state == "running" for run in runs), "a halted order has nothing on the queue"
        assert not state.kill or state.start is Start.HELD or all(run.stop for run in runs)
    if state.places and state.admission is not Admission.PLACED:
        assert all(run.state == "running" for run in runs), "without a place, it has only runs that came back"
    if state.shown in (OrderState.FAILED, OrderState.SUSPENDED):
        assert state.admission < Admission.QUEUED


def check_children(order, children):
    counts, real = order.state.children, Counter(counted_as(child.state.shown) for child in children)
    assert real == (
        Counter(moving=counts.moving, failed=counts.failed, suspended=counts.suspended) if counts else Counter()
    )
    assert len({child.state.part for child in children}) == len(children), "a branch has one child at a time"
    if order.state.cancelled and TELL not in order.timers:
        assert all(child.state.cancelled for child in children)


def check_places(order, children):
    check_limit(children)
    if order.state.places:
        assert all(child.state.places for child in children)
        assert order.state.admission is Admission.PLACED or all(
            child.state.admission is not Admission.PLACED for child in children
        )


def check_limit(siblings):
    placed = [order.state for order in siblings if order.state.admission is Admission.PLACED]
    assert all(state.places == UNLIMITED or len(placed) <= state.places for state in placed)


def check_timers(order):
    state, expected = order.state, set(_steps_in(order, Stage.DELAY))
    if state.pending:
        expected.add(START if START in order.timers else DEFER)
    if state.step_status is StepStatus.RETRYING:
        expected.add(RETRY)
    if state.children and state.children.spawned < state.children.total and not state.parked:
        expected.add(SPAWN)
    assert order.timers.keys() - {DEADLINE, TELL} == (set() if state.cancelled else expected)


def check_errors(order):
    failed = order.state.shown is OrderState.FAILED
    expected = (_steps_in(order, Stage.FAILED) or [order.state.at]) if failed else []
    assert sorted(entry.step for entry in order.errors) == expected


def check_awaits_something(order, runs, children):
    state = order.state
    for_operator = state.shown in (OrderState.FAILED, OrderState.SUSPENDED) or state.start is Start.HELD
    for_turn = state.admission in (Admission.BEHIND, Admission.QUEUED)
    assert for_operator or for_turn or runs or children or order.timers.keys() - {DEADLINE}


def check_stream(order):
    """The counts that a stream keeps as it goes equal a judgement from scratch."""
    step_states = dict(_tracks(order))
    assert order.state.busy == sum(step_state.stage in BUSY for step_state in step_states.values())
    assert order.state.broken == sum(step_state.stage is Stage.FAILED for step_state in step_states.values())
    for node, step_state in step_states.items():
        verdicts = [_verdict(order, leader, step_states[leader], need.states) for leader, need in node.follows]
        assert (step_state.met, step_state.false) == (verdicts.count(True), verdicts.count(False))
        if step_state.stage is Stage.IDLE:
            assert None in verdicts
            assert False not in verdicts
        assert step_state.stage is not Stage.SUPPR or False in verdicts


def _verdict(order, node, step_state, wanted):
    if step_state.stage is Stage.IDLE or step_state.stage in BUSY:
        return None
    if step_state.stage is Stage.FAILED and (wanted is None or step_state.failure.phase == "machine"):
        return None
    if wanted:
        return step_state.result in wanted
    return step_state.stage is Stage.DONE or order.graph.workflow.jobs[node.job].recovery.on_failure == "continue"
