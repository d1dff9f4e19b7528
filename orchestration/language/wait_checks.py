"""Finds the waits that could never end: for a workflow or job that is not there, or in a cycle."""

from collections.abc import Iterator, Sequence
from graphlib import CycleError, TopologicalSorter
from itertools import pairwise
from typing import NamedTuple

from .conditions import Condition, WorkflowCondition
from .documents import Document
from .faults import Fault, Unknown, quoted
from .steps import ForEach, JobStep, Path, Step, Stream, WaitStep, every_step
from .workflows import Workflow, WorkflowLookup

MOST_OF_A_CYCLE_SHOWN = 10
OUR_DATE = ("same", "latest")  # These can mean an order of the waiter's own date.


class Goal(NamedTuple):
    """The end of a workflow's job or, without one, of its order."""

    workflow: str
    job: str | None


def conditions_in(workflow: Workflow) -> Iterator[tuple[Path, Condition]]:
    """Yields each condition of each wait, with its place in the document."""
    for path, step in every_step(workflow.steps, ("steps",)):
        waits = {path: step.conditions} if isinstance(step, WaitStep) else {}
        if isinstance(step, Stream):
            waits = {(*path, "stream", name): job.conditions for name, job in step.jobs.items() if job.conditions}
        for place, conditions in waits.items():
            yield from (((*place, "wait", index), condition) for index, condition in enumerate(conditions))


def awaited_by(workflow: Workflow) -> Iterator[tuple[Path, WorkflowCondition]]:
    """Yields the conditions that name a workflow."""
    return ((path, each) for path, each in conditions_in(workflow) if isinstance(each, WorkflowCondition))


def why_job_cannot_be_awaited(workflow: Workflow, job: str) -> str:
    """Returns "" if it can."""
    if job not in workflow.jobs:
        return Unknown("job", job, workflow.jobs).with_hint()
    steps = [step for _, step in every_step(workflow.steps)]
    in_loops = [inner for step in steps if isinstance(step, ForEach) for _, inner in every_step(step.steps)]
    if any(_runs(step, job) for step in in_loops):
        return f"the job {quoted(job)} runs for each line of a list; wait for a later job, or the whole workflow"
    return "" if any(_runs(step, job) for step in steps) else f"no step runs the job {quoted(job)}"


def _runs(step: Step, job: str) -> bool:
    return (isinstance(step, JobStep) and step.job == job) or (isinstance(step, Stream) and job in step.jobs)


def wait_faults(documents: Sequence[Document], stored: WorkflowLookup | None) -> Iterator[tuple[Document, Fault]]:
    """Without `stored`, a workflow that is not among the documents is assumed to exist."""
    given = {each.name: each.definition for each in documents if isinstance(each.definition, Workflow)}
    known: dict[str, Workflow | None] = dict(given)

    def find(name: str) -> Workflow | None:
        if name not in known:
            known[name] = stored(name) if stored else None
        return known[name]

    waits = [
        (document, path, condition)
        for document in documents
        if isinstance(document.definition, Workflow)
        for path, condition in awaited_by(document.definition)
    ]
    cycle = _cycle_on_one_date({document.name for document, _, _ in waits}, find)
    links = {(goal.workflow, awaited) for goal, awaited in pairwise(cycle + cycle[:1])}
    for document, path, condition in waits:
        other, cause = find(condition.workflow), ""
        if stored and not other:
            cause = f"the workflow {quoted(condition.workflow)} is neither stored nor applied with this one"
        elif other and condition.job and (why := why_job_cannot_be_awaited(other, condition.job)):
            cause = f"in {condition.workflow}: {why}"
        elif condition.date in OUR_DATE and (document.name, _goal_of(condition, document.name)) in links:
            cause, links = _describe_cycle(document.name, cycle), set()
        if cause:
            yield document, Fault(document.line_of(*path), cause)


def _cycle_on_one_date(names: set[str], find: WorkflowLookup) -> list[Goal]:
    """Returns goals of which each waits for the next, and the last for the first. It is empty if there is no cycle."""
    awaited: dict[Goal, list[Goal]] = {}
    todo = [Goal(name, None) for name in sorted(names)]
    while todo:
        if (goal := todo.pop()) not in awaited and (workflow := find(goal.workflow)):
            conditions = (each for each in _awaited_before(workflow, goal.job) if each.date in OUR_DATE)
            awaited[goal] = [_goal_of(each, workflow.name) for each in conditions]
            todo += awaited[goal]
    try:
        TopologicalSorter(awaited).prepare()
    except CycleError as error:
        return list(error.args[1][:0:-1])
    return []


def _goal_of(condition: WorkflowCondition, waiter: str) -> Goal:
    """Within one workflow, `follows` says that one job waits for another."""
    return Goal(condition.workflow, None if condition.workflow == waiter else condition.job)


def _awaited_before(workflow: Workflow, job: str | None) -> Iterator[WorkflowCondition]:
    """Yields what can keep the job from ending or, without a job, the order.

    Two streams may wait for each other's jobs, as long as none of those jobs follows the one that waits for it.
    """
    steps = list(every_step(workflow.steps, ("steps",)))
    path, stream = next(((path, step) for path, step in steps if job and _runs(step, job)), ((), None))
    ahead, todo = set[str](), [job or ""]
    while todo and isinstance(stream, Stream):
        if (name := todo.pop()) not in ahead:
            ahead.add(name)
            todo += [each.job for each in stream.jobs[name].follows]
    for place, condition in awaited_by(workflow):
        is_beside_it = bool(ahead) and place[: len(path)] == path and place[len(path) + 1] not in ahead
        if not is_beside_it:
            yield condition


def _describe_cycle(first: str, cycle: list[Goal]) -> str:
    if len(cycle) == 1:
        return f"{first} cannot wait for itself on the same date; use `date: previous` or `date: before`"
    start = next(place for place, goal in enumerate(cycle) if goal.workflow == first)
    names = [goal.workflow for goal in (cycle[start:] + cycle[:start])[:MOST_OF_A_CYCLE_SHOWN]]
    chain = " waits for ".join([*names, *["..."] * (len(names) < len(cycle)), first])
    return f"these workflows wait for each other in a cycle on the same date: {chain}"
