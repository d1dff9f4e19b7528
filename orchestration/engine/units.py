"""When an order takes the units of resources, and when it gives them back.

An order takes what it needs from the outside in: its parent's units, a place under `max_parallel`, the workflow's
units, each block's, and last the job's. While it keeps one of these, it keeps all that are further out. Together with
the checks of `apply`, this rules out deadlocks. `Transition.ask_to_start` asks for all but the job's.
"""

from orchestration.language import Stream

from .effects import LetChildrenOn, OfferUnits
from .graph import Node
from .needs import Amounts, Units, UnitsRequest
from .state import Order, Stage, State, StepState, StepStatus
from .states import OrderState
from .transition import Transition
from .waits import WaitKind


def of_child(parent: State) -> Units | None:
    """Returns what a new child starts with."""
    names = parent.units.names_in_blocks if parent.units else ()
    return Units(from_parent=tuple(sorted(names))) if names else None


def begin_to_track(order: Order) -> None:
    if order.graph.uses_resources and not order.state.units:
        order.state.units = Units()


def needs_of_next_run(order: Order, node: Node, step_state: StepState) -> Amounts:
    after = order.graph.workflow.jobs[node.job].recovery.after
    if step_state.next_run.recovery and after:
        return {} if after.workflow else order.graph.job_needs.get(after.job, {})
    return order.graph.job_needs.get(node.job, {})


def names_for_next_run(order: Order, node: Node) -> tuple[str, ...]:
    """Returns all the resources that the step's next run would run under."""
    assert order.state.units
    return tuple(sorted({*order.state.units.names_in_blocks, *needs_of_next_run(order, node, order.step_state(node))}))


def awaited(order: Order, step: str) -> Amounts | None:
    """Returns the units that a job step waits for or, without `step`, those that the whole order waits for."""
    units, node = order.state.units, order.graph.nodes.get(step)
    if not (units and step):
        return units.asked.amounts if units and units.asked else None
    if units.waiting_jobs and node and (step_state := order.step_state(node)).waits_for is WaitKind.UNITS:
        return needs_of_next_run(order, node, step_state)
    return None


def ask_for_job(transition: Transition, node: Node, step_state: StepState) -> bool:
    """Returns whether the step has the units for its next run. If not, it begins to wait for them."""
    units = transition.units
    amounts = needs_of_next_run(transition.order, node, step_state)
    if units.jobs.get(node.key, {}) == amounts:
        return True
    give_back_for_job(transition, node.key)
    if amounts:
        step_state.stage, step_state.waits_for = Stage.WAITING, WaitKind.UNITS
        units.waiting_jobs += 1
        transition.wait_for_units(UnitsRequest(amounts, units.inside_block), node.key)
    return not amounts


def stop_asking_for_job(transition: Transition, node: Node, step_state: StepState) -> None:
    step_state.waits_for = None
    transition.units.waiting_jobs -= 1
    transition.end_wait(WaitKind.UNITS, node.key)
    transition.emit(OfferUnits())


def take_for_job(transition: Transition, node: Node, step_state: StepState) -> None:
    step_state.waits_for = None
    transition.units.waiting_jobs -= 1
    transition.units.jobs[node.key] = needs_of_next_run(transition.order, node, step_state)


def take_for_block(transition: Transition) -> None:
    units = transition.units
    assert units.asked
    units.held.append(units.asked)
    units.asked = None


def give_back_for_job(transition: Transition, step: str) -> None:
    """Does nothing while a lost run of the step may still be using the units."""
    units = transition.state.units
    if units and step not in units.lost_runs and units.jobs.pop(step, None):
        transition.emit(OfferUnits())


def run_ended(transition: Transition, step: str, lost_run: int | None) -> None:
    """`lost_run` is the run's id if its processes may still be alive."""
    units = transition.units
    units.lost_runs.pop(step, None)  # A restart begins only when its workstation has killed what the lost run left.
    if lost_run and (step in units.jobs or units.inside_block):
        units.lost_runs[step] = lost_run
        transition.emit(OfferUnits())
    give_back_for_job(transition, step)


def forget_lost_run(transition: Transition, step: str, has_run: bool = False) -> None:
    """The run is known to be dead, or a person has decided about it."""
    if (units := transition.state.units) and units.lost_runs.pop(step, None) and not has_run:
        give_back_for_job(transition, step)


def may_run_on(order: Order, step: str) -> bool:
    """Returns False for a lost run whose units the order has given back, since another may be using them."""
    units, node = order.state.units, order.graph.nodes.get(step)
    if not (units and node) or step in units.lost_runs:
        return True
    return not (node.needs or units.from_parent or node.job in order.graph.job_needs)


