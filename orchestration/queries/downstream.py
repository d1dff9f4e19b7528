"""The workflows that depend on another one for the same date, directly or through others."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from django.db.models import Q

from orchestration.engine import StepGraph
from orchestration.language import EventCondition, Post, WorkflowCondition
from orchestration.language.triggers import WorkflowTrigger
from orchestration.models import Trigger, Workflow
from orchestration.principal import Principal

from .visibility import visible_workflows
from .workflow_map import linked_workflows

Outcome = tuple[str, str]  # This is ("workflow", its name) or ("event", its name).
Graphs = dict[str, StepGraph]  # The key is the workflow's name.


class Dependent(NamedTuple):
    workflow: Workflow
    stage: int  # All that it depends on has a lower stage, unless they wait for each other's events.
    triggered: bool  # The success of a workflow before it makes its order.


def with_downstream(who: Principal, root: Workflow, through_waits: bool) -> list[Dependent]:
    """Returns the workflow and those after it, by stage. A callee counts as a part of its caller.

    Without `through_waits`, only workflow triggers are followed.
    """
    candidates = linked_workflows(who) if through_waits else _called_or_triggered(who, root)
    workflows = {each.name: each for each in candidates} | {root.name: root}
    graphs = {name: each.graph for name, each in workflows.items()}
    waiters = defaultdict(list)
    for name in workflows:
        awaited = _awaited_in(_with_callees(name, graphs)) if through_waits else ()
        for outcome in {*_followed_by(graphs[name]), *awaited}:
            waiters[outcome].append(name)

    upstreams: dict[str, set[str]] = {root.name: set()}
    produced: set[Outcome] = set()
    todo = [root.name]
    while todo:
        name = todo.pop()
        outcomes = set(_produced_by(name, graphs))
        produced |= outcomes
        for waiter in {waiter for outcome in outcomes for waiter in waiters[outcome]} - {name}:
            if waiter not in upstreams:
                todo.append(waiter)
            upstreams.setdefault(waiter, set()).add(name)

    called = {callee for name in upstreams for callee in _callees_of(name, graphs)} - {root.name}
    triggered = {name for name in upstreams if produced.intersection(_followed_by(graphs[name]))} - {root.name}
    return [
        Dependent(workflows[name], stage, name in triggered)
        for stage, names in enumerate(_stages(upstreams))
        for name in names
        if name not in called
    ]


def _called_or_triggered(who: Principal, root: Workflow) -> list[Workflow]:
    """Goes by the table of triggers, which spares reading the other definitions."""
    in_force, found, newest = visible_workflows(who).filter(retired=False), {root.id: root}, [root]
    while newest:
        called = {name for each in newest for name in each.graph.called_workflows}
        triggered = Trigger.objects.filter(followed__in=newest).values("workflow_id")
        reached = in_force.filter(Q(name__in=called) | Q(id__in=triggered))
        newest = [each for each in reached if each.id not in found]
        found |= {each.id: each for each in newest}
    return list(found.values())


def _stages(upstreams: dict[str, set[str]]) -> Iterator[list[str]]:
    """Workflows that wait for each other's events must run side by side, so they share the last stage."""
    left = dict(upstreams)
    while left:
        ready = sorted(name for name, needed in left.items() if needed.isdisjoint(left)) or sorted(left)
        yield ready
        left = {name: needed for name, needed in left.items() if name not in ready}


def _callees_of(name: str, graphs: Graphs) -> set[str]:
    found: set[str] = set()
    todo = [name]
    while todo:
        caller = graphs.get(todo.pop())
        new = set(caller.called_workflows) - found if caller else set()
        found |= new
        todo += new
    return found


def _with_callees(name: str, graphs: Graphs) -> list[StepGraph]:
    return [graphs[each] for each in {name, *_callees_of(name, graphs)} if each in graphs]


def _produced_by(name: str, graphs: Graphs) -> Iterator[Outcome]:
    yield from (("workflow", each) for each in (name, *_callees_of(name, graphs)))
    for graph in _with_callees(name, graphs):
        yield from (("event", node.step.event) for node in graph.nodes.values() if isinstance(node.step, Post))


def _followed_by(graph: StepGraph) -> list[Outcome]:
    return [("workflow", each.source) for each in graph.workflow.trigger if isinstance(each, WorkflowTrigger)]


def _awaited_in(graphs: list[StepGraph]) -> Iterator[Outcome]:
    waits = (node.wait for graph in graphs for node in graph.nodes.values() if node.wait)
    for condition in (condition for wait in waits for condition in wait.conditions):
        if isinstance(condition, WorkflowCondition) and condition.date == "same":
            yield "workflow", condition.workflow
        elif isinstance(condition, EventCondition):
            yield "event", condition.event


def waiting_for(who: Principal, workflow: Workflow) -> list[str]:
    """Returns the names of the workflows that wait directly for this one on the same date."""
    others = linked_workflows(who, naming=[workflow.name]) if workflow.awaited else []
    return [each.name for each in others if ("workflow", workflow.name) in _awaited_in([each.graph])]
