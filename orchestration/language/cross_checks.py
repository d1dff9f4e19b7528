"""Finds the faults that no single file shows: a name given twice, or a reference that leads nowhere."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice

from .approval_checks import approval_faults
from .calendar_checks import calendar_faults
from .calendars import Calendar, Calendars
from .documents import Definition, Document
from .faults import Fault, Unknown, quoted
from .link_checks import link_faults
from .need_checks import need_faults
from .wait_checks import wait_faults
from .workflows import Workflow, WorkflowLookup

MAX_CALENDAR_FAULTS = 10  # It takes a while to be sure that a schedule yields no date.


def faults_among(
    documents: Sequence[Document],
    stored: WorkflowLookup | None = None,
    stored_calendars: Calendars | None = None,
    stored_triggers: Iterable[tuple[str, str]] = (),
    in_force: Callable[[], Iterable[Definition]] | None = None,
) -> list[tuple[Document, Fault]]:
    """Without those that are stored, a workflow or calendar that is not among the documents is assumed to exist."""
    faults, first_documents = [], dict[tuple[str, str], Document]()
    for document in documents:
        if first_documents.setdefault((document.kind, document.name), document) is not document:
            faults.append((document, Fault(document.line_of(), f"{document.name} is defined twice")))
    workflows = {each.name: each.definition for each in documents if isinstance(each.definition, Workflow)}
    for document in documents:
        for job_name, name, job in _recovery_jobs_elsewhere(document):
            other_workflow = workflows.get(name) or (stored(name) if stored else None)
            if other_workflow and job not in other_workflow.jobs:
                cause = f"in {name}: {Unknown('job', job, other_workflow.jobs).with_hint()}"
            elif stored and not other_workflow:
                cause = f"the recovery job's workflow {quoted(name)} is not stored"
            else:
                continue
            faults.append((document, Fault(document.line_of("jobs", job_name, "recovery"), cause)))
    faults += link_faults(documents, stored, stored_triggers)
    faults += approval_faults(documents)
    faults += wait_faults(documents, stored)
    faults += need_faults(documents, in_force)
    return faults + list(islice(_calendar_faults(documents, stored_calendars), MAX_CALENDAR_FAULTS))


def _calendar_faults(documents: Sequence[Document], stored: Calendars | None) -> Iterator[tuple[Document, Fault]]:
    given = {each.name: each.definition for each in documents if isinstance(each.definition, Calendar)}
    calendars = {**(stored or {}), **given}
    for document in documents:
        yield from ((document, fault) for fault in calendar_faults(document, calendars, stored is not None))


def _recovery_jobs_elsewhere(document: Document) -> Iterator[tuple[str, str, str]]:
    """Yields each job whose recovery job is in another workflow, with that workflow's name and the job's there."""
    jobs = document.definition.jobs if isinstance(document.definition, Workflow) else {}
    for name, job in jobs.items():
        if (after := job.recovery.after) and after.workflow:
            yield name, after.workflow, after.job
