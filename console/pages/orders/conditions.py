"""What is missing at an order's `wait`, and how that thing stands, in words."""

from dataclasses import dataclass
from datetime import datetime
from typing import assert_never

from django.utils import timezone

from orchestration.engine.waits import CONDITIONS, WaitKind, split_condition_key
from orchestration.hidden_text import masked
from orchestration.language import (
    CommandCondition,
    EventCondition,
    FileCondition,
    TimeCondition,
    WorkflowCondition,
)
from orchestration.models import Order, Wait
from orchestration.principal import Principal
from orchestration.queries.order_context import OrderContext
from orchestration.queries.upstreams import Progress, Standing, Upstream
from orchestration.queries.workflows import WorkflowIndex
from orchestration.queries.workstations import all_workstations

from ..params import workflow_link
from ..times import until

# A row of the monitor looks up how so many of an order's conditions stand, and the order's own page does so many.
MOST_IN_A_ROW, MOST_ON_A_PAGE = 5, 50


@dataclass(slots=True)
class Missing:
    step: str
    job: str  # This is set if the wait is that of a stream's job.
    kind: str
    awaited: str
    since: datetime | None
    standing: str = ""
    order: int | None = None  # This is the awaited order, if there is one.
    link: str = ""
    output: str = ""  # This is a command's last output.
    needs_a_person: bool = False

    @property
    def last_line(self) -> str:
        return self.output.rpartition("\n")[2]


def all_missing(who: Principal, order: Order) -> list[Missing]:
    if not order.position.held_by_wait:
        return []
    return missing_of(order, OrderContext([order], WorkflowIndex(who), all_workstations(who)), MOST_ON_A_PAGE)


def missing_of(order: Order, context: OrderContext, most: int = MOST_IN_A_ROW) -> list[Missing]:
    """Those that need a person come first. Past the first `most`, they are only named."""
    waits = [wait for wait in context.waits[order.id] if wait.kind in CONDITIONS]
    waits.sort(key=lambda wait: (not wait.problem, split_condition_key(wait.step)))
    found = [_missing(order, wait, context, look_up=place < most) for place, wait in enumerate(waits)]
    return sorted(filter(None, found), key=lambda missing: not missing.needs_a_person)


def limits_of(order: Order, context: OrderContext) -> list[tuple[str, datetime]]:
    """Returns the next deadline and the next timeout of the order's waits."""
    found = []
    for kind, words in ((WaitKind.WAIT_DEADLINE, "deadline"), (WaitKind.WAIT_TIMEOUT, "times out")):
        if moments := [wait.due_at for wait in context.waits[order.id] if wait.kind == kind and wait.due_at]:
            found.append((words, min(moments)))
    return found


def _missing(order: Order, wait: Wait, context: OrderContext, look_up: bool) -> Missing | None:
    step, index = split_condition_key(wait.step)
    node = order.graph.nodes.get(step)
    if not (node and node.wait and index < len(node.wait.conditions)):
        return None  # The order has moved to another version since it was read.
    condition = node.wait.conditions[index]
    missing = Missing(step, node.job, wait.kind, condition.summary, wait.started_at)
    if not look_up:
        return missing
    match condition:
        case WorkflowCondition():
            _describe_workflow(missing, wait, context)
        case EventCondition():
            missing.standing = f"not posted for {order.order_date} yet"
            missing.link = f"{workflow_link(context.index.workflows[order.workflow_id].name)}#map"
        case TimeCondition():
            missing.standing = f"it goes on {until(wait.due_at)}" if wait.due_at else ""
        case FileCondition():
            missing.awaited = f"the file {masked(wait.pattern)}"
            missing.standing = wait.note or "not looked for yet"
            if wait.note and wait.problem.startswith(wait.note):
                missing.standing, missing.needs_a_person = wait.problem, True
            _check_workstation(missing, wait, context)
        case CommandCondition():
            missing.output, _, ending = wait.note.rpartition("\n")
            missing.standing = f"the last try gave {ending.strip('[]')}" if ending else "its first try is under way"
            _check_workstation(missing, wait, context)
        case _:
            assert_never(condition)
    return missing


def _describe_workflow(missing: Missing, wait: Wait, context: OrderContext) -> None:
    if not wait.resource or wait.kind != WaitKind.WORKFLOW:
        missing.standing, missing.needs_a_person = wait.problem or "about to be checked", bool(wait.problem)
    elif Upstream.from_resource(wait.resource).workflow_id not in context.index.workflows:
        missing.standing, missing.needs_a_person = _state_alone(context.standings[wait.kind, wait.resource])
    else:
        standing = context.standings[wait.kind, wait.resource]
        has_a_page = standing.order_id and not standing.purged
        missing.link = f"/orders/{standing.order_id}/" if has_a_page else workflow_link(standing.name)
        missing.standing, missing.order = _words_for(standing), standing.order_id
        missing.needs_a_person = _needs_a_person(standing)


def _needs_a_person(standing: Standing) -> bool:
    return bool(standing.problem) or standing.state in ("is failed", "is suspended")


def _state_alone(standing: Standing) -> tuple[str, bool]:
    """Of a workflow that the reader may not view, they learn the state of the awaited order and no more."""
    if standing.progress is Progress.RESUBMITTED:
        return "its order was resubmitted", False
    words = f"its order {standing.state}" if standing.order_id else f"it has no order for {standing.date}"
    return words, _needs_a_person(standing)


def _words_for(standing: Standing) -> str:
    if standing.problem:
        return standing.problem
    if standing.progress is Progress.RESUBMITTED:
        return f"resubmitted as order {standing.order_id}"
    if standing.order_id:
        return f"its order {standing.order_id} {standing.state}"
    if standing.planned_at and standing.planned_at > timezone.now():
        return f"its order for {standing.date} starts {until(standing.planned_at)}"
    return f"it has no order for {standing.date}. Submit one, or release this order"


def _check_workstation(missing: Missing, wait: Wait, context: OrderContext) -> None:
    if not any(each.online and each.serves(wait.workstation) for each in context.workstations):
        missing.standing = f"no workstation in {wait.workstation} is online to look. Start one, or release this order"
        missing.link, missing.needs_a_person = "/workstations/", True
