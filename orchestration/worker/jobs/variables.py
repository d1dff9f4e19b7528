"""The variables and the folder that a job starts with."""

import os
from collections.abc import Mapping
from datetime import date
from typing import NamedTuple

from orchestration.engine.transition import values_for
from orchestration.hidden_text import all_revealed, hidden_parts, revealed
from orchestration.language import Job, Secret, fill
from orchestration.language.calendars import always_open
from orchestration.operations.claims import Assignment
from orchestration.operations.owners import Owner

from . import scripts
from .context import WorkerContext
from .process import CannotStart
from .run_as import RunAs
from .scratch import Scratch

LARGEST_WITHOUT_FILE = 32 * 1024  # A larger value is also in the file that NAME_FILE names.
LONGEST_ENTRY = 128 * 1024 - 1  # Linux starts no program with a longer NAME=VALUE in its environment.
# A process's environment and arguments share one limit. The rest is left for the arguments, which hold the script.
LARGEST_ENVIRONMENT = os.sysconf("SC_ARG_MAX") - 256 * 1024
BYTES_FOR_AN_ENTRY = 10  # Each variable also takes a pointer, an equals sign and a NUL.


class Environment(NamedTuple):
    exported: dict[bytes, bytes]
    # These do not fit. They are set inside the shell, and NAME_FILE names a file that holds the value.
    too_large: dict[str, bytes]


def given_to(job: Job, assignment: Assignment, worker: WorkerContext, owner: Owner) -> dict[str, str]:
    """Returns the order's variables and the job's `env`, without its active variables."""
    variables = _order_variables(assignment)
    if not job.env:
        return variables
    given, values = dict(variables), values_for(assignment.context, variables)
    for name, source in job.env.items():
        if isinstance(source, str):
            given[name] = fill(source, values)
        elif isinstance(source, Secret):
            team = next(iter(owner.confined_by), None)
            if why := owner.teams.why_secret_is_refused(source.name, owner.workflow, team):
                raise CannotStart(f"The secret is refused, because {why}")
            if source.name not in worker.secrets:
                raise CannotStart(
                    f"The secret {source.name} is missing: {worker.name} has no ORCHMON_SECRET_{source.name}"
                )
            given[name] = worker.secrets[source.name]
    return given


def directory_of(job: Job, assignment: Assignment, run_as: RunAs) -> str | None:
    """Fills in ~ and $name. A tilde inside a variable's value stays a tilde, as it does in a shell."""
    if job.directory is None:
        return None
    first, slash, rest = job.directory.partition("/")
    if first == "~" and run_as.account:
        first = f"~{run_as.account.name}"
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


def secrets_given_to(job: Job | None, assignment: Assignment, run_as: RunAs) -> tuple[str, ...]:
    """Returns the secrets that the job names, and those that earlier runs handed on to it inside data."""
    sources = job.env.values() if job else ()
    secrets = [run_as.secrets.get(source.name, "") for source in sources if isinstance(source, Secret)]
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
    calendar, day = assignment.calendar or always_open("UTC"), date.fromisoformat(context.date)
    facts["ORCHMON_PREVIOUS_DATE"] = str(calendar.previous_open_day(day) or "")
    facts["ORCHMON_NEXT_DATE"] = str(calendar.next_open_day(day) or "")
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


def command_for(
    script: str, shell: str | None, name: str, values: Mapping[str, str], run_as: RunAs, scratch: Scratch
) -> tuple[scripts.Command, list[str]]:
    """Returns the command that runs the script with these variables, and the names of those that are too large."""
    exported, too_large = _as_environment(values, run_as, scratch)
    options = run_as.startup_file, run_as.shows_no_script
    return scripts.command_for(script, shell, name, exported, too_large, scratch, *options), list(too_large)


def _as_environment(values: Mapping[str, str], run_as: RunAs, scratch: Scratch) -> Environment:
    encoded = {name: value.encode(errors="surrogateescape") for name, value in values.items()}
    if "PATH" in encoded:
        encoded["PATH"] = bytes(run_as.commands) + b":" + encoded["PATH"]
    exported = run_as.environment | {name.encode(): data for name, data in encoded.items()}
    if sum(map(len, encoded.values())) <= LARGEST_WITHOUT_FILE:
        return Environment(exported, {})
    return _with_files(exported, encoded, scratch)


def _with_files(exported: dict[bytes, bytes], values: dict[str, bytes], scratch: Scratch) -> Environment:
    """Gives each large value a file, and takes the largest out of the environment until the rest fits."""
    # The checkpoint must stay where programs look for it.
    movable = [name for name in values if not name.startswith(("ORCHMON_", "ABAT_"))]

    def add_file(name: str) -> int:
        key, path = f"{name}_FILE".encode(), os.fsencode(scratch.write(f"{name}.txt", values[name]))
        exported[key] = path
        return len(key) + len(path) + BYTES_FOR_AN_ENTRY

    size = sum(len(name) + len(data) + BYTES_FOR_AN_ENTRY for name, data in exported.items())
    size += sum(add_file(name) for name in movable if len(values[name]) > LARGEST_WITHOUT_FILE)
    too_large = {}
    for name in sorted(movable, key=lambda name: (-len(values[name]), name)):
        data = values[name]
        if size > LARGEST_ENVIRONMENT or len(f"{name}=") + len(data) > LONGEST_ENTRY:
            too_large[name] = exported.pop(name.encode())
            size -= len(name) + len(data) + BYTES_FOR_AN_ENTRY
            if len(data) <= LARGEST_WITHOUT_FILE:
                size += add_file(name)
    return Environment(exported, too_large)