def cancel(transition: Transition) -> None:
    """A cancel decides about the runs that are lost by then. One that is lost later takes another cancel."""
    _block_waiting_jobs(transition)
    transition.stop_asking_for_units()
    for step in list(transition.units.lost_runs):
        forget_lost_run(transition, step)


def update(transition: Transition, was_complete: bool) -> None:
    """Brings the order's units in line with where an event has left it.

    `was_complete` says whether it waited for no units of a block or a parent before the event.
    """
    state, units = transition.state, transition.units
    if state.outcome:
        if units.held or units.jobs:
            transition.emit(OfferUnits())
        state.units = None
        return
    if transition.halted:
        _block_waiting_jobs(transition)
    for step in [step for step in units.lost_runs if not _stands_at(transition, step)]:
        forget_lost_run(transition, step)
    transition.give_back_blocks_left()
    if _has_children_at_work(state) and not state.cancelled:
        # A child may have been resumed alone, even while its parent is suspended.
        if transition.ask_for_room() and not was_complete:
            transition.emit(LetChildrenOn())
    elif _has_stopped(state):
        transition.stop_asking_for_units()
        _give_up_blocks(transition)
    elif not state.waits.isdisjoint((WaitKind.SERIAL_LINE, WaitKind.PLACE)) and not (state.runs or units.lost_runs):
        transition.stop_asking_for_units()
        transition.keep_blocks(0)  # It has been resumed under a new limit, which comes before the units that it kept.
    elif transition.halted or not (state.blocked or state.step_status is StepStatus.BEFORE):
        transition.stop_asking_for_units()
    units.resting = bool(units.from_parent) and _has_stopped(state) and state.shown is OrderState.WAITING
    if units.stalled != _is_stalled(transition):
        units.stalled = not units.stalled
        transition.emit(OfferUnits())


def is_complete(state: State) -> bool:
    """Returns whether an order with children under way has all that they rely on."""
    has_its_place = state.has_place or not state.places
    return bool(state.units and has_its_place and not (state.units.asked or state.units.left_parents))


def _block_waiting_jobs(transition: Transition) -> None:
    """A job that could not start must not stand in the way of others. It asks again when the order goes on."""
    if not transition.units.waiting_jobs:
        return
    order, node = transition.order, transition.node
    for each, step_state in order.members(node) if isinstance(node.step, Stream) else [(node, order.step_state(node))]:
        if step_state.waits_for is WaitKind.UNITS:
            stop_asking_for_job(transition, each, step_state)
            step_state.stage = Stage.BLOCKED
            transition.state.blocked.append(each.key)


def _stands_at(transition: Transition, step: str) -> bool:
    node, state = transition.order.graph.nodes.get(step), transition.state
    return bool(node and (node.stream or node).key == state.at and state.step_status is not StepStatus.BEFORE)


def _has_stopped(state: State) -> bool:
    """Returns whether nothing of the order runs, and nothing will until a person acts."""
    if state.runs or _has_children_at_work(state):
        return False
    children_have_stopped = bool(state.children and state.children.open and not _has_children_to_make(state))
    is_disabled = WaitKind.DISABLED_WORKFLOW in state.waits
    return state.suspended or state.step_status is StepStatus.FAILED or children_have_stopped or is_disabled


def _has_children_at_work(state: State) -> bool:
    return bool(state.children and state.children.moving > state.children.resting)


def _has_children_to_make(state: State) -> bool:
    return bool(state.children and state.children.spawned < state.children.total)


def _give_up_blocks(transition: Transition) -> None:
    state, units = transition.state, transition.units
    if units.lost_runs or (state.children and state.children.stalled):
        return
    kept = [count for count, need in enumerate(units.held, 1) if need.keep_on_failure]
    transition.keep_blocks(0 if WaitKind.DISABLED_WORKFLOW in state.waits else max(kept, default=0))
    # A called order keeps the head of its serial line, where the next holder of its caller's units might queue up.
    heads_a_line = bool(transition.order.graph.workflow.serial) and not state.branch_key
    if units.from_parent and not (units.held or heads_a_line or state.cancelled):
        units.left_parents = True


def _is_stalled(transition: Transition) -> bool:
    state, units = transition.state, transition.units
    if units.lost_runs or (state.children and state.children.stalled):
        return True
    # These depend on orders of other families, which may themselves be waiting for units.
    awaits_others = not state.branch_key and not state.waits.isdisjoint((WaitKind.SERIAL_LINE, WaitKind.PLACE))
    is_held = any(
        step_state.waits_for in (WaitKind.HOLD, WaitKind.BREAKER) for step_state in state.step_states.values()
    )
    is_at_a_wait = bool(state.held_by_wait or (state.approvals and (state.approvals.asked or state.approvals.again)))
    return units.inside_block and (_has_stopped(state) or awaits_others or is_held or is_at_a_wait)
