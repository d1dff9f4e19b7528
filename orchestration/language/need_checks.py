"""Finds the needs that could never be met: of an unknown resource, above its capacity, or in a deadlock.

Where an order holds one resource while it needs another, the first comes before the second. If these relations form
no cycle, no orders can wait for each other's units. A resource that comes before itself is a cycle too.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from graphlib import CycleError, TopologicalSorter
from itertools import pairwise
from typing import NamedTuple

from .conditions import WorkflowCondition
from .documents import Definition, Document
from .faults import Fault, Unknown, quoted
from .resources import Resource
from .steps import Call, JobStep, NeedsBlock, Path, Step, Stream, WaitStep, every_step
from .workflows import Workflow

Amounts = Mapping[str, int | str]


class Nesting(NamedTuple):
    """A workflow holds one resource while it needs another."""

    workflow: str
    path: Path
    description: str
    through: str = ""  # This is the other workflow that has the need, if it is not the holder's own.


def needs_in(workflow: Workflow) -> Iterator[tuple[Path, Amounts]]:
    """Yields each `needs` of the workflow, with its place in the document."""
    if workflow.needs:
        yield ("needs",), workflow.needs
    yield from ((("jobs", name, "needs"), job.needs) for name, job in workflow.jobs.items() if job.needs)
    for path, step in every_step(workflow.steps, ("steps",)):
        if isinstance(step, NeedsBlock):
            yield (*path, "needs"), step.needs


def need_faults(
    documents: Sequence[Document], stored: Callable[[], Iterable[Definition]] | None
) -> Iterator[tuple[Document, Fault]]:
    """`stored` returns the workflows and resources in force. Without it, one that is not given is assumed to exist."""
    concerned = [each for each in documents if _is_concerned(each.definition)]
    if not concerned:
        return
    definitions = [*(stored() if stored else ()), *(each.definition for each in documents)]
    workflows = {each.name: each for each in definitions if isinstance(each, Workflow)}
    resources = {each.name: each for each in definitions if isinstance(each, Resource)}
    given = {each.name: each for each in concerned if isinstance(each.definition, Workflow)}
    given_resources = {each.name: each for each in concerned if isinstance(each.definition, Resource)}
    for workflow in workflows.values():
        for path, name, cause in _unmeetable(workflow, resources, all_are_known=stored is not None):
            if document := given.get(workflow.name):
                yield document, Fault(document.line_of(*path), cause)
            elif document := given_resources.get(name):
                yield document, Fault(document.line_of("capacity"), f"in {workflow.name}: {cause}")
    yield from _borrowed_jobs_with_needs(workflows, documents)
    if cycle := _deadlock(workflows):
        yield _blame(cycle, given, concerned[0])


def _is_concerned(definition: Definition) -> bool:
    if not isinstance(definition, Workflow):
        return isinstance(definition, Resource)
    borrows = any(job.recovery.after and job.recovery.after.workflow for job in definition.jobs.values())
    return borrows or any(needs_in(definition)) or any(_others_awaited(definition.steps))


def _unmeetable(
    workflow: Workflow, resources: Mapping[str, Resource], all_are_known: bool
) -> Iterator[tuple[Path, str, str]]:
    for path, amounts in needs_in(workflow):
        for name, amount in amounts.items():
            if name not in resources and all_are_known:
                advice = f"apply a document that begins with `resource: {name}`"
                yield path, name, Unknown("resource", name, resources, advice=advice).with_hint()
            elif name in resources and isinstance(amount, int) and amount > (capacity := resources[name].capacity):
                yield path, name, f"{amount:,} units of {quoted(name)} are needed, and its capacity is {capacity:,}"


def _borrowed_jobs_with_needs(
    workflows: Mapping[str, Workflow], documents: Sequence[Document]
) -> Iterator[tuple[Document, Fault]]:
    """An order knows only the needs of its own version, so it would run such a job without its units."""
    given = {each.name: each for each in documents if isinstance(each.definition, Workflow)}
    for workflow in workflows.values():
        for name, job in workflow.jobs.items():
            after = job.recovery.after
            lender = workflows.get(after.workflow) if after and after.workflow else None
            if not (after and lender and after.job in lender.jobs and lender.jobs[after.job].needs):
                continue
            cause = f"{workflow.name} borrows {after} as a recovery job, and a borrowed job cannot have needs"
            if document := given.get(workflow.name):
                yield document, Fault(document.line_of("jobs", name, "recovery"), cause)
            elif document := given.get(lender.name):
                yield document, Fault(document.line_of("jobs", after.job, "needs"), cause)


def _others_awaited(steps: Sequence[Step]) -> Iterator[tuple[str, str]]:
    """Yields each workflow that the steps call or wait for, with the verb that says which."""
    for _, step in every_step(steps):
        if isinstance(step, Call):
            yield step.workflow, "calls"
        waiting = step.jobs.values() if isinstance(step, Stream) else [step] if isinstance(step, WaitStep) else []
        for condition in (condition for each in waiting for condition in each.conditions):
            if isinstance(condition, WorkflowCondition):
                yield condition.workflow, "waits for"


def _needed_by_steps(workflow: Workflow, steps: Sequence[Step]) -> set[str]:
    names, jobs = set[str](), set[str]()
    for _, step in every_step(steps):
        if isinstance(step, NeedsBlock):
            names.update(step.needs)
        jobs.update(step.jobs if isinstance(step, Stream) else [step.job] if isinstance(step, JobStep) else [])
    recovery_jobs = [workflow.jobs[job].recovery.after for job in jobs]
    jobs.update(after.job for after in recovery_jobs if after and not after.workflow)
    return names.union(*(workflow.jobs[job].needs for job in jobs))


def _needed_through(first: str, workflows: Mapping[str, Workflow]) -> dict[str, str]:
    """Returns all that must be free for an order of this workflow to end, each with the workflow that needs it."""
    needed, reached = dict[str, str](), [first]
    for name in reached:  # The list grows.
        if workflow := workflows.get(name):
            needed = dict.fromkeys({*workflow.needs, *_needed_by_steps(workflow, workflow.steps)}, name) | needed
            reached += sorted({other for other, _ in _others_awaited(workflow.steps)}.difference(reached))
    return needed


def _nestings(workflow: Workflow, workflows: Mapping[str, Workflow]) -> Iterator[tuple[str, str, Nesting]]:
    holders: list[tuple[Path, Workflow | NeedsBlock]] = [((), workflow)] if workflow.needs else []
    holders += [(path, step) for path, step in every_step(workflow.steps, ("steps",)) if isinstance(step, NeedsBlock)]
    for path, holder in holders:
        inside = {name: (f"needs {name}", "") for name in sorted(_needed_by_steps(workflow, holder.steps))}
        for other, verb in dict.fromkeys(_others_awaited(holder.steps)):
            for name, needer in sorted(_needed_through(other, workflows).items()):
                which = "which" if needer == other else f"and through it {needer}, which"
                inside.setdefault(name, (f"{verb} {other}, {which} needs {name}", needer))
        for held in holder.needs:
            for name, (words, through) in inside.items():
                description = f"{workflow.name} holds {held} while it {words}"
                yield held, name, Nesting(workflow.name, (*path, "needs"), description, through)


def _deadlock(workflows: Mapping[str, Workflow]) -> list[Nesting]:
    """Returns the nestings that form a cycle, or nothing."""
    before: dict[str, dict[str, Nesting]] = {}
    for workflow in workflows.values():
        for held, needed, nesting in _nestings(workflow, workflows):
            before.setdefault(needed, {}).setdefault(held, nesting)
    try:
        TopologicalSorter(before).prepare()
    except CycleError as error:
        return [before[needed][held] for held, needed in pairwise(error.args[1])]
    return []


def _blame(cycle: list[Nesting], given: Mapping[str, Document], fallback: Document) -> tuple[Document, Fault]:
    advice = "Need it in one place only" if len(cycle) == 1 else "Need them together, or always in the same sequence"
    cause = f"these needs could deadlock: {'; '.join(each.description for each in cycle)}. {advice}"
    for nesting in cycle:
        if document := given.get(nesting.workflow):
            return document, Fault(document.line_of(*nesting.path), cause)
    document = next((given[each.through] for each in cycle if each.through in given), fallback)
    return document, Fault(document.line_of(), cause)
