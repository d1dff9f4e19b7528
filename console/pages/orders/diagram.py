"""A workflow's steps as nested boxes, painted with one order's runs."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field

from orchestration.engine.graph import Node, StepGraph
from orchestration.engine.state import StepStatus
from orchestration.language import Fail, Finish, ForEach, Fork, If, Retry, show_duration
from orchestration.models import Order
from orchestration.principal import Principal
from orchestration.queries.orders import with_branch_descendants
from orchestration.queries.runs import last_run_by_branch, last_run_by_step

from ..looks import LOOKS, order_look, run_look
from .graph import Graph, lay_out
from .rows import name_of

MOST_BOXES, MOST_IN_A_LIST, MOST_FAMILY = 120, 40, 60
# A step inside a for_each counts the runs of this many children.
MOST_COUNTED = 200
ARM_NAMES = {"steps": "", "jobs": "", "catch": "Catch", "then": "Then", "else": "Else"}


@dataclass
class Gap:
    """Steps that are left out of a long list."""

    count: int
    key: str  # This is the key of the nearest of them.


@dataclass
class Arm:
    name: str
    boxes: list["Box"]
    earlier: Gap | None = None
    later: Gap | None = None


@dataclass
class Box:
    node: Node
    title: str
    note: str
    arms: list[Arm] = field(default_factory=list)
    graph: Graph["Box"] | None = None
    look: str = ""
    run: int | None = None
    runs: int = 0
    counts: Counter[str] = field(default_factory=Counter)  # In a for_each, this counts the children's last runs.
    here: bool = False
    reachable: bool = False  # The order can be resumed at this step.

    @property
    def tally(self) -> list[tuple[str, str]]:
        return [(look, f"{self.counts[look]:,} {LOOKS[look].word}") for look in LOOKS if look in self.counts]

    @property
    def tone(self) -> str:
        return LOOKS[self.look].tone if self.look else ""


class Diagram:
    """Of a large workflow, it draws the part around `focus`."""

    def __init__(self, graph: StepGraph, focus: str = "") -> None:
        self.graph, self.boxes = graph, dict[str, Box]()
        self._focus_path = set(_ancestry(graph.nodes.get(focus)))
        self.top = self._arm("", graph.steps)

    @property
    def wide(self) -> bool:
        return any(box.graph or (box.node.kind == "fork" and len(box.arms) > 2) for box in self.boxes.values())

    def _arm(self, name: str, nodes: list[Node]) -> Arm:
        middle = next((place for place, node in enumerate(nodes) if node in self._focus_path), None)
        room = max(min(MOST_IN_A_LIST, MOST_BOXES - len(self.boxes)), 0 if middle is None else 1)
        start = max(0, min((middle or 0) - room // 8, len(nodes) - room))
        end = min(start + room, len(nodes))
        earlier = Gap(start, nodes[start - 1].key) if start else None
        later = Gap(len(nodes) - end, nodes[end].key) if end < len(nodes) else None
        return Arm(name, [self._box(node) for node in nodes[start:end]], earlier, later)

    def _box(self, node: Node) -> Box:
        box = self.boxes[node.key] = Box(node, *_caption(node))
        names = _arm_names(node)
        arms = [(name, arm) for name, arm in node.arms.items() if arm]
        box.arms = [
            self._arm(names[name], arm)
            for place, (name, arm) in enumerate(arms)
            if place < MOST_IN_A_LIST or self._focus_path.intersection(arm)
        ]
        if len(box.arms) < len(arms):
            box.note = f"{len(box.arms)} of its {len(arms):,} branches are shown"
        if node.kind == "stream" and len(box.arms[0].boxes) == len(node.arms["jobs"]):
            box.graph = lay_out({each.node: each for each in box.arms[0].boxes})
        return box

    def paint(self, who: Principal, order: Order, can_resume: bool) -> None:
        """Marks each step with its last run. The runs of a fork's children belong in its branches."""
        branches = {name for box in self.boxes.values() if box.node.kind == "fork" for name in box.node.arms}
        family = with_branch_descendants(who, order, branches, MOST_FAMILY)
        for run, count in last_run_by_step(who, family, list(self.boxes)):
            box = self.boxes[run.step]
            box.look, box.run, box.runs = run_look(run), run.id, count
        state = order.position
        for box in self.boxes.values():
            box.reachable = (
                can_resume and box.node.branch_key == state.branch_key and box.node.kind not in ("fail", "finish")
            )
        if (here := self.boxes.get(state.at)) and not order.ended_at:
            here.here = True
            if not here.look and (state.step_status is not StepStatus.BEFORE or here.node.job):
                here.look = order_look(order.state, order.outcome)

    def count(self, who: Principal, children: list[int]) -> None:
        """Inside a for_each, a step has a run for each child. An item that was tried again counts once."""
        loops = [box for box in self.boxes.values() if box.node.kind == "for_each"]
        inside = {key for key, box in self.boxes.items() if any(each.node in _ancestry(box.node) for each in loops)}
        for run in last_run_by_branch(who, children[:MOST_COUNTED], inside):
            self.boxes[run.step].counts[run_look(run)] += 1
        for loop in loops if len(children) > MOST_COUNTED else []:
            loop.note += f" · counts are of the {MOST_COUNTED} most urgent children"


def _arm_names(block: Node) -> dict[str, str]:
    """A fork's branches go unnamed where each would only repeat the name of its one job."""
    if block.kind != "fork":
        return ARM_NAMES
    repeats = all([name_of(node) for node in arm] == [name] for name, arm in block.arms.items())
    return {name: "" if repeats else name for name in block.arms}


def _ancestry(node: Node | None) -> Iterator[Node]:
    while node:
        yield node
        node = node.parent


def _caption(node: Node) -> tuple[str, str]:
    step = node.step
    if node.job:
        after = [
            each.job + (f" if {' or '.join(sorted(on.states))}" if on.states else "") for each, on in node.follows[:9]
        ]
        return name_of(node), f"after {', '.join(after)}" if after else "" if name_of(node) == node.job else node.job
    title, notes = node.kind.capitalize(), []
    match step:
        case Retry():
            notes = [
                "1 try" if step.tries == 1 else f"{step.tries or 'unlimited'} tries",
                ", ".join(map(show_duration, step.delays[:6])),
            ]
        case If():
            notes = [step.condition]
        case Finish():
            notes = [step.outcome, step.message]
        case Fail():
            notes = [step.message]
        case ForEach():
            title = "For each"
            notes = [f"{step.name} in {step.variable}", f"{step.max_parallel} at once" if step.max_parallel else ""]
    joins = "joins if failed" if isinstance(step, Fork | ForEach) and step.join_if_failed else ""
    return title, " · ".join(filter(None, [step.label, *notes, joins]))
