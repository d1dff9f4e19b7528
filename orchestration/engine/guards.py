"""Which approvals an order is behind, and which moves would take it past one.

An order gets behind an approval only by going through it, or through the `if` that decides it is not needed. So its
position alone says which approvals cover it, provided that no submit and no resume jumps over one. This module
refuses those jumps.
"""

from collections import Counter
from collections.abc import Iterable
from typing import NoReturn

from orchestration.language import ClockTime, Stream
from orchestration.refusals import Invalid

from .events import Resume
from .graph import Guard, Node, StepGraph, reach
from .questions import Question
from .state import Order, Stage, StepStatus


def question_of(node: Node) -> Question:
    approval = node.approval
    assert approval
    timeout = None if isinstance(approval.timeout, ClockTime) else approval.timeout
    return Question(node.key, approval.question, approval.by, approval.self_approval, timeout)


def covering(order: Order, also_in_its_step: bool = True) -> list[Question]:
    """Returns the questions to ask again if a person changes the order where it stands."""
    here = order.graph.nodes.get(order.state.at)
    nodes = _passed(order, also_in_its_step) + (_caught_before(here) if here else [])
    carried = order.state.approvals.carried if order.state.approvals else []
    return list(dict.fromkeys([*carried, *map(question_of, sorted(nodes, key=lambda node: node.number))]))


def _passed(order: Order, also_in_its_step: bool = True) -> list[Node]:
    here = order.graph.nodes.get(order.state.at)
    if here is None:
        last = order.graph.steps_of(order.state.branch_key)[-1]
        return [*_approvals_of(last.behind), *last.approvals]
    within = _passed_within(order, here) if also_in_its_step else []
    return _approvals_of(here.behind) + within


def _passed_within(order: Order, here: Node) -> list[Node]:
    """A stream or a fork that has begun may be past some of its own approvals."""
    if order.state.step_status is StepStatus.BEFORE or not here.approvals:
        return []
    if isinstance(here.step, Stream):
        members = [(node, step_state) for node, step_state in order.members(here) if node.approval]
        return [node for node, each in members if each.approved or each.stage in (Stage.DONE, Stage.SUPPR)]
    return list(here.approvals) if order.state.children else []


def _approvals_of(guards: Iterable[Guard]) -> list[Node]:
    return [node for guard in guards for node in guard.approvals]


def _caught_before(node: Node) -> list[Node]:
    """Returns the approvals in each `try` whose catch holds this step. The order may or may not have had them."""
    found: list[Node] = []
    while node.parent:
        if node.arm == "catch" and node.parent.kind == "try":
            found += (approval for step in node.parent.arms["steps"] for approval in step.approvals)
        node = node.parent
    return found


def check_start(target: Node) -> None:
    """Refuses to start a new order at a step that is behind an approval."""
    if jumped := _approvals_of(target.behind) + _others_in_stream(target):
        _refuse(f"Starting at {target.key}", jumped[0])


def check_resume(order: Order, graph: StepGraph, target: Node | None, event: Resume) -> None:
    """`target` is the step of `graph` at which the order is to go on, or which it is to skip."""
    if graph is not order.graph:
        _check_new_version(order, graph, target, event.skip)
    elif target and event.skip:
        _check_skip(order, target, event.only)
    elif target and event.at:
        _check_jump(order, target)


def may_go_on_at(order: Order, target: Node) -> bool:
    try:
        _check_jump(order, target)
    except Invalid:
        return False
    return True


def _check_skip(order: Order, step: Node, only: tuple[str, ...]) -> None:
    state, unanswered = order.state, list(step.approvals)
    if isinstance(step.step, Stream) and state.step_status is not StepStatus.BEFORE:
        passed = _passed_within(order, step)
        unanswered = [node for node in unanswered if node not in passed]
        if state.failed_members:  # Only the failed jobs are skipped, and the others still ask.
            failed = [node for node in unanswered if order.step_state(node).stage is Stage.FAILED]
            unanswered = [node for node in failed if not only or node.key in only]
    if jumped := unanswered + _let_through_by_skipping(step):
        _refuse(f"Skipping {step.key}", jumped[0])


def _let_through_by_skipping(step: Node) -> list[Node]:
    """The `finish` or `fail` at the end of a catch is what keeps a rejected order from going on."""
    return _caught_before(step) if step.kind not in ("job", "stream", "call", "wait", "post") else []


def _check_jump(order: Order, target: Node) -> None:
    here = order.graph.nodes.get(order.state.at)
    if here:
        behind, around = set(here.behind), {here, *(block for block, _ in here.blocks())}
    else:
        last = order.graph.steps_of(order.state.branch_key)[-1]
        behind, around = set(last.behind), set()
    # A fork that has failed may have done so at an approval, so it has passed none for this purpose.
    passed = set(_passed(order, also_in_its_step=bool(here and isinstance(here.step, Stream))))
    jumped = []
    for guard in set(target.behind) - behind:
        leaves_the_block = guard.step in around and not guard.arm
        jumped += [node for node in guard.approvals if not (leaves_the_block and node in passed)]
    if here and target.stream is here and order.state.step_status is not StepStatus.BEFORE:
        leaders = reach(target, lambda node: node.follows) - {target}
        jumped += [node for node in leaders if node.approval and node not in passed]
    else:
        jumped += _others_in_stream(target)
    if jumped:
        _refuse(f"Going on at {target.key}", min(jumped, key=lambda node: node.number))


def _others_in_stream(target: Node) -> list[Node]:
    """An order that comes into a stream at one job counts all that do not follow that job as succeeded."""
    if not (target.stream and target.stream.approvals):
        return []
    later = reach(target, lambda node: node.followers)
    return [node for node in target.stream.approvals if node not in later]


def _check_new_version(order: Order, graph: StepGraph, target: Node | None, skip: bool) -> None:
    """Each approval that the order has yet to get must still be ahead of it, with the same approvers.

    Those that it is behind in the new version are asked before it goes on, so they need no check.
    """
    if target and skip and (jumped := [*target.approvals, *_let_through_by_skipping(target)]):
        _refuse(f"Skipping {target.key}", jumped[0])
    passed = set(_passed(order))
    behind = set(_approvals_of(target.behind) + _others_in_stream(target)) if target else set(graph.approvals)
    ahead = Counter(question_of(node).approvers for node in graph.approvals if node not in behind)
    for node in (node for node in order.graph.approvals if node not in passed):
        approvers = question_of(node).approvers
        if not ahead[approvers]:
            raise Invalid(
                f"On the newest version the order would not come to the approval at {node.key}, with the same"
                " approvers. Have it approved first, or cancel it and submit it again."
            )
        ahead[approvers] -= 1


def _refuse(move: str, approval: Node) -> NoReturn:
    raise Invalid(f"{move} would get past the approval at {approval.key}. Only a person who approves it can do that.")
