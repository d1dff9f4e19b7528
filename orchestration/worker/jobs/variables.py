"""The variables and the folder that a job starts with."""

import os
from collections.abc import Mapping
from typing import NamedTuple

from orchestration.engine.transition import values_for
from orchestration.hidden_text import all_revealed, hidden_parts, revealed
from orchestration.language import Job, Secret, fill
from orchestration.operations.claims import Assignment

from .context import WorkerContext
from .process import CannotStart
from .scratch import Scratch

LARGEST_IN_ENVIRONMENT = 32 * 1024
# A process's environment and arguments share one limit. The rest is left for the arguments, which hold the script.
LARGEST_ENVIRONMENT = os.sysconf("SC_ARG_MAX") - 256 * 1024
BYTES_FOR_AN_ENTRY = 10  # Each variable also takes a pointer, an equals sign and a NUL.


class Environment(NamedTuple):
    exported: dict[bytes, bytes]
    # These do not fit. They are set inside the shell, and NAME_FILE names a file that holds the value.
    too_large: dict[str, bytes]


def given_to(job: Job, assignment: Assignment, worker: WorkerContext) -> dict[str, str]:
    """Returns the order's variables and the job's `env`, without its active variables."""
    variables = _order_variables(assignment)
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


def directory_of(job: Job, assignment: Assignment) -> str | None:
    """Fills in ~ and $name. A tilde inside a variable's value stays a tilde, as it does in a shell."""
    if job.directory is None:
        return None
    first, slash, rest = job.directory.partition("/")
    home = os.path.expanduser(first).replace("$", "$$") if first.startswith("~") else first  # noqa: PTH111
    directory = fill(home + slash + rest, values_for(assignment.context, _order_variables(assignment)))
    if not directory:
        raise CannotStart(f"The directory {job.directory} is empty for this order")
    return directory


def _order_variables(assignment: Assignment) -> dict[str, str]:
    variables = all_revealed(assignment.variables)
    if assignment.context.source:  # A recovery job from another workflow gets that workflow's defaults too.
        return {name: each.default for name, each in assignment.graph.workflow.variables.items()} | variables
    return variables


def secrets_given_to(job: Job | None, assignment: Assignment, worker: WorkerContext) -> tuple[str, ...]:
    """Returns the secrets that the job names, and those that earlier runs handed on to it inside data."""
    sources = job.env.values() if job else ()
    secrets = [worker.secrets.get(source.name, "") for source in sources if isinstance(source, Secret)]
    data = list(assignment.variables.values())
    if restart := assignment.context.restart:
        data += [restart.checkpoint or "", *restart.active.values()]
    return tuple(dict.fromkeys([*secrets, *(part for text in data for part in hidden_parts(text))]))


def about(assignment: Assignment) -> dict[str, str]:
    """Returns the variables that tell a job about its run."""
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
    if restart := context.restart:
        facts["ORCHMON_RESTART"] = facts["ABAT_RESTART"] = "TRUE"
        if restart.checkpoint is not None:
            facts["ABAT_CHECKPOINT"] = "TRUE"
            facts["ORCHMON_CHECKPOINT"] = facts["ABAT_CHECKPOINTVAL"] = revealed(restart.checkpoint)
            facts["ORCHMON_CHECKPOINT_TIME"] = facts["ABAT_CHECKPOINTTIME"] = restart.checkpoint_at or ""
    return facts


def as_environment(values: Mapping[str, str], worker: WorkerContext, scratch: Scratch) -> Environment:
    encoded = {name: value.encode(errors="surrogateescape") for name, value in values.items()}
    if "PATH" in encoded:
        encoded["PATH"] = bytes(worker.commands) + b":" + encoded["PATH"]
    too_large = {name: encoded[name] for name in _names_that_do_not_fit(encoded, worker, scratch)}
    exported = worker.environment | {name.encode(): data for name, data in encoded.items()}
    for name, data in too_large.items():
        del exported[name.encode()]
        exported[f"{name}_FILE".encode()] = os.fsencode(scratch.write(f"{name}.txt", data))
    return Environment(exported, too_large)


def _names_that_do_not_fit(values: dict[str, bytes], worker: WorkerContext, scratch: Scratch) -> list[str]:
    """Returns the values above the limit for one, and then the largest others until the rest fits."""
    if sum(map(len, values.values())) <= LARGEST_IN_ENVIRONMENT:
        return []
    entries = [*worker.environment.items(), *values.items()]
    size = sum(len(name) + len(data) + BYTES_FOR_AN_ENTRY for name, data in entries)
    names = []
    for name in sorted(values, key=lambda name: (-len(values[name]), name)):
        if size <= LARGEST_ENVIRONMENT and len(values[name]) <= LARGEST_IN_ENVIRONMENT:
            break
        if not name.startswith(("ORCHMON_", "ABAT_")):  # The checkpoint must stay where programs look for it.
            names.append(name)
            size += len(f"_FILE{scratch.folder}/{name}.txt") - len(values[name])
    return names
