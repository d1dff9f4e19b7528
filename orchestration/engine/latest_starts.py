"""What happens to an order, or to a stream's job, whose `latest_start` or `finish_by` has passed.

Leaving something out lets what follows it go on, so an approval that nobody has given is never left out. It fails.
"""

from orchestration.language import Fail, Finish, If, Post, Retry, Try
from orchestration.language.conditions import show_limit

from . import history, jobs, repeats, streams, time_limits, waiting
from .effects import Raise, StopRuns, Suppress
from .events import Created
from .graph import Node, reach
from .state import Failure, Order, Stage, StepState, StepStatus
from .states import Outcome, Phase, RunState
from .transition import Transition

# These start nothing and take no time, so an order still goes through them after its latest start.
STEPS_THAT_START_NOTHING = (Fail, Finish, If, Post, Retry, Try)


def order_created(transition: Transition, event: Created) -> None:
    order, workflow = transition.order, transition.order.graph.workflow
    limits, start = time_limits.of(order.state), order.now() + max(event.wait, 0)
    if event.by_hand or order.state.backfill:
        limits.lifted_until = start
    if limit := workflow.latest_start_for(event.schedule):
        limits.latest_start, limits.written = time_limits.moment_of(order, limit, start), show_limit(limit)
        time_limits.wait_for_next(transition, None)


def lift(transition: Transition) -> None:
    """A person has chosen a step to run, so the latest starts that have passed hold nothing back."""
    limits = time_limits.of(transition.state)
    limits.lifted_until, limits.is_cut_short = max(time_limits.now(transition.order), limits.lifted_until), False


def time_has_come(transition: Transition) -> None:
    order, limits = transition.order, time_limits.of(transition.state)
    checked_before = max(limits.checked_until, limits.lifted_until)
    limits.checked_until = max(order.now(), limits.next_check or 0)
    _announce(transition, checked_before, limits.checked_until)
    if order.state.runs and not transition.halted:
        # Only the store knows which runs are still queued. It withdraws those, and each is launched anew or left out.
        transition.emit(StopRuns(kill=False))
    enforce(transition)


def _announce(transition: Transition, after: float, until: float) -> None:
    """Announces the times between these two moments that were missed, and that stop nothing."""
    order, limits = transition.order, time_limits.of(transition.state)

    def has_come(moment: float | None) -> bool:
        return moment is not None and after < moment <= until

    has_begun = order.state.started or order.state.runs
    if order.graph.workflow.if_late == "run" and has_come(limits.latest_start) and not has_begun:
        _tell(transition, "warning", history.StartsLate(limits.written))
    stream = time_limits.current_stream(order)
    for node, step_state in order.members(stream) if stream else ():
        assert node.place
        is_waiting = step_state.stage is not Stage.RUN and time_limits.awaits_first_run(order, node, step_state)
        may_start_late = node.place.if_late == "run" and not step_state.repeats
        if is_waiting and may_start_late and has_come(time_limits.latest_start_of(order, node)):
            _tell(transition, "warning", history.StartsLate(show_limit(node.place.latest_start), node.job))
        has_finished = step_state.stage in (Stage.DONE, Stage.SUPPR) or repeats.first_result(step_state)
        if not has_finished and has_come(time_limits.finish_by_of(order, node)):
            _tell(transition, "error", history.JobOverdue(node.job, show_limit(node.place.finish_by)))


def enforce(transition: Transition) -> None:
    """Leaves out whatever is waiting to start although it is too late."""
    order, state = transition.order, transition.state
    if stream := time_limits.current_stream(order):
        _leave_out_members(transition, stream)
    elif _is_waiting_to_start(transition) and is_too_late_for_step(transition):
        give_up(transition)
    if not state.outcome:
        time_limits.wait_for_next(transition, time_limits.current_stream(order))


def leave_out_refused_steps(transition: Transition) -> None:
    """Settles the steps that `jobs.launch` has found to be too late."""
    while transition.too_late and not transition.state.outcome:
        node = transition.too_late.pop()
        if node.key not in transition.state.blocked:
            continue
        if node.stream:
            _leave_out(transition, node)
        elif not transition.state.suspended:
            give_up(transition)
    transition.too_late.clear()


def is_too_late_for_step(transition: Transition) -> bool:
    """Whether the order's own latest start keeps it from beginning the step where it stands."""
    order, node = transition.order, transition.order.graph.nodes.get(transition.state.at)
    if not node or isinstance(node.step, STEPS_THAT_START_NOTHING) or node.job in order.state.failed_jobs:
        return False
    latest_start = time_limits.of(order.state).latest_start
    return order.graph.workflow.if_late != "run" and time_limits.has_passed(order, latest_start)


def _is_waiting_to_start(transition: Transition) -> bool:
    state = transition.state
    if state.suspended or state.runs or state.children:
        return False
    if state.step_status is not StepStatus.INSIDE:
        return state.step_status is StepStatus.BEFORE
    step_state = state.step_states.get(state.at)
    return bool(step_state and time_limits.awaits_first_run(transition.order, transition.node, step_state))


