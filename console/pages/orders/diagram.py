"""A workflow's steps as nested boxes, painted with one order's runs."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import datetime
from typing import assert_never

from orchestration.engine.graph import Node, StepGraph
from orchestration.engine.needs import amounts_of
from orchestration.engine.state import StepStatus
from orchestration.engine.states import FAILED_RUN, RunState
from orchestration.language import (
    Fail,
    Finish,
    ForEach,
    Fork,
    If,
    JobStep,
    Post,
    Retry,
    Stream,
    Try,
    Waiting,
    WaitStep,
    show_duration,
)
from orchestration.language.approvals import Approving
from orchestration.language.conditions import show_limit
from orchestration.language.steps import Approve, Call, NeedsBlock
from orchestration.models import Order, Run
from orchestration.operations.approvals import steps_to_go_on_at
from orchestration.principal import Principal
from orchestration.queries.families import (
    callees_of,
    generations_below,
    most_urgent_descendants,
    with_branch_descendants,
)
from orchestration.queries.orders import skipped_steps
from orchestration.queries.runs import last_run_by_branch, last_run_by_step, last_state_by_step
from orchestration.queries.waits import how_waits_ended, steps_that_wait

from ..looks import LOOKS, order_look, run_look
from ..params import workflow_link
from .graph import Graph, graph_around, neighbours
from .rows import name_of
from .units import show_amounts

MOST_BOXES, MOST_IN_A_LIST, MOST_FAMILY = 120, 40, 60
# A graph draws so many of a stream's jobs. Streams away from the focus share that number, but each draws a few.
MOST_IN_A_GRAPH, LEAST_IN_A_GRAPH = 150, 10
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
    graph: Graph | None = None
    undrawn: Gap | None = None  # These jobs of its stream are connected to this one, but are not in the graph.
    focused: bool = False
    look: str = ""
    run: int | None = None
    runs: int = 0
    link: str = ""  # A call leads to its callee, or else to the workflow that it calls.
    counts: Counter[str] = field(default_factory=Counter)  # These are last runs, in a for_each or a large stream.
    here: bool = False
    reachable: bool = False  # The order can be resumed at this step.

    @property
    def members(self) -> list[tuple["Box", int, int]]:
        """The jobs that a stream's graph draws, each with its spot."""
        return [(box, *self.graph.spots[box.node]) for box in self.arms[0].boxes] if self.graph else []

    @property
    def size(self) -> int:
        return len(self.node.arms["jobs"])

    @property
    def is_large(self) -> bool:
        return self.size > MOST_IN_A_LIST

    @property
    def count_badges(self) -> list[tuple[str, str]]:
        return [(look, f"{self.counts[look]:,} {LOOKS[look].word}") for look in LOOKS if look in self.counts]

    @property
    def tone(self) -> str:
        return LOOKS[self.look].tone if self.look else ""


