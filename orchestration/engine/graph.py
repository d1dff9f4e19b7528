"""A workflow's steps as linked nodes, so that the engine finds its way without searching."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from graphlib import TopologicalSorter
from typing import NamedTuple, assert_never

from orchestration.language import (
    Dependency,
    Fail,
    Finish,
    ForEach,
    Fork,
    If,
    JobStep,
    Post,
    Retry,
    Step,
    Stream,
    Try,
    Waiting,
    WaitStep,
    Workflow,
)
from orchestration.language.approvals import Approving
from orchestration.language.steps import Approve, Call, NeedsBlock
from orchestration.language.streams import StreamJob

from .needs import WHOLE_ORDER, Need, amounts_of

END = ""  # This is the position after the last step of a workflow or branch.


class Guard(NamedTuple):
    """An earlier step that is an approval, or that holds some."""

    step: "Node"
    approvals: tuple["Node", ...]
    arm: str = ""  # An `if` also guards each of its arms, with the approvals of the other. This names that arm.


@dataclass(eq=False, slots=True)
class Node:
    step: Step
    parent: "Node | None"
    arm: str  # This names the parent's list that holds it, such as "then" or "catch".
    key: str = ""  # This is its label or, if it has none, a name like `load#2`.
    number: int = 0  # Steps are numbered as they are written.
    after: str = END  # The step with this key follows once this one has succeeded.
    branch_key: str = ""  # This is `fork/branch` for a step inside a branch, and empty for all others.
    arms: dict[str, list["Node"]] = field(default_factory=dict)
    needs: tuple[Need, ...] = ()  # These are of the blocks around it within its branch, outermost first.
    depth: int = 0  # In a stream, it is more than that of each member that this one follows.
    follows: list[tuple["Node", Dependency]] = field(default_factory=list)
    wait: Waiting | None = None  # This is set for a `wait` step, and for a stream's job that has `wait`.
    followers: list[tuple["Node", Dependency]] = field(default_factory=list)
    place: StreamJob | None = None  # For a stream's job, this has the keys that the stream gives it.
    stream_limit: int = 0  # This is the `max_parallel` of that stream, or 0 for none.
    approval: Approving | None = None  # This is set for an `approve` step, and for a stream's job that has `approve`.
    approvals: tuple["Node", ...] = ()  # These have an approval, among this step and all that are nested in it.
    behind: tuple[Guard, ...] = ()  # An order comes here only through these, outermost first. See `guards`.

    @property
    def job(self) -> str:
        """The job's name. It is empty for a block."""
        return self.step.job if isinstance(self.step, JobStep) else ""

    @property
    def kind(self) -> str:
        """The keyword that the step is written with."""
        return {JobStep: "job", ForEach: "for_each", NeedsBlock: "needs", WaitStep: "wait"}.get(
            type(self.step)
        ) or type(self.step).__name__.lower()

    @property
    def stream(self) -> "Node | None":
        """The stream that this job is a member of."""
        return self.parent if self.parent and isinstance(self.parent.step, Stream) else None

    def blocks(self) -> Iterator[tuple["Node", str]]:
        """Yields the blocks around it within its branch, innermost first, each with the arm that leads here."""
        node = self
        while node.parent and node.parent.branch_key == self.branch_key:
            yield node.parent, node.arm
            node = node.parent


class StepGraph:
    def __init__(self, workflow: Workflow) -> None:
        self.workflow = workflow
        self.steps = [_node(step, None, "") for step in workflow.steps]
        every = list(walk(self.steps))
        self.uses = Counter(node.job or node.kind for node in every)
        self._name(every)
        self.nodes = {node.key: node for node in every}
        self.limits_orders = bool(workflow.serial or workflow.max_parallel)
        self.called_workflows = {node.step.workflow for node in every if isinstance(node.step, Call)}
        _link(self.steps, END, "")
        self.job_needs = {name: amounts_of(job.needs) for name, job in workflow.jobs.items() if job.needs}
        of_workflow = Need(WHOLE_ORDER, amounts_of(workflow.needs), workflow.keep_on_failure)
        _note_needs(self.steps, (of_workflow,) if workflow.needs else ())
        self.has_time_limits = workflow.has_latest_start or any(
            each.place and each.place.has_time_limits for each in every
        )
        self.approvals = [node for node in every if node.approval]
        if self.approvals:
            _note_guards(self.steps, ())
        self.uses_resources = bool(self.job_needs) or any(node.needs for node in every)

    def _name(self, nodes: list[Node]) -> None:
        jobs = Counter(node.job for node in nodes)
        self._used_once = {node.job: node for node in nodes if node.job and jobs[node.job] == 1}
        seen: Counter[str] = Counter()
        for number, node in enumerate(nodes):
            node.number, word = number, node.job or node.kind
            seen[word] += 1
            node.key = node.step.label or (word if node.job in self._used_once else f"{word}#{seen[word]}")

    def find(self, label: str) -> Node | None:
        return self.nodes.get(label) or self._used_once.get(label)

    def steps_of(self, branch_key: str) -> list[Node]:
        """Returns the top steps of the workflow, or of one branch."""
        fork, _, arm = branch_key.partition("/")
        return self.nodes[fork].arms[arm] if branch_key else self.steps


