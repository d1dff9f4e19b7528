"""Finds the waits that could never end: for a workflow or job that is not there, or in a cycle."""

from collections.abc import Callable, Iterator, Sequence
from graphlib import CycleError, TopologicalSorter

from .conditions import Condition, WorkflowCondition
from .documents import Document
from .faults import Fault, Unknown, quoted
from .steps import ForEach, JobStep, Path, Step, Stream, WaitStep, every_step
from .workflows import Workflow

Lookup = Callable[[str], Workflow | None]
MOST_OF_A_CYCLE_SHOWN = 10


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


def wait_faults(documents: Sequence[Document], stored: Lookup | None) -> Iterator[tuple[Document, Fault]]:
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
    for document, path, condition in waits:
        other, cause = find(condition.workflow), ""
        if stored and not other:
            cause = f"the workflow {quoted(condition.workflow)} is neither stored nor applied with this one"
        elif other and condition.job and (why := why_job_cannot_be_awaited(other, condition.job)):
            cause = f"in {condition.workflow}: {why}"
        elif condition.date == "same" and cycle.get(document.name) == condition.workflow:
            cause, cycle = _describe_cycle(document.name, cycle), {}
        if cause:
            yield document, Fault(document.line_of(*path), cause)


def _cycle_on_one_date(names: set[str], find: Lookup) -> dict[str, str]:
    """Returns the workflow that each one in a cycle waits for. It is empty if the names lead to no cycle."""
    awaited: dict[str, list[str]] = {}
    todo = sorted(names)
    while todo:
        if (name := todo.pop()) not in awaited and (workflow := find(name)):
            awaited[name] = [each.workflow for _, each in awaited_by(workflow) if each.date == "same"]
            todo += awaited[name]
    try:
        TopologicalSorter(awaited).prepare()
    except CycleError as error:
        return dict(zip(error.args[1][1:], error.args[1], strict=False))
    return {}


def _describe_cycle(first: str, cycle: dict[str, str]) -> str:
    if len(cycle) == 1:
        return f"{first} cannot wait for itself on the same date; use `date: previous` or `date: before`"
    names = [first]
    while len(names) < min(len(cycle), MOST_OF_A_CYCLE_SHOWN):
        names.append(cycle[names[-1]])
    chain = " waits for ".join([*names, *["..."] * (len(names) < len(cycle)), first])
    return f"these workflows wait for each other in a cycle on the same date: {chain}"
