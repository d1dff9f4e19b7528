"""What no single file can show: a name given twice, or a recovery job that another workflow lacks."""

from collections.abc import Callable, Iterator, Sequence

from .documents import Document
from .faults import Fault, Unknown, quoted
from .workflows import Workflow

Stored = Callable[[str], Workflow | None]


def faults_among(documents: Sequence[Document], stored: Stored | None = None) -> list[tuple[Document, Fault]]:
    """Without `stored`, a workflow that is not among the documents is taken on trust."""
    faults, given = [], dict[tuple[str, str], Document]()
    for document in documents:
        if given.setdefault((document.kind, document.name), document) is not document:
            faults.append((document, Fault(document.line_of(), f"{document.name} is defined twice")))
    workflows = {each.name: each.definition for each in documents if isinstance(each.definition, Workflow)}
    for document in documents:
        for borrower, name, job in _borrowed(document):
            lender = workflows.get(name) or (stored(name) if stored else None)
            if lender and job not in lender.jobs:
                cause = f"in {name}: {Unknown('job', job, lender.jobs).with_hint()}"
            elif stored and not lender:
                cause = f"the recovery job's workflow {quoted(name)} is not stored"
            else:
                continue
            faults.append((document, Fault(document.line_of("jobs", borrower, "recovery"), cause)))
    return faults


def _borrowed(document: Document) -> Iterator[tuple[str, str, str]]:
    """Each job that borrows its recovery job, with the lending workflow and the job there."""
    jobs = document.definition.jobs if isinstance(document.definition, Workflow) else {}
    for name, job in jobs.items():
        if (after := job.recovery.after) and after.workflow:
            yield name, after.workflow, after.job
