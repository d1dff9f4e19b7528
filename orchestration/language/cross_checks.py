"""Finds the faults that no single file shows: a name given twice, or a recovery job that another workflow lacks."""

from collections.abc import Callable, Iterator, Sequence

from .documents import Document
from .faults import Fault, Unknown, quoted
from .workflows import Workflow

WorkflowLookup = Callable[[str], Workflow | None]


def faults_among(documents: Sequence[Document], stored: WorkflowLookup | None = None) -> list[tuple[Document, Fault]]:
    """Without `stored`, a workflow that is not among the documents is assumed to exist."""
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
    return faults


def _recovery_jobs_elsewhere(document: Document) -> Iterator[tuple[str, str, str]]:
    """Yields each job whose recovery job is in another workflow, with that workflow's name and the job's there."""
    jobs = document.definition.jobs if isinstance(document.definition, Workflow) else {}
    for name, job in jobs.items():
        if (after := job.recovery.after) and after.workflow:
            yield name, after.workflow, after.job
