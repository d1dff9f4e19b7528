"""What must hold between any two events, in memory and in the database alike."""

from collections import Counter

from orchestration.engine.forks import counted_as
from orchestration.engine.state import UNLIMITED, Stage, StepState, StepStatus
from orchestration.engine.states import OrderState
from orchestration.engine.waits import KIND_OF_CONDITION, WaitKind, condition_key
from orchestration.language import Stream

TELLING = {(WaitKind.STOP_CHILDREN, ""), (WaitKind.RESUME_CHILDREN, "")}
BUSY = (Stage.AT_WAIT, Stage.BLOCKED, Stage.WAITING, Stage.RUN, Stage.DELAY)


def check(world):
    live, everyone = world.runs_in("ready", "running"), list(world.orders.values())
    for order in everyone:
        runs = [run for run in live if run.order == order.id]
        children = [each for each in everyone if each.parent == order.id and not each.state.outcome]
        if order.state.outcome:
            assert not any((runs, children, order.errors, order.waits.keys() - TELLING, order.state.has_place))
        else:
            check_runs(order, runs)
            check_children(order, children)
            check_places(order, children)
            check_waits(order)
            check_errors(order)
            check_awaits_something(order, runs, children)
            # The jobs of a stream are not judged while a change to the order is turned down.
            asks_again = order.state.approvals and order.state.approvals.again
            is_turned_down = asks_again and order.state.step_status is StepStatus.FAILED
            in_stream = isinstance(getattr(_current(order), "step", None), Stream)
            if in_stream and not (order.state.cancelled or is_turned_down):
                check_stream(order)
    for name in {order.graph.workflow.name for order in everyone}:
        own = [order for order in everyone if order.graph.workflow.name == name]
        check_limit([order for order in own if rivalry(order) == name])
        in_line = [order for order in own if order.heads_line or WaitKind.SERIAL_LINE in order.state.waits]
        assert not in_line or sum(order.heads_line for order in in_line) == 1


def rivalry(order):
    """Orders with the same result compete for the same places: their parent's, or their workflow's."""
    return order.parent if order.state.branch_key or order.state.places == UNLIMITED else order.graph.workflow.name


def _current(order):
    return order.graph.nodes[order.state.at] if order.state.step_status is not StepStatus.BEFORE else None


def _step_states(order):
    if not (node := _current(order)):
        return []
    if isinstance(node.step, Stream):
        return order.members(node)
    return (
        [(node, order.state.step_states.get(node.key, StepState()))] if node.job or node.wait or node.approval else []
    )


def _steps_in(order, stage):
    return sorted(node.key for node, step_state in _step_states(order) if step_state.stage is stage)


def check_runs(order, runs):
    state = order.state
    held = WaitKind.DISABLED_WORKFLOW in state.waits
    assert state.runs == len(runs)
    assert sorted(run.step for run in runs) == _steps_in(order, Stage.RUN), "a step has one run at a time"
    assert sorted(state.blocked) in (_steps_in(order, Stage.BLOCKED), [state.at] * bool(state.children))
    if state.suspended or state.cancelled or state.pending or held:
        assert all(run.state == "running" for run in runs), "a halted order has nothing on the queue"
        assert not state.kill or held or all(run.stop for run in runs)
    if state.approvals and state.approvals.again:
        assert all(run.state == "running" for run in runs), "a job is queued before a change is approved"
    if state.places and not state.has_place:
        assert all(run.state == "running" for run in runs), "without a place, it has only runs that came back"
    if state.shown in (OrderState.FAILED, OrderState.SUSPENDED):
        assert not state.has_place
        assert WaitKind.PLACE not in state.waits


def check_children(order, children):
    counts, real = order.state.children, Counter(counted_as(child.state.shown) for child in children)
    assert real == (
        Counter(moving=counts.moving, failed=counts.failed, suspended=counts.suspended) if counts else Counter()
    )
    assert len({child.state.part for child in children}) == len(children), "a branch has one child at a time"
    if order.state.cancelled and TELLING.isdisjoint(order.waits):
        assert all(child.state.cancelled for child in children)


def check_places(order, children):
    check_limit(children)
    if order.state.places:
        bound = [child.state for child in children if child.state.branch_key or child.state.under_callers_limit]
        assert all(state.places for state in bound)
        assert order.state.has_place or not any(state.has_place for state in bound)


def check_limit(siblings):
    placed = [order.state for order in siblings if order.state.has_place]
    assert all(state.places == UNLIMITED or len(placed) <= state.places for state in placed)


