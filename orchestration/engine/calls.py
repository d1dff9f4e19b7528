"""Runs `call`. The callee is an order of another workflow, and otherwise like the only child of a fork."""

from collections.abc import Collection, Mapping

from orchestration.language import Workflow, fill
from orchestration.language.steps import Call
from orchestration.refusals import Invalid

from . import approvals, time_limits, units
from .effects import RunContext, StartCall
from .events import CallRefused
from .graph import Node
from .state import State
from .transition import Transition, values_for
from .variables import check_not_blank, check_variables, with_defaults


def start(transition: Transition, node: Node, step: Call, part: str) -> StartCall:
    order = transition.order
    values = values_for(RunContext(order.date, transition.tries_at(node), order.state.return_code), order.variables)
    state = State(part=part, joins_if_failed=step.join_if_failed, returns=list(step.returns))
    state.priority, state.units = order.state.priority, units.of_child(order.state)
    state.under_callers_limit = bool(order.state.places)
    state.passed_breaker, state.time_limits = order.state.passed_breaker, time_limits.of_child(order.state)
    state.submitters, state.approvals = list(order.state.submitters), approvals.of_callee(order, step)
    state.backfill = order.state.backfill
    return StartCall(step.workflow, state, {name: fill(text, values) for name, text in step.variables.items()})


def callee_variables(call: StartCall, callee: Workflow | None, callers: Collection[str]) -> dict[str, str]:
    """Returns the variables that the callee starts with, or raises a refusal.

    `apply` checks the newest versions against each other, but an open order may be on an older one. `callers` names
    the workflows of the calling order and of all its ancestors.
    """
    if callee is None:
        raise Invalid(f"There is no workflow {call.workflow}.")
    if callee.name in callers:
        raise Invalid(f"This order was itself called by {callee.name}, and calls may not be recursive.")
    _check_returns(call, callee.variables)
    check_variables(callee.name, call.variables, callee.variables)
    check_not_blank(callee, call.variables)
    return with_defaults(callee, call.variables)


def _check_returns(call: StartCall, declared: Mapping[str, object]) -> None:
    for name in call.state.returns:
        if name not in declared:
            raise Invalid(f"The workflow {call.workflow} declares no variable {name!r} to return.")


def refused(transition: Transition, event: CallRefused) -> None:
    transition.state.children = None
    transition.fail_with(f"The call cannot be made. {event.cause}")
