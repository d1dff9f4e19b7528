"""The environment that a job starts with."""

from collections.abc import Callable, Mapping
from pathlib import Path

from orchestration.engine.transition import values_for
from orchestration.hidden_text import all_revealed, hidden_parts, revealed
from orchestration.language import Job, Secret, fill
from orchestration.operations.claims import Assignment

from .context import WorkerContext

LARGEST_IN_ENVIRONMENT = 32 * 1024


class CannotStart(Exception):
    pass


def given_to(job: Job, assignment: Assignment, worker: WorkerContext) -> dict[str, str]:
    """The order's variables and the job's `env`, but for its active variables."""
    variables = all_revealed(assignment.variables)
    if assignment.context.source:
        variables = {name: each.default for name, each in assignment.graph.workflow.variables.items()} | variables
    if not job.env:
        return variables
    given, values = dict(variables), values_for(assignment.context, variables)
    for name, source in job.env.items():
        if isinstance(source, str):
            given[name] = fill(source, values)
        elif isinstance(source, Secret):
            if source.name not in worker.secrets:
                raise CannotStart(
                    f"The secret {source.name} is missing: {worker.name} has no ORCHMON_SECRET_{source.name}"
                )
            given[name] = worker.secrets[source.name]
    return given


def secrets_given_to(job: Job | None, assignment: Assignment, worker: WorkerContext) -> tuple[str, ...]:
    """Returns the secrets that the job names, and those that earlier runs handed on to it inside data."""
    sources = job.env.values() if job else ()
    secrets = [worker.secrets.get(source.name, "") for source in sources if isinstance(source, Secret)]
    data = list(assignment.variables.values())
    if restart := assignment.context.restart:
        data += [restart.checkpoint or "", *restart.active.values()]
    return tuple(dict.fromkeys([*secrets, *(part for text in data for part in hidden_parts(text))]))


def about(assignment: Assignment) -> dict[str, str]:
    context = assignment.context
    facts = {
        "ORCHMON_ORDER": str(assignment.order.id),
        "ORCHMON_ORDER_DATE": context.date,
        "ORCHMON_RUN": str(assignment.run),
        "ORCHMON_JOB": assignment.job,
    }
    if context.failed_job:
        code = "" if context.failed_code is None else str(context.failed_code)
        facts |= {"ORCHMON_FAILED_JOB": context.failed_job, "ORCHMON_FAILED_RETURN_CODE": code}
    if memory := context.restart:
        facts["ORCHMON_RESTART"] = facts["ABAT_RESTART"] = "TRUE"
        if memory.checkpoint is not None:
            facts["ABAT_CHECKPOINT"] = "TRUE"
            facts["ORCHMON_CHECKPOINT"] = facts["ABAT_CHECKPOINTVAL"] = revealed(memory.checkpoint)
            facts["ORCHMON_CHECKPOINT_TIME"] = facts["ABAT_CHECKPOINTTIME"] = memory.checkpoint_at or ""
    return facts


def as_environment(values: Mapping[str, str], worker: WorkerContext, scratch: Callable[[], Path]) -> dict[bytes, bytes]:
    environment = worker.environment.copy()
    for name, value in values.items():
        data = value.encode(errors="surrogateescape")
        if len(data) > LARGEST_IN_ENVIRONMENT:
            path = scratch() / f"{name}.txt"
            path.write_bytes(data)
            environment.pop(name.encode(), None)
            name, data = f"{name}_FILE", bytes(path)
        environment[name.encode()] = bytes(worker.commands) + b":" + data if name == "PATH" else data
    return environment