def check_waits(order):
    """The stored waits are exactly those that the order's state knows of, and those fit where it stands."""
    state, delayed = order.state, [] if order.state.cancelled else _steps_in(order, Stage.DELAY)
    expected = {(kind, "") for kind in state.waits} | {(WaitKind.RERUN_DELAY, step) for step in delayed}
    assert order.waits.keys() - TELLING == expected | (set() if state.cancelled else _waits_of_steps(order))
    assert not (state.has_place and WaitKind.PLACE in state.waits)
    if not state.cancelled:
        assert (WaitKind.RETRY_DELAY in state.waits) == (state.step_status is StepStatus.RETRYING)
        makes_children = state.children and state.children.spawned < state.children.total and not state.blocked
        assert (WaitKind.MORE_CHILDREN in state.waits) == bool(
            makes_children and state.step_status is not StepStatus.FAILED
        )


def _waits_of_steps(order):
    expected, held = set(), set()
    for node, step_state in _step_states(order):
        assert (step_state.stage is Stage.WAITING) == bool(step_state.waits_for)
        if step_state.waits_for:
            expected.add((step_state.waits_for, node.key))
        is_missing_something = node.wait and (not step_state.wait or step_state.wait.missing)
        if step_state.stage in (Stage.BLOCKED, Stage.RUN, Stage.DELAY):
            assert not is_missing_something, "a job has passed its wait too soon"
        if step_state.stage in (Stage.AT_WAIT, Stage.FAILED) and is_missing_something:
            held.add(node.key)
        if step_state.stage is Stage.AT_WAIT:
            assert is_missing_something
            for index in step_state.wait.missing:
                expected.add((KIND_OF_CONDITION[type(node.wait.conditions[index])], condition_key(node.key, index)))
            limits = {WaitKind.WAIT_DEADLINE: node.wait.deadline, WaitKind.WAIT_TIMEOUT: node.wait.timeout}
            expected |= {(kind, node.key) for kind, limit in limits.items() if limit}
            if step_state.wait.overdue and (WaitKind.WAIT_DEADLINE, node.key) not in order.waits:
                expected.discard((WaitKind.WAIT_DEADLINE, node.key))
    assert order.state.held_by_wait == held
    asked = {step for kind, step in order.waits if kind is WaitKind.APPROVAL}
    assert asked == set(order.state.approvals.asked if order.state.approvals else ())
    return expected


def check_errors(order):
    failed = order.state.shown is OrderState.FAILED
    expected = (_steps_in(order, Stage.FAILED) or [order.state.at]) if failed else []
    assert sorted(entry.step for entry in order.errors) == expected


def check_awaits_something(order, runs, children):
    for_operator = order.state.shown in (OrderState.FAILED, OrderState.SUSPENDED)
    assert for_operator or runs or children or order.waits.keys() - {(WaitKind.DEADLINE, ""), (WaitKind.TIME_LIMIT, "")}


def check_stream(order):
    """The counts that a stream keeps as it goes equal a judgement from scratch."""
    step_states = dict(_step_states(order))
    assert order.state.busy_members == sum(step_state.stage in BUSY for step_state in step_states.values())
    assert order.state.failed_members == sum(step_state.stage is Stage.FAILED for step_state in step_states.values())
    for node, step_state in step_states.items():
        verdicts = [_verdict(order, leader, step_states[leader], need.states) for leader, need in node.follows]
        assert (step_state.met, step_state.ruled_out) == (verdicts.count(True), verdicts.count(False))
        if step_state.stage is Stage.IDLE:
            assert None in verdicts
            assert False not in verdicts
        assert step_state.stage is not Stage.SUPPR or False in verdicts or step_state.too_late
    queued = [node.key for node, step_state in step_states.items() if step_state.waits_for is WaitKind.STREAM_LIMIT]
    assert sorted(order.state.queued_members) == sorted(queued)
    if queued and not order.state.units:
        assert order.state.runs >= _current(order).step.max_parallel, "a job waits although there is room"


def _verdict(order, node, step_state, wanted):
    if step_state.repeats and (first := step_state.repeats.first_result):
        return not wanted or first.state in wanted
    if step_state.stage is Stage.IDLE or step_state.stage in BUSY:
        return None
    if step_state.stage is Stage.FAILED and node.approval and not step_state.approved:
        return None
    if step_state.stage is Stage.FAILED and (wanted is None or step_state.failure.phase == "machine"):
        return None
    if wanted:
        return step_state.result in wanted
    return step_state.stage is Stage.DONE or order.graph.workflow.jobs[node.job].recovery.on_failure == "continue"
