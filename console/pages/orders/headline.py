"""The sentence at the top of an order's page."""

from collections.abc import Sequence

from orchestration.engine.state import Failure
from orchestration.engine.states import OrderState, Phase, RunState
from orchestration.language import Retry
from orchestration.models import Order, Run

from .rows import place_of
from .why import standing_failure

UNCERTAIN = "Its process may still be alive there, so check before you resume."


def headline(order: Order, runs: Sequence[Run], stuck: Run | None) -> tuple[str, str]:
    """Returns what happened, and what else is worth knowing. `stuck` is a failed run that holds the order up."""
    failure = order.position.failure
    if order.state == OrderState.FAILED and failure:
        disabled = "" if order.workflow.enabled else f" The workflow is disabled ({order.workflow.disabled_because})."
        return _failure(order, failure), _aside(order, failure, runs) + disabled
    if order.state == OrderState.FINISHED:
        return f"Finished {'successfully' if order.outcome == 'successful' else 'with a failed outcome'}.", ""
    if stuck and order.position.failed_members and order.state == OrderState.RUNNING:
        return f"{stuck.job} failed ({stuck.what}), and the rest of its stream runs on.", ""
    place = place_of(order)
    is_worth_naming = place and not (order.state == OrderState.WAITING and place in ("wait", "approve"))
    where = f"{order.state.capitalize()}{f' at {place}' if is_worth_naming else ''}"
    if order.state == OrderState.SUSPENDED and standing_failure(order):
        return f"{where}, after a failure.", ""
    if order.state == OrderState.SUSPENDED and stuck:
        return f"{where}. {stuck.job} has failed ({stuck.what}).", ""
    return f"{where}.", ""


def _failure(order: Order, failure: Failure) -> str:
    if failure.phase is Phase.WORKFLOW:
        place = place_of(order)
        what = "It came to a fail step" if place == "fail" else f"The step {place} failed"
        return f"{what}: {failure.text.rstrip('.')}."
    if failure.phase is Phase.LAUNCH:
        return f"{failure.job} could not start: {failure.text.rstrip('.')}."
    if failure.phase is Phase.MACHINE:
        return f"{failure.job} was lost: {failure.text.rstrip('.')}."
    ended = f"ended with {failure.what}" if failure.code is not None else f"failed ({failure.what})"
    if failure.phase is Phase.RECOVERY:
        return f"{place_of(order)} failed, and its recovery job {failure.job} {ended}."
    return f"{failure.job} {ended}{_used_up(order, failure)}."


def _used_up(order: Order, failure: Failure) -> str:
    state, node = order.position, order.graph.nodes[failure.step]
    for block, _ in node.blocks():
        if isinstance(block.step, Retry) and (tries := state.tries.get(block.key)):
            return f", and all {tries:,} tries are used up"
    recovery, step_state = order.graph.workflow.jobs[node.job].recovery, state.step_states.get(node.key)
    if recovery.only_codes is not None and failure.code not in recovery.only_codes:
        return ", which its recovery does not cover"
    if step_state and step_state.reruns:
        return (
            ", and its rerun failed too"
            if step_state.reruns == 1
            else f", and its {step_state.reruns:,} reruns are used up"
        )
    return ""


def _aside(order: Order, failure: Failure, runs: Sequence[Run]) -> str:
    if failure.phase is Phase.MACHINE:
        return UNCERTAIN
    if (others := order.position.failed_members - 1) > 0:
        return f"{others:,} more of the stream's jobs failed."
    helpers = [run for run in runs if run.recovery and run.step == failure.step]
    if helpers and all(run.state == RunState.SUCC for run in helpers):
        return f"The recovery job {helpers[-1].job} succeeded{' each time' if len(helpers) > 1 else ''}."
    return ""