class Diagram:
    """Of a large workflow, it draws the part around `focus`."""

    def __init__(self, graph: StepGraph, focus: str = "") -> None:
        self.graph, self.boxes = graph, dict[str, Box]()
        self.focus = graph.find(focus)
        self._focus_path = set(_ancestry(self.focus))
        self._members_drawn = 0
        self.skipped: dict[tuple[int, str], datetime] = {}
        self.top = self._arm("", graph.steps)

    @property
    def wide(self) -> bool:
        return any(box.graph or (box.node.kind == "fork" and len(box.arms) > 2) for box in self.boxes.values())

    def _arm(self, name: str, nodes: list[Node]) -> Arm:
        middle = next((place for place, node in enumerate(nodes) if node in self._focus_path), None)
        room = max(min(MOST_IN_A_LIST, MOST_BOXES - len(self.boxes) + self._members_drawn), 0 if middle is None else 1)
        start = max(0, min((middle or 0) - room // 8, len(nodes) - room))
        end = min(start + room, len(nodes))
        earlier = Gap(start, nodes[start - 1].key) if start else None
        later = Gap(len(nodes) - end, nodes[end].key) if end < len(nodes) else None
        return Arm(name, [self._box(node) for node in nodes[start:end]], earlier, later)

    def _box(self, node: Node) -> Box:
        box = self.boxes[node.key] = Box(node, *_caption(node), focused=node is self.focus)
        if amounts := self.graph.job_needs.get(node.job):
            box.note = " · ".join(filter(None, [box.note, f"needs {show_amounts(amounts)}"]))
        if isinstance(node.step, Call):
            box.link = workflow_link(node.step.workflow)
        if node.kind == "stream":
            self._draw_stream(box)
            return box
        names = _arm_names(node)
        arms = [(name, arm) for name, arm in node.arms.items() if arm]
        box.arms = [
            self._arm(names[name], arm)
            for place, (name, arm) in enumerate(arms)
            if place < MOST_IN_A_LIST or self._focus_path.intersection(arm)
        ]
        if len(box.arms) < len(arms):
            box.note = f"{len(box.arms)} of its {len(arms):,} branches are shown"
        return box

    def _draw_stream(self, box: Box) -> None:
        stream = box.node
        focus = self.focus if self.focus and self.focus.stream is stream else stream.arms["jobs"][0]
        room = MOST_IN_A_GRAPH - (0 if stream in self._focus_path else self._members_drawn)
        box.graph = graph = graph_around(stream, focus, max(room, LEAST_IN_A_GRAPH))
        box.arms = [Arm("", [self._box(node) for node in graph.spots])]
        self._members_drawn += len(graph.spots)
        for member in box.arms[0].boxes if len(graph.spots) < box.size else []:
            if undrawn := [node for node in neighbours(member.node) if node not in graph.spots]:
                member.undrawn = Gap(len(undrawn), undrawn[0].key)

    def jobs_near_focus(self, count: int) -> set[str]:
        """Returns the names of up to `count` of the jobs that are drawn."""
        middle = self.focus.number if self.focus else 0
        nodes = sorted((box.node for box in self.boxes.values()), key=lambda node: abs(node.number - middle))
        return set(list(dict.fromkeys(node.job for node in nodes if node.job))[:count])

    def paint(self, who: Principal, order: Order, can_resume: bool) -> None:
        """Marks each step with its last run. The runs of a fork's children belong in its branches."""
        branches = {name for box in self.boxes.values() if box.node.kind == "fork" for name in box.node.arms}
        family = with_branch_descendants(who, order, branches, MOST_FAMILY)
        self.skipped = skipped_steps(who, family)
        for _, key in self.skipped:
            if key in self.boxes and self.boxes[key].node.job:
                self.boxes[key].look = "skipped"
        for run, count in last_run_by_step(who, family, list(self.boxes)):
            box = self.boxes[run.step]
            box.look, box.run, box.runs = "skipped" if self._was_skipped(run) else run_look(run), run.id, count
        for box, callee in self._calls_of(who, family):
            box.look, box.link = order_look(callee.state, callee.outcome), f"/orders/{callee.id}/"
        self._count_large_streams(who, order)
        state = order.position
        for box in self.boxes.values():
            box.reachable = (
                can_resume and box.node.branch_key == state.branch_key and box.node.kind not in ("fail", "finish")
            )
        if can_resume and self.graph.approvals:
            reachable = steps_to_go_on_at(order, [box.node for box in self.boxes.values() if box.reachable])
            for box in self.boxes.values():
                box.reachable = box.node in reachable
        if (here := self.boxes.get(state.at)) and not order.ended_at:
            here.here = True
            if not here.look and (state.step_status is not StepStatus.BEFORE or here.node.job):
                here.look = order_look(order.state, order.outcome)

    def _calls_of(self, who: Principal, callers: list[int]) -> Iterator[tuple[Box, Order]]:
        for callee in callees_of(who, callers, MOST_COUNTED) if self.graph.called_workflows else []:
            if box := self.boxes.get(callee.position.part.partition("/")[0]):
                yield box, callee

    def mark_waits(self, who: Principal, order: Order) -> None:
        """A `wait` and a `post` have no run to be painted by. Call this after `paint`."""
        if not any(box.node.wait or box.node.approval or box.node.kind == "post" for box in self.boxes.values()):
            return
        state = order.position
        for key, ending in how_waits_ended(who, order).items():
            if key in self.boxes and not (self.boxes[key].node.job or key in state.held_by_wait):
                self.boxes[key].look = ending
        waiting = steps_that_wait(who, order)
        for box in self.boxes.values():
            if box.node.key in waiting:
                box.look = "waiting"
            elif box.node.key in state.held_by_wait and not state.cancelled:
                box.look = "failed"

    def _was_skipped(self, last_run: Run) -> bool:
        """Returns whether an operator skipped a step after its last run."""
        at = self.skipped.get((last_run.order_id, last_run.step))
        return bool(at and last_run.ended_at and last_run.ended_at <= at and last_run.state != RunState.SUCC)

    def _count_large_streams(self, who: Principal, order: Order) -> None:
        streams = [box for box in self.boxes.values() if box.graph and box.is_large]
        states = last_state_by_step(who, order.id) if streams else {}
        for step in {step for _, step in self.skipped if states.get(step) in FAILED_RUN}:
            states[step] = "skipped"
        for box in streams:
            box.counts.update(states[node.key] for node in box.node.arms["jobs"] if node.key in states)

    def count(self, who: Principal, order: Order, children: list[int]) -> None:
        """Inside a for_each, a step has a run for each child. An item that was tried again counts once."""
        loops = [box for box in self.boxes.values() if box.node.kind == "for_each"]
        inside = {key for key, box in self.boxes.items() if any(each.node in _ancestry(box.node) for each in loops)}
        steps = self.graph.steps_of(order.position.branch_key)
        generations = max(map(generations_below, steps)) if loops and children else 0
        counted = children[:MOST_COUNTED]
        below = most_urgent_descendants(who, counted, generations - 1, MOST_COUNTED)
        for run in last_run_by_branch(who, counted + below, inside):
            if run.workflow_id == order.workflow_id:  # A callee's steps may have the same names.
                self.boxes[run.step].counts[run_look(run)] += 1
        last_calls = {(box.node.key, each.parent_id): each for box, each in self._calls_of(who, counted + below)}
        for (key, _), callee in last_calls.items():
            if key in inside:
                self.boxes[key].counts[order_look(callee.state, callee.outcome)] += 1
        for loop in loops if len(children) > MOST_COUNTED or len(below) >= MOST_COUNTED else []:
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


def _about(wait: Waiting) -> list[str]:
    limits = {"deadline": wait.deadline, "timeout": wait.timeout}
    conditions = f"for {', '.join(condition.summary for condition in wait.conditions[:9])}"
    return [conditions, *(f"{key} {show_limit(limit)}" for key, limit in limits.items() if limit)]


def _times_of(node: Node) -> list[str]:
    if not (place := node.place):
        return []
    limits = {"every": place.repeat_every, "latest start": place.latest_start, "finish by": place.finish_by}
    return [f"{words} {show_limit(limit)}" for words, limit in limits.items() if limit]


def _about_approval(approval: Approving) -> list[str]:
    by = f"by {', '.join(approval.by[:9])}" if approval.by else ""
    return [by, f"timeout {show_limit(approval.timeout)}" if approval.timeout else ""]


def _caption(node: Node) -> tuple[str, str]:
    step = node.step
    if node.job:
        after = [
            each.job + (f" if {on.condition_in_words}" if on.is_conditional else "") for each, on in node.follows[:9]
        ]
        note = f"after {', '.join(after)}" if after else "" if name_of(node) == node.job else node.job
        note = " · ".join(filter(None, ["needs an approval" if node.approval else "", note, *_times_of(node)]))
        return name_of(node), f"waits {' · '.join(filter(None, [*_about(node.wait), note]))}" if node.wait else note
    title, notes = node.kind.capitalize(), []
    match step:
        case Retry():
            notes = [
                "1 try" if step.tries == 1 else f"{step.tries or 'unlimited'} tries",
                ", ".join(map(show_duration, step.delays[:6])),
            ]
        case NeedsBlock():
            notes = [show_amounts(amounts_of(step.needs)), "kept on failure" if step.keep_on_failure else ""]
        case If():
            notes = [step.condition]
        case Finish():
            notes = [step.outcome, step.message]
        case WaitStep():
            notes = _about(step)
        case Approve():
            notes = [step.question, *_about_approval(step)]
        case Post():
            notes = [step.event]
        case Fail():
            notes = [step.message]
        case Call():
            title, notes = step.workflow, ["call", f"with {', '.join(step.variables)}" if step.variables else ""]
        case ForEach():
            title = "For each"
            notes = [f"{step.name} in {step.variable}", f"{step.max_parallel} at once" if step.max_parallel else ""]
        case Stream():
            notes = [f"{step.max_parallel} at once" if step.max_parallel else ""]
        case JobStep() | Try() | Fork():
            pass
        case _:
            assert_never(step)
    if isinstance(step, Fork | ForEach | Call):
        notes.append(f"returns {', '.join(step.returns)}" if step.returns else "")
        notes.append("joins if failed" if step.join_if_failed else "")
    return title, " · ".join(filter(None, [step.label, *notes]))
