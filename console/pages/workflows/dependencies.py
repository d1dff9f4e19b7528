"""The map on a workflow's page: what it depends on, and what depends on it."""

from dataclasses import dataclass, field

from orchestration.models import Workflow
from orchestration.principal import Principal
from orchestration.queries.workflow_map import Link, map_of
from orchestration.queries.workflows import recent_orders

from ..looks import order_look

MOST_BOXES = 40


@dataclass
class Box:
    name: str = ""  # This is empty for what is no workflow.
    words: list[str] = field(default_factory=list)
    look: str = ""
    order: int | None = None


@dataclass
class Side:
    boxes: list[Box]
    more: int


@dataclass
class DrawnMap:
    sides: list[tuple[str, Side]]


def drawn_map(who: Principal, workflow: Workflow) -> DrawnMap | None:
    found = map_of(who, workflow)
    if not (found.before or found.after):
        return None
    return DrawnMap([("It depends on", _side(who, found.before)), ("These depend on it", _side(who, found.after))])


def _side(who: Principal, links: list[Link]) -> Side:
    boxes: dict[Workflow | str, Box] = {}
    for link in links:
        boxes.setdefault(link.workflow or link.words, Box()).words.append(link.words)
    drawn = dict(list(boxes.items())[:MOST_BOXES])
    workflows = [each for each in drawn if isinstance(each, Workflow)]
    newest = recent_orders(who, [each.id for each in workflows], 1)
    for workflow in workflows:
        box = drawn[workflow]
        box.name = workflow.name
        if workflow.retired or not workflow.enabled:
            box.look = "removed" if workflow.retired else "disabled"
        else:
            for order in newest[workflow.id]:
                box.look, box.order = order_look(order.state, order.outcome), order.id
    return Side(list(drawn.values()), len(boxes) - len(drawn))
