"""A workflow's version, cut down to what the forecast needs.

An outline holds no script and none of the language's job models, so a process can keep thousands of them.
"""

from collections.abc import Iterator, Sequence
from typing import assert_never

from msgspec import Struct

from orchestration import language
from orchestration.engine.graph import Node, StepGraph
from orchestration.engine.needs import Amounts, amounts_of
from orchestration.language import ClockTime, Condition, WorkflowCondition
from orchestration.language.steps import Approve, Call, NeedsBlock
from orchestration.language.triggers import WorkflowTrigger


class Job(Struct):
    key: str
    name: str
    usually: float | None
    target: str
    needs: Amounts | None


class Approval(Struct):
    """Like a file, it comes from outside, and only earlier orders tell when."""

    step: str

    @property
    def summary(self) -> str:
        return f"an approval at {self.step}"


class Wait(Struct):
    key: str
    conditions: tuple[Condition | Approval, ...]
    deadline: float | ClockTime | None


class Member(Struct):
    """A job of a stream."""

    job: Job
    follows: tuple[int, ...]  # These are the positions of earlier members.
    wait: Wait | None
    expected: bool  # It runs if no job of the stream fails.
    approval: Wait | None = None
    finish_by: float | ClockTime | None = None
    repeats: bool = False
    repeats_until: float | ClockTime | None = None  # With None, it repeats until the business day ends.


class Stream(Struct):
    key: str
    members: list[Member]
    max_parallel: int | None


class Block(Struct):
    """A `retry`, a `try` or a `needs`. The arm "steps" is the expected way through it."""

    key: str
    arms: dict[str, list["Step"]]
    needs: Amounts | None = None


class Choice(Struct):
    key: str
    arms: dict[str, list["Step"]]  # These are "then" and "else".


class Fork(Struct):
    key: str
    arms: dict[str, list["Step"]]


class Loop(Struct):
    key: str
    arms: dict[str, list["Step"]]
    max_parallel: int | None
    default_width: int  # The default value of its variable has so many lines.


class Callee(Struct):
    key: str
    workflow: str


class Post(Struct):
    key: str
    event: str


class Leave(Struct):
    key: str
    successful: bool


Step = Job | Wait | Stream | Block | Choice | Fork | Loop | Callee | Post | Leave
Path = tuple[tuple[int, str], ...]  # Each pair is a position in a list of steps, and the arm to go on in.


class Outline(Struct):
    steps: list[Step]
    priority: int
    deadline: float | ClockTime | None
    serial: bool
    max_parallel: int | None
    needs: Amounts | None
    scheduled: bool
    follows: tuple[str, ...]  # A success of these workflows triggers it.
    awaits: tuple[WorkflowCondition, ...]


def outline_of(graph: StepGraph) -> Outline:
    workflow = graph.workflow
    conditions = (condition for node in graph.nodes.values() if node.wait for condition in node.wait.conditions)
    return Outline(
        _steps(graph.steps, graph),
        workflow.priority,
        workflow.deadline,
        bool(workflow.serial),
        workflow.max_parallel,
        amounts_of(workflow.needs) or None,
        bool(workflow.schedule),
        tuple(trigger.source for trigger in workflow.trigger if isinstance(trigger, WorkflowTrigger)),
        tuple(each for each in conditions if isinstance(each, WorkflowCondition)),
    )


def _steps(nodes: list[Node], graph: StepGraph) -> list[Step]:
    return [_step(node, graph) for node in nodes]


def _step(node: Node, graph: StepGraph) -> Step:
    def arms() -> dict[str, list[Step]]:
        return {name: _steps(arm, graph) for name, arm in node.arms.items()}

    match step := node.step:
        case language.JobStep():
            return _job(node, graph)
        case language.WaitStep():
            return Wait(node.key, step.conditions, step.deadline)
        case Approve():
            return Wait(node.key, (Approval(node.key),), None)
        case language.Stream():
            return Stream(node.key, _members(node, graph), step.max_parallel)
        case language.Retry() | language.Try():
            return Block(node.key, arms())
        case NeedsBlock():
            return Block(node.key, arms(), amounts_of(step.needs))
        case language.If():
            return Choice(node.key, arms())
        case language.Fork():
            return Fork(node.key, arms())
        case language.ForEach():
            variable = graph.workflow.variables.get(step.variable)
            lines = variable.default.split("\n") if variable else []
            return Loop(node.key, arms(), step.max_parallel, sum(bool(line.strip()) for line in lines))
        case Call():
            return Callee(node.key, step.workflow)
        case language.Post():
            return Post(node.key, step.event)
        case language.Finish():
            return Leave(node.key, step.outcome == "successful")
        case language.Fail():
            return Leave(node.key, successful=False)
        case _:
            assert_never(step)


def _job(node: Node, graph: StepGraph) -> Job:
    job = graph.workflow.jobs[node.job]
    target = job.workstation or graph.workflow.workstation
    return Job(node.key, node.job, job.usually, target, graph.job_needs.get(node.job))


def _members(stream: Node, graph: StepGraph) -> list[Member]:
    """Returns each member after all that it follows."""
    positions: dict[Node, int] = {}
    members: list[Member] = []
    for node in sorted(stream.arms["jobs"], key=lambda node: node.depth):
        expected = all(_is_met(each, members[positions[leader]].expected) for leader, each in node.follows)
        wait = Wait(node.key, node.wait.conditions, node.wait.deadline) if node.wait else None
        positions[node] = len(members)
        member = Member(_job(node, graph), tuple(positions[each] for each, _ in node.follows), wait, expected)
        assert node.place
        member.approval = Wait(node.key, (Approval(node.key),), None) if node.approval else None
        member.finish_by, member.repeats = node.place.finish_by, bool(node.place.repeat_every)
        member.repeats_until = node.place.latest_start or graph.workflow.latest_start
        members.append(member)
    return members


def _is_met(dependency: language.Dependency, leader_runs: bool) -> bool:
    """A job that runs is expected to succeed with the return code 0."""
    if not leader_runs:
        return "suppr" in (dependency.states or ())
    return "succ" in (dependency.states or ("succ",)) and 0 in (dependency.return_codes or (0,))


def path_to(steps: Sequence[Step], key: str) -> Path:
    """Returns the way to a step, or to the stream that it is a member of. It is empty if there is no such step."""
    for index, step in enumerate(steps):
        if step.key == key or (isinstance(step, Stream) and any(each.job.key == key for each in step.members)):
            return ((index, ""),)
        for name, arm in step.arms.items() if isinstance(step, Block | Choice) else ():
            if inside := path_to(arm, key):
                return ((index, name), *inside)
    return ()


def every_step(steps: Sequence[Step]) -> Iterator[Step]:
    """Yields the steps and all that are nested in them, the jobs and waits of streams too."""
    for step in steps:
        yield step
        if isinstance(step, Stream):
            yield from (part for member in step.members for part in (member.wait, member.approval, member.job) if part)
        for arm in step.arms.values() if isinstance(step, Block | Choice | Fork | Loop) else ():
            yield from every_step(arm)