def give_up(transition: Transition) -> None:
    """Ends the order, because it is too late for the rest."""
    state, workflow = transition.state, transition.order.graph.workflow
    if state.step_status is StepStatus.INSIDE:
        jobs.clear(transition, transition.node, transition.order.step_state(transition.node))
    if state.units:
        transition.stop_asking_for_units()
    entry = history.GaveUp(time_limits.of(state).written, state.started)
    state.message = entry.sentence().removesuffix(".")
    transition.record(entry)
    if workflow.if_late == "skip" and not _has_approval_ahead(transition.order):
        transition.emit(Raise("warning", state.message))
        transition.leave(Outcome.SUCCESSFUL)
    else:
        failure = Failure(state.at, Phase.WORKFLOW, state.message)
        transition.emit(Raise("error", state.message, final=not state.part, failure=failure))
        transition.leave(Outcome.FAILED)


def _has_approval_ahead(order: Order) -> bool:
    here, approvals = order.graph.nodes.get(order.state.at), order.state.approvals
    if approvals and approvals.again:
        return True
    behind = {node for guard in here.behind for node in guard.approvals} if here else set(order.graph.approvals)
    return not behind.issuperset(order.graph.approvals)


def _depends_on_open_approval(order: Order, member: Node) -> bool:
    """Returns whether this job of a stream, or any that it follows, has yet to be approved."""
    if not (member.stream and member.stream.approvals):
        return False
    step_states = (order.step_state(node) for node in reach(member, lambda node: node.follows) if node.approval)
    return any(not each.approved and each.stage not in (Stage.DONE, Stage.SUPPR) for each in step_states)


def _leave_out_members(transition: Transition, stream: Node) -> None:
    order, state = transition.order, transition.state
    late = [node for node, step_state in order.members(stream) if _must_be_left_out(transition, node, step_state)]
    frees_others = any(node.followers and node.place and node.place.if_late == "skip" for node in late)
    if state.step_status is StepStatus.FAILED and frees_others and not state.suspended:
        transition.reopen()
    for node in late:
        is_under_way = state.at == stream.key and state.step_status is StepStatus.INSIDE and not state.outcome
        if is_under_way and _must_be_left_out(transition, node, order.step_state(node)):
            _leave_out(transition, node)


def _must_be_left_out(transition: Transition, node: Node, step_state: StepState) -> bool:
    order = transition.order
    if step_state.stage is Stage.RUN or not time_limits.is_too_late(order, node, step_state):
        return False
    if step_state.stage is not Stage.IDLE:
        return True
    if _depends_on_open_approval(order, node):
        return False
    # A job fails, or cuts the order short, only when it is its turn, since a condition may rule it out anyway.
    return bool(node.place and node.place.if_late != "fail") and _has_missed_its_own(transition, node)


def _has_missed_its_own(transition: Transition, node: Node) -> bool:
    is_binding = bool(node.place and node.place.if_late != "run")
    return is_binding and time_limits.has_passed(transition.order, time_limits.latest_start_of(transition.order, node))


def _leave_out(transition: Transition, node: Node) -> None:
    assert node.place
    limits, step_state = time_limits.of(transition.state), transition.order.step_state(node)
    with streams.changing(transition, node, step_state):
        if step_state.repeats and step_state.repeats.has_run:
            repeats.stop(transition, node, step_state)
            return
        jobs.clear(transition, node, step_state)
        step_state.repeats = None
        is_unapproved = node.approval and not step_state.approved
        if is_unapproved or (node.place.if_late == "fail" and _has_missed_its_own(transition, node)):
            _fail(transition, node, step_state)
            return
        step_state.stage, step_state.result, step_state.too_late = Stage.SUPPR, RunState.SUPPR, True
        transition.emit(Suppress(node.key, node.job))
        if not _has_missed_its_own(transition, node):
            limits.is_cut_short = True
            transition.record(history.LeftOut(node.job, limits.written))
            return
        if node.place.if_late == "skip":
            step_state.stage = Stage.DONE
        _tell(transition, "warning", history.LeftOut(node.job, show_limit(node.place.latest_start)))


def _fail(transition: Transition, node: Node, step_state: StepState) -> None:
    """To its followers, this is a job that could not start. Like any job that has failed, it can be run again."""
    assert node.place
    if _has_missed_its_own(transition, node):
        text = f"{node.job} had not started by its latest start ({show_limit(node.place.latest_start)})"
    else:
        text = f"{node.job} had not been approved by the latest start ({time_limits.of(transition.state).written})"
    failure = step_state.failure = Failure(node.key, Phase.WORKFLOW, text)
    step_state.stage, step_state.result, step_state.has_failed = Stage.FAILED, RunState.FAIL, True
    if waiting.must_wait(node, step_state):
        waiting.hold(transition, node, step_state)
    transition.emit(Raise("error", text, final=transition.is_final(node, failure), failure=failure))


def _tell(transition: Transition, severity: str, entry: history.Entry) -> None:
    transition.record(entry)
    transition.emit(Raise(severity, entry.sentence().removesuffix("."), final=severity == "error"))
