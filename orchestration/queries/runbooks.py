"""What to do when a job fails."""

from orchestration.models import Order, Workflow


def runbook_of(workflow: Workflow, job: str) -> str:
    """It is read from the newest version, so that a correction helps with the failures that are open already."""
    found = workflow.graph.workflow.jobs.get(job)
    return (found and found.runbook) or ""


def runbook_of_failure(order: Order) -> str:
    """If a recovery job has failed and has no runbook, it is that of the job that it was to recover."""
    if not (failure := order.position.failure):
        return ""
    step = order.graph.nodes.get(failure.step)
    return runbook_of(order.workflow, failure.job) or runbook_of(order.workflow, step.job if step else "")