def walk(nodes: Sequence[Node]) -> Iterator[Node]:
    for node in nodes:
        yield node
        for arm in node.arms.values():
            yield from walk(arm)


def _arms(step: Step) -> Mapping[str, Sequence[Step]]:
    match step:
        case Retry() | ForEach() | NeedsBlock():
            return {"steps": step.steps}
        case Try():
            return {"steps": step.steps, "catch": step.catch}
        case If():
            return {"then": step.then, "else": step.otherwise}
        case Fork():
            return step.branches
        case Stream():
            return {"jobs": [JobStep(job=name) for name in step.jobs]}
        case JobStep() | Finish() | Fail() | Call() | WaitStep() | Approve() | Post():
            return {}
        case _:
            assert_never(step)


def _node(step: Step, parent: Node | None, arm: str) -> Node:
    node = Node(step, parent, arm, wait=step if isinstance(step, WaitStep) else None)
    node.approval = step if isinstance(step, Approve) else None
    node.arms = {name: [_node(each, node, name) for each in steps] for name, steps in _arms(step).items()}
    if isinstance(step, Stream):
        _connect({member.job: member for member in node.arms["jobs"]}, step)
    return node


def _connect(members: dict[str, Node], stream: Stream) -> None:
    leaders = {name: [each.job for each in job.follows] for name, job in stream.jobs.items()}
    for name in TopologicalSorter(leaders).static_order():
        member = members[name]
        member.place, member.stream_limit = stream.jobs[name], stream.max_parallel or 0
        member.wait = stream.jobs[name] if stream.jobs[name].conditions else None
        member.approval = stream.jobs[name] if stream.jobs[name].question else None
        for dependency in stream.jobs[name].follows:
            leader = members[dependency.job]
            member.follows.append((leader, dependency))
            leader.followers.append((member, dependency))
            member.depth = max(member.depth, leader.depth + 1)


def reach(member: Node, links: Callable[[Node], Iterable[tuple[Node, Dependency]]]) -> set[Node]:
    """Returns a stream's job, and all those that the links lead to from it."""
    reached, todo = {member}, [member]
    while todo:
        found = [node for node, _ in links(todo.pop()) if node not in reached]
        reached.update(found)
        todo += found
    return reached


def _approvals_in(nodes: Sequence[Node]) -> tuple[Node, ...]:
    return tuple(node for node in walk(nodes) if node.approval)


def _note_guards(nodes: list[Node], behind: tuple[Guard, ...]) -> None:
    for node in nodes:
        node.behind, node.approvals = behind, _approvals_in([node])
        for name, arm in node.arms.items():
            avoided = _approvals_in(node.arms["else" if name == "then" else "then"]) if node.kind == "if" else ()
            _note_guards(arm, (*behind, Guard(node, avoided, name)) if avoided else behind)
        if node.approvals and not node.stream:  # A stream's jobs do not run in the sequence of their lines.
            behind = (*behind, Guard(node, node.approvals))


def _note_needs(nodes: list[Node], around: tuple[Need, ...]) -> None:
    for node in nodes:
        node.needs = inside = around
        if isinstance(node.step, NeedsBlock):
            inside = (*around, Need(node.key, amounts_of(node.step.needs), node.step.keep_on_failure))
        elif isinstance(node.step, Fork | ForEach):
            inside = ()  # The parent holds these for its children.
        for arm in node.arms.values():
            _note_needs(arm, inside)


def _link(nodes: list[Node], then: str, branch_key: str) -> None:
    for node in reversed(nodes):
        node.after, node.branch_key, then = then, branch_key, node.key
        for name, arm in node.arms.items():
            if isinstance(node.step, Fork | ForEach):
                _link(arm, END, f"{node.key}/{name}")
            else:
                _link(arm, node.after, branch_key)
